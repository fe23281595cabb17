// Asking for Funcs to be added, where no arrangement of the given ones is fast.
//
//   A reduction with too few results to share among threads    rfactor, by strips
//   A reduction along the dense dimension of its input         rfactor, by lanes
//   A matrix-like product                                      copies of its panels, and of its
//   sums
//
// inlining.c asks for the wrappers that transpose.
#include <stdlib.h>

#include "autosched/costs.h"

// Cycles of work that are worth a second thread, and steps that are worth a product's set-up.
enum { WORTH_SHARING = 100000, LONG_REDUCTION = 16 };

static int func_or_none(const Planner *planner, const Source *source) {
    return source->index < planner->func_count ? source->index : NONE;
}

void wrap_source(Planner *planner, const Source *source, Role role, bool is_twice) {
    int func = func_or_none(planner, source);
    Rewrite rewrite = {REWRITE_WRAP, func,
                       func == NONE ? source->index - planner->func_count : NONE, role,
                       .is_twice = is_twice};
    FOR_EACH (earlier, planner->plan.rewrites)
        if (earlier->kind == REWRITE_WRAP && earlier->func == func &&
            earlier->image == rewrite.image)
            return;
    PUSH(planner->arena, planner->plan.rewrites, rewrite);
}

double volume_along(const Sweep *sweep, unsigned variables) {
    double volume = 1;
    for (int v = 0; v < sweep->count; v++)
        if (has_bit(variables, v)) volume *= extent_of(sweep->whole[v]);
    return volume;
}

static unsigned variables_of(const Sweep *sweep, const Access *access) {
    unsigned mask = 0;
    for (int v = 0; v < sweep->count; v++) {
        Expr variable = sweep->definition->variables.items[v];
        for (int d = 0; variable && d < access->array->rank; d++)
            FOR_EACH (coordinate, access->coordinates[d])
                if (depends_on(*coordinate, variable)) mask |= 1U << v;
    }
    return mask;
}

bool accumulates(const Sweep *sweep) {
    for (int d = 0; d < sweep->source->rank; d++)
        for (int v = 0; v < sweep->count; v++)
            if (has_bit(sweep->bound, v) && depends_on(sweep->definition->coordinates.items[d],
                                                       sweep->definition->variables.items[v]))
                return false;
    return sweep->bound != 0;
}

// One operand is the same for all of a block's rows, and another for all of its lanes.
const Array *panel_of(const Sweep *sweep, int *rows) {
    if (sweep->lanes == NONE || !accumulates(sweep) ||
        volume_along(sweep, sweep->bound) < LONG_REDUCTION)
        return NULL;
    const Definition *definition = sweep->definition;
    FOR_EACH (panel, definition->reads) {
        unsigned across = variables_of(sweep, panel);
        if (panel->array == definition->array || !has_bit(across, sweep->lanes) ||
            !(across & sweep->bound))
            continue;
        FOR_EACH (other, definition->reads) {
            unsigned down = variables_of(sweep, other);
            if (has_bit(down, sweep->lanes) || !(down & sweep->bound)) continue;
            for (*rows = 0; *rows < sweep->source->rank; ++*rows)
                if (has_bit(down & ~across, *rows) && extent_of(sweep->whole[*rows]) > CHANNELS)
                    return panel->array;
        }
    }
    return NULL;
}

static bool is_read_only_by(const Planner *planner, const Array *array, const Sweep *sweep) {
    for (int i = 0; i < planner->func_count; i++)
        FOR_EACH (definition, planner->sources[i].array->definitions)
            FOR_EACH (access, (*definition)->reads)
                if (access->array == array && *definition != sweep->definition &&
                    (*definition)->array != array)
                    return false;
    return true;
}

