// Most pipelines are one parallel loop, and so one function, which would keep one core busy for the
// whole compile. Its last loops, which are most often borders and tails, become functions too.
#include "cpu/halves.h"

#include "base/stack.h"
#include "ir/captures.h"

enum {
    // A function of its own costs as much to compile, and a call half as much to run.
    LEAST_EFFORT = 120,
    FEW_ITERATIONS = 32,
    REGISTER_BYTES = 32,
    LARGEST_IN_REGISTERS = 2048, // Bytes of an allocation.
};

typedef struct Survey {
    const Map *calls;
    Map efforts; // By statement.
    Map seen;    // The nodes of the current loop.
    int64_t effort;
} Survey;

static bool weigh_node(Expr e, void *data) {
    int bytes = is_index(e->type) ? 4 : type_bytes(e->type);
    int effort = (e->type.lanes * bytes + REGISTER_BYTES - 1) / REGISTER_BYTES;
    if (e->op == OP_SHUFFLE && e->type.lanes > 1) effort *= bytes < 4 ? 16 : 4;
    if (e->op == OP_LOAD && e->args[1]->type.lanes > 1) effort = e->type.lanes;
    ((Survey *)data)->effort += e->count > 0 && e->depth > 0 ? effort : 0;
    return e->depth > 0;
}

static void weigh_operand(Expr operand, void *data) {
    visit_nodes(operand, &((Survey *)data)->seen, weigh_node, data);
}

static void weigh(const Stmt *stmt, void *data) {
    enum { LOOP_EFFORT = 20 };
    Survey *self = data;
    if (map_get(self->calls, KEY(stmt))) return;
    int64_t before = self->effort;
    Map outer = self->seen;
    if (stmt->kind == STMT_FOR) self->seen = (Map){.arena = scratch_arena()};
    self->effort += stmt->kind == STMT_FOR ? LOOP_EFFORT : 0;
    visit_operands(stmt, weigh_operand, self);
    visit_children(stmt, weigh, self);
    if (stmt->kind == STMT_FOR) self->seen = outer;
    map_put(&self->efforts, KEY(stmt), (const void *)(intptr_t)(self->effort - before));
}

static Survey survey_of(const Stmt *stmt, const Map *calls) {
    Map empty = {.arena = scratch_arena()};
    Survey survey = {calls, empty, empty, 0};
    visit_children(stmt, weigh, &survey);
    return survey;
}

int64_t effort_of(const Stmt *stmt, const Map *calls) {
    return survey_of(stmt, calls).effort;
}

typedef struct Mover {
    Survey survey;
    Map in_registers; // The allocations that a call would force into memory.
    int64_t wanted;
    StmtList loops;
} Mover;

static void find_registers(const Stmt *stmt, void *data) {
    if (stmt->kind == STMT_ALLOCATE && stmt->allocation.on_stack &&
        value_of(stmt->allocation.count) * type_bytes(stmt->allocation.memory->symbol->element) <=
            LARGEST_IN_REGISTERS)
        map_put(data, KEY(stmt->allocation.memory), stmt);
    visit_children(stmt, find_registers, data);
}

static bool is_parallel_loop(const Stmt *stmt) {
    return stmt->kind == STMT_FOR && stmt->loop.kind == LOOP_PARALLEL;
}

// Such a loop is the inside of a tile, and would be called for each.
static bool is_always_brief(const Stmt *loop) {
    return is_const(loop->loop.min) && is_const(loop->loop.max) &&
           value_of(loop->loop.max) - value_of(loop->loop.min) < FEW_ITERATIONS &&
           !contains_stmt(loop->body, is_loop);
}

static bool may_move(const Mover *self, const Stmt *stmt) {
    if (stmt->kind != STMT_FOR || contains_stmt(stmt, is_parallel_loop) || is_always_brief(stmt))
        return false;
    ExprList captures = find_captures(scratch_arena(), stmt);
    FOR_EACH (capture, captures)
        if (map_get(&self->in_registers, KEY(*capture))) return false;
    return true;
}

static void collect(const Stmt *stmt, void *list) {
    PUSH(scratch_arena(), *(StmtList *)list, stmt);
}

// A loop is taken if that comes nearer to what is wanted than its parts are likely to.
static void take_from(Mover *self, const Stmt *parent) {
    StmtList children = {0};
    visit_children(parent, collect, &children);
    for (int i = children.count - 1; i >= 0 && self->wanted >= LEAST_EFFORT / 2; i--) {
        const Stmt *stmt = children.items[i];
        int64_t effort = (intptr_t)map_get(&self->survey.efforts, KEY(stmt));
        take_step();
        if (effort < LEAST_EFFORT) continue;
        bool is_divisible = stmt->kind != STMT_FOR || contains_stmt(stmt->body, is_loop);
        if (effort > (is_divisible ? 1.2 : 1.6) * (double)self->wanted || !may_move(self, stmt)) {
            take_from(self, stmt);
            continue;
        }
        PUSH(scratch_arena(), self->loops, stmt);
        self->wanted -= effort;
    }
}

StmtList loops_to_move(const Stmt *stmt, const Map *calls, int64_t wanted) {
    Mover self = {survey_of(stmt, calls), {.arena = scratch_arena()}, .wanted = wanted};
    find_registers(stmt, &self.in_registers);
    take_from(&self, stmt);
    return self.loops;
}
