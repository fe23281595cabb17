// Carrying a value in a register from the iteration that stores it to the one that loads it.
//
//   for x: f[x] = f[x - 1] + g[x]   becomes   t = f[first - 1]; for x: t = f[x] = t + g[x]
//
// A scan is only as quick as that chain, and a trip through memory is most of its length. The
// register is a tiny allocation on the stack, with one half for the old value and one for the new.

#include "arith/build.h"
#include "lower/passes.h"

enum { MOST_CARRIED = 8, MOST_STORES = 32 };

typedef struct Carrier {
    Graph *graph;
    const Stmt *loop;
    StmtList stores; // The loop's whole body.
    Substitution loads, next_iteration;
    StmtList before, refills, after;
} Carrier;

// Whether two dense accesses to one memory certainly share no element.
static bool are_apart(const Write *write, Expr load) {
    Expr distance = sub(load->args[1], write->offset);
    return is_const(distance) && (value_of(distance) >= write->value->type.lanes ||
                                  value_of(distance) <= -load->type.lanes);
}

// The statement that leaves `next` as it will be read, if `load` is done with before it changes.
static const Stmt **source_of(const Carrier *self, Expr load, Expr next, Expr *value) {
    const Stmt **source = NULL;
    FOR_EACH (stmt, self->stores) {
        FOR_EACH (write, (*stmt)->store.writes) {
            if (write->memory != load->args[0]) continue;
            if (write->offset->type.lanes > 1 || write->offset->flags ||
                (stmt != &LAST(self->stores) && !are_apart(write, load)))
                return NULL;
            if (are_apart(write, next)) continue;
            bool is_exact = write->offset == next->args[1] && !write->mask &&
                            same_type(write->value->type, load->type);
            source = is_exact ? stmt : NULL;
            *value = write->value;
        }
    }
    return source;
}

static const Stmt *also_writing(const Stmt *store, Write write) {
    Stmt copy = *store;
    copy.store.writes.capacity = copy.store.writes.count;
    PUSH(write.value->graph->arena, copy.store.writes, write);
    return stmt_new(write.value->graph, copy);
}

static void carry(Carrier *self, Expr e, const Stmt **source, Expr value) {
    Graph *graph = self->graph;
    Expr variable = self->loop->loop.variable, half = index_constant(graph, e->type.lanes);
    Expr memory = new_memory(graph, "carried", variable->depth, element_of(e->type));
    Expr count = times(half, 2), zero = int_like(half, 0);
    append_stmt(graph, &self->before, lifetime(STMT_ALLOCATE, memory, count, PLACE_ON_STACK));
    append_stmt(graph, &self->before,
                single_store(memory, zero, substitute(e, variable, self->loop->loop.min)));
    *source = also_writing(*source, (Write){memory, half, value, NULL});
    append_stmt(graph, &self->refills,
                single_store(memory, zero, load(e->type, memory, half, NULL)));
    append_stmt(graph, &self->after, lifetime(STMT_FREE, memory, count, PLACE_ON_STACK));
    substitution_add(&self->loads, e, load(e->type, memory, zero, NULL));
}

static bool is_written(const Carrier *self, Expr memory) {
    FOR_EACH (stmt, self->stores)
        FOR_EACH (write, (*stmt)->store.writes)
            if (write->memory == memory) return true;
    return false;
}

static bool consider_load(Expr e, void *data) {
    Carrier *self = data;
    if (e->op != OP_LOAD || e->count > 2 || e->args[1]->type.lanes > 1 || e->args[1]->flags ||
        self->refills.count == MOST_CARRIED || !is_written(self, e->args[0]))
        return e->flags & READS_MEMORY;
    Expr next = rewrite(&self->next_iteration.rewriter, e), value = NULL;
    const Stmt **source = next == e ? NULL : source_of(self, e, next, &value);
    if (source) carry(self, e, source, value);
    return false;
}

static const Stmt *carry_in(const Stmt *stmt, void *data) {
    Graph *graph = data;
    if (stmt->kind == STMT_PRODUCE && stmt->kernel_depth) return stmt;
    stmt = map_children(graph, stmt, carry_in, graph);
    if (!stmt || stmt->kind != STMT_FOR || stmt->loop.kind != LOOP_SERIAL ||
        !stmt->loop.is_reduction || stmt->loop.min->flags || stmt->loop.max->flags)
        return stmt;
    Carrier self = {graph, stmt, .loads = substitution_new()};
    self.next_iteration = substitution_of(stmt->loop.variable, plus(stmt->loop.variable, 1));
    append_stmt(graph, &self.stores, stmt->body);
    FOR_EACH (each, self.stores)
        if ((*each)->kind != STMT_STORE || (*each)->store.is_atomic ||
            self.stores.count > MOST_STORES)
            return stmt;
    visit_stmt_nodes(stmt->body, &(Map){.arena = scratch_arena()}, consider_load, &self);
    if (self.refills.count == 0) return stmt;

    Stmt loop = *stmt;
    loop.body =
        sequence(graph, rewrite_stmt(&self.loads.rewriter, graph, block_of(graph, self.stores)),
                 block_of(graph, self.refills));
    append_stmt(graph, &self.before, stmt_new(graph, loop));
    return branch(at_most(stmt->loop.min, stmt->loop.max),
                  sequence(graph, block_of(graph, self.before), block_of(graph, self.after)), NULL);
}

const Stmt *carry_values(Program *program, const Target *target, const Stmt *body) {
    (void)target;
    return carry_in(body, program->graph);
}
