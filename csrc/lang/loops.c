// The directives that reshape a stage's loops, each on a draft of the stage.
#include <string.h>

#include "base/text.h"
#include "lang/analysis.h"
#include "lang/draft.h"
#include "lang/func.h"
#include "lang/names.h"
#include "lang/parameter.h"
#include "lang/schedule.h"

enum { MOST_SPLITS = 4 * MAX_LOOPS };

static const char *const tail_names[] = {
    [TAIL_ROUND_UP] = "RoundUp",
    [TAIL_GUARD_WITH_IF] = "GuardWithIf",
    [TAIL_PREDICATE] = "Predicate",
    [TAIL_PREDICATE_LOADS] = "PredicateLoads",
    [TAIL_PREDICATE_STORES] = "PredicateStores",
    [TAIL_SHIFT_INWARDS] = "ShiftInwards",
    [TAIL_SHIFT_INWARDS_AND_BLEND] = "ShiftInwardsAndBlend",
    [TAIL_ROUND_UP_AND_BLEND] = "RoundUpAndBlend",
    [TAIL_AUTO] = "Auto",
};

static const char directives_add_up[] =
    " Directives add to those before them, so to start the schedule over, as when running a cell "
    "again, make the Func anew with hl.Func and define it again.";

static Variable *variable_at(const Stage *stage, int position) {
    return &stage->variables.items[stage->loops.items[position].variable];
}

const char *stage_name(const Stage *stage) {
    if (stage->index == 0) return stage->func->name;
    return arena_print(scratch_arena(), "%s.update(%d)", stage->func->name, stage->index - 1);
}

const char *stage_loop_names(const Stage *stage) {
    Text text = {.arena = scratch_arena()};
    for (int i = 0; i < stage->loops.count; i++)
        text_print(&text, "%s%s", i ? ", " : "", variable_at(stage, i)->name);
    return text_string(&text);
}

int stage_find_loop(const Stage *stage, const char *name, const char *directive) {
    for (int i = 0; i < stage->loops.count; i++)
        if (!strcmp(variable_at(stage, i)->name, name)) return i;
    bool was_replaced = false;
    FOR_EACH (variable, stage->variables)
        was_replaced |= !strcmp(variable->name, name);
    REFUSE(stage, "%s names %s, but there is no such loop. The loops, innermost first, are %s.%s",
           directive, name, stage_loop_names(stage), was_replaced ? directives_add_up : "");
}

static int find_movable_loop(const Stage *stage, LoopName loop, const char *directive) {
    int position = stage_find_loop(stage, loop.name, directive);
    if (position == stage->loops.count - 1)
        REFUSE(stage, "%s cannot be applied to Var.outermost(). The loops are %s.", directive,
               stage_loop_names(stage));
    return position;
}

void stage_check_names(const Stage *stage) {
    for (int i = 0; i < stage->loops.count; i++)
        if (stage_find_loop(stage, variable_at(stage, i)->name, "") != i)
            REFUSE(stage, "two loops would be named %s: %s. Use a new Var or RVar.%s",
                   variable_at(stage, i)->name, stage_loop_names(stage), directives_add_up);
}

static bool is_concurrent(const Loop *loop) {
    return is_threaded(loop->kind) || loop->kind == LOOP_VECTORIZED;
}

static void check_race(const Stage *stage, const Loop *loop) {
    if (!is_concurrent(loop) || variable_is_independent(stage, loop->variable)) return;
    const char *name = stage->variables.items[loop->variable].name;
    const char *how = is_threaded(loop->kind) ? "parallel" : "vectorized";
    if (!stage->is_atomic)
        REFUSE(stage,
               "the RVar %s cannot be %s, because its iterations may touch the same element, which "
               "is a race condition. Use rfactor; or first call atomic(), or "
               "allow_race_conditions() if you know that it is harmless.",
               name, how);
    if (stage->is_said_associative) return;
    Algebra algebra = stage_algebra(stage);
    if (!algebra.is_associative || (is_threaded(loop->kind) && !algebra.is_commutative))
        REFUSE(stage,
               "the RVar %s cannot be %s, even atomically, because the update is not known to be "
               "%s. Use atomic(True) if the order does not matter to you.",
               name, how, algebra.is_associative ? "commutative" : "associative");
}

