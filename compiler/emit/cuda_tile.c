// Prints the CUDA functions of a tile kernel: how a block finds its iterations, and on Hopper how
// its threads take their roles. The scalar statements go through the printer, which hands each
// block that stands for a step to cuda_tile_steps.c.
#include "emit/cuda_tile.h"

#include <math.h>

// With two warpgroups that compute, these share the 168 registers that each thread starts with.
enum { PRODUCER_REGISTERS = 40, CONSUMER_REGISTERS = 232 };

// From this many in a thread on, quotients go by kc_tile_divide().
enum { LEAST_QUOTIENTS = 4 };

// Hooks

static bool print_special(Printer *printer, const IrStmt *stmt)
{
    TilePrinter *tiles = printer->data;
    const TileStep *step = tile_step(tiles->schedule, stmt);
    if (step)
        print_tile_step(tiles, step, stmt);
    return step || tiles->outer_hooks->statement(printer, stmt);
}

// `/` has a branch, which keeps a thread's elements from overlapping. By a power of two it has
// none.
static bool is_slow_quotient(const TileStep *map, const IrExpr *expr)
{
    if (!map || expr->op != IR_DIVIDE || expr->type != &ir_f32 ||
        tile_layout_count(map->to->layout) < LEAST_QUOTIENTS)
        return false;
    int exponent;
    const IrExpr *divisor = expr->operands[1];
    return divisor->op != IR_CONSTANT || fabs(frexp(divisor->real, &exponent)) != 0.5;
}

static const char *fast_function(Printer *printer, const IrExpr *expr)
{
    const TileStep *map = ((const TilePrinter *)printer->data)->map;
    if (expr->op == IR_BUILTIN &&
        (expr->builtin->id == BUILTIN_expf || expr->builtin->id == BUILTIN_exp2f))
        return arena_format(printer->arena, "kc_tile_%s(%s)", expr->builtin->name,
                            value_text(printer, expr->operands[0]));
    if (is_slow_quotient(map, expr))
        return arena_format(printer->arena, "kc_tile_divide(%s, %s)",
                            value_text(printer, expr->operands[0]),
                            value_text(printer, expr->operands[1]));
    return NULL;
}

static void print_fault(Printer *printer, int index, const char *values, int count)
{
    const TilePrinter *tiles = printer->data;
    const char *rest = count ? arena_format(printer->arena, ", %s", values) : "";
    if (!tiles->fault_label) {
        print_line(printer, "kc_fail(kc_info, %d%s);", index, rest);
        return;
    }
    print_line(printer, "kc_record_fault(kc_info.fault, kc_info.tag, %d%s);", index, rest);
    print_line(printer, "%s = true;", tiles->fault_flag);
    print_line(printer, "goto %s;", tiles->fault_label);
}

// Counts twice what only steps read, so that the printer folds no temporary into one.
static void count_all_uses(const TilePrinter *tiles)
{
    Printer *printer = tiles->printer;
    const TileSchedule *schedule = tiles->schedule;
    count_uses(printer, &printer->kernel->prologue);
    if (schedule->producer)
        count_stmt_uses(printer, schedule->producer);
    count_stmt_uses(printer, schedule->body);
    for (int i = 0; i < 2 * schedule->all_steps.count; i++) {
        const TileStep *step = schedule->all_steps.items[i / 2];
        for (int axis = 0; step->section && axis < step->section->rank; axis++)
            count_expr_uses(printer, step->section->axes[axis].start);
        if (step->section && step->section->pad)
            count_expr_uses(printer, step->section->pad);
        if (step->kind == STEP_BEGIN_TRIP)
            count_expr_uses(printer, ir_use(printer->arena, step->var));
        if (step->kind == STEP_IOTA)
            count_expr_uses(printer, step->expr->start);
        if (step->map.result)
            count_expr_uses(printer, step->map.result);
    }
}

// Declarations

