// The IR: typed, structured, and the same for the prover, the interpreter and the emitters.
//
// - Calls are inlined, so a kernel is one tree of statements.
// - Expressions are pure and total: they read variables, never memory, and cannot fault. Every
//   conversion is explicit. Nodes may be shared, and are not changed once built, except for `wrap`
//   and `stall`.
// - Variables have no address. Whatever has one is an object, which statements reach by a place.
// - Every fault is an explicit IR_CHECK before the statement that it protects.
// - There are no pointers: ir_build() turns each into an object and an offset. A raw one has the
//   object that stands for all memory, and its address as the offset.
#ifndef KERNELC_IR_H
#define KERNELC_IR_H

#include "base/base.h"
#include "types/builtins.h"

typedef struct IrType IrType;
typedef struct IrExpr IrExpr;
typedef struct IrStmt IrStmt;
typedef struct IrObject IrObject;
typedef struct IrPlace IrPlace;
typedef VEC(IrExpr *) IrExprList;
typedef VEC(IrStmt *) IrStmtList;

// Types

typedef enum { IR_BOOL, IR_INTEGER, IR_FLOAT, IR_ARRAY, IR_RECORD } IrTypeKind;

// Every field is aligned for its type. Bit-fields and the misaligned members of packed structs
// have become unsigned integers or arrays of bytes, and a bool is stored as an ir_u8.
typedef struct IrField {
    const char *name; // never NULL
    const IrType *type;
    long offset;
} IrField;

// Types compare by address.
struct IrType {
    IrTypeKind kind;
    const char *name; // "i32", "bf16", or a record's name in the source, which need not be unique
    long size;
    int alignment;
    bool is_signed;
    bool is_union;
    const IrType *element; // of an array
    long length;           // of an array
    VEC(IrField) fields;
};

extern const IrType ir_bool, ir_i8, ir_u8, ir_i16, ir_u16, ir_i32, ir_u32, ir_i64, ir_u64;
// f16 and bf16 are only loaded, stored, selected and converted: their arithmetic is done in f32.
extern const IrType ir_f16, ir_bf16, ir_f32, ir_f64;
// Appears in launch conditions alone.
extern const IrType ir_i128;

static inline bool ir_is_integral(const IrType *type)
{
    return type->kind == IR_INTEGER || type->kind == IR_BOOL;
}

// The range of an integer type or of ir_bool.
Wide ir_type_min(const IrType *type);
Wide ir_type_max(const IrType *type);
// Whether both are integral, and `wide` has every value of `narrow`.
bool ir_type_holds(const IrType *wide, const IrType *narrow);
// `value` reduced to the range of such a type, as a conversion would.
Wide ir_type_wrap(const IrType *type, Wide value);

// Variables

typedef enum {
    // Launch values: the launcher knows them, and the kernel only reads them.
    IR_VAR_PARAMETER, // a scalar parameter
    IR_VAR_EXTENT,    // i64: extent `axis` of the argument for `object`; its length if that is flat
    IR_VAR_PRESENT,   // bool: the argument for `object` is not kc_none
    IR_VAR_ADDRESS,   // i64: the address of the argument for `object`, for checks of alignment
    IR_VAR_SM_COUNT,  // i64, at least 1
    IR_VAR_SETUP,     // assigned in the kernel's `setup`
    // A thread's or an iteration's position, read-only.
    IR_VAR_THREAD_INDEX, // u32: threadIdx along `axis`
    IR_VAR_BLOCK_INDEX,  // u32: blockIdx along `axis`
    IR_VAR_LOOP_INDEX,   // i64: index `axis` of the forall
    // The rest belong to one thread or iteration.
    IR_VAR_LOCAL,     // named in the source
    IR_VAR_TEMPORARY, // made by the compiler
} IrVarKind;

