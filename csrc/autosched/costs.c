// Counting the cost of a body's expressions, with the coefficients of coefficients.h.
#include "autosched/costs.h"

#include <stdlib.h>

#include "arith/build.h"
#include "base/stack.h"
#include "lower/definitions/translate.h"
#include "lower/passes.h"

// At the two ends of a row, so many lanes fall in vectors that a boundary condition touches.
// Slivers, which a first definition computes as scalars instead, cost as much as fewer.
enum { BORDER_LANES = 24, SLIVER_LANES = 4 };

// Operations.

static int lane_bytes(Expr e) {
    if (is_bool(e->type) && e->count > 0 && e->op != OP_ELEMENT) return lane_bytes(e->args[0]);
    return is_index(e->type) ? 4 : type_bytes(e->type);
}

// How much of an instruction one lane takes. A short row leaves part of a register empty.
static double share_of(const Meter *meter, int bytes) {
    if (!meter->lanes.variable || meter->planner->is_gpu) return 1;
    double usable = power_of_two_below(meter->row_length) * meter->channel_count;
    return fmax((double)bytes / meter->planner->machine->vector_bytes, 1 / usable);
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
    if (op_is_costly(e->op))
        return polynomials_in(e->op) * (e->type.bits == 64 ? 1.5 : 1) * POLYNOMIAL * share;
    switch (e->op) {
    case OP_DIV:
    case OP_MOD: return division_cost(e, share);
    case OP_SQRT: return DIVIDE * share;
    case OP_MINIMUM:
    case OP_MAXIMUM: return 3 * SIMPLE * share;
    case OP_MUL:
    case OP_FMA: return MULTIPLY * share;
    case OP_CAST: return is_index(e->type) ? 0 : SHUFFLE * share;
    default: return SIMPLE * share;
    }
}

// Accesses.

// Whether it reads a channel that the loops choose, so that its neighbours are loaded for nothing.
static bool picks_a_channel(const Source *source, Expr element, int along) {
    for (int d = 0; source->buffer && d < source->rank; d++)
        if (d != along && llabs(source->buffer->dimensions[d].stride) == 1)
            return element->args[1 + d]->depth > 0;
    return false;
}

// In elements. A stride that the code will not know is as bad as an endless one.
static double stride_of(const Meter *meter, const Source *source, Layout layout, int d) {
    const Planner *planner = meter->planner;
    if (source->buffer)
        return planner->is_gpu || source->known.dimensions[d].has_stride
                   ? (double)source->buffer->dimensions[d].stride
                   : INFINITY;
    int first = layout.packed == NONE ? layout.innermost : layout.packed;
    int second = layout.packed == NONE ? first == 0 : layout.innermost;
    if (d == first) return 1;
    if (d != second || !planner->strategy.packs) return INFINITY;
    if (!source->region) return layout.packed == NONE ? INFINITY : meter->channel_count;
    double channels = extent_of(source->region[first]);
    return channels <= MOST_CHANNELS ? channels : INFINITY;
}

// In elements, as the variable advances by 1. NAN if the steps are uneven.
static double step_along(Meter *meter, Tracker *tracker, Expr element, Layout layout, double best) {
    if (slope_of(tracker, element) == 0) return 0;
    const Source *source = source_read_by(meter->planner, element);
    int d = dimension_along(tracker, element);
    if (d == NONE) return NAN;
    bool is_open = !source->buffer && layout.innermost == NONE;
    return slope_of(tracker, element->args[1 + d]) *
           (is_open ? best : stride_of(meter, source, layout, d));
}

// Whether each lane is in another row of memory than the last.
static bool crosses_rows(Meter *meter, Expr element, Layout layout) {
    const Source *source = source_read_by(meter->planner, element);
    if (!source->buffer && layout.innermost == NONE) return false;
    for (int d = 0; d < source->rank; d++)
        if (isinf(stride_of(meter, source, layout, d)) &&
            fabs(slope_of(&meter->trend, rewrite(meter->planner->binder, element->args[1 + d]))) >=
                0.5)
            return true;
    return false;
}

