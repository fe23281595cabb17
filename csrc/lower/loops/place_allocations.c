// Choosing between the stack and the heap. Small allocations of constant size go on the stack,
// where those with constant offsets end up in registers.

#include "lower/passes.h"

// In bytes: for one allocation, and for all that are live at once. A schedule may ask for more.
enum { STACK_ALLOCATION = 16 << 10, STACK_TOTAL = 128 << 10 };

typedef struct Placer {
    Graph *graph;
    Map on_stack;
    int64_t live_bytes;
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

static const Stmt *place(const Stmt *stmt, void *data) {
    Placer *self = data;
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
    return place(body, &(Placer){program->graph, {.arena = scratch_arena()}, 0});
}
