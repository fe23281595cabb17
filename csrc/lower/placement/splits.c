// Applying a stage's splits and fuses: the range of each loop, and the value of each of the
// definition's variables in terms of the loops.
//
// Ranges flow forward through the splits in the order written, and values flow back. The tail
// strategy decides what becomes of the last, partial iteration of a split's outer loop.

#include "arith/build.h"
#include "arith/prove.h"
#include "arith/range.h"
#include "arith/solve.h"
#include "base/text.h"
#include "lang/contextual.h"
#include "lower/definitions/translate.h"
#include "lower/messages.h"
#include "lower/passes.h"
#include "lower/placement/fusion.h"

// What is known of one of the stage's variables.
typedef struct Extent {
    Interval range;
    Expr value;
    bool must_not_overrun; // Values past its range would reach points that others visit.
    Expr stray;            // How far a tail may take its value outside its range, or NULL.
    unsigned dimensions;   // The pure dimensions that it moves along.
} Extent;

typedef struct Splitter {
    Lowering *lw;
    Nest *nest;
    Extent *extents;
} Splitter;

// Later code may rely on a factor's being positive, even before this check has been made.
static Expr factor_of(Lowering *lw, const Split *split) {
    return maximum(translate_index(lw, split->factor), index_constant(lw->graph, 1));
}

static Expr count_of(Interval range) {
    Expr extent = interval_extent(range);
    return maximum(extent, int_like(extent, 0));
}

static void divide_range(Splitter *self, const Split *split) {
    Lowering *lw = self->lw;
    Extent *whole = &self->extents[split->whole], *outer = &self->extents[split->outer];
    Extent *inner = &self->extents[split->inner];
    Expr zero = index_constant(lw->graph, 0);
    if (split->is_fuse) {
        whole->range = between(zero, plus(mul(count_of(inner->range), count_of(outer->range)), -1));
        whole->must_not_overrun = outer->must_not_overrun;
        whole->dimensions = inner->dimensions | outer->dimensions;
        return;
    }
    Expr given = translate_index(lw, split->factor), factor = factor_of(lw, split);
    require_at(
        lw, lw->root,
        because(FAULT_SPLIT_FACTOR,
                new_check(lw, either(less(zero, given), invert(self->nest->when)), ERROR_SCHEDULE,
                          "%s splits %s by %e, but a split factor must be positive.",
                          describe_array(lw, self->nest->production->array),
                          self->nest->schedule->variables.items[split->whole].name, given)));
    *outer = *inner = *whole;
    outer->range = between(zero, divide(sub(whole->range.max, whole->range.min), factor));
    // The guard makes up for a run that should not have been, and offsets become constants.
    if (split->tail == TAIL_GUARD_WITH_IF && outer->range.max->depth > 0 &&
        !is_const(modulo(interval_extent(whole->range), factor)) &&
        prove_at_most(outer->range.max, zero))
        outer->range.max = zero;
    inner->range = between(zero, plus(factor, -1));
    inner->must_not_overrun = true;
}

static TailStrategy tail_of(const Splitter *self, const Split *split) {
    const Nest *nest = self->nest;
    const Extent *whole = &self->extents[split->whole];
    // Points beyond a sliding window's front would overwrite ones that are still in use.
    if (whole->dimensions & nest->production->slid_dimensions) return TAIL_GUARD_WITH_IF;
    if (split->tail != TAIL_AUTO) return split->tail;
    // What undef keeps is read, and so two threads must not share a point.
    if (may_keep_old_values(nest->schedule->func)) return TAIL_GUARD_WITH_IF;
    // A print or a requirement would give away the extra points, and what they were made from.
    if (is_cautious(self->lw, GUARD_TAILS) || self->lw->has_effects ||
        nest->schedule->variables.items[split->whole].is_reduction)
        return TAIL_GUARD_WITH_IF;
    const Array *array = nest->definition->array;
    if (array->definitions.count == 1 && (whole->dimensions & array->promised))
        return TAIL_GUARD_WITH_IF;
    if (nest->schedule->index == 0) return TAIL_SHIFT_INWARDS;
    return whole->must_not_overrun ? TAIL_GUARD_WITH_IF : TAIL_ROUND_UP;
}

// The outermost loop that can decide it.
static Level *level_of(const Splitter *self, Expr e) {
    Level *level = self->nest->outermost;
    while (level->inner && level->depth < e->depth)
        level = level->inner;
    return level;
}

static void add_guard(Splitter *self, Expr condition) {
    Level *level = level_of(self, condition);
    if (!is_value(condition, 1)) PUSH(self->lw->arena, level->guards, condition);
}

// A promise must not outlive its guard, so one is made only of what the nest's loops change, and
// not where the nest's regions are computed for the sake of other nests.
static Expr promised(const Splitter *self, Expr value, Expr min, Expr max) {
    if (value->depth < self->nest->outermost->depth || is_pooled(level_of(self, value)))
        return min ? clamp(value, min, max) : minimum(value, max);
    return promise(value, min, max);
}

