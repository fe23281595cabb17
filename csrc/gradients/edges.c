#include "gradients/edges.h"

#include "arith/linear.h"

// What is clamped between two invariant limits, or NULL.
static Term *split_clamp(Term *term, Term **least, Term **greatest) {
    for (int i = 0; i < 2; i++) {
        term = without_hints(term);
        Term **limit = term->op == OP_MAX ? least : term->op == OP_MIN ? greatest : NULL;
        if (!limit || *limit) return NULL;
        int side = !is_invariant(term->args[0]);
        if (!is_invariant(term->args[side])) return NULL;
        *limit = term->args[side];
        if (i == 1 && limit == least)
            *least = term_binary(OP_MIN, *least, *greatest); // If they cross.
        term = term->args[!side];
    }
    return without_hints(term);
}

static bool may_gather(Expr coordinate) {
    Linear form = linear_of(coordinate);
    for (int i = 0; i < form.count; i++) {
        Expr atom = form.items[i].atom;
        if (atom->depth && atom->op != OP_SYMBOL && atom->op != OP_DIV) return false;
    }
    return true;
}

// select(x < least | greatest < x, beyond(x), clamp(x)), as lang/boundary.c writes it.
static bool is_boundary_condition(Term *choice, Term *var, Term *least, Term *greatest) {
    TermList variables = variables_under(TERMS(choice));
    FOR_EACH (variable, variables)
        if (var->op != OP_VAR || !terms_equal(*variable, var)) return false;
    return terms_equal(choice->args[0], term_binary(OP_OR, term_binary(OP_LT, var, least),
                                                    term_binary(OP_LT, greatest, var)));
}

Edges split_edges(Bridge *bridge, Term **coordinate) {
    Term *whole = without_hints(*coordinate), *least = NULL, *greatest = NULL;
    bool wraps = whole->op == OP_SELECT;
    Term *inner = split_clamp(wraps ? whole->args[2] : whole, &least, &greatest);
    if (!inner || reads_data(whole) || is_invariant(whole) ||
        !(wraps ? is_boundary_condition(whole, inner, least, greatest)
                : may_gather(coordinate_of(bridge, inner))))
        return (Edges){0};
    *coordinate = inner;
    return (Edges){between(coordinate_of(bridge, least), coordinate_of(bridge, greatest)),
                   wraps ? whole->args[1] : NULL, inner};
}

bool same_edges(Edges a, Edges b) {
    return a.range.min == b.range.min && a.range.max == b.range.max &&
           (a.beyond && b.beyond ? terms_equal(a.beyond, b.beyond) : a.beyond == b.beyond);
}

Interval confined_interval(Interval interval, Edges edges) {
    Interval range = edges.range;
    if (!range.min) return interval;
    if (edges.beyond || !interval.min) return range;
    return between(clamp(interval.min, range.min, range.max),
                   clamp(interval.max, range.min, range.max));
}

static Term *confined(Bridge *bridge, Term *place, Edges edges) {
    Term *nearest = clamped_to(bridge, place, edges.range);
    if (!edges.beyond) return nearest;
    Term *beyond = replace((Bindings){TERMS(edges.variable), TERMS(place)}, edges.beyond);
    return term_choice(term_binary(OP_EQ, nearest, place), nearest, beyond);
}

// Narrows the span to count its points below the edges and then those above, and gives the point.
static Term *skip_interior(Bridge *bridge, Span *span, Interval interior) {
    Expr first = span->range.min, last = span->range.max, edge = interior.min;
    Expr width = maximum(interval_extent(interior), int_like(edge, 0));
    span->range = between(minimum(first, maximum(sub(first, width), edge)),
                          maximum(sub(last, width), minimum(last, plus(edge, -1))));
    return term_choice(term_binary(OP_LT, span->variable, term_of(bridge, edge)), span->variable,
                       ADD(span->variable, term_of(bridge, width)));
}

// A border is beyond the edges in one dimension, and between them in those before it. The last
// part, whose `border` is the rank, is the interior.
void fold_back(Sum *source, Func *adjoint, const Interval *box, const Edges *edges) {
    for (int border = 0; border <= adjoint->rank; border++) {
        if (border < adjoint->rank && !edges[border].range.min) continue;
        Contribution part = {0};
        TermList read = {0};
        for (int d = 0; d < adjoint->rank; d++) {
            bool has_edges = edges[d].range.min;
            Span span = {fresh_var(), has_edges && d < border ? edges[d].range : box[d],
                         .needs_mask = has_edges};
            Term *place = span.variable;
            if (d == border) place = skip_interior(source->bridge, &span, edges[d].range);
            APPEND(part.spans, span);
            APPEND(read, place);
            APPEND(part.coordinates,
                   has_edges && d >= border ? confined(source->bridge, place, edges[d]) : place);
        }
        part.value = call_func(adjoint, read).items[0];
        sum_add(source, part);
    }
}
