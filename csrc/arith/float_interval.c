// The intervals of floats. Rounding is monotonic, so the same operations on the bounds give exact
// bounds.

#include "arith/facts.h"
#include "arith/interval_rules.h"
#include "arith/prove.h"

// Arithmetic on finite values gives no NaN.
static Expr may_not_be_finite(Interval a) {
    Expr infinity = float_like(a.min, INFINITY);
    return either(a.wild,
                  invert(both(less(unary(OP_NEG, infinity), a.min), less(a.max, infinity))));
}

// Nor does shifting or scaling by an ordinary constant, even of an infinity.
static bool is_harmless(Expr e, Expr operand) {
    if (e->op == OP_FMA || e->op == OP_FLOOR_DIV || !is_const(operand) ||
        !isfinite(bits_to_double(e->type, operand->payload)))
        return false;
    return e->op == OP_ADD || e->op == OP_SUB || operand->facts.least != 0;
}

static Interval float_arithmetic(Scope *scope, Expr e) {
    Interval a = interval_of(scope, e->args[0]), b = interval_of(scope, e->args[1]), result;
    if (is_square(e)) a = b = interval_of(scope, unary(OP_ABS, e->args[0]));
    Expr wild = either(may_not_be_finite(a), may_not_be_finite(b)), zero = float_like(e, 0);
    if (e->op == OP_ADD) {
        result = between(add(a.min, b.min), add(a.max, b.max));
    } else if (e->op == OP_SUB) {
        result = between(sub(a.min, b.max), sub(a.max, b.min));
    } else if (e->op == OP_FMA) {
        Interval c = interval_of(scope, e->args[2]);
        wild = either(wild, may_not_be_finite(c));
        result = (Interval){0};
        for (int corner = 0; corner < 4; corner++) {
            Expr x = corner & 1 ? a.max : a.min, y = corner & 2 ? b.max : b.min;
            result.min = tighter(OP_MIN, result.min, remake(e, (Expr[]){x, y, c.min}));
            result.max = tighter(OP_MAX, result.max, remake(e, (Expr[]){x, y, c.max}));
        }
    } else if (is_point(b) && b.min->facts.least > 0) {
        result = between(binary(e->op, a.min, b.min), binary(e->op, a.max, b.min));
    } else {
        result = corners(e->op, a, b);
    }
    if (e->op == OP_DIV || e->op == OP_FLOOR_DIV)
        wild = either(wild, both(at_most(b.min, zero), at_most(zero, b.max)));
    result.wild = is_harmless(e, e->args[1]) ? a.wild : wild;
    return result;
}

// The condition is usually a test for wildness made by an inner loop's bounds, so it is kept.
static Interval float_selection(Scope *scope, Expr e) {
    Interval test = interval_of(scope, e->args[0]);
    Interval a = interval_of(scope, e->args[1]), b = interval_of(scope, e->args[2]);
    Interval hull = hull_of(a, b);
    return (Interval){choose(test.min, a.min, choose(test.max, hull.min, b.min)),
                      choose(test.min, a.max, choose(test.max, hull.max, b.max)),
                      either(both(test.max, a.wild), both(invert(test.min), b.wild))};
}

// The operand of a root or a logarithm, which is wild if it may be negative. Its bounds never are
// negative, for an outer loop would then take the result's bounds for possible NaNs, and lose them.
static Interval without_negatives(Interval a) {
    Expr zero = float_like(a.min, 0);
    return (Interval){maximum(a.min, zero), maximum(a.max, zero),
                      either(a.wild, less(a.min, zero))};
}

static Interval exactly_rising(Expr e, Interval a) {
    return (Interval){unary(e->op, a.min), unary(e->op, a.max), a.wild};
}

// The approximations to `exp` and `log` rise but for their errors, which a margin covers.
static Interval rising(Expr e, Interval a, Interval known) {
    if (e->type.bits < 32) return known;
    bool is_rough = e->payload != 0;
    Expr error = float_like(e, is_rough ? 0x1p-10 : 0x1p-18), one = float_like(e, 1);
    Expr slack = float_like(e, is_rough ? 0x1p-10 : e->op == OP_EXP ? 0x1p-120 : 0);
    Expr shrink = sub(one, error), grow = add(one, error);
    Expr low = remake(e, &a.min), high = remake(e, &a.max);
    low = sub(minimum(mul(low, shrink), mul(low, grow)), slack);
    high = add(maximum(mul(high, shrink), mul(high, grow)), slack);
    return (Interval){e->op == OP_EXP ? maximum(low, float_like(e, 0)) : low, high, a.wild};
}

