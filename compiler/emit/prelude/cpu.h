// The frame of the CPU's code: steps, faults and reductions.

// gcc's jump threading takes a vector's comparison for a scalar's, and drops masked stores whose
// condition is like `(x | lane) == 0`. That was seen in gcc 11, 12 and 14. Before 12, two passes
// thread jumps whatever they are told, and the pragma undoes flags such as -fno-omit-frame-pointer.
#if !defined(__clang__) && __GNUC__ >= 12
#pragma GCC optimize("no-thread-jumps")
#elif !defined(__clang__)
#pragma GCC optimize("no-tree-dominator-opts", "no-tree-vrp")
#pragma GCC optimize("no-strict-aliasing", "no-math-errno", "no-trapping-math")
#endif

// The head of a kc_cpu_function.
#define KC_STEP(name) \
    static void name(const void *arguments, long kc_first, long kc_last, void *workspace)

// The same for one that is worth compiling for AVX2, which it uses if the processor has it. The
// other version is rarely needed, so it is kept small and quick to compile.
#if defined(__x86_64__) && defined(__OPTIMIZE__) && !defined(__AVX2__)
#define KC_HOT_STEP(name)                                                                   \
    __attribute__((always_inline)) inline KC_STEP(name##__any);                             \
    __attribute__((target("avx2,fma"), noinline)) KC_STEP(name##__avx2)                     \
    {                                                                                       \
        name##__any(arguments, kc_first, kc_last, workspace);                               \
    }                                                                                       \
    __attribute__((cold, noinline)) KC_STEP(name##__plain)                                  \
    {                                                                                       \
        name##__any(arguments, kc_first, kc_last, workspace);                               \
    }                                                                                       \
    KC_STEP(name)                                                                           \
    {                                                                                       \
        bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");    \
        (has_avx2 ? name##__avx2 : name##__plain)(arguments, kc_first, kc_last, workspace); \
    }                                                                                       \
    inline KC_STEP(name##__any)
#else
#define KC_HOT_STEP(name) KC_STEP(name)
#endif

// A load whose index may be a truth value, which gcc's vectoriser would gather from the wrong
// place.
#ifdef __clang__
#define KC_LONE_LOAD(Type, place) (place)
#else
#define KC_LONE_LOAD(Type, place) (*(volatile Type *)&(place))
#endif

// Reports a failed check, and gives up the worker's tasks.
#define KC_FAIL(index, ...)                                                       \
    do {                                                                          \
        const long kc_values[] = {__VA_ARGS__};                                   \
        kc_abi_fault(kc_info, index, sizeof kc_values / sizeof(long), kc_values); \
        return;                                                                   \
    } while (0)

// Reductions

enum { KC_LANES = 256, KC_MAX_PARTIALS = 4096, KC_PARTIALS_BYTES = KC_MAX_PARTIALS * 8 };

// One value for each task.
#define KC_PARTIALS(Type, reduction) ((Type *)(kc_info->scratch + (reduction)*KC_PARTIALS_BYTES))

#define KC_DECLARE_LANES(Type, name, neutral)                \
    KC_ALIGNED(32) Type name[KC_LANES];                      \
    for (long kc_unset = 0; kc_unset < KC_LANES; kc_unset++) \
    name[kc_unset] = (neutral)

#define KC_SUM(total, value) ((total) + (value))

// Combines an array's upper half with its lower half until one value is left.
#define KC_FOLD(combine, array, count)                                           \
    ({                                                                           \
        for (long kc_left = (count); kc_left > 1; kc_left = (kc_left + 1) / 2) { \
            __typeof__(&(array)[0]) kc_upper = (array) + (kc_left + 1) / 2;      \
            for (long kc_item = 0; kc_item < kc_left / 2; kc_item++)             \
                (array)[kc_item] = combine((array)[kc_item], kc_upper[kc_item]); \
        }                                                                        \
        (array)[0];                                                              \
    })
