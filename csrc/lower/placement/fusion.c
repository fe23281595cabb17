#include "lower/placement/fusion.h"

#include <stdlib.h>
#include <string.h>

#include "arith/build.h"
#include "lower/passes.h"

static Level *level_at(const Nest *nest, int position) {
    Level *level = nest->outermost;
    while (level && position-- > 0)
        level = level->inner;
    return level;
}

// Producers.

#define KEEP_IF(vector, item, condition)                                                           \
    do {                                                                                           \
        int kept = 0;                                                                              \
        FOR_EACH (item, vector)                                                                    \
            if (condition) (vector).items[kept++] = *(item);                                       \
        (vector).count = kept;                                                                     \
    } while (0)

static bool is_within(const Production *inner, const Production *outer) {
    while (inner != outer && inner->level->nest)
        inner = inner->level->nest->production;
    return inner == outer;
}

// Removes a production, with all that is computed inside it.
static void discard(Lowering *lw, const Production *twin) {
    FOR_EACH (nest, lw->nests) {
        if (!is_within((*nest)->production, twin)) continue;
        FOR_EACH (access, (*nest)->definition->reads)
            KEEP_IF(access->array->readers, reader, *reader != *nest);
    }
    KEEP_IF(lw->nests, nest, !is_within((*nest)->production, twin));
    KEEP_IF(lw->storages, each, !(*each)->production || !is_within((*each)->production, twin));
}

static void move_nest(Nest *nest, Level *to) {
    nest->outermost->outer = to;
    FOR_EACH (alternative, nest->alternatives)
        if (alternative->nest) move_nest(alternative->nest, to);
}

static int producers_first(const void *a, const void *b) {
    return func_index((*(Production *const *)a)->array) -
           func_index((*(Production *const *)b)->array);
}

static void move_productions(Lowering *lw, Level *guest, Level *host) {
    guest->host = host;
    PUSH(lw->arena, host->guests, guest);
    FOR_EACH (production, guest->productions) {
        bool has_twin = false;
        FOR_EACH (other, host->productions)
            has_twin |= (*other)->array == (*production)->array;
        if (has_twin) {
            discard(lw, *production);
            continue;
        }
        (*production)->level = host;
        FOR_EACH (stage, (*production)->stages)
            move_nest(*stage, host);
        PUSH(lw->arena, host->productions, *production);
    }
    guest->productions.count = 0;
    if (host->productions.count > 1)
        qsort((void *)host->productions.items, (size_t)host->productions.count,
              sizeof(Production *), producers_first);
}

static Level *around(Level *level, int depth) {
    while (level->depth > depth)
        level = level->outer;
    return level;
}

// Producers that run ahead, or that are looked up in a cache, are planned for one consumer, and
// those of a specialization for one branch.
static bool may_pool(const Lowering *lw, NestList group) {
    if (group.items[0]->alternatives.count > 0) return false;
    FOR_EACH (func, lw->snapshot->funcs)
        if ((*func)->requests.flags & (IS_ASYNC | IS_MEMOIZED)) return false;
    for (int i = 1; i < group.count; i++)
        if (group.items[i]->leader != group.items[0] &&
            group.items[i]->shared_loops > group.items[i]->leader->shared_loops)
            return false;
    return true;
}

void pool_producers(Lowering *lw, NestList group) {
    int pooled_loops = 0;
    for (int i = 1; i < group.count; i++)
        for (int position = pooled_loops; position < group.items[i]->shared_loops; position++)
            if (level_at(group.items[i], position)->productions.count > 0)
                pooled_loops = position + 1;
    if (pooled_loops == 0 || !may_pool(lw, group)) return;
    for (int i = 1; i < group.count; i++)
        for (int at = 0; at < pooled_loops && at < group.items[i]->shared_loops; at++)
            move_productions(lw, level_at(group.items[i], at), level_at(group.items[0], at));
    FOR_EACH (item, lw->storages) {
        Storage *storage = *item;
        if (storage->array->external) continue;
        storage->level = around(storage->production->level, storage->level->depth);
        storage->allocated_at = around(storage->level, storage->allocated_at->depth);
    }
}

// Variables.

// What to add to a follower's variable so that it lines up with its leader's.
static Expr alignment_shift(const Level *level, Interval leader) {
    FOR_EACH (fused, level->nest->schedule->alignments) {
        if (strcmp(fused->variable, level->name) != 0) continue;
        if (fused->alignment == ALIGN_START) return sub(leader.min, level->range.min);
        if (fused->alignment == ALIGN_END) return sub(leader.max, level->range.max);
    }
    return int_like(level->range.min, 0);
}

static Interval shifted(Interval range, Expr shift) {
    return between(add(range.min, shift), add(range.max, shift));
}

// Leaders come before their followers.
static void share_variable(Lowering *lw, NestList sharing, int position) {
    const Level *first = level_at(sharing.items[0], position);
    Interval range = first->range;
    FOR_EACH (nest, sharing) {
        Level *level = level_at(*nest, position);
        const Level *leader = level == first ? NULL : level_at((*nest)->leader, position);
        level->shift = leader ? alignment_shift(level, shifted(leader->range, leader->shift))
                              : int_like(range.min, 0);
        range = interval_union(range, shifted(level->range, level->shift));
    }
    Expr variable = range.min == range.max
                        ? range.min
                        : new_loop_variable(lw->graph, first->name, first->depth, range);
    FOR_EACH (nest, sharing) {
        Level *level = level_at(*nest, position);
        level->range = range;
        level->variable = variable;
    }
}

void share_variables(Lowering *lw, NestList group) {
    FOR_EACH (owner, group) {
        for (int position = (*owner)->shared_loops; level_at(*owner, position); position++) {
            NestList sharing = {0};
            FOR_EACH (nest, group)
                if (owner_of_loop(*nest, position) == *owner) PUSH(scratch_arena(), sharing, *nest);
            if (sharing.count > 1) share_variable(lw, sharing, position);
        }
    }
}
