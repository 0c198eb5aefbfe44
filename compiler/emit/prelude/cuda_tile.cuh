// Tiles on a GPU: which thread has which elements, and how they move between arrays and registers.
// Every tile has three axes here, the first ones of length 1 if it has fewer.

// Tasks

KC_INLINE size_t kc_block_number(const kc_launch_info &info)
{
    return (size_t)(info.origin[1] + blockIdx.y) * gridDim.x + blockIdx.x;
}

// Divides `rest`, and returns the remainder.
template <class T> KC_INLINE T kc_take_index(T &rest, T range)
{
    T index = rest % range;
    rest /= range;
    return index;
}

// Finds two indices, going down `height` rows before going right, so that the blocks which run at
// one time share rows and columns of their inputs.
template <class T>
KC_INLINE void kc_find_indices(T within, T rows, T columns, T height, T &row, T &column)
{
    T first = within / (columns * height) * height;
    column = within - first * columns;
    row = first + kc_take_index(column, min(height, rows - first));
}

// Layouts

struct kc_place {
    int layer, row, column;
    __device__ __forceinline__ kc_place operator+(kc_place other) const
    {
        return {layer + other.layer, row + other.row, column + other.column};
    }
};

// How threads share an axis. From the lowest, the digits of a coordinate are: `Run` elements of a
// thread, `Lanes` threads that are `LaneStep` apart, `Inner` elements, `Warps` threads that are
// `WarpStep` apart, and `Outer` elements. Coordinates from `Length` on are filler.
template <int Length, int Run = 1, int Lanes = 1, int LaneStep = 1, int Inner = 1, int Warps = 1,
          int WarpStep = 32, int Outer = 1>
struct kc_axis {
    static constexpr int length = Length, run = Run, lanes = Lanes, lane_step = LaneStep;
    static constexpr int inner = Inner, warps = Warps, warp_step = WarpStep, outer = Outer;
    static constexpr int count = Run * Inner * Outer, warp_length = Run * Lanes * Inner;
    static constexpr int lane_mask = (Lanes - 1) * LaneStep, warp_mask = (Warps - 1) * WarpStep;
    KC_INLINE int warp_start(unsigned thread = threadIdx.x)
    {
        return thread / WarpStep % Warps * warp_length;
    }
    KC_INLINE int offset(int i)
    {
        return i % Run + i / Run % Inner * Run * Lanes + i / (Run * Inner) * warp_length * Warps;
    }
    KC_INLINE int at(int i)
    {
        return warp_start() + threadIdx.x / LaneStep % Lanes * Run + offset(i);
    }
    KC_INLINE bool is_real(int i)
    {
        return count * Lanes * Warps == Length || at(i) < Length;
    }
};

// A thread keeps its `count` elements in row-major order. Threads that differ only in bits which no
// axis uses have the same elements, and the first of them owns those.
template <int Threads, class Layers, class Rows, class Columns> struct kc_layout {
    using layers = Layers;
    using rows = Rows;
    using columns = Columns;
    static constexpr int threads = Threads, count = Layers::count * Rows::count * Columns::count;
    KC_INLINE kc_place split(int e)
    {
        return {e / Columns::count / Rows::count, e / Columns::count % Rows::count,
                e % Columns::count};
    }
    KC_INLINE kc_place place(int e)
    {
        kc_place i = split(e);
        return {Layers::at(i.layer), Rows::at(i.row), Columns::at(i.column)};
    }
    // From this thread's first element, which is the same for all threads.
    KC_INLINE kc_place offset(int e)
    {
        kc_place i = split(e);
        return {Layers::offset(i.layer), Rows::offset(i.row), Columns::offset(i.column)};
    }
    KC_INLINE bool is_real(int e)
    {
        kc_place i = split(e);
        return Layers::is_real(i.layer) && Rows::is_real(i.row) && Columns::is_real(i.column);
    }
    KC_INLINE bool is_owner()
    {
        constexpr int used = Layers::lane_mask | Layers::warp_mask | Rows::lane_mask |
                             Rows::warp_mask | Columns::lane_mask | Columns::warp_mask;
        return (threadIdx.x & (Threads - 1) & ~used) == 0;
    }
};

