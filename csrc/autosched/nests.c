// The loops of one stage, from the inside out, and the sites that they offer to producers.
//
//   channels, lanes, copies      the block: one step of the innermost loop
//   RVars                        unless they go around the row or the tile
//   columns                      of one tile
//   rows                         along which windows slide
//   tiles                        the outer ones are tasks
//
// A Func that is computed inside another's loops has the same nest, with one tile.
#include "autosched/nests.h"

#include "arith/build.h"

enum { TASKS_PER_THREAD = 8 }; // So many even out the load.

Builder builder_new(Planner *planner, Arena *arena, Sweep *sweep, const Span *variables) {
    Builder self = {planner, arena, sweep, variables, .row = NONE, .tile = NONE};
    for (int v = 0; v < sweep->count; v++)
        self.covered[v] = 1;
    return self;
}

static double trips_left(const Builder *self, int v) {
    return ceil(extent_of(self->variables[v]) / self->covered[v] - 1e-6);
}

void add_loop(Builder *self, int v, int count, LoopKind kind) {
    if (v == NONE || count == 1 || has_bit(self->finished, v)) return;
    const Sweep *sweep = self->sweep;
    // Only a first definition may compute a point twice, and only whole blocks gain by it.
    bool is_block =
        kind == LOOP_VECTORIZED || kind == LOOP_UNROLLED ||
        (kind == LOOP_GPU_THREAD && count * self->covered[v] <= extent_of(self->variables[v]));
    int period = v == sweep->lanes ? sweep->period : v == sweep->rows ? sweep->row_period : 1;
    // A CPU's partitioned loop has the phase in its interior, and a masked tail would be slower.
    bool needs_phase = self->planner->is_gpu && period > 1 && !may_be_aligned(sweep->source);
    bool is_guarded =
        !is_block || needs_phase || self->planner->has_effects ||
        (sweep->definition->stage->index > 0 && !(v == sweep->lanes && sweep->rounds_up));
    self->trips[self->loops.count] = count ? fmin(count, trips_left(self, v)) : trips_left(self, v);
    self->covered[v] *= self->trips[self->loops.count];
    self->finished |= count ? 0 : 1U << v;
    PUSH(self->arena, self->loops, (PlannedLoop){v, count, kind, .is_guarded = is_guarded});
}

int column_variable(const Sweep *sweep) {
    int order[MAX_VARIABLES], count = order_variables(sweep, order);
    for (int i = 0; i < count; i++)
        if (order[i] == sweep->lanes || !is_short_variable(sweep, order[i])) return order[i];
    return count ? order[count - 1] : NONE;
}

static int width_for(const Sweep *sweep, const Span *variables) {
    if (sweep->lanes == NONE) return 1;
    double extent = extent_of(variables[sweep->lanes]);
    // An update's tail would be masked, or else spread packed channels apart.
    if (sweep->definition->stage->index > 0 && sweep->channels == NONE && extent <= MOST_CHANNELS &&
        extent == extent_of(sweep->whole[sweep->lanes]) &&
        (!sweep->rounds_up || sweep->lanes == sweep->source->layout.packed))
        return (int)extent;
    // A short row should not be mostly overlap.
    int width = (int)lesser(sweep->width, power_of_two_below(extent + 0.5));
    while (width > sweep->register_width && ceil(extent / width) * width > 1.15 * extent)
        width /= 2;
    return width;
}

static int copies_for(const Sweep *sweep, const Span *variables, int v) {
    int points = sweep->block[v] * (v == sweep->lanes ? sweep->width : 1);
    return points <= extent_of(variables[v]) + 0.5 ? sweep->block[v] : 1;
}

static bool is_channel(const Sweep *sweep, int v) {
    return !is_vectorized(sweep, v) && is_short_variable(sweep, v);
}

void add_channels(Builder *self) {
    for (int v = 0; v < self->sweep->count; v++)
        if (is_channel(self->sweep, v))
            add_loop(self, v, copies_for(self->sweep, self->variables, v), LOOP_UNROLLED);
}

static void add_block(Builder *self) {
    const Sweep *sweep = self->sweep;
    if (sweep->channels != NONE)
        add_loop(self, sweep->channels, (int)lround(extent_of(self->variables[sweep->channels])),
                 LOOP_VECTORIZED);
    else
        add_channels(self);
    add_loop(self, sweep->lanes, width_for(sweep, self->variables), LOOP_VECTORIZED);
    if (sweep->lanes != NONE)
        add_loop(self, sweep->lanes, copies_for(sweep, self->variables, sweep->lanes),
                 LOOP_UNROLLED);
    for (int v = 0; v < sweep->count; v++)
        if (!is_vectorized(sweep, v) && (sweep->channels != NONE || !is_channel(sweep, v)))
            add_loop(self, v, copies_for(sweep, self->variables, v), LOOP_UNROLLED);
}

