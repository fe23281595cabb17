// The notation that ir/math*.c is written in, private to those files.
//
// A Value is either a number or an expression. An operation on numbers is done at once, and any
// other is built. So one text both evaluates a function and expands it, and the two cannot differ.
#pragma once

#include <math.h>

#include "ir/math.h"

typedef struct Value {
    Expr node; // NULL for a number.
    union {
        Bits bits;      // Of a number.
        NodeMaker make; // For an expression.
    };
    Type type; // Scalar, whatever the node's lanes.
} Value;

Value operate(Op op, Type type, int count, const Value *args);
// terms[0] + terms[1] x + terms[2] x^2 + ...
Value horner(Value x, const float *terms, int count);
#define POLYNOMIAL(x, terms) horner(x, terms, COUNT_OF(terms))

// Adding this to a float below 2^22 rounds it to a whole number, which is then the sum's low bits.
#define ROUNDER 0x1.8p23F
#define SIGN_BIT 0x80000000U

// clang-format off
static inline Value real(float x) { return (Value){.bits = float_bits(FLOAT(32), x), .type = FLOAT(32)}; }
static inline Value word(uint32_t x) { return (Value){.bits = x, .type = UINT(32)}; }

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
static inline Value at_most(Value a, float limit) { return op2(OP_MIN, real(limit), a); }
static inline Value at_least(Value a, float limit) { return op2(OP_MAX, real(limit), a); }

static inline Value less(Value a, Value b) { return op2(OP_LT, a, b); }
static inline Value equal(Value a, Value b) { return op2(OP_EQ, a, b); }
static inline Value both(Value a, Value b) { return op2(OP_AND, a, b); }
static inline Value either(Value a, Value b) { return op2(OP_OR, a, b); }
static inline Value invert(Value a) { return op1(OP_NOT, a.type, a); }
static inline Value choose(Value test, Value a, Value b) { return op3(OP_SELECT, test, a, b); }
// For a number, `unusual` is worked out only if it is chosen. `test` is mentioned more than once.
#define RARELY(test, unusual, usual)                                                               \
    ((test).node || (test).bits ? op3(OP_RARELY, test, unusual, usual) : (usual))

static inline Value bits_of(Value a) { return op1(OP_REINTERPRET, UINT(32), a); }
static inline Value float_with(Value bits) { return op1(OP_REINTERPRET, FLOAT(32), bits); }
static inline Value as_signed(Value bits) { return op1(OP_REINTERPRET, INT(32), bits); }
static inline Value signed_to_float(Value bits) { return op1(OP_CAST, FLOAT(32), as_signed(bits)); }
static inline Value masked(Value bits, uint32_t mask) { return op2(OP_AND, bits, word(mask)); }
static inline Value shift_left(Value bits, uint32_t count) { return op2(OP_RAW_SHL, bits, word(count)); }
static inline Value shift_right(Value bits, uint32_t count) {
    return op2(OP_RAW_SHR, bits, (Value){.bits = count, .type = bits.type});
}

static inline Value sign_of(Value a) { return masked(bits_of(a), SIGN_BIT); }
static inline Value flip_sign(Value a, Value sign) { return float_with(op2(OP_XOR, bits_of(a), sign)); }
static inline Value has_sign(Value a) { return less(as_signed(bits_of(a)), (Value){.type = INT(32)}); }
// clang-format on

// In math_exp.c. The quick ones are for `fast_math`, and the rough ones are the `fast_*` functions.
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
