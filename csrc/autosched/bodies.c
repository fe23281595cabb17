// Shaping each stage's innermost loop: how wide its vectors are, and what is unrolled in it.
//
// Something is unrolled if the copies, simplified together, cost clearly less than they do apart:
// channels that share a pixel's loads or decide a select, rows that share a stencil's taps.
#include <stdlib.h>

#include "arith/build.h"
#include "autosched/costs.h"
#include "base/stack.h"
#include "lower/passes.h"

enum { LARGEST_BODY = 3000, SMALL_BODY = 48, TINY_BODY = 6, SHORT_REDUCTION = 64 };

static double stride_along(const Sweep *sweep, int v) {
    const Source *source = sweep->source;
    for (int d = 0; d < source->rank; d++)
        if (depends_on(sweep->definition->coordinates.items[d],
                       sweep->definition->variables.items[v]))
            return source->buffer ? fabs((double)source->buffer->dimensions[d].stride) : d;
    return INFINITY;
}

int order_variables(const Sweep *sweep, int *order) {
    double strides[MAX_VARIABLES];
    int count = 0;
    for (int v = 0; v < sweep->count; v++) {
        if (!has_bit(sweep->parallel, v)) continue;
        strides[v] = v == sweep->lanes ? -1 : stride_along(sweep, v);
        int at = count++;
        for (; at > 0 && strides[order[at - 1]] > strides[v]; at--)
            order[at] = order[at - 1];
        order[at] = v;
    }
    return count;
}

// The long variable after the columns' one. Rows that share what they read come first.
static int row_variable(const Sweep *sweep) {
    int order[MAX_VARIABLES], count = order_variables(sweep, order), found = NONE;
    for (int i = 0, columns = column_variable(sweep); i < count; i++) {
        double extent = extent_of(sweep->whole[order[i]]);
        if (order[i] == columns || order[i] == sweep->channels ||
            is_short_variable(sweep, order[i]))
            continue;
        if (found == NONE || extent > 8 * extent_of(sweep->whole[found])) found = order[i];
    }
    return found;
}

static int copies_in(const Sweep *sweep) {
    int copies = 1;
    for (int v = 0; v < sweep->count; v++)
        copies *= sweep->block[v];
    return copies;
}

// The cost of a point if `v` is unrolled too.
static double cost_unrolling(Planner *planner, Sweep *sweep, int v, int count) {
    sweep->block[v] = count;
    double cost = measure_body(meter_new(planner, sweep, sweep->lanes), sweep->block)->cost;
    cost /= copies_in(sweep);
    sweep->block[v] = 1;
    return cost;
}

// A short row has too few sums to pay for the loop over their steps.
static bool has_few_sums(const Planner *planner, const Sweep *sweep) {
    return !planner->is_gpu && sweep->source->is_pointwise && accumulates(sweep) &&
           sweep->reducing == INSIDE_BLOCK && sweep->lanes != NONE && sweep->channels == NONE &&
           extent_of(sweep->whole[sweep->lanes]) * sweep->source->bytes <
               8 * planner->machine->vector_bytes;
}

static void unroll_channels(Planner *planner, Sweep *sweep) {
    for (int v = 0; v < sweep->count; v++) {
        double extent = extent_of(sweep->whole[v]), copies = copies_in(sweep) * extent;
        if (!has_bit(sweep->parallel, v) || is_vectorized(sweep, v) || extent == 1) continue;
        if (v != sweep->planes &&
            (extent > CHANNELS || copies > MOST_COPIES || sweep->size * extent > LARGEST_BODY))
            continue;
        double cost = cost_unrolling(planner, sweep, v, (int)extent);
        bool interleaves = sweep->source->buffer
                               ? stride_along(sweep, v) == 1
                               : planner->is_gpu && v == sweep->source->layout.innermost;
        bool is_needed = interleaves || v == sweep->planes || has_few_sums(planner, sweep);
        if (!is_needed && cost > 0.9 * sweep->cost) continue;
        sweep->block[v] = (int)extent;
        sweep->cost = cost;
    }
}

