// A GPU for tests: a libcuda.so.1 that interprets the PTX which NVRTC makes of a program's kernels.
//
// It follows the PTX manual, and knows nothing of the compiler. It is as unkind as the manual
// allows. Each warp runs as far as it can before the next one starts, and memory starts as rubbish.
// An operation that runs beside its thread takes effect at once, but marks the bytes and registers
// that it uses until it has been waited for. Touching those, a race on shared memory, an access
// that is misaligned or outside its memory, and a deadlock each end the program with a message.
#ifndef EMULATOR_H
#define EMULATOR_H

#include "base/base.h"

enum {
    LANES = 32,
    MAX_CLUSTER = 8,
    BARRIERS = 16,
    SHARED_START = 1024, // the driver keeps what lies before
    CHUNK = 16,          // bytes; operations in flight mark shared memory in these
    RANK_SHIFT = 24,     // of the block's rank, in an address in a cluster's shared memory
};

// Code

// clang-format off
#define TYPES(X)                                                                                   \
    X(pred, 1) X(b8, 8) X(b16, 16) X(b32, 32) X(b64, 64) X(u8, 8) X(u16, 16) X(u32, 32) X(u64, 64) \
    X(s8, 8) X(s16, 16) X(s32, 32) X(s64, 64) X(f16, 16) X(bf16, 16) X(tf32, 32) X(f32, 32)        \
    X(f64, 64) X(e4m3, 8) X(e5m2, 8) X(f16x2, 32) X(bf16x2, 32) X(e4m3x2, 16) X(e5m2x2, 16)
// clang-format on

typedef enum {
#define X(name, bits) T_##name,
    TYPES(X)
#undef X
} Type;

// The modifiers that change what an instruction does. The parser drops those that do not.
// clang-format off
#define MODIFIERS(X)                                                                              \
    X(lo) X(hi) X(wide) X(cc) X(sat) X(ftz) X(rz) X(rm) X(rp) X(rni) X(rzi) X(rmi) X(rpi) X(NaN)  \
    X(eq) X(ne) X(lt) X(le) X(gt) X(ge) X(ls) X(hs) X(equ) X(neu) X(ltu) X(leu) X(gtu) X(geu)     \
    X(num) X(nan) X(and) X(or) X(xor) X(add) X(min) X(max) X(exch) X(cas) X(l) X(clamp) X(to)     \
    X(shared) X(global) X(up) X(down) X(bfly) X(all) X(any) X(trans) X(finite) X(infinite)        \
    X(shiftamt) X(expect_tx) X(multicast) X(red) X(popc) X(volatile)
// clang-format on

typedef enum {
#define X(name) M_##name,
    MODIFIERS(X)
#undef X
} Modifier;

#define HAS(instruction, name) (((instruction)->modifiers >> M_##name & 1) != 0)

// The first registers of every function.
typedef enum {
    R_ZERO,
    R_SINK,
    R_FRAME, // the address of its parameters and locals
    R_TID,
    R_NTID = R_TID + 3,
    R_CTAID = R_NTID + 3,
    R_NCTAID = R_CTAID + 3,
    R_LANEID = R_NCTAID + 3,
    R_CLUSTER_BLOCKS,
    R_CLUSTER_RANK,
    R_FIRST_OWN,
} FixedRegister;

// Its value is the register's plus `number`, which covers constants and addresses too.
typedef struct Operand {
    int reg;
    uint64_t number;
    bool is_negated;
    long size;                 // of a parameter
    VEC(struct Operand) items; // of {a, b}, (a, b) or a|b, or the coordinates in [map, {x, y}]
    const char *name;          // of a label or a function, which `number` or `function` then gives
    int scope;
    const struct Function *function;
} Operand;

typedef struct Thread Thread;
typedef struct Instruction Instruction;

// Returns false if the thread cannot go on yet. It is then run again, unless it is `is_asleep`.
typedef bool Handler(Thread *thread, const Instruction *instruction);

struct Instruction {
    Handler *run;
    int variant; // tells apart the instructions that share a handler
    const char *opcode;
    int line;
    uint64_t modifiers;
    Type types[4];
    int type_count, columns; // the n of an m64nNk16
    Operand guard, *operands;
    int operand_count;
};

// An opcode without its modifiers, or with those that pick the instruction. A table ends with NULL.
typedef struct Model {
    const char *prefix;
    Handler *run;
    int variant;
    int arch; // the oldest that has it
} Model;

extern const Model arithmetic_models[], memory_models[], control_models[], matrix_models[],
    async_models[];

typedef struct Function {
    const char *name;
    struct Module *module;
    VEC(Instruction) code;
    VEC(Operand) parameters, results;
    int register_count;
    long frame_bytes, static_shared_bytes, shared_limit, most_threads;
} Function;

typedef struct Module {
    Arena *arena;
    Map functions;
    long stack_registers, stack_bytes; // enough for any chain of calls
    long static_shared_bytes;
} Module;

Module *parse_module(const char *text, int arch);
int type_bits(Type type);

// Threads

