// The instructions that compute in one thread's registers. Approximate ones give the exact result.
#include "emulator.h"

#include <fenv.h>
#include <math.h>
#include <string.h>

typedef enum {
    ADD,
    SUB,
    MUL,
    MAD,
    DIV,
    REM,
    ABS,
    NEG,
    MINIMUM,
    MAXIMUM,
    ADDC,
    SUBC,
    MADC,
    AND,
    OR,
    XOR,
    NOT,
    SHL,
    SHR,
    SHF,
    BFE,
    BFI,
    PRMT,
    DP4A,
    POPC,
    CLZ,
    BREV,
    BFIND,
    RCP,
    SQRT,
    RSQRT,
    EX2,
    LG2,
    SIN,
    COS,
    TANH,
    COPYSIGN,
} Operation;

// Numbers

static bool is_signed(Type type)
{
    return type >= T_s8 && type <= T_s64;
}

static bool is_real(Type type)
{
    return type >= T_f16;
}

static uint64_t low_bits(uint64_t value, int count)
{
    return count >= 64 ? value : value & ((1UL << count) - 1);
}

uint64_t extended(Type type, uint64_t bits)
{
    int unused = 64 - type_bits(type);
    return is_signed(type) ? (uint64_t)((int64_t)(bits << unused) >> unused)
                           : bits << unused >> unused;
}

static Wide widened(Type type, uint64_t bits)
{
    return is_signed(type) ? (Wide)(int64_t)extended(type, bits) : (Wide)extended(type, bits);
}

static int fraction_bits(Type type)
{
    return type == T_f16 ? 10 : type == T_bf16 ? 7 : type == T_e4m3 ? 3 : 2;
}

double decode_real(Type type, uint64_t bits)
{
    union {
        uint64_t bits;
        float single;
        double whole;
    } as = {type == T_tf32 ? bits & 0xffffe000 : type == T_bf16 ? bits << 16 : bits};
    if (type == T_f64)
        return as.whole;
    if (type == T_f32 || type == T_tf32 || type == T_bf16)
        return as.single;
    int size = type_bits(type) - 1, fraction = fraction_bits(type),
        top = (1 << (size - fraction)) - 1;
    int exponent = (int)(low_bits(bits, size) >> fraction), digits = (int)low_bits(bits, fraction);
    double value =
        ldexp(digits + (exponent ? 1 << fraction : 0), MAX(exponent, 1) - top / 2 - fraction);
    if (exponent == top && (type != T_e4m3 || digits == 7))
        value = digits ? NAN : INFINITY;
    return bits >> size & 1 ? -value : value;
}

// 8-bit floats stop at their largest value, as with .satfinite.
uint64_t encode_real(Type type, double value)
{
    union {
        uint64_t bits;
        float single;
        double whole;
    } as = {0};
    if (type == T_f64)
        as.whole = value;
    else
        as.single = (float)value;
    if (type == T_f64 || type == T_f32)
        return as.bits;
    int size = type_bits(type) - 1, fraction = fraction_bits(type),
        top = (1 << (size - fraction)) - 1;
    if (isnan(value))
        return low_bits(~0UL, size);
    uint64_t most = type == T_e4m3 ? 0x7e : type == T_e5m2 ? 0x7b : (uint64_t)top << fraction;
    int exponent = value == 0 || isinf(value) ? 1 : MAX(ilogb(value) + top / 2, 1);
    double code = ldexp(exponent - 1, fraction) +
                  nearbyint(ldexp(fabs(value), fraction + top / 2 - exponent));
    return (uint64_t)(signbit(value) != 0) << size | (uint64_t)fmin(code, (double)most);
}

// The type of each half of a pair, or the type itself.
static Type half_of(Type type)
{
    static const Type halves[] = {T_f16, T_bf16, T_e4m3, T_e5m2};
    return type >= T_f16x2 ? halves[type - T_f16x2] : type;
}

static double flushed(const Instruction *instruction, double value)
{
    return HAS(instruction, ftz) && instruction->types[0] != T_f64 && fabs(value) < 0x1p-126
               ? copysign(0, value)
               : value;
}

static int rounding(const Instruction *instruction)
{
    return HAS(instruction, rz) || HAS(instruction, rzi)   ? FE_TOWARDZERO
           : HAS(instruction, rm) || HAS(instruction, rmi) ? FE_DOWNWARD
           : HAS(instruction, rp) || HAS(instruction, rpi) ? FE_UPWARD
                                                           : FE_TONEAREST;
}

// Floats

