// A node's bounds are built from its operands' bounds. Where no rule applies, its facts serve.
#include "arith/interval.h"

#include "arith/assume.h"
#include "arith/build.h"
#include "arith/facts.h"
#include "arith/interval_rules.h"
#include "arith/linear.h"
#include "arith/prove.h"
#include "base/stack.h"

// Integers.

static bool is_nonnegative(Interval a) {
    return a.min && a.min->facts.range.min >= 0;
}

static Interval magnitude_of(Interval a) {
    if (!has_both_bounds(a)) return (Interval){0};
    Interval negated = between(times(a.max, -1), times(a.min, -1));
    return between(maximum(maximum(a.min, negated.min), int_like(a.min, 0)),
                   maximum(a.max, negated.max));
}

// Multiplying or dividing by one value.
static Interval scale_by_point(Op op, Interval a, Expr b) {
    Interval ends = between(combine(op, a.min, b), combine(op, a.max, b));
    if (b->facts.range.min >= 0) return ends;
    if (b->facts.range.max <= 0) return between(ends.max, ends.min);
    return has_both_bounds(a) ? corners(op, a, between(b, b)) : (Interval){0};
}

static Interval product(Interval a, Interval b) {
    if (is_point(b)) return scale_by_point(OP_MUL, a, b.min);
    if (is_point(a)) return scale_by_point(OP_MUL, b, a.min);
    if (is_nonnegative(a) && is_nonnegative(b))
        return between(mul(a.min, b.min), combine(OP_MUL, a.max, b.max));
    return has_both_bounds(a) && has_both_bounds(b) ? corners(OP_MUL, a, b) : (Interval){0};
}

static Interval quotient(Interval a, Interval b) {
    if (is_point(b)) return scale_by_point(OP_DIV, a, b.min);
    if (!has_both_bounds(a)) return (Interval){0};
    if (has_both_bounds(b) && b.min->facts.range.min > 0) return corners(OP_DIV, a, b);
    Expr zero = int_like(a.min, 0);
    Interval toward_zero = between(minimum(a.min, zero), maximum(a.max, zero));
    if (is_nonnegative(b)) return toward_zero;
    return hull_of(toward_zero, scale_by_point(OP_MUL, toward_zero, int_like(zero, -1)));
}

static Interval remainder_of(Graph *graph, Interval a, Interval b) {
    Expr zero = index_constant(graph, 0), max = NULL;
    if (has_both_bounds(b)) max = maximum(plus(maximum(b.max, times(b.min, -1)), -1), zero);
    // A divisor that moves with a loop may cancel with what is added to this, unless a min hides
    // it.
    bool may_tighten = is_nonnegative(a) && (!max || max->depth == 0);
    return between(zero, may_tighten ? tighter(OP_MIN, max, a.max) : max);
}

// In the bounds that `unless_wrapped` makes, the type's limit is for a case that seldom arises.
static bool is_last_resort(Expr e) {
    return e->facts.range.max <= INT32_MIN || e->facts.range.min >= INT32_MAX;
}

// Counts down its nodes, as a tree, and stops at none.
static int nodes_left(Expr e, int left) {
    for (int i = 0; i < e->count && left > 0; i++)
        left = nodes_left(e->args[i], left - 1);
    return left;
}

// Each case is a new copy of the expression, so those of a long chain are rationed.
static bool may_split(Scope *scope, Expr e) {
    enum { VAST = 256 };
    return scope->spare_cases > 0 && (nodes_left(e, VAST) > 0 || scope->spare_vast_cases-- > 0);
}

// A select with a likely arm is a boundary condition, whose arms are clamped already.
static Interval arm_of(Scope *scope, Expr e, bool is_true) {
    Expr arm = e->args[is_true ? 1 : 2];
    if (e->args[1]->op == OP_LIKELY || e->args[2]->op == OP_LIKELY ||
        !(arm->symbols & e->args[0]->symbols) || e->args[0]->depth < scope->depth ||
        !may_split(scope, e))
        return interval_of(scope, arm);
    Assumptions assumptions = {0};
    scope->spare_cases--;
    add_assumptions(&assumptions, scope, is_true ? e->args[0] : invert(e->args[0]));
    return interval_of(scope, assuming(assumptions, arm));
}

