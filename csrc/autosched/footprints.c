// Footprints as numbers. The compiler's interval analysis is asked once about each coordinate, and
// the answer is kept as slopes and offsets, so that trying a tile size takes only arithmetic.
#include <string.h>

#include "arith/build.h"
#include "arith/solve.h"
#include "autosched/costs.h"
#include "lower/definitions/translate.h"
#include "lower/passes.h"

Source *source_read_by(const Planner *planner, Expr element) {
    return &planner->sources[element->args[0]->symbol->parameter];
}

Source *source_of(const Planner *planner, const Array *array) {
    return &planner->sources[array->handles.items[0]->symbol->parameter];
}

double volume_of(const Span *box, int count) {
    double volume = 1;
    for (int i = 0; i < count; i++)
        volume *= extent_of(box[i]);
    return fmin(volume, 1e30);
}

double volume_along(const Sweep *sweep, unsigned variables) {
    double volume = 1;
    for (int v = 0; v < sweep->count; v++)
        if (has_bit(variables, v)) volume *= extent_of(sweep->whole[v]);
    return volume;
}

double bytes_in(const Source *source, const Span *box) {
    return volume_of(box, source->rank) * source->bytes;
}

static double number_or(Expr bound, double otherwise) {
    if (!bound || !is_const(bound)) return otherwise;
    return fmax(fmin(bits_to_double(bound->type, bound->payload), INT32_MAX), INT32_MIN);
}

static Span span_from(Interval interval) {
    return (Span){number_or(interval.min, INT32_MIN), number_or(interval.max, INT32_MAX)};
}

Span span_of(Planner *planner, Scope *scope, Expr e) {
    return span_from(interval_of(scope, rewrite(planner->binder, e)));
}

Scope scope_over(const Planner *planner, const Definition *definition, const Span *variables) {
    Graph *graph = planner->lw->graph;
    Interval box[MAX_VARIABLES];
    for (int v = 0; v < definition->variables.count; v++)
        box[v] = between(index_constant(graph, (int64_t)variables[v].min),
                         index_constant(graph, (int64_t)fmax(variables[v].min, variables[v].max)));
    return scope_of(definition, box);
}

static Span joined(Span a, Span b) {
    return (Span){fmin(a.min, b.min), fmax(a.max, b.max)};
}

void widen_box(Arena *arena, Span **box, const Span *other, int rank) {
    if (!*box) *box = arena_copy(arena, other, sizeof *other * (size_t)rank);
    for (int d = 0; d < rank; d++)
        (*box)[d] = joined((*box)[d], other[d]);
}

Scope utmost_scope(const Planner *planner, const Sweep *reader) {
    if (!reader->source->utmost) return (Scope){0};
    int rank = reader->source->rank;
    Span variables[MAX_VARIABLES];
    for (int v = 0; v < reader->count; v++)
        variables[v] =
            v < rank ? reader->source->utmost[v] : span_from(reader->definition->domain[v - rank]);
    return scope_over(planner, reader->definition, variables);
}

void widen_utmost(Source *source, Scope *scope, int d, Expr coordinate) {
    if (!source->utmost) return;
    scope->spare_cases = MOST_CASES;
    source->utmost[d] = joined(source->utmost[d], span_from(interval_of(scope, coordinate)));
}

static bool is_constant_term(Planner *planner, Term *term) {
    return term && is_const(translate_index(planner->lw, term));
}

// To what its readers may need, adds what the caller, its bounds and its updates may.
static void finish_utmost(Planner *planner, Source *source) {
    for (int d = 0; d < source->rank; d++) {
        const DimensionSchedule *bound = &source->array->func->dimensions[d];
        if (is_constant_term(planner, bound->min) && is_constant_term(planner, bound->extent))
            source->utmost[d] = source->region[d];
        else if (source->buffer || bound->min || bound->extent ||
                 source->utmost[d].min > source->utmost[d].max)
            source->utmost[d] = (Span){INT32_MIN, INT32_MAX};
    }
    for (int stage = source->sweeps.count - 1; stage > 0; stage--) {
        const Sweep *sweep = source->sweeps.items[stage];
        for (int d = 0; d < source->rank; d++) {
            Scope scope = utmost_scope(planner, sweep);
            widen_utmost(source, &scope, d, sweep->definition->coordinates.items[d]);
            FOR_EACH (access, sweep->definition->reads) {
                if (access->array != source->array) continue;
                FOR_EACH (coordinate, access->coordinates[d])
                    widen_utmost(source, &scope, d, *coordinate);
            }
        }
    }
}