static const char *spread_text(Arena *arena, const TileSpread *spread)
{
    const int values[] = {spread->length, spread->run,   spread->lanes,     spread->lane_step,
                          spread->inner,  spread->warps, spread->warp_step, spread->outer};
    const int defaults[] = {0, 1, 1, 1, 1, 1, 32, 1};
    int count = COUNT_OF(values);
    while (count > 1 && values[count - 1] == defaults[count - 1])
        count--;
    Buffer text = {.arena = arena};
    for (int i = 0; i < count; i++)
        buffer_printf(&text, "%s%d", i ? ", " : "kc_axis<", values[i]);
    buffer_putc(&text, '>');
    return buffer_text(&text);
}

static void print_layouts(TilePrinter *tiles)
{
    Printer *printer = tiles->printer;
    Arena *arena = printer->arena;
    VEC_EACH (layout, tiles->schedule->layouts) {
        const TileSpread *axes = (*layout)->axes;
        Buffer hint = {.arena = arena};
        for (int axis = 0; axis < TILE_MAX_RANK; axis++)
            if (hint.length || axes[axis].length > 1 || axis == TILE_COLUMNS)
                buffer_printf(&hint, "%s%d", hint.length ? "x" : "layout_", axes[axis].length);
        print_line(printer, "using %s = kc_layout<%d, %s, %s, %s>;",
                   tile_name(tiles, *layout, buffer_text(&hint)), tiles->schedule->threads,
                   spread_text(arena, &axes[0]), spread_text(arena, &axes[1]),
                   spread_text(arena, &axes[2]));
    }
}

// Tasks

// Declares the forall's indices from `kc_task`, which has this type. A cluster's task has two
// neighbours on the axis along which its blocks pair up.
static void print_indices(const TilePrinter *tiles, const char *type)
{
    Printer *printer = tiles->printer;
    Arena *arena = printer->arena;
    const IrKernel *kernel = printer->kernel;
    int count = kernel->indices.count, paired = tiles->schedule->cluster_axis;
    const char **ranges = NEW_ARRAY(arena, const char *, count);
    for (int axis = 0; axis < count; axis++)
        ranges[axis] = arena_format(arena, "(%s)%s%s", type,
                                    expr_text(printer, kernel->ranges.items[axis], BINDS_UNARY),
                                    axis == paired ? " / kc_blocks" : "");
    if (tiles->schedule->goes_backwards)
        print_line(printer, "kc_task = (%s)%s%s - 1 - kc_task;", type,
                   var_name(printer, tiles->gpu->geometry.tasks), paired < 0 ? "" : " / kc_blocks");
    int group = tiles->schedule->group_rows;
    if (group) {
        const char *height = paired == count - 2 && group > 1
                                 ? arena_format(arena, "%d / kc_blocks", group)
                                 : arena_format(arena, "%d", group);
        print_line(printer, "%s kc_row, kc_column;", type);
        const char *within = count == 2 ? "kc_task"
                                        : arena_format(arena, "kc_take_index(kc_task, %s * (%s))",
                                                       ranges[count - 2], ranges[count - 1]);
        print_line(printer, "kc_find_indices<%s>(%s, %s, %s, %s, kc_row, kc_column);", type, within,
                   ranges[count - 2], ranges[count - 1], height);
    }
    for (int axis = count - 1; axis >= 0; axis--) {
        const char *index =
            group && axis >= count - 2 ? (axis == count - 1 ? "kc_column" : "kc_row")
            : axis == 0                ? "kc_task"
                        : arena_format(arena, "kc_take_index(kc_task, %s)", ranges[axis]);
        print_line(printer, "const long %s = %s%s;", var_name(printer, kernel->indices.items[axis]),
                   index, axis == paired ? " * kc_blocks + blockIdx.x % kc_blocks" : "");
    }
    printer->position = fault_position(arena, kernel);
}

