// Lowers `dot`: picks its instructions, and brings its operands to where those read them.
//
// An operand lies in shared memory the way it lies in its array, padded to whole blocks of the sum
// and to whole steps of k. The padding along k is zero; the rest only makes filler. A left operand
// that already has the layout of a sum stays in its registers.
//
// wgmma runs beside the threads. A product that a loop adds to a variable is left in flight until
// something needs the sum or the next product has started, and so are the slots that it reads.
// Threads touch such a sum only when no product at all is in flight.
#include "tile/gpu_private.h"

enum { MOST_WGMMA_COLUMNS = 256, MOST_PART_ELEMENTS = 32, MOST_LEFT_ELEMENTS = 64 };

static const TileLayout *dot_layout(Lowering *lowering, const TileExpr *dot)
{
    return sum_layout(lowering, shape_of(&dot->type));
}

Operand dot_operand(Lowering *lowering, const TileExpr *dot, int side)
{
    Operand operand = {.expr = dot->operands.items[side], .is_along_k = side == 0};
    while (operand.expr->op == TILE_TRANSPOSE &&
           operand.expr->axes[0] == operand.expr->type.rank - 2) {
        operand.expr = operand.expr->operands.items[0];
        operand.is_along_k = !operand.is_along_k;
    }
    const TileLayout *sum = dot_layout(lowering, dot);
    const TileSpread *spread = &sum->axes[side ? TILE_COLUMNS : TILE_ROWS];
    long size = operand.expr->type.element->size;
    int layers = spread_coverage(&sum->axes[TILE_LAYERS]), outer = spread_coverage(spread);
    int k = shape_of(&dot->operands.items[0]->type).lengths[TILE_COLUMNS];
    int depth = (int)round_up(k, STEP_BYTES / size);
    // A descriptor starts at a panel, so each warpgroup's columns must.
    int panels_in = side && lowering->is_hopper ? outer / spread->warps : outer;
    operand.arrangement =
        operand.is_along_k
            ? (TileArrangement){{layers, outer, depth}, swizzle_width(depth * size)}
            : (TileArrangement){{layers, depth, outer}, swizzle_width(panels_in * size)};
    return operand;
}

TileMethod dot_method(Lowering *lowering, const TileExpr *dot)
{
    long size = dot->operands.items[0]->type.element->size;
    if (size > 2)
        return dot->formats[0] == TILE_AS_TF32 ? TILE_BY_MMA : TILE_BY_FMA;
    const TileLayout *sum = dot_layout(lowering, dot);
    const TileSpread *columns = &sum->axes[TILE_COLUMNS];
    // wgmma transposes only 16-bit elements.
    bool suits_wgmma = sum->axes[TILE_LAYERS].length == 1 &&
                       spread_coverage(columns) / columns->warps <= MOST_WGMMA_COLUMNS &&
                       (size == 2 || (dot_operand(lowering, dot, 0).is_along_k &&
                                      dot_operand(lowering, dot, 1).is_along_k));
    return lowering->is_hopper && suits_wgmma ? TILE_BY_WGMMA : TILE_BY_MMA;
}

// wgmma adds 8-bit floats with fewer bits than a float has, so it never gets a running sum of them.
static int part_length(Lowering *lowering, const TileExpr *dot)
{
    if (dot->formats[0] < TILE_AS_E4M3 || dot_method(lowering, dot) != TILE_BY_WGMMA)
        return 0;
    int count = tile_spread_count(&dot_layout(lowering, dot)->axes[TILE_COLUMNS]);
    int part = MOST_PART_ELEMENTS;
    while (count % part != 0)
        part -= BLOCK_SIDE / 4;
    return part;
}

// Operands

const TileValue *share_operand(Lowering *lowering, const TileExpr *expr,
                               TileArrangement arrangement, const TileValue *to)
{
    const TileValue *value =
        can_fetch(expr) ? NULL : evaluate(lowering, expr, own_layout(lowering, expr), NULL);
    to = to ? to : take_scratch(lowering, "operand", expr->type.element, arrangement);
    if (!value) {
        add_step(lowering, STEP_FETCH, to, NULL)->section = expr->section;
    } else {
        if (to->bytes > tile_element_count(&expr->type) * to->element->size)
            add_step(lowering, STEP_CLEAR, to, NULL);
        add_step(lowering, STEP_PUT, to, value);
    }
    if (lowering->is_hopper)
        add_step(lowering, STEP_FENCE, NULL, NULL);
    return to;
}

