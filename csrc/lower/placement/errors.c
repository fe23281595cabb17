// Explaining why a Func cannot be computed or stored where its schedule says, and where it can.

#include <string.h>

#include "base/text.h"
#include "lower/messages.h"
#include "lower/passes.h"

const char *describe_level(Lowering *lw, LoopLevel level) {
    if (level.kind != LEVEL_LOOP) return "the root";
    return arena_print(lw->arena, "the loop over %s of %s", level.variable, level.func->name);
}

void check_inlined_schedule(Lowering *lw, const Array *array) {
    const Func *func = array->func;
    const Stage *stage = func->stages.items[0];
    const char *needs_loops = NULL;
    FOR_EACH (loop, stage->loops)
        if (loop->kind != LOOP_SERIAL) needs_loops = "parallel, vectorize, unroll or a GPU loop";
    if (stage->specializations.count > 0) needs_loops = "specialize";
    if (stage->computed_with.kind != LEVEL_INLINE) needs_loops = "compute_with";
    if (func->stored_at.kind != LEVEL_INLINE) needs_loops = "store_at or store_root";
    if (func->hoisted_to.kind != LEVEL_INLINE) needs_loops = "hoist_storage";
    if (needs_loops)
        fail(ERROR_SCHEDULE,
             "%s is inlined, so it has no loops or storage for %s to act on. Give it some with "
             "compute_root() or compute_at(...).",
             describe_array(lw, array), needs_loops);
    if (stage->splits.count > 0)
        WARN(lw, "%s is inlined, so splitting and fusing its loops has no effect.",
             describe_array(lw, array));
}

static LoopLevel name_of(const Level *level) {
    return (LoopLevel){LEVEL_LOOP, level->nest->schedule->func, level->name, .stage = -1};
}

static bool is_inside(const Level *level, LoopLevel wanted) {
    for (; level; level = level->outer)
        if (level_matches(level, wanted)) return true;
    return false;
}

// Lists the directive for each level, from `level` out to `last`, that also encloses the nests.
static const char *legal_levels(Lowering *lw, const Array *array, const char *directive,
                                const Level *level, const Level *last, NestList nests) {
    Text text = {.arena = lw->arena};
    for (; level->nest && level != last->outer; level = level->outer) {
        bool encloses_all = level != level->nest->outermost;
        FOR_EACH (nest, nests)
            encloses_all &= is_inside((*nest)->innermost, name_of(level));
        if (encloses_all)
            text_print(&text, "\n  %s.%s(%s, %s)", array->name, directive,
                       level->nest->production->array->name, level->name);
    }
    return text_string(&text);
}

void refuse_compute_level(Lowering *lw, const Array *array) {
    LoopLevel wanted = array->func->computed_at;
    const Nest *outside = array->readers.items[0];
    FOR_EACH (reader, array->readers)
        if (!is_inside((*reader)->innermost, wanted)) outside = *reader;
    fail(ERROR_SCHEDULE,
         "%s is scheduled to be computed at %s, but %s reads it outside any such loop. The legal "
         "places are:%s\n  %s.compute_root()",
         describe_array(lw, array), describe_level(lw, wanted),
         describe_array(lw, outside->production->array),
         legal_levels(lw, array, "compute_at", outside->innermost, lw->root, array->readers),
         array->name);
}

void refuse_storage_level(Lowering *lw, const Production *production, const char *directive,
                          LoopLevel wanted) {
    bool is_hoist = strcmp(directive, "hoist_storage") == 0;
    const Level *inner = is_hoist ? production->storage->level : production->level, *outer = inner;
    while (outer->nest && !runs_at_once(outer))
        outer = outer->outer;
    const char *name = production->array->name;
    const char *legal = legal_levels(lw, production->array, directive, inner, outer, (NestList){0});
    if (!outer->nest)
        legal = arena_print(lw->arena, "%s\n  %s.%s_root()", legal, name,
                            is_hoist ? directive : "store");
    const char *reason =
        is_inside(inner, wanted)
            ? arena_print(lw->arena, "outside the %s loop over %s, whose iterations would race",
                          loop_word(outer->loop->kind), outer->name)
            : arena_print(lw->arena, "not around the place where it is %s",
                          is_hoist ? "stored" : "computed");
    fail(ERROR_SCHEDULE, "%s has %s at %s, which is %s. The legal places are:%s",
         describe_array(lw, production->array), directive, describe_level(lw, wanted), reason,
         legal);
}
