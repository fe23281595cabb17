// Choosing, for a CPU, the tiles of each stage at the root and what is computed inside them.
//
// Stages are taken from consumers to producers. For each of a few dozen tilings, a group is grown
// greedily: a Func whose readers are all in it goes to its cheapest site, unless the root is
// cheaper. The tiling wins whose group saves most against computing each member at the root. The
// search is so linear in stages, since groups are bounded.
#include <stdlib.h>

#include "autosched/costs.h"
#include "autosched/groups.h"
#include "base/stack.h"

typedef struct Account {
    Group group;
    double share;       // Of the group's work that the slowest thread does.
    double work;        // Of all the threads.
    double spared;      // The time that its members would take at the root.
    double live, moved; // Bytes: in use at once, and passing to or from those.
} Account;

typedef struct Offer {
    Site *site;
    Span *box;
    double times, work, live, moved;
    bool slides, oscillates;
} Offer;

static double computing_cost(Arena *arena, const Source *source, const Span *box) {
    double cost = 0;
    FOR_EACH (sweep, source->sweeps)
        cost += nest_cost(*sweep, variables_for(arena, *sweep, box));
    return cost;
}

// How often its stages go over all of a box.
static double passes_over(const Source *source) {
    double passes = 0;
    FOR_EACH (item, source->sweeps) {
        const Sweep *sweep = *item;
        bool repeats = sweep->reducing == AROUND_TILE;
        passes += repeats ? 2 * volume_along(sweep, sweep->ordered) : 1 + (sweep->ordered != 0);
    }
    return passes;
}

// With its own threads, and besides whatever `extra` work.
static double time_at_root(Account *self, const Source *source, double extra) {
    const Planner *planner = self->group.planner;
    double time = 0, threads = planner->machine->threads;
    FOR_EACH (item, source->sweeps) {
        const Sweep *sweep = *item;
        double work = nest_cost(sweep, sweep->whole) + 1.5 * trip_cost(planner, source) + extra;
        double tasks = volume_along(sweep, sweep->parallel) / sweep->width;
        time += fmin(work, 1.03 * work / fmax(fmin(threads, tasks), 1) + WAKING);
        extra = 0;
    }
    return time;
}

// A window that oscillates makes those of its producers oscillate too.
static unsigned oscillating_dimensions(const Source *source) {
    unsigned dimensions = 0;
    FOR_EACH (edge, source->readers)
        dimensions |= (*edge)->reader->source->oscillates ? ~0U : (*edge)->oscillating;
    return dimensions;
}

// A window slides along the rows if just one of its dimensions moves with them.
static void slide(Account *self, const Source *source, Offer *offer) {
    const Site *site = offer->site;
    const Span *outer = demand_at(&self->group, source, site->outer);
    int moving = NONE;
    for (int d = 0; d < source->rank; d++) {
        if (extent_of(outer[d]) < extent_of(offer->box[d]) + 0.25) continue;
        if (moving != NONE || d == source->lanes) return;
        moving = d;
    }
    offer->oscillates = has_bit(oscillating_dimensions(source), moving);
    if (moving == NONE || offer->oscillates) return;
    double window = extent_of(offer->box[moving]), whole = extent_of(outer[moving]);
    double step = (whole - window) / fmax(site->iterations / site->outer->iterations - 1, 1);
    if (step > window) return;
    offer->slides = true;
    offer->live *= exp2(ceil(log2(ceil(window)))) / window;
    offer->box[moving].min = offer->box[moving].max + 1 - fmax(step, 1);
    offer->times = site->outer->iterations * whole / fmax(step, 1);
}

// How many separate runs of memory a box has. Rows that start close together are one.
static double runs_in(const Source *source, const Span *box) {
    enum { NEAR_BYTES = 512 };
    int dense = source->buffer ? densest_dimension(source) : source->layout.innermost;
    double runs = 1;
    for (int d = 0; dense != NONE && d < source->rank; d++) {
        bool is_near = source->buffer &&
                       llabs(source->buffer->dimensions[d].stride) * source->bytes <= NEAR_BYTES;
        if (d != dense && !is_near) runs *= extent_of(box[d]);
    }
    return runs;
}

// Many short rows of an image defeat the prefetcher, however much of them the tile goes on to use.
static double stalling_cost(Account *self, const Source *source, const Span *box) {
    enum { MOST_STREAMS = 16, LONG_ROW = 1024 };
    double cost = 0;
    FOR_EACH (sweep, source->sweeps)
        FOR_EACH (edge, (*sweep)->edges) {
            const Source *image = (*edge)->source;
            if (!image->buffer || source->role == ROLE_PANEL || (*sweep)->is_product ||
                image->rank == 0)
                continue;
            const Span *variables = variables_for(self->group.arena, *sweep, box);
            const Span *read = footprint_of(self->group.arena, *edge, variables);
            double rows = runs_in(image, read);
            double rate = traffic_rate(self->group.planner, 2 * bytes_in(image, image->region));
            if (rows > MOST_STREAMS && bytes_in(image, read) < rows * LONG_ROW &&
                rows <= volume_of(variables, (*sweep)->count) / (*sweep)->width)
                cost += rows * COLD_ROW * rate;
        }
    return cost;
}

