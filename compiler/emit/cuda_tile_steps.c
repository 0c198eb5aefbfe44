// Prints the steps of a tile schedule. Most are one call of prelude/cuda_tile*.cuh. A tile in
// registers is an array of one thread's elements, and a loop over them is always unrolled.
#include "emit/cuda_loop.h"
#include "emit/cuda_tile.h"

#define TEXT(tiles, ...) arena_format((tiles)->printer->arena, __VA_ARGS__)

// Names and operands

const char *tile_name(TilePrinter *tiles, const void *thing, const char *hint)
{
    const char *name = map_get_pointer(&tiles->names, thing);
    if (!name) {
        name = fresh_name(tiles->printer, hint);
        map_put_pointer(tiles->printer->arena, &tiles->names, thing, name);
    }
    return name;
}

static const char *registers(TilePrinter *tiles, const TileValue *value)
{
    return tile_name(tiles, value->storage, value->name);
}

static const char *layout_of(TilePrinter *tiles, const TileValue *value)
{
    return tile_name(tiles, value->layout, NULL);
}

static const char *queue_name(TilePrinter *tiles, const TileQueue *queue)
{
    return tile_name(tiles, queue, queue->name);
}

// A kc_shared_tile. One in a queue is in `slot`, or in none for "", or else in the slot that
// was acquired.
static const char *shared_text(TilePrinter *tiles, const TileValue *value, const char *slot)
{
    const int *lengths = value->arrangement.lengths;
    long start = tile_value_start(value);
    if (value->queue && !slot)
        slot = map_get_pointer(&tiles->slots, value->queue);
    const char *where = !slot || !*slot ? TEXT(tiles, "%ld", start)
                        : start         ? TEXT(tiles, "%s + %ld", slot, start)
                                        : slot;
    return TEXT(tiles, "kc_shared_tile<%s, %d, %d, %d, %d>{%s}",
                c_type_text(tiles->printer, value->element), lengths[0], lengths[1], lengths[2],
                value->arrangement.width, where);
}

// It takes its starts on the `moving_axes` from a kc_moves that is called `kc_starts`.
static const char *moving_section_text(TilePrinter *tiles, const TileSection *section,
                                       const IrType *element, bool is_read, unsigned moving_axes)
{
    Printer *printer = tiles->printer;
    const char *type = TEXT(tiles, "%s%s", is_read ? "const " : "", c_type_text(printer, element));
    const char *cast = element == section->array->element ? "" : TEXT(tiles, "(%s *)", type);
    Buffer text = {.arena = printer->arena};
    buffer_printf(&text, "kc_section<%s>{%s%s}", type, cast, object_name(printer, section->array));
    for (int i = 0, moves = 0; i < section->rank; i++) {
        const TileAxis *axis = &section->axes[i];
        buffer_printf(&text, ".%s(%s, %s%s)", axis->length ? "take" : "pick",
                      moving_axes >> i & 1 ? TEXT(tiles, "kc_starts.at[%d]", moves++)
                                           : value_text(printer, axis->start),
                      axis->length ? TEXT(tiles, "%d, ", axis->length) : "",
                      value_text(printer, axis->extent));
    }
    return buffer_text(&text);
}

static const char *section_text(TilePrinter *tiles, const TileSection *section,
                                const IrType *element, bool is_read)
{
    return moving_section_text(tiles, section, element, is_read, 0);
}

static const char *corner_text(TilePrinter *tiles, const TileStep *step)
{
    Buffer text = {.arena = tiles->printer->arena};
    buffer_printf(&text, "kc_corner<%d, %d>{", step->section->rank,
                  tiles->schedule->tensors.items[step->tensor].row_axis);
    for (int i = 0; i < step->section->rank; i++)
        buffer_printf(&text, "%s%s", i ? ", " : "",
                      value_text(tiles->printer, step->section->axes[i].start));
    buffer_putc(&text, '}');
    return buffer_text(&text);
}

static const char *early_name(TilePrinter *tiles, const TileStep *dot, int side)
{
    return tile_name(tiles, &dot->product.is_early[side],
                     TEXT(tiles, "%s_early", dot->from.items[side]->name));
}