typedef struct IrVar {
    int id; // its index in the kernel's `vars`
    IrVarKind kind;
    const char *name;   // as in the source, or a hint such as "p.n"; not unique
    const IrType *type; // a scalar or a record
    Location location;
    IrObject *object;
    int axis;
    // Of a forall's index with `by`; else 0. The variable and its range count steps, and the body
    // starts by multiplying.
    long step;
    const char *stepped;   // then the name of the product, which is the source's index
    const IrExpr *meaning; // of an extent or a range that the source gives as an expression
} IrVar;

// Expressions

// Unless noted, the operands and the result have one type. Integer arithmetic is done at 32 bits or
// more, and wraps. X(name, spelling in dumps, operand count)
#define IR_OPS(X)                                                                                 \
    X(CONSTANT, "constant", 0) /* of a record: all zero */                                        \
    X(VAR, "var", 0)                                                                              \
    X(CONVERT, "convert", 1) /* between scalars; float to integer saturates, and NaN gives 0 */   \
    X(NEGATE, "-", 1)                                                                             \
    X(COMPLEMENT, "~", 1)                                                                         \
    X(NOT, "!", 1)           /* bool */                                                           \
    X(IS_POW2, "is_pow2", 1) /* an integer to bool */                                             \
    X(ADD, "+", 2)                                                                                \
    X(SUBTRACT, "-", 2)                                                                           \
    X(MULTIPLY, "*", 2)                                                                           \
    X(DIVIDE, "/", 2)             /* truncates; a check before it excludes an integer 0 */        \
    X(REMAINDER, "%", 2)          /* integers; likewise */                                        \
    X(CEIL_DIVIDE, "ceil_div", 2) /* i64 or i128; a check before it makes the divisor positive */ \
    X(FLOOR_DIVIDE, "floor_div", 2) /* i128, by a positive constant */                            \
    X(MIN, "min", 2)                /* integers */                                                \
    X(MAX, "max", 2)                                                                              \
    X(BIT_AND, "&", 2)                                                                            \
    X(BIT_OR, "|", 2)                                                                             \
    X(BIT_XOR, "^", 2)                                                                            \
    X(SHIFT_LEFT, "<<", 2) /* the count is any integer; outside 0 to width - 1 it is oversized */ \
    X(SHIFT_RIGHT, ">>", 2)                                                                       \
    X(EQUAL, "==", 2) /* these four give bool; there is no > or >= */                             \
    X(NOT_EQUAL, "!=", 2)                                                                         \
    X(LESS, "<", 2)                                                                               \
    X(LESS_EQUAL, "<=", 2)                                                                        \
    X(AND, "&&", 2) /* bool; like SELECT, they evaluate only the operands that count */           \
    X(OR, "||", 2)                                                                                \
    X(SELECT, "?:", 3)        /* a bool, then two values of any one type */                       \
    X(BUILTIN, "builtin", -1) /* a built-in with EFFECT_NONE */

typedef enum {
#define IR_OP_ENUMERATOR(name, spelling, operands) IR_##name,
    IR_OPS(IR_OP_ENUMERATOR)
#undef IR_OP_ENUMERATOR
} IrOp;

// What the prover knows of a signed +, -, * or negation, of a shift, or of a signed / or %.
// One that does not wrap has a result that fits its type and a shift count that is not oversized,
// wherever the kernel evaluates it, so C's own operator is right for it.
typedef enum { IR_MAY_WRAP, IR_WRAPS_ONLY_IN_CHECKED_COPY, IR_NEVER_WRAPS } IrWrap;

enum { IR_MAX_OPERANDS = 4 };

struct IrExpr {
    IrOp op;
    const IrType *type;
    Location location;
    IrWrap wrap;
    // Of a loop's counter plus or minus a step that is no constant: the same knowledge, with a step
    // below 1 in place of a wrap.
    IrWrap stall;
    int operand_count;
    IrExpr *operands[IR_MAX_OPERANDS];
    union {
        Wide integer; // IR_CONSTANT of an integer type or bool, within the type's range
        double real;  // IR_CONSTANT of a float type, already rounded to it
        IrVar *var;
        const Builtin *builtin; // its '$' is the type of the first operand
    };
};