// Whether a split's last run may visit points that another run visits.
static bool overlaps(const Splitter *self, const Split *split) {
    TailStrategy tail = tail_of(self, split);
    return tail == TAIL_SHIFT_INWARDS ||
           (tail == TAIL_ROUND_UP && self->extents[split->whole].must_not_overrun);
}

static bool another_overlaps(const Splitter *self, const Split *split, unsigned dimensions) {
    FOR_EACH (other, self->nest->schedule->splits)
        if (other != split && !other->is_fuse &&
            (self->extents[other->whole].dimensions & dimensions) && overlaps(self, other))
            return true;
    return false;
}

// Whether two lanes or threads could meet at a point that only one of them has a new value for.
static bool blend_would_race(const Splitter *self, const Split *split) {
    const Stage *stage = self->nest->schedule;
    // Another split's tail may fold the extra points back onto real ones.
    bool is_tangled = stage->variables.items[split->whole].kind == VARIABLE_DERIVED;
    FOR_EACH (other, stage->splits)
        is_tangled |= other->is_fuse;
    for (const Level *level = self->nest->outermost; level; level = level->inner) {
        unsigned dimensions = self->extents[level->loop->variable].dimensions;
        if (!runs_at_once(level) || !iterates(level)) continue;
        if (another_overlaps(self, split, dimensions)) return true;
        if ((dimensions & self->extents[split->whole].dimensions) &&
            (is_tangled || !depends_on(self->extents[split->inner].value, level->variable)))
            return true;
    }
    return false;
}

static void keep_old_unless(Splitter *self, const Split *split, Expr is_new) {
    if (blend_would_race(self, split))
        add_guard(self, is_new);
    else
        self->nest->is_new = both(self->nest->is_new, is_new);
}

// Shifting some lanes inwards makes every access a gather, which an interior should be spared.
static bool varies_across_lanes(const Nest *nest, Expr e) {
    for (const Level *level = nest->outermost; level; level = level->inner)
        if (level->loop->kind == LOOP_VECTORIZED && iterates(level) &&
            depends_on(e, level->variable))
            return true;
    return false;
}

static void add_stray(Extent *extent, Expr distance) {
    extent->stray = extent->stray ? add(extent->stray, distance) : distance;
}

static Expr whole_value(Splitter *self, const Split *split) {
    Interval range = self->extents[split->whole].range;
    Expr factor = factor_of(self->lw, split), inner = self->extents[split->inner].value;
    Expr start = add(range.min, mul(self->extents[split->outer].value, factor));
    Expr value = add(start, inner);
    // Intervals would pair the ends of a moving range with those of a guarded outer loop.
    bool is_loose = range.min->depth > 0 && !self->extents[split->whole].stray &&
                    self->extents[split->outer].value->op == OP_PROMISE;
    if (is_value(modulo(interval_extent(range), factor), 0) ||
        is_value(at_most(value, range.max), 1))
        return is_loose ? promised(self, value, range.min, range.max) : value;

    TailStrategy tail = tail_of(self, split);
    switch (tail) {
    case TAIL_ROUND_UP_AND_BLEND: keep_old_unless(self, split, at_most(value, range.max)); break;
    case TAIL_ROUND_UP: break;
    case TAIL_SHIFT_INWARDS:
    case TAIL_SHIFT_INWARDS_AND_BLEND: {
        Expr last_start = plus(sub(range.max, factor), 1);
        Op hint = varies_across_lanes(self->nest, start) ? OP_LIKELY : OP_LIKELY_IF_INNERMOST;
        value = add(minimum(unary(hint, start), last_start), inner);
        if (tail != TAIL_SHIFT_INWARDS) keep_old_unless(self, split, at_most(start, value));
        break;
    }
    default:
        add_guard(self, at_most(value, range.max));
        bool is_single = range.min == range.max && !self->extents[split->whole].stray;
        return promised(self, value, is_loose || is_single ? range.min : NULL, range.max);
    }
    add_stray(&self->extents[split->whole], plus(factor, -1));
    return value;
}

static void join_values(Splitter *self, const Split *split) {
    Extent *whole = &self->extents[split->whole], *outer = &self->extents[split->outer];
    Extent *inner = &self->extents[split->inner];
    if (!split->is_fuse) {
        whole->stray = inner->stray;
        if (outer->stray) add_stray(whole, mul(outer->stray, factor_of(self->lw, split)));
        whole->value = whole_value(self, split);
        return;
    }
    Expr row = maximum(interval_extent(inner->range), int_like(whole->value, 1));
    inner->value = add(inner->range.min, modulo(whole->value, row));
    outer->value = add(outer->range.min, divide(whole->value, row));
    outer->stray = whole->stray;
    // Intervals would pair the longest loop with the shortest row, or with the latest start.
    bool is_ragged = !is_const(interval_extent(inner->range));
    Expr least = is_const(row) ? NULL : inner->range.min; // Else a row has one point or none.
    if (is_ragged) inner->value = promised(self, inner->value, least, inner->range.max);
    Expr stray = outer->stray ? outer->stray : int_like(row, 0);
    if (is_ragged || (!outer->stray && outer->range.min->depth > 0))
        outer->value = promised(self, outer->value, sub(outer->range.min, stray),
                                add(outer->range.max, stray));
}

