// A work-item computes a vector of a few rows, so that accesses are wide and a stencil's rows share
// their loads. It shrinks until its code fits in the registers and the device has enough to do.
#include "autosched/kernel_shapes.h"
// Work-items in a group that shares nothing.
enum { PLAIN_GROUP = 128 };

int copies_in_item(const Sweep *sweep, Shape shape, int v) {
    if (v == sweep->lanes || v == sweep->rows) return v == sweep->lanes ? shape.lanes : shape.rows;
    return extent_of(sweep->whole[v]) <= CHANNELS ? sweep->block[v] : 1;
}

const Trial *measure_item(Planner *planner, Sweep *sweep, Shape shape) {
    const Trial **known = &sweep->items[__builtin_ctz(shape.lanes)][__builtin_ctz(shape.rows)];
    if (*known) return *known;
    int copies[MAX_VARIABLES];
    for (int v = 0; v < sweep->count; v++)
        copies[v] = copies_in_item(sweep, shape, v);
    return *known = measure_body(meter_new(planner, sweep, sweep->lanes), copies);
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
    size = fmin(size * fmin(knob(planner, NULL, KNOB_STRIP), 1), planner->machine->group.items);
    int across = power_of_two_below(height == 1 ? size : fmin(size, shape->width));
    shape->width = power_of_two_below(fmin(2 * width / shape->lanes - 1, across));
    shape->height = power_of_two_below(fmin(size / shape->width, height / shape->rows));
}

// Whether something is dense along the sweep's rows, so that a warp should span several.
static bool reads_across(const Sweep *sweep) {
    if (sweep->lanes == NONE || sweep->rows == NONE) return false;
    FOR_EACH (edge, sweep->edges) {
        const Source *source = (*edge)->source;
        int dense = source->buffer ? densest_dimension(source) : source->layout.innermost;
        FOR_EACH (reach, (*edge)->coordinates)
            if (reach->dimension == dense && reach->slopes[sweep->rows] != 0 &&
                reach->slopes[sweep->lanes] == 0 && moves_with(*edge, sweep->lanes))
                return true;
    }
    return false;
}

// The nearest to `wanted` that suits the sweep's sizes.
static Shape fit_shape(Planner *planner, Sweep *sweep, Shape wanted) {
    int columns = column_variable(sweep);
    double width = columns == NONE ? 1 : extent_of(sweep->whole[columns]);
    double height = sweep->rows == NONE ? 1 : extent_of(sweep->whole[sweep->rows]);
    Shape shape = wanted;
    shape.lanes =
        power_of_two_below(fmin(wanted.lanes * knob(planner, sweep->source, KNOB_WIDTH), 16));
    shape.rows = power_of_two_below(
        fmin(fmin(wanted.rows * knob(planner, sweep->source, KNOB_ROWS), 16), height / 4));
    if (sweep->lanes == NONE || scatters(sweep)) shape.lanes = 1;
    if (scatters(sweep) || shape.work == TEAM_ROW) shape.rows = 1;
    double points = volume_along(sweep, sweep->parallel), size = wanted.width * wanted.height;
    for (int v = 0; v < sweep->count; v++)
        points /= copies_in_item(sweep, (Shape){.lanes = 1, .rows = 1}, v);
    while (shape.lanes > 1 && shape.lanes * WARP > 2 * width)
        shape.lanes /= 2;
    while (shape.lanes * shape.rows > 1 && (shape.lanes * shape.rows > points / BUSY_ITEMS ||
                                            item_size(planner, sweep, shape) > LARGEST_ITEM))
        *(shape.rows > 1 && 2 * shape.rows >= shape.lanes ? &shape.rows : &shape.lanes) /= 2;
    if (shape.work == TEAM_ROW) {
        shape.width = row_team(planner, width);
        return shape;
    }
    shape.is_layered = sweep->layers != NONE && shape.work == TEAM_TILE &&
                       item_size(planner, sweep, shape) <= 0.6 * LARGEST_ITEM &&
                       2.0 * shape.lanes * shape.rows <= points / BUSY_ITEMS;
    if (reads_across(sweep)) shape.width = WARP / 4;
    arrange_group(planner, &shape, width, height, fmin(fmax(points / 256, WARP), size));
    return shape;
}

