// The work-group simulator: runs a launch one group at a time, and a group from barrier to barrier.
//
// A statement with no barrier in it is run by each work-item in turn, in the checking interpreter.
// One that has is run once for the whole group, whose work-items must all agree on its course.
#include "interp/simulator.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/stack.h"
#include "base/text.h"
#include "ir/image.h"

const HlcLimits simulator_limits = {
    .name = "the simulator",
    .threads = 1024,
    .threads_along = {1024, 1024, 64},
    .local_bytes = 48 << 10,
    .allocation_bytes = (int64_t)4 << 30,
    .compute_units = 1,
    .has_float64 = true,
    .has_atomics64 = true,
    .image_side = 16384,
    .image_side_3d = 2048,
    .has_3d_image_writes = true,
};

// Work-items.

static void set_variable(Checker *checker, Expr variable, int64_t value) {
    slot_of(checker, variable)->lanes->bits = (Bits)value;
}

// Nothing that another work-item has computed holds for this one.
static void become(Simulator *self, int64_t thread) {
    Checker *checker = self->checker;
    int64_t ids[GPU_DIMENSIONS];
    self->thread = thread;
    split_number(thread, self->grid.threads, ids);
    for (int d = 0; d < GPU_DIMENSIONS; d++)
        set_variable(checker, self->kernel->local_ids[d], ids[d]);
    checker->time++;
    for (Iteration *at = checker->iteration; at != self->host_iteration; at = at->outer)
        at->time = slot_of(checker, at->variable)->time = checker->time;
    for (int d = 0; d < GPU_DIMENSIONS; d++)
        slot_of(checker, self->kernel->group_counts[d])->time = checker->time;
    take_step();
}

static int64_t agreed_value(Simulator *self, Expr e) {
    become(self, 0);
    int64_t value = index_value(self->checker, e);
    for (int64_t thread = 1; thread < self->group_size; thread++) {
        become(self, thread);
        if (index_value(self->checker, e) == value) continue;
        fault(self->checker, e,
              arena_print(
                  scratch_arena(), "a barrier is divergent: %s and %s take different paths to it",
                  describe_item(self, self->group, 0), describe_item(self, self->group, thread)));
    }
    return value;
}

// Work-groups.

static bool involves_group(const Stmt *stmt) {
    return is_barrier(stmt) || (stmt->kind == STMT_FOR && stmt->loop.kind == LOOP_GPU_GRID);
}

static void run_together(const Stmt *stmt, void *data);

static void loop_together(Simulator *self, const Stmt *stmt) {
    Checker *checker = self->checker;
    int64_t first = agreed_value(self, stmt->loop.min), last = agreed_value(self, stmt->loop.max);
    int64_t step = 1, ids[GPU_DIMENSIONS];
    if (stmt->loop.kind == LOOP_GPU_GRID) {
        split_number(self->group, self->grid.groups, ids);
        first += ids[stmt->loop.dimension];
        step = self->grid.groups[stmt->loop.dimension];
    }
    Iteration iteration = {.variable = stmt->loop.variable, .outer = checker->iteration};
    checker->iteration = &iteration;
    for (int64_t i = first; i <= last; i += step) {
        set_variable(checker, iteration.variable, i);
        run_together(stmt->body, self);
    }
    slot_of(checker, iteration.variable)->time = 0;
    checker->iteration = iteration.outer;
}

static void run_together(const Stmt *stmt, void *data) {
    Simulator *self = data;
    Checker *checker = self->checker;
    take_step();
    if (!contains_stmt(stmt, involves_group)) {
        for (int64_t thread = 0; stmt && thread < self->group_size; thread++) {
            become(self, thread);
            execute_stmt(stmt, checker);
        }
    } else if (stmt->kind == STMT_BARRIER) {
        stop_at_barrier(self);
        self->epoch++;
    } else if (stmt->kind == STMT_FOR) {
        loop_together(self, stmt);
    } else if (stmt->kind == STMT_IF) {
        run_together(
            agreed_value(self, stmt->branch.condition) ? stmt->body : stmt->branch.otherwise, self);
    } else {
        const char *outer = checker->producing;
        if (stmt->kind == STMT_PRODUCE) checker->producing = stmt->produced;
        visit_children(stmt, run_together, self);
        checker->producing = outer;
    }
}