// Its fetches, the pipeline whose trip it ends and the operands that it reads early, as arguments;
// or NULL if it has none.
static const char *guests_text(TilePrinter *tiles, const TileStep *step)
{
    Buffer text = {.arena = tiles->printer->arena};
    VEC_EACH (fetch, step->fetches)
        buffer_printf(&text, ", %s", tile_name(tiles, *fetch, NULL));
    if (step->ended)
        buffer_printf(&text, ", %s", queue_name(tiles, step->ended));
    for (int side = 0; side < 2 && step->first_dot; side++)
        if (step->first_dot->product.is_early[side])
            buffer_printf(&text, ", %s", early_name(tiles, step->first_dot, side));
    return text.length ? buffer_text(&text) + 2 : NULL;
}

// Prints a call, without its last argument if that is NULL.
#define CALL(tiles, function, ...)                                  \
    print_call(tiles, function, (const char *const[]){__VA_ARGS__}, \
               COUNT_OF(((const char *const[]){__VA_ARGS__})))

static void print_call(TilePrinter *tiles, const char *function, const char *const *arguments,
                       int count)
{
    if (!arguments[count - 1])
        count--;
    print_list(tiles->printer, function, arguments, count, ";");
}

// Elements

static void open_elements(TilePrinter *tiles, const TileValue *value)
{
    const char *e = tiles->element;
    print_line(tiles->printer, "#pragma unroll");
    print_open(tiles->printer, "for (int %s = 0; %s < %d; %s++)", e, e,
               tile_layout_count(value->layout), e);
}

// The element of `from` that goes with the current one of `to`, whose axis i is its axis `axes[i]`.
static const char *element_text(TilePrinter *tiles, const TileValue *from, const TileValue *to,
                                const int axes[TILE_MAX_RANK])
{
    int counts[2][TILE_MAX_RANK], strides[2][TILE_MAX_RANK], totals[2] = {1, 1};
    for (int axis = TILE_MAX_RANK - 1; axis >= 0; axis--) {
        for (int side = 0; side < 2; side++) {
            counts[side][axis] = tile_spread_count(&(side ? from : to)->layout->axes[axis]);
            strides[side][axis] = totals[side];
            totals[side] *= counts[side][axis];
        }
    }
    Buffer index = {.arena = tiles->printer->arena};
    bool is_same = totals[0] == totals[1];
    for (int axis = 0; axis < TILE_MAX_RANK; axis++) {
        int count = counts[1][axes[axis]], stride = strides[1][axes[axis]];
        if (count == 1)
            continue;
        is_same &= stride == strides[0][axis];
        buffer_printf(&index, "%s%s%s%s%s", index.length ? " + " : "", tiles->element,
                      strides[0][axis] > 1 ? TEXT(tiles, " / %d", strides[0][axis]) : "",
                      strides[0][axis] * count < totals[0] ? TEXT(tiles, " %% %d", count) : "",
                      stride > 1 ? TEXT(tiles, " * %d", stride) : "");
    }
    return TEXT(tiles, "%s[%s]", registers(tiles, from),
                is_same        ? tiles->element
                : index.length ? buffer_text(&index)
                               : "0");
}

static void print_copy(TilePrinter *tiles, const TileStep *step)
{
    int axes[] = {TILE_LAYERS, TILE_ROWS, TILE_COLUMNS};
    for (int i = 0; i < 2 && step->expr; i++)
        axes[tile_gpu_axis(&step->expr->type, step->expr->axes[i])] =
            tile_gpu_axis(&step->expr->type, step->expr->axes[1 - i]);
    open_elements(tiles, step->to);
    print_line(tiles->printer, "%s[%s] = %s;", registers(tiles, step->to), tiles->element,
               step->from.count ? element_text(tiles, step->from.items[0], step->to, axes) : "0");
    print_close(tiles->printer, "");
}

static void print_iota(TilePrinter *tiles, const TileStep *step)
{
    open_elements(tiles, step->to);
    print_line(tiles->printer, "%s[%s] = kc_add_i64(%s, %s::place(%s).column);",
               registers(tiles, step->to), tiles->element,
               value_text(tiles->printer, step->expr->start), layout_of(tiles, step->to),
               tiles->element);
    print_close(tiles->printer, "");
}

