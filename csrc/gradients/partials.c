// The chain rule, from a value down to its reads.
#include "gradients/partials.h"

#include <math.h>

#define REAL(value) term_real(r->type, value)

// The derivative of the result `r` with respect to operand `i` of `a` and `b`. NULL is 1.
// Operations that are not listed have none.
static bool find_factor(Op op, int i, Term *r, Term *a, Term *b, Term **factor) {
#define RULE(value) return *factor = (value), true
    switch (op) {
    case OP_ADD: RULE(NULL);
    case OP_SUB: RULE(i ? REAL(-1) : NULL);
    case OP_NEG: RULE(REAL(-1));
    case OP_MUL:
    case OP_FMA: RULE(i == 2 ? NULL : i ? a : b);
    case OP_DIV: RULE(DIV(i ? term_negate(r) : REAL(1), b));
    case OP_FLOAT_MOD: RULE(i ? term_negate(term_binary(OP_FLOOR_DIV, a, b)) : NULL);
    case OP_HYPOT: RULE(DIV(i ? b : a, r));
    case OP_ABS: RULE(term_choice(term_binary(OP_LT, REAL(0), a), REAL(1), REAL(-1)));
    case OP_SQRT: RULE(DIV(REAL(0.5), r));
    case OP_EXP:
    case OP_FAST_EXP: RULE(r);
    case OP_LOG:
    case OP_FAST_LOG: RULE(DIV(REAL(1), a));
    case OP_POW:
    case OP_FAST_POW:
        RULE(masked(term_binary(OP_NE, i ? a : b, REAL(0)),
                    i ? MUL(r, term_unary(OP_LOG, a)) : MUL(b, term_power(a, SUB(b, REAL(1))))));
    case OP_SIN:
    case OP_FAST_SIN: RULE(term_unary(OP_COS, a));
    case OP_COS:
    case OP_FAST_COS: RULE(term_negate(term_unary(OP_SIN, a)));
    case OP_TAN: RULE(ADD(REAL(1), MUL(r, r)));
    case OP_ASIN: RULE(DIV(REAL(1), term_unary(OP_SQRT, SUB(REAL(1), MUL(a, a)))));
    case OP_ACOS: RULE(DIV(REAL(-1), term_unary(OP_SQRT, SUB(REAL(1), MUL(a, a)))));
    case OP_ATAN: RULE(DIV(REAL(1), ADD(REAL(1), MUL(a, a))));
    case OP_ATAN2: RULE(DIV(i ? term_negate(a) : b, ADD(MUL(a, a), MUL(b, b))));
    case OP_SINH: RULE(term_unary(OP_COSH, a));
    case OP_COSH: RULE(term_unary(OP_SINH, a));
    case OP_TANH: RULE(SUB(REAL(1), MUL(r, r)));
    case OP_ASINH: RULE(DIV(REAL(1), term_unary(OP_SQRT, ADD(MUL(a, a), REAL(1)))));
    case OP_ACOSH: RULE(DIV(REAL(1), term_unary(OP_SQRT, SUB(MUL(a, a), REAL(1)))));
    case OP_ATANH: RULE(DIV(REAL(1), SUB(REAL(1), MUL(a, a))));
    case OP_ERF: RULE(MUL(term_unary(OP_EXP, MUL(term_negate(a), a)), REAL(M_2_SQRTPI)));
    case OP_FAST_INVERSE: RULE(MUL(term_negate(r), r));
    case OP_FAST_INVERSE_SQRT: RULE(MUL(MUL(MUL(REAL(-0.5), r), r), r));
    default: return false;
    }
#undef RULE
}

const char *obstacle_of(Op op) {
    return op == OP_EXTERN   ? "it is an extern stage"
           : op == OP_GATHER ? "it has a scatter or a gather"
           : op == OP_SAMPLE ? "it samples with a SamplerParam, and only a Sampler has one formula"
                             : NULL;
}

Term *partial_value(Partial partial, Type element) {
    return masked(partial.condition, partial.factor ? partial.factor : term_real(element, 1));
}

// `total` may be NULL.
static Partial *partial_sum(const Partial *total, Partial added, Type element) {
    if (total) {
        Partial a = *total, b = added;
        if (a.condition == b.condition)
            a.condition = b.condition = NULL;
        else
            added.condition =
                a.condition && b.condition ? term_binary(OP_OR, a.condition, b.condition) : NULL;
        added.factor = ADD(partial_value(a, element), partial_value(b, element));
    }
    return arena_copy(scratch_arena(), &added, sizeof added);
}

// When a select, a min or a max takes its first value. At a tie that is the one that varies.
static Term *takes_first(Term *term) {
    if (term->op == OP_SELECT) return term->args[0];
    bool wins_ties = reads_data(term->args[0]) || !reads_data(term->args[1]);
    bool is_greatest = term->op == OP_MAX || term->op == OP_MAXIMUM;
    Term *wins =
        term_binary(wins_ties ? OP_LE : OP_LT, term->args[is_greatest], term->args[!is_greatest]);
    return op_is(term->op, OP_IS_MATH) ? term_binary(OP_OR, wins, term_is_nan(term->args[0]))
                                       : wins;
}

