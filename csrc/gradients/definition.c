// An update that only adds leaves the adjoint as it is. Any other overwrites, so each read of its
// own Func saw either the previous definition's value or what an earlier iteration wrote. The first
// kind passes its share back to that definition. The second makes a scan, whose adjoint is a scan
// in reverse.
//
// That needs each point to be written once. A reduction such as a product or a maximum is therefore
// first rewritten to keep all its steps.
#include "gradients/definition.h"

#include "arith/linear.h"
#include "base/text.h"
#include "lang/analysis.h"
#include "lang/domain.h"

static const char *name_with(const Definition *self, const char *prefix, const char *suffix) {
    return arena_print(scratch_arena(), "%s%s_%s", prefix, self->func->name, suffix);
}

static bool is_own(const Definition *self, const Term *term) {
    return term->op == OP_CALL_FUNC && term->func == self->func;
}

static bool is_in_place(const Definition *self, const Term *read) {
    for (int d = 0; d < read->count; d++)
        if (coordinate_of(self->bridge, read->args[d]) !=
            coordinate_of(self->bridge, self->args.items[d]))
            return false;
    return true;
}

static Term *drop_hints(Term *term, void *unused) {
    (void)unused;
    return without_hints(term);
}

static bool only_adds(Stage stage) {
    stage.values = terms_rewrite(&(Rewriter){MENTIONS_FUNC, .change = drop_hints}, stage.values);
    Algebra algebra = stage_algebra(&stage);
    for (int i = 0; algebra.is_associative && i < stage.values.count; i++)
        if (algebra.folds[i].kind != FOLD_PLAIN || algebra.folds[i].op != OP_ADD) return false;
    return algebra.is_associative;
}

// An RVar is known from a coordinate in which all else is known.
static bool writes_once(const Definition *self) {
    TermList unknown = {0};
    FOR_EACH (span, self->rvars)
        if (constant_size(span->range) != 1) APPEND(unknown, span->variable);
    for (int turn = 0; turn < self->rvars.count * self->args.count; turn++) {
        Term *arg = without_hints(self->args.items[turn % self->args.count]);
        if (reads_data(arg)) continue;
        Linear form = linear_of(coordinate_of(self->bridge, arg));
        int found = -1, count = 0;
        for (int i = 0; i < form.count; i++)
            for (int k = 0; k < unknown.count; k++) {
                Expr rvar = coordinate_of(self->bridge, unknown.items[k]);
                count += depends_on(form.items[i].atom, rvar);
                if (form.items[i].atom == rvar) found = k;
            }
        if (count == 1 && found >= 0) unknown.items[found] = unknown.items[--unknown.count];
    }
    return !unknown.count;
}

// `controls` decide where it stores.
static const char *find_obstacle(const Definition *self, TermList controls) {
    FOR_EACH (read, self->own_reads)
        for (int d = 0; d < (*read)->term->count; d++)
            APPEND(controls, (*read)->term->args[d]);
    TermList under = terms_under(controls, MENTIONS_FUNC | MENTIONS_CONTEXT);
    FOR_EACH (term, under) {
        if (is_own(self, *term)) return "where it reads or stores depends on its own values";
        if ((*term)->op == OP_GATHER) return obstacle_of(OP_GATHER);
    }
    return NULL;
}

Definition definition_of(Bridge *bridge, Type element, const Stage *stage, Func **results) {
    Definition self = {bridge,        element,       stage->func,
                       results,       stage->index,  stage->args,
                       stage->values, stage->domain, .predicate = stage->predicate};
    for (int i = 0; self.domain && i < self.domain->axes.count; i++) {
        DomainAxis axis = self.domain->axes.items[i];
        APPEND(self.rvars,
               (Span){domain_variable(self.domain, i), interval_from(bridge, axis.min, axis.extent),
                      .needs_mask = true});
    }
    TermList controls = stage_terms(&(Stage){.args = self.args, .predicate = self.predicate});
    self.reads = find_reads(bridge, self.values, controls, element);
    FOR_EACH (read, self.reads)
        if (is_own(&self, (*read)->term)) APPEND(self.own_reads, *read);
    self.only_adds = self.own_reads.count && only_adds(*stage);
    self.writes_once = writes_once(&self);
    self.obstacle = find_obstacle(&self, controls);
    if (!self.obstacle && self.own_reads.count && !self.only_adds && !self.writes_once)
        self.obstacle =
            "it may overwrite a point several times. Add to it, or keep each step in a scan";
    return self;
}

