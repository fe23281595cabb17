// Planning around the directives that the user has given.
//
// A Func with loops of its own keeps them, and so does one in whose loops another is computed. Such
// a stage is only given lanes and threads, if it has none. Whatever lies between a Func and the
// loop that it is computed in stays inlined, for at the root it would be outside that loop.
#include "autosched/costs.h"

static int host_at(LoopLevel level) {
    return level.kind == LEVEL_LOOP ? level.func->object.index : NONE;
}

static void keep_loops(Source *source) {
    source->keeps_loops = source->is_pinned = true;
}

// Returns the last Func in whose loops it is placed.
static int mark_hosts(Planner *planner, const Func *func) {
    int last = NONE,
        hosts[] = {host_at(func->computed_at), host_at(func->stored_at), host_at(func->hoisted_to)};
    for (int i = 0; i < COUNT_OF(hosts); i++) {
        if (hosts[i] != NONE) keep_loops(&planner->sources[hosts[i]]);
        last = (int)greater(last, hosts[i]);
    }
    FOR_EACH (stage, func->stages) {
        int leader = host_at((*stage)->computed_with);
        if (leader != NONE) keep_loops(&planner->sources[leader]);
        if (leader != NONE) planner->sources[leader].leads = true;
        FOR_EACH (prefetch, (*stage)->prefetches)
            if (prefetch->func && prefetch->func->object.index >= 0)
                planner->sources[prefetch->func->object.index].is_pinned = true;
    }
    return last;
}

static bool has_loop_directives(const Func *func) {
    FOR_EACH (stage, func->stages)
        if ((*stage)->is_scheduled) return true;
    return false;
}

bool is_own_reduction(const Definition *reader, const Access *access) {
    const Array *array = access->array;
    if (!array->func || array->definitions.count != 2 || reader->stage->index > 0 ||
        array->rank != reader->array->rank || array->func->output_buffers.count)
        return false;
    const Definition *update = array->definitions.items[1];
    for (int d = 0; d < array->rank; d++)
        if (update->coordinates.items[d] != update->variables.items[d] ||
            access->coordinates[d].count != 1 || access->coordinates[d].items[0]->op != OP_SYMBOL)
            return false;
    return update->domain;
}

static int count_readers(const Planner *planner, const Array *array) {
    int count = 0;
    for (int i = 0; i < planner->func_count; i++)
        FOR_EACH (definition, planner->sources[i].array->definitions)
            FOR_EACH (access, (*definition)->reads)
                count += access->array == array && (*definition)->array != array;
    return count;
}

// The `sum` in a Func that the user has scheduled goes where that does, as it would without us.
static void keep_own_reductions(Planner *planner, const Source *source) {
    const Definition *definition = source->array->definitions.items[0];
    FOR_EACH (access, definition->reads) {
        Source *reduction = source_of(planner, access->array);
        if (!is_own_reduction(definition, access) || reduction->keeps_loops ||
            reduction->is_pinned || reduction->must_be_stored ||
            count_readers(planner, access->array) > 1)
            continue;
        reduction->must_be_inlined = true;
        keep_loops(reduction);
    }
}

void heed_directives(Planner *planner) {
    const Request *request = planner->request;
    int *last_hosts = NEW_ARRAY(planner->arena, int, planner->func_count);
    for (int i = 0; i < planner->func_count; i++) {
        const Func *func = request->snapshot->funcs.items[i];
        Source *source = &planner->sources[i];
        last_hosts[i] = mark_hosts(planner, func);
        FOR_EACH (definition, source->array->definitions)
            FOR_EACH (access, (*definition)->reads)
                if (access->array->func)
                    last_hosts[i] =
                        (int)greater(last_hosts[i], last_hosts[func_index(access->array)]);
        bool is_given = request->givens[i] == GIVEN_LOOPS;
        bool is_placed = func->computed_at.kind != LEVEL_INLINE || request->givens[i] == GIVEN_ROOT;
        source->must_be_stored = is_placed;
        source->must_be_inlined =
            !is_placed && !source->buffer && !source->is_extern &&
            (last_hosts[i] > i || (is_given && !source->is_pinned && !has_loop_directives(func)));
        if (is_given || source->must_be_inlined) keep_loops(source);
    }
    for (int i = 0; i < planner->func_count; i++)
        if (request->givens[i] == GIVEN_LOOPS && !planner->sources[i].must_be_inlined)
            keep_own_reductions(planner, &planner->sources[i]);
}

// Threads would each need their own copy of what is stored outside the loop that computes it.
static bool has_distant_storage(const Snapshot *snapshot, LevelKind kind) {
    FOR_EACH (func, snapshot->funcs)
        if ((*func)->computed_at.kind == LEVEL_LOOP &&
            ((*func)->stored_at.kind == kind || (*func)->hoisted_to.kind == kind))
            return true;
    return false;
}

static unsigned threadable_dimensions(const Planner *planner, const Sweep *sweep) {
    const Snapshot *snapshot = planner->request->snapshot;
    if (has_distant_storage(snapshot, LEVEL_ROOT)) return 0;
    unsigned dimensions = 0;
    for (int d = 0; d < sweep->source->rank; d++)
        if (has_bit(sweep->parallel, d) &&
            (extent_of(sweep->whole[d]) > CHANNELS || has_distant_storage(snapshot, LEVEL_LOOP)))
            dimensions |= 1U << d;
    double work = sweep->cost * volume_of(sweep->whole, sweep->count) + sweep->source->upstream;
    return work > 2 * WAKING ? dimensions : 0;
}

void record_additions(Planner *planner, const Source *source, PlannedFunc *func) {
    const Func *given = planner->request->snapshot->funcs.items[source->index];
    bool is_at_root = given->computed_at.kind != LEVEL_LOOP;
    func->is_given = true;
    func->stage_count = source->is_extern || source->leads ? 0 : source->sweeps.count;
    func->stages = NEW_ARRAY(planner->arena, PlannedStage, source->sweeps.count);
    for (int stage = 0; stage < func->stage_count && !planner->has_effects; stage++) {
        const Sweep *sweep = source->sweeps.items[stage];
        func->stages[stage].lanes = sweep->lanes == NONE ? 1 : sweep->register_width;
        func->stages[stage].threadable = is_at_root ? threadable_dimensions(planner, sweep) : 0;
    }
}