static Interval choose_interval(Expr condition, Interval a, Interval b) {
    return between(choose(condition, a.min, b.min), choose(condition, a.max, b.max));
}

static Interval selection(Scope *scope, Expr e) {
    Interval test = interval_of(scope, e->args[0]);
    Interval a = arm_of(scope, e, true), b = arm_of(scope, e, false);
    if (is_point(test) && is_const(test.min)) return test.min->payload ? a : b;
    if (!has_both_bounds(a) || !has_both_bounds(b)) return hull_of(a, b);
    if (is_point(test)) return choose_interval(test.min, a, b);
    // Inside a loop, a choice would hide from sliding windows that the bounds move one way.
    if (scope->follows_wrapping && test.min->depth == 0 && test.max->depth == 0)
        return choose_interval(test.min, a, choose_interval(test.max, hull_of(a, b), b));
    return is_last_resort(e->args[2]) ? choose_interval(test.min, a, hull_of(a, b)) : hull_of(a, b);
}

// Empty if the value lies wholly beyond the promise, for then it is never used. But a promise of
// one value stays a point, of which a remainder is exact.
static Interval promised(Scope *scope, Expr e) {
    Interval a = interval_of(scope, e->args[0]);
    Interval limits = between(is_no_limit(e->args[1]) ? NULL : interval_of(scope, e->args[1]).min,
                              is_no_limit(e->args[2]) ? NULL : interval_of(scope, e->args[2]).max);
    return is_point(limits) ? limits : overlap_of_intervals(a, limits);
}

static bool surely_fits(Interval a, Type type) {
    return has_both_bounds(a) &&
           range_fits((Range){a.min->facts.range.min, a.max->facts.range.max}, type);
}

// The bounds of an exact result hold for one of 32 bits, so long as nothing wraps.
static Interval unless_wrapped(const Scope *scope, Type type, Interval exact) {
    if (!has_both_bounds(exact) || type.bits != 32) return (Interval){0};
    Range limits = facts_of_type(type).range;
    if (surely_fits(exact, type)) return exact;
    // A test that may be made in 32-bit lanes keeps clear of the limits. Those hold a uint32 only
    // as itself.
    Expr most = int_like(exact.min, INT32_MAX - (scope->follows_wrapping ? 0 : 1 << 28));
    Expr highest = exact.max->op == OP_CAST && same_type(exact.max->args[0]->type, UINT(32))
                       ? exact.max->args[0]
                       : exact.max;
    Expr fits = both(at_most(times(most, limits.min < 0 ? -1 : 0), exact.min),
                     at_most(highest, cast(highest->type, most)));
    return between(choose(fits, exact.min, int_like(most, limits.min)),
                   choose(fits, exact.max, int_like(most, limits.max)));
}

static Interval converted(Scope *scope, Expr e) {
    Type from = e->args[0]->type;
    Interval a = interval_of(scope, e->args[0]);
    if (is_float(from) && e->type.bits <= 32)
        return between(cast(INDEX, cast(e->type, tamed(a).min)),
                       cast(INDEX, cast(e->type, tamed(a).max)));
    if (is_bool(from)) return between(cast(INDEX, a.min), cast(INDEX, a.max));
    if (!is_integer(from)) return (Interval){0};
    return is_exact(e) ? a : unless_wrapped(scope, e->type, a);
}

static Interval arithmetic(Scope *scope, Expr e) {
    Interval a = interval_of(scope, e->args[0]), b = interval_of(scope, e->args[1]);
    if (is_point(a) && is_point(b)) {
        Expr value = binary(e->op, a.min, b.min);
        return between(value, value);
    }
    if (is_square(e) && has_both_bounds(a)) a = b = magnitude_of(a);
    switch (e->op) {
    case OP_ADD: return between(combine(OP_ADD, a.min, b.min), combine(OP_ADD, a.max, b.max));
    case OP_SUB: return between(combine(OP_SUB, a.min, b.max), combine(OP_SUB, a.max, b.min));
    case OP_DIV: return quotient(a, b);
    case OP_MOD: return remainder_of(e->graph, a, b);
    case OP_MIN: return between(combine(OP_MIN, a.min, b.min), tighter(OP_MIN, a.max, b.max));
    case OP_MAX: return between(tighter(OP_MAX, a.min, b.min), combine(OP_MAX, a.max, b.max));
    default: return product(a, b);
    }
}

