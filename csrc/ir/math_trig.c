// Trigonometric functions and their inverses.
//
// An angle is reduced to a small remainder by taking away whole steps of pi or pi/2, and a
// polynomial does the rest. tools/fit_*polynomials.py define and fit those.
#include "ir/math_value.h"

// The last term is a little below the best fit, so that the peak is exactly 1 and never above.
static const double sin_terms[] = {-0.1666666F, 0.008333067F, -0.00019809554F, 2.6052455e-06F};
static const double tan_terms[] = {0.3333314F,   0.13339226F,  0.053375486F,
                                   0.024559515F, 0.002909912F, 0.009511093F};
static const double asin_terms[] = {0.16666752F, 0.074953094F, 0.045469154F, 0.024184737F,
                                    0.042158417F};
static const double atan_terms[] = {-0.33333153F,  0.19993769F, -0.14211023F,  0.1066588F,
                                    -0.075519525F, 0.04320879F, -0.016366042F, 0.0029202201F};
static const double sin_terms64[] = {-0.16666666666666635,   0.008333333333323029,
                                     -0.0001984126983021564, 2.7557313813641496e-06,
                                     -2.505077494306766e-08, 1.5897673236515889e-10};
static const double cos_terms64[] = {0.041666666666666595,   -0.0013888888888873383,
                                     2.480158728904135e-05,  -2.7557314230540677e-07,
                                     2.0875707394819947e-09, -1.1358857323039175e-11};
static const double asin_terms64[] = {
    0.16666666666665722,  0.07500000000270263,  0.04464285687909131,   0.030381957183151148,
    0.022371802158109463, 0.017359074541619397, 0.013891162531009324,  0.012132009808671816,
    0.006682300429805552, 0.0191220093935393,   -0.015609495427435942, 0.03150503028030768};
static const double atan_terms64[] = {
    -0.33333333333333104,   0.19999999999955953,   -0.1428571428278139,    0.1111111101197433,
    -0.09090907075490767,   0.0769228054789697,    -0.06666408941856915,   0.05880552453729066,
    -0.052536118368128125,  0.0472259174470699,    -0.04219779301700526,   0.03665226458184646,
    -0.029917667098331265,  0.021998990779568624,  -0.01391150568823739,   0.007202748834222336,
    -0.0028874349241981827, 0.0008319866825783979, -0.0001522606425720858, 1.3231009693476788e-05};

#define PI 3.1415927F
#define INVERSE_PI 0.31830987F
// Their sum is pi to three times a float's precision, which is enough for angles below HUGE_ANGLE.
static const double pi_parts[] = {PI, -8.742278e-08F, -3.430249e-15F};
#define HUGE_ANGLE 0x1p17F

// The binary fraction 2^-7 / pi. Times HUGE_ANGLE's last bit, its first bit is worth a half turn.
static const uint64_t inverse_pi_words[] = {0x00A2F983, 0x6E4E4415, 0x29FC2757, 0xD1F534DD,
                                            0xC0DB6295, 0x993C4390, 0x41FE5163};
enum { HUGE_ANGLE_FIELD = 127 + 17 };

// The same for float64, in quarter turns. The second part is short, so its multiples are exact.
static const double half_pi_parts[] = {M_PI_2, 0x1.1a62633p-54, 0x1.45c06e0e68948p-86};
#define HUGE_ANGLE64 0x1p22
static const uint64_t inverse_pi_words64[] = {
    0x00000000A2F9836E, 0x4E441529FC2757D1, 0xF534DDC0DB629599, 0x3C439041FE5163AB,
    0xDEBBC561B7246E3A, 0x424DD2E006492EEA, 0x09D1921CFE1DEB1C, 0xB129A73EE88235F5,
    0x2EBB4484E99C7026, 0xB45F7E413991D639, 0x835339F49C845F8B, 0xBDF9283B1FF897FF,
    0xDE05980FEF2F118B, 0x5A0A6D1F6D367ECF, 0x27CB09B74F463F66, 0x9E5FEA2D7527BAC7,
    0xEBE5F17B3D0739F7, 0x8A5292EA6BFB5FB1, 0x1F8D5D0856033046};
enum { HUGE_ANGLE_FIELD64 = 1023 + 22 };

