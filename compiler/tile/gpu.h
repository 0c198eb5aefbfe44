// How a tile kernel runs on a GPU: one block for each iteration, in which every thread runs the
// scalar statements, and each tile statement has become a few steps on registers and shared memory.
//
// There are two schedules. The portable one is right for every launch on every GPU. Hopper's exists
// only where wgmma can take operands from the copy engine, and the launcher prefers it.
#ifndef KERNELC_TILE_GPU_H
#define KERNELC_TILE_GPU_H

#include "ir/tiles.h"

// Every tile has three axes here. One of lower rank starts with lengths of 1.
enum { TILE_LAYERS, TILE_ROWS, TILE_COLUMNS };

enum {
    TILE_WARPGROUP = 128,         // threads
    TILE_MOST_SHARED = 227 << 10, // bytes that any GPU gives a block
};

// How threads share one axis. See kc_axis in emit/prelude/cuda_tile.cuh.
typedef struct TileSpread {
    int length, run, lanes, lane_step, inner, warps, warp_step, outer;
} TileSpread;

// Layouts compare by address.
typedef struct TileLayout {
    TileSpread axes[TILE_MAX_RANK];
} TileLayout;

// See kc_shared_tile.
typedef struct TileArrangement {
    int lengths[TILE_MAX_RANK]; // with padding
    int width;
} TileArrangement;

// A part of shared memory.
typedef struct TileRegion {
    long start, bytes;
} TileRegion;

// Slots for operands that are loaded ahead of their use: a kc_pipeline, or on Hopper a kc_ring.
typedef struct TileQueue {
    const char *name;
    long start, slot_bytes;
    // Of a ring:
    int stages;
    long barriers, loaded_bytes;
    bool is_in_loop;
    bool outlives_statement; // later statements read its slot, up to the end of the scope
    bool is_shared;          // the blocks of a cluster fill its slots together
    bool is_read_by_threads; // and not by wgmma alone
} TileQueue;

// A tile in registers, if it has a layout, or else in shared memory.
typedef struct TileValue {
    const char *name; // a hint
    const IrType *element;
    const TileLayout *layout;
    // Itself, or the value whose registers it sees in another shape.
    const struct TileValue *storage;
    TileArrangement arrangement;
    const TileRegion *region; // `start` counts from this, or from a slot of `queue`
    TileQueue *queue;
    long start, bytes;
} TileValue;

typedef VEC(const TileValue *) TileValueList;

// An array with a tensor map. Its boxes lie along `row_axis` and its last axis.
typedef struct TileTensor {
    const IrObject *array;
    int row_axis, box_rows, box_columns;
    int width; // of the swizzle, or 0
} TileTensor;

typedef enum { TILE_BY_FMA, TILE_BY_MMA, TILE_BY_WGMMA } TileMethod;

typedef struct TileDot {
    TileMethod method;
    TileFormat formats[2];
    bool is_along_k[2]; // of an operand in shared memory: whether its rows run along k
    bool is_early[2];   // see kc_early_operand
    // If not 0, wgmma makes this many elements of each row at a time, and the thread adds them.
    int part;
    bool is_fresh; // the sum starts from 0, whatever its registers hold
} TileDot;

typedef enum {
    // Registers
    STEP_DECLARE, // `to`
    STEP_IOTA,    // `to` = `expr`
    STEP_MAP,     // `to` = `map` of `from`, or just `map` if there is no `to`
    STEP_ROUND,   // `to` = `from[0]`, rounded to 16 bits
    STEP_COPY,    // `to` = `from[0]`, transposed as by `expr` if that is set; or 0 with no `from`
    STEP_REDUCE,  // `to` = `expr` of `from[0]`; warps meet in `room` if it is set
    STEP_SCAN,    // `expr` of `to`, in place; likewise
    STEP_DOT,     // `to` += `from[0]` times `from[1]`; wgmma only starts it
    STEP_EXTRACT, // declares `var` as `from[0]`
    // Arrays
    STEP_LOAD,  // `to` = `section`
    STEP_STORE, // `section` = `from[0]`
    STEP_ADD,   // `section` += `from[0]`, by `adder`
    STEP_ONCE,  // one thread runs the block's statements; `var`, if set, then goes to all by `room`
    // Shared memory
    STEP_PUT,   // `to` = `from[0]`
    STEP_GET,   // `to` = `from[0]`
    STEP_CLEAR, // `to`
    STEP_FETCH, // `to` = `section`; one to a queue only starts, and fills the next slot
    STEP_SYNC,
    // Queues
    STEP_OPEN,       // declares a pipeline
    STEP_TRACK,      // prepares the fetches of `section` to `to`; it moves along `moving_axes`
    STEP_READ_EARLY, // declares the early operands of `first_dot`, and reads the first trip's
    STEP_PLAN,       // declares one of a track's fetches
    STEP_BEGIN_TRIP, // runs the `fetches`, if `var` holds and they cannot be woven into a dot;
                     // or ends the quick `pass` there
    STEP_START,      // starts the `fetches`, unless a dot has taken them
    STEP_COMMIT,     // its next slot's fetches have all started
    STEP_AWAIT,      // the next trip's slot is full, and the last one's free; a barrier too
    STEP_CLOSE,      // waits for the rest; a barrier too
    STEP_ACQUIRE,    // waits for the slot that values of this queue then refer to
    // Hopper
    STEP_CLAIM,   // the producer waits for an empty slot
    STEP_REQUEST, // `to` = `section`, by `tensor`
    STEP_ADVANCE, // it goes on to the next slot
    STEP_RETIRE,  // a consumer has issued all that reads the slot
    STEP_RELEASE, // and that has ended
    STEP_WAIT,    // for all but the last `count` products; the sums in `from` are then complete
    STEP_ANCHOR,  // keeps `from[0]` in registers of its type, before a loop that has it in flight
    STEP_TAKE_TURN,
    STEP_END_TURN,
    STEP_FENCE, // orders a thread's accesses to shared memory before wgmma's and the engine's
    STEP_SEND,  // `section` = `from[0]`, by `tensor`, through `count` buffers a warp in `room`
} TileStepKind;