// Turns the term's partial into what its operand gets of it. False for nothing.
static bool pass_to_operand(Term *term, int i, Partial *partial, Type element) {
    Op op = term->op;
    if (term->args[i]->op == OP_CONST || is_bool(term->args[i]->type)) return false;
    if (without_hints(term) != term) return i == 0;
    if (op == OP_CAST) return is_float(term->type) || !is_float(term->args[0]->type);
    if (op == OP_SELECT || op == OP_MIN || op == OP_MAX || op == OP_MINIMUM || op == OP_MAXIMUM) {
        Term *is_taken = i == term->count - 1 ? term_invert(takes_first(term)) : takes_first(term);
        partial->condition = combined(OP_AND, partial->condition, is_taken);
        return true;
    }
    bool is_smooth = op == OP_ADD || op == OP_SUB || op == OP_MUL || op == OP_ABS;
    if (!is_smooth && (!is_float(term->type) || !op_is(op, OP_IS_PURE) || op == OP_TARGET))
        return false;
    Term *factor, *b = term->args[term->count > 1];
    if (!find_factor(op, i, term_cast(element, term), term_cast(element, term->args[0]),
                     term_cast(element, b), &factor))
        return false;
    partial->factor = combined(OP_MUL, partial->factor, factor);
    return true;
}

// `reads` maps each call and Param to its Read.
static void differentiate(Term *value, int slot, const Map *reads, Type element) {
    Map known = {.arena = scratch_arena()};
    if (!is_bool(value->type)) map_put(&known, KEY(value), NEW(known.arena, Partial));
    TermList order = terms_under(TERMS(value), 0);
    while (order.count) {
        Term *term = order.items[--order.count];
        const Partial *own = map_get(&known, KEY(term));
        if (!own) continue;
        Read *read = map_get(reads, KEY(term));
        if (read) read->partials[slot] = partial_sum(read->partials[slot], *own, element);
        TermList hidden = obstacle_of(term->op) ? terms_under(TERMS(term), 0) : (TermList){0};
        FOR_EACH (inner, hidden)
            if ((read = map_get(reads, KEY(*inner)))) read->obstacle = obstacle_of(term->op);
        for (int i = 0; i < term->count; i++) {
            Partial step = *own;
            uint64_t key = KEY(term->args[i]);
            if (pass_to_operand(term, i, &step, element))
                map_put(&known, key, partial_sum(map_get(&known, key), step, element));
        }
    }
}

// Samples are differentiated by their formulas, but are quicker to evaluate whole. So this notes,
// in a Rewriter, how to put each back.
static Term *spell_out_sample(Term *term, void *data) {
    Rewriter *restorer = data;
    Term *formula = spelled_out(term, NULL);
    // An update's reads of its own Func are to be replaced one by one.
    if (formula != term &&
        (term->args[0]->op == OP_CALL_IMAGE || term->args[0]->func->stages.count == 1)) {
        map_put(&restorer->seen, KEY(formula), formula);
        map_put(&restorer->results, KEY(formula), term);
    }
    return formula;
}

static Term *unchanged(Term *term, void *unused) {
    (void)unused;
    return term;
}

Reads find_reads(Bridge *bridge, TermList values, TermList controls, Type element) {
    Map by_term = {.arena = scratch_arena()};
    Rewriter restorer = {.change = unchanged, .seen = by_term, .results = by_term};
    Rewriter speller = {.change = spell_out_sample, .data = &restorer};
    TermList roots = terms_rewrite(&speller, values);
    FOR_EACH (control, controls)
        APPEND(roots, term_rewrite(&speller, *control));
    Reads reads = {0};
    TermList under = terms_under(roots, 0);
    FOR_EACH (term, under) {
        Op op = (*term)->op;
        if (op != OP_CALL_FUNC && op != OP_CALL_IMAGE && op != OP_PARAM) continue;
        Expr identity = identity_of(bridge, *term);
        if (!map_get(&by_term, KEY(identity))) {
            Read read = {*term, NEW_ARRAY(scratch_arena(), Partial *, values.count), NULL};
            APPEND(reads, arena_copy(scratch_arena(), &read, sizeof read));
            map_put(&by_term, KEY(identity), LAST(reads));
        }
        map_put(&by_term, KEY(*term), map_get(&by_term, KEY(identity)));
    }
    for (int slot = 0; slot < values.count; slot++) {
        differentiate(roots.items[slot], slot, &by_term, element);
        FOR_EACH (read, reads) {
            Partial *partial = (*read)->partials[slot];
            if (partial) partial->factor = term_rewrite(&restorer, partial->factor);
        }
    }
    return reads;
}
