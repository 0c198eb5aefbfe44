// Finds the loops that surely end. On the GPU every other loop gets a guard.
//
// NVRTC and ptxas take every loop to end: they delete one whose results are unused, replace one by
// a formula, and move later accesses ahead of one that they keep. But they and the prover also know
// that a thread which is past a loop has met the condition for leaving it. So after
// `while (i >= n || j < k) j *= 3;` the check of x[i] may be gone, and the access be made all the
// same. A guard is a second way out, never taken, so the loop has to run to find out.
//
// It costs three instructions a trip, so ordinary loops must be known to end. One does if it has a
// counter, which one statement changes in every trip, and one of these holds:
// - The counter moves one way, and cannot wrap.
// - It moves one way, by steps that cannot jump over the values at which a test stops the loop.
//   A check is such a test too.
// - It is divided or loses its lowest bit, and a test stops the loop at 0.
// - It starts above 0 and is multiplied, and a test stops the loop before it wraps.
#include "lower/intervals.h"

enum { MAX_COUNTERS = 16, MAX_COPIES = 4 }; // that are tried in a loop, and followed from one

typedef struct Survey {
    Arena *arena;
    const Intervals *intervals;
    const IrStmt *loop;
    Map setters;
    IrStmtList moves;          // the assignments that every trip makes
    VEC(const IrExpr *) tests; // the comparisons that every trip passes
    const IrVar *counter;      // the one being tried
} Survey;

// What every trip does

static void add_tests(Survey *survey, const IrExpr *holds)
{
    if (holds->op == IR_AND) {
        add_tests(survey, holds->operands[0]);
        add_tests(survey, holds->operands[1]);
    } else if ((holds->op == IR_LESS || holds->op == IR_LESS_EQUAL || holds->op == IR_NOT_EQUAL) &&
               holds->operands[0]->type->kind == IR_INTEGER) {
        VEC_PUSH(survey->arena, survey->tests, holds);
    }
}

// An exit to a block inside the loop cannot skip a statement of the loop's own lists.
static void survey_list(Survey *survey, const IrStmtList *list)
{
    VEC_EACH (item, *list) {
        IrStmt *stmt = *item;
        if (stmt->kind == IR_ASSIGN && !stmt->declares && stmt->var->type->kind == IR_INTEGER &&
            map_get_pointer(&survey->setters, stmt->var) == stmt)
            VEC_PUSH(survey->arena, survey->moves, stmt);
        if (stmt->kind == IR_CHECK && stmt->check.kind != IR_CHECK_PROBE &&
            stmt->check.verdict != IR_UNSAFE)
            add_tests(survey, stmt->check.condition);
    }
}

// Expressions of the counter

static bool is_invariant(const Survey *survey, const IrExpr *expr)
{
    for (int i = 0; i < expr->operand_count; i++)
        if (!is_invariant(survey, expr->operands[i]))
            return false;
    return expr->op != IR_VAR || !map_get_pointer(&survey->setters, expr->var);
}

// Without the conversions that keep all the bits of the counter.
static const IrExpr *unconverted(const Survey *survey, const IrExpr *expr)
{
    while (expr->op == IR_CONVERT && expr->type->size >= survey->counter->type->size &&
           expr->operands[0]->type->kind == IR_INTEGER)
        expr = expr->operands[0];
    return expr;
}

// Looks through the copies that a trip makes, as for `n--`.
static bool is_counter(const Survey *survey, const IrExpr *expr)
{
    for (int copies = 0; expr->op == IR_VAR && copies < MAX_COPIES; copies++) {
        if (expr->var == survey->counter)
            return true;
        const IrStmt *setter = map_get_pointer(&survey->setters, expr->var);
        if (!setter || setter->kind != IR_ASSIGN || !setter->declares)
            return false;
        expr = setter->value;
    }
    return false;
}

// Whether it is the counter plus something invariant, modulo the counter's size.
static bool follows_counter(const Survey *survey, const IrExpr *expr)
{
    expr = unconverted(survey, expr);
    if (expr->op != IR_ADD && expr->op != IR_SUBTRACT)
        return is_counter(survey, expr);
    const IrExpr *left = expr->operands[0], *right = expr->operands[1];
    if (is_invariant(survey, right))
        return follows_counter(survey, left);
    return expr->op == IR_ADD && is_invariant(survey, left) && follows_counter(survey, right);
}

// Tests

// The values that one side of a comparison can have where it holds. `!=` excludes no interval.
static Interval passing(const Survey *survey, const IrExpr *test, int side)
{
    const IrType *type = ir_before_widening(test->operands[side])->type;
    Interval passes = {ir_type_min(type), ir_type_max(type)};
    Interval other = interval_of(survey->intervals, test->operands[!side]);
    if (test->op != IR_NOT_EQUAL && side == 0)
        passes.high = MIN(passes.high, other.high - (test->op == IR_LESS));
    else if (test->op != IR_NOT_EQUAL)
        passes.low = MAX(passes.low, other.low + (test->op == IR_LESS));
    return passes;
}

// How many values in a row the counter can have at which the test surely fails.
static Wide failing_run(const Survey *survey, const IrExpr *test, int side)
{
    const IrExpr *own = ir_before_widening(test->operands[side]), *other = test->operands[!side];
    if (own->type->size != survey->counter->type->size || !follows_counter(survey, own))
        return 0;
    Wide least = ir_type_min(own->type), most = ir_type_max(own->type);
    if (test->op == IR_NOT_EQUAL) {
        Interval end = interval_of(survey->intervals, other);
        return is_invariant(survey, other) && end.low >= least && end.high <= most;
    }
    Interval passes = passing(survey, test, side);
    return (passes.low - least) + (most - passes.high);
}

