// What a call needs of its buffers, found from the definitions. No schedule adds to it, but for an
// explicit tail, or a bound on an output or an extern stage.
//
// Demand flows from the outputs to the inputs as points, whose coordinates are expressions in
// variables that range. A point keeps what a box would lose: that f[x] = g[x, x] needs only a
// diagonal. A Func that has more than a few is given their bounding box instead. A wrapper or a
// clone would change where that happens, and so what is lost. So demand then flows once more, with
// the points of each alias pooled in its original, and an input needs only what both flows reach.
//
// A schedule's loops may seem to reach further, and a tail really does. What they read there cannot
// matter, so if nothing else keeps them inside the buffers, their coordinates are clamped.

#include "arith/assume.h"
#include "arith/build.h"
#include "arith/solve.h"
#include "lang/contextual.h"
#include "lang/extern.h"
#include "lower/definitions/coordinates.h"
#include "lower/definitions/translate.h"
#include "lower/messages.h"
#include "lower/passes.h"

enum { MOST_BOXES = 8, MOST_POINTS = 32 }; // See `are_too_many`.
// How many nodes the values of Funcs may add to the coordinates of one definition, at one point.
enum { MOST_EXPANSION = 2048 };

typedef struct Point {
    Expr element; // An ELEMENT of the array.
    Expr when;    // Of parameters alone.
    const Definition *reader;
} Point;

typedef struct Demand {
    VECTOR(Point) points;
    VECTOR(Point) writes; // By updates. The array holds these, but needs no earlier value there.
    VECTOR(const Definition *) readers;
    bool is_strict; // See `Needed`.
} Demand;

typedef struct Needs {
    Rewriter expander; // See `expand_values`.
    int spare_expansion;
    Lowering *plain; // The same pipeline, with no Func inlined and nothing known of the shapes.
    Scope scope;
    Demand *demands;      // For each Func, and then each input.
    const int *originals; // Likewise, in the flow that pools points. Otherwise NULL.
    struct Needs *pooled; // That flow, if this is the other and there are both.
    Needed *inputs;
    bool has_merged;
} Needs;

static Demand *demand_for(Needs *self, const Array *array) {
    return &self->demands[array->handles.items[0]->symbol->parameter];
}

// The one that holds its points and writes.
static const Array *original_of(const Needs *self, const Array *array) {
    if (!self->originals) return array;
    int number = self->originals[array->handles.items[0]->symbol->parameter];
    int funcs = self->plain->snapshot->funcs.count;
    return number < funcs ? &self->plain->funcs[number] : &self->plain->images[number - funcs];
}

// Whether each element of its tuple is needed only where that one is read. Otherwise a point stands
// for them all.
static bool has_separate_slots(const Array *array) {
    return array->func && array->handles.count > 1 && has_one_formula(array->func);
}

static Substitution at_point(const Definition *definition, Expr element) {
    Substitution substitution = substitution_new();
    for (int d = 0; d < definition->array->rank; d++)
        if (definition->variables.items[d])
            substitution_add(&substitution, definition->variables.items[d], element->args[1 + d]);
    return substitution;
}

// Replaces reads of Funcs in a coordinate by their formulas, as inlining them would.
static Expr expand_values(Rewriter *rewriter, Expr e) {
    Needs *self = (Needs *)rewriter;
    if (!(e->flags & READS_MEMORY)) return e;
    if (e->op != OP_ELEMENT) return rewrite_operands(rewriter, e);
    const Array *array = array_read_by(self->plain, e);
    if (!array->func || !has_one_formula(array->func) || self->spare_expansion < 0) return e;
    const Definition *definition = array->definitions.items[0];
    self->spare_expansion -= definition->size;
    Substitution substitution = at_point(definition, e);
    return rewrite(rewriter,
                   rewrite(&substitution.rewriter, definition->values.items[slot_read_by(e)]));
}

