// Choosing which Funcs are stored, and along which dimension each of those is vectorized.
//
// Funcs are taken from consumers to producers, so the stages that read one are known, with
// everything between already inlined. The Func's definition is substituted into those stages, on
// trial, and what that adds to them is compared with computing, storing and loading it. Sharing
// between uses, and selects that an unrolled channel decides, are so counted as they will be
// compiled.
#include <stdlib.h>

#include "arith/build.h"
#include "arith/linear.h"
#include "autosched/costs.h"
#include "lower/definitions/translate.h"

enum { LARGEST_BODY = 4000 };

// For each point: finding and looping over a buffer; a trip through registers to transpose it;
// taking it out of a vector.
static const double STORING = 0.04, TURNING = 0.6, EXTRACTING = 0.5;
// In all: starting a loop nest.
static const double STARTING = 60;

// A table of short elements is read lane by lane, at indices that must each be taken out of a
// vector, unless they are in memory.
static void note_lookup(Planner *planner, const Use *use) {
    if (planner->is_gpu || use->element->type.bits >= 32 || use->reader->lanes == NONE) return;
    for (int d = 1; d < use->element->count; d++) {
        Expr index = use->element->args[d];
        while ((index->op == OP_CAST && is_integer(index->args[0]->type)) ||
               (index->op == OP_MIN && is_const(index->args[1])))
            index = index->args[0];
        if (index->op == OP_ELEMENT && slope_of(&use->reader->meter->lanes, index) != 0)
            source_read_by(planner, index)->lookups += use->reader->meter->blocks;
    }
}

static void keep(Planner *planner, Trial *trial) {
    trial->is_kept = true;
    FOR_EACH (use, trial->uses) {
        note_lookup(planner, use);
        Source *source = source_read_by(planner, use->element);
        if (source != use->reader->source) PUSH(planner->arena, source->uses, *use);
    }
}

static void find_region(Planner *planner, Source *source) {
    const Sweep *reader = NULL;
    Scope scope;
    Span **by_slot = NEW_ARRAY(planner->arena, Span *, source->array->handles.count);
    FOR_EACH (use, source->uses) {
        if (use->reader != reader)
            scope = scope_over(planner, use->reader->definition, use->reader->whole);
        reader = use->reader;
        Span box[MAX_DIMENSIONS];
        for (int d = 0; d < source->rank; d++) {
            box[d] = span_of(planner, &scope, use->element->args[1 + d]);
            widen_utmost(planner, source, reader, d, use->element->args[1 + d]);
        }
        widen_box(planner->arena, &source->region, box, source->rank);
        widen_box(planner->arena, &by_slot[slot_read_by(use->element)], box, source->rank);
    }
    for (int slot = 0; !source->buffer && slot < source->array->handles.count; slot++)
        for (int d = 0; d < source->rank; d++)
            source->is_read_unevenly |=
                has_bit(source->exposed, d) &&
                (!by_slot[slot] || extent_of(by_slot[slot][d]) < extent_of(source->region[d]));
}

// Whether the two are one variable of the reader, in copies of its body.
static bool are_copies(const Sweep *reader, Expr first, Expr other) {
    int64_t start, offset;
    Expr base = without_constant(first, &start);
    if (base != without_constant(other, &offset)) return false;
    for (int v = 0; v < reader->count; v++)
        if (base == first_of_copies(reader, v, reader->block[v]))
            return llabs(offset - start) < reader->block[v];
    return false;
}

// Whether one pure stage reads it, and at one point for each of its own.
static bool is_read_pointwise(const Source *source) {
    if (source->uses.count == 0 || source->buffer || source->is_pinned) return false;
    const Use *first = source->uses.items;
    for (int v = 0; v < first->reader->count; v++)
        if (extent_of(first->reader->whole[v]) > CHANNELS &&
            !depends_on(first->element, first->reader->definition->variables.items[v]))
            return false;
    FOR_EACH (use, source->uses) {
        if (use->reader != first->reader || use->reader->bound) return false;
        for (int d = 1; d <= source->rank; d++)
            if (!is_const(use->element->args[d]) &&
                !are_copies(use->reader, first->element->args[d], use->element->args[d]))
                return false;
    }
    return true;
}

// Lanes.

