// Removing hints once they have served: promises after bounds are inferred, and the rest after
// loops are partitioned. A hint is an atom to the simplifier, so much cancels as they go.

#include "lower/passes.h"

static Expr remove_hint(Rewriter *rewriter, Expr e) {
    if (!(e->flags & HAS_HINT)) return e;
    return op_is(e->op, OP_IS_HINT) ? rewrite(rewriter, e->args[0]) : rewrite_operands(rewriter, e);
}

static Expr remove_promise(Rewriter *rewriter, Expr e) {
    if (!(e->flags & HAS_HINT)) return e;
    return e->op == OP_PROMISE ? rewrite(rewriter, e->args[0]) : rewrite_operands(rewriter, e);
}

bool is_likely(Expr e) {
    return e->op == OP_LIKELY || e->op == OP_LIKELY_IF_INNERMOST;
}

static Expr assume_likely(Rewriter *rewriter, Expr e) {
    bool is_choice = e->op == OP_MIN || e->op == OP_MAX || e->op == OP_SELECT;
    for (int i = e->op == OP_SELECT; is_choice && i < e->count; i++)
        if (is_likely(e->args[i])) return rewrite(rewriter, e->args[i]);
    return remove_hint(rewriter, e);
}

Rewriter likely_assumer(void) {
    return (Rewriter){assume_likely, {.arena = scratch_arena()}};
}

typedef struct UsualVisitor {
    Map seen;
    bool (*visit)(Expr node, void *data);
    void *data;
} UsualVisitor;

static bool visit_if_usual(Expr e, void *data) {
    UsualVisitor *self = data;
    if (!self->visit(e, self->data)) return false;
    if (e->op != OP_SELECT || is_likely(e->args[1]) == is_likely(e->args[2])) return true;
    visit_nodes(e->args[is_likely(e->args[1]) ? 1 : 2], &self->seen, visit_if_usual, self);
    return false;
}

void visit_usual_nodes(const Stmt *stmt, bool (*visit)(Expr node, void *data), void *data) {
    UsualVisitor self = {{.arena = scratch_arena()}, visit, data};
    visit_stmt_nodes(stmt, &self.seen, visit_if_usual, &self);
}

Rewriter hint_remover(void) {
    return (Rewriter){remove_hint, {.arena = scratch_arena()}};
}

Rewriter promise_remover(void) {
    return (Rewriter){remove_promise, {.arena = scratch_arena()}};
}

const Stmt *remove_hints(Program *program, const Target *target, const Stmt *body) {
    (void)target;
    Rewriter remover = hint_remover();
    return rewrite_stmt(&remover, program->graph, body);
}
