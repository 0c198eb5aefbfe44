// Turns a tile expression into steps that leave it in registers, in the layout that is asked for.
//
// The request goes down the tree: a section, an iota and a map can be had in any layout. A
// variable, a dot and a reduction come in their own, and if that is another one, the elements
// change threads through shared memory. No step here waits for other threads: gpu_barriers.c adds
// that afterwards.
#include "tile/gpu_private.h"

// A smaller place for warps to meet is kept for its one use, which spares a barrier.
enum { MOST_KEPT_BYTES = 512 };

// In a thread: of a load that starts before a product, and of a tile reduced beside a sum.
enum { MOST_EARLY_ELEMENTS = 32, MOST_REDUCED_ELEMENTS = 64 };

// Steps and storage

TileStep *add_step(Lowering *lowering, TileStepKind kind, const TileValue *to,
                   const TileValue *from)
{
    Arena *arena = lowering->arena;
    TileStep *step = NEW(arena, TileStep);
    *step = (TileStep){.kind = kind, .to = to};
    if (from)
        VEC_PUSH(arena, step->from, from);
    IrStmt *block = ir_new_stmt(arena, IR_BLOCK, lowering->location);
    VEC_PUSH(arena, *lowering->out, block);
    VEC_PUSH(arena, lowering->schedule->all_steps, step);
    map_put_pointer(arena, &lowering->schedule->steps, block, step);
    return step;
}

TileStep *add_queue_step(Lowering *lowering, TileStepKind kind, const TileQueue *queue)
{
    TileStep *step = add_step(lowering, kind, NULL, NULL);
    step->queue = queue;
    return step;
}

IrStmt *last_block(const Lowering *lowering)
{
    return lowering->out->items[lowering->out->count - 1];
}

static void use_layout(Lowering *lowering, const TileLayout *layout)
{
    VEC_EACH (used, lowering->schedule->layouts)
        if (*used == layout)
            return;
    VEC_PUSH(lowering->arena, lowering->schedule->layouts, layout);
}

TileValue *declare_registers(Lowering *lowering, const char *name, const IrType *element,
                             const TileLayout *layout)
{
    TileValue *value = NEW(lowering->arena, TileValue);
    *value = (TileValue){.name = name, .element = element, .layout = layout, .storage = value};
    use_layout(lowering, layout);
    add_step(lowering, STEP_DECLARE, value, NULL);
    return value;
}

TileValue *take_shared(Lowering *lowering, const char *name, const IrType *element,
                       TileArrangement arrangement, long *used)
{
    TileValue *value = NEW(lowering->arena, TileValue);
    const int *lengths = arrangement.lengths;
    *value = (TileValue){.name = name,
                         .element = element,
                         .storage = value,
                         .arrangement = arrangement,
                         .start = round_up(*used, MAX(8 * arrangement.width, PIECE_BYTES)),
                         .bytes = element->size * lengths[0] * lengths[1] * lengths[2]};
    *used = value->start + value->bytes;
    return value;
}

TileValue *take_scratch(Lowering *lowering, const char *name, const IrType *element,
                        TileArrangement arrangement)
{
    TileValue *value = take_shared(lowering, name, element, arrangement, &lowering->scratch_used);
    value->region = &lowering->scratch;
    lowering->scratch.bytes = MAX(lowering->scratch.bytes, lowering->scratch_used);
    return value;
}

TileValue *take_kept(Lowering *lowering, const char *name, const IrType *element,
                     TileArrangement arrangement)
{
    TileValue *value = take_shared(lowering, name, element, arrangement, &lowering->kept.bytes);
    value->region = &lowering->kept;
    return value;
}

const char *name_for(const TileExpr *expr)
{
    static const char *const names[] = {
        [TILE_IOTA] = "indices",    [TILE_MAP] = "mapped",   [TILE_DOT] = "product",
        [TILE_REDUCE] = "reduced",  [TILE_SCAN] = "running", [TILE_TRANSPOSE] = "transposed",
        [TILE_RESHAPE] = "reshaped"};
    if (expr->op == TILE_VARIABLE)
        return expr->var->name;
    return expr->op == TILE_LOAD ? "loaded" : names[expr->op];
}