typedef struct TileStep {
    TileStepKind kind;
    const TileValue *to;
    TileValueList from;
    TileValueList fetches; // that have been planned; a dot starts them as it goes
    const TileExpr *expr;
    const TileSection *section;
    TileMap map;
    bool may_fault; // of a map
    const Builtin *adder;
    IrVar *var;
    TileValue *room;
    const TileQueue *queue;
    const TileQueue *ended; // of a dot that holds this pipeline's STEP_COMMIT and STEP_AWAIT
    // Such a dot, in a loop with a quick pass, also reads this one's early operands.
    const struct TileStep *first_dot;
    IrVar *pass;
    unsigned moving_axes; // a bit for each of the array's
    TileDot product;
    int tensor, count;
    bool is_shared; // of a request: both blocks of a cluster make it
} TileStep;

typedef struct TileSchedule {
    int threads; // that compute; Hopper has a warpgroup more
    // Statements in which an IR_BLOCK may stand for a step. Such a block holds the scalar
    // statements of a map or of a STEP_ONCE.
    IrStmt *body;
    IrStmt *producer; // on Hopper
    Map steps;
    VEC(TileStep *) all_steps;
    VEC(const TileLayout *) layouts;
    VEC(TileQueue *) queues;
    VEC(TileTensor) tensors;
    // The copy engine reaches these in no order with the stores to other arrays, so a launch must
    // give none of them as another output too.
    VEC(const IrObject *) lone_arrays;
    long shared_bytes; // without the slots of pipelines
    int most_stages;   // of those
    bool has_turns;
    bool starts_early;   // see kc_step
    bool goes_backwards; // the last iteration starts first
    int group_rows;      // for kc_find_indices(), or 0 for the order of the sequential loop
    int cluster_axis;    // the forall's axis along which two blocks may pair up, or -1
} TileSchedule;

typedef struct TileObstacle {
    Location location;
    const char *text;
} TileObstacle;

typedef struct TileGpuKernel {
    const char *refusal; // why no GPU can run it, or NULL
    Location refusal_location;
    TileSchedule *portable; // unless it is refused
    TileSchedule *hopper;   // or NULL; it is only for launches that need no checks
    // For tile_report():
    TileObstacle why_portable;         // if it has a text: why the first try at Hopper's failed
    VEC(TileObstacle) why_loaded_late; // of each operand that the copy engine cannot load
} TileGpuKernel;

// Gives equal results each time that it is called.
TileGpuKernel *tile_lower_for_gpu(Context *context, const IrKernel *kernel);

// Reports the kernels whose tiles fit no GPU. An instance of a generic kernel may be a candidate
// that the tuner can do without, so only its launches are refused.
void tile_check_sizes(Context *context, const IrUnit *unit);

// For --report: what keeps the products of tile kernels from the fastest way on Hopper.
void tile_report(Context *context, const IrUnit *unit, Buffer *out);

// The step that a statement stands for, or NULL.
TileStep *tile_step(const TileSchedule *schedule, const IrStmt *stmt);

// How many coordinates of the axis, and how many elements, a thread has.
int tile_spread_count(const TileSpread *spread);
int tile_layout_count(const TileLayout *layout);

// Axis `axis` of a tile of this type, as one of three.
static inline int tile_gpu_axis(const TileType *type, int axis)
{
    return axis + TILE_MAX_RANK - type->rank;
}

// Where a value starts in shared memory, or in its queue's slot.
static inline long tile_value_start(const TileValue *value)
{
    return value->start + (value->region ? value->region->start : 0);
}

#endif
