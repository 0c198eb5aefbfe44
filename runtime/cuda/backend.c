// A GPU as a device. A queue is a CUDA stream, with one event through which others follow it.
//
// The device's primary context is retained once and never reset, so the program may use CUDA
// itself. It may then change a thread's context too, so every call binds ours first. Launches alone
// save that call: they trust the last binding, and bind again only if the driver objects.
#include "core/task.h"
#include "cuda/gpu.h"

enum {
    ATTRIBUTE_MULTIPROCESSORS = 16,
    ATTRIBUTE_MAJOR = 75,
    ATTRIBUTE_MINOR = 76,
    ATTRIBUTE_SHARED_LIMIT = 97,
    STREAM_NON_BLOCKING = 1,
    PITCH_LIMIT = 0x7fffffff,
    POOL_DIVISOR = 16, // the pool leaves the rest of the memory to whatever else uses the GPU
    RESULT_WRONG_CONTEXT = 201,
    RESULT_WRONG_HANDLE = 400,
    RESULT_CONTEXT_DESTROYED = 709,
};

static _Thread_local void *bound_context;

kc_status kc_bind(const Device *device)
{
    kc_status status = DRIVER(cuCtxSetCurrent, device->state);
    bound_context = status == KC_OK ? device->state : NULL;
    return status;
}

static kc_status open_queue(Queue *queue)
{
    // To CUDA a lower number is more urgent. It moves one that is out of range to the nearest.
    void *handle = NULL;
    kc_status status = queue->priority
                           ? ON_DEVICE(queue->device, cuStreamCreateWithPriority, &handle,
                                       STREAM_NON_BLOCKING, -queue->priority)
                           : ON_DEVICE(queue->device, cuStreamCreate, &handle, STREAM_NON_BLOCKING);
    queue->handle = handle;
    return status;
}

static kc_status allocate(Device *device, size_t bytes, void **address)
{
    kc_status status = ON_DEVICE(device, cuMemAlloc_v2, address, bytes);
    if (status == KC_ERROR_OUT_OF_MEMORY)
        return kc_fail(status, "out of memory: the %s has no room for %zu bytes", device->name,
                       bytes);
    return status;
}

static kc_status wait(Queue *queue)
{
    return ON_DEVICE(queue->device, cuStreamSynchronize, queue->handle);
}

bool kc_is_shut_down(const Device *device)
{
    return kc_driver.cuCtxSetCurrent(device->state) == RESULT_SHUT_DOWN;
}

kc_status kc_wait_to_release(Queue *queue)
{
    return queue->device->target.is_gpu && !kc_is_shut_down(queue->device) ? wait(queue) : KC_OK;
}

static kc_status release(Queue *queue, void *address, size_t bytes)
{
    (void)bytes;
    if (kc_is_shut_down(queue->device))
        return KC_OK;
    kc_status status = wait(queue);
    return status == KC_OK ? DRIVER(cuMemFree_v2, address) : status;
}

static kc_status zero(Queue *queue, void *address, size_t bytes)
{
    return ON_DEVICE(queue->device, cuMemsetD8Async, address, 0, bytes, queue->handle);
}

static kc_status copy(Queue *queue, void *to, const void *from, size_t bytes, Direction direction)
{
    if (direction == TO_DEVICE)
        return ON_DEVICE(queue->device, cuMemcpyHtoDAsync_v2, to, from, bytes, queue->handle);
    if (direction == TO_HOST)
        return ON_DEVICE(queue->device, cuMemcpyDtoHAsync_v2, to, from, bytes, queue->handle);
    if (direction == ANY_WAY)
        return ON_DEVICE(queue->device, cuMemcpyAsync, to, from, bytes, queue->handle);
    return ON_DEVICE(queue->device, cuMemcpyDtoDAsync_v2, to, from, bytes, queue->handle);
}

static CopySide describe_side(const void *address, size_t pitch, bool is_host)
{
    if (is_host)
        return (CopySide){.kind = MEMORY_HOST, .host = address, .pitch = pitch};
    return (CopySide){.kind = MEMORY_UNIFIED, .device = address, .pitch = pitch};
}

