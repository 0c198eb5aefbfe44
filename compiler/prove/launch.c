// The start of a trace: the launch values, what the launcher has made sure of, and the position.
#include "prove/executor.h"

#include "kc_abi.h"

void add_launch_fact(Executor *executor, Formula *fact)
{
    Algebra *algebra = executor->algebra;
    if (executor->loop || !executor->state.path)
        return;
    fact = formula_implies(algebra, path_branches(algebra, executor->state.path, NULL), fact);
    FormulaList parts = formula_split(algebra, FORMULA_AND, fact);
    VEC_EACH (part, parts)
        if (!((*part)->traits.depends & ON_TRIP))
            VEC_PUSH(algebra->arena, executor->trace->facts, *part);
}

static Range natural_range(const IrVar *var)
{
    switch (var->kind) {
    case IR_VAR_EXTENT:
        return (Range){0, KC_ABI_MAX_BYTES / MAX(var->object->element->size, 1)};
    case IR_VAR_ADDRESS:
        return (Range){0, INT64_MAX};
    case IR_VAR_SM_COUNT:
        return (Range){1, INT32_MAX};
    default:
        return type_range(var->type);
    }
}

// What the first run of `setup` has shown of a launch value.
typedef struct Known {
    Range range;
    Wide divisor;
    bool is_pow2;
} Known;

// A known multiple of 4 is written as 4 * (n / 4), so that alignment and strides see the factor.
static Atom *new_launch_value(Executor *executor, IrVar *var, const Known *known)
{
    Algebra *algebra = executor->algebra;
    Wide divisor = known[var->id].divisor;
    Atom *atom = atom_variable(algebra, ATOM_LAUNCH, known[var->id].range);
    atom->var = var;
    atom->is_pow2 = known[var->id].is_pow2;
    VEC_PUSH(algebra->arena, executor->trace->launch_values, atom);
    Term *quotient = term_divide_by(algebra, atom->term, divisor);
    if (term_atom(quotient) && term_atom(quotient)->kind == ATOM_QUOTIENT &&
        term_atom(quotient)->operands[0] == atom->term)
        term_atom(quotient)->is_whole = true;
    write_var(executor, var, term_scale(algebra, quotient, divisor));
    add_launch_fact(executor, formula_equal(algebra, atom->term, read_var(executor, var)));
    return atom;
}

// What the prover cannot compute, the launcher still knows.
static void adopt(Executor *executor, const IrStmt *stmt, const Known *known)
{
    if (!stmt->declares || !ir_is_integral(stmt->var->type))
        return;
    Term *value = read_var(executor, stmt->var);
    if (!(value->traits.depends & VARYING))
        return;
    Atom *atom = new_launch_value(executor, stmt->var, known);
    const Atom *load = term_atom(value);
    if (stmt->kind == IR_LOAD && stmt->place->object->space == IR_SPACE_PARAMETER && load &&
        load->kind == ATOM_UNKNOWN && load->count == 1 && term_is_constant(load->operands[0]))
        VEC_PUSH(executor->algebra->arena, executor->trace->members,
                 (Member){atom, stmt->place->object, (long)load->operands[0]->constant});
    else
        add_launch_fact(executor, formula_equal(executor->algebra, atom->term, value));
}

static const Range grid_limits[3] = {{1, INT32_MAX}, {1, UINT32_MAX}, {1, UINT32_MAX}};
static const Range range_limit = {1, (Wide)1 << 62};

// A slice limits each of its extents. Shared memory limits only the bytes of an array, of which
// there are none if another extent is 0, or if an element has none.
static Formula *extent_fact(Executor *executor, const IrObject *object, int axis)
{
    Algebra *algebra = executor->algebra;
    Term *extent = raw_value(executor, object->extents.items[axis]);
    Range limit = {0, object->element->size ? KC_ABI_MAX_BYTES : INT64_MAX};
    Formula *is_limited = formula_within(algebra, extent, limit);
    for (int other = 0; object->space != IR_SPACE_GLOBAL && other < object->extents.count; other++)
        if (other != axis)
            is_limited =
                formula_or(algebra, is_limited,
                           formula_compare(algebra, FORMULA_EQUAL,
                                           raw_value(executor, object->extents.items[other])));
    return is_limited;
}

