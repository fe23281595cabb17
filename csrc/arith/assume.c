#include "arith/assume.h"

#include "arith/build.h"
#include "arith/linear.h"
#include "arith/rewrite.h"
#include "arith/solve.h"
#include "base/error.h"

// Each costs a pass over what is bounded.
enum { MOST_ASSUMPTIONS = 64 };

// part <= limit
typedef struct Assumption {
    Rewriter rewriter;
    Linear part;
    Expr limit;
    Scope *wrapping; // A scope that follows wrapping, or NULL.
} Assumption;

// How many times `sum` contains `part`, which may be negative.
static int64_t multiple_within(const Linear *sum, const Linear *part) {
    int64_t multiple = linear_factor(sum, part->items[0].atom) / part->items[0].factor;
    for (int i = 0; i < part->count; i++)
        if (linear_factor(sum, part->items[i].atom) != multiple * part->items[i].factor) return 0;
    return multiple;
}

// In `(r + x) ^ 1` the sum is of int32s. Unless it wraps, it is promised what its index is.
static Expr promise_within_value(Assumption *bound, Expr e) {
    Expr plain = rewrite(&bound->rewriter, e), is_exact = bool_constant(e->graph, true);
    if (plain != e || !bound->wrapping || (e->flags & (READS_MEMORY | HAS_EFFECT))) return plain;
    Expr index = without_wrapping(bound->wrapping, e, &is_exact);
    Linear sum = linear_of(index);
    if (index == cast(INDEX, e) || !multiple_within(&sum, &bound->part)) return e;
    return choose(is_exact, cast(INT(32), rewrite(&bound->rewriter, index)), e);
}

static Expr promise_within(Rewriter *rewriter, Expr e) {
    Assumption *bound = (Assumption *)rewriter;
    if (e->depth == 0) return e;
    if ((e->op == OP_AND || e->op == OP_OR || e->op == OP_XOR) && same_type(e->type, INT(32)))
        return binary(e->op, promise_within_value(bound, e->args[0]),
                      promise_within_value(bound, e->args[1]));
    if (!is_scalar_index(e)) return rewrite_operands(rewriter, e);
    Linear sum = linear_of(e);
    int64_t multiple = multiple_within(&sum, &bound->part);
    Expr part = linear_build(&bound->part), total = index_constant(e->graph, sum.constant);
    for (int i = 0; i < sum.count; i++) {
        Multiple item = sum.items[i];
        if (multiple && linear_factor(&bound->part, item.atom)) continue;
        total = add(total, times(rewrite_operands(rewriter, item.atom), item.factor));
    }
    if (!multiple) return total;
    // Stated for the positive of the two, so that further bounds find their variable beneath it.
    bool is_negative = bound->part.items[0].factor < 0;
    // Where int32s may wrap, the index of a part need not fit in 32 bits.
    Expr lowest = bound->wrapping ? NULL : int_like(e, INT32_MIN);
    Expr highest = bound->wrapping ? NULL : int_like(e, INT32_MAX);
    Expr promised = is_negative ? promise(times(part, -1), times(bound->limit, -1), highest)
                                : promise(part, lowest, bound->limit);
    return add(total, times(promised, is_negative ? -multiple : multiple));
}

static void push_assumption(Assumptions *assumptions, Scope *wrapping, Linear part, Expr limit) {
    Assumption made = {{promise_within, {.arena = scratch_arena()}}, part, limit, wrapping};
    PUSH(scratch_arena(), *assumptions, arena_copy(scratch_arena(), &made, sizeof made));
}

// `excess` is at most 0, so long as `is_exact` holds, and contains `part`.
static void assume_of_part(Assumptions *assumptions, Scope *wrapping, Expr excess, Expr is_exact,
                           Linear part) {
    const int64_t anything = INT64_MAX / 4; // Stands in for no limit, so must be beyond the part.
    if (part.count == 0 || part.overflowed) return;
    if (!is_value(is_exact, 1) && linear_range(&part).max > anything) return;
    Expr limit = choose(is_exact, sub(linear_build(&part), excess), int_like(excess, anything));
    push_assumption(assumptions, wrapping, part, limit);
}

