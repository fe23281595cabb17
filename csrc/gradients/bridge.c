// Int32 arithmetic becomes index arithmetic, which agrees with it modulo 2^32. Where the exact
// value matters it is wrapped again, unless it is *checked*: arithmetic on variables and parameters
// that leads straight to a coordinate, whose overflow the entry checks refuse.
//
//   f[(x + 1) / 2]           (x + 1) / 2
//   f[(im[x] + 1) / 2]       index(int32(index(im[x]) + 1)) / 2
#include "gradients/bridge.h"

#include <math.h>
#include <string.h>

#include "arith/facts.h"
#include "arith/linear.h"
#include "base/stack.h"
#include "lang/contextual.h"
#include "lang/domain.h"
#include "lang/extern.h"
#include "lang/sample.h"

// The depths of symbols. The bounds of DATA are the same wherever it is read.
enum { PARAMETER, DATA, VARIABLE };

struct Bridge {
    Graph *graph;
    Map vars, leaves, formulas; // By a name's hash, by identity, and by a Func's value.
    Map values, indices, terms; // What has been converted, each way.
    Map call_bounds;
};

Bridge *bridge_new(void) {
    Map empty = {.arena = scratch_arena()};
    Bridge bridge = {graph_new(empty.arena), empty, empty, empty, empty, empty, empty, empty};
    return arena_copy(empty.arena, &bridge, sizeof bridge);
}

static Expr new_symbol(Bridge *bridge, Term *term, Type type, int depth) {
    Facts facts = facts_of_type(type);
    facts.range = facts_of_type(term->type).range;
    if (term->op == OP_BUFFER_EXTENT) facts.range.min = 0;
    Symbol symbol = {depth ? SYMBOL_VARIABLE : SYMBOL_ARGUMENT,
                     term->op == OP_VAR ? term->text : "", .depth = depth};
    Expr e = symbol_new(bridge->graph, type, symbol, facts);
    map_put(&bridge->terms, KEY(e), term);
    return e;
}

static Expr var_symbol(Bridge *bridge, Term *var) {
    uint64_t key = 0;
    for (const char *letter = var->text; *letter; letter++)
        key = hash_mix(key, (uint8_t)*letter);
    for (Expr e; (e = map_get(&bridge->vars, key)); key++)
        if (!strcmp(e->symbol->name, var->text)) return e;
    map_put(&bridge->vars, key, new_symbol(bridge, var, INDEX, VARIABLE));
    return map_get(&bridge->vars, key);
}

// A node that only serves as a key: for what the term refers to, and these operands.
static Expr key_for(Bridge *bridge, const Term *term, ExprList operands) {
    const void *target = term_target(term);
    APPEND(operands, constant(bridge->graph, HANDLE, KEY(target ? target : term)));
    APPEND(operands, index_constant(bridge->graph, (int64_t)term->slot * OP_COUNT + term->op));
    return raw_node(OP_ELEMENT, term->type, operands.count, operands.items);
}

Expr identity_of(Bridge *bridge, Term *read) {
    ExprList coordinates = {0};
    for (int d = 0; term_target(read) && d < read->count; d++) {
        Expr coordinate = coordinate_of(bridge, read->args[d]);
        APPEND(coordinates, coordinate);
    }
    return key_for(bridge, read, coordinates);
}

Term *spelled_out(Term *term, void *unused) {
    (void)unused;
    bool has_formula = term->op == OP_SAMPLE && sample_of(term).sampler->op == OP_CONST;
    return has_formula ? sample_spelled_out(term) : term;
}

// The value of a call in terms of its Func's Vars, or NULL if there is no one such term.
static Term *formula_of(Bridge *bridge, const Term *call) {
    if (call->op != OP_CALL_FUNC || call->func->stages.count > 1 || func_is_extern(call->func) ||
        may_keep_old_values(call->func))
        return NULL;
    Term *value = call->func->stages.items[0]->values.items[call->slot];
    if (!map_get(&bridge->formulas, KEY(value)))
        map_put(&bridge->formulas, KEY(value),
                term_rewrite(&(Rewriter){.change = spelled_out}, value));
    return map_get(&bridge->formulas, KEY(value));
}

static Expr value_of_term(Bridge *bridge, Term *term);
static Expr exact_index(Bridge *bridge, Term *term, bool is_checked);

