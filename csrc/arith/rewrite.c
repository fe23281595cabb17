#include "arith/rewrite.h"

#include <limits.h>

#include "arith/build.h"
#include "base/stack.h"

Expr rewrite(Rewriter *rewriter, Expr e) {
    Expr result = map_get(&rewriter->done, KEY(e));
    if (result) return result;
    take_step();
    result = rewriter->rule(rewriter, e);
    map_put(&rewriter->done, KEY(e), result);
    return result;
}

Expr rewrite_operands(Rewriter *rewriter, Expr e) {
    Expr few[4];
    Expr *args = e->count <= COUNT_OF(few) ? few : NEW_ARRAY(e->graph->arena, Expr, e->count);
    bool changed = false;
    for (int i = 0; i < e->count; i++) {
        args[i] = rewrite(rewriter, e->args[i]);
        changed |= args[i] != e->args[i];
    }
    return changed ? remake(e, args) : e;
}

typedef struct TreeRewrite {
    Rewriter *rewriter;
    Graph *graph;
} TreeRewrite;

static Expr rewrite_operand(Expr operand, void *rewriter) {
    return rewrite(rewriter, operand);
}

static const Stmt *rewrite_tree(const Stmt *stmt, void *data) {
    TreeRewrite *tree = data;
    if (stmt->kind == STMT_IF) {
        Expr condition = rewrite(tree->rewriter, stmt->branch.condition);
        if (is_const(condition))
            return rewrite_stmt(tree->rewriter, tree->graph,
                                branch(condition, stmt->body, stmt->branch.otherwise));
    }
    // Operands go first: removing a child may leave another kind of statement in this one's place.
    stmt = map_operands(tree->graph, stmt, rewrite_operand, tree->rewriter);
    return stmt ? map_children(tree->graph, stmt, rewrite_tree, tree) : NULL;
}

const Stmt *rewrite_stmt(Rewriter *rewriter, Graph *graph, const Stmt *stmt) {
    return stmt ? rewrite_tree(stmt, &(TreeRewrite){rewriter, graph}) : NULL;
}

static Expr substitute_beneath(Rewriter *rewriter, Expr e) {
    const Substitution *substitution = (Substitution *)rewriter;
    if (!(e->symbols & substitution->symbols) || e->depth < substitution->depth) return e;
    return rewrite_operands(rewriter, e);
}

Substitution substitution_new(void) {
    return (Substitution){{substitute_beneath, {.arena = scratch_arena()}}, 0, INT_MAX};
}

void substitution_add(Substitution *substitution, Expr from, Expr to) {
    map_put(&substitution->rewriter.done, KEY(from), to);
    substitution->symbols |= from->symbols;
    if (from->depth < substitution->depth) substitution->depth = from->depth;
}

Substitution substitution_of(Expr from, Expr to) {
    Substitution substitution = substitution_new();
    substitution_add(&substitution, from, to);
    return substitution;
}

Expr substitute(Expr e, Expr from, Expr to) {
    Substitution substitution = substitution_of(from, to);
    return rewrite(&substitution.rewriter, e);
}

const Stmt *substitute_stmt(const Stmt *stmt, Expr from, Expr to) {
    Substitution substitution = substitution_of(from, to);
    return rewrite_stmt(&substitution.rewriter, from->graph, stmt);
}
