// The instructions that tile kernels use and CUDA C has no name for, one to a function. Addresses
// in shared memory have 32 bits. Where an old GPU lacks an instruction, its function does the same
// slowly.

// Waits for the threads that compute, which are the block's first.
template <int Threads> KC_INLINE void kc_tile_sync()
{
    if constexpr (Threads == 32)
        __syncwarp();
    else
        asm volatile("bar.sync 0, %0;" ::"n"(Threads) : "memory");
}

// Hides how the value was made. The compiler would otherwise work it out again in each trip of a
// loop, or mix in the constants that an instruction can add for nothing.
template <class T> KC_INLINE T kc_opaque(T value)
{
    if constexpr (sizeof(T) == 8)
        asm volatile("" : "+l"(value));
    else
        asm volatile("" : "+r"(value));
    return value;
}

// The same for ptxas too, which sees through an empty asm. All lanes must call it.
KC_INLINE unsigned kc_pinned(unsigned value)
{
    return __shfl_sync(~0U, value, threadIdx.x);
}

// Numbers

// Results below 2^-126 are 0.
KC_INLINE float kc_tile_exp2f(float x)
{
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

KC_INLINE float kc_tile_expf(float x)
{
    return kc_tile_exp2f(x * 1.44269504f);
}

// It has no branch, unlike `/`, and quotients with one divisor share its reciprocal. It is rarely
// off by a last bit, except near the ends of the range.
KC_INLINE float kc_tile_divide(float dividend, float divisor)
{
    float scale = fabsf(divisor) < 0x1p-64f ? 0x1p64f : fabsf(divisor) > 0x1p64f ? 0x1p-64f : 1;
    float scaled = __fmul_rn(divisor, scale), reciprocal;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(scaled));
    float rough = __fmul_rn(dividend, reciprocal);
    float exact = fmaf(fmaf(-scaled, rough, dividend), reciprocal, rough);
    return __fmul_rn(exact < rough || exact > rough ? exact : rough, scale);
}

// Rounds two floats at once.
template <class T> KC_INLINE unsigned kc_round_pair(float low, float high);
template <> __device__ __forceinline__ unsigned kc_round_pair<kc_f16>(float low, float high)
{
    unsigned pair;
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
#else
    pair = kc_f32_to_f16(low).bits | (unsigned)kc_f32_to_f16(high).bits << 16;
#endif
    return pair;
}
template <> __device__ __forceinline__ unsigned kc_round_pair<kc_bf16>(float low, float high)
{
    unsigned pair;
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
#else
    pair = kc_f32_to_bf16(low).bits | (unsigned)kc_f32_to_bf16(high).bits << 16;
#endif
    return pair;
}

// Arrays

KC_INLINE void kc_load_piece(unsigned *words, unsigned long address)
{
    asm volatile("ld.global.v4.b32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "l"(address)
                 : "memory");
}

// Adds aligned neighbours, each of them atomically, as `add` does for one.
template <int Length, class T, class Add>
KC_INLINE void kc_add_piece(T *place, const T *values, Add add)
{
#pragma unroll
    for (int i = 0; i < Length; i++)
        add(place + i, values[i]);
}

#if __CUDA_ARCH__ >= 900
template <int Length, class Add> KC_INLINE void kc_add_piece(float *place, const float *values, Add)
{
    if constexpr (Length == 4)
        asm volatile("red.global.add.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(place), "f"(values[0]),
                     "f"(values[1]), "f"(values[2]), "f"(values[3])
                     : "memory");
    else
        asm volatile("red.global.add.v2.f32 [%0], {%1, %2};" ::"l"(place), "f"(values[0]),
                     "f"(values[1])
                     : "memory");
}
#endif

// Copies to shared memory that run beside the thread

// Copies 16 bytes, or zeroes them without reading.
KC_INLINE void kc_copy_async(unsigned to, const void *from, bool is_there)
{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
                 "r"(is_there ? 16 : 0)
                 : "memory");
#else
    *(uint4 *)__cvta_shared_to_generic(to) = is_there ? *(const uint4 *)from : uint4{};
#endif
}

