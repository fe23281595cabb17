// Choosing the lanes of a stored Func, and the order of its dimensions in memory.
//
// Its readers have theirs already, and would like to find it dense along their own lanes. Its
// inputs are dense along some dimension, its input axis, and whatever is computed across that must
// be transposed or gathered somewhere.
#include <stdlib.h>

#include "arith/build.h"
#include "autosched/costs.h"

// The variable of `sweep` that runs along dimension `d` of its Func and may be vectorized.
static int variable_along(Planner *planner, const Sweep *sweep, int d, int fewest) {
    for (int v = 0; d != NONE && v < sweep->count; v++) {
        if (!has_bit(sweep->parallel, v) || extent_of(sweep->whole[v]) < fewest) continue;
        Tracker tracker = tracker_new(planner->arena, sweep->definition->variables.items[v], false);
        if (fabs(slope_of(&tracker, sweep->definition->coordinates.items[d])) > 0) return v;
    }
    return NONE;
}

static void give_lanes(Planner *planner, Sweep *sweep, int d, int packed) {
    sweep->channels = packed != NONE && has_bit(sweep->parallel, packed) ? packed : NONE;
    sweep->lanes = variable_along(planner, sweep, d, sweep->channels == NONE ? CHANNELS + 1 : 2);
    if (sweep->lanes != NONE) return;
    sweep->lanes = variable_along(planner, sweep, packed, CHANNELS);
    sweep->channels = NONE;
}

// Gives each sweep its lanes, for a Func that is vectorized along `d`, and returns the whole cost.
static double try_lanes(Planner *planner, Source *source, int d, int packed) {
    double total = 0;
    source->layout = (Layout){d, packed};
    FOR_EACH (item, source->sweeps) {
        Sweep *sweep = *item;
        double waiting = WAITING * exposed_share(sweep);
        give_lanes(planner, sweep, d, packed);
        double cost = point_cost(planner, sweep, sweep->lanes);
        if (sweep->lanes != NONE && sweep->definition->stage->index > 0 && !planner->is_gpu) {
            double scalar = point_cost(planner, sweep, NONE);
            // Lanes across the input axis would also keep its rows from being taken one at a time.
            if (scalar + (accumulates(sweep) && d == source->input_axis ? waiting : 0) < cost) {
                sweep->lanes = sweep->channels = NONE;
                cost = scalar;
            }
        }
        if (sweep->lanes == NONE && sweep->ordered) cost += waiting;
        total += cost * volume_of(sweep->whole, sweep->count);
    }
    source->layout = (Layout){NONE, NONE};
    return total;
}

static double loading_cost(const Source *source, Layout layout) {
    double total = 0;
    FOR_EACH (use, source->uses) {
        Meter *meter = use->reader->meter;
        bool is_lifted = meter->lanes.variable && slope_of(&meter->lanes, use->element) == 0;
        total += meter->blocks * (is_lifted ? use->cost : load_cost(meter, use->element, layout));
    }
    return total;
}

// The dimension that most of its readers' lanes run along, or NONE.
static int wanted_dimension(const Source *source) {
    double votes[MAX_DIMENSIONS] = {0};
    int best = NONE;
    FOR_EACH (use, source->uses) {
        int d = dimension_along(&use->reader->meter->lanes, use->element);
        if (d == NONE || extent_of(source->region[d]) <= CHANNELS) continue;
        votes[d] += use->reader->meter->blocks;
        if (best == NONE || votes[d] > votes[best]) best = d;
    }
    return best;
}

int densest_dimension(const Source *source) {
    const HlcDimension *dimensions = source->buffer->dimensions;
    int best = NONE;
    for (int d = 0; d < source->rank; d++) {
        if (d == source->layout.packed) continue;
        bool is_denser =
            best == NONE || llabs(dimensions[d].stride) < llabs(dimensions[best].stride);
        bool both_long =
            best != NONE && lesser(dimensions[d].extent, dimensions[best].extent) > CHANNELS;
        if (both_long ? is_denser : best == NONE || dimensions[d].extent > dimensions[best].extent)
            best = d;
    }
    return best;
}

