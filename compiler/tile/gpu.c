// Makes a tile kernel's schedules for a GPU. make_schedule() lists the passes; this file also has
// the choices that hold for a whole kernel, such as its threads.
#include "tile/gpu_private.h"

#include <stdlib.h>
#include <string.h>

enum {
    // What each thread usually has of the largest tile, and of the largest sum
    PLAIN_PIECES = 4,
    PLAIN_ELEMENTS = 16,
    SUM_ELEMENTS = 64,
    USUAL_THREADS = 256,
    MOST_THREADS = 512,
    MOST_PIPELINE_STAGES = 3,
    ENOUGH_RING_STAGES = 3,
    WGMMA_ROWS = 64,
    MOST_WGMMA_ELEMENTS = 192, // of a sum, in a thread that has 232 registers
};

TileStep *tile_step(const TileSchedule *schedule, const IrStmt *stmt)
{
    return stmt->kind == IR_BLOCK ? map_get_pointer(&schedule->steps, stmt) : NULL;
}

// The value of `name` in a list such as "stages=3,group=8", if it is there and in the range.
static int setting(const char *list, const char *name, int usual, int least, int most)
{
    const char *found = list ? strstr(list, name) : NULL;
    if (!found || found[strlen(name)] != '=')
        return usual;
    long value = strtol(found + strlen(name) + 1, NULL, 10);
    return value >= least && value <= most ? (int)value : usual;
}

static Tuning read_tuning(void)
{
    const char *list = getenv("KERNELC_TILE_TUNING");
    return (Tuning){.stages = setting(list, "stages", MOST_RING_STAGES, 2, MOST_RING_STAGES),
                    .group = setting(list, "group", 16, 0, 64),
                    .cluster = setting(list, "cluster", 2, 1, 2),
                    .warps = setting(list, "warps", 0, 1, MOST_THREADS / WARP),
                    .send = setting(list, "send", 1, 0, 1),
                    .overlap = setting(list, "overlap", 1, 0, 1),
                    .turns = setting(list, "turns", 1, 0, 1),
                    .early = setting(list, "early", 1, 0, 1),
                    .feeds = setting(list, "feeds", FEED_ALL, FEED_OPERANDS, FEED_ALL)};
}

// A survey of the kernel

typedef struct Survey {
    Lowering *lowering;
    const TileExpr *largest;
    long sum_elements, narrowest;
    int sum_rows;
    bool reduces_rows;
} Survey;

static void note_section(Survey *survey, const TileSection *section)
{
    survey->narrowest = MIN(survey->narrowest, section->array->element->size);
}

static void survey_expr(TileExpr *expr, void *data)
{
    Survey *survey = data;
    Lowering *lowering = survey->lowering;
    long elements = tile_element_count(&expr->type);
    if (!survey->largest || elements > tile_element_count(&survey->largest->type))
        survey->largest = expr;
    if (expr->op == TILE_LOAD)
        note_section(survey, expr->section);
    if (expr->op == TILE_REDUCE || expr->op == TILE_SCAN)
        survey->reduces_rows |= expr->reduce.axis == expr->type.rank - 1;
    if (expr->op != TILE_DOT)
        return;
    // A later dot's left operand may come from an earlier one's sum.
    TileOp left = expr->operands.items[0]->op;
    lowering->by_rows |= lowering->dots.count > 0 && left != TILE_LOAD && left != TILE_TRANSPOSE;
    VEC_PUSH(lowering->arena, lowering->dots, expr);
    int rows = shape_of(&expr->type).lengths[TILE_ROWS];
    long covered = round_up(rows, lowering->is_hopper ? WGMMA_ROWS : BLOCK_SIDE);
    survey->sum_elements = MAX(survey->sum_elements, elements / rows * covered);
    survey->sum_rows = MAX(survey->sum_rows, rows);
}

static void survey_stmt(IrStmt *stmt, void *data)
{
    Survey *survey = data;
    if (stmt->kind != IR_TILE)
        return;
    VEC_PUSH(survey->lowering->arena, survey->lowering->tile_stmts, stmt);
    tile_visit(stmt->tile->value, survey_expr, survey);
    if (stmt->tile->section)
        note_section(survey, stmt->tile->section);
}

