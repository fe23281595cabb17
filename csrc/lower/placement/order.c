// Ordering the stages that are computed at each level.
//
// Producers come before consumers, and updates follow their definitions. Stages that `compute_with`
// joins make one step, which must wait for all that any of them reads.

#include <string.h>

#include "base/stack.h"
#include "lower/messages.h"
#include "lower/passes.h"
#include "lower/placement/fusion.h"

enum { UNORDERED = -1, BEING_ORDERED = -2 };

static Nest *stage_at(const Level *level, const Func *func, int index) {
    FOR_EACH (production, level->productions)
        if ((*production)->array->func == func)
            return index < 0 ? LAST((*production)->stages) : (*production)->stages.items[index];
    return NULL;
}

_Noreturn static void refuse_fusion(Lowering *lw, const Nest *nest, const char *reason) {
    fail(ERROR_SCHEDULE, "%s cannot be computed with %s: %s.",
         describe_array(lw, nest->production->array), nest->schedule->computed_with.func->name,
         reason);
}

static bool same_level(LoopLevel a, LoopLevel b) {
    if (a.kind != LEVEL_LOOP || b.kind != LEVEL_LOOP) return a.kind == b.kind;
    return a.func == b.func && strcmp(a.variable, b.variable) == 0;
}

static LoopLevel compute_level(const Array *array) {
    return array->external ? (LoopLevel){.kind = LEVEL_ROOT} : array->func->computed_at;
}

static int count_shared_loops(Lowering *lw, const Nest *nest, const Nest *leader) {
    const Level *a = nest->outermost, *b = leader->outermost;
    for (int count = 1;; count++, a = a->inner, b = b->inner) {
        if (!a || !b || strcmp(a->name, b->name) != 0 || a->loop->kind != b->loop->kind)
            refuse_fusion(lw, nest,
                          "the loops that they share must have the same names, order and "
                          "kinds, from the outermost to the one named");
        if (strcmp(a->name, nest->schedule->computed_with.variable) == 0) return count;
    }
}

// Each specialization of a leader follows it, in all the loops that any other nest does.
static void share_with_specializations(Lowering *lw, const Nest *follower, Nest *leader) {
    FOR_EACH (alternative, leader->alternatives) {
        Nest *special = alternative->nest;
        if (!special) continue;
        int count = count_shared_loops(lw, follower, special);
        special->leader = leader;
        special->is_fused = true;
        if (count > special->shared_loops) special->shared_loops = count;
        share_with_specializations(lw, follower, special);
    }
}

static void find_leader(Lowering *lw, Nest *nest) {
    LoopLevel with = nest->schedule->computed_with;
    if (with.func->object.index < 0) refuse_fusion(lw, nest, "that Func is not in the pipeline");
    LoopLevel own = compute_level(nest->production->array);
    if (own.kind == LEVEL_INLINE ||
        !same_level(own, compute_level(&lw->funcs[with.func->object.index])))
        refuse_fusion(lw, nest, "both must be given the same compute_root() or compute_at(...)");
    Nest *leader = nest->leader = stage_at(nest->production->level, with.func, with.stage);
    if (!leader) return;
    if (leader->alternatives.count > 0 && leader->schedule->computed_with.kind == LEVEL_LOOP)
        refuse_fusion(lw, nest, "that may not be both specialized and computed with another");
    if (nest->alternatives.count > 0) refuse_fusion(lw, nest, "it may not be specialized");
    nest->shared_loops = count_shared_loops(lw, nest, leader);
    nest->is_fused = leader->is_fused = true;
    share_with_specializations(lw, nest, leader);
}

static void add_followers(Lowering *lw, const Level *level, Nest *leader, NestList *group) {
    take_step();
    leader->step = BEING_ORDERED;
    PUSH(lw->arena, *group, leader);
    if (!leader->is_fused) return;
    FOR_EACH (production, level->productions)
        FOR_EACH (stage, (*production)->stages)
            if ((*stage)->leader == leader) add_followers(lw, level, *stage, group);
}

typedef struct Ordering {
    Lowering *lw;
    Level *level;
    const Nest *fused; // Some stage that has a leader, or NULL: then the order given is right.
    const Array *reader;
} Ordering;

static void order_nest(Ordering *self, Nest *nest);

static void order_producers(Nest *nest, void *data) {
    Ordering self = *(Ordering *)data;
    FOR_EACH (access, nest->definition->reads) {
        Nest *last = stage_at(self.level, access->array->func, -1);
        if (last && access->array != self.reader) order_nest(&self, last);
    }
}

static void order_nest(Ordering *self, Nest *nest) {
    Nest *leader = nest;
    for (int hops = 0; leader->leader; leader = leader->leader)
        if (++hops > self->lw->nests.count) refuse_fusion(self->lw, nest, "each follows the other");
    if (nest->step == BEING_ORDERED)
        refuse_fusion(self->lw, nest->leader ? nest : self->fused,
                      "one of the stages that share its loops needs the result of another");
    if (nest->step != UNORDERED) return;

    NestList group = {0};
    add_followers(self->lw, self->level, leader, &group);
    for (int i = 0; self->fused && i < group.count; i++) {
        const Nest *member = group.items[i];
        int index = member->schedule->index;
        if (index > 0) order_nest(self, member->production->stages.items[index - 1]);
        Ordering inner = {self->lw, self->level, self->fused, member->production->array};
        visit_nests_within(member->outermost, order_producers, &inner);
    }
    FOR_EACH (member, group)
        (*member)->step = self->level->steps.count;
    PUSH(self->lw->arena, self->level->steps, group);
}

static void share_step(Nest *nest) {
    FOR_EACH (alternative, nest->alternatives) {
        if (!alternative->nest) continue;
        alternative->nest->step = nest->step;
        share_step(alternative->nest);
    }
}

static void order_level(Lowering *lw, Level *level);

static void order_within(Lowering *lw, const Nest *nest) {
    take_step();
    for (Level *level = nest->outermost; level; level = level->inner)
        order_level(lw, level);
    FOR_EACH (alternative, nest->alternatives)
        if (alternative->nest) order_within(lw, alternative->nest);
}

static void order_level(Lowering *lw, Level *level) {
    Ordering self = {lw, level, NULL, NULL};
    FOR_EACH (production, level->productions) {
        FOR_EACH (stage, (*production)->stages) {
            (*stage)->step = UNORDERED;
            if ((*stage)->schedule->computed_with.kind == LEVEL_LOOP) find_leader(lw, *stage);
            if ((*stage)->leader) self.fused = *stage;
        }
    }
    FOR_EACH (production, level->productions) {
        FOR_EACH (stage, (*production)->stages) {
            order_nest(&self, *stage);
            share_step(*stage);
        }
    }
    level->lifetimes = NEW_ARRAY(lw->arena, Lifetimes, level->steps.count + 1);
    FOR_EACH (group, level->steps) {
        if (group->count > 1) pool_producers(lw, *group);
        FOR_EACH (nest, *group)
            order_within(lw, *nest);
    }
}

void order_stages(Lowering *lw) {
    order_level(lw, lw->root);
}
