// Where computing more of a Func than its uses do would cost more than the extra points.
//
//   g[x] = image[x]                              rounded up, g reads past the image, through clamps
//   g[x] = clamp(x, 0, 999);  f[x] = h[g[x]]     stored, g could be anything, so all of h is needed
//   g[x] = require(x < 9, ...)                   the extra points would be seen
#include "arith/build.h"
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

// Whether the coordinate stays within what there is, however far the variables range.
static bool is_confined(Planner *planner, Scope *everywhere, const Source *source, int d,
                        Expr coordinate) {
    Span span = span_of(planner, everywhere, coordinate);
    if (source->array->func) return extent_of(span) < 1 << 20;
    HlcDimension given = source->buffer->dimensions[d];
    return span.min >= given.min && span.max < (double)given.min + given.extent;
}

static bool has_constant_bounds(Scope *everywhere, Expr coordinate) {
    Interval bounds = interval_of(everywhere, coordinate);
    return bounds.min && bounds.max && is_const(bounds.min) && is_const(bounds.max);
}

static void add_access(Planner *planner, Source *self, const Definition *definition,
                       const Access *access, Scope *everywhere) {
    const Source *source = source_of(planner, access->array);
    self->has_effect |= source->has_effect;
    for (int d = 0; d < source->rank; d++) {
        FOR_EACH (coordinate, access->coordinates[d]) {
            unsigned mask = variables_in(definition, *coordinate) & ((1U << self->rank) - 1);
            everywhere->spare_cases = MOST_CASES;
            if (source->array->func ? has_bit(source->tabular, d)
                                    : has_constant_bounds(everywhere, *coordinate))
                self->tabular |= mask;
            if (source->array->func && !has_bit(source->exposed, d)) continue;
            if (mask && !is_confined(planner, everywhere, source, d, *coordinate))
                self->exposed |= mask;
        }
    }
}

static void add_accesses(Planner *planner, Source *source) {
    for (int d = 0; d < source->rank; d++) {
        const DimensionSchedule *schedule = &source->array->func->dimensions[d];
        if (source->buffer || schedule->min || schedule->extent) source->exposed |= 1U << d;
    }
    FOR_EACH (definition, source->array->definitions) {
        // In a chain of lookups, each coordinate contains all those before it.
        Scope everywhere = scope_new(PLACEHOLDER_DEPTH);
        FOR_EACH (access, (*definition)->reads)
            if (access->array != source->array)
                add_access(planner, source, *definition, access, &everywhere);
        FOR_EACH (value, (*definition)->values)
            source->has_effect |= ((*value)->flags & HAS_EFFECT) != 0;
    }
    planner->has_effects |= source->has_effect;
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

void find_exposure(Planner *planner) {
    Map seen = {.arena = planner->arena};
    for (int i = planner->func_count - 1; i >= 0; i--)
        mark_coordinates(planner, &planner->sources[i], &seen);
    Prober prober = {
        {use_probed_values, {.arena = planner->arena}}, planner, {.arena = planner->arena}};
    for (Source *source = planner->sources; source < planner->sources + planner->func_count;
         source++) {
        add_accesses(planner, source);
        source->is_positional = source->is_positional && source->array->definitions.count == 1 &&
                                !source->is_pinned && follows_position(&prober, source);
    }
}

bool may_be_aligned(const Source *source) {
    return !source->buffer && !source->is_pinned && !source->has_effect &&
           !has_bit(source->exposed | source->tabular, source->lanes) &&
           source->lanes == source->layout.innermost;
}

// One use fills its box if each dimension has variables of its own.
bool may_be_boxed(const Source *source) {
    if (!source->has_effect || source->uses.count == 0) return true;
    const Use *first = source->uses.items;
    unsigned taken = 0;
    for (int d = 1; d <= source->rank; d++) {
        FOR_EACH (use, source->uses)
            if (use->reader != first->reader || use->element->args[d] != first->element->args[d])
                return false;
        unsigned mask = variables_in(first->reader->definition, first->element->args[d]);
        if (mask & taken) return false;
        taken |= mask;
    }
    return true;
}