static double real_result(const Instruction *instruction, double a, double b, double c)
{
    switch (instruction->variant) {
    case ADD:
        return a + b;
    case SUB:
        return a - b;
    case MUL:
        return a * b;
    case MAD:
        return instruction->types[0] == T_f32 ? fmaf((float)a, (float)b, (float)c) : fma(a, b, c);
    case DIV:
        return a / b;
    case ABS:
        return fabs(a);
    case NEG:
        return -a;
    case MINIMUM:
        return a == b ? (signbit(a) ? a : b) : fmin(a, b);
    case MAXIMUM:
        return a == b ? (signbit(a) ? b : a) : fmax(a, b);
    case RCP:
        return 1 / a;
    case SQRT:
        return sqrt(a);
    case RSQRT:
        return 1 / sqrt(a);
    case EX2:
        return exp2(a);
    case LG2:
        return log2(a);
    case SIN:
        return sin(a);
    case COS:
        return cos(a);
    case TANH:
        return tanh(a);
    case COPYSIGN:
        return copysign(b, a);
    default:
        fail(NULL, "there is no model of %s", instruction->opcode);
    }
}

static uint64_t compute_real(const Instruction *instruction, const uint64_t in[3])
{
    Type type = half_of(instruction->types[0]);
    int mode = rounding(instruction), bits = type_bits(type);
    uint64_t result = 0;
    if (mode != FE_TONEAREST)
        fesetround(mode);
    for (int shift = 0; shift < type_bits(instruction->types[0]); shift += bits) {
        double values[3];
        for (int i = 0; i < 3; i++)
            values[i] = flushed(instruction, decode_real(type, low_bits(in[i] >> shift, bits)));
        double value =
            flushed(instruction, real_result(instruction, values[0], values[1], values[2]));
        if (HAS(instruction, NaN) && isunordered(values[0], values[1]))
            value = NAN;
        result |= encode_real(type, HAS(instruction, sat) ? fmin(fmax(value, 0), 1) : value)
                  << shift;
    }
    if (mode != FE_TONEAREST)
        fesetround(FE_TONEAREST);
    return result;
}

// Integers

