// Launches whose blocks must run at the same time: those of each cluster, or of the whole grid.
// Or which may run at the same time as the last blocks of the kernel before.
//
// A grid that waits for blocks which have no room to start would never end, so that is ruled out
// before the launch. Why a cluster does not fit is asked only once the driver has turned it down.
#include "cuda/gpu.h"

enum {
    LAUNCH_COOPERATIVE = 2,
    LAUNCH_CLUSTER = 4,
    LAUNCH_EARLY = 6,
    FUNCTION_ALLOWS_LARGE_CLUSTERS = 14,
    PORTABLE_CLUSTER_BLOCKS = 8, // more have to be asked for
    FIRST_ARCH_WITH_CLUSTERS = 90,
    FIRST_DRIVER_WITH_EARLY_NODES = 12030, // in graphs
};

// The driver's CUlaunchAttribute.
typedef struct Attribute {
    int id;
    _Alignas(8) unsigned value[16];
} Attribute;

// The driver's CUlaunchConfig.
typedef struct Config {
    unsigned grid[3], block[3], shared_bytes;
    void *stream;
    Attribute *attributes;
    unsigned attribute_count;
} Config;

_Static_assert(sizeof(Attribute) == 72 && sizeof(Config) == 56, "as in cuda.h");

typedef struct Together {
    const Device *device;
    const struct kc_step *step;
    void *function;
    Config config;
    Attribute attributes[3];
} Together;

static unsigned product(const unsigned sides[3])
{
    return sides[0] * sides[1] * sides[2];
}

static kc_status check_support(const Device *device, const struct kc_step *step)
{
    if (step->cluster[0] && device->target.arch < FIRST_ARCH_WITH_CLUSTERS)
        return kc_fail(KC_ERROR_REFUSED, "clusters need sm_%d or later, but the %s is sm_%d",
                       FIRST_ARCH_WITH_CLUSTERS, device->name, device->target.arch);
    if (!kc_driver.cuLaunchKernelEx || !kc_driver.cuOccupancyMaxActiveClusters ||
        !kc_driver.cuOccupancyMaxActiveBlocksPerMultiprocessor)
        return kc_fail(KC_ERROR_DEVICE,
                       "the CUDA driver cannot launch clusters or cooperative grids; update it");
    return KC_OK;
}

// How many of the step's blocks the GPU holds at once.
static kc_status count_resident(const Together *launch, long *blocks)
{
    const struct kc_step *step = launch->step;
    int count = 0;
    if (!step->cluster[0]) {
        kc_status status =
            DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor, &count, launch->function,
                   (int)product(step->block), step->dynamic_shared_bytes);
        *blocks = count * launch->device->target.sm_count;
        return status;
    }
    Config one_cluster = launch->config;
    one_cluster.attribute_count = 1;
    for (int axis = 0; axis < 3; axis++)
        one_cluster.grid[axis] = step->cluster[axis];
    kc_status status = DRIVER(cuOccupancyMaxActiveClusters, &count, launch->function, &one_cluster);
    *blocks = (long)count * product(step->cluster);
    return status;
}

static kc_status check_resident(const Together *launch)
{
    const long *grid = launch->step->grid;
    long room, blocks = grid[0] * grid[1] * grid[2];
    kc_status status = count_resident(launch, &room);
    if (status != KC_OK || blocks <= room)
        return status;
    return kc_fail(
        KC_ERROR_REFUSED,
        "grid_sync needs all %ld blocks to run at once, but the %s holds %ld of them, on "
        "%ld multiprocessors; use a smaller grid, such as grid(sm_count), and a loop",
        blocks, launch->device->name, room, launch->device->target.sm_count);
}

static kc_status explain_failure(const Together *launch, int result)
{
    enum { RESULT_WRONG_CLUSTER_SIZE = 912 };
    const struct kc_step *step = launch->step;
    long room = 0;
    if (!step->cluster[0] || (result != RESULT_WRONG_CLUSTER_SIZE &&
                              (count_resident(launch, &room) != KC_OK || room > 0)))
        return kc_fail_driver("cuLaunchKernelEx", result);
    return kc_fail(KC_ERROR_REFUSED,
                   "the %s has no room for a cluster of %u blocks of %u threads; use a smaller "
                   "cluster, or less shared memory",
                   launch->device->name, product(step->cluster), product(step->block));
}

// A tall grid runs in pieces, each of whole clusters.
static kc_status launch_pieces(Together *launch, struct kc_launch_info *info, void **slots)
{
    const struct kc_step *step = launch->step;
    long most[3];
    for (int axis = 1; axis < 3; axis++)
        most[axis] = GRID_LIMIT - (step->cluster[0] ? GRID_LIMIT % step->cluster[axis] : 0);
    for (long z = 0; z < step->grid[2]; z += most[2]) {
        for (long y = 0; y < step->grid[1]; y += most[1]) {
            info->origin[1] = (unsigned)y;
            info->origin[2] = (unsigned)z;
            for (int axis = 1; axis < 3; axis++) {
                long left = step->grid[axis] - info->origin[axis];
                launch->config.grid[axis] = (unsigned)(left < most[axis] ? left : most[axis]);
            }
            int result = kc_driver.cuLaunchKernelEx(&launch->config, launch->function, slots, NULL);
            if (result != RESULT_SUCCESS)
                return explain_failure(launch, result);
        }
    }
    return KC_OK;
}

kc_status kc_launch_together(const Queue *queue, const struct kc_step *step, void *function,
                             struct kc_launch_info *info, void **slots)
{
    Together launch = {.device = queue->device, .step = step, .function = function};
    Config *config = &launch.config;
    *config = (Config){.grid = {(unsigned)step->grid[0]},
                       .block = {step->block[0], step->block[1], step->block[2]},
                       .shared_bytes = (unsigned)step->dynamic_shared_bytes,
                       .stream = queue->handle,
                       .attributes = launch.attributes};
    if (step->cluster[0])
        launch.attributes[config->attribute_count++] =
            (Attribute){LAUNCH_CLUSTER, {step->cluster[0], step->cluster[1], step->cluster[2]}};
    if (step->is_cooperative)
        launch.attributes[config->attribute_count++] = (Attribute){LAUNCH_COOPERATIVE, {1}};
    if (step->starts_early && kc_driver.version >= FIRST_DRIVER_WITH_EARLY_NODES)
        launch.attributes[config->attribute_count++] = (Attribute){LAUNCH_EARLY, {1}};

    kc_status status = check_support(queue->device, step);
    if (status == KC_OK && product(step->cluster) > PORTABLE_CLUSTER_BLOCKS)
        status = DRIVER(cuFuncSetAttribute, function, FUNCTION_ALLOWS_LARGE_CLUSTERS, 1);
    if (status == KC_OK && step->is_cooperative)
        status = check_resident(&launch);
    if (status == KC_OK && step->is_cooperative)
        status =
            DRIVER(cuMemsetD8Async, info->scratch, 0, KC_ABI_GRID_BARRIER_BYTES, queue->handle);
    return status == KC_OK ? launch_pieces(&launch, info, slots) : status;
}