// For a 32-bit integer: the int32 or the index that it is cast from, or else itself.
static Expr as_signed(Expr e) {
    if (e->op != OP_CAST) return e;
    return same_type(e->args[0]->type, INT(32)) || is_index(e->args[0]->type) ? e->args[0] : e;
}

// Sums and products are the same modulo 2^32, whether or not their parts wrap.
static Expr unwrapped(Scope *scope, Expr e) {
    Expr index = map_get(&scope->unwrapped, KEY(e));
    if (index) return index;
    take_step();
    if (as_signed(e) != e)
        index = is_index(e->args[0]->type) ? e->args[0] : unwrapped(scope, e->args[0]);
    if (op_is(e->op, OP_IS_HINT) && e->count == 1) index = unwrapped(scope, e->args[0]);
    if (e->op == OP_ADD || e->op == OP_SUB || e->op == OP_MUL)
        index = binary(e->op, unwrapped(scope, e->args[0]), unwrapped(scope, e->args[1]));
    const Range roomy = {-((int64_t)1 << 62), (int64_t)1 << 62};
    if (!index || !range_within(index->facts.range, roomy)) index = cast(INDEX, e);
    map_put(&scope->unwrapped, KEY(e), index);
    return index;
}

// Other operations agree with those on indices so long as their operands do not wrap.
static Expr as_index(Scope *scope, Expr e, Expr *is_exact, int levels) {
    if (e->op == OP_LIKELY) return unary(OP_LIKELY, as_index(scope, e->args[0], is_exact, levels));
    Linear sum = linear_of(unwrapped(scope, e));
    Expr index = index_constant(e->graph, sum.constant);
    for (int i = 0; i < sum.count; i++) {
        Expr atom = sum.items[i].atom, inner = atom->op == OP_CAST ? atom->args[0] : atom;
        Op op = inner->op;
        if (levels > 0 && same_type(inner->type, INT(32)) &&
            (op == OP_MIN || op == OP_MAX || op == OP_DIV || op == OP_MOD))
            atom = binary(op, as_index(scope, inner->args[0], is_exact, levels - 1),
                          as_index(scope, inner->args[1], is_exact, levels - 1));
        index = add(index, times(atom, sum.items[i].factor));
    }
    Interval limits = between(int_like(index, INT32_MIN), int_like(index, INT32_MAX));
    Interval found = interval_of(scope, index);
    *is_exact = both(*is_exact, has_both_bounds(found) ? interval_contains(limits, found)
                                                       : int_like(*is_exact, 0));
    return index;
}

Expr without_wrapping(Scope *scope, Expr e, Expr *is_exact) {
    enum { MOST_LEVELS = 3 };
    return as_index(scope, e->op == OP_LIKELY ? e->args[0] : e, is_exact, MOST_LEVELS);
}

static bool is_anything(Interval a) {
    return !has_both_bounds(a) || is_last_resort(a.min) || is_last_resort(a.max);
}

// Of arithmetic on data, only the int32 sums and products that could have been indices.
static bool is_followed(const Scope *scope, Expr e) {
    return scope->follows_wrapping && e->type.bits == 32 &&
           (!(e->flags & READS_MEMORY) ||
            (is_signed(e->type) && (e->op == OP_ADD || e->op == OP_SUB || e->op == OP_MUL)));
}

