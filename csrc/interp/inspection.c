// Showing the host a work-group's local memory, at a barrier.
#include "interp/simulator.h"

// In the Func's own shape if that is constant and there is one copy of it, or else flat.
static LocalArray describe_array(const Simulator *self, const PoolState *pool, Arena *arena) {
    const Memory *memory = &pool->memory;
    Expr tenant = pool->watch.tenant;
    const ExprList *shape = map_get(&self->offload->shapes, KEY(tenant));
    int64_t *extents = NEW_ARRAY(arena, int64_t, shape->count + 1), count = 1;
    bool has_shape = find_tenant(self->kernel, tenant)->is_single;
    for (int i = 0; has_shape && i < shape->count; i++) {
        has_shape = is_const(shape->items[i]);
        count *= extents[i] = has_shape ? value_of(shape->items[i]) : 1;
    }
    if (!has_shape) count = extents[0] = memory->last + 1;
    bool *is_defined = NEW_ARRAY(arena, bool, count);
    for (int64_t i = 0; i < count; i++) {
        Lane lane = {.is_poison = true};
        memory_load(memory, memory->element, i, &lane);
        is_defined[i] = !lane.is_poison;
    }
    return (LocalArray){
        tenant->symbol->name, memory->element, has_shape ? shape->count : 1, extents, count,
        memory->origin,       is_defined};
}

static void show_group(void *data) {
    const Simulator *self = data;
    const Kernel *kernel = self->kernel;
    LocalArray *arrays = NEW_ARRAY(scratch_arena(), LocalArray, kernel->pools.count);
    BarrierStop stop = {kernel->stage, .number = (int)self->epoch, .arrays = arrays};
    split_number(self->group, self->grid.groups, stop.group);
    for (int d = 0; d < GPU_DIMENSIONS; d++) {
        stop.groups[d] = self->grid.groups[d];
        stop.threads[d] = self->grid.threads[d];
    }
    for (int i = 0; i < kernel->pools.count; i++)
        if (!kernel->pools.items[i].is_global && self->pools[i].watch.tenant)
            arrays[stop.array_count++] = describe_array(self, &self->pools[i], scratch_arena());
    self->simulation->at_barrier(&stop, self->simulation->data);
}

// Each stop is an attempt of its own, so that what it allocates is freed.
void stop_at_barrier(Simulator *simulator) {
    Error error;
    if (simulator->simulation->at_barrier && !attempt(show_group, simulator, &error))
        fail_again(&error);
}
