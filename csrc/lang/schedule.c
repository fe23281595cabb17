// The directives that only record something: about a stage, a Func's placement, or its dimensions.
#include "lang/schedule.h"

#include <string.h>

#include "base/text.h"
#include "lang/func.h"
#include "lang/parameter.h"

static void note_directive(Func *func) {
    func->is_scheduled = true;
    note_edit();
}

void stage_note_directive(Stage *stage) {
    stage->is_scheduled = true;
    note_directive(stage->func);
}

Stage *func_first_stage(Func *func) {
    func_check_defined(func, ERROR_SCHEDULE, "schedule");
    return func->stages.items[0];
}

void stage_atomic(Stage *stage, bool override_associativity_test) {
    stage->is_atomic = true;
    stage->is_said_associative |= override_associativity_test;
    stage_note_directive(stage);
}

void stage_allow_race_conditions(Stage *stage) {
    stage->allows_races = true;
    stage_note_directive(stage);
}

void stage_unscheduled(Stage *stage) {
    if (stage->is_scheduled)
        fail(ERROR_SCHEDULE, "%s (%s) cannot be marked unscheduled, because it has a schedule.",
             stage_name(stage), stage->place);
    note_directive(stage->func);
}

static Prefetch prefetch_keep(Func *owner, Prefetch prefetch) {
    object_hold(owner, prefetch.func);
    object_hold(owner, prefetch.image);
    object_hold(owner, prefetch.offset);
    prefetch.at = arena_string(object_arena(owner), prefetch.at);
    prefetch.from = arena_string(object_arena(owner), prefetch.from);
    return prefetch;
}

void stage_prefetch(Stage *stage, Object *source, LoopName at, LoopName from, Term *offset,
                    PrefetchStrategy strategy) {
    if (stage_find_loop(stage, at.name, "prefetch") > stage_find_loop(stage, from.name, "prefetch"))
        fail(ERROR_SCHEDULE,
             "In the schedule of %s (%s): a prefetch at %s must look ahead along that loop or one "
             "outside it, not %s. The loops, innermost first, are %s.",
             stage_name(stage), stage->place, at.name, from.name, stage_loop_names(stage));
    Prefetch prefetch = {.at = at.name, .from = from.name, .strategy = strategy};
    if (source->kind == OBJECT_FUNC)
        prefetch.func = (Func *)source;
    else
        prefetch.image = (Parameter *)source;
    prefetch.offset = fixed_integer(offset ? offset : literal_int(1), ERROR_SCHEDULE,
                                    "prefetch offset", stage_name(stage));
    prefetch = prefetch_keep(stage->func, prefetch);
    PUSH(object_arena(stage->func), stage->prefetches, prefetch);
    stage_note_directive(stage);
}

LoopLevel level_keep(void *owner, LoopLevel level) {
    if (level.shared) return (LoopLevel){.shared = object_hold(owner, level.shared)};
    if (level.kind != LEVEL_LOOP) return (LoopLevel){.kind = level.kind, .stage = -1};
    object_hold(owner, level.func);
    level.variable = arena_string(object_arena(owner), level.variable);
    return level;
}

static void add_alignment(Func *owner, FusedLoopList *list, FusedLoop loop) {
    FOR_EACH (earlier, *list)
        if (!strcmp(earlier->variable, loop.variable)) return;
    loop.variable = arena_string(object_arena(owner), loop.variable);
    PUSH(object_arena(owner), *list, loop);
}

void stage_compute_with(Stage *stage, LoopLevel level, const FusedLoop *alignments, int count,
                        LoopAlignment others) {
    if (!level.shared && (level.kind != LEVEL_LOOP || level.func == stage->func))
        fail(ERROR_SCHEDULE, "%s (%s) can be computed with only a loop of another Func.",
             stage_name(stage), stage->place);
    if (stage->depth)
        fail(ERROR_SCHEDULE, "compute_with applies to %s (%s) itself, not to a specialization.",
             stage_name(stage), stage->place);
    FusedLoopList list = {0};
    for (int i = 0; i < count; i++)
        add_alignment(stage->func, &list, alignments[i]);
    for (int i = 0; others != ALIGN_AUTO && i < stage->loops.count; i++) {
        const Variable *variable = &stage->variables.items[stage->loops.items[i].variable];
        add_alignment(stage->func, &list, (FusedLoop){variable->name, others});
    }
    stage->computed_with = level_keep(stage->func, level);
    stage->alignments = list;
    stage_note_directive(stage);
}

