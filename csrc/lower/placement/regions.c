// Inferring the region of each Func that must be computed, wherever it is computed.
//
// At each level that computes something, one sweep goes from consumers to producers over the Funcs
// inside it, starting from what the level's own nest computes in one iteration. Levels are taken
// from the outside in, since a production's region sets the bounds of its loops.
//
// These are the regions whose values must be right. A tail may compute more, from whatever it finds
// in memory; storage.c sees to it that the memory is there.

#include <stdlib.h>

#include "arith/build.h"
#include "base/stack.h"
#include "ir/print.h"
#include "lower/definitions/coordinates.h"
#include "lower/definitions/translate.h"
#include "lower/messages.h"
#include "lower/passes.h"
#include "lower/placement/fusion.h"

Scope scope_of(const Definition *definition, Box variables) {
    Scope scope = scope_new(PLACEHOLDER_DEPTH);
    for (int i = 0; i < definition->variables.count; i++)
        if (definition->variables.items[i])
            scope_set(&scope, definition->variables.items[i], variables[i]);
    return scope;
}

Access writes_of(Lowering *lw, const Definition *definition) {
    Access access = {definition->array, NEW_ARRAY(lw->arena, ExprList, definition->array->rank),
                     NULL};
    for (int d = 0; d < definition->array->rank; d++)
        access.coordinates[d] = (ExprList){&definition->coordinates.items[d], 1, 1};
    return access;
}

void refuse_unbounded(Lowering *lw, const Definition *definition, const Array *array,
                      Expr coordinate, int d) {
    fail(ERROR_BOUNDS,
         "The definition of %s at %s accesses %s at a coordinate that could be anything: %s, in "
         "dimension %d. Bound it with hl.clamp(..., least, greatest).",
         definition->array->name, definition->stage->place, describe_array(lw, array),
         expr_text(coordinate), d);
}

Box add_footprint(Lowering *lw, Box into, Scope *scope, const Definition *definition,
                  const Access *access) {
    scope->follows_wrapping = is_cautious(lw, WIDE_INDICES); // Narrow lanes could not test for it.
    Box box = NEW_ARRAY(lw->arena, Interval, access->array->rank);
    for (int d = 0; d < access->array->rank; d++) {
        FOR_EACH (coordinate, access->coordinates[d]) {
            Interval found = interval_of(scope, *coordinate);
            bool reads_data = (*coordinate)->flags & READS_MEMORY;
            if (!found.min || !found.max || (reads_data && is_unbounded(found)))
                refuse_unbounded(lw, definition, access->array, *coordinate, d);
            box[d] = box[d].min ? interval_union(box[d], found) : found;
        }
        if (into) box[d] = interval_union(into[d], box[d]);
    }
    return box;
}

// The box of each stage's variables. A stage also computes what later stages read of it.
static Box *stage_boxes(Lowering *lw, const Array *array, Box region) {
    Box *boxes = NEW_ARRAY(lw->arena, Box, array->definitions.count);
    for (int s = array->definitions.count - 1; s >= 0; s--) {
        const Definition *definition = array->definitions.items[s];
        boxes[s] = NEW_ARRAY(lw->arena, Interval, definition->variables.count);
        for (int i = 0; i < definition->variables.count; i++)
            boxes[s][i] = i < array->rank ? region[i] : definition->domain[i - array->rank];
        FOR_EACH (access, definition->reads) {
            if (access->array != array) continue;
            Scope scope = scope_of(definition, boxes[s]);
            region = add_footprint(lw, region, &scope, definition, access);
        }
    }
    return boxes;
}

// What a sweep has found that the consumers so far need of one Func.
typedef struct Demand {
    Array *array;
    Box box;
    Expr is_needed;
    Production *production; // At the level being swept, or NULL if further in.
} Demand;

typedef struct Sweep {
    Lowering *lw;
    Level *level;
    Map by_array;
    VECTOR(Demand *) demands;
} Sweep;

static void enlist(Nest *nest, void *data) {
    Sweep *self = data;
    Production *production = nest->production;
    bool is_around = production->level->depth < self->level->depth;
    if (is_around || map_get(&self->by_array, KEY(production->array))) return;
    Demand *demand = NEW(scratch_arena(), Demand);
    *demand = (Demand){production->array, NULL, bool_constant(self->lw->graph, false), NULL};
    map_put(&self->by_array, KEY(production->array), demand);
    PUSH(scratch_arena(), self->demands, demand);
}

