// Choosing, for a GPU, each kernel's work-groups and what is computed inside them.
//
// A stage at the root is a kernel. Each work-item computes a vector of a few rows, so that accesses
// are wide and a stencil's rows share their loads. A Func whose readers are all in the kernel goes
// in local memory if its tile has a fixed size that fits, and its halo costs less than a trip
// through global memory. Sums that are read pointwise stay in their work-item's registers.
#include "autosched/costs.h"
#include "autosched/groups.h"

// What every OpenCL device for which this pays has room for.
enum { GROUP_SIZE = 256, WARP = 32, LOCAL_BYTES = 28 << 10 };
// Work-items that keep a large device busy, and nodes of code that one's registers can hold.
enum { BUSY_ITEMS = 1 << 16, LARGEST_ITEM = 1600 };

// In the time of the whole device, as if it were one core.
static const double LAUNCH_COST = 3e7, LOCAL_COST = 4;

typedef struct Shape {
    int lanes, rows;   // Of each work-item.
    int width, height; // Of a group, in work-items.
} Shape;

// Scatters that commute are shared among a group's work-items, which update atomically.
static int scattered_variable(const Sweep *sweep) {
    const Func *func = sweep->source->array->func;
    int first = sweep->source->rank;
    bool may_be_atomic =
        sweep->freedom.may_reorder && func->types.count == 1 && func->types.items[0].bits == 32;
    if (!may_be_atomic || accumulates(sweep) || !has_bit(sweep->bound, first)) return NONE;
    bool is_few = volume_along(sweep, sweep->loose) < BUSY_ITEMS / 8.0;
    return is_few && extent_of(sweep->whole[first]) >= GROUP_SIZE ? first : NONE;
}

// What is neither columns nor rows is fused into the last of a kernel's three dimensions.
static void add_blocks(Builder *self, int columns, int rows) {
    const Sweep *sweep = self->sweep;
    self->tile = self->loops.count;
    add_loop(self, columns, 0, LOOP_GPU_BLOCK);
    add_loop(self, rows, 0, LOOP_GPU_BLOCK);
    for (int v = 0, first = self->loops.count; v < sweep->source->rank; v++) {
        if (!has_bit(sweep->loose & ~self->finished, v)) continue;
        add_loop(self, v, 0, LOOP_GPU_BLOCK);
        LAST(self->loops).is_fused = self->loops.count > first + 1;
    }
}

static void move_outermost(Builder *self, int position) {
    PlannedLoop loop = self->loops.items[position];
    double trips = self->trips[position];
    for (; position < self->loops.count - 1; position++) {
        self->loops.items[position] = self->loops.items[position + 1];
        self->trips[position] = self->trips[position + 1];
    }
    self->loops.items[position] = loop;
    self->trips[position] = trips;
}

static void add_spare_rvars(Builder *self, int columns, int rows) {
    for (int v = self->sweep->source->rank; v < self->sweep->count; v++)
        if (v != columns && v != rows) add_loop(self, v, 0, LOOP_SERIAL);
}

static LoopNest kernel_nest(Planner *planner, Arena *arena, Sweep *sweep, Shape shape) {
    Builder self = builder_new(planner, arena, sweep, sweep->whole);
    int columns = column_variable(sweep), scattered = scattered_variable(sweep);
    add_channels(&self);
    if (scattered != NONE) {
        int threads = self.loops.count;
        add_loop(&self, scattered, GROUP_SIZE, LOOP_GPU_THREAD);
        add_spare_rvars(&self, NONE, NONE);
        move_outermost(&self, threads);
        add_blocks(&self, NONE, NONE);
        return finish_nest(&self, NULL, 1, 1);
    }
    add_loop(&self, sweep->lanes, shape.lanes, LOOP_VECTORIZED);
    add_loop(&self, sweep->rows, shape.rows, LOOP_UNROLLED);
    add_reduction(&self, true);
    add_spare_rvars(&self, columns, sweep->rows);
    self.block_end = self.loops.count;
    add_loop(&self, columns, shape.width, LOOP_GPU_THREAD);
    add_loop(&self, sweep->rows, shape.height, LOOP_GPU_THREAD);
    add_blocks(&self, columns, sweep->rows);
    return finish_nest(&self, NULL, 1, 1);
}