static Expr expanded(Needs *self, Expr element) {
    Expr coordinates[MAX_DIMENSIONS];
    for (int d = 1; d < element->count; d++)
        coordinates[d - 1] = rewrite(&self->expander, element->args[d]);
    const Array *array = original_of(self, array_read_by(self->plain, element));
    return element_at(array, has_separate_slots(array) ? slot_read_by(element) : 0, coordinates);
}

// Boxes.

static Interval bounds_of(Needs *self, Expr coordinate) {
    self->scope.spare_cases = MOST_CASES;
    Interval found = interval_of(&self->scope, coordinate);
    bool is_wild = (coordinate->flags & READS_MEMORY) && is_unbounded(found);
    return is_wild ? (Interval){0} : found;
}

Interval only_when(Expr condition, Interval interval) {
    return between(choose(condition, interval.min, int_like(interval.min, INT32_MAX)),
                   choose(condition, interval.max, int_like(interval.max, INT32_MIN)));
}

// Leaves one point for each element, which is needed when any of them was.
static void drop_repeats(Demand *demand) {
    Map firsts = {.arena = scratch_arena()};
    int count = 0;
    FOR_EACH (point, demand->points) {
        Point *first = map_get(&firsts, KEY(point->element));
        if (first) {
            first->when = either(first->when, point->when);
            continue;
        }
        first = &demand->points.items[count++];
        *first = *point;
        map_put(&firsts, KEY(first->element), first);
    }
    demand->points.count = count;
}

static Needed box_around(Needs *self, const Array *array, const Demand *demand) {
    Needed all = {.box = NEW_ARRAY(self->plain->arena, Interval, array->rank),
                  .when = bool_constant(self->plain->graph, false)};
    FOR_EACH (point, demand->points)
        all.when = either(all.when, point->when);
    for (int d = 0; d < array->rank; d++) {
        Map seen = {.arena = scratch_arena()};
        FOR_EACH (point, demand->points) {
            Expr coordinate = point->element->args[1 + d];
            if (map_get(&seen, KEY(coordinate)) == point->when) continue;
            map_put(&seen, KEY(coordinate), point->when);
            Interval found = bounds_of(self, coordinate);
            if (!found.min || !found.max) {
                if (array->external && !self->originals)
                    refuse_unbounded(self->plain, point->reader, array, coordinate, d);
                all.box[d] = (Interval){0};
                break;
            }
            if (point->when != all.when) found = only_when(point->when, found);
            all.box[d] = all.box[d].min ? interval_union(all.box[d], found) : found;
        }
    }
    return all;
}

static Needed bounding_box(Needs *self, const Array *array) {
    const Demand *demand = demand_for(self, array);
    if (!demand->points.count) return (Needed){0};
    Demand all = {0};
    FOR_EACH (point, demand->points)
        PUSH(scratch_arena(), all.points, *point);
    FOR_EACH (point, demand->writes)
        PUSH(scratch_arena(), all.points, *point);
    drop_repeats(&all);
    return box_around(self, array, &all);
}

static void add_point(Needs *self, Point point) {
    if (is_value(point.when, 0)) return;
    Demand *demand = demand_for(self, array_read_by(self->plain, point.element));
    PUSH(scratch_arena(), demand->points, point);
}

// A dimension with no bounds is given a coordinate that is read from memory, as if it were data.
static void add_box(Needs *self, const Array *array, int slot, Needed needed) {
    Graph *graph = self->plain->graph;
    Expr coordinates[MAX_DIMENSIONS];
    for (int d = 0; d < array->rank; d++) {
        Interval side = needed.box[d];
        if (!side.min)
            coordinates[d] = cast(INDEX, load(INT(32), new_memory(graph, "anywhere", 1, INT(32)),
                                              index_constant(graph, 0), NULL));
        else
            coordinates[d] =
                side.min == side.max
                    ? side.min
                    : new_loop_variable(graph, dimension_name(array->func, d), 1, side);
    }
    add_point(self, (Point){element_at(array, slot, coordinates), needed.when, NULL});
}