// x + x^3 P(x^2).
static Value odd_series(Value x, Value square, Series series) {
    return mul_add(polynomial(square, series), mul(square, x), x);
}
#define ODD_SERIES(x, square, terms) odd_series(x, square, (Series)SERIES(terms))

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
                        ? add(mul_add(angle, inverse_step, real(0.5F)), real(rounder(angle)))
                        : mul_add(angle, inverse_step, real(rounder(angle)));
    Value steps = sub(rounded, real(rounder(angle)));
    if (function == COSINE) steps = sub(steps, real(0.5F));
    for (int i = 0; i < parts; i++)
        angle = mul_add(steps, real(-pi_parts[i] * step_over_pi(function)), angle);
    return (Reduction){shift_left(bits_of(rounded), 31), angle};
}

// The three words of `table` from bit `position`, without a table in memory.
static void slice_table(const uint64_t *table, int count, Value position, Value slice[3]) {
    uint64_t width = position.type.bits;
    Value words[COUNT_OF(inverse_pi_words64)] = {0};
    for (int i = 0; i < count; i++)
        words[i] = word_like(position, table[i]);
    for (int skip = (count - 3) / 2; skip; skip /= 2) {
        Value stays = equal(masked(position, width * (uint64_t)skip), word(0));
        for (int i = 0; i < 3 + skip; i++)
            words[i] = choose(stays, words[i], words[i + skip]);
    }
    Value up = masked(position, width - 1), down = op2(OP_XOR, up, word(width - 1));
    for (int i = 0; i < 3; i++)
        slice[i] = either(op2(OP_RAW_SHL, words[i], up),
                          op2(OP_RAW_SHR, shift_right(words[i + 1], 1), down));
}

// Payne and Hanek's method: multiply by 1/pi in fixed point, leaving out the bits that only add
// whole turns. The result is two words. `field` is the exponent field that the table starts at.
static Pair fraction_of_turn(Value angle, const uint64_t *table, int count, int field) {
    uint64_t one = (uint64_t)1 << fraction_bits(angle);
    Value bits = bits_of(angle), significand = either(masked(bits, one - 1), word(one)), slice[3];
    slice_table(table, count, sub(shift_right(bits, fraction_bits(angle)), word((uint64_t)field)),
                slice);
    Value carried = op2(OP_MUL_HIGH, significand, slice[2]);
    Value low = add(mul(significand, slice[1]), carried);
    Value high = add(mul(significand, slice[0]), op2(OP_MUL_HIGH, significand, slice[1]));
    return (Pair){add(high, choose(less(low, carried), word_like(low, 1), word(0))), low};
}

static Value signed_to_float(Value bits) {
    return op1(OP_CAST, FLOAT(32), as_signed(bits));
}

// Infinity gives NaN.
static Reduction reduce_huge(Circular function, Value angle) {
    Pair steps = fraction_of_turn(angle, inverse_pi_words, COUNT_OF(inverse_pi_words),
                                  HUGE_ANGLE_FIELD - (function == TANGENT));
    Value high = steps.high, low = steps.low; // The number of steps modulo 2.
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
    return (Reduction){masked(add(high, half_step), sign_bit(high)),
                       mul_add(sum, real(PI * unit), rest)};
}

static Value finish(Circular function, Reduction angle) {
    Value r = angle.remainder, square = mul(r, r);
    if (function != TANGENT) return flip_sign(ODD_SERIES(r, square, sin_terms), angle.parity);
    Value tangent = ODD_SERIES(r, square, tan_terms);
    return choose(has_sign(angle.parity), divide(real(-1), tangent), tangent);
}

// A float64 angle is some quarter turns and a remainder. A sine and a cosine share all but the last
// choice.
typedef struct Quadrant {
    Value turns; // In its lowest two bits.
    Pair remainder;
} Quadrant;

static Quadrant find_quadrant(Value angle) {
    Value rounded = mul_add(angle, real(M_2_PI), real(rounder(angle)));
    Value back = sub(real(rounder(angle)), rounded);
    Pair r =
        exact_sum(mul_add(back, real(half_pi_parts[0]), angle), mul(back, real(half_pi_parts[1])));
    return (Quadrant){bits_of(rounded), {r.high, mul_add(back, real(half_pi_parts[2]), r.low)}};
}

static Quadrant find_huge_quadrant(Value angle) {
    Pair turn = fraction_of_turn(angle, inverse_pi_words64, COUNT_OF(inverse_pi_words64),
                                 HUGE_ANGLE_FIELD64);
    Value high = add(turn.high, word(1ULL << 61));

    // The signed fraction of a quarter turn, in pieces of 52, 52 and 22 bits.
    Value first = small_to_double(shift_right(shift_left(high, 2), 12), 0x1p51);
    Value middle = either(shift_left(masked(high, 0x3FF), 42), shift_right(turn.low, 22));
    Pair sum = exact_sum(first, mul(small_to_double(middle, 0), real(0x1p-52)));
    Value rest = mul_add(small_to_double(masked(turn.low, 0x3FFFFF), 0), real(0x1p-74), sum.low);

    Pair r = exact_product(sum.high, real(M_PI_2 * 0x1p-52));
    rest = mul_add(rest, real(M_PI_2 * 0x1p-52), add(r.low, sub(angle, angle)));
    rest = mul_add(sum.high, real(half_pi_parts[1] * 0x1p-52), rest);
    return (Quadrant){shift_right(high, 62), {r.high, rest}};
}