// A work-item waits once for the loads of all the steps that are unrolled.
static int steps_to_unroll(const Builder *self, double size, double extent) {
    const Sweep *sweep = self->sweep;
    if (!self->planner->is_gpu || sweep->is_product)
        return extent >= 32 && (size <= 16 || sweep->is_product) ? 4 : 1;
    if (sweep->lanes != NONE) size *= self->covered[sweep->lanes];
    int most = power_of_two_below(fmin(UNROLLED_SIZE / size, 32));
    // Where a row is dealt into lanes, a short last step would send all that are unrolled with it
    // to a tail.
    if (extent <= most && sweep->ends_short && sweep->freedom.may_deal)
        return (int)fmax(extent - 1, 1);
    return (int)lesser(most, power_of_two_below(extent));
}

void add_reduction(Builder *self, bool may_unroll) {
    const Sweep *sweep = self->sweep;
    double size = sweep->size;
    for (int i = 0; i < self->loops.count && !sweep->is_stacked; i++)
        size *= self->loops.items[i].kind == LOOP_UNROLLED ? self->trips[i] : 1;
    for (int i = NONE; i < sweep->count; i++) {
        int v = i == NONE ? sweep->first_step : i;
        if (!has_bit(sweep->ordered & ~self->finished, v)) continue;
        Interval domain = sweep->definition->domain[v - sweep->source->rank];
        double extent = extent_of(sweep->whole[v]);
        bool is_whole = may_unroll && is_const(interval_extent(domain)) && extent <= 16 &&
                        size * extent <= UNROLLED_SIZE;
        if (may_unroll && !is_whole)
            add_loop(self, v, steps_to_unroll(self, size, extent), LOOP_UNROLLED);
        add_loop(self, v, 0, is_whole ? LOOP_UNROLLED : LOOP_SERIAL);
        may_unroll = is_whole;
        size *= extent;
    }
}

// Covers `points` of a variable, or all that is left of it for 0.
static void add_span(Builder *self, int v, int points) {
    if (v == NONE) return;
    bool is_all = points == 0 || points >= extent_of(self->variables[v]);
    add_loop(self, v, is_all ? 0 : (int)fmax(points / self->covered[v], 1), LOOP_SERIAL);
}

void add_others(Builder *self, bool includes_single_trips) {
    const Sweep *sweep = self->sweep;
    int order[MAX_VARIABLES], count = order_variables(sweep, order);
    for (int i = 0, columns = column_variable(sweep); i < count; i++) {
        bool is_other = order[i] != columns && order[i] != sweep->rows;
        if (includes_single_trips || (is_other && trips_left(self, order[i]) > 1))
            add_loop(self, order[i], 0, LOOP_SERIAL);
    }
}

static void add_tile(Builder *self, Tiling tiling) {
    const Sweep *sweep = self->sweep;
    if (sweep->reducing == INSIDE_BLOCK) add_reduction(self, true);
    add_span(self, column_variable(sweep), tiling.width);
    if (sweep->reducing == AROUND_ROW) add_reduction(self, false);
    if (tiling.others == INSIDE_ROW) add_others(self, false);
    int before = self->loops.count;
    add_span(self, sweep->rows, tiling.height);
    if (self->loops.count > before) self->row = before;
    before = self->loops.count;
    if (tiling.others == INSIDE_TILE || sweep->reducing == AROUND_TILE) add_others(self, false);
    if (tiling.others == INSIDE_TILE && self->loops.count > before) self->row = before;
    if (sweep->reducing == AROUND_TILE) add_reduction(self, false);
}

// The outermost loop takes in those inside it until there are tasks enough.
static double share_out(Builder *self, int first) {
    PlannedLoop *loops = self->loops.items;
    int rank = self->sweep->source->rank, at = self->loops.count - 1;
    if (at < first) return 1;
    double tasks = self->trips[at];
    loops[at].kind = LOOP_PARALLEL;
    for (; at > first && tasks < TASKS_PER_THREAD * self->planner->machine->threads &&
           loops[at].variable < rank && loops[at - 1].variable < rank;
         at--) {
        loops[at].is_fused = true;
        loops[at - 1].kind = LOOP_PARALLEL;
        tasks *= self->trips[at - 1];
    }
    return tasks;
}

static Site *add_site(Builder *self, Site *outer, int loop, double iterations) {
    Site *site = NEW(self->arena, Site);
    *site = (Site){outer,
                   self->sweep,
                   loop,
                   outer ? outer->depth + 1 : 0,
                   NEW_ARRAY(self->arena, Span, self->sweep->count),
                   iterations,
                   loop == self->row,
                   loop == self->tile};
    for (int v = 0; v < self->sweep->count; v++) {
        double covered = 1, extent = extent_of(self->variables[v]);
        for (int i = 0; i < loop; i++)
            covered *= self->loops.items[i].variable == v ? self->trips[i] : 1;
        covered = fmin(covered, extent);
        double min = self->variables[v].min + floor((extent - covered) / 2);
        site->variables[v] = (Span){min, min + covered - 1};
    }
    return site;
}

