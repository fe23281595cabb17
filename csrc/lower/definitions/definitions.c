// Making an Array of each Func and image, and a Definition of each stage that has loops.

#include <stdlib.h>

#include "arith/assume.h"
#include "arith/build.h"
#include "lang/contextual.h"
#include "lang/extern.h"
#include "lower/definitions/translate.h"
#include "lower/messages.h"
#include "lower/passes.h"
#include "lower/requests/requests.h"

static void add_handle(Lowering *lw, Array *array, int number, Type element) {
    Symbol symbol = {SYMBOL_MEMORY, array->name, .parameter = number,
                     .dimension = array->handles.count, .element = element};
    Expr handle = symbol_new(lw->graph, HANDLE, symbol, facts_of_type(HANDLE));
    PUSH(lw->arena, array->handles, handle);
}

static void add_external_plane(Lowering *lw, Array *array, const Parameter *buffer) {
    if (!array->external) {
        array->external = NEW(lw->arena, Storage);
        *array->external = (Storage){array, .level = lw->root, .allocated_at = lw->root};
        PUSH(lw->arena, lw->storages, array->external);
    }
    const Argument *argument = &lw->checked[buffer->object.index];
    PUSH(lw->arena, array->external->planes,
         (Plane){argument->value, argument->axes, .parameter = buffer});
}

void declare_arrays(Lowering *lw) {
    const Snapshot *snapshot = lw->snapshot;
    lw->root = NEW(lw->arena, Level);
    lw->funcs = NEW_ARRAY(lw->arena, Array, snapshot->funcs.count);
    lw->images = NEW_ARRAY(lw->arena, Array, snapshot->input_count);
    for (int i = 0; i < snapshot->funcs.count; i++) {
        const Func *func = snapshot->funcs.items[i];
        lw->funcs[i] = (Array){func->name, func->place, func->rank, .func = func};
        FOR_EACH (type, func->types)
            add_handle(lw, &lw->funcs[i], i, *type);
    }
    for (int i = 0; i < snapshot->input_count; i++) {
        const Parameter *image = snapshot->parameters.items[i];
        if (!image->is_buffer) continue;
        lw->images[i] = (Array){image->name, image->place, .rank = image->rank};
        add_handle(lw, &lw->images[i], snapshot->funcs.count + i, image->type);
        add_external_plane(lw, &lw->images[i], image);
    }
    FOR_EACH (output, snapshot->outputs)
        FOR_EACH (buffer, (*output)->output_buffers)
            add_external_plane(lw, &lw->funcs[(*output)->object.index], *buffer);
}

static void add_variable(Lowering *lw, Definition *definition, const char *name) {
    Facts facts = facts_of_type(INDEX);
    facts.range = facts_of_type(INT(32)).range;
    Symbol symbol = {SYMBOL_VARIABLE, name, .depth = PLACEHOLDER_DEPTH};
    Expr placeholder = name ? symbol_new(lw->graph, INDEX, symbol, facts) : NULL;
    PUSH(lw->arena, definition->variables, placeholder);
}

static void declare_variables(Lowering *lw, Definition *definition) {
    const Stage *stage = definition->stage;
    FOR_EACH (arg, stage->args)
        add_variable(lw, definition, (*arg)->op == OP_VAR ? (*arg)->text : NULL);
    definition->choices = count_choices(stage);
    if (definition->choices > 1)
        definition->choice =
            new_loop_variable(lw->graph, "choice", PLACEHOLDER_DEPTH,
                              between(index_constant(lw->graph, 0),
                                      index_constant(lw->graph, definition->choices - 1)));
    if (!stage->domain) return;
    definition->domain = NEW_ARRAY(lw->arena, Interval, stage->domain->axes.count);
    for (int i = 0; i < stage->domain->axes.count; i++) {
        const DomainAxis *axis = &stage->domain->axes.items[i];
        Expr min = translate_index(lw, axis->min), extent = translate_index(lw, axis->extent);
        definition->domain[i] = starting_at(min, extent);
        add_variable(lw, definition, axis->name);
    }
}

void rewrite_definition(Definition *definition, Rewriter *rewriter) {
    ExprList *lists[] = {&definition->coordinates, &definition->values, &definition->conditions,
                         &definition->must_fit};
    for (int i = 0; i < COUNT_OF(lists); i++)
        FOR_EACH (e, *lists[i])
            *e = rewrite(rewriter, *e);
}

static bool collect_node(Expr node, void *list) {
    PUSH(scratch_arena(), *(ExprList *)list, node);
    return true;
}