bool has_fixed_extent(const Source *source, int d) {
    return source->utmost && extent_of(source->utmost[d]) <= extent_of(source->region[d]);
}

static double value_at_call(Planner *planner, Expr e) {
    return number_or(rewrite(planner->binder, e), 0);
}

static void apply_bounds(Planner *planner, Source *source) {
    for (int d = 0; d < source->rank; d++) {
        const DimensionSchedule *schedule = &source->array->func->dimensions[d];
        Span *span = &source->region[d];
        if (schedule->min)
            span->min = value_at_call(planner, translate_index(planner->lw, schedule->min));
        if (schedule->extent)
            span->max = span->min - 1 +
                        value_at_call(planner, translate_index(planner->lw, schedule->extent));
    }
}

static Sweep *sweep_new(Planner *planner, Source *source, int stage) {
    Definition *definition = source->array->definitions.items[stage];
    Sweep *sweep = NEW(planner->arena, Sweep);
    *sweep = (Sweep){source,
                     definition,
                     planner->request->freedoms[source->index][stage],
                     definition->variables.count,
                     NEW_ARRAY(planner->arena, Span, definition->variables.count),
                     .lanes = NONE,
                     .channels = NONE,
                     .planes = NONE,
                     .first_step = NONE,
                     .rows = NONE};
    for (int v = 0; v < sweep->count; v++) {
        int axis = v - source->rank;
        if (!definition->variables.items[v]) continue;
        sweep->whole[v] = axis < 0 ? source->region[v]
                                   : (Span){value_at_call(planner, definition->domain[axis].min),
                                            value_at_call(planner, definition->domain[axis].max)};
        bool is_parallel = axis < 0 || has_bit(sweep->freedom.independent, axis);
        *(is_parallel ? &sweep->parallel : &sweep->ordered) |= 1U << v;
    }
    return sweep;
}

// An update may write and read more of its Func than consumers need.
static void add_own_accesses(Planner *planner, Source *source, const Sweep *sweep) {
    const Definition *definition = sweep->definition;
    Scope scope = scope_over(planner, definition, sweep->whole);
    for (int d = 0; d < source->rank; d++) {
        if (definition->variables.items[d]) continue;
        Span *span = &source->region[d];
        *span = joined(*span, span_of(planner, &scope, definition->coordinates.items[d]));
    }
}

void add_sweeps(Planner *planner, Source *source) {
    if (!source->region) source->region = NEW_ARRAY(planner->arena, Span, source->rank);
    apply_bounds(planner, source);
    int count = source->array->definitions.count;
    source->sweeps.items = NEW_ARRAY(planner->arena, Sweep *, count);
    source->sweeps.count = count;
    for (int stage = count - 1; stage >= 0; stage--) {
        source->sweeps.items[stage] = sweep_new(planner, source, stage);
        add_own_accesses(planner, source, source->sweeps.items[stage]);
    }
    if (source->utmost) finish_utmost(planner, source);
}

Span *variables_for(Arena *arena, const Sweep *sweep, const Span *box) {
    Span *variables = arena_copy(arena, sweep->whole, sizeof(Span) * (size_t)sweep->count);
    for (int d = 0; d < sweep->source->rank; d++)
        if (sweep->definition->variables.items[d]) variables[d] = box[d];
    return variables;
}

bool accumulates(const Sweep *sweep) {
    for (int d = 0; d < sweep->source->rank; d++)
        for (int v = 0; v < sweep->count; v++)
            if (has_bit(sweep->ordered, v) && depends_on(sweep->definition->coordinates.items[d],
                                                         sweep->definition->variables.items[v]))
                return false;
    return sweep->ordered != 0;
}

bool scatters(const Sweep *sweep) {
    FOR_EACH (coordinate, sweep->definition->coordinates)
        if ((*coordinate)->flags & READS_MEMORY) return true;
    return false;
}

bool scans(const Sweep *sweep) {
    return sweep->ordered && !accumulates(sweep) && !scatters(sweep);
}