static void add_shape_facts(Executor *executor)
{
    Algebra *algebra = executor->algebra;
    const IrKernel *kernel = executor->kernel;
    for (int axis = 0; !kernel->is_loop_kernel && axis < 3; axis++)
        add_launch_fact(executor, formula_within(algebra, raw_value(executor, kernel->grid[axis]),
                                                 grid_limits[axis]));
    VEC_EACH (range, kernel->ranges)
        add_launch_fact(executor,
                        formula_within(algebra, raw_value(executor, *range), range_limit));
    VEC_EACH (each, kernel->objects) {
        const IrObject *object = *each;
        if (object->address) {
            Term *rest =
                term_modulo(algebra, read_var(executor, object->address), object->alignment);
            add_launch_fact(executor, formula_compare(algebra, FORMULA_EQUAL, rest));
        }
        for (int axis = 0; !object->present && axis < object->extents.count; axis++)
            add_launch_fact(executor, extent_fact(executor, object, axis));
    }
}

static void run_setup(Executor *executor, const Known *known)
{
    Algebra *algebra = executor->algebra;
    Trace *trace = executor->trace;
    const IrKernel *kernel = executor->kernel;
    trace->launch_values.count = trace->members.count = trace->facts.count = 0;
    executor->state = (State){NEW(algebra->arena, Path), NEW(algebra->arena, Epoch),
                              NEW_ARRAY(algebra->arena, Term *, executor->slot_count + 1)};
    VEC_EACH (var, kernel->vars) {
        if (!ir_is_launch_value(*var) || (*var)->kind == IR_VAR_SETUP)
            continue;
        if (ir_is_integral((*var)->type))
            new_launch_value(executor, *var, known);
        else
            write_var(
                executor, *var,
                unknown_of(executor, new_function(executor, (*var)->type, NULL), (TermList){0}));
    }
    for (int i = 0; i < kernel->setup.count && executor->state.path; i++) {
        run_list(executor, &(IrStmtList){&kernel->setup.items[i], 1, 1});
        const IrStmt *stmt = kernel->setup.items[i];
        if (stmt->var && executor->slot_of[stmt->var->id] < 0)
            adopt(executor, stmt, known);
    }
    if (!executor->state.path)
        executor->state.path = NEW(algebra->arena, Path);
    VEC_EACH (stmt, kernel->setup)
        adopt(executor, *stmt, known);
    add_shape_facts(executor);
}

// From the facts that say `value % constant == 0`.
static Wide known_divisor(const Trace *trace, const Atom *value)
{
    const Wide largest = 1 << 20;
    Wide divisor = 1;
    VEC_EACH (fact, trace->facts) {
        const Atom *rest = (*fact)->kind == FORMULA_EQUAL ? term_atom((*fact)->term) : NULL;
        if (!rest || rest->kind != ATOM_REMAINDER || rest->operands[0] != value->term ||
            !term_is_constant(rest->operands[1]))
            continue;
        Wide factor = rest->operands[1]->constant;
        if (factor > 0 && factor <= largest && divisor <= largest)
            divisor *= factor / wide_gcd(divisor, factor);
    }
    return value->var->kind == IR_VAR_ADDRESS ? 1 : divisor;
}

static bool is_known_pow2(const Trace *trace, const Atom *value)
{
    VEC_EACH (fact, trace->facts) {
        bool is_list = (*fact)->kind == FORMULA_OR && (*fact)->count;
        for (int i = 0; is_list && i < (*fact)->count; i++) {
            const Formula *part = (*fact)->parts[i];
            Wide power = part->kind == FORMULA_EQUAL ? -part->term->constant : 0;
            is_list = power > 0 && (power & (power - 1)) == 0 &&
                      term_plus(trace->algebra, part->term, power) == value->term;
        }
        if (is_list)
            return true;
    }
    return false;
}

