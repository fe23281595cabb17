// A plan is carried out with the directives that a user would call, so it is checked as theirs are.
#include "autosched/directives.h"

#include <string.h>

#include "autosched/completion.h"
#include "base/text.h"
#include "lang/analysis.h"
#include "lang/gpu_loops.h"
#include "lang/sums.h"

static void clear_stage(Stage *stage) {
    int count = 1; // The definition's own variables end with the outermost. Splits add the rest.
    while (stage->variables.items[count - 1].kind != VARIABLE_OUTERMOST)
        count++;
    Stage bare = {.func = stage->func,
                  .index = stage->index,
                  .place = stage->place,
                  .args = stage->args,
                  .values = stage->values,
                  .domain = stage->domain,
                  .predicate = stage->predicate,
                  .is_tiled_sum = stage->is_tiled_sum};
    for (int i = 0; i < count; i++) {
        Variable variable = stage->variables.items[i];
        if (variable.kind == VARIABLE_PURE) variable.name = stage->args.items[variable.slot]->text;
        if (variable.is_reduction) variable.name = stage->domain->axes.items[variable.slot].name;
        PUSH(object_arena(stage->func), bare.variables, variable);
        PUSH(object_arena(stage->func), bare.loops, (Loop){.variable = i});
    }
    *stage = bare;
}

void clear_schedule(Func *func) {
    func->computed_at.kind = LEVEL_INLINE; // Adjoints are at the root with no directive.
    if (!func->is_scheduled) return;
    FOR_EACH (stage, func->stages)
        clear_stage(*stage);
    func->computed_at = func->stored_at = func->hoisted_to = (LoopLevel){LEVEL_INLINE, .stage = -1};
    func->memory_type = MEMORY_AUTO;
    func->requests.flags &= ~(unsigned)IS_ASYNC;
    func->requests.ring_size = NULL;
    for (int d = 0; d < func->rank; d++) {
        const DimensionSchedule *old = &func->dimensions[d];
        func->dimensions[d] =
            (DimensionSchedule){old->min, old->extent, .min_estimate = old->min_estimate,
                                .extent_estimate = old->extent_estimate};
        func->storage_order[d] = d;
    }
    func->is_scheduled = false;
    note_edit();
}

// Freedoms.

static bool is_zero(const Term *term) {
    Bits bits;
    return term_fold((Term *)term, &bits) && bits == 0;
}

// Even a plain min of floats depends on the grouping, where there are NaNs.
static bool regroups_exactly(const Fold *fold, Type type) {
    return !is_float(type) || fold->keeps_nan || fold->op == OP_MINIMUM || fold->op == OP_MAXIMUM;
}

static Freedom freedom_of(const Stage *stage, bool is_fast) {
    Freedom freedom = {0};
    if (!stage->domain) return freedom;
    for (int axis = 0; axis < stage->domain->axes.count; axis++)
        freedom.independent |= (unsigned)variable_is_independent(stage, axis) << axis;
    Algebra algebra = stage_algebra(stage);
    if (!algebra.is_associative) return freedom;
    freedom.may_regroup = true;
    bool is_search = false;
    freedom.starts_at_zero = stage->index == 1;
    for (int i = 0; i < stage->values.count; i++) {
        const Fold *fold = &algebra.folds[i];
        freedom.may_regroup &= fold->kind != FOLD_OVERWRITE &&
                               (is_fast || regroups_exactly(fold, stage->values.items[i]->type));
        is_search |= fold->kind == FOLD_COMPANION || fold->keeps_nan;
        freedom.starts_at_zero &= fold->kind == FOLD_PLAIN && fold->op == OP_ADD &&
                                  is_zero(stage->func->stages.items[0]->values.items[i]);
    }
    freedom.may_reorder = freedom.may_regroup && algebra.is_commutative && (is_fast || !is_search);
    freedom.may_deal =
        freedom.may_reorder || (freedom.may_regroup && is_search && stage->values.count > 1 &&
                                can_break_ties(stage, &algebra));
    return freedom;
}

