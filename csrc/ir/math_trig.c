// Trigonometric functions and their inverses.
//
// An angle is reduced to a small remainder by taking away whole steps of pi or pi/2, and a
// polynomial does the rest. tools/fit_polynomials.py defines and fits those.
#include "ir/math_value.h"

// The last term is a little below the best fit, so that the peak is exactly 1 and never above.
static const float sin_terms[] = {-0.1666666F, 0.008333067F, -0.00019809554F, 2.6052455e-06F};
static const float tan_terms[] = {0.3333314F,   0.13339226F,  0.053375486F,
                                  0.024559515F, 0.002909912F, 0.009511093F};
static const float asin_terms[] = {0.16666752F, 0.074953094F, 0.045469154F, 0.024184737F,
                                   0.042158417F};
static const float atan_terms[] = {-0.33333153F,  0.19993769F, -0.14211023F,  0.1066588F,
                                   -0.075519525F, 0.04320879F, -0.016366042F, 0.0029202201F};

#define PI 3.1415927F
#define INVERSE_PI 0.31830987F
// Their sum is pi to three times a float's precision, which is enough for angles below HUGE_ANGLE.
static const float pi_parts[] = {PI, -8.742278e-08F, -3.430249e-15F};
#define HUGE_ANGLE 0x1p17F

// The binary fraction 2^-7 / pi. Times HUGE_ANGLE's last bit, its first bit is worth a half turn.
static const uint32_t inverse_pi_words[] = {0x00A2F983, 0x6E4E4415, 0x29FC2757, 0xD1F534DD,
                                            0xC0DB6295, 0x993C4390, 0x41FE5163};
enum { HUGE_ANGLE_FIELD = 127 + 17 };

// x + x^3 P(x^2).
static Value odd_series(Value x, Value square, const float *terms, int count) {
    return mul_add(horner(square, terms, count), mul(square, x), x);
}
#define ODD_SERIES(x, square, terms) odd_series(x, square, terms, COUNT_OF(terms))

typedef enum Circular { SINE, COSINE, TANGENT } Circular;

// The angle (plus pi/2, for a cosine) is n steps and a remainder of at most half a step.
typedef struct Reduction {
    Value parity; // Of n, in the sign bit.
    Value remainder;
} Reduction;

static float step_over_pi(Circular function) {
    return function == TANGENT ? 0.5F : 1;
}

static Reduction reduce_quickly(Circular function, Value angle, int parts) {
    Value inverse_step = real(INVERSE_PI / step_over_pi(function));
    Value rounded = function == COSINE
                        ? add(mul_add(angle, inverse_step, real(0.5F)), real(ROUNDER))
                        : mul_add(angle, inverse_step, real(ROUNDER));
    Value steps = sub(rounded, real(ROUNDER));
    if (function == COSINE) steps = sub(steps, real(0.5F));
    for (int i = 0; i < parts; i++)
        angle = mul_add(steps, real(-pi_parts[i] * step_over_pi(function)), angle);
    return (Reduction){shift_left(bits_of(rounded), 31), angle};
}

// The 96 bits of `inverse_pi_words` from `position`, which is below 128, without a table in memory.
static void slice_inverse_pi(Value position, Value slice[3]) {
    Value words[COUNT_OF(inverse_pi_words)];
    for (int i = 0; i < COUNT_OF(words); i++)
        words[i] = word(inverse_pi_words[i]);
    for (int skip = 2; skip; skip--) {
        Value stays = equal(masked(position, 32 * (uint32_t)skip), word(0));
        for (int i = 0; i < 3 + skip; i++)
            words[i] = choose(stays, words[i], words[i + skip]);
    }
    Value up = masked(position, 31), down = op2(OP_XOR, up, word(31));
    for (int i = 0; i < 3; i++)
        slice[i] = either(op2(OP_RAW_SHL, words[i], up),
                          op2(OP_RAW_SHR, shift_right(words[i + 1], 1), down));
}

