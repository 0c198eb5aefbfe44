// Hopper's copy engine: which sections it loads, the thread that asks for the loads, and
// how many stages there is room for.
//
// The producer runs the kernel's scalar code, less all that depends on tiles. So it can feed any
// statement, in whatever loops and branches, that it can tell will run, with sections whose starts
// it can compute. Each such statement has a ring of its own, and so has a loop for the sections
// that are the same in all its trips.
#include "tile/gpu_private.h"

#include <kc_abi.h>
#include <string.h>

enum {
    MOST_BOX_SIDE = 256,
    SWIZZLE_ROWS = 8,
    BOX_ALIGNMENT = 128,
    TENSORS_FOR_STORES = 2, // that feeds for threads leave
    STAGE_BARRIER_BYTES = 16,
    USUAL_STAGES = 4,     // that the rings in loops get before others get a second
    MOST_LONE_STAGES = 4, // where no ring is in a loop
};

// Tensors

static bool starts_aligned(const Lowering *lowering, const TileSection *section)
{
    const IrExpr *start = section->axes[section->rank - 1].start;
    return facts_of(lowering, start).alignment * section->array->element->size >= PIECE_BYTES;
}

bool suits_tensor(const Lowering *lowering, const TileSection *section, TileTensor *tensor)
{
    const TileAxis *last = &section->axes[section->rank - 1];
    *tensor = (TileTensor){.array = section->array};
    int other_lengths = 0;
    for (int axis = 0; axis < section->rank - 1; axis++) {
        other_lengths += section->axes[axis].length > 0;
        tensor->row_axis = section->axes[axis].length ? axis : tensor->row_axis;
    }
    return section->rank <= KC_ABI_TENSOR_RANK && other_lengths == (section->rank > 1) &&
           last->length > 0 && starts_aligned(lowering, section);
}

int add_tensor(Lowering *lowering, TileTensor tensor, int most)
{
    TileSchedule *schedule = lowering->schedule;
    for (int i = 0; i < schedule->tensors.count; i++) {
        const TileTensor *known = &schedule->tensors.items[i];
        if (known->array == tensor.array && known->row_axis == tensor.row_axis &&
            known->box_rows == tensor.box_rows && known->box_columns == tensor.box_columns &&
            known->width == tensor.width)
            return i;
    }
    if (schedule->tensors.count >= most)
        return -1;
    VEC_PUSH(lowering->arena, schedule->tensors, tensor);
    return schedule->tensors.count - 1;
}

void add_lone_array(Lowering *lowering, const IrObject *array)
{
    VEC_EACH (known, lowering->schedule->lone_arrays)
        if (*known == array)
            return;
    VEC_PUSH(lowering->arena, lowering->schedule->lone_arrays, array);
}

// Loads

typedef struct Candidate {
    const IrStmt *stmt; // that reads it, or a loop around that
    bool must_be_alone;
    Feed feed;
    TileTensor tensor;
    const TileExpr *twin; // an earlier load whose place in its slot serves this one too, or NULL
} Candidate;

typedef VEC(Candidate) CandidateList;

// The engine fills the padding from the array, which is right only off the axis k.
static bool has_harmless_padding(const Feed *feed)
{
    Shape shape = shape_of(&feed->load->type);
    for (int axis = 0; axis < TILE_MAX_RANK; axis++)
        if (shape.lengths[axis] != feed->arrangement.lengths[axis] &&
            (feed->k_axis < 0 || feed->k_axis == axis))
            return false;
    return true;
}

// A matrix goes in boxes of a panel's width, and a row in one box without a swizzle.
static bool suits_boxes(const Feed *feed)
{
    const int *lengths = feed->arrangement.lengths;
    if (feed->load->section->rank > 1)
        return feed->arrangement.width && lengths[TILE_ROWS] % SWIZZLE_ROWS == 0;
    return feed->is_for_threads && lengths[TILE_COLUMNS] <= MOST_BOX_SIDE &&
           lengths[TILE_COLUMNS] * feed->load->type.element->size % PIECE_BYTES == 0;
}

