// The portable schedule's pipelines: slots for the operands of a loop's next trips, which the
// threads that compute also fill.
//
// Each extra instruction in such a loop takes time from the tensor cores. So the usual fetch, one
// that is aligned and does not move past an end of its array, is prepared before the loop and woven
// into a dot. Any other runs apart, at the start of the trip. Even unused, that code costs the loop
// its registers, so one that does little but multiply first has a quick pass without it.

// Two aligned pieces, which between them hold one that is not.
struct kc_straddle {
    unsigned words[8];
    __device__ __forceinline__ void load(unsigned long aligned)
    {
        kc_load_piece(words, aligned);
        kc_load_piece(words + 4, aligned + 16);
    }
    // Gives the 16 bytes from `skew` on, but with `mask` for those from `first` to before `end`,
    // and zeros for the rest.
    __device__ __forceinline__ uint4 cut(unsigned skew, int first, int end, unsigned mask)
    {
#pragma unroll
        for (int step = 2; step > 0; step--)
#pragma unroll
            for (int i = 0; i < 4 + step; i++)
                words[i] = skew & 4 * step ? words[i + step] : words[i];
        auto from_byte = [](int byte) { return __funnelshift_lc(0, ~0U, 8 * max(byte, 0)); };
#pragma unroll
        for (int i = 0; i < 4; i++)
            words[i] = __funnelshift_r(words[i], words[i + 1], 8 * skew) & mask &
                       (from_byte(first - 4 * i) & ~from_byte(end - 4 * i));
        return {words[0], words[1], words[2], words[3]};
    }
};

// For misaligned rows with a margin of two pieces. Several loads share each wait. A piece that is
// all outside loads the section's first in its place.
template <int Threads, class Shared, class T>
KC_INLINE void kc_fetch_straddles(Shared to, const kc_section<const T> &from)
{
    constexpr int count = Shared::bytes / 16, size = sizeof(T), batch = count > 2 * Threads ? 4 : 2;
    const unsigned long spare = from.address(from.first()) & ~15UL;
#pragma unroll 1
    for (unsigned turn = 0; turn * batch * Threads < count; turn++) {
        kc_straddle straddles[batch];
        bool is_there[batch];
#pragma unroll
        for (int i = 0; i < batch; i++) {
            unsigned first = (turn * batch + i) * Threads;
            kc_place place = kc_fetched_place<Threads, Shared>(first);
            int column = max(place.column, from.columns.first);
            is_there[i] = (column < place.column + 16 / size) & from.columns.has(column) &
                          from.rows.has(place.row) &
                          (Shared::layers == 1 || from.layers.has(place.layer));
            straddles[i].load(is_there[i] ? kc_fetched_address<Threads, Shared>(from, first) & ~15UL
                                          : spare);
        }
#pragma unroll
        for (int i = 0; i < batch; i++) {
            unsigned first = (turn * batch + i) * Threads;
            kc_place place = kc_fetched_place<Threads, Shared>(first);
            int start = (from.columns.first - place.column) * size;
            if (count % (batch * Threads) == 0 || first + threadIdx.x < count)
                *(uint4 *)(kc_tile_memory + to.offset(place)) =
                    straddles[i].cut(kc_fetched_address<Threads, Shared>(from, first) % 16, start,
                                     start + from.columns.count * size, is_there[i] ? ~0U : 0);
        }
    }
}

// All places that fetch apart share this code.
template <int Threads, class Shared, class T>
__device__ __noinline__ void kc_fetch_apart(Shared to, kc_section<const T> from)
{
    if (kc_fetch_aligned<Threads>(to, from))
        return;
    if (from.columns.stride == 1 && from.has_margin(32 / sizeof(T)))
        kc_fetch_straddles<Threads>(to, from);
    else
        kc_fetch_elements<Threads>(to, from);
}

// Starts to copy a section into a slot, for one of the first trips.
template <int Threads, class Shared, class T>
KC_INLINE void kc_tile_fetch_ahead(Shared to, const kc_section<const T> &from)
{
    if (!kc_fetch_aligned<Threads>(to, from))
        kc_fetch_apart<Threads>(to, from);
}

// A number for each axis along which a section moves from trip to trip.
template <int Axes> struct kc_moves {
    long at[Axes];
};

