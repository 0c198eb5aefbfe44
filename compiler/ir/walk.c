// Walks over statements, expressions and variables, and says what a statement may do.
#include "ir/tiles.h"

int ir_child_lists(IrStmt *stmt, IrStmtList *lists[IR_MAX_CHILD_LISTS])
{
    switch (stmt->kind) {
    case IR_IF:
        lists[0] = &stmt->branch.then;
        lists[1] = &stmt->branch.otherwise;
        return 2;
    case IR_LOOP:
        lists[0] = &stmt->loop.head;
        lists[1] = &stmt->loop.body;
        lists[2] = &stmt->loop.step;
        return 3;
    case IR_BLOCK:
        lists[0] = &stmt->block.body;
        return 1;
    case IR_TILE:
        lists[0] = &stmt->tile->bodies;
        return 1;
    default:
        return 0;
    }
}

void ir_visit_tree(const IrStmt *stmt, void (*visit)(IrStmt *stmt, void *data), void *data)
{
    visit((IrStmt *)stmt, data);
    IrStmtList *children[IR_MAX_CHILD_LISTS];
    int count = ir_child_lists((IrStmt *)stmt, children);
    for (int child = 0; child < count; child++)
        ir_visit_stmts(children[child], visit, data);
}

void ir_visit_stmts(const IrStmtList *list, void (*visit)(IrStmt *stmt, void *data), void *data)
{
    for (int i = 0; i < list->count; i++)
        ir_visit_tree(list->items[i], visit, data);
}

void ir_visit_device_code(const IrKernel *kernel, void (*visit)(IrStmt *stmt, void *data),
                          void *data)
{
    ir_visit_stmts(&kernel->prologue, visit, data);
    ir_visit_stmts(&kernel->body->block.body, visit, data);
    ir_visit_stmts(&kernel->finish, visit, data);
}

typedef struct Visitor {
    void (*visit)(IrExpr **slot, void *data);
    void *data;
} Visitor;

static void visit_slot(const Visitor *visitor, IrExpr **slot)
{
    if (*slot)
        visitor->visit(slot, visitor->data);
}

static void visit_list(const Visitor *visitor, IrExprList *list)
{
    VEC_EACH (item, *list)
        visit_slot(visitor, item);
}

void tile_visit(TileExpr *expr, void (*visit)(TileExpr *expr, void *data), void *data)
{
    VEC_EACH (operand, expr->operands)
        tile_visit(*operand, visit, data);
    visit(expr, data);
}

static void visit_section(const Visitor *visitor, TileSection *section)
{
    for (int axis = 0; axis < section->rank; axis++) {
        visit_slot(visitor, &section->axes[axis].start);
        visit_slot(visitor, &section->axes[axis].extent);
    }
    visit_slot(visitor, &section->pad);
}

static void visit_scalars(TileExpr *expr, void *visitor)
{
    if (expr->op == TILE_LOAD)
        visit_section(visitor, expr->section);
    else if (expr->op == TILE_IOTA)
        visit_slot(visitor, &expr->start);
    else if (expr->op == TILE_MAP)
        visit_slot(visitor, &expr->map.result);
}

void ir_visit_exprs(IrStmt *stmt, void (*visit)(IrExpr **slot, void *data), void *data)
{
    Visitor visitor = {visit, data};
    if (stmt->place) {
        visit_list(&visitor, &stmt->place->subscripts);
        visit_slot(&visitor, &stmt->place->offset);
        VEC_EACH (step, stmt->place->steps)
            visit_slot(&visitor, &step->index);
    }
    visit_slot(&visitor, &stmt->value);
    switch (stmt->kind) {
    case IR_CALL:
        visit_list(&visitor, &stmt->call.arguments);
        break;
    case IR_PRINT:
        VEC_EACH (argument, stmt->print.arguments)
            visit_slot(&visitor, &argument->value);
        break;
    case IR_CHECK:
        visit_slot(&visitor, &stmt->check.condition);
        visit_list(&visitor, &stmt->check.message.values);
        break;
    case IR_IF:
        visit_slot(&visitor, &stmt->branch.condition);
        break;
    case IR_LOOP:
        visit_slot(&visitor, &stmt->loop.condition);
        break;
    case IR_TILE:
        if (stmt->tile->section)
            visit_section(&visitor, stmt->tile->section);
        tile_visit(stmt->tile->value, visit_scalars, &visitor);
        break;
    default:
        break;
    }
}