static int consumers_first(const void *a, const void *b) {
    return func_index((*(Demand *const *)b)->array) - func_index((*(Demand *const *)a)->array);
}

static void demand_reads(Sweep *self, const Definition *definition, Box variables, Expr is_needed) {
    Scope scope = scope_of(definition, variables);
    FOR_EACH (access, definition->reads) {
        Demand *demand = map_get(&self->by_array, KEY(access->array));
        if (!demand || access->array == definition->array) continue;
        demand->box = add_footprint(self->lw, demand->box, &scope, definition, access);
        Expr is_used = both(is_needed, interval_of(&scope, access->is_used).max);
        demand->is_needed = either(demand->is_needed, is_used);
    }
}

// A level of one nest runs only if that nest is needed; one that serves several, if any is.
static void demand_for_level(Sweep *self, const Level *level, Box variables) {
    Expr is_needed = level->nest->production->is_needed;
    demand_reads(self, level->nest->definition, variables,
                 is_pooled(level) ? is_needed : int_like(is_needed, 1));
}

static void demand_output(Lowering *lw, Demand *demand) {
    const Axis *axes = demand->array->external->planes.items[0].axes;
    Box box = NEW_ARRAY(lw->arena, Interval, demand->array->rank);
    for (int d = 0; d < demand->array->rank; d++) {
        box[d] = starting_at(axes[d].min, axes[d].extent);
        if (demand->box) box[d] = interval_union(box[d], demand->box[d]);
    }
    demand->box = box;
    demand->is_needed = bool_constant(lw->graph, true);
}

static Interval aligned(Lowering *lw, const DimensionSchedule *schedule, Interval needed) {
    Expr modulus = maximum(translate_index(lw, schedule->modulus), index_constant(lw->graph, 1));
    Expr origin = schedule->remainder ? translate_index(lw, schedule->remainder) : needed.min;
    Expr first = divide(sub(needed.min, origin), modulus);
    Expr end = plus(divide(sub(needed.max, origin), modulus), 1);
    return between(add(mul(first, modulus), origin), plus(add(mul(end, modulus), origin), -1));
}

static Interval bounded(Lowering *lw, const DimensionSchedule *schedule, Interval needed,
                        bool is_computed_here) {
    if (schedule->min) needed.min = translate_index(lw, schedule->min);
    if (!schedule->extent || !(schedule->min || is_computed_here)) return needed;
    return starting_at(needed.min, translate_index(lw, schedule->extent));
}

Interval region_to_compute(Lowering *lw, const DimensionSchedule *schedule, Interval needed) {
    needed = bounded(lw, schedule, needed, true);
    return schedule->modulus ? aligned(lw, schedule, needed) : needed;
}

static void check_bound(const Sweep *self, const Array *array, int d, Interval bound,
                        Interval needed) {
    Expr holds = either(interval_is_empty(needed), interval_contains(bound, needed));
    Check check = new_check(self->lw, holds, ERROR_BOUNDS,
                            "%s is bounded to [%e, %e] in %s, but [%e, %e] of it is needed. "
                            "Widen the bound, or ask for less.",
                            describe_array(self->lw, array), bound.min, bound.max,
                            dimension_name(array->func, d), needed.min, needed.max);
    require_at(self->lw, self->level, because(FAULT_BOUND_TOO_SMALL, check));
}

// Applies `bound` and its relatives. A bound is checked once, against all that is ever needed.
static Box scheduled_region(Sweep *self, const Demand *demand, bool should_check) {
    Lowering *lw = self->lw;
    const Array *array = demand->array;
    Box box = arena_copy(lw->arena, demand->box, (size_t)array->rank * sizeof(Interval));
    for (int d = 0; d < array->rank; d++) {
        const DimensionSchedule *schedule = &array->func->dimensions[d];
        Interval needed = box[d];
        box[d] = bounded(lw, schedule, needed, demand->production);
        if (should_check && (schedule->min ? !self->level->nest : schedule->extent != NULL))
            check_bound(self, array, d, box[d], needed);
        if (schedule->modulus) box[d] = aligned(lw, schedule, box[d]);
    }
    return box;
}

