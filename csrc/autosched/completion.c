#include "autosched/completion.h"

#include "arith/range.h"
#include "lang/func.h"
#include "lang/schedule.h"

static bool is_only_placed(const Func *func) {
    FOR_EACH (stage, func->stages)
        if ((*stage)->is_scheduled) return false;
    for (int d = 0; d < func->rank; d++) {
        const DimensionSchedule *each = &func->dimensions[d];
        if (each->modulus || each->storage_alignment || each->storage_bound || each->fold_factor ||
            func->storage_order[d] != d)
            return false;
    }
    return !func->is_scheduled || (!func->requests.flags && !func->requests.ring_size);
}

bool only_places_funcs(const Snapshot *snapshot) {
    FOR_EACH (func, snapshot->funcs)
        if (!is_only_placed(*func)) return false;
    return true;
}

bool inlines_too_much(const Snapshot *snapshot) {
    // Whoever has written directives may have meant to inline a good deal.
    double most = snapshot->is_scheduled ? 1 << 17 : 1 << 13;
    double *copies = NEW_ARRAY(scratch_arena(), double, snapshot->funcs.count), repeated = 0;
    for (int i = snapshot->funcs.count - 1; i >= 0 && repeated <= most; i--) {
        const Func *func = snapshot->funcs.items[i];
        if (copies[i] < 1 || func->computed_at.kind != LEVEL_INLINE) copies[i] = 1;
        FOR_EACH (stage, func->stages) {
            TermList terms = terms_under(stage_terms(*stage), 0);
            repeated += (copies[i] - 1) * terms.count;
            FOR_EACH (term, terms)
                if ((*term)->op == OP_CALL_FUNC && (*term)->func != func)
                    copies[(*term)->func->object.index] += copies[i];
        }
    }
    return repeated > most;
}

Given given_by_directives(const Func *func) {
    if (!func->is_scheduled) return GIVEN_NOTHING;
    bool is_at_root = func->computed_at.kind == LEVEL_ROOT && func->stored_at.kind != LEVEL_LOOP &&
                      func->hoisted_to.kind != LEVEL_LOOP && func->memory_type == MEMORY_AUTO;
    return is_at_root && is_only_placed(func) ? GIVEN_ROOT : GIVEN_LOOPS;
}

static bool has_loop(const Stage *stage, LoopKind kind) {
    FOR_EACH (loop, stage->loops)
        if (loop->kind == kind || is_gpu_loop(loop->kind)) return true;
    return false;
}

// The pure dimension that a variable is, or was split from; else -1. `most` is lowered to the
// extent that a split has given it.
static int dimension_of(const Stage *stage, int variable, int64_t *most) {
    FOR_EACH (split, stage->splits) {
        if (split->is_fuse || (split->outer != variable && split->inner != variable)) continue;
        if (split->inner == variable)
            *most = lesser(*most, split->factor->op == OP_CONST ? (int64_t)split->factor->bits : 1);
        return dimension_of(stage, split->whole, most);
    }
    const Variable *own = &stage->variables.items[variable];
    return own->kind == VARIABLE_PURE ? own->slot : -1;
}

static LoopName name_of(const Stage *stage, const Loop *loop) {
    return (LoopName){stage->variables.items[loop->variable].name, false};
}

static void add_threads(Stage *stage, unsigned dimensions) {
    for (const Loop *loop = &LAST(stage->loops) - 1; loop > stage->loops.items; loop--) {
        int d = dimension_of(stage, loop->variable, &(int64_t){0});
        if (d < 0 || loop->kind != LOOP_SERIAL) return;
        if (!(dimensions >> d & 1)) continue;
        stage_set_loop_kind(stage, name_of(stage, loop), LOOP_PARALLEL, NULL, TAIL_AUTO);
        return;
    }
}

static void add_lanes(Stage *stage, int wanted) {
    FOR_EACH (loop, stage->loops) {
        int64_t lanes = wanted;
        if (loop->kind == LOOP_UNROLLED || dimension_of(stage, loop->variable, &lanes) < 0)
            continue;
        TailStrategy tail = stage->index > 0 ? TAIL_GUARD_WITH_IF : TAIL_AUTO;
        if (loop->kind == LOOP_SERIAL && lanes > 1)
            stage_set_loop_kind(stage, name_of(stage, loop), LOOP_VECTORIZED, literal_int(lanes),
                                tail);
        return;
    }
}

void complete_schedule(Func *func, const PlannedFunc *planned) {
    if (func->computed_at.kind == LEVEL_INLINE && !func->output_buffers.count)
        func_compute_at(func, (LoopLevel){.kind = LEVEL_ROOT});
    for (int i = 0; i < planned->stage_count; i++) {
        Stage *stage = func->stages.items[i];
        if (stage->specializations.count || stage->computed_with.kind != LEVEL_INLINE) continue;
        if (!has_loop(stage, LOOP_PARALLEL)) add_threads(stage, planned->stages[i].threadable);
        if (!has_loop(stage, LOOP_VECTORIZED)) add_lanes(stage, planned->stages[i].lanes);
    }
}