// A blended tail writes old values back, over what another thread may just have stored.
static void check_blends(const Stage *stage) {
    bool *is_parallel = NEW_ARRAY(scratch_arena(), bool, stage->variables.count);
    FOR_EACH (loop, stage->loops)
        is_parallel[loop->variable] = is_threaded(loop->kind);
    for (int i = stage->splits.count - 1; i >= 0; i--) {
        const Split *split = &stage->splits.items[i];
        if (split->is_fuse)
            is_parallel[split->outer] = is_parallel[split->inner] = is_parallel[split->whole];
        else
            is_parallel[split->whole] = is_parallel[split->outer] || is_parallel[split->inner];
    }
    FOR_EACH (split, stage->splits) {
        if (split->is_fuse) continue;
        bool blends =
            split->tail == TAIL_SHIFT_INWARDS_AND_BLEND || split->tail == TAIL_ROUND_UP_AND_BLEND;
        if (blends && is_parallel[split->whole])
            REFUSE(stage,
                   "%s is split with %s, which would race with the parallel loop over that "
                   "dimension. Use GuardWithIf.",
                   stage->variables.items[split->whole].name, tail_names[split->tail]);
        is_parallel[split->inner] |= is_parallel[split->whole];
    }
}

// Leaves `vector` with the items of `source`, reusing its room.
#define ASSIGN(arena, vector, source)                                                              \
    do {                                                                                           \
        (vector).count = 0;                                                                        \
        FOR_EACH (item_, source)                                                                   \
            PUSH(arena, vector, *item_);                                                           \
    } while (0)

Stage draft_of(const Stage *stage) {
    Stage draft = *stage;
    draft.variables.capacity = draft.splits.capacity = draft.loops.capacity = 0;
    ASSIGN(scratch_arena(), draft.variables, stage->variables);
    ASSIGN(scratch_arena(), draft.splits, stage->splits);
    ASSIGN(scratch_arena(), draft.loops, stage->loops);
    return draft;
}

void commit_draft(Stage *stage, Stage *draft) {
    stage_check_names(draft);
    if (!draft->allows_races) {
        FOR_EACH (loop, draft->loops)
            check_race(draft, loop);
        check_blends(draft);
    }
    Arena *arena = object_arena(stage->func);
    for (int i = 0; i < draft->variables.count; i++) {
        Variable *variable = &draft->variables.items[i];
        if (i >= stage->variables.count || variable->name != stage->variables.items[i].name)
            variable->name = arena_string(arena, variable->name);
    }
    for (int i = stage->splits.count; i < draft->splits.count; i++)
        object_hold(stage->func, draft->splits.items[i].factor);
    ASSIGN(arena, stage->variables, draft->variables);
    ASSIGN(arena, stage->splits, draft->splits);
    ASSIGN(arena, stage->loops, draft->loops);
    stage_note_directive(stage);
}

static int add_variable(Stage *draft, const char *name, bool is_reduction) {
    if (draft->loops.count >= MAX_LOOPS || draft->splits.count >= MOST_SPLITS)
        REFUSE(draft, "a stage can have at most %d loops, and %d splits and fuses.", MAX_LOOPS,
               MOST_SPLITS);
    PUSH(scratch_arena(), draft->variables, (Variable){name, VARIABLE_DERIVED, 0, is_reduction});
    return draft->variables.count - 1;
}

static void check_same_sort(const Stage *stage, const Variable *old, LoopName made) {
    if (old->is_reduction != made.is_reduction)
        REFUSE(stage, "%s is %s, so what is made from it must be too, but %s is not.", old->name,
               old->is_reduction ? "an RVar" : "a Var", made.name);
}

// Whether the variable counts within a tile, so that going past its end enters the next one.
static bool is_within_tile(const Stage *stage, int variable) {
    bool *is_within = NEW_ARRAY(scratch_arena(), bool, stage->variables.count);
    FOR_EACH (split, stage->splits) {
        if (split->is_fuse) {
            is_within[split->whole] = is_within[split->outer];
        } else {
            is_within[split->outer] = is_within[split->whole];
            is_within[split->inner] = true;
        }
    }
    return is_within[variable];
}