static int compare_ids(const void *a, const void *b) {
    uint32_t first = (*(const Expr *)a)->id, second = (*(const Expr *)b)->id;
    return (first > second) - (first < second);
}

ExprList nodes_of(const Definition *definition) {
    const ExprList *lists[] = {&definition->coordinates, &definition->values,
                               &definition->conditions};
    ExprList nodes = {0};
    Map seen = {.arena = scratch_arena()};
    for (int i = 0; i < COUNT_OF(lists); i++)
        FOR_EACH (e, *lists[i])
            visit_nodes(*e, &seen, collect_node, &nodes);
    qsort((void *)nodes.items, (size_t)nodes.count, sizeof(Expr), compare_ids);
    return nodes;
}

static Access *access_to(Lowering *lw, Definition *definition, Array *array) {
    FOR_EACH (access, definition->reads)
        if (access->array == array) return access;
    Access access = {array, NEW_ARRAY(lw->arena, ExprList, array->rank),
                     bool_constant(lw->graph, false)};
    PUSH(lw->arena, definition->reads, access);
    return &LAST(definition->reads);
}

static void gather_reads(Lowering *lw, Definition *definition) {
    ExprList nodes = nodes_of(definition);
    Map usage = find_usage(definition, nodes), listed = {.arena = scratch_arena()};
    definition->size = nodes.count;
    FOR_EACH (node, nodes) {
        lw->has_effects |= (*node)->op == OP_REPORT;
        if ((*node)->op != OP_ELEMENT) continue;
        Access *access = access_to(lw, definition, array_read_by(lw, *node));
        access->is_used = either(access->is_used, map_get(&usage, KEY(*node)));
        for (int d = 0; d < access->array->rank; d++) {
            Expr coordinate = (*node)->args[1 + d];
            uint64_t list = (uint64_t)(access - definition->reads.items) * MAX_DIMENSIONS + d;
            uint64_t key = list << 32 | coordinate->id;
            if (!map_get(&listed, key)) PUSH(lw->arena, access->coordinates[d], coordinate);
            map_put(&listed, key, coordinate);
        }
    }
}

// The conditions that read memory are tested after the others.
static void assume_predicate(Definition *definition) {
    Assumptions assumptions = {0};
    FOR_EACH (condition, definition->conditions)
        add_assumptions(&assumptions, NULL, *condition);
    FOR_EACH (coordinate, definition->coordinates)
        *coordinate = assuming(assumptions, *coordinate);
    FOR_EACH (value, definition->values)
        *value = assuming(assumptions, *value);
    FOR_EACH (condition, definition->conditions)
        if ((*condition)->flags & READS_MEMORY) *condition = assuming(assumptions, *condition);
}

static void note_promised(const Definition *definition, Expr e) {
    for (int d = 0; d < definition->array->rank; d++)
        if (definition->variables.items[d] && depends_on(e, definition->variables.items[d]))
            definition->array->promised |= 1U << d;
}

static bool find_promise(Expr e, void *definition) {
    if (e->op == OP_PROMISE) note_promised(definition, e);
    return (e->flags & HAS_HINT) && e->op != OP_ELEMENT;
}

static void find_promised_dimensions(Definition *definition) {
    FOR_EACH (condition, definition->conditions)
        visit_nodes(*condition, &(Map){.arena = scratch_arena()}, find_promise, definition);
    FOR_EACH (access, definition->reads)
        for (int d = 0; d < access->array->rank; d++)
            FOR_EACH (coordinate, access->coordinates[d])
                if (access->array->promised >> d & 1) note_promised(definition, *coordinate);
}

void define_arrays(Lowering *lw) {
    declare_arrays(lw);
    for (Array *array = lw->funcs; array < lw->funcs + lw->snapshot->funcs.count; array++) {
        if (is_inlined(lw, array->func)) {
            check_inlined_schedule(lw, array);
            continue;
        }
        FOR_EACH (stage, array->func->stages) {
            Definition *definition = NEW(lw->arena, Definition);
            *definition = (Definition){array, .stage = *stage};
            declare_variables(lw, definition);
            begin_budget(lw->graph, describe_array(lw, array));
            translate_definition(lw, definition);
            begin_budget(lw->graph, NULL);
            if (func_is_extern(array->func)) await_answers(lw, definition);
            if (wants_fast_math(lw)) relax_floats(lw, definition);
            if (!lw->options->ignores_schedule) assume_predicate(definition);
            if (lw->needs) confine_coordinates(lw, definition);
            gather_reads(lw, definition);
            find_promised_dimensions(definition);
            PUSH(lw->arena, array->definitions, definition);
        }
    }
}