static int period_of_rows(Planner *planner, Sweep *sweep) {
    if (!sweep->source->buffer) return 1;
    Meter *down = meter_new(planner, sweep, sweep->rows);
    measure_body(down, NULL);
    return down->period;
}

// The rows that are left over at the end cost a first definition little, and an update much.
static void choose_jam(Planner *planner, Sweep *sweep) {
    int turn = turn_of(planner, sweep->source, KNOB_ROWS), size = sweep->size * copies_in(sweep);
    sweep->jam = 1;
    sweep->jam_share = 1;
    if (sweep->rows == NONE || sweep->lanes == NONE || sweep->is_product || turn < 0 ||
        2 * size > LARGEST_BODY)
        return;
    bool is_update = sweep->definition->stage->index > 0;
    // A large result would lose its streaming stores, which take one row at a time.
    bool is_streamed = 2 * bytes_in(sweep->source, sweep->source->region) > STREAMED_TRAFFIC;
    int most = is_update || 4 * size > LARGEST_BODY / 4 ? 2 : 4;
    double rows = extent_of(sweep->whole[sweep->rows]);
    for (int jam = 2; jam <= most && jam <= rows; jam *= 2) {
        double cost = cost_unrolling(planner, sweep, sweep->rows, jam) * jam * ceil(rows / jam);
        cost += rows * code_cost(planner, (jam - 1) * sweep->bulk * copies_in(sweep)) /
                volume_of(sweep->whole, sweep->count);
        double needed = is_update || is_streamed ? 0.8 : jam == 2 ? 0.95 : 0.9 * sweep->jam_share;
        if (cost >= needed * sweep->cost * rows) break;
        sweep->jam = jam;
        sweep->jam_share = cost / (sweep->cost * rows);
    }
    if (turn > 0) sweep->jam = 1 << turn;
    if (sweep->jam > 1) sweep->row_period = period_of_rows(planner, sweep);
}

// Whether the steps pick planes of the source, and do not move within them.
static bool has_plane_for_each_step(const Edge *edge) {
    const Sweep *sweep = edge->reader;
    bool has_planes = false;
    FOR_EACH (reach, edge->coordinates) {
        unsigned moving = 0;
        for (int v = 0; v < sweep->count; v++)
            moving |= (unsigned)(reach->slopes[v] != 0) << v;
        if ((moving & sweep->ordered) && (moving & sweep->parallel)) return false;
        has_planes |= (moving & sweep->ordered) != 0;
    }
    return has_planes;
}

bool has_producer_for_each_step(const Sweep *sweep) {
    FOR_EACH (edge, sweep->edges)
        if (!(*edge)->source->buffer && (*edge)->source->readers.count == 1 &&
            sweep->lanes != NONE && moves_with(*edge, sweep->lanes) &&
            has_plane_for_each_step(*edge))
            return true;
    return false;
}

static Reducing choose_reducing(const Sweep *sweep) {
    if (sweep->lanes == NONE || sweep->is_product || !sweep->ordered) return INSIDE_BLOCK;
    if (has_producer_for_each_step(sweep) && accumulates(sweep)) return AROUND_TILE;
    if (!accumulates(sweep)) return AROUND_ROW;
    // A long reduction that moves away from the lanes' own line would walk down columns.
    bool walks_away = false;
    FOR_EACH (edge, sweep->edges) {
        Span *point = variables_for(scratch_arena(), sweep, sweep->source->region);
        for (int v = 0; v < sweep->count; v++)
            if (has_bit(sweep->parallel, v)) point[v].max = point[v].min;
        Span *box = footprint_of(scratch_arena(), *edge, point);
        FOR_EACH (reach, (*edge)->coordinates)
            if (reach->slopes[sweep->lanes] != 0) box[reach->dimension].max = -INFINITY;
        walks_away |= moves_with(*edge, sweep->lanes) &&
                      volume_of(box, (*edge)->source->rank) > SHORT_REDUCTION;
    }
    return walks_away && extent_of(sweep->whole[sweep->lanes]) > 128 ? AROUND_ROW : INSIDE_BLOCK;
}

