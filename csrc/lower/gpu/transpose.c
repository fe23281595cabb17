// Scans along the dense axis. Each work-item has its own row, so what a warp touches at once is
// scattered. The group instead copies a piece of all its rows through local memory, along the rows.
//
//   gpu_thread y: for r: f[y][32 * r + 0..31] = ... g[y][32 * r + 0..31] ...
//
// becomes
//
//   for r:
//     gpu_thread x: g_tile[0..31][x] = g[0..31][32 * r + x]
//     gpu_thread y: f_tile[y][0..31] = ... g_tile[y][0..31] ...
//     gpu_thread x: f[0..31][32 * r + x] = f_tile[0..31][x]
//
// Runs after stores are merged, and before barriers are placed.
#include "arith/build.h"
#include "arith/linear.h"
#include "arith/prove.h"
#include "arith/range.h"
#include "arith/rewrite.h"
#include "lower/gpu/gpu.h"

// In elements and in bytes. A shorter piece of a row would gain nothing.
enum { SHORTEST_PIECE = 8, MOST_TILE_BYTES = 28 << 10 };

// Consecutive elements that one work-item accesses.
typedef struct Piece {
    Expr memory, first;
    Expr tile;
} Piece;

typedef struct Transposer {
    Rewriter rewriter;
    Graph *graph;
    const Stmt *rows;  // The thread loop.
    int64_t row_count; // The most iterations that it has.
    int64_t layers;    // Likewise, of the thread loops around it together.
    Expr guard;        // Under which a row takes part.

    // For one store.
    int length;
    Expr item;
    VECTOR(Piece) pieces; // The first is written, and the others are read.
    Map loads;
    Map staged; // From a load to one of its tile.
} Transposer;

// Whether neighbouring work-items are a stride apart. A constant step is taken to be a short one.
static bool lies_in_own_row(const Transposer *self, Expr offset) {
    Expr row = self->rows->loop.variable;
    Expr step = sub(substitute(offset, row, plus(row, 1)), offset);
    return !(offset->flags & READS_MEMORY) && !is_const(step);
}

// The least offset, if the store writes one piece and nothing else.
static Expr start_of_writes(const Stmt *store) {
    const Write *first = store->store.writes.items;
    int count = store->store.writes.count;
    int64_t direction =
        sub(LAST(store->store.writes).offset, first->offset) == int_like(first->offset, count - 1)
            ? 1
            : -1;
    if (count < SHORTEST_PIECE || (count & (count - 1)) || store->store.is_atomic) return NULL;
    for (int i = 0; i < count; i++)
        if (first[i].memory != first->memory || first[i].mask ||
            (first[i].value->flags & HAS_EFFECT) || first[i].value->op == OP_WRITE_IMAGE ||
            first[i].offset != plus(first->offset, i * direction))
            return NULL;
    return first[direction > 0 ? 0 : count - 1].offset;
}

// Rows of odd length keep a warp's accesses in different banks, whichever way it runs.
static Expr place_in_tile(const Transposer *self, Expr row, Expr column) {
    return add(times(row, self->length + 1), column);
}

static Expr own_place(const Transposer *self, int column) {
    return place_in_tile(self, self->item, index_constant(self->graph, column));
}

static Piece *add_piece(Transposer *self, Expr memory, Expr first) {
    const Symbol *symbol = memory->symbol;
    Expr tile = new_memory(self->graph, symbol->name, self->item->depth - 1, symbol->element);
    PUSH(scratch_arena(), self->pieces, (Piece){memory, first, tile});
    return &LAST(self->pieces);
}

static bool note_load(Expr e, void *data) {
    if (e->op == OP_LOAD && e->count == 2)
        map_put(&((Transposer *)data)->loads, key_of(e->args[0], e->args[1]), e);
    return e->flags & READS_MEMORY;
}

static Expr unstaged_load(const Transposer *self, Expr memory, Expr offset) {
    Expr found = map_get(&self->loads, key_of(memory, offset));
    return found && !map_get(&self->staged, KEY(found)) ? found : NULL;
}

