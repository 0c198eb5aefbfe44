// The driver's functions, for one GPU on which all work ends before its call returns, and for
// programs of one thread. Also an NVRTC that gives the real one's PTX in place of machine code.
//
// EMULATOR_ARCH is 75, 80, 86, 89 or 90. EMULATOR_SEED picks a schedule. With EMULATOR_LOG set,
// each launch prints its function's name to stderr.
#include "emulator.h"
#include "nvrtc_library.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(default)

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NO_BINARY = 209, NOT_FOUND = 500 };

Machine machine;

static char handle; // of every context, stream and event

static long setting(const char *name, long usual)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : usual;
}

#define FUNCTION(name, parameters, ...) \
    int name parameters                 \
    {                                   \
        __VA_ARGS__;                    \
        return 0;                       \
    }

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

int cuInit(unsigned flags)
{
    int arch = (int)setting("EMULATOR_ARCH", 90);
    long kilobytes = arch == 90 ? 227 : arch == 80 ? 163 : arch == 75 ? 64 : 99;
    // So few multiprocessors that a persistent block has several tasks.
    machine = (Machine){arch, 4, kilobytes << 10, (uint64_t)setting("EMULATOR_SEED", 0), 0};
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device)
{
    *value = attribute == 16   ? machine.multiprocessors
             : attribute == 75 ? machine.arch / 10
             : attribute == 76 ? machine.arch % 10
             : attribute == 97 ? (int)machine.shared_limit
                               : 0;
    return 0;
}

FUNCTION(cuDriverGetVersion, (int *version), *version = 13000)
FUNCTION(cuGetErrorString, (int error, const char **text), *text = "said the emulator")
FUNCTION(cuDeviceGetCount, (int *count), *count = 1)
FUNCTION(cuDeviceGet, (int *device, int ordinal), *device = 0)
FUNCTION(cuDeviceGetName, (char *name, int size, int device), snprintf(name, size, "emulator"))
FUNCTION(cuDevicePrimaryCtxRetain, (void **context, int device), *context = &handle)
FUNCTION(cuCtxSetCurrent, (void *context), )
FUNCTION(cuStreamCreate, (void **stream, unsigned flags), *stream = &handle)
FUNCTION(cuStreamSynchronize, (void *stream), )
FUNCTION(cuStreamWaitEvent, (void *stream, void *event, unsigned flags), )
FUNCTION(cuEventCreate, (void **event, unsigned flags), *event = &handle)
FUNCTION(cuEventRecord, (void *event, void *stream), )
FUNCTION(cuEventQuery, (void *event), )
FUNCTION(cuEventDestroy_v2, (void *event), )
FUNCTION(cuCtxGetCurrent, (void **context), *context = &handle)
FUNCTION(cuCtxSynchronize, (void), )
FUNCTION(cuThreadExchangeStreamCaptureMode, (int *mode), )
FUNCTION(cuOccupancyMaxActiveClusters, (int *count, void *function, void *config), *count = 1)
FUNCTION(cuOccupancyMaxActiveBlocksPerMultiprocessor,
         (int *count, void *function, int threads, size_t bytes), *count = 0)

// Memory

int cuMemAlloc_v2(void **address, size_t bytes)
{
    if (posix_memalign(address, 256, bytes) != 0)
        return OUT_OF_MEMORY;
    add_allocation(memset(*address, 0xa5, bytes), bytes);
    return 0;
}

FUNCTION(cuMemFree_v2, (void *address), remove_allocation(address), free(address))
FUNCTION(cuMemsetD8Async, (void *to, unsigned char value, size_t bytes, void *stream),
         memset(to, value, bytes))
FUNCTION(cuMemcpyHtoDAsync_v2, (void *to, void *from, size_t bytes, void *stream),
         memmove(to, from, bytes))
FUNCTION(cuMemcpyDtoHAsync_v2, (void *to, void *from, size_t bytes, void *stream),
         memmove(to, from, bytes))