static void merge_points(Needs *self, const Array *array, int slot, const Demand *demand) {
    Needed all = box_around(self, array, demand);
    self->has_merged = true;
    // A predicate's promise can leave a side empty, which a later clamp would hide.
    bool is_promised = false;
    FOR_EACH (point, demand->points)
        is_promised |= (point->element->flags & HAS_HINT) != 0;
    for (int d = 0; is_promised && d < array->rank; d++)
        if (all.box[d].min) all.when = both(all.when, invert(interval_is_empty(all.box[d])));
    add_box(self, array, slot, all);
}

// Points with equal bounds count once, since `rfactor` in a branch repeats all that its stage
// reads.
static bool are_too_many(Needs *self, const Demand *demand) {
    if (demand->points.count <= MOST_BOXES) return false;
    if (demand->points.count > MOST_POINTS) return true;
    Map boxes = {.arena = scratch_arena()};
    FOR_EACH (point, demand->points) {
        uint64_t key = 1;
        for (int d = 1; d < point->element->count; d++) {
            Interval side = bounds_of(self, point->element->args[d]);
            key = hash_mix(hash_mix(key, KEY(side.min)), KEY(side.max));
        }
        map_put(&boxes, key, point);
        if (boxes.count > MOST_BOXES) return true;
    }
    return false;
}

static void limit_points(Needs *self, const Array *array) {
    Demand *demand = demand_for(self, array);
    drop_repeats(demand);
    Demand *by_slot = NEW_ARRAY(scratch_arena(), Demand, array->handles.count);
    FOR_EACH (point, demand->points)
        PUSH(scratch_arena(), by_slot[slot_read_by(point->element)].points, *point);
    demand->points.count = 0;
    for (int slot = 0; slot < array->handles.count; slot++) {
        if (are_too_many(self, &by_slot[slot]))
            merge_points(self, array, slot, &by_slot[slot]);
        else
            FOR_EACH (point, by_slot[slot].points)
                PUSH(scratch_arena(), demand->points, *point);
    }
}

// Definitions.

// Where a read that is used under this condition can matter, given the stage's specializations.
static Expr when_used(Needs *self, const Stage *stage, Expr is_used) {
    Expr when = int_like(is_used, !is_value(is_used, 0));
    for (int i = stage->specializations.count - 1; i >= 0 && !is_const(is_used); i--) {
        const Specialization *special = &stage->specializations.items[i];
        Expr condition = translate_checked(self->plain, special->condition);
        Expr there = special->stage
                         ? when_used(self, special->stage, given_that(condition, is_used))
                         : int_like(is_used, 0);
        if (is_value(given_that(invert(condition), is_used), 0)) when = int_like(is_used, 0);
        when = choose(condition, there, when);
    }
    return when;
}

// What an update reads where it writes matters only if that point is needed anyway, or if a `print`
// or a `require` might see it.
static bool is_old_value(const Needs *self, const Definition *definition, Expr e) {
    bool is_old = e->op == OP_ELEMENT && definition->stage->index > 0 &&
                  !self->plain->has_effects && array_read_by(self->plain, e) == definition->array;
    for (int d = 0; is_old && d < definition->array->rank; d++)
        is_old = e->args[1 + d] == definition->coordinates.items[d];
    return is_old;
}