bool is_pure_in(const Source *source, int d) {
    FOR_EACH (sweep, source->sweeps)
        if (!(*sweep)->definition->variables.items[d]) return false;
    return true;
}

bool is_computed_whole(const Source *source, int d) {
    const DimensionSchedule *bound = &source->array->func->dimensions[d];
    return bound->min || bound->extent || !is_pure_in(source, d);
}

Span *footprint_of(Arena *arena, const Edge *edge, const Span *variables) {
    const Source *source = edge->source;
    Span *box = NEW_ARRAY(arena, Span, source->rank);
    for (int d = 0; d < source->rank; d++)
        box[d] = (Span){INFINITY, -INFINITY};
    FOR_EACH (reach, edge->coordinates) {
        Span span = reach->offsets;
        for (int v = 0; v < edge->reader->count; v++) {
            double slope = reach->slopes[v];
            span.min += slope * (slope > 0 ? variables[v].min : variables[v].max);
            span.max += slope * (slope > 0 ? variables[v].max : variables[v].min);
        }
        box[reach->dimension] = joined(box[reach->dimension], span);
    }
    for (int d = 0; d < source->rank; d++)
        if (extent_of(box[d]) > extent_of(source->region[d])) box[d] = source->region[d];
    return box;
}

bool moves_with(const Edge *edge, int variable) {
    FOR_EACH (reach, edge->coordinates)
        if (reach->slopes[variable] != 0) return true;
    return false;
}

// What is asked about one sweep's coordinates.
typedef struct Survey {
    Sweep *sweep;
    Tracker trackers[MAX_VARIABLES];
    Span centre[MAX_VARIABLES];
    Scope everywhere;
    Scope utmost;           // In any call. Only a GPU asks.
    Scope in_a_tile;        // Whose bounds are symbols, as they are in lowering...
    Substitution to_centre; // ...until they are both put at the centre.
    Scope at_a_point;       // Only data ranges.
    bool is_wild;           // Of the latest coordinate.
} Survey;

// A coordinate that follows no trend is taken to reach all that it ever does.
static Affine reach_of(Planner *planner, Survey *survey, Expr coordinate, int d) {
    int count = survey->sweep->count;
    Affine reach = {d, NEW_ARRAY(planner->arena, double, count), {0, 0}};
    double at_centre = 0;
    for (int v = 0; v < count; v++) {
        reach.slopes[v] = slope_of(&survey->trackers[v], rewrite(planner->binder, coordinate));
        at_centre += reach.slopes[v] * survey->centre[v].min;
    }
    survey->is_wild = !isfinite(at_centre);
    if (survey->is_wild) {
        memset(reach.slopes, 0, sizeof(double) * (size_t)count);
        reach.offsets = span_of(planner, &survey->everywhere, coordinate);
        return reach;
    }
    Interval tile = interval_of(&survey->in_a_tile, rewrite(planner->binder, coordinate));
    Rewriter *to_centre = &survey->to_centre.rewriter;
    Span span = span_from(between(tile.min ? rewrite(to_centre, tile.min) : NULL,
                                  tile.max ? rewrite(to_centre, tile.max) : NULL));
    reach.offsets = (Span){span.min - at_centre, span.max - at_centre};
    return reach;
}

// Whether a window would fail lowering's test that it moves only one way.
static bool oscillates(Survey *survey, Expr coordinate) {
    const Definition *definition = survey->sweep->definition;
    Interval bounds = interval_of(&survey->at_a_point, coordinate);
    FOR_EACH (variable, definition->variables) {
        if (!*variable || !depends_on(coordinate, *variable)) continue;
        bool is_steady = false;
        for (int sign = -1; sign <= 1 && bounds.min && bounds.max; sign += 2)
            is_steady |= never_falls(bounds.min, sign, *variable) &&
                         never_falls(bounds.max, sign, *variable);
        if (!is_steady) return true;
    }
    return false;
}

static void add_reach(Planner *planner, Edge *edge, Affine reach) {
    FOR_EACH (other, edge->coordinates) {
        bool is_alike = other->dimension == reach.dimension;
        for (int v = 0; is_alike && v < edge->reader->count; v++)
            is_alike = other->slopes[v] == reach.slopes[v];
        if (!is_alike) continue;
        other->offsets = joined(other->offsets, reach.offsets);
        return;
    }
    PUSH(planner->arena, edge->coordinates, reach);
}