Freedom **find_freedoms(FuncList funcs, const Target *target) {
    Freedom **freedoms = NEW_ARRAY(scratch_arena(), Freedom *, funcs.count);
    for (int i = 0; i < funcs.count; i++) {
        const Func *func = funcs.items[i];
        freedoms[i] = NEW_ARRAY(scratch_arena(), Freedom, func->stages.count);
        FOR_EACH (stage, func->stages)
            freedoms[i][(*stage)->index] =
                freedom_of(*stage, target_has(target, FEATURE_FAST_MATH));
    }
    return freedoms;
}

// Names.

static bool has_name(const Stage *stage, const char *name) {
    FOR_EACH (variable, stage->variables)
        if (strcmp(variable->name, name) == 0) return true;
    FOR_EACH (arg, stage->func->stages.items[0]->args)
        if (strcmp((*arg)->text, name) == 0) return true;
    return false;
}

static const char *unused_name(const Stage *stage, const char *stem, const char *suffix) {
    const char *name = arena_print(scratch_arena(), "%s%s", stem, suffix);
    while (has_name(stage, name))
        name = arena_print(scratch_arena(), "%s_", name);
    return name;
}

FactorNames factor_names(const Stage *stage) {
    return (FactorNames){unused_name(stage, "lanes", ""), unused_name(stage, "lane", ""),
                         unused_name(stage, "strips", ""), unused_name(stage, "strip", "")};
}

// Rewrites.

static Func *factor(const Rewrite *rewrite, Stage *stage) {
    FactorNames names = factor_names(stage);
    LoopNames rvars = {0}, vars = {0};
    if (rewrite->lanes) {
        LoopName whole = {stage->domain->axes.items[rewrite->lane_axis].name, true};
        LoopName lanes = {names.lane_rvar, true};
        stage_split(stage, whole, whole, lanes, literal_int(rewrite->lanes), TAIL_AUTO);
        PUSH(scratch_arena(), rvars, lanes);
        PUSH(scratch_arena(), vars, (LoopName){names.lane_var, false});
    }
    if (rewrite->strip) {
        LoopName whole = {stage->domain->axes.items[rewrite->strip_axis].name, true};
        LoopName strips = {names.strip_rvar, true};
        stage_split(stage, whole, strips, whole, literal_int(rewrite->strip), TAIL_AUTO);
        PUSH(scratch_arena(), rvars, strips);
        PUSH(scratch_arena(), vars, (LoopName){names.strip_var, false});
    }
    return stage_rfactor(stage, rvars, vars);
}

void apply_rewrite(const Rewrite *rewrite, FuncList funcs, ParameterList parameters, Map *roles) {
    static const Role buffer = ROLE_BUFFER;
    Func *func = rewrite->func < 0 ? NULL : funcs.items[rewrite->func];
    if (func && rewrite->kind == REWRITE_FACTOR)
        func = factor(rewrite, func->stages.items[rewrite->stage]);
    if (func && rewrite->kind == REWRITE_SPLIT_SUM)
        stage_split_sum(LAST(func->stages), rewrite->extents);
    if (func && rewrite->kind == REWRITE_CLONE)
        func_clone_in(func, (FuncList){&funcs.items[rewrite->consumer], 1, 0});
    if (rewrite->role == ROLE_NONE) return;
    Object *source = func ? &func->object : &parameters.items[rewrite->image]->object;
    Func *wrapper = source_in(source, (FuncList){0});
    map_put(roles, KEY(wrapper), &rewrite->role);
    if (rewrite->is_twice) map_put(roles, KEY(source_in(&wrapper->object, (FuncList){0})), &buffer);
}

// Loops.

static LoopName name_of_variable(const Stage *stage, int variable) {
    int axis = variable - stage->args.count;
    if (axis >= 0) return (LoopName){stage->domain->axes.items[axis].name, true};
    return (LoopName){stage->args.items[variable]->text, false};
}