// Less is known of arithmetic on data than on variables, as in `(x - 5) ^ (x - 9)`. So where the
// data in `point` leaves one of the `found` elements with no bounds, variables that range as far
// stand in. Chunked runs do without for Funcs, since a hash would seem to have bounds too.
static void keep_bounds(Needs *self, const Definition *definition, Expr point, ExprList reads,
                        Expr *found) {
    Substitution ranging = substitution_new();
    bool has_data = false;
    for (int d = 0; d < definition->array->rank; d++) {
        Expr variable = definition->variables.items[d], value = point->args[1 + d];
        if (!variable) continue;
        Interval side = value->flags & READS_MEMORY ? bounds_of(self, value) : (Interval){0};
        if (side.min && side.max) value = new_loop_variable(value->graph, "data", 1, side);
        has_data |= value != point->args[1 + d];
        substitution_add(&ranging, variable, value);
    }
    self->spare_expansion = MOST_EXPANSION;
    for (int i = 0; has_data && i < reads.count; i++) {
        bool is_chunked = self->plain->options->is_read_anywhere;
        if (!found[i] || (is_chunked && array_read_by(self->plain, found[i])->func)) continue;
        Expr args[1 + MAX_DIMENSIONS] = {found[i]->args[0]};
        for (int d = 1; d < found[i]->count; d++) {
            args[d] = found[i]->args[d];
            if (!is_unbounded(bounds_of(self, args[d]))) continue;
            Expr other = rewrite(&ranging.rewriter, reads.items[i]->args[d]);
            other = rewrite(&self->expander, other);
            if (!is_unbounded(bounds_of(self, other))) args[d] = other;
        }
        found[i] = remake(found[i], args);
    }
}

// What the predicate says at one point. `runs` loses the calls in which it holds nowhere there.
static Assumptions predicate_at(Needs *self, const Definition *definition, Expr point, Expr *runs) {
    Substitution substitution = at_point(definition, point);
    Assumptions assumptions = {0};
    ExprList conditions = {0};
    FOR_EACH (condition, definition->conditions) {
        if ((*condition)->flags & READS_MEMORY) continue; // It is tested after the others.
        PUSH(scratch_arena(), conditions, rewrite(&substitution.rewriter, *condition));
        add_assumptions(&assumptions, &self->scope, LAST(conditions));
    }
    add_quotients(&assumptions);
    self->scope.spare_cases = MOST_CASES;
    *runs = may_all_hold(assumptions, &self->scope, *runs);
    FOR_EACH (condition, conditions)
        *runs = both(*runs, interval_of(&self->scope, assuming(assumptions, *condition)).max);
    return assumptions;
}

// The ELEMENTs that the reads are at one point, with NULL for those that are not used there.
static Expr *reads_at(Needs *self, const Definition *definition, Expr point,
                      Assumptions assumptions, ExprList reads, ExprList uses) {
    Substitution substitution = at_point(definition, point);
    // Expanding at the point lets a chain of Funcs share what the first of them expanded.
    self->spare_expansion = MOST_EXPANSION;
    Expr *found = NEW_ARRAY(scratch_arena(), Expr, reads.count);
    for (int i = 0; i < reads.count; i++) {
        if (is_value(rewrite(&substitution.rewriter, uses.items[i]), 0)) continue;
        Expr element = expanded(self, rewrite(&substitution.rewriter, reads.items[i]));
        found[i] = assuming(assumptions, element);
    }
    keep_bounds(self, definition, point, reads, found);
    return found;
}

// Each ELEMENT that the definition reads or writes, apart from the point that it is computing.
static void demand_reads(Needs *self, const Definition *definition, int slot) {
    const Array *array = definition->array;
    Expr runs = bool_constant(self->plain->graph, true);
    for (int i = array->rank; i < definition->variables.count; i++) {
        Interval axis = definition->domain[i - array->rank];
        scope_set(&self->scope, definition->variables.items[i], axis);
        runs = both(runs, invert(interval_is_empty(axis)));
    }
    Expr holds = int_like(runs, 1); // The part of its predicate that mentions only parameters.
    FOR_EACH (condition, definition->conditions)
        if ((*condition)->depth == 0 && !((*condition)->flags & (READS_MEMORY | HAS_EFFECT)))
            holds = both(holds, *condition);
    runs = both(runs, holds);
    ExprList nodes = nodes_of(definition), elements = {0}, whens = {0}, uses = {0};
    bool is_specialized = definition->stage->specializations.count;
    Map usage = find_usage(definition, nodes);
    Expr written = element_at(array, 0, definition->coordinates.items);
    PUSH(scratch_arena(), nodes, written); // So it is the last of `elements`.
    FOR_EACH (node, nodes) {
        bool is_read = node != &LAST(nodes);
        if ((*node)->op != OP_ELEMENT || (is_read && is_old_value(self, definition, *node)))
            continue;
        Expr is_used = *node == written ? int_like(runs, 1) : map_get(&usage, KEY(*node));
        if (!is_const(holds)) is_used = given_that(holds, is_used);
        PUSH(scratch_arena(), uses, is_used);
        PUSH(scratch_arena(), elements, *node);
        PUSH(scratch_arena(), whens,
             is_specialized ? both(runs, when_used(self, definition->stage, is_used)) : runs);
    }
    Demand *demand = demand_for(self, array);
    for (int p = 0, count = demand->points.count; p < count; p++) {
        Point point = demand->points.items[p];
        if (slot_read_by(point.element) != slot) continue;
        Assumptions assumptions = predicate_at(self, definition, point.element, &point.when);
        Expr *found = reads_at(self, definition, point.element, assumptions, elements, uses);
        for (int i = 0; i < elements.count; i++) {
            if (!found[i]) continue;
            Point used = {found[i], both(point.when, whens.items[i]), definition};
            bool is_only_written = i == elements.count - 1 && definition->stage->index > 0;
            if (!is_only_written)
                add_point(self, used);
            else if (!is_value(used.when, 0))
                PUSH(scratch_arena(), demand->writes, used);
        }
    }
}

