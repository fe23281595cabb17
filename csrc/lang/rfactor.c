// rfactor: one reduction becomes many partial ones, and a second that merges them.
//
//   f[x] += g[x, r.x, r.y]   with r.y as u becomes   f_intm[x, u] = 0
//                                                    f_intm[x, u] += g[x, r.x, u]
//                                                    f[x] += f_intm[x, r.y]
//
// Earlier splits and fuses of RVars are first written into the definition, so that each reduction
// loop is an axis of one of the two new domains. The rest of the schedule carries over to both.
#include <string.h>

#include "base/text.h"
#include "lang/analysis.h"
#include "lang/contextual.h"
#include "lang/domain.h"
#include "lang/func.h"
#include "lang/schedule.h"
#include "lang/sums.h"
#include "lang/typing.h"

// What is known of one of the stage's variables, if it is a reduction's.
typedef struct Factor {
    Term *min, *extent;
    Term *var;   // The Var that replaces it, if it is a loop that is preserved.
    Term *value; // In the intermediate's update.
} Factor;

typedef struct Factoring {
    Stage *stage;
    Algebra algebra;
    Factor *factors;   // One for each variable.
    IntList preserved; // Variables, in the user's order.
    Func *intermediate;
    Term *guard; // Skips the points that splits add.
    bool must_break_ties;
    // A partial search that found nothing must not win a tie. Unless a recorded RVar shows that,
    // the intermediate has a further element that does. This is its number for each key, or 0.
    int *witnesses;
} Factoring;

static _Noreturn void refuse(const Stage *stage, const char *reason) {
    fail(ERROR_SCHEDULE, "Cannot rfactor %s (%s): %s.", stage_name(stage), stage->place, reason);
}

static bool is_reduction(const Stage *stage, int variable) {
    return stage->variables.items[variable].is_reduction;
}

static void check_stage(const Factoring *self) {
    const Stage *stage = self->stage;
    if (stage->index == 0) refuse(stage, "it is not an update. Use update().rfactor");
    if ((stage->depth || stage->specializations.count) && may_be_long_sum(stage))
        refuse(stage, "its other branches would lose the accurate order of a float sum. Call "
                      "rfactor first, and specialize what it gives");
    if (stage->prefetches.count) refuse(stage, "it prefetches. Call rfactor first");
    bool is_fold = self->algebra.is_associative;
    for (int i = 0; is_fold && i < stage->values.count; i++)
        is_fold = self->algebra.folds[i].kind != FOLD_OVERWRITE;
    if (!is_fold)
        refuse(stage,
               "its update is not known to be associative. Those known combine the old value "
               "by + - * min max & | ^ or an unsigned saturating_add, choose as argmin does, "
               "or multiply complex numbers");
    FOR_EACH (split, stage->splits)
        if (is_reduction(stage, split->outer) != is_reduction(stage, split->inner))
            refuse(stage, "an RVar is fused with a Var. Call rfactor before fuse");
}

static void choose_preserved(Factoring *self, LoopNames rvars, LoopNames vars) {
    const Stage *stage = self->stage;
    Arena *arena = scratch_arena();
    if (rvars.count != vars.count) refuse(stage, "it needs one Var for each RVar");
    for (int i = 0; i < rvars.count; i++) {
        int variable =
            stage->loops.items[stage_find_loop(stage, rvars.items[i].name, "rfactor")].variable;
        const char *name = vars.items[i].name;
        if (!is_reduction(stage, variable) || self->factors[variable].var)
            refuse(stage,
                   arena_print(arena, "%s must be an RVar, named once", rvars.items[i].name));
        bool is_taken = vars.items[i].is_reduction;
        FOR_EACH (arg, stage->func->stages.items[0]->args)
            is_taken |= !strcmp((*arg)->text, name);
        FOR_EACH (loop, stage->loops)
            is_taken |= !strcmp(stage->variables.items[loop->variable].name, name);
        for (int earlier = 0; earlier < i; earlier++)
            is_taken |= !strcmp(vars.items[earlier].name, name);
        if (is_taken)
            refuse(stage, arena_print(arena, "%s must be a Var that it does not use", name));
        self->factors[variable].var = term_var(name);
        PUSH(arena, self->preserved, variable);
    }
}

// The companion of `key` that records the RVar of `axis`, or of any axis for -1; or -1 if none
// does.
static int find_recorder(const Stage *stage, const Algebra *algebra, int key, int axis) {
    for (int i = 0; i < stage->values.count; i++) {
        const Fold *fold = &algebra->folds[i];
        if (fold->kind == FOLD_COMPANION && fold->key == key && fold->operand->op == OP_RVAR &&
            (axis < 0 || fold->operand->slot == axis))
            return i;
    }
    return -1;
}

