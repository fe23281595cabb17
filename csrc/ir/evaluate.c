// Scalar arithmetic. Narrow floats are computed in float64 and rounded again, which for + - * / and
// sqrt gives the same bits as rounding once, because float64 has more than twice their precision.
#include "ir/evaluate.h"

#include <math.h>
#include <string.h>

#include "ir/math.h"

Bits load_bits(Type type, const void *address) {
    Bits raw = 0;
    memcpy(&raw, address, (size_t)type_bytes(type));
    return is_bool(type) ? raw != 0 : wrap_bits(type, raw);
}

void store_bits(Type type, void *address, Bits bits) {
    memcpy(address, &bits, (size_t)type_bytes(type));
}

static Bits saturate(Type type, double value) {
    if (isnan(value)) return 0;
    if (value <= bits_to_double(type, type_min(type))) return type_min(type);
    if (value >= bits_to_double(type, type_max(type))) return type_max(type);
    return is_signed(type) ? (Bits)(int64_t)value : (Bits)value;
}

enum { INEXACT_BITS = 0x7FF }; // Those of a 64-bit integer that float64 may have no room for.

static Bits convert(Type to, Type from, Bits bits) {
    if (is_float(from)) {
        double value = bits_to_double(from, bits);
        if (is_float(to)) return float_bits(to, value);
        return is_bool(to) ? value != 0 : saturate(to, value);
    }
    if (!is_float(to)) return wrap_bits(to, bits);
    // A 64-bit integer that went by way of float64 would be rounded twice.
    if (to.bits == 32) return float_bits(to, is_signed(from) ? (float)(int64_t)bits : (float)bits);
    if (to.bits == 16 && fabs(bits_to_double(from, bits)) >= 0x1p53 && bits & INEXACT_BITS)
        bits = (bits & ~(Bits)INEXACT_BITS) | (INEXACT_BITS + 1);
    return float_bits(to, bits_to_double(from, bits));
}

static bool is_less(Type type, Bits a, Bits b) {
    if (is_float(type)) return bits_to_double(type, a) < bits_to_double(type, b);
    return is_signed(type) ? (int64_t)a < (int64_t)b : a < b;
}

static bool is_equal(Type type, Bits a, Bits b) {
    return is_float(type) ? bits_to_double(type, a) == bits_to_double(type, b) : a == b;
}

typedef struct Division {
    Bits quotient, remainder;
} Division;

static Division divide_truncating(Type type, Bits a, Bits b) {
    if (b == 0) return (Division){0, 0};
    if (!is_signed(type)) return (Division){a / b, a % b};
    if ((int64_t)b == -1) return (Division){-a, 0};
    return (Division){(Bits)((int64_t)a / (int64_t)b), (Bits)((int64_t)a % (int64_t)b)};
}

static Division divide_euclidean(Type type, Bits a, Bits b) {
    Division division = divide_truncating(type, a, b);
    if (!is_signed(type) || (int64_t)division.remainder >= 0) return division;
    if ((int64_t)b < 0) return (Division){division.quotient + 1, division.remainder - b};
    return (Division){division.quotient - 1, division.remainder + b};
}

static Bits shift_right(Type type, Bits a, Bits count) {
    if (is_signed(type)) return (Bits)((int64_t)a >> (count < type.bits ? count : 63));
    return count < type.bits ? a >> count : 0;
}

static Bits multiply_high(Type type, Bits a, Bits b) {
    if (is_signed(type)) return (Bits)((__int128)(int64_t)a * (int64_t)b >> type.bits);
    return (Bits)((unsigned __int128)a * b >> type.bits);
}

