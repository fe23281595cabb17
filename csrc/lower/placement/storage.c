// Sizing and laying out storage.
//
// A buffer must hold all that is touched while it lives, tails included. That is found from the
// loops as they will really run: each nest's footprint is widened, loop by loop, out to the level
// of the storage. For the caller's buffers, the entry checks compare it with what was given.

#include <stdlib.h>

#include "arith/build.h"
#include "arith/prove.h"
#include "lang/contextual.h"
#include "lower/definitions/translate.h"
#include "lower/gpu/gpu.h"
#include "lower/messages.h"
#include "lower/passes.h"
#include "lower/requests/requests.h"

// A constant bound stands in for an extent if it is below these, alone and all together: constant
// strides make cheaper addresses, and a constant size can go on the stack.
enum { LARGEST_CONSTANT_EXTENT = 1 << 12, LARGEST_CONSTANT_COUNT = 1 << 22 };

static int compare_with_production(const void *array, const void *production) {
    return func_index(array) - func_index((*(Production *const *)production)->array);
}

Storage *storage_at(const Level *level, const Array *array) {
    if (array->external) return array->external;
    for (; level; level = level->outer) {
        const Level *host = level->host ? level->host : level;
        if (host->productions.count == 0) continue;
        Production *const *found = (Production *const *)bsearch(
            array, (const void *)host->productions.items, (size_t)host->productions.count,
            sizeof(Production *), compare_with_production);
        if (found) return (*found)->storage;
    }
    return NULL;
}

Interval widen_to(Interval interval, Level *from, const Level *to) {
    for (; from->depth > to->depth; from = from->outer)
        if (iterates(from)) interval = interval_hull(&from->scope, interval);
    return interval;
}

Box add_touched(Lowering *lw, Box into, const Nest *nest, const Access *access,
                const Level *level) {
    FOR_EACH (guest, level->guests)
        if ((*guest)->nest == nest) return add_touched(lw, into, nest, access, *guest);
    bool is_own = level->nest == nest;
    Scope scope = scope_of(nest->definition, is_own ? level->box : nest->whole);
    Box box = add_footprint(lw, NULL, &scope, nest->definition, access);
    for (int d = 0; d < access->array->rank; d++) {
        if (!is_own) box[d] = widen_to(box[d], nest->production->level, level);
        ENSURE(box[d].min && box[d].max);
        if (into) box[d] = interval_union(into[d], box[d]);
    }
    return box;
}

// Which of the level's steps the nest runs in.
static int step_within(const Level *level, const Nest *nest) {
    while (nest->production->level->depth > level->depth)
        nest = nest->production->level->nest;
    return nest->production->level == level ? nest->step : level->steps.count;
}

// A specialization may leave the nest out, or its read, and a stage that is not needed is skipped.
static Expr when_touched(Lowering *lw, const Nest *nest, const Access *access) {
    if (is_value(nest->when, 1) && is_value(nest->production->is_needed, 1)) return nest->when;
    Expr is_needed = nest->production->is_needed;
    bool is_unread = access->is_used && is_value(given_that(nest->when, access->is_used), 0);
    if (is_unread && !lw->is_traced) return int_like(is_needed, 0);
    return is_needed->depth == 0 ? both(nest->when, is_needed) : nest->when;
}

// Widening a footprint loop by loop can lose a clamp: one that an iteration's bounds make needless
// is dropped, and those bounds may then widen past it. Widening the variables first keeps it.
static void keep_clamps(Lowering *lw, Box box, const Nest *nest, const Access *access) {
    Scope scope = scope_of(nest->definition, nest->ever);
    Box ever = add_footprint(lw, NULL, &scope, nest->definition, access);
    for (int d = 0; d < access->array->rank; d++)
        box[d] = overlap_of_intervals(box[d], ever[d]);
}

static void touch(Lowering *lw, const Nest *nest, const Access *access) {
    Storage *storage = storage_at(nest->innermost, access->array);
    int step = step_within(storage->allocated_at, nest);
    if (!storage->touched || step < storage->first_step) storage->first_step = step;
    if (!storage->touched || step > storage->last_step) storage->last_step = step;
    Box box = add_touched(lw, NULL, nest, access, storage->level);
    if (access->array->external && nest->production->level != lw->root &&
        is_cautious(lw, CLAMP_READS))
        keep_clamps(lw, box, nest, access);
    for (int d = 0; d < access->array->rank; d++) {
        if (access->array->external) box[d] = only_when(when_touched(lw, nest, access), box[d]);
        if (storage->touched) box[d] = interval_union(storage->touched[d], box[d]);
    }
    storage->touched = box;
}