// The same under a condition, but with no branch.
KC_INLINE void kc_copy_async_if(bool is_wanted, unsigned to, const void *from, bool is_there)
{
#if __CUDA_ARCH__ >= 800
    asm volatile("{\n.reg .pred wanted;\nsetp.ne.b32 wanted, %3, 0;\n"
                 "@wanted cp.async.cg.shared.global [%0], [%1], 16, %2;\n}" ::"r"(to),
                 "l"(from), "r"(is_there ? 16 : 0), "r"((int)is_wanted)
                 : "memory");
#else
    if (is_wanted)
        kc_copy_async(to, from, is_there);
#endif
}

KC_INLINE void kc_commit_copies()
{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits for all of this thread's groups but the last `Pending`.
template <int Pending> KC_INLINE void kc_await_copies()
{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
#endif
}

// A warp's matrices

// Loads four matrices of 8 rows of 16 bytes. Each lane names one row.
template <bool IsTransposed> KC_INLINE void kc_load_matrices(unsigned (&to)[4], unsigned row)
{
    if constexpr (IsTransposed)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                     : "r"(row)
                     : "memory");
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                     : "r"(row)
                     : "memory");
}

// How tensor cores read an operand.
enum class kc_format { f16, bf16, tf32, s8, u8, e4m3, e5m2 };

// Element `i` of a word.
template <kc_format Format> KC_INLINE auto kc_word_element(unsigned word, int i)
{
    if constexpr (Format == kc_format::f16)
        return kc_f16_to_f32({(unsigned short)(word >> 16 * i)});
    else if constexpr (Format == kc_format::bf16)
        return kc_bf16_to_f32({(unsigned short)(word >> 16 * i)});
    else if constexpr (Format == kc_format::tf32)
        return __uint_as_float(word);
    else if constexpr (Format == kc_format::s8)
        return (int)(signed char)(word >> 8 * i);
    else
        return (int)(unsigned char)(word >> 8 * i);
}

// One lane's part of a sum of 16 by 8: two columns of a row, and of the row 8 below.
template <class T> struct kc_quad {
    T upper[2], lower[2];
};

template <kc_format A, kc_format B, class T>
__device__ __noinline__ kc_quad<T> kc_mma_by_shuffles(kc_quad<T> sum, uint4 a, uint2 b)
{
    constexpr int per_word = A == kc_format::tf32 ? 1 : A <= kc_format::bf16 ? 2 : 4;
    const int lane = threadIdx.x % 32;
#pragma unroll 1
    for (int k = 0; k < 8; k++) {
        unsigned upper = __shfl_sync(~0U, k < 4 ? a.x : a.z, lane / 4 * 4 + k % 4);
        unsigned lower = __shfl_sync(~0U, k < 4 ? a.y : a.w, lane / 4 * 4 + k % 4);
#pragma unroll
        for (int j = 0; j < 2; j++) {
            unsigned column = __shfl_sync(~0U, k < 4 ? b.x : b.y, lane % 4 * 8 + j * 4 + k % 4);
#pragma unroll
            for (int i = 0; i < per_word; i++) {
                T factor = kc_word_element<B>(column, i);
                sum.upper[j] += kc_word_element<A>(upper, i) * factor;
                sum.lower[j] += kc_word_element<A>(lower, i) * factor;
            }
        }
    }
    return sum;
}