// Inlined, parts of the section would be found before the loop, and take up its registers.
template <int Threads, class Shared, class Locate, int Axes>
__device__ __noinline__ void kc_find_and_fetch(Shared to, Locate locate, kc_moves<Axes> starts)
{
    kc_fetch_apart<Threads>(to, locate(starts));
}

// What all trips' fetches of one section share. `Locate` gives the section that has given starts,
// and `ends` has the least start on each axis at which it would stick out.
template <int Threads, class Shared, int Axes, class Locate> struct kc_track {
    using T = typename Shared::Element;
    static constexpr int length = 16 / sizeof(T), pieces = Shared::bytes / 16;
    static constexpr int turns = (pieces + Threads - 1) / Threads;
    // Neighbouring threads take a panel's row where that keeps them all busy, or else the tile's.
    // A thread's pieces in one row then have constant distances.
    static constexpr int in_row = Shared::columns / length, in_panel = Shared::width / 16;
    static constexpr int across =
        in_panel && Shared::rows * in_panel % Threads == 0 ? in_panel : in_row;
    static constexpr int panels = in_row / across, turn_rows = Threads / across;
    // All of a thread's pieces are then swizzled alike.
    static constexpr bool is_regular = Threads % (8 * across) == 0 && Shared::layers == 1;
    Shared tile;
    Locate locate;
    kc_section<const T> origin;
    unsigned long source;
    unsigned target, turn_bytes, strides[Axes], limits[Axes];
    unsigned inside[(turns + 31) / 32] = {}; // a bit for each piece that is in the array

    KC_INLINE kc_place move(int turn)
    {
        return {0, turn / panels * turn_rows, turn % panels * across * length};
    }
    KC_INLINE kc_place place(int turn)
    {
        const kc_place first = {0, int(threadIdx.x / across), int(threadIdx.x % across * length)};
        return is_regular ? first + move(turn) : kc_fetched_place<Threads, Shared>(turn * Threads);
    }
    __device__ __forceinline__ kc_track(Shared tile, Locate locate, kc_moves<Axes> ends,
                                        bool weaves)
        : tile(tile), locate(locate), origin(locate({}))
    {
        source = kc_opaque(origin.address(place(0)));
        target = kc_pinned(tile.address(place(0)));
#pragma unroll
        for (int turn = 0; turn < turns; turn++)
            inside[turn / 32] |= (unsigned)origin.has(place(turn)) << turn % 32;
#pragma unroll
        for (unsigned &bits : inside)
            bits = kc_pinned(bits);
        unsigned long turn = origin.rows.stride * (turn_rows * sizeof(T));
        weaves &= origin.moves_by(length) & (turn >> 32 == 0);
        turn_bytes = kc_opaque((unsigned)turn);
#pragma unroll
        for (int axis = 0; axis < Axes; axis++) {
            kc_moves<Axes> one = {};
            one.at[axis] = 1;
            unsigned long stride = locate(one).address({}) - origin.address({});
            bool is_near = weaves & (stride >> 32 == 0);
            strides[axis] = stride;
            limits[axis] = kc_opaque(is_near ? (unsigned)min(ends.at[axis], 1L << 31) : 0U);
        }
    }
    // Starts a thread's piece `turn`, of the section in which its first one is at `first`.
    __device__ __forceinline__ void copy(bool is_wanted, unsigned slot, unsigned long first,
                                         int turn) const
    {
        is_wanted &= (turn + 1) * Threads <= pieces || turn * Threads + threadIdx.x < pieces;
        const bool is_there = kc_opaque(inside[turn / 32]) & 1U << turn % 32;
        if constexpr (is_regular) {
            unsigned long row = kc_opaque(first + (unsigned long)(turn / panels) * turn_bytes);
            kc_copy_async_if(is_wanted, kc_opaque(slot + target) + Shared{}.offset(move(turn)),
                             (const T *)row + move(turn).column, is_there);
        } else {
            kc_copy_async_if(is_wanted, slot + tile.address(place(turn)),
                             (const T *)(first - source + origin.address(place(turn))), is_there);
        }
    }
};