static Interval followed_through_wrapping(Scope *scope, Expr e) {
    if (!is_followed(scope, e)) return (Interval){0};
    for (int i = 0; i < 2; i++)
        if (is_anything(interval_of(scope, as_signed(e->args[i])))) return (Interval){0};
    Expr index = unwrapped(scope, e);
    if (index != cast(INDEX, e)) return unless_wrapped(scope, e->type, interval_of(scope, index));
    // `unwrapped` gave up, for fear of outgrowing 64 bits. One operation on two int32s cannot.
    return is_signed(e->type) ? unless_wrapped(scope, e->type, arithmetic(scope, e))
                              : (Interval){0};
}

// Even INT32_MIN / -1, which wraps, is no farther from zero than its dividend.
static Interval wrapping_quotient(Scope *scope, Expr e) {
    if (!same_type(e->type, INT(32))) return (Interval){0};
    Interval a = interval_of(scope, e->args[0]);
    if (is_anything(a)) return (Interval){0};
    Expr floor = int_like(a.min, -INT32_MAX);
    return between(minimum(a.min, times(maximum(a.max, floor), -1)),
                   maximum(a.max, times(maximum(a.min, floor), -1)));
}

// A sum may well not wrap. One operand must be small, so that narrow lanes can test for that, and
// the other must not be just anything.
static Interval wrapping_sum(Scope *scope, Expr e) {
    const Range small = {-(1 << 27), 1 << 27};
    for (int i = 0; i < 2 && same_type(e->type, INT(32)); i++) {
        if (!range_within(e->args[i]->facts.range, small)) continue;
        if (!is_anything(interval_of(scope, e->args[1 - i])))
            return unless_wrapped(scope, e->type, arithmetic(scope, e));
    }
    return (Interval){0};
}

// `a - a / c * c` is bounded as a remainder too, which is narrower if `a` crosses a multiple of c.
static Interval as_remainder(Scope *scope, Expr e) {
    Linear sum = linear_of(e);
    for (int i = 0; i < sum.count; i++) {
        Expr atom = sum.items[i].atom;
        if (atom->op != OP_DIV || !is_const(atom->args[1]) || value_of(atom->args[1]) <= 0 ||
            sum.items[i].factor >= 0 || sum.items[i].factor % value_of(atom->args[1]) != 0)
            continue;
        int64_t divisor = value_of(atom->args[1]), count = -sum.items[i].factor / divisor;
        Expr rest = sub(e, times(sub(atom->args[0], times(atom, divisor)), count));
        if (rest->depth < scope->depth && !rest->flags)
            return between(rest, plus(rest, count * (divisor - 1)));
    }
    return (Interval){0};
}

// Whether the two have something that ranges with opposite signs, so that their sum has less of it.
static bool cancels(const Scope *scope, const Linear *sum, Expr e, int64_t factor) {
    Linear other = linear_of(e);
    for (int i = 0; i < other.count; i++) {
        int64_t own = linear_factor(sum, other.items[i].atom);
        if (own && other.items[i].atom->depth >= scope->depth &&
            (own > 0) != ((other.items[i].factor > 0) == (factor > 0)))
            return true;
    }
    return false;
}

// Bounds a sum in another form, in which related terms have cancelled:
//
//   x - x % 4 is x / 4 * 4      x + min(3, w - x) is min(x + 3, w)
static Interval with_terms_cancelled(Scope *scope, Expr e) {
    Linear sum = linear_of(e);
    for (int i = sum.count - 1; i >= 0 && scope->spare_cases > 0; i--) {
        Linear others = sum;
        Multiple item = linear_take(&others, i);
        Op op = item.atom->op;
        const Expr *args = item.atom->args;
        bool is_remainder = op == OP_MOD && is_const(args[1]) && value_of(args[1]) > 0;
        if ((!is_remainder && op != OP_MIN && op != OP_MAX) ||
            (!cancels(scope, &others, args[0], item.factor) &&
             !cancels(scope, &others, args[1], item.factor)))
            continue;
        if (!may_split(scope, e)) break;
        scope->spare_cases -= !is_remainder || scope->remainders_open > 0;
        Expr rest = linear_build(&others), first = add(rest, times(args[0], item.factor));
        if (is_remainder) {
            Expr multiple = mul(divide(args[0], args[1]), args[1]);
            scope->remainders_open++;
            Interval found = interval_of(scope, sub(first, times(multiple, item.factor)));
            scope->remainders_open--;
            return found;
        }
        Interval a = interval_of(scope, first);
        Interval b = interval_of(scope, add(rest, times(args[1], item.factor)));
        return (op == OP_MIN) == (item.factor > 0)
                   ? between(combine(OP_MIN, a.min, b.min), tighter(OP_MIN, a.max, b.max))
                   : between(tighter(OP_MAX, a.min, b.min), combine(OP_MAX, a.max, b.max));
    }
    return (Interval){0};
}

