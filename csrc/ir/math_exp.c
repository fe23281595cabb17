// Exponentials, logarithms, and the functions that are made from them.
//
// Each splits its argument into a power of two, which is a matter of moving bits, and a small
// remainder, for which a polynomial serves. tools/fit_*polynomials.py define and fit those.
#include "ir/math_value.h"

static const double exp_terms[] = {0.49999994F, 0.16666521F, 0.041668262F, 0.008368677F,
                                   0.0013821129F};
static const double exp2_terms[] = {0.2402265F,    0.055504106F,   0.00961808F,
                                    0.0013333883F, 0.00015455141F, 1.5186824e-05F};
static const double rough_exp2_terms[] = {1.386294F, 0.48044494F, 0.11101424F, 0.019342605F,
                                          0.0026538228F};
static const double log_terms[] = {-0.4999999F,  0.33333945F, -0.25001773F, 0.19962233F,
                                   -0.16570398F, 0.14916533F, -0.14307146F, 0.08737508F};
static const double rough_log_terms[] = {-0.5000032F,  0.33334714F, -0.24971285F, 0.19906913F,
                                         -0.17242678F, 0.1618022F,  -0.10083631F};
static const double log2_terms[] = {0.9617967F, 0.5770788F, 0.4119273F, 0.33648846F};
static const double sinh_terms[] = {0.16666716F, 0.008330271F, 0.0002037334F};
static const double erf_terms[] = {0.12837915F,   -0.37612507F,  0.112819605F,
                                   -0.026772043F, 0.0050013764F, -0.0006033667F};
static const double erfc_terms[] = {-1.6281137F, -0.9171087F,   -0.15191136F,
                                    0.03305528F, -0.004648075F, 0.00030990047F};

static const double exp_terms64[] = {
    0.5000000000000006,     0.166666666666666,      0.04166666666657381,   0.0083333333333835,
    0.0013888888932305293,  0.00019841269731653684, 2.480150453376314e-05, 2.7557396576458956e-06,
    2.7626294119862927e-07, 2.5057163509011717e-08};
static const double log_terms64[] = {0.6666666666666725,  0.3999999999947006,  0.2857142873100369,
                                     0.22222199668962225, 0.18183510387053364, 0.1531536671792445,
                                     0.14783323866953818};
static const double precise_log_terms64[] = {
    0.4000000000000217,  0.28571428570138274, 0.22222222513262987, 0.1818178492805395,
    0.15386732459407323, 0.13257375626545853, 0.13191335859685813};
static const double sinh_terms64[] = {
    0.16666666666666669,    0.008333333333332965,   0.00019841269841536162, 2.7557319128638434e-06,
    2.5052127142752156e-08, 1.6056978081234207e-10, 7.766571943847696e-13};
static const double erf_terms64[] = {
    0.1283791670955126,     -0.37612638903183904,   0.11283791670960201,    -0.026866170645886294,
    0.005223977631429372,   -0.0008548327296464012, 0.00012055340093995419, -1.492573715737677e-05,
    1.6461739765487304e-06, -1.633644560319238e-07, 1.43700369598574e-08,   -9.229061090687054e-10};
static const double erfc_terms64[] = {
    -1.128379054657858,     -0.6366208678688856,    -0.10276774476994856,   0.019115556069931944,
    0.0002316633023129136,  -0.0017223355210372797, 0.0006085416782650075,  -2.872959225088531e-05,
    -7.519708616934639e-05, 4.5174114963684654e-05, -1.578885684985936e-05, 3.890575266804993e-06,
    -7.007092621020954e-07, 9.108421990650227e-08,  -8.131701777167705e-09, 4.471831695262973e-10,
    -1.1428517424760635e-11};

// Each constant with its rest is exact to twice its own precision.
#define LOG2E 1.442695F
#define LOG2E_REST 1.925963e-08F
#define TWO_THIRDS_REST 3.700743415417188e-17

typedef struct Format {
    int bias;
    double ln2, ln2_rest;
    double vanishing, overflowing; // Beyond these e^x is 0, and even e^x / 2 is infinite.
    double tanh_is_one, erf_is_one;
    Series exp, sinh, erf;
} Format;

static const Format *format_of(Value x) {
    // clang-format off
    static const Format formats[] = {
        {127, 0.6931472F, -1.9046542e-09F, -104, 90, 10, 4,
         SERIES(exp_terms), SERIES(sinh_terms), SERIES(erf_terms)},
        {1023, 0.6931471805599453, 2.3190468138462996e-17, -746, 711, 20, 6,
         SERIES(exp_terms64), SERIES(sinh_terms64), SERIES(erf_terms64)},
    };
    // clang-format on
    return &formats[is_double(x)];
}

