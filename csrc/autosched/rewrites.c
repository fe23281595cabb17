// Asking for Funcs to be added, where no arrangement of the given ones is fast.
//
//   A long sum of floats                                       split_sum, before any other
//   A reduction with too few results to share among threads    rfactor, by strips
//   A reduction along the dense dimension of its input         rfactor, by lanes
//   A matrix-like product                                      copies of its panels and sums
//   A reduction that is a kernel, on a GPU                     a copy of it, from registers
//   A scatter into few bins, on a GPU                          a copy of them, from local memory
//
// inlining.c asks for the wrappers that transpose, and for clones.
#include <stdlib.h>

#include "autosched/costs.h"
#include "lang/sums.h"
#include "lower/passes.h"

// Cycles of work that are worth a second thread, and steps that are worth a product's set-up.
enum { WORTH_SHARING = 100000, LONG_REDUCTION = 16 };

static int func_or_none(const Planner *planner, const Source *source) {
    return source->index < planner->func_count ? source->index : NONE;
}

void wrap_source(Planner *planner, const Source *source, Role role, bool is_twice) {
    if (source->is_pinned) return;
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

// An array, and the variables on which some read of it depends.
typedef struct Operand {
    const Array *array;
    unsigned variables;
} Operand;

typedef VECTOR(Operand) OperandList;

static OperandList operands_of(const Planner *planner, const Sweep *sweep) {
    OperandList operands = {0};
    ExprList nodes = nodes_of(sweep->definition);
    FOR_EACH (node, nodes) {
        if ((*node)->op != OP_ELEMENT || source_read_by(planner, *node) == sweep->source) continue;
        Operand operand = {source_read_by(planner, *node)->array,
                           variables_in(sweep->definition, *node)};
        bool is_new = (operand.variables & sweep->ordered) != 0;
        FOR_EACH (other, operands)
            is_new &= other->array != operand.array || other->variables != operand.variables;
        if (is_new) PUSH(planner->arena, operands, operand);
    }
    return operands;
}

// One operand is the same for all of a block's rows, and another for all of its lanes.
Product product_in(const Planner *planner, const Sweep *sweep) {
    if (sweep->lanes == NONE || sweep->channels != NONE || !accumulates(sweep) ||
        volume_along(sweep, sweep->ordered) < LONG_REDUCTION)
        return (Product){NONE, NULL};
    OperandList operands = operands_of(planner, sweep);
    FOR_EACH (panel, operands)
        FOR_EACH (other, operands) {
            if (!has_bit(panel->variables & ~other->variables, sweep->lanes)) continue;
            for (int v = 0; v < sweep->source->rank; v++)
                if (has_bit(other->variables & ~panel->variables, v) &&
                    extent_of(sweep->whole[v]) > CHANNELS)
                    return (Product){v, panel->array == other->array ? NULL : panel->array};
        }
    return (Product){NONE, NULL};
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

// Sums stay in registers only if they are computed a block at a time, inside a consumer. That
// must be a first definition, whose blocks can all be whole.
static void prepare_product(Planner *planner, const Sweep *sweep, const Array *operand) {
    Source *source = sweep->source;
    if (source->buffer) {
        if (!sweep->freedom.starts_at_zero && !sweep->freedom.may_regroup) return;
        PUSH(planner->arena, planner->plan.rewrites,
             (Rewrite){REWRITE_FACTOR, source->index, NONE,
                       planner->is_gpu ? ROLE_NONE : ROLE_BUFFER,
                       .stage = sweep->definition->stage->index});
    } else if (!source->is_pointwise ||
               (!planner->is_gpu && source->uses.items[0].reader->definition->stage->index > 0)) {
        wrap_source(planner, source, ROLE_BUFFER, false);
    }
    if (planner->is_gpu || !operand || !is_read_only_by(planner, operand, sweep)) return;
    Source *panel = source_of(planner, operand);
    if (panel->is_pinned) return;
    panel->role = ROLE_PANEL;
    wrap_source(planner, panel, ROLE_PANEL, false);
}

int row_team(const Planner *planner, double length) {
    return power_of_two_below(fmin(fmax(length / RUN_TILE, WARP), planner->machine->group.items));
}

// Whether its results are applied to as many points as they came from, as a row's mean is.
static bool is_spread_again(const Sweep *sweep) {
    FOR_EACH (use, sweep->source->uses)
        if (2 * volume_of(use->reader->whole, use->reader->count) >=
            volume_of(sweep->whole, sweep->count))
            return true;
    return false;
}

static int items_to_factor(const Planner *planner, const Sweep *sweep, bool is_denser) {
    enum { SHORT = 128, LONG = 512, FEWEST_ROWS = 256 };
    double extent = extent_of(sweep->whole[sweep->source->rank]);
    double results = volume_along(sweep, sweep->parallel);
    bool is_long = volume_along(sweep, sweep->ordered) >= LONG;
    if (extent < SHORT || (results >= BUSY_ITEMS && !is_denser)) return 0;
    if (results >= FEWEST_ROWS && is_denser && is_spread_again(sweep)) {
        if (planner->request->round > 0) return power_of_two_below(2 * sqrt(extent));
        if (is_long) return 4 * row_team(planner, extent);
    }
    return !is_long ? 0 : results >= 1 << 12 ? WARP : 4 * WARP;
}

// The short variable that would best share vectors with partial results along an RVar, or NONE.
static int channels_to_pack(Planner *planner, Sweep *sweep, int step, double *least) {
    int best = sweep->channels = NONE;
    *least = point_cost(planner, sweep, step);
    for (int d = 0; planner->strategy.packs && d < sweep->source->rank; d++) {
        if (!has_bit(sweep->parallel, d) || extent_of(sweep->whole[d]) > MOST_CHANNELS) continue;
        sweep->channels = d;
        double cost = point_cost(planner, sweep, step);
        if (cost >= *least) continue;
        *least = cost;
        best = d;
    }
    return best;
}

static int lanes_to_factor(Planner *planner, Sweep *sweep) {
    int step = sweep->first_step;
    if (!sweep->freedom.may_deal || !accumulates(sweep) || !has_bit(sweep->ordered, step)) return 0;
    double extent = extent_of(sweep->whole[step]), cost;
    Sweep factored = *sweep;
    int packed = channels_to_pack(planner, &factored, step, &cost);
    double unfactored = point_cost(planner, sweep, sweep->lanes);
    bool pays = cost < 0.7 * unfactored;
    if (planner->is_gpu) return items_to_factor(planner, sweep, pays);
    // A short row is one vector. The gain counts against the plan that takes it for channels.
    if (pays && extent >= SQUARE && extent <= MOST_CHANNELS &&
        volume_along(sweep, sweep->ordered) >= LONG_REDUCTION * extent) {
        planner->work -= (unfactored - cost) * volume_of(sweep->whole, sweep->count);
        return (int)extent;
    }
    // Several vectors, so that each need not wait for the last sum.
    int vector =
        planner->machine->vector_bytes / type_bytes(sweep->definition->values.items[0]->type);
    double channels = sweep->source->array->handles.count;
    for (int d = 0; d < sweep->source->rank; d++)
        if (d == packed || extent_of(sweep->whole[d]) <= CHANNELS)
            channels *= extent_of(sweep->whole[d]);
    int lanes = (int)lesser((int64_t)power_of_two_below(4 / channels) * vector,
                            power_of_two_below(extent / 4));
    // Each lane is one more step for the merge.
    double balanced = fmax(sqrt(2 * volume_along(sweep, sweep->ordered)), vector);
    return lanes >= 4 && pays ? power_of_two_below(fmin(lanes, balanced)) : 0;
}

// The last long RVar, apart from the one that goes inside the others.
static int outermost_step(const Sweep *sweep) {
    if (!sweep->freedom.may_reorder) return sweep->count - 1;
    for (int v = sweep->count - 1; v >= sweep->source->rank; v--)
        if (v != sweep->first_step && extent_of(sweep->whole[v]) > CHANNELS) return v;
    return sweep->first_step;
}

// Channels are best kept together, and lanes are enough for many results.
static double tasks_among_results(const Sweep *sweep, bool has_partial_lanes) {
    double tasks = sweep->lanes == NONE || has_partial_lanes ? 1 : 1.0 / 64;
    for (int v = 0; v < sweep->count; v++)
        if (has_bit(sweep->parallel, v) &&
            (v == sweep->lanes || extent_of(sweep->whole[v]) > MOST_CHANNELS))
            tasks *= extent_of(sweep->whole[v]);
    return tasks;
}

static void choose_strips(Planner *planner, Sweep *sweep, Rewrite *rewrite) {
    double results = volume_along(sweep, sweep->parallel),
           steps = volume_along(sweep, sweep->ordered);
    double wanted =
        planner->is_gpu ? (accumulates(sweep) ? 1 << 15 : 2048) : 8.0 * planner->machine->threads;
    double tasks = planner->is_gpu ? results * fmax(rewrite->lanes, 1)
                                   : tasks_among_results(sweep, rewrite->lanes);
    if (planner->request->round > 0 || tasks >= wanted / 2 || results * steps < WORTH_SHARING)
        return;
    int v = outermost_step(sweep);
    // Each strip has a copy of the result to clear and to merge.
    double size = volume_of(sweep->source->region, sweep->source->rank);
    double extent = extent_of(sweep->whole[v]);
    if (v == sweep->first_step && rewrite->lanes) extent /= rewrite->lanes;
    double strips = fmin(fmin(wanted / fmax(tasks, 1), extent), results * steps / (16 * size));
    if (strips < 2 || !has_bit(sweep->ordered, v)) return;
    rewrite->strip_axis = v - sweep->source->rank;
    rewrite->strip = power_of_two_below(extent / strips);
}

bool may_scatter_together(const Sweep *sweep) {
    const Func *func = sweep->source->array->func;
    int first = sweep->source->rank;
    bool may_be_atomic =
        sweep->freedom.may_reorder && func->types.count == 1 && func->types.items[0].bits == 32;
    return may_be_atomic && !accumulates(sweep) && has_bit(sweep->ordered, first) &&
           extent_of(sweep->whole[first]) >= 256;
}

double bytes_of_bins(const Source *source) {
    double bytes = source->bytes;
    for (int d = 0; d < source->rank; d++)
        if (!is_pure_in(source, d) || extent_of(source->region[d]) <= CHANNELS)
            bytes *= extent_of(source->region[d]);
    return bytes;
}

void choose_tallying(const Planner *planner, Source *source) {
    enum { FEWEST_GROUPS = 64 };
    const Sweep *last = LAST(source->sweeps);
    if (source->keeps_loops || !scatters(last)) return;
    for (int d = 0; d < source->rank; d++) {
        bool is_place = is_pure_in(source, d) && extent_of(source->region[d]) > CHANNELS;
        if (is_computed_whole(source, d) && (is_place || !has_fixed_extent(source, d))) return;
    }
    double bytes = bytes_of_bins(source), room = planner->machine->group.local_bytes;
    double places = bytes_in(source, source->region) / bytes;
    if (places >= BUSY_ITEMS / 8.0 && bytes * WARP <= room)
        source->tallying = BY_ITEM;
    else if (places >= FEWEST_GROUPS && bytes <= room && may_scatter_together(last))
        source->tallying = BY_GROUP;
}

// Left whole, a long sum is one loop nest with one thread and one lane for each result.
static bool is_worth_splitting(const Planner *planner, const Sweep *sweep) {
    double terms = volume_along(sweep, sweep->ordered),
           results = volume_along(sweep, sweep->parallel);
    if (!sweep->definition->stage->is_tiled_sum || terms <= SHORT_SUM) return false;
    if (terms > LONG_SUM) return true;
    return planner->is_gpu && results < BUSY_ITEMS && !sweep->freedom.may_regroup &&
           product_in(planner, sweep).rows == NONE;
}

static void split_sum(Planner *planner, const Sweep *sweep) {
    Rewrite rewrite = {REWRITE_SPLIT_SUM, sweep->source->index, .image = NONE};
    for (int v = sweep->source->rank; v < sweep->count; v++)
        PUSH(planner->arena, rewrite.extents, (int)extent_of(sweep->whole[v]));
    PUSH(planner->arena, planner->plan.rewrites, rewrite);
}

// Alone, a reduction takes one kernel to clear its results and another to add to them.
bool wrap_root_reductions(Planner *planner) {
    if (!planner->is_gpu || planner->request->round >= LAST_ROUND) return false;
    for (Source *source = planner->sources; source < planner->sources + planner->func_count;
         source++)
        if (source->is_stored && !source->site && !source->buffer && !source->keeps_loops &&
            !source->must_be_stored && source->sweeps.count == 2 &&
            accumulates(LAST(source->sweeps)))
            wrap_source(planner, source, ROLE_KERNEL, false);
    if (planner->plan.rewrites.count == 0) return false;
    planner->plan.next_round = LAST_ROUND;
    planner->plan.funcs = NULL;
    return true;
}

// Each of these changes the lanes that the rest were chosen for.
static int urgency_of(const Planner *planner, const Rewrite *rewrite) {
    if (rewrite->kind == REWRITE_SPLIT_SUM) return 2;
    return rewrite->kind == REWRITE_FACTOR && (rewrite->lanes || rewrite->strip) &&
           !planner->is_gpu;
}

void keep_urgent_rewrites(Planner *planner) {
    SchedulePlan *plan = &planner->plan;
    int most = 0, kept = 0;
    FOR_EACH (rewrite, plan->rewrites)
        most = (int)greater(most, urgency_of(planner, rewrite));
    FOR_EACH (rewrite, plan->rewrites)
        if (urgency_of(planner, rewrite) == most) plan->rewrites.items[kept++] = *rewrite;
    plan->rewrites.count = kept;
    int round = planner->request->round;
    plan->next_round = most == 2 ? round : most == 1 || planner->is_gpu ? round + 1 : LAST_ROUND;
}

void consider_rewrites(Planner *planner, Source *source) {
    if (!source->keeps_loops && is_worth_splitting(planner, LAST(source->sweeps)))
        split_sum(planner, LAST(source->sweeps));
    if (source->keeps_loops || source->is_extern || planner->has_effects) return;
    if (source->tallying != IN_PLACE) {
        if (source->uses.items[0].reader->source->role != ROLE_TALLY)
            wrap_source(planner, source, ROLE_TALLY, false);
        return;
    }
    FOR_EACH (item, source->sweeps) {
        Sweep *sweep = *item;
        Product product = product_in(planner, sweep);
        if (product.rows != NONE) prepare_product(planner, sweep, product.panel);
        if (product.rows != NONE || !sweep->ordered || !sweep->freedom.may_regroup) continue;
        if (sweep->freedom.independent || source->rank + 2 > MAX_DIMENSIONS) continue;
        if (planner->request->round > 0 && !planner->is_gpu) continue;
        Rewrite rewrite = {REWRITE_FACTOR,
                           source->index,
                           NONE,
                           .stage = sweep->definition->stage->index,
                           .lane_axis = sweep->first_step - source->rank,
                           .lanes = lanes_to_factor(planner, sweep)};
        choose_strips(planner, sweep, &rewrite);
        if (rewrite.lanes || rewrite.strip) PUSH(planner->arena, planner->plan.rewrites, rewrite);
    }
}
