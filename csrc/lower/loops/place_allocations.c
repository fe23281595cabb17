// Choosing between the stack and the heap. Small allocations of constant size go on the stack,
// where those with constant offsets end up in registers. A mask would keep such an access in
// memory, so it becomes a select.

#include "arith/build.h"
#include "lower/passes.h"

// In bytes: for one allocation, and for all that are live at once. A schedule may ask for more.
enum { STACK_ALLOCATION = 16 << 10, STACK_TOTAL = 128 << 10 };

typedef struct Placer {
    Rewriter unmasker;
    Graph *graph;
    Map on_stack;
    int64_t live_bytes;
    int shared_depth; // Memory that is no deeper is shared by threads.
} Placer;

// More than any limit if the size is not constant.
static int64_t bytes_of(const Stmt *allocation) {
    Expr count = allocation->allocation.count;
    if (!is_const(count) || value_of(count) > MOST_STACK_ALLOCATED) return INT32_MAX;
    return value_of(count) * type_bytes(allocation->allocation.memory->symbol->element);
}

static bool fits_on_stack(const Placer *self, const Stmt *allocation) {
    int64_t bytes = bytes_of(allocation);
    switch (allocation->allocation.placement) {
    case PLACE_ON_HEAP: return false;
    case PLACE_ON_STACK: return self->live_bytes + bytes <= MOST_STACK_ALLOCATED;
    default: return bytes <= STACK_ALLOCATION && self->live_bytes + bytes <= STACK_TOTAL;
    }
}

static bool may_be_register(const Placer *self, Expr memory, Expr offset, Type type) {
    const Stmt *stmt = map_get(&self->on_stack, KEY(memory));
    return stmt && stmt->allocation.on_stack && memory->depth > self->shared_depth &&
           type.bits >= 32 && is_const(offset) && offset->type.lanes == 1 &&
           value_of(offset) >= 0 &&
           value_of(offset) + type.lanes <= value_of(stmt->allocation.count);
}

static Expr unmask_load(Rewriter *rewriter, Expr e) {
    if (!(e->flags & READS_MEMORY)) return e;
    if (e->op == OP_LOAD && may_be_register((Placer *)rewriter, e->args[0], e->args[1], e->type))
        return load(e->type, e->args[0], e->args[1], NULL);
    return rewrite_operands(rewriter, e);
}

static const Stmt *unmask_store(Placer *self, const Stmt *stmt) {
    Stmt store = *stmt;
    store.store.writes.count = store.store.writes.capacity = 0;
    FOR_EACH (item, stmt->store.writes) {
        Write write = *item;
        Type type = write.value->type;
        if (write.mask && may_be_register(self, write.memory, write.offset, type)) {
            write.value = choose(write.mask, rewrite(&self->unmasker, write.value),
                                 load(type, write.memory, write.offset, NULL));
            write.mask = NULL;
        }
        PUSH(self->graph->arena, store.store.writes, write);
    }
    return stmt_new(self->graph, store);
}

static const Stmt *place(const Stmt *stmt, void *data) {
    Placer *self = data;
    if (stmt->kind == STMT_STORE && stmt->store.writes.items[0].mask && !stmt->store.is_atomic)
        return unmask_store(self, stmt);
    if (stmt->kind == STMT_FOR && stmt->loop.kind == LOOP_PARALLEL) {
        int outer = self->shared_depth;
        self->shared_depth = stmt->loop.variable->depth;
        stmt = map_children(self->graph, stmt, place, self);
        self->shared_depth = outer;
        return stmt;
    }
    if (stmt->kind != STMT_ALLOCATE && stmt->kind != STMT_FREE)
        return map_children(self->graph, stmt, place, self);
    uint64_t key = KEY(stmt->allocation.memory);
    Stmt placed = *stmt;
    if (stmt->kind == STMT_ALLOCATE) {
        placed.allocation.on_stack = fits_on_stack(self, stmt);
        const Stmt *allocation = stmt_new(self->graph, placed);
        map_put(&self->on_stack, key, allocation);
        if (placed.allocation.on_stack) self->live_bytes += bytes_of(allocation);
        return allocation;
    }
    placed.allocation = ((const Stmt *)map_get(&self->on_stack, key))->allocation;
    if (placed.allocation.on_stack) self->live_bytes -= bytes_of(&placed);
    return stmt_new(self->graph, placed);
}

const Stmt *place_allocations(Program *program, const Target *target, const Stmt *body) {
    (void)target;
    Map empty = {.arena = scratch_arena()};
    return place(body, &(Placer){{unmask_load, empty}, program->graph, .on_stack = empty});
}
