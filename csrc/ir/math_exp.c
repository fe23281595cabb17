// Exponentials, logarithms, and the functions that are made from them.
//
// Each splits its argument into a power of two, which is a matter of moving bits, and a small
// remainder, for which a polynomial serves. tools/fit_polynomials.py defines and fits those.
#include "ir/math_value.h"

static const float exp_terms[] = {0.49999994F, 0.16666521F, 0.041668262F, 0.008368677F,
                                  0.0013821129F};
static const float exp2_terms[] = {0.2402265F,    0.055504106F,   0.00961808F,
                                   0.0013333883F, 0.00015455141F, 1.5186824e-05F};
static const float rough_exp2_terms[] = {1.386294F, 0.48044494F, 0.11101424F, 0.019342605F,
                                         0.0026538228F};
static const float log_terms[] = {-0.4999999F,  0.33333945F, -0.25001773F, 0.19962233F,
                                  -0.16570398F, 0.14916533F, -0.14307146F, 0.08737508F};
static const float rough_log_terms[] = {-0.5000032F,  0.33334714F, -0.24971285F, 0.19906913F,
                                        -0.17242678F, 0.1618022F,  -0.10083631F};
static const float log2_terms[] = {0.9617967F, 0.5770788F, 0.4119273F, 0.33648846F};
static const float sinh_terms[] = {0.16666716F, 0.008330271F, 0.0002037334F};
static const float erf_terms[] = {0.12837915F,   -0.37612507F,  0.112819605F,
                                  -0.026772043F, 0.0050013764F, -0.0006033667F};
static const float erfc_terms[] = {-1.6281137F, -0.9171087F,   -0.15191136F,
                                   0.03305528F, -0.004648075F, 0.00030990047F};

// Each constant with its REST is exact to twice a float's precision.
#define LN2 0.6931472F
#define LN2_REST (-1.9046542e-09F)
#define LOG2E 1.442695F
#define LOG2E_REST 1.925963e-08F

enum { FRACTION_BITS = 23, BIAS = 127, SMALLEST_NORMAL_BITS = 0x00800000 };
enum { ROOT_HALF_BITS = 0x3F3504F3, ONE_BITS = 0x3F800000, INFINITY_BITS = 0x7F800000 };
#define EXPONENT_MASK 0xFF800000U

// 2^(n - BIAS), where `rounded` is ROUNDER + n.
static Value power_of_two(Value rounded) {
    return float_with(shift_left(bits_of(rounded), FRACTION_BITS));
}

// x 2^(n - 2 BIAS), likewise. Two steps reach the denormals and the largest floats.
static Value scale_widely(Value x, Value rounded) {
    Value half = shift_right(bits_of(rounded), 1);
    return mul(mul(x, power_of_two(half)), power_of_two(sub(bits_of(rounded), half)));
}

// x = n ln 2 + remainder.
typedef struct Doublings {
    Value rounded; // ROUNDER + n + an offset.
    Value remainder;
} Doublings;

static Doublings count_doublings(Value x, float offset) {
    Value rounded = mul_add(x, real(LOG2E), real(ROUNDER + offset));
    Value n = sub(rounded, real(ROUNDER + offset));
    return (Doublings){rounded, mul_add(n, real(-LN2_REST), mul_add(n, real(-LN2), x))};
}

// e^x 2^exponent, for x that is at least -104.
static Value scaled_exp(Value x, float exponent) {
    Doublings split = count_doublings(at_most(x, 90), 2 * BIAS + exponent);
    Value r = split.remainder;
    Value growth = mul_add(mul_add(POLYNOMIAL(r, exp_terms), r, real(1)), r, real(1));
    return scale_widely(growth, split.rounded);
}

Value math_exp(Value x) {
    return scaled_exp(at_least(x, -104), 0);
}

// 2^(n + fraction), where `rounded` is ROUNDER + n + BIAS - 1, and n is from -126 (for 0) to 129.
static Value rough_power(Value rounded, Value fraction) {
    return mul(mul_add(POLYNOMIAL(fraction, rough_exp2_terms), fraction, real(2)),
               power_of_two(rounded));
}

static Value rough_exp2(Value x) {
    Value rounded = add(x, real(ROUNDER + BIAS - 1));
    return rough_power(rounded, sub(x, sub(rounded, real(ROUNDER + BIAS - 1))));
}

// Gives 0 in place of the smallest results.
Value quick_exp(Value x) {
    x = at_least(at_most(x, 89), -87.5F);
    Value rounded = mul_add(x, real(LOG2E), real(ROUNDER + BIAS - 1));
    Value fraction = mul_add(x, real(LOG2E), sub(real(ROUNDER + BIAS - 1), rounded));
    return rough_power(rounded, mul_add(x, real(LOG2E_REST), fraction));
}

