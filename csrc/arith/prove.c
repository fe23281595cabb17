#include "arith/prove.h"

// How an atom can be replaced, in the order in which the ways are tried. Splitting into cases that
// must all hold comes before choosing among bounds, so that each case can choose its own.
typedef enum Expansion { OPAQUE, SOME_BOUND, EVERY_CASE, SAME_VALUE } Expansion;

static bool is_quotient(Expr atom) {
    return atom->op == OP_DIV && is_const(atom->args[1]) && value_of(atom->args[1]) > 0 &&
           value_of(atom->args[1]) <= INT32_MAX;
}

static Expansion expansion_of(Multiple item) {
    switch (item.atom->op) {
    case OP_LIKELY:
    case OP_LIKELY_IF_INNERMOST: return SAME_VALUE;
    case OP_SELECT: return EVERY_CASE;
    case OP_MIN: return item.factor > 0 ? SOME_BOUND : EVERY_CASE;
    case OP_MAX: return item.factor > 0 ? EVERY_CASE : SOME_BOUND;
    case OP_PROMISE: return SOME_BOUND;
    case OP_MUL: return item.factor > 0 ? SOME_BOUND : OPAQUE;
    case OP_SYMBOL: return item.atom->symbol->min ? SOME_BOUND : OPAQUE;
    default: return is_quotient(item.atom) ? SOME_BOUND : OPAQUE;
    }
}

// Choosing a bound for a clamp uncovers its cases, so that comes before other choices.
static int urgency_of(Multiple item) {
    Expansion expansion = expansion_of(item);
    Op op = item.atom->op, opposite = op == OP_MIN ? OP_MAX : OP_MIN;
    bool is_clamp = (op == OP_MIN || op == OP_MAX) &&
                    (item.atom->args[0]->op == opposite || item.atom->args[1]->op == opposite);
    return 2 * (int)expansion + (expansion == SOME_BOUND && is_clamp);
}

// Among equals the last is taken: it may contain the others, and then cancels with them.
static int atom_to_expand(const Linear *sum) {
    int best = -1, most_urgent = 1;
    for (int i = 0; i < sum->count; i++) {
        int urgency = urgency_of(sum->items[i]);
        if (urgency < most_urgent) continue;
        best = i;
        most_urgent = urgency;
    }
    return best;
}

// An upper bound on `sum`. Unless `goal` is NO_LOWER_BOUND, all that matters is whether it is met.
static int64_t upper_bound(const Linear *sum, int64_t goal, int *budget);

static int64_t bound_with(Linear rest, Expr e, int64_t factor, int64_t goal, int *budget) {
    linear_add(&rest, e, factor);
    return upper_bound(&rest, goal, budget);
}

// divisor * (rest + factor * (a / divisor)) = divisor * rest + factor * (a - remainder)
static int64_t bound_quotient(Linear rest, Multiple item, int64_t goal, int *budget) {
    Expr dividend = item.atom->args[0];
    int64_t divisor = value_of(item.atom->args[1]);
    int64_t step = gcd(divisor, dividend->facts.modulus);
    int64_t least_remainder = floor_mod(dividend->facts.remainder, step);
    Linear scaled = linear_of(dividend);
    linear_add_constant(&scaled, -least_remainder - (item.factor > 0 ? 0 : divisor - step));
    linear_scale(&scaled, item.factor);
    linear_scale(&rest, divisor);
    if (scaled.overflowed || (is_bound(goal) && (goal > INT32_MAX || goal < INT32_MIN)))
        return NO_UPPER_BOUND;
    linear_add_constant(&rest, scaled.constant);
    for (int i = 0; i < scaled.count; i++)
        linear_add(&rest, scaled.items[i].atom, scaled.items[i].factor);
    int64_t bound = upper_bound(&rest, is_bound(goal) ? (goal + 1) * divisor - 1 : goal, budget);
    return is_bound(bound) ? floor_div(bound, divisor) : NO_UPPER_BOUND;
}

// Such as the extent of two fused loops, each of which a tile limits.
static int64_t bound_area(Linear rest, Multiple item, int64_t goal, int *budget) {
    int64_t area = item.factor;
    for (int i = 0; i < 2; i++) {
        Linear side = linear_of(item.atom->args[i]);
        int64_t most = greater(upper_bound(&side, NO_LOWER_BOUND, budget), 0);
        if (most > INT32_MAX || area > INT32_MAX) return NO_UPPER_BOUND;
        linear_scale(&side, -1);
        if (upper_bound(&side, 0, budget) > 0) return NO_UPPER_BOUND;
        area *= most;
    }
    linear_add_constant(&rest, area);
    return upper_bound(&rest, goal, budget);
}

static int64_t bound_by_expanding(const Linear *sum, int position, int64_t goal, int *budget) {
    Linear rest = *sum;
    Multiple item = linear_take(&rest, position);
    Expr atom = item.atom;
    if (atom->op == OP_DIV) return bound_quotient(rest, item, goal, budget);
    if (atom->op == OP_MUL) return bound_area(rest, item, goal, budget);
    if (atom->op == OP_SYMBOL) {
        Expr limit = item.factor > 0 ? atom->symbol->max : atom->symbol->min;
        return bound_with(rest, limit, item.factor, goal, budget);
    }
    Expansion expansion = expansion_of(item);
    int64_t first = bound_with(rest, atom->args[atom->op == OP_SELECT], item.factor, goal, budget);
    if (expansion == SAME_VALUE) return first;
    if (expansion == SOME_BOUND && first <= goal) return first;
    if (expansion == EVERY_CASE && (!is_bound(first) || (is_bound(goal) && first > goal)))
        return NO_UPPER_BOUND;
    Expr other = atom->args[atom->op == OP_PROMISE && item.factor < 0 ? 1 : atom->count - 1];
    int64_t second = bound_with(rest, other, item.factor, goal, budget);
    return expansion == EVERY_CASE ? greater(first, second) : lesser(first, second);
}

static int64_t upper_bound(const Linear *sum, int64_t goal, int *budget) {
    Range range = linear_range(sum);
    bool settled = range.max <= goal || (is_bound(goal) && range.min > goal);
    int position = settled || sum->overflowed ? -1 : atom_to_expand(sum);
    if (position < 0 || --*budget < 0) return range.max;
    return lesser(range.max, bound_by_expanding(sum, position, goal, budget));
}

bool prove_nonpositive(const Linear *sum, int budget) {
    return upper_bound(sum, 0, &budget) <= 0;
}

bool prove_at_most(Expr a, Expr b) {
    Linear difference = linear_difference(a, b);
    return prove_nonpositive(&difference, THOROUGH_PROOF);
}

int64_t constant_upper_bound(Expr e) {
    Linear sum = linear_of(e);
    int budget = THOROUGH_PROOF;
    return upper_bound(&sum, NO_LOWER_BOUND, &budget);
}