static Interval sum_interval(Scope *scope, Expr e) {
    if (!is_exact(e))
        return (scope->follows_wrapping ? followed_through_wrapping : wrapping_sum)(scope, e);
    Interval plain = arithmetic(scope, e);
    if (!is_index(e->type) || is_point(plain)) return plain;
    plain = overlap_of_intervals(plain, as_remainder(scope, e));
    return overlap_of_intervals(plain, with_terms_cancelled(scope, e));
}

// A shift multiplies or divides by a power of two.
static Interval shifted(Scope *scope, Expr e) {
    Interval a = interval_of(scope, e->args[0]), count = interval_of(scope, e->args[1]);
    if (!has_both_bounds(count)) return (Interval){0};
    int64_t fewest = count.min->facts.range.min, most = count.max->facts.range.max;
    if (fewest < 0 || fewest > most || most > 30) return (Interval){0};
    Interval power =
        between(int_like(count.min, (int64_t)1 << fewest), int_like(count.max, (int64_t)1 << most));
    if (e->op == OP_SHR) return quotient(a, power);
    Interval exact = product(a, power);
    if (is_exact(e) || surely_fits(exact, e->type)) return exact;
    return scope->follows_wrapping && !is_anything(a) ? unless_wrapped(scope, e->type, exact)
                                                      : (Interval){0};
}

static Interval complement_of(Expr e, Interval a) {
    if (!is_signed(e->type)) return (Interval){0};
    Expr minus_one = index_constant(e->graph, -1);
    return between(combine(OP_SUB, minus_one, a.max), combine(OP_SUB, minus_one, a.min));
}

// `x ^ 1` changes only the low bits of x, as do `x | 3` and `x & ~3`.
static Interval with_low_bits_changed(Scope *scope, Expr e) {
    Masking masking = masking_of(e);
    Interval a = masking.block ? interval_of(scope, masking.value) : (Interval){0};
    if (is_anything(a)) return (Interval){0};
    Expr size = int_like(a.min, masking.block);
    Expr first = mul(divide(a.min, size), size);
    Expr last = plus(mul(divide(a.max, size), size), masking.block - 1);
    return between(e->op == OP_OR ? a.min : first, e->op == OP_AND ? a.max : last);
}

// Any result has no more bits than the longer operand, so it is at most twice as far from 0.
static Interval bitwise(Scope *scope, Expr e) {
    Interval found = with_low_bits_changed(scope, e);
    if (found.min || !is_followed(scope, e)) return found;
    Interval a = interval_of(scope, e->args[0]), b = interval_of(scope, e->args[1]);
    if (is_anything(a) || is_anything(b)) return found;
    Interval hull = hull_of(a, b);
    Expr reach = times(magnitude_of(hull).max, 2), zero = int_like(reach, 0);
    return unless_wrapped(scope, e->type,
                          between(choose(less(hull.min, zero), times(reach, -1), zero), reach));
}

static Interval symbolic_integer(Scope *scope, Expr e) {
    switch (e->op) {
    case OP_SYMBOL:
        if (!e->symbol->min) break;
        return interval_hull(scope, between(e->symbol->min, e->symbol->max));
    case OP_ADD:
    case OP_SUB: return sum_interval(scope, e);
    case OP_MUL: return is_exact(e) ? arithmetic(scope, e) : followed_through_wrapping(scope, e);
    case OP_SCALE: return is_exact(e) ? arithmetic(scope, e) : (Interval){0};
    case OP_DIV: return is_exact(e) ? arithmetic(scope, e) : wrapping_quotient(scope, e);
    case OP_SHL:
    case OP_SHR: return shifted(scope, e);
    case OP_AND:
    case OP_OR:
    case OP_XOR: return bitwise(scope, e);
    case OP_NOT: return complement_of(e, interval_of(scope, e->args[0]));
    case OP_ABS: return magnitude_of(interval_of(scope, e->args[0]));
    case OP_MOD:
    case OP_MIN:
    case OP_MAX: return arithmetic(scope, e);
    case OP_CAST: return converted(scope, e);
    case OP_SELECT: return selection(scope, e);
    case OP_PROMISE: return promised(scope, e);
    default: break;
    }
    return (Interval){0};
}