static uint64_t bits_for(Value like, double number) {
    return float_bits(FLOAT(like.type.bits), number);
}

// 2^(n - bias), where `rounded` is the rounder plus n.
static Value power_of_two(Value rounded) {
    return float_with(shift_left(bits_of(rounded), fraction_bits(rounded)));
}

// x 2^(n - 2 bias), likewise. Two steps reach the denormals and the largest floats.
static Value scale_widely(Value x, Value rounded) {
    Value half = shift_right(bits_of(rounded), 1);
    return mul(mul(x, power_of_two(half)), power_of_two(sub(bits_of(rounded), half)));
}

// x = n ln 2 + remainder.
typedef struct Doublings {
    Value rounded; // The rounder, plus n, plus an offset.
    Value remainder;
} Doublings;

static Doublings count_doublings(Value x, int offset) {
    const Format *format = format_of(x);
    Value rounded = mul_add(x, real(M_LOG2E), real(rounder(x) + offset));
    Value n = sub(rounded, real(rounder(x) + offset));
    return (Doublings){rounded,
                       mul_add(n, real(-format->ln2_rest), mul_add(n, real(-format->ln2), x))};
}

// e^x 2^exponent, for x that is not below where e^x vanishes.
static Value scaled_exp(Value x, int exponent) {
    const Format *format = format_of(x);
    Doublings split = count_doublings(at_most(x, format->overflowing), 2 * format->bias + exponent);
    Value r = split.remainder;
    Value growth = mul_add(mul_add(polynomial(r, format->exp), r, real(1)), r, real(1));
    return scale_widely(growth, split.rounded);
}

Value math_exp(Value x) {
    return scaled_exp(at_least(x, format_of(x)->vanishing), 0);
}

// Float32's rounder, plus its bias, less 1.
#define ROUGH_ROUNDER (0x1.8p23 + 126)

// 2^(n + fraction), where `rounded` is ROUGH_ROUNDER + n, and n is from -126 (for 0) to 129.
static Value rough_power(Value rounded, Value fraction) {
    return mul(mul_add(POLYNOMIAL(fraction, rough_exp2_terms), fraction, real(2)),
               power_of_two(rounded));
}

static Value rough_exp2(Value x) {
    Value rounded = add(x, real(ROUGH_ROUNDER));
    return rough_power(rounded, sub(x, sub(rounded, real(ROUGH_ROUNDER))));
}

// Gives 0 in place of the smallest results.
Value quick_exp(Value x) {
    x = at_least(at_most(x, 89), -87.5F);
    Value rounded = mul_add(x, real(LOG2E), real(ROUGH_ROUNDER));
    Value fraction = mul_add(x, real(LOG2E), sub(real(ROUGH_ROUNDER), rounded));
    return rough_power(rounded, mul_add(x, real(LOG2E_REST), fraction));
}

Value math_sinh(Value x) {
    Value a = magnitude(x), square = mul(x, x), half = scaled_exp(a, -1);
    Value small = mul_add(mul(polynomial(square, format_of(x)->sinh), square), a, a);
    Value large = sub(half, divide(real(0.25F), half));
    return flip_sign(choose(less(a, real(1)), small, large), sign_of(x));
}

Value math_cosh(Value x) {
    Value half = scaled_exp(magnitude(x), -1);
    return add(half, divide(real(0.25F), half));
}

// m / (m + 2), where m = e^2x - 1.
Value math_tanh(Value x) {
    const Format *format = format_of(x);
    Value a = at_most(magnitude(x), format->tanh_is_one);
    Doublings split = count_doublings(add(a, a), format->bias);
    Value r = split.remainder, scale = power_of_two(split.rounded);
    Value m =
        mul_add(mul_add(polynomial(r, format->exp), mul(r, r), r), scale, sub(scale, real(1)));
    return flip_sign(divide(m, add(m, real(2))), sign_of(x));
}

Value math_erf(Value x) {
    Value a = at_most(magnitude(x), format_of(x)->erf_is_one);
    Value small = mul_add(polynomial(mul(a, a), format_of(x)->erf), a, a);
    Value large = sub(real(1), is_double(x) ? scaled_exp(mul(POLYNOMIAL(a, erfc_terms64), a), 0)
                                            : rough_exp2(mul(POLYNOMIAL(a, erfc_terms), a)));
    return flip_sign(choose(less(a, real(0.875F)), small, large), sign_of(x));
}

