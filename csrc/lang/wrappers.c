// `in_` and `clone_in`: Funcs that stand in for a source, for some of its consumers. Making one
// only lists it; calls are redirected when a snapshot is taken.
#include "base/text.h"
#include "lang/func.h"
#include "lang/requests.h"
#include "lang/schedule.h"

WrapperList *source_wrappers(Object *source) {
    return source->kind == OBJECT_FUNC ? &((Func *)source)->wrappers
                                       : &((Parameter *)source)->wrappers;
}

const Wrapper *source_wrapper_for(Object *source, const Func *consumer) {
    WrapperList *wrappers = source_wrappers(source);
    FOR_EACH (wrapper, *wrappers)
        if (wrapper->consumer == consumer) return wrapper;
    return NULL;
}

static bool is_among(FuncList funcs, const Func *func) {
    FOR_EACH (item, funcs)
        if (*item == func) return true;
    return false;
}

// What an earlier call with the same consumers made, or NULL if none of them has a stand-in yet.
static Func *earlier_wrapper(Object *source, FuncList consumers, bool is_clone) {
    const Wrapper *first = source_wrapper_for(source, consumers.items[0]);
    bool agrees = !first || first->is_clone == is_clone;
    FOR_EACH (consumer, consumers) {
        if (*consumer && &(*consumer)->object == source)
            fail(ERROR_SCHEDULE, "%s (%s) cannot be wrapped or cloned in itself.",
                 (*consumer)->name, (*consumer)->place);
        const Wrapper *wrapper = source_wrapper_for(source, *consumer);
        agrees &= first ? wrapper && wrapper->func == first->func : !wrapper;
    }
    WrapperList *wrappers = source_wrappers(source);
    FOR_EACH (wrapper, *wrappers)
        agrees &= !first || wrapper->func != first->func || is_among(consumers, wrapper->consumer);
    if (!agrees)
        fail(ERROR_SCHEDULE,
             "Some of these Funcs already have a different wrapper or clone of %s. Repeat the "
             "earlier call exactly to get that one, or call in_ on it to wrap it further.",
             source_name(source));
    return first ? first->func : NULL;
}

static void list_wrapper(Object *source, FuncList consumers, Func *func, bool is_clone) {
    WrapperList *wrappers = source_wrappers(source);
    object_hold(source, func);
    FOR_EACH (consumer, consumers) {
        if (source_wrapper_for(source, *consumer)) continue;
        object_hold(source, *consumer);
        PUSH(object_arena(source), *wrappers, (Wrapper){*consumer, func, is_clone});
    }
    func->is_frozen = func->is_scheduled = true;
    note_edit();
}

Func *source_in(Object *source, FuncList consumers) {
    Func *everyone = NULL;
    if (!consumers.count) consumers = (FuncList){&everyone, 1, 0};
    if (source->kind == OBJECT_FUNC) func_check_defined((Func *)source, ERROR_SCHEDULE, "wrap");
    Func *wrapper = earlier_wrapper(source, consumers, false);
    if (wrapper) return wrapper;
    const Func *first = consumers.items[0];
    const char *name = arena_print(scratch_arena(), "%s_%s%s", source_name(source),
                                   first ? "in_" : "global_wrapper", first ? first->name : "");
    if (source->kind == OBJECT_FUNC) {
        TermList vars = ((Func *)source)->stages.items[0]->args;
        wrapper = func_new(name);
        func_define(wrapper, vars, source_call(source, vars));
    } else {
        wrapper = func_of_source(source, name);
    }
    list_wrapper(source, consumers, wrapper, false);
    return wrapper;
}

// `data` is the original and then its clone.
static Term *call_the_clone(Term *term, void *data) {
    Func **pair = data;
    if (term->op != OP_CALL_FUNC || term->func != pair[0]) return term;
    return term_reference(OP_CALL_FUNC, term->type, pair[1], term->slot, term_args(term));
}

static void rewrite_stage(Rewriter *rewriter, Stage *stage) {
    stage->args = func_keep(stage->func, terms_rewrite(rewriter, stage->args));
    stage->values = func_keep(stage->func, terms_rewrite(rewriter, stage->values));
    stage->predicate = object_hold(stage->func, term_rewrite(rewriter, stage->predicate));
    FOR_EACH (specialization, stage->specializations)
        if (specialization->stage) rewrite_stage(rewriter, specialization->stage);
}

static Func *func_copy(Func *func, const char *name) {
    Func *clone = func_new_declared(name, func->types.items, func->types.count, func->rank);
    Arena *arena = object_arena(clone);
    size_t rank = (size_t)func->rank;
    // Through the original it keeps the dimensions' terms.
    object_hold(clone, func);
    clone->dimensions = arena_copy(arena, func->dimensions, rank * sizeof *func->dimensions);
    clone->storage_order = arena_copy(arena, func->storage_order, rank * sizeof(int));
    clone->computed_at = level_keep(clone, func->computed_at);
    clone->stored_at = level_keep(clone, func->stored_at);
    clone->hoisted_to = level_keep(clone, func->hoisted_to);
    clone->memory_type = func->memory_type;
    copy_requests(clone, func);
    Func *pair[] = {func, clone};
    Rewriter rewriter = {.filter = MENTIONS_FUNC, .change = call_the_clone, .data = pair};
    FOR_EACH (stage, func->stages) {
        PUSH(arena, clone->stages, stage_copy(*stage, clone));
        rewrite_stage(&rewriter, LAST(clone->stages));
    }
    return clone;
}

Func *func_clone_in(Func *func, FuncList consumers) {
    func_check_defined(func, ERROR_SCHEDULE, "clone");
    if (!consumers.count)
        fail(ERROR_SCHEDULE, "clone_in of %s (%s) needs a Func to clone it in.", func->name,
             func->place);
    Func *clone = earlier_wrapper(&func->object, consumers, true);
    if (clone) return clone;
    clone = func_copy(
        func, arena_print(scratch_arena(), "%s_clone_in_%s", func->name, consumers.items[0]->name));
    list_wrapper(&func->object, consumers, clone, true);
    func->is_frozen = true;
    return clone;
}
