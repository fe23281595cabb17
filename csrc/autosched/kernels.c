// Choosing, for a GPU, each kernel's work-groups and what is computed inside them.
//
// A stage at the root is a kernel. Each work-item computes a vector of a few rows, so that accesses
// are wide and a stencil's rows share their loads. A Func whose readers are all in the kernel goes
// in local memory if its tile has a fixed size that fits, and its halo costs less than a trip
// through global memory. Sums that are read pointwise stay in their work-item's registers.
// A scatter into a few bins is counted in local memory, inside the kernel that copies them out.
#include "autosched/costs.h"
#include "autosched/kernel_nests.h"

// Work-items in a group that shares nothing, and nodes of code in one of them.
enum { PLAIN_GROUP = 128, SMALL_ITEM = 128, LARGEST_ITEM = 1600 };

// In the time of the whole device, as if it were one core.
static const double LAUNCH_COST = 3e7, LOCAL_COST = 4, BARRIER_COST = 20;

// A kernel as it grows.
typedef struct Launch {
    Group group;
    Shape shape;
    double room; // Bytes of local memory that are left.
} Launch;

// Whatever the arguments are.
static bool has_fixed_tile(const Source *source) {
    unsigned varying = 0;
    FOR_EACH (edge, source->readers)
        varying |= (*edge)->varying;
    for (int d = 0; d < source->rank; d++)
        if ((is_computed_whole(source, d) || has_bit(varying, d)) && !has_fixed_extent(source, d))
            return false;
    return true;
}

static int copies_in_item(const Sweep *sweep, Shape shape, int v) {
    if (v == sweep->lanes || v == sweep->rows) return v == sweep->lanes ? shape.lanes : shape.rows;
    return extent_of(sweep->whole[v]) <= CHANNELS ? sweep->block[v] : 1;
}