// Payne and Hanek's method: multiply by 1/pi in fixed point, leaving out the bits that only add
// whole turns. Infinity gives NaN.
static Reduction reduce_huge(Circular function, Value angle) {
    Value bits = bits_of(angle), slice[3];
    Value significand = either(masked(bits, 0x7FFFFF), word(0x800000));
    slice_inverse_pi(sub(shift_right(bits, 23), word(HUGE_ANGLE_FIELD - (function == TANGENT))),
                     slice);
    // The number of steps modulo 2, in 64 bits.
    Value carried = op2(OP_MUL_HIGH, significand, slice[2]);
    Value low = add(mul(significand, slice[1]), carried);
    Value high = add(mul(significand, slice[0]), op2(OP_MUL_HIGH, significand, slice[1]));
    high = add(high, choose(less(low, carried), word(1), word(0)));
    Value half_step = word(1U << 30);
    if (function == COSINE) high = add(high, half_step);

    // The signed fraction, in three pieces that floats hold exactly.
    Value first = signed_to_float(shift_left(masked(high, ~0x7FU), 1));
    Value middle = either(shift_left(masked(high, 0x7F), 16), shift_right(low, 16));
    Value second = mul(signed_to_float(middle), real(0x1p-15F)), sum = add(first, second);
    Value rest =
        mul_add(signed_to_float(masked(low, 0xFFFF)), real(0x1p-31F), sub(second, sub(sum, first)));

    float unit = 0x1p-32F * step_over_pi(function);
    rest = mul_add(rest, real(PI * unit), sub(angle, angle));
    rest = mul_add(sum, real(pi_parts[1] * unit), rest);
    return (Reduction){masked(add(high, half_step), SIGN_BIT), mul_add(sum, real(PI * unit), rest)};
}

static Value finish(Circular function, Reduction angle) {
    Value r = angle.remainder, square = mul(r, r);
    if (function != TANGENT) return flip_sign(ODD_SERIES(r, square, sin_terms), angle.parity);
    Value tangent = ODD_SERIES(r, square, tan_terms);
    return choose(has_sign(angle.parity), divide(real(-1), tangent), tangent);
}

static Value of_magnitude(Circular function, Value x) {
    Value angle = magnitude(x), is_huge = less(real(HUGE_ANGLE), angle);
    Value usual = finish(function, reduce_quickly(function, angle, COUNT_OF(pi_parts)));
    return RARELY(is_huge, finish(function, reduce_huge(function, angle)), usual);
}

Value math_sin(Value x) {
    return flip_sign(of_magnitude(SINE, x), sign_of(x));
}

Value math_cos(Value x) {
    return of_magnitude(COSINE, x);
}

Value math_tan(Value x) {
    return flip_sign(of_magnitude(TANGENT, x), sign_of(x));
}

Value rough_sin(Value x) {
    return finish(SINE, reduce_quickly(SINE, x, 2));
}

Value rough_cos(Value x) {
    return finish(COSINE, reduce_quickly(COSINE, x, 2));
}

// asin(a) if a is small, and otherwise acos(a) / 2, which is asin(sqrt((1 - a) / 2)).
static Value folded_asin(Value a, Value is_small) {
    Value square = choose(is_small, mul(a, a), mul_add(a, real(-0.5F), real(0.5F)));
    return ODD_SERIES(choose(is_small, a, square_root(square)), square, asin_terms);
}

Value math_asin(Value x) {
    Value a = magnitude(x), is_small = less(a, real(0.5F)), angle = folded_asin(a, is_small);
    return flip_sign(choose(is_small, angle, mul_add(angle, real(-2), real(PI / 2))), sign_of(x));
}

Value math_acos(Value x) {
    Value a = magnitude(x), is_small = less(a, real(0.5F));
    Value angle = flip_sign(folded_asin(a, is_small), sign_of(x));
    Value large = mul_add(angle, real(2), choose(has_sign(x), real(PI), real(0)));
    return choose(is_small, sub(real(PI / 2), angle), large);
}

// The angle of a slope from 0 to 1, measured from the vertical if the line is steep.
static Value angle_of(Value slope, Value is_steep) {
    Value angle = ODD_SERIES(slope, mul(slope, slope), atan_terms);
    return choose(is_steep, sub(real(PI / 2), angle), angle);
}

Value math_atan(Value x) {
    Value a = magnitude(x), is_steep = less(real(1), a);
    return flip_sign(angle_of(choose(is_steep, divide(real(1), a), a), is_steep), sign_of(x));
}

Value math_atan2(Value y, Value x) {
    Value across = magnitude(x), up = magnitude(y), is_steep = less(across, up);
    Value slope = divide(op2(OP_MIN, across, up), op2(OP_MAX, up, across));
    // Two zeros or two infinities have no quotient, but they do have an angle.
    slope = choose(equal(across, up), choose(equal(up, real(0)), up, real(1)), slope);
    Value angle = angle_of(slope, is_steep);
    return flip_sign(choose(has_sign(x), sub(real(PI), angle), angle), sign_of(y));
}
