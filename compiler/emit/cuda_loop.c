// Prints loop kernels as CUDA C. Tasks are numbered in the order of the sequential loop, and each
// thread has one. In a reduction, a fixed number of blocks stride through the tasks, each block
// saves what it has joined, and a second function joins those partial results.
#include "emit/cuda_loop.h"

// Reductions

const char *cuda_reducer_name(IrReduceOp op)
{
    static const char *const names[] = {[IR_REDUCE_SUM] = "kc_reduce_sum",
                                        [IR_REDUCE_MIN] = "kc_reduce_min",
                                        [IR_REDUCE_MAX] = "kc_reduce_max"};
    return names[op];
}

// The start of a call of one of the prelude's functions for a whole block.
static const char *block_call(Printer *printer, const GpuKernel *gpu, const char *name, int index)
{
    return arena_format(printer->arena, "%s<%s, %d, %d>(kc_info, %s", name,
                        cuda_reducer_name(gpu->kernel->reductions.items[index].op), index,
                        GPU_LOOP_THREADS, var_name(printer, gpu->geometry.partials));
}

void cuda_print_reduce(Printer *printer, const IrStmt *stmt)
{
    const IrReduction *reduction = &printer->kernel->reductions.items[stmt->reduction];
    const char *total = var_name(printer, reduction->total);
    const IrType *type = reduction->total->type;
    if (reduction->op == IR_REDUCE_SUM && !(type->kind == IR_INTEGER && type->is_signed))
        print_line(printer, "%s += %s;", total, expr_text(printer, stmt->value, BINDS_SELECT));
    else
        print_line(printer, "%s = %s::join(%s, %s);", total, cuda_reducer_name(reduction->op),
                   total, expr_text(printer, stmt->value, BINDS_SELECT));
}

static const char *total_declaration(Printer *printer, const IrReduction *reduction)
{
    return declaration_text(printer, reduction->total->type, var_name(printer, reduction->total));
}

void cuda_print_finish(Printer *printer, const GpuKernel *gpu)
{
    const IrKernel *kernel = gpu->kernel;
    for (int i = 0; i < kernel->reductions.count; i++) {
        const IrReduction *reduction = &kernel->reductions.items[i];
        print_line(printer, "%s = %s, %s);", total_declaration(printer, reduction),
                   block_call(printer, gpu, "kc_join_partials", i),
                   neutral_text(printer, reduction));
    }
    print_line(printer, "if (threadIdx.x != 0)");
    print_line(printer, "    return;");
    print_body(printer, &kernel->finish);
}

// Tasks

// Declares every index but the last. Returns the text of the task's place in its row.
static const char *print_outer_indices(Printer *printer, const GpuKernel *gpu,
                                       const GpuLanes *lanes, const char *task)
{
    const GpuGeometry *geometry = &gpu->geometry;
    IrVar **indices = gpu->kernel->indices.items;
    int last = lanes->ranges.count - 1;
    for (int axis = last; axis < gpu->kernel->indices.count - 1; axis++)
        print_line(printer, "const long %s = 0;", var_name(printer, indices[axis]));
    if (last == 0)
        return task;

    const char *first = var_name(printer, indices[0]), *column = fresh_name(printer, "column");
    print_line(printer, "long %s = %s;", first, task);
    for (int axis = last; axis > 0; axis--) {
        const char *divisor = axis == last
                                  ? var_name(printer, geometry->row_tasks)
                                  : expr_text(printer, lanes->ranges.items[axis], BINDS_SELECT);
        print_line(printer, "const long %s = kc_take_axis(%s, %s, %s, %s);",
                   axis == last ? column : var_name(printer, indices[axis]), first, divisor,
                   var_name(printer, geometry->inverses.items[axis - 1]),
                   var_name(printer, geometry->tasks));
    }
    return column;
}

// Prints one iteration, as the rest of the body of a C loop or else of the function.
static void print_iteration(Printer *printer, const GpuLanes *lanes, const char *index,
                            bool is_in_loop)
{
    const IrKernel *kernel = printer->kernel;
    print_line(printer, "const long %s = %s;",
               var_name(printer, kernel->indices.items[kernel->indices.count - 1]), index);
    printer->position = fault_position(printer->arena, kernel);
    if (is_in_loop) {
        print_loop_body(printer, lanes->body);
    } else {
        set_exit_text(printer, lanes->body, "return;");
        print_stmts(printer, &lanes->body->block.body);
    }
    printer->position = (IrExprList){0};
    print_location(printer, kernel->body->location);
}

// The start of a call that moves a window. `way` is "load" or "store".
static const char *window_call(Printer *printer, const char *way, const char *what,
                               const char *hint)
{
    if (!hint)
        return arena_format(printer->arena, "kc_%s_%s(", way, what);
    return arena_format(printer->arena, "kc_%s_hinted_%s(kc_%s_%s, ", way, what, way, hint);
}