static uint64_t permute_bytes(uint64_t bytes, uint64_t choices)
{
    uint64_t result = 0;
    for (int i = 0; i < 4; i++, choices >>= 4) {
        uint8_t byte = (uint8_t)(bytes >> (choices & 7) * 8);
        result |= (uint64_t)(choices & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
    return result;
}

static uint64_t compute_bits(const Instruction *instruction, const uint64_t in[4])
{
    Type type = instruction->types[0];
    int bits = type_bits(type), start = (int)(in[1] & 0xff), length = (int)(in[2] & 0xff);
    uint64_t a = low_bits(in[0], bits), pair = in[1] << 32 | (uint32_t)a, result = 0;
    uint32_t count = (uint32_t)in[1];
    switch (instruction->variant) {
    case AND:
        return a & in[1];
    case OR:
        return a | in[1];
    case XOR:
        return a ^ in[1];
    case NOT:
        return ~a;
    case SHL:
        return count >= 64 ? 0 : a << count;
    case SHR:
        return (uint64_t)(widened(type, a) >> MIN(count, 64));
    case SHF:
        count = HAS(instruction, clamp) ? MIN((uint32_t)in[2], 32) : in[2] & 31;
        return HAS(instruction, l) ? pair << count >> 32 : pair >> count;
    case BFE:
        result = low_bits((uint64_t)(widened(type, a) >> MIN(start, 64)), length);
        return is_signed(type) && length && length < 64 && result >> (length - 1)
                   ? result | ~0UL << length
                   : result;
    case BFI:
        result = length >= 64 ? 0 : low_bits(~0UL, (int)(in[3] & 0xff)) << length;
        return (in[1] & ~result) | (a << length % 64 & result);
    case PRMT:
        return permute_bytes(pair, in[2]);
    case DP4A:
        for (int shift = 0; shift < 32; shift += 8)
            result +=
                extended(type == T_s32 ? T_s8 : T_u8, low_bits(a >> shift, 8)) *
                extended(instruction->types[1] == T_s32 ? T_s8 : T_u8, low_bits(in[1] >> shift, 8));
        return result + in[2];
    case POPC:
        return (uint64_t)__builtin_popcountl(a);
    case CLZ:
        return (uint64_t)(a ? __builtin_clzl(a) - (64 - bits) : bits);
    case BREV:
        for (int i = 0; i < bits; i++)
            result |= (a >> i & 1) << (bits - 1 - i);
        return result;
    default:
        a = widened(type, a) < 0 ? low_bits(~a, bits) : a;
        count = (uint32_t)(a ? 63 - __builtin_clzl(a) : -1);
        return a && HAS(instruction, shiftamt) ? bits - 1 - count : count;
    }
}

static uint64_t add_with_carry(Thread *thread, const Instruction *instruction, uint64_t a,
                               uint64_t b)
{
    int bits = type_bits(instruction->types[0]), variant = instruction->variant;
    Wide more = (Wide)low_bits(b, bits) + (variant >= ADDC && thread->carry);
    Wide sum = (Wide)low_bits(a, bits) + (variant == SUB || variant == SUBC ? -more : more);
    if (HAS(instruction, cc))
        thread->carry = sum >> bits != 0;
    return (uint64_t)sum;
}

static uint64_t compute_integer(Thread *thread, const Instruction *instruction,
                                const uint64_t in[4])
{
    Type type = instruction->types[0];
    Wide a = widened(type, in[0]), b = widened(type, in[1]);
    uint64_t product =
        (uint64_t)((unsigned __int128)a * b >> (HAS(instruction, hi) ? type_bits(type) : 0));
    switch (instruction->variant) {
    case MUL:
        return product;
    case MAD:
    case MADC:
        return HAS(instruction, wide) ? product + in[2]
                                      : add_with_carry(thread, instruction, product, in[2]);
    case DIV:
        return b ? (uint64_t)(a / b) : ~0UL;
    case REM:
        return b ? (uint64_t)(a % b) : ~0UL;
    case ABS:
        return (uint64_t)(a < 0 ? -a : a);
    case NEG:
        return (uint64_t)-a;
    case MINIMUM:
        return (uint64_t)MIN(a, b);
    case MAXIMUM:
        return (uint64_t)MAX(a, b);
    default:
        return add_with_carry(thread, instruction, in[0], in[1]);
    }
}

static bool run_operation(Thread *thread, const Instruction *instruction)
{
    uint64_t in[4] = {0};
    for (int i = 1; i < instruction->operand_count; i++)
        in[i - 1] = GET(i);
    Type type = instruction->types[0];
    uint64_t result = is_real(type)                ? compute_real(instruction, in)
                      : instruction->variant < AND ? compute_integer(thread, instruction, in)
                                                   : compute_bits(instruction, in);
    set(thread, &instruction->operands[0],
        low_bits(result, type_bits(type) << HAS(instruction, wide)));
    return true;
}

// Moves, comparisons and conversions

// A plain move may copy a sum that is still in flight: ptxas gives both the same register.
static bool run_move(Thread *thread, const Instruction *instruction)
{
    const Operand *to = &instruction->operands[0], *from = &instruction->operands[1];
    int bits = type_bits(instruction->types[0]);
    if (to->items.count) {
        uint64_t value = GET(1);
        bits /= to->items.count;
        for (int i = 0; i < to->items.count; i++)
            set(thread, &to->items.items[i], low_bits(value >> i * bits, bits));
    } else if (from->items.count) {
        uint64_t value = 0;
        bits /= from->items.count;
        for (int i = 0; i < from->items.count; i++)
            value |= low_bits(get(thread, &from->items.items[i]), bits) << i * bits;
        set(thread, to, value);
    } else {
        thread->frame.values[to->reg] =
            low_bits(thread->frame.values[from->reg] + from->number, bits);
        thread->frame.tickets[to->reg] = thread->frame.tickets[from->reg];
    }
    return true;
}

static bool run_select(Thread *thread, const Instruction *instruction)
{
    set(thread, &instruction->operands[0],
        low_bits(GET(3) & 1 ? GET(1) : GET(2), type_bits(instruction->types[0])));
    return true;
}

static bool run_compare(Thread *thread, const Instruction *instruction)
{
#define ANY(a, b, c) (HAS(instruction, a) || HAS(instruction, b) || HAS(instruction, c))
    Type type = instruction->types[0];
    double x = is_real(type) ? flushed(instruction, decode_real(type, GET(1))) : 0;
    double y = is_real(type) ? flushed(instruction, decode_real(type, GET(2))) : 0;
    Wide a = is_real(type) ? x > y : widened(type, GET(1));
    Wide b = is_real(type) ? x < y : widened(type, GET(2));
    bool holds = HAS(instruction, num) || (ANY(eq, equ, eq) && a == b) ||
                 (ANY(ne, neu, ne) && a != b) || (ANY(lt, ltu, lo) && a < b) ||
                 (ANY(le, leu, ls) && a <= b) || (ANY(gt, gtu, hi) && a > b) ||
                 (ANY(ge, geu, hs) && a >= b);
    if (isunordered(x, y))
        holds = ANY(equ, neu, ltu) || ANY(leu, gtu, geu) || HAS(instruction, nan);
    if (instruction->operand_count > 3)
        holds = HAS(instruction, and)  ? holds && GET(3)
                : HAS(instruction, or) ? holds || GET(3)
                                       : holds ^ GET(3);
    set(thread, &instruction->operands[0], holds);
    return true;
#undef ANY
}

static bool run_test(Thread *thread, const Instruction *instruction)
{
    double value = decode_real(instruction->types[0], GET(1));
    if (!HAS(instruction, finite) && !HAS(instruction, infinite))
        fail(thread, "there is no model of %s", instruction->opcode);
    set(thread, &instruction->operands[0],
        HAS(instruction, finite) ? isfinite(value) != 0 : isinf(value) != 0);
    return true;
}

static uint64_t clamped(Type type, long double value)
{
    long double least = is_signed(type) ? -ldexpl(1, type_bits(type) - 1) : 0;
    return (uint64_t)(Wide)fminl(fmaxl(value, least), least + ldexpl(1, type_bits(type)) - 1);
}

static uint64_t convert(const Instruction *instruction, Type to, Type from, uint64_t bits)
{
    if (!is_real(from) && !is_real(to))
        return extended(to, HAS(instruction, sat) ? clamped(to, (long double)widened(from, bits))
                                                  : extended(from, bits));
    long double value = is_real(from) ? flushed(instruction, decode_real(from, bits))
                                      : (long double)widened(from, bits);
    int mode = rounding(instruction);
    if (mode != FE_TONEAREST)
        fesetround(mode);
    if (HAS(instruction, rni) || HAS(instruction, rzi) || HAS(instruction, rmi) ||
        HAS(instruction, rpi))
        value = nearbyintl(value);
    if (HAS(instruction, sat) && is_real(to))
        value = fminl(fmaxl(value, 0), 1);
    bits = !is_real(to)  ? (isnan(value) ? 0 : clamped(to, value))
           : to == T_f32 ? encode_real(to, (float)value)
                         : encode_real(to, (double)value);
    if (mode != FE_TONEAREST)
        fesetround(FE_TONEAREST);
    return bits;
}

// Of two operands, the first goes to the upper half.
static bool run_convert(Thread *thread, const Instruction *instruction)
{
    Type to = half_of(instruction->types[0]), from = half_of(instruction->types[1]);
    uint64_t last = GET(instruction->operand_count - 1);
    uint64_t result = convert(instruction, to, from, low_bits(last, type_bits(from)));
    if (to != instruction->types[0]) {
        uint64_t upper = instruction->operand_count > 2 ? GET(1) : last >> type_bits(from);
        result |= convert(instruction, to, from, low_bits(upper, type_bits(from))) << type_bits(to);
    }
    set(thread, &instruction->operands[0], result);
    return true;
}

#define OPERATION(name, variant)        \
    {                                   \
        name, run_operation, variant, 0 \
    }

const Model arithmetic_models[] = {
    {"mov", run_move, 0, 0},
    {"selp", run_select, 0, 0},
    {"setp", run_compare, 0, 0},
    {"testp", run_test, 0, 0},
    {"cvt", run_convert, 0, 0},
    OPERATION("add", ADD),
    OPERATION("sub", SUB),
    OPERATION("mul", MUL),
    OPERATION("mad", MAD),
    OPERATION("fma", MAD),
    OPERATION("div", DIV),
    OPERATION("rem", REM),
    OPERATION("abs", ABS),
    OPERATION("neg", NEG),
    OPERATION("min", MINIMUM),
    OPERATION("max", MAXIMUM),
    OPERATION("addc", ADDC),
    OPERATION("subc", SUBC),
    OPERATION("madc", MADC),
    OPERATION("and", AND),
    OPERATION("or", OR),
    OPERATION("xor", XOR),
    OPERATION("not", NOT),
    OPERATION("shl", SHL),
    OPERATION("shr", SHR),
    OPERATION("shf", SHF),
    OPERATION("bfe", BFE),
    OPERATION("bfi", BFI),
    OPERATION("prmt", PRMT),
    OPERATION("dp4a", DP4A),
    OPERATION("popc", POPC),
    OPERATION("clz", CLZ),
    OPERATION("brev", BREV),
    OPERATION("bfind", BFIND),
    OPERATION("rcp", RCP),
    OPERATION("sqrt", SQRT),
    OPERATION("rsqrt", RSQRT),
    OPERATION("ex2", EX2),
    OPERATION("lg2", LG2),
    OPERATION("sin", SIN),
    OPERATION("cos", COS),
    OPERATION("tanh", TANH),
    OPERATION("copysign", COPYSIGN),
    {0},
};