// A bound that changes in a loop may be computed in 32-bit lanes, which would not hold a uint32's
// limit or a large Param. Such a bound on data of this type is given up, unless lanes are wide.
static bool has_wide_part(Expr bound, Type type, int levels) {
    while (bound->op == OP_PROMISE) // Its limits are never computed.
        bound = bound->args[0];
    for (int i = 0; bound->depth > 0 && i < bound->count; i++) {
        Expr part = bound->args[i];
        if (is_index(part->type) && part->depth == 0 && !range_fits(part->facts.range, INT(32)) &&
            (is_const(part) || same_type(type, UINT(32))))
            return true;
        bool is_extremum = bound->op == OP_MIN || bound->op == OP_MAX;
        if (is_extremum && levels > 0 && has_wide_part(part, type, levels - 1)) return true;
    }
    return false;
}

static Expr if_narrow(Expr bound, Type type) {
    enum { CORNER_LEVELS = 2 }; // One rule nests its results as deep as `corners` does.
    return bound && has_wide_part(bound, type, CORNER_LEVELS) ? NULL : bound;
}

static Interval integer_interval(Scope *scope, Expr e) {
    Interval found = symbolic_integer(scope, e);
    if (!is_index(e->type) && e->op != OP_CAST && !scope->follows_wrapping)
        found = between(if_narrow(found.min, e->type), if_narrow(found.max, e->type));
    if (is_point(found)) return found;
    Range range = e->facts.range;
    // The facts may know better about data. On coordinates they would only clutter the bounds,
    // and a uint32's limit would not fit in narrow lanes.
    bool is_data = !is_index(e->type) || ((e->flags & READS_MEMORY) && range_fits(range, INT(16)));
    if (is_bound(range.min) && (!found.min || is_data))
        found.min = tighter(OP_MAX, found.min, index_constant(e->graph, range.min));
    if (is_bound(range.max) &&
        (!found.max || (is_data && (range.max <= INT32_MAX || (e->flags & READS_MEMORY)))))
        found.max = tighter(OP_MIN, found.max, index_constant(e->graph, range.max));
    return found;
}

// Bools: from "certainly true" to "possibly true".

static Interval comparison(Scope *scope, Expr e) {
    Interval a = interval_of(scope, e->args[0]), b = interval_of(scope, e->args[1]);
    Expr certain = combine(e->op, a.max, b.min), possible = combine(e->op, a.min, b.max);
    if (!certain) certain = int_like(e, 0);
    if (!possible) possible = int_like(e, 1);
    if (!a.wild) return between(certain, possible);
    Expr wild = either(a.wild, b.wild);
    return between(both(certain, invert(wild)), either(possible, wild));
}

static Interval bool_interval(Scope *scope, Expr e) {
    switch (e->op) {
    case OP_LT:
    case OP_LE: return comparison(scope, e);
    case OP_AND:
    case OP_OR: {
        Interval a = interval_of(scope, e->args[0]), b = interval_of(scope, e->args[1]);
        return between(binary(e->op, a.min, b.min), binary(e->op, a.max, b.max));
    }
    case OP_NOT: {
        Interval a = interval_of(scope, e->args[0]);
        return between(invert(a.max), invert(a.min));
    }
    case OP_EQ:
    case OP_NE: {
        Interval a = interval_of(scope, e->args[0]), b = interval_of(scope, e->args[1]);
        // A test for NaN, as the bounds of an inner loop make of what an outer one decides.
        if (a.wild && e->args[0] == e->args[1])
            return e->op == OP_NE ? between(int_like(e, 0), a.wild)
                                  : between(invert(a.wild), int_like(e, 1));
        if (!is_point(a) || !is_point(b) || a.wild) break;
        return between(binary(e->op, a.min, b.min), binary(e->op, a.min, b.min));
    }
    default: break;
    }
    return between(int_like(e, 0), int_like(e, 1));
}