FUNCTION(cuMemcpyDtoDAsync_v2, (void *to, void *from, size_t bytes, void *stream),
         memmove(to, from, bytes))

// It holds the caller to the rules in cuda.h, and fails loudly, since the runtime would go on.
int cuTensorMapEncodeTiled(TensorMap *map, int type, unsigned rank, void *address,
                           const uint64_t *extents, const uint64_t *strides, const uint32_t *box,
                           const uint32_t *steps, int interleave, int swizzle, int promotion,
                           int fill)
{
    static const int sizes[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2};
    _Static_assert(sizeof *map <= 128, "a CUtensorMap");
    *map = (TensorMap){.address = address,
                       .rank = (int)rank,
                       .element_size = sizes[type],
                       .swizzle_bytes = swizzle ? CHUNK << swizzle : 0};
    int row_bytes = (int)box[0] * map->element_size;
    bool is_valid = (uintptr_t)map % 64 == 0 && (uintptr_t)address % CHUNK == 0 && rank - 1 < 5 &&
                    !interleave && !fill && swizzle <= 3 && promotion <= 3 &&
                    (swizzle ? row_bytes == map->swizzle_bytes : row_bytes % CHUNK == 0);
    for (unsigned axis = 0; axis < rank && is_valid; axis++) {
        map->extents[axis] = (uint32_t)extents[axis];
        map->strides[axis] = axis ? strides[axis - 1] : (uint64_t)map->element_size;
        map->box[axis] = box[axis];
        is_valid = extents[axis] - 1 < UINT32_MAX && box[axis] - 1 < 256 && steps[axis] == 1 &&
                   (axis == 0 || (strides[axis - 1] % CHUNK == 0 && strides[axis - 1] >> 40 == 0));
    }
    if (!is_valid)
        fail(NULL, "a tensor map breaks the driver's rules, or has no model");
    return 0;
}

// Code

int cuModuleLoadDataEx(Module **module, const char *image, unsigned count, int *options,
                       void **values)
{
    if (!starts_with(image, "//"))
        return NO_BINARY;
    *module = parse_module(image, machine.arch);
    return 0;
}

int cuModuleGetFunction(Function **function, Module *module, const char *name)
{
    *function = map_get_string(&module->functions, name);
    return *function ? 0 : NOT_FOUND;
}

FUNCTION(cuFuncGetAttribute, (int *value, int attribute, Function *function),
         *value = (int)function->static_shared_bytes)

int cuFuncSetAttribute(Function *function, int attribute, int value)
{
    function->shared_limit = value;
    return attribute == 8 && value <= machine.shared_limit ? 0 : INVALID_VALUE;
}

static int launch_checked(const Launch *launch)
{
    const Function *function = launch->function;
    if (launch->shared_bytes > function->shared_limit || launch->cluster > MAX_CLUSTER ||
        launch->grid[0] == 0 || launch->grid[0] % launch->cluster != 0 ||
        launch->block[0] * launch->block[1] * launch->block[2] > function->most_threads)
        return INVALID_VALUE;
    if (getenv("EMULATOR_LOG"))
        fprintf(stderr, "launch %s%s\n", function->name, launch->cluster > 1 ? " in clusters" : "");
    run_launch(launch);
    return 0;
}

int cuLaunchKernel(Function *function, unsigned x, unsigned y, unsigned z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned shared_bytes, void *stream,
                   void **parameters, void **extra)
{
    return launch_checked(&(Launch){
        function, {x, y, z}, {block_x, block_y, block_z}, 1, shared_bytes, parameters, false});
}

typedef struct Config {
    unsigned grid[3], block[3], shared_bytes;
    void *stream;
    const struct {
        int id;
        _Alignas(8) unsigned value[16];
    } * attributes;
    unsigned attribute_count;
} Config;

