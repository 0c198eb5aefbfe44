// The portable schedule's pipelines: an innermost loop fetches the operands of its dots some trips
// before it uses them.
//
// A second copy of the loop's counter runs ahead. So the loop's condition, its step and the starts
// of the sections must follow from the counter and from what the loop leaves alone. Fetching for a
// trip that never comes does no harm, since a section cannot fault. One that is the same in all
// trips is fetched once, before the loop.
#include "tile/gpu_private.h"

typedef struct Fetch {
    const TileValue *to;
    const TileSection *section;
    unsigned moving_axes;
} Fetch;

struct Pipeline {
    Lowering *lowering;
    const IrStmt *loop;
    TileQueue *queue;
    Map setters;
    const IrStmt *step;
    IrVar *ahead;
    IrExpr *condition, *next; // of the counter ahead
    VEC(Fetch) fetches;
    TileStep *begin, *start;
    const TileStep *first_dot; // if the loop has a quick pass
    long scratch_before;
};

// The expression for the trip ahead, or NULL. `budget` bounds its size.
static IrExpr *look_ahead(Pipeline *pipeline, IrExpr *expr, int *budget)
{
    Arena *arena = pipeline->lowering->arena;
    if (--*budget < 0)
        return NULL;
    if (expr->op == IR_VAR) {
        const IrStmt *set = map_get_pointer(&pipeline->setters, expr->var);
        if (set == pipeline->step)
            return ir_use(arena, pipeline->ahead);
        if (!set)
            return expr;
        return set->kind == IR_ASSIGN && set->declares ? look_ahead(pipeline, set->value, budget)
                                                       : NULL;
    }
    if (may_divide_by_zero(expr))
        return NULL;
    IrExpr *copy = arena_copy(arena, expr, sizeof *expr);
    copy->wrap = IR_MAY_WRAP;
    for (int i = 0; i < expr->operand_count; i++) {
        copy->operands[i] = look_ahead(pipeline, expr->operands[i], budget);
        if (!copy->operands[i])
            return NULL;
    }
    return copy;
}

static IrExpr *ahead(Pipeline *pipeline, IrExpr *expr)
{
    int budget = 200;
    return look_ahead(pipeline, expr, &budget);
}

static IrVar *new_local(Arena *arena, const char *name, const IrType *type)
{
    IrVar *var = NEW(arena, IrVar);
    *var = (IrVar){.id = -1, .kind = IR_VAR_LOCAL, .name = name, .type = type};
    return var;
}

static bool find_counter(Pipeline *pipeline)
{
    Arena *arena = pipeline->lowering->arena;
    const IrStmt *loop = pipeline->loop;
    IrStmtList step = flattened(pipeline->lowering, &loop->loop.step);
    pipeline->setters = ir_find_setters(arena, loop);
    pipeline->step = step.count ? step.items[step.count - 1] : NULL;
    if (!pipeline->step || pipeline->step->kind != IR_ASSIGN || pipeline->step->declares ||
        map_get_pointer(&pipeline->setters, pipeline->step->var) != pipeline->step)
        return false;
    const IrVar *counter = pipeline->step->var;
    pipeline->ahead =
        new_local(arena, arena_format(arena, "%s_ahead", counter->name), counter->type);
    pipeline->condition = ahead(pipeline, loop->loop.condition);
    pipeline->next = ahead(pipeline, pipeline->step->value);
    return pipeline->condition && pipeline->next;
}

static void fetch_once(Lowering *lowering, const Feed *feed)
{
    const TileExpr *load = feed->load;
    TileValue *value =
        take_kept(lowering, load->section->array->name, load->type.element, feed->arrangement);
    share_operand(lowering, load, feed->arrangement, value);
    map_put_pointer(lowering->arena, &lowering->fed, load, value);
}

static void try_feed(Pipeline *pipeline, const IrStmt *stmt, const Feed *feed)
{
    Lowering *lowering = pipeline->lowering;
    TileSection *section = arena_copy(lowering->arena, feed->load->section, sizeof *section);
    if (feed->is_for_threads || section->array->present ||
        !is_steady(lowering, stmt, section->array))
        return;
    if (is_same_in_all_trips(pipeline->loop, section)) {
        fetch_once(lowering, feed);
        return;
    }
    unsigned moving_axes = 0;
    for (int axis = 0; axis < section->rank; axis++) {
        section->axes[axis].start = ahead(pipeline, section->axes[axis].start);
        if (!section->axes[axis].start)
            return;
        moving_axes |= (unsigned)ir_uses_var(section->axes[axis].start, pipeline->ahead) << axis;
    }
    TileValue *value = take_shared(lowering, section->array->name, feed->load->type.element,
                                   feed->arrangement, &pipeline->queue->slot_bytes);
    value->queue = pipeline->queue;
    map_put_pointer(lowering->arena, &lowering->fed, feed->load, value);
    // A kc_moves cannot be empty, and a fixed start does as well as one that moves.
    VEC_PUSH(lowering->arena, pipeline->fetches, (Fetch){value, section, moving_axes ?: 1});
}

