// The contract between the code that kernelc generates and the runtime. Programs do not use it.
//
// For each kernel the compiler emits a struct kc_kernel. kc_abi_launch() checks the slices against
// its parameter table, calls its `plan` function, and runs the steps that the plan lists.
#ifndef KC_ABI_H
#define KC_ABI_H

// Changes with this file or with kc_abi_view. The runtime refuses objects that carry another
// number.
#define KC_ABI_VERSION 6

enum {
    KC_ABI_MAX_STEPS = 2,
    KC_ABI_FAULT_VALUES = 12,
    KC_ABI_GRID_BARRIER_BYTES = 8,
    KC_ABI_MAX_TENSORS = 8,
    KC_ABI_TENSOR_RANK = 5,
    KC_ABI_FLAT = -1, // the rank of a parameter that takes a slice of any rank
};

// No slice has more bytes than this, even if its extents of 0 are counted as 1. Proofs rely on it.
#define KC_ABI_MAX_BYTES (1L << 48)

// Where a thread that fails a run-time check says why. It lives in the device's memory. The one
// thread that changes `claimed` from 0 to 1 fills in the rest.
struct kc_fault {
    unsigned claimed;
    unsigned site;     // indexes the kernel's `fault_formats`
    unsigned long tag; // copied from the launch's kc_launch_info
    long values[KC_ABI_FAULT_VALUES];
};

// The first member of every kernel's argument block. The runtime fills it in after `plan`.
struct kc_launch_info {
    struct kc_fault *fault; // set when the plan's `may_fault` is
    unsigned long tag;      // tells the runtime which launch a fault came from
    void *scratch;          // the plan's `scratch_bytes`, aligned to 256 and shared by its steps
    // On a GPU, a grid past the hardware's limit in y or z runs in pieces. Each piece adds
    // `origin` to its block indices, and `grid` is the size of the whole.
    unsigned origin[3];
    unsigned grid[3];
};

enum kc_parameter_kind { KC_ABI_VALUE, KC_ABI_INPUT, KC_ABI_OUTPUT };

struct kc_parameter {
    const char *name;
    const char *type_name; // of the value or of an element, for messages
    enum kc_parameter_kind kind;
    int rank;
    unsigned long size, alignment; // of the value or of an element
    int is_optional;               // kc_none is accepted
    // For each parameter of the kernel, '1' when the two may be the very same slice although one
    // is an output, else '0'. NULL stands for all '0'.
    const char *in_place;
};

// An argument as `plan` sees it. An array's rank, element size and alignment are already checked.
struct kc_argument {
    const void *value;   // of a value parameter
    void *address;       // of an array's first element, on the device; may be NULL when it is empty
    long length;         // all its elements
    const long *extents; // all 0 when it is absent
    int is_present;      // not kc_none
};

struct kc_target {
    int is_gpu;
    int arch;          // 90 for sm_90; 0 on the CPU
    long sm_count;     // multiprocessors, or the CPU's worker threads
    long shared_limit; // bytes of shared memory that a block may have
    int is_forced;     // run a watched kernel even where a derived condition refuses it
};

// Runs tasks `first` to `last` - 1 of a step. `workspace` is the calling worker's own.
typedef void kc_cpu_function(const void *arguments, long first, long last, void *workspace);

// One pass over the device. A step reaches memory only when the one before it has ended.
struct kc_step {
    // On a GPU:
    int entry;    // indexes the kernel's `entries`
    long grid[3]; // each at least 1; x is below 2^31, y and z below 2^32
    unsigned block[3];
    unsigned long dynamic_shared_bytes;
    unsigned cluster[3]; // all 0, or the blocks of a cluster; each divides that side of the grid
    // All blocks run at once, or the launch is refused. The plan's scratch memory starts with
    // KC_ABI_GRID_BARRIER_BYTES, which are zeroed before the step.
    int is_cooperative;
    // It may start before the kernel ahead of it has ended, and waits for that one itself.
    int starts_early;
    // On the CPU:
    kc_cpu_function *function;
    long tasks;                    // independent, and at least 1
    long tasks_per_grab;           // the fewest that are worth handing to a worker
    unsigned long workspace_bytes; // aligned to 256; it holds whatever the last task left there
};

