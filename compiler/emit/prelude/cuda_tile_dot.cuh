// `dot` on any GPU. A warp has the sum in blocks of 16 by 16, in the layout of mma.sync. An operand
// has an outer axis, which is the rows of the left one or the columns of the right one, and the
// axis k. It is read in steps of 32 bytes of k.

// An operand in shared memory. If `IsAlongK`, its rows there run along k.
template <bool IsAlongK, class Shared> struct kc_shared_operand {
    using T = typename Shared::Element;
    using Tile = Shared;
    static constexpr bool is_along_k = IsAlongK, is_shared = true;
    static constexpr int depth = IsAlongK ? Shared::columns : Shared::rows;
    static constexpr int step_length = 32 / sizeof(T), steps = depth / step_length;
    Shared tile;
    KC_INLINE kc_place place(int layer, int outer, int k)
    {
        return {layer, IsAlongK ? outer : k, IsAlongK ? k : outer};
    }
    // Loads block `block` of this warp's part of `Axis`, as four matrices of 8 by 16 bytes. The
    // right operand's come in pairs along k, and the left one's in pairs along the outer axis.
    template <class Axis, bool IsRight>
    __device__ __forceinline__ void load(unsigned (&to)[4], int layer, int block, int step) const
    {
        const int lane = threadIdx.x % 32;
        const int further = Axis::offset(block * 2 * Axis::run);
        auto first_corner = [&](int matrix) {
            return place(layer, Axis::warp_start() + (IsRight ? matrix / 2 : matrix % 2) * 8,
                         (IsRight ? matrix % 2 : matrix / 2) * step_length / 2);
        };
        const kc_place move = place(0, further, step * step_length);
        if constexpr (IsAlongK || sizeof(T) == 2) {
            constexpr bool has_no_carry =
                IsAlongK || Axis::warps == 1 || (Axis::inner & Axis::inner - 1) == 0;
            kc_load_matrices<!IsAlongK>(
                to, tile.template moved_address<has_no_carry>(
                        first_corner(lane / 8) + kc_place{0, lane % 8, 0}, move));
        } else {
#pragma unroll
            for (int matrix = 0; matrix < 4; matrix++) {
                constexpr int count = 4 / sizeof(T);
                kc_place first = first_corner(matrix) + move;
                T elements[count];
#pragma unroll
                for (int j = 0; j < count; j++)
                    tile.template get<1>(elements + j, {layer, first.row + lane % 4 * count + j,
                                                        first.column + lane / 4});
                to[matrix] = kc_pack(elements);
            }
        }
    }
    // Loads `Depth` values of k for each of this thread's coordinates on `Axis`.
    template <class Axis, int Depth>
    __device__ __forceinline__ void gather(T (&to)[Axis::count][Depth], int layer, int k) const
    {
#pragma unroll
        for (int i = 0; i < Axis::count; i += IsAlongK ? 1 : Axis::run) {
            if constexpr (IsAlongK) {
                tile.template get<Depth>(to[i], place(layer, Axis::at(i), k));
            } else {
#pragma unroll
                for (int d = 0; d < Depth; d++) {
                    T run[Axis::run];
                    tile.template get<Axis::run>(run, place(layer, Axis::at(i), k + d));
#pragma unroll
                    for (int j = 0; j < Axis::run; j++)
                        to[i + j][d] = run[j];
                }
            }
        }
    }
};

template <class Shared> KC_INLINE kc_shared_operand<true, Shared> kc_along_k(Shared tile)
{
    return {tile};
}

template <class Shared> KC_INLINE kc_shared_operand<false, Shared> kc_across_k(Shared tile)
{
    return {tile};
}

