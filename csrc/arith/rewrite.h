// Rewriting: the one memoised walk with which passes change expressions.
#pragma once

#include "ir/stmt.h"

typedef struct Rewriter Rewriter;

// A pass that needs more state makes this the first member of its own struct.
struct Rewriter {
    // What a node becomes. It usually starts or ends with `rewrite_operands`.
    Expr (*rule)(Rewriter *rewriter, Expr e);
    Map done; // Give it an arena. Putting a node here beforehand replaces it.
};

// `rule(e)`, computed once for each node.
Expr rewrite(Rewriter *rewriter, Expr e);
// `e`, rebuilt and simplified on its rewritten operands.
Expr rewrite_operands(Rewriter *rewriter, Expr e);
// Rewrites every expression in the tree.
const Stmt *rewrite_stmt(Rewriter *rewriter, Graph *graph, const Stmt *stmt);

// Replaces nodes that contain symbols, all at once, and visits only what may contain them.
typedef struct Substitution {
    Rewriter rewriter;
    uint64_t symbols;
    int depth;
} Substitution;

Substitution substitution_new(void);
void substitution_add(Substitution *substitution, Expr from, Expr to);
// One of these for many expressions rewrites what they share once, as `substitute` cannot.
Substitution substitution_of(Expr from, Expr to);

Expr substitute(Expr e, Expr from, Expr to);
const Stmt *substitute_stmt(const Stmt *stmt, Expr from, Expr to);