static bool may_transpose(const Planner *planner, const Source *source, int from, int to) {
    return !planner->is_gpu && from != to && from != NONE && to != NONE &&
           extent_of(source->region[from]) >= 4 * SQUARE &&
           extent_of(source->region[to]) >= 4 * SQUARE;
}

// How far along an input axis one step of the variable goes, or INFINITY if it goes nowhere.
static double step_along_axis(Tracker *tracker, const Access *access, int input_axis) {
    Expr coordinate = access->coordinates[input_axis].items[0];
    if (!tracker->variable || !depends_on(coordinate, tracker->variable)) return INFINITY;
    double slope = fabs(slope_of(tracker, coordinate));
    return slope > 0 ? fmax(slope, 2) : MOST_CHANNELS;
}

// The dimension that leads most finely along the dense axis of the largest image behind it.
static void find_input_axis(Planner *planner, Source *source) {
    enum { MUCH_LARGER = 4 };
    source->input_axis = NONE;
    if (!source->array->func && source->buffer) {
        source->input_axis = densest_dimension(source);
        source->input_size = 1;
        for (int d = 0; d < source->rank; d++)
            source->input_size *= source->buffer->dimensions[d].extent;
    }
    double finest = INFINITY;
    for (int d = 0; source->array->func && d < source->rank; d++)
        FOR_EACH (definition, source->array->definitions) {
            Tracker tracker = tracker_new(planner->arena, (*definition)->variables.items[d], true);
            FOR_EACH (access, (*definition)->reads) {
                const Source *read = source_of(planner, access->array);
                if (read == source || read->input_axis == NONE) continue;
                double step = step_along_axis(&tracker, access, read->input_axis);
                bool is_larger = read->input_size > MUCH_LARGER * source->input_size;
                bool is_smaller = MUCH_LARGER * read->input_size < source->input_size;
                if (isinf(step) || is_smaller || (step >= finest && !is_larger)) continue;
                finest = step;
                source->input_axis = d;
                source->input_size = read->input_size;
            }
        }
}

// A buffer's channels, if they fill the space between its pixels.
static int channels_of(const Source *source) {
    for (int d = 0; d < source->rank; d++)
        for (int other = 0; source->known.dimensions[d].has_extent && other < source->rank; other++)
            if (other != d && source->known.dimensions[other].has_stride &&
                source->known.dimensions[other].stride == source->known.dimensions[d].extent)
                return d;
    return NONE;
}

void find_input_axes(Planner *planner) {
    // Images first, since a Func's input axis comes from what it reads.
    for (int i = 0; i < planner->source_count; i++) {
        Source *source = &planner->sources[(planner->func_count + i) % planner->source_count];
        if (source->buffer && planner->strategy.packs) source->layout.packed = channels_of(source);
        find_input_axis(planner, source);
    }
}

// A GPU gives each line of a scan to a work-item, so neighbouring lines must lie side by side.
static int across_scans(Planner *planner, const Source *source, int usual) {
    const Sweep *last = LAST(source->sweeps);
    if (!scans(last) || variable_along(planner, last, usual, CHANNELS + 1) != NONE) return usual;
    for (int d = 0; d < source->rank; d++)
        if (is_pure_in(source, d) && extent_of(source->region[d]) >= WARP) return d;
    return usual;
}

static bool is_short(const Source *source, int d) {
    return extent_of(source->region[d]) <= MOST_CHANNELS;
}

// Whether threads would scatter into the same lines of the cache, if that dimension were dense.
static bool shares_lines(const Planner *planner, const Source *source, int dense) {
    const Sweep *last = LAST(source->sweeps);
    if (planner->is_gpu || source->buffer || source->is_pinned || !scatters(last) ||
        !has_bit(last->parallel, dense))
        return false;
    return volume_along(last, last->parallel & ~(1U << dense)) < planner->machine->threads;
}