static bool is_in_reach(const Lowering *lowering, const IrStmt *stmt, const Feed *feed)
{
    bool is_cheap = feed->load->section->rank == 1 || is_in_loop(lowering, stmt);
    return !feed->is_for_threads ||
           lowering->tuning.feeds >= (is_cheap ? FEED_LOOPS_AND_ROWS : FEED_ALL);
}

static bool are_twins(const Feed *first, const Feed *second)
{
    const TileSection *a = first->load->section, *b = second->load->section;
    if (first->is_for_threads || second->is_for_threads || a->array != b->array ||
        first->load->type.element != second->load->type.element ||
        memcmp(&first->arrangement, &second->arrangement, sizeof first->arrangement) != 0)
        return false;
    for (int axis = 0; axis < a->rank; axis++)
        if (a->axes[axis].length != b->axes[axis].length ||
            !ir_same_expr(a->axes[axis].start, b->axes[axis].start))
            return false;
    return true;
}

// Why the copy engine cannot load it, or NULL.
static const char *find_obstacle(const Lowering *lowering, Candidate *candidate)
{
    const Feed *feed = &candidate->feed;
    const TileSection *section = feed->load->section;
    if (control_of(lowering, candidate->stmt) & ON_TILES)
        return "whether it is read depends on a tile, or on an array that may change";
    if (section_dependences(lowering, section) & ON_TILES)
        return "its start depends on a tile, or on an array that may change";
    if (!is_steady_alone(lowering, candidate->stmt, section->array))
        return "the iteration may have stored to its array";
    if (!starts_aligned(lowering, section))
        return "its rows are not known to start at multiples of 16 bytes";
    if (!suits_tensor(lowering, section, &candidate->tensor))
        return "it is no matrix whose rows lie along the last of at most 5 axes";
    if (!has_harmless_padding(feed) || !suits_boxes(feed))
        return "its lengths do not suit the tensor cores";
    return NULL;
}

// Those from `first_near` on can be twins of the new ones.
static void add_candidates(Lowering *lowering, const IrStmt *stmt, CandidateList *candidates,
                           int first_near)
{
    FeedList feeds = feeds_of(lowering, stmt);
    VEC_EACH (feed, feeds) {
        const TileSection *section = feed->load->section;
        Candidate candidate = {.stmt = stmt,
                               .must_be_alone = !is_steady(lowering, stmt, section->array),
                               .feed = *feed};
        for (int i = first_near; i < candidates->count && !candidate.twin; i++)
            if (are_twins(&candidates->items[i].feed, feed))
                candidate.twin = candidates->items[i].feed.load;
        const char *obstacle = find_obstacle(lowering, &candidate);
        // Each reach meets the same ones.
        if (obstacle && !feed->is_for_threads && lowering->tuning.feeds == FEED_OPERANDS)
            VEC_PUSH(lowering->arena, lowering->result->why_loaded_late,
                     (TileObstacle){feed->load->location, obstacle});
        if (!obstacle && is_in_reach(lowering, stmt, feed))
            VEC_PUSH(lowering->arena, *candidates, candidate);
    }
}

// Gives the loop those of its candidates, from `first` on, that are the same in all its trips.
static void hoist(const Lowering *lowering, const IrStmt *loop, CandidateList *candidates,
                  int first)
{
    if (may_leave(lowering, loop))
        return;
    for (int i = first; i < candidates->count; i++)
        if (is_same_in_all_trips(loop, candidates->items[i].feed.load->section))
            candidates->items[i].stmt = loop;
}

