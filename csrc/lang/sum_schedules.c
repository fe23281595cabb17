// A sum that was scheduled as one loop nest keeps that schedule when it turns out to be long.
//
//   for y: for r: vectorized x: s[x, y] += ...
//
// becomes
//
//   for y: for r:
//     for r: vectorized x: s_runs[x, y] += ...
//     vectorized x: s[x, y] += s_runs[x, y]
//
// Each level is computed in the innermost reduction loop of the level above, and repeats the loops
// that were inside the reduction. So a block of sums that was in registers still is.
#include <string.h>

#include "lang/schedule.h"
#include "lang/sums.h"

// The position of the first loop that is outside the whole reduction.
static int end_of_reduction(const Stage *stage) {
    int end = 0;
    for (int i = 0; i < stage->loops.count; i++)
        if (stage->variables.items[stage->loops.items[i].variable].is_reduction) end = i + 1;
    return end;
}

static bool fuses_var_with_rvar(const Stage *stage) {
    FOR_EACH (split, stage->splits)
        if (stage->variables.items[split->outer].is_reduction !=
            stage->variables.items[split->inner].is_reduction)
            return true;
    return false;
}

// Which variables the loops up to `end` are made from.
static bool *find_sources(const Stage *stage, int end) {
    bool *is_source = NEW_ARRAY(scratch_arena(), bool, stage->variables.count);
    for (int i = 0; i < end; i++)
        is_source[stage->loops.items[i].variable] = true;
    for (int i = stage->splits.count - 1; i >= 0; i--) {
        const Split *split = &stage->splits.items[i];
        if (split->is_fuse)
            is_source[split->outer] = is_source[split->inner] = is_source[split->whole];
        else
            is_source[split->whole] = is_source[split->outer] || is_source[split->inner];
    }
    return is_source;
}

typedef struct Copier {
    Stage *to;
    const Stage *from;
    int *moved; // The counterpart of each of the variables of `from`, or -1.
} Copier;

static int add_counterpart(Copier *self, int variable) {
    Variable copy = self->from->variables.items[variable];
    copy.name = arena_string(object_arena(self->to->func), copy.name);
    PUSH(object_arena(self->to->func), self->to->variables, copy);
    return self->moved[variable] = self->to->variables.count - 1;
}

static void copy_split(Copier *self, Split split) {
    int *moved = self->moved;
    if (moved[split.is_fuse ? split.inner : split.whole] < 0) return;
    split.whole = split.is_fuse ? add_counterpart(self, split.whole) : moved[split.whole];
    split.outer = split.is_fuse ? moved[split.outer] : add_counterpart(self, split.outer);
    split.inner = split.is_fuse ? moved[split.inner] : add_counterpart(self, split.inner);
    object_hold(self->to->func, split.factor);
    PUSH(object_arena(self->to->func), self->to->splits, split);
}

static void match_own_variables(Copier *self, bool includes_rvars) {
    for (int i = 0; i < self->from->variables.count; i++) {
        const Variable *old = &self->from->variables.items[i];
        self->moved[i] = -1;
        for (int k = 0; k < self->to->variables.count && (includes_rvars || !old->is_reduction);
             k++) {
            Variable *own = &self->to->variables.items[k];
            if (own->kind != old->kind || own->slot != old->slot) continue;
            own->name = arena_string(object_arena(self->to->func), old->name);
            self->moved[i] = k;
        }
    }
}

// The sum itself keeps the loops that were outside the reduction too. Any other variable becomes a
// serial loop just outside what is copied.
static void copy_loops(Stage *to, const Stage *from, bool includes_rvars) {
    Arena *arena = object_arena(to->func);
    int end = end_of_reduction(from), outermost = LAST(to->loops).variable;
    int count = to->func == from->func ? from->loops.count : end;
    const bool *is_wanted = find_sources(from, count);
    Copier self = {to, from, NEW_ARRAY(scratch_arena(), int, from->variables.count)};
    match_own_variables(&self, includes_rvars);
    FOR_EACH (split, from->splits)
        if (is_wanted[split->whole]) copy_split(&self, *split);

    bool *is_placed = NEW_ARRAY(scratch_arena(), bool, to->variables.count);
    FOR_EACH (split, to->splits)
        is_placed[split->is_fuse ? split->outer : split->whole] =
            is_placed[split->is_fuse ? split->inner : split->whole] = true;
    for (int i = 0; i < count; i++)
        if (self.moved[from->loops.items[i].variable] >= 0)
            is_placed[self.moved[from->loops.items[i].variable]] = true;
    to->loops.count = 0;
    for (int i = 0; i < from->loops.count; i++) {
        for (int variable = 0; i == end && variable < to->variables.count; variable++)
            if (!is_placed[variable] && variable != outermost)
                PUSH(arena, to->loops, (Loop){.variable = variable});
        Loop loop = from->loops.items[i];
        loop.variable = self.moved[loop.variable];
        if (loop.variable >= 0 && (i < count || loop.variable == outermost))
            PUSH(arena, to->loops, loop);
    }
}

static void move_inward(Func *owner, LoopLevel *level, const Stage *original, Func *runs) {
    if (level->kind != LEVEL_LOOP || level->func != original->func || level->stage == 0) return;
    int end = fuses_var_with_rvar(original) ? original->loops.count : end_of_reduction(original);
    for (int i = 0; i < end; i++)
        if (!strcmp(original->variables.items[original->loops.items[i].variable].name,
                    level->variable))
            level->func = object_hold(owner, runs);
}

void share_schedule(const Stage *original, FuncList levels, FuncList funcs) {
    Func *sum = original->func, *runs = levels.items[0];
    FOR_EACH (func, funcs) {
        move_inward(*func, &(*func)->computed_at, original, runs);
        move_inward(*func, &(*func)->stored_at, original, runs);
        move_inward(*func, &(*func)->hoisted_to, original, runs);
    }
    copy_loops(LAST(runs->stages), original, true);
    if (fuses_var_with_rvar(original)) return;
    for (int i = 0; i < levels.count; i++) {
        Func *level = levels.items[i], *above = i + 1 < levels.count ? levels.items[i + 1] : sum;
        Stage *update = LAST(above->stages);
        const char *innermost = update->domain->axes.items[0].name;
        copy_loops(level->stages.items[0], original, false);
        copy_loops(update, original, false);
        level->computed_at =
            level_keep(level, (LoopLevel){LEVEL_LOOP, above, innermost, .stage = 1});
        level->memory_type = sum->memory_type;
        memcpy(level->storage_order, sum->storage_order, sizeof(int) * (size_t)sum->rank);
    }
    LAST(sum->stages)->computed_with = original->computed_with;
    LAST(sum->stages)->alignments = original->alignments;
}