static void split_off(Stage *stage, LoopName whole, LoopName inner, int count, bool is_guarded) {
    stage_split(stage, whole, whole, inner, literal_int(count),
                is_guarded ? TAIL_GUARD_WITH_IF : TAIL_AUTO);
}

static int next_loop_over(PlannedLoops loops, int position) {
    for (int next = position + 1; next < loops.count; next++)
        if (loops.items[next].variable == loops.items[position].variable) return next;
    return position;
}

// Vectors that are unrolled side by side keep their number even in a tail, and so do the work-items
// of a tile that moves back.
static bool are_one_piece(const PlannedLoop *inner, const PlannedLoop *outer) {
    if (outer->kind == LOOP_GPU_THREAD) return outer != inner && outer->count && !outer->is_guarded;
    return inner->kind == LOOP_VECTORIZED && outer->kind == LOOP_UNROLLED;
}

// Each loop is split off the inside of what is left of its variable.
static void split_loops(Stage *stage, PlannedLoops loops, LoopName *names) {
    static const char *const suffixes[] = {
        [LOOP_SERIAL] = "i",   [LOOP_PARALLEL] = "p",   [LOOP_VECTORIZED] = "v",
        [LOOP_UNROLLED] = "u", [LOOP_GPU_THREAD] = "t",
    };
    for (int i = 0; i < loops.count; i++) {
        const PlannedLoop *loop = &loops.items[i];
        LoopName whole = name_of_variable(stage, loop->variable);
        if (names[i].name) continue;
        names[i] = whole;
        if (loop->count == 0) continue;
        names[i].name = unused_name(stage, whole.name, suffixes[loop->kind]);
        int next = next_loop_over(loops, i);
        const PlannedLoop *copies = &loops.items[next];
        if (!are_one_piece(loop, copies)) {
            split_off(stage, whole, names[i], loop->count, loop->is_guarded);
            continue;
        }
        names[next] =
            (LoopName){unused_name(stage, whole.name, suffixes[copies->kind]), whole.is_reduction};
        split_off(stage, whole, names[next], loop->count * copies->count, loop->is_guarded);
        split_off(stage, names[next], names[i], loop->count, false);
    }
}

static void set_kind(Stage *stage, const PlannedLoop *loop, LoopName name) {
    LoopNames one = {&name, 1, 0}, none = {0};
    switch (loop->kind) {
    case LOOP_SERIAL: break;
    case LOOP_GPU_THREAD: stage_gpu(stage, none, one); break;
    case LOOP_GPU_BLOCK: stage_gpu(stage, one, none); break;
    case LOOP_GPU_GRID: stage_gpu_grid(stage, name, 0); break;
    default: stage_set_loop_kind(stage, name, loop->kind, NULL, TAIL_AUTO);
    }
}

// The loop keeps its name for the turns. The work-items' loops go outside all that is theirs.
static void share_among_team(Stage *stage, PlannedLoops loops, const LoopName *names, int at) {
    Team team = loops.items[at].team;
    int axis = loops.items[at].variable - stage->args.count;
    if (axis >= 0 && !variable_is_independent(stage, axis)) stage_atomic(stage, false);
    LoopName items[] = {{unused_name(stage, "across", ""), axis >= 0},
                        {unused_name(stage, "down", ""), axis >= 0}};
    LoopName copies = {unused_name(stage, names[at].name, "u"), axis >= 0};
    LoopNames threads = {items, team.height > 1 ? 2 : 1, 0}, order = {0};
    split_off(stage, names[at], LAST(threads), team.width * team.height * team.unrolled, true);
    if (team.unrolled > 1) {
        stage_split(stage, LAST(threads), copies, LAST(threads),
                    literal_int(team.width * team.height), TAIL_AUTO);
        stage_set_loop_kind(stage, copies, LOOP_UNROLLED, NULL, TAIL_AUTO);
        PUSH(scratch_arena(), order, copies);
    }
    if (team.height > 1) split_off(stage, items[1], items[0], team.width, false);
    for (int i = at; i < loops.count; i++) {
        if (is_block_loop(loops.items[i].kind) || loops.items[i].is_together) break;
        if (!loops.items[i].is_fused) PUSH(scratch_arena(), order, names[i]);
    }
    FOR_EACH (thread, threads)
        PUSH(scratch_arena(), order, *thread);
    stage_reorder(stage, order);
    stage_gpu(stage, (LoopNames){0}, threads);
}

