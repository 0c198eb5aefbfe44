// Tiles in shared memory: where their elements are, and how they get there from registers and from
// arrays.

extern __shared__ __align__(1024) char kc_tile_memory[];

KC_INLINE unsigned kc_shared_address(unsigned offset)
{
    return (unsigned)__cvta_generic_to_shared(kc_tile_memory) + offset;
}

// A tile that starts `start` bytes into kc_tile_memory, a multiple of 8 * `Width`. Its rows are cut
// into panels of `Width` bytes, in which pieces of 16 bytes are swizzled as the copy engine and
// wgmma have them. That also spreads a column over the banks. With a `Width` of 0, it is a plain
// array.
template <class T, int Layers, int Rows, int Columns, int Width> struct kc_shared_tile {
    using Element = T;
    static constexpr int layers = Layers, rows = Rows, columns = Columns, width = Width;
    static constexpr int panel_bytes = Layers * Rows * Width;
    static constexpr int bytes = Layers * Rows * Columns * sizeof(T);
    unsigned start;
    __device__ __forceinline__ unsigned offset(kc_place place) const
    {
        unsigned row = place.layer * Rows + place.row, column = place.column * sizeof(T);
        if constexpr (Width == 0)
            return start + row * Columns * sizeof(T) + column;
        else
            return start + column / Width * panel_bytes + row * Width +
                   (column % Width ^ row / (128 / Width) % (Width / 16) * 16);
    }
    __device__ __forceinline__ unsigned address(kc_place place) const
    {
        return kc_shared_address(offset(place));
    }
    // Of `place + move`, where the move is by a multiple of 8 rows. If the two columns have no bit
    // in common, all moves share the work on `place`.
    template <bool HasNoCarry>
    __device__ __forceinline__ unsigned moved_address(kc_place place, kc_place move) const
    {
        if constexpr (!HasNoCarry || Width == 0) {
            return address(place + move);
        } else {
            unsigned by = kc_shared_tile{}.offset(move);
            unsigned own = kc_shared_tile{}.address(place) ^ by % Width;
            // As kc_opaque(), but not volatile, so that it can move out of a loop.
            asm("" : "+r"(own));
            return own + start + by / Width * Width;
        }
    }
    template <int Length> __device__ __forceinline__ void get(T *to, kc_place place) const
    {
        if constexpr (Length == 1)
            *to = *(const T *)(kc_tile_memory + offset(place));
        else
            kc_packed<T, Length>(*(const kc_packed<T, Length> *)(kc_tile_memory + offset(place)))
                .unpack(to);
    }
    template <int Length> __device__ __forceinline__ void put(kc_place place, const T *from) const
    {
        if constexpr (Length == 1)
            *(T *)(kc_tile_memory + offset(place)) = *from;
        else
            *(kc_packed<T, Length> *)(kc_tile_memory + offset(place)) =
                kc_packed<T, Length>::of(from);
    }
};

// The pieces that never straddle the end of a row.
template <class Layout, class T>
constexpr int kc_shared_piece_length =
    kc_piece_length<T, Layout::columns::length % Layout::columns::run ? 1 : Layout::columns::run>;

template <class Layout, class Shared, class T>
KC_INLINE void kc_tile_put(Shared to, const T (&tile)[Layout::count])
{
    constexpr int length = kc_shared_piece_length<Layout, T>;
#pragma unroll
    for (int e = 0; e < Layout::count; e += length)
        if (Layout::is_owner() && Layout::is_real(e))
            to.template put<length>(Layout::place(e), tile + e);
}

template <class Layout, class Shared, class T>
KC_INLINE void kc_tile_get(T (&tile)[Layout::count], Shared from)
{
    constexpr int length = kc_shared_piece_length<Layout, T>;
#pragma unroll
    for (int e = 0; e < Layout::count; e += length)
        from.template get<length>(tile + e, Layout::is_real(e) ? Layout::place(e) : kc_place{});
}

template <int Threads, class Shared> KC_INLINE void kc_tile_clear(Shared tile)
{
    for (int i = threadIdx.x; i < Shared::bytes / 16; i += Threads)
        ((uint4 *)(kc_tile_memory + tile.start))[i] = uint4{};
}

// Fetching: threads copy a section in pieces of 16 bytes, with zeros for all else that the tile has
// room for

// Where this thread's piece is, among those from `first` on.
template <int Threads, class Shared> KC_INLINE kc_place kc_fetched_place(unsigned first)
{
    constexpr int length = 16 / sizeof(typename Shared::Element), in_row = Shared::columns / length;
    unsigned piece = first + threadIdx.x;
    unsigned row = Threads % in_row ? piece / in_row : first / in_row + threadIdx.x / in_row;
    unsigned column = (Threads % in_row ? piece : threadIdx.x) % in_row * length;
    return {Shared::layers > 1 ? (int)row / Shared::rows : 0,
            Shared::layers > 1 ? (int)row % Shared::rows : (int)row, (int)column};
}

template <int Threads, class Shared, class T>
KC_INLINE unsigned long kc_fetched_address(const kc_section<const T> &from, unsigned first)
{
    constexpr int in_row = Shared::columns * sizeof(T) / 16;
    if constexpr (Threads % in_row == 0 && Shared::layers == 1)
        return from.address(kc_fetched_place<Threads, Shared>(0)) +
               first / Threads * from.rows.stride * (Threads / in_row * sizeof(T));
    else
        return from.address(kc_fetched_place<Threads, Shared>(first));
}

template <int Threads, class Shared, class T>
KC_INLINE void kc_fetch_elements(Shared to, const kc_section<const T> &from)
{
    constexpr int length = 16 / sizeof(T);
#pragma unroll 1
    for (int first = 0; first + threadIdx.x < Shared::bytes / 16; first += Threads) {
        kc_place place = kc_fetched_place<Threads, Shared>(first);
        *(kc_packed<T, length> *)(kc_tile_memory + to.offset(place)) =
            kc_collect<length>(from, place, T());
    }
}

// Starts the copies, unless the section is misaligned.
template <int Threads, class Shared, class T>
KC_INLINE bool kc_fetch_aligned(Shared to, const kc_section<const T> &from)
{
    constexpr int count = Shared::bytes / 16;
    if (!from.moves_by(16 / sizeof(T)))
        return false;
#pragma unroll
    for (int first = 0; first < count; first += Threads) {
        kc_place place = kc_fetched_place<Threads, Shared>(first);
        if (first + Threads <= count || first + threadIdx.x < count)
            kc_copy_async(to.address(place),
                          (const void *)kc_fetched_address<Threads, Shared>(from, first),
                          from.has(place));
    }
    return true;
}

// Copies a section, and waits for this thread's part.
template <int Threads, class Shared, class T>
KC_INLINE void kc_tile_fetch(Shared to, const kc_section<const T> &from)
{
    if (!kc_fetch_aligned<Threads>(to, from))
        kc_fetch_elements<Threads>(to, from);
    kc_commit_copies();
    kc_await_copies<0>();
}

// Gives all threads the value that the first has.
template <int Threads, class T> KC_INLINE void kc_tile_broadcast(T &value, unsigned start)
{
    if (threadIdx.x == 0)
        *(T *)(kc_tile_memory + start) = value;
    kc_tile_sync<Threads>();
    value = *(const T *)(kc_tile_memory + start);
}
