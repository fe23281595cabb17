// Whatever is computed from `undef` is undefined, unless a select discards it. So each value is
// taken apart into the condition under which it is defined, and what it is then:
//
//   f[x] = select(x > 0, g[x], undef) + 1   becomes   f[x] = select(x > 0, g[x] + 1, OLD)
//
// In an update OLD is a call of the Func itself. In a first definition it is UNDEF.
#include "lang/contextual.h"

#include "lang/func.h"
#include "lang/typing.h"

Term *term_undef(Type type) {
    check_type(type);
    return term_node(OP_UNDEF, type, (TermList){0});
}

// The choices are given one type as mux gives it, and are then taken back out of its selects.
Term *term_gather(TermList choices) {
    if (!choices.count) fail(ERROR_HALIDE, "gather and scatter need at least one value.");
    Term *rest = term_mux(term_var("choice"), choices);
    TermList typed = {0};
    for (int i = 1; i < choices.count; i++, rest = rest->args[2])
        PUSH(scratch_arena(), typed, term_settled(rest->args[1]));
    PUSH(scratch_arena(), typed, term_settled(rest));
    expect_operand(rest->op != OP_STRING, "gather", "values", rest);
    return term_node(OP_GATHER, rest->type, typed);
}

Term *term_memoize_tag(Term *value, TermList keys) {
    TermList args = {0};
    PUSH(scratch_arena(), args, term_settled(value));
    FOR_EACH (key, keys) {
        expect_operand(!(*key)->mentions, "memoize_tag",
                       "keys that mention only constants, Params and the shapes of buffers", *key);
        PUSH(scratch_arena(), args, term_settled(*key));
    }
    return term_node(OP_MEMOIZE_TAG, value->type, args);
}

int count_choices(const Stage *stage) {
    int count = 1;
    TermList under = terms_under(stage_terms(stage), MENTIONS_CONTEXT);
    FOR_EACH (term, under)
        if ((*term)->op == OP_GATHER && (*term)->count > count) count = (*term)->count;
    return count;
}

bool contextual_term_is_well_typed(const Term *term) {
    for (int i = 0; i < term->count; i++) {
        const Term *operand = term->args[i];
        bool is_key = term->op == OP_MEMOIZE_TAG && i > 0;
        if (is_key ? operand->mentions : !same_type(operand->type, term->type)) return false;
        if (operand->op == OP_STRING) return false;
    }
    return term->count > 0 || term->op == OP_UNDEF;
}

typedef struct Settler {
    const Proposal *proposal;
    uint32_t number;
    int choices;
    // For each rewritten term that may be undefined, the condition under which it is not.
    Map conditions;
    Term *never;
} Settler;

static Term *condition_of(const Settler *self, const Term *term) {
    return map_get(&self->conditions, KEY(term));
}

// NULL stands for true.
static Term *conjunction(const Settler *self, Term *a, Term *b) {
    if (a == self->never || b == self->never) return self->never;
    return a && b && a != b ? term_binary(OP_AND, a, b) : a ? a : b;
}

static Term *when_defined(const Settler *self, const Term *term) {
    Term *condition = NULL;
    if (term->op != OP_SELECT) {
        for (int i = 0; i < term->count; i++)
            condition = conjunction(self, condition, condition_of(self, term->args[i]));
        return condition;
    }
    Term *first = condition_of(self, term->args[1]), *second = condition_of(self, term->args[2]);
    Term *always = term_constant(BOOL, true);
    condition = first == second
                    ? first
                    : term_choice(term->args[0], first ? first : always, second ? second : always);
    return conjunction(self, condition_of(self, term->args[0]), condition);
}

static void check_choices(Settler *self, const Term *gather) {
    const Func *func = self->proposal->func;
    if (self->choices && self->choices != gather->count)
        fail(ERROR_HALIDE,
             "Every gather and scatter in a definition of %s (%s) must have the same length, but "
             "one has %d values and another has %d.",
             func->name, func->place, self->choices, gather->count);
    self->choices = gather->count;
}

static Term *settle(Term *term, void *data) {
    Settler *self = data;
    const Func *func = self->proposal->func;
    if (term->op == OP_EXTERN)
        fail(ERROR_HALIDE, "A definition of %s (%s) uses the values() of an extern Func. Call it.",
             func->name, func->place);
    if (term->op == OP_GATHER) check_choices(self, term);
    Term *condition = term->op == OP_UNDEF ? self->never : when_defined(self, term);
    if (term->op == OP_UNDEF) term = term_constant(term->type, 0);
    if (term->op == OP_RANDOM) term = hashed_random(term, self->proposal, self->number);
    if (condition) map_put(&self->conditions, KEY(term), condition);
    return term;
}

static Term *or_old_value(const Settler *self, Term *value, int slot) {
    const Proposal *proposal = self->proposal;
    Term *condition = condition_of(self, value);
    if (!condition) return value;
    Term *old =
        func_is_defined(proposal->func)
            ? term_reference(OP_CALL_FUNC, value->type, proposal->func, slot, proposal->args)
            : term_undef(value->type);
    return condition == self->never ? old : term_choice(condition, value, old);
}

static Term *defined_term(Rewriter *rewriter, Term *term, const char *role) {
    const Settler *self = rewriter->data;
    Term *settled = term_rewrite(rewriter, term);
    if (settled && condition_of(self, settled))
        fail(ERROR_HALIDE, "Only the values of %s (%s) may be undef, and not %s such as %s.",
             self->proposal->func->name, self->proposal->func->place, role, term_brief(term));
    return settled;
}

static bool mentions_context(TermList terms) {
    FOR_EACH (term, terms)
        if (*term && (*term)->mentions & MENTIONS_CONTEXT) return true;
    return false;
}

void settle_contextual_terms(Proposal *proposal) {
    static uint32_t proposals;
    uint32_t number = proposals++;
    if (!mentions_context(proposal->args) && !mentions_context(proposal->values) &&
        !mentions_context(TERMS(proposal->predicate)))
        return;
    Settler self = {proposal, number, 0, {.arena = scratch_arena()}, term_constant(BOOL, false)};
    Rewriter rewriter = {.filter = MENTIONS_CONTEXT, .change = settle, .data = &self};
    proposal->predicate = defined_term(&rewriter, proposal->predicate, "a condition");
    if (self.choices)
        fail(ERROR_HALIDE, "The RDom of %s (%s) has a gather or a scatter in its `where`.",
             proposal->func->name, proposal->func->place);
    TermList args = {0}, values = {0};
    FOR_EACH (arg, proposal->args)
        PUSH(scratch_arena(), args, defined_term(&rewriter, *arg, "a coordinate"));
    proposal->args = args;
    for (int slot = 0; slot < proposal->values.count; slot++) {
        Term *value = term_rewrite(&rewriter, proposal->values.items[slot]);
        PUSH(scratch_arena(), values, or_old_value(&self, value, slot));
    }
    proposal->values = values;
}