static void print_reducing_tasks(const TilePrinter *tiles, const char *tasks)
{
    Printer *printer = tiles->printer;
    const IrKernel *kernel = printer->kernel;
    const char *partials = var_name(printer, tiles->gpu->geometry.partials);
    VEC_EACH (reduction, kernel->reductions)
        print_line(
            printer, "%s = %s;",
            declaration_text(printer, reduction->total->type, var_name(printer, reduction->total)),
            neutral_text(printer, reduction));
    print_open(printer, "for (long kc_next = blockIdx.x; kc_next < %s; kc_next += %s)", tasks,
               partials);
    print_line(printer, "size_t kc_task = kc_next;");
    print_indices(tiles, "size_t");
    print_loop_body(printer, tiles->schedule->body);
    print_close(printer, "");
    print_open(printer, "if (threadIdx.x == 0)");
    for (int i = 0; i < kernel->reductions.count; i++) {
        const IrVar *total = kernel->reductions.items[i].total;
        print_line(printer, "kc_partials<%d, %s>(kc_info, %s)[blockIdx.x] = %s;", i,
                   c_type_text(printer, total->type), partials, var_name(printer, total));
    }
    print_close(printer, "");
}

static void print_portable(const TilePrinter *tiles)
{
    Printer *printer = tiles->printer;
    const char *tasks = var_name(printer, tiles->gpu->geometry.tasks);
    if (tiles->gpu->finish_entry) {
        print_reducing_tasks(tiles, tasks);
        return;
    }
    print_line(printer, "size_t kc_task = kc_block_number(kc_info);");
    print_line(printer, "if (kc_task >= %s)", tasks);
    print_line(printer, "    return;");
    print_indices(tiles, "size_t");
    set_exit_text(printer, tiles->schedule->body, "return;");
    print_stmts(printer, &tiles->schedule->body->block.body);
}

// Hopper

static void print_rounds(const TilePrinter *tiles, const IrStmt *body)
{
    Printer *printer = tiles->printer;
    print_line(printer, "#pragma unroll 1");
    print_open(printer, "for (unsigned kc_round = 0;; kc_round++)");
    print_line(printer, "unsigned kc_task = kc_task_in_round(kc_round, kc_blocks);");
    print_line(printer, "if (kc_task >= (unsigned)%s / kc_blocks)",
               var_name(printer, tiles->gpu->geometry.tasks));
    print_line(printer, "    break;");
    print_indices(tiles, "unsigned");
    print_loop_body(printer, body);
    print_close(printer, "");
}

static void print_rings(TilePrinter *tiles)
{
    Printer *printer = tiles->printer;
    const TileSchedule *schedule = tiles->schedule;
    print_line(printer, "const unsigned kc_warp = kc_warp_index(), kc_blocks = %s;",
               schedule->cluster_axis >= 0 ? "kc_cluster_blocks()" : "1");
    VEC_EACH (item, schedule->queues) {
        const TileQueue *ring = *item;
        print_line(printer, "kc_ring<%ld, %ld, %d, %ld> %s = {%s};", ring->start, ring->slot_bytes,
                   ring->stages, ring->barriers, tile_name(tiles, ring, ring->name),
                   ring->is_shared ? "kc_blocks" : "1");
    }
    print_open(printer, "if (threadIdx.x == 0)");
    for (int i = 0; i < schedule->tensors.count; i++)
        print_line(printer, "kc_prefetch_map(%s);", tiles->maps[i]);
    VEC_EACH (ring, schedule->queues)
        print_line(printer, "%s.init(%d);", tile_name(tiles, *ring, NULL), schedule->threads / 32);
    print_close(printer, "");
    print_line(printer, "kc_publish_barriers(kc_blocks);");
    if (schedule->starts_early)
        print_line(printer, "kc_await_last_kernel();");
}

static void print_roles(TilePrinter *tiles)
{
    Printer *printer = tiles->printer;
    const TileSchedule *schedule = tiles->schedule;
    bool trades_registers = schedule->threads > TILE_WARPGROUP;
    print_rings(tiles);
    print_open(printer, "if (kc_warp >= %d)", schedule->threads / 32);
    if (trades_registers)
        print_line(printer, "kc_shrink_registers<%d>();", PRODUCER_REGISTERS);
    print_open(printer, "if (kc_warp == %d && kc_is_elected())", schedule->threads / 32);
    print_rounds(tiles, schedule->producer);
    print_line(printer, "kc_admit_next_kernel();");
    VEC_EACH (ring, schedule->queues)
        if ((*ring)->is_shared)
            print_line(printer, "%s.drain();", tile_name(tiles, *ring, NULL));
    print_close(printer, "");
    print_else(printer);
    if (trades_registers)
        print_line(printer, "kc_grow_registers<%d>();", CONSUMER_REGISTERS);
    if (schedule->has_turns)
        print_line(printer, "kc_open_turns(kc_warp);");
    print_rounds(tiles, schedule->body);
    if (schedule->has_turns)
        print_line(printer, "kc_close_turns(kc_warp);");
    bool sends = false;
    VEC_EACH (step, schedule->all_steps)
        sends |= (*step)->kind == STEP_SEND;
    if (sends)
        print_line(printer, "kc_await_box_reads<0>();");
    print_close(printer, "");
}