static inline bool ir_is_ruled_out(IrWrap wrap, bool is_checked_copy)
{
    return wrap == IR_NEVER_WRAPS || (wrap == IR_WRAPS_ONLY_IN_CHECKED_COPY && !is_checked_copy);
}

// Memory

typedef enum {
    IR_SPACE_GLOBAL,    // an array parameter
    IR_SPACE_SHARED,    // one for each block
    IR_SPACE_LOCAL,     // one for each thread or iteration
    IR_SPACE_CONSTANT,  // a static const table or a string; read-only
    IR_SPACE_PARAMETER, // a struct or union passed by value; read-only
    IR_SPACE_RAW,       // all memory, as bytes from address 0; only `unsafe` statements reach it
} IrSpace;

// A dense row-major array of rank 0 or more.
struct IrObject {
    int id; // its index in the kernel's `objects`
    const char *name;
    Location location;
    IrSpace space;
    const IrType *element; // never an array
    // Each is an i64 constant or launch value, and is not negative. A flat parameter has one, its
    // length. Those of an absent argument may be anything: its accesses check `present` first.
    IrExprList extents;
    int alignment; // that its address is sure to have
    bool is_flat;
    bool is_written;
    bool holds_tile;          // in a tile kernel's scalar body: a local that need not start as zero
    IrVar *present, *address; // NULL unless the kernel needs them
    const unsigned char *bytes; // the contents, in IR_SPACE_CONSTANT
    // From the prover: the parameters that may be the very same slice as this one, although one of
    // the two is written. The relation is symmetric.
    VEC(IrObject *) in_place;
};

// How an access or a check is made safe, from the best way to the worst.
typedef enum {
    IR_PROVED,
    IR_AT_LAUNCH,       // a launch condition refuses every launch in which it would fail
    IR_IN_CHECKED_COPY, // it can fail only where a launch condition picks the checked copy
    IR_AT_RUN_TIME,
    IR_UNSAFE, // written in `unsafe`: tested under --check alone
} IrVerdict;

// One access as the source writes it. `x[i] += 1` is one site with two places. Each inlined copy
// of an access has a site of its own.
typedef struct IrSite {
    Location location;
    const char *text; // "x[i + 1]"
    bool is_unsafe;
    const char *cache_hint; // NULL, or PTX's name for one, such as "cs"; it changes no meaning
    bool is_section;
} IrSite;

// One level into a record or into an array inside one.
typedef struct IrStep {
    const IrField *field; // or NULL
    IrExpr *index;        // i64
} IrStep;

// The bytes that an access touches. It starts in one of two ways, then follows `steps`:
// - at one element of `object`, with an i64 subscript for each extent;
// - at a `view` that lies `offset` (i64) times `unit` bytes into `object`, when `offset` is set.
struct IrPlace {
    IrObject *object;
    IrExprList subscripts;
    IrExpr *offset;
    long unit; // divides the sizes of `view` and of the object's element
    const IrType *view;
    VEC(IrStep) steps;
    const IrType *type; // of what it reaches; never an array
    IrSite *site;       // NULL where the source has no subscript or `*`, as for `s.x` of a local
    bool is_volatile;   // `unsafe` code has asked that each load and store of it be made
};

// Statements

// Text with a "{}" for each value. The values are integers or bools.
typedef struct IrMessage {
    const char *format;
    IrExprList values;
} IrMessage;

typedef enum {
    IR_CHECK_BOUNDS, // an index or an offset is inside its array; a pointer or an array is there
    IR_CHECK_ALIGNMENT,
    IR_CHECK_DIVISOR,
    IR_CHECK_ASSERT,
    IR_CHECK_REQUIRES, // in `setup`: a `requires`, or an extent that must not be negative
    IR_CHECK_PROBE,    // in a tile kernel's outline: only asks for a verdict, and stops nothing
} IrCheckKind;

typedef struct IrCheck {
    IrCheckKind kind;
    IrExpr *condition; // the thread stops unless it holds; built from signed comparisons and &&
    IrMessage message; // "index {} is outside x[{}]"
    IrSite *site;      // of the access that it protects, or NULL
    IrVerdict verdict; // IR_AT_RUN_TIME or IR_UNSAFE until the prover has run
} IrCheck;