// A left operand of 16-bit floats in the layout of a sum, with whole rows in each warp.
template <class Layout> struct kc_register_operand {
    static constexpr bool is_shared = false;
    static constexpr int steps = Layout::columns::count / 4;
    unsigned words[Layout::count / 2];
    template <class Axis, bool IsRight>
    __device__ __forceinline__ void load(unsigned (&to)[4], int, int block, int step) const
    {
#pragma unroll
        for (int matrix = 0; matrix < 4; matrix++)
            to[matrix] = words[(2 * block + matrix % 2) * 2 * steps + 2 * step + matrix / 2];
    }
};

template <class Layout, class T>
KC_INLINE kc_register_operand<Layout> kc_in_registers(const T (&tile)[Layout::count])
{
    kc_register_operand<Layout> operand;
#pragma unroll
    for (int i = 0; i < Layout::count / 2; i++)
        operand.words[i] = kc_pack(tile, i);
    return operand;
}

// Blocks of the right operand that a pipeline's dot reads at once. More would take too many
// registers.
constexpr int kc_held_blocks = 4;
constexpr int kc_most_unrolled_steps = 8;

// An operand in a pipeline's slot. In the quick pass, the blocks that a trip multiplies first are
// read in the trip before, beside its last products. It is a guest of the dot that ends a trip.
template <class Layout, class Axis, bool IsRight, class Operand, class Pipeline>
struct kc_early_operand {
    static constexpr bool is_shared = true;
    static constexpr int steps = Operand::steps, blocks = Axis::count / (2 * Axis::run);
    // Unless the dot's loops are all unrolled, it cannot tell its first blocks from the others.
    static constexpr bool can_tell = Layout::layers::count == 1 && steps <= kc_most_unrolled_steps;
    static constexpr int most = IsRight ? kc_held_blocks : blocks;
    static constexpr int count = can_tell * (blocks < most ? blocks : most);
    const Pipeline &pipeline;
    unsigned start;
    Operand operand;
    unsigned words[count + !count][4];
    __device__ __forceinline__ const kc_early_operand &in(unsigned slot)
    {
        operand.tile.start = slot + start;
        return *this;
    }
    template <class, bool>
    __device__ __forceinline__ void load(unsigned (&to)[4], int layer, int block, int step) const
    {
        if (pipeline.is_quick && step == 0 && block < count) {
#pragma unroll
            for (int matrix = 0; matrix < 4; matrix++)
                to[matrix] = words[block][matrix];
        } else {
            operand.template load<Axis, IsRight>(to, layer, block, step);
        }
    }
    __device__ __forceinline__ void read_next()
    {
        const Operand next = {{pipeline.reading + start}};
#pragma unroll
        for (int block = 0; block < count; block++)
            next.template load<Axis, IsRight>(words[block], Layout::layers::at(0), block, 0);
    }
    __device__ __forceinline__ void start_part(int, int) const
    {
    }
    __device__ __forceinline__ void after_reads()
    {
        if (pipeline.is_quick)
            read_next();
    }
};

template <class Layout, class Axis, bool IsRight, class Pipeline, class Operand>
KC_INLINE auto kc_read_early(const Pipeline &pipeline, Operand operand)
{
    kc_early_operand<Layout, Axis, IsRight, Operand, Pipeline> early = {pipeline,
                                                                        operand.tile.start};
    if (pipeline.stages == 3)
        early.read_next();
    return early;
}

template <kc_format Format> KC_INLINE unsigned kc_as_multiplied(unsigned word, int half)
{
    return Format >= kc_format::e4m3   ? kc_widen_fp8<Format>(word, half)
           : Format == kc_format::tf32 ? kc_round_tf32(word)
                                       : word;
}

