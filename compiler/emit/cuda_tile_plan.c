// The part of a tile kernel's `plan` function that lays out its steps for a GPU. The runtime has
// the last word on Hopper's, since only it knows what code it loaded.
#include "emit/cpu.h"
#include "emit/cuda_tile.h"

static void print_shared_memory(Printer *printer, const GpuKernel *gpu, const PlanNames *names)
{
    const TileSchedule *schedule = gpu->tiles->portable;
    const char *stages = gpu->geometry.stages ? var_name(printer, gpu->geometry.stages) : NULL;
    print_line(printer, "kc_first->dynamic_shared_bytes = %ld;", schedule->shared_bytes);
    if (stages)
        print_line(printer, "%s = %d;", stages, schedule->most_stages);
    // With one warp for each scheduler, only another block can fill its waits.
    const char *want_company =
        schedule->threads > TILE_WARPGROUP
            ? "0"
            : arena_format(printer->arena, "kc_tasks > %s->sm_count", names->target);
    VEC_EACH (queue, schedule->queues)
        print_line(printer, "%s = kc_gpu_stages(%s, %s, %ld, %ld, %s);", stages, names->target,
                   stages, (*queue)->start, (*queue)->slot_bytes, want_company);
    VEC_EACH (queue, schedule->queues)
        print_line(printer, "kc_gpu_need_shared(kc_first, %ld + %s * %ld);", (*queue)->start,
                   stages, (*queue)->slot_bytes);
    if (schedule->shared_bytes == 0 && !stages)
        return;
    print_line(printer, "if ((long)kc_first->dynamic_shared_bytes > %s->shared_limit)",
               names->target);
    print_line(
        printer,
        "    return kc_abi_refuse(\"the tiles need %%lu bytes of shared memory, but this GPU "
        "has %%ld; use smaller tiles\", kc_first->dynamic_shared_bytes, %s->shared_limit);",
        names->target);
}

static void print_tensor(Printer *printer, const PlanNames *names, const TileTensor *tensor,
                         int index)
{
    Arena *arena = printer->arena;
    const IrObject *array = tensor->array;
    TextList extents = {0}, box = {0};
    for (int axis = 0; axis < array->extents.count; axis++) {
        long side = axis == array->extents.count - 1 ? tensor->box_columns
                    : axis == tensor->row_axis       ? tensor->box_rows
                                                     : 1;
        VEC_PUSH(arena, extents, value_text(printer, array->extents.items[axis]));
        VEC_PUSH(arena, box, arena_format(arena, "%ld", side));
    }
    print_line(printer,
               "kc_hopper.tensors[%d] = (struct kc_tensor){%s.address, %d, %ld, %d, {%s}, {%s}};",
               index, cuda_argument_text(printer, names, array), array->extents.count,
               array->element->size, tensor->width, joined_text(arena, &extents),
               joined_text(arena, &box));
    // Nothing reaches an absent array, so any map will do for it.
    if (array->present && index > 0) {
        print_line(printer, "if (!%s)", var_name(printer, array->present));
        print_line(printer, "    kc_hopper.tensors[%d] = kc_hopper.tensors[0];", index);
    }
}

static const char *lone_arrays_text(Printer *printer, const TileSchedule *schedule,
                                    const PlanNames *names)
{
    Buffer test = {.arena = printer->arena};
    VEC_EACH (item, schedule->lone_arrays) {
        const IrObject *array = *item;
        VEC_EACH (partner, array->in_place)
            if ((*partner)->is_written)
                buffer_printf(&test, " && %s.address != %s.address",
                              cuda_argument_text(printer, names, array),
                              cuda_argument_text(printer, names, *partner));
    }
    return buffer_text(&test);
}

// Its tasks, and a group of rows of them, are counted in 32 bits.
static void print_hopper_step(Printer *printer, const GpuKernel *gpu, const PlanNames *names)
{
    const TileSchedule *schedule = gpu->tiles->hopper;
    const char *tasks = var_name(printer, gpu->geometry.tasks);
    int paired = schedule->cluster_axis;
    print_open(printer, "if (%s->arch == 90 && %s->shared_limit >= %ld && !%s && %s < 1L << 26%s)",
               names->target, names->target, schedule->shared_bytes, names->is_checked, tasks,
               lone_arrays_text(printer, schedule, names));
    print_line(printer, "static _Thread_local struct kc_hopper_step kc_hopper;");
    print_line(printer, "kc_hopper.step.entry = %d;", gpu->hopper_entry);
    print_line(printer, "kc_hopper.step.dynamic_shared_bytes = %ld;", schedule->shared_bytes);
    if (schedule->starts_early)
        print_line(printer, "kc_hopper.step.starts_early = 1;");
    print_line(printer, "kc_gpu_persist(&kc_hopper.step, %s, %s, %d, %s);", names->target, tasks,
               schedule->threads + TILE_WARPGROUP,
               paired < 0 ? "1" : value_text(printer, gpu->kernel->ranges.items[paired]));
    print_line(printer, "kc_hopper.tensor_count = %d;", schedule->tensors.count);
    for (int i = 0; i < schedule->tensors.count; i++)
        print_tensor(printer, names, &schedule->tensors.items[i], i);
    print_line(printer, "%s->hopper = &kc_hopper;", names->plan);
    print_close(printer, "");
}

void cuda_print_tile_steps(Printer *printer, const GpuKernel *gpu, const PlanNames *names)
{
    if (gpu->tiles->refusal) {
        print_line(printer, "return kc_abi_refuse(\"%%s\", %s);",
                   quoted_text(printer->arena, gpu->tiles->refusal));
        return;
    }
    const char *tasks = var_name(printer, gpu->geometry.tasks);
    print_line(printer, "%s = kc_tasks;", tasks);
    if (!gpu->finish_entry)
        print_line(printer, "kc_gpu_give_blocks(kc_first, %s, %d);", tasks,
                   gpu->tiles->portable->threads);
    print_shared_memory(printer, gpu, names);
    if (gpu->tiles->hopper)
        print_hopper_step(printer, gpu, names);
}