// `read` is how many bytes its readers take from it, if that is more than is in its boxes.
static Offer offer_at(Account *self, const Source *source, Site *site, double read) {
    Offer offer = {site, demand_at(&self->group, source, site), .times = site->iterations};
    offer.live = bytes_in(source, offer.box);
    read = fmax(read, offer.live * site->iterations);
    if (site->is_row) slide(self, source, &offer);
    offer.work = offer.times * computing_cost(self->group.arena, source, offer.box);
    FOR_EACH (edge, source->readers)
        offer.work += offer.times * (*edge)->bounding;
    if (source->sweeps.count > 1)
        offer.work += offer.times * stalling_cost(self, source, offer.box);
    if (!offer.slides && offer.live > 1 << 14) offer.work += offer.times * ALLOCATING;
    offer.moved = read + offer.times * bytes_in(source, offer.box) * passes_over(source);
    // What is used at once, while it is still in registers or close to them, goes no further.
    if (!offer.slides && offer.live <= 2048) offer.live = offer.moved = 0;
    return offer;
}

static double time_of(const Account *self, const Source *source, const Offer *offer) {
    const Planner *planner = self->group.planner;
    double excess = offer->times * volume_of(offer->box, source->rank) /
                    volume_of(source->region, source->rank);
    double traffic =
        (self->moved + offer->moved) * traffic_rate(planner, self->live + offer->live) -
        self->moved * traffic_rate(planner, self->live);
    return (offer->work + traffic + fmax(excess - 1, 0) * source->upstream) * self->share;
}

// What a scan's stages share stays in a cache only if they are inside a consumer's tile.
static bool receives_a_scan(const Source *source) {
    const Sweep *last = LAST(source->sweeps);
    if (source->role == ROLE_NONE) return last->reducing == AROUND_ROW && !accumulates(last);
    return last->edges.count == 1 && !last->edges.items[0]->source->buffer &&
           receives_a_scan(last->edges.items[0]->source);
}

static bool must_be_at_root(const Source *source) {
    if (source->role == ROLE_BUFFER && receives_a_scan(source)) return true;
    return LAST(source->sweeps)->is_product && !lives_in_registers(source);
}

// Of what the group fetches anyway, and the Func would fetch again at the root.
static double shared_reading(const Account *self, const Source *source) {
    double cost = 0;
    FOR_EACH (sweep, source->sweeps)
        FOR_EACH (edge, (*sweep)->edges)
            if (is_waiting(&self->group, (*edge)->source))
                cost += trip_cost(self->group.planner, (*edge)->source);
    return cost;
}

static Offer best_offer(Account *self, const Source *source) {
    const Planner *planner = self->group.planner;
    Site *site = common_site(&self->group, source);
    if (!site || must_be_at_root(source)) return (Offer){0};
    if (lives_in_registers(source) && site->outer) return offer_at(self, source, site, 0);
    if (planner->strategy.is_plain && !source->is_pointwise) return (Offer){0};
    Offer *offers = NEW_ARRAY(self->group.arena, Offer, site->depth + 1); // The last is the root.
    int count = 0, best = site->depth;
    double least =
        time_at_root(self, source, trip_cost(planner, source) + shared_reading(self, source));
    for (double read = 0; site->outer; site = site->outer, count++) {
        if (site->is_row)
            read = site->iterations * bytes_in(source, demand_at(&self->group, source, site));
        offers[count] = offer_at(self, source, site, read);
        if (source->role == ROLE_PANEL && site->is_tile) return offers[count];
        double time = time_of(self, source, &offers[count]);
        if (time >= least) continue;
        // Going further out takes its producers along, which a small gain is not worth.
        least = time - 0.01 * source->dearest_producer * self->share;
        best = count;
    }
    return offers[greater(lesser(best + turn_of(planner, source, KNOB_LEVEL), count), 0)];
}

// A window that is filled from memory is best filled a block at a time, just ahead of its one
// reader, so that fetching overlaps with the reader's work.
static bool can_keep_step(Group *group, const Source *source) {
    const Sweep *head = group->head, *sweep = source->sweeps.items[0];
    const Site *block = head->innermost;
    if (source->readers.count > 1 || source->readers.items[0]->reader != head || head->jam > 1 ||
        source->sweeps.count > 1 || block->outer != source->site || source->lanes == NONE ||
        sweep->needs_slivers)
        return false;
    FOR_EACH (edge, sweep->edges)
        if (!(*edge)->source->buffer) return false;
    return extent_of(demand_at(group, source, block)[source->lanes]) == sweep->width;
}