// The variable of `sweep` that runs along dimension `d` of its Func and may be vectorized.
static int variable_along(Planner *planner, const Sweep *sweep, int d) {
    for (int v = 0; d != NONE && v < sweep->count; v++) {
        if (!has_bit(sweep->loose, v) || extent_of(sweep->whole[v]) <= CHANNELS) continue;
        Tracker tracker = tracker_new(planner->arena, sweep->definition->variables.items[v], false);
        if (fabs(slope_of(&tracker, sweep->definition->coordinates.items[d])) > 0) return v;
    }
    return NONE;
}

// Gives each sweep its lanes, for a Func that is vectorized along `d`, and returns the whole cost.
static double try_lanes(Planner *planner, Source *source, int d) {
    double total = 0;
    FOR_EACH (item, source->sweeps) {
        Sweep *sweep = *item;
        sweep->lanes = variable_along(planner, sweep, d);
        double cost = point_cost(planner, sweep, sweep->lanes);
        if (sweep->lanes != NONE && sweep->definition->stage->index > 0 && !planner->is_gpu) {
            double scalar = point_cost(planner, sweep, NONE);
            if (scalar < cost) sweep->lanes = NONE;
            cost = fmin(cost, scalar);
        }
        // Each step of a scalar scan waits for the one before.
        if (sweep->lanes == NONE && sweep->bound) cost += 2;
        total += cost * volume_of(sweep->whole, sweep->count);
    }
    return total;
}

static double loading_cost(const Source *source, int innermost) {
    double total = 0;
    FOR_EACH (use, source->uses) {
        Meter *meter = use->reader->meter;
        bool is_lifted = meter->lanes.variable && slope_of(&meter->lanes, use->element) == 0;
        total +=
            meter->blocks * (is_lifted ? use->cost : access_cost(meter, use->element, innermost));
    }
    return total;
}

// The dimension that most of its readers' lanes run along, or NONE.
static int wanted_dimension(const Source *source) {
    double votes[MAX_DIMENSIONS] = {0};
    int best = NONE;
    FOR_EACH (use, source->uses) {
        int d = dimension_along_lanes(use->reader->meter, use->element);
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
        bool is_denser =
            best == NONE || llabs(dimensions[d].stride) < llabs(dimensions[best].stride);
        bool both_long =
            best != NONE && lesser(dimensions[d].extent, dimensions[best].extent) > CHANNELS;
        if (both_long ? is_denser : best == NONE || dimensions[d].extent > dimensions[best].extent)
            best = d;
    }
    return best;
}

static bool may_turn(const Planner *planner, const Source *source, int from, int to) {
    return !planner->is_gpu && from != to && from != NONE && to != NONE &&
           extent_of(source->region[from]) >= 4 * SQUARE &&
           extent_of(source->region[to]) >= 4 * SQUARE;
}

typedef struct Storing {
    double cost;
    int lanes;
    bool turns;
} Storing;

// The first dimension that leads along the grain of something that it reads.
static int find_grain(Planner *planner, const Source *source) {
    if (!source->array->func) return source->buffer ? densest_dimension(source) : NONE;
    int grain = source->rank;
    FOR_EACH (definition, source->array->definitions)
        FOR_EACH (access, (*definition)->reads) {
            int along = source_of(planner, access->array)->grain;
            if (access->array == source->array || along == NONE) continue;
            // A table says less of the layout than an image does.
            for (int d = 0; d < grain && access->array->rank >= lesser(source->rank, 2); d++) {
                Expr variable = (*definition)->variables.items[d];
                if (variable && depends_on(access->coordinates[along].items[0], variable))
                    grain = d;
            }
        }
    return grain < source->rank ? grain : NONE;
}

// A GPU gives each line of a scan to a work-item, so neighbouring lines must lie side by side.
static int across_scans(Planner *planner, const Source *source, int usual) {
    const Sweep *last = LAST(source->sweeps);
    if (!scans(last) || variable_along(planner, last, usual) != NONE) return usual;
    for (int d = 0; d < source->rank; d++)
        if (is_pure_in(source, d) && extent_of(source->region[d]) >= WARP) return d;
    return usual;
}