// The result is not yet wrapped into its type.
static Bits integer_op(Op op, Type type, Bits a, Bits b) {
    Bits pattern = wrap_bits(UINT(type.bits), a);
    switch (op) {
    case OP_ADD: return a + b;
    case OP_SUB: return a - b;
    case OP_MUL:
    case OP_SCALE: return a * b;
    case OP_DIV: return divide_euclidean(type, a, b).quotient;
    case OP_MOD: return divide_euclidean(type, a, b).remainder;
    case OP_RAW_DIV: return divide_truncating(type, a, b).quotient;
    case OP_RAW_MOD: return divide_truncating(type, a, b).remainder;
    case OP_AND: return a & b;
    case OP_OR: return a | b;
    case OP_XOR: return a ^ b;
    case OP_NOT: return ~a;
    case OP_SHL:
    case OP_RAW_SHL: return b < type.bits ? a << b : 0;
    case OP_SHR:
    case OP_RAW_SHR: return shift_right(type, a, b);
    case OP_ABS: return is_less(type, a, 0) ? -a : a;
    case OP_MUL_HIGH: return multiply_high(type, a, b);
    case OP_POPCOUNT: return (Bits)__builtin_popcountll(pattern);
    case OP_LEADING_ZEROS: return a ? (Bits)__builtin_clzll(pattern) + type.bits - 64 : type.bits;
    case OP_TRAILING_ZEROS: return a ? (Bits)__builtin_ctzll(pattern) : type.bits;
    default: return 0;
    }
}

static double (*const unary_functions[OP_COUNT])(double) = {
    [OP_SQRT] = sqrt,       [OP_FLOOR] = floor, [OP_CEIL] = ceil,
    [OP_ROUND] = nearbyint, [OP_TRUNC] = trunc,
};

// The result is not yet rounded to its type.
static double float_op(Op op, Type type, const Bits *args) {
    double a = bits_to_double(type, args[0]);
    if (unary_functions[op]) return unary_functions[op](a);
    if (op_table[op].operands < 2) return NAN;
    double b = bits_to_double(type, args[1]);
    switch (op) {
    case OP_ADD: return a + b;
    case OP_SUB: return a - b;
    case OP_MUL: return a * b;
    case OP_DIV: return a / b;
    case OP_RAW_FMOD: return fmod(a, b);
    case OP_FMA: {
        double c = bits_to_double(type, args[2]);
        return type.bits == 32 ? fmaf((float)a, (float)b, (float)c) : fma(a, b, c);
    }
    default: return NAN;
    }
}

static Bits narrow_math(Op op, Type type, const Bits *args) {
    Bits singles[2] = {0};
    for (int i = 0; i < op_table[op].operands; i++)
        singles[i] = convert(FLOAT(32), type, args[i]);
    return convert(type, FLOAT(32), evaluate_math(op, FLOAT(32), singles));
}

Bits evaluate_op(Op op, Type result, Type operand, const Bits *args) {
    Bits a = args[0];
    Bits b = op_table[op].operands > 1 ? args[1] : 0;
    switch (op) {
    case OP_CAST:
    case OP_RAW_CAST: return convert(result, operand, a);
    case OP_REINTERPRET: return wrap_bits(result, a);
    case OP_MIN: return is_less(operand, a, b) ? a : b;
    case OP_MAX: return is_less(operand, b, a) ? a : b;
    case OP_EQ: return is_equal(operand, a, b);
    case OP_NE: return !is_equal(operand, a, b);
    case OP_LT: return is_less(operand, a, b);
    case OP_LE: return is_less(operand, a, b) || is_equal(operand, a, b);
    case OP_SELECT:
    case OP_RARELY: return a ? b : args[2];
    default: break;
    }
    if (op_is(op, OP_IS_HINT)) return a;
    if (!is_float(operand)) return wrap_bits(result, integer_op(op, operand, a, b));

    Bits sign = (Bits)1 << (operand.bits - 1);
    if (op == OP_NEG) return a ^ sign;
    if (op == OP_ABS) return a & ~sign;
    if (op_is(op, OP_IS_MATH))
        return operand.bits == 64 ? evaluate_math(op, FLOAT(64), args)
                                  : narrow_math(op, operand, args);
    return float_bits(result, float_op(op, operand, args));
}