// A block whose sums take half of all registers has a multiprocessor to itself. Unless ptxas is
// told so, it adds instructions to save registers.
static const char *portable_bounds(Arena *arena, const TileSchedule *schedule)
{
    enum { REGISTERS = 1 << 16 };
    bool is_alone = false;
    VEC_EACH (step, schedule->all_steps)
        is_alone |= (*step)->kind == STEP_DOT &&
                    2 * schedule->threads * tile_layout_count((*step)->to->layout) >= REGISTERS;
    return arena_format(arena, is_alone ? "%d, 1" : "%d", schedule->threads);
}

static void print_hopper_signature(TilePrinter *tiles, const char *name)
{
    Printer *printer = tiles->printer;
    Arena *arena = printer->arena;
    int count = tiles->schedule->tensors.count;
    const char **parameters = NEW_ARRAY(arena, const char *, count);
    tiles->maps = NEW_ARRAY(arena, const char *, count);
    for (int i = 0; i < count; i++) {
        const char *array = tiles->schedule->tensors.items[i].array->name;
        tiles->maps[i] = fresh_name(printer, arena_format(arena, "%s_map", array));
        parameters[i] =
            arena_format(arena, "const __grid_constant__ kc_tensor_map %s", tiles->maps[i]);
    }
    print_wgmma_forms(tiles);
    cuda_print_signature(printer, tiles->gpu, name,
                         arena_format(arena, "%d, 1", tiles->schedule->threads + TILE_WARPGROUP),
                         parameters, count);
}

void cuda_print_tile_entry(Printer *printer, const GpuKernel *gpu, int entry)
{
    bool is_hopper = entry > 0;
    TilePrinter tiles = {.printer = printer,
                         .outer_hooks = printer->hooks,
                         .gpu = gpu,
                         .schedule = is_hopper ? gpu->tiles->hopper : gpu->tiles->portable};
    // Every launch of a kernel that has no schedule is refused before its code is looked for.
    if (!tiles.schedule)
        return;
    PrinterHooks hooks = {.statement = print_special,
                          .expression = fast_function,
                          .access = printer->hooks->access,
                          .fault = print_fault};
    void *outer_data = printer->data;
    printer->hooks = &hooks;
    printer->data = &tiles;
    printer_begin_kernel(printer, gpu->kernel, is_hopper ? COPY_UNCHECKED : COPY_CHECKED);
    printer->has_wgmma = is_hopper;
    print_blank_line(printer);
    if (is_hopper) {
        print_line(printer, "#ifdef __CUDA_ARCH_FEAT_SM90_ALL");
        print_hopper_signature(&tiles, gpu->entries.items[entry]);
    } else {
        cuda_print_signature(printer, gpu, gpu->entries.items[entry],
                             portable_bounds(printer->arena, tiles.schedule), NULL, 0);
    }
    print_brace(printer);
    tiles.element = fresh_name(printer, "e");
    print_constants(printer);
    print_layouts(&tiles);
    count_all_uses(&tiles);
    print_stmts(printer, &gpu->kernel->prologue);
    print_location(printer, gpu->kernel->body->location);
    if (is_hopper)
        print_roles(&tiles);
    else
        print_portable(&tiles);
    print_close(printer, "");
    if (is_hopper) {
        print_line(printer, "#endif");
        forget_location(printer);
    }
    printer->hooks = tiles.outer_hooks;
    printer->data = outer_data;
}
