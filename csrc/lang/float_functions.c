// Rounding, powers and the transcendental functions.
#include <math.h>

#include "lang/typing.h"

// Integers and bfloat16 are computed on as float32.
static Term *as_float(Term *a, const char *user) {
    expect_number(user, a);
    return a->type.code == TYPE_FLOAT ? a : term_cast(FLOAT(32), a);
}

static Term *whole_power(Term *base, int64_t exponent) {
    Term *one = term_integer(base->type, 1);
    if (exponent == 0) return one;
    uint64_t magnitude = exponent < 0 ? 0 - (uint64_t)exponent : (uint64_t)exponent;
    Term *result = term_settled(base);
    for (int bit = 62 - __builtin_clzll(magnitude); bit >= 0; bit--) {
        result = term_binary(OP_MUL, result, result);
        if (magnitude >> bit & 1) result = term_binary(OP_MUL, result, base);
    }
    return exponent < 0 ? term_binary(OP_DIV, one, result) : result;
}

// The whole power of a large float would overflow where its inverse is only small. So the base is
// scaled by a power of two, which changes no other result.
static Term *inverse_power(Term *base, int64_t exponent) {
    enum { HEADROOM = 64, MOST_FACTORS = 32 };
    Term *wide = base->type.bits < 32 ? term_cast(FLOAT(32), base) : term_settled(base);
    Term *one = term_real(wide->type, 1);
    if (exponent < -MOST_FACTORS)
        return term_cast(base->type, term_binary(OP_POW, wide, term_integer(wide->type, exponent)));
    int count = (int)-exponent, shift = HEADROOM / count;
    Term *scale = term_choice(term_binary(OP_LT, one, term_abs(wide)),
                              term_real(wide->type, ldexp(1, -shift)), one);
    Term *below = whole_power(term_binary(OP_MUL, wide, scale), count);
    return term_cast(base->type, term_binary(OP_DIV, whole_power(scale, count), below));
}

static Term *power(Op op, Term *base, Term *exponent) {
    const char *user = op_table[op].spelling;
    expect_number(user, base);
    if (exponent->op == OP_CONST && is_signed(exponent->type)) {
        int64_t whole = (int64_t)exponent->bits;
        return (whole < -1 && is_float(base->type) ? inverse_power : whole_power)(base, whole);
    }
    base = op == OP_POW ? as_float(term_beside(base, exponent), user) : term_cast(FLOAT(32), base);
    exponent = term_cast(base->type, exponent);
    if (exponent->op == OP_CONST) {
        // Up to a square there is one rounding. Float32's error bound has room for a few more.
        double value = bits_to_double(exponent->type, exponent->bits);
        if (value == floor(value) && value >= -1 && value <= (base->type.bits == 32 ? 4 : 2))
            return whole_power(base, (int64_t)value);
    }
    return term_binary(op, base, exponent);
}

Term *term_power(Term *base, Term *exponent) {
    return power(OP_POW, base, exponent);
}

static Term *build_power(const Function *self, TermList args) {
    return power((Op)self->variant, args.items[0], args.items[1]);
}

static Term *build_unary(const Function *self, TermList args) {
    return term_unary((Op)self->variant, as_float(args.items[0], self->name));
}

static Term *build_of_float(const Function *self, TermList args) {
    expect_operand(is_float(args.items[0]->type), self->name, "a float", args.items[0]);
    return build_unary(self, args);
}

static Term *build_fast(const Function *self, TermList args) {
    Term *a = args.items[0];
    expect_operand(is_float(a->type) && a->type.bits <= 32, self->name, "a float32", a);
    return term_cast(a->type, term_unary((Op)self->variant, term_cast(FLOAT(32), a)));
}

// Only float32 has a quicker form.
static Term *build_fast_wave(const Function *self, TermList args) {
    Term *a = as_float(args.items[0], self->name);
    Op exact = self->variant == OP_FAST_SIN ? OP_SIN : OP_COS;
    return term_unary(a->type.bits == 32 ? (Op)self->variant : exact, a);
}

static Term *build_atan2(const Function *self, TermList args) {
    Term *y = as_float(term_beside(args.items[0], args.items[1]), self->name);
    return term_binary(OP_ATAN2, y, term_cast(y->type, args.items[1]));
}

static Term *build_hypot(const Function *self, TermList args) {
    Term *x = args.items[0], *y = args.items[1];
    if (!is_float(x->type) && !is_float(y->type)) x = as_float(x, self->name);
    term_promote(&x, &y, self->name);
    return term_binary(OP_HYPOT, as_float(x, self->name), as_float(y, self->name));
}

