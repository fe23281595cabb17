// A kernel's loops, from the inside out:
//
//   channels, lanes, rows     what one work-item keeps in registers
//   RVars, repeats            its serial loops
//   threads, blocks           along columns and rows; all else is a third dimension of blocks
#include "autosched/kernel_nests.h"

#include "autosched/costs.h"

// Iterations that a work-item takes on for the sake of its loads, and nodes of code in them all.
enum { MOST_REPEATS = 16, UNROLLED_TURNS_SIZE = 1000 };

int shared_rvar(const Sweep *sweep) {
    bool is_few = volume_along(sweep, sweep->parallel) < BUSY_ITEMS / 8.0;
    return is_few && may_scatter_together(sweep) ? sweep->source->rank : NONE;
}

static void add_blocks(Builder *self, int columns, int rows) {
    const Sweep *sweep = self->sweep;
    self->tile = self->loops.count;
    add_loop(self, columns, 0, LOOP_GPU_BLOCK);
    add_loop(self, rows, 0, LOOP_GPU_BLOCK);
    for (int v = 0, first = self->loops.count; v < sweep->source->rank; v++) {
        if (!has_bit(sweep->parallel & ~self->finished, v)) continue;
        add_loop(self, v, 0, LOOP_GPU_BLOCK);
        LAST(self->loops).is_fused = self->loops.count > first + 1;
    }
}

static void add_grid(Builder *self, int columns, int rows, Shape shape) {
    self->block_end = self->loops.count;
    add_loop(self, columns, shape.width, LOOP_GPU_THREAD);
    add_loop(self, rows, shape.height, LOOP_GPU_THREAD);
    add_blocks(self, columns, rows);
}

// The group's work-items take turns at all that is left of these variables, as one flat list.
// Unrolling the turns lets each work-item wait for several loads at once.
static void add_team(Builder *self, const int *variables, int count, Shape shape) {
    int first = self->loops.count, rank = self->sweep->source->rank;
    double items = 1, size = self->sweep->size * shape.lanes * shape.rows;
    for (int i = 0; i < count; i++) {
        int v = variables[i];
        bool is_fused = self->loops.count > first;
        if (is_fused && (v >= rank || LAST(self->loops).variable >= rank ||
                         extent_of(self->variables[v]) <= self->covered[v]))
            continue;
        add_loop(self, v, 0, LOOP_GPU_THREAD);
        LAST(self->loops).is_fused = is_fused;
        items *= self->trips[self->loops.count - 1];
    }
    // A last turn that only some work-items take is left to a tail, which waits for each load.
    double turns = fmax(floor(items / (shape.width * shape.height)), 1);
    double most = accumulates(self->sweep) ? 1 : fmax(floor(UNROLLED_TURNS_SIZE / size), 1);
    int unrolled = (int)ceil(turns / ceil(turns / fmin(most, MOST_REPEATS)));
    for (int i = first; i < self->loops.count; i++)
        self->loops.items[i].team = (Team){shape.width, shape.height, unrolled};
}

static void add_spare_rvars(Builder *self, int columns, int rows) {
    for (int v = self->sweep->source->rank; v < self->sweep->count; v++)
        if (v != columns && v != rows) add_loop(self, v, 0, LOOP_SERIAL);
}

// The group's work-items update atomically.
static void add_shared_scatter(Builder *self, Shape shape) {
    int rvar = self->sweep->source->rank;
    add_team(self, &rvar, 1, shape);
    add_spare_rvars(self, NONE, NONE);
}

static bool reads_again_along(const Planner *planner, const Sweep *sweep, int v) {
    double written = trip_cost(planner, sweep->source) / extent_of(sweep->whole[v]);
    FOR_EACH (edge, sweep->edges)
        if (!moves_with(*edge, v) && trip_cost(planner, (*edge)->source) > written / 2) return true;
    return false;
}

static void add_repeats(Builder *self, int columns, Shape shape) {
    const Sweep *sweep = self->sweep;
    double items = volume_along(sweep, sweep->parallel) / shape.lanes / shape.rows;
    for (int v = 0; v < sweep->source->rank; v++) {
        double extent = extent_of(sweep->whole[v]);
        if (!has_bit(sweep->parallel, v) || v == columns || v == sweep->rows ||
            self->covered[v] >= extent || extent > MOST_REPEATS ||
            items < 4 * BUSY_ITEMS * extent || !reads_again_along(self->planner, sweep, v))
            continue;
        add_loop(self, v, 0, LOOP_SERIAL);
        items /= extent;
    }
}