// Whether each of a product's rows takes a pointer of its own, for want of a constant stride.
static bool has_pointer_for_each_row(const Planner *planner, const Sweep *product) {
    FOR_EACH (edge, product->edges) {
        int image = (*edge)->source->index - planner->func_count;
        FOR_EACH (reach, (*edge)->coordinates)
            if (image >= 0 && reach->slopes[product->rows] != 0 &&
                !planner->snapshot->parameters.items[image]->constraints[reach->dimension].stride)
                return true;
    }
    return false;
}

// The best for a kernel that keeps nothing in local memory.
static Shape plain_shape(Planner *planner, Sweep *head) {
    FOR_EACH (edge, head->edges)
        if (lives_in_registers((*edge)->source))
            return has_pointer_for_each_row(planner, LAST((*edge)->source->sweeps))
                       ? (Shape){8, 8, .width = 16, .height = 8}
                       : (Shape){4, 16, .width = 32, .height = 4};
    Shape shape = {4, 4, .width = 32, .height = 4}, row = {4, 1, .width = 32, .height = 4};
    if (head->lanes == NONE || head->rows == NONE || head->size > LARGEST_ITEM / 4) return shape;
    // Gathers are best waited for by many small work-items, unless rows have much to share.
    double shared = measure_item(planner, head, shape)->cost / shape.rows;
    if (head->gathers && measure_item(planner, head, row)->cost < 1.25 * shared) return row;
    if (head->is_narrow && item_size(planner, head, shape) > 2 * SMALL_ITEM) shape.lanes = 8;
    return shape;
}

static bool may_pay(const Sweep *head, Teamwork work) {
    int columns = column_variable(head);
    FOR_EACH (edge, head->edges) {
        const Source *source = (*edge)->source;
        if (head->ordered || columns == NONE || source->sweeps.count < 2) continue;
        const Sweep *last = LAST(source->sweeps);
        if (work == TEAM_ROW && !moves_with(*edge, columns)) return true;
        if (work == TEAM_STEPS && source->is_pointwise && accumulates(last) &&
            has_producer_for_each_step(last))
            return true;
    }
    return work == TEAM_TILE;
}

// Smaller tiles leave room for more in local memory, but their items share less. Larger groups
// have less halo, but wait longer at each barrier.
int propose_shapes(Planner *planner, Sweep *head, Candidate candidates[MOST_CANDIDATES]) {
    static const struct {
        int lanes, rows, width, height;
        Teamwork work;
        double cost; // For each point.
    } others[MOST_CANDIDATES - 1] = {
        {4, 4, 32, 4, TEAM_TILE, 0.1}, {4, 4, 32, 8, TEAM_TILE, 0.5},
        {4, 2, 32, 4, TEAM_TILE, 0.5}, {4, 2, 32, 8, TEAM_TILE, 1},
        {2, 2, 32, 8, TEAM_TILE, 2.5}, {1, 4, 32, 8, TEAM_TILE, 3.5},
        {1, 2, 32, 8, TEAM_TILE, 4.5}, {4, 1, 32, 1, TEAM_ROW, 0.5},
        {4, 4, 16, 8, TEAM_STEPS, 0},  {4, 2, 8, 16, TEAM_STEPS, 0.5},
        {4, 2, 8, 8, TEAM_STEPS, 0.5},
    };
    int count = 0;
    candidates[count++] = (Candidate){fit_shape(planner, head, plain_shape(planner, head)), 0};
    for (int i = 0; i < COUNT_OF(others); i++) {
        Shape shape = {others[i].lanes, others[i].rows, others[i].width, others[i].height,
                       .work = others[i].work};
        if (may_pay(head, shape.work))
            candidates[count++] = (Candidate){fit_shape(planner, head, shape),
                                              others[i].cost * volume_along(head, head->parallel)};
    }
    return count;
}

Shape tally_shape(const Planner *planner, const Source *scatter) {
    GroupLimits limits = planner->machine->group;
    if (scatter->tallying == BY_GROUP)
        return (Shape){1, 1, .width = power_of_two_below(limits.items), .height = 1};
    double extents[MAX_DIMENSIONS + 2] = {1, 1};
    for (int d = 0, count = 0; d < scatter->rank; d++)
        if (is_pure_in(scatter, d) && extent_of(scatter->region[d]) > CHANNELS)
            extents[count++] = extent_of(scatter->region[d]);
    Shape shape = {.lanes = 1, .rows = 1, .width = WARP};
    arrange_group(planner, &shape, extents[0], extents[1],
                  fmin(PLAIN_GROUP, limits.local_bytes / bytes_of_bins(scatter)));
    return shape;
}
