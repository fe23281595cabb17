// What the condition of a specialization settles in the code that it guards.

#include "arith/build.h"
#include "arith/solve.h"
#include "lower/passes.h"

static void add_facts(Substitution *substitution, Expr condition) {
    ExprList facts = {0};
    split_conjunction(condition, &facts);
    FOR_EACH (fact, facts) {
        if (is_const(*fact)) continue;
        substitution_add(substitution, *fact, int_like(*fact, 1));
        substitution_add(substitution, invert(*fact), int_like(*fact, 0));
        if ((*fact)->op == OP_EQ && is_integer((*fact)->args[0]->type) &&
            is_const((*fact)->args[1]))
            substitution_add(substitution, (*fact)->args[0], (*fact)->args[1]);
    }
}

Expr given_that(Expr condition, Expr e) {
    Substitution substitution = substitution_new();
    add_facts(&substitution, condition);
    return rewrite(&substitution.rewriter, e);
}

// A launch binds every image that its kernel mentions, whichever branch will run.
static bool keep_image(Expr e, void *substitution) {
    if (e->op == OP_IMAGE) substitution_add(substitution, e, e);
    return true;
}

const Stmt *stmt_given_that(Expr condition, const Stmt *stmt) {
    Substitution substitution = substitution_new();
    visit_stmt_nodes(stmt, &(Map){.arena = scratch_arena()}, keep_image, &substitution);
    add_facts(&substitution, condition);
    return rewrite_stmt(&substitution.rewriter, condition->graph, stmt);
}
