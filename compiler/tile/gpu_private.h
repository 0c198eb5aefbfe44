// What the files that lower tile kernels for a GPU share. gpu.c lists their passes.
#ifndef KERNELC_TILE_GPU_PRIVATE_H
#define KERNELC_TILE_GPU_PRIVATE_H

#include "tile/gpu.h"

enum {
    WARP = 32,
    PIECE_BYTES = 16,     // of the widest access
    STEP_BYTES = 32,      // of k, in one instruction of the tensor cores
    BLOCK_SIDE = 16,      // a warp has a sum in blocks of 16 by 16
    SWIZZLE_BYTES = 1024, // after which the widest swizzle repeats
    MOST_ELEMENTS = 256,  // of one tile in one thread
    MOST_RING_STAGES = 8,
};

typedef struct Shape {
    int lengths[TILE_MAX_RANK];
} Shape;

// What a scalar, or reaching a statement, depends on: bits for the forall's last two indices, one
// for its others, and one for what only the threads that compute can know.
enum { ON_LAST_INDEX = 1, ON_INDEX_BEFORE = 2, ON_OTHER_INDICES = 4, ON_TILES = 8 };

typedef struct ScalarFacts {
    unsigned dependences;
    int alignment; // a power of two that divides an integer
    bool may_be_negative;
} ScalarFacts;

typedef struct Home {
    const TileLayout *layout; // NULL in shared memory
    TileArrangement arrangement;
    int assignments, reads;
    bool is_fetched;  // the last assignment is of a section that can go straight to shared memory
    TileValue *value; // from its declaration on
} Home;

// A section that can go straight to shared memory.
typedef struct Feed {
    const TileExpr *load;
    TileArrangement arrangement;
    int k_axis;          // or -1, unless it is written as a dot's operand
    bool is_for_threads; // and not for a dot, or for a variable in shared memory
} Feed;

// Which feeds Hopper's copy engine loads. Each adds to the one before, at a cost in shared memory.
typedef enum { FEED_OPERANDS, FEED_LOOPS_AND_ROWS, FEED_ALL } FeedReach;

typedef VEC(Feed) FeedList;
typedef VEC(TileQueue *) QueueList;

// Choices that only measurement can make. KERNELC_TILE_TUNING overrides them.
typedef struct Tuning {
    int stages, group, cluster, warps, send, overlap, turns, early;
    FeedReach feeds;
} Tuning;

typedef struct Lowering {
    Arena *arena;
    const IrKernel *kernel;
    TileGpuKernel *result;
    TileSchedule *schedule;
    Tuning tuning;
    bool is_hopper;
    VEC(IrStmt *) tile_stmts; // in the order of the text
    VEC(const TileExpr *) dots;

    ScalarFacts *facts; // by variable
    Map controls;       // from a statement to its dependences
    Map is_exited;      // the targets of exits

    int run;      // the elements in one access to the narrowest array
    bool by_rows; // a warp has whole rows of each sum
    Map layouts;
    Home *homes; // by tile variable

    // Shared memory: what has its own place, and then a stack for what an expression needs.
    TileRegion kept, scratch;
    long scratch_used;
    Map fed;      // from a TILE_LOAD to its value in a queue
    Map rings;    // from a statement, or a loop, to the ring that feeds it
    Map requests; // from that ring to the producer's steps for it

    IrStmtList *out;
    Location location;
    Map copies;                 // from a loop or a block to what stands for it, which exits go to
    const TileQueue *awaited;   // the statement's ring, until a step needs its slot
    const IrStmt *flying_stmt;  // whose product may stay in flight
    const TileValue *in_flight; // the sum that wgmma may still be writing
    TileValueList flying_sums;  // all that the innermost loop may leave so
    QueueList held;             // rings that may have a retired slot
} Lowering;

static inline int divide_up(long value, long unit)
{
    return (int)((value + unit - 1) / unit);
}

// gpu_facts.c