static int threads_for(long elements, int each, int most)
{
    return MIN(MAX(power_of_two_from(divide_up(elements, each)), WARP), most);
}

static int choose_threads(const Lowering *lowering, const Survey *survey)
{
    long elements = survey->largest ? tile_element_count(&survey->largest->type) : 1;
    if (lowering->is_hopper) {
        long for_one = TILE_WARPGROUP * (lowering->by_rows ? 2L * SUM_ELEMENTS : SUM_ELEMENTS);
        bool needs_two = survey->sum_rows > WGMMA_ROWS || survey->sum_elements > for_one;
        return needs_two ? 2 * TILE_WARPGROUP : TILE_WARPGROUP;
    }
    if (lowering->tuning.warps)
        return power_of_two_from(lowering->tuning.warps) * WARP;
    // Only a tile that would not fit takes more than the usual threads.
    int least = threads_for(elements, lowering->dots.count ? MOST_ELEMENTS / 2 : SUM_ELEMENTS,
                            MOST_THREADS);
    if (!lowering->dots.count)
        return MAX(threads_for(elements, MIN(PLAIN_PIECES * lowering->run, 2 * PLAIN_ELEMENTS),
                               USUAL_THREADS),
                   least);
    int threads = MAX(threads_for(survey->sum_elements, SUM_ELEMENTS, USUAL_THREADS),
                      threads_for(elements, PLAIN_ELEMENTS, TILE_WARPGROUP));
    if (lowering->by_rows)
        threads = threads_for((long)survey->sum_rows * WARP, BLOCK_SIDE, USUAL_THREADS);
    return MAX(threads, least);
}

// Whether blocks share operands along both of the last two indices, as in a matrix product.
static bool shares_both_ways(Lowering *lowering)
{
    unsigned seen = 0, both = ON_LAST_INDEX | ON_INDEX_BEFORE;
    VEC_EACH (stmt, lowering->tile_stmts) {
        FeedList feeds = feeds_of(lowering, *stmt);
        VEC_EACH (feed, feeds) {
            unsigned indices = section_dependences(lowering, feed->load->section) & both;
            seen |= indices == both || feed->is_for_threads ? 0 : indices;
        }
    }
    return seen == both;
}

static void note_rising_loop(IrStmt *stmt, void *data)
{
    Lowering *lowering = data;
    if (stmt->kind != IR_LOOP || !has_tiles(stmt))
        return;
    const IrExpr *test = stmt->loop.condition;
    lowering->schedule->goes_backwards |=
        (test->op == IR_LESS || test->op == IR_LESS_EQUAL) &&
        facts_of(lowering, test->operands[1]).dependences & ~ON_TILES;
}

// A loop that ends at an index, as under a causal mask, makes later iterations longer. They then go
// first, so that no long one is left to run alone.
static void choose_order(Lowering *lowering)
{
    lowering->schedule->group_rows = shares_both_ways(lowering) ? lowering->tuning.group : 0;
    ir_visit_stmts(&lowering->kernel->tiles->body->block.body, note_rising_loop, lowering);
}

// Sizes

static void refuse(Lowering *lowering, Location location, const char *reason)
{
    if (!lowering->is_hopper && !lowering->result->refusal) {
        lowering->result->refusal = reason;
        lowering->result->refusal_location = location;
    }
}

static bool refuse_registers(Lowering *lowering, Location location, long elements, long size)
{
    refuse(lowering, location,
           arena_format(lowering->arena,
                        "a tile of %ld bytes is too large for the registers of a GPU's block; use "
                        "smaller tiles",
                        elements * size));
    return false;
}

static bool fits_registers(Lowering *lowering)
{
    VEC_EACH (item, lowering->schedule->all_steps) {
        const TileStep *step = *item;
        bool is_wgmma = step->kind == STEP_DOT && step->product.method == TILE_BY_WGMMA;
        if (!step->to || !step->to->layout ||
            tile_layout_count(step->to->layout) <= (is_wgmma ? MOST_WGMMA_ELEMENTS : MOST_ELEMENTS))
            continue;
        const int *lengths = layout_shape(step->to->layout).lengths;
        return refuse_registers(lowering, lowering->kernel->location,
                                (long)lengths[0] * lengths[1] * lengths[2],
                                step->to->element->size);
    }
    return true;
}