// Pixels to a vector, so that their channels fill a few registers.
static int packed_width(const Planner *planner, const Sweep *sweep, const Meter *meter) {
    double bytes = meter->channel_count * fmax(meter->widest, meter->narrowest);
    double registers = planner->machine->registers / (sweep->size > SMALL_BODY ? 2.5 : 2.0);
    double pixels = registers * planner->machine->vector_bytes / bytes;
    int most = meter->gathers > 0 ? MOST_GATHERED_LANES : MOST_PLANNED_LANES;
    return power_of_two_below(fmax(fmin(pixels, most / meter->channel_count), 2) *
                              knob(planner, sweep->source, KNOB_WIDTH));
}

// Whether narrower vectors would save more at the ends of a row than they cost in between.
static bool has_dear_border(const Sweep *sweep, const Meter *meter, int width) {
    double lanes = meter->narrowest < 4 ? width / 4.0 : width; // Narrow ones are loaded in windows.
    double each_step = 1 + sweep->size * SIMPLE / 4;
    // Partial results along the lanes would need several passes over each row.
    if (accumulates(sweep) && meter->row_length <= MOST_PLANNED_LANES &&
        volume_along(sweep, sweep->ordered) > 4 * SHORT_REDUCTION)
        return false;
    return !has_slivers(meter) && lanes * meter->borders * BORDER_GATHER > each_step / width;
}

// How many registers' worth of points keep the processor busy along the body's longest chain.
static int registers_to_overlap(const Planner *planner, const Sweep *sweep, int bytes) {
    double issuing = sweep->cost * planner->machine->vector_bytes / bytes;
    double chains = longest_chain(planner, sweep, NULL) / fmax(issuing, IN_FLIGHT);
    return power_of_two_below(fmin(1.5 * chains, 4));
}

static void choose_width(const Planner *planner, Sweep *sweep, const Meter *meter) {
    if (sweep->channels != NONE) {
        sweep->width = sweep->register_width = packed_width(planner, sweep, meter);
        return;
    }
    int bytes = planner->machine->vector_bytes,
        widest = (int)greater(meter->widest, meter->narrowest);
    int width = (int)lesser(bytes / meter->narrowest, 4 * bytes / widest);
    int registers = width * widest / bytes * copies_in(sweep) * sweep->source->array->handles.count;
    sweep->register_width = (int)lesser(width, bytes / greater(meter->narrowest, widest / 2));
    // Sums and scans wait for each other unless there are several; short bodies have the loop to
    // pay for.
    if (accumulates(sweep) && sweep->reducing == INSIDE_BLOCK)
        width *= power_of_two_below((sweep->size <= TINY_BODY ? 8.0 : 6.0) / registers);
    else if (scans(LAST(sweep->source->sweeps)) && registers == 1 && sweep->size <= SMALL_BODY)
        width *= 4;
    else if ((registers == 1 && sweep->size <= SMALL_BODY) ||
             (sweep->period > 1 && width * widest <= 2 * bytes &&
              width * meter->narrowest <= bytes))
        width *= 2;
    if (!sweep->ordered && copies_in(sweep) == 1 && sweep->jam == 1)
        width = (int)greater(width, registers_to_overlap(planner, sweep, widest) * bytes / widest);
    while (width > greater(bytes / widest, 4) && has_dear_border(sweep, meter, width))
        width /= 2;
    sweep->register_width = (int)lesser(sweep->register_width, width);
    // Wider vectors would only spill.
    if (sweep->size > LARGEST_BODY / 4 || (meter->gathers >= 4 && sweep->period == 1))
        width = sweep->register_width = bytes / (int)lesser(widest, greater(meter->narrowest, 4));
    width = power_of_two_below(
        fmin(width * knob(planner, sweep->source, KNOB_WIDTH), MOST_PLANNED_LANES));
    sweep->register_width =
        (int)lesser(sweep->register_width, power_of_two_below(meter->row_length));
    sweep->width = sweep->lanes == NONE ? 1 : width;
}