// One trip's fetch along a track. Like a pipeline, it can be given to kc_tile_dot().
template <int Threads, class Track, int Axes> struct kc_fetch {
    const Track &track;
    kc_moves<Axes> starts;
    unsigned slot;
    unsigned long first;
    bool is_woven;
    __device__ __forceinline__ void start_part(int part, int parts) const
    {
        const int each = (Track::turns + parts - 1) / parts;
#pragma unroll
        for (int i = 0; i < each; i++)
            if (part * each + i < Track::turns)
                track.copy(is_woven, slot, first, part * each + i);
    }
    __device__ __forceinline__ void after_reads() const
    {
    }
    __device__ __forceinline__ void run_apart() const
    {
        kc_find_and_fetch<Threads>(decltype(track.tile){slot + track.tile.start}, track.locate,
                                   starts);
    }
};

template <class... Fetches> KC_INLINE void kc_start_fetches(const Fetches &...fetches)
{
    (fetches.start_part(0, 1), ...);
}

// The launcher gives it as many stages, from 1 to 3, as the GPU has room for. With fewer than 3, a
// woven fetch would start too late.
template <int Threads, int Start, int SlotBytes> struct kc_pipeline {
    unsigned stages, filling = Start, reading = Start;
    bool is_quick = false;
    __device__ __forceinline__ unsigned slots() const
    {
        return is_quick ? 3 : stages;
    }
    __device__ __forceinline__ unsigned after(unsigned slot) const
    {
        return slot == Start + (slots() - 1) * SlotBytes ? Start : slot + SlotBytes;
    }
    __device__ __forceinline__ unsigned slot_to_fill() const
    {
        return filling;
    }
    template <int Axes, class Shared, class Locate>
    __device__ __forceinline__ auto track(Shared tile, Locate locate, kc_moves<Axes> ends) const
    {
        return kc_track<Threads, Shared, Axes, Locate>(tile, locate, ends, stages > 2);
    }
    template <class Track, int Axes>
    __device__ __forceinline__ kc_fetch<Threads, Track, Axes> plan(const Track &track,
                                                                   kc_moves<Axes> starts) const
    {
        unsigned long distance = 0;
        bool is_usual = true;
#pragma unroll
        for (int axis = 0; axis < Axes; axis++) {
            is_usual &= (unsigned long)starts.at[axis] < track.limits[axis];
            distance += (unsigned long)(unsigned)starts.at[axis] * track.strides[axis];
        }
        return {track, starts, filling, track.source + distance,
                is_usual && (unsigned)distance % 16 == 0};
    }
    // Whether the trip can run in this pass. The first is the quick one.
    template <class... Fetches>
    __device__ __forceinline__ bool suits_pass(int pass, bool are_wanted, Fetches &...fetches)
    {
        is_quick = pass == 0;
        ((fetches.is_woven &= is_quick), ...);
        return !is_quick || (stages == 3 && (fetches.is_woven & ...) | !are_wanted);
    }
    // All fetches are woven, even for a trip that never comes, or none is. With one slot, they are
    // for this trip.
    template <class... Fetches>
    __device__ __forceinline__ void begin_trip(bool are_wanted, Fetches &...fetches) const
    {
        const bool are_woven = (fetches.is_woven & ...);
        ((fetches.is_woven = are_woven), ...);
        if (is_quick || __builtin_expect(are_woven, true) || !are_wanted)
            return;
        (fetches.run_apart(), ...);
        if (stages == 1) {
            kc_commit_copies();
            close();
        }
    }
    __device__ __forceinline__ unsigned acquire()
    {
        unsigned slot = reading;
        reading = after(reading);
        return slot;
    }
    __device__ __forceinline__ void commit()
    {
        kc_commit_copies();
        filling = after(filling);
    }
    // Waits until the next trip's slot is full, unless it is the only one, and the last is free.
    // Inside a dot, the branch also keeps ptxas from moving the barrier past the last products.
    __device__ __forceinline__ void await() const
    {
        kc_await_copies<1>();
        kc_tile_sync<Threads>();
        if (slots() < 3)
            close();
    }
    __device__ __forceinline__ void start_part(int, int) const
    {
    }
    __device__ __forceinline__ void after_reads()
    {
        commit();
        await();
    }
    __device__ __forceinline__ void close() const
    {
        kc_await_copies<0>();
        kc_tile_sync<Threads>();
    }
};
