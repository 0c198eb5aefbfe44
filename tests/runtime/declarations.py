"""Checks what the runtime declares of CUDA, NVRTC and CUPTI against the toolkit's own headers.

usage: declarations.py RUNTIME_FOLDER

Functions must pass the same kinds of values in the same places, structs must have the same layout,
and constants the same values. Every function must also be one that the driver's stub exports.
"""
import glob
import os
import re
import shutil
import subprocess
import sys

RUNTIME = sys.argv[1]
TOOLKIT = os.environ.get("CUDA_HOME", "/usr/local/cuda")
if not shutil.which("c++") or not all(os.path.exists(f"{TOOLKIT}/include/{name}")
                                      for name in ("cuda.h", "nvrtc.h", "cupti.h")):
    sys.exit(77)

# Ours, and theirs. A constant with one of these prefixes that is not listed fails the test.
PREFIXES = {
    "RESULT_": ("CUDA_ERROR_", dict(
        INVALID_VALUE="", OUT_OF_MEMORY="", SHUT_DOWN="DEINITIALIZED", STUB="STUB_LIBRARY",
        NO_DEVICE="", NOT_FOUND="", NOT_READY="", WRONG_CONTEXT="INVALID_CONTEXT",
        WRONG_HANDLE="INVALID_HANDLE", CONTEXT_DESTROYED="CONTEXT_IS_DESTROYED",
        WRONG_CLUSTER_SIZE="INVALID_CLUSTER_SIZE", SUCCESS=None, NO_FUNCTION=None)),
    "ATTRIBUTE_": ("CU_DEVICE_ATTRIBUTE_", dict(
        MULTIPROCESSORS="MULTIPROCESSOR_COUNT", MAJOR="COMPUTE_CAPABILITY_MAJOR",
        MINOR="COMPUTE_CAPABILITY_MINOR", SHARED_LIMIT="MAX_SHARED_MEMORY_PER_BLOCK_OPTIN",
        CACHE_BYTES="L2_CACHE_SIZE", CONCURRENT_UNIFIED="CONCURRENT_MANAGED_ACCESS",
        THREADS_PER_MULTIPROCESSOR="MAX_THREADS_PER_MULTIPROCESSOR")),
    "FUNCTION_": ("CU_FUNC_ATTRIBUTE_", dict(
        MOST_THREADS="MAX_THREADS_PER_BLOCK", STATIC_SHARED="SHARED_SIZE_BYTES",
        REGISTERS="NUM_REGS", MAX_DYNAMIC_SHARED="MAX_DYNAMIC_SHARED_SIZE_BYTES",
        LOCAL_BYTES="LOCAL_SIZE_BYTES", ALLOWS_LARGE_CLUSTERS="NON_PORTABLE_CLUSTER_SIZE_ALLOWED")),
    "POINTER_": ("CU_POINTER_ATTRIBUTE_", dict(
        MEMORY_KIND="MEMORY_TYPE", ON_DEVICE="DEVICE_POINTER", IS_UNIFIED="IS_MANAGED",
        DEVICE_NUMBER="DEVICE_ORDINAL", RANGE_START="RANGE_START_ADDR", RANGE_SIZE="")),
    "MEMORY_": ("CU_MEMORYTYPE_", dict(HOST="", UNIFIED="")),
    "JIT_": ("CU_JIT_", dict(ERROR_LOG="ERROR_LOG_BUFFER",
                             ERROR_LOG_SIZE="ERROR_LOG_BUFFER_SIZE_BYTES")),
    "LAUNCH_": ("CU_LAUNCH_ATTRIBUTE_", dict(COOPERATIVE="", CLUSTER="CLUSTER_DIMENSION",
                                             EARLY="PROGRAMMATIC_STREAM_SERIALIZATION")),
    "ACTIVITY_": ("CUPTI_ACTIVITY_KIND_", dict(
        COPY="MEMCPY", SET="MEMSET", KERNEL="CONCURRENT_KERNEL", PEER_COPY="MEMCPY2")),
    "COPY_": ("CUPTI_ACTIVITY_MEMCPY_KIND_", dict(TO_DEVICE="HTOD", TO_HOST="DTOH",
                                                  ON_DEVICE="DTOD")),
}
OTHER_CONSTANTS = [
    ("STREAM_NON_BLOCKING", "CU_STREAM_NON_BLOCKING"),
    ("EVENT_WITHOUT_TIMING", "CU_EVENT_DISABLE_TIMING"),
    ("CAPTURE_ACTIVE", "CU_STREAM_CAPTURE_STATUS_ACTIVE"),
    ("CAPTURE_RELAXED", "CU_STREAM_CAPTURE_MODE_RELAXED"),
    ("PINNED_FOR_ALL_DEVICES", "(CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP)"),
    ("PINNED_FOR_ALL_DEVICES", "(CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP)"),
    ("UNIFIED_FOR_ALL_STREAMS", "CU_MEM_ATTACH_GLOBAL"),
    ("LOCATION_DEVICE", "CU_MEM_LOCATION_TYPE_DEVICE"),
    ("FLUSH_FORCED", "CUPTI_ACTIVITY_FLAG_FLUSH_FORCED"),
]

TIMES = "start:start end:end device:deviceId stream:streamId"
SIDE = ("{0}.x:{1}XInBytes {0}.y:{1}Y {0}.kind:{1}MemoryType {0}.host:{1}Host "
        "{0}.device:{1}Device {0}.array:{1}Array {0}.pitch:{1}Pitch ")