// Only a negative dividend's remainder can round up to the divisor itself.
static Interval float_remainder(Interval a, Interval b) {
    Expr zero = float_like(a.min, 0), top = maximum(b.max, zero);
    Expr below = mul(top, float_like(top, 1 - ldexp(1, top->type.bits == 32 ? -24 : -53)));
    Expr may_be_zero = both(at_most(b.min, zero), at_most(zero, b.max));
    return (Interval){minimum(b.min, zero), choose(less(a.min, zero), top, below),
                      either(either(may_not_be_finite(a), b.wild), may_be_zero)};
}

static Interval length_of(Scope *scope, Expr e) {
    Interval x = interval_of(scope, unary(OP_ABS, e->args[0]));
    Interval y = interval_of(scope, unary(OP_ABS, e->args[1]));
    return (Interval){binary(OP_HYPOT, x.min, y.min), binary(OP_HYPOT, x.max, y.max),
                      either(x.wild, y.wild)};
}

static Interval converted(Expr e, Interval a, Interval known) {
    Type from = e->args[0]->type;
    if (is_float(from)) return (Interval){cast(e->type, a.min), cast(e->type, a.max), a.wild};
    if (!has_both_bounds(a) || (from.bits > 32 && !is_index(from))) return known;
    // Bounds must not stray below zero: a uint32's would wrap, and a root of an index's be NaN.
    Expr zero = int_like(a.min, 0);
    bool may_cross = a.min->facts.range.min < 0 || a.max->facts.range.min < 0;
    if (may_cross && (is_index(from) ? prove_at_most(zero, e->args[0]) : is_unsigned(from)))
        a = between(maximum(a.min, zero), maximum(a.max, zero));
    // Narrow lanes may not hold a uint32's bound as an index.
    Type via = same_type(from, UINT(32)) ? from : INDEX;
    return (Interval){cast(e->type, cast(via, a.min)), cast(e->type, cast(via, a.max)), known.wild};
}

static Interval by_rule(Scope *scope, Expr e, Interval known) {
    Interval a = interval_of(scope, e->args[0]);
    switch (e->op) {
    case OP_ADD:
    case OP_SUB:
    case OP_MUL:
    case OP_DIV:
    case OP_FLOOR_DIV:
    case OP_FMA: return float_arithmetic(scope, e);
    case OP_FLOAT_MOD: return float_remainder(a, interval_of(scope, e->args[1]));
    case OP_HYPOT: return length_of(scope, e);
    case OP_MIN:
    case OP_MAX: {
        Interval b = interval_of(scope, e->args[1]);
        return (Interval){binary(e->op, tamed(a).min, b.min), binary(e->op, tamed(a).max, b.max),
                          b.wild};
    }
    case OP_SELECT: return float_selection(scope, e);
    case OP_NEG: return (Interval){unary(OP_NEG, a.max), unary(OP_NEG, a.min), a.wild};
    case OP_ABS:
        return (Interval){maximum(unary(OP_NEG, a.max), a.min),
                          maximum(unary(OP_NEG, a.min), a.max), a.wild};
    case OP_EXP: return rising(e, a, known);
    case OP_LOG: return rising(e, without_negatives(a), known);
    case OP_SQRT: return exactly_rising(e, without_negatives(a));
    case OP_FLOOR:
    case OP_CEIL:
    case OP_ROUND:
    case OP_TRUNC: return exactly_rising(e, a);
    case OP_CAST: return converted(e, a, known);
    default: return known;
    }
}

static Expr no_less_than(Expr bound, Expr least) {
    return bound->facts.least < least->facts.least ? maximum(bound, least) : bound;
}

// Both bounds of a nonnegative value are held at or above its known least. An outer loop bounds
// each in turn, and would see `max(-low, high) + 1` reach zero, where a logarithm has no bound.
Interval float_interval(Scope *scope, Expr e) {
    Interval known = {float_like(e, e->facts.least), float_like(e, e->facts.greatest),
                      bool_constant(e->graph, e->facts.maybe_nan)};
    if (!op_is(e->op, OP_IS_PURE)) return known;
    Interval found = by_rule(scope, e, known);
    if (e->facts.least < 0) return found;
    return (Interval){no_less_than(found.min, known.min), no_less_than(found.max, known.min),
                      found.wild};
}