// Pieces: neighbours in a row that move in one access

// Their number: 1, or enough to fill whole words.
template <class T, int Run>
constexpr int kc_piece_length = Run * sizeof(T) < 4    ? 1
                                : Run * sizeof(T) < 16 ? Run
                                                       : 16 / sizeof(T);

// The word at `i` of the elements that start at `first`.
template <class T> KC_INLINE unsigned kc_pack(const T *first, int i = 0)
{
    using Bits = typename kc_unsigned<sizeof(T)>::Type;
    if constexpr (sizeof(T) > 4)
        return kc_same_bits<Bits>(first[i / 2]) >> i % 2 * 32;
    constexpr int count = sizeof(T) < 4 ? 4 / sizeof(T) : 1;
    unsigned word = 0;
#pragma unroll
    for (int j = 0; j < count; j++)
        word |= (unsigned)kc_same_bits<Bits>(first[i * count + j]) << j * sizeof(T) * 8;
    return word;
}

template <class T, int Length> struct alignas(Length * sizeof(T)) kc_packed {
    static constexpr int count = Length * sizeof(T) / 4;
    unsigned words[count];
    KC_INLINE kc_packed of(const T *first)
    {
        kc_packed piece;
#pragma unroll
        for (int i = 0; i < count; i++)
            piece.words[i] = kc_pack(first, i);
        return piece;
    }
    __device__ __forceinline__ void unpack(T *first) const
    {
        using Bits = typename kc_unsigned<sizeof(T)>::Type;
#pragma unroll
        for (int j = 0; j < Length; j++) {
            if constexpr (sizeof(T) > 4)
                first[j] = kc_same_bits<T>(words[2 * j] | (Bits)words[2 * j + 1] << 32);
            else
                first[j] =
                    kc_same_bits<T>((Bits)(words[j * sizeof(T) / 4] >> j * sizeof(T) % 4 * 8));
        }
    }
};

template <class T, int Count>
KC_INLINE void kc_tile_round(T (&to)[Count], const float (&from)[Count])
{
#pragma unroll
    for (int e = 0; e < Count; e += 2)
        kc_packed<T, 2>{kc_round_pair<T>(from[e], from[e + 1])}.unpack(to + e);
}

// Sections

// The coordinates on one axis of a tile that are inside the array.
struct kc_span {
    int first = 0, count = 1;
    unsigned long stride = 0;
    __device__ __forceinline__ bool has(int i) const
    {
        return (unsigned)(i - first) < (unsigned)count;
    }
};

// The least start, from 0 on, at which a section sticks out of its array.
KC_INLINE long kc_end_of_starts(int length, long extent)
{
    return max(extent - length + 1, 0L);
}

