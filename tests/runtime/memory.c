// Pinned, unified and pooled memory, and memory and streams that the program owns.
#include "check.h"
#include "kernels.h"

#include <kc_cuda.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum { N = 5000 };

static void fill(int *host, int value)
{
    for (int i = 0; i < N; i++)
        host[i] = value;
}

static void check_shared(kc_slice(int) shared)
{
    CHECK((uintptr_t)kc_host(shared) % 256 == 0 && kc_host(shared)[N - 1] == 0);
    kc_slice(int) x = kc_alloc(int, N);
    kc_stream first = kc_stream_new(), second = kc_stream_new();
    fill(kc_host(shared), 3);
    ON(first, kc_copy(x, shared));
    ON(second, increase(x, 1));
    ON(first, kc_copy(shared, x));
    ON(second, increase(shared, 1)); // a kernel may use it in place
    ON(NULL, KC_OK);
    CHECK(kc_host(kc_sub(shared, N - 1, 1))[0] == 5 && holds_only(shared, 5));
    ON(first, kc_copy(x, shared));
    fill(kc_host(shared), 9); // only once the copy has read it
    CHECK(holds_only(x, 5) && kc_zero(shared) == KC_OK && kc_host(shared)[7] == 0);

    launch_fault(kc_at(shared, 0), 61);
    CHECK_FAULT(kc_host(shared), 61);
    CHECK(kc_copy(shared, x) == KC_OK && kc_free(shared) == KC_OK && kc_sync() == KC_OK);
    CHECK_FAILS(kc_host(shared), KC_ERROR_SLICE, "kc_host: the slice was freed");
    CHECK_FAILS(kc_host(x), KC_ERROR_SLICE, "neither pinned nor unified");
}

static void test_pinned(void)
{
    check_shared(kc_alloc_pinned(int, N));
    CHECK(kc_free(kc_alloc_pinned(int, 0)) == KC_OK);
    if (find_double() || !is_on_gpu()) // a real driver might try
        CHECK_FAILS(kc_alloc_pinned(char, 1L << 48), KC_ERROR_OUT_OF_MEMORY,
                    "bytes of pinned memory");
    CHECK(!find_double() || find_double()->live_pinned == 0);
}

static void test_unified(void)
{
    kc_slice(int) unified = kc_alloc_unified(int, N);
    CHECK(kc_prefetch(unified) == KC_OK && kc_prefetch(kc_sub(unified, 0, 0)) == KC_OK);
    check_shared(unified);
    CHECK_FAILS(kc_prefetch(kc_alloc(int, 1)), KC_ERROR_SLICE, "is not unified");
    CHECK_FAILS(kc_prefetch(kc_alloc_pinned(int, 1)), KC_ERROR_SLICE, "is not unified");
}

static void test_pin(void)
{
    static _Alignas(256) int host[N];
    kc_slice(int) pinned = kc_pin(int, host, N);
    CHECK(kc_host(pinned) == host);
    CHECK_FAILS(kc_pin(int, host + 9, 1), KC_ERROR_OVERLAP, "another slice already covers");
    CHECK(kc_upload(pinned, host, N) == KC_OK && kc_download(pinned, host, N) == KC_OK);
    CHECK(kc_upload(kc_sub(pinned, 0, 9), host + 9, 9) == KC_OK);
    CHECK_FAILS(kc_upload(kc_sub(pinned, 0, 9), host + 8, 9), KC_ERROR_OVERLAP, "the host's array");
    CHECK_FAILS(kc_download(kc_every(pinned, 0, 2), host, N / 2), KC_ERROR_OVERLAP, "overlaps");
    check_shared(pinned);
    CHECK(host[N - 1] == 5); // the copy that was queued last ended before the free
    CHECK(kc_free(kc_pin(int, host + 9, 1)) == KC_OK);
    CHECK_FAILS(kc_pin(int, (int *)NULL, 1), KC_ERROR_ARGUMENT, "the pointer is null");
}

static void test_copies_do_not_wait(void)
{
    FakeCuda *fake = find_double();
    if (!fake)
        exit(SKIPPED);
    kc_slice(int) pinned = kc_alloc_pinned(int, 2, N), x = kc_alloc(int, 2, N);
    long waits = fake->waits;
    for (int i = 0; i < 2; i++) {
        ON(kc_stream_new(), kc_copy(kc_at(x, i), kc_at(pinned, i)));
        CHECK(increase(kc_at(x, i), 1) == KC_OK && kc_copy(kc_at(pinned, i), kc_at(x, i)) == KC_OK);
    }
    CHECK(fake->waits == waits);
    const int *first = kc_host(kc_at(pinned, 0));
    CHECK(fake->waits == waits + 1 && first[0] == 1 && first[N] == 0);
}