void find_scalar_facts(Lowering *lowering);
ScalarFacts facts_of(const Lowering *lowering, const IrExpr *expr);
unsigned section_dependences(const Lowering *lowering, const TileSection *section);
// Of a loop, a block or a branch, this counts for what is inside.
unsigned control_of(const Lowering *lowering, const IrStmt *stmt);
bool may_be_same_array(const IrObject *first, const IrObject *second);
bool may_change(const IrObject *array);
// Whether no store of the iteration can reach the array before the statement reads it.
bool is_steady(const Lowering *lowering, const IrStmt *stmt, const IrObject *array);
// The same, in a launch that gives the array as no other output.
bool is_steady_alone(const Lowering *lowering, const IrStmt *stmt, const IrObject *array);
// Whether the operation needs a check or a branch before it, and so cannot be done early.
bool may_divide_by_zero(const IrExpr *expr);
// Whether all trips of the loop have the same section, which can be found before the first.
bool is_same_in_all_trips(const IrStmt *loop, const TileSection *section);
bool is_in_loop(const Lowering *lowering, const IrStmt *stmt);
bool has_tiles(const IrStmt *stmt);
// Whether an exit in the statement goes to a target outside it.
bool may_leave(const Lowering *lowering, const IrStmt *stmt);
// The first check that may fail, or NULL.
const IrStmt *find_fault(const IrStmtList *list, bool is_checked_copy);
// The list with the statements of blocks that nothing exits in their place.
IrStmtList flattened(const Lowering *lowering, const IrStmtList *list);

// gpu_layouts.c

Shape shape_of(const TileType *type);
Shape layout_shape(const TileLayout *layout);
bool same_shape(Shape first, Shape second);
TileArrangement arranged(Shape shape, int width);
int power_of_two_from(long value);
int spread_coverage(const TileSpread *spread);
// Neighbouring threads have neighbouring pieces of a row.
const TileLayout *plain_layout(Lowering *lowering, Shape shape);
// What tensor cores give.
const TileLayout *sum_layout(Lowering *lowering, Shape shape);
bool is_from_sum(const TileLayout *layout);
// For a shape that broadcasts to the layout's.
const TileLayout *sliced_layout(Lowering *lowering, const TileLayout *layout, Shape shape);
const TileLayout *reduced_layout(Lowering *lowering, const TileLayout *layout,
                                 const TileExpr *reduce);
const TileLayout *transposed_layout(Lowering *lowering, const TileLayout *layout,
                                    const TileExpr *transpose);
// For a shape that differs only in where its lengths of 1 are. NULL for any other.
const TileLayout *relabelled_layout(Lowering *lowering, const TileLayout *layout, Shape shape);
// Whether a warp's accesses to an array would be scattered.
bool scatters(const TileLayout *layout);
// The widest swizzle for rows of this many bytes, or 0.
int swizzle_width(long bytes);

// gpu_homes.c

void choose_homes(Lowering *lowering);
// The layout in which the expression comes without moving between threads; or NULL for any.
const TileLayout *natural_layout(Lowering *lowering, const TileExpr *expr);
// That, or else the plain one.
const TileLayout *own_layout(Lowering *lowering, const TileExpr *expr);

// gpu_values.c

TileStep *add_step(Lowering *lowering, TileStepKind kind, const TileValue *to,
                   const TileValue *from);
TileStep *add_queue_step(Lowering *lowering, TileStepKind kind, const TileQueue *queue);
// The block of the last step.
IrStmt *last_block(const Lowering *lowering);
TileValue *declare_registers(Lowering *lowering, const char *name, const IrType *element,
                             const TileLayout *layout);
// `used` is how much of the region, or of the queue's slot, is taken.
TileValue *take_shared(Lowering *lowering, const char *name, const IrType *element,
                       TileArrangement arrangement, long *used);
TileValue *take_scratch(Lowering *lowering, const char *name, const IrType *element,
                        TileArrangement arrangement);
