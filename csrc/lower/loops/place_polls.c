// Choosing the loops that ask whether the run has been cancelled.
//
// A poll is cheap, but would weigh on a tight loop. So a loop polls only if it could otherwise run
// for many milliseconds, going by a count of operations. The entry checks see to it that a loop of
// unknown length is no longer than LONGEST_UNPOLLED_LOOP, unless the program has LONG_LOOPS.

#include "arith/build.h"
#include "lower/passes.h"

// In operations: an iteration on which a poll is not noticed, and a stretch that needs one.
enum { HEAVY_ITERATION = 512, LONG_STRETCH = 1 << 24, LIBRARY_CALL = 64, DIVISION = 16 };

typedef struct Poller {
    const Program *program;
    Map counted;
    double work; // In the statements visited so far, since the enclosing loop's start.
} Poller;

static bool count_node(Expr e, void *data) {
    bool is_call = e->op == OP_RAW_FMOD || e->op == OP_REPORT;
    bool divides =
        e->op == OP_DIV || e->op == OP_SQRT || e->op == OP_RAW_DIV || e->op == OP_RAW_MOD;
    int registers = (e->type.lanes + 15) / 16;
    ((Poller *)data)->work +=
        is_call ? LIBRARY_CALL * e->type.lanes : registers * (divides ? DIVISION : 1);
    return e->depth > 0;
}

static void count_operand(Expr operand, void *data) {
    visit_nodes(operand, &((Poller *)data)->counted, count_node, data);
}

static const Stmt *place(const Stmt *stmt, void *data) {
    Poller *self = data;
    Graph *graph = self->program->graph;
    visit_operands(stmt, count_operand, self);
    if (stmt->kind == STMT_CALL) self->work += HEAVY_ITERATION;
    if (stmt->kind != STMT_FOR) return map_children(graph, stmt, place, self);

    Poller body = {self->program, {.arena = scratch_arena()}, 1};
    Stmt loop = *stmt;
    loop.body = place(stmt->body, &body);
    int64_t last = sub(stmt->loop.max, stmt->loop.min)->facts.range.max;
    bool is_short = last < LONGEST_UNPOLLED_LOOP;
    double work = body.work * (is_short ? (double)last + 1 : LONGEST_UNPOLLED_LOOP);
    if (is_short)
        loop.loop.polls = work > LONG_STRETCH;
    else
        loop.loop.polls = body.work > HEAVY_ITERATION || (self->program->cautions & LONG_LOOPS);
    // A loop that polls may yet be empty, so the one around it polls too.
    self->work += loop.loop.polls ? LONG_STRETCH : work;
    return stmt_new(graph, loop);
}

const Stmt *place_polls(Program *program, const Target *target, const Stmt *body) {
    (void)target;
    return place(body, &(Poller){program, {.arena = scratch_arena()}, 0});
}