// Returns the name of each loop. Loops that are fused all have the new one's.
static LoopName *apply_loops(Stage *stage, PlannedLoops loops, bool is_kernel) {
    LoopName *names = NEW_ARRAY(scratch_arena(), LoopName, loops.count + 1);
    split_loops(stage, loops, names);
    if (loops.count > 1) stage_reorder(stage, (LoopNames){names, loops.count, 0});
    names[loops.count].name = stage->variables.items[LAST(stage->loops).variable].name;
    for (int i = 1; i < loops.count; i++) {
        if (!loops.items[i].is_fused) continue;
        LoopName fused = {unused_name(stage, loops.items[i].team.width ? "turn" : "task", ""),
                          false};
        stage_fuse(stage, names[i - 1], names[i], fused);
        for (int k = i; k == i || loops.items[k + 1].is_fused; k--)
            names[k] = fused;
    }
    for (int i = 0; i < loops.count; i++) {
        is_kernel &= !is_gpu_loop(loops.items[i].kind);
        if (loops.items[i].is_fused) continue;
        if (loops.items[i].team.width)
            share_among_team(stage, loops, names, i);
        else
            set_kind(stage, &loops.items[i], names[i]);
    }
    if (is_kernel) stage_gpu_single_thread(stage);
    return names;
}

static void apply_storage(Func *func, const PlannedFunc *planned) {
    if (planned->memory != MEMORY_AUTO) func_store_in(func, planned->memory);
    if (planned->innermost < 0) return;
    const Stage *first = func->stages.items[0];
    LoopName innermost = name_of_variable(first, planned->innermost);
    LoopNames order = {0};
    if (planned->packed >= 0)
        PUSH(scratch_arena(), order, name_of_variable(first, planned->packed));
    PUSH(scratch_arena(), order, innermost);
    for (int d = 0; d < planned->innermost || d < planned->packed; d++)
        if (d != planned->innermost && d != planned->packed)
            PUSH(scratch_arena(), order, name_of_variable(first, d));
    if (order.count > 1) func_reorder_storage(func, order);
    if (planned->alignment)
        func_align_bounds(func, innermost.name, literal_int(planned->alignment), literal_int(0));
}

static LoopLevel level_from(PlannedLevel level, FuncList funcs, LoopName ***names) {
    if (level.kind != LEVEL_LOOP) return (LoopLevel){.kind = level.kind};
    Func *func = funcs.items[level.func];
    return (LoopLevel){LEVEL_LOOP, func, names[level.func][level.stage][level.loop].name,
                       .stage = func->stages.count == 1 ? -1 : level.stage};
}

void apply_plan(const SchedulePlan *plan, FuncList funcs) {
    LoopName ***names = NEW_ARRAY(scratch_arena(), LoopName **, funcs.count);
    for (int i = funcs.count - 1; i >= 0; i--) {
        Func *func = funcs.items[i];
        const PlannedFunc *planned = &plan->funcs[i];
        if (!planned->stages) continue;
        if (planned->is_given) {
            complete_schedule(func, planned);
            continue;
        }
        names[i] = NEW_ARRAY(scratch_arena(), LoopName *, planned->stage_count);
        for (int stage = 0; stage < planned->stage_count; stage++)
            names[i][stage] = apply_loops(func->stages.items[stage], planned->stages[stage].loops,
                                          planned->is_kernel);
        apply_storage(func, planned);
        func_compute_at(func, level_from(planned->computed_at, funcs, names));
        if (planned->stored_at.kind == LEVEL_LOOP)
            func_store_at(func, level_from(planned->stored_at, funcs, names));
    }
}