// The last accesses to a byte of shared memory by ordinary instructions.
typedef struct Touch {
    uint32_t block_epoch, warp_epoch;
    int16_t thread; // or one of the next two
} Touch;

enum { SEVERAL_WARPS = -1, SEVERAL_LANES = 1 << 12 };

typedef struct Chunk {
    int reads, writes; // in flight
    int writer;        // 1 more than the last thread to store here, or 0
    long fences;       // how many proxy fences it had passed then
    int reader;        // the same two for the last load
    long reader_fences;
} Chunk;

typedef struct Mark {
    struct Block *block;
    uint32_t address;
    long group;
} Mark;

// The operations in flight that a thread commits and waits for in groups.
typedef struct Groups {
    Mark *marks;
    long count, capacity, committed;
} Groups;

typedef struct Warp {
    Thread *lanes;
    uint32_t present, arrived, epoch;
} Warp;

typedef struct Block {
    struct Cluster *cluster;
    int rank, thread_count, running;
    Thread *threads;
    Warp warps[LANES];
    uint8_t *shared;
    uint32_t shared_end, epoch;
    Touch *reads, *writes;
    Chunk *chunks;
    int at_barrier[BARRIERS], votes;
} Block;

typedef struct Transfer {
    Block *block;
    uint32_t address, bytes, barrier;
} Transfer;

typedef struct Cluster {
    Block blocks[MAX_CLUSTER];
    int size, arrivals;
    Transfer *transfers; // loads of the copy engine that have not yet told their barriers
    long transfer_count, transfer_capacity;
} Cluster;

typedef struct Frame {
    const Function *function;
    const Instruction *next;
    uint64_t *values;
    uint32_t *tickets; // of the wgmma that writes each register
    uint8_t *memory;
} Frame;

struct Thread {
    Frame frame, callers[8];
    int depth, index;
    Block *block;
    Warp *warp;
    bool has_exited, is_asleep, carry, is_wgmma_fenced;
    bool is_early; // the kernel before may still be running
    uint8_t *stack;
    long fences;
    uint32_t first_ticket, settled_ticket;
    Groups copies, stores, products;
};

typedef struct Machine {
    int arch, multiprocessors;
    long shared_limit;
    uint64_t seed;  // picks the order of warps; if odd, the copy engine is early, and else late
    uint32_t clock; // gives epochs and tickets that were never used before
} Machine;

extern Machine machine;

typedef struct Launch {
    const Function *function;
    unsigned grid[3], block[3], cluster, shared_bytes;
    void **parameters;
    bool starts_early;
} Launch;

void run_launch(const Launch *launch);

// `thread` may be NULL.
_Noreturn void fail(const Thread *thread, const char *format, ...) PRINTF_LIKE(2, 3);

static inline uint64_t get(const Thread *thread, const Operand *operand)
{
    if (thread->frame.tickets[operand->reg] > thread->settled_ticket)
        fail(thread, "it reads a register that a wgmma in flight is writing");
    return (thread->frame.values[operand->reg] + operand->number) ^ operand->is_negated;
}

static inline void set(Thread *thread, const Operand *operand, uint64_t value)
{
    thread->frame.values[operand->reg] = value;
    thread->frame.tickets[operand->reg] = 0;
}

#define GET(i) get(thread, &instruction->operands[i])

// Returns the lanes that have met, to the last of `mask` to get here, and 0 to the others, which
// sleep. That thread acts for all, and returns what release_warp() does.
uint32_t meet_warp(Thread *thread, uint32_t mask);
bool release_warp(Thread *thread, uint32_t lanes);
uint64_t next_random(void);

// Numbers

// The value of these bits, which are extended from the type's own.
uint64_t extended(Type type, uint64_t bits);
double decode_real(Type type, uint64_t bits);
uint64_t encode_real(Type type, double value);

// Memory

void add_allocation(void *start, size_t bytes);
void remove_allocation(void *start);
uint8_t *global_at(const Thread *thread, uint64_t address, size_t bytes);
// Checks the bounds alone.
uint8_t *shared_at(const Thread *thread, const Block *block, uint32_t address, size_t bytes);
// An ordinary access, which must also be aligned, and free of races.
uint8_t *touch_shared(Thread *thread, uint32_t address, size_t bytes, bool is_write);

// Operations in flight

// A chunk that wgmma or the copy engine reads until the thread's open group ends.
const uint8_t *read_async(Thread *thread, Groups *groups, uint32_t address);
void end_reads(Groups *groups, long pending);
// Ends one of the copy engine's loads, and returns whether there was any.
bool end_transfer(Cluster *cluster);

// What cuTensorMapEncodeTiled was given.
typedef struct TensorMap {
    uint8_t *address;
    uint64_t strides[5];
    uint32_t extents[5], box[5];
    int rank, element_size, swizzle_bytes;
} TensorMap;

// Exchanges the chunks of a row by the row's number, both of which the address gives.
static inline uint32_t swizzled(uint32_t address, int swizzle_bytes)
{
    return swizzle_bytes ? address ^ (address >> 7 & (swizzle_bytes / CHUNK - 1)) << 4 : address;
}

#endif
