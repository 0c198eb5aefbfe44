// Prints a unit as CUDA C for NVRTC: one function for each entry of each kernel. The statements go
// through the printer. This file adds what surrounds them, and cuda_loop.c does so for loop
// kernels.
#include "emit/cuda_loop.h"
#include "emit/cuda_tile.h"
#include "emit/emit.h"
#include "emit/preludes.h"

#include <kc_abi.h>

_Static_assert(sizeof(struct kc_fault) == 112 && sizeof(struct kc_launch_info) == 48,
               "prelude/cuda.cuh repeats these structs");

// The runtime runs a grid that is taller than this in pieces.
enum { MAX_GRID_HEIGHT = 65535 };

static const char axis_names[] = "xyz";

static const char *hinted_load(Printer *printer, const IrStmt *stmt, const char *text)
{
    const char *hint = stmt->kind == IR_LOAD ? gpu_cache_hint(stmt) : NULL;
    return hint ? arena_format(printer->arena, "kc_load_%s(%s)", hint,
                               address_text(printer, stmt->place))
                : text;
}

static bool print_special(Printer *printer, const IrStmt *stmt)
{
    if (stmt->kind == IR_STORE && gpu_cache_hint(stmt)) {
        print_line(printer, "kc_store_%s(%s, %s);", gpu_cache_hint(stmt),
                   address_text(printer, stmt->place), value_text(printer, stmt->value));
        return true;
    }
    if (stmt->kind == IR_CALL && stmt->call.builtin->id == BUILTIN_grid_sync) {
        print_line(printer, "%s(kc_info);", stmt->call.builtin->cuda);
        return true;
    }
    if (stmt->kind == IR_REDUCE)
        cuda_print_reduce(printer, stmt);
    return stmt->kind == IR_REDUCE;
}

static void print_fault(Printer *printer, int index, const char *values, int count)
{
    const GpuKernel *gpu = printer->data;
    if (gpu->has_grid_barrier)
        print_line(printer, "kc_break_grid_barrier(kc_info);");
    print_line(printer, "kc_fail(kc_info, %d%s%s);", index, count ? ", " : "", count ? values : "");
}

// Thread kernels

static void name_indices(Printer *printer, const IrKernel *kernel)
{
    for (int axis = 0; axis < 3; axis++) {
        const IrVar *thread = kernel->thread_index[axis], *block = kernel->block_index[axis];
        const IrExpr *side = kernel->grid[axis];
        char letter = axis_names[axis];
        rename_var(printer, thread, arena_format(printer->arena, "threadIdx.%c", letter));
        if (axis == 0 || (side->op == IR_CONSTANT && side->integer <= MAX_GRID_HEIGHT)) {
            rename_var(printer, block, arena_format(printer->arena, "blockIdx.%c", letter));
            continue;
        }
        const char *name = fresh_name(printer, arena_format(printer->arena, "block_%c", letter));
        rename_var(printer, block, name);
        print_line(printer, "const unsigned %s = kc_info.origin[%d] + blockIdx.%c;", name, axis,
                   letter);
    }
}

// Points the object's name at kc_shared_end, and moves that past it.
static void print_dynamic_object(Printer *printer, const IrObject *object, const char *memory)
{
    Buffer bounds = {.arena = printer->arena}, bytes = {.arena = printer->arena};
    buffer_printf(&bytes, "%ldU", object->element->size);
    VEC_EACH (extent, object->extents) {
        buffer_printf(&bounds, "[%s]", value_text(printer, *extent));
        buffer_printf(&bytes, " * (unsigned)%s", expr_text(printer, *extent, BINDS_UNARY));
    }
    const char *element = c_type_text(printer, object->element),
               *name = object_name(printer, object);
    const char *start = arena_format(printer->arena, "kc_take_shared(%s, kc_shared_end, %d, %s)",
                                     memory, object->alignment, buffer_text(&bytes));
    if (object_is_fixed(object))
        print_line(printer, "auto &%s = *(%s(*)%s)%s;", name, element, buffer_text(&bounds), start);
    else
        print_line(printer, "%s *%s = (%s *)%s;", element, name, element, start);
}

static void print_shared(Printer *printer, const GpuKernel *gpu)
{
    int next_dynamic = 0, alignment = 1;
    VEC_EACH (item, gpu->kernel->objects) {
        const IrObject *object = *item;
        if (next_dynamic < gpu->dynamic_shared.count &&
            object == gpu->dynamic_shared.items[next_dynamic]) {
            alignment = MAX(alignment, object->alignment);
            next_dynamic++;
        } else if (object->space == IR_SPACE_SHARED) {
            const char *name = object_name(printer, object);
            print_line(printer, "__shared__ %s;", object_declaration(printer, object, name));
            print_line(printer, "kc_hide_contents(&%s);", name);
        }
    }
    if (!gpu->dynamic_shared.count)
        return;
    // All declarations of one name must agree on its alignment.
    const char *memory = arena_format(printer->arena, "kc_dynamic_shared_%d", alignment);
    print_line(printer, "extern __shared__ __align__(%d) char %s[];", alignment, memory);
    print_line(printer, "unsigned kc_shared_end = 0;");
    VEC_EACH (object, gpu->dynamic_shared)
        print_dynamic_object(printer, *object, memory);
}