static bool place_pipelines(Lowering *lowering)
{
    TileSchedule *schedule = lowering->schedule;
    long least = schedule->shared_bytes = lowering->scratch.start + lowering->scratch.bytes;
    schedule->most_stages = MIN(lowering->tuning.stages, MOST_PIPELINE_STAGES);
    VEC_EACH (queue, schedule->queues) {
        (*queue)->start += lowering->scratch.start;
        least = MAX(least, (*queue)->start + (*queue)->slot_bytes);
    }
    if (least > TILE_MOST_SHARED)
        refuse(lowering, lowering->kernel->location,
               arena_format(lowering->arena,
                            "the tiles need %ld bytes of shared memory, but no GPU gives a block "
                            "more than %d; use smaller tiles",
                            least, TILE_MOST_SHARED));
    return least <= TILE_MOST_SHARED;
}

// Hopper's schedule

static bool rule_out_hopper(Lowering *lowering, Location location, const char *reason)
{
    if (!lowering->result->why_portable.text)
        lowering->result->why_portable = (TileObstacle){location, reason};
    return false;
}

// With a vector, a product is all loads, of which the portable schedule's many blocks start more.
static bool multiplies_matrices(const TileExpr *dot)
{
    Shape shape = shape_of(&dot->type);
    return shape.lengths[TILE_ROWS] > 1 && shape.lengths[TILE_COLUMNS] > 1;
}

static bool suits_hopper(Lowering *lowering)
{
    const IrKernel *kernel = lowering->kernel;
    const TileExpr *product = NULL;
    bool has_wgmma = false;
    VEC_EACH (dot, lowering->dots) {
        if (multiplies_matrices(*dot) && dot_method(lowering, *dot) != TILE_BY_FMA) {
            product = *dot;
            has_wgmma |= dot_method(lowering, *dot) == TILE_BY_WGMMA;
        }
    }
    if (!product)
        return false;
    if (!has_wgmma)
        return rule_out_hopper(lowering, product->location,
                               "wgmma takes single matrices of 16-bit floats, or of 8-bit elements "
                               "as in dot(a, transpose(b)), and 256 columns at most");
    if (kernel->reductions.count > 0)
        return rule_out_hopper(lowering, kernel->location, "the kernel has a reduce clause");
    // A thread that stopped at a fault would leave others waiting on a ring for ever.
    const IrStmt *check = find_fault(&kernel->prologue, false);
    check = check ? check : find_fault(&kernel->tiles->body->block.body, false);
    if (check)
        return rule_out_hopper(lowering, check->location, "this is checked as the kernel runs");
    return choose_rings(lowering) ||
           rule_out_hopper(lowering, product->location, "no matrix can be loaded ahead");
}

static void note_access(IrStmt *stmt, void *is_found)
{
    *(bool *)is_found |= stmt->place || stmt->kind == IR_CALL || stmt->kind == IR_PRINT;
}

// NVIDIA's compilers take a constant array to be so for all of the kernel's life, and may move its
// loads ahead of the wait for the kernel before. So threads must leave all reading to the engine.
// To be safe, no scalar statement may touch memory at all.
static bool can_start_early(const Lowering *lowering)
{
    bool has_access = false;
    ir_visit_stmts(&lowering->kernel->prologue, note_access, &has_access);
    ir_visit_tree(lowering->schedule->body, note_access, &has_access);
    VEC_EACH (step, lowering->schedule->all_steps)
        has_access |= (*step)->kind == STEP_LOAD || (*step)->kind == STEP_FETCH;
    return lowering->tuning.early && !has_access;
}

// The passes