static void print_window_load(Printer *printer, const GpuWindow *window)
{
    const char *source =
        arena_format(printer->arena, "%s, %s, %s", object_name(printer, window->array),
                     expr_text(printer, window->offset, BINDS_SELECT),
                     expr_text(printer, window->length, BINDS_SELECT));
    if (window->value) {
        const char *name = var_name(printer, window->value);
        print_line(printer, "const %s = %s%s);",
                   declaration_text(printer, window->value->type, name),
                   window_call(printer, "load", "one", window->load_hint), source);
        return;
    }
    const char *buffer = object_name(printer, window->buffer);
    print_line(printer, "%s;", object_declaration(printer, window->buffer, buffer));
    if (window->is_loaded)
        print_line(printer, "%s%s, %s);", window_call(printer, "load", "lanes", window->load_hint),
                   buffer, source);
    if (window->written)
        print_line(printer, "unsigned %s = 0;", var_name(printer, window->written));
}

static void print_lanes(Printer *printer, const GpuKernel *gpu, const GpuLanes *lanes,
                        const char *column)
{
    const char *first = var_name(printer, lanes->first), *lane = var_name(printer, lanes->lane);
    const char *active = fresh_name(printer, "active");
    // The lead's row may depend on a window of one element, and those depend on no other kind.
    VEC_EACH (window, lanes->windows)
        if (window->value)
            print_window_load(printer, window);
    print_line(printer, "const long %s = %s * %d - kc_skew(%s, %s, %s);", first, column,
               lanes->count, object_name(printer, lanes->lead),
               expr_text(printer, lanes->row_offset, BINDS_SELECT),
               var_name(printer, gpu->geometry.peel));
    print_line(printer, "const unsigned %s = kc_active_lanes<%d>(%s, %s);", active, lanes->count,
               first,
               expr_text(printer, lanes->ranges.items[lanes->ranges.count - 1], BINDS_SELECT));
    VEC_EACH (window, lanes->windows)
        if (!window->value)
            print_window_load(printer, window);

    print_line(printer, "#pragma unroll");
    print_open(printer, "for (int %s = 0; %s < %d; %s++)", lane, lane, lanes->count, lane);
    print_line(printer, "if (!(%s >> %s & 1))", active, lane);
    print_line(printer, "    continue;");
    print_iteration(printer, lanes, arena_format(printer->arena, "%s + %s", first, lane), true);
    print_close(printer, "");

    VEC_EACH (window, lanes->windows)
        if (window->is_stored)
            print_line(printer, "%s%s, %s, %s, %s);",
                       window_call(printer, "store", "lanes", window->store_hint),
                       object_name(printer, window->array),
                       expr_text(printer, window->offset, BINDS_SELECT),
                       object_name(printer, window->buffer),
                       window->written ? var_name(printer, window->written) : active);
}

static void print_task(Printer *printer, const GpuKernel *gpu, const GpuLanes *lanes,
                       const char *task)
{
    const char *column = print_outer_indices(printer, gpu, lanes, task);
    if (lanes->count > 1)
        print_lanes(printer, gpu, lanes, column);
    else
        print_iteration(printer, lanes, column, gpu->finish_entry != 0);
}

// The proofs count its reads as an iteration's, so a thread that has none must not run it.
static void print_prologue(Printer *printer, const GpuLanes *lanes)
{
    count_uses(printer, &printer->kernel->prologue);
    count_stmt_uses(printer, lanes->body);
    VEC_EACH (window, lanes->windows)
        count_expr_uses(printer, window->offset);
    print_stmts(printer, &printer->kernel->prologue);
    print_location(printer, printer->kernel->body->location);
}

void cuda_print_loop(Printer *printer, const GpuKernel *gpu, const GpuLanes *lanes)
{
    const IrKernel *kernel = gpu->kernel;
    const char *task = fresh_name(printer, "task"), *tasks = var_name(printer, gpu->geometry.tasks);
    if (!gpu->finish_entry) {
        print_line(printer, "const long %s = kc_first_task<%d>(kc_info);", task, GPU_LOOP_THREADS);
        print_line(printer, "if (%s >= %s)", task, tasks);
        print_line(printer, "    return;");
        print_prologue(printer, lanes);
        print_task(printer, gpu, lanes, task);
        return;
    }
    VEC_EACH (reduction, kernel->reductions)
        print_line(printer, "%s = %s;", total_declaration(printer, reduction),
                   neutral_text(printer, reduction));
    bool has_prologue = kernel->prologue.count > 0;
    if (has_prologue)
        print_open(printer, "if (blockIdx.x * %d + threadIdx.x < %s)", GPU_LOOP_THREADS, tasks);
    print_prologue(printer, lanes);
    print_line(printer, "#pragma unroll 1");
    print_open(printer, "for (long %s = blockIdx.x * %d + threadIdx.x; %s < %s; %s += %s * %d)",
               task, GPU_LOOP_THREADS, task, tasks, task, var_name(printer, gpu->geometry.partials),
               GPU_LOOP_THREADS);
    print_task(printer, gpu, lanes, task);
    print_close(printer, "");
    if (has_prologue)
        print_close(printer, "");
    for (int i = 0; i < kernel->reductions.count; i++)
        print_line(printer, "%s, %s);", block_call(printer, gpu, "kc_save_partial", i),
                   var_name(printer, kernel->reductions.items[i].total));
}
