// The figures are reciprocal throughputs that recent x86 and ARM cores roughly share. Only their
// ratios matter.
#include "autosched/costs.h"

#include <stdlib.h>

#include "arith/build.h"
#include "base/stack.h"
#include "lower/definitions/translate.h"
#include "lower/passes.h"

// For each register...
static const double SIMPLE = 0.35, LOAD = 0.5, STORE = 1, SHUFFLE = 0.7, MULTIPLY = 0.5, DIVIDE = 4,
                    CONSTANT_DIVIDE = 1.5, POLYNOMIAL = 12;
// ...and for each lane.
static const double GATHER = 1.3, MASKED_GATHER = 6, LANE_DIVIDE = 6, LIBRARY_CALL = 20;

// On a GPU, where neighbouring work-items share a line of the cache, may do, or cannot.
static const double GPU_LOAD = 1.5, GPU_GATHER = 3, GPU_STRIDED = 12;

// For each row.
static const double ROW_ENDS = 80;

// What does not change along the lanes is lifted out of the loop, but is not free to compile.
static const double LIFTED_SHARE = 1.0 / 128;

// Slopes.

Tracker tracker_new(Arena *arena, Expr variable, bool is_loose) {
    return (Tracker){variable, is_loose, {.arena = arena}};
}

// Loop partitioning leaves only the hinted side of a boundary condition.
static double slope_of_choice(Tracker *tracker, Expr e) {
    Expr first = e->args[e->count - 2], second = e->args[e->count - 1];
    double a = slope_of(tracker, first), b = slope_of(tracker, second);
    if (e->op == OP_SELECT) {
        if (is_likely(first) != is_likely(second)) return is_likely(first) ? a : b;
        if (!tracker->is_loose && slope_of(tracker, e->args[0]) != 0) return NAN;
    }
    if (a == b) return a;
    if (b == 0 && (tracker->is_loose || (first->flags & HAS_HINT))) return a;
    if (a == 0 && (tracker->is_loose || (second->flags & HAS_HINT))) return b;
    return NAN;
}

static double slope_anew(Tracker *tracker, Expr e) {
    if (op_is(e->op, OP_IS_HINT)) return slope_of(tracker, e->args[0]);
    bool is_steady = tracker->is_loose || is_integer(e->type);
    switch (is_steady ? e->op : OP_COUNT) {
    case OP_ADD: return slope_of(tracker, e->args[0]) + slope_of(tracker, e->args[1]);
    case OP_SUB: return slope_of(tracker, e->args[0]) - slope_of(tracker, e->args[1]);
    case OP_MUL:
    case OP_DIV: {
        if (!is_const(e->args[1])) break;
        double factor = bits_to_double(e->type, e->args[1]->payload);
        if (factor == 0) return 0;
        return slope_of(tracker, e->args[0]) * (e->op == OP_MUL ? factor : 1 / factor);
    }
    case OP_MIN:
    case OP_MAX:
    case OP_SELECT: return slope_of_choice(tracker, e);
    case OP_CAST:
    case OP_FLOOR:
    case OP_CEIL:
    case OP_ROUND:
    case OP_TRUNC: return slope_of(tracker, e->args[0]);
    case OP_ELEMENT:
        if (tracker->is_loose) return 0;
        break;
    default: break;
    }
    for (int i = 0; i < e->count; i++)
        if (slope_of(tracker, e->args[i]) != 0) return NAN;
    return 0;
}

double slope_of(Tracker *tracker, Expr e) {
    if (!tracker->variable || !(e->symbols & tracker->variable->symbols)) return 0;
    if (e->count == 0) return e == tracker->variable;
    const double *known = map_get(&tracker->slopes, KEY(e));
    if (known) return *known;
    check_stack();
    double slope = slope_anew(tracker, e);
    map_put(&tracker->slopes, KEY(e), arena_copy(tracker->slopes.arena, &slope, sizeof slope));
    return slope;
}

// Operations.