static Interval point(Expr e) {
    if (is_float(e->type)) return (Interval){e, e, binary(OP_NE, e, e)};
    if (is_bool(e->type)) return between(e, e);
    if (is_unsigned(e->type) && !is_bounded(e->facts.range)) return (Interval){0};
    return between(cast(INDEX, e), cast(INDEX, e));
}

static Interval find_interval(Scope *scope, Expr e) {
    unsigned obstacles = READS_MEMORY | HAS_EFFECT | (scope->keeps_promises ? 0 : HAS_HINT);
    if (e->type.code == TYPE_HANDLE) return (Interval){0};
    if (e->depth < scope->depth && !(e->flags & obstacles)) return point(e);
    if (e->op == OP_REPORT || (op_is(e->op, OP_IS_HINT) && e->count == 1))
        return interval_of(scope, e->args[0]);
    if (is_float(e->type)) return float_interval(scope, e);
    return is_bool(e->type) ? bool_interval(scope, e) : integer_interval(scope, e);
}

Masking masking_of(Expr e) {
    enum { LARGEST_BLOCK = 1 << 16 };
    Masking best = {0};
    for (int i = 0; i < 2; i++) {
        Range changed = e->args[i]->facts.range;
        if (e->op == OP_AND) changed = (Range){~changed.max, ~changed.min};
        if (changed.min < 0 || changed.max >= LARGEST_BLOCK) continue;
        int64_t block = 1;
        while (block <= changed.max)
            block *= 2;
        if (!best.block || block < best.block) best = (Masking){e->args[1 - i], e->args[i], block};
    }
    return best;
}

Scope scope_new(int depth) {
    Map empty = {.arena = scratch_arena()};
    return (Scope){.depth = depth,
                   .spare_cases = MOST_CASES,
                   .spare_vast_cases = MOST_CASES / 4,
                   .intervals = empty,
                   .unwrapped = empty};
}

void scope_set(Scope *scope, Expr variable, Interval interval) {
    map_put(&scope->intervals, KEY(variable),
            arena_copy(scope->intervals.arena, &interval, sizeof interval));
}

Interval interval_of(Scope *scope, Expr e) {
    const Interval *known = map_get(&scope->intervals, KEY(e));
    if (known) return *known;
    take_step();
    Interval found = find_interval(scope, e);
    scope_set(scope, e, found);
    return found;
}

Interval interval_hull(Scope *scope, Interval interval) {
    return between(interval.min ? interval_of(scope, interval.min).min : NULL,
                   interval.max ? interval_of(scope, interval.max).max : NULL);
}

// Regions are unions of unions, so it pays to look hard for an operand that can be dropped.
static Expr careful_extremum(Op op, Expr a, Expr b) {
    Expr result = binary(op, a, b);
    if (result == a || result == b) return result;
    if (prove_at_most(a, b)) return op == OP_MIN ? a : b;
    if (prove_at_most(b, a)) return op == OP_MIN ? b : a;
    return result;
}

Interval overlap_of_intervals(Interval a, Interval b) {
    return between(tighter(OP_MAX, a.min, b.min), tighter(OP_MIN, a.max, b.max));
}

Interval interval_union(Interval a, Interval b) {
    return between(careful_extremum(OP_MIN, a.min, b.min), careful_extremum(OP_MAX, a.max, b.max));
}

Expr interval_extent(Interval interval) {
    return plus(sub(interval.max, interval.min), 1);
}

Expr interval_is_empty(Interval interval) {
    return less(interval.max, interval.min);
}

Expr interval_contains(Interval outer, Interval inner) {
    return both(at_most(outer.min, inner.min), at_most(inner.max, outer.max));
}
