// NumPy's mod, floor_divide, hypot, minimum and maximum, which need no polynomials.
#include "ir/math_value.h"

// Below this, every whole number is a float.
static Value whole_limit(Value a) {
    return real_like(a, ldexp(2, fraction_bits(a)));
}

static Value is_negative(Value a) {
    return less(a, real_like(a, 0));
}

static Value is_infinite(Value a) {
    return equal(magnitude(a), real_like(a, INFINITY));
}

static Value have_opposite_signs(Value a, Value b) {
    Value zero = real_like(a, 0);
    return either(both(less(a, zero), less(zero, b)), both(less(zero, a), less(b, zero)));
}

// a - quotient * b, in which an infinite b goes no times.
static Value rest_of(Value a, Value b, Value quotient) {
    return choose(equal(quotient, real_like(a, 0)), a, mul_add(negate(quotient), b, a));
}

// The quotient of the magnitudes is right, or rounded up to one too many. Either way its product
// with b differs from a by a float.
static Value size_of_remainder(Value a, Value b) {
    Value quotient = op1(OP_TRUNC, a.type, divide(a, b)), rest = rest_of(a, b, quotient);
    Value is_huge = op2(OP_LE, whole_limit(a), quotient);
    return RARELY(is_huge, op2(OP_RAW_FMOD, a, b), choose(is_negative(rest), add(rest, b), rest));
}

Value math_mod(Value a, Value b) {
    Value size = magnitude(b), rest = size_of_remainder(magnitude(a), size);
    Value goes_round = both(have_opposite_signs(a, b), less(real_like(a, 0), rest));
    rest = choose(goes_round, sub(size, rest), rest);
    return choose(is_negative(b), negate(rest), rest);
}

// Taking the remainder away first leaves a quotient that is within rounding of a whole number.
Value math_floor_divide(Value a, Value b) {
    Value zero = real_like(a, 0), one = real_like(a, 1);
    Value rest = size_of_remainder(magnitude(a), magnitude(b));
    Value quotient = divide(sub(a, choose(is_negative(a), negate(rest), rest)), b);
    Value goes_round = both(have_opposite_signs(a, b), less(zero, rest));
    quotient = choose(goes_round, sub(quotient, one), quotient);
    Value whole = op1(OP_FLOOR, a.type, quotient), plain = divide(a, b);
    whole = choose(less(real_like(a, 0.5), sub(quotient, whole)), add(whole, one), whole);
    return choose(equal(b, zero), plain, choose(equal(quotient, zero), mul(plain, zero), whole));
}

// Operands whose squares would overflow or underflow are scaled by a power of two.
Value math_hypot(Value x, Value y) {
    double limit = x.type.bits == 32 ? 0x1p50 : 0x1p450,
           step = x.type.bits == 32 ? 0x1p90 : 0x1p700;
    Value largest = op2(OP_MAX, magnitude(x), magnitude(y)), one = real_like(x, 1);
    Value is_large = less(real_like(x, limit), largest),
          is_small = less(largest, real_like(x, 1 / limit));
    Value up = real_like(x, step), down = real_like(x, 1 / step);
    Value scale = choose(is_large, down, choose(is_small, up, one));
    Value a = mul(x, scale), b = mul(y, scale);
    Value length = mul(square_root(add(mul(a, a), mul(b, b))),
                       choose(is_large, up, choose(is_small, down, one)));
    return choose(either(is_infinite(x), is_infinite(y)), real_like(x, INFINITY), length);
}

// The two orders agree unless one operand is NaN, whose bits survive being or-ed, or the operands
// are zeros of both signs, which gives -0.
static Value either_way(Op op, Value a, Value b) {
    return float_with(either(bits_of(op2(op, a, b)), bits_of(op2(op, b, a))));
}

Value math_minimum(Value a, Value b) {
    return either_way(OP_MIN, a, b);
}

Value math_maximum(Value a, Value b) {
    return either_way(OP_MAX, a, b);
}
