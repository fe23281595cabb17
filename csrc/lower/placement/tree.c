// Building the loop tree: deciding in which loops each Func is computed and stored.
//
// It works from the inside out. What a nest reads is wanted until a level is reached at which its
// schedule computes it; that production then wants things in turn. Likewise a production is
// homeless until its storage level is reached. Whatever is left at the root was scheduled in a loop
// that does not enclose its use.

#include <string.h>

#include "base/stack.h"
#include "lower/definitions/translate.h"
#include "lower/messages.h"
#include "lower/passes.h"

// Each use of an unscheduled reduction has loops of its own, so nesting them multiplies.
enum { MAX_NESTS = 1 << 14 };

typedef struct Pending {
    ArrayList wanted; // In the snapshot's order.
    VECTOR(Production *) homeless;
    StorageList unallocated;
} Pending;

static bool is_loop_of(const Level *level, const Stage *stage, LoopLevel wanted) {
    return stage->func == wanted.func && (wanted.stage < 0 || wanted.stage == stage->index) &&
           strcmp(level->name, wanted.variable) == 0;
}

// Whether the level is among the loops that its stage shares with the one it is computed with.
static bool is_shared(const Level *level, const Stage *stage) {
    if (stage->computed_with.kind != LEVEL_LOOP) return false;
    for (; level; level = level->inner)
        if (strcmp(level->name, stage->computed_with.variable) == 0) return true;
    return false;
}

bool level_matches(const Level *level, LoopLevel wanted) {
    if (!level->nest || wanted.kind != LEVEL_LOOP) return !level->nest && wanted.kind != LEVEL_LOOP;
    const Stage *stage = level->nest->schedule;
    if (is_loop_of(level, stage, wanted)) return true;
    LoopLevel with = stage->computed_with;
    return is_shared(level, stage) && with.func->object.index >= 0 &&
           is_loop_of(level, with.func->stages.items[with.stage], wanted);
}

static bool is_computed_at(const Level *level, const Array *array) {
    if (array->external) return !level->nest;
    if (array->func->computed_at.kind == LEVEL_INLINE) return level->nest && !level->inner;
    return level_matches(level, array->func->computed_at);
}

static void want(Lowering *lw, Pending *pending, Array *array) {
    ArrayList *wanted = &pending->wanted;
    int at = wanted->count;
    while (at > 0 && wanted->items[at - 1] > array)
        at--;
    if (at > 0 && wanted->items[at - 1] == array) return;
    PUSH(lw->arena, *wanted, array);
    memmove((void *)&wanted->items[at + 1], (void *)&wanted->items[at],
            (size_t)(wanted->count - 1 - at) * sizeof(Array *));
    wanted->items[at] = array;
}

static Nest *build_nest(Lowering *lw, Production *production, const Stage *stage, Expr when,
                        Pending *outer);

static void produce(Lowering *lw, Level *level, Array *array, Pending *pending) {
    Production *production = NEW(lw->arena, Production);
    *production = (Production){array, level, .storage = array->external};
    FOR_EACH (stage, array->func->stages) {
        Expr when = level->nest ? level->nest->when : bool_constant(lw->graph, true);
        Nest *nest = build_nest(lw, production, *stage, when, pending);
        PUSH(lw->arena, production->stages, nest);
    }
    PUSH(lw->arena, level->productions, production);
    if (!array->external) PUSH(lw->arena, pending->homeless, production);
}

// Consumers go first, since they add to what is wanted.
static void place_productions(Lowering *lw, Level *level, Pending *pending) {
    for (int i = pending->wanted.count - 1; i >= 0; i--) {
        ArrayList *wanted = &pending->wanted;
        Array *array = wanted->items[i];
        if (!is_computed_at(level, array)) continue;
        int after = --wanted->count - i;
        memmove((void *)&wanted->items[i], (void *)&wanted->items[i + 1],
                (size_t)after * sizeof(Array *));
        produce(lw, level, array, pending);
        i = wanted->count - after;
    }
    for (int i = 0, k = level->productions.count - 1; i < k; i++, k--) {
        Production *first = level->productions.items[i];
        level->productions.items[i] = level->productions.items[k];
        level->productions.items[k] = first;
    }
}

static void check_not_shared(Lowering *lw, const Production *production) {
    const Func *func = production->array->func;
    const Storage *storage = production->storage;
    for (Level *level = production->level; level != storage->allocated_at; level = level->outer) {
        if (!runs_at_once(level)) continue;
        if (level->depth > storage->level->depth)
            refuse_storage_level(lw, production, "store_at", func->stored_at);
        refuse_storage_level(lw, production, "hoist_storage", func->hoisted_to);
    }
}

static void house(Lowering *lw, Level *level, Production *production, Pending *pending) {
    production->storage = NEW(lw->arena, Storage);
    *production->storage = (Storage){production->array, .level = level, .production = production};
    PUSH(lw->arena, pending->unallocated, production->storage);
    PUSH(lw->arena, lw->storages, production->storage);
}

