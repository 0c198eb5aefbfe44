// The parts of the CUDA back end, and as much of the driver's interface as they use.
//
// Nothing of CUDA is included or linked. Handles and device addresses are pointers here, which the
// 64-bit calling conventions pass just as they pass the driver's own types.
#ifndef KC_GPU_H
#define KC_GPU_H

#include "core/backend.h"

enum {
    RESULT_NO_FUNCTION = -1, // not the driver's: it lacks an optional function
    RESULT_SUCCESS = 0,
    RESULT_INVALID_VALUE = 1,
    RESULT_OUT_OF_MEMORY = 2,
    RESULT_SHUT_DOWN = 4,
    RESULT_STUB = 34,
    RESULT_NO_DEVICE = 100,
    RESULT_NOT_FOUND = 500,
    RESULT_NOT_READY = 600,
    MEMORY_HOST = 1,
    MEMORY_UNIFIED = 4,
    GRID_LIMIT = 65535, // in y and z
    EVENT_WITHOUT_TIMING = 2,
    STREAM_PER_THREAD = 2,
    // The other modes forbid some calls, such as allocating, to this thread or to all.
    CAPTURE_RELAXED = 2,
};

// The driver's CUDA_MEMCPY2D.
typedef struct CopySide {
    size_t x, y;
    int kind;
    const void *host, *device, *array;
    size_t pitch;
} CopySide;

typedef struct Copy2D {
    CopySide from, to;
    size_t bytes, count;
} Copy2D;

// The driver's CUmemLocation.
typedef struct Location {
    int kind, number;
} Location;

// Each name is the symbol of one fixed version of a function. Many bare names are older ones.
#define KC_DRIVER_FUNCTIONS(X)                                                            \
    X(cuInit, (unsigned flags))                                                           \
    X(cuDriverGetVersion, (int *version))                                                 \
    X(cuGetErrorString, (int result, const char **text))                                  \
    X(cuDeviceGetCount, (int *count))                                                     \
    X(cuDeviceGet, (int *device, int ordinal))                                            \
    X(cuDeviceGetName, (char *name, int size, int device))                                \
    X(cuDeviceGetAttribute, (int *value, int attribute, int device))                      \
    X(cuDevicePrimaryCtxRetain, (void **context, int device))                             \
    X(cuCtxSetCurrent, (void *context))                                                   \
    X(cuMemAlloc_v2, (void **address, size_t bytes))                                      \
    X(cuMemFree_v2, (void *address))                                                      \
    X(cuMemsetD8Async, (void *address, unsigned char value, size_t bytes, void *stream))  \
    X(cuMemcpyHtoDAsync_v2, (void *to, const void *from, size_t bytes, void *stream))     \
    X(cuMemcpyDtoHAsync_v2, (void *to, const void *from, size_t bytes, void *stream))     \
    X(cuMemcpyDtoDAsync_v2, (void *to, const void *from, size_t bytes, void *stream))     \
    X(cuStreamCreate, (void **stream, unsigned flags))                                    \
    X(cuStreamSynchronize, (void *stream))                                                \
    X(cuStreamWaitEvent, (void *stream, void *event, unsigned flags))                     \
    X(cuEventCreate, (void **event, unsigned flags))                                      \
    X(cuEventRecord, (void *event, void *stream))                                         \
    X(cuModuleLoadDataEx,                                                                 \
      (void **module, const void *image, unsigned count, int *options, void **values))    \
    X(cuModuleGetFunction, (void **function, void *module, const char *name))             \
    X(cuFuncGetAttribute, (int *value, int attribute, void *function))                    \
    X(cuFuncSetAttribute, (void *function, int attribute, int value))                     \
    X(cuLaunchKernel, (void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, \
                       unsigned block_x, unsigned block_y, unsigned block_z,              \
                       unsigned shared_bytes, void *stream, void **parameters, void **extra))

