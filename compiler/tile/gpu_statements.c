// Copies a tile kernel's statements for the threads that compute, with steps in place of the tile
// statements. All threads run the scalar ones, but for those whose effect must happen once.
#include "tile/gpu_private.h"

static void lower_list(Lowering *lowering, const IrStmtList *list, IrStmtList *out);

// Tile statements

// Whether the statement only adds a product to its variable, which a product in flight may also do.
static bool only_accumulates(const IrStmt *stmt)
{
    const TileExpr *dot = stmt->tile->value;
    return dot->op == TILE_DOT && dot->operands.count == 3 &&
           dot->operands.items[2]->op == TILE_VARIABLE &&
           dot->operands.items[2]->var == stmt->tile->var;
}

static void lower_assign(Lowering *lowering, const IrStmt *stmt)
{
    const TileVar *var = stmt->tile->var;
    const TileExpr *value = stmt->tile->value;
    Home *home = &lowering->homes[var->id];
    TileValue *fed = map_get_pointer(&lowering->fed, value);
    if (fed && !home->layout) {
        home->value = fed;
    } else if (!home->layout) {
        if (stmt->declares)
            home->value = take_kept(lowering, var->name, var->type.element, home->arrangement);
        share_operand(lowering, value, home->arrangement, home->value);
    } else {
        if (stmt->declares)
            home->value = declare_registers(lowering, var->name, var->type.element, home->layout);
        if (stmt != lowering->flying_stmt || !only_accumulates(stmt))
            settle_for(lowering, home->value);
        evaluate(lowering, value, home->layout, home->value);
    }
}

static void lower_store(Lowering *lowering, const IrStmt *stmt)
{
    const TileStmt *tile = stmt->tile;
    const TileLayout *layout = own_layout(lowering, tile->value);
    const TileValue *value = evaluate(lowering, tile->value, layout, NULL);
    if (scatters(layout))
        value = converted(lowering, value, plain_layout(lowering, layout_shape(layout)), NULL);
    if (tile->kind == TILE_STORE && lowering->is_hopper && try_send(lowering, stmt, value))
        return;
    TileStep *step =
        add_step(lowering, tile->kind == TILE_STORE ? STEP_STORE : STEP_ADD, NULL, value);
    step->section = tile->section;
    step->adder = tile->adder;
}

static void lower_extract(Lowering *lowering, const IrStmt *stmt)
{
    const TileLayout *everywhere = plain_layout(lowering, (Shape){{1, 1, 1}});
    const TileValue *value = evaluate(lowering, stmt->tile->value, everywhere, NULL);
    add_step(lowering, STEP_EXTRACT, NULL, value)->var = stmt->var;
}

// `scope` gets a ring that outlives the statement.
static void lower_tile(Lowering *lowering, const IrStmt *stmt, QueueList *scope)
{
    const TileStmt *tile = stmt->tile;
    TileQueue *ring = map_get_pointer(&lowering->rings, stmt);
    bool is_variable = loads_operand(lowering, stmt);
    if (ring && is_variable)
        add_queue_step(lowering, STEP_ACQUIRE, ring);
    lowering->awaited = is_variable ? NULL : ring;
    if (tile->kind == TILE_ASSIGN)
        lower_assign(lowering, stmt);
    else if (tile->kind == TILE_EXTRACT)
        lower_extract(lowering, stmt);
    else if (tile->kind == TILE_EACH)
        run_each(lowering, tile->value);
    else
        lower_store(lowering, stmt);
    if (ring && ring->outlives_statement)
        VEC_PUSH(lowering->arena, *scope, ring);
    else if (ring)
        hold(lowering, ring);
}

// Scalar statements

static bool must_run_once(const IrStmt *stmt)
{
    if (stmt->kind == IR_PRINT)
        return true;
    return stmt->kind != IR_LOAD && stmt->place && !ir_is_assembly(stmt) &&
           may_change(stmt->place->object);
}

static void lower_once(Lowering *lowering, const IrStmt *stmt)
{
    Arena *arena = lowering->arena;
    IrStmt *copy = arena_copy(arena, stmt, sizeof *stmt);
    if (stmt->declares) {
        IrStmt *start = ir_new_stmt(arena, IR_ASSIGN, stmt->location);
        start->var = stmt->var;
        start->declares = true;
        start->value = stmt->var->type->kind == IR_FLOAT ? ir_real(arena, stmt->var->type, 0)
                                                         : ir_integer(arena, stmt->var->type, 0);
        VEC_PUSH(arena, *lowering->out, start);
        copy->declares = false;
    }
    TileStep *step = add_step(lowering, STEP_ONCE, NULL, NULL);
    VEC_PUSH(arena, last_block(lowering)->block.body, copy);
    step->var = stmt->var;
    if (stmt->var)
        step->room = take_kept(lowering, "room", stmt->var->type, (TileArrangement){{1, 1, 1}, 0});
}

// Control flow

IrStmt *copy_frame(Lowering *lowering, const IrStmt *stmt)
{
    IrStmt *copy = arena_copy(lowering->arena, stmt, sizeof *stmt);
    IrStmtList *lists[IR_MAX_CHILD_LISTS];
    int count = ir_child_lists(copy, lists);
    for (int i = 0; i < count; i++)
        *lists[i] = (IrStmtList){0};
    map_put_pointer(lowering->arena, &lowering->copies, stmt, copy);
    if (stmt->kind == IR_EXIT)
        copy->target = map_get_pointer(&lowering->copies, stmt->target);
    return copy;
}