static bool is_legal_tail(const Stage *stage, int variable, TailStrategy tail) {
    if (tail == TAIL_AUTO || tail == TAIL_GUARD_WITH_IF || tail == TAIL_PREDICATE) return true;
    if (stage->variables.items[variable].is_reduction) return false;
    if (tail == TAIL_SHIFT_INWARDS) return stage->index == 0;
    if (tail == TAIL_ROUND_UP) return stage->index == 0 || !is_within_tile(stage, variable);
    return tail != TAIL_PREDICATE_LOADS || !is_within_tile(stage, variable);
}

static void check_tail(const Stage *stage, int variable, TailStrategy tail) {
    if (is_legal_tail(stage, variable, tail)) return;
    Text legal = {.arena = scratch_arena()};
    for (int i = 0; i < COUNT_OF(tail_names); i++)
        if (is_legal_tail(stage, variable, (TailStrategy)i))
            text_print(&legal, "%s%s", legal.length ? ", " : "", tail_names[i]);
    REFUSE(stage,
           "%s cannot be split with TailStrategy.%s, because the extra iterations would change the "
           "result. The legal strategies here are %s.",
           stage->variables.items[variable].name, tail_names[tail], text_string(&legal));
}

int split_loop(Stage *draft, LoopName whole, LoopName outer, LoopName inner, Term *factor,
               TailStrategy tail) {
    int position = find_movable_loop(draft, whole, "split");
    Loop old = draft->loops.items[position];
    check_same_sort(draft, variable_at(draft, position), outer);
    check_same_sort(draft, variable_at(draft, position), inner);
    check_tail(draft, old.variable, tail);
    int64_t size;
    factor = fixed_integer(factor, ERROR_SCHEDULE, "split factor", stage_name(draft));
    if (!factor || (term_fold_integer(factor, &size) && size <= 0))
        REFUSE(draft, "%s must be split by a positive factor, not %s.", whole.name,
               factor ? term_brief(factor) : "an undefined one");
    Split split = {.whole = old.variable, .factor = factor, .tail = tail};
    split.outer = add_variable(draft, outer.name, outer.is_reduction);
    split.inner = add_variable(draft, inner.name, inner.is_reduction);
    PUSH(scratch_arena(), draft->splits, split);
    PUSH(scratch_arena(), draft->loops, old);
    Loop *loops = draft->loops.items + position;
    memmove(loops + 1, loops, (size_t)(draft->loops.count - 1 - position) * sizeof *loops);
    loops[0].variable = split.inner;
    loops[1].variable = split.outer;
    return position;
}

void stage_split(Stage *stage, LoopName whole, LoopName outer, LoopName inner, Term *factor,
                 TailStrategy tail) {
    Stage draft = draft_of(stage);
    split_loop(&draft, whole, outer, inner, factor, tail);
    commit_draft(stage, &draft);
}

// `sources[i]` is the present position of the loop that goes to position i.
static void permute_loops(Stage *draft, const int *sources) {
    Loop loops[MAX_LOOPS];
    int count = draft->loops.count, previous = -1;
    for (int i = 0; i < count; i++) {
        loops[i] = draft->loops.items[sources[i]];
        if (variable_is_independent(draft, loops[i].variable)) continue;
        if (sources[i] < previous && !stage_algebra(draft).is_commutative)
            REFUSE(draft,
                   "%s must stay inside %s, because the result may depend on the order of the "
                   "update's steps. Vars, and RVars that touch separate elements, may move freely.",
                   variable_at(draft, sources[i])->name, variable_at(draft, previous)->name);
        previous = sources[i];
    }
    memcpy(draft->loops.items, loops, (size_t)count * sizeof *loops);
}

void stage_fuse(Stage *stage, LoopName inner, LoopName outer, LoopName fused) {
    Stage draft = draft_of(stage);
    int inside = find_movable_loop(stage, inner, "fuse");
    int outside = find_movable_loop(stage, outer, "fuse");
    if (inside == outside) REFUSE(stage, "%s cannot be fused with itself.", inner.name);
    const Variable *model = variable_at(stage, inside);
    if (!model->is_reduction) model = variable_at(stage, outside);
    if (model->is_reduction) check_same_sort(stage, model, fused);

    int sources[MAX_LOOPS] = {0}, count = 0;
    for (int i = 0; i < stage->loops.count; i++) {
        if (i != outside) sources[count++] = i;
        if (i == inside) sources[count++] = outside;
    }
    permute_loops(&draft, sources);
    int position = inside - (outside < inside);
    Loop *loops = draft.loops.items + position;
    Split fuse = {.is_fuse = true, .inner = loops[0].variable, .outer = loops[1].variable};
    memmove(loops + 1, loops + 2, (size_t)(--draft.loops.count - position - 1) * sizeof *loops);
    fuse.whole = loops[0].variable = add_variable(&draft, fused.name, model->is_reduction);
    fuse.tail = TAIL_AUTO;
    PUSH(scratch_arena(), draft.splits, fuse);
    commit_draft(stage, &draft);
}