// Only clusters along x.
int cuLaunchKernelEx(const Config *config, Function *function, void **parameters, void **extra)
{
    enum { CLUSTER = 4, EARLY = 6 };
    Launch launch = {function, {0}, {0}, 1, config->shared_bytes, parameters, false};
    for (unsigned i = 0; i < config->attribute_count; i++) {
        const unsigned *value = config->attributes[i].value;
        if (config->attributes[i].id == CLUSTER && value[1] * value[2] == 1)
            launch.cluster = value[0];
        else if (config->attributes[i].id == EARLY)
            launch.starts_early = value[0];
        else
            return INVALID_VALUE;
    }
    memcpy(launch.grid, config->grid, sizeof launch.grid);
    memcpy(launch.block, config->block, sizeof launch.block);
    return launch_checked(&launch);
}

// NVRTC. KC_NVRTC names this library, and EMULATOR_NVRTC the real one, if it is in no usual place.

static Arena arena;
static char *ptx;

static const NvrtcLibrary *real(void)
{
    static NvrtcLibrary library;
    static bool is_open;
    char tried[1024];
    if (is_open)
        return &library;
    setenv("KC_NVRTC", getenv("EMULATOR_NVRTC") ? getenv("EMULATOR_NVRTC") : "", 1);
    is_open = kc_open_nvrtc(&library, KC_NVRTC_NEWEST_MAJOR, tried, sizeof tried);
    if (!is_open)
        fail(NULL, "NVRTC was not found; tried %s", tried);
    return &library;
}

#define FORWARD(name, target, parameters, ...) \
    int name parameters                        \
    {                                          \
        return real()->target(__VA_ARGS__);    \
    }

FORWARD(nvrtcVersion, nvrtcVersion, (int *major, int *minor), major, minor)
FORWARD(nvrtcGetNumSupportedArchs, nvrtcGetNumSupportedArchs, (int *count), count)
FORWARD(nvrtcGetSupportedArchs, nvrtcGetSupportedArchs, (int *archs), archs)
FORWARD(nvrtcCreateProgram, nvrtcCreateProgram,
        (void **program, const char *source, const char *name, int count,
         const char *const *headers, const char *const *names),
        program, source, name, count, headers, names)
FORWARD(nvrtcDestroyProgram, nvrtcDestroyProgram, (void **program), program)
FORWARD(nvrtcGetProgramLogSize, nvrtcGetProgramLogSize, (void *program, size_t *size), program,
        size)
FORWARD(nvrtcGetProgramLog, nvrtcGetProgramLog, (void *program, char *text), program, text)
FORWARD(nvrtcGetPTXSize, nvrtcGetPTXSize, (void *program, size_t *size), program, size)
FORWARD(nvrtcGetPTX, nvrtcGetPTX, (void *program, char *text), program, text)

// The PTX goes by the file that EMULATOR_PTX names. If that is there, nothing is compiled.
int nvrtcCompileProgram(void *program, int count, const char *const *options)
{
    const char *path = getenv("EMULATOR_PTX");
    size_t size = 0;
    ptx = path ? read_file(&arena, path, &size) : NULL;
    if (ptx)
        return 0;
    const char *target =
        arena_format(&arena, "--gpu-architecture=compute_%s", strrchr(options[0], '_') + 1);
    int result = real()->nvrtcCompileProgram(program, 3,
                                             (const char *[]){target, "--std=c++17", "--no-cache"});
    if (result != 0 || real()->nvrtcGetPTXSize(program, &size) != 0)
        return result;
    ptx = arena_alloc(&arena, size);
    real()->nvrtcGetPTX(program, ptx);
    FILE *file = path ? fopen(path, "w") : NULL;
    return file && (fputs(ptx, file) < 0 || fclose(file) != 0);
}

FUNCTION(nvrtcGetCUBINSize, (void *program, size_t *size), *size = strlen(ptx) + 1)
FUNCTION(nvrtcGetCUBIN, (void *program, char *text), memcpy(text, ptx, strlen(ptx) + 1))

// NOLINTEND(misc-unused-parameters)