// Is built from an array by a call of `pick` or `take` for each axis.
template <class T> struct kc_section {
    T *array;
    unsigned long offset = 0, array_length = 1;
    bool exists = true;
    kc_span layers, rows, columns;
    __device__ __forceinline__ kc_section enter(long start, long extent) const
    {
        kc_section part = *this;
        part.offset = offset * extent + start;
        part.array_length *= extent;
        part.layers.stride *= extent, part.rows.stride *= extent, part.columns.stride *= extent;
        return part;
    }
    __device__ __forceinline__ kc_section pick(long index, long extent) const
    {
        kc_section part = enter(index, extent);
        part.exists &= (unsigned long)index < (unsigned long)extent;
        return part;
    }
    __device__ __forceinline__ kc_section take(long start, int length, long extent) const
    {
        kc_section part = enter(start, extent);
        int first = start >= 0 ? 0 : start < -length ? length : -start;
        int end = start >= extent ? 0 : start <= extent - length ? length : extent - start;
        part.layers = part.rows, part.rows = part.columns;
        part.columns = {first, max(end - first, 0), 1};
        return part;
    }
    __device__ __forceinline__ bool has(kc_place place) const
    {
        return exists & layers.has(place.layer) & rows.has(place.row) & columns.has(place.column);
    }
    __device__ __forceinline__ unsigned long distance(kc_place place) const
    {
        return place.layer * layers.stride + place.row * rows.stride +
               place.column * columns.stride;
    }
    // Of any place, whereas at() is only for those that it has.
    __device__ __forceinline__ unsigned long address(kc_place place) const
    {
        return (unsigned long)array + sizeof(T) * (offset + distance(place));
    }
    __device__ __forceinline__ T *at(kc_place place) const
    {
        return array + (offset + distance(place));
    }
    // The same for a thread's element, in a form that leaves the compiler constant offsets.
    template <class Layout> __device__ __forceinline__ T *at(int e) const
    {
        return at(Layout::place(0)) + distance(Layout::offset(e));
    }
    __device__ __forceinline__ kc_place first() const
    {
        return {layers.first, rows.first, columns.first};
    }
    // Whether it has elements, and the array goes on for this many before and after them.
    __device__ __forceinline__ bool has_margin(int length) const
    {
        kc_place last = {layers.first + layers.count - 1, rows.first + rows.count - 1,
                         columns.first + columns.count - 1};
        return has(first()) & (offset + distance(first()) >= length) &
               (offset + distance(last) + length < array_length);
    }
    // Whether each piece of this length is aligned, and is all inside or all outside.
    __device__ __forceinline__ bool moves_by(int length) const
    {
        unsigned bits =
            address({}) / sizeof(T) | layers.stride | rows.stride | columns.first | columns.count;
        return columns.stride == 1 && bits % length == 0;
    }
};

// How far to unroll a loop over the pieces of a misaligned section. Many go by way of local memory,
// since their code would be most of the time that the kernel takes to compile.
template <int Elements, int Length>
constexpr int kc_unrolled = Elements <= 32 ? Elements / Length : (Length + 7) / Length;

// Reads a piece by its elements.
template <int Length, class T>
KC_INLINE kc_packed<T, Length> kc_collect(const kc_section<const T> &from, kc_place place, T pad)
{
    T elements[Length];
#pragma unroll
    for (int j = 0; j < Length; j++, place.column++)
        elements[j] = from.has(place) ? *from.at(place) : pad;
    return kc_packed<T, Length>::of(elements);
}

template <class Layout, class T, class Pad>
KC_INLINE void kc_tile_load(T (&tile)[Layout::count], const kc_section<const T> &from, Pad given)
{
    const T pad = given;
    constexpr int length = kc_piece_length<T, Layout::columns::run>, count = Layout::count / length;
    if constexpr (length == 1) {
#pragma unroll
        for (int e = 0; e < count; e++)
            tile[e] = from.has(Layout::place(e)) ? *from.template at<Layout>(e) : pad;
    } else {
        using Piece = kc_packed<T, length>;
        Piece pieces[count];
        if (from.moves_by(length)) {
            T pads[length];
#pragma unroll
            for (int j = 0; j < length; j++)
                pads[j] = pad;
#pragma unroll
            for (int i = 0; i < count; i++) {
                pieces[i] = Piece::of(pads);
                if (from.has(Layout::place(i * length)))
                    pieces[i] = *(const Piece *)from.template at<Layout>(i * length);
            }
        } else {
            Piece collected[count];
#pragma unroll(kc_unrolled <Layout::count, length>)
            for (int i = 0; i < count; i++)
                collected[i] = kc_collect<length>(from, Layout::place(i * length), pad);
#pragma unroll
            for (int i = 0; i < count; i++)
                pieces[i] = collected[i];
        }
        // Unpacking must stay out of the branches, where it would wait for each load in turn.
#pragma unroll
        for (int i = 0; i < count; i++) {
#pragma unroll
            for (int j = 0; j < (sizeof(T) < 4 ? Piece::count : 0); j++)
                asm("" : "+r"(pieces[i].words[j]));
            pieces[i].unpack(tile + i * length);
        }
    }
}

// The two ways to write an element, or a piece.
struct kc_storer {
    template <class T> __device__ __forceinline__ void element(T *place, T value) const
    {
        *place = value;
    }
    template <int Length, class T>
    __device__ __forceinline__ void piece(T *place, const T *values) const
    {
        using Piece = kc_packed<T, Length>;
        kc_store_piece<Piece::count>(place, Piece::of(values).words);
    }
};