static void find_candidates(Lowering *lowering, const IrStmtList *list, CandidateList *candidates)
{
    IrStmtList flat = flattened(lowering, list);
    int last_exit = -1, first_near = candidates->count;
    for (int i = 0; i < flat.count; i++)
        last_exit = may_leave(lowering, flat.items[i]) ? i : last_exit;
    for (int i = 0; i < flat.count; i++) {
        IrStmt *stmt = flat.items[i];
        IrStmtList *lists[IR_MAX_CHILD_LISTS];
        int count = stmt->kind == IR_TILE ? 0 : ir_child_lists(stmt, lists);
        int first_inside = candidates->count;
        for (int child = 0; child < count; child++)
            find_candidates(lowering, lists[child], candidates);
        if (stmt->kind == IR_LOOP)
            hoist(lowering, stmt, candidates, first_inside);
        // A slot that outlives its statement is given back at the end of the list, which an exit
        // would skip.
        if (stmt->kind == IR_TILE && (!loads_operand(lowering, stmt) || i > last_exit))
            add_candidates(lowering, stmt, candidates, first_near);
        if (stmt->kind != IR_TILE || i <= last_exit)
            first_near = candidates->count;
    }
}

// The most rows that a box can have. Two blocks can only share an even number of boxes.
static int box_rows(const Feed *feed, bool is_shared)
{
    const int *lengths = feed->arrangement.lengths;
    if (!feed->arrangement.width)
        return !is_shared;
    long panels = lengths[TILE_COLUMNS] * feed->load->type.element->size / feed->arrangement.width;
    for (int rows = MOST_BOX_SIDE; rows > 0; rows -= SWIZZLE_ROWS)
        if (lengths[TILE_ROWS] % rows == 0 &&
            (!is_shared || lengths[TILE_ROWS] / rows * panels % 2 == 0))
            return rows;
    return 0;
}

// Whether two blocks that differ in the index with this bit can each load half of it for both.
static bool can_share(const Lowering *lowering, const Candidate *candidate, unsigned bit)
{
    return bit && !(section_dependences(lowering, candidate->feed.load->section) & bit) &&
           is_in_loop(lowering, candidate->stmt) && box_rows(&candidate->feed, true);
}

// The bit of the index along which two blocks that keep in step would share the most bytes, or 0.
static unsigned choose_cluster(const Lowering *lowering, const CandidateList *candidates)
{
    unsigned best = 0;
    long most = 0;
    for (int from_last = 0; from_last < MIN(lowering->kernel->indices.count, 2); from_last++) {
        unsigned bit = 1U << from_last, controls = 0;
        long shared = 0;
        VEC_EACH (candidate, *candidates) {
            const TileExpr *load = candidate->feed.load;
            controls |= control_of(lowering, candidate->stmt);
            if (!candidate->twin && can_share(lowering, candidate, bit))
                shared += tile_element_count(&load->type) * load->type.element->size;
        }
        if (!(controls & bit) && shared > most) {
            best = bit;
            most = shared;
        }
    }
    return lowering->tuning.cluster > 1 ? best : 0;
}

static TileQueue *ring_of(Lowering *lowering, const Candidate *candidate)
{
    Arena *arena = lowering->arena;
    TileQueue *ring = map_get_pointer(&lowering->rings, candidate->stmt);
    if (ring)
        return ring;
    ring = NEW(arena, TileQueue);
    ring->name = arena_format(arena, "%s_ring", candidate->tensor.array->name);
    ring->stages = 1;
    ring->is_in_loop = is_in_loop(lowering, candidate->stmt);
    ring->outlives_statement =
        candidate->stmt->kind == IR_TILE && loads_operand(lowering, candidate->stmt);
    VEC_PUSH(arena, lowering->schedule->queues, ring);
    map_put_pointer(arena, &lowering->rings, candidate->stmt, ring);
    map_put_pointer(arena, &lowering->requests, ring, NEW(arena, IrStmtList));
    return ring;
}