static void run_group(Simulator *self) {
    const Kernel *kernel = self->kernel;
    int64_t ids[GPU_DIMENSIONS];
    split_number(self->group, self->grid.groups, ids);
    for (int d = 0; d < GPU_DIMENSIONS; d++) {
        set_variable(self->checker, kernel->group_ids[d], ids[d]);
        set_variable(self->checker, kernel->group_counts[d], self->grid.groups[d]);
    }
    for (int i = 0; i < kernel->pools.count; i++) {
        PoolState *pool = &self->pools[i];
        if (kernel->pools.items[i].is_global) continue;
        pool->watch.tenant = NULL;
        memset(pool->watch.histories, 0, (size_t)(pool->memory.last + 1) * sizeof(History));
    }
    self->epoch = 0;
    run_together(kernel->body, self);
}

// Launches.

static void keep_histories(Watch *watch, const Memory *memory) {
    size_t count = (size_t)(memory->last - memory->first + 2);
    watch->histories = calloc(count, sizeof(History));
    if (!watch->histories)
        fail(ERROR_MEMORY,
             "Out of memory while asking for %zu bytes, in which the simulator would record the "
             "accesses to %zu elements.",
             count * sizeof(History), count - 1);
}

static void begin_launch(Simulator *self, const HlcKernel *description) {
    const Kernel *kernel = self->kernel;
    for (int i = 0; i < kernel->pools.count; i++) {
        const Pool *pool = &kernel->pools.items[i];
        int64_t count = index_value(self->checker, pool->count);
        memory_allocate(&self->pools[i].memory, pool->element,
                        count * (pool->is_global ? self->grid.group_count : 1));
        keep_histories(&self->pools[i].watch, &self->pools[i].memory);
    }
    for (int i = 0; i < kernel->captures.count; i++) {
        Expr given = kernel->captures.items[i], capture = memory_behind(given);
        if (!capture) continue;
        const Memory *memory = memory_of(self->checker, capture);
        Watch *watch = watch_of(self, capture);
        HlcComplaint complaint;
        if (!hlc_check_allocation(&self->simulation->limits, capture->symbol->name,
                                  (memory->last - memory->first + 1) * type_bytes(memory->element),
                                  &complaint))
            fail(ERROR_DEVICE, "%s", complaint.text);
        bool is_written = description->parameters[i].role == HLC_ROLE_WRITTEN ||
                          (given->op == OP_IMAGE && VIEW_CONSTANT(given, is_written));
        if (is_written) keep_histories(watch, memory);
        if (watch->custody != WITH_DEVICE) watch->custody = is_written ? WITH_DEVICE : WITH_BOTH;
    }
}

static void end_launch(void *data) {
    Simulator *self = data;
    if (!self->kernel) return;
    for (int i = 0; i < self->kernel->pools.count; i++) {
        memory_close(&self->pools[i].memory);
        free(self->pools[i].watch.histories);
        self->pools[i].watch = (Watch){0};
    }
    FOR_EACH (capture, self->kernel->captures) {
        if (!memory_behind(*capture)) continue;
        Watch *watch = watch_of(self, memory_behind(*capture));
        free(watch->histories);
        watch->histories = NULL;
    }
    self->kernel = NULL;
}