// A piece of printf's arguments: a value, or a string literal.
typedef struct IrPrintArgument {
    IrExpr *value;
    const char *text;
} IrPrintArgument;

// A call of a function that is linked in from CUDA C++. It may do all that a "memory" clobber may.
typedef struct IrExternal {
    const char *name;
    Location location;
    // Which of the u64s are pointers: the result, and then each argument.
    const bool *is_pointer;
} IrExternal;

// Inline PTX is a run of IR_CALL statements with EFFECT_ASSEMBLY:
// - kc_asm_address, for each pointer that it is given: var = the address of `place`, as a u64. This
//   one also stands alone, wherever else a pointer becomes an address;
// - kc_asm, with `assembly`. Its first arguments are a variable for each output;
// - kc_asm_output, for each of those: var = what the PTX left in it.
typedef enum {
    IR_ASSIGN,  // var = value
    IR_LOAD,    // var = place
    IR_STORE,   // place = value
    IR_DECLARE, // a local object comes into scope, zeroed
    IR_CALL,    // [var =] a built-in that has an effect
    IR_PRINT,
    IR_CHECK,
    IR_REDUCE, // value joins a reduction
    IR_IF,
    IR_LOOP,  // forever { head; if (!condition) leave; body; step }
    IR_BLOCK, // a scope, and something to exit from
    IR_EXIT,  // goes to the end of an enclosing block or loop: break, continue and return
    IR_TILE,  // works on whole tiles; only in the body that ir/tiles.h describes
} IrStmtKind;

struct IrStmt {
    IrStmtKind kind;
    Location location;
    // On the first statement made for one that the source has directly inside braces: where that
    // one starts. Nowhere on the others.
    Location statement;
    bool is_unsafe;        // written inside `unsafe`
    bool is_partial_store; // a load that only keeps the bits beside a bit-field that is stored
    // Exactly one statement declares each local, temporary and setup variable. It is the first to
    // set it, and every other use follows it in the same list, or is nested in what follows. What a
    // loop's head declares is also in scope in its condition, body and step.
    bool declares;
    IrVar *var;
    IrExpr *value;
    IrPlace *place;
    union {
        IrObject *object; // IR_DECLARE
        struct {
            // Its '$' is the type of `place`, else of `var`. Optional arguments are filled in.
            const Builtin *builtin;
            IrExprList arguments; // without the pointer that became `place`
            const char *written;  // the built-in that it is a part of in the source, or NULL
            AtomicScope scope;
            const Assembly *assembly;   // of kc_asm; else NULL
            const IrExternal *external; // of kc_external; else NULL
        } call;
        struct {
            const char *format; // checked against the arguments, which are already promoted
            VEC(IrPrintArgument) arguments;
        } print;
        IrCheck check;
        int reduction; // IR_REDUCE: indexes the kernel's `reductions`
        struct {
            IrExpr *condition;
            IrStmtList then, otherwise;
        } branch;
        struct {
            IrStmtList head, body, step;
            IrExpr *condition;
            int unroll; // from #pragma unroll: 0 for none, -1 for no count
        } loop;
        struct {
            IrStmtList body;
            const char *name; // the function inlined here, or "continue", "return", "case"...
        } block;
        IrStmt *target;        // IR_EXIT
        struct TileStmt *tile; // IR_TILE
    };
};

// Kernels

typedef struct IrParameter {
    const char *name;
    Location location;
    // How host code spells the value's or the element's type, without qualifiers: "struct Point".
    const char *spelling;
    IrVar *var;       // of a scalar
    IrObject *object; // of an array or a struct
} IrParameter;

typedef enum { IR_REDUCE_SUM, IR_REDUCE_MIN, IR_REDUCE_MAX } IrReduceOp;