// Each step of a scan or a sum waits for the last. With few lanes or none, rows take turns.
static void interleave_rows(Sweep *sweep) {
    enum { ROWS = 4 };
    bool has_few_lanes = sweep->lanes != NONE && sweep->channels == NONE && scans(sweep) &&
                         extent_of(sweep->whole[sweep->lanes]) <= MOST_CHANNELS;
    int v = sweep->lanes == NONE ? column_variable(sweep) : has_few_lanes ? sweep->rows : NONE;
    if (v == NONE || sweep->wait == 0 || sweep->size > SMALL_BODY ||
        extent_of(sweep->whole[v]) < (scans(sweep) ? 2 : 16) * ROWS ||
        volume_along(sweep, sweep->ordered) < 64)
        return;
    bool mostly_waits = sweep->wait > MULTIPLY_WAIT && sweep->size <= TINY_BODY;
    sweep->block[v] = accumulates(sweep) && mostly_waits ? 2 * ROWS : ROWS;
    sweep->jam = 1;
}

// With its RVars unrolled, the rows of a short sum share their loads. So a block of sums is better
// a few rows of a few vectors than one row of many.
static void stack_rows(Planner *planner, Sweep *sweep) {
    enum { FEWEST_STEPS = 9 }; // With fewer, memory is what takes the time.
    const Source *source = sweep->source;
    int rows = (int)lesser(sweep->width / sweep->register_width, 4);
    double steps = volume_along(sweep, sweep->ordered);
    if (!source->is_pointwise || !accumulates(sweep) || sweep->reducing != INSIDE_BLOCK ||
        sweep->rows == NONE || sweep->channels != NONE || rows < 2 || copies_in(sweep) > 1 ||
        steps < FEWEST_STEPS || steps * sweep->size > UNROLLED_SIZE ||
        turn_of(planner, source, KNOB_ROWS) < 0)
        return;
    for (int v = source->rank; v < sweep->count; v++)
        if (!is_const(interval_extent(sweep->definition->domain[v - source->rank]))) return;
    for (int v = source->rank; v < sweep->count; v++)
        sweep->block[v] = (int)extent_of(sweep->whole[v]);
    double apart = cost_unrolling(planner, sweep, sweep->rows, 1);
    double together = cost_unrolling(planner, sweep, sweep->rows, rows);
    for (int v = source->rank; v < sweep->count; v++)
        sweep->block[v] = 1;
    if (together > 0.82 * apart) return;
    sweep->block[sweep->rows] = rows;
    // Many rows can push each other out of a cache before the other half of a line is read.
    double line = fmin((double)CACHE_LINE_BYTES / source->bytes, 2 * sweep->register_width);
    sweep->width = (int)greater(sweep->width / rows, power_of_two_below(line));
    sweep->cost *= together / apart;
    sweep->is_stacked = true;
}

// Sums fill all the registers but those that one step's operands need.
static void block_product(Planner *planner, Sweep *sweep) {
    int width =
        planner->machine->vector_bytes / type_bytes(sweep->definition->values.items[0]->type);
    int sums = planner->machine->registers * 3 / 4 / sweep->source->array->handles.count;
    // One for the other operand, and one for a product that is not fused with its sum.
    int spare = target_has(planner->request->target, FEATURE_FAST_MATH) ? 1 : 2;
    double columns = extent_of(sweep->whole[sweep->lanes]), least = INFINITY;
    for (int vectors = 1; vectors <= 4 && vectors <= greater(sums, 1); vectors++) {
        int rows =
            (int)lesser(lesser(sums / vectors, 12), (int64_t)extent_of(sweep->whole[sweep->rows]));
        if (rows < 1 || (vectors > 1 && vectors * width > columns)) continue;
        if (rows * vectors + vectors + spare > planner->machine->registers) rows--;
        double waste = ceil(columns / (vectors * width)) * vectors * width / columns;
        double cost = waste * (1 + 0.5 / vectors + 0.5 / rows);
        if (cost >= least) continue;
        least = cost;
        sweep->block[sweep->lanes] = vectors;
        sweep->block[sweep->rows] = rows;
    }
    sweep->width = sweep->register_width = width;
    sweep->cost = sweep->cost / 3;
}