bool can_break_ties(const Stage *stage, const Algebra *algebra) {
    for (int i = 0; i < stage->values.count; i++) {
        const Fold *fold = &algebra->folds[i];
        if (fold->kind != FOLD_COMPANION) continue;
        const Term *start = stage->func->stages.items[0]->values.items[fold->key];
        if (fold->takes_ties || stage->index != 1 || may_be_undefined(start)) return false;
        for (int axis = 0; axis < stage->domain->axes.count; axis++)
            if (find_recorder(stage, algebra, fold->key, axis) < 0) return false;
    }
    return true;
}

// The steps keep their order if every preserved loop is outside all the others.
static void check_order(Factoring *self) {
    const Stage *stage = self->stage;
    bool is_outside_preserved = false, is_reordered = false;
    FOR_EACH (loop, stage->loops) {
        if (self->factors[loop->variable].var)
            is_outside_preserved = true;
        else
            is_reordered |= is_outside_preserved && is_reduction(stage, loop->variable);
    }
    self->must_break_ties = is_reordered && can_break_ties(stage, &self->algebra);
    if (is_reordered && !self->must_break_ties && !self->algebra.is_commutative)
        refuse(stage,
               "its update is not commutative, so only its outermost RVars can be preserved");
}

static Term *folded(Term *term) {
    Bits bits;
    return term_fold(term, &bits) ? term_constant(term->type, bits) : term;
}

static void find_ranges(Factoring *self) {
    const Stage *stage = self->stage;
    Term *zero = term_integer(INT(32), 0);
    for (int i = 0; i < stage->variables.count; i++) {
        const Variable *variable = &stage->variables.items[i];
        self->factors[i].min = zero;
        if (variable->kind != VARIABLE_REDUCTION) continue;
        self->factors[i].min = stage->domain->axes.items[variable->slot].min;
        self->factors[i].extent = stage->domain->axes.items[variable->slot].extent;
    }
    FOR_EACH (split, stage->splits) {
        if (!is_reduction(stage, split->whole)) continue;
        Factor *whole = &self->factors[split->whole], *outer = &self->factors[split->outer],
               *inner = &self->factors[split->inner];
        if (split->is_fuse) {
            whole->extent = folded(term_binary(OP_MUL, term_binary_with(OP_MAX, outer->extent, 0),
                                               term_binary_with(OP_MAX, inner->extent, 0)));
        } else {
            Term *last =
                term_binary(OP_DIV, term_binary_with(OP_SUB, whole->extent, 1), split->factor);
            outer->extent = folded(term_binary_with(OP_ADD, last, 1));
            inner->extent = split->factor;
        }
    }
}

// The domain of the reduction loops that are preserved, or of the others; NULL if there are none.
// `rvars` receives each one's RVar, by variable.
static Domain *domain_of_loops(const Factoring *self, bool is_preserved, Term **rvars) {
    const Stage *stage = self->stage;
    DomainAxis axes[MAX_LOOPS];
    int variables[MAX_LOOPS], count = 0;
    FOR_EACH (loop, stage->loops) {
        const Factor *factor = &self->factors[loop->variable];
        if (!is_reduction(stage, loop->variable) || (factor->var != NULL) != is_preserved) continue;
        axes[count] =
            (DomainAxis){stage->variables.items[loop->variable].name, factor->min, factor->extent};
        variables[count++] = loop->variable;
    }
    Domain *domain = count ? domain_of_axes(axes, count, stage->domain->name) : NULL;
    for (int i = 0; i < count; i++)
        rvars[variables[i]] = domain_variable(domain, i);
    return domain;
}

static Term *both(Term *a, Term *b) {
    return a && b ? term_binary(OP_AND, a, b) : a ? a : b;
}

