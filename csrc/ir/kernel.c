#include "ir/kernel.h"

#include "runtime/module.h"

const Tenant *find_tenant(const Kernel *kernel, Expr memory) {
    FOR_EACH (tenant, kernel->tenants)
        if (tenant->memory == memory) return tenant;
    return NULL;
}

bool is_barrier(const Stmt *stmt) {
    return stmt->kind == STMT_BARRIER;
}

int64_t declared_bytes(const Pool *pool) {
    int64_t bytes = (int64_t)pool->count->payload * type_bytes(pool->element);
    return (bytes + HLC_DEVICE_ALIGNMENT - 1) / HLC_DEVICE_ALIGNMENT * HLC_DEVICE_ALIGNMENT;
}