static Expr leaf_symbol(Bridge *bridge, Term *term) {
    Expr key = identity_of(bridge, term), e = map_get(&bridge->leaves, KEY(key));
    if (e) return e;
    Term *formula = formula_of(bridge, term);
    bool moves = formula ? value_of_term(bridge, formula)->depth == VARIABLE : term->op == OP_RVAR;
    int depth = moves ? VARIABLE : is_invariant(term) ? PARAMETER : DATA;
    e = new_symbol(bridge, term, term->op == OP_RVAR ? INDEX : term->type, depth);
    map_put(&bridge->leaves, KEY(key), e);
    return e;
}

// A promise stays, since it bounds its value.
static Term *without_idle_hints(Term *term) {
    for (const Term *inner = without_hints(term); term != inner && term->op != OP_PROMISE;)
        term = term->args[0];
    return term;
}

static Expr plain_value(Bridge *bridge, Term *term) {
    if (term->op == OP_CONST) return constant(bridge->graph, term->type, term->bits);
    if (term->op == OP_VAR) return var_symbol(bridge, term);
    if (!op_is(term->op, OP_IS_PURE) || term->op == OP_TARGET) return leaf_symbol(bridge, term);
    Expr args[3];
    for (int i = 0; i < term->count; i++)
        args[i] = value_of_term(bridge, term->args[i]);
    return make(term->op, term->type, term->count, args);
}

static Expr congruent_index(Bridge *bridge, Term *term, bool is_checked);

static Expr index_operation(Bridge *bridge, Term *term, bool is_checked) {
    Op op = term->op;
    Term **args = term->args;
    bool is_shift = (op == OP_SHL || op == OP_SHR) && args[1]->op == OP_CONST && args[1]->bits < 31;
    bool is_modular = op == OP_ADD || op == OP_SUB || op == OP_MUL;
    if (!is_shift && !is_modular && op != OP_DIV && op != OP_MOD && op != OP_MIN && op != OP_MAX &&
        op != OP_SELECT && op != OP_PROMISE)
        return cast(INDEX, plain_value(bridge, term));
    Expr operands[3] = {0};
    for (int i = 0; i < term->count; i++)
        operands[i] = is_bool(args[i]->type) ? value_of_term(bridge, args[i])
                      : is_modular           ? congruent_index(bridge, args[i], is_checked)
                                             : exact_index(bridge, args[i], is_checked);
    if (!is_shift) return make(op, INDEX, term->count, operands);
    Expr power = index_constant(bridge->graph, (int64_t)1 << args[1]->bits);
    return binary(op == OP_SHL ? OP_MUL : OP_DIV, operands[0], power);
}

static Expr congruent_index(Bridge *bridge, Term *term, bool is_checked) {
    Expr e = map_get(&bridge->indices, KEY(term) | is_checked);
    if (e) return e;
    take_step();
    e = index_operation(bridge, without_idle_hints(term), is_checked);
    map_put(&bridge->indices, KEY(term) | is_checked, e);
    return e;
}

static Expr exact_index(Bridge *bridge, Term *term, bool is_checked) {
    Expr e = congruent_index(bridge, term, is_checked);
    return is_checked && !reads_data(term) ? e : cast(INDEX, cast(INT(32), e));
}

static Expr value_of_term(Bridge *bridge, Term *term) {
    if (same_type(term->type, INT(32))) return cast(INT(32), congruent_index(bridge, term, false));
    Expr e = map_get(&bridge->values, KEY(term));
    if (e) return e;
    take_step();
    e = plain_value(bridge, without_idle_hints(term));
    map_put(&bridge->values, KEY(term), e);
    return e;
}

Expr coordinate_of(Bridge *bridge, Term *coordinate) {
    return exact_index(bridge, coordinate, true);
}

Interval interval_from(Bridge *bridge, Term *min, Term *extent) {
    Expr first = coordinate_of(bridge, min);
    return between(first, plus(add(first, coordinate_of(bridge, extent)), -1));
}

// The way back.

static bool is_wide_leaf(Expr e) {
    return is_index(e->type) && (is_const(e) || e->op == OP_CAST) &&
           !range_fits(e->facts.range, INT(32));
}

// Indices beneath a bound's casts and comparisons are int64, for those may be tests for overflow.
static Term *converted(Bridge *bridge, Expr e, bool is_wide) {
    is_wide &= is_index(e->type);
    Term *term = map_get(&bridge->terms, KEY(e) | is_wide);
    if (term) return term;
    take_step();
    Type type = is_index(e->type) ? INT(is_wide ? 64 : 32) : e->type;
    bool needs_width = is_wide_leaf(e);
    for (int i = 0; is_index(e->type) && i < e->count; i++)
        needs_width |= is_wide_leaf(e->args[i]);
    if (needs_width && !is_wide) {
        term = term_saturating_cast(type, converted(bridge, e, true));
    } else if (!e->count) {
        term = is_const(e) ? term_constant(type, e->payload) : term_cast(type, term_of(bridge, e));
    } else {
        TermList args = {0};
        for (int i = 0; i < e->count; i++) {
            Term *arg = converted(bridge, e->args[i], is_index(e->type) ? is_wide : !e->depth);
            APPEND(args, arg);
        }
        term = e->op == OP_CAST ? term_cast(type, LAST(args)) : term_node(e->op, type, args);
    }
    map_put(&bridge->terms, KEY(e) | is_wide, term);
    return term;
}