LoopNest finish_nest(Builder *self, Site *site, double times, double tasks) {
    add_others(self, true);
    if (!site) site = add_site(self, NULL, self->loops.count, 1);
    for (int i = self->loops.count - 1; i >= 0; i--) {
        const PlannedLoop *loop = &self->loops.items[i];
        if (loop->kind == LOOP_VECTORIZED || loop->kind == LOOP_UNROLLED) break;
        times *= self->trips[i];
        if (!loop->is_fused && (self->trips[i] > 1 || i == self->tile || i == self->block_end))
            site = add_site(self, site, i, times);
    }
    return (LoopNest){self->loops, site, tasks};
}

bool is_jammed(const Sweep *sweep, const Span *variables) {
    return sweep->jam > 1 && extent_of(variables[sweep->rows]) >= sweep->jam;
}

LoopNest nest_at_root(Planner *planner, Arena *arena, Sweep *sweep, Tiling tiling) {
    Builder self = builder_new(planner, arena, sweep, sweep->whole);
    add_block(&self);
    if (is_jammed(sweep, sweep->whole) && tiling.height != 1) {
        add_loop(&self, sweep->rows, sweep->jam, LOOP_UNROLLED);
        // Rows that were moved back would lose the parity that they share in `y / 2`.
        LAST(self.loops).is_guarded |= sweep->row_period > 1;
    }
    self.block_end = self.loops.count;
    add_tile(&self, tiling);
    self.tile = self.loops.count;
    add_loop(&self, column_variable(sweep), 0, LOOP_SERIAL);
    add_others(&self, false);
    add_loop(&self, sweep->rows, 0, LOOP_SERIAL);
    return finish_nest(&self, NULL, 1, tiling.is_parallel ? share_out(&self, self.tile) : 1);
}

LoopNest nest_within(Planner *planner, Arena *arena, Sweep *sweep, Site *site,
                     const Span *variables, double times) {
    Builder self = builder_new(planner, arena, sweep, variables);
    add_block(&self);
    self.block_end = self.loops.count;
    add_tile(&self, (Tiling){0});
    self.row = NONE;
    return finish_nest(&self, site, times, 1);
}

// An update's last vector in each row is masked, and machines mask only wide elements.
static double tail_cost(const Sweep *sweep, double extent, int width) {
    if (sweep->definition->stage->index == 0 || sweep->lanes == NONE || sweep->rounds_up ||
        fmod(extent, width) == 0)
        return 0;
    double steps = sweep->reducing == INSIDE_BLOCK ? volume_along(sweep, sweep->ordered) : 1;
    double lanes = width * (sweep->channels == NONE ? 1 : extent_of(sweep->whole[sweep->channels]));
    return steps * lanes * (sweep->has_narrow_access ? NARROW_GATHER * 2 : sweep->cost);
}

double nest_cost(const Sweep *sweep, const Span *variables) {
    int width = width_for(sweep, variables), columns = column_variable(sweep);
    double cost = sweep->cost, points = 1, rows = 1, abreast = 1;
    bool has_loops = true;
    for (int v = 0; v < sweep->count; v++) {
        double step = copies_for(sweep, variables, v), extent = extent_of(variables[v]);
        if (step < sweep->block[v]) cost = sweep->rolled_cost;
        if (v == sweep->lanes) step *= width;
        if (v == sweep->channels) step = extent;
        if (v == sweep->channels && extent + 0.5 < extent_of(sweep->whole[v]))
            cost = sweep->scalar_cost;
        double steps = step > 1 ? ceil(extent / step - 1e-6) : extent;
        points *= steps * step;
        bool is_in_step =
            sweep->reducing == AROUND_TILE || (sweep->reducing == AROUND_ROW && v == columns);
        if (has_bit(sweep->parallel, v)) abreast *= is_in_step ? extent : step;
        bool is_outside = has_bit(sweep->parallel, v) || sweep->reducing != INSIDE_BLOCK;
        if (v != columns && is_outside) rows *= steps;
        if (v == columns && steps == 1 && sweep->reducing == INSIDE_BLOCK) has_loops = false;
    }
    if (sweep->lanes != NONE && width < sweep->register_width)
        cost = fmin(cost * sweep->register_width / width, sweep->scalar_cost);
    cost = fmax(cost, sweep->wait / abreast);
    // The cost of a point has its share of a whole row's.
    double shortened =
        columns == NONE ? 0 : 1 - extent_of(variables[columns]) / extent_of(sweep->whole[columns]);
    double for_rows = (rows > 1 ? shortened * sweep->row_cost : 0) + (has_loops ? ROW : 0);
    if (has_loops && columns != NONE)
        for_rows += tail_cost(sweep, extent_of(variables[columns]), width);
    // Sums that fill more than a block are loaded and stored again.
    if (has_loops && sweep->lanes != NONE && sweep->reducing == INSIDE_BLOCK && accumulates(sweep))
        cost += (LOAD + 2 * STORE) / sweep->register_width / volume_along(sweep, sweep->ordered);
    return points * cost + rows * for_rows + (has_loops ? NEST : 1);
}