Expr index_in_memory(Expr coordinate) {
    while ((coordinate->op == OP_CAST && is_integer(coordinate->args[0]->type)) ||
           (coordinate->op == OP_MIN && is_const(coordinate->args[1])))
        coordinate = coordinate->args[0];
    return coordinate->op == OP_ELEMENT ? coordinate : NULL;
}

static double gather_cost(Meter *meter, Expr element, Layout layout) {
    FOR_EACH (condition, meter->sweep->definition->conditions)
        if (slope_of(&meter->lanes, *condition) != 0) return MASKED_GATHER;
    double cost = element->type.bits < 32 ? NARROW_GATHER : GATHER;
    for (int d = 1; element->type.bits < 32 && d < element->count; d++)
        if ((element->args[d]->flags & READS_MEMORY) && !index_in_memory(element->args[d]))
            cost = NARROW_GATHER + EXTRACTING;
    return cost + (crosses_rows(meter, element, layout) ? FAR_LANE : 0);
}

// Narrow lanes cross a register's halves only in several steps.
static double shuffle_cost(Expr element) {
    return element->type.bits < 32 ? 2.5 * SHUFFLE : SHUFFLE;
}

static double strided_cost(Meter *meter, Expr element, Layout layout, double step) {
    enum { HALF_A_LINE = 32 };
    double share = share_of(meter, type_bytes(element->type));
    if (step == 1 || step == 0) return LOAD * share;
    bool spans_lines = isfinite(step) && fabs(step) * type_bytes(element->type) >= HALF_A_LINE;
    if (isnan(step) || fabs(step) > MOST_CHANNELS)
        return gather_cost(meter, element, layout) + (spans_lines ? FAR_LANE : 0);
    double cost = fmax(fabs(step), 1) * (LOAD + shuffle_cost(element)) * share;
    const Source *source = source_read_by(meter->planner, element);
    return picks_a_channel(source, element, dimension_along(&meter->lanes, element))
               ? cost
               : cost / 2 + LOAD * share;
}

// A clamp on channels is a constant shuffle, unless a loop that stays rolled moves it.
static bool moves_in_a_loop(const Meter *meter, Expr coordinate) {
    const Definition *definition = meter->sweep->definition;
    for (int v = definition->array->rank; v < definition->variables.count; v++)
        if (depends_on(coordinate, definition->variables.items[v]) &&
            !is_const(interval_extent(definition->domain[v - definition->array->rank])))
            return true;
    return false;
}

// Whether nothing but the packed channel decides which of a pixel's channels it reads, as in
// `f[x, max(c - 1, 0)]`. That is a constant shuffle.
static bool permutes_channels(Meter *meter, Expr element) {
    const Sweep *sweep = meter->sweep;
    int moving = 0;
    for (int d = 1; d < element->count; d++) {
        Expr coordinate = element->args[d];
        if (slope_of(&meter->channels, coordinate) == 0) continue;
        if ((coordinate->flags & READS_MEMORY) ||
            variables_in(sweep->definition, coordinate) != 1U << sweep->channels)
            return false;
        moving++;
    }
    return moving == 1;
}

// What is the same for each channel, or for each pixel, is loaded once.
static double packed_cost(Meter *meter, Expr element, Layout layout) {
    enum { TYPICAL_PIXELS = 4 };
    double share = share_of(meter, type_bytes(element->type));
    double count = meter->channel_count;
    double within = step_along(meter, &meter->channels, element, layout, 1);
    double across = step_along(meter, &meter->lanes, element, layout, within == 0 ? 1 : count);
    if (within == 0) return strided_cost(meter, element, layout, across) / count;
    if (across == 0)
        return strided_cost(meter, element, layout, within) / TYPICAL_PIXELS + SHUFFLE * share;
    if (isnan(within) && across == count && permutes_channels(meter, element))
        return (LOAD + 2 * shuffle_cost(element)) * share;
    double spread = fmax(fabs(across) / count, 1);
    if (!(fabs(within) <= CHANNELS && fabs(across) < CHANNELS * count))
        return gather_cost(meter, element, layout);
    Expr channel = element->args[1 + dimension_along(&meter->channels, element)];
    bool is_clamped = channel->op != OP_SYMBOL && (channel->flags & HAS_HINT);
    if (is_clamped && moves_in_a_loop(meter, channel)) return gather_cost(meter, element, layout);
    if (within == 1 && across == count && !is_clamped) return LOAD * share;
    return spread * (LOAD + 2 * shuffle_cost(element)) * share;
}