// Adds the product of 16 rows and 8 columns, each of 32 bytes.
template <kc_format A, kc_format B, class T>
KC_INLINE void kc_mma(T *upper, T *lower, const unsigned (&a)[4], unsigned b0, unsigned b1)
{
#if __CUDA_ARCH__ >= 800
#define KC_MMA(kind, letter)                                                               \
    asm volatile("mma.sync.aligned." kind " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}," \
                 " {%0, %1, %2, %3};"                                                      \
                 : letter(upper[0]), letter(upper[1]), letter(lower[0]), letter(lower[1])  \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
    if constexpr (A == kc_format::f16)
        KC_MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f");
    else if constexpr (A == kc_format::bf16)
        KC_MMA("m16n8k16.row.col.f32.bf16.bf16.f32", "+f");
    else if constexpr (A == kc_format::tf32)
        KC_MMA("m16n8k8.row.col.f32.tf32.tf32.f32", "+f");
    else if constexpr (A == kc_format::s8 && B == kc_format::s8)
        KC_MMA("m16n8k32.row.col.s32.s8.s8.s32", "+r");
    else if constexpr (A == kc_format::s8)
        KC_MMA("m16n8k32.row.col.s32.s8.u8.s32", "+r");
    else if constexpr (B == kc_format::s8)
        KC_MMA("m16n8k32.row.col.s32.u8.s8.s32", "+r");
    else
        KC_MMA("m16n8k32.row.col.s32.u8.u8.s32", "+r");
#else
    kc_quad<T> sum = {{upper[0], upper[1]}, {lower[0], lower[1]}};
    sum = kc_mma_by_shuffles<A, B>(sum, {a[0], a[1], a[2], a[3]}, {b0, b1});
    upper[0] = sum.upper[0], upper[1] = sum.upper[1];
    lower[0] = sum.lower[0], lower[1] = sum.lower[1];
#endif
}

// To nearest, with ties away from zero. A NaN must keep a bit of its fraction.
KC_INLINE unsigned kc_round_tf32(unsigned bits)
{
    return (isnan(__uint_as_float(bits)) ? 0x7fc00000 : bits + 0x1000) & 0xffffe000;
}

// Half `half` of a word of 8-bit floats, as two f16, which hold them exactly.
template <kc_format Format> KC_INLINE unsigned kc_widen_fp8(unsigned word, int half)
{
    unsigned pair = __byte_perm(word, 0, half ? 0x3424 : 0x1404);
    if constexpr (Format == kc_format::e4m3) {
#if __CUDA_ARCH__ >= 890
        asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"((unsigned short)(word >> 16 * half)));
#else
        unsigned size = (pair & 0x7f007f00) >> 1, is_nan = (size + 0x00800080) & 0x40004000;
        pair = (pair & 0x80008000) | size | is_nan;
        asm("mul.f16x2 %0, %0, %1;" : "+r"(pair) : "r"(0x5c005c00)); // by 256
#endif
    }
    return pair;
}

// Hopper: barriers in shared memory, whose phase ends when all arrivals and bytes are in

KC_INLINE void kc_barrier_init(unsigned barrier, unsigned arrivals)
{
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals)
                 : "memory");
}

KC_INLINE void kc_barrier_arrive(unsigned barrier)
{
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

// Arrives at the same barrier in a block of the cluster.
KC_INLINE void kc_barrier_arrive_in(unsigned barrier, unsigned block)
{
    asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(barrier) : "r"(block));
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(barrier) : "memory");
}

// Arrives, and makes the phase wait for this many bytes.
KC_INLINE void kc_barrier_expect(unsigned barrier, unsigned bytes)
{
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
                 : "memory");
}

// Waits for the end of the phase with this parity. A new barrier has just ended an odd one.
KC_INLINE void kc_barrier_wait(unsigned barrier, unsigned parity)
{
    asm volatile("{\n"
                 ".reg .pred has_ended;\n"
                 "again:\n"
                 "mbarrier.try_wait.parity.shared::cta.b64 has_ended, [%0], %1;\n"
                 "@!has_ended bra again;\n"
                 "}" ::"r"(barrier),
                 "r"(parity)
                 : "memory");
}

// Orders this thread's accesses to shared memory before those of the copy engine and of wgmma.
KC_INLINE void kc_fence_async()
{
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// Waits until the barriers of every block of the cluster are ready for use. The first fence orders
// all that the other block needs, so the arrival does without one over all of the GPU's memory.
KC_INLINE void kc_publish_barriers(unsigned blocks)
{
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    kc_fence_async();
    __syncthreads();
    if (blocks > 1)
        asm volatile("barrier.cluster.arrive.relaxed.aligned;\nbarrier.cluster.wait.aligned;" ::
                         : "memory");
}

// True in one lane of the warp. The compiler then knows that a branch has a single thread.
KC_INLINE bool kc_is_elected()
{
    unsigned is_elected;
    asm volatile("{\n"
                 ".reg .pred is_elected;\n"
                 "elect.sync _|is_elected, 0xffffffff;\n"
                 "selp.u32 %0, 1, 0, is_elected;\n"
                 "}"
                 : "=r"(is_elected));
    return is_elected;
}

// 1 or 2, in a form by which the compiler divides with a shift.
KC_INLINE unsigned kc_cluster_blocks()
{
    unsigned blocks;
    asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(blocks));
    return 1U << (blocks - 1);
}

// Hopper: the copy engine