// Sums stay in registers only if they are computed a block at a time, inside a consumer.
static void prepare_product(Planner *planner, const Sweep *sweep, const Array *operand) {
    Source *source = sweep->source;
    Source *panel = source_of(planner, operand);
    if (source->buffer) {
        if (!sweep->freedom.starts_at_zero && !sweep->freedom.may_regroup) return;
        PUSH(planner->arena, planner->plan.rewrites,
             (Rewrite){REWRITE_FACTOR, source->index, NONE,
                       .stage = sweep->definition->stage->index});
    } else if (!source->is_pointwise) {
        wrap_source(planner, source, ROLE_BUFFER, false);
    }
    if (planner->is_gpu || !is_read_only_by(planner, operand, sweep)) return;
    panel->role = ROLE_PANEL;
    wrap_source(planner, panel, ROLE_PANEL, false);
}

static int lanes_to_factor(Planner *planner, Sweep *sweep) {
    int first = sweep->source->rank;
    if (!sweep->freedom.may_reorder || !accumulates(sweep) || !has_bit(sweep->bound, first))
        return 0;
    double extent = extent_of(sweep->whole[first]);
    if (planner->is_gpu) {
        bool is_long = extent >= 128 && volume_along(sweep, sweep->bound) >= 512;
        double results = volume_along(sweep, sweep->loose);
        return !is_long || results >= 1 << 17 ? 0 : results >= 1 << 12 ? 32 : 128;
    }
    // Several vectors, so that each need not wait for the last sum.
    int vector = planner->vector_bytes / type_bytes(sweep->definition->values.items[0]->type);
    int lanes = (int)lesser(4L * vector, power_of_two_below(extent / 4));
    bool pays = point_cost(planner, sweep, first) < 0.7 * point_cost(planner, sweep, sweep->lanes);
    return lanes >= 4 && pays ? lanes : 0;
}

static void choose_strips(Planner *planner, Sweep *sweep, Rewrite *rewrite) {
    double results = volume_along(sweep, sweep->loose), steps = volume_along(sweep, sweep->bound);
    double wanted =
        planner->is_gpu ? (accumulates(sweep) ? 1 << 15 : 256) : 8.0 * planner->request->threads;
    double tasks = sweep->lanes == NONE || planner->is_gpu ? results : results / 64;
    if (planner->is_gpu) tasks *= fmax(rewrite->lanes, 1);
    if (planner->request->round > 0 || tasks >= wanted / 2 || results * steps < WORTH_SHARING)
        return;
    int v = sweep->count - 1;
    while (v > sweep->source->rank && sweep->freedom.may_reorder &&
           extent_of(sweep->whole[v]) <= CHANNELS)
        v--;
    // Each strip has a copy of the result to clear and to merge.
    double size = volume_of(sweep->source->region, sweep->source->rank);
    double extent = extent_of(sweep->whole[v]);
    if (v == sweep->source->rank && rewrite->lanes) extent /= rewrite->lanes;
    double strips = fmin(fmin(wanted / fmax(tasks, 1), extent), results * steps / (16 * size));
    if (strips < 2 || !has_bit(sweep->bound, v)) return;
    rewrite->strip_axis = v - sweep->source->rank;
    rewrite->strip = power_of_two_below(extent / strips);
}

void consider_rewrites(Planner *planner, Source *source) {
    if (source->is_left || planner->has_effects || planner->snapshot->calls_out) return;
    FOR_EACH (item, source->sweeps) {
        Sweep *sweep = *item;
        int rows;
        const Array *panel = panel_of(sweep, &rows);
        if (panel) prepare_product(planner, sweep, panel);
        if (panel || !sweep->bound || !sweep->freedom.may_regroup) continue;
        if (sweep->freedom.independent || source->rank + 2 > MAX_DIMENSIONS) continue;
        Rewrite rewrite = {REWRITE_FACTOR, source->index, NONE,
                           .stage = sweep->definition->stage->index,
                           .lanes = lanes_to_factor(planner, sweep)};
        choose_strips(planner, sweep, &rewrite);
        if (rewrite.lanes || rewrite.strip) PUSH(planner->arena, planner->plan.rewrites, rewrite);
    }
}