static void note_inner_loop(IrStmt *stmt, void *is_found)
{
    *(bool *)is_found |= stmt->kind == IR_LOOP && has_tiles(stmt);
}

static bool suits_pipeline(const Lowering *lowering, const IrStmt *loop)
{
    bool is_unfit = !has_tiles(loop) || may_leave(lowering, loop);
    ir_visit_stmts(&loop->loop.body, note_inner_loop, &is_unfit);
    VEC_EACH (stmt, loop->loop.head)
        is_unfit |= has_tiles(*stmt);
    VEC_EACH (stmt, loop->loop.step)
        is_unfit |= has_tiles(*stmt);
    return !is_unfit;
}

static IrStmt *new_assign(const Pipeline *pipeline, IrVar *var, IrExpr *value, bool declares)
{
    IrStmt *stmt = ir_new_stmt(pipeline->lowering->arena, IR_ASSIGN, pipeline->loop->location);
    stmt->var = var;
    stmt->value = value;
    stmt->declares = declares;
    return stmt;
}

static void move_ahead(const Pipeline *pipeline)
{
    VEC_PUSH(pipeline->lowering->arena, *pipeline->lowering->out,
             new_assign(pipeline, pipeline->ahead, pipeline->next, false));
}

static void fetch_ahead(Lowering *lowering, const Pipeline *pipeline)
{
    IrStmtList *outer = lowering->out;
    IrStmt *branch = ir_new_stmt(lowering->arena, IR_IF, pipeline->loop->location);
    branch->branch.condition = pipeline->condition;
    VEC_PUSH(lowering->arena, *outer, branch);
    lowering->out = &branch->branch.then;
    VEC_EACH (fetch, pipeline->fetches)
        add_step(lowering, STEP_FETCH, fetch->to, NULL)->section = fetch->section;
    lowering->out = outer;
    move_ahead(pipeline);
    add_queue_step(lowering, STEP_COMMIT, pipeline->queue);
}

static TileStep *add_fetch_step(const Pipeline *pipeline, TileStepKind kind, const Fetch *fetch)
{
    TileStep *step = add_queue_step(pipeline->lowering, kind, pipeline->queue);
    step->to = fetch->to;
    step->section = fetch->section;
    step->moving_axes = fetch->moving_axes;
    return step;
}

Pipeline *open_pipeline(Lowering *lowering, const IrStmt *loop)
{
    Arena *arena = lowering->arena;
    Pipeline *pipeline = NEW(arena, Pipeline);
    *pipeline = (Pipeline){.lowering = lowering, .loop = loop, .queue = NEW(arena, TileQueue)};
    if (!suits_pipeline(lowering, loop) || !find_counter(pipeline))
        return NULL;
    IrStmtList body = flattened(lowering, &loop->loop.body);
    VEC_EACH (stmt, body) {
        FeedList feeds = feeds_of(lowering, *stmt);
        VEC_EACH (feed, feeds)
            try_feed(pipeline, *stmt, feed);
    }
    if (pipeline->fetches.count == 0)
        return NULL;
    pipeline->queue->name = "pipeline";
    pipeline->queue->slot_bytes = round_up(pipeline->queue->slot_bytes, SWIZZLE_BYTES);
    VEC_PUSH(arena, lowering->schedule->queues, pipeline->queue);
    pipeline->scratch_before = lowering->scratch.bytes;
    lowering->scratch.bytes = 0;

    IrStmtList *outer = lowering->out;
    VEC_PUSH(arena, *outer,
             new_assign(pipeline, pipeline->ahead, ir_use(arena, pipeline->step->var), true));
    add_queue_step(lowering, STEP_OPEN, pipeline->queue);
    lowering->out = &last_block(lowering)->block.body;
    fetch_ahead(lowering, pipeline);
    lowering->out = outer;
    VEC_EACH (fetch, pipeline->fetches)
        add_fetch_step(pipeline, STEP_TRACK, fetch);
    add_queue_step(lowering, STEP_AWAIT, pipeline->queue);
    return pipeline;
}

void begin_trip(Lowering *lowering, Pipeline *pipeline)
{
    Arena *arena = lowering->arena;
    lowering->location = pipeline->loop->location;
    IrVar *goes_on = new_local(arena, "goes_on", &ir_bool);
    VEC_PUSH(arena, *lowering->out, new_assign(pipeline, goes_on, pipeline->condition, true));
    TileValueList planned = {0};
    VEC_EACH (fetch, pipeline->fetches) {
        add_fetch_step(pipeline, STEP_PLAN, fetch);
        VEC_PUSH(arena, planned, fetch->to);
    }
    pipeline->begin = add_queue_step(lowering, STEP_BEGIN_TRIP, pipeline->queue);
    pipeline->begin->var = goes_on;
    pipeline->begin->fetches = planned;
    move_ahead(pipeline);
    pipeline->start = add_queue_step(lowering, STEP_START, pipeline->queue);
    pipeline->start->fetches = planned;
    add_queue_step(lowering, STEP_ACQUIRE, pipeline->queue);
}