static void add_edge(Planner *planner, Survey *survey, const Access *access) {
    Source *source = source_of(planner, access->array);
    Edge *edge = NEW(planner->arena, Edge);
    *edge = (Edge){.reader = survey->sweep, .source = source};
    const Definition *definition = survey->sweep->definition;
    unsigned varying_rvars = 0;
    for (int v = definition->array->rank; v < survey->sweep->count; v++)
        if (!is_const(interval_extent(definition->domain[v - definition->array->rank])))
            varying_rvars |= 1U << v;
    Span box[MAX_DIMENSIONS];
    for (int d = 0; d < source->rank; d++) {
        box[d] = (Span){INFINITY, -INFINITY};
        FOR_EACH (coordinate, access->coordinates[d]) {
            add_reach(planner, edge, reach_of(planner, survey, *coordinate, d));
            if (survey->is_wild || rewrite(planner->binder, *coordinate) != *coordinate ||
                (varying_rvars && variables_in(definition, *coordinate) & varying_rvars))
                edge->varying |= 1U << d;
            bool is_wavering = oscillates(survey, *coordinate);
            edge->oscillating |= (unsigned)is_wavering << d;
            edge->bounding += is_wavering                       ? 2 * BOUNDING
                              : (*coordinate)->flags & HAS_HINT ? BOUNDING
                                                                : 0;
            box[d] = joined(box[d], span_of(planner, &survey->everywhere, *coordinate));
            widen_utmost(source, &survey->utmost, d, *coordinate);
        }
    }
    widen_box(planner->arena, &source->region, box, source->rank);
    PUSH(planner->arena, survey->sweep->edges, edge);
    PUSH(planner->arena, source->readers, edge);
}

static Expr tile_bound(Planner *planner, Survey *survey, int v) {
    Graph *graph = planner->lw->graph;
    Interval anywhere = between(index_constant(graph, INT32_MIN), index_constant(graph, INT32_MAX));
    Expr bound = new_loop_variable(graph, "tile", 1, anywhere);
    substitution_add(&survey->to_centre, bound,
                     index_constant(graph, (int64_t)survey->centre[v].min));
    return bound;
}

static void add_edges(Planner *planner, Sweep *sweep) {
    const Definition *definition = sweep->definition;
    Survey survey = {.sweep = sweep, .to_centre = substitution_new()};
    Interval tile[MAX_VARIABLES];
    for (int v = 0; v < sweep->count; v++) {
        double middle = floor((sweep->whole[v].min + sweep->whole[v].max) / 2);
        survey.centre[v] = (Span){middle, middle};
        survey.trackers[v] = tracker_new(planner->arena, definition->variables.items[v], true);
        tile[v].min = tile_bound(planner, &survey, v);
        tile[v] = between(tile[v].min, tile_bound(planner, &survey, v));
    }
    survey.everywhere = scope_over(planner, definition, sweep->whole);
    survey.utmost = utmost_scope(planner, sweep);
    survey.in_a_tile = scope_of(definition, tile);
    survey.at_a_point = scope_new(PLACEHOLDER_DEPTH + 1);
    FOR_EACH (access, definition->reads)
        if (access->array != definition->array) add_edge(planner, &survey, access);
}

void find_footprints(Planner *planner) {
    for (int i = planner->func_count - 1; i >= 0; i--) {
        Source *source = &planner->sources[i];
        SweepList earlier = source->sweeps;
        source->sweeps.count = 0;
        // Inlining may have simplified away every call of it, or kept one that storing did not.
        source->keeps_loops |= !source->is_stored && source->readers.count > 0;
        source->is_stored = source->buffer || source->readers.count > 0;
        if (!source->is_stored) continue;
        add_sweeps(planner, source);
        for (int stage = 0; stage < source->sweeps.count; stage++) {
            Sweep *sweep = source->sweeps.items[stage];
            if (stage < earlier.count) {
                sweep->lanes = earlier.items[stage]->lanes;
                sweep->channels = earlier.items[stage]->channels;
                sweep->planes = earlier.items[stage]->planes;
                sweep->first_step = earlier.items[stage]->first_step;
            }
            add_edges(planner, sweep);
        }
    }
}