static bool find_piece(Expr e, void *data) {
    Transposer *self = data;
    if (e->op != OP_LOAD || !lies_in_own_row(self, e->args[1])) return e->flags & READS_MEMORY;
    Expr memory = e->args[0], first = e->args[1];
    for (int i = 0; i < self->length; i++)
        if (!unstaged_load(self, memory, plus(first, i))) return false;
    const Piece *piece = add_piece(self, memory, first);
    for (int i = 0; i < self->length; i++) {
        Expr old = unstaged_load(self, memory, plus(first, i));
        map_put(&self->staged, KEY(old), load(old->type, piece->tile, own_place(self, i), NULL));
    }
    return false;
}

static Expr read_tile(Rewriter *rewriter, Expr e) {
    Expr staged = map_get(&((Transposer *)rewriter)->staged, KEY(e));
    return staged ? staged : e->flags & READS_MEMORY ? rewrite_operands(rewriter, e) : e;
}

static Expr in_row(const Transposer *self, Expr e, Expr row) {
    return substitute(e, self->rows->loop.variable, add(self->rows->loop.min, row));
}

static Expr takes_part(const Transposer *self, Expr row) {
    Expr exists = at_most(row, sub(self->rows->loop.max, self->rows->loop.min));
    return both(exists, in_row(self, self->guard, row));
}

static const Stmt *for_each_item(const Transposer *self, const Stmt *body) {
    Stmt loop = *self->rows;
    loop.body = body;
    loop.loop.variable = self->item;
    loop.loop.min = index_constant(self->graph, 0);
    loop.loop.max = index_constant(self->graph, self->row_count - 1);
    return stmt_new(self->graph, loop);
}

// The work-items take turns at the elements of all the rows.
static const Stmt *copy_pieces(const Transposer *self, const Piece *piece, bool is_written) {
    Stmt store = {.kind = STMT_STORE};
    Expr length = index_constant(self->graph, self->length);
    Type type = piece->memory->symbol->element;
    for (int turn = 0; turn < self->length; turn++) {
        Expr number = plus(self->item, turn * self->row_count);
        Expr row = divide(number, length), column = modulo(number, length);
        Expr far = add(in_row(self, piece->first, row), column);
        Expr near = place_in_tile(self, row, column), mask = takes_part(self, row);
        if (is_value(mask, 0)) continue;
        if (is_const(mask)) mask = NULL;
        PUSH(self->graph->arena, store.store.writes,
             is_written ? (Write){piece->memory, far, load(type, piece->tile, near, NULL), mask}
                        : (Write){piece->tile, near, load(type, piece->memory, far, mask), NULL});
    }
    return for_each_item(self, stmt_new(self->graph, store));
}

static const Stmt *compute_in_tiles(Transposer *self, const Stmt *old) {
    const Piece *written = self->pieces.items;
    Stmt store = {.kind = STMT_STORE};
    FOR_EACH (write, old->store.writes) {
        Expr place = own_place(self, (int)value_of(sub(write->offset, written->first)));
        Expr value = in_row(self, rewrite(&self->rewriter, write->value), self->item);
        PUSH(self->graph->arena, store.store.writes, (Write){written->tile, place, value, NULL});
    }
    return for_each_item(self,
                         branch(takes_part(self, self->item), stmt_new(self->graph, store), NULL));
}

