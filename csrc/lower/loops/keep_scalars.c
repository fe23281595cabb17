// For a back end that has no vectors, vectorized loops become serial.

#include "lower/passes.h"

static const Stmt *make_serial(const Stmt *stmt, void *graph) {
    stmt = map_children(graph, stmt, make_serial, graph);
    if (!stmt || stmt->kind != STMT_FOR || stmt->loop.kind != LOOP_VECTORIZED) return stmt;
    Stmt serial = *stmt;
    serial.loop.kind = LOOP_SERIAL;
    return stmt_new(graph, serial);
}

const Stmt *keep_scalars(Program *program, const Target *target, const Stmt *body) {
    (void)target;
    return make_serial(body, program->graph);
}