static void add_request(Lowering *lowering, Candidate *candidate, unsigned cluster_bit)
{
    const Feed *feed = &candidate->feed;
    const TileSection *section = feed->load->section;
    bool is_shared = can_share(lowering, candidate, cluster_bit);
    int width = candidate->tensor.width = feed->arrangement.width;
    candidate->tensor.box_rows = box_rows(feed, is_shared);
    candidate->tensor.box_columns = width ? width / (int)feed->load->type.element->size
                                          : feed->arrangement.lengths[TILE_COLUMNS];
    int tensor = add_tensor(lowering, candidate->tensor,
                            KC_ABI_MAX_TENSORS - (feed->is_for_threads ? TENSORS_FOR_STORES : 0));
    if (tensor < 0)
        return;
    TileQueue *ring = ring_of(lowering, candidate);
    ring->slot_bytes = round_up(ring->slot_bytes, BOX_ALIGNMENT);
    TileValue *value = take_shared(lowering, section->array->name, feed->load->type.element,
                                   feed->arrangement, &ring->slot_bytes);
    value->queue = ring;
    ring->loaded_bytes += value->bytes;
    ring->is_shared |= is_shared;
    map_put_pointer(lowering->arena, &lowering->fed, feed->load, value);
    lowering->out = map_get_pointer(&lowering->requests, ring);
    lowering->location = candidate->stmt->location;
    TileStep *step = add_step(lowering, STEP_REQUEST, value, NULL);
    step->section = section;
    step->tensor = tensor;
    step->is_shared = is_shared;
    if (is_shared)
        lowering->schedule->cluster_axis = lowering->kernel->indices.count - (int)cluster_bit;
}

static void add_load(Lowering *lowering, Candidate *candidate, unsigned cluster_bit)
{
    if (candidate->must_be_alone)
        add_lone_array(lowering, candidate->tensor.array);
    TileValue *value = candidate->twin ? map_get_pointer(&lowering->fed, candidate->twin) : NULL;
    if (!value) {
        add_request(lowering, candidate, cluster_bit);
        return;
    }
    map_put_pointer(lowering->arena, &lowering->fed, candidate->feed.load, value);
    value->queue->outlives_statement |=
        value->queue != map_get_pointer(&lowering->rings, candidate->stmt);
}

bool choose_rings(Lowering *lowering)
{
    CandidateList candidates = {0};
    find_candidates(lowering, &lowering->kernel->tiles->body->block.body, &candidates);
    unsigned cluster_bit = choose_cluster(lowering, &candidates);
    // The operands of dots have the first claim to tensors.
    for (int is_for_threads = 0; is_for_threads < 2; is_for_threads++)
        VEC_EACH (candidate, candidates)
            if (candidate->feed.is_for_threads == is_for_threads)
                add_load(lowering, candidate, cluster_bit);
    bool has_matrix = false;
    VEC_EACH (tensor, lowering->schedule->tensors)
        has_matrix |= tensor->width > 0;
    return has_matrix;
}

// The producer

static void slice_list(Lowering *lowering, const IrStmtList *list, IrStmtList *out);

static void request_slot(Lowering *lowering, const IrStmt *stmt, IrStmtList *out)
{
    const TileQueue *ring = map_get_pointer(&lowering->rings, stmt);
    if (!ring)
        return;
    const IrStmtList *requests = map_get_pointer(&lowering->requests, ring);
    lowering->out = out;
    lowering->location = stmt->location;
    add_queue_step(lowering, STEP_CLAIM, ring);
    VEC_EACH (request, *requests)
        VEC_PUSH(lowering->arena, *out, *request);
    add_queue_step(lowering, STEP_ADVANCE, ring);
}

static void slice_compound(Lowering *lowering, IrStmt *stmt, IrStmtList *out)
{
    IrStmt *copy = copy_frame(lowering, stmt);
    IrStmtList *from[IR_MAX_CHILD_LISTS], *to[IR_MAX_CHILD_LISTS];
    int count = ir_child_lists(stmt, from), kept = 0;
    ir_child_lists(copy, to);
    for (int i = 0; i < count; i++) {
        slice_list(lowering, from[i], to[i]);
        kept += to[i]->count;
    }
    if (copy->kind == IR_LOOP)
        copy->loop.unroll = 1;
    if (kept > 0 || copy->kind == IR_EXIT)
        VEC_PUSH(lowering->arena, *out, copy);
}