static void demand_each_slot(Needs *self, const Definition *definition) {
    bool is_separate = has_separate_slots(definition->array);
    for (int slot = 0; slot < (is_separate ? definition->values.count : 1); slot++) {
        Definition *part = arena_copy(self->plain->arena, definition, sizeof *definition);
        if (is_separate) part->values = (ExprList){&definition->values.items[slot], 1, 1};
        demand_reads(self, part, slot);
    }
}

// An output is computed over its buffer, or over what `bound` says.
static void demand_output(Needs *self, const Array *array) {
    const Axis *axes = array->external->planes.items[0].axes;
    Needed all = {.box = NEW_ARRAY(self->plain->arena, Interval, array->rank),
                  .when = bool_constant(self->plain->graph, true)};
    for (int d = 0; d < array->rank; d++) {
        const DimensionSchedule *schedule = &array->func->dimensions[d];
        Expr min = translate_index(self->plain, schedule->min);
        Expr extent = translate_index(self->plain, schedule->extent);
        all.box[d] = starting_at(min ? min : axes[d].min, extent ? extent : axes[d].extent);
        if (!extent) all.box[d].max = starting_at(axes[d].min, axes[d].extent).max;
        all.when = both(all.when, invert(interval_is_empty(all.box[d])));
    }
    for (int slot = 0; slot < (has_separate_slots(array) ? array->handles.count : 1); slot++)
        add_box(self, array, slot, all);
}

// The whole pipeline.

// An extern stage makes each value from all that it is given, so its whole region matters.
static void demand_bounds(Needs *self, const Array *array) {
    Needed all = bounding_box(self, array);
    if (!all.box) return;
    for (int d = 0; d < array->rank; d++)
        if (all.box[d].min)
            all.box[d] = region_to_compute(self->plain, &array->func->dimensions[d], all.box[d]);
    add_box(self, array, 0, all);
}

static void pass_demand_on(Needs *self, const Array *array, bool is_tail_strict) {
    Demand *demand = demand_for(self, array);
    if (array->external) demand_output(self, array);
    if (func_is_extern(array->func)) demand_bounds(self, array);
    demand->is_strict |= is_tail_strict && widens_region(array->func);
    for (int s = array->definitions.count - 1; s >= 0; s--) {
        const Definition *definition = array->definitions.items[s];
        limit_points(self, array);
        demand_each_slot(self, definition);
        FOR_EACH (access, definition->reads) {
            Demand *source = demand_for(self, access->array);
            bool is_handed_over = func_is_extern(array->func) && !access->array->func;
            source->is_strict |= demand->is_strict || is_handed_over;
            PUSH(scratch_arena(), source->readers, definition);
        }
    }
}