// Channels are packed wherever that costs no more, so that producers can follow suit.
static Storing best_packing(Planner *planner, Source *source, int lanes) {
    double own = try_lanes(planner, source, lanes, NONE);
    Storing best = {own + loading_cost(source, (Layout){lanes, NONE}), lanes, NONE, false};
    if (!planner->strategy.packs || source->is_pinned || lanes == NONE) return best;
    double margin = knob(planner, source, KNOB_PACKING);
    for (int d = 0; d < source->rank; d++) {
        if (d == lanes || !is_short(source, d) || extent_of(source->region[d]) < 2 ||
            !is_pure_in(source, d) || shares_lines(planner, source, d))
            continue;
        double cost =
            try_lanes(planner, source, lanes, d) + loading_cost(source, (Layout){lanes, d});
        if (cost > margin * best.cost) continue;
        best = (Storing){cost, lanes, d, false};
        margin = 1;
    }
    return best;
}

static int usual_lanes(Planner *planner, const Source *source, int wanted) {
    if (source->is_pinned && source->rank > 0 && !source->buffer) return 0;
    bool follows_inputs = planner->strategy.follows_inputs || source->role == ROLE_KERNEL;
    if (follows_inputs && !source->buffer && source->input_axis != NONE &&
        extent_of(source->region[source->input_axis]) > CHANNELS)
        return source->input_axis;
    int usual = wanted != NONE               ? wanted
                : source->input_axis != NONE ? source->input_axis
                : source->rank               ? 0
                                             : NONE;
    return planner->is_gpu && !source->buffer ? across_scans(planner, source, usual) : usual;
}

// What a tuner asks for instead of the model's choice.
static int tuned_lanes(const Planner *planner, const Source *source, int lanes) {
    for (int turn = turn_of(planner, source, KNOB_LANES), tries = 0;
         turn != 0 && lanes != NONE && tries < FURTHEST_TURN * source->rank; tries++) {
        lanes = (lanes + source->rank + (turn > 0 ? 1 : -1)) % source->rank;
        if (extent_of(source->region[lanes]) > CHANNELS) turn -= turn > 0 ? 1 : -1;
    }
    return lanes;
}

static Storing storing_along(Planner *planner, Source *source, int d, int wanted) {
    double transposing = TRANSPOSING * volume_of(source->region, source->rank);
    Storing storing = best_packing(planner, source, d);
    if (planner->may_rewrite && !source->buffer && may_transpose(planner, source, d, wanted)) {
        double cost = try_lanes(planner, source, d, NONE) + transposing +
                      loading_cost(source, (Layout){wanted, NONE});
        if (cost < storing.cost) storing = (Storing){cost, d, NONE, true};
    }
    // Across the input axis, some producer will have to be transposed.
    if (d != source->input_axis && source->input_axis != NONE && !planner->is_gpu &&
        (planner->strategy.packs || !is_short(source, source->input_axis)))
        storing.cost += 3 * transposing;
    return storing;
}

static Storing cheapest_storing(Planner *planner, Source *source) {
    int wanted = source->buffer ? densest_dimension(source) : wanted_dimension(source);
    int usual = usual_lanes(planner, source, wanted);
    if (shares_lines(planner, source, usual)) usual = usual == 0;
    Storing best = best_packing(planner, source, usual);
    if ((planner->is_gpu && !accumulates(LAST(source->sweeps))) || source->is_pinned ||
        source->role != ROLE_NONE || usual == NONE || planner->strategy.follows_inputs ||
        (source->buffer && source->sweeps.count == 1 && !is_short(source, usual)))
        return best;
    double margin = 0.1 * (best.cost - loading_cost(source, (Layout){usual, best.packed}));
    for (int d = 0; d < source->rank; d++) {
        if (d == usual || extent_of(source->region[d]) <= CHANNELS ||
            shares_lines(planner, source, d))
            continue;
        Storing other = storing_along(planner, source, d, wanted);
        if (other.cost < best.cost - margin) best = other;
    }
    int tuned = tuned_lanes(planner, source, best.lanes);
    return tuned == best.lanes ? best : storing_along(planner, source, tuned, wanted);
}

// A transposing Func's lanes run across its reader's, and along the input axis if they can.
static int transposing_lanes(const Planner *planner, const Source *source) {
    int wanted = wanted_dimension(source);
    if (may_transpose(planner, source, source->input_axis, wanted)) return source->input_axis;
    for (int d = 0; d < source->rank; d++)
        if (may_transpose(planner, source, d, wanted)) return d;
    return NONE;
}

