// Separating a branch of a specialized update from the others.
//
// The branches of a stage share one definition. So the branch becomes a further stage, and the two
// are given opposite predicates. Whatever pointed at the branch, or at the others, still does.
#include <string.h>

#include "lang/func.h"
#include "lang/operators.h"
#include "lang/schedule.h"
#include "lang/typing.h"

static Term *conjunction(Term *a, Term *b) {
    return a ? term_binary(OP_AND, a, b) : b;
}

// Finds `branch` under `stage`, and adds to `is_taken` what leads there and to none inside it.
static Stage **find_branch(Stage **stage, const Stage *branch, Term **is_taken) {
    Term *is_reached = *is_taken;
    FOR_EACH (special, (*stage)->specializations) {
        *is_taken = conjunction(is_reached, special->condition);
        Stage **found = special->stage ? find_branch(&special->stage, branch, is_taken) : NULL;
        if (found) return found;
        is_reached = conjunction(is_reached, term_invert(special->condition));
    }
    *is_taken = is_reached;
    return *stage == branch ? stage : NULL;
}

static void require(Stage *stage, Term *condition) {
    stage->is_tiled_sum = false; // It is a short one.
    stage->predicate = object_hold(stage->func, conjunction(stage->predicate, condition));
    FOR_EACH (special, stage->specializations)
        if (special->stage) require(special->stage, condition);
}

static void renumber(Stage *stage, int index) {
    stage->index = index;
    FOR_EACH (special, stage->specializations)
        if (special->stage) renumber(special->stage, index);
}

Term *stage_separate(Stage *stage) {
    if (!stage->depth && !stage->specializations.count) return NULL;
    Func *func = stage->func;
    int index = stage->index;
    Term *is_taken = NULL;
    Stage **place = find_branch(&func->stages.items[index], stage, &is_taken);
    Stage *stand_in = *place = stage_copy(stage, func);
    stand_in->specializations = stage->specializations;
    memset(&stage->specializations, 0, sizeof stage->specializations);
    require(func->stages.items[index], term_invert(is_taken));
    require(stage, is_taken);
    // The user's `update` is the one that they were holding.
    (stage->depth ? stage : stand_in)->is_separated = true;
    stage->depth = 0;
    PUSH(object_arena(func), func->stages, stage);
    for (int i = func->stages.count - 1; i > index; i--) {
        func->stages.items[i] = i == index + 1 ? stage : func->stages.items[i - 1];
        renumber(func->stages.items[i], i);
    }
    return is_taken;
}