// A point past the end is skipped, and is also clamped so that it requires no more input.
static void undo_split(Factoring *self, const Split *split) {
    Factor *whole = &self->factors[split->whole], *outer = &self->factors[split->outer],
           *inner = &self->factors[split->inner];
    if (split->is_fuse) {
        inner->value =
            term_binary(OP_ADD, term_binary(OP_MOD, whole->value, inner->extent), inner->min);
        outer->value =
            term_binary(OP_ADD, term_binary(OP_DIV, whole->value, inner->extent), outer->min);
        return;
    }
    Term *offset =
        term_binary(OP_ADD, term_binary(OP_MUL, outer->value, split->factor), inner->value);
    int64_t remainder;
    if (!term_fold_integer(term_binary(OP_MOD, whole->extent, split->factor), &remainder) ||
        remainder) {
        Term *last = folded(term_binary_with(OP_SUB, whole->extent, 1));
        self->guard = both(self->guard, term_unary(OP_LIKELY, term_binary(OP_LE, offset, last)));
        offset = term_binary(OP_MIN, term_unary(OP_LIKELY, offset), last);
    }
    whole->value = term_binary(OP_ADD, offset, whole->min);
}

static TermList with_preserved(const Factoring *self, TermList args, Term **rvars) {
    TermList all = {0};
    FOR_EACH (arg, args)
        PUSH(scratch_arena(), all, *arg);
    FOR_EACH (variable, self->preserved)
        PUSH(scratch_arena(), all, rvars ? rvars[*variable] : self->factors[*variable].var);
    return all;
}

static Term *move_to_intermediate(Term *term, void *data) {
    const Factoring *self = data;
    // A stage's first variables are its domain's axes.
    if (term->op == OP_RVAR) return self->factors[term->slot].value;
    if (term->op != OP_CALL_FUNC || term->func != self->stage->func) return term;
    return term_reference(OP_CALL_FUNC, term->type, self->intermediate, term->slot,
                          with_preserved(self, term_args(term), NULL));
}

static Term *identity_of(const Fold *fold, Type type) {
    // No RVar is ever the least int32, which so marks a search that found nothing.
    if (fold->kind == FOLD_COMPANION)
        return term_integer(type, fold->takes_ties && fold->operand->op == OP_RVAR ? INT32_MIN : 0);
    if (fold->op == OP_MIN || fold->op == OP_MINIMUM) return term_constant(type, type_max(type));
    if (fold->op == OP_MAX || fold->op == OP_MAXIMUM) return term_constant(type, type_min(type));
    if (fold->op == OP_AND) return term_integer(type, -1);
    return term_integer(type, fold->op == OP_MUL && fold->kind != FOLD_IMAGINARY_PART);
}

static bool needs_witness(const Factoring *self, const Fold *fold) {
    if (fold->kind != FOLD_COMPANION || !fold->takes_ties) return false;
    int recorder = find_recorder(self->stage, &self->algebra, fold->key, -1);
    return recorder < 0 || !self->algebra.folds[recorder].takes_ties;
}

// A witness starts false, and becomes true when a companion of its key is replaced.
static void add_witnesses(Factoring *self, TermList args, TermList *identities, TermList *values) {
    for (int i = 0; i < self->stage->values.count; i++) {
        const Fold *fold = &self->algebra.folds[i];
        if (!needs_witness(self, fold) || self->witnesses[fold->key]) continue;
        self->witnesses[fold->key] = values->count;
        Term *old = term_reference(OP_CALL_FUNC, BOOL, self->intermediate, values->count, args);
        Term *condition = values->items[i]->args[0], *found = term_constant(BOOL, true);
        bool takes_if_true = self->stage->values.items[i]->args[1] == fold->operand;
        PUSH(scratch_arena(), *identities, term_constant(BOOL, false));
        PUSH(scratch_arena(), *values,
             takes_if_true ? term_choice(condition, found, old)
                           : term_choice(condition, old, found));
    }
}

static Stage *define_intermediate(Factoring *self) {
    const Stage *stage = self->stage;
    Term **rvars = NEW_ARRAY(scratch_arena(), Term *, stage->variables.count);
    Domain *domain = domain_of_loops(self, false, rvars);
    for (int i = 0; i < stage->variables.count; i++)
        self->factors[i].value = rvars[i] ? rvars[i] : self->factors[i].var;
    for (int i = stage->splits.count - 1; i >= 0; i--)
        if (is_reduction(stage, stage->splits.items[i].whole))
            undo_split(self, &stage->splits.items[i]);

    self->intermediate = func_new(arena_print(scratch_arena(), "%s_intm", stage->func->name));
    Rewriter rewriter = {
        .filter = MENTIONS_RVAR | MENTIONS_FUNC, .change = move_to_intermediate, .data = self};
    Term *predicate = both(self->guard, term_rewrite(&rewriter, stage->predicate));
    if (predicate && !domain) domain = domain_new(TERMS(literal_int(0), literal_int(1)), NULL);
    if (predicate) domain_where(domain, predicate);
    // An RVar that stood bare may have become a Var, which must not pass for that dimension's own.
    TermList args = terms_rewrite(&rewriter, stage->args);
    for (int d = 0; d < args.count; d++)
        if (args.items[d]->op == OP_VAR && stage->args.items[d]->op != OP_VAR)
            args.items[d] = term_binary_with(OP_ADD, args.items[d], 0);
    args = with_preserved(self, args, NULL);

    TermList identities = {0}, values = terms_rewrite(&rewriter, stage->values);
    for (int i = 0; i < values.count; i++)
        PUSH(scratch_arena(), identities,
             identity_of(&self->algebra.folds[i], values.items[i]->type));
    add_witnesses(self, args, &identities, &values);
    func_define(self->intermediate, with_preserved(self, stage->func->stages.items[0]->args, NULL),
                identities);
    return func_define_over(self->intermediate, args, values, domain);
}