// The one layout in which the left operand can stay in registers, or NULL.
static const TileLayout *left_layout(Lowering *lowering, const TileExpr *dot)
{
    const TileType *type = &dot->operands.items[0]->type;
    const TileLayout *layout = sum_layout(lowering, shape_of(type)),
                     *sum = dot_layout(lowering, dot);
    const TileSpread *k = &layout->axes[TILE_COLUMNS];
    bool fits = type->element->size == 2 && sum->axes[TILE_LAYERS].length == 1 && k->warps == 1 &&
                spread_coverage(k) == k->length &&
                layout->axes[TILE_ROWS].warps == sum->axes[TILE_ROWS].warps;
    return fits ? layout : NULL;
}

// That spares Hopper's warpgroups two barriers, so one can compute while the other multiplies.
const TileLayout *offered_left_layout(Lowering *lowering, const TileExpr *dot)
{
    const TileLayout *layout = left_layout(lowering, dot);
    bool pays = layout && lowering->is_hopper && dot->operands.items[0]->op == TILE_MAP &&
                tile_layout_count(layout) <= MOST_LEFT_ELEMENTS;
    return pays ? layout : NULL;
}

static bool stays_in_registers(Lowering *lowering, const TileExpr *dot)
{
    const TileLayout *natural = natural_layout(lowering, dot->operands.items[0]);
    return natural ? natural == left_layout(lowering, dot)
                   : offered_left_layout(lowering, dot) != NULL;
}

// The operand's value if it is in shared memory already, or else NULL.
static const TileValue *ready_operand(Lowering *lowering, const TileExpr *expr)
{
    if (expr->op == TILE_VARIABLE && !lowering->homes[expr->var->id].layout)
        return lowering->homes[expr->var->id].value;
    return map_get_pointer(&lowering->fed, expr);
}

static bool has_dot(const TileExpr *expr)
{
    VEC_EACH (operand, expr->operands)
        if (has_dot(*operand))
            return true;
    return expr->op == TILE_DOT;
}

static const TileValue *bring_operand(Lowering *lowering, const TileExpr *dot, int side)
{
    Operand operand = dot_operand(lowering, dot, side);
    const TileValue *value = ready_operand(lowering, operand.expr);
    if (value)
        return value;
    // A product in flight may read the last trip's value. One in the operand waits for that itself.
    if (!has_dot(operand.expr))
        settle(lowering);
    if (side == 0 && stays_in_registers(lowering, dot))
        return evaluate(lowering, dot->operands.items[0], left_layout(lowering, dot), NULL);
    return share_operand(lowering, operand.expr, operand.arrangement, NULL);
}

// Products in flight

static void release_held(Lowering *lowering)
{
    VEC_EACH (ring, lowering->held)
        add_queue_step(lowering, STEP_RELEASE, *ring);
    lowering->held = (QueueList){0};
}

// Waits for all products. `last` is the sum of one that has just started, or NULL.
static void wait_for_all(Lowering *lowering, const TileValue *last)
{
    if (last || lowering->in_flight) {
        TileStep *wait = add_step(lowering, STEP_WAIT, NULL, last);
        VEC_EACH (sum, lowering->flying_sums)
            if (lowering->in_flight && *sum != last)
                VEC_PUSH(lowering->arena, wait->from, *sum);
    }
    lowering->in_flight = NULL;
    release_held(lowering);
}

// Makes the wait after the last product one for all. Otherwise, at the wait that is to follow,
// ptxas loses count of the products from the trip before, and makes every wgmma of the kernel wait.
static void extend_last_wait(const Lowering *lowering)
{
    for (int i = lowering->out->count - 1; i >= 0; i--) {
        TileStep *step = tile_step(lowering->schedule, lowering->out->items[i]);
        if (step && step->kind == STEP_WAIT)
            step->count = 0;
        if (step && step->kind == STEP_DOT)
            return;
    }
}

void settle(Lowering *lowering)
{
    if (lowering->in_flight)
        extend_last_wait(lowering);
    wait_for_all(lowering, NULL);
}