// A map with statements runs only on real elements, and one with effects only in their owner.
static void print_element(TilePrinter *tiles, const TileStep *step, const IrStmt *block)
{
    static const int axes[] = {TILE_LAYERS, TILE_ROWS, TILE_COLUMNS};
    Printer *printer = tiles->printer;
    const TileMap *map = &step->map;
    const char *layout = layout_of(tiles, step->to), *e = tiles->element;
    for (int i = 0; i < map->inputs.count; i++)
        rename_var(printer, map->inputs.items[i],
                   element_text(tiles, step->from.items[i], step->to, axes));
    bool is_guarded = block->block.body.count > 0;
    if (is_guarded && map->result)
        print_open(printer, "if (%s::is_real(%s))", layout, e);
    else if (is_guarded)
        print_open(printer, "if (%s::is_real(%s) && %s::is_owner())", layout, e, layout);
    print_stmts(printer, &block->block.body);
    if (map->result)
        print_line(printer, "%s[%s] = %s;", registers(tiles, step->to), e,
                   value_text(printer, map->result));
    if (is_guarded)
        print_close(printer, "");
}

// After a fault in one element, the whole block stops, since its threads need each other.
static void print_map(TilePrinter *tiles, const TileStep *step, const IrStmt *block)
{
    Printer *printer = tiles->printer;
    if (step->may_fault) {
        tiles->fault_flag = fresh_name(printer, "has_failed");
        tiles->fault_label = fresh_name(printer, "next_element");
        print_line(printer, "bool %s = false;", tiles->fault_flag);
    }
    open_elements(tiles, step->to);
    tiles->map = step;
    print_element(tiles, step, block);
    tiles->map = NULL;
    if (step->may_fault)
        print_line(printer, "%s:;", tiles->fault_label);
    print_close(printer, "");
    if (step->may_fault) {
        print_line(printer, "if (__syncthreads_or(%s))", tiles->fault_flag);
        print_line(printer, "    return;");
    }
    tiles->fault_label = NULL;
}

// Whole tiles

static void print_add(TilePrinter *tiles, const TileStep *step)
{
    Printer *printer = tiles->printer;
    const TileValue *value = step->from.items[0];
    const char *type = c_type_text(printer, value->element);
    const char *add = TEXT(tiles, "[](%s *place, %s value) { %s(place, value); }", type, type,
                           builtin_function(printer, step->adder, value->element));
    CALL(tiles, TEXT(tiles, "kc_tile_add<%s>", layout_of(tiles, value)),
         section_text(tiles, step->section, value->element, false), registers(tiles, value), add);
}

static const char *room_text(TilePrinter *tiles, const TileStep *step)
{
    return step->room ? TEXT(tiles, "%ld", tile_value_start(step->room)) : NULL;
}

static const char *neutral_of(TilePrinter *tiles, IrReduceOp op, const IrType *type)
{
    return neutral_text(tiles->printer, &(IrReduction){op, &(IrVar){.type = type}});
}

static void print_reduce(TilePrinter *tiles, const TileStep *step)
{
    const TileValue *from = step->from.items[0];
    int axis = step->expr->reduce.axis;
    int axes = axis == TILE_ALL_AXES ? 7 : 1 << tile_gpu_axis(&step->expr->type, axis);
    IrReduceOp op = step->expr->reduce.op;
    const char *function = TEXT(tiles, "kc_tile_reduce<%s, %s, %d>", cuda_reducer_name(op),
                                layout_of(tiles, from), axes);
    CALL(tiles, function, registers(tiles, step->to), registers(tiles, from),
         neutral_of(tiles, op, from->element), room_text(tiles, step));
}

static void print_scan(TilePrinter *tiles, const TileStep *step)
{
    int axis = tile_gpu_axis(&step->expr->type, step->expr->reduce.axis), stride = 1;
    for (int later = axis + 1; later < TILE_MAX_RANK; later++)
        stride *= tile_spread_count(&step->to->layout->axes[later]);
    const char *layout = layout_of(tiles, step->to);
    CALL(tiles,
         TEXT(tiles, "kc_tile_scan<%s, %s::%s, %d>", layout, layout,
              axis == TILE_LAYERS ? "layers"
              : axis == TILE_ROWS ? "rows"
                                  : "columns",
              stride),
         registers(tiles, step->to), neutral_of(tiles, IR_REDUCE_SUM, step->to->element),
         room_text(tiles, step));
}

static const char *shared_operand_text(TilePrinter *tiles, const TileStep *dot, int side,
                                       const char *slot)
{
    return TEXT(tiles, "kc_%s_k(%s)", dot->product.is_along_k[side] ? "along" : "across",
                shared_text(tiles, dot->from.items[side], slot));
}