// The group's work-items step through the tile together.
static LoopNest local_nest(Group *group, Sweep *sweep, Shape shape, Site *site, const Span *box) {
    Builder self =
        builder_new(group->planner, group->arena, sweep, variables_for(group->arena, sweep, box));
    int columns = column_variable(sweep), rows = sweep->rows;
    add_channels(&self);
    add_reduction(&self, true);
    int first = self.block_end = self.loops.count;
    add_loop(&self, columns, shape.width, LOOP_GPU_THREAD);
    add_loop(&self, rows, shape.height, LOOP_GPU_THREAD);
    int count = self.loops.count - first;
    add_others(&self, true);
    for (int i = 0; i < count; i++)
        move_outermost(&self, first);
    return finish_nest(&self, site, site->iterations, 1);
}

static LoopNest private_nest(Group *group, Sweep *sweep, Shape shape, Site *site, const Span *box) {
    const Span *variables = variables_for(group->arena, sweep, box);
    sweep->width = sweep->register_width = shape.lanes;
    for (int d = 0; d < sweep->source->rank; d++) {
        double extent = extent_of(variables[d]);
        sweep->block[d] = d != sweep->lanes && extent <= SQUARE ? (int)extent : 1;
    }
    return nest_within(group->planner, group->arena, sweep, site, variables, site->iterations);
}

// Whatever the arguments are.
static bool has_fixed_tile(const Source *source) {
    FOR_EACH (edge, source->readers)
        if (!(*edge)->is_fixed) return false;
    for (int d = 0; d < source->rank; d++)
        if (source->array->func->dimensions[d].extent || !is_pure_in(source, d)) return false;
    return true;
}

static const Trial *measure_item(Planner *planner, Sweep *sweep, Shape shape) {
    int copies[MAX_VARIABLES];
    for (int v = 0; v < sweep->count; v++)
        copies[v] = v == sweep->lanes  ? shape.lanes
                    : v == sweep->rows ? shape.rows
                                       : sweep->block[v];
    return measure_body(meter_new(planner, sweep, sweep->lanes), copies);
}

// For each point, in a kernel of its own.
static double cost_as_kernel(Planner *planner, Sweep *sweep) {
    if (sweep->lanes == NONE || sweep->rows == NONE || sweep->size > LARGEST_ITEM / 4)
        return sweep->cost;
    double points = 16;
    for (int v = 0; v < sweep->count; v++)
        points *= sweep->block[v];
    return measure_item(planner, sweep, (Shape){.lanes = 4, .rows = 4})->cost / points;
}

static double computing_cost(Group *group, const Source *source, Shape shape, const Span *box) {
    double cost = 0;
    FOR_EACH (item, source->sweeps) {
        const Sweep *sweep = *item;
        const Span *variables = variables_for(group->arena, sweep, box);
        double points = volume_of(variables, sweep->count);
        int columns = column_variable(sweep);
        if (columns != NONE) {
            double warps = extent_of(variables[columns]) / fmin(shape.width, WARP);
            points *= ceil(warps) / warps;
        }
        cost += points * sweep->cost;
    }
    return cost;
}

// What computing it in local memory saves, if anything.
static double local_saving(Group *group, const Source *source, Shape shape, const Site *site,
                           const Span *box) {
    double points = site->iterations * volume_of(box, source->rank);
    double excess = fmax(points / volume_of(source->region, source->rank) - 1, 0);
    double inside = site->iterations * computing_cost(group, source, shape, box) +
                    points * LOCAL_COST + excess * source->upstream;
    double outside = 0;
    FOR_EACH (sweep, source->sweeps)
        outside += (*sweep)->kernel_cost * volume_of((*sweep)->whole, (*sweep)->count) +
                   2 * trip_cost(group->planner, source) + LAUNCH_COST;
    return outside - inside;
}

static bool is_in_threads(const Site *site) {
    for (; site->outer; site = site->outer)
        if (site->owner->loops.items[site->loop].kind == LOOP_GPU_THREAD) return true;
    return false;
}

// Returns what it saves.
static double place_member(Group *group, Source *source, Shape shape, double *room) {
    Site *site = common_site(group, source);
    if (!site || !has_fixed_tile(source)) return 0;
    bool is_private =
        source->is_pointwise && accumulates(LAST(source->sweeps)) && is_in_threads(site);
    while (!is_private && site && !(site->is_tile && site->owner == group->head))
        site = site->outer;
    if (!site || (!is_private && scattered_variable(group->head) != NONE)) return 0;
    Span *box = demand_at(group, source, site);
    double bytes = bytes_in(source, box);
    double saving = is_private ? 2 * trip_cost(group->planner, source) + LAUNCH_COST
                               : local_saving(group, source, shape, site, box);
    if (saving <= 0 || (!is_private && 1.1 * bytes > *room)) return 0;
    *room -= is_private ? 0 : 1.1 * bytes;
    admit(group, source, site, box);
    FOR_EACH (sweep, source->sweeps)
        give_nest(group, *sweep,
                  (is_private ? private_nest : local_nest)(group, *sweep, shape, site, box));
    return saving;
}