// Only some programs need these. One that the driver lacks is NULL.
#define KC_OPTIONAL_DRIVER_FUNCTIONS(X)                                                          \
    X(cuTensorMapEncodeTiled,                                                                    \
      (void *map, int type, unsigned rank, const void *address, const long *extents,             \
       const long *strides, const unsigned *box, const unsigned *steps, int interleave,          \
       int swizzle, int promotion, int fill))                                                    \
    X(cuLaunchKernelEx, (const void *config, void *function, void **parameters, void **extra))   \
    X(cuDeviceTotalMem_v2, (size_t * bytes, int device))                                         \
    X(cuCtxGetCurrent, (void **context))                                                         \
    X(cuCtxSynchronize, (void))                                                                  \
    X(cuCtxEnablePeerAccess, (void *peer, unsigned flags))                                       \
    X(cuCtxGetStreamPriorityRange, (int *least, int *greatest))                                  \
    X(cuMemGetInfo_v2, (size_t * free_bytes, size_t * total_bytes))                              \
    X(cuMemHostAlloc, (void **address, size_t bytes, unsigned flags))                            \
    X(cuMemFreeHost, (void *address))                                                            \
    X(cuMemHostRegister_v2, (void *address, size_t bytes, unsigned flags))                       \
    X(cuMemHostUnregister, (void *address))                                                      \
    X(cuMemHostGetDevicePointer_v2, (void **address, void *host, unsigned flags))                \
    X(cuMemAllocManaged, (void **address, size_t bytes, unsigned flags))                         \
    X(cuMemPrefetchAsync_v2,                                                                     \
      (void *address, size_t bytes, Location to, unsigned flags, void *stream))                  \
    X(cuPointerGetAttributes, (unsigned count, int *attributes, void **values, void *address))   \
    X(cuMemcpyAsync, (void *to, const void *from, size_t bytes, void *stream))                   \
    X(cuMemcpy2DAsync_v2, (const Copy2D *copy, void *stream))                                    \
    X(cuMemsetD2D8Async, (void *address, size_t pitch, unsigned char value, size_t bytes,        \
                          size_t count, void *stream))                                           \
    X(cuStreamCreateWithPriority, (void **stream, unsigned flags, int priority))                 \
    X(cuStreamDestroy_v2, (void *stream))                                                        \
    X(cuStreamGetCtx, (void *stream, void **context))                                            \
    X(cuLaunchHostFunc, (void *stream, void (*function)(void *), void *data))                    \
    X(cuEventQuery, (void *event))                                                               \
    X(cuEventSynchronize, (void *event))                                                         \
    X(cuEventElapsedTime, (float *milliseconds, void *start, void *end))                         \
    X(cuEventDestroy_v2, (void *event))                                                          \
    X(cuStreamBeginCapture_v2, (void *stream, int mode))                                         \
    X(cuStreamBeginCaptureToGraph, (void *stream, void *graph, void *const *nodes,               \
                                    const void *edges, size_t node_count, int mode))             \
    X(cuStreamEndCapture, (void *stream, void **graph))                                          \
    X(cuStreamGetCaptureInfo_v2, (void *stream, int *state, unsigned long *number, void **graph, \
                                  const void **nodes, size_t *node_count))                       \
    X(cuThreadExchangeStreamCaptureMode, (int *mode))                                            \
    X(cuGraphInstantiateWithFlags, (void **executable, void *graph, unsigned long long flags))   \
    X(cuGraphLaunch, (void *executable, void *stream))                                           \
    X(cuGraphDestroy, (void *graph))                                                             \
    X(cuGraphExecDestroy, (void *executable))                                                    \
    X(cuModuleUnload, (void *module))                                                            \
    X(cuModuleGetGlobal_v2, (void **address, size_t *bytes, void *module, const char *name))     \
    X(cuFuncGetParamInfo, (void *function, size_t index, size_t *offset, size_t *bytes))         \
    X(cuOccupancyMaxActiveClusters, (int *count, void *function, const void *config))            \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor,                                               \
      (int *count, void *function, int threads, size_t shared_bytes))

#define KC_FUNCTION_POINTER(name, parameters) int(*name) parameters;