static void test_pool(void)
{
    FakeCuda *fake = find_double();
    kc_stream first = kc_stream_new(), second = kc_stream_new();
    kc_slice(int) total = kc_alloc(int, N);
    ON(first, kc_pool_limit(1 << 20));
    kc_slice(int) x = kc_alloc(int, N);
    const int *address = kc_const_address(x);
    long waits = fake ? fake->waits : 0;
    for (int i = 0; i < 10; i++) { // the next owner finds zeros, and harms no work of the last
        ON(second, increase(x, 1) | add(total, x, total));
        ON(first, kc_free(x));
        x = kc_alloc(int, N);
        CHECK(kc_const_address(x) == address);
    }
    CHECK((!fake || fake->waits == waits) && holds_only(total, 10));

    ON(second, increase(x, 7));
    ON(first, kc_free(x));
    CHECK(kc_device_describe().pooled_bytes == N * sizeof(int));
    ON(second, KC_OK);
    kc_slice(int) fresh = kc_alloc(int, N); // it would have to wait for the other stream
    CHECK(kc_const_address(fresh) != address && kc_stream_sync(first) == KC_OK);
    int host[N - 1] = {0};
    x = kc_from(int, host, N - 1);
    CHECK(kc_const_address(x) == address && holds_only(x, 0));

    CHECK(kc_free(x) == KC_OK && kc_free(kc_alloc(int, 1 << 20)) == KC_OK);
    CHECK(kc_device_describe().pooled_bytes == N * sizeof(int));
    CHECK(kc_pool_limit(0) == KC_OK && kc_free(fresh) == KC_OK);
    CHECK(kc_device_describe().pooled_bytes == 0 && (!fake || fake->live_allocations == 1));
    CHECK_FAILS(kc_pool_limit(-1), KC_ERROR_ARGUMENT, "negative");
}

// A GPU has a pool without being asked. A full one makes room for what was freed last.
static void test_pool_turnover(void)
{
    CHECK(kc_free(kc_alloc(char, 1000)) == KC_OK);
    CHECK(kc_device_describe().pooled_bytes == (is_on_gpu() ? 1000 : 0));
    CHECK(kc_pool_limit(10000) == KC_OK && kc_free(kc_alloc(char, 6000)) == KC_OK);
    CHECK(kc_free(kc_alloc(char, 8000)) == KC_OK && kc_device_describe().pooled_bytes == 8000);
    CHECK(kc_len(kc_alloc(char, 4000)) > 0 && kc_device_describe().pooled_bytes == 8000);
    CHECK(kc_len(kc_alloc(char, 7500)) > 0 && kc_device_describe().pooled_bytes == 0);

    kc_stream freeing = kc_stream_new(); // it is never waited for, so no other can have its blocks
    CHECK(kc_pool_limit(1 << 20) == KC_OK);
    for (int i = 0; i < 1100; i++) {
        ON(NULL, KC_OK);
        kc_slice(char) x = kc_alloc(char, 1);
        ON(freeing, kc_free(x));
    }
    CHECK(kc_device_describe().pooled_bytes == 1024);
}

static void test_pool_sizes(void)
{
    CHECK(kc_pool_limit(1 << 26) == KC_OK);
    for (long count = 1; count < 300000; count += 1 + count / 23) {
        kc_slice(int) x = kc_alloc(int, count);
        CHECK(holds_only(x, 0) && increase(kc_at(x, count - 1), 1) == KC_OK && kc_free(x) == KC_OK);
    }
}

static void test_scratch_goes_with_stream(void)
{
    enum { LONG = 40000 }; // more than the first scratch memory holds
    kc_slice(int) x = kc_alloc(int, LONG), total = kc_alloc(int, 1);
    FakeCuda *fake = find_double();
    long allocations = fake ? fake->live_allocations : 0;
    CHECK(increase(x, 1) == KC_OK);
    for (int round = 1; round <= 2; round++) {
        kc_stream stream = kc_stream_new();
        ON(stream, sum_squares(x, total));
        CHECK(kc_stream_free(stream) == KC_OK && holds_only(total, round * LONG));
        CHECK(!fake || fake->live_allocations == allocations);
    }
}

static void *allocate_elsewhere(size_t bytes)
{
    int (*allocate)(void **, size_t) = driver_function("cuMemAlloc_v2");
    if (!allocate)
        return aligned_alloc(256, bytes);
    void *address = NULL;
    kc_cuda_stream();
    CHECK(allocate(&address, bytes) == 0);
    return address;
}

static void test_wrap(void)
{
    static int *address;
    address = allocate_elsewhere(4096);
    kc_slice(int) x = kc_wrap(int, address + 1, 3, 100), y = kc_alloc(int, 300);
    CHECK(kc_address(x) == address + 1 && kc_address(kc_none(int)) == NULL);
    CHECK(kc_zero(x) == KC_OK && increase(x, 4) == KC_OK && kc_copy(y, x) == KC_OK);
    CHECK_FAILS(kc_cast(kc_int2, x), KC_ERROR_TYPE, "aligned to 8");
    CHECK_FAILS(kc_wrap(int, address + 300, 1), KC_ERROR_OVERLAP, "another slice");
    CHECK_FAILS(kc_wrap(int, kc_address(y), 1), KC_ERROR_OVERLAP, "another slice");
    CHECK_FAILS(kc_wrap(int, (void *)((char *)address + 2001), 1), KC_ERROR_TYPE, "aligned to 4");
    CHECK(kc_free(x) == KC_OK && holds_only(y, 4) && holds_only(kc_wrap(int, address + 1, 300), 4));
    if (!is_on_gpu())
        return;
    int host[4];
    CHECK(kc_free(y) == KC_OK); // it may lie right after the other
    CHECK_FAILS(kc_wrap(int, host, 4), KC_ERROR_ARGUMENT, "for host memory, call kc_pin");
    CHECK_FAILS(kc_wrap(int, address + 1000, 25), KC_ERROR_SHAPE, "its memory ends after 96");
    if (!find_double())
        return;
    find_double()->reserved_bytes = 1 << 20;
    CHECK_FAILS(kc_wrap(int, address + 1000, 25), KC_ERROR_SHAPE, "the last of them is not mapped");
}