// A scope rations its effort, so each flow has its own, and bounds the inputs before anything that
// a schedule may ask about.
static Needs *follow_demand(Lowering *lw, Lowering *plain, const int *originals) {
    int funcs = lw->snapshot->funcs.count, inputs = lw->snapshot->input_count;
    Needs *self = NEW(lw->arena, Needs);
    *self = (Needs){.expander = {expand_values, {.arena = scratch_arena()}},
                    .plain = plain,
                    scope_new(1),
                    NEW_ARRAY(scratch_arena(), Demand, funcs + inputs),
                    originals,
                    .inputs = NEW_ARRAY(lw->arena, Needed, inputs)};
    self->scope.follows_wrapping = true;
    // The loops of split sums may seem to reach further than those that a query saw.
    bool are_tails_strict = lw->options->is_query || !lw->snapshot->has_split_sums;
    for (int i = funcs - 1; i >= 0; i--) {
        const Array *array = &plain->funcs[i];
        if (original_of(self, array) == array)
            pass_demand_on(self, array, are_tails_strict && !is_inlined(lw, array->func));
    }
    for (int i = 0; i < inputs; i++)
        if (plain->images[i].external) self->inputs[i] = bounding_box(self, &plain->images[i]);
    return self;
}

static void narrow(Box own, Box pooled, int rank) {
    for (int d = 0; own && pooled && d < rank; d++)
        own[d] = overlap_of_intervals(own[d], pooled[d]);
}

void find_needs(Lowering *lw) {
    Arena *arena = lw->arena;
    const Snapshot *snapshot = lw->snapshot;
    // All that matters of the target is whether it has texture units, which read a whole image.
    Target *target = NEW(arena, Target);
    if (target_has_gpu(lw->options->target)) target_set(target, FEATURE_CUDA, true);
    LowerOptions options = {.target = target,
                            .cautions = WIDE_INDICES | WRAP_VALUES | ANY_SUMS,
                            .samplers = lw->options->samplers,
                            .bounds_only = true,
                            .is_query = lw->options->is_query,
                            .is_read_anywhere = lw->options->is_read_anywhere,
                            .ignores_schedule = true};
    Lowering *plain = NEW(arena, Lowering);
    *plain = (Lowering){arena, lw->graph, snapshot, arena_copy(arena, &options, sizeof options),
                        .program = NEW(arena, Program)};
    declare_arguments(plain);
    define_arrays(plain);
    FOR_EACH (peek, plain->program->peeks)
        PUSH(arena, lw->program->peeks, *peek);
    Needs *self = lw->needs = follow_demand(lw, plain, NULL);
    const int *originals = self->has_merged ? find_originals(snapshot) : NULL;
    if (originals) self->pooled = follow_demand(lw, plain, originals);
    for (int i = 0; originals && i < snapshot->input_count; i++)
        narrow(self->inputs[i].box, self->pooled->inputs[i].box, plain->images[i].rank);
    for (int i = 0; lw->options->is_read_anywhere && i < snapshot->funcs.count; i++) {
        Needed all = bounding_box(self, &self->plain->funcs[i]);
        for (int d = 0; all.box && d < self->plain->funcs[i].rank; d++)
            lw->options->is_read_anywhere[i] |= !all.box[d].min;
    }
}

const Needed *needed_of(Lowering *lw, Array *array) {
    if (array->needed) return array->needed;
    Needs *self = lw->needs;
    const Demand *demand = demand_for(self, array);
    Needed *needed = NEW(lw->arena, Needed);
    const Array *func = array->func ? &self->plain->funcs[array - lw->funcs] : NULL;
    *needed = func ? bounding_box(self, func) : self->inputs[array - lw->images];
    // An extern stage uses all that it is given, so it must keep to what the inputs are asked for.
    if (func && self->pooled && func_is_extern(array->func))
        narrow(needed->box, bounding_box(self->pooled, func).box, array->rank);
    needed->is_strict = demand->is_strict;
    FOR_EACH (reader, demand->readers)
        PUSH(lw->arena, needed->readers, *reader);
    return array->needed = needed;
}