// Adds the products of the left operand's blocks and one of the right's to a column of blocks of
// the sum, whose rows are `Pitch` apart. It goes down and then up again, so that each instruction
// can reuse an operand of the last.
template <kc_format A, kc_format B, int Pitch, int Blocks, class T>
KC_INLINE void kc_multiply_blocks(T *sum, const unsigned (&a)[Blocks][4], const unsigned (&b)[4])
{
    // 8-bit floats go as f16, in two halves. Both operands take k in the same changed order.
    constexpr bool is_fp8 = A >= kc_format::e4m3;
#pragma unroll
    for (int half = 0; half < (is_fp8 ? 2 : 1); half++) {
#pragma unroll
        for (int turn = 0; turn < 2 * Blocks; turn++) {
            const int i = turn < Blocks ? turn : 2 * Blocks - 1 - turn, j = turn / Blocks * 2;
            unsigned left[4];
#pragma unroll
            for (int word = 0; word < 4; word++)
                left[word] = kc_as_multiplied<A>(a[i][word], half);
            kc_mma<is_fp8 ? kc_format::f16 : A, is_fp8 ? kc_format::f16 : B>(
                sum + 2 * i * Pitch + j, sum + (2 * i + 1) * Pitch + j, left,
                kc_as_multiplied<B>(b[j], half), kc_as_multiplied<B>(b[j + 1], half));
        }
    }
}

// On tensor cores. Each of the `guests` starts a part of its work between the steps, and is told
// when the operands have all been read. The last products come after that, and hide a barrier.
template <class Layout, kc_format A, kc_format B, class T, class Left, class Right, class... Guests>
KC_INLINE void kc_tile_dot(T (&sum)[Layout::count], const Left &left, const Right &right,
                           Guests &...guests)
{
    using Rows = typename Layout::rows;
    using Columns = typename Layout::columns;
    constexpr int steps = Left::steps;
    constexpr int unrolled = Left::is_shared && steps > kc_most_unrolled_steps ? 4 : steps;
    constexpr int layers = Layout::layers::count, blocks = Columns::count / 4;
    constexpr int held = sizeof...(Guests) ? kc_held_blocks : 1;
    if constexpr (steps == 1)
        (guests.start_part(0, 1), ...);
#pragma unroll
    for (int l = 0; l < layers; l++) {
        const int layer = Layout::layers::at(l);
#pragma unroll unrolled
        for (int step = 0; step < steps; step++) {
            unsigned a[Rows::count / 2][4], b[held][4];
#pragma unroll
            for (int i = 0; i < Rows::count / 2; i++)
                left.template load<Rows, false>(a[i], layer, i, step);
#pragma unroll
            for (int j = 0; j < blocks; j++) {
#pragma unroll
                for (int h = 0; h < held; h++)
                    if (j % held == 0 && j + h < blocks)
                        right.template load<Columns, true>(b[h], layer, j + h, step);
                if (l == layers - 1 && step == steps - 1 && j == (blocks - 1) / held * held)
                    (guests.after_reads(), ...);
                kc_multiply_blocks<A, B, Columns::count>(
                    sum + l * Rows::count * Columns::count + 4 * j, a, b[j % held]);
            }
            if (l == 0 && step < steps - 1)
                (guests.start_part(step, steps - 1), ...);
        }
    }
}

// In the sum's own type, with all its bits.
template <class Layout, class T, class Left, class Right>
KC_INLINE void kc_tile_exact_dot(T (&sum)[Layout::count], const Left &left, const Right &right)
{
    using Rows = typename Layout::rows;
    using Columns = typename Layout::columns;
    constexpr int depth = (Rows::count + Columns::count > 16 ? 8 : 16) / sizeof(T);
#pragma unroll
    for (int l = 0; l < Layout::layers::count; l++) {
#pragma unroll 2
        for (int k = 0; k < Left::depth; k += depth) {
            T a[Rows::count][depth], b[Columns::count][depth];
            left.template gather<Rows>(a, Layout::layers::at(l), k);
            right.template gather<Columns>(b, Layout::layers::at(l), k);
#pragma unroll
            for (int d = 0; d < depth; d++) {
#pragma unroll
                for (int e = 0; e < Rows::count * Columns::count; e++)
                    sum[l * Rows::count * Columns::count + e] +=
                        a[e / Columns::count][d] * b[e % Columns::count][d];
            }
        }
    }
}