static void test_foreign_streams(void)
{
    if (!is_on_gpu()) {
        CHECK_FAILS(kc_cuda_stream(), KC_ERROR_UNSUPPORTED, "needs a GPU");
        CHECK_FAILS(kc_cuda_wrap_stream(NULL), KC_ERROR_UNSUPPORTED, "needs a GPU");
        return;
    }
    int (*create)(struct CUstream_st **, unsigned) = driver_function("cuStreamCreate");
    int (*destroy)(void *) = driver_function("cuStreamDestroy_v2");
    int (*set)(void *, unsigned char, size_t, void *) = driver_function("cuMemsetD8Async");
    kc_slice(int) x = kc_alloc(int, N);
    CHECK(kc_pool_limit(1 << 20) == KC_OK);
    for (int round = 0; round < 3; round++) {
        struct CUstream_st *raw = NULL; // the last is CUDA's legacy stream
        CHECK(kc_cuda_stream() && (round == 2 || create(&raw, 1) == 0));
        kc_stream wrapped = kc_cuda_wrap_stream(raw);
        ON(NULL, increase(x, 1));
        ON(wrapped, KC_OK);
        CHECK(kc_cuda_stream() == raw && set(kc_address(x), 1, N * sizeof(int), raw) == 0);
        CHECK(kc_free(kc_alloc(int, N)) == KC_OK);
        ON(NULL, increase(x, 1));
        CHECK(holds_only(x, 0x01010102) && kc_stream_free(wrapped) == KC_OK);
        CHECK((!raw || destroy(raw) == 0) && kc_pool_limit(0) == KC_OK);
    }
    CHECK_FAILS(kc_cuda_wrap_stream((struct CUstream_st *)2), KC_ERROR_ARGUMENT, "PER_THREAD");

    CHECK(kc_graph_begin() == KC_OK); // the program's own calls are captured too
    CHECK(set(kc_address(x), 0, N * sizeof(int), kc_cuda_stream()) == 0 && increase(x, 2) == KC_OK);
    kc_graph graph = kc_graph_end();
    CHECK(holds_only(x, 0x01010102) && kc_graph_launch(graph) == KC_OK && holds_only(x, 2));

    int (*synchronize)(void *) = driver_function("cuStreamSynchronize");
    CHECK(kc_graph_begin() == KC_OK && synchronize(kc_cuda_stream()) == 900);
    CHECK_FAILS(kc_graph_end(), KC_ERROR_DEVICE, "cuStreamEndCapture failed with CUDA error 901");
    CHECK(kc_graph_begin() == KC_OK && increase(x, 1) == KC_OK);
    CHECK(kc_graph_launch(kc_graph_end()) == KC_OK && holds_only(x, 3));
}

static bool is_mapped(const void *address)
{
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    return msync((void *)((uintptr_t)address / page * page), page, MS_ASYNC) == 0;
}

// The CPU staggers large slices within their mappings.
static void test_large_slices(void)
{
    enum { COUNT = 20, LENGTH = 1 << 16 };
    if (is_on_gpu())
        exit(SKIPPED);
    CHECK(kc_pool_limit(0) == KC_OK);
    kc_slice(int) slices[COUNT];
    const int *starts[COUNT];
    for (int i = 0; i < COUNT; i++) {
        starts[i] = kc_const_address(slices[i] = kc_alloc(int, LENGTH));
        CHECK((uintptr_t)starts[i] % 256 == 0 && increase(slices[i], i) == KC_OK);
        CHECK(i == 0 || (uintptr_t)starts[i] % 4096 != (uintptr_t)starts[i - 1] % 4096);
    }
    for (int i = 0; i < COUNT; i++) {
        CHECK(holds_only(slices[i], i) && kc_free(slices[i]) == KC_OK && kc_sync() == KC_OK);
        CHECK(!is_mapped(starts[i]) && !is_mapped(starts[i] + LENGTH - 1));
    }
}

int main(void)
{
    start_on_device();
    RUN(test_pinned);
    RUN(test_unified);
    RUN(test_pin);
    RUN(test_copies_do_not_wait);
    RUN(test_pool);
    RUN(test_pool_turnover);
    RUN(test_pool_sizes);
    RUN(test_scratch_goes_with_stream);
    RUN(test_large_slices);
    RUN(test_wrap);
    RUN(test_foreign_streams);
    return status_of_tests();
}