static void accept(Account *self, Source *source, const Offer *offer) {
    Group *group = &self->group;
    double reading = 0;
    admit(group, source, offer->site, offer->box);
    source->slides = offer->slides;
    source->oscillates = offer->oscillates;
    source->is_in_step = offer->slides && can_keep_step(group, source);
    FOR_EACH (sweep, source->sweeps) {
        const Span *variables = variables_for(group->arena, *sweep, offer->box);
        give_nest(group, *sweep,
                  nest_within(group->planner, group->arena, *sweep, offer->site, variables,
                              offer->times));
        FOR_EACH (edge, (*sweep)->edges)
            reading += trip_cost(group->planner, (*edge)->source);
    }
    self->spared += time_at_root(self, source, reading);
    self->work += offer->work;
    self->live += offer->live;
    self->moved += offer->moved;
}

// Each tile fetches its own part of what is outside the group, a row at a time.
static double fetching_cost(const Planner *planner, const Source *source, const Span *box) {
    double rate = traffic_rate(planner, 2 * bytes_in(source, source->region));
    double rows = runs_in(source, box);
    return rate * (bytes_in(source, box) + rows * COLD_ROW / traffic_rate(planner, INFINITY));
}

// A thread takes its tiles in order, so what they share is in any cache that one tile's part fits.
static double spared_by_neighbours(const Planner *planner, const Source *source, const Span *box,
                                   double times) {
    double whole = bytes_in(source, source->region), part = bytes_in(source, box);
    return fmax(times * part - whole, 0) *
           fmax(traffic_rate(planner, 2 * whole) - traffic_rate(planner, 4 * part), 0);
}

static void charge_for_outsiders(Account *self) {
    Group *group = &self->group;
    const Site *tile = group->root, *row = NULL;
    for (const Site *site = group->head->innermost; site; site = site->outer) {
        if (site->is_tile) tile = site;
        if (site->is_row) row = site;
    }
    const Source *own = group->head->source;
    Span written[MAX_DIMENSIONS];
    for (int d = 0; d < own->rank; d++)
        written[d] = has_bit(group->head->parallel, d) ? tile->variables[d] : own->region[d];
    if (group->head->parallel & ((1U << own->rank) - 1))
        self->work += 1.5 * tile->iterations * fetching_cost(group->planner, own, written);
    if (group->head->reducing == AROUND_TILE) {
        self->live += bytes_in(own, written);
        self->moved += tile->iterations * bytes_in(own, written) * passes_over(own);
    }
    bool has_buffers = self->live > 0;
    FOR_EACH (source, group->outsiders) {
        const Site *site = tile;
        const Span *box;
        while (!(box = read_at(group, *source, site)))
            site = site->outer;
        double times = site->iterations * share_touched(group, *source, site, box);
        self->work += times * fetching_cost(group->planner, *source, box);
        // A tile with buffers of its own would push the last tile's reads out of the cache.
        if (!has_buffers) self->work -= spared_by_neighbours(group->planner, *source, box, times);
        box = row ? read_at(group, *source, row) : NULL;
        if (!box) continue;
        double bytes = bytes_in(*source, box) * share_touched(group, *source, row, box);
        self->live += bytes;
        self->moved += row->iterations * bytes;
    }
    double share = is_jammed(group->head, tile->variables) ? group->head->jam_share : 1;
    self->work += tile->iterations * share * nest_cost(group->head, tile->variables);
}

// Returns the group's time, less what it spares.
static double grow_group(Planner *planner, Arena *arena, Sweep *head, Tiling tiling,
                         bool is_final) {
    LoopNest nest = nest_at_root(planner, arena, head, tiling);
    double rounds = ceil(nest.tasks / planner->machine->threads);
    // Threads do not start or run at quite the same speed.
    Account self = {group_new(planner, arena, head, nest), fmin((rounds + 0.25) / nest.tasks, 1),
                    .work = nest.tasks * TASK};
    for (Source *source; (source = next_candidate(&self.group));) {
        Offer offer = best_offer(&self, source);
        if (offer.site)
            accept(&self, source, &offer);
        else
            leave_outside(&self.group, source);
    }
    charge_for_outsiders(&self);
    if (!is_final) dissolve(&self.group);
    double work = self.work + self.moved * traffic_rate(planner, self.live);
    double time = work * self.share + (nest.tasks > 1 ? WAKING : 0);
    if (is_final) planner->time += time;
    return time - self.spared;
}