// The driver is free to turn down a pitch that it did not choose itself, and that would spoil a
// capture. So it is offered none past its limit, and after a refusal each row goes by itself.
static kc_status copy_rows(Queue *queue, const Rows *rows, Direction direction)
{
    kc_status status = kc_bind(queue->device);
    if (status == KC_OK && rows->count > 1 && rows->to_pitch <= PITCH_LIMIT &&
        rows->from_pitch <= PITCH_LIMIT) {
        Copy2D both = {describe_side(rows->from, rows->from_pitch, direction == TO_DEVICE),
                       describe_side(rows->to, rows->to_pitch, direction == TO_HOST), rows->bytes,
                       rows->count};
        status = rows->from ? DRIVER(cuMemcpy2DAsync_v2, &both, queue->handle)
                            : DRIVER(cuMemsetD2D8Async, rows->to, rows->to_pitch, 0, rows->bytes,
                                     rows->count, queue->handle);
        if (status == KC_OK || kc_last_driver_result() != RESULT_INVALID_VALUE)
            return status;
        status = KC_OK;
    }
    for (size_t i = 0; i < rows->count && status == KC_OK; i++) {
        char *to = rows->to + i * rows->to_pitch;
        status = rows->from
                     ? copy(queue, to, rows->from + i * rows->from_pitch, rows->bytes, direction)
                     : zero(queue, to, rows->bytes);
    }
    return status;
}

static kc_status run(const Turn *turn)
{
    kc_status status = kc_bind(turn->queue->device);
    return status == KC_OK ? turn->task->run(turn) : status;
}

static kc_status follow(Queue *queue, Queue *leader)
{
    kc_status status = kc_bind(leader->device);
    if (status == KC_OK && !leader->event) {
        void *event = NULL;
        status = DRIVER(cuEventCreate, &event, EVENT_WITHOUT_TIMING);
        leader->event = status == KC_OK ? event : NULL;
    }
    if (status == KC_OK)
        status = DRIVER(cuEventRecord, leader->event, leader->handle);
    if (status == KC_OK && queue->device != leader->device)
        status = kc_bind(queue->device);
    if (status == KC_OK)
        status = DRIVER(cuStreamWaitEvent, queue->handle, leader->event, 0);
    return status;
}

static unsigned piece_size(long size, long origin)
{
    return (unsigned)(size - origin < GRID_LIMIT ? size - origin : GRID_LIMIT);
}

// Launches the piece of a step's grid that starts at `origin`.
static int launch_piece(const Queue *queue, const struct kc_step *step, void *function,
                        const unsigned origin[3], void **slots)
{
    return kc_driver.cuLaunchKernel(
        function, (unsigned)step->grid[0], piece_size(step->grid[1], origin[1]),
        piece_size(step->grid[2], origin[2]), step->block[0], step->block[1], step->block[2],
        (unsigned)step->dynamic_shared_bytes, queue->handle, slots, NULL);
}

static bool blames_context(int result)
{
    return result == RESULT_WRONG_CONTEXT || result == RESULT_WRONG_HANDLE ||
           result == RESULT_CONTEXT_DESTROYED;
}

static kc_status launch_step(const Queue *queue, const struct kc_step *step, void *function,
                             struct kc_launch_info *info, void **slots)
{
    for (int axis = 0; axis < 3; axis++)
        info->grid[axis] = (unsigned)step->grid[axis];
    if (kc_needs_attributes(step))
        return kc_bind(queue->device) == KC_OK
                   ? kc_launch_together(queue, step, function, info, slots)
                   : KC_ERROR_DEVICE;
    for (long z = 0; z < step->grid[2]; z += GRID_LIMIT) {
        for (long y = 0; y < step->grid[1]; y += GRID_LIMIT) {
            info->origin[1] = (unsigned)y;
            info->origin[2] = (unsigned)z;
            int result = launch_piece(queue, step, function, info->origin, slots);
            if (blames_context(result) && kc_bind(queue->device) == KC_OK)
                result = launch_piece(queue, step, function, info->origin, slots);
            if (result != RESULT_SUCCESS)
                return kc_fail_driver("cuLaunchKernel", result);
        }
    }
    return KC_OK;
}

static kc_status check_shared(const Device *device, const struct kc_step *step, const Entry *entry)
{
    unsigned long bytes = step->dynamic_shared_bytes + (unsigned long)entry->static_shared_bytes;
    if (bytes <= (unsigned long)device->target.shared_limit)
        return KC_OK;
    return kc_fail(KC_ERROR_REFUSED, "a block needs %lu bytes of shared memory, but the %s has %ld",
                   bytes, device->name, device->target.shared_limit);
}

static void find_slots(const Launch *launch, void **slots)
{
    for (int i = 0; i < launch->kernel->slot_count; i++)
        slots[i] = (char *)launch->block + launch->kernel->slot_offsets[i];
}

