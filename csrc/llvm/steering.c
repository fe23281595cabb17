#include "llvm/steering.h"

#include "base/stack.h"

typedef struct Search {
    Map steering, seen; // Sets of nodes.
} Search;

static bool reads_memory(Expr e, void *data) {
    (void)data;
    return e->flags & READS_MEMORY;
}

static void note_steering(Expr e, void *search) {
    if (e) visit_nodes(e, &((Search *)search)->steering, reads_memory, NULL);
}

static bool search_node(Expr e, void *search) {
    switch (e->op) {
    case OP_RARELY: note_steering(e->args[0], search); break;
    case OP_REPORT:
    case OP_RAW_DIV:
    case OP_RAW_MOD: note_steering(e->args[1], search); break;
    case OP_LOAD:
    case OP_READ_IMAGE:
        for (int i = 1; i < e->count; i++)
            note_steering(e->args[i], search);
        break;
    default: break;
    }
    return e->flags & READS_MEMORY;
}

static void search_operand(Expr e, void *search) {
    visit_nodes(e, &((Search *)search)->seen, search_node, search);
}

// Backwards, so that a memory is known to steer before its stores are met.
static void search_stmt(const Stmt *stmt, void *data) {
    Search *search = data;
    take_step();
    if (stmt->kind == STMT_BLOCK)
        for (int i = stmt->block.count - 1; i >= 0; i--)
            search_stmt(stmt->block.items[i], search);
    else
        visit_children(stmt, search_stmt, search);
    visit_operands(stmt, search_operand, search);
    if (stmt->kind == STMT_IF || stmt->kind == STMT_FOR)
        visit_operands(stmt, note_steering, search);
    if (stmt->kind != STMT_STORE) return;
    FOR_EACH (write, stmt->store.writes) {
        note_steering(write->offset, search);
        note_steering(write->mask, search);
    }
    FOR_EACH (write, stmt->store.writes)
        if (map_get(&search->steering, KEY(write->memory))) note_steering(write->value, search);
}

Map find_steering(const Stmt *stmt) {
    Search search = {{.arena = scratch_arena()}, {.arena = scratch_arena()}};
    if (stmt) search_stmt(stmt, &search);
    return search.steering;
}