Storing best_storing(Planner *planner, Source *source) {
    Layout before = source->layout;
    int lanes = source->role == ROLE_TRANSPOSE ? transposing_lanes(planner, source) : NONE;
    Storing best =
        lanes == NONE ? cheapest_storing(planner, source) : (Storing){0, lanes, NONE, false};
    source->layout = before;
    return best;
}

// A square is transposed in registers, inside the loop of the stage that reads it. That must read
// each point once, and cut its rows as the producer does. Otherwise a copy is put in to be the
// reader.
static bool needs_buffer(const Source *source) {
    return !is_read_pointwise(source) ||
           (source->sweeps.count > 1 && source->uses.items[0].reader->source->sweeps.count > 1);
}

// A GPU gathers a pair or a quad of channels with one load, if they lie side by side.
static int gathered_channels(const Source *source) {
    FOR_EACH (use, source->uses)
        if (dimension_along(&use->reader->meter->lanes, use->element) != NONE) return NONE;
    for (int d = 0; d < source->rank; d++) {
        bool is_picked = extent_of(source->region[d]) == 2 || extent_of(source->region[d]) == 4;
        FOR_EACH (use, source->uses)
            is_picked &= is_const(use->element->args[1 + d]);
        if (is_picked) return d;
    }
    return NONE;
}

// The long RVar that most reads go along the input axis with, if the steps may be taken in any
// order.
static int densest_step(Planner *planner, const Sweep *sweep) {
    int best = sweep->source->rank, most = 0;
    if (planner->is_gpu || !sweep->freedom.may_reorder || sweep->freedom.independent) return best;
    for (int v = best; v < sweep->count; v++) {
        int votes = 0;
        FOR_EACH (access, sweep->definition->reads) {
            int input_axis = source_of(planner, access->array)->input_axis;
            votes += access->array != sweep->source->array && input_axis != NONE &&
                     depends_on(access->coordinates[input_axis].items[0],
                                sweep->definition->variables.items[v]);
        }
        if (votes <= most || extent_of(sweep->whole[v]) < SQUARE) continue;
        most = votes;
        best = v;
    }
    return best;
}

void lay_out(Planner *planner, Source *source, Storing storing) {
    int wanted = wanted_dimension(source), packed = source->layout.packed;
    try_lanes(planner, source, storing.lanes, storing.packed);
    FOR_EACH (sweep, source->sweeps)
        (*sweep)->first_step = (*sweep)->ordered ? densest_step(planner, *sweep) : NONE;
    source->lanes = storing.lanes;
    source->layout = (Layout){storing.lanes, source->buffer ? packed : storing.packed};
    if (source->role == ROLE_TRANSPOSE && source->is_pointwise && wanted != NONE)
        source->layout.innermost = wanted;
    if (storing.transposes) wrap_source(planner, source, ROLE_TRANSPOSE, needs_buffer(source));
    if (planner->is_gpu && !source->buffer && !source->is_pinned) {
        choose_tallying(planner, source);
        int channels = gathered_channels(source);
        if (channels != NONE) source->layout.innermost = channels;
    }
}

void consider_transposing(Planner *planner, Source *image) {
    // A copy would hold what a predicate spares the image, or what lies between a reduction's uses.
    FOR_EACH (use, image->uses)
        if (use->reader->source->keeps_loops || use->reader->source->is_extern ||
            use->reader->definition->conditions.count > 0)
            return;
    find_region(planner, image);
    int wanted = wanted_dimension(image), dense = densest_dimension(image);
    if (!may_transpose(planner, image, dense, wanted) || image->role != ROLE_NONE ||
        llabs(image->buffer->dimensions[wanted].stride) < SQUARE)
        return;
    const HlcBuffer *buffer = image->buffer;
    Layout layout = {wanted, NONE};
    double gathering = loading_cost(image, layout);
    image->buffer = NULL;
    double transposing =
        loading_cost(image, layout) + TRANSPOSING * volume_of(image->region, image->rank);
    if (transposing < gathering) wrap_source(planner, image, ROLE_TRANSPOSE, needs_buffer(image));
    image->buffer = buffer;
}