// Whether a partial search's result replaces the one so far.
static Term *is_better(const Factoring *self, const Fold *fold, TermList old, TermList part) {
    int key = fold->key, recorder = find_recorder(self->stage, &self->algebra, key, -1);
    Op order = fold->takes_ties ? OP_LE : OP_LT;
    Term *wins = fold->op == OP_MIN ? term_binary(order, part.items[key], old.items[key])
                                    : term_binary(order, old.items[key], part.items[key]);
    if (fold->keeps_nan)
        wins = term_binary(
            OP_OR, wins,
            both(term_is_nan(part.items[key]), term_invert(term_is_nan(old.items[key]))));
    if (needs_witness(self, fold)) return both(wins, part.items[self->witnesses[key]]);
    if (fold->takes_ties)
        return both(wins, term_binary_with(OP_NE, part.items[recorder], INT32_MIN));
    if (!self->must_break_ties) return wins;
    Term *is_earlier = term_constant(BOOL, 0);
    for (int axis = 0; axis < self->stage->domain->axes.count; axis++) {
        int element = find_recorder(self->stage, &self->algebra, key, axis);
        Term *a = part.items[element], *b = old.items[element];
        is_earlier = term_binary(OP_OR, term_binary(OP_LT, a, b),
                                 both(term_binary(OP_EQ, a, b), is_earlier));
    }
    // The starting value comes before every point.
    Term *start = self->stage->func->stages.items[0]->values.items[key];
    Term *is_tied = both(term_binary(OP_EQ, part.items[key], old.items[key]),
                         term_binary(OP_NE, old.items[key], start));
    if (fold->keeps_nan)
        is_tied = term_binary(OP_OR, is_tied,
                              both(term_is_nan(part.items[key]), term_is_nan(old.items[key])));
    return term_binary(OP_OR, wins, both(is_tied, is_earlier));
}

static Term *merged(const Factoring *self, int element, TermList old, TermList part) {
    const Fold *fold = &self->algebra.folds[element];
    Term *a = old.items[element], *b = part.items[element];
    Term *other_a = old.items[fold->key], *other_b = part.items[fold->key];
    switch (fold->kind) {
    case FOLD_SATURATING_ADD: return function_apply(function_named("saturating_add"), TERMS(a, b));
    case FOLD_COMPANION: return term_choice(is_better(self, fold, old, part), b, a);
    case FOLD_REAL_PART:
        return term_binary(OP_SUB, term_binary(OP_MUL, a, b),
                           term_binary(OP_MUL, other_a, other_b));
    case FOLD_IMAGINARY_PART:
        return term_binary(OP_ADD, term_binary(OP_MUL, other_a, b),
                           term_binary(OP_MUL, a, other_b));
    default: break;
    }
    Term *both_parts = term_binary(fold->op, a, b);
    return fold->keeps_nan ? term_choice(term_is_nan(a), a, both_parts) : both_parts;
}

static Stage merging_stage(const Factoring *self, Term *is_taken) {
    const Stage *stage = self->stage;
    Term **rvars = NEW_ARRAY(scratch_arena(), Term *, stage->variables.count);
    Domain *domain = domain_of_loops(self, true, rvars);
    if (is_taken && !domain) domain = domain_new(TERMS(literal_int(0), literal_int(1)), NULL);
    if (is_taken) domain_where(domain, is_taken);
    TermList vars = stage->func->stages.items[0]->args, values = {0};
    TermList old = source_call(&stage->func->object, vars);
    TermList part = source_call(&self->intermediate->object, with_preserved(self, vars, rvars));
    for (int i = 0; i < old.count; i++)
        PUSH(scratch_arena(), values, merged(self, i, old, part));
    Stage merge = {.func = stage->func, .index = stage->index};
    stage_initialize(&merge, vars, values, domain);
    return merge;
}