static const char *operand_text(TilePrinter *tiles, const TileStep *dot, int side)
{
    const TileValue *value = dot->from.items[side];
    if (value->layout)
        return TEXT(tiles, "kc_in_registers<%s>(%s)", layout_of(tiles, value),
                    registers(tiles, value));
    if (dot->product.is_early[side])
        return TEXT(tiles, "%s.in(%s)", early_name(tiles, dot, side),
                    (const char *)map_get_pointer(&tiles->slots, value->queue));
    return shared_operand_text(tiles, dot, side, NULL);
}

static void print_dot(TilePrinter *tiles, const TileStep *dot)
{
    TileMethod method = dot->product.method;
    const char *layout = layout_of(tiles, dot->to);
    const char *function = TEXT(tiles, "kc_tile_exact_dot<%s>", layout);
    if (method == TILE_BY_MMA)
        function = TEXT(tiles, "kc_tile_dot<%s, kc_format::%s, kc_format::%s>", layout,
                        operand_format(dot, 0), operand_format(dot, 1));
    const char *is_fresh = dot->product.is_fresh ? "true" : "false";
    if (method == TILE_BY_WGMMA)
        function =
            TEXT(tiles, "kc_tile_start_dot<%s, %s, %s>", layout, wgmma_name(tiles, dot), is_fresh);
    if (dot->product.part)
        function = TEXT(tiles, "kc_tile_dot_in_parts<%s, %s, %s, %d>", layout,
                        wgmma_name(tiles, dot), is_fresh, dot->product.part);
    CALL(tiles, function, registers(tiles, dot->to), operand_text(tiles, dot, 0),
         operand_text(tiles, dot, 1),
         method == TILE_BY_WGMMA ? "kc_warp" : guests_text(tiles, dot));
}

static void print_once(TilePrinter *tiles, const TileStep *step, const IrStmt *block)
{
    print_open(tiles->printer, "if (threadIdx.x == 0)");
    print_stmts(tiles->printer, &block->block.body);
    print_close(tiles->printer, "");
    if (step->var)
        CALL(tiles, TEXT(tiles, "kc_tile_broadcast<%d>", tiles->schedule->threads),
             var_name(tiles->printer, step->var), room_text(tiles, step));
}

// Queues

static void print_fetch(TilePrinter *tiles, const TileStep *step)
{
    const TileQueue *queue = step->to->queue;
    const char *slot = queue ? TEXT(tiles, "%s.slot_to_fill()", queue_name(tiles, queue)) : NULL;
    CALL(tiles, TEXT(tiles, "kc_tile_fetch%s<%d>", queue ? "_ahead" : "", tiles->schedule->threads),
         shared_text(tiles, step->to, slot),
         section_text(tiles, step->section, step->to->element, true));
}

static void print_opening(TilePrinter *tiles, const TileQueue *queue, const IrStmt *block)
{
    Printer *printer = tiles->printer;
    const char *name = queue_name(tiles, queue), *stage = fresh_name(printer, "stage");
    print_line(printer, "kc_pipeline<%d, %ld, %ld> %s = {(unsigned)%s};", tiles->schedule->threads,
               queue->start, queue->slot_bytes, name,
               var_name(printer, tiles->gpu->geometry.stages));
    print_line(printer, "#pragma unroll 1");
    print_open(printer, "for (unsigned %s = 1; %s < %s.stages; %s++)", stage, stage, name, stage);
    print_stmts(printer, &block->block.body);
    print_close(printer, "");
}

static const char *start_text(TilePrinter *tiles, const TileAxis *axis)
{
    return value_text(tiles->printer, axis->start);
}

static const char *end_of_starts_text(TilePrinter *tiles, const TileAxis *axis)
{
    return TEXT(tiles, "kc_end_of_starts(%d, %s)", MAX(axis->length, 1),
                value_text(tiles->printer, axis->extent));
}

static const char *moves_text(TilePrinter *tiles, const TileStep *step,
                              const char *(*number_text)(TilePrinter *, const TileAxis *))
{
    Buffer text = {.arena = tiles->printer->arena};
    for (int i = 0; i < step->section->rank; i++)
        if (step->moving_axes >> i & 1)
            buffer_printf(&text, ", %s", number_text(tiles, &step->section->axes[i]));
    return TEXT(tiles, "kc_moves<%d>{%s}", __builtin_popcount(step->moving_axes),
                buffer_text(&text) + 2);
}