LoopNest kernel_nest(Planner *planner, Sweep *sweep, Shape shape) {
    Builder self = builder_new(planner, planner->arena, sweep, sweep->whole);
    int columns = column_variable(sweep);
    add_channels(&self);
    if (shared_rvar(sweep) != NONE) {
        add_shared_scatter(&self,
                           (Shape){1, 1, .width = planner->machine->group.items, .height = 1});
        add_blocks(&self, NONE, NONE);
        return finish_nest(&self, NULL, 1, 1);
    }
    add_loop(&self, sweep->lanes, shape.lanes, LOOP_VECTORIZED);
    add_loop(&self, sweep->rows, shape.rows, LOOP_UNROLLED);
    if (shape.is_layered) add_loop(&self, sweep->layers, 2, LOOP_UNROLLED);
    add_reduction(&self, true);
    add_spare_rvars(&self, columns, sweep->rows);
    if (shape.work == TEAM_ROW) {
        add_team(&self, &columns, 1, shape);
        add_blocks(&self, NONE, sweep->rows);
    } else {
        add_repeats(&self, columns, shape);
        add_grid(&self, columns, sweep->rows, shape);
    }
    return finish_nest(&self, NULL, 1, 1);
}

// All of the bins are copied out by whoever counted into them.
LoopNest tally_nest(Planner *planner, Sweep *sweep, const Source *scatter, Shape shape) {
    Builder self = builder_new(planner, planner->arena, sweep, sweep->whole);
    int bins[MAX_DIMENSIONS], places[MAX_DIMENSIONS + 2], bin_count = 0, place_count = 0;
    for (int d = 0; d < scatter->rank; d++)
        if (!is_pure_in(scatter, d))
            bins[bin_count++] = d;
        else if (extent_of(sweep->whole[d]) <= CHANNELS)
            add_loop(&self, d, (int)extent_of(sweep->whole[d]), LOOP_UNROLLED);
        else
            places[place_count++] = d;
    places[place_count] = places[place_count + 1] = NONE;
    if (scatter->tallying == BY_GROUP) {
        add_team(&self, bins, bin_count, shape);
        add_blocks(&self, places[0], places[1]);
    } else {
        for (int i = 0; i < bin_count; i++)
            add_loop(&self, bins[i], 0, LOOP_SERIAL);
        add_grid(&self, places[0], places[1], shape);
    }
    return finish_nest(&self, NULL, 1, 1);
}

static void add_steps(Builder *self) {
    add_others(self, true);
    int first = self->loops.count;
    add_reduction(self, false);
    for (int i = first; i < self->loops.count; i++)
        self->loops.items[i].is_together = true;
}

LoopNest local_nest(Group *group, Sweep *sweep, Shape shape, Site *site, const Span *box) {
    Builder self =
        builder_new(group->planner, group->arena, sweep, variables_for(group->arena, sweep, box));
    add_channels(&self);
    if (sweep->source->tallying == BY_GROUP && may_scatter_together(sweep)) {
        add_shared_scatter(&self, shape);
        return finish_nest(&self, site, site->iterations, 1);
    }
    add_loop(&self, sweep->lanes, shape.lanes, LOOP_VECTORIZED);
    add_loop(&self, sweep->rows, shape.rows, LOOP_UNROLLED);
    if (shape.work != TEAM_STEPS) add_reduction(&self, true);
    self.block_end = self.loops.count;
    int order[MAX_VARIABLES];
    add_team(&self, order, order_variables(sweep, order), shape);
    if (shape.work == TEAM_STEPS) add_steps(&self);
    return finish_nest(&self, site, site->iterations, 1);
}

LoopNest private_nest(Group *group, Sweep *sweep, Shape shape, Site *site, const Span *box) {
    const Span *variables = variables_for(group->arena, sweep, box);
    sweep->width = sweep->register_width = shape.lanes;
    for (int d = 0; d < sweep->source->rank; d++) {
        double extent = extent_of(variables[d]);
        sweep->block[d] = d != sweep->lanes && extent <= fmax(SQUARE, shape.rows) ? (int)extent : 1;
    }
    LoopNest nest =
        nest_within(group->planner, group->arena, sweep, site, variables, site->iterations);
    // Moved back within a tile that is cut short, a block would be at no fixed place in its array.
    FOR_EACH (loop, nest.loops)
        loop->is_guarded |= site->owner->definition->stage->index > 0;
    return nest;
}