void settle_for(Lowering *lowering, const TileValue *value)
{
    VEC_EACH (sum, lowering->flying_sums)
        if (*sum == value)
            settle(lowering);
}

void await_slot(Lowering *lowering, const TileValue *value)
{
    if (!value->queue || value->queue != lowering->awaited)
        return;
    add_queue_step(lowering, STEP_ACQUIRE, value->queue);
    lowering->awaited = NULL;
}

void hold(Lowering *lowering, TileQueue *ring)
{
    if (ring->is_read_by_threads)
        add_step(lowering, STEP_FENCE, NULL, NULL);
    add_queue_step(lowering, STEP_RETIRE, ring);
    VEC_PUSH(lowering->arena, lowering->held, ring);
    if (!lowering->in_flight)
        release_held(lowering);
}

static bool is_in_ring(Lowering *lowering, const TileExpr *expr)
{
    if (expr->op != TILE_VARIABLE)
        return map_get_pointer(&lowering->fed, expr) != NULL;
    VEC_EACH (stmt, lowering->tile_stmts)
        if ((*stmt)->tile->kind == TILE_ASSIGN && (*stmt)->tile->var == expr->var)
            return loads_operand(lowering, *stmt) && is_in_ring(lowering, (*stmt)->tile->value);
    return false;
}

bool can_fly(Lowering *lowering, const IrStmt *stmt)
{
    if (stmt->kind != IR_TILE || stmt->tile->kind != TILE_ASSIGN || !lowering->tuning.overlap)
        return false;
    const TileExpr *dot = stmt->tile->value;
    const Home *home = &lowering->homes[stmt->tile->var->id];
    if (dot->op != TILE_DOT || dot->operands.count < 3 || !home->value ||
        home->layout != dot_layout(lowering, dot) || dot_method(lowering, dot) != TILE_BY_WGMMA ||
        part_length(lowering, dot))
        return false;
    return is_in_ring(lowering, dot_operand(lowering, dot, 1).expr) &&
           (stays_in_registers(lowering, dot) ||
            is_in_ring(lowering, dot_operand(lowering, dot, 0).expr));
}

// Waits for the product before the one that has just started.
static void leave_in_flight(Lowering *lowering, const TileValue *sum)
{
    if (lowering->in_flight)
        add_step(lowering, STEP_WAIT, NULL, NULL)->count = 1;
    lowering->in_flight = sum;
    release_held(lowering);
}

const TileValue *evaluate_dot(Lowering *lowering, const TileExpr *dot, const TileValue *into)
{
    const TileLayout *layout = dot_layout(lowering, dot);
    TileDot product = {.method = dot_method(lowering, dot), .part = part_length(lowering, dot)};
    bool runs_beside = product.method == TILE_BY_WGMMA && !product.part;
    const TileValue *operands[2];
    long used = lowering->scratch_used;
    for (int side = 0; side < 2; side++) {
        operands[side] = bring_operand(lowering, dot, side);
        product.formats[side] = dot->formats[side];
        product.is_along_k[side] = dot_operand(lowering, dot, side).is_along_k;
    }
    if (!runs_beside)
        settle(lowering);
    const TileValue *sum =
        into ? into : declare_registers(lowering, name_for(dot), dot->type.element, layout);
    const TileExpr *start = dot->operands.count > 2 ? dot->operands.items[2] : NULL;
    product.is_fresh = !start && product.method == TILE_BY_WGMMA;
    if (!start && !product.is_fresh)
        add_step(lowering, STEP_COPY, sum, NULL);
    if (start && (start->op != TILE_VARIABLE || lowering->homes[start->var->id].value != sum))
        evaluate(lowering, start, layout, sum);

    for (int side = 0; side < 2; side++) {
        await_slot(lowering, operands[side]);
        if (operands[side]->queue && product.method != TILE_BY_WGMMA)
            operands[side]->queue->is_read_by_threads = true;
    }
    TileStep *step = add_step(lowering, STEP_DOT, sum, operands[0]);
    VEC_PUSH(lowering->arena, step->from, operands[1]);
    step->product = product;
    lowering->scratch_used = used;
    if (lowering->flying_stmt && lowering->flying_stmt->tile->value == dot)
        leave_in_flight(lowering, sum);
    else if (runs_beside)
        wait_for_all(lowering, sum);
    return sum;
}
