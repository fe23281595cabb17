// Tracing: printing each load, store and realization as it happens.
//
// An event is a message like any that `hl.print` makes, so every back end can report one, in order
// with what the pipeline prints itself. An access is reported just before its statement.

#include "arith/build.h"
#include "lower/definitions/translate.h"
#include "lower/messages.h"
#include "lower/passes.h"
#include "lower/requests/requests.h"

static unsigned events_for_all(const Target *target) {
    unsigned events = target_has(target, FEATURE_TRACE_LOADS) ? TRACES_LOADS : 0;
    if (target_has(target, FEATURE_TRACE_STORES)) events |= TRACES_STORES;
    return events || target_has(target, FEATURE_TRACE_REALIZATIONS) ? events | TRACES_REALIZATIONS
                                                                    : 0;
}

static bool traces(const Lowering *lw, const Array *array, unsigned events) {
    unsigned own = array->func ? array->func->requests.flags
                   : array->external->planes.items[0].parameter->is_traced ? TRACES_LOADS
                                                                           : 0;
    return (own | events_for_all(lw->options->target)) & events;
}

void plan_tracing(Lowering *lw) {
    const Target *target = lw->options->target;
    lw->is_traced = target_has(target, FEATURE_TRACE_PIPELINE) || events_for_all(target);
    FOR_EACH (func, lw->snapshot->funcs)
        lw->is_traced |= ((*func)->requests.flags & TRACES_ANYTHING) != 0;
    FOR_EACH (parameter, lw->snapshot->parameters)
        lw->is_traced |= (*parameter)->is_traced;
}

static Check begin_event(Lowering *lw, const char *kind, const char *name, int slot) {
    return new_check(lw, bool_constant(lw->graph, true), ERROR_NONE, "%s %s.%d(", kind, name, slot);
}

static const Stmt *end_event(Lowering *lw, Check event) {
    extend_message(lw, &event, "\n");
    Expr report = report_if(lw, event, bool_constant(lw->graph, false));
    return stmt_new(lw->graph, (Stmt){STMT_EVALUATE, .evaluated = report});
}

// Accesses.

// The statement itself will do whatever printing is in its operands.
static Expr silence(Rewriter *rewriter, Expr e) {
    if (!(e->flags & HAS_EFFECT)) return e;
    return e->op == OP_REPORT ? rewrite(rewriter, e->args[0]) : rewrite_operands(rewriter, e);
}

static const Stmt *access_event(Lowering *lw, const char *kind, Expr element, Expr value,
                                Rewriter *flattener) {
    Rewriter silencer = {silence, {.arena = scratch_arena()}};
    Check event = begin_event(lw, kind, array_read_by(lw, element)->name, slot_read_by(element));
    for (int i = 1; i < element->count; i++)
        extend_message(lw, &event, i > 1 ? ", %e" : "%e",
                       rewrite(&silencer, rewrite(flattener, element->args[i])));
    value = rewrite(&silencer, rewrite(flattener, value));
    extend_message(lw, &event, ") = %e", is_bool(value->type) ? cast(UINT(8), value) : value);
    return end_event(lw, event);
}

static void add_load_events(Lowering *lw, StmtList *events, const Definition *definition,
                            Rewriter *flattener) {
    ExprList nodes = nodes_of(definition);
    FOR_EACH (node, nodes)
        if ((*node)->op == OP_ELEMENT && traces(lw, array_read_by(lw, *node), TRACES_LOADS))
            append_stmt(lw->graph, events, access_event(lw, "Load", *node, *node, flattener));
}

const Stmt *trace_loads(Lowering *lw, Expr e, Rewriter *flattener) {
    StmtList events = {0};
    if (lw->is_traced) add_load_events(lw, &events, &(Definition){.values = {&e, 1}}, flattener);
    return block_of(lw->graph, events);
}

const Stmt *trace_store(Lowering *lw, const Definition *definition, Rewriter *flattener) {
    StmtList events = {0};
    Definition stored = {.coordinates = definition->coordinates};
    Expr *elements = NEW_ARRAY(scratch_arena(), Expr, definition->values.count);
    for (int slot = 0; slot < definition->values.count; slot++) {
        elements[slot] = element_at(definition->array, slot, definition->coordinates.items);
        if (definition->values.items[slot] != elements[slot])
            PUSH(scratch_arena(), stored.values, definition->values.items[slot]);
    }
    add_load_events(lw, &events, &stored, flattener);
    for (int slot = 0; slot < definition->values.count; slot++) {
        Expr value = definition->values.items[slot];
        if (value != elements[slot] && traces(lw, definition->array, TRACES_STORES))
            append_stmt(lw->graph, &events,
                        access_event(lw, "Store", elements[slot], value, flattener));
    }
    return block_of(lw->graph, events);
}

// Realizations.

static void add_box_event(Lowering *lw, StmtList *list, const char *kind, const Array *array,
                          Box box) {
    if (!array->func || !traces(lw, array, TRACES_REALIZATIONS)) return;
    Check event = begin_event(lw, kind, array->name, 0);
    for (int d = 0; d < array->rank; d++)
        extend_message(lw, &event, d ? ", %e, %e" : "%e, %e", box[d].min, interval_extent(box[d]));
    extend_message(lw, &event, ")");
    append_stmt(lw->graph, list, end_event(lw, event));
}

static bool is_consumed(const Production *production) {
    return production->array->readers.count > 0;
}

