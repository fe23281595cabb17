// Choosing, for a GPU, what is computed inside each kernel, and the shape that lets it save most.
//
// A stage at the root is a kernel. A Func whose readers are all in the kernel goes in local memory
// if its tile has a fixed size that fits, and its halo costs less than a trip through global
// memory. Sums that are read pointwise stay in their work-item's registers. A group that has a
// whole row takes every level of the row's reductions, and keeps those of no fixed size in global
// memory. A scatter into a few bins is counted in local memory, inside the kernel that copies them
// out.
#include "autosched/costs.h"
#include "autosched/kernel_nests.h"
#include "base/stack.h"

// A kernel as it grows.
typedef struct Launch {
    Group group;
    Shape shape;
    double room; // Bytes of local memory that are left.
} Launch;

// The dimensions in which the arguments may change the size of its tile.
static unsigned varying_dimensions(const Source *source) {
    unsigned varying = 0;
    FOR_EACH (edge, source->readers) {
        varying |= (*edge)->varying;
        const Source *reader = (*edge)->reader->source;
        FOR_EACH (reach, (*edge)->coordinates)
            for (int v = 0; v < reader->rank; v++)
                if (has_bit(reader->varying, v) && reach->slopes[v] != 0)
                    varying |= 1U << reach->dimension;
    }
    for (int d = 0; d < source->rank; d++) {
        varying |= (unsigned)is_computed_whole(source, d) << d;
        varying &= ~((unsigned)has_fixed_extent(source, d) << d);
    }
    return varying;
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
        *(has_bit(sweep->parallel, v) ? &items : &steps) *=
            ceil(extent_of(variables[v]) / copies_in_item(sweep, shape, v));
    return ceil(items / WARP) * WARP * steps * measure_item(group->planner, sweep, shape)->cost;
}

// A member's work-items have four lanes, and as many rows as gain by sharing their loads.
static Shape member_shape(Launch *self, Sweep *sweep, const Span *box) {
    const Span *variables = variables_for(self->group.arena, sweep, box);
    Shape best = {1, 1, .width = self->shape.width, .height = self->shape.height};
    if (scatters(sweep)) return best;
    double fewest = self->shape.work == TEAM_ROW ? self->shape.width : 8; // Work-items in a row.
    if (sweep->lanes != NONE && 4 * sweep->size <= LARGEST_ITEM)
        best.lanes = power_of_two_below(fmin(4, extent_of(variables[sweep->lanes]) / fewest));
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
    double groups = site->iterations;
    for (const Site *around = site; around->outer; around = around->outer)
        if (around->is_tile && around->owner == group->head) groups = around->iterations;
    // The rest of the group waits while a few work-items make the tile.
    double waiting = fmax(threads / volume_of(box, source->rank), 1);
    double saving = -points * GPU_LOCAL - excess * source->upstream * waiting;
    FOR_EACH (item, source->sweeps) {
        Sweep *sweep = *item;
        const Span *variables = variables_for(group->arena, sweep, box);
        double items = 1;
        for (int v = 0; v < sweep->count; v++)
            items *= has_bit(sweep->parallel, v) ? extent_of(variables[v]) : 1;
        items = groups * fmax(fmin(items, threads), WARP);
        double inside =
            tile_cost(group, sweep, member_shape(self, sweep, box), box) + threads * GPU_BARRIER;
        double own_items = fmax(volume_along(sweep, sweep->parallel), WARP);
        double outside = sweep->kernel_cost * own_items * volume_along(sweep, sweep->ordered);
        if (sweep->ordered) inside *= fmin(waiting, threads / WARP);
        saving += time_for(outside, own_items) + 2 * trip_cost(group->planner, source) +
                  GPU_LAUNCH - time_for(site->iterations * inside, items);
    }
    return saving;
}

static LoopKind kind_of(const Site *site) {
    return site->owner->loops.items[site->loop].kind;
}

// A kernel that computes a single point is one work-item, with no loops.
static bool is_in_work_item(const Launch *self, const Site *site) {
    for (; site->outer; site = site->outer)
        if (kind_of(site) == LOOP_GPU_THREAD) return true;
    return self->group.head->count == 0;
}