// x = 2^exponent (1 + excess), where the last factor is within a factor of sqrt(2) of 1.
typedef struct Octaves {
    Value exponent, excess;
    Value field; // The exponent, where a float's bits have it.
} Octaves;

static Octaves count_octaves(Value bits) {
    int places = fraction_bits(bits);
    Value offset = sub(bits, word(bits_for(bits, M_SQRT1_2))),
          field = masked(offset, ~0ULL << places);
    Value exponent =
        is_double(bits)
            ? small_to_double(shift_right(add(offset, word(sign_bit(bits))), places), 0x1p11)
            : op1(OP_CAST, FLOAT(32), shift_right(as_signed(offset), places));
    return (Octaves){exponent, sub(float_with(sub(bits, field)), real(1)), field};
}

// x.exponent ln 2 + small, for |small| below 1/2.
static Pair with_octaves(Octaves x, Value small) {
    const Format *format = format_of(small);
    Value high = mul_add(x.exponent, real(format->ln2), small);
    Value low = add(mul_add(x.exponent, real(format->ln2), negate(high)), small);
    return (Pair){high, mul_add(x.exponent, real(format->ln2_rest), low)};
}

static Value log_by(Octaves x, Series series) {
    Value f = x.excess;
    return mul_add(x.exponent, real(M_LN2), mul_add(polynomial(f, series), mul(f, f), f));
}

// For float64, a series in s = f / (2 + f) has a third of the terms. It begins with 2s = f - sf.
static Value log_of(Octaves x) {
    Value f = x.excess;
    if (!is_double(f)) return log_by(x, (Series)SERIES(log_terms));
    Value s = divide(f, add(f, real(2))), square = mul(s, s);
    Pair most = with_octaves(x, f);
    Value curve = mul_add(POLYNOMIAL(square, log_terms64), square, negate(f));
    return add(most.high, mul_add(s, curve, most.low));
}

static double smallest_normal(Value x) {
    return ldexp(1, 1 - format_of(x)->bias);
}

// Whether x is anything but a positive normal number.
static Value is_unusual(Value x) {
    uint64_t shift = sign_bit(x) - bits_for(x, smallest_normal(x));
    return less(word(bits_for(x, INFINITY) + shift - 1), as_signed(add(bits_of(x), word(shift))));
}

// The bits that |x| would have if the exponent field could be negative.
static Value normalised_bits(Value x) {
    int places = fraction_bits(x);
    Value a = magnitude(x);
    Value raised = sub(bits_of(mul(a, real(ldexp(1, places)))), word((uint64_t)places << places));
    return choose(less(a, real(smallest_normal(x))), raised, bits_of(a));
}

// The logarithm of x, given what it would be if x were positive and finite.
static Value log_anywhere(Value x, Value usual) {
    Value not_positive = choose(equal(x, real(0)), real_like(x, -INFINITY), real(NAN));
    return choose(less(real(0), x), choose(less(x, real(INFINITY)), usual, x), not_positive);
}

Value math_log(Value x) {
    Value unusual = is_unusual(x);
    Octaves split = count_octaves(RARELY(unusual, normalised_bits(x), bits_of(x)));
    Value usual = log_of(split);
    return RARELY(unusual, log_anywhere(x, usual), usual);
}

Value rough_log(Value x) {
    return log_by(count_octaves(bits_of(x)), (Series)SERIES(rough_log_terms));
}

// log(2^exponent (1 + t)) for t from 0 to a quarter of the largest float, keeping the bits that
// forming 1 + t would lose.
static Value log_of_one_plus(Value t, Value exponent) {
    Octaves split = count_octaves(bits_of(add(t, real(1))));
    Value scale = float_with(sub(word(bits_for(t, 1)), split.field));
    split.excess = mul_add(t, scale, sub(scale, real(1)));
    split.exponent = add(split.exponent, exponent);
    return log_of(split);
}