static void print_thread_body(Printer *printer, const GpuKernel *gpu)
{
    IrStmt *body = gpu->kernel->body;
    name_indices(printer, gpu->kernel);
    print_shared(printer, gpu);
    printer->position = fault_position(printer->arena, gpu->kernel);
    IrStmtList whole = {&body, 1, 1};
    set_exit_text(printer, body, "return;");
    print_body(printer, &whole);
}

// Entries

static const char *parameter_text(Printer *printer, const GpuKernel *gpu, const ArgumentSlot *slot)
{
    const IrObject *object = slot->object;
    bool may_restrict = object && (!object->is_written || gpu->may_restrict_outputs);
    const char *text = slot_declaration(printer, slot, may_restrict);
    // Without this, a struct that is indexed at run time is first copied to local memory.
    if (object && object->space == IR_SPACE_PARAMETER)
        return arena_format(printer->arena, "const __grid_constant__ %s", text);
    return text;
}

void cuda_print_signature(Printer *printer, const GpuKernel *gpu, const char *name,
                          const char *bounds, const char *const *more, int more_count)
{
    print_location(printer, gpu->kernel->location);
    print_line(printer, "extern \"C\" __global__ void __launch_bounds__(%s)", bounds);

    ArgumentBlock block = cuda_argument_block(printer->arena, gpu);
    VEC(const char *) parameters = {0};
    VEC_PUSH(printer->arena, parameters, "const kc_launch_info kc_info");
    VEC_EACH (slot, block.slots)
        VEC_PUSH(printer->arena, parameters, parameter_text(printer, gpu, slot));
    for (int i = 0; i < more_count; i++)
        VEC_PUSH(printer->arena, parameters, more[i]);
    print_list(printer, name, parameters.items, parameters.count, "");
}

static void print_signature(Printer *printer, const GpuKernel *gpu, const char *name)
{
    const IrKernel *kernel = gpu->kernel;
    int threads = kernel->is_loop_kernel ? GPU_LOOP_THREADS : ir_thread_count(kernel);
    const char *blocks = kernel->min_blocks_per_sm
                             ? arena_format(printer->arena, ", %d", kernel->min_blocks_per_sm)
                             : "";
    cuda_print_signature(printer, gpu, name, arena_format(printer->arena, "%d%s", threads, blocks),
                         NULL, 0);
}

static void print_entry(Printer *printer, const GpuKernel *gpu, int entry)
{
    bool is_careful = entry > 0 && entry == gpu->careful_entry;
    bool is_finish = entry > 0 && entry == gpu->finish_entry;
    if (gpu->tiles && !is_finish) {
        cuda_print_tile_entry(printer, gpu, entry);
        return;
    }
    // One function finishes the reductions of both copies.
    printer_begin_kernel(printer, gpu->kernel,
                         is_careful || is_finish ? COPY_CHECKED : COPY_UNCHECKED);
    printer->has_int_indices = !is_careful && gpu->has_int_indices;
    printer->has_distinct_arrays = entry == 0 && gpu->in_place_entry;
    print_blank_line(printer);
    print_signature(printer, gpu, gpu->entries.items[entry]);
    print_brace(printer);
    print_constants(printer);
    if (is_finish)
        cuda_print_finish(printer, gpu);
    else if (gpu->kernel->is_loop_kernel)
        cuda_print_loop(printer, gpu, is_careful ? &gpu->careful_lanes : &gpu->lanes);
    else
        print_thread_body(printer, gpu);
    print_close(printer, "");
}

void emit_cuda(Context *context, const IrUnit *unit, const EmitOptions *options, Buffer *out)
{
    static const PrinterHooks hooks = {
        .statement = print_special, .access = hinted_load, .fault = print_fault};
    static const char *const preludes[] = {prelude_cuda_cuh,
                                           prelude_small_floats_h,
                                           prelude_cuda_intrinsics_cuh,
                                           prelude_cuda_loop_cuh,
                                           prelude_cuda_together_cuh,
                                           prelude_cuda_tile_ptx_cuh,
                                           prelude_cuda_tile_cuh,
                                           prelude_cuda_tile_shared_cuh,
                                           prelude_cuda_tile_pipeline_cuh,
                                           prelude_cuda_tile_sums_cuh,
                                           prelude_cuda_tile_dot_cuh,
                                           prelude_cuda_tile_hopper_cuh,
                                           NULL};
    Printer *printer = printer_new(context, unit, &hooks, true);
    printer->has_exact_lines = options->has_exact_lines;
    VEC_EACH (kernel, unit->kernels) {
        const GpuKernel *gpu = lower_for_gpu(context, *kernel);
        printer->data = (void *)gpu;
        for (int entry = 0; entry < gpu->entries.count; entry++)
            print_entry(printer, gpu, entry);
    }
    printer_finish(printer, preludes, out);
}