// `funcs` is a Func and its copy.
static Term *call_copy(Term *term, void *data) {
    Func **funcs = data;
    if (term->op != OP_CALL_FUNC || term->func != funcs[0]) return term;
    return term_reference(OP_CALL_FUNC, term->type, funcs[1], term->slot, term_args(term));
}

// The values that stage `index` leaves at a point.
static TermList result_at(const Definition *self, int index, TermList point) {
    if (index == self->func->stages.count - 1) return call_func(self->func, point);
    if (!self->results[index]) {
        Func *copy = func_new(name_with(self, "", arena_print(scratch_arena(), "after_%d", index)));
        Rewriter redirect = {MENTIONS_FUNC, call_copy, .data = (Func *[]){self->func, copy}};
        for (int i = 0; i <= index; i++) {
            const Stage *stage = self->func->stages.items[i];
            func_define_over(copy, terms_rewrite(&redirect, stage->args),
                             terms_rewrite(&redirect, stage->values), stage->domain);
        }
        if (index) copy->computed_at.kind = LEVEL_ROOT;
        self->results[index] = copy;
    }
    return call_func(self->results[index], point);
}

// The Vars that the update has, and then one more coordinate.
static TermList step_point(const Definition *self, Term *step) {
    TermList point = {0};
    FOR_EACH (arg, self->args)
        if ((*arg)->op == OP_VAR) APPEND(point, *arg);
    APPEND(point, step);
    return point;
}

static bool is_reduction(const Definition *self) {
    FOR_EACH (arg, self->args)
        if ((*arg)->mentions & MENTIONS_RVAR) return false;
    FOR_EACH (read, self->own_reads)
        if (!is_in_place(self, (*read)->term)) return false;
    return self->own_reads.count && !self->only_adds && !self->writes_once &&
           !find_obstacle(self,
                          stage_terms(&(Stage){.args = self->args, .predicate = self->predicate}));
}

Func *keep_steps(Definition *self) {
    if (!is_reduction(self)) return NULL;
    Func *steps = root_func(name_with(self, "", "steps"), step_point(self, fresh_var()),
                            result_at(self, self->index - 1, self->args));
    Term *count = NULL, *stride = INTEGER(1);
    FOR_EACH (span, self->rvars)
        count = combined(OP_MUL, count, extent_term(self->bridge, span->range));
    Domain *domain = domain_new(TERMS(INTEGER(0), count), NULL);
    Term *step = domain_variable(domain, 0);
    TermList before = call_func(steps, step_point(self, step)), values = {0};
    Bindings old = {0}, rvars = {0};
    FOR_EACH (span, self->rvars) {
        Term *extent = extent_term(self->bridge, span->range);
        add_binding(&rvars, span->variable,
                    ADD(term_of(self->bridge, span->range.min),
                        term_binary(OP_MOD, DIV(step, stride), extent)));
        stride = MUL(stride, extent);
    }
    TermList under = terms_under(self->values, MENTIONS_FUNC);
    FOR_EACH (term, under)
        if (is_own(self, *term)) add_binding(&old, *term, before.items[(*term)->slot]);
    for (int i = 0; i < before.count; i++) {
        Term *value = replace(old, self->values.items[i]);
        APPEND(values,
               self->predicate ? term_choice(self->predicate, value, before.items[i]) : value);
    }
    func_define_over(steps, step_point(self, ADD(step, INTEGER(1))), replace_all(rvars, values),
                     domain);
    Stage last = {self->func, self->index, .args = self->args,
                  .values = call_func(steps, step_point(self, count))};
    *self = definition_of(self->bridge, self->element, &last, self->results);
    return steps;
}