static const Trial *measure_item(Planner *planner, Sweep *sweep, Shape shape) {
    const Trial **known = &sweep->items[__builtin_ctz(shape.lanes)][__builtin_ctz(shape.rows)];
    if (*known) return *known;
    int copies[MAX_VARIABLES];
    for (int v = 0; v < sweep->count; v++)
        copies[v] = copies_in_item(sweep, shape, v);
    return *known = measure_body(meter_new(planner, sweep, sweep->lanes), copies);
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

// Too few work-items leave the rest of the device idle.
static double time_for(double work, double items) {
    return work * fmax(BUSY_ITEMS / items, 1);
}

// The cost of one tile, with whole warps of work-items.
static double tile_cost(Group *group, Sweep *sweep, Shape shape, const Span *box) {
    const Span *variables = variables_for(group->arena, sweep, box);
    double items = 1, steps = 1;
    for (int v = 0; v < sweep->count; v++)
        *(has_bit(sweep->loose, v) ? &items : &steps) *=
            ceil(extent_of(variables[v]) / copies_in_item(sweep, shape, v));
    return ceil(items / WARP) * WARP * steps * measure_item(group->planner, sweep, shape)->cost;
}

// A member's work-items have four lanes, and as many rows as gain by sharing their loads.
static Shape member_shape(Launch *self, Sweep *sweep, const Span *box) {
    const Span *variables = variables_for(self->group.arena, sweep, box);
    Shape best = {1, 1, self->shape.width, self->shape.height};
    if (scatters(sweep)) return best;
    if (sweep->lanes != NONE && 4 * sweep->size <= LARGEST_ITEM)
        best.lanes = power_of_two_below(fmin(4, extent_of(variables[sweep->lanes]) / 8));
    double least = tile_cost(&self->group, sweep, best, box);
    for (Shape shape = best; sweep->rows != NONE && (shape.rows *= 2) <= 4;) {
        if (sweep->size * shape.lanes * shape.rows > LARGEST_ITEM) break;
        double cost = tile_cost(&self->group, sweep, shape, box);
        if (cost > 0.9 * least) break;
        least = cost;
        best = shape;
    }
    return best;
}

// What computing it in local memory saves, if anything.
static double local_saving(Launch *self, const Source *source, const Site *site, const Span *box) {
    Group *group = &self->group;
    double points = site->iterations * volume_of(box, source->rank);
    double excess = fmax(points / volume_of(source->region, source->rank) - 1, 0);
    double threads = self->shape.width * self->shape.height;
    double saving = -points * LOCAL_COST - excess * source->upstream;
    FOR_EACH (item, source->sweeps) {
        Sweep *sweep = *item;
        const Span *variables = variables_for(group->arena, sweep, box);
        double items = 1;
        for (int v = 0; v < sweep->count; v++)
            items *= has_bit(sweep->loose, v) ? extent_of(variables[v]) : 1;
        items = site->iterations * fmax(fmin(items, threads), WARP);
        double inside =
            tile_cost(group, sweep, member_shape(self, sweep, box), box) + threads * BARRIER_COST;
        double own_items = fmax(volume_along(sweep, sweep->loose), WARP);
        double outside = sweep->kernel_cost * own_items * volume_along(sweep, sweep->bound);
        saving += time_for(outside, own_items) + 2 * trip_cost(group->planner, source) +
                  LAUNCH_COST - time_for(site->iterations * inside, items);
    }
    return saving;
}

static LoopKind kind_of(const Site *site) {
    return site->owner->loops.items[site->loop].kind;
}

static bool is_in_threads(const Site *site) {
    for (; site->outer; site = site->outer)
        if (kind_of(site) == LOOP_GPU_THREAD) return true;
    return false;
}

static Site *tile_around(const Launch *self, Site *site) {
    while (site && !(site->is_tile && site->owner == self->group.head))
        site = site->outer;
    return site;
}

// With room to align it, and for the phase at which a tile of a resampling begins.
static double local_bytes(const Source *source, const Span *box) {
    double bytes = source->bytes;
    for (int d = 0; d < source->rank; d++) {
        double extent = extent_of(box[d]), slack = d == source->lanes ? 6 : extent > CHANNELS;
        bool is_all = extent >= extent_of(source->region[d]) && has_fixed_extent(source, d);
        bytes *= is_all ? extent : extent + slack;
    }
    return bytes;
}

static void admit_privately(Launch *self, Source *source, Site *site) {
    Span *box = demand_at(&self->group, source, site);
    admit(&self->group, source, site, box);
    FOR_EACH (sweep, source->sweeps)
        give_nest(&self->group, *sweep, private_nest(&self->group, *sweep, self->shape, site, box));
}

static void admit_locally(Launch *self, Source *source, Site *site, Span *box) {
    admit(&self->group, source, site, box);
    FOR_EACH (sweep, source->sweeps) {
        Shape shape = member_shape(self, *sweep, box);
        give_nest(&self->group, *sweep, local_nest(&self->group, *sweep, shape, site, box));
        if (*sweep == source->sweeps.items[0]) source->alignment = shape.lanes;
    }
}

// The scatter that a kernel counts in local memory, or NULL.
static Source *tallied_by(const Sweep *head) {
    Source *scatter = head->source->role == ROLE_TALLY ? head->edges.items[0]->source : NULL;
    bool is_its_own = scatter && scatter->readers.count == 1 && scatter->possible_readers <= 1;
    return is_its_own && scatter->tallying != IN_PLACE ? scatter : NULL;
}

static void admit_scatter(Launch *self, Source *scatter) {
    Site *site = self->group.head->innermost;
    self->room = 0;
    if (scatter->tallying == BY_GROUP) {
        site = tile_around(self, site);
        admit_locally(self, scatter, site, demand_at(&self->group, scatter, site));
        scatter->alignment = 1; // Its bins have been given no slack.
        return;
    }
    while (!is_gpu_loop(kind_of(site)))
        site = site->outer;
    admit_privately(self, scatter, site);
}

// Returns what it saves.
static double place_member(Launch *self, Source *source) {
    Group *group = &self->group;
    if (source == tallied_by(group->head)) {
        admit_scatter(self, source);
        return 0;
    }
    Site *site = common_site(group, source);
    if (!site || source->role == ROLE_TALLY || !has_fixed_tile(source)) return 0;
    const Sweep *last = LAST(source->sweeps);
    if (source->is_pointwise && accumulates(last) && is_in_threads(site) &&
        last->lanes == source->uses.items[0].reader->lanes) {
        admit_privately(self, source, site);
        return 2 * trip_cost(group->planner, source) + LAUNCH_COST;
    }
    site = tile_around(self, site);
    if (!site || shared_rvar(group->head) != NONE) return 0;
    Span *box = demand_at(group, source, site);
    double bytes = local_bytes(source, box);
    double saving = bytes <= self->room ? local_saving(self, source, site, box) : 0;
    if (saving <= 0) return 0;
    self->room -= bytes;
    admit_locally(self, source, site, box);
    return saving;
}

// Returns what its members save.
static double grow_kernel(Planner *planner, Sweep *head, Shape shape, bool is_final) {
    const Source *scatter = tallied_by(head);
    LoopNest nest =
        scatter ? tally_nest(planner, head, scatter, shape) : kernel_nest(planner, head, shape);
    double saving = 0, share = fmin(knob(planner, KNOB_CACHE), 1);
    Launch self = {group_new(planner, planner->arena, head, nest), shape,
                   share * planner->request->group.local_bytes};
    for (Source *source; (source = next_candidate(&self.group));)
        saving += place_member(&self, source);
    // A fixed grid spares a small body the cost of starting, but a large one needs its registers.
    bool strides = self.group.members.count == 0 && !head->bound &&
                   measure_item(planner, head, shape)->size <= SMALL_ITEM;
    FOR_EACH (loop, head->loops)
        if (strides && loop->kind == LOOP_GPU_BLOCK) loop->kind = LOOP_GPU_GRID;
    if (!is_final) dissolve(&self.group);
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

// Few work-items are spread over small groups, so that every unit has some.
static void arrange_group(const Planner *planner, Shape *shape, double width, double height,
                          double size) {
    size = fmin(size * fmin(knob(planner, KNOB_STRIP), 1), planner->request->group.items);
    int across = power_of_two_below(height == 1 ? size : fmin(size, WARP));
    shape->width = power_of_two_below(fmin(2 * width / shape->lanes - 1, across));
    shape->height = power_of_two_below(fmin(size / shape->width, height / shape->rows));
}

static Shape shape_of(Planner *planner, Sweep *sweep, int lanes, int rows, int size) {
    int columns = column_variable(sweep);
    double width = columns == NONE ? 1 : extent_of(sweep->whole[columns]);
    double height = sweep->rows == NONE ? 1 : extent_of(sweep->whole[sweep->rows]);
    Shape shape = {
        .lanes = power_of_two_below(fmin(lanes * knob(planner, KNOB_WIDTH), 16)),
        .rows = power_of_two_below(fmin(fmin(rows * knob(planner, KNOB_ROWS), 16), height / 4))};
    if (sweep->lanes == NONE || scatters(sweep)) shape.lanes = 1;
    if (scatters(sweep)) shape.rows = 1;
    double points = volume_along(sweep, sweep->loose);
    while (shape.lanes > 1 && shape.lanes * WARP > 2 * width)
        shape.lanes /= 2;
    while (shape.lanes * shape.rows > 1 && (shape.lanes * shape.rows > points / BUSY_ITEMS ||
                                            item_size(planner, sweep, shape) > LARGEST_ITEM))
        *(shape.rows > 1 && 2 * shape.rows >= shape.lanes ? &shape.rows : &shape.lanes) /= 2;
    arrange_group(planner, &shape, width, height, fmin(fmax(points / 256, WARP), size));
    return shape;
}

static Shape tally_shape(const Planner *planner, const Source *scatter) {
    GroupLimits limits = planner->request->group;
    if (scatter->tallying == BY_GROUP) return (Shape){1, 1, power_of_two_below(limits.items), 1};
    double extents[MAX_DIMENSIONS + 2] = {1, 1};
    for (int d = 0, count = 0; d < scatter->rank; d++)
        if (is_pure_in(scatter, d) && extent_of(scatter->region[d]) > CHANNELS)
            extents[count++] = extent_of(scatter->region[d]);
    Shape shape = {.lanes = 1, .rows = 1};
    arrange_group(planner, &shape, extents[0], extents[1],
                  fmin(PLAIN_GROUP, limits.local_bytes / bytes_of_bins(scatter)));
    return shape;
}

// Smaller tiles leave room for more in local memory, but their items share less. Larger groups
// have less halo, but wait longer at each barrier.
static Shape choose_shape(Planner *planner, Sweep *head) {
    static const struct {
        int lanes, rows, size;
        double cost; // For each point.
    } choices[] = {{4, 4, PLAIN_GROUP, 0}, {4, 4, 256, 0.5}, {4, 2, PLAIN_GROUP, 0.5},
                   {4, 2, 256, 1},         {2, 2, 256, 2.5}, {1, 4, 256, 3.5},
                   {1, 2, 256, 4.5}};
    if (tallied_by(head)) return tally_shape(planner, tallied_by(head));
    Shape best = {0};
    double most = -INFINITY;
    for (int i = 0; i < COUNT_OF(choices); i++) {
        Shape shape = shape_of(planner, head, choices[i].lanes, choices[i].rows, choices[i].size);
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