static Storing best_storing(Planner *planner, Source *source) {
    int wanted = source->buffer ? densest_dimension(source) : wanted_dimension(source);
    int usual = wanted != NONE          ? wanted
                : source->grain != NONE ? source->grain
                : source->rank          ? 0
                                        : NONE;
    if (source->is_pinned && source->rank > 0 && !source->buffer) usual = 0;
    if (planner->is_gpu && !source->is_pinned && !source->buffer)
        usual = across_scans(planner, source, usual);
    double own = try_lanes(planner, source, usual), loading = loading_cost(source, usual);
    Storing best = {own + loading, usual, false};
    if ((planner->is_gpu && !accumulates(LAST(source->sweeps))) || source->is_pinned ||
        source->role != ROLE_NONE || (source->buffer && source->sweeps.count == 1))
        return best;
    double turning = TURNING * volume_of(source->region, source->rank), margin = 0.1 * own;
    for (int d = 0; d < source->rank; d++) {
        if (d == usual || extent_of(source->region[d]) <= CHANNELS) continue;
        own = try_lanes(planner, source, d);
        // Against the grain, some producer will have to be turned.
        if (d != source->grain && source->grain != NONE && !planner->is_gpu) own += 3 * turning;
        Storing other = {own + loading_cost(source, d), d, false};
        if (planner->may_rewrite && !source->buffer && may_turn(planner, source, d, wanted) &&
            own + turning + loading < other.cost)
            other = (Storing){own + turning + loading, d, true};
        if (other.cost < best.cost - margin) best = other;
    }
    return best;
}

// Inlining.

// A Func that shrinks its producer is the smaller of the two to keep in a GPU's memory, and if it
// is inlined then the larger will have to be.
static double spared_by_storing(const Planner *planner, const Source *source) {
    const Definition *definition = source->array->definitions.items[0];
    bool is_shared = false;
    FOR_EACH (use, source->uses)
        is_shared |= use->reader != source->uses.items[0].reader;
    double most = 1;
    FOR_EACH (access, definition->reads) {
        if (!is_shared || access->array->definitions.count != 1 ||
            access->array->rank < source->rank)
            continue;
        double ratio = 1;
        for (int v = 0; v < source->rank; v++) {
            Tracker tracker = tracker_new(planner->arena, definition->variables.items[v], true);
            for (int d = 0; d < access->array->rank; d++)
                ratio *= fmax(fabs(slope_of(&tracker, access->coordinates[d].items[0])), 1);
        }
        most = fmax(most, fmin(ratio, 4));
    }
    return 2 * (most - 1) * trip_cost(planner, source);
}

static double storing_cost(const Planner *planner, const Source *source, double computing) {
    double points = volume_of(source->region, source->rank), bytes = points * source->bytes;
    double extra = points * STORING + 2 * bytes * traffic_rate(planner, fmin(bytes, 64 << 10)) -
                   source->lookups * EXTRACTING;
    if (planner->is_gpu)
        extra = points * (6 + source->bytes / 2.0) - spared_by_storing(planner, source);
    return (computing + extra + STARTING) / knob(planner, KNOB_STORING);
}

// Gives up, returning NULL, once it has cost more than `limit`.
static Trial *try_inlining(Planner *planner, const Source *source, double limit, double *cost) {
    const Definition *definition = source->array->definitions.items[0];
    Trial *trial = NEW(planner->arena, Trial);
    *cost = 0;
    FOR_EACH (use, source->uses) {
        Substitution substitution = substitution_new();
        for (int d = 0; d < source->rank; d++)
            substitution_add(&substitution, definition->variables.items[d],
                             use->element->args[1 + d]);
        Expr value = definition->values.items[slot_read_by(use->element)];
        double before = trial->cost;
        measure(use->reader->meter, trial, rewrite(&substitution.rewriter, value));
        *cost += (trial->cost - before) * use->reader->meter->blocks;
        if (*cost > limit || (trial->size > LARGEST_BODY && isfinite(limit))) return NULL;
    }
    return trial;
}

static bool is_inlined_anyway(const Source *source) {
    if (source->is_positional || source->is_regretted || !may_be_boxed(source)) return true;
    for (int d = 0; d < source->rank; d++)
        if (extent_of(source->region[d]) >= 1 << 30) return true;
    return false;
}