// The variable of the new stage `to` that the old one's becomes, or -1.
static int counterpart(const Factoring *self, const Stage *to, int variable) {
    const Variable *old = &self->stage->variables.items[variable];
    const Term *var = to->func == self->intermediate ? self->factors[variable].var : NULL;
    for (int i = 0; i < to->variables.count; i++) {
        const Variable *made = &to->variables.items[i];
        if (old->is_reduction ? made->kind == (var ? VARIABLE_PURE : VARIABLE_REDUCTION) &&
                                    !strcmp(made->name, var ? var->text : old->name)
                              : old->kind != VARIABLE_DERIVED && made->kind == old->kind &&
                                    made->slot == old->slot)
            return i;
    }
    return -1;
}

// Repeats the old stage's splits of Vars in `to`, and gives the counterpart of each old variable.
static int *inherit_splits(const Factoring *self, Stage *to) {
    const Stage *stage = self->stage;
    Arena *arena = object_arena(to->func);
    int *moved = NEW_ARRAY(scratch_arena(), int, stage->variables.count);
    for (int i = 0; i < stage->variables.count; i++) {
        const Variable *old = &stage->variables.items[i];
        moved[i] = counterpart(self, to, i);
        if (old->is_reduction) continue;
        if (moved[i] < 0) {
            moved[i] = to->variables.count;
            PUSH(arena, to->variables, *old);
        }
        to->variables.items[moved[i]].name = arena_string(arena, old->name);
    }
    FOR_EACH (split, stage->splits)
        if (!is_reduction(stage, split->whole))
            PUSH(arena, to->splits,
                 (Split){split->is_fuse, moved[split->whole], moved[split->outer],
                         moved[split->inner], object_hold(to->func, split->factor), split->tail});
    return moved;
}

// Loops that the old stage lacks go outside the rest.
static void inherit_schedule(const Factoring *self, Stage *to) {
    const Stage *stage = self->stage;
    Arena *arena = object_arena(to->func);
    Stage plain = *to;
    const int *moved = inherit_splits(self, to);
    to->is_atomic = stage->is_atomic;
    to->allows_races = stage->allows_races;
    to->is_said_associative = stage->is_said_associative;
    to->loops.count = to->loops.capacity = 0;
    for (int i = 0; i < stage->loops.count - 1; i++) {
        Loop loop = stage->loops.items[i];
        loop.variable = moved[loop.variable];
        if (loop.variable < 0) continue;
        // Iterations that touched separate elements may no longer do so.
        if (is_reduction(to, loop.variable) && loop.kind != LOOP_UNROLLED && !to->is_atomic)
            loop.kind = LOOP_SERIAL;
        PUSH(arena, to->loops, loop);
    }
    FOR_EACH (loop, plain.loops) {
        bool is_new = true;
        for (int i = 0; i < stage->variables.count; i++)
            is_new &= moved[i] != loop->variable;
        if (is_new || loop == &LAST(plain.loops)) PUSH(arena, to->loops, *loop);
    }
    if (to->loops.count > MAX_LOOPS) refuse(stage, "it would have too many loops");
    stage_check_names(to);
}

Func *stage_rfactor(Stage *stage, LoopNames rvars, LoopNames vars) {
    Factoring self = {.stage = stage, .algebra = stage_algebra(stage)};
    self.factors = NEW_ARRAY(scratch_arena(), Factor, stage->variables.count);
    self.witnesses = NEW_ARRAY(scratch_arena(), int, stage->values.count);
    check_stage(&self);
    choose_preserved(&self, rvars, vars);
    check_order(&self);
    find_ranges(&self);
    Term *is_taken = stage_separate(stage);
    Stage *partial = define_intermediate(&self);
    inherit_schedule(&self, partial);
    Stage merge = merging_stage(&self, is_taken);
    inherit_schedule(&self, &merge);
    merge.is_separated = stage->is_separated;
    merge.computed_with = stage->computed_with;
    merge.alignments = stage->alignments;
    partial->is_tiled_sum = stage->is_tiled_sum && has_form_of_sum(partial);
    merge.is_tiled_sum = stage->is_tiled_sum && has_form_of_sum(&merge);
    *stage = merge;
    self.intermediate->is_frozen = self.intermediate->is_scheduled = true;
    stage_note_directive(stage);
    return self.intermediate;
}
