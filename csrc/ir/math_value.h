// The notation that ir/math*.c is written in, private to those files.
//
// A Value is either a number or an expression. An operation on numbers is done at once, and any
// other is built. So one text both evaluates a function and expands it, and the two cannot differ.
//
// `real` and `word` give literals, which take the type of the operand beside them. So one text can
// also serve float32 and float64, with a table of constants for each.
#pragma once

#include <math.h>

#include "ir/math.h"

typedef struct Value {
    Expr node; // NULL for a number.
    union {
        Bits bits;      // Of a number.
        NodeMaker make; // For an expression.
    };
    Type type; // Scalar, whatever the node's lanes. A literal's has 0 bits.
} Value;

Value operate(Op op, Type type, int count, const Value *args);
// terms[0] + terms[1] x + terms[2] x^2 + ...
typedef struct Series {
    const double *terms;
    int count;
} Series;
Value polynomial(Value x, Series series);

// A number as the sum of a float and that float's error.
typedef struct Pair {
    Value high, low;
} Pair;

// clang-format off
#define SERIES(terms) {terms, COUNT_OF(terms)}
#define POLYNOMIAL(x, terms) polynomial(x, (Series)SERIES(terms))

static inline Value real(double x) { return (Value){.bits = float_bits(FLOAT(64), x), .type = {.code = TYPE_FLOAT}}; }
static inline Value word(uint64_t x) { return (Value){.bits = x, .type = {.code = TYPE_UINT}}; }
// These two are not literals, but have the width of `a`.
static inline Value real_like(Value a, double x) { return (Value){.bits = float_bits(a.type, x), .type = a.type}; }
static inline Value word_like(Value a, uint64_t x) { return (Value){.bits = x, .type = UINT(a.type.bits)}; }

static inline bool is_double(Value a) { return a.type.bits == 64; }
static inline int fraction_bits(Value a) { return is_double(a) ? 52 : 23; }
static inline uint64_t sign_bit(Value a) { return (uint64_t)1 << (a.type.bits - 1); }
// Adding this to a float far below it rounds that to a whole number, which is then the sum's low bits.
static inline double rounder(Value a) { return ldexp(1.5, fraction_bits(a)); }

static inline Value op1(Op op, Type type, Value a) { return operate(op, type, 1, &a); }
static inline Value op2(Op op, Value a, Value b) {
    return operate(op, op_is(op, OP_IS_COMPARISON) ? BOOL : a.type, 2, (Value[]){a, b});
}
static inline Value op3(Op op, Value a, Value b, Value c) { return operate(op, b.type, 3, (Value[]){a, b, c}); }

static inline Value add(Value a, Value b) { return op2(OP_ADD, a, b); }
static inline Value sub(Value a, Value b) { return op2(OP_SUB, a, b); }
static inline Value mul(Value a, Value b) { return op2(OP_MUL, a, b); }
static inline Value divide(Value a, Value b) { return op2(OP_DIV, a, b); }
static inline Value mul_add(Value a, Value b, Value c) { return op3(OP_FMA, a, b, c); }
static inline Value negate(Value a) { return op1(OP_NEG, a.type, a); }
static inline Value magnitude(Value a) { return op1(OP_ABS, a.type, a); }
static inline Value square_root(Value a) { return op1(OP_SQRT, a.type, a); }
// These two leave NaN as it is.
static inline Value at_most(Value a, double limit) { return op2(OP_MIN, real(limit), a); }
static inline Value at_least(Value a, double limit) { return op2(OP_MAX, real(limit), a); }

static inline Value less(Value a, Value b) { return op2(OP_LT, a, b); }
static inline Value equal(Value a, Value b) { return op2(OP_EQ, a, b); }
static inline Value both(Value a, Value b) { return op2(OP_AND, a, b); }
static inline Value either(Value a, Value b) { return op2(OP_OR, a, b); }
static inline Value invert(Value a) { return op1(OP_NOT, a.type, a); }
static inline Value choose(Value test, Value a, Value b) { return op3(OP_SELECT, test, a, b); }
// For a number, `unusual` is worked out only if it is chosen. `test` is mentioned more than once.
#define RARELY(test, unusual, usual)                                                               \
    ((test).node || (test).bits ? op3(OP_RARELY, test, unusual, usual) : (usual))

static inline Value bits_of(Value a) { return op1(OP_REINTERPRET, UINT(a.type.bits), a); }
static inline Value float_with(Value bits) { return op1(OP_REINTERPRET, FLOAT(bits.type.bits), bits); }
static inline Value as_signed(Value bits) { return op1(OP_REINTERPRET, INT(bits.type.bits), bits); }
static inline Value masked(Value bits, uint64_t mask) { return op2(OP_AND, bits, word(mask)); }
static inline Value shift_left(Value bits, int count) { return op2(OP_RAW_SHL, bits, word((uint64_t)count)); }
static inline Value shift_right(Value bits, int count) { return op2(OP_RAW_SHR, bits, word((uint64_t)count)); }

static inline Value sign_of(Value a) { return masked(bits_of(a), sign_bit(a)); }
static inline Value flip_sign(Value a, Value sign) { return float_with(op2(OP_XOR, bits_of(a), sign)); }
static inline Value has_sign(Value a) { return less(as_signed(bits_of(a)), word(0)); }
// clang-format on

static inline Pair exact_sum(Value larger, Value smaller) {
    Value sum = add(larger, smaller);
    return (Pair){sum, sub(smaller, sub(sum, larger))};
}

static inline Pair exact_product(Value a, Value b) {
    Value product = mul(a, b);
    return (Pair){product, mul_add(a, b, negate(product))};
}

// `bits - offset` as a float64, for a uint64 below 2^52. Most vector units have no such conversion.
static inline Value small_to_double(Value bits, double offset) {
    return sub(float_with(either(bits, word(float_bits(FLOAT(64), 0x1p52)))),
               real(0x1p52 + offset));
}

// In math_exp.c. The quick ones are for `fast_math`, and the rough ones are the `fast_*` functions.
// Both kinds are float32's alone.
Value math_exp(Value x), quick_exp(Value x);
Value math_log(Value x), rough_log(Value x);
Value math_pow(Value x, Value y), quick_pow(Value x, Value y), rough_pow(Value x, Value y);
Value math_sinh(Value x), math_cosh(Value x), math_tanh(Value x);
Value math_asinh(Value x), math_acosh(Value x), math_atanh(Value x);
Value math_erf(Value x);

// In math_trig.c.
Value math_sin(Value x), rough_sin(Value x);
Value math_cos(Value x), rough_cos(Value x);
Value math_tan(Value x);
Value math_asin(Value x), math_acos(Value x), math_atan(Value x), math_atan2(Value y, Value x);

// In math_exact.c.
Value math_mod(Value a, Value b), math_floor_divide(Value a, Value b), math_hypot(Value x, Value y);
Value math_minimum(Value a, Value b), math_maximum(Value a, Value b);
