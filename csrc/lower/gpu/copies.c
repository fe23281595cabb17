// Telling the runtime where the host needs a kernel's arrays.
//
// The runtime knows which side of each array is the newer, and a launch brings what it reads to the
// device. So all that the host must say is when it is about to use one. An array that only kernels
// use has no memory on the host at all.
#include "arith/build.h"
#include "lower/gpu/gpu.h"

typedef struct Placer {
    const Offload *offload;
    Graph *graph;
    Map on_host; // The memories that the host's statements mention.
} Placer;

static bool note_memory(Expr e, void *found) {
    if (is_memory_symbol(e)) map_put(found, KEY(e), e);
    return true;
}

static void note_operand(Expr operand, void *found) {
    visit_nodes(operand, &(Map){.arena = scratch_arena()}, note_memory, found);
}

static const Stmt *call(const Placer *self, const char *service, int count, Expr *arguments) {
    return service_call(self->graph, service, (ExprList){arguments, count, count}, (ExprList){0});
}

static const Stmt *after_fetching(const Placer *self, const Map *used, const Map *written,
                                  const Stmt *stmt) {
    StmtList list = {0};
    for (int i = 0; i < self->offload->arrays.count; i++) {
        Expr *memory = &self->offload->arrays.items[i];
        uint64_t key = KEY(*memory);
        if (!map_get(used, key)) continue;
        Expr arguments[] = {index_constant(self->graph, i),
                            bool_constant(self->graph, map_get(written, key))};
        append_stmt(self->graph, &list,
                    service_call(self->graph, "hlc_device_fetch", (ExprList){arguments, 2, 2},
                                 (ExprList){memory, 1, 1}));
    }
    append_stmt(self->graph, &list, stmt);
    return block_of(self->graph, list);
}

static const Stmt *place_lifetime(const Placer *self, const Stmt *stmt) {
    const ExprList *arrays = &self->offload->arrays;
    Expr memory = stmt->allocation.memory;
    int i = 0;
    while (i < arrays->count && arrays->items[i] != memory)
        i++;
    if (i == arrays->count) return stmt;
    // A device may be using the host's memory, which must so outlast a task that fails.
    Stmt on_heap = *stmt;
    on_heap.allocation.placement = PLACE_ON_HEAP;
    const Stmt *own = map_get(&self->on_host, KEY(memory)) ? stmt_new(self->graph, on_heap) : NULL;
    Expr arguments[] = {index_constant(self->graph, i), stmt->allocation.count,
                        own ? memory : index_constant(self->graph, 0)};
    if (stmt->kind == STMT_FREE)
        return sequence(self->graph, call(self, "hlc_device_release", 1, arguments), own);
    return sequence(self->graph, own, call(self, "hlc_device_allocate", 3, arguments));
}

// A statement with no launch in it fetches all that it needs at once, outside its parallel loops.
static const Stmt *place(const Stmt *stmt, void *data) {
    const Placer *self = data;
    if (stmt->kind == STMT_ALLOCATE || stmt->kind == STMT_FREE) return place_lifetime(self, stmt);
    Map used = {.arena = scratch_arena()}, written = used;
    if (contains_stmt(stmt, is_launch)) {
        visit_operands(stmt, note_operand, &used);
        stmt = map_children(self->graph, stmt, place, data);
    } else {
        visit_stmt_nodes(stmt, &(Map){.arena = scratch_arena()}, note_memory, &used);
        find_written(stmt, &written);
    }
    return after_fetching(self, &used, &written, stmt);
}

const Stmt *place_copies(const Offload *offload, Graph *graph, const Stmt *body) {
    Placer self = {offload, graph, {.arena = scratch_arena()}};
    visit_stmt_nodes(body, &(Map){.arena = scratch_arena()}, note_memory, &self.on_host);
    return place(body, &self);
}