typedef struct Search {
    Planner *planner;
    Sweep *head;
    Arena *arena; // Emptied after each try.
    Tiling best;
    double least;
} Search;

static bool cuts(const Sweep *sweep, int v, int points) {
    return points == 0 || (v != NONE && points < extent_of(sweep->whole[v]));
}

static void try_tiling(Search *search, Tiling tiling) {
    const Sweep *head = search->head;
    if (!cuts(head, column_variable(head), tiling.width) || !cuts(head, head->rows, tiling.height))
        return;
    double time = grow_group(search->planner, search->arena, search->head, tiling, false);
    arena_free(search->arena);
    // Planes that take turns break the prefetcher's streams, so they must gain something.
    if (tiling.others > search->best.others) time += 0.02 * fabs(time);
    if (time >= search->least) return;
    search->least = time;
    search->best = tiling;
}

static void try_tilings(Search *search, Others others) {
    const Sweep *head = search->head;
    int columns = column_variable(head),
        block = head->width * (columns == NONE ? 1 : head->block[columns]);
    double extent = columns == NONE ? 1 : extent_of(head->whole[columns]);
    int by_threads = power_of_two_below(extent / (8 * search->planner->machine->threads));
    const int widths[] = {0, head->rows == NONE ? (int)greater(by_threads, block) : 1024, 256, 64};
    static const int heights[] = {0, 128, 32, 8, 1};
    for (int h = 0; h < COUNT_OF(heights); h++) {
        // A panel is dense only if the tile is one block wide.
        for (int w = 0; w < (head->is_product ? 1 : COUNT_OF(widths)); w++) {
            int width = head->is_product ? (block < extent ? block : 0) : widths[w];
            if (width == 0 || width >= block)
                try_tiling(search, (Tiling){width, heights[h], others, true});
        }
    }
}

// Twice and half the best height, and then likewise the width.
static void try_neighbours(Search *search) {
    Tiling near = search->best;
    const int heights[] = {2 * near.height, near.height / 2};
    const int widths[] = {2 * near.width, near.width / 2};
    for (int i = 0; i < COUNT_OF(heights); i++) {
        near.height = heights[i];
        if (near.height > 0) try_tiling(search, near);
    }
    near = search->best;
    for (int i = 0; i < COUNT_OF(widths) && !search->head->is_product; i++) {
        near.width = widths[i];
        if (near.width > 0) try_tiling(search, near);
    }
}

static int tuned_size(const Planner *planner, const Sweep *head, Knob which, int v, int size) {
    double factor = knob(planner, head->source, which);
    if (v == NONE || factor == 1) return size;
    int tuned = power_of_two_below(factor * (size ? size : extent_of(head->whole[v])));
    return cuts(head, v, tuned) && (size || factor < 1) ? tuned : 0;
}

static Tiling choose_tiling(Planner *planner, Arena *arena, Sweep *head) {
    Search search = {planner, head, arena, {0}, INFINITY};
    try_tilings(&search, OUTSIDE_TILE);
    if (__builtin_popcount(head->parallel) > 2) {
        try_tilings(&search, INSIDE_ROW);
        try_tilings(&search, INSIDE_TILE);
    }
    try_neighbours(&search);
    Tiling serial = search.best;
    serial.is_parallel = false;
    try_tiling(&search, serial);
    if (!head->is_product) try_tiling(&search, (Tiling){0});
    search.best.height = tuned_size(planner, head, KNOB_STRIP, head->rows, search.best.height);
    search.best.width =
        tuned_size(planner, head, KNOB_TILE, column_variable(head), search.best.width);
    return search.best;
}

static void free_arena(void *arena) {
    arena_free(arena);
}

void place_funcs(Planner *planner) {
    Arena *arena = NEW(scratch_arena(), Arena);
    defer(free_arena, arena);
    estimate_upstream(planner);
    for (int i = planner->func_count - 1; i >= 0; i--) {
        Source *source = &planner->sources[i];
        for (int stage = 0; source->is_stored && stage < source->sweeps.count; stage++) {
            const Sweep *sweep = source->sweeps.items[stage];
            planner->time += code_cost(planner, STAGE_NODES + sweep->bulk);
            if (source->keeps_loops) planner->time += nest_cost(sweep, sweep->whole);
        }
        if (!source->is_stored || source->keeps_loops || source->site || source->is_extern)
            continue;
        take_step();
        for (int stage = source->sweeps.count - 1; stage >= 0; stage--) {
            Sweep *head = source->sweeps.items[stage];
            grow_group(planner, planner->arena, head, choose_tiling(planner, arena, head), true);
        }
    }
    record_placement(planner);
}