static int lane_bytes(Expr e) {
    if (is_bool(e->type) && e->count > 0 && e->op != OP_ELEMENT) return lane_bytes(e->args[0]);
    return is_index(e->type) ? 4 : type_bytes(e->type);
}

// How much of a register one lane takes.
static double share_of(const Meter *meter, int bytes) {
    bool is_scalar = !meter->lanes.variable || meter->planner->is_gpu;
    return is_scalar ? 1 : (double)bytes / meter->planner->vector_bytes;
}

static double division_cost(Expr e, double share) {
    Expr divisor = e->args[1];
    if (is_float(e->type)) return DIVIDE * share;
    if (!is_const(divisor)) return divisor->depth == 0 ? 2 * DIVIDE * share : LANE_DIVIDE;
    return share * (divisor->payload & (divisor->payload - 1) ? CONSTANT_DIVIDE : SIMPLE);
}

// A power takes a logarithm, an exponential and, unless it is fast, the bits that they would lose.
static int polynomials_in(Op op) {
    return op == OP_POW ? 3 : op == OP_FAST_POW ? 2 : 1;
}

static double operation_cost(Expr e, double share) {
    if (op_is(e->op, OP_IS_HINT) || e->op == OP_REINTERPRET) return 0;
    if (op_is(e->op, OP_IS_MATH))
        return polynomials_in(e->op) * (e->type.bits == 64 ? LIBRARY_CALL : POLYNOMIAL * share);
    switch (e->op) {
    case OP_DIV:
    case OP_MOD: return division_cost(e, share);
    case OP_SQRT: return DIVIDE * share;
    case OP_MUL:
    case OP_FMA: return MULTIPLY * share;
    case OP_CAST: return is_index(e->type) ? 0 : SHUFFLE * share;
    default: return SIMPLE * share;
    }
}

// Accesses.

int dimension_along_lanes(Meter *meter, Expr element) {
    int found = NONE;
    for (int d = 0; d < element->count - 1; d++) {
        double slope = slope_of(&meter->lanes, element->args[1 + d]);
        if (isnan(slope) || (slope != 0 && found != NONE)) return NONE;
        if (slope != 0) found = d;
    }
    return found;
}

// Whether it reads a channel that the loops choose, so that its neighbours are loaded for nothing.
static bool picks_a_channel(const Source *source, Expr element, int along) {
    for (int d = 0; source->buffer && d < source->rank; d++)
        if (d != along && llabs(source->buffer->dimensions[d].stride) == 1)
            return element->args[1 + d]->depth > 0;
    return false;
}

// In elements, from one lane's to the next's. NAN if they are unevenly spaced.
static double step_along_lanes(Meter *meter, Expr element, int innermost) {
    if (slope_of(&meter->lanes, element) == 0) return 0;
    const Source *source = source_read_by(meter->planner, element);
    int d = dimension_along_lanes(meter, element);
    if (d == NONE) return NAN;
    if (!source->buffer && innermost != NONE && d != innermost) return INFINITY;
    double step = slope_of(&meter->lanes, element->args[1 + d]);
    return source->buffer ? step * (double)source->buffer->dimensions[d].stride : step;
}

double access_cost(Meter *meter, Expr element, int innermost) {
    const Planner *planner = meter->planner;
    const Source *source = source_read_by(planner, element);
    double share = share_of(meter, type_bytes(element->type));
    double step = step_along_lanes(meter, element, innermost);
    if (planner->is_gpu)
        return isnan(step) ? GPU_GATHER : fabs(step) > WARP ? GPU_STRIDED : GPU_LOAD;
    double gather = element->type.bits < 32 ? 1.5 * GATHER : GATHER;
    FOR_EACH (condition, meter->sweep->definition->conditions)
        if (slope_of(&meter->lanes, *condition) != 0) gather = MASKED_GATHER;
    if (step == 1 || step == 0) return LOAD * share;
    if (isnan(step) || fabs(step) >= SQUARE) return gather;
    double cost = fmax(fabs(step), 1) * (LOAD + SHUFFLE) * share;
    return picks_a_channel(source, element, dimension_along_lanes(meter, element))
               ? cost
               : cost / 2 + LOAD * share;
}