// One iteration of a scan's loop, or NULL if it is best left as it is.
static const Stmt *transposed_store(Transposer *self, const Stmt *store, int depth) {
    Expr first = store->kind == STMT_STORE ? start_of_writes(store) : NULL;
    if (!first || !lies_in_own_row(self, first)) return NULL;
    Graph *graph = self->graph;
    self->length = store->store.writes.count;
    self->item = new_loop_variable(
        graph, "item", depth + 2,
        between(index_constant(graph, 0), index_constant(graph, self->row_count - 1)));
    self->rewriter.done = self->loads = self->staged = (Map){.arena = scratch_arena()};
    self->pieces.count = 0;
    add_piece(self, store->store.writes.items[0].memory, first);
    visit_stmt_nodes(store, &(Map){.arena = scratch_arena()}, note_load, self);
    visit_stmt_nodes(store, &(Map){.arena = scratch_arena()}, find_piece, self);

    int64_t count = self->row_count * (self->length + 1), bytes = 0;
    Expr size = index_constant(graph, count);
    StmtList list = {0};
    FOR_EACH (piece, self->pieces) {
        bytes += self->layers * count * type_bytes(piece->tile->symbol->element);
        append_stmt(graph, &list, lifetime(STMT_ALLOCATE, piece->tile, size, PLACE_IN_GROUP));
    }
    for (int i = 1; i < self->pieces.count; i++)
        append_stmt(graph, &list, copy_pieces(self, &self->pieces.items[i], false));
    append_stmt(graph, &list, compute_in_tiles(self, store));
    append_stmt(graph, &list, copy_pieces(self, self->pieces.items, true));
    FOR_EACH (piece, self->pieces)
        append_stmt(graph, &list, lifetime(STMT_FREE, piece->tile, size, PLACE_IN_GROUP));
    return bytes <= MOST_TILE_BYTES ? block_of(graph, list) : NULL;
}

static bool is_same_for_all(const Transposer *self, Expr e) {
    return !depends_on(e, self->rows->loop.variable) && !(e->flags & READS_MEMORY);
}

// Moves the thread loop inside a scan's loop. NULL if `stmt` holds no scan that gains by it.
static const Stmt *transposed(Transposer self, const Stmt *stmt) {
    if (stmt->kind == STMT_IF && !stmt->branch.otherwise &&
        !(stmt->branch.condition->flags & (READS_MEMORY | HAS_EFFECT))) {
        self.guard = both(self.guard, stmt->branch.condition);
        return transposed(self, stmt->body);
    }
    Stmt loop = *stmt;
    if (is_loop(stmt) && stmt->loop.is_reduction && is_same_for_all(&self, stmt->loop.min) &&
        is_same_for_all(&self, stmt->loop.max))
        return (loop.body = transposed_store(&self, stmt->body, stmt->loop.variable->depth))
                   ? stmt_new(self.graph, loop)
                   : NULL;
    if (stmt->kind != STMT_BLOCK) return NULL;
    // The first statement is the loop's interior, and the rest are its tail.
    const Stmt *interior = transposed(self, stmt->block.items[0]);
    StmtList rest = {stmt->block.items + 1, stmt->block.count - 1, 0};
    loop = *self.rows;
    loop.body = branch(self.guard, block_of(self.graph, rest), NULL);
    return interior ? sequence(self.graph, interior, stmt_new(self.graph, loop)) : NULL;
}

static const Stmt *find_scans(const Stmt *stmt, void *data) {
    enum { MOST_THREADS = 1024 };
    Transposer self = *(Transposer *)data;
    if (!is_thread_stmt(stmt)) return map_children(self.graph, stmt, find_scans, &self);
    int64_t last = constant_upper_bound(sub(stmt->loop.max, stmt->loop.min));
    if (last >= MOST_THREADS || last < 0) return stmt;
    self.rows = stmt;
    self.row_count = last + 1;
    const Stmt *changed = self.row_count >= SHORTEST_PIECE ? transposed(self, stmt->body) : NULL;
    self.layers *= self.row_count;
    return changed ? changed : map_children(self.graph, stmt, find_scans, &self);
}

// A kernel with memory of its own may have no room for more.
void transpose_scans(Kernel *kernel, Graph *graph) {
    if (kernel->program->cautions & SCARCE_LOCAL_MEMORY ||
        contains_stmt(kernel->body, is_allocation))
        return;
    Transposer self = {{.rule = read_tile}, graph, .layers = 1, bool_constant(graph, true)};
    kernel->body = find_scans(kernel->body, &self);
}