// Launches the plan's step for Hopper, if it can run.
__attribute__((noinline)) static kc_status try_hopper(Queue *queue, const Launch *launch,
                                                      const Entry *entries, bool *runs)
{
    const struct kc_hopper_step *hopper = launch->plan->hopper;
    void *function = entries[hopper->step.entry].function;
    TensorMap maps[KC_ABI_MAX_TENSORS];
    kc_status status = kc_bind(queue->device);
    if (status == KC_OK)
        status = kc_map_tensors(hopper, function, maps, runs);
    if (status != KC_OK || !*runs)
        return status;
    void *slots[launch->kernel->slot_count + KC_ABI_MAX_TENSORS];
    find_slots(launch, slots);
    for (int i = 0; i < hopper->tensor_count; i++)
        slots[launch->kernel->slot_count + i] = &maps[i];
    return launch_step(queue, &hopper->step, function, launch->block, slots);
}

static kc_status launch(Queue *queue, const Launch *launch)
{
    const Device *device = queue->device;
    const Entry *entries = *launch->code;
    kc_status status = bound_context == device->state && entries ? KC_OK : kc_bind(device);
    if (status == KC_OK && !entries) {
        status = kc_load_kernel(device, launch);
        entries = *launch->code;
    }
    if (launch->plan->hopper && status == KC_OK) {
        bool has_run = false;
        status = try_hopper(queue, launch, entries, &has_run);
        if (has_run)
            return status;
    }
    const struct kc_step *steps = launch->plan->steps;
    for (int i = 0; i < launch->plan->step_count && status == KC_OK; i++)
        status = check_shared(device, &steps[i], &entries[steps[i].entry]);

    void *slots[launch->kernel->slot_count + 1];
    find_slots(launch, slots);
    for (int i = 0; i < launch->plan->step_count && status == KC_OK; i++)
        status =
            launch_step(queue, &steps[i], entries[steps[i].entry].function, launch->block, slots);
    return status;
}

kc_status kc_device_attribute(const Device *device, int attribute, int *value)
{
    int handle = 0;
    *value = 0;
    kc_status status = DRIVER(cuDeviceGet, &handle, device->number);
    return status == KC_OK ? DRIVER(cuDeviceGetAttribute, value, attribute, handle) : status;
}

kc_status kc_require_gpu(const Device *device)
{
    return device->target.is_gpu
               ? KC_OK
               : kc_fail(KC_ERROR_UNSUPPORTED, "this call needs a GPU, but the device is the CPU");
}

static kc_status describe(Device *device, int handle)
{
    enum { MAJOR, MINOR, MULTIPROCESSORS, SHARED_LIMIT, COUNT };
    static const int attributes[COUNT] = {ATTRIBUTE_MAJOR, ATTRIBUTE_MINOR,
                                          ATTRIBUTE_MULTIPROCESSORS, ATTRIBUTE_SHARED_LIMIT};
    int values[COUNT] = {0};
    kc_status status = DRIVER(cuDeviceGetName, device->name, sizeof device->name - 1, handle);
    for (int i = 0; i < COUNT && status == KC_OK; i++)
        status = DRIVER(cuDeviceGetAttribute, &values[i], attributes[i], handle);
    size_t total_bytes = 0;
    if (status == KC_OK && kc_driver.cuDeviceTotalMem_v2)
        status = DRIVER(cuDeviceTotalMem_v2, &total_bytes, handle);
    device->first_pool_limit = total_bytes / POOL_DIVISOR;
    device->target = (struct kc_target){
        .is_gpu = true,
        .arch = 10 * values[MAJOR] + values[MINOR],
        .sm_count = values[MULTIPROCESSORS],
        .shared_limit = values[SHARED_LIMIT],
    };
    return status;
}

kc_status kc_cuda_open(Device *device, int ordinal, bool wraps, bool *is_absent)
{
    static const Backend backend = {
        .open_queue = open_queue,
        .allocate = allocate,
        .release = release,
        .zero = zero,
        .copy = copy,
        .copy_rows = copy_rows,
        .launch = launch,
        .run = run,
        .follow = follow,
        .wait = wait,
    };
    *device = (Device){.backend = &backend};
    int count = 0, handle = 0;
    kc_status status = kc_load_driver(is_absent);
    if (status == KC_OK)
        status = kc_read_tile_choice();
    if (status == KC_OK)
        status = DRIVER(cuDeviceGetCount, &count);
    count = count < KC_MAX_DEVICES ? count : KC_MAX_DEVICES;
    device->number = ordinal = wraps && count > 0 ? ordinal % count : ordinal;
    if (status == KC_OK && ordinal >= count)
        status = kc_fail(KC_ERROR_DEVICE, "there is no GPU %d; the CUDA driver finds %d, from 0 on",
                         ordinal, count);
    if (status == KC_OK)
        status = DRIVER(cuDeviceGet, &handle, ordinal);
    if (status == KC_OK)
        status = describe(device, handle);
    if (status == KC_OK)
        status = DRIVER(cuDevicePrimaryCtxRetain, &device->state, handle);
    return status;
}