// Returns NULL if the kernel does not suit it.
static TileSchedule *make_schedule(Arena *arena, const IrKernel *kernel, TileGpuKernel *result,
                                   bool is_hopper, Tuning tuning)
{
    TileSchedule *schedule = NEW(arena, TileSchedule);
    Lowering *lowering = NEW(arena, Lowering);
    *lowering = (Lowering){.arena = arena,
                           .kernel = kernel,
                           .result = result,
                           .schedule = schedule,
                           .tuning = tuning,
                           .is_hopper = is_hopper};
    Survey survey = {.lowering = lowering, .narrowest = PIECE_BYTES};
    ir_visit_stmts(&kernel->tiles->body->block.body, survey_stmt, &survey);
    const TileType *largest = survey.largest ? &survey.largest->type : NULL;
    if (largest && tile_element_count(largest) > (long)MOST_THREADS * MOST_ELEMENTS) {
        refuse_registers(lowering, survey.largest->location, tile_element_count(largest),
                         largest->element->size);
        return NULL;
    }
    lowering->by_rows |= survey.reduces_rows;
    lowering->run = (int)(PIECE_BYTES / survey.narrowest);
    schedule->threads = choose_threads(lowering, &survey);
    schedule->cluster_axis = -1;

    find_scalar_facts(lowering);
    choose_homes(lowering);
    choose_order(lowering);
    if (is_hopper && !suits_hopper(lowering))
        return NULL;
    lower_body(lowering);
    lowering->scratch.start = round_up(lowering->kept.bytes, SWIZZLE_BYTES);
    if (!fits_registers(lowering) || !(is_hopper ? place_rings : place_pipelines)(lowering)) {
        if (is_hopper)
            rule_out_hopper(lowering, kernel->location,
                            "its tiles leave too few registers or slots");
        return NULL;
    }
    insert_barriers(lowering, is_hopper || kernel->reductions.count > 0);
    if (is_hopper) {
        take_turns(lowering);
        build_producer(lowering);
        schedule->starts_early = can_start_early(lowering);
    }
    return schedule;
}

// Of the rings in loops, up to the number that is enough to hide a load's latency.
static int useful_stages(const TileSchedule *schedule)
{
    int stages = ENOUGH_RING_STAGES;
    VEC_EACH (ring, schedule->queues)
        stages = (*ring)->is_in_loop ? MIN(stages, (*ring)->stages) : stages;
    return stages;
}

// The copy engine loads as much as it can without starving the loops of slots.
static TileSchedule *best_for_hopper(Arena *arena, const IrKernel *kernel, TileGpuKernel *result)
{
    TileSchedule *best = NULL;
    Tuning tuning = read_tuning();
    const FeedReach furthest = tuning.feeds;
    for (tuning.feeds = FEED_OPERANDS; tuning.feeds <= furthest; tuning.feeds++) {
        TileSchedule *schedule = make_schedule(arena, kernel, result, true, tuning);
        // Warpgroups that take turns wait for their own work, not for loads. Sharing those would
        // make them wait for the other block too. `result` has this try's obstacles already.
        if (schedule && schedule->has_turns && schedule->cluster_axis >= 0) {
            Tuning alone = tuning;
            alone.cluster = 1;
            schedule = make_schedule(arena, kernel, NEW(arena, TileGpuKernel), true, alone);
        }
        if (schedule && (!best || useful_stages(schedule) >= useful_stages(best)))
            best = schedule;
    }
    return best;
}

TileGpuKernel *tile_lower_for_gpu(Context *context, const IrKernel *kernel)
{
    TileGpuKernel *result = NEW(context->arena, TileGpuKernel);
    result->portable = make_schedule(context->arena, kernel, result, false, read_tuning());
    if (result->portable)
        result->hopper = best_for_hopper(context->arena, kernel, result);
    return result;
}

void tile_report(Context *context, const IrUnit *unit, Buffer *out)
{
    VEC_EACH (item, unit->kernels) {
        const IrKernel *kernel = *item;
        if (!kernel->tiles)
            continue;
        const TileGpuKernel *gpu = tile_lower_for_gpu(context, kernel);
        VEC_EACH (obstacle, gpu->why_loaded_late)
            buffer_printf(out, "%s: Hopper does not load this ahead in %s: %s\n",
                          location_text(context, obstacle->location), kernel->title,
                          obstacle->text);
        if (!gpu->hopper && gpu->why_portable.text)
            buffer_printf(out, "%s: Hopper runs %s by the portable schedule: %s\n",
                          location_text(context, gpu->why_portable.location), kernel->title,
                          gpu->why_portable.text);
    }
}

void tile_check_sizes(Context *context, const IrUnit *unit)
{
    VEC_EACH (item, unit->kernels) {
        const IrKernel *kernel = *item;
        TileGpuKernel result = {0};
        if (kernel->tiles && !kernel->instance &&
            !make_schedule(context->arena, kernel, &result, false, read_tuning()))
            error_at(context, result.refusal_location, "%s", result.refusal);
    }
}
