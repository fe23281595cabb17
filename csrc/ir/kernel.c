#include "ir/kernel.h"

const Tenant *find_tenant(const Kernel *kernel, Expr memory) {
    FOR_EACH (tenant, kernel->tenants)
        if (tenant->memory == memory) return tenant;
    return NULL;
}

bool is_barrier(const Stmt *stmt) {
    return stmt->kind == STMT_BARRIER;
}