// Bodies.

Meter *meter_new(Planner *planner, Sweep *sweep, int lanes) {
    Expr variable = lanes == NONE ? NULL : sweep->definition->variables.items[lanes];
    Meter *meter = NEW(planner->arena, Meter);
    *meter = (Meter){planner,
                     sweep,
                     tracker_new(planner->arena, variable, false),
                     {.arena = planner->arena},
                     volume_of(sweep->whole, sweep->count),
                     lanes == NONE ? 1 : extent_of(sweep->whole[lanes]),
                     .narrowest = 8,
                     .widest = 1,
                     .period = 1,
                     .accumulates = accumulates(sweep)};
    return meter;
}

static void note_period(Meter *meter, Expr e) {
    if ((e->op != OP_DIV && e->op != OP_MOD) || !is_index(e->type) || !is_const(e->args[1])) return;
    double period = (double)value_of(e->args[1]) / fabs(slope_of(&meter->lanes, e->args[0]));
    if (period <= SQUARE && period > meter->period && period == power_of_two_below(period))
        meter->period = (int)period;
}

// A boundary condition makes gathers of the vectors at each end of a row.
static double border_cost(Meter *meter, Expr element) {
    int d = dimension_along_lanes(meter, element);
    if (d == NONE || !(element->args[1 + d]->flags & HAS_HINT) || meter->planner->is_gpu) return 0;
    // Partial results along the lanes take one row between them.
    if (meter->sweep->bound && meter->row_length <= 128) return 0;
    return fmin(ROW_ENDS / meter->row_length, GATHER);
}

static double node_cost(Meter *meter, Expr e) {
    double slope = slope_of(&meter->lanes, e);
    int bytes = (int)greater(lane_bytes(e), e->op == OP_CAST ? lane_bytes(e->args[0]) : 1);
    if (meter->lanes.variable && slope == 0) {
        double cost = e->op == OP_ELEMENT ? LOAD : operation_cost(e, 1);
        if (is_index(e->type) && !(e->flags & READS_MEMORY)) return 0;
        meter->lifted += cost;
        return cost * (meter->sweep->bound ? share_of(meter, 1) : LIFTED_SHARE);
    }
    note_period(meter, e);
    if (e->op == OP_ELEMENT) {
        meter->narrowest = (int)lesser(meter->narrowest, bytes);
        const Source *source = source_read_by(meter->planner, e);
        if (meter->accumulates && source == meter->sweep->source) return 0;
        meter->gathers += meter->lanes.variable && dimension_along_lanes(meter, e) == NONE;
        return access_cost(meter, e, meter->minds_grain ? source->grain : source->innermost) +
               border_cost(meter, e);
    }
    if (is_index(e->type) && !isnan(slope)) return 0;
    meter->widest = (int)greater(meter->widest, bytes);
    return operation_cost(e, share_of(meter, bytes));
}

void measure(Meter *meter, Trial *trial, Expr e) {
    const Trial *seen = map_get(&meter->seen, KEY(e));
    if (e->count == 0 || (e->depth == 0 && !(e->flags & READS_MEMORY))) return;
    if (seen && (seen == trial || seen->is_kept)) return;
    check_stack();
    map_put(&meter->seen, KEY(e), trial);
    bool is_boundary = e->op == OP_SELECT && is_likely(e->args[1]) != is_likely(e->args[2]);
    double before = trial->cost;
    for (int i = 0; i < e->count; i++) {
        measure(meter, trial, e->args[i]);
        if (is_boundary && !is_likely(e->args[i])) trial->cost = before;
        before = trial->cost;
    }
    double cost = is_boundary ? 0 : node_cost(meter, e);
    trial->cost += cost;
    trial->size += !is_index(e->type);
    if (e->op == OP_ELEMENT) PUSH(meter->planner->arena, trial->uses, (Use){meter->sweep, e, cost});
}

