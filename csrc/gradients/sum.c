// Contributions that gather with no loop are added up in the first definition. Each of the others
// is an update, over an RDom of the variables that are left.
#include "gradients/sum.h"

#include "base/text.h"
#include "gradients/solve.h"
#include "lang/domain.h"
#include "lang/sums.h"

Sum sum_new(Bridge *bridge, const char *name, int rank) {
    Sum sum = {bridge, .name = name};
    for (int d = 0; d < rank; d++)
        APPEND(sum.point, fresh_var());
    return sum;
}

static const char *name_with(const Sum *sum, const char *suffix) {
    return arena_print(scratch_arena(), "%s_%s", sum->name, suffix);
}

// Leaves to `hl.sum`, which is accurate, the variables that all add to the same point. It is
// computed only within `box`, which may be a small part of the gradient.
static void sum_accurately(const Sum *sum, Contribution *update, Term *value_in_box,
                           const Interval *box) {
    TermList moving = variables_under(update->coordinates);
    Spans inner = {0}, outer = {0};
    Bindings names = {0}, back = {0};
    FOR_EACH (span, update->spans) {
        Spans *side = has_term(moving, span->variable) ? &outer : &inner;
        APPEND(*side, *span);
        if (side == &inner) continue;
        add_binding(&names, span->variable, fresh_var());
        add_binding(&back, LAST(names.to), span->variable);
    }
    if (!inner.count) return;
    Term *value = value_in_box, *mask = NULL;
    for (int d = 0; d < sum->point.count; d++) {
        Term *at = sum->point.items[d];
        if (update->coordinates.items[d] != at) continue;
        if (!box[d].min) {
            value = update->value;
            continue;
        }
        add_binding(&back, at, clamped_to(sum->bridge, term_unary(OP_LIKELY, at), box[d]));
        mask = combined(OP_AND, mask, is_within(sum->bridge, at, box[d]));
    }
    Domain *domain = domain_of_spans(sum->bridge, inner, &names);
    if (update->predicate) domain_where(domain, replace(names, update->predicate));
    value = reduce_inline(REDUCTION_SUM, domain, replace(names, value), NULL, name_with(sum, "sum"))
                .items[0];
    value->func->computed_at.kind = LEVEL_ROOT;
    *update = (Contribution){outer, update->coordinates, mostly(mask, replace(back, value)), NULL};
}

// `gate` is NULL, or a condition on parameters without which it adds nothing.
static void add_solved(Sum *sum, Contribution scatter, Gather gather, Term *gate) {
    Contribution solved = gather.contribution;
    bool gathers = true, follows_data = false;
    for (int d = 0; d < sum->point.count; d++) {
        gathers &= solved.coordinates.items[d] == sum->point.items[d];
        follows_data |= reads_data(solved.coordinates.items[d]);
    }
    if (gathers && !solved.spans.count && !solved.predicate) {
        sum->start = combined(OP_ADD, sum->start, solved.value);
        return;
    }
    Spans spans = {0};
    double size = 1;
    FOR_EACH (span, solved.spans) {
        APPEND(spans, (Span){span->variable, span->range, .gate = spans.count ? NULL : gate});
        size *= constant_size(span->range);
    }
    solved.spans = spans;
    if (size > SHORT_SUM && (gathers || !solved.predicate))
        sum_accurately(sum, &solved, gather.value_in_box,
                       bounds_of(sum->bridge, scatter.coordinates, scatter.spans));
    sum->is_wide |= size > SHORT_SUM && follows_data;
    APPEND(sum->updates, solved);
}

// A gather that rests on a guess has a scatter to fall back on. The guess is *expected*, so the
// scatter is compiled only for a call that needs it.
void sum_add(Sum *sum, Contribution contribution) {
    Gather gather = solve_for_point(sum->bridge, contribution, sum->point, true);
    Term *holds = gather.guess ? term_unary(OP_EXPECT, term_of(sum->bridge, gather.guess)) : NULL;
    add_solved(sum, contribution, gather, holds);
    if (!holds) return;
    Sum other = {sum->bridge, name_with(sum, "scattered"), sum->point, .is_wide = true};
    gather = solve_for_point(sum->bridge, contribution, sum->point, false);
    add_solved(&other, contribution, gather, term_invert(holds));
    Term *scattered = call_func(sum_func(&other, sum->point), sum->point).items[0];
    sum->start = combined(OP_ADD, sum->start, masked(term_invert(holds), scattered));
}

static void add_update(const Sum *sum, Func *func, Contribution update, TermList vars) {
    Bindings names = {0};
    for (int d = 0; d < vars.count; d++)
        add_binding(&names, sum->point.items[d], vars.items[d]);
    bool loops = update.spans.count || update.predicate;
    Domain *domain = loops ? domain_of_spans(sum->bridge, update.spans, &names) : NULL;
    if (update.predicate) domain_where(domain, replace(names, update.predicate));
    TermList place = replace_all(names, update.coordinates);
    Term *old = call_func(func, place).items[0];
    Term *added = term_cast(old->type, replace(names, update.value));
    func_define_over(func, place, TERMS(ADD(old, added)), domain);
}

Func *sum_func(const Sum *sum, TermList vars) {
    if (!sum->start && !sum->updates.count) return NULL;
    Term *start = sum->start ? replace((Bindings){sum->point, vars}, sum->start)
                             : term_real(sum->updates.items[0].value->type, 0);
    bool widens = sum->is_wide && start->type.bits < 64;
    Func *func = root_func(widens ? name_with(sum, "wide") : sum->name, vars,
                           TERMS(widens ? term_cast(FLOAT(64), start) : start));
    FOR_EACH (update, sum->updates)
        add_update(sum, func, *update, vars);
    if (!widens) return func;
    return root_func(sum->name, vars,
                     TERMS(term_cast(start->type, call_func(func, vars).items[0])));
}