static Term *build_fract(const Function *self, TermList args) {
    Term *a = as_float(args.items[0], self->name);
    return term_binary(OP_SUB, a, term_unary(OP_TRUNC, a));
}

static Term *build_fma(const Function *self, TermList args) {
    Term *a = args.items[0], *b = args.items[1], *addend = args.items[2];
    term_promote(&a, &b, self->name);
    term_promote(&a, &addend, self->name);
    Type type = as_float(a, self->name)->type;
    return term_node(OP_FMA, type,
                     TERMS(term_cast(type, args.items[0]), term_cast(type, args.items[1]),
                           term_cast(type, args.items[2])));
}

// Strict, because fast_math assumes that there is nothing to find.
static Term *build_classify(const Function *self, TermList args) {
    Term *a = args.items[0];
    expect_operand(is_float(a->type), self->name, "a float", a);
    Op op = (Op)self->variant;
    Term *test = op == OP_NE ? term_binary(op, a, a)
                             : term_binary(op, term_abs(a), term_real(a->type, INFINITY));
    return term_unary(OP_STRICT, test);
}

const Function float_functions[] = {
    {"sqrt", "x", "The square root, correctly rounded.", build_unary, OP_SQRT},
    {"floor", "x", "The greatest whole number not above x, as a float.", build_unary, OP_FLOOR},
    {"ceil", "x", "The least whole number not below x, as a float.", build_unary, OP_CEIL},
    {"round", "x", "The nearest whole number, ties to even, as a float.", build_unary, OP_ROUND},
    {"trunc", "x", "x rounded toward zero, as a float.", build_unary, OP_TRUNC},
    {"fract", "x", "x - trunc(x).", build_fract, 0},
    {"fma", "a, b, c", "a * b + c with one rounding.", build_fma, 0},
    {"hypot", "x, y", "sqrt(x * x + y * y), with no overflow on the way.", build_hypot, 0},
    {"exp", "x", "e to the power x.", build_unary, OP_EXP},
    {"log", "x", "The natural logarithm.", build_unary, OP_LOG},
    {"pow", "x, y", "x to the power y. A constant integer y multiplies in x's type.", build_power,
     OP_POW},
    {"sin", "x", "The sine of x radians.", build_unary, OP_SIN},
    {"cos", "x", "The cosine of x radians.", build_unary, OP_COS},
    {"tan", "x", "The tangent of x radians.", build_unary, OP_TAN},
    {"asin", "x", "The inverse sine, in radians.", build_unary, OP_ASIN},
    {"acos", "x", "The inverse cosine, in radians.", build_unary, OP_ACOS},
    {"atan", "x", "The inverse tangent, in radians.", build_unary, OP_ATAN},
    {"atan2", "y, x", "The angle of the point (x, y), in radians.", build_atan2, 0},
    {"sinh", "x", "The hyperbolic sine.", build_unary, OP_SINH},
    {"cosh", "x", "The hyperbolic cosine.", build_unary, OP_COSH},
    {"tanh", "x", "The hyperbolic tangent.", build_unary, OP_TANH},
    {"asinh", "x", "The inverse hyperbolic sine.", build_unary, OP_ASINH},
    {"acosh", "x", "The inverse hyperbolic cosine.", build_unary, OP_ACOSH},
    {"atanh", "x", "The inverse hyperbolic tangent.", build_unary, OP_ATANH},
    {"erf", "x", "The error function of a float.", build_of_float, OP_ERF},
    {"fast_exp", "x", "A quick approximation to exp of a float32.", build_fast, OP_FAST_EXP},
    {"fast_log", "x", "A quick approximation to log of a float32.", build_fast, OP_FAST_LOG},
    {"fast_pow", "x, y", "A quick approximation to pow, in float32.", build_power, OP_FAST_POW},
    {"fast_sin", "x", "A quick approximation to sin.", build_fast_wave, OP_FAST_SIN},
    {"fast_cos", "x", "A quick approximation to cos.", build_fast_wave, OP_FAST_COS},
    {"fast_inverse", "x", "A quick approximation to 1 / x.", build_fast, OP_FAST_INVERSE},
    {"fast_inverse_sqrt", "x", "A quick approximation to 1 / sqrt(x).", build_fast,
     OP_FAST_INVERSE_SQRT},
    {"is_nan", "x", "Whether a float is NaN.", build_classify, OP_NE},
    {"is_inf", "x", "Whether a float is infinite.", build_classify, OP_EQ},
    {"is_finite", "x", "Whether a float is neither infinite nor NaN.", build_classify, OP_LT},
    {0},
};