static Value quotient(Pair a, Pair b) {
    Pair top = exact_sum(a.high, a.low), bottom = exact_sum(b.high, b.low);
    Value inverse = divide(real(1), bottom.high), rough = mul(top.high, inverse);
    Value left = add(mul_add(negate(rough), bottom.high, top.high), top.low);
    return mul_add(mul_add(negate(rough), bottom.low, left), inverse, rough);
}

static Pair choose_pair(Value test, Pair a, Pair b) {
    return (Pair){choose(test, a.high, b.high), choose(test, a.low, b.low)};
}

static Value finish_quadrant(Circular function, Quadrant angle) {
    Value r = angle.remainder.high, error = angle.remainder.low, square = mul(r, r);
    Value arch = mul_add(square, real(-0.5), real(1));
    Value arch_error =
        mul_add(negate(r), error, mul_add(r, mul(r, real(-0.5)), sub(real(1), arch)));
    Pair sine = {r, mul_add(POLYNOMIAL(square, sin_terms64), mul(square, r), mul(error, arch))};
    Pair cosine = {arch, mul_add(POLYNOMIAL(square, cos_terms64), mul(square, square), arch_error)};

    Value turns = function == COSINE ? add(angle.turns, word(1)) : angle.turns;
    Value odd = shift_left(turns, 63), is_odd = has_sign(odd);
    if (function == TANGENT)
        return flip_sign(
            quotient(choose_pair(is_odd, cosine, sine), choose_pair(is_odd, sine, cosine)), odd);
    Value size = choose(is_odd, add(cosine.high, cosine.low), add(sine.high, sine.low));
    return flip_sign(size, sign_of(shift_left(turns, 62)));
}

static Value of_magnitude64(Circular function, Value x) {
    Value angle = magnitude(x), is_huge = less(real(HUGE_ANGLE64), angle);
    Value usual = finish_quadrant(function, find_quadrant(angle));
    return RARELY(is_huge, finish_quadrant(function, find_huge_quadrant(angle)), usual);
}

static Value of_magnitude(Circular function, Value x) {
    if (is_double(x)) return of_magnitude64(function, x);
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

// share pi - angle. For float64, a fused multiply-add has pi to 66 bits as a product.
static Value pi_less(double share, Value angle) {
    if (!is_double(angle)) return sub(real(share * PI), angle);
    return mul_add(real(share * 0x1.8de53fea3222cp1), real(0x1.02b87p0), negate(angle));
}

// asin(a) if a is small, and otherwise acos(a) / 2, which is asin(sqrt((1 - a) / 2)).
static Value folded_asin(Value a, Value is_small) {
    Value square = choose(is_small, mul(a, a), mul_add(a, real(-0.5F), real(0.5F)));
    Value sine = choose(is_small, a, square_root(square));
    return is_double(a) ? ODD_SERIES(sine, square, asin_terms64)
                        : ODD_SERIES(sine, square, asin_terms);
}

Value math_asin(Value x) {
    Value a = magnitude(x), is_small = less(a, real(0.5F)), angle = folded_asin(a, is_small);
    return flip_sign(choose(is_small, angle, pi_less(0.5, add(angle, angle))), sign_of(x));
}

Value math_acos(Value x) {
    Value a = magnitude(x), is_small = less(a, real(0.5F));
    Value angle = flip_sign(folded_asin(a, is_small), sign_of(x));
    Value large = mul_add(angle, real(2), choose(has_sign(x), real_like(x, M_PI), real(0)));
    return choose(is_small, pi_less(0.5, angle), large);
}

// The angle of a slope from 0 to 1, measured from the vertical if the line is steep.
static Value angle_of(Value slope, Value is_steep) {
    Value square = mul(slope, slope);
    Value angle = is_double(slope) ? ODD_SERIES(slope, square, atan_terms64)
                                   : ODD_SERIES(slope, square, atan_terms);
    return choose(is_steep, pi_less(0.5, angle), angle);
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
    return flip_sign(choose(has_sign(x), pi_less(1, angle), angle), sign_of(y));
}