// Everything but its specializations.
static Stage *copy_without_specializations(const Stage *stage, Func *func) {
    Arena *arena = object_arena(func);
    Stage *copy = NEW(arena, Stage);
    *copy = (Stage){.func = func,
                    .index = stage->index,
                    .depth = stage->depth,
                    .is_scheduled = stage->is_scheduled,
                    .is_separated = stage->is_separated,
                    .place = arena_string(arena, stage->place),
                    .args = func_keep(func, stage->args),
                    .values = func_keep(func, stage->values),
                    .domain = object_hold(func, stage->domain),
                    .predicate = object_hold(func, stage->predicate),
                    .is_tiled_sum = stage->is_tiled_sum,
                    .is_atomic = stage->is_atomic,
                    .allows_races = stage->allows_races,
                    .is_said_associative = stage->is_said_associative,
                    .computed_with = level_keep(func, stage->computed_with)};
    FOR_EACH (variable, stage->variables) {
        PUSH(arena, copy->variables, *variable);
        LAST(copy->variables).name = arena_string(arena, variable->name);
    }
    FOR_EACH (split, stage->splits) {
        object_hold(func, split->factor);
        PUSH(arena, copy->splits, *split);
    }
    FOR_EACH (loop, stage->loops)
        PUSH(arena, copy->loops, *loop);
    FOR_EACH (prefetch, stage->prefetches)
        PUSH(arena, copy->prefetches, prefetch_keep(func, *prefetch));
    FOR_EACH (alignment, stage->alignments)
        add_alignment(func, &copy->alignments, *alignment);
    return copy;
}

Stage *stage_copy(const Stage *stage, Func *func) {
    Arena *arena = object_arena(func);
    Stage *copy = copy_without_specializations(stage, func);
    FOR_EACH (old, stage->specializations) {
        Specialization made = {object_hold(func, old->condition),
                               old->stage ? stage_copy(old->stage, func) : NULL,
                               old->failure ? arena_string(arena, old->failure) : NULL};
        PUSH(arena, copy->specializations, made);
    }
    return copy;
}

static void check_room_for_specialization(const Stage *stage) {
    if (stage->specializations.count && LAST(stage->specializations).failure)
        fail(ERROR_SCHEDULE, "%s (%s) can have no specialization after its specialize_fail.",
             stage_name(stage), stage->place);
    if (stage->depth == MAX_SPECIALIZATION_DEPTH)
        fail(ERROR_SCHEDULE, "The specializations of %s (%s) can be nested at most %d deep.",
             stage_name(stage), stage->place, MAX_SPECIALIZATION_DEPTH);
}

Stage *stage_specialize(Stage *stage, Term *condition) {
    if (!is_bool(condition->type) || condition->mentions)
        fail(ERROR_SCHEDULE,
             "%s (%s) cannot be specialized on %s. The condition must be a bool that mentions only "
             "constants, Params and the shapes of buffers.",
             stage_name(stage), stage->place, term_brief(condition));
    FOR_EACH (earlier, stage->specializations)
        if (earlier->stage && terms_equal(earlier->condition, condition)) return earlier->stage;
    check_room_for_specialization(stage);
    Specialization made = {object_hold(stage->func, term_settled(condition)),
                           copy_without_specializations(stage, stage->func), NULL};
    made.stage->depth++;
    PUSH(object_arena(stage->func), stage->specializations, made);
    stage_note_directive(stage);
    return made.stage;
}

void stage_specialize_fail(Stage *stage, const char *message) {
    if (!*message)
        fail(ERROR_SCHEDULE, "specialize_fail of %s (%s) needs a message.", stage_name(stage),
             stage->place);
    check_room_for_specialization(stage);
    Arena *arena = object_arena(stage->func);
    Specialization made = {object_hold(stage->func, term_constant(BOOL, 1)), NULL,
                           arena_string(arena, message)};
    PUSH(arena, stage->specializations, made);
    stage_note_directive(stage);
}

static void place_func(Func *func, LoopLevel *field, LoopLevel level, const char *directive) {
    if (!level.shared && level.kind == LEVEL_LOOP && level.func == func)
        fail(ERROR_SCHEDULE,
             "%s of %s (%s) names one of its own loops. Name a loop of a Func that uses it.",
             directive, func->name, func->place);
    *field = level_keep(func, level);
    note_directive(func);
}

void func_compute_at(Func *func, LoopLevel level) {
    place_func(func, &func->computed_at, level, "compute_at");
}

void func_store_at(Func *func, LoopLevel level) {
    place_func(func, &func->stored_at, level, "store_at");
}

void func_hoist_storage(Func *func, LoopLevel level) {
    place_func(func, &func->hoisted_to, level, "hoist_storage");
}

void func_store_in(Func *func, MemoryType memory_type) {
    func->memory_type = memory_type;
    note_directive(func);
}

SharedLevel *shared_level_new(void) {
    return object_new(OBJECT_LEVEL, sizeof(SharedLevel));
}