static void assume_nonpositive(Assumptions *assumptions, Scope *wrapping, Expr excess,
                               Expr is_exact) {
    Linear sum = linear_of(excess), varying = linear_zero(excess->graph);
    for (int i = 0; i < sum.count; i++)
        if (sum.items[i].atom->depth > 0)
            linear_add(&varying, sum.items[i].atom, sum.items[i].factor);
    assume_of_part(assumptions, wrapping, excess, is_exact, varying);
    for (int i = 0; varying.count > 2 && i < varying.count; i++) {
        Linear others = varying;
        linear_take(&others, i);
        assume_of_part(assumptions, wrapping, excess, is_exact, others);
    }
    for (int i = 0; varying.count > 1 && i < varying.count; i++) {
        Linear alone = linear_zero(excess->graph);
        linear_add(&alone, varying.items[i].atom, varying.items[i].factor);
        assume_of_part(assumptions, wrapping, excess, is_exact, alone);
    }
}

// One side of an OR is all of it, if the other holds nowhere in the scope.
static Expr only_alternative(Scope *scope, Expr condition) {
    for (int i = 0; scope && condition->op == OP_OR && i < 2; i++)
        if (is_value(interval_of(scope, condition->args[i]).max, 0)) return condition->args[1 - i];
    return NULL;
}

void add_assumptions(Assumptions *assumptions, Scope *scope, Expr condition) {
    Scope *wrapping = scope && scope->follows_wrapping ? scope : NULL;
    ExprList conjuncts = {0};
    split_conjunction(condition, &conjuncts);
    FOR_EACH (item, conjuncts) {
        if (assumptions->count >= MOST_ASSUMPTIONS) return;
        Expr alternative = only_alternative(wrapping, *item);
        if (alternative) add_assumptions(assumptions, scope, alternative);
        Op op = (*item)->op;
        if ((op != OP_LE && op != OP_LT && op != OP_EQ) ||
            ((*item)->flags & (READS_MEMORY | HAS_EFFECT)))
            continue;
        Expr a = (*item)->args[0], b = (*item)->args[1], is_exact = int_like(*item, 1);
        if (wrapping && same_type(a->type, INT(32))) {
            a = without_wrapping(scope, a, &is_exact);
            b = without_wrapping(scope, b, &is_exact);
        }
        if (!is_index(a->type)) continue;
        Expr excess = plus(sub(a, b), op == OP_LT);
        assume_nonpositive(assumptions, wrapping, excess, is_exact);
        if (op == OP_EQ) assume_nonpositive(assumptions, wrapping, times(excess, -1), is_exact);
    }
}

void add_quotients(Assumptions *assumptions) {
    for (int i = 0, count = assumptions->count; i < count; i++) {
        Assumption each = *assumptions->items[i];
        int64_t factor = linear_gcd(&each.part);
        if (each.part.count > 1 || factor == 1) continue;
        each.part.items[0].factor /= factor;
        push_assumption(assumptions, each.wrapping, each.part,
                        divide(each.limit, int_like(each.limit, factor)));
    }
}

// The sums of several variables go first, since a promise about one of them would break those up.
Expr assuming(Assumptions assumptions, Expr e) {
    for (int is_lone = 0; is_lone < 2; is_lone++)
        FOR_EACH (each, assumptions)
            if (((*each)->part.count == 1) == is_lone) e = rewrite(&(*each)->rewriter, e);
    return e;
}

Expr may_all_hold(Assumptions assumptions, Scope *scope, Expr given) {
    FOR_EACH (each, assumptions) {
        Expr part = linear_build(&(*each)->part);
        Expr least = interval_of(scope, part).min, limit = interval_of(scope, (*each)->limit).max;
        if (least && limit) given = both(given, at_most(least, limit));
        Interval left = interval_of(scope, assuming(assumptions, part));
        if (left.min && left.max) given = both(given, invert(interval_is_empty(left)));
    }
    return given;
}