// Returns what its members save. Without local memory, a fixed grid strides over the blocks.
static double grow_kernel(Planner *planner, Sweep *head, Shape shape, bool is_final) {
    Group group =
        group_new(planner, planner->arena, head, kernel_nest(planner, planner->arena, head, shape));
    double saving = 0, room = LOCAL_BYTES * fmin(knob(planner, KNOB_CACHE), 1), all = room;
    for (Source *source; (source = next_candidate(&group));)
        saving += place_member(&group, source, shape, &room);
    FOR_EACH (loop, head->loops)
        if (room == all && loop->kind == LOOP_GPU_BLOCK) loop->kind = LOOP_GPU_GRID;
    if (!is_final) dissolve(&group);
    return saving;
}

// Of its own code, with what the copies share counted once, and of the sums that it will compute.
static double item_size(Planner *planner, Sweep *sweep, Shape shape) {
    double size = measure_item(planner, sweep, shape)->size;
    FOR_EACH (edge, sweep->edges)
        if ((*edge)->source->is_pointwise && (*edge)->source->sweeps.count > 1)
            size += LAST((*edge)->source->sweeps)->size * shape.lanes * shape.rows;
    return size;
}

static Shape shape_of(Planner *planner, Sweep *sweep, int lanes, int rows) {
    int columns = column_variable(sweep);
    double width = columns == NONE ? 1 : extent_of(sweep->whole[columns]);
    double height = sweep->rows == NONE ? 1 : extent_of(sweep->whole[sweep->rows]);
    Shape shape = {.lanes = sweep->lanes == NONE
                                ? 1
                                : power_of_two_below(fmin(lanes * knob(planner, KNOB_WIDTH), 16)),
                   .rows = power_of_two_below(fmin(rows * knob(planner, KNOB_ROWS), height / 4))};
    double most = volume_along(sweep, sweep->loose) / BUSY_ITEMS;
    while (shape.lanes > 1 && shape.lanes * WARP > 2 * width)
        shape.lanes /= 2;
    while (shape.lanes * shape.rows > 1 &&
           (shape.lanes * shape.rows > most || item_size(planner, sweep, shape) > LARGEST_ITEM))
        *(shape.rows > 1 && 2 * shape.rows >= shape.lanes ? &shape.rows : &shape.lanes) /= 2;
    // Few work-items are spread over small groups, so that every unit has some.
    int size = power_of_two_below(fmin(fmax(volume_along(sweep, sweep->loose) / 256, WARP),
                                       GROUP_SIZE * fmin(knob(planner, KNOB_STRIP), 1)));
    shape.width = power_of_two_below(fmin(2 * width / shape.lanes - 1, height == 1 ? size : WARP));
    shape.height = power_of_two_below(fmin((double)size / shape.width, height / shape.rows));
    return shape;
}

// Smaller tiles leave room for more in local memory, but their items share less.
static Shape choose_shape(Planner *planner, Sweep *head) {
    static const struct {
        int lanes, rows;
        double cost; // For each point.
    } choices[] = {{4, 4, 0}, {4, 2, 0.5}, {2, 2, 2}, {1, 4, 3}, {1, 2, 4}};
    Shape best = {0};
    double most = -INFINITY;
    for (int i = 0; i < COUNT_OF(choices); i++) {
        Shape shape = shape_of(planner, head, choices[i].lanes, choices[i].rows);
        double saving = grow_kernel(planner, head, shape, false) -
                        choices[i].cost * volume_along(head, head->loose);
        if (saving <= most) continue;
        most = saving;
        best = shape;
    }
    return best;
}

void place_kernels(Planner *planner) {
    estimate_upstream(planner);
    for (int i = 0; i < planner->func_count; i++)
        FOR_EACH (sweep, planner->sources[i].sweeps)
            (*sweep)->kernel_cost = cost_as_kernel(planner, *sweep);
    for (int i = planner->func_count - 1; i >= 0; i--) {
        Source *source = &planner->sources[i];
        if (!source->is_stored || source->is_left || source->site) continue;
        planner->request->poll(planner->request->poll_data);
        for (int stage = source->sweeps.count - 1; stage >= 0; stage--) {
            Sweep *head = source->sweeps.items[stage];
            grow_kernel(planner, head, choose_shape(planner, head), true);
        }
    }
    record_placement(planner);
}