static const TileValue *result_for(Lowering *lowering, const TileExpr *expr,
                                   const TileLayout *layout, const TileValue *into)
{
    return into ? into : declare_registers(lowering, name_for(expr), expr->type.element, layout);
}

// Moving between layouts

// The two shapes may differ, and the elements then keep their row-major order.
static const TileValue *through_shared(Lowering *lowering, const TileValue *value,
                                       const TileLayout *layout, const TileValue *into)
{
    Shape from = layout_shape(value->layout), to = layout_shape(layout);
    int width =
        same_shape(from, to) ? swizzle_width(to.lengths[TILE_COLUMNS] * value->element->size) : 0;
    long used = lowering->scratch_used;
    TileValue *written = take_scratch(lowering, "exchange", value->element, arranged(from, width));
    lowering->scratch_used = used;
    TileValue *read = arena_copy(lowering->arena, written, sizeof *written);
    read->arrangement = arranged(to, width);
    add_step(lowering, STEP_PUT, written, value);
    into = into ? into : declare_registers(lowering, "moved", value->element, layout);
    add_step(lowering, STEP_GET, into, read);
    return into;
}

const TileValue *converted(Lowering *lowering, const TileValue *value, const TileLayout *layout,
                           const TileValue *into)
{
    if (value->layout != layout)
        return through_shared(lowering, value, layout, into);
    if (into && into->storage != value->storage)
        add_step(lowering, STEP_COPY, into, value);
    return into ? into : value;
}

// Reads a section, or a variable, that is in shared memory.
static const TileValue *pick_up(Lowering *lowering, const TileExpr *expr, const TileValue *value,
                                const TileLayout *layout, const TileValue *into)
{
    await_slot(lowering, value);
    if (value->queue)
        value->queue->is_read_by_threads = true;
    into = result_for(lowering, expr, layout, into);
    add_step(lowering, STEP_GET, into, value);
    return into;
}

static const TileValue *evaluate_load(Lowering *lowering, const TileExpr *load,
                                      const TileLayout *layout, const TileValue *into)
{
    const TileValue *fed = map_get_pointer(&lowering->fed, load);
    if (fed)
        return pick_up(lowering, load, fed, layout, into);
    const TileLayout *first =
        scatters(layout) ? plain_layout(lowering, shape_of(&load->type)) : layout;
    const TileValue *value = result_for(lowering, load, first, first == layout ? into : NULL);
    add_step(lowering, STEP_LOAD, value, NULL)->section = load->section;
    return converted(lowering, value, layout, into);
}

static const TileValue *evaluate_transpose(Lowering *lowering, const TileExpr *transpose,
                                           const TileLayout *layout, const TileValue *into)
{
    const TileValue *operand = evaluate(lowering, transpose->operands.items[0],
                                        transposed_layout(lowering, layout, transpose), NULL);
    bool is_in_place = into && into->storage == operand->storage;
    const TileValue *value = result_for(lowering, transpose, layout, is_in_place ? NULL : into);
    add_step(lowering, STEP_COPY, value, operand)->expr = transpose;
    return converted(lowering, value, layout, into);
}

// A sum's layout has filler even on an axis of length 1, which a relabelled one would lose.
static bool has_spread_unit(const TileLayout *layout)
{
    for (int axis = 0; axis < TILE_MAX_RANK; axis++)
        if (layout->axes[axis].length == 1 && spread_coverage(&layout->axes[axis]) > 1)
            return true;
    return false;
}

static const TileValue *evaluate_reshape(Lowering *lowering, const TileExpr *reshape,
                                         const TileLayout *layout, const TileValue *into)
{
    const TileExpr *operand = reshape->operands.items[0];
    const TileLayout *same = relabelled_layout(lowering, layout, shape_of(&operand->type));
    if (!same || has_spread_unit(layout)) {
        const TileValue *value = evaluate(lowering, operand, own_layout(lowering, operand), NULL);
        return through_shared(lowering, value, layout, into);
    }
    TileValue *view =
        arena_copy(lowering->arena, evaluate(lowering, operand, same, NULL), sizeof *view);
    view->layout = layout;
    use_layout(lowering, layout);
    return converted(lowering, view, layout, into);
}

// Maps

