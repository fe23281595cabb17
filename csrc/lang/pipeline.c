// Pipelines, and the graph of calls that their outputs reach.
#include "lang/pipeline.h"

#include "lang/encoding.h"
#include "lang/func.h"
#include "lang/schedule.h"
#include "lang/typing.h"

Pipeline *pipeline_new(FuncList outputs) {
    Pipeline *pipeline = object_new(OBJECT_PIPELINE, sizeof(Pipeline));
    FOR_EACH (output, outputs)
        PUSH(object_arena(pipeline), pipeline->outputs, object_hold(pipeline, *output));
    return pipeline;
}

static Term *keep_for_requirement(Pipeline *pipeline, Term *term) {
    if (term->mentions)
        fail(ERROR_HALIDE,
             "A requirement is checked before anything is computed, so it may mention only "
             "constants, Params and the shapes of buffers, not %s. Use hl.require instead.",
             term_brief(term));
    return object_hold(pipeline, term_settled(term));
}

void pipeline_add_requirement(Pipeline *pipeline, Term *condition, TermList parts) {
    Arena *arena = object_arena(pipeline);
    Requirement requirement = {
        .condition = keep_for_requirement(pipeline, term_condition(condition, "add_requirement")),
        .place = current_place(arena),
    };
    FOR_EACH (part, parts) {
        if (part != parts.items)
            PUSH(arena, requirement.parts, keep_for_requirement(pipeline, term_string(" ")));
        PUSH(arena, requirement.parts, keep_for_requirement(pipeline, *part));
    }
    PUSH(arena, pipeline->requirements, requirement);
    note_edit();
}

typedef struct Search {
    CallGraph graph;
    Func *consumer; // Whose calls are being redirected.
    Map used;       // The Wrappers that some call has gone to, and the sources in `wrapped`.
    VECTOR(Object *) wrapped;
    Map entered, finished;
} Search;

// A consumer's own wrapper comes before the one for everybody, which wrappers themselves ignore.
static Func *stand_in(Search *search, Object *source) {
    const WrapperList *wrappers = source_wrappers(source);
    if (!wrappers->count || source == &search->consumer->object) return NULL;
    if (!map_get(&search->used, KEY(source))) PUSH(scratch_arena(), search->wrapped, source);
    map_put(&search->used, KEY(source), source);
    const Wrapper *chosen = source_wrapper_for(source, search->consumer);
    if (!chosen) {
        FOR_EACH (wrapper, *wrappers)
            if (wrapper->func == search->consumer) return NULL;
        chosen = source_wrapper_for(source, NULL);
    }
    if (!chosen) return NULL;
    map_put(&search->used, KEY(chosen), chosen);
    return chosen->func;
}

static Term *redirect(Term *term, void *data) {
    if (term->op != OP_CALL_FUNC && term->op != OP_CALL_IMAGE) return term;
    Object *callee = term_target(term);
    for (Func *next; (next = stand_in(data, callee));)
        callee = &next->object;
    if (callee == term_target(term)) return term;
    return term_reference(OP_CALL_FUNC, term->type, callee, term->slot, term_args(term));
}

typedef struct Visit {
    Func *func;
    TermList calls; // And other terms, which are skipped.
    int next;
} Visit;

static Visit enter(Search *search, Func *func) {
    Arena *arena = scratch_arena();
    Rewriter rewriter = {
        .filter = MENTIONS_FUNC | MENTIONS_IMAGE, .change = redirect, .data = search};
    Visit visit = {.func = func};
    Map seen = {.arena = arena};
    search->consumer = func;
    map_put(&search->entered, KEY(func), func);
    FOR_EACH (stage, func->stages) {
        TermList terms = terms_rewrite(&rewriter, stage_terms(*stage));
        map_put(&search->graph.definitions, KEY(*stage), arena_copy(arena, &terms, sizeof terms));
        FOR_EACH (term, terms)
            term_postorder(*term, MENTIONS_FUNC, &seen, &visit.calls);
    }
    return visit;
}

static void add_with_producers(Search *search, Func *output) {
    Arena *arena = scratch_arena();
    VECTOR(Visit) stack = {0};
    if (!map_get(&search->entered, KEY(output))) PUSH(arena, stack, enter(search, output));
    while (stack.count) {
        Visit *top = &LAST(stack);
        if (top->next == top->calls.count) {
            map_put(&search->finished, KEY(top->func), top->func);
            PUSH(arena, search->graph.funcs, top->func);
            stack.count--;
            continue;
        }
        const Term *call = top->calls.items[top->next++];
        if (call->op != OP_CALL_FUNC || call->func == top->func) continue;
        if (!map_get(&search->entered, KEY(call->func)))
            PUSH(arena, stack, enter(search, call->func));
        else if (!map_get(&search->finished, KEY(call->func)))
            fail(ERROR_SCHEDULE, "Through in_ or clone_in, %s (%s) and %s (%s) call each other.",
                 top->func->name, top->func->place, call->func->name, call->func->place);
    }
}

static void check_wrappers_are_used(const Search *search) {
    FOR_EACH (source, search->wrapped) {
        const WrapperList *wrappers = source_wrappers(*source);
        FOR_EACH (wrapper, *wrappers) {
            const Func *consumer = wrapper->consumer;
            if (map_get(&search->finished, KEY(consumer)) && !map_get(&search->used, KEY(wrapper)))
                fail(ERROR_SCHEDULE,
                     "%s is %s in %s (%s), which does not call it directly. Name the Func that "
                     "does.",
                     source_name(*source), wrapper->is_clone ? "cloned" : "wrapped", consumer->name,
                     consumer->place);
        }
    }
}

CallGraph pipeline_call_graph(Pipeline *pipeline) {
    Map empty = {.arena = scratch_arena()};
    Search search = {
        .graph.definitions = empty, .used = empty, .entered = empty, .finished = empty};
    if (!pipeline->outputs.count) fail(ERROR_HALIDE, "A Pipeline needs at least one output.");
    FOR_EACH (output, pipeline->outputs) {
        func_check_defined(*output, ERROR_HALIDE, "compute");
        add_with_producers(&search, *output);
    }
    check_wrappers_are_used(&search);
    return search.graph;
}

FuncList pipeline_funcs(Pipeline *pipeline) {
    return pipeline_call_graph(pipeline).funcs;
}