static void sweep_checking(Lowering *lw, Level *level, Box own, bool should_check,
                           void (*visit)(Production *, Box, void *), void *data) {
    Sweep self = {lw, level, .by_array = {.arena = scratch_arena()}};
    visit_nests_within(level, enlist, &self);
    FOR_EACH (guest, level->guests)
        visit_nests_within(*guest, enlist, &self);
    FOR_EACH (production, level->productions)
        ((Demand *)map_get(&self.by_array, KEY((*production)->array)))->production = *production;
    qsort((void *)self.demands.items, (size_t)self.demands.count, sizeof(Demand *),
          consumers_first);

    if (own) demand_for_level(&self, level, own);
    FOR_EACH (guest, level->guests)
        demand_for_level(&self, *guest, (*guest)->box);
    FOR_EACH (item, self.demands) {
        Demand *demand = *item;
        Production *production = demand->production;
        if (demand->array->external) demand_output(lw, demand);
        Box region = scheduled_region(&self, demand, should_check);
        if (!production && should_check)
            map_put(&level->served, KEY(demand->array),
                    arena_copy(lw->arena, &(Served){region, demand->is_needed}, sizeof(Served)));
        if (production && visit) visit(production, region, data);
        if (production && !production->region) {
            production->region = region;
            production->is_needed = demand->is_needed;
        }
        if (production == level->productions.items[0] && level->nest) return;
        Box *boxes = stage_boxes(lw, demand->array, production ? production->region : region);
        Expr is_needed = production ? production->is_needed : demand->is_needed;
        for (int s = 0; s < demand->array->definitions.count; s++)
            demand_reads(&self, demand->array->definitions.items[s], boxes[s], is_needed);
    }
}

void sweep(Lowering *lw, Level *level, Box own, void (*visit)(Production *, Box, void *),
           void *data) {
    sweep_checking(lw, level, own, false, visit, data);
}

const Served *served_at(const Level *level, const Array *array) {
    return map_get(&(level->host ? level->host : level)->served, KEY(array));
}

static void infer_at(Lowering *lw, Level *level);

static void infer_in_nest(Lowering *lw, Nest *nest, Box variables) {
    take_step();
    for (Level *level = nest->outermost; level; level = level->inner)
        infer_at(lw, level);
    FOR_EACH (alternative, nest->alternatives) {
        if (!alternative->nest) continue;
        apply_splits(lw, alternative->nest, variables);
        infer_in_nest(lw, alternative->nest, variables);
    }
}

static void find_all_ranges(Lowering *lw, Nest *nest, Box variables, NestList *all) {
    find_loop_ranges(lw, nest, variables);
    PUSH(scratch_arena(), *all, nest);
    FOR_EACH (alternative, nest->alternatives)
        if (alternative->nest) find_all_ranges(lw, alternative->nest, variables, all);
}

// All the nests that share loops must be split before what is computed in those is inferred.
static void infer_in_step(Lowering *lw, NestList nests, const Map *boxes) {
    if (nests.count > 1) {
        NestList all = {0};
        FOR_EACH (nest, nests)
            find_all_ranges(lw, *nest, map_get(boxes, KEY(*nest)), &all);
        share_variables(lw, all);
    }
    FOR_EACH (nest, nests)
        apply_splits(lw, *nest, map_get(boxes, KEY(*nest)));
    FOR_EACH (nest, nests)
        infer_in_nest(lw, *nest, map_get(boxes, KEY(*nest)));
}

static void infer_at(Lowering *lw, Level *level) {
    if (level->productions.count == 0) return;
    level->served.arena = lw->arena;
    sweep_checking(lw, level, level->box, true, NULL, NULL);
    slide_windows(lw, level);
    Map by_nest = {.arena = scratch_arena()};
    FOR_EACH (production, level->productions) {
        Box *boxes = stage_boxes(lw, (*production)->array, (*production)->region);
        for (int s = 0; s < (*production)->stages.count; s++)
            if (boxes[s]) map_put(&by_nest, KEY((*production)->stages.items[s]), boxes[s]);
    }
    FOR_EACH (step, level->steps)
        infer_in_step(lw, *step, &by_nest);
}

void infer_regions(Lowering *lw) {
    infer_at(lw, lw->root);
}