LAYOUTS = [
    ("Copy2D", "CUDA_MEMCPY2D",
     SIDE.format("from", "src") + SIDE.format("to", "dst") + "bytes:WidthInBytes count:Height"),
    ("Location", "CUmemLocation", "kind:type number:id"),
    ("Attribute", "CUlaunchAttribute", "id:id value:value"),
    ("Config", "CUlaunchConfig", "grid[2]:gridDimZ block[0]:blockDimX shared_bytes:sharedMemBytes "
     "stream:hStream attributes:attrs attribute_count:numAttrs"),
    ("KernelRecord", r"CUpti_ActivityKernel\d+", "name:name " + TIMES),
    ("TransferRecord", r"CUpti_ActivityMemcpy\d+", "copy_kind:copyKind bytes:bytes " + TIMES),
    ("TransferRecord", r"CUpti_ActivityMemcpyPtoP\d+", "copy_kind:copyKind bytes:bytes " + TIMES),
    ("TransferRecord", r"CUpti_ActivityMemset\d+", "bytes:bytes " + TIMES),
]

# An integer of 8 bytes passes as a pointer does. What two pointers lead to must have one size,
# unless either is opaque.
PROLOGUE = """
#include <cuda.h>
#include <cupti.h>
#include <nvrtc.h>
#include <cstddef>
#include <type_traits>
#define TEXT(x) #x
#define SPELLED(x) TEXT(x)
#undef cuEventElapsedTime // the first version, which every driver has
extern "C" decltype(cuEventElapsedTime_v2) cuEventElapsedTime;
extern "C" CUresult cuStreamGetCaptureInfo_v2( // likewise, but no header of CUDA 13 declares it
    CUstream, CUstreamCaptureStatus *, cuuint64_t *, CUgraph *, const CUgraphNode **, size_t *);
template <class T, class = void> constexpr size_t size_of = 0;
template <class T> constexpr size_t size_of<T, std::enable_if_t<std::is_object_v<T> &&
    sizeof(T) != 0>> = sizeof(T);
template <class A, class B> constexpr bool agree = sizeof(A) == sizeof(B) &&
    std::is_floating_point_v<A> == std::is_floating_point_v<B> &&
    std::is_class_v<A> == std::is_class_v<B>;
template <class A, class B> constexpr bool agree<A *, B *> = !size_of<A> || !size_of<B> ||
    size_of<A> == size_of<B>;
template <class R, class... A, class S, class... B> constexpr bool agree<R (*)(A...), S (*)(B...)> =
    size_of<R> == size_of<S> && (agree<A, B> && ...);
"""


def read(path):
    with open(path) as file:
        return re.sub(r"//.*", "", file.read()).replace("\\\n", " ")


def constant_checks(text):
    values = dict(re.findall(r"\b([A-Z][A-Z_]+) = (\d+)\b", text))
    pairs = list(OTHER_CONSTANTS)
    for prefix, (their_prefix, names) in PREFIXES.items():
        for name in values:
            ours = name.removeprefix(prefix)
            if ours != name and names[ours] is not None:
                pairs.append((name, their_prefix + (names[ours] or ours)))
    for ours, theirs in pairs:
        for value in re.findall(rf"\b{ours} = (\d+)\b", text) or ["missing"]:
            yield f'static_assert({value} == {theirs}, "{ours}");'


def layout_checks(cupti):
    for ours, theirs, members in LAYOUTS:
        if "\\" in theirs:
            theirs = re.search(rf"}} ({theirs});", cupti).group(1)
        else:
            yield f"static_assert(sizeof({ours}) == sizeof({theirs}));"
        for a, b in (pair.split(":") for pair in members.split()):
            yield f"static_assert(offsetof({ours}, {a}) == offsetof({theirs}, {b}));"
            yield f"static_assert(sizeof({ours}{{}}.{a}) == sizeof({theirs}{{}}.{b}));"


def main():
    text = "".join(read(path) for folder in ("cuda", "extras", "profile")
                   for path in sorted(glob.glob(f"{RUNTIME}/{folder}/*.[ch]")))
    functions = re.findall(r"\bX\(((?:cu|nvrtc)\w+),\s*(\((?:[^()]|\([^()]*\))*\))\)", text)
    assert len(functions) > 70, functions
    lines = [PROLOGUE]
    for name in dict.fromkeys(["CopySide", *(layout[0] for layout in LAYOUTS)]):
        struct = re.search(rf"typedef struct {name} {{.*?}} {name};", text, re.S).group()
        lines.append(struct.replace("_Alignas", "alignas"))
    lines += re.findall(r"typedef void Buffer[^;]*;", text)
    lines += [f'static_assert(agree<int (*){parameters}, decltype(&{name})>, "{name}");'
              for name, parameters in functions]
    lines += [*constant_checks(text), *layout_checks(read(f"{TOOLKIT}/include/cupti_activity.h"))]
    # A name that the header replaces is an older version of the function.
    lines += [f'static_assert(sizeof SPELLED({name}) == sizeof "{name}", "{name} is outdated");'
              for name, _ in functions]
    subprocess.run(["c++", "-std=c++17", "-w", "-fsyntax-only", f"-I{TOOLKIT}/include", "-x", "c++",
                    "-"], input="\n".join(lines), text=True, check=True)

    stub = f"{TOOLKIT}/lib64/stubs/libcuda.so"
    if os.path.exists(stub):
        exported = subprocess.check_output(["nm", "-D", stub], text=True).split()
        missing = [name for name, _ in functions if re.match("cu[A-Z]", name)
                   and name not in exported]
        assert not missing, missing


main()