// Overwriting.

static Term *iteration_number(const Definition *self) {
    Term *number = INTEGER(0);
    for (int i = self->rvars.count - 1; i >= 0; i--) {
        Span span = self->rvars.items[i];
        number = ADD(MUL(number, extent_term(self->bridge, span.range)),
                     SUB(span.variable, term_of(self->bridge, span.range.min)));
    }
    return number;
}

// NULL unless each coordinate is a Var, an invariant, or plus or minus an RVar of its own.
static Term *writer_formula(const Definition *self, TermList point) {
    Bindings solved = {0};
    Term *is_stored = NULL;
    for (int d = 0; d < point.count; d++) {
        Term *arg = self->args.items[d], *test = NULL;
        if (is_invariant(arg)) test = term_binary(OP_EQ, point.items[d], arg);
        Expr coordinate = coordinate_of(self->bridge, without_hints(arg));
        Linear form = linear_of(coordinate);
        FOR_EACH (span, self->rvars) {
            Expr rvar = coordinate_of(self->bridge, span->variable);
            int64_t sign = linear_factor(&form, rvar) < 0 ? -1 : 1;
            Expr rest = sub(coordinate, times(rvar, sign));
            if (rest->depth || has_term(solved.from, span->variable)) continue;
            add_binding(&solved, span->variable,
                        MUL(SUB(point.items[d], term_of(self->bridge, rest)), INTEGER(sign)));
            test = is_within(self->bridge, LAST(solved.to), span->range);
        }
        if (!test && arg->op != OP_VAR) return NULL;
        is_stored = combined(OP_AND, is_stored, test);
    }
    if (self->predicate || solved.from.count < self->rvars.count) return NULL;
    Term *number = replace(solved, iteration_number(self));
    return is_stored ? term_choice(is_stored, number, INTEGER(-1)) : number;
}

Term *writer_at(Definition *self, TermList point) {
    if (!self->writer) {
        TermList vars = self->func->stages.items[0]->args;
        Term *formula = writer_formula(self, vars);
        self->writer =
            root_func(name_with(self, "", "writer"), vars, TERMS(formula ? formula : INTEGER(-1)));
        if (formula)
            self->writer->computed_at.kind = LEVEL_INLINE;
        else
            func_define_over(self->writer, self->args, TERMS(iteration_number(self)), self->domain);
    }
    return call_func(self->writer, point).items[0];
}

// Whether a read of its own Func finds what this same update stored. NULL for never.
static Term *sees_earlier_step(Definition *self, const Term *read) {
    if (!self->rvars.count || is_in_place(self, read)) return NULL;
    Term *number = writer_at(self, term_args(read));
    return term_binary(OP_AND, term_binary(OP_LE, INTEGER(0), number),
                       term_binary(OP_LT, number, iteration_number(self)));
}

// What a read of its own Func saw, in terms of what can be computed afterwards.
static Term *value_seen(Term *term, void *data) {
    Definition *self = data;
    if (!is_own(self, term)) return term;
    Term *old = result_at(self, self->index - 1, term_args(term)).items[term->slot];
    Term *is_new = sees_earlier_step(self, term);
    if (!is_new) return old;
    return term_choice(is_new, result_at(self, self->index, term_args(term)).items[term->slot],
                       old);
}

static Term *whole_share(Definition *self, const Read *read, TermList stored) {
    Rewriter seen = {MENTIONS_FUNC, value_seen, .data = self};
    Term *share = NULL;
    for (int slot = 0; slot < stored.count; slot++) {
        const Partial *partial = read->partials[slot];
        if (!partial || !stored.items[slot]) continue;
        Term *product = combined(OP_MUL, term_rewrite(&seen, partial->factor), stored.items[slot]);
        share = combined(OP_ADD, share, masked(term_rewrite(&seen, partial->condition), product));
    }
    return share;
}