// What is stored further out than it is reused need only be allocated there.
static void shorten_life(Storage *storage) {
    const Production *production = storage->production;
    if (!production) return;
    storage->level = production->slides_along ? production->slides_along->outer : production->level;
}

static int64_t next_power_of_two(int64_t value) {
    int64_t power = 1;
    while (power < value)
        power *= 2;
    return power;
}

static bool slides_in(const Production *production, int d) {
    return production->slides_along && production->window_dimension == d;
}

// A window that slides along a vector's lanes is not folded: its vectors would wrap around.
static Expr automatic_fold(Lowering *lw, const Storage *storage, int d) {
    const Production *production = storage->production;
    if (!slides_in(production, d)) return NULL;
    if (d == storage->array->func->storage_order[0])
        for (const Level *level = production->level; level; level = level->inner)
            if (level->loop->kind == LOOP_VECTORIZED) return NULL;
    int64_t deepest = greater(constant_upper_bound(production->window_extent), 1);
    if (deepest > LARGEST_CONSTANT_EXTENT) return NULL;
    int64_t factor = next_power_of_two(deepest);
    bool saves = factor < constant_upper_bound(interval_extent(storage->touched[d]));
    return saves ? index_constant(lw->graph, factor) : NULL;
}

// A specialization's tails may write further than the stage's own.
static Box add_written(Lowering *lw, Box into, const Nest *nest) {
    Access writes = writes_of(lw, nest->definition);
    into = add_touched(lw, into, nest, &writes, nest->production->level);
    FOR_EACH (alternative, nest->alternatives)
        if (alternative->nest) into = add_written(lw, into, alternative->nest);
    return into;
}

// How much of a dimension must be distinct in memory at once.
static Expr live_extent(Lowering *lw, const Production *production, int d) {
    if (slides_in(production, d)) return production->window_extent;
    if (production->slides_along) return interval_extent(production->storage->touched[d]);
    Box written = NULL;
    FOR_EACH (stage, production->stages)
        written = add_written(lw, written, *stage);
    return interval_extent(written[d]);
}

static void require_room(Lowering *lw, Level *level, const Array *array, int d,
                         const char *directive, Expr needed, Expr room) {
    Check check =
        new_check(lw, at_most(needed, room), ERROR_SCHEDULE,
                  "%s has %s(%s, %e), but %e of its elements along %s are in use at once.",
                  describe_array(lw, array), directive, dimension_name(array->func, d), room,
                  needed, dimension_name(array->func, d));
    check.message.fault =
        array->func->dimensions[d].fold_factor ? FAULT_FOLD_TOO_SMALL : FAULT_STORAGE_TOO_SMALL;
    // It may be only a default tail that needs more.
    if (needed->depth == 0 && !is_cautious(lw, GUARD_TAILS)) check.cautions = GUARD_TAILS;
    require_at(lw, level, check);
}

static Expr fold_factor(Lowering *lw, const Storage *storage, int d) {
    Expr factor = translate_index(lw, storage->array->func->dimensions[d].fold_factor);
    if (!factor) return storage->array->func->is_exposed ? NULL : automatic_fold(lw, storage, d);
    const Production *production = storage->production;
    Expr live = live_extent(lw, production, d);
    // Where no window moves, there is nothing to reuse, and so no reason to refuse.
    if (!slides_in(production, d) && !prove_at_most(live, factor)) return NULL;
    require_room(lw, production->level, storage->array, d, "fold_storage", live, factor);
    return maximum(factor, int_like(factor, 1));
}

// The most that a dimension needs in any iteration that shares the allocation.
static Expr greatest_extent(Lowering *lw, const Storage *storage, int d, int64_t *constant_count) {
    Expr extent = interval_extent(storage->touched[d]), zero = int_like(extent, 0);
    Expr bound = translate_index(lw, storage->array->func->dimensions[d].storage_bound);
    if (bound) {
        require_room(lw, storage->level, storage->array, d, "bound_storage", extent, bound);
        return maximum(bound, zero);
    }
    int64_t most = greater(constant_upper_bound(extent), 1);
    if (most <= LARGEST_CONSTANT_EXTENT && most * *constant_count <= LARGEST_CONSTANT_COUNT) {
        *constant_count *= most;
        return int_like(extent, most);
    }
    Interval ever = widen_to(storage->touched[d], storage->level, storage->allocated_at);
    extent = widen_to(between(extent, extent), storage->level, storage->allocated_at).max;
    return maximum(minimum(extent, interval_extent(ever)), zero);
}