static double access_cost(Meter *meter, Expr element, Layout layout) {
    if (meter->channels.variable) return packed_cost(meter, element, layout);
    double step = step_along(meter, &meter->lanes, element, layout, 1);
    if (!meter->planner->is_gpu) return strided_cost(meter, element, layout, step);
    return isnan(step) ? GPU_GATHER : fabs(step) > WARP ? GPU_STRIDED : GPU_LOAD;
}

// Only a few channels are unrolled, and so stored together.
static double store_cost(Meter *meter, Expr element) {
    Layout own = {NONE, NONE};
    bool scatters = !meter->channels.variable && !meter->planner->is_gpu &&
                    fabs(step_along(meter, &meter->lanes, element, own, 1)) > CHANNELS;
    return (scatters ? gather_cost(meter, element, own) : access_cost(meter, element, own)) *
           STORE / LOAD;
}

// Bodies.

Meter *meter_new(Planner *planner, Sweep *sweep, int lanes) {
    Expr variable = lanes == NONE ? NULL : sweep->definition->variables.items[lanes];
    bool is_packed = lanes != NONE && sweep->channels != NONE && sweep->channels != lanes;
    Expr channel = is_packed ? sweep->definition->variables.items[sweep->channels] : NULL;
    Meter *meter = NEW(planner->arena, Meter);
    *meter = (Meter){planner,
                     sweep,
                     tracker_new(planner->arena, variable, false),
                     tracker_new(planner->arena, variable, true),
                     tracker_new(planner->arena, channel, false),
                     is_packed ? extent_of(sweep->whole[sweep->channels]) : 1,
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
    int longest = meter->planner->is_gpu ? SQUARE : 1 << 16;
    if (period <= longest && period > meter->period && period == power_of_two_below(period))
        meter->period = (int)period;
}

// Partial results along the lanes take one row between them, as an RVar steps along it.
static double row_around(const Meter *meter, Expr coordinate) {
    const Sweep *sweep = meter->sweep;
    double row = meter->row_length;
    for (int v = sweep->source->rank; v < sweep->count; v++) {
        Tracker tracker =
            tracker_new(meter->planner->arena, sweep->definition->variables.items[v], false);
        if (fabs(slope_of(&tracker, coordinate)) >= meter->row_length)
            row *= extent_of(sweep->whole[v]);
    }
    return row;
}

bool has_slivers(const Meter *meter) {
    return meter->sweep->definition->stage->index == 0 && meter->period == 1;
}

static double border_share(const Meter *meter, Expr coordinate) {
    if (meter->planner->is_gpu || !meter->lanes.variable) return 0;
    double lanes = meter->channels.variable ? BORDER_LANES / 2 : BORDER_LANES;
    if (has_slivers(meter)) lanes = SLIVER_LANES;
    return fmin(lanes / row_around(meter, coordinate), 1);
}

// A boundary condition makes gathers of the vectors at each end of a row.
static Expr bordered_coordinate(Meter *meter, Expr element) {
    int d = dimension_along(&meter->lanes, element);
    return d != NONE && (element->args[1 + d]->flags & HAS_HINT) ? element->args[1 + d] : NULL;
}

// Sums of coordinates, and their multiples, cost nothing but in the addresses that they become.
static bool is_linear(Expr e) {
    return is_index(e->type) && (e->op == OP_ADD || e->op == OP_SUB || e->op == OP_MUL ||
                                 e->op == OP_SCALE || op_is(e->op, OP_IS_HINT));
}

// What does not change along the lanes is done once for a row, or for each step of a reduction.
static double lifted_cost(Meter *meter, Expr e) {
    enum { LONG_ROW = 128 };
    if (is_linear(e)) return 0;
    double cost = e->op == OP_ELEMENT ? LOAD : operation_cost(e, 1);
    double row = meter->row_length * meter->channel_count;
    if (is_index(e->type) && !(e->flags & READS_MEMORY) &&
        (meter->planner->is_gpu || row > LONG_ROW))
        return 0;
    meter->lifted += cost;
    return cost * (meter->sweep->ordered ? share_of(meter, 1) : 1 / fmin(row, LONG_ROW));
}

double load_cost(Meter *meter, Expr element, Layout layout) {
    Expr bordered = bordered_coordinate(meter, element);
    double cost = access_cost(meter, element, layout);
    if (!bordered) return cost;
    bool is_scattered = bordered->op == OP_SELECT && element->type.bits < 32;
    return cost + border_share(meter, bordered) * (is_scattered ? WRAPPED_GATHER : BORDER_GATHER);
}

static double element_cost(Meter *meter, Expr e) {
    const Source *source = source_read_by(meter->planner, e);
    meter->narrowest = (int)lesser(meter->narrowest, lane_bytes(e));
    if (meter->accumulates && source == meter->sweep->source) return 0;
    meter->gathers += meter->lanes.variable && dimension_along(&meter->lanes, e) == NONE;
    Expr bordered = bordered_coordinate(meter, e);
    if (bordered) meter->borders += 1 / row_around(meter, bordered);
    if (!meter->assumes_input_axis) return load_cost(meter, e, source->layout);
    int packed = dimension_along(&meter->channels, e);
    return load_cost(meter, e,
                     (Layout){source->input_axis, packed == source->input_axis ? NONE : packed});
}

// What a pixel's channels share is spread over their lanes where it meets what they do not. A `mux`
// then keeps one lane in a few.
static double spreading_cost(Meter *meter, Expr e, int bytes) {
    if (slope_of(&meter->channels, e) == 0) return 0;
    bool is_mux = e->op == OP_SELECT && slope_of(&meter->channels, e->args[0]) != 0;
    int spread = 0;
    for (int i = 0; i < e->count; i++)
        spread +=
            slope_of(&meter->channels, e->args[i]) == 0 && slope_of(&meter->lanes, e->args[i]) != 0;
    return spread * (is_mux ? 2 : 1) * SHUFFLE * share_of(meter, bytes);
}

static double node_cost(Meter *meter, Expr e) {
    double slope = slope_of(&meter->lanes, e), within = slope_of(&meter->channels, e);
    if (meter->lanes.variable && slope == 0 && (within == 0 || !meter->sweep->ordered))
        return lifted_cost(meter, e);
    note_period(meter, e);
    if (e->op == OP_ELEMENT) return element_cost(meter, e);
    bool is_steady = meter->lanes.variable ? !isnan(slope) : is_linear(e) || (e->flags & HAS_HINT);
    if (is_index(e->type) && is_steady) return 0;
    int bytes = (int)greater(lane_bytes(e), e->op == OP_CAST ? lane_bytes(e->args[0]) : 1);
    meter->widest = (int)greater(meter->widest, bytes);
    bool is_shared = within == 0 && (e->flags & READS_MEMORY);
    return operation_cost(e, share_of(meter, bytes)) / (is_shared ? meter->channel_count : 1) +
           spreading_cost(meter, e, bytes);
}

// Lanes that are loaded one by one, in the border if nowhere else, take much more code.
static int bulk_of(Meter *meter, Expr e, double cost) {
    enum { WIDE_BULK = 6, NARROW_BULK = 25, SHUFFLED_BULK = 15, POLYNOMIAL_BULK = 30 };
    int bulk = op_is_costly(e->op) ? POLYNOMIAL_BULK * polynomials_in(e->op) : !is_linear(e);
    if (e->op == OP_ELEMENT && slope_of(&meter->lanes, e) != 0 &&
        (bordered_coordinate(meter, e) || dimension_along(&meter->lanes, e) == NONE))
        bulk = e->type.bits < 32 && !meter->planner->is_gpu ? NARROW_BULK : WIDE_BULK;
    if (!meter->channels.variable) return bulk;
    bool is_shuffled = e->op == OP_ELEMENT && cost > 2 * LOAD * share_of(meter, lane_bytes(e));
    return 3 * (int)greater(bulk, is_shuffled ? SHUFFLED_BULK : 0);
}

// Whether it is a boundary condition that loop partitioning will take out of the interior.
static bool is_partitioned(Meter *meter, Expr e) {
    if (e->op != OP_SELECT || is_likely(e->args[1]) == is_likely(e->args[2])) return false;
    if (e->args[0]->flags & READS_MEMORY) return false;
    Expr usual = e->args[is_likely(e->args[1]) ? 1 : 2];
    return !is_index(e->type) || !isnan(slope_of(&meter->lanes, usual));
}

// Rows near the top and the bottom are border from end to end, unless only a coordinate is chosen.
static double border_rows_cost(Meter *meter, Expr choice) {
    const Sweep *sweep = meter->sweep;
    unsigned variables = variables_in(sweep->definition, choice->args[0]);
    if (meter->planner->is_gpu || !meter->lanes.variable || is_index(choice->type)) return 0;
    double share = 0, rows = variables & sweep->ordered ? 4 : 2;
    for (int v = 0; v < sweep->count; v++)
        if (has_bit(variables & sweep->parallel, v) &&
            sweep->definition->variables.items[v] != meter->lanes.variable)
            share += rows / extent_of(sweep->whole[v]);
    return fmin(share, 1) * BORDER_GATHER;
}

void measure(Meter *meter, Trial *trial, Expr e) {
    const Trial *seen = map_get(&meter->seen, KEY(e));
    if (e->count == 0 || (e->depth == 0 && !(e->flags & READS_MEMORY))) return;
    if (seen && (seen == trial || seen->is_kept)) return;
    take_step();
    map_put(&meter->seen, KEY(e), trial);
    bool is_boundary = is_partitioned(meter, e);
    for (int i = 0; i < e->count; i++) {
        double before = trial->cost;
        measure(meter, trial, e->args[i]);
        if (is_boundary && !is_likely(e->args[i]))
            trial->cost = before + (trial->cost - before) * border_share(meter, e);
    }
    double cost = is_boundary ? border_rows_cost(meter, e) : node_cost(meter, e);
    trial->cost += cost;
    trial->size += !is_index(e->type);
    trial->bulk += bulk_of(meter, e, cost);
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
        if (!meter->accumulates) trial->cost += store_cost(meter, element);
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
    // A sum reads many points for each of its own, so transposing it costs less than transposing
    // those.
    meter->assumes_input_axis = meter->accumulates;
    double cost = measure_body(meter, NULL)->cost;
    if (lanes == NONE || planner->is_gpu) return cost;
    double extent = extent_of(sweep->whole[lanes]), row = extent * meter->channel_count;
    double width = fmin(planner->machine->vector_bytes / 4.0, power_of_two_below(extent));
    return cost * width * ceil(extent / width) / extent + (sweep->ordered ? 0 : ROW / 2 / row);
}

double code_cost(const Planner *planner, double nodes) {
    return nodes * (planner->is_gpu ? GPU_CODE : CODE);
}

// Memory.

double traffic_rate(const Planner *planner, double bytes) {
    double fusing = knob(planner, NULL, KNOB_FUSING);
    if (planner->is_gpu) return (bytes < 32 << 20 ? GPU_CACHE_BYTE : GPU_MEMORY_BYTE) * fusing;
    const Machine *machine = planner->machine;
    const struct {
        double bytes, rate;
    } levels[] = {{0.75 * machine->l1, 0},
                  {1.5 * machine->l1, L1_BYTE},
                  {0.5 * machine->l2, L2_BYTE},
                  {fmin(4.0 * machine->l2, 0.2 * machine->l3), L3_BYTE},
                  {0.25 * machine->l3, FULL_L3_BYTE},
                  {machine->l3, MEMORY_BYTE}};
    bytes /= knob(planner, NULL, KNOB_CACHE);
    double crowding = fmax(1, machine->threads / MEMORY_THREADS) * fusing;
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