bool lives_in_registers(const Source *source) {
    if (!source->is_pointwise || source->keeps_loops) return false;
    const Sweep *last = LAST(source->sweeps);
    return source->role == ROLE_TRANSPOSE || (last->is_product && last->ordered);
}

// Makes a step of `sweep` cover what a step of `model` does of the Func that `edge` leads to.
static void adopt_block(Sweep *sweep, const Edge *edge, const Sweep *model) {
    FOR_EACH (reach, edge->coordinates)
        for (int v = 0; v < sweep->count; v++) {
            if (reach->slopes[v] == 0) continue;
            int d = reach->dimension,
                points = model->block[d] * (d == model->lanes ? model->width : 1);
            if (v == sweep->lanes) {
                sweep->width = d == model->lanes ? model->width : power_of_two_below(points);
                sweep->block[v] = points / sweep->width;
            } else if (points > 1) {
                sweep->block[v] = points;
                if (!is_short_variable(sweep, v)) sweep->rows = v;
            }
        }
    sweep->register_width =
        model->is_stacked ? (int)lesser(sweep->width, model->register_width) : sweep->width;
    sweep->is_product = model->is_product;
    sweep->rolled_cost += 2;
    sweep->jam = 1;
}

// Channels that share a sum's loads can stay in registers only if its reader takes them together.
static void adopt_channels(Sweep *sweep, const Edge *edge, const Sweep *sum) {
    FOR_EACH (reach, edge->coordinates)
        for (int v = 0; v < sweep->count; v++)
            if (reach->slopes[v] != 0 && is_short_variable(sweep, v) && !is_vectorized(sweep, v) &&
                sweep->block[v] == 1 &&
                copies_in(sweep) * sum->block[reach->dimension] <= MOST_COPIES)
                sweep->block[v] = sum->block[reach->dimension];
}

static void suit_producers(Sweep *sweep) {
    FOR_EACH (edge, sweep->edges) {
        const Source *source = (*edge)->source;
        if (!source->is_stored || !source->is_pointwise) continue;
        const Sweep *last = LAST(source->sweeps);
        if (accumulates(last) && !last->is_product)
            sweep->period = (int)greater(sweep->period, last->period);
        if (lives_in_registers(source) || (last->is_stacked && sweep->channels == NONE)) {
            adopt_block(sweep, *edge, last);
            return;
        }
        if (!accumulates(last) || last->reducing != INSIDE_BLOCK || sweep->lanes == NONE ||
            (sweep->channels == NONE) != (last->channels == NONE))
            continue;
        sweep->width = last->width;
        sweep->register_width = (int)lesser(sweep->register_width, sweep->width);
        adopt_channels(sweep, *edge, last);
    }
}

// What kernel_shapes.c needs to know. In a volume, a work-item's layers may share their taps.
static void describe_item(Planner *planner, Sweep *sweep, const Meter *meter) {
    sweep->row_period = period_of_rows(planner, sweep);
    sweep->is_narrow = greater(meter->widest, meter->narrowest) <= 2;
    sweep->gathers = meter->gathers > 0;
    Scope scope = scope_over(planner, sweep->definition, sweep->whole);
    FOR_EACH (condition, sweep->definition->conditions)
        sweep->ends_short |=
            !((*condition)->flags & READS_MEMORY) && span_of(planner, &scope, *condition).min < 1;
    for (int v = 0; v < sweep->count && !sweep->ordered && sweep->layers == NONE; v++)
        if (v != sweep->lanes && v != sweep->rows && extent_of(sweep->whole[v]) >= 4 * SQUARE &&
            cost_unrolling(planner, sweep, v, 2) < 0.9 * sweep->cost)
            sweep->layers = v;
}