// An array as Hopper's copy engine sees it. The axes are in C's order.
struct kc_tensor {
    const void *address;
    int rank, element_size;
    int swizzle_bytes; // 32, 64 or 128; 0 for none
    long extents[KC_ABI_TENSOR_RANK];
    unsigned box[KC_ABI_TENSOR_RANK];
};

// What a tile kernel would rather run than its plan's one step. The runtime passes it over if the
// code that it loaded is not for sm_90a, or if a tensor cannot have a map. The entry takes a map of
// each tensor after the usual parameters.
struct kc_hopper_step {
    struct kc_step step;
    int tensor_count;
    struct kc_tensor tensors[KC_ABI_MAX_TENSORS];
};

struct kc_plan {
    int step_count; // 0 when there is nothing to do
    struct kc_step steps[KC_ABI_MAX_STEPS];
    unsigned long scratch_bytes;
    int may_fault;
    const struct kc_hopper_step *hopper; // or NULL; it lasts until the thread plans again
};

// Machine code for one architecture, or PTX.
struct kc_image {
    int arch;
    int is_ptx;   // `data` is NUL-terminated text, which runs on `arch` and later
    int is_exact; // built for the `a` target, which runs on `arch` alone
    const void *data;
    unsigned long size;
};

// The GPU code of one source file.
struct kc_module {
    const char *name;   // the source file, for messages
    const char *source; // CUDA C, compiled on first use where no image fits; NULL under --check
    const struct kc_image *images;
    int image_count;
    void *state; // the runtime's; starts as NULL
};

struct kc_kernel {
    int abi_version; // stays the first member in every version
    const char *name;
    struct kc_module *module;
    int is_watched; // built with --check: it runs on the CPU alone, which becomes the default
    int parameter_count;
    const struct kc_parameter *parameters;

    // Binds extents, tests the launch conditions, and fills in `block` (past its kc_launch_info)
    // and `plan`, which starts zeroed. Returns 0, or what kc_abi_refuse returned.
    int (*plan)(const struct kc_argument *arguments, const struct kc_target *target, void *block,
                struct kc_plan *plan);
    unsigned long block_size, block_alignment;

    // The CUDA functions. All take the same parameters, found at these offsets in the block.
    int entry_count;
    const char *const *entries;
    int hopper_entry; // one that only code for sm_90a has, or 0
    int slot_count;
    const unsigned *slot_offsets;

    // Whole messages, as printf formats that take up to KC_ABI_FAULT_VALUES longs.
    int fault_format_count;
    const char *const *fault_formats;

    void **state; // points to a pointer that is the runtime's, and starts as NULL

    // For the profile. `updated` has a digit for each parameter, '1' for an output that the kernel
    // also reads, and is NULL if there is none.
    const char *updated;
    int has_side_effects; // it prints, or may change more than its outputs
};

// Makes the CPU the default device. Code built with --check calls it from a constructor.
void kc_abi_prefer_cpu(void);

// For each of a batch, adds left [m][k] times right [k][n] to sums [m][n]. Integers wrap.
typedef void kc_product(void *sums, const void *left, const void *right, long batch, long m, long n,
                        long k);
kc_product kc_abi_product_f32, kc_abi_product_f64, kc_abi_product_i32;

// Records why `plan` refuses a launch; the runtime puts the kernel's name first. Returns nonzero.
int kc_abi_refuse(const char *format, ...) __attribute__((format(printf, 1, 2), cold));

// Reports a fault from CPU code, which then returns from its kc_cpu_function.
void kc_abi_fault(const struct kc_launch_info *info, unsigned site, int count, const long *values)
    __attribute__((cold));

// The same, with a finished message that the runtime copies.
void kc_abi_fault_text(const struct kc_launch_info *info, const char *message)
    __attribute__((cold));

#endif