Value math_sinh(Value x) {
    Value a = magnitude(x), square = mul(x, x), half = scaled_exp(a, -1);
    Value small = mul_add(mul(POLYNOMIAL(square, sinh_terms), square), a, a);
    Value large = sub(half, divide(real(0.25F), half));
    return flip_sign(choose(less(a, real(1)), small, large), sign_of(x));
}

Value math_cosh(Value x) {
    Value half = scaled_exp(magnitude(x), -1);
    return add(half, divide(real(0.25F), half));
}

// m / (m + 2), where m = e^2x - 1.
Value math_tanh(Value x) {
    Value a = at_most(magnitude(x), 10);
    Doublings split = count_doublings(add(a, a), BIAS);
    Value r = split.remainder, scale = power_of_two(split.rounded);
    Value m = mul_add(mul_add(POLYNOMIAL(r, exp_terms), mul(r, r), r), scale, sub(scale, real(1)));
    return flip_sign(divide(m, add(m, real(2))), sign_of(x));
}

Value math_erf(Value x) {
    Value a = at_most(magnitude(x), 4);
    Value small = mul_add(POLYNOMIAL(mul(a, a), erf_terms), a, a);
    Value large = sub(real(1), rough_exp2(mul(POLYNOMIAL(a, erfc_terms), a)));
    return flip_sign(choose(less(a, real(0.875F)), small, large), sign_of(x));
}

// x = 2^exponent (1 + excess), where the last factor is within a factor of sqrt(2) of 1.
typedef struct Octaves {
    Value exponent, excess;
    Value field; // The exponent, where a float's bits have it.
} Octaves;

static Octaves count_octaves(Value bits) {
    Value offset = sub(bits, word(ROOT_HALF_BITS)), field = masked(offset, EXPONENT_MASK);
    return (Octaves){op1(OP_CAST, FLOAT(32), shift_right(as_signed(offset), FRACTION_BITS)),
                     sub(float_with(sub(bits, field)), real(1)), field};
}

static Value log_of(Octaves x, const float *terms, int count) {
    Value f = x.excess;
    return mul_add(x.exponent, real(LN2), mul_add(horner(f, terms, count), mul(f, f), f));
}

// Whether x is anything but a positive normal number.
static Value is_unusual(Value x) {
    Value limit = word(SIGN_BIT + INFINITY_BITS - SMALLEST_NORMAL_BITS - 1);
    Value offset = add(bits_of(x), word(SIGN_BIT - SMALLEST_NORMAL_BITS));
    return less(as_signed(limit), as_signed(offset));
}

// The bits that |x| would have if the exponent field could be negative.
static Value normalised_bits(Value x) {
    Value a = magnitude(x);
    Value raised = sub(bits_of(mul(a, real(0x1p23F))), word(23 << FRACTION_BITS));
    return choose(less(a, real(0x1p-126F)), raised, bits_of(a));
}

// The logarithm of x, given what it would be if x were positive and finite.
static Value log_anywhere(Value x, Value usual) {
    Value not_positive = choose(equal(x, real(0)), real(-INFINITY), real(NAN));
    return choose(less(real(0), x), choose(less(x, real(INFINITY)), usual, x), not_positive);
}

Value math_log(Value x) {
    Value unusual = is_unusual(x);
    Octaves split = count_octaves(RARELY(unusual, normalised_bits(x), bits_of(x)));
    Value usual = log_of(split, log_terms, COUNT_OF(log_terms));
    return RARELY(unusual, log_anywhere(x, usual), usual);
}

Value rough_log(Value x) {
    return log_of(count_octaves(bits_of(x)), rough_log_terms, COUNT_OF(rough_log_terms));
}

// log(2^exponent (1 + t)) for t from 0 to 2^126, keeping the bits that forming 1 + t would lose.
static Value log_of_one_plus(Value t, Value exponent) {
    Octaves split = count_octaves(bits_of(add(t, real(1))));
    Value scale = float_with(sub(word(ONE_BITS), split.field));
    split.excess = mul_add(t, scale, sub(scale, real(1)));
    split.exponent = add(split.exponent, exponent);
    return log_of(split, log_terms, COUNT_OF(log_terms));
}

// log(1 + t), where 1 + t tends to 2a but t overflows long before a does.
static Value log_of_nearly_twice(Value a, Value t) {
    Value is_small = less(a, real(0x1p40F));
    Value result = log_of_one_plus(choose(is_small, t, mul(a, real(0x1p-8F))),
                                   choose(is_small, real(0), real(9)));
    return choose(less(a, real(INFINITY)), result, a);
}

Value math_asinh(Value x) {
    Value a = magnitude(x), root = square_root(mul_add(a, a, real(1)));
    Value t = mul_add(a, divide(a, add(root, real(1))), a);
    return flip_sign(log_of_nearly_twice(a, t), sign_of(x));
}