void ir_visit_uses(const IrExpr *expr, void (*visit)(IrVar *var, void *data), void *data)
{
    if (expr->op == IR_VAR)
        visit(expr->var, data);
    for (int i = 0; i < expr->operand_count; i++)
        ir_visit_uses(expr->operands[i], visit, data);
}

typedef struct UseVisitor {
    void (*visit)(IrVar *var, void *data);
    void *data;
} UseVisitor;

static void visit_uses_in_slot(IrExpr **slot, void *data)
{
    const UseVisitor *visitor = data;
    ir_visit_uses(*slot, visitor->visit, visitor->data);
}

void ir_visit_reads(const IrStmt *stmt, void (*visit)(IrVar *var, void *data), void *data)
{
    ir_visit_exprs((IrStmt *)stmt, visit_uses_in_slot, &(UseVisitor){visit, data});
}

bool ir_uses_var(const IrExpr *expr, const IrVar *var)
{
    for (int i = 0; i < expr->operand_count; i++)
        if (ir_uses_var(expr->operands[i], var))
            return true;
    return expr->op == IR_VAR && expr->var == var;
}

typedef struct ReadSearch {
    const IrVar *var;
    bool is_found;
} ReadSearch;

static void find_read(IrExpr **slot, void *data)
{
    ReadSearch *search = data;
    search->is_found |= ir_uses_var(*slot, search->var);
}

bool ir_reads_var(const IrStmt *stmt, const IrVar *var)
{
    ReadSearch search = {.var = var};
    ir_visit_exprs((IrStmt *)stmt, find_read, &search);
    return search.is_found;
}

// What a statement may do

bool ir_is_meeting(const IrStmt *stmt)
{
    if (stmt->kind != IR_CALL)
        return false;
    BuiltinEffect effect = stmt->call.builtin->effect;
    return effect == EFFECT_BLOCK_BARRIER || effect == EFFECT_WARP_BARRIER ||
           effect == EFFECT_WARP_EXCHANGE;
}

typedef struct GpuCallSearch {
    GpuNeed need;
    const IrStmt *found;
} GpuCallSearch;

static void note_gpu_call(IrStmt *stmt, void *data)
{
    GpuCallSearch *search = data;
    GpuNeed need = stmt->kind == IR_CALL ? builtin_gpu_need(stmt->call.builtin) : NEEDS_NOTHING;
    if (!search->found && need && (!search->need || need == search->need))
        search->found = stmt;
}

const IrStmt *ir_find_gpu_call(const IrKernel *kernel, GpuNeed need)
{
    GpuCallSearch search = {need, NULL};
    ir_visit_stmts(&kernel->body->block.body, note_gpu_call, &search);
    return search.found;
}

typedef struct Setters {
    Arena *arena;
    const IrStmt *loop;
    Map map;
} Setters;

static void note_setter(IrStmt *stmt, void *data)
{
    Setters *setters = data;
    if (stmt->var)
        map_put_pointer(setters->arena, &setters->map, stmt->var,
                        map_get_pointer(&setters->map, stmt->var) ? setters->loop : stmt);
}

Map ir_find_setters(Arena *arena, const IrStmt *loop)
{
    Setters setters = {.arena = arena, .loop = loop};
    ir_visit_tree(loop, note_setter, &setters);
    return setters.map;
}

bool ir_is_assembly(const IrStmt *stmt)
{
    return stmt->kind == IR_CALL && stmt->call.builtin->effect == EFFECT_ASSEMBLY;
}

bool ir_writes_place(const IrStmt *stmt)
{
    return stmt->kind == IR_STORE ||
           (stmt->kind == IR_CALL && stmt->call.builtin->effect != EFFECT_ATOMIC_LOAD);
}

bool ir_clobbers(const IrStmt *stmt, const IrObject *object)
{
    // A raw pointer reaches no other kind of object unless its address has been taken.
    if (stmt->place && stmt->place->object->space == IR_SPACE_RAW)
        return ir_writes_place(stmt) && !ir_is_assembly(stmt) && object->space == IR_SPACE_GLOBAL &&
               object->is_written;
    return stmt->kind == IR_CALL &&
           (stmt->call.external || (stmt->call.assembly && stmt->call.assembly->clobbers_memory)) &&
           (object->space == IR_SPACE_SHARED ||
            (object->space == IR_SPACE_GLOBAL && object->is_written));
}