static const char *track_name(TilePrinter *tiles, const TileStep *step)
{
    return tile_name(tiles, step->section, TEXT(tiles, "%s_track", step->to->name));
}

static void print_track(TilePrinter *tiles, const TileStep *step)
{
    const char *locate = TEXT(
        tiles, "[=](kc_moves<%d> kc_starts) { return %s; }", __builtin_popcount(step->moving_axes),
        moving_section_text(tiles, step->section, step->to->element, true, step->moving_axes));
    CALL(tiles,
         TEXT(tiles, "const auto %s = %s.track", track_name(tiles, step),
              queue_name(tiles, step->queue)),
         shared_text(tiles, step->to, ""), locate, moves_text(tiles, step, end_of_starts_text));
}

static void print_early_reads(TilePrinter *tiles, const TileStep *step)
{
    const TileStep *dot = step->first_dot;
    const char *layout = layout_of(tiles, dot->to);
    for (int side = 0; side < 2; side++)
        if (dot->product.is_early[side])
            CALL(tiles,
                 TEXT(tiles, "auto %s = kc_read_early<%s, %s::%s>", early_name(tiles, dot, side),
                      layout, layout, side ? "columns, true" : "rows, false"),
                 queue_name(tiles, step->queue), shared_operand_text(tiles, dot, side, ""));
}

static void print_plan(TilePrinter *tiles, const TileStep *step)
{
    const char *fetch = tile_name(tiles, step->to, TEXT(tiles, "%s_fetch", step->to->name));
    CALL(tiles, TEXT(tiles, "auto %s = %s.plan", fetch, queue_name(tiles, step->queue)),
         track_name(tiles, step), moves_text(tiles, step, start_text));
}

static void print_beginning(TilePrinter *tiles, const TileStep *step)
{
    Printer *printer = tiles->printer;
    const char *name = queue_name(tiles, step->queue), *goes_on = var_name(printer, step->var);
    if (step->pass) {
        print_line(printer, "if (!%s.suits_pass(%s, %s, %s))", name, var_name(printer, step->pass),
                   goes_on, guests_text(tiles, step));
        print_line(printer, "    break;");
    }
    CALL(tiles, TEXT(tiles, "%s.begin_trip", name), goes_on, guests_text(tiles, step));
}

static void print_start(TilePrinter *tiles, const TileStep *step)
{
    if (step->fetches.count)
        CALL(tiles, "kc_start_fetches", guests_text(tiles, step));
}

static void print_acquire(TilePrinter *tiles, const TileQueue *queue)
{
    const char *slot = fresh_name(tiles->printer, "slot");
    map_put_pointer(tiles->printer->arena, &tiles->slots, queue, slot);
    print_line(tiles->printer, "const unsigned %s = %s.acquire();", slot, queue_name(tiles, queue));
}

static void print_request(TilePrinter *tiles, const TileStep *step)
{
    const char *ring = queue_name(tiles, step->to->queue);
    int rows = tiles->schedule->tensors.items[step->tensor].box_rows;
    CALL(tiles, TEXT(tiles, "kc_tile_request<%d>", rows),
         shared_text(tiles, step->to, TEXT(tiles, "%s.slot()", ring)), tiles->maps[step->tensor],
         corner_text(tiles, step), TEXT(tiles, "%s.full()", ring),
         step->is_shared ? "kc_blocks" : NULL);
}

static void print_send(TilePrinter *tiles, const TileStep *step)
{
    const TileValue *value = step->from.items[0];
    const char *function = TEXT(tiles, "kc_tile_send<%s, %d, %d>", layout_of(tiles, value),
                                tiles->schedule->tensors.items[step->tensor].width, step->count);
    CALL(tiles, function, tiles->maps[step->tensor], corner_text(tiles, step),
         registers(tiles, value), room_text(tiles, step), "kc_warp");
}