Value math_acosh(Value x) {
    Value t = add(sub(x, real(1)), square_root(mul_add(x, x, real(-1))));
    return choose(less(x, real(1)), real(NAN), log_of_nearly_twice(x, t));
}

Value math_atanh(Value x) {
    Value a = magnitude(x);
    Value inside = mul(log_of_one_plus(divide(add(a, a), sub(real(1), a)), real(0)), real(0.5F));
    Value outside = choose(equal(a, real(1)), real(INFINITY), real(NAN));
    return flip_sign(choose(less(a, real(1)), inside, outside), sign_of(x));
}

// A number as the sum of a float and that float's error.
typedef struct Pair {
    Value high, low;
} Pair;

static Pair exact_sum(Value larger, Value smaller) {
    Value sum = add(larger, smaller);
    return (Pair){sum, sub(smaller, sub(sum, larger))};
}

// To 30 bits, because pow multiplies the error by up to 128. It is a series in s = f / (2 + f).
static Pair precise_log2(Octaves x) {
    Value f = x.excess, inverse = divide(real(1), add(f, real(2)));
    Value s = mul(f, inverse), square = mul(s, s);
    Value s_error = mul(mul_add(negate(s), f, mul_add(s, real(-2), f)), inverse);

    Value slope = real(2 * LOG2E), high = mul_add(s, slope, x.exponent);
    Value low = mul_add(s, slope, sub(x.exponent, high));
    low = mul_add(s_error, mul_add(square, slope, slope), low);
    Value series = mul_add(POLYNOMIAL(square, log2_terms), square, real(2 * LOG2E_REST));
    return exact_sum(high, mul_add(series, s, low));
}

// 2^r for |r| up to 1/2. It is within half an ulp before the last rounding, so it is exact if it
// can be.
static Value precise_exp2(Pair r) {
    Value curve = mul_add(POLYNOMIAL(r.high, exp2_terms), r.high, real(LN2_REST));
    Value rest = mul_add(curve, r.high, mul(r.low, real(LN2)));
    return add(mul_add(r.high, real(LN2), rest), real(1));
}

// x^y, given |x|^y.
static Value signed_power(Value x, Value y, Value power) {
    Value half = mul(y, real(0.5F));
    Value is_whole = equal(op1(OP_FLOOR, y.type, y), y);
    Value is_odd = both(is_whole, less(op1(OP_FLOOR, y.type, half), half));
    Value is_negative = both(less(x, real(0)), less(real(-INFINITY), x));
    return choose(both(is_negative, invert(is_whole)), real(NAN),
                  flip_sign(power, choose(is_odd, sign_of(x), word(0))));
}

// x^y, given that |x|^y = 2^exponent, which is `power` if it is finite and not 0.
static Value pow_anywhere(Value x, Value y, Value exponent, Value power) {
    Value a = magnitude(x);
    Value is_ordinary = both(less(real(0), a), less(a, real(INFINITY)));
    exponent = choose(is_ordinary, exponent, mul(y, mul(sub(a, real(1)), real(INFINITY))));
    Value extreme = at_least(mul(exponent, real(INFINITY)), 0);
    power = choose(less(magnitude(exponent), real(200)), power, extreme);
    Value is_one = either(equal(y, real(0)), equal(a, real(1)));
    return choose(equal(x, real(1)), x, signed_power(x, y, choose(is_one, real(1), power)));
}

Value math_pow(Value x, Value y) {
    Value unusual = is_unusual(x);
    Pair logarithm = precise_log2(count_octaves(RARELY(unusual, normalised_bits(x), bits_of(x))));
    Value exponent = mul(y, logarithm.high);
    Value error = mul_add(y, logarithm.low, mul_add(y, logarithm.high, negate(exponent)));

    Value rounded = add(exponent, real(ROUNDER));
    Value growth = precise_exp2(exact_sum(sub(exponent, sub(rounded, real(ROUNDER))), error));
    Value usual = float_with(add(bits_of(growth), bits_of(power_of_two(rounded))));
    unusual = either(unusual, invert(less(magnitude(exponent), real(125))));
    return RARELY(unusual,
                  pow_anywhere(x, y, exponent, scale_widely(growth, add(rounded, real(2 * BIAS)))),
                  usual);
}

// Zero needs no branch, since black pixels are common.
Value quick_pow(Value x, Value y) {
    Value logarithm = log_of(count_octaves(bits_of(magnitude(x))), log_terms, COUNT_OF(log_terms));
    logarithm = choose(equal(x, real(0)), real(-0x1p127F), logarithm);
    Value power = quick_exp(mul(logarithm, y)), is_negative = less(x, real(0));
    return RARELY(is_negative, signed_power(x, y, power), power);
}

Value rough_pow(Value x, Value y) {
    return choose(equal(x, real(0)), real(0), quick_exp(mul(rough_log(x), y)));
}
