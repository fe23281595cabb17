// A scatter runs in order. So each coordinate is solved for one of its variables where it can be,
// and that dimension gathers instead:
//
//   g[x + 1] += a(x)        g[u] = a(u - 1)
//   g[2 * x + r] += a(x)    g[u] += a((u - r) / 2) where that divides exactly, for each r
//   g[x / 2] += a(x)        g[u] += a(2 * u + j), for j in 0 and 1
//
// A gather loops over the coordinate's whole range in place of the variable's. Solving `x + r` for
// r would thus try every x at every u. So the variable must cover a fair part of that range.
#include "gradients/solve.h"

#include <math.h>
#include <stdlib.h>

#include "arith/linear.h"
#include "arith/prove.h"

// In each dimension a gather may try MOST_WASTE points for one that it needs, and SHORT_SPREAD
// more.
enum { MOST_WASTE = 4, SHORT_SPREAD = 32, LARGEST_DIVISOR = 1 << 10 };

// The variables in terms of the point, where `mask` is true or NULL.
typedef struct Inverse {
    Bindings values;
    Term *mask;
} Inverse;

typedef struct Solver {
    Bridge *bridge;
    Contribution scatter;
    Spans left;
    Inverse anywhere, in_box;
    TermList kept; // The variables that some solution is in terms of.
    bool may_guess;
    Expr guess;
} Solver;

// A term of a coordinate: factor * ((variable + offset) / divisor).
typedef struct Unknown {
    Span span;
    int64_t factor, divisor;
    Expr offset, rest; // `rest` is the coordinate's other terms.
} Unknown;

// False unless the term has that form, for a variable that is still free and is in no other term.
static bool find_unknown(Solver *solver, Expr coordinate, Multiple item, Unknown *unknown) {
    Expr atom = item.atom, rest = sub(coordinate, times(atom, item.factor));
    bool divides = atom->op == OP_DIV && is_const(atom->args[1]) && item.factor == 1 &&
                   value_of(atom->args[1]) <= LARGEST_DIVISOR;
    FOR_EACH (span, solver->left) {
        Expr variable = coordinate_of(solver->bridge, span->variable);
        Expr offset = sub(divides ? atom->args[0] : atom, variable);
        if (offset->depth || depends_on(rest, variable) || has_term(solver->kept, span->variable))
            continue;
        *unknown =
            (Unknown){*span, item.factor, divides ? value_of(atom->args[1]) : 1, offset, rest};
        return llabs(item.factor) <= INT32_MAX;
    }
    return false;
}

// How far the term moves its coordinate. Of two that may be long, a Var is likelier to be.
static bool moves_further(const Unknown *a, const Unknown *b) {
    double first = constant_size(a->span.range) * (double)(llabs(a->factor) * b->divisor);
    double second = constant_size(b->span.range) * (double)(llabs(b->factor) * a->divisor);
    if (first != second) return first > second;
    if (a->span.variable->op != b->span.variable->op) return a->span.variable->op == OP_VAR;
    return llabs(a->factor) > llabs(b->factor);
}

// As in pooling, another variable may make up the gaps between the unknown's multiples.
static bool find_filler(Solver *solver, const Unknown *unknown, Unknown *filler) {
    Linear form = linear_of(unknown->rest);
    int64_t stride = llabs(unknown->factor);
    for (int i = 0; stride > 1 && i < form.count; i++)
        if (find_unknown(solver, unknown->rest, form.items[i], filler) && filler->factor == 1 &&
            filler->divisor == 1 &&
            (stride > MOST_WASTE || constant_size(filler->span.range) <= (double)stride))
            return true;
    return false;
}

// Whether the other terms move the coordinate little further than the unknown does. If that depends
// on the sizes, as in a convolution with an image for a kernel, it may be guessed.
static bool is_proportional(Solver *solver, const Unknown *unknown) {
    Term *rest = term_of(solver->bridge, unknown->rest);
    Interval others = *bounds_of(solver->bridge, TERMS(rest), solver->scatter.spans);
    if (!others.min) return false;
    Expr spread = sub(others.max, others.min), size = interval_extent(unknown->span.range);
    int64_t stride = llabs(unknown->factor);
    if (constant_upper_bound(spread) <= SHORT_SPREAD * stride) return true;
    Expr needed = times(spread, unknown->divisor), allowed = times(size, MOST_WASTE * stride);
    if (prove_at_most(needed, allowed)) return true;
    Linear form = linear_of(unknown->rest);
    bool is_likely = solver->may_guess && !is_const(size);
    for (int i = 0; unknown->span.variable->op != OP_VAR && i < form.count; i++)
        is_likely &= !form.items[i].atom->depth || form.items[i].atom->op == OP_SYMBOL;
    if (!is_likely) return false;
    Expr holds = at_most(needed, plus(allowed, SHORT_SPREAD * stride));
    solver->guess = solver->guess ? both(solver->guess, holds) : holds;
    return true;
}