Term *share_of(Definition *self, const Read *read, TermList stored) {
    if (!is_own(self, read->term)) return whole_share(self, read, stored);
    Term *share = self->only_adds ? NULL : whole_share(self, read, stored);
    Term *is_new = share ? sees_earlier_step(self, read->term) : NULL;
    return is_new ? masked(term_invert(is_new), share) : share;
}

TermList variables_in_share(const Definition *self, const Read *read) {
    TermList parts = {0};
    APPEND(parts, self->predicate);
    bool may_scan = self->rvars.count && !self->only_adds;
    FOR_EACH (arg, self->args)
        if (may_scan || reads_data(*arg)) APPEND(parts, *arg);
    for (int slot = 0; slot < self->values.count; slot++) {
        if (!read->partials[slot]) continue;
        APPEND(parts, read->partials[slot]->factor);
        APPEND(parts, read->partials[slot]->condition);
    }
    return variables_under(parts);
}

// The point that link number `link` reads.
static TermList linked_point(Reads links, Term *link) {
    TermList point = {0};
    for (int d = 0; d < links.items[0]->term->count; d++) {
        TermList column = {0};
        bool varies = false;
        FOR_EACH (read, links) {
            APPEND(column, (*read)->term->args[d]);
            varies |= !terms_equal(LAST(column), column.items[0]);
        }
        APPEND(point, varies ? term_mux(link, column) : column.items[0]);
    }
    return point;
}

// Runs the iterations backwards. Each passes its shares to the `links`, which are the reads that
// may see an earlier step.
static Func *reverse_scan(Definition *self, Func *const *after, Reads links) {
    TermList vars = self->func->stages.items[0]->args, start = {0};
    for (int slot = 0; slot < self->values.count; slot++)
        APPEND(start,
               after[slot] ? call_func(after[slot], vars).items[0] : term_real(self->element, 0));
    Func *scan = root_func(name_with(self, "d_", "scan"), vars, start);
    Term *link = fresh_var();
    Spans spans = {0};
    APPEND(spans,
           (Span){link, .range = interval_from(self->bridge, INTEGER(0), INTEGER(links.count))});
    FOR_EACH (span, self->rvars)
        APPEND(spans, *span);
    Bindings backwards = {0};
    Domain *domain = domain_of_spans(self->bridge, spans, &backwards);
    for (int i = 1; i < spans.count; i++) {
        Expr ends = add(spans.items[i].range.min, spans.items[i].range.max);
        backwards.to.items[i] = SUB(term_of(self->bridge, ends), backwards.to.items[i]);
    }
    if (self->predicate) domain_where(domain, replace(backwards, self->predicate));
    TermList place = linked_point(links, link), values = call_func(scan, place);
    for (int i = 0; i < links.count; i++) {
        const Term *read = links.items[i]->term;
        Term *share = whole_share(self, links.items[i], call_func(scan, self->args));
        if (!share) continue;
        Term *is_due =
            term_binary(OP_AND, sees_earlier_step(self, read), term_binary_with(OP_EQ, link, i));
        values.items[read->slot] = ADD(values.items[read->slot], masked(is_due, share));
    }
    func_define_over(scan, replace_all(backwards, place), replace_all(backwards, values), domain);
    return scan;
}

TermList stored_adjoints(Definition *self, Func *const *after) {
    Reads links = {0};
    FOR_EACH (read, self->own_reads)
        if (sees_earlier_step(self, (*read)->term)) APPEND(links, *read);
    if (links.count) return call_func(reverse_scan(self, after, links), self->args);
    Term *is_last = self->only_adds || self->writes_once
                        ? NULL
                        : term_binary(OP_EQ, writer_at(self, self->args), iteration_number(self));
    TermList stored = {0};
    for (int slot = 0; slot < self->values.count; slot++)
        APPEND(stored,
               after[slot] ? masked(is_last, call_func(after[slot], self->args).items[0]) : NULL);
    return stored;
}