static void print_queue_step(TilePrinter *tiles, const TileStep *step, const IrStmt *block)
{
    static const char *const methods[] = {
        [STEP_COMMIT] = "commit",   [STEP_AWAIT] = "await",   [STEP_CLOSE] = "close",
        [STEP_ADVANCE] = "advance", [STEP_RETIRE] = "retire", [STEP_RELEASE] = "release"};
    const char *name = queue_name(tiles, step->queue);
    if (step->kind == STEP_OPEN)
        print_opening(tiles, step->queue, block);
    else if (step->kind == STEP_TRACK)
        print_track(tiles, step);
    else if (step->kind == STEP_READ_EARLY)
        print_early_reads(tiles, step);
    else if (step->kind == STEP_PLAN)
        print_plan(tiles, step);
    else if (step->kind == STEP_BEGIN_TRIP)
        print_beginning(tiles, step);
    else if (step->kind == STEP_START)
        print_start(tiles, step);
    else if (step->kind == STEP_ACQUIRE)
        print_acquire(tiles, step->queue);
    else if (step->kind == STEP_CLAIM)
        print_line(tiles->printer, "%s.claim(%ld);", name, step->queue->loaded_bytes);
    else
        print_line(tiles->printer, "%s.%s();", name, methods[step->kind]);
}

// The steps that move one tile.
static void print_move(TilePrinter *tiles, const TileStep *step)
{
    const TileValue *to = step->to, *from = step->from.count ? step->from.items[0] : NULL;
    if (step->kind == STEP_LOAD)
        CALL(tiles, TEXT(tiles, "kc_tile_load<%s>", layout_of(tiles, to)), registers(tiles, to),
             section_text(tiles, step->section, to->element, true),
             value_text(tiles->printer, step->section->pad));
    else if (step->kind == STEP_CLEAR)
        CALL(tiles, TEXT(tiles, "kc_tile_clear<%d>", tiles->schedule->threads),
             shared_text(tiles, to, NULL));
    else if (!from)
        internal_error("a tile step of no known kind");
    else if (step->kind == STEP_STORE)
        CALL(tiles, TEXT(tiles, "kc_tile_store<%s>", layout_of(tiles, from)),
             section_text(tiles, step->section, from->element, false), registers(tiles, from));
    else if (step->kind == STEP_PUT)
        CALL(tiles, TEXT(tiles, "kc_tile_put<%s>", layout_of(tiles, from)),
             shared_text(tiles, to, NULL), registers(tiles, from));
    else if (step->kind == STEP_GET)
        CALL(tiles, TEXT(tiles, "kc_tile_get<%s>", layout_of(tiles, to)), registers(tiles, to),
             shared_text(tiles, from, NULL));
    else
        CALL(tiles, "kc_tile_round", registers(tiles, to), registers(tiles, from));
}

void print_tile_step(TilePrinter *tiles, const TileStep *step, const IrStmt *block)
{
    static void (*const printers[])(TilePrinter *, const TileStep *) = {
        [STEP_IOTA] = print_iota,   [STEP_COPY] = print_copy,       [STEP_REDUCE] = print_reduce,
        [STEP_SCAN] = print_scan,   [STEP_DOT] = print_dot,         [STEP_ADD] = print_add,
        [STEP_FETCH] = print_fetch, [STEP_REQUEST] = print_request, [STEP_SEND] = print_send};
    Printer *printer = tiles->printer;
    print_location(printer, block->location);
    switch (step->kind) {
    case STEP_DECLARE:
        print_line(printer, "%s %s[%d];", c_type_text(printer, step->to->element),
                   registers(tiles, step->to), tile_layout_count(step->to->layout));
        break;
    case STEP_MAP:
        print_map(tiles, step, block);
        break;
    case STEP_EXTRACT:
        print_line(printer, "%s = %s[0];",
                   declaration_text(printer, step->var->type, var_name(printer, step->var)),
                   registers(tiles, step->from.items[0]));
        break;
    case STEP_ONCE:
        print_once(tiles, step, block);
        break;
    case STEP_SYNC:
        print_line(printer, "kc_tile_sync<%d>();", tiles->schedule->threads);
        break;
    case STEP_TAKE_TURN:
    case STEP_END_TURN:
        print_line(printer, "kc_%s_turn(kc_warp);", step->kind == STEP_TAKE_TURN ? "take" : "end");
        break;
    case STEP_WAIT:
    case STEP_ANCHOR:
        if (step->kind == STEP_WAIT)
            print_line(printer, "kc_wgmma_wait<%d>();", step->count);
        VEC_EACH (sum, step->from)
            print_line(printer, "kc_anchor(%s);", registers(tiles, *sum));
        break;
    case STEP_FENCE:
        print_line(printer, "kc_fence_async();");
        break;
    default:
        if (step->queue)
            print_queue_step(tiles, step, block);
        else
            (printers[step->kind] ? printers[step->kind] : print_move)(tiles, step);
    }
}
