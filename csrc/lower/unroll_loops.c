// Unrolling: a copy of the body for each iteration, simplified with its variable known.

#include "arith/build.h"
#include "lower/passes.h"

static const Stmt *unroll(const Stmt *stmt, void *data) {
    Graph *graph = data;
    if (stmt->kind != STMT_FOR || stmt->loop.kind != LOOP_UNROLLED)
        return map_children(graph, stmt, unroll, graph);
    const Stmt *body = unroll(stmt->body, graph);
    StmtList copies = {0};
    for (int64_t i = 0; i <= value_of(stmt->loop.max); i++)
        append_stmt(graph, &copies,
                    substitute_stmt(body, stmt->loop.variable, index_constant(graph, i)));
    return block_of(graph, copies);
}

const Stmt *unroll_loops(const Program *program, const Target *target, const Stmt *body) {
    (void)target;
    return body ? unroll(body, program->graph) : NULL;
}
