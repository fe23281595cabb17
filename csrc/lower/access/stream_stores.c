// Choosing the stores that bypass the caches when their array is too large to stay in them.
//
// That saves reading each line before it is overwritten, but only while whole lines are written in
// quick succession: with several streams, short rows or slow loops it is up to twice as slow.

#include "arith/build.h"
#include "arith/typical.h"
#include "lower/passes.h"

enum { LONG_ROW_BYTES = 2048, MOST_OPERATIONS = 64 };

typedef struct Streamer {
    Graph *graph;
    Map typical, counts; // The second gives the size of each allocation at the root.
    Map read;            // The memories that the outermost loop around here reads.
    Expr bytes_read;     // In those of them that may be large.
    bool is_in_loop;
} Streamer;

// NULL unless the memory may be large.
static Expr bytes_in(const Streamer *self, Expr memory) {
    Expr count = memory->depth == 0 ? memory->symbol->count : map_get(&self->counts, KEY(memory));
    return count ? times(count, type_bytes(memory->symbol->element)) : NULL;
}

static bool note_read(Expr e, void *data) {
    Streamer *self = data;
    if (e->op == OP_LOAD && !map_get(&self->read, KEY(e->args[0]))) {
        map_put(&self->read, KEY(e->args[0]), e);
        Expr bytes = bytes_in(self, e->args[0]);
        if (bytes) self->bytes_read = add(self->bytes_read, bytes);
    }
    return e->flags & READS_MEMORY;
}

static bool count_operation(Expr e, void *count) {
    *(int *)count +=
        op_is_costly(e->op) ? MOST_OPERATIONS / 2 : e->type.lanes > 1 || e->op == OP_LOAD;
    return e->type.lanes > 1;
}

// Whether the memory may be large, and nothing is waiting to read it.
static bool is_distant(const Streamer *self, Expr memory) {
    return !map_get(&self->read, KEY(memory)) && bytes_in(self, memory);
}

static bool fills_long_rows(Streamer *self, const Stmt *loop, const Write *write) {
    Expr variable = loop->loop.variable;
    int bytes = write->value->type.lanes * type_bytes(write->value->type);
    if (write->mask || write->offset->type.lanes > 1 || bytes < 32 || (bytes & (bytes - 1)) != 0)
        return false;
    Expr step = sub(substitute(write->offset, variable, plus(variable, 1)), write->offset);
    return typical_value(&self->typical, step) == write->value->type.lanes &&
           typical_iterations(&self->typical, loop) * bytes >= LONG_ROW_BYTES;
}

// A loop that ends with its only store to a distant memory gets a second version, for large calls.
static const Stmt *stream_last_store(Streamer *self, const Stmt *loop) {
    StmtList body = {0};
    append_stmt(self->graph, &body, loop->body);
    for (int i = 0; i < body.count; i++) {
        const Stmt *stmt = body.items[i];
        while (stmt->kind == STMT_PRODUCE && i < body.count - 1)
            stmt = stmt->body;
        if (stmt->kind != STMT_STORE || stmt->store.writes.count != 1) return loop;
        if (is_distant(self, stmt->store.writes.items[0].memory) != (i == body.count - 1))
            return loop;
    }
    Stmt store = *LAST(body), copy = *loop;
    const Write *write = store.store.writes.items;
    int operations = 0;
    visit_stmt_nodes(loop->body, &(Map){.arena = scratch_arena()}, count_operation, &operations);
    if (operations > MOST_OPERATIONS || !fills_long_rows(self, loop, write)) return loop;

    // What is written shares the cache with what is read.
    Expr written = bytes_in(self, write->memory);
    Expr bytes = add(written, minimum(self->bytes_read, written));
    store.store.is_streaming = true;
    LAST(body) = stmt_new(self->graph, store);
    copy.body = block_of(self->graph, body);
    return branch(less(bytes, int_like(bytes, STREAMED_TRAFFIC)), loop,
                  stmt_new(self->graph, copy));
}

static const Stmt *stream(const Stmt *stmt, void *data) {
    Streamer *self = data;
    if (stmt->kind == STMT_PRODUCE && stmt->kernel_depth) return stmt;
    if (stmt->kind == STMT_ALLOCATE && !self->is_in_loop)
        map_put(&self->counts, KEY(stmt->allocation.memory), stmt->allocation.count);
    if (stmt->kind != STMT_FOR) return map_children(self->graph, stmt, stream, self);

    bool was_in_loop = self->is_in_loop;
    if (!was_in_loop) {
        self->read = (Map){.arena = scratch_arena()};
        self->bytes_read = index_constant(self->graph, 0);
        visit_stmt_nodes(stmt, &(Map){.arena = scratch_arena()}, note_read, self);
    }
    self->is_in_loop = true;
    stmt = map_children(self->graph, stmt, stream, self);
    self->is_in_loop = was_in_loop;
    return stmt && stmt->loop.kind == LOOP_SERIAL ? stream_last_store(self, stmt) : stmt;
}

const Stmt *stream_stores(Program *program, const Target *target, const Stmt *body) {
    if (target->arch != ARCH_X86) return body;
    Map empty = {.arena = scratch_arena()};
    return stream(body, &(Streamer){program->graph, empty, empty, empty, NULL, false});
}