// log(1 + t), where 1 + t tends to 2a but t overflows long before a does.
static Value log_of_nearly_twice(Value a, Value t) {
    Value is_small = less(a, real(is_double(a) ? 0x1p80 : 0x1p40));
    Value result = log_of_one_plus(choose(is_small, t, mul(a, real(0x1p-8F))),
                                   choose(is_small, real_like(a, 0), real(9)));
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
    Value outside = choose(equal(a, real(1)), real_like(x, INFINITY), real(NAN));
    return flip_sign(choose(less(a, real(1)), inside, outside), sign_of(x));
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

// To 64 bits, likewise, for which the term in s^3 needs a Pair too.
static Pair precise_log64(Octaves x) {
    Value f = x.excess, inverse = divide(real(1), add(f, real(2))), s = mul(f, inverse);
    Value s_error = mul(mul_add(negate(s), f, mul_add(s, real(-2), f)), inverse);
    Pair square = exact_product(s, s), cube = exact_product(square.high, s);
    Pair cubic = exact_product(cube.high, real(2.0 / 3));
    Pair linear = with_octaves(x, add(s, s)), most = exact_sum(linear.high, cubic.high);

    Value z = square.high, slope = mul_add(mul_add(z, z, z), real(2), real(2));
    Value low = mul_add(mul_add(square.low, s, cube.low), real(2.0 / 3), cubic.low);
    low = mul_add(s_error, slope, add(low, add(linear.low, most.low)));
    Value series = mul_add(POLYNOMIAL(z, precise_log_terms64), z, real(TWO_THIRDS_REST));
    return exact_sum(most.high, mul_add(series, cube.high, low));
}

// 2^n growth, where `rounded` is the rounder plus n. The growth is within half an ulp before its
// last rounding, so it is exact if it can be.
typedef struct Power {
    Value rounded, growth;
} Power;

static Power precise_exp2(Pair x) {
    Value rounded = add(x.high, real(rounder(x.high)));
    Pair r = exact_sum(sub(x.high, sub(rounded, real(rounder(x.high)))), x.low);
    Value curve =
        mul_add(POLYNOMIAL(r.high, exp2_terms), r.high, real(format_of(r.high)->ln2_rest));
    Value rest = mul_add(curve, r.high, mul(r.low, real(M_LN2)));
    return (Power){rounded, add(mul_add(r.high, real(M_LN2), rest), real(1))};
}

static Power precise_exp64(Pair x) {
    Value rounded = mul_add(x.high, real(M_LOG2E), real(rounder(x.high)));
    Value n = sub(rounded, real(rounder(x.high)));
    Value r = mul_add(n, real(-M_LN2), x.high),
          error = mul_add(n, real(-format_of(r)->ln2_rest), x.low);
    Pair most = exact_sum(real(1), r);
    Value curve = mul(POLYNOMIAL(r, exp_terms64), mul(r, r));
    Value rest = mul_add(error, add(most.high, curve), most.low);
    return (Power){rounded, add(most.high, add(curve, rest))};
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

// x^y, given the logarithm of |x|^y, which is `power` if it is finite and not 0.
static Value pow_anywhere(Value x, Value y, Value exponent, Value power) {
    Value a = magnitude(x);
    Value is_ordinary = both(less(real(0), a), less(a, real(INFINITY)));
    exponent = choose(is_ordinary, exponent, mul(y, mul(sub(a, real(1)), real(INFINITY))));
    Value extreme = at_least(mul(exponent, real(INFINITY)), 0);
    power = choose(less(magnitude(exponent), real(is_double(x) ? 1000 : 200)), power, extreme);
    Value is_one = either(equal(y, real(0)), equal(a, real(1)));
    return choose(equal(x, real(1)), x, signed_power(x, y, choose(is_one, real(1), power)));
}

Value math_pow(Value x, Value y) {
    Value unusual = is_unusual(x);
    Octaves split = count_octaves(RARELY(unusual, normalised_bits(x), bits_of(x)));
    Pair logarithm = is_double(x) ? precise_log64(split) : precise_log2(split);
    Pair exponent = exact_product(y, logarithm.high);
    exponent.low = mul_add(y, logarithm.low, exponent.low);

    Power power = is_double(x) ? precise_exp64(exponent) : precise_exp2(exponent);
    Value usual = float_with(add(bits_of(power.growth), bits_of(power_of_two(power.rounded))));
    Value wide = scale_widely(power.growth, add(power.rounded, real(2 * format_of(x)->bias)));
    unusual =
        either(unusual, invert(less(magnitude(exponent.high), real(is_double(x) ? 700 : 125))));
    return RARELY(unusual, pow_anywhere(x, y, exponent.high, wide), usual);
}

// Zero needs no branch, since black pixels are common.
Value quick_pow(Value x, Value y) {
    Value logarithm = log_of(count_octaves(bits_of(magnitude(x))));
    logarithm = choose(equal(x, real(0)), real(-0x1p127F), logarithm);
    Value power = quick_exp(mul(logarithm, y)), is_negative = less(x, real(0));
    return RARELY(is_negative, signed_power(x, y, power), power);
}

Value rough_pow(Value x, Value y) {
    return choose(equal(x, real(0)), real(0), quick_exp(mul(rough_log(x), y)));
}