// Two floats round to 16 bits in one instruction, so that is a step of its own.
static bool rounds_in_pairs(const TileExpr *map, const TileLayout *layout)
{
    const IrExpr *result = map->map.result;
    return result && result->op == IR_CONVERT && result->operands[0]->type == &ir_f32 &&
           (result->type == &ir_f16 || result->type == &ir_bf16) &&
           tile_layout_count(layout) % 2 == 0;
}

// Whether it is a few elements from an array, which can be on their way while a product runs.
static bool is_short_load(const Lowering *lowering, const TileExpr *expr, const TileLayout *layout)
{
    while (expr->op == TILE_TRANSPOSE || expr->op == TILE_RESHAPE ||
           (expr->op == TILE_MAP && expr->operands.count == 1))
        expr = expr->operands.items[0];
    return expr->op == TILE_LOAD && !map_get_pointer(&lowering->fed, expr) &&
           tile_layout_count(layout) <= MOST_EARLY_ELEMENTS;
}

static void evaluate_operands(Lowering *lowering, const TileExpr *map, const TileLayout *layout,
                              TileStep *step)
{
    for (int i = 0; i < map->operands.count; i++)
        VEC_PUSH(lowering->arena, step->from, NULL);
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < map->operands.count; i++) {
            const TileExpr *operand = map->operands.items[i];
            Shape shape = shape_of(&operand->type);
            const TileLayout *slice = same_shape(shape, layout_shape(layout))
                                          ? layout
                                          : sliced_layout(lowering, layout, shape);
            if (is_short_load(lowering, operand, slice) == (pass == 0))
                step->from.items[i] = evaluate(lowering, operand, slice, NULL);
        }
    }
}

static const TileValue *add_map(Lowering *lowering, const TileExpr *expr, TileMap map,
                                const TileLayout *layout, const TileValue *into)
{
    TileStep operands = {0};
    evaluate_operands(lowering, expr, layout, &operands);
    bool is_identity = map.result && map.result->op == IR_VAR && operands.from.count == 1 &&
                       map.result->var == map.inputs.items[0] && !map.body->block.body.count;
    if (is_identity && operands.from.items[0]->layout == layout)
        return converted(lowering, operands.from.items[0], layout, into);
    // A map with no result has a value all the same, for its layout.
    if (!into)
        into = declare_registers(lowering, name_for(expr), map.result ? map.result->type : &ir_bool,
                                 layout);
    TileStep *step = add_step(lowering, STEP_MAP, into, NULL);
    step->from = operands.from;
    step->map = map;
    step->may_fault = find_fault(&map.body->block.body, !lowering->is_hopper) != NULL;
    last_block(lowering)->block.body = map.body->block.body;
    return into;
}

static const TileValue *evaluate_map(Lowering *lowering, const TileExpr *expr,
                                     const TileLayout *layout, const TileValue *into)
{
    TileMap map = expr->map;
    if (!rounds_in_pairs(expr, layout))
        return add_map(lowering, expr, map, layout, into);
    map.result = map.result->operands[0];
    const TileValue *floats = add_map(lowering, expr, map, layout, NULL);
    into = into ? into : declare_registers(lowering, "rounded", expr->type.element, layout);
    add_step(lowering, STEP_ROUND, into, floats);
    return into;
}

void run_each(Lowering *lowering, const TileExpr *map)
{
    add_map(lowering, map, map->map, own_layout(lowering, map), NULL);
}

// Reductions and running sums

// Where each thread leaves `count` values for the other warps that share the axes with it, as in
// kc_exchange. NULL if there are no such warps.
static TileValue *meeting_room(Lowering *lowering, const TileValue *value, int axis, int count)
{
    int lane_mask = 0, warps = 1;
    for (int i = 0; i < TILE_MAX_RANK; i++) {
        const TileSpread *spread = &value->layout->axes[i];
        if (axis == TILE_ALL_AXES || axis == i) {
            lane_mask |= (spread->lanes - 1) * spread->lane_step;
            warps *= spread->warps;
        }
    }
    if (warps == 1)
        return NULL;
    int agreeing = lane_mask ? power_of_two_from(lane_mask + 1) / (lane_mask & -lane_mask) : 1;
    int length = lowering->schedule->threads / agreeing * count;
    bool is_small = length * value->element->size <= MOST_KEPT_BYTES;
    return (is_small ? take_kept : take_scratch)(lowering, "room", value->element,
                                                 (TileArrangement){{1, 1, length}, 0});
}

