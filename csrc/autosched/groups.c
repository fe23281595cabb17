// A group grows from its head towards producers, so a Func is placed after all of its readers.
#include "autosched/groups.h"

#include "arith/build.h"
#include "autosched/costs.h"

// Beyond this, little is left to gain, and code and the search both grow.
enum { MOST_MEMBERS = 48 };

Group group_new(Planner *planner, Arena *arena, Sweep *head, LoopNest nest) {
    Group group = {planner, arena, head, .root = nest.innermost};
    while (group.root->outer)
        group.root = group.root->outer;
    give_nest(&group, head, nest);
    return group;
}

bool is_waiting(const Group *group, const Source *source) {
    FOR_EACH (other, group->waiting)
        if (*other == source) return true;
    return false;
}

void give_nest(Group *group, Sweep *sweep, LoopNest nest) {
    sweep->loops = nest.loops;
    sweep->tasks = nest.tasks;
    sweep->innermost = nest.innermost;
    FOR_EACH (edge, sweep->edges)
        if (!is_waiting(group, (*edge)->source))
            PUSH(group->arena, group->waiting, (*edge)->source);
}

Source *next_candidate(Group *group) {
    int count = group->planner->func_count;
    Source **next = NULL;
    FOR_EACH (source, group->waiting)
        if (!next || (*next)->index >= count ||
            ((*source)->index < count && (*source)->index > (*next)->index))
            next = source;
    if (!next) return NULL;
    Source *source = *next;
    *next = group->waiting.items[--group->waiting.count];
    return source;
}

static Site *around_both(Site *a, Site *b) {
    while (a && b && a != b)
        if (a->depth >= b->depth)
            a = a->outer;
        else
            b = b->outer;
    return a == b ? a : NULL;
}

Site *common_site(const Group *group, const Source *source) {
    if (source->buffer || source->keeps_loops || source->is_pinned || source->must_be_stored ||
        source->possible_readers > source->readers.count)
        return NULL;
    if (group->members.count >= MOST_MEMBERS && !lives_in_registers(source)) return NULL;
    Site *site = source->readers.items[0]->reader->innermost;
    FOR_EACH (edge, source->readers)
        site = around_both(site, (*edge)->reader->innermost);
    return site;
}

// The reader's variables in one iteration of the site, or NULL if it is not inside.
static const Span *variables_at(Group *group, const Sweep *reader, const Site *site) {
    const Site *around = reader->innermost;
    while (around && around->depth > site->depth)
        around = around->outer;
    if (around != site) return NULL;
    if (reader == site->owner) return site->variables;
    return variables_for(group->arena, reader, reader->source->boxes[site->depth]);
}

Span *read_at(Group *group, const Source *source, const Site *site) {
    Span *box = NULL;
    FOR_EACH (edge, source->readers) {
        const Span *variables = variables_at(group, (*edge)->reader, site);
        if (variables)
            widen_box(group->arena, &box, footprint_of(group->arena, *edge, variables),
                      source->rank);
    }
    return box;
}

Span *demand_at(Group *group, const Source *source, const Site *site) {
    Span *box = read_at(group, source, site);
    for (int d = 0; box && d < source->rank; d++)
        if (is_computed_whole(source, d)) box[d] = source->region[d];
    return box;
}

double share_touched(Group *group, const Source *source, const Site *site, const Span *box) {
    enum { POINTS_PER_READER = 16 };
    double readers = 0;
    FOR_EACH (edge, source->readers) {
        const Span *variables = variables_at(group, (*edge)->reader, site);
        if (!variables) continue;
        double whole = volume_of((*edge)->reader->whole, (*edge)->reader->count);
        double each =
            fmin(2 * volume_of(source->region, source->rank) / whole + 1, POINTS_PER_READER);
        readers += each * volume_of(variables, (*edge)->reader->count);
    }
    return fmin(readers / volume_of(box, source->rank), 1);
}

void admit(Group *group, Source *source, Site *site, Span *box) {
    source->site = site;
    source->boxes = NEW_ARRAY(group->arena, Span *, site->depth + 1);
    source->boxes[site->depth] = box;
    for (const Site *outer = site->outer; outer; outer = outer->outer)
        source->boxes[outer->depth] = demand_at(group, source, outer);
    PUSH(group->arena, group->members, source);
}