static int position_in_definition(const Nest *nest, const Variable *variable) {
    if (variable->kind == VARIABLE_PURE) return variable->slot;
    return variable->kind == VARIABLE_REDUCTION ? nest->definition->array->rank + variable->slot
                                                : -1;
}

// The nest takes part only in the iterations of a shared loop that are within its own range.
static Expr value_in_shared_loop(Splitter *self, Level *level, Interval own) {
    Expr value = sub(level->variable, level->shift);
    ExprList guards = {0};
    split_conjunction(interval_contains(own, between(value, value)), &guards);
    FOR_EACH (guard, guards)
        PUSH(self->lw->arena, level->guards, *guard);
    if (own.min == own.max) return own.min;
    return guards.count ? promised(self, value, own.min, own.max) : value;
}

static Expr value_in_own_loop(Splitter *self, Level *level, Interval range) {
    Lowering *lw = self->lw;
    const char *name =
        arena_print(lw->arena, "%s.%s", self->nest->definition->array->name, level->name);
    level->range = range;
    level->variable = range.min == range.max
                          ? range.min
                          : new_loop_variable(lw->graph, name, level->depth, range);
    return level->variable;
}

static void declare_loops(Splitter *self) {
    for (Level *level = self->nest->outermost; level; level = level->inner) {
        Extent *extent = &self->extents[level->loop->variable];
        extent->value =
            (level->shift ? value_in_shared_loop : value_in_own_loop)(self, level, extent->range);
        level->scope = scope_new(level->depth);
        level->scope.keeps_promises = true;
    }
}

// Loops are taken one at a time, so that what they have in common cancels before it is widened.
static void bound_iterations(Splitter *self, Box values) {
    Nest *nest = self->nest;
    int count = nest->definition->variables.count;
    Box box = values;
    for (Level *level = nest->innermost; level->nest == nest; level = level->outer) {
        level->box = box;
        if (!iterates(level)) continue;
        box = NEW_ARRAY(self->lw->arena, Interval, count);
        for (int i = 0; i < count; i++)
            box[i] = interval_hull(&level->scope, level->box[i]);
    }
    nest->whole = box;
}

static void guard_with_predicate(Splitter *self, Box values) {
    const Definition *definition = self->nest->definition;
    Substitution substitution = substitution_new();
    for (int i = 0; i < definition->variables.count; i++)
        if (values[i].min)
            substitution_add(&substitution, definition->variables.items[i], values[i].min);
    FOR_EACH (condition, definition->conditions)
        if (!((*condition)->flags & (READS_MEMORY | HAS_EFFECT)))
            add_guard(self, rewrite(&substitution.rewriter, *condition));
}

static Splitter divide_ranges(Lowering *lw, Nest *nest, Box variables) {
    const Stage *stage = nest->schedule;
    Splitter self = {lw, nest, NEW_ARRAY(scratch_arena(), Extent, stage->variables.count)};
    Expr zero = index_constant(lw->graph, 0);
    for (int i = 0; i < stage->variables.count; i++) {
        const Variable *variable = &stage->variables.items[i];
        int position = position_in_definition(nest, variable);
        self.extents[i].range = position < 0 ? between(zero, zero) : variables[position];
        self.extents[i].dimensions = variable->kind == VARIABLE_PURE ? 1U << variable->slot : 0;
    }
    FOR_EACH (split, stage->splits)
        divide_range(&self, split);
    return self;
}

void find_loop_ranges(Lowering *lw, Nest *nest, Box variables) {
    Splitter self = divide_ranges(lw, nest, variables);
    for (Level *level = nest->outermost; level; level = level->inner)
        level->range = self.extents[level->loop->variable].range;
}

void apply_splits(Lowering *lw, Nest *nest, Box variables) {
    const Stage *stage = nest->schedule;
    Splitter self = divide_ranges(lw, nest, variables);
    nest->is_new = bool_constant(lw->graph, true);
    declare_loops(&self);
    for (int i = stage->splits.count - 1; i >= 0; i--)
        join_values(&self, &stage->splits.items[i]);

    Box values = NEW_ARRAY(lw->arena, Interval, nest->definition->variables.count);
    for (int i = 0; i < stage->variables.count; i++) {
        int position = position_in_definition(nest, &stage->variables.items[i]);
        if (position >= 0) values[position] = between(self.extents[i].value, self.extents[i].value);
    }
    guard_with_predicate(&self, values);
    bound_iterations(&self, values);
    // Unless a tail goes further, the loops cover just what was asked for, however they are split.
    nest->whole = arena_copy(lw->arena, nest->whole,
                             sizeof(Interval) * (size_t)nest->definition->variables.count);
    for (int i = 0; i < stage->variables.count; i++) {
        int position = position_in_definition(nest, &stage->variables.items[i]);
        if (position >= 0 && !self.extents[i].stray) nest->whole[position] = variables[position];
    }
}