const Stmt *trace_step(Lowering *lw, NestList nests, const Stmt *body) {
    if (!lw->is_traced) return body;
    StmtList list = {0};
    FOR_EACH (nest, nests)
        if ((*nest)->schedule->index == 0)
            add_box_event(lw, &list, "Produce", (*nest)->production->array,
                          (*nest)->production->region);
    append_stmt(lw->graph, &list, body);
    FOR_EACH (nest, nests) {
        const Production *production = (*nest)->production;
        if (!completes_production(*nest)) continue;
        add_box_event(lw, &list, "End produce", production->array, production->region);
        if (is_consumed(production))
            add_box_event(lw, &list, "Consume", production->array, production->region);
    }
    return block_of(lw->graph, list);
}

// A realization is reported for the whole of an iteration, though its memory may be freed sooner.
const Stmt *trace_iteration(Lowering *lw, const Level *level, Expr is_active, const Stmt *body) {
    if (!lw->is_traced) return body;
    StmtList before = {0}, after = {0};
    FOR_EACH (storage, lw->storages)
        if ((*storage)->level == level)
            add_box_event(lw, &before, "Begin realization", (*storage)->array, (*storage)->touched);
    for (int i = level->productions.count - 1; i >= 0; i--) {
        const Production *production = level->productions.items[i];
        if (is_consumed(production))
            add_box_event(lw, &after, "End consume", production->array, production->region);
    }
    for (int i = lw->storages.count - 1; i >= 0; i--) {
        const Storage *storage = lw->storages.items[i];
        if (storage->level == level)
            add_box_event(lw, &after, "End realization", storage->array, storage->touched);
    }
    body = sequence(lw->graph, branch(is_active, block_of(lw->graph, before), NULL), body);
    return sequence(lw->graph, body, branch(is_active, block_of(lw->graph, after), NULL));
}

// The pipeline.

// Says the types of what is traced, and the box that holds all of it.
static const Stmt *shape_tag(Lowering *lw, const Array *array) {
    Box box = NULL;
    FOR_EACH (item, lw->storages) {
        const Storage *storage = *item;
        if (storage->array != array || !storage->touched) continue;
        if (!box) box = NEW_ARRAY(lw->arena, Interval, array->rank);
        for (int d = 0; d < array->rank; d++) {
            Interval ever = widen_to(storage->touched[d], storage->level, lw->root);
            box[d] = box[d].min ? interval_union(box[d], ever) : ever;
        }
    }
    if (!box || !traces(lw, array, TRACES_ANYTHING)) return NULL;
    Check event = begin_event(lw, "Tag", array->name, 0);
    extend_message(lw, &event, ") tag = \"func_type_and_dim: %d", array->handles.count);
    FOR_EACH (handle, array->handles) {
        Type type = (*handle)->symbol->element;
        extend_message(lw, &event, " %d %d 1", type.code, type.bits);
    }
    extend_message(lw, &event, " %d", array->rank);
    for (int d = 0; d < array->rank; d++)
        extend_message(lw, &event, " %e %e", box[d].min, interval_extent(box[d]));
    extend_message(lw, &event, "\"");
    return end_event(lw, event);
}

static const Stmt *plain_event(Lowering *lw, const char *kind, const char *name, const char *tag) {
    Check event = begin_event(lw, kind, name, 0);
    extend_message(lw, &event, tag ? ") tag = \"%s\"" : ")", tag);
    return end_event(lw, event);
}

const Stmt *trace_pipeline(Lowering *lw, const Stmt *body) {
    if (!lw->is_traced) return body;
    const Snapshot *snapshot = lw->snapshot;
    const char *name = snapshot->outputs.items[0]->name;
    StmtList list = {0};
    append_stmt(lw->graph, &list, plain_event(lw, "Begin pipeline", name, NULL));
    for (int i = 0; i < snapshot->input_count; i++)
        append_stmt(lw->graph, &list, shape_tag(lw, &lw->images[i]));
    for (int i = 0; i < snapshot->funcs.count; i++)
        append_stmt(lw->graph, &list, shape_tag(lw, &lw->funcs[i]));
    FOR_EACH (func, snapshot->funcs)
        FOR_EACH (tag, (*func)->requests.trace_tags)
            append_stmt(lw->graph, &list, plain_event(lw, "Tag", (*func)->name, (*tag)->text));
    append_stmt(lw->graph, &list,
                trace_iteration(lw, lw->root, bool_constant(lw->graph, true), body));
    append_stmt(lw->graph, &list, plain_event(lw, "End pipeline", name, NULL));
    return block_of(lw->graph, list);
}

// Vectors.

// A wider vector, or one with a mask, is reported a lane at a time.
enum { MOST_JOINED_LANES = 64 };

static const Stmt *join_lanes(const Stmt *stmt, void *data) {
    Program *program = data;
    if (stmt->kind != STMT_EVALUATE) return map_children(program->graph, stmt, join_lanes, data);
    Expr report = stmt->evaluated;
    int lanes = report->type.lanes;
    if (report->op != OP_REPORT || lanes == 1 || lanes > MOST_JOINED_LANES ||
        !is_value(report->args[1], 1) || program->messages.items[report->payload].kind)
        return stmt;
    Lowering lw = {program->graph->arena, program->graph, .program = program};
    Check event = {.condition = bool_constant(lw.graph, true)};
    const Expr *hole = report->args + 2;
    FOR_EACH (part, program->messages.items[report->payload].parts) {
        if (part->text) {
            extend_message(&lw, &event, "%s", part->text);
            continue;
        }
        for (int lane = 0; lane < lanes; lane++)
            extend_message(&lw, &event, lane ? ", %e" : "<%e",
                           slice(broadcast(*hole, lanes), lane, 1, 1));
        extend_message(&lw, &event, ">");
        hole++;
    }
    report = report_if(&lw, event, bool_constant(lw.graph, false));
    return stmt_new(lw.graph, (Stmt){STMT_EVALUATE, .evaluated = report});
}

const Stmt *join_traced_lanes(Program *program, const Target *target, const Stmt *body) {
    (void)target;
    return join_lanes(body, program);
}