typedef struct Driver {
    KC_DRIVER_FUNCTIONS(KC_FUNCTION_POINTER)
    KC_OPTIONAL_DRIVER_FUNCTIONS(KC_FUNCTION_POINTER)
    int version; // 12040 for CUDA 12.4
} Driver;

extern Driver kc_driver;

// ---- driver.c ----

// Loads and starts the driver. On failure, `is_absent` says that the machine has no GPU at all.
kc_status kc_load_driver(bool *is_absent);

// Sets a pointer to a library's function, or to NULL. `missing` keeps the first that is not there.
void kc_find_function(void *library, const char *name, void *pointer, const char **missing);

// Fails with what the driver says of `result`, which came from the function `call`.
kc_status kc_fail_driver(const char *call, int result) __attribute__((cold));

static inline kc_status kc_check_driver(const char *call, int result)
{
    return result == RESULT_SUCCESS ? KC_OK : kc_fail_driver(call, result);
}

// The result that kc_fail_driver was last given on this thread.
int kc_last_driver_result(void);

#define DRIVER_RESULT(name, ...) (kc_driver.name ? kc_driver.name(__VA_ARGS__) : RESULT_NO_FUNCTION)
#define DRIVER(name, ...) kc_check_driver(#name, DRIVER_RESULT(name, __VA_ARGS__))

// ---- backend.c ----

// Makes the device's context current on this thread.
kc_status kc_bind(const Device *device);

#define ON_DEVICE(device, ...) (kc_bind(device) == KC_OK ? DRIVER(__VA_ARGS__) : KC_ERROR_DEVICE)

kc_status kc_device_attribute(const Device *device, int attribute, int *value);

// Fails unless the device is a GPU.
kc_status kc_require_gpu(const Device *device);

// An exit handler may free something after the driver has shut down and taken it along.
bool kc_is_shut_down(const Device *device);

// Waits for a queue of either back end, unless the driver has shut down.
kc_status kc_wait_to_release(Queue *queue);

// ---- module.c ----

// A kernel's CUDA function, ready to launch.
typedef struct Entry {
    void *function;
    long static_shared_bytes;
} Entry;

// What a task that launches a kernel from outside kernelc says of it.
typedef struct ForeignLaunch {
    Entry entry;
    struct kc_step step;
} ForeignLaunch;

// Loads one image, or adds why not to `reasons`. For these two the context must be current.
kc_status kc_load_image(const void *data, void **handle, char reasons[KC_MESSAGE_SIZE]);
kc_status kc_find_entry(const Device *device, void *module, const char *name, Entry *entry);

// Loads a kernel's module if need be, and sets `*launch->code` to the array of its entries. The
// device's context must be current.
kc_status kc_load_kernel(const Device *device, const Launch *launch);

// ---- together.c ----

static inline bool kc_needs_attributes(const struct kc_step *step)
{
    return step->cluster[0] || step->is_cooperative || step->starts_early;
}

// Launches such a step. The device's context must be current.
kc_status kc_launch_together(const Queue *queue, const struct kc_step *step, void *function,
                             struct kc_launch_info *info, void **slots);

// ---- tensors.c ----

// The driver's CUtensorMap.
typedef struct TensorMap {
    _Alignas(128) char bytes[128];
} TensorMap;

// Reads KC_TILES, which says whether tile kernels may take their Hopper steps.
kc_status kc_read_tile_choice(void);

// Makes the maps of a step whose entry is `function`, which may be NULL, and says whether the step
// is to run. The device's context must be current.
kc_status kc_map_tensors(const struct kc_hopper_step *hopper, const void *function,
                         TensorMap maps[KC_ABI_MAX_TENSORS], bool *runs);

// ---- nvrtc.c ----

// Loads NVRTC if need be, and names its file.
kc_status kc_find_nvrtc(const char **path);
int kc_nvrtc_version(void); // 13000 for 13.0, once it is found

// Machine code or PTX, in memory from malloc, with a NUL after it.
typedef struct Compiled {
    char *data;
    size_t size;
} Compiled;

// Compiles CUDA C for a GPU. `options` ends with NULL.
kc_status kc_compile(const char *name, const char *source, const char *const *options, int arch,
                     Compiled *code);

#endif