typedef struct IrReduction {
    IrReduceOp op; // min and max of floats pass over NaN, as fmin does
    // What all IR_REDUCE statements gave, starting from the neutral value. It is in scope in the
    // kernel's `finish`, and has 32 bits or more.
    IrVar *total;
} IrReduction;

// Joins two values of a reduction.
IrExpr *ir_combine(Arena *arena, IrReduceOp op, IrExpr *left, IrExpr *right);

// What the prover needs of a launch. It reads launch values alone, and computes in i128.
typedef struct IrLaunchCondition {
    IrExpr *holds; // counts as false if its arithmetic overflows
    bool refuses;  // when it is false; otherwise the checked copy runs
    Location location;
    IrMessage message; // why a launch is refused
} IrLaunchCondition;

// A launch goes through these steps, and is refused by the first that fails:
// 1. The launch values that come from the arguments are read.
// 2. `setup` runs on the host. There, integer arithmetic or a conversion whose result does not fit
//    its type refuses the launch, and so does a failed check.
// 3. Each argument that is present and not flat must have the `extents` of its object.
// 4. If a side of the grid or a range is 0 or less, the launch succeeds and does nothing.
// 5. The grid must be below 2^31 in x and 2^32 in y and z; the ranges' product must be below 2^62.
// 6. `conditions` are tested, in order.
typedef struct IrKernel {
    const char *name;     // an identifier that no other has
    const char *title;    // for messages: `instance`, or else `name`
    const char *instance; // of a generic kernel, as "axpy (T = float)"; else NULL
    Location location;
    bool is_static;
    const struct TopLevel *declaration; // where host code has it
    VEC(IrParameter) parameters;
    VEC(IrVar *) vars;
    VEC(IrObject *) objects;
    VEC(IrSite *) sites;
    // It touches no memory but IR_SPACE_PARAMETER, IR_SPACE_CONSTANT and its own locals. The
    // variables that its outermost list declares are in scope in the whole kernel.
    IrStmtList setup;
    IrVar *sm_count; // NULL unless it is used
    // It has raw pointers, so an object may be reached by other means than its places.
    bool has_raw_pointers;

    bool is_loop_kernel;
    IrStmt *body; // an IR_BLOCK: one thread's work, or one iteration's

    // A thread kernel. gridDim is `grid`, converted to u32.
    int block[3];
    int cluster[3];  // all 0, or the blocks of a cluster, which `setup` checks to divide the grid
    IrExpr *grid[3]; // i64 constants or launch values
    IrVar *thread_index[3], *block_index[3];
    int min_blocks_per_sm; // from __launch_bounds__, or 0

    // A loop kernel.
    VEC(IrVar *) indices;
    IrExprList ranges;   // i64 constants or launch values
    IrStmtList prologue; // the declarations before forall; each iteration may repeat them
    VEC(IrReduction) reductions;
    // Runs once, after all iterations, and merges each total into its place. It uses no variable of
    // the prologue.
    IrStmtList finish;
    struct TileKernel *tiles; // NULL unless it is a tile kernel

    VEC(IrLaunchCondition) conditions; // from the prover
} IrKernel;

// Of a thread kernel's block.
static inline int ir_thread_count(const IrKernel *kernel)
{
    return kernel->block[0] * kernel->block[1] * kernel->block[2];
}

typedef struct IrUnit {
    const struct TypedUnit *typed; // what it was built from
    VEC(IrKernel *) kernels;
    VEC(const IrExternal *) externals; // the first call of each
} IrUnit;

// Building

struct TypedUnit;

// Translates the kernels that passed the type checker. Leaves out those that give an error here.
IrUnit *ir_build(Context *context, const struct TypedUnit *typed);

IrVar *ir_new_var(Arena *arena, IrKernel *kernel, IrVarKind kind, const char *name,
                  const IrType *type);
IrStmt *ir_new_stmt(Arena *arena, IrStmtKind kind, Location location);

