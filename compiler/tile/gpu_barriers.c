// Puts a barrier wherever threads could otherwise meet on shared memory or on an array.
//
// The pass follows the control flow with the accesses that some thread may have made since the last
// barrier. Before a step that conflicts with one of them, it adds a barrier. Which thread touches
// which element is not looked at. A loop is walked until what reaches its head stops growing.
//
// Queues keep their own order, so their slots count only where a pipeline opens.
#include "tile/gpu_private.h"

#include <limits.h>

// To an array, or else to bytes of shared memory.
typedef struct Access {
    const IrObject *array;
    long start, end;
    bool is_write;
} Access;

typedef VEC(Access) Accesses;

typedef struct Walker {
    Lowering *lowering;
    Accesses pending;
    Map at_heads, at_exits; // from a loop or a block to Accesses
} Walker;

// Returns whether it is new.
static bool add_access(Arena *arena, Accesses *accesses, Access access)
{
    VEC_EACH (known, *accesses)
        if (known->array == access.array && known->start == access.start &&
            known->end == access.end && known->is_write == access.is_write)
            return false;
    VEC_PUSH(arena, *accesses, access);
    return true;
}

static bool add_all(Arena *arena, Accesses *accesses, Accesses more)
{
    bool has_grown = false;
    VEC_EACH (access, more)
        has_grown |= add_access(arena, accesses, *access);
    return has_grown;
}

static bool conflict(const Access *a, const Access *b)
{
    if (!a->is_write && !b->is_write)
        return false;
    if (a->array || b->array)
        return a->array && b->array && may_be_same_array(a->array, b->array);
    return a->start < b->end && b->start < a->end;
}

// The accesses of one statement

typedef struct Collector {
    Arena *arena;
    Accesses accesses;
} Collector;

static void collect_array(Collector *collector, const IrObject *array, bool is_write)
{
    if (may_change(array))
        add_access(collector->arena, &collector->accesses,
                   (Access){.array = array, .is_write = is_write});
}

static void collect_scalar(IrStmt *stmt, void *collector)
{
    if (stmt->place)
        collect_array(collector, stmt->place->object, stmt->kind != IR_LOAD);
}

static Access shared_access(const TileValue *value, bool is_write)
{
    long start = tile_value_start(value);
    return (Access){.start = start, .end = start + value->bytes, .is_write = is_write};
}

static void collect_value(Collector *collector, const TileValue *value, bool is_write)
{
    if (value && value->region)
        add_access(collector->arena, &collector->accesses, shared_access(value, is_write));
}

static Accesses accesses_of(const Walker *walker, IrStmt *stmt, const TileStep *step)
{
    Collector collector = {.arena = walker->lowering->arena};
    ir_visit_tree(stmt, collect_scalar, &collector);
    if (!step || (step->to && step->to->queue))
        return collector.accesses;
    collect_value(&collector, step->to, true);
    collect_value(&collector, step->room, true);
    VEC_EACH (value, step->from)
        collect_value(&collector, *value, false);
    if (step->section && step->kind != STEP_SEND)
        collect_array(&collector, step->section->array, !step->to);
    if (step->kind == STEP_OPEN)
        add_access(collector.arena, &collector.accesses,
                   (Access){.start = step->queue->start, .end = LONG_MAX, .is_write = true});
    return collector.accesses;
}

static void walk_access(Walker *walker, IrStmt *stmt, const TileStep *step)
{
    Lowering *lowering = walker->lowering;
    Accesses accesses = accesses_of(walker, stmt, step);
    bool must_wait = false;
    VEC_EACH (access, accesses)
        VEC_EACH (earlier, walker->pending)
            must_wait |= conflict(access, earlier);
    if (must_wait) {
        lowering->location = stmt->location;
        add_step(lowering, STEP_SYNC, NULL, NULL);
        walker->pending = (Accesses){0};
    }
    add_all(lowering->arena, &walker->pending, accesses);
    if (!step)
        return;
    // These hold a barrier. Those with a room write it before that, and read it after.
    bool meets = step->room && step->room->region;
    if (meets || step->may_fault || step->ended || step->kind == STEP_SYNC ||
        step->kind == STEP_AWAIT || step->kind == STEP_CLOSE)
        walker->pending = (Accesses){0};
    if (meets)
        add_access(lowering->arena, &walker->pending, shared_access(step->room, false));
}

// Control flow

static void walk_list(Walker *walker, IrStmtList *list);

static Accesses *accesses_at(Walker *walker, Map *map, const IrStmt *stmt)
{
    Accesses *accesses = map_get_pointer(map, stmt);
    if (!accesses) {
        accesses = NEW(walker->lowering->arena, Accesses);
        map_put_pointer(walker->lowering->arena, map, stmt, accesses);
    }
    return accesses;
}

static Accesses copied(Arena *arena, Accesses accesses)
{
    Accesses copy = {0};
    add_all(arena, &copy, accesses);
    return copy;
}

static void walk_loop(Walker *walker, IrStmt *loop)
{
    Arena *arena = walker->lowering->arena;
    Accesses *head = accesses_at(walker, &walker->at_heads, loop);
    add_all(arena, head, walker->pending);
    do {
        walker->pending = copied(arena, *head);
        walk_list(walker, &loop->loop.head);
        add_all(arena, accesses_at(walker, &walker->at_exits, loop), walker->pending);
        walk_list(walker, &loop->loop.body);
        walk_list(walker, &loop->loop.step);
    } while (add_all(arena, head, walker->pending));
    walker->pending = copied(arena, *accesses_at(walker, &walker->at_exits, loop));
}

static void walk_stmt(Walker *walker, IrStmt *stmt)
{
    Arena *arena = walker->lowering->arena;
    const TileStep *step = tile_step(walker->lowering->schedule, stmt);
    if (stmt->kind == IR_LOOP) {
        walk_loop(walker, stmt);
    } else if (stmt->kind == IR_IF) {
        Accesses before = copied(arena, walker->pending);
        walk_list(walker, &stmt->branch.then);
        Accesses after = walker->pending;
        walker->pending = before;
        walk_list(walker, &stmt->branch.otherwise);
        add_all(arena, &walker->pending, after);
    } else if (stmt->kind == IR_EXIT) {
        add_all(arena, accesses_at(walker, &walker->at_exits, stmt->target), walker->pending);
    } else if (stmt->kind == IR_BLOCK && !step) {
        walk_list(walker, &stmt->block.body);
        add_all(arena, &walker->pending, *accesses_at(walker, &walker->at_exits, stmt));
    } else {
        walk_access(walker, stmt, step);
    }
}

static void walk_list(Walker *walker, IrStmtList *list)
{
    Lowering *lowering = walker->lowering;
    IrStmtList out = {0};
    VEC_EACH (stmt, *list) {
        lowering->out = &out;
        walk_stmt(walker, *stmt);
        VEC_PUSH(lowering->arena, out, *stmt);
    }
    lowering->out = NULL;
    *list = out;
}

void insert_barriers(Lowering *lowering, bool repeats)
{
    Walker walker = {.lowering = lowering};
    Collector first = {.arena = lowering->arena};
    ir_visit_stmts(&lowering->kernel->prologue, collect_scalar, &first);
    for (bool has_grown = true; has_grown;) {
        walker.pending = copied(lowering->arena, first.accesses);
        walk_stmt(&walker, lowering->schedule->body);
        // Iterations keep apart in arrays.
        has_grown = false;
        VEC_EACH (access, walker.pending)
            if (repeats && !access->array)
                has_grown |= add_access(lowering->arena, &first.accesses, *access);
    }
}