static void slice_list(Lowering *lowering, const IrStmtList *list, IrStmtList *out)
{
    VEC_EACH (item, *list) {
        IrStmt *stmt = *item;
        IrStmtKind kind = stmt->kind;
        if (control_of(lowering, stmt) & ON_TILES)
            continue;
        request_slot(lowering, stmt, out);
        if (kind == IR_IF || kind == IR_LOOP || kind == IR_BLOCK || kind == IR_EXIT)
            slice_compound(lowering, stmt, out);
        else if (kind != IR_TILE && stmt->var &&
                 !(lowering->facts[stmt->var->id].dependences & ON_TILES))
            VEC_PUSH(lowering->arena, *out, stmt);
    }
}

void build_producer(Lowering *lowering)
{
    const IrStmt *body = lowering->kernel->tiles->body;
    IrStmt *copy = lowering->schedule->producer = copy_frame(lowering, body);
    slice_list(lowering, &body->block.body, &copy->block.body);
}

// Shared memory

// Lays out the rings and the buffers after all else, and returns where they end.
static long lay_out(const Lowering *lowering)
{
    const TileSchedule *schedule = lowering->schedule;
    long end = round_up(lowering->scratch.start + lowering->scratch.bytes, SWIZZLE_BYTES);
    VEC_EACH (ring, schedule->queues) {
        (*ring)->start = end;
        (*ring)->slot_bytes = round_up((*ring)->slot_bytes, SWIZZLE_BYTES);
        end += (*ring)->stages * (*ring)->slot_bytes;
    }
    VEC_EACH (item, schedule->all_steps) {
        const TileStep *step = *item;
        if (step->kind != STEP_SEND)
            continue;
        step->room->start = end;
        end += (long)schedule->threads / WARP * step->count * BLOCK_SIDE *
               schedule->tensors.items[step->tensor].width;
    }
    VEC_EACH (ring, schedule->queues) {
        (*ring)->barriers = end;
        end += (long)(*ring)->stages * STAGE_BARRIER_BYTES;
    }
    return end;
}

// Gives all the rings in loops the most stages up to `most` that fit.
static int deepen_loops(const Lowering *lowering, int most)
{
    for (int stages = most;; stages--) {
        VEC_EACH (ring, lowering->schedule->queues)
            if ((*ring)->is_in_loop)
                (*ring)->stages = stages;
        if (stages == 1 || lay_out(lowering) <= TILE_MOST_SHARED)
            return stages;
    }
}

// Gives each other ring one more, if that fits.
static void deepen_others(const Lowering *lowering)
{
    VEC_EACH (ring, lowering->schedule->queues) {
        if ((*ring)->is_in_loop)
            continue;
        (*ring)->stages++;
        if (lay_out(lowering) > TILE_MOST_SHARED)
            (*ring)->stages--;
    }
}

static int boxes_of_warp(const TileLayout *layout, long element_size, int width)
{
    return layout->axes[TILE_ROWS].outer *
           (int)(layout->axes[TILE_COLUMNS].length / layout->axes[TILE_COLUMNS].warps *
                 element_size / width);
}

static void double_buffers(const Lowering *lowering)
{
    VEC_EACH (item, lowering->schedule->all_steps) {
        TileStep *step = *item;
        if (step->kind != STEP_SEND)
            continue;
        const TileValue *value = step->from.items[0];
        int width = lowering->schedule->tensors.items[step->tensor].width;
        step->count *= 2;
        if (boxes_of_warp(value->layout, value->element->size, width) % step->count != 0 ||
            lay_out(lowering) > TILE_MOST_SHARED)
            step->count /= 2;
    }
}

bool place_rings(Lowering *lowering)
{
    bool has_loop = false;
    VEC_EACH (ring, lowering->schedule->queues)
        has_loop |= (*ring)->is_in_loop;
    // A product in flight holds one slot while the next is awaited.
    if (deepen_loops(lowering, MIN(lowering->tuning.stages, USUAL_STAGES)) < 2 && has_loop)
        return false;
    double_buffers(lowering);
    for (int stages = 1; stages < (has_loop ? 2 : MOST_LONE_STAGES); stages++)
        deepen_others(lowering);
    double_buffers(lowering);
    deepen_loops(lowering, lowering->tuning.stages);
    lowering->schedule->shared_bytes = lay_out(lowering);
    return lowering->schedule->shared_bytes <= TILE_MOST_SHARED;
}