void reorder_loops(Stage *draft, LoopNames names) {
    int sources[MAX_LOOPS] = {0}, named[MAX_LOOPS] = {0}, last = draft->loops.count - 1;
    bool is_named[MAX_LOOPS] = {0};
    for (int i = 0; i < names.count; i++) {
        int position = stage_find_loop(draft, names.items[i].name, "reorder");
        if (is_named[position]) REFUSE(draft, "reorder names %s twice.", names.items[i].name);
        is_named[position] = true;
        named[i] = position;
    }
    for (int i = 0, next = 0; i <= last; i++)
        sources[i] = is_named[i] ? named[next++] : i;
    if (sources[last] != last)
        REFUSE(draft, "%s cannot go outside Var.outermost().",
               variable_at(draft, sources[last])->name);
    permute_loops(draft, sources);
}

void stage_reorder(Stage *stage, LoopNames innermost_first) {
    Stage draft = draft_of(stage);
    reorder_loops(&draft, innermost_first);
    commit_draft(stage, &draft);
}

void tile_loops(Stage *draft, LoopNames wholes, LoopNames outers, LoopNames inners,
                TermList factors, TailStrategy tail) {
    if (outers.count != wholes.count || inners.count != wholes.count ||
        factors.count != wholes.count)
        REFUSE(draft, "tile needs as many new loops and factors as the %d that it splits.",
               wholes.count);
    LoopNames order = {0};
    for (int i = 0; i < wholes.count; i++) {
        split_loop(draft, wholes.items[i], outers.items[i], inners.items[i], factors.items[i],
                   tail);
        stage_check_names(draft);
        PUSH(scratch_arena(), order, inners.items[i]);
    }
    FOR_EACH (outer, outers)
        PUSH(scratch_arena(), order, *outer);
    reorder_loops(draft, order);
}

void stage_tile(Stage *stage, LoopNames wholes, LoopNames outers, LoopNames inners,
                TermList factors, TailStrategy tail) {
    Stage draft = draft_of(stage);
    tile_loops(&draft, wholes, outers, inners, factors, tail);
    commit_draft(stage, &draft);
}

void stage_rename(Stage *stage, LoopName old_name, LoopName new_name) {
    Stage draft = draft_of(stage);
    Variable *variable = variable_at(&draft, find_movable_loop(stage, old_name, "rename"));
    check_same_sort(stage, variable, new_name);
    variable->name = new_name.name;
    commit_draft(stage, &draft);
}

void stage_set_loop_kind(Stage *stage, LoopName loop, LoopKind kind, Term *factor,
                         TailStrategy tail) {
    static const char *const directives[] = {[LOOP_SERIAL] = "serial",
                                             [LOOP_PARALLEL] = "parallel",
                                             [LOOP_VECTORIZED] = "vectorize",
                                             [LOOP_UNROLLED] = "unroll"};
    Stage draft = draft_of(stage);
    int position = stage_find_loop(stage, loop.name, directives[kind]);
    if (factor) {
        loop.is_reduction = variable_at(stage, position)->is_reduction;
        LoopName inner = {fresh_name(loop.is_reduction ? 'r' : 'v'), loop.is_reduction};
        position = split_loop(&draft, loop, loop, inner, factor, tail) + (kind == LOOP_PARALLEL);
    }
    draft.loops.items[position].kind = kind;
    commit_draft(stage, &draft);
}

void stage_partition(Stage *stage, const LoopNames *loops, Partition partition) {
    Stage draft = draft_of(stage);
    for (int i = 0; i < (loops ? loops->count : stage->loops.count - 1); i++) {
        int position = loops ? stage_find_loop(stage, loops->items[i].name, "partition") : i;
        draft.loops.items[position].partition = partition;
    }
    commit_draft(stage, &draft);
}