void shared_level_set(SharedLevel *shared, LoopLevel level) {
    bool is_set = !level.shared || level.shared->is_set;
    shared->level = level_keep(shared, level.shared ? level.shared->level : level);
    shared->is_set = is_set;
    note_edit();
}

static int find_dimension(Func *func, const char *var, const char *directive) {
    TermList args = func_first_stage(func)->args;
    Text names = {.arena = scratch_arena()};
    for (int i = 0; i < args.count; i++) {
        if (!strcmp(args.items[i]->text, var)) return i;
        text_print(&names, "%s%s", i ? ", " : "", args.items[i]->text);
    }
    fail(ERROR_SCHEDULE, "%s names %s, which is not a dimension of %s (%s). Those are [%s].",
         directive, var, func->name, func->place, text_string(&names));
}

static DimensionSchedule *dimension_named(Func *func, const char *var, const char *directive) {
    int dimension = find_dimension(func, var, directive);
    return &func->dimensions[dimension];
}

static Term *keep_number(Func *func, Term *value, const char *role) {
    return object_hold(func, fixed_integer(value, ERROR_SCHEDULE, role, func->name));
}

static Term *keep_at_least(Func *func, Term *value, const char *role, int least) {
    int64_t number;
    value = keep_number(func, value, role);
    if (!value || (term_fold_integer(value, &number) && number < least))
        fail(ERROR_SCHEDULE, "The %s of %s (%s) must be at least %d, not %s.", role, func->name,
             func->place, least, value ? term_brief(value) : "undefined");
    return value;
}

void func_bound(Func *func, const char *var, Term *min, Term *extent) {
    DimensionSchedule *dimension = dimension_named(func, var, "bound");
    min = keep_number(func, min, "bound's min");
    if (extent) dimension->extent = keep_at_least(func, extent, "bound's extent", 0);
    if (min) dimension->min = min;
    note_edit();
}

void func_align_bounds(Func *func, const char *var, Term *modulus, Term *remainder) {
    DimensionSchedule *dimension = dimension_named(func, var, "align_bounds");
    modulus = keep_at_least(func, modulus, "alignment", 1);
    dimension->remainder = keep_number(func, remainder, "alignment's remainder");
    dimension->modulus = modulus;
    note_directive(func);
}

void func_align_storage(Func *func, const char *var, Term *alignment) {
    DimensionSchedule *dimension = dimension_named(func, var, "align_storage");
    dimension->storage_alignment = keep_at_least(func, alignment, "storage alignment", 1);
    note_directive(func);
}

void func_bound_storage(Func *func, const char *var, Term *bound) {
    DimensionSchedule *dimension = dimension_named(func, var, "bound_storage");
    dimension->storage_bound = keep_at_least(func, bound, "storage bound", 1);
    note_directive(func);
}

void func_fold_storage(Func *func, const char *var, Term *factor, bool forward) {
    DimensionSchedule *dimension = dimension_named(func, var, "fold_storage");
    dimension->fold_factor = keep_at_least(func, factor, "fold factor", 1);
    dimension->folds_backward = !forward;
    note_directive(func);
}

// The named dimensions trade places among themselves.
void func_reorder_storage(Func *func, LoopNames innermost_first) {
    int named[MAX_DIMENSIONS] = {0}, count = 0;
    bool is_named[MAX_DIMENSIONS] = {0};
    FOR_EACH (var, innermost_first) {
        int dimension = find_dimension(func, var->name, "reorder_storage");
        if (is_named[dimension])
            fail(ERROR_SCHEDULE, "reorder_storage of %s (%s) names %s twice.", func->name,
                 func->place, var->name);
        is_named[dimension] = true;
        named[count++] = dimension;
    }
    for (int i = 0, next = 0; next < count; i++)
        if (is_named[func->storage_order[i]]) func->storage_order[i] = named[next++];
    note_directive(func);
}

void func_set_estimate(Func *func, const char *var, Term *min, Term *extent) {
    DimensionSchedule *dimension = dimension_named(func, var, "set_estimate");
    min = keep_number(func, min, "estimated min");
    dimension->extent_estimate = keep_number(func, extent, "estimated extent");
    dimension->min_estimate = min;
    note_edit();
}

void func_set_estimates(Func *func, TermList ranges) {
    TermList args = func_first_stage(func)->args;
    if (ranges.count != 2 * args.count)
        fail(ERROR_SCHEDULE, "%s (%s) has %d dimensions, but was given %d estimates.", func->name,
             func->place, args.count, ranges.count / 2);
    FOR_EACH (term, ranges)
        fixed_integer(*term, ERROR_SCHEDULE, "estimate", func->name);
    FOR_EACH (arg, args) {
        func_set_estimate(func, (*arg)->text, ranges.items[0], ranges.items[1]);
        ranges.items += 2;
    }
}