static bool is_vectorized(const Storage *storage) {
    FOR_EACH (loop, storage->array->func->stages.items[0]->loops)
        if (loop->kind == LOOP_VECTORIZED) return true;
    return false;
}

// Rows that are not short start on vector boundaries. Long ones take an odd number of cache lines,
// so that a column does not crowd into a few of the cache's sets.
static Expr padded(Lowering *lw, const Storage *storage, int d, Expr extent) {
    enum { SHORT_ROW = 4, LONG_ROW = 8 }; // In vectors, and in cache lines.
    const Func *func = storage->array->func;
    Expr asked = translate_index(lw, func->dimensions[d].storage_alignment);
    if (asked) return rounded_up(extent, maximum(asked, int_like(asked, 1)));
    if (d != func->storage_order[0] || func->rank == 1) return extent;
    if (lw->program->offload) return gpu_row_length(storage, extent);
    if (!is_vectorized(storage)) return extent;
    int bytes = type_bytes(func->types.items[0]);
    Expr vector = int_like(extent, target_vector_bytes(lw->options->target) / bytes);
    Expr line = int_like(extent, CACHE_LINE_BYTES / bytes);
    Expr odd_lines = add(rounded_up(sub(extent, line), times(line, 2)), line);
    return choose(
        less(extent, times(vector, SHORT_ROW)), extent,
        choose(less(extent, times(line, LONG_ROW)), rounded_up(extent, vector), odd_lines));
}

static bool is_all_written(const Storage *storage) {
    const Production *production = storage->production;
    bool is_written = storage->level == production->level && is_value(production->is_needed, 1) &&
                      !may_keep_old_values(storage->array->func);
    for (int d = 0; is_written && d < storage->array->rank; d++) {
        Interval written = production->region[d], touched = storage->touched[d];
        is_written =
            prove_at_most(written.min, touched.min) && prove_at_most(touched.max, written.max);
    }
    return is_written;
}

static void lay_out(Lowering *lw, Storage *storage) {
    const Array *array = storage->array;
    Axis *axes = NEW_ARRAY(lw->arena, Axis, array->rank);
    int64_t constant_count = 1;
    storage->count = index_constant(lw->graph, 1);
    for (int i = 0; i < array->rank; i++) {
        int d = array->func->storage_order[i];
        Expr fold = fold_factor(lw, storage, d);
        Expr extent = fold ? fold : greatest_extent(lw, storage, d, &constant_count);
        extent = padded(lw, storage, d, extent);
        axes[d] = (Axis){storage->touched[d].min, extent, storage->count, fold};
        storage->count = mul(storage->count, extent);
    }
    if (array->func->memory_type == MEMORY_REGISTER && !is_const(storage->count))
        fail(
            ERROR_SCHEDULE,
            "%s is stored in registers, but its size is not constant. Compute it at an inner loop, "
            "or give it bound, bound_extent or bound_storage.",
            describe_array(lw, array));
    FOR_EACH (handle, array->handles) {
        Expr memory = new_memory(lw->graph, array->name, storage->allocated_at->depth + 1,
                                 (*handle)->symbol->element);
        memory->symbol->has_unwritten_reads = lw->program->offload && !is_all_written(storage);
        PUSH(lw->arena, storage->planes, (Plane){memory, .axes = axes});
    }
    if (storage->copies) lay_out_ring(storage);
    if (storage->is_recalled) storage->first_step = 0;
    Lifetimes *lifetimes = storage->allocated_at->lifetimes;
    PUSH(lw->arena, lifetimes[storage->first_step].starting, storage);
    PUSH(lw->arena, lifetimes[storage->last_step].ending, storage);
}

void lay_out_storage(Lowering *lw) {
    FOR_EACH (storage, lw->storages)
        shorten_life(*storage);
    FOR_EACH (item, lw->nests) {
        Nest *nest = *item;
        nest->ever = NEW_ARRAY(lw->arena, Interval, nest->definition->variables.count);
        for (int i = 0; i < nest->definition->variables.count; i++)
            nest->ever[i] = widen_to(nest->whole[i], nest->production->level, lw->root);
        Access writes = writes_of(lw, nest->definition);
        touch(lw, nest, &writes);
        FOR_EACH (access, nest->definition->reads)
            touch(lw, nest, access);
    }
    FOR_EACH (storage, lw->storages)
        if (!(*storage)->array->external) lay_out(lw, *storage);
}