Term *term_of(Bridge *bridge, Expr e) {
    return converted(bridge, e, false);
}

// Bounds.

static void bound_calls(Bridge *bridge, Scope *scope, TermList terms);

static Interval bounds_of_call(Bridge *bridge, Scope *scope, Term *call, Term *formula) {
    Expr value = value_of_term(bridge, formula);
    Scope inner = scope_new(DATA);
    ExprList ends = {0};
    for (int d = 0; value->depth == VARIABLE && d < call->count; d++) {
        Interval range = interval_of(scope, coordinate_of(bridge, call->args[d]));
        if (!range.min) range.min = index_constant(bridge->graph, INT32_MIN);
        if (!range.max) range.max = index_constant(bridge->graph, INT32_MAX);
        scope_set(&inner, var_symbol(bridge, call->func->stages.items[0]->args.items[d]), range);
        APPEND(ends, range.min);
        APPEND(ends, range.max);
    }
    Expr key = key_for(bridge, call, ends);
    if (!map_get(&bridge->call_bounds, KEY(key))) {
        take_step();
        bound_calls(bridge, &inner, TERMS(formula));
        Interval found = interval_of(&inner, value);
        map_put(&bridge->call_bounds, KEY(key), arena_copy(scratch_arena(), &found, sizeof found));
    }
    return *(Interval *)map_get(&bridge->call_bounds, KEY(key));
}

// A coordinate may be bounded only because a Func's values are.
static void bound_calls(Bridge *bridge, Scope *scope, TermList terms) {
    TermList under = terms_under(terms, MENTIONS_FUNC);
    FOR_EACH (call, under) {
        Term *formula = formula_of(bridge, *call);
        if (formula)
            scope_set(scope, leaf_symbol(bridge, *call),
                      bounds_of_call(bridge, scope, *call, formula));
    }
}

Interval *bounds_of(Bridge *bridge, TermList coordinates, Spans spans) {
    enum { WIDEST = 1 << 30 };
    Scope scope = scope_new(DATA);
    FOR_EACH (span, spans)
        if (span->range.min) scope_set(&scope, coordinate_of(bridge, span->variable), span->range);
    bound_calls(bridge, &scope, coordinates);
    Interval *box = NEW_ARRAY(scratch_arena(), Interval, coordinates.count + 1);
    for (int d = 0; d < coordinates.count; d++) {
        Interval whole = interval_of(&scope, congruent_index(bridge, coordinates.items[d], true));
        if (whole.min && whole.max && linear_difference(whole.max, whole.min).constant < WIDEST)
            box[d] = interval_of(&scope, coordinate_of(bridge, coordinates.items[d]));
    }
    return box;
}

double constant_size(Interval range) {
    Expr extent = interval_extent(range);
    return is_const(extent) ? (double)value_of(extent) : INFINITY;
}

Term *extent_term(Bridge *bridge, Interval range) {
    return term_of(bridge, maximum(interval_extent(range), int_like(range.min, 0)));
}

Term *is_within(Bridge *bridge, Term *value, Interval range) {
    return term_binary(OP_AND, term_binary(OP_LE, term_of(bridge, range.min), value),
                       term_binary(OP_LE, value, term_of(bridge, range.max)));
}

Term *clamped_to(Bridge *bridge, Term *value, Interval range) {
    return term_clamp(value, term_of(bridge, range.min), term_of(bridge, range.max));
}

Domain *domain_of_spans(Bridge *bridge, Spans spans, Bindings *bindings) {
    TermList ranges = {0};
    FOR_EACH (span, spans) {
        APPEND(ranges, term_of(bridge, span->range.min));
        APPEND(ranges, masked(span->gate, extent_term(bridge, span->range)));
    }
    Domain *domain = domain_new(spans.count ? ranges : TERMS(INTEGER(0), INTEGER(1)), NULL);
    for (int i = 0; i < spans.count; i++)
        add_binding(bindings, spans.items[i].variable, domain_variable(domain, i));
    return domain;
}