// `holds` is NULL, or a further condition. If `fills_box`, the coordinate is in its bounds just
// when the variable is in its own.
static void settle(Solver *solver, Span span, Term *value, Term *holds, bool fills_box) {
    Spans left = {0};
    FOR_EACH (other, solver->left)
        if (other->variable != span.variable) APPEND(left, *other);
    solver->left = left;
    Term *unclamped = value;
    if (span.needs_mask) {
        holds = combined(OP_AND, holds, is_within(solver->bridge, value, span.range));
        // The compiler bounds reads by a predicate only if that has no hint in it.
        if (!solver->scatter.predicate) value = term_unary(OP_LIKELY, value);
        value = clamped_to(solver->bridge, value, span.range);
    }
    add_binding(&solver->anywhere.values, span.variable, value);
    add_binding(&solver->in_box.values, span.variable, fills_box ? unclamped : value);
    solver->anywhere.mask = combined(OP_AND, solver->anywhere.mask, holds);
    if (!fills_box) solver->in_box.mask = combined(OP_AND, solver->in_box.mask, holds);
}

// A new innermost variable, from 0 to `last`.
static Term *add_step(Solver *solver, Expr last) {
    if (is_value(last, 0)) return INTEGER(0);
    Spans left = {0};
    APPEND(left, (Span){fresh_var(), .range = between(int_like(last, 0), last)});
    FOR_EACH (span, solver->left)
        APPEND(left, *span);
    solver->left = left;
    return left.items[0].variable;
}

// What the terms that are being solved for must come to.
static Term *remainder_at(Solver *solver, Term *at, Expr rest) {
    Term *others = term_of(solver->bridge, rest);
    TermList variables = variables_under(TERMS(others));
    FOR_EACH (variable, variables)
        APPEND(solver->kept, *variable);
    return SUB(at, replace(solver->anywhere.values, others));
}

static bool solve_coordinate(Solver *solver, Term *at, Expr coordinate) {
    Bridge *bridge = solver->bridge;
    Linear form = linear_of(coordinate);
    Unknown best = {0}, other;
    for (int i = 0; i < form.count; i++)
        if (find_unknown(solver, coordinate, form.items[i], &other) &&
            (!best.factor || moves_further(&other, &best)))
            best = other;
    if (!best.factor) return false;
    int64_t stride = llabs(best.factor);
    bool is_filled = find_filler(solver, &best, &other);
    if ((stride > MOST_WASTE && !is_filled) || !is_proportional(solver, &best)) return false;

    Term *total = remainder_at(solver, at, is_filled ? add(other.rest, other.offset) : best.rest);
    Term *is_multiple = NULL;
    if (is_filled) {
        Interval range = other.span.range;
        Term *step =
            add_step(solver, divide(sub(range.max, range.min), int_like(range.min, stride)));
        Term *start = term_of(bridge, range.min), *whole = MUL(step, INTEGER(stride));
        total = SUB(total, start);
        settle(solver, other.span, ADD(ADD(start, term_binary_with(OP_MOD, total, stride)), whole),
               NULL, false);
        total = SUB(total, whole);
    } else if (stride > 1) {
        is_multiple = term_binary_with(OP_EQ, term_binary_with(OP_MOD, total, stride), 0);
    }
    if (stride > 1) total = DIV(total, INTEGER(stride));
    if (best.factor < 0) total = term_negate(total);
    if (best.divisor > 1)
        total = ADD(MUL(total, INTEGER(best.divisor)),
                    add_step(solver, int_like(coordinate, best.divisor - 1)));
    bool fills_box = stride == 1 && best.divisor == 1 && !best.rest->depth;
    settle(solver, best.span, SUB(total, term_of(bridge, best.offset)), is_multiple, fills_box);
    return true;
}

static Term *gathered(Inverse inverse, Term *value) {
    return mostly(inverse.mask, replace(inverse.values, value));
}

Gather solve_for_point(Bridge *bridge, Contribution scatter, TermList point, bool may_guess) {
    Solver solver = {bridge, scatter, scatter.spans, .may_guess = may_guess};
    TermList places = {0};
    for (int d = 0; d < point.count; d++) {
        Term *place = scatter.coordinates.items[d];
        bool gathers =
            !reads_data(place) &&
            solve_coordinate(&solver, point.items[d], coordinate_of(bridge, without_hints(place)));
        APPEND(places, gathers ? point.items[d] : place);
    }
    Bindings solved = solver.anywhere.values;
    Contribution gather = {solver.left, replace_all(solved, places),
                           gathered(solver.anywhere, scatter.value),
                           replace(solved, scatter.predicate)};
    // With no loop left it does one step for each point, as clearing them for a scatter would.
    return (Gather){gather, gathered(solver.in_box, scatter.value),
                    solver.left.count ? solver.guess : NULL};
}
