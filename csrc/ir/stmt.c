#include "ir/stmt.h"

#include "base/stack.h"

const char *loop_word(LoopKind kind) {
    static const char *const words[] = {"for",        "parallel", "vectorized", "unrolled",
                                        "gpu_thread", "gpu_lane", "gpu_block",  "gpu_grid"};
    return words[kind];
}

const Stmt *stmt_new(Graph *graph, Stmt stmt) {
    return arena_copy(graph->arena, &stmt, sizeof stmt);
}

static ExprList copy_of(Graph *graph, ExprList list) {
    ExprList copy = {0};
    FOR_EACH (e, list)
        PUSH(graph->arena, copy, *e);
    return copy;
}

const Stmt *service_call(Graph *graph, const char *service, ExprList arguments, ExprList written) {
    return stmt_new(graph, (Stmt){STMT_CALL, .call = {service, copy_of(graph, arguments),
                                                      copy_of(graph, written)}});
}

void append_stmt(Graph *graph, StmtList *list, const Stmt *stmt) {
    if (!stmt) return;
    if (stmt->kind != STMT_BLOCK) {
        PUSH(graph->arena, *list, stmt);
        return;
    }
    FOR_EACH (child, stmt->block)
        PUSH(graph->arena, *list, *child);
}

const Stmt *block_of(Graph *graph, StmtList list) {
    if (list.count <= 1) return list.count ? list.items[0] : NULL;
    return stmt_new(graph, (Stmt){STMT_BLOCK, .block = list});
}

const Stmt *sequence(Graph *graph, const Stmt *first, const Stmt *second) {
    StmtList list = {0};
    append_stmt(graph, &list, first);
    append_stmt(graph, &list, second);
    return block_of(graph, list);
}

const Stmt *branch(Expr condition, const Stmt *body, const Stmt *otherwise) {
    if (is_const(condition)) return condition->payload ? body : otherwise;
    if (body == otherwise) return body;
    return stmt_new(condition->graph, (Stmt){STMT_IF, body, .branch = {condition, otherwise}});
}

void visit_children(const Stmt *stmt, void (*visit)(const Stmt *, void *), void *data) {
    take_step();
    if (stmt->body) visit(stmt->body, data);
    if (stmt->kind == STMT_IF && stmt->branch.otherwise) visit(stmt->branch.otherwise, data);
    if (stmt->kind != STMT_BLOCK) return;
    FOR_EACH (child, stmt->block)
        visit(*child, data);
}

const Stmt *map_children(Graph *graph, const Stmt *stmt,
                         const Stmt *(*change)(const Stmt *, void *), void *data) {
    take_step();
    if (stmt->kind == STMT_BLOCK) {
        StmtList list = {0};
        FOR_EACH (child, stmt->block)
            append_stmt(graph, &list, change(*child, data));
        return block_of(graph, list);
    }
    Stmt copy = *stmt;
    if (stmt->body) copy.body = change(stmt->body, data);
    if (stmt->kind == STMT_IF) {
        const Stmt *otherwise = stmt->branch.otherwise;
        return branch(stmt->branch.condition, copy.body,
                      otherwise ? change(otherwise, data) : NULL);
    }
    if (copy.body == stmt->body) return stmt;
    return copy.body ? stmt_new(graph, copy) : NULL;
}

// Calls `each` with the address of every operand of `stmt`.
static void each_operand(Stmt *stmt, void (*each)(Expr *operand, void *data), void *data) {
    switch (stmt->kind) {
    case STMT_FOR:
        each(&stmt->loop.min, data);
        each(&stmt->loop.max, data);
        break;
    case STMT_IF: each(&stmt->branch.condition, data); break;
    case STMT_STORE:
        FOR_EACH (write, stmt->store.writes) {
            each(&write->memory, data);
            each(&write->offset, data);
            each(&write->value, data);
            if (write->mask) each(&write->mask, data);
        }
        break;
    case STMT_ALLOCATE: each(&stmt->allocation.count, data); break;
    case STMT_EVALUATE: each(&stmt->evaluated, data); break;
    case STMT_PREFETCH:
        each(&stmt->prefetch.memory, data);
        each(&stmt->prefetch.offset, data);
        break;
    case STMT_CALL:
        FOR_EACH (argument, stmt->call.arguments)
            each(argument, data);
        FOR_EACH (memory, stmt->call.written)
            each(memory, data);
        break;
    default: break;
    }
}

typedef struct Callback {
    void (*visit)(Expr, void *);
    Expr (*change)(Expr, void *);
    void *data;
} Callback;

static void call_back(Expr *operand, void *data) {
    Callback *callback = data;
    if (callback->visit) callback->visit(*operand, callback->data);
    if (callback->change) *operand = callback->change(*operand, callback->data);
}

void visit_operands(const Stmt *stmt, void (*visit)(Expr, void *), void *data) {
    each_operand((Stmt *)stmt, call_back, &(Callback){.visit = visit, .data = data});
}

const Stmt *map_operands(Graph *graph, const Stmt *stmt, Expr (*change)(Expr, void *), void *data) {
    Stmt copy = *stmt;
    if (stmt->kind == STMT_STORE) {
        copy.store.writes.capacity = copy.store.writes.count;
        copy.store.writes.items = arena_copy(graph->arena, stmt->store.writes.items,
                                             (size_t)stmt->store.writes.count * sizeof(Write));
    }
    if (stmt->kind == STMT_CALL) {
        copy.call.arguments = copy_of(graph, stmt->call.arguments);
        copy.call.written = copy_of(graph, stmt->call.written);
    }
    each_operand(&copy, call_back, &(Callback){.change = change, .data = data});
    if (copy.kind == STMT_IF)
        return branch(copy.branch.condition, copy.body, copy.branch.otherwise);
    if (copy.kind == STMT_EVALUATE && !(copy.evaluated->flags & HAS_EFFECT)) return NULL;
    return stmt_new(graph, copy);
}

typedef struct NodeVisit {
    Map *seen;
    bool (*visit)(Expr, void *);
    void *data;
} NodeVisit;

static void visit_operand_nodes(Expr operand, void *data) {
    NodeVisit *nodes = data;
    visit_nodes(operand, nodes->seen, nodes->visit, nodes->data);
}

static void visit_tree_nodes(const Stmt *stmt, void *data) {
    visit_operands(stmt, visit_operand_nodes, data);
    visit_children(stmt, visit_tree_nodes, data);
}

void visit_stmt_nodes(const Stmt *stmt, Map *seen, bool (*visit)(Expr, void *), void *data) {
    if (stmt) visit_tree_nodes(stmt, &(NodeVisit){seen, visit, data});
}

typedef struct Search {
    bool (*test)(const Stmt *stmt);
    bool is_found;
} Search;

static void search(const Stmt *stmt, void *data) {
    Search *self = data;
    self->is_found = self->is_found || self->test(stmt);
    if (!self->is_found) visit_children(stmt, search, self);
}

bool contains_stmt(const Stmt *stmt, bool (*test)(const Stmt *)) {
    Search self = {test, false};
    if (stmt) search(stmt, &self);
    return self.is_found;
}

static void note_writes(const Stmt *stmt, void *written) {
    if (stmt->kind == STMT_STORE)
        FOR_EACH (write, stmt->store.writes)
            map_put(written, KEY(write->memory), write->memory);
    if (stmt->kind == STMT_CALL)
        FOR_EACH (memory, stmt->call.written)
            map_put(written, KEY(*memory), *memory);
    visit_children(stmt, note_writes, written);
}

void find_written(const Stmt *stmt, Map *written) {
    if (stmt) note_writes(stmt, written);
}
