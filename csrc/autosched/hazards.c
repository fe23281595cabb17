// Where storing a Func would change which calls are valid.
//
// Inlined, a Func needs only the input that its uses do. Stored, it is computed over a box around
// them, and what is known of its values is what holds everywhere. That differs in three cases:
//
//   g[a, b] = image[a - b];  f[x] = g[x, x]      the box has corners that f never reads
//   g[x] = (a[x], b[x]);  f[x] = g[x][0] + g[x + 9][1]   stored, g reads both over the whole box
//   g[x] = clamp(x, 0, 999);  f[x] = image[g[x]]   stored, g could be anything up to 999
#include "arith/build.h"
#include "arith/linear.h"
#include "autosched/costs.h"
#include "lower/definitions/translate.h"
#include "lower/passes.h"

// Any range of the variables will do for comparing with no limit at all, if it is not tiny.
enum { PROBE = 64 };

unsigned variables_in(const Definition *definition, Expr e) {
    unsigned mask = 0;
    for (int v = 0; v < definition->variables.count; v++)
        if (definition->variables.items[v] && depends_on(e, definition->variables.items[v]))
            mask |= 1U << v;
    return mask;
}

static bool has_several(unsigned mask) {
    return (mask & (mask - 1)) != 0;
}

// Whether the coordinate stays within what there is, however far the variables range.
static bool is_confined(Planner *planner, const Source *source, int d, Expr coordinate) {
    Scope everywhere = scope_new(PLACEHOLDER_DEPTH);
    Span span = span_of(planner, &everywhere, coordinate);
    if (source->array->func) return extent_of(span) < 1 << 20;
    HlcDimension given = source->buffer->dimensions[d];
    return span.min >= given.min && span.max < (double)given.min + given.extent;
}

static bool has_constant_bounds(Expr coordinate) {
    Scope everywhere = scope_new(PLACEHOLDER_DEPTH);
    Interval bounds = interval_of(&everywhere, coordinate);
    return bounds.min && bounds.max && is_const(bounds.min) && is_const(bounds.max);
}

// Interval analysis loses more on a larger box if the variable occurs twice.
static bool is_steady(Tracker *tracker, Expr coordinate) {
    Linear sum = linear_of(coordinate);
    int occurrences = 0;
    for (int i = 0; i < sum.count; i++)
        occurrences += depends_on(sum.items[i].atom, tracker->variable);
    return occurrences <= 1 && !isnan(slope_of(tracker, coordinate));
}

static void add_access(Planner *planner, Source *self, const Definition *definition,
                       const Access *access, Tracker *trackers) {
    const Source *source = source_of(planner, access->array);
    unsigned pure = (1U << self->rank) - 1;
    for (int d = 0; d < source->rank; d++) {
        FOR_EACH (coordinate, access->coordinates[d]) {
            unsigned mask = variables_in(definition, *coordinate) & pure;
            if (source->array->func ? has_bit(source->tabular, d)
                                    : has_constant_bounds(*coordinate))
                self->tabular |= mask;
            if (source->array->func && !has_bit(source->exposed, d)) continue;
            if (!mask || is_confined(planner, source, d, *coordinate)) continue;
            bool is_erratic = has_bit(source->erratic, d);
            for (int v = 0; v < self->rank; v++)
                is_erratic |= has_bit(mask, v) && !is_steady(&trackers[v], *coordinate);
            self->exposed |= mask;
            if (is_erratic) self->erratic |= mask;
            if (is_erratic || has_several(mask) || has_bit(source->tangled, d))
                self->tangled |= mask;
        }
    }
}

static void find_exposure(Planner *planner, Source *source) {
    for (int d = 0; d < source->rank; d++) {
        const DimensionSchedule *schedule = &source->array->func->dimensions[d];
        if (source->buffer || schedule->min || schedule->extent) source->exposed |= 1U << d;
    }
    FOR_EACH (item, source->array->definitions) {
        const Definition *definition = *item;
        Tracker trackers[MAX_DIMENSIONS];
        for (int d = 0; d < source->rank; d++)
            trackers[d] = tracker_new(planner->arena, definition->variables.items[d], true);
        FOR_EACH (access, definition->reads)
            if (access->array != source->array)
                add_access(planner, source, definition, access, trackers);
        // A requirement must not be tested at a point that nobody asked for.
        FOR_EACH (value, definition->values)
            if ((*value)->flags & HAS_EFFECT) {
                source->exposed = source->tangled = source->erratic = (1U << source->rank) - 1;
                planner->has_effects = true;
            }
    }
}

