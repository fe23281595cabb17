#include "ir/kernel.h"

const Tenant *find_tenant(const Kernel *kernel, Expr memory) {
    FOR_EACH (tenant, kernel->tenants)
        if (tenant->memory == memory) return tenant;
    return NULL;
}

typedef struct Search {
    bool (*test)(const Stmt *stmt);
    bool is_found;
} Search;

static void search(const Stmt *stmt, void *data) {
    Search *self = data;
    self->is_found = self->is_found || self->test(stmt);
    if (!self->is_found) visit_children(stmt, search, self);
}

bool contains_stmt(const Stmt *stmt, bool (*test)(const Stmt *)) {
    Search self = {test, false};
    if (stmt) search(stmt, &self);
    return self.is_found;
}

bool is_barrier(const Stmt *stmt) {
    return stmt->kind == STMT_BARRIER;
}

static void note_writes(const Stmt *stmt, void *written) {
    if (stmt->kind == STMT_STORE)
        FOR_EACH (write, stmt->store.writes)
            map_put(written, KEY(write->memory), write->memory);
    if (stmt->kind == STMT_CALL)
        FOR_EACH (memory, stmt->call.written)
            map_put(written, KEY(*memory), *memory);
    visit_children(stmt, note_writes, written);
}

void find_written(const Stmt *stmt, Map *written) {
    if (stmt) note_writes(stmt, written);
}