static void place_storage(Lowering *lw, Level *level, Pending *pending) {
    int kept = 0;
    FOR_EACH (production, pending->homeless) {
        LoopLevel wanted = (*production)->array->func->stored_at;
        if (wanted.kind == LEVEL_INLINE || level_matches(level, wanted)) {
            house(lw, level, *production, pending);
            continue;
        }
        if (!level->nest) refuse_storage_level(lw, *production, "store_at", wanted);
        pending->homeless.items[kept++] = *production;
    }
    pending->homeless.count = kept;

    kept = 0;
    FOR_EACH (storage, pending->unallocated) {
        LoopLevel wanted = (*storage)->array->func->hoisted_to;
        if (wanted.kind == LEVEL_INLINE || level_matches(level, wanted)) {
            (*storage)->allocated_at = level;
            continue;
        }
        if (!level->nest) refuse_storage_level(lw, (*storage)->production, "hoist_storage", wanted);
        pending->unallocated.items[kept++] = *storage;
    }
    pending->unallocated.count = kept;
}

static void build_levels(Lowering *lw, Nest *nest) {
    Level *outer = nest->production->level;
    for (int i = nest->schedule->loops.count - 1; i >= 0; i--) {
        const Loop *loop = &nest->schedule->loops.items[i];
        Level *level = NEW(lw->arena, Level);
        *level = (Level){outer,
                         NULL,
                         nest,
                         loop,
                         nest->schedule->variables.items[loop->variable].name,
                         .depth = outer->depth + DEPTH_STEP};
        *(nest->outermost ? &outer->inner : &nest->outermost) = level;
        outer = nest->innermost = level;
    }
}

// After specialize_fail a stage's own loops never run, and its producers need no place in them. So
// it borrows those of a specialization.
static const Stage *loops_of(const Stage *stage) {
    while (stage->specializations.count > 1 && LAST(stage->specializations).failure)
        stage = stage->specializations.items[0].stage;
    return stage;
}

static Nest *build_nest(Lowering *lw, Production *production, const Stage *stage, Expr when,
                        Pending *outer) {
    take_step();
    if (lw->nests.count == MAX_NESTS)
        fail(ERROR_SCHEDULE,
             "At %s, the pipeline passes the limit of %d loop nests. Each use of an inlined Func "
             "with updates has its own, so schedule those with compute_root or compute_at.",
             describe_array(lw, production->array), MAX_NESTS);
    Nest *nest = NEW(lw->arena, Nest);
    Definition *definition = production->array->definitions.items[stage->index];
    *nest = (Nest){production, definition, loops_of(stage), .when = when};
    FOR_EACH (special, stage->specializations)
        nest->when = both(nest->when, invert(translate_checked(lw, special->condition)));
    PUSH(lw->arena, lw->nests, nest);
    build_levels(lw, nest);

    Pending pending = {0};
    FOR_EACH (access, definition->reads) {
        if (access->array == production->array) continue;
        if (access->array->func) want(lw, &pending, access->array);
        PUSH(lw->arena, access->array->readers, nest);
    }
    for (Level *level = nest->innermost; level != production->level; level = level->outer) {
        place_productions(lw, level, &pending);
        place_storage(lw, level, &pending);
    }
    FOR_EACH (array, pending.wanted)
        want(lw, outer, *array);
    FOR_EACH (homeless, pending.homeless)
        PUSH(lw->arena, outer->homeless, *homeless);
    FOR_EACH (storage, pending.unallocated)
        PUSH(lw->arena, outer->unallocated, *storage);

    FOR_EACH (special, stage->specializations) {
        Alternative alternative = {translate_checked(lw, special->condition), NULL,
                                   special->failure};
        if (special->stage)
            alternative.nest = build_nest(lw, production, special->stage,
                                          both(when, alternative.condition), outer);
        when = both(when, invert(alternative.condition));
        PUSH(lw->arena, nest->alternatives, alternative);
    }
    return nest;
}

void build_loop_tree(Lowering *lw) {
    Pending pending = {0};
    FOR_EACH (output, lw->snapshot->outputs)
        want(lw, &pending, &lw->funcs[(*output)->object.index]);
    place_productions(lw, lw->root, &pending);
    if (pending.wanted.count > 0) refuse_compute_level(lw, LAST(pending.wanted));
    place_storage(lw, lw->root, &pending);
    FOR_EACH (storage, lw->storages)
        if ((*storage)->production) check_not_shared(lw, (*storage)->production);
}

void visit_nest(Nest *nest, void (*visit)(Nest *, void *), void *data) {
    take_step();
    visit_nests_within(nest->outermost, visit, data);
    FOR_EACH (alternative, nest->alternatives)
        if (alternative->nest) visit_nest(alternative->nest, visit, data);
}

static void visit_produced(Level *level, void (*visit)(Nest *, void *), void *data) {
    FOR_EACH (production, level->productions)
        FOR_EACH (stage, (*production)->stages)
            visit_nest(*stage, visit, data);
}

void visit_nests_within(Level *level, void (*visit)(Nest *, void *), void *data) {
    if (level->nest) visit(level->nest, data);
    for (; level; level = level->inner)
        visit_produced(level, visit, data);
}