TileValue *take_kept(Lowering *lowering, const char *name, const IrType *element,
                     TileArrangement arrangement);
const char *name_for(const TileExpr *expr);
// Gives the expression in this layout, in the registers of `into` unless that is NULL. Otherwise
// they may be a variable's.
const TileValue *evaluate(Lowering *lowering, const TileExpr *expr, const TileLayout *layout,
                          const TileValue *into);
const TileValue *converted(Lowering *lowering, const TileValue *value, const TileLayout *layout,
                           const TileValue *into);
void run_each(Lowering *lowering, const TileExpr *map);

// gpu_dots.c

// An operand of a dot, without the transpositions that tensor cores can do.
typedef struct Operand {
    const TileExpr *expr;
    bool is_along_k;
    TileArrangement arrangement;
} Operand;

Operand dot_operand(Lowering *lowering, const TileExpr *dot, int side);
TileMethod dot_method(Lowering *lowering, const TileExpr *dot);
// The layout in which the left operand could stay in registers, if it is computed from what has no
// layout yet. Or NULL.
const TileLayout *offered_left_layout(Lowering *lowering, const TileExpr *dot);
// Puts the expression in shared memory for dots to read: in `to`, or else in scratch memory.
const TileValue *share_operand(Lowering *lowering, const TileExpr *expr,
                               TileArrangement arrangement, const TileValue *to);
// Whether the statement adds a product to a variable, and can leave that running.
bool can_fly(Lowering *lowering, const IrStmt *stmt);
const TileValue *evaluate_dot(Lowering *lowering, const TileExpr *dot, const TileValue *into);
// Waits for the product in flight, if there is one, and releases what it held.
void settle(Lowering *lowering);
// The same, if threads are to touch a value on which the loop has products in flight.
void settle_for(Lowering *lowering, const TileValue *value);
// Waits for the statement's slot, if the value is the first in it to be needed.
void await_slot(Lowering *lowering, const TileValue *value);
void hold(Lowering *lowering, TileQueue *ring);

// gpu_feeds.c

bool can_fetch(const TileExpr *expr);
// Whether the statement gives a section to a variable in shared memory.
bool loads_operand(const Lowering *lowering, const IrStmt *stmt);
FeedList feeds_of(Lowering *lowering, const IrStmt *stmt);

// gpu_statements.c

void lower_body(Lowering *lowering);
// The same kind of statement with empty lists, which exits to `stmt` now go to.
IrStmt *copy_frame(Lowering *lowering, const IrStmt *stmt);

// gpu_pipelines.c

typedef struct Pipeline Pipeline;

// Starts to fetch for the loop's first trips. Returns NULL if nothing can be fetched ahead.
Pipeline *open_pipeline(Lowering *lowering, const IrStmt *loop);
void begin_trip(Lowering *lowering, Pipeline *pipeline);
void end_trip(Lowering *lowering, Pipeline *pipeline);
void close_pipeline(Lowering *lowering, Pipeline *pipeline);

// gpu_rings.c

// Fills in the array and its row axis, if a tensor map can describe the section: a matrix, or a
// part of a vector.
bool suits_tensor(const Lowering *lowering, const TileSection *section, TileTensor *tensor);
// Returns its index, or -1 if there would be more than `most`.
int add_tensor(Lowering *lowering, TileTensor tensor, int most);
void add_lone_array(Lowering *lowering, const IrObject *array);
// Returns whether the copy engine loads a matrix.
bool choose_rings(Lowering *lowering);
void build_producer(Lowering *lowering);
// Gives rings and buffers what is left of shared memory. Returns whether that is enough.
bool place_rings(Lowering *lowering);

// gpu_sends.c

// Stores by the copy engine, or returns false.
bool try_send(Lowering *lowering, const IrStmt *stmt, const TileValue *value);

// gpu_turns.c

void take_turns(Lowering *lowering);

// gpu_barriers.c

// `repeats` says that a block runs more than one iteration.
void insert_barriers(Lowering *lowering, bool repeats);

#endif