static bool is_mma(const TileStep *step)
{
    return step && step->kind == STEP_DOT && step->product.method == TILE_BY_MMA;
}

static bool keeps_to_registers(const Lowering *lowering, const IrStmt *stmt)
{
    const TileStep *step = tile_step(lowering->schedule, stmt);
    return step ? step->kind == STEP_DECLARE || step->kind == STEP_MAP || step->kind == STEP_COPY
                : stmt->kind == IR_ASSIGN;
}

// The trip's last dot on tensor cores, if nothing after it can read the slot.
static TileStep *find_last_reader(const Lowering *lowering)
{
    for (int i = lowering->out->count - 1; i >= 0; i--) {
        const IrStmt *stmt = lowering->out->items[i];
        TileStep *step = tile_step(lowering->schedule, stmt);
        if (is_mma(step))
            return step;
        if (!keeps_to_registers(lowering, stmt))
            break;
    }
    return NULL;
}

// A quick pass doubles the loop's code, and pays only where the trip does little but multiply. The
// trip at which it ends runs the loop's head again.
static bool suits_quick_pass(const Lowering *lowering, const Pipeline *pipeline)
{
    VEC_EACH (stmt, pipeline->loop->loop.head)
        if ((*stmt)->kind != IR_ASSIGN || !(*stmt)->declares)
            return false;
    for (int i = lowering->out->count - 1;; i--) {
        const IrStmt *stmt = lowering->out->items[i];
        const TileStep *step = tile_step(lowering->schedule, stmt);
        if (step && step->kind == STEP_ACQUIRE)
            return lowering->tuning.stages > 2;
        if (!is_mma(step) && !keeps_to_registers(lowering, stmt))
            return false;
    }
}

// Of the dots on tensor cores that every trip runs, the first starts the fetches, and the last
// holds the barrier.
void end_trip(Lowering *lowering, Pipeline *pipeline)
{
    TileStep *first = NULL, *last = find_last_reader(lowering);
    VEC_EACH (stmt, *lowering->out)
        if (!first && is_mma(tile_step(lowering->schedule, *stmt)))
            first = tile_step(lowering->schedule, *stmt);
    if (first) {
        first->fetches = pipeline->start->fetches;
        pipeline->start->fetches = (TileValueList){0};
    }
    if (!first || !last) {
        lowering->location = pipeline->loop->location;
        add_queue_step(lowering, STEP_COMMIT, pipeline->queue);
        add_queue_step(lowering, STEP_AWAIT, pipeline->queue);
        return;
    }
    last->ended = pipeline->queue;
    if (!suits_quick_pass(lowering, pipeline))
        return;
    last->first_dot = pipeline->first_dot = first;
    for (int side = 0; side < 2; side++)
        first->product.is_early[side] = first->from.items[side]->queue == pipeline->queue;
}

// Puts the loop, which is the last statement so far, into one that is unrolled for both passes.
static void add_passes(Lowering *lowering, const Pipeline *pipeline)
{
    Arena *arena = lowering->arena;
    IrStmt *passes = ir_new_stmt(arena, IR_LOOP, pipeline->loop->location);
    IrVar *var = pipeline->begin->pass = new_local(arena, "pass", &ir_i32);
    IrExpr *pass = ir_use(arena, var);
    IrExpr *next = ir_binary(arena, IR_ADD, pass, ir_integer(arena, &ir_i32, 1));
    next->wrap = IR_NEVER_WRAPS;
    passes->loop.unroll = -1;
    passes->loop.condition = ir_binary(arena, IR_LESS, pass, ir_integer(arena, &ir_i32, 2));
    VEC_PUSH(arena, passes->loop.step, new_assign(pipeline, var, next, false));
    VEC_PUSH(arena, passes->loop.body, lowering->out->items[--lowering->out->count]);
    add_queue_step(lowering, STEP_READ_EARLY, pipeline->queue)->first_dot = pipeline->first_dot;
    VEC_PUSH(arena, *lowering->out, new_assign(pipeline, var, ir_integer(arena, &ir_i32, 0), true));
    VEC_PUSH(arena, *lowering->out, passes);
}

// The slots follow the loop's own scratch memory, and overlap that of other statements.
void close_pipeline(Lowering *lowering, Pipeline *pipeline)
{
    if (pipeline->first_dot)
        add_passes(lowering, pipeline);
    add_queue_step(lowering, STEP_CLOSE, pipeline->queue);
    pipeline->queue->start = round_up(lowering->scratch.bytes, SWIZZLE_BYTES);
    lowering->scratch.bytes = MAX(lowering->scratch.bytes, pipeline->scratch_before);
}