// Short dimensions are taken to be unrolled. bodies.c undoes that where it gains nothing.
static void open_sweep(Planner *planner, Sweep *sweep) {
    int *copies = sweep->block, total = 1;
    for (int v = 0; v < sweep->count; v++) {
        double extent = extent_of(sweep->whole[v]);
        bool is_short = has_bit(sweep->loose, v) && v != sweep->lanes && extent <= CHANNELS;
        copies[v] = is_short && total * extent <= MOST_COPIES ? (int)extent : 1;
        total *= copies[v];
    }
    // So are a work-item's lanes and rows, which share their registers.
    for (int v = 0, left = 2; planner->is_gpu && !sweep->bound && v < sweep->count && left > 0; v++)
        if (has_bit(sweep->loose, v) && extent_of(sweep->whole[v]) > 16 * CHANNELS) {
            copies[v] = total > 1 ? 2 : 4;
            left--;
        }
    sweep->meter = meter_new(planner, sweep, sweep->lanes);
    keep(planner, measure_body(sweep->meter, copies));
}

// Squares can be turned only in the loops of a stage that reads them whole. One with updates would
// cut them along other lines than a scan that makes them.
static bool needs_buffer(const Source *source) {
    return !is_read_pointwise(source) ||
           (source->sweeps.count > 1 && source->uses.items[0].reader->source->sweeps.count > 1);
}

// A GPU gathers a pair or a quad of channels with one load, if they lie side by side.
static int gathered_channels(const Source *source) {
    FOR_EACH (use, source->uses)
        if (dimension_along_lanes(use->reader->meter, use->element) != NONE) return NONE;
    for (int d = 0; d < source->rank; d++) {
        bool is_picked = extent_of(source->region[d]) == 2 || extent_of(source->region[d]) == 4;
        FOR_EACH (use, source->uses)
            is_picked &= is_const(use->element->args[1 + d]);
        if (is_picked) return d;
    }
    return NONE;
}

static void store(Planner *planner, Source *source, Storing storing) {
    int wanted = wanted_dimension(source);
    source->is_stored = true;
    source->is_left = !source->buffer && !source->is_pinned && !may_be_boxed(source);
    source->lanes = source->innermost = storing.lanes;
    source->is_pointwise = is_read_pointwise(source);
    if (source->role == ROLE_TURNING && source->is_pointwise && wanted != NONE)
        source->innermost = wanted;
    if (storing.turns) wrap_source(planner, source, ROLE_TURNING, needs_buffer(source));
    if (planner->is_gpu && !source->buffer && !source->is_pinned) {
        choose_tallying(planner, source);
        int channels = gathered_channels(source);
        if (channels != NONE) source->innermost = channels;
    }
    try_lanes(planner, source, storing.lanes);
    FOR_EACH (sweep, source->sweeps)
        open_sweep(planner, *sweep);
}

// A turning Func's lanes run across its reader's, and along the grain if they can.
static Storing turned_storing(Planner *planner, Source *source) {
    int wanted = wanted_dimension(source);
    if (may_turn(planner, source, source->grain, wanted)) return (Storing){0, source->grain, false};
    for (int d = 0; d < source->rank; d++)
        if (may_turn(planner, source, d, wanted)) return (Storing){0, d, false};
    return best_storing(planner, source);
}

// Returns NULL if it is better stored, and then notes by how much.
static Trial *inline_if_cheaper(Planner *planner, Source *source, double computing) {
    enum { LARGEST_TURNED = 12 };
    double storing = storing_cost(planner, source, computing), cost;
    double at_worst = 4 * volume_of(source->region, source->rank) * source->bytes *
                      traffic_rate(planner, INFINITY);
    Trial *trial = try_inlining(planner, source, storing + at_worst, &cost);
    // A square's worth of copies would not fit in the registers.
    if (!trial || (source->uses.items[0].reader->source->role == ROLE_TURNING &&
                   trial->size > LARGEST_TURNED * source->uses.count))
        return NULL;
    source->advantage = cost - storing;
    // A work-item with a body this large would have fewer points to share the taps among.
    if (planner->is_gpu && trial->size > LARGEST_BODY / 4 && !is_read_pointwise(source) &&
        trial->size > 8 * source->uses.count) {
        source->advantage += cost;
        return NULL;
    }
    return cost <= storing ? trial : NULL;
}

static bool calls_directly(const Sweep *reader, const Source *source) {
    FOR_EACH (access, reader->definition->reads)
        if (access->array == source->array) return true;
    return false;
}