// These fold constants, and drop operations that do nothing. A result takes the location of its
// first operand that has one.
IrExpr *ir_integer(Arena *arena, const IrType *type, Wide value);
IrExpr *ir_real(Arena *arena, const IrType *type, double value);
IrExpr *ir_use(Arena *arena, IrVar *var);
IrExpr *ir_convert(Arena *arena, const IrType *type, IrExpr *operand);
IrExpr *ir_unary(Arena *arena, IrOp op, IrExpr *operand);
IrExpr *ir_binary(Arena *arena, IrOp op, IrExpr *left, IrExpr *right);
IrExpr *ir_select(Arena *arena, IrExpr *condition, IrExpr *then, IrExpr *otherwise);
IrExpr *ir_builtin(Arena *arena, BuiltinId id, const IrType *type, int count,
                   IrExpr *const *operands);

// The value of an operation of one or two integer or bool operands of `type`, other than a
// conversion. Dividing by 0 gives 0.
Wide ir_fold_integer(IrOp op, const IrType *type, Wide left, Wide right);

// Asking

bool ir_is_launch_value(const IrVar *var);
bool ir_is_integer_constant(const IrExpr *expr, Wide value);
// Looks through the conversions between integers that keep every value.
IrExpr *ir_before_widening(const IrExpr *expr);
// The name and the value that a forall's index has in the source.
const char *ir_index_name(const IrVar *index);
IrExpr *ir_index_value(Arena *arena, IrVar *index);
bool ir_same_expr(const IrExpr *a, const IrExpr *b);
// Whether it is a barrier or a warp operation.
bool ir_is_meeting(const IrStmt *stmt);
// The kernel's first call with that need, or with any for NEEDS_NOTHING. NULL if there is none.
const IrStmt *ir_find_gpu_call(const IrKernel *kernel, GpuNeed need);
// Whether it has EFFECT_ASSEMBLY.
bool ir_is_assembly(const IrStmt *stmt);
// Whether an access may change its place. Taking an address counts.
bool ir_writes_place(const IrStmt *stmt);
// Whether it may change the object without naming it: by a raw pointer, or a "memory" clobber.
bool ir_clobbers(const IrStmt *stmt, const IrObject *object);

enum { IR_MAX_CHILD_LISTS = 3 };

// Gives the lists nested directly in a statement, in the order they run. Returns how many.
int ir_child_lists(IrStmt *stmt, IrStmtList *lists[IR_MAX_CHILD_LISTS]);
// Calls `visit` on each statement at any depth, a parent before its children.
void ir_visit_stmts(const IrStmtList *list, void (*visit)(IrStmt *stmt, void *data), void *data);
// The same for one statement and all that it holds.
void ir_visit_tree(const IrStmt *stmt, void (*visit)(IrStmt *stmt, void *data), void *data);
// The same for all that a device runs: the prologue, the body and the finish.
void ir_visit_device_code(const IrKernel *kernel, void (*visit)(IrStmt *stmt, void *data),
                          void *data);
// Calls `visit` on each slot of this one statement that holds an expression, its place's included.
void ir_visit_exprs(IrStmt *stmt, void (*visit)(IrExpr **slot, void *data), void *data);
// Calls `visit` for each use of a variable in an expression, or in those of this one statement.
void ir_visit_uses(const IrExpr *expr, void (*visit)(IrVar *var, void *data), void *data);
void ir_visit_reads(const IrStmt *stmt, void (*visit)(IrVar *var, void *data), void *data);
// Whether those would meet this variable.
bool ir_uses_var(const IrExpr *expr, const IrVar *var);
bool ir_reads_var(const IrStmt *stmt, const IrVar *var);
// Maps each variable that the loop sets to the one statement that does, or to the loop for several.
Map ir_find_setters(Arena *arena, const IrStmt *loop);

// Aborts, naming `stage`, if a kernel breaks a rule of this file.
void ir_verify(Context *context, const IrUnit *unit, const char *stage);
void ir_dump(Context *context, const IrUnit *unit, Buffer *out);
// The expression as a user would write it in a kernel: without its conversions, and with each
// variable's `meaning`, if it has one, in place of its name.
const char *ir_expr_text(Arena *arena, const IrExpr *expr);

#endif