// The innermost site that the whole group is in at once.
static Site *tile_around(const Launch *self, Site *site) {
    while (site && site->outer && !(site->is_tile && site->owner == self->group.head) &&
           !site->owner->loops.items[site->loop].is_together)
        site = site->outer;
    return site && site->outer ? site : NULL;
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

static void admit_locally(Launch *self, Source *source, Site *site, Span *box, Teamwork work) {
    admit(&self->group, source, site, box);
    FOR_EACH (sweep, source->sweeps) {
        Shape shape = member_shape(self, *sweep, box);
        shape.work = work;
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
        admit_locally(self, scatter, site, demand_at(&self->group, scatter, site), TEAM_TILE);
        scatter->alignment = 1; // Its bins have been given no slack.
        return;
    }
    while (!is_gpu_loop(kind_of(site)))
        site = site->outer;
    scatter->memory = MEMORY_GPU_SHARED;
    admit_privately(self, scatter, site);
}

// The last level of a long sum may have a single step.
static bool is_pointwise_sum(const Source *source) {
    const Sweep *last = LAST(source->sweeps);
    bool has_one_step = last->count > source->rank &&
                        volume_of(last->whole + source->rank, last->count - source->rank) == 1;
    return source->is_pointwise && (accumulates(last) || (has_one_step && !scatters(last)));
}

static bool shares_lanes_with_reader(const Source *source) {
    const Edge *edge = source->readers.items[0];
    int own = LAST(source->sweeps)->lanes, readers = edge->reader->lanes;
    FOR_EACH (reach, edge->coordinates)
        if (reach->dimension == own && readers != NONE && reach->slopes[readers] != 0) return true;
    return own == NONE && readers == NONE;
}

// Its sums are loaded and stored at each step, between barriers.
static double admit_in_steps(Launch *self, Source *source, Site *site) {
    Span *box = demand_at(&self->group, source, site);
    const Sweep *last = LAST(source->sweeps);
    double bytes = bytes_in(source, box), threads = self->shape.width * self->shape.height;
    if (local_bytes(source, box) > self->room) return -INFINITY;
    self->room -= local_bytes(source, box);
    admit_locally(self, source, site, box, TEAM_STEPS);
    return -site->iterations * volume_along(last, last->ordered) *
           (bytes / 8 * GPU_LOCAL + threads * GPU_BARRIER);
}

// A group's second pass over its row finds it in a cache.
static double rereading_saving(const Launch *self, const Source *source) {
    double saving = 0;
    FOR_EACH (edge, LAST(source->sweeps)->edges)
        FOR_EACH (again, self->group.head->edges)
            if ((*edge)->source == (*again)->source)
                saving += trip_cost(self->group.planner, (*edge)->source);
    return saving;
}

// Whether it is a level of the reduction of a group's own row. Those pay only all together.
static bool reduces_row(const Launch *self, const Source *source, const Site *tile,
                        const Span *box) {
    const Sweep *head = self->group.head;
    return self->shape.work == TEAM_ROW &&
           2 * volume_of(source->region, source->rank) <= volume_of(head->whole, head->count) &&
           tile->iterations * volume_of(box, source->rank) <=
               volume_of(source->region, source->rank);
}

// Returns what it saves.
static double place_member(Launch *self, Source *source) {
    Group *group = &self->group;
    if (source == tallied_by(group->head)) {
        admit_scatter(self, source);
        return 0;
    }
    Site *site = common_site(group, source);
    if (!site || source->role == ROLE_TALLY || source->role == ROLE_KERNEL) return 0;
    unsigned varying = varying_dimensions(source);
    Site *tile = shared_rvar(group->head) == NONE ? tile_around(self, site) : NULL;
    if (!varying && is_pointwise_sum(source) && is_in_work_item(self, site) &&
        shares_lanes_with_reader(source)) {
        double saving = 2 * trip_cost(group->planner, source) + GPU_LAUNCH;
        if (tile && self->shape.work == TEAM_STEPS &&
            has_producer_for_each_step(LAST(source->sweeps)))
            return saving + admit_in_steps(self, source, tile);
        admit_privately(self, source, site);
        return saving;
    }
    if (!tile) return 0;
    Span *box = demand_at(group, source, tile);
    bool is_level = reduces_row(self, source, tile, box);
    double bytes = varying ? 0 : local_bytes(source, box);
    if (bytes > self->room || (varying && !is_level)) return 0;
    double saving = local_saving(self, source, tile, box);
    if (saving <= 0 && !is_level) return 0;
    if (is_level) saving += rereading_saving(self, source);
    self->room -= bytes;
    source->varying = varying;
    source->memory = varying ? MEMORY_HEAP : MEMORY_AUTO;
    admit_locally(self, source, tile, box, TEAM_TILE);
    return saving;
}

// Returns what its members save.
static double grow_kernel(Planner *planner, Sweep *head, Shape shape, bool is_final) {
    const Source *scatter = tallied_by(head);
    LoopNest nest =
        scatter ? tally_nest(planner, head, scatter, shape) : kernel_nest(planner, head, shape);
    double saving = 0, share = fmin(knob(planner, head->source, KNOB_CACHE), 1);
    Launch self = {group_new(planner, planner->arena, head, nest), shape,
                   share * planner->machine->group.local_bytes};
    for (Source *source; (source = next_candidate(&self.group));)
        saving += place_member(&self, source);
    // A fixed grid spares a small body the cost of starting, but a large one needs its registers.
    bool strides = self.group.members.count == 0 && !head->ordered &&
                   measure_item(planner, head, shape)->size <= SMALL_ITEM;
    FOR_EACH (loop, head->loops)
        if (strides && loop->kind == LOOP_GPU_BLOCK) loop->kind = LOOP_GPU_GRID;
    if (!is_final) dissolve(&self.group);
    return saving;
}

static Shape choose_shape(Planner *planner, Sweep *head) {
    if (tallied_by(head)) return tally_shape(planner, tallied_by(head));
    Candidate candidates[MOST_CANDIDATES], *best = candidates;
    int count = propose_shapes(planner, head, candidates);
    for (Candidate *each = candidates; each < candidates + count; each++) {
        each->cost -= grow_kernel(planner, head, each->shape, false);
        if (each->cost < best->cost) best = each;
    }
    return best->shape;
}

void place_kernels(Planner *planner) {
    estimate_upstream(planner);
    for (int i = 0; i < planner->func_count; i++)
        FOR_EACH (sweep, planner->sources[i].sweeps)
            (*sweep)->kernel_cost = cost_as_kernel(planner, *sweep);
    for (int i = planner->func_count - 1; i >= 0; i--) {
        Source *source = &planner->sources[i];
        if (!source->is_stored || source->keeps_loops || source->site || source->is_extern)
            continue;
        take_step();
        for (int stage = source->sweeps.count - 1; stage >= 0; stage--) {
            Sweep *head = source->sweeps.items[stage];
            grow_kernel(planner, head, choose_shape(planner, head), true);
        }
    }
    record_placement(planner);
}