void leave_outside(Group *group, Source *source) {
    PUSH(group->arena, group->outsiders, source);
}

void dissolve(Group *group) {
    group->head->innermost = NULL;
    FOR_EACH (member, group->members) {
        (*member)->site = NULL;
        (*member)->slides = (*member)->oscillates = false;
        (*member)->alignment = 0;
        (*member)->varying = 0;
        (*member)->memory = MEMORY_AUTO;
        FOR_EACH (sweep, (*member)->sweeps)
            (*sweep)->innermost = NULL;
    }
}

// What a Func computes twice, its producers must too, if they are in its group. Counting a share of
// that beforehand cuts a long chain into groups of the size that is cheapest on average.
void estimate_upstream(Planner *planner) {
    for (int i = 0; i < planner->func_count; i++) {
        Source *source = &planner->sources[i];
        FOR_EACH (sweep, source->sweeps)
            FOR_EACH (edge, (*sweep)->edges) {
                const Source *producer = (*edge)->source;
                double work = producer->buffer ? trip_cost(planner, producer) : 0;
                FOR_EACH (each, producer->sweeps)
                    work += (*each)->cost * volume_of((*each)->whole, (*each)->count);
                source->dearest_producer = fmax(source->dearest_producer, work);
                if (!producer->buffer && producer->readers.count == 1 && !(*sweep)->ordered)
                    source->upstream += 0.7 * (work + producer->upstream);
            }
    }
}

static PlannedLevel level_of(const Site *site, int further_out) {
    const Sweep *owner = site->owner;
    return (PlannedLevel){LEVEL_LOOP, owner->source->index, owner->definition->stage->index,
                          site->loop + further_out};
}

// Coordinates that are divided along the lanes make dense loads only if their phase is known.
static int alignment_of(const Planner *planner, const Source *source) {
    int period = source->alignment;
    FOR_EACH (sweep, source->sweeps)
        if (!planner->is_gpu && (*sweep)->lanes == source->lanes)
            period =
                (int)greater(period, lesser((*sweep)->period, greater((*sweep)->width, SQUARE)));
    return period > 1 && may_be_aligned(source) ? period : 0;
}

void record_placement(Planner *planner) {
    planner->plan.funcs = NEW_ARRAY(planner->arena, PlannedFunc, planner->func_count);
    for (int i = 0; i < planner->func_count; i++) {
        const Source *source = &planner->sources[i];
        PlannedFunc *func = &planner->plan.funcs[i];
        func->innermost = func->packed = NONE;
        if (source->must_be_inlined) continue;
        // What this variant never reads, another may, and must not reduce anew at each point.
        if (!source->is_stored &&
            (source->array->func->stages.count > 1 || source->must_be_stored)) {
            func->computed_at.kind = LEVEL_ROOT;
            func->stages = NEW(planner->arena, PlannedStage);
            func->is_given = source->keeps_loops;
        }
        if (source->is_stored && source->keeps_loops && source->is_pinned)
            record_additions(planner, source, func);
        if (!source->is_stored || source->keeps_loops) continue;
        func->computed_at =
            source->site ? level_of(source->site, 0) : (PlannedLevel){.kind = LEVEL_ROOT};
        if (source->slides) func->stored_at = level_of(source->site, 1);
        if (source->slides && source->is_in_step)
            func->computed_at = level_of(source->site->owner->innermost, 0);
        if (!source->buffer) func->innermost = source->layout.innermost;
        if (!source->buffer) func->packed = source->layout.packed;
        func->alignment = alignment_of(planner, source);
        func->memory = source->memory;
        func->is_kernel = planner->is_gpu && !source->site && !source->is_extern;
        func->stage_count = source->is_extern ? 0 : source->sweeps.count;
        func->stages = NEW_ARRAY(planner->arena, PlannedStage, source->sweeps.count);
        for (int stage = 0; stage < source->sweeps.count; stage++)
            func->stages[stage] = (PlannedStage){source->sweeps.items[stage]->loops,
                                                 .tasks = source->sweeps.items[stage]->tasks};
    }
}