// Lowers a list, with nothing in flight at its end but `may_fly`.
static void lower_into(Lowering *lowering, const IrStmtList *list, IrStmtList *out,
                       const TileValue *may_fly)
{
    IrStmtList *outer = lowering->out;
    lowering->out = out;
    lower_list(lowering, list, out);
    if (lowering->in_flight != may_fly)
        settle(lowering);
    lowering->out = outer;
}

// Assumes that what can be in flight at the end of a trip is so at the start of each.
static void assume_in_flight(Lowering *lowering, const IrStmt *loop)
{
    IrStmtList body = flattened(lowering, &loop->loop.body);
    VEC_EACH (stmt, loop->loop.head)
        if (has_tiles(*stmt))
            return;
    VEC_EACH (stmt, loop->loop.step)
        if (has_tiles(*stmt))
            return;
    VEC_EACH (stmt, body) {
        if (can_fly(lowering, *stmt)) {
            lowering->in_flight = lowering->homes[(*stmt)->tile->var->id].value;
            VEC_PUSH(lowering->arena, lowering->flying_sums, lowering->in_flight);
        }
    }
    VEC_EACH (stmt, body) {
        TileQueue *ring = map_get_pointer(&lowering->rings, *stmt);
        if (ring && lowering->in_flight)
            VEC_PUSH(lowering->arena, lowering->held, ring);
    }
}

static void lower_loop(Lowering *lowering, const IrStmt *loop)
{
    Pipeline *pipeline = lowering->is_hopper ? NULL : open_pipeline(lowering, loop);
    IrStmt *copy = copy_frame(lowering, loop);
    IrStmtList *outer = lowering->out;
    lower_into(lowering, &loop->loop.head, &copy->loop.head, NULL);
    lower_into(lowering, &loop->loop.step, &copy->loop.step, NULL);
    TileValueList outer_sums = lowering->flying_sums;
    lowering->flying_sums = (TileValueList){0};
    assume_in_flight(lowering, loop);
    const TileValue *in_flight = lowering->in_flight;
    VEC_EACH (sum, lowering->flying_sums)
        add_step(lowering, STEP_ANCHOR, NULL, *sum);
    QueueList held = lowering->held;
    held.capacity = lowering->held.capacity = held.count;
    lowering->out = &copy->loop.body;
    if (pipeline)
        begin_trip(lowering, pipeline);
    lower_into(lowering, &loop->loop.body, &copy->loop.body, in_flight);
    if (pipeline)
        end_trip(lowering, pipeline);
    lowering->out = outer;
    VEC_PUSH(lowering->arena, *outer, copy);
    // Unrolled, the steps of a trip would only compete with the next trip's for registers.
    if (has_tiles(loop) && !copy->loop.unroll)
        copy->loop.unroll = 1;

    lowering->location = loop->location;
    lowering->in_flight = in_flight;
    lowering->held = held;
    settle(lowering);
    lowering->flying_sums = outer_sums;
    if (pipeline)
        close_pipeline(lowering, pipeline);
}

static void lower_compound(Lowering *lowering, IrStmt *stmt)
{
    // What has no part in the products may run beside one.
    const TileValue *in_flight = lowering->in_flight;
    QueueList held = lowering->held;
    bool is_apart = !has_tiles(stmt) && !may_leave(lowering, stmt);
    if (!is_apart)
        settle(lowering);
    lowering->in_flight = NULL;
    lowering->held = (QueueList){0};
    if (stmt->kind == IR_LOOP) {
        TileQueue *invariants = map_get_pointer(&lowering->rings, stmt);
        if (invariants)
            add_queue_step(lowering, STEP_ACQUIRE, invariants);
        lower_loop(lowering, stmt);
        if (invariants)
            hold(lowering, invariants);
    } else {
        IrStmt *copy = copy_frame(lowering, stmt);
        IrStmtList *from[IR_MAX_CHILD_LISTS], *to[IR_MAX_CHILD_LISTS];
        int count = ir_child_lists(stmt, from);
        ir_child_lists(copy, to);
        for (int i = 0; i < count; i++)
            lower_into(lowering, from[i], to[i], NULL);
        VEC_PUSH(lowering->arena, *lowering->out, copy);
    }
    if (is_apart) {
        lowering->in_flight = in_flight;
        lowering->held = held;
    }
}

static void lower_list(Lowering *lowering, const IrStmtList *list, IrStmtList *out)
{
    IrStmtList flat = flattened(lowering, list);
    QueueList scope = {0};
    bool is_in_flying_loop = lowering->in_flight != NULL;
    VEC_EACH (item, flat) {
        IrStmt *stmt = *item;
        IrStmtKind kind = stmt->kind;
        lowering->location = stmt->location;
        lowering->flying_stmt = is_in_flying_loop && can_fly(lowering, stmt) ? stmt : NULL;
        if (kind == IR_TILE)
            lower_tile(lowering, stmt, &scope);
        else if (kind == IR_IF || kind == IR_LOOP || kind == IR_BLOCK || kind == IR_EXIT)
            lower_compound(lowering, stmt);
        else if (must_run_once(stmt))
            lower_once(lowering, stmt);
        else
            VEC_PUSH(lowering->arena, *out, stmt);
    }
    VEC_EACH (ring, scope)
        hold(lowering, *ring);
}

void lower_body(Lowering *lowering)
{
    const IrStmt *body = lowering->kernel->tiles->body;
    IrStmt *copy = lowering->schedule->body = copy_frame(lowering, body);
    lower_into(lowering, &body->block.body, &copy->block.body, NULL);
}