template <class Add> struct kc_adder {
    Add element;
    template <int Length, class T>
    __device__ __forceinline__ void piece(T *place, const T *values) const
    {
        kc_add_piece<Length>(place, values, element);
    }
};

template <class Layout, class T, class Writer>
KC_INLINE void kc_tile_write(const kc_section<T> &to, const T (&tile)[Layout::count], Writer writer)
{
    constexpr int length = kc_piece_length<T, Layout::columns::run>, count = Layout::count / length;
    if (!Layout::is_owner())
        return;
    if constexpr (length == 1) {
#pragma unroll
        for (int e = 0; e < count; e++)
            if (to.has(Layout::place(e)))
                writer.element(to.template at<Layout>(e), tile[e]);
    } else {
        using Piece = kc_packed<T, length>;
        if (to.moves_by(length)) {
#pragma unroll
            for (int e = 0; e < Layout::count; e += length)
                if (to.has(Layout::place(e)))
                    writer.template piece<length>(to.template at<Layout>(e), tile + e);
            return;
        }
        Piece pieces[count];
#pragma unroll
        for (int i = 0; i < count; i++)
            pieces[i] = Piece::of(tile + i * length);
#pragma unroll(kc_unrolled <Layout::count, length>)
        for (int i = 0; i < count; i++) {
            kc_place place = Layout::place(i * length);
            T elements[length];
            Piece(pieces[i]).unpack(elements);
#pragma unroll
            for (int j = 0; j < length; j++, place.column++)
                if (to.has(place))
                    writer.element(to.at(place), elements[j]);
        }
    }
}

// In the layout of a sum, four lanes have two elements each of every 8 in a row. They trade those,
// so that each has a run of 8, and a warp's stores fill whole sectors.
template <class Layout, class T>
KC_INLINE void kc_store_in_runs(const kc_section<T> &to, const T (&tile)[Layout::count])
{
    using Pairs = typename Layout::columns;
    using Runs = kc_layout<Layout::threads, typename Layout::layers, typename Layout::rows,
                           kc_axis<Pairs::length, 8, 4, 1, Pairs::inner / 4, Pairs::warps,
                                   Pairs::warp_step, Pairs::outer>>;
#pragma unroll
    for (int e = 0; e < Layout::count; e += 8) {
        unsigned pairs[4];
#pragma unroll
        for (int i = 0; i < 4; i++)
            pairs[i] = kc_pack(tile + e, i);
#pragma unroll
        for (int bit = 1; bit < 4; bit *= 2) {
            const bool is_high = threadIdx.x & bit;
#pragma unroll
            for (int low = 0; low < 4 - bit; low += 3 - bit) {
                unsigned kept = pairs[low], other = pairs[low + bit];
                unsigned got = __shfl_xor_sync(~0U, is_high ? kept : other, bit);
                pairs[low] = is_high ? got : kept;
                pairs[low + bit] = is_high ? other : got;
            }
        }
        if (Layout::is_owner() & to.has(Runs::place(e)))
            kc_store_piece<4>(to.template at<Runs>(e), pairs);
    }
}

template <class Layout, class T>
KC_INLINE void kc_tile_store(const kc_section<T> &to, const T (&tile)[Layout::count])
{
    using Columns = typename Layout::columns;
    if constexpr (sizeof(T) == 2 && Columns::run == 2 && Columns::lanes == 4 &&
                  Columns::lane_step == 1 && Columns::inner % 4 == 0)
        if (to.moves_by(8))
            return kc_store_in_runs<Layout>(to, tile);
    kc_tile_write<Layout>(to, tile, kc_storer{});
}

// `add` adds one element atomically.
template <class Layout, class T, class Add>
KC_INLINE void kc_tile_add(const kc_section<T> &to, const T (&tile)[Layout::count], Add add)
{
    kc_tile_write<Layout>(to, tile, kc_adder<Add>{add});
}