static void launch(Simulator *self, const uint64_t *slots) {
    Checker *checker = self->checker;
    const HlcKernel *description = &self->offload->module->kernels[slots[0]];
    HlcComplaint complaint;
    if (!hlc_plan_launch(&self->simulation->limits, description, slots, &self->grid, &complaint) ||
        !hlc_check_views(&self->simulation->limits, self->offload->module, slots, &complaint))
        fail(ERROR_DEVICE, "%s", complaint.text);
    const Kernel *kernel = self->kernel = self->offload->kernels.items[slots[0]];
    self->group_size = self->grid.threads[0] * self->grid.threads[1] * self->grid.threads[2];
    begin_launch(self, description);

    const char *outer_producing = checker->producing;
    checker->producing = kernel->stage;
    self->host_iteration = checker->iteration;
    Iteration ids[2 * GPU_DIMENSIONS];
    for (int i = COUNT_OF(ids) - 1; i >= 0; i--) {
        Expr id = (i < GPU_DIMENSIONS ? kernel->local_ids : kernel->group_ids)[i % GPU_DIMENSIONS];
        ids[i] = (Iteration){.variable = id, .outer = checker->iteration};
        checker->iteration = &ids[i];
    }
    for (self->group = 0; self->group < self->grid.group_count; self->group++)
        run_group(self);
    checker->iteration = self->host_iteration;
    checker->producing = outer_producing;
    end_launch(self);
}

// The other services. One memory stands for both sides of an array, and has a custody.

static void allocate(Simulator *self, Expr array, int64_t count) {
    Memory *memory = memory_of(self->checker, array);
    Type element = array->symbol->element;
    HlcComplaint complaint;
    if (!hlc_check_allocation(&self->simulation->limits, array->symbol->name,
                              count * type_bytes(element), &complaint))
        fail(ERROR_DEVICE, "%s", complaint.text);
    *watch_of(self, array) =
        (Watch){.custody = WITH_BOTH, .is_device_only = memory->role == MEMORY_DEAD};
    if (memory->role == MEMORY_DEAD) memory_allocate(memory, element, count);
}

bool simulate_service(Checker *checker, const Stmt *call) {
    static const char prefix[] = "hlc_device_";
    if (strncmp(call->call.service, prefix, sizeof prefix - 1) != 0) return false;
    const char *service = call->call.service + sizeof prefix - 1;
    Simulator *self = checker->simulator;
    uint64_t slots[call->call.arguments.count + 1];
    memset(slots, 0, sizeof slots);
    for (int i = 0; i < call->call.arguments.count; i++)
        slots[i] = slot_of(checker, call->call.arguments.items[i])->lanes->bits;
    if (strcmp(service, "launch") == 0) {
        launch(self, slots);
        return true;
    }
    Expr array = self->offload->arrays.items[slots[0]];
    Watch *watch = watch_of(self, array);
    if (strcmp(service, "allocate") == 0) {
        allocate(self, array, (int64_t)slots[1]);
    } else if (strcmp(service, "release") == 0) {
        if (watch->is_device_only) memory_close(memory_of(checker, array));
        *watch = (Watch){0};
    } else if (watch->custody != WITH_HOST) { // A fetch.
        watch->custody = slots[1] ? WITH_HOST : WITH_BOTH;
    }
    return true;
}

Simulator *simulator_new(Checker *checker) {
    const Offload *offload = checker->program->offload;
    Simulator *self = NEW(scratch_arena(), Simulator);
    *self = (Simulator){checker, offload, checker->host->simulation,
                        .watches = NEW_ARRAY(scratch_arena(), Watch, checker->memory_count)};
    if (!self->simulation)
        self->simulation = arena_copy(scratch_arena(), &(Simulation){.limits = simulator_limits},
                                      sizeof(Simulation));
    int most_pools = 0;
    FOR_EACH (kernel, offload->kernels)
        if ((*kernel)->pools.count > most_pools) most_pools = (*kernel)->pools.count;
    self->pools = NEW_ARRAY(scratch_arena(), PoolState, most_pools);
    defer(end_launch, self);
    return self;
}

Memory *pooled_memory(const Simulator *simulator, Expr memory) {
    const Tenant *tenant = simulator->kernel ? find_tenant(simulator->kernel, memory) : NULL;
    return tenant ? &simulator->pools[tenant->pool].memory : NULL;
}

bool runs_on_device(const Simulator *simulator, Expr e) {
    return simulator && simulator->kernel && e->depth >= simulator->kernel->depth;
}