static void measure_copy(Meter *meter, Trial *trial, Rewriter *copier) {
    const Definition *definition = meter->sweep->definition;
    Expr coordinates[MAX_DIMENSIONS];
    for (int d = 0; d < definition->coordinates.count; d++)
        measure(meter, trial, coordinates[d] = rewrite(copier, definition->coordinates.items[d]));
    FOR_EACH (condition, definition->conditions)
        measure(meter, trial, rewrite(copier, *condition));
    for (int slot = 0; slot < definition->values.count; slot++) {
        // An extern stage has other values than its Func does.
        Expr element =
            element_at(definition->array, slot % definition->array->handles.count, coordinates);
        measure(meter, trial, rewrite(copier, definition->values.items[slot]));
        if (!meter->accumulates) trial->cost += access_cost(meter, element, NONE) * STORE / LOAD;
        meter->narrowest = (int)lesser(meter->narrowest, type_bytes(element->type));
    }
}

Expr first_of_copies(const Sweep *sweep, int v, int count) {
    Expr variable = sweep->definition->variables.items[v];
    if (count == 1) return variable;
    if (count == extent_of(sweep->whole[v]))
        return int_like(variable, (int64_t)sweep->whole[v].min);
    // An output usually starts at 0, so the rows of a block each have their parity.
    if (!sweep->source->buffer) return variable;
    return times(divide(variable, int_like(variable, count)), count);
}

Trial *measure_body(Meter *meter, const int *copies) {
    const Sweep *sweep = meter->sweep;
    Trial *trial = NEW(meter->planner->arena, Trial);
    int total = 1;
    for (int v = 0; copies && v < sweep->count; v++)
        total *= copies[v];
    for (int copy = 0; copy < total; copy++) {
        Substitution copier = substitution_new();
        for (int v = 0, rest = copy; copies && v < sweep->count; rest /= copies[v++]) {
            if (copies[v] == 1) continue;
            substitution_add(&copier, sweep->definition->variables.items[v],
                             plus(first_of_copies(sweep, v, copies[v]), rest % copies[v]));
        }
        measure_copy(meter, trial, &copier.rewriter);
    }
    meter->blocks /= total;
    return trial;
}

double point_cost(Planner *planner, Sweep *sweep, int lanes) {
    Meter *meter = meter_new(planner, sweep, lanes);
    // A sum reads many points for each of its own, so turning it costs less than turning those.
    meter->minds_grain = meter->accumulates;
    double cost = measure_body(meter, NULL)->cost;
    if (lanes == NONE || planner->is_gpu) return cost;
    double width = planner->vector_bytes / 4.0, extent = extent_of(sweep->whole[lanes]);
    return cost * width * ceil(extent / width) / extent;
}

// Memory.

double traffic_rate(const Planner *planner, double bytes) {
    static const struct {
        double bytes, rate;
    } levels[] = {{24 << 10, 0},    {48 << 10, 0.005}, {256 << 10, 0.008},
                  {2 << 20, 0.035}, {8 << 20, 0.07},   {32 << 20, 0.3}};
    if (planner->is_gpu) return (bytes < 32 << 20 ? 1.5 : 3) * knob(planner, KNOB_FUSING);
    bytes /= knob(planner, KNOB_CACHE);
    // Cores share the way to main memory.
    double crowding = fmax(1, planner->request->threads / 4.0) * knob(planner, KNOB_FUSING);
    double rate = 0;
    for (int i = 1; i < COUNT_OF(levels) && bytes > levels[i - 1].bytes; i++) {
        double way = log(bytes / levels[i - 1].bytes) / log(levels[i].bytes / levels[i - 1].bytes);
        double rise = levels[i].rate - levels[i - 1].rate;
        rate += fmin(way, 1) * rise * (i == COUNT_OF(levels) - 1 ? crowding : 1);
    }
    return rate;
}

double trip_cost(const Planner *planner, const Source *source) {
    double bytes = bytes_in(source, source->region);
    return bytes * traffic_rate(planner, 2 * bytes);
}