// Scratch memory is made large enough for a tail, but the caller's is not.
static bool may_overrun(const Planner *planner, const Sweep *sweep) {
    const Source *source = sweep->source;
    if (planner->is_gpu || source->buffer || source->is_pinned || sweep->lanes == NONE ||
        sweep->lanes >= source->rank || scatters(sweep))
        return false;
    FOR_EACH (edge, sweep->edges)
        if ((*edge)->source->buffer && moves_with(*edge, sweep->lanes))
            return !has_bit(source->exposed | source->tabular, sweep->lanes);
    return true;
}

static void shape_body(Planner *planner, Sweep *sweep) {
    const Source *source = sweep->source;
    for (int v = 0; v < sweep->count; v++)
        sweep->block[v] = 1;
    Meter *meter = meter_new(planner, sweep, sweep->lanes);
    const Trial *body = measure_body(meter, NULL);
    sweep->cost = sweep->rolled_cost = body->cost;
    sweep->scalar_cost = point_cost(planner, sweep, NONE);
    sweep->size = body->size;
    sweep->bulk = body->bulk;
    sweep->period = meter->period;
    sweep->rounds_up = may_overrun(planner, sweep);
    sweep->has_narrow_access = meter->narrowest < 4;
    sweep->needs_slivers = MOST_PLANNED_LANES * meter->borders * BORDER_GATHER > body->cost;
    sweep->layers = NONE;
    sweep->row_cost = sweep->ordered ? 0 : STALLING * meter->lifted;
    if (sweep->ordered && !scatters(sweep))
        sweep->wait = longest_chain(planner, sweep, source) * exposed_share(sweep);
    int rows = product_in(planner, sweep).rows;
    sweep->is_product = source->is_pointwise && rows != NONE;
    sweep->rows = sweep->is_product ? rows : row_variable(sweep);
    sweep->reducing = planner->is_gpu ? INSIDE_BLOCK : choose_reducing(sweep);
    if (!sweep->is_product) unroll_channels(planner, sweep);
    if (planner->is_gpu) {
        describe_item(planner, sweep, meter);
        return;
    }
    choose_jam(planner, sweep);
    sweep->cost *= 1 + sweep->size * copies_in(sweep) * sweep->jam / SPILLING_NODES;
    interleave_rows(sweep);
    choose_width(planner, sweep, meter);
    (sweep->is_product ? block_product : stack_rows)(planner, sweep);
    if (source->role == ROLE_TRANSPOSE && source->layout.innermost != source->lanes) {
        sweep->width = sweep->register_width = sweep->block[source->layout.innermost] = SQUARE;
        sweep->jam = 1;
    } else if (!sweep->ordered) {
        suit_producers(sweep);
    }
}

// A Func whose sums are in registers must touch them in the same way in every stage.
static void match_stages(Source *source) {
    const Sweep *last = LAST(source->sweeps);
    if (!source->is_pointwise || !accumulates(last) || last->reducing != INSIDE_BLOCK) return;
    Sweep *first = source->sweeps.items[0];
    if (first->lanes != last->lanes || first->channels != last->channels) return;
    first->width = last->width;
    for (int d = 0; d < source->rank; d++)
        first->block[d] = last->block[d];
}

void shape_bodies(Planner *planner) {
    for (Source *source = planner->sources; source < planner->sources + planner->func_count;
         source++) {
        take_step();
        if (!source->is_stored) continue;
        FOR_EACH (sweep, source->sweeps)
            shape_body(planner, *sweep);
        match_stages(source);
    }
}