static bool has_failing_run(const Survey *survey, Wide length)
{
    VEC_EACH (test, survey->tests)
        if (failing_run(survey, *test, 0) >= length || failing_run(survey, *test, 1) >= length)
            return true;
    return false;
}

static bool stops_at(const Survey *survey, Wide value)
{
    VEC_EACH (test, survey->tests)
        for (int side = 0; side < 2; side++) {
            if (!is_counter(survey, ir_before_widening((*test)->operands[side])))
                continue;
            Interval passes = passing(survey, *test, side);
            if (value < passes.low || value > passes.high ||
                ((*test)->op == IR_NOT_EQUAL &&
                 ir_is_integer_constant((*test)->operands[!side], value)))
                return true;
        }
    return false;
}

// Moves. `next` is the operation in the counter's new `value`, with the counter on its left.

static bool is_exact(const Survey *survey, const IrExpr *value)
{
    for (; value->op != IR_VAR; value = value->operands[0])
        if (!interval_is_exact(survey->intervals, value))
            return false;
    return true;
}

static bool stepping_ends(const Survey *survey, const IrExpr *value, const IrExpr *next)
{
    Interval step = interval_of_step(survey->intervals, next);
    if (step.low <= 0 && step.high >= 0)
        return false;
    return is_exact(survey, value) || has_failing_run(survey, MAX(step.high, -step.low));
}

// A shift takes a negative counter to -1.
static bool shrinking_ends(const Survey *survey, const IrExpr *next)
{
    bool is_shift = next->op == IR_SHIFT_RIGHT;
    return interval_of(survey->intervals, next->operands[1]).low >= (is_shift ? 1 : 2) &&
           is_counter(survey, ir_before_widening(next->operands[0])) && stops_at(survey, 0) &&
           (!is_shift || !survey->counter->type->is_signed || stops_at(survey, -1));
}

// For `mask &= mask - 1`.
static bool clearing_ends(const Survey *survey, const IrExpr *next)
{
    const IrExpr *less = unconverted(survey, next->operands[1]);
    return less->op == IR_SUBTRACT && is_counter(survey, unconverted(survey, less->operands[0])) &&
           ir_is_integer_constant(less->operands[1], 1) && stops_at(survey, 0);
}

// Whether it has the counter's value whenever that is positive.
static bool is_positive_counter(const Survey *survey, const IrExpr *expr)
{
    while (expr->op == IR_CONVERT && expr->type->kind == IR_INTEGER &&
           ir_type_max(expr->type) >= ir_type_max(survey->counter->type))
        expr = expr->operands[0];
    return is_counter(survey, expr);
}

// The loop's own condition must come before the move, so that the counter stays positive for good.
static bool growing_ends(const Survey *survey, const IrExpr *next)
{
    const IrExpr *test = survey->loop->loop.condition, *by = next->operands[1];
    if (by->op != IR_CONSTANT || by->integer < 1 || by->integer > 16 ||
        survey->loop->loop.head.count ||
        interval_at_start(survey->intervals, survey->counter).low < 1)
        return false;
    while (test->op == IR_AND)
        test = test->operands[0];
    if ((test->op != IR_LESS && test->op != IR_LESS_EQUAL) ||
        test->operands[0]->type->kind != IR_INTEGER ||
        !is_positive_counter(survey, test->operands[0]))
        return false;
    Wide factor = next->op == IR_MULTIPLY ? by->integer : (Wide)1 << by->integer;
    return factor > 1 &&
           passing(survey, test, 0).high * factor <= ir_type_max(survey->counter->type);
}

static bool move_ends(const Survey *survey, const IrExpr *value)
{
    const IrExpr *next = unconverted(survey, value);
    if (next->operand_count != 2 || next->type->kind != IR_INTEGER ||
        !is_counter(survey, unconverted(survey, next->operands[0])))
        return false;
    if (next->op == IR_ADD || next->op == IR_SUBTRACT)
        return stepping_ends(survey, value, next);
    if (next->op == IR_DIVIDE || next->op == IR_SHIFT_RIGHT)
        return shrinking_ends(survey, next);
    if (next->op == IR_BIT_AND)
        return clearing_ends(survey, next);
    return (next->op == IR_MULTIPLY || next->op == IR_SHIFT_LEFT) && growing_ends(survey, next);
}

bool loop_surely_ends(Arena *arena, const Intervals *intervals, const IrStmt *loop)
{
    if (ir_is_integer_constant(loop->loop.condition, false))
        return true;
    Survey survey = {.arena = arena, .intervals = intervals, .loop = loop};
    survey.setters = ir_find_setters(arena, loop);
    add_tests(&survey, loop->loop.condition);
    survey_list(&survey, &loop->loop.step);
    survey_list(&survey, &loop->loop.head);
    survey_list(&survey, &loop->loop.body);
    for (int i = 0; i < MIN(survey.moves.count, MAX_COUNTERS); i++) {
        survey.counter = survey.moves.items[i]->var;
        if (move_ends(&survey, survey.moves.items[i]->value))
            return true;
    }
    return false;
}