// Narrows the range of each launch value by the facts, at least to its sign.
static void narrow_launch_values(Executor *executor, Known *known)
{
    Algebra *algebra = executor->algebra;
    Formula *facts = formula_all(algebra, executor->trace->facts);
    AtomSet mentioned = {.arena = algebra->arena};
    gather_formula(&mentioned, facts);

    VEC_EACH (each, executor->trace->launch_values) {
        Atom *atom = *each;
        Range *range = &known[atom->var->id].range;
        known[atom->var->id].divisor = known_divisor(executor->trace, atom);
        known[atom->var->id].is_pow2 = is_known_pow2(executor->trace, atom);
        VEC_EACH (fact, executor->trace->facts) {
            const Term *term = (*fact)->kind <= FORMULA_EQUAL ? (*fact)->term : NULL;
            if (!term || term->count != 1 ||
                term->summands[0].monomial != atom->term->summands[0].monomial)
                continue;
            if ((*fact)->kind == FORMULA_EQUAL)
                *range = range_meet(*range, range_of(-term->constant));
            else if (term->summands[0].coefficient > 0)
                range->low = MAX(range->low, -term->constant);
            else
                range->high = MIN(range->high, term->constant);
        }
        for (int least = 1; least > range->low && least >= 0 && atom_set_has(&mentioned, atom);
             least--) {
            Formula *below = formula_less(algebra, atom->term, term_constant(algebra, least));
            if (is_plainly_impossible(executor->solver, formula_and(algebra, below, facts)))
                range->low = least;
        }
        if (range->low > range->high) // no launch runs
            *range = natural_range(atom->var);
    }
}

static Term *new_position(Executor *executor, AtomKind kind, int axis, Wide count, IrVar *var)
{
    Term *term = term_constant(executor->algebra, 0);
    if (count > 1) {
        Atom *atom = atom_variable(executor->algebra, kind, (Range){0, count - 1});
        atom->axis = axis;
        term = atom->term;
        VEC_PUSH(executor->algebra->arena, executor->position, term);
    }
    if (var)
        write_var(executor, var, term);
    return term;
}

static void place_thread(Executor *executor)
{
    Algebra *algebra = executor->algebra;
    Trace *trace = executor->trace;
    const IrKernel *kernel = executor->kernel;
    for (int axis = 0; axis < 3; axis++) {
        // Under its name, the grid's side is known to fit gridDim, and is one factor of a stride.
        IrExpr *side = kernel->grid[axis];
        trace->grid[axis] = term_name(algebra, raw_value(executor, side), grid_limits[axis]);
        if (side->op == IR_VAR && side->var->kind == IR_VAR_SETUP)
            write_var(executor, side->var, trace->grid[axis]);
        Wide blocks = MIN(trace->grid[axis]->range.high, grid_limits[axis].high);
        trace->block[axis] =
            new_position(executor, ATOM_BLOCK, axis, blocks, kernel->block_index[axis]);
        trace->thread[axis] = new_position(executor, ATOM_THREAD, axis, kernel->block[axis],
                                           kernel->thread_index[axis]);
    }
    for (int axis = 2; axis >= 0; axis--)
        trace->thread_number =
            term_add(algebra, term_scale(algebra, trace->thread_number, kernel->block[axis]),
                     trace->thread[axis]);
}

static void place_iteration(Executor *executor)
{
    Trace *trace = executor->trace;
    const IrKernel *kernel = executor->kernel;
    for (int axis = 0; axis < kernel->indices.count; axis++) {
        Term *range = raw_value(executor, kernel->ranges.items[axis]);
        VEC_PUSH(executor->algebra->arena, trace->ranges, range);
        VEC_PUSH(executor->algebra->arena, trace->indices,
                 new_position(executor, ATOM_INDEX, axis, MIN(range->range.high, range_limit.high),
                              kernel->indices.items[axis]));
    }
}

// `setup` runs twice: the facts of the first run give the launch values of the second their ranges.
void run_launch(Executor *executor)
{
    Algebra *algebra = executor->algebra;
    Trace *trace = executor->trace;
    const IrKernel *kernel = executor->kernel;
    Known *known = NEW_ARRAY(algebra->arena, Known, kernel->vars.count + 1);
    VEC_EACH (var, kernel->vars)
        if (ir_is_integral((*var)->type))
            known[(*var)->id] = (Known){natural_range(*var), 1, false};
    VEC_EACH (size, executor->options.positive_sizes)
        known[(*size)->var->id].range.low = 1;
    executor->in_setup = true;
    run_setup(executor, known);
    narrow_launch_values(executor, known);
    run_setup(executor, known);
    trace->extents = NEW_ARRAY(algebra->arena, TermList, kernel->objects.count + 1);
    VEC_EACH (object, kernel->objects)
        VEC_EACH (extent, (*object)->extents)
            VEC_PUSH(algebra->arena, trace->extents[(*object)->id], raw_value(executor, *extent));
    trace->thread_number = term_constant(algebra, 0);
    if (kernel->is_loop_kernel)
        place_iteration(executor);
    else
        place_thread(executor);
    executor->in_setup = false;
    executor->state.path = NEW(algebra->arena, Path);
}