struct alignas(64) kc_tensor_map {
    char bytes[128];
};

// Waits until the kernel before has ended, and its stores can be seen.
KC_INLINE void kc_await_last_kernel()
{
    asm volatile("griddepcontrol.wait;" ::: "memory");
}

// Once every block has said so, a kernel that starts early may take the room that they leave.
KC_INLINE void kc_admit_next_kernel()
{
    asm volatile("griddepcontrol.launch_dependents;");
}

KC_INLINE void kc_prefetch_map(const kc_tensor_map &map)
{
    asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

// An instruction on the box at `at`, which lists the last axis first. Its operands start at %5.
#define KC_TENSOR_COPY(before, after, ...)                                    \
    if constexpr (Rank == 1)                                                  \
        KC_TENSOR_COPY_AS("1d" before "{%0}" after, __VA_ARGS__);             \
    else if constexpr (Rank == 2)                                             \
        KC_TENSOR_COPY_AS("2d" before "{%0, %1}" after, __VA_ARGS__);         \
    else if constexpr (Rank == 3)                                             \
        KC_TENSOR_COPY_AS("3d" before "{%0, %1, %2}" after, __VA_ARGS__);     \
    else if constexpr (Rank == 4)                                             \
        KC_TENSOR_COPY_AS("4d" before "{%0, %1, %2, %3}" after, __VA_ARGS__); \
    else                                                                      \
        KC_TENSOR_COPY_AS("5d" before "{%0, %1, %2, %3, %4}" after, __VA_ARGS__)
#define KC_TENSOR_COPY_AS(text, ...)                                                            \
    asm volatile("cp.async.bulk.tensor." text ::"r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), \
                 "r"(at[4]), __VA_ARGS__                                                        \
                 : "memory")

template <int Rank>
KC_INLINE void kc_load_box(unsigned to, const kc_tensor_map &map, const int (&at)[5],
                           unsigned barrier)
{
    KC_TENSOR_COPY(".shared::cluster.global.mbarrier::complete_tx::bytes [%5], [%6, ", "], [%7];",
                   "r"(to), "l"(&map), "r"(barrier));
}

// The same, into both blocks of a cluster of two.
template <int Rank>
KC_INLINE void kc_load_box_twice(unsigned to, const kc_tensor_map &map, const int (&at)[5],
                                 unsigned barrier)
{
    KC_TENSOR_COPY(
        ".shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%5], [%6, ",
        "], [%7], %8;", "r"(to), "l"(&map), "r"(barrier), "h"((unsigned short)3));
}

// Each store is a group of its own.
template <int Rank>
KC_INLINE void kc_store_box(const kc_tensor_map &map, const int (&at)[5], unsigned from)
{
    KC_TENSOR_COPY(".global.shared::cta.bulk_group [%5, ", "], [%6];", "l"(&map), "r"(from));
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

// Waits until all of this thread's stores but the last `Pending` have read their boxes.
template <int Pending> KC_INLINE void kc_await_box_reads()
{
    asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
}

// Hopper: warpgroups. The compiler prints each form of wgmma itself, since its operands vary.

template <int Count> KC_INLINE void kc_shrink_registers()
{
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
}

template <int Count> KC_INLINE void kc_grow_registers()
{
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
}

// Two warpgroups take turns by barriers 1 and 2. Each waits at its own for the other to arrive.
KC_INLINE void kc_take_turn(unsigned warp)
{
    asm volatile("bar.sync %0, 256;" ::"r"(1 + warp / 4) : "memory");
}

KC_INLINE void kc_end_turn(unsigned warp)
{
    asm volatile("bar.arrive %0, 256;" ::"r"(2 - warp / 4) : "memory");
}

KC_INLINE void kc_wgmma_fence()
{
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

KC_INLINE void kc_wgmma_commit()
{
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int Pending> KC_INLINE void kc_wgmma_wait()
{
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

// Keeps the compiler from moving a use or a change of these registers past this point.
template <class T, int Count> KC_INLINE void kc_anchor(T (&values)[Count])
{
#pragma unroll
    for (int i = 0; i < Count; i++) {
        if constexpr ((T)0.5 != 0)
            asm volatile("" : "+f"(values[i])::"memory");
        else
            asm volatile("" : "+r"(values[i])::"memory");
    }
}