// It is too dear to share among its readers, but one of them may be better off with its own.
static void consider_cloning(Planner *planner, Source *source) {
    double storing = storing_cost(planner, source, best_storing(planner, source).cost), inlining;
    for (int first = 0, end = 0; first < source->uses.count; first = end) {
        const Sweep *reader = source->uses.items[first].reader;
        while (end < source->uses.count && source->uses.items[end].reader == reader)
            end++;
        if (end - first == source->uses.count || !calls_directly(reader, source)) continue;
        Source alone = *source;
        alone.uses.items += first;
        alone.uses.count = end - first;
        try_inlining(planner, &alone, INFINITY, &inlining);
        if (inlining < 1.25 * storing) continue;
        PUSH(planner->arena, planner->plan.rewrites,
             (Rewrite){REWRITE_CLONE, source->index, NONE, .consumer = reader->source->index});
        return;
    }
}

static void decide(Planner *planner, Source *source) {
    find_region(planner, source);
    add_sweeps(planner, source);
    bool may_inline = !source->buffer && !source->is_pinned && source->sweeps.count == 1;
    Trial *inlined = NULL;
    source->advantage = INFINITY;
    if (may_inline && is_inlined_anyway(source)) {
        if (source->is_regretted && planner->may_rewrite && !planner->is_gpu)
            consider_cloning(planner, source);
        inlined = try_inlining(planner, source, INFINITY, &source->advantage);
    } else {
        Storing storing =
            (source->role == ROLE_TURNING ? turned_storing : best_storing)(planner, source);
        if (may_inline && source->role == ROLE_NONE)
            inlined = inline_if_cheaper(planner, source, storing.cost);
        if (!inlined) store(planner, source, storing);
    }
    if (inlined) keep(planner, inlined);
}

// An image is turned if that spares its readers enough gathers.
static void consider_turning(Planner *planner, Source *image) {
    // A copy would hold what a predicate spares the image, or what lies between a reduction's uses.
    FOR_EACH (use, image->uses)
        if (use->reader->source->is_left || use->reader->definition->conditions.count > 0) return;
    find_region(planner, image);
    int wanted = wanted_dimension(image), dense = densest_dimension(image);
    if (planner->snapshot->calls_out || !may_turn(planner, image, dense, wanted) ||
        image->role != ROLE_NONE)
        return;
    if (llabs(image->buffer->dimensions[wanted].stride) < SQUARE) return;
    const HlcBuffer *buffer = image->buffer;
    double gathering = loading_cost(image, wanted);
    image->buffer = NULL;
    double turning = loading_cost(image, wanted) + TURNING * volume_of(image->region, image->rank);
    if (turning < gathering && may_be_boxed(image))
        wrap_source(planner, image, ROLE_TURNING, needs_buffer(image));
    image->buffer = buffer;
}

void choose_inlining(Planner *planner) {
    const Request *request = planner->request;
    // Images first, since a Func's grain comes from what it reads.
    for (int i = 0; i < planner->source_count; i++) {
        Source *source = &planner->sources[(planner->func_count + i) % planner->source_count];
        source->grain = find_grain(planner, source);
    }
    for (int i = planner->func_count - 1; i >= 0; i--) {
        Source *source = &planner->sources[i];
        request->poll(request->poll_data);
        if (source->buffer || source->uses.count > 0) decide(planner, source);
        if (source->is_stored && planner->may_rewrite) consider_rewrites(planner, source);
    }
    for (int i = planner->func_count; planner->may_rewrite && i < planner->source_count; i++)
        if (planner->sources[i].uses.count > 0) consider_turning(planner, &planner->sources[i]);
}

// Storing was costed as if in a cache. Inlining instead sends its readers to its own producers.
bool find_regrets(Planner *planner) {
    bool has_any = false;
    for (int i = planner->func_count - 1; i >= 0; i--) {
        Source *source = &planner->sources[i];
        if (!source->is_stored || source->site || !isfinite(source->advantage)) continue;
        double readers = source->readers.count,
               extra = (1.5 + readers) * trip_cost(planner, source);
        FOR_EACH (edge, source->sweeps.items[0]->edges) {
            const Source *producer = (*edge)->source;
            extra -= (producer->site ? 1.5 + readers : readers - 1) * trip_cost(planner, producer);
        }
        has_any |= source->is_regretted = extra > source->advantage;
    }
    return has_any;
}
