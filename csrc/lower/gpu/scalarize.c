// Taking a kernel's vectors apart. A GPU's arithmetic is scalar, and only its accesses are wide.
//
//   f[x : 2] = g[x : 2] + g[x + 1 : 2]   becomes   f[x], f[x + 1] = g[x] + g[x + 1], g[x + 1] + ...
//
// Each element is then loaded once, whichever lanes want it.
#include "arith/build.h"
#include "base/stack.h"
#include "lower/gpu/gpu.h"

typedef struct Scalarizer {
    Graph *graph;
    Map lanes; // By node and lane.
} Scalarizer;

static Expr lane_of(Scalarizer *self, Expr e, int lane);

static Expr offset_of_lane(Scalarizer *self, Expr offset, int lane) {
    Expr scalar = lane_of(self, offset, lane);
    return offset->type.lanes == 1 ? plus(scalar, lane) : scalar;
}

static Expr reduced_lane(Scalarizer *self, Expr e, int lane) {
    int run = e->args[0]->type.lanes / e->type.lanes;
    Expr total = lane_of(self, e->args[0], lane * run);
    for (int i = 1; i < run; i++)
        total = binary((Op)e->payload, total, lane_of(self, e->args[0], lane * run + i));
    return total;
}

static Expr make_lane(Scalarizer *self, Expr e, int lane) {
    Type type = element_of(e->type);
    switch (e->op) {
    case OP_CONST: return constant(self->graph, type, e->payload);
    case OP_TABLE: return constant(self->graph, type, wrap_bits(type, (Bits)e->lanes[lane]));
    case OP_BROADCAST: return lane_of(self, e->args[0], 0);
    case OP_REDUCE: return reduced_lane(self, e, lane);
    case OP_LOAD:
        return load(type, e->args[0], offset_of_lane(self, e->args[1], lane),
                    e->count > 2 ? lane_of(self, e->args[2], lane) : NULL);
    case OP_SHUFFLE: {
        const Expr *source = e->args;
        for (lane = (int)e->lanes[lane]; lane >= (*source)->type.lanes; source++)
            lane -= (*source)->type.lanes;
        return lane_of(self, *source, lane);
    }
    default: break;
    }
    Expr *args = NEW_ARRAY(scratch_arena(), Expr, e->count);
    bool has_changed = false;
    for (int i = 0; i < e->count; i++) {
        args[i] = lane_of(self, e->args[i], lane);
        has_changed |= args[i] != e->args[i];
    }
    Node scalar = *e;
    scalar.type = type;
    return has_changed ? remake(&scalar, args) : e;
}

// A scalar stands for every lane.
static Expr lane_of(Scalarizer *self, Expr e, int lane) {
    if (e->type.lanes == 1) lane = 0;
    uint64_t key = (uint64_t)e->id << 16 | (uint64_t)lane;
    Expr scalar = map_get(&self->lanes, key);
    if (scalar) return scalar;
    take_step();
    scalar = make_lane(self, e, lane);
    map_put(&self->lanes, key, scalar);
    return scalar;
}

static const Stmt *scalarize_store(Scalarizer *self, const Stmt *stmt) {
    Stmt store = {STMT_STORE, .store.is_atomic = stmt->store.is_atomic};
    FOR_EACH (write, stmt->store.writes) {
        for (int lane = 0; lane < write->value->type.lanes; lane++) {
            Expr mask = write->mask ? lane_of(self, write->mask, lane) : NULL;
            if (mask && is_value(mask, 0)) continue;
            Write scalar = {write->memory, offset_of_lane(self, write->offset, lane),
                            lane_of(self, write->value, lane),
                            mask && !is_const(mask) ? mask : NULL};
            PUSH(self->graph->arena, store.store.writes, scalar);
        }
    }
    return store.store.writes.count ? stmt_new(self->graph, store) : NULL;
}

static Expr first_lane(Expr operand, void *self) {
    return lane_of(self, operand, 0);
}

static const Stmt *scalarize(const Stmt *stmt, void *data) {
    Scalarizer *self = data;
    if (stmt->kind == STMT_STORE) return scalarize_store(self, stmt);
    if (stmt->kind == STMT_EVALUATE) {
        StmtList list = {0};
        for (int lane = 0; lane < stmt->evaluated->type.lanes; lane++) {
            Stmt scalar = {STMT_EVALUATE, .evaluated = lane_of(self, stmt->evaluated, lane)};
            append_stmt(self->graph, &list, stmt_new(self->graph, scalar));
        }
        return block_of(self->graph, list);
    }
    stmt = map_children(self->graph, stmt, scalarize, self);
    return stmt ? map_operands(self->graph, stmt, first_lane, self) : NULL;
}

void scalarize_kernel(Kernel *kernel, Graph *graph) {
    kernel->body = scalarize(kernel->body, &(Scalarizer){graph, {.arena = scratch_arena()}});
}