// Values.

typedef struct Prober {
    Rewriter rewriter;
    Planner *planner;
    Map values; // For a positional Func's handle: a stand-in with the bounds that probing gave.
} Prober;

static Expr use_probed_values(Rewriter *rewriter, Expr e) {
    const Prober *self = (Prober *)rewriter;
    if (!(e->flags & READS_MEMORY)) return e;
    if (e->op != OP_ELEMENT) return rewrite_operands(rewriter, e);
    const Interval *bounds = map_get(&self->values, KEY(e->args[0]));
    return bounds ? clamp(e, cast(e->type, bounds->min), cast(e->type, bounds->max)) : e;
}

// Whether narrowing the variables narrows the bounds on its values.
static bool follows_position(Prober *prober, const Source *source) {
    Planner *planner = prober->planner;
    const Definition *definition = source->array->definitions.items[0];
    Span near[MAX_DIMENSIONS];
    for (int d = 0; d < source->rank; d++)
        near[d] = (Span){1, PROBE};
    Scope probe = scope_over(planner, definition, near), everywhere = scope_new(PLACEHOLDER_DEPTH);
    bool follows = false;
    for (int slot = 0; slot < definition->values.count; slot++) {
        Expr value = rewrite(planner->binder, definition->values.items[slot]);
        Interval wide = interval_of(&everywhere, value);
        Interval narrow = interval_of(&probe, rewrite(&prober->rewriter, value));
        if (is_bool(value->type) || !narrow.min || !narrow.max) continue;
        if (narrow.min == wide.min && narrow.max == wide.max) continue;
        map_put(&prober->values, KEY(source->array->handles.items[slot]),
                arena_copy(planner->arena, &narrow, sizeof narrow));
        follows = true;
    }
    return follows;
}

static bool mark_as_coordinate(Expr e, void *data) {
    if (e->op == OP_ELEMENT) source_read_by(data, e)->is_positional = true;
    return e->op != OP_ELEMENT && (e->flags & READS_MEMORY);
}

static void mark_coordinates(Planner *planner, const Source *source, Map *seen) {
    FOR_EACH (item, source->array->definitions) {
        const Definition *definition = *item;
        FOR_EACH (coordinate, definition->coordinates)
            visit_nodes(*coordinate, seen, mark_as_coordinate, planner);
        FOR_EACH (access, definition->reads)
            for (int d = 0; d < access->array->rank; d++)
                FOR_EACH (coordinate, access->coordinates[d])
                    visit_nodes(*coordinate, seen, mark_as_coordinate, planner);
        if (!source->is_positional || source->array->definitions.count > 1) continue;
        FOR_EACH (value, definition->values)
            visit_nodes(*value, seen, mark_as_coordinate, planner);
    }
}

void find_hazards(Planner *planner) {
    Map seen = {.arena = planner->arena};
    for (int i = planner->func_count - 1; i >= 0; i--)
        mark_coordinates(planner, &planner->sources[i], &seen);
    Prober prober = {
        {use_probed_values, {.arena = planner->arena}}, planner, {.arena = planner->arena}};
    for (Source *source = planner->sources; source < planner->sources + planner->func_count;
         source++) {
        find_exposure(planner, source);
        source->is_positional = source->is_positional && source->array->definitions.count == 1 &&
                                !source->is_pinned && follows_position(&prober, source);
    }
}

bool may_be_aligned(const Source *source) {
    return !source->buffer && !source->is_pinned &&
           !has_bit(source->exposed | source->tabular, source->lanes) &&
           source->lanes == source->innermost;
}

// The uses reach the box's corners if each tangled dimension has variables of its own, and they
// differ along only one.
bool may_be_boxed(const Source *source) {
    if (source->is_read_unevenly && source->sweeps.count == 1) return false;
    if (!source->tangled || source->uses.count == 0) return true;
    const Use *first = source->uses.items;
    unsigned taken = 0, varied = 0;
    for (int d = 0; d < source->rank; d++) {
        if (!has_bit(source->tangled, d)) continue;
        unsigned mask = 0;
        FOR_EACH (use, source->uses) {
            Expr coordinate = use->element->args[1 + d];
            if (use->reader != first->reader) return false;
            if (coordinate != first->element->args[1 + d]) varied |= 1U << d;
            mask |= variables_in(first->reader->definition, coordinate);
        }
        if (mask & taken) return false;
        taken |= mask;
    }
    return !has_several(varied) && !(varied & source->erratic);
}