// An operand that can be had in any layout takes that of a sum, if its totals are to go with one.
// That spares Hopper's warpgroups two barriers.
static const TileLayout *layout_to_reduce(Lowering *lowering, const TileExpr *reduce,
                                          const TileLayout *wanted)
{
    const TileExpr *operand = reduce->operands.items[0];
    if (!lowering->is_hopper || !is_from_sum(wanted) || natural_layout(lowering, operand))
        return own_layout(lowering, operand);
    const TileLayout *sum = sum_layout(lowering, shape_of(&operand->type));
    bool suits = reduced_layout(lowering, sum, reduce) == wanted &&
                 tile_layout_count(sum) <= MOST_REDUCED_ELEMENTS;
    return suits ? sum : own_layout(lowering, operand);
}

static const TileValue *evaluate_reduce(Lowering *lowering, const TileExpr *reduce,
                                        const TileLayout *wanted)
{
    const TileExpr *operand = reduce->operands.items[0];
    const TileValue *from =
        evaluate(lowering, operand, layout_to_reduce(lowering, reduce, wanted), NULL);
    const TileLayout *layout = reduced_layout(lowering, from->layout, reduce);
    int axis = reduce->reduce.axis;
    axis = axis == TILE_ALL_AXES ? axis : tile_gpu_axis(&operand->type, axis);
    const TileValue *to = result_for(lowering, reduce, layout, NULL);
    TileStep *step = add_step(lowering, STEP_REDUCE, to, from);
    step->expr = reduce;
    step->room = meeting_room(lowering, from, axis, tile_layout_count(layout));
    return to;
}

static const TileValue *evaluate_scan(Lowering *lowering, const TileExpr *scan,
                                      const TileLayout *layout, const TileValue *into)
{
    const TileValue *value = result_for(lowering, scan, layout, into);
    evaluate(lowering, scan->operands.items[0], layout, value);
    int axis = tile_gpu_axis(&scan->type, scan->reduce.axis);
    const TileSpread *spread = &layout->axes[axis];
    TileStep *step = add_step(lowering, STEP_SCAN, value, NULL);
    step->expr = scan;
    step->room = meeting_room(lowering, value, axis,
                              tile_layout_count(layout) / spread->run / spread->inner);
    return value;
}

static const TileValue *evaluate_node(Lowering *lowering, const TileExpr *expr,
                                      const TileLayout *layout, const TileValue *into)
{
    switch (expr->op) {
    case TILE_VARIABLE: {
        const TileValue *value = lowering->homes[expr->var->id].value;
        if (!value->layout)
            return pick_up(lowering, expr, value, layout, into);
        settle_for(lowering, value);
        return converted(lowering, value, layout, into);
    }
    case TILE_LOAD:
        return evaluate_load(lowering, expr, layout, into);
    case TILE_IOTA:
        into = result_for(lowering, expr, layout, into);
        add_step(lowering, STEP_IOTA, into, NULL)->expr = expr;
        return into;
    case TILE_MAP:
        return evaluate_map(lowering, expr, layout, into);
    case TILE_DOT: {
        bool is_there = layout == natural_layout(lowering, expr);
        return converted(lowering, evaluate_dot(lowering, expr, is_there ? into : NULL), layout,
                         into);
    }
    case TILE_REDUCE:
        return converted(lowering, evaluate_reduce(lowering, expr, layout), layout, into);
    case TILE_SCAN:
        return evaluate_scan(lowering, expr, layout, into);
    case TILE_TRANSPOSE:
        return evaluate_transpose(lowering, expr, layout, into);
    case TILE_RESHAPE:
        return evaluate_reshape(lowering, expr, layout, into);
    }
    internal_error("a tile expression of no known kind");
}

const TileValue *evaluate(Lowering *lowering, const TileExpr *expr, const TileLayout *layout,
                          const TileValue *into)
{
    long used = lowering->scratch_used;
    const TileValue *value = evaluate_node(lowering, expr, layout, into);
    lowering->scratch_used = used;
    return value;
}
