// Overlapping memory traffic with arithmetic.
//
// Fused stages take turns: one loop reads a row of a large array and waits on memory, and the
// others compute from the caches while memory idles. So those others prefetch the row that the
// first will read next time.
//
//   for y: { for x: g[x] = image[x, y];   for x: { f[x, y] = ...g...; prefetch image[x, y + 1] } }
//
// A loop that is alone prefetches further along its own rows, if it takes many lines in a step: it
// reads those in no order, which hides the stream from the processor's prefetcher.

#include "arith/build.h"
#include "arith/linear.h"
#include "arith/typical.h"
#include "lower/passes.h"

enum {
    CACHED_BYTES = 1 << 20, // An allocation no larger than this is probably in a cache.
    FEWEST_ITERATIONS = 8,
    MOST_TAPS = 64,
    OPERATIONS_PER_LINE = 4, // A loop with fewer than this for each prefetch would be slowed.
    MANY_LINES = 3,
    BYTES_AHEAD = 2048,
};

// A loop with no others inside it, but for those over a stencil's taps.
typedef struct Row {
    const Stmt *loop;
    int64_t iterations, operations;
    Substitution first, second; // The values of its variable.
    StmtList prefetches;
} Row;

// The loads of one row whose offsets differ by constants.
typedef struct Stream {
    Row *row;
    Expr memory, start, step; // In its first iteration, and from one to the next.
    Range span;
} Stream;

typedef struct Planner {
    Graph *graph;
    Map typical, small_memories;

    // Of one loop's body.
    const Stmt *loop;
    Substitution latest; // The last values of the short loops around a row.
    Substitution next;   // The loop's next iteration.
    VECTOR(Row *) rows;
    VECTOR(Stream) streams;
} Planner;

static int64_t typical(Planner *self, Expr e) {
    return typical_value(&self->typical, e);
}

static int64_t bytes_of(Expr memory) {
    return type_bytes(memory->symbol->element);
}

// Finding rows and streams.

static Expr offset_at(Planner *self, Substitution *iteration, Expr offset) {
    return rewrite(&self->latest.rewriter, rewrite(&iteration->rewriter, offset));
}

static void note_load(Planner *self, Row *row, Expr e) {
    Expr memory = e->args[0], variable = row->loop->loop.variable;
    if (e->args[1]->type.lanes > 1 || e->args[1]->flags ||
        memory->depth > self->loop->loop.variable->depth ||
        map_get(&self->small_memories, KEY(memory)) || !depends_on(e->args[1], variable))
        return;
    int64_t first;
    Expr offset = without_constant(e->args[1], &first);
    Expr start = offset_at(self, &row->first, offset);
    Range span = {first, first + e->type.lanes - 1};
    FOR_EACH (stream, self->streams) {
        if (stream->row != row || stream->memory != memory || stream->start != start) continue;
        stream->span = range_union(stream->span, span);
        return;
    }
    Expr step = sub(offset_at(self, &row->second, offset), start);
    PUSH(scratch_arena(), self->streams, (Stream){row, memory, start, step, span});
}

static bool survey_node(Expr e, void *data) {
    Planner *self = data;
    Row *row = LAST(self->rows);
    if (e->op == OP_LOAD) note_load(self, row, e);
    row->operations += (e->type.lanes * type_bytes(e->type) + 31) / 32;
    return e->flags & READS_MEMORY;
}

static bool is_over_taps(const Stmt *loop) {
    return loop->loop.is_reduction && is_const(loop->loop.min) && is_const(loop->loop.max) &&
           value_of(loop->loop.max) - value_of(loop->loop.min) < MOST_TAPS;
}

static bool is_other_loop(const Stmt *stmt) {
    return is_loop(stmt) && !is_over_taps(stmt);
}

// Only the last tap reads anything new.
static void skip_to_last_taps(const Stmt *stmt, void *data) {
    Planner *self = data;
    if (is_loop(stmt)) substitution_add(&self->latest, stmt->loop.variable, stmt->loop.max);
    visit_children(stmt, skip_to_last_taps, self);
}

// A branch with two arms is an interior and a border, or a specialization and the rest.
static void find_rows(const Stmt *stmt, void *data) {
    Planner *self = data;
    if (stmt->kind == STMT_IF && stmt->body) find_rows(stmt->body, self);
    if (stmt->kind != STMT_FOR && stmt->kind != STMT_IF) visit_children(stmt, find_rows, self);
    if (stmt->kind != STMT_FOR || stmt->loop.kind != LOOP_SERIAL) return;
    int64_t iterations = typical_iterations(&self->typical, stmt);
    bool has_loop = contains_stmt(stmt->body, is_other_loop);
    if (has_loop && iterations <= 2 && !stmt->loop.max->flags) {
        substitution_add(&self->latest, stmt->loop.variable,
                         rewrite(&self->latest.rewriter, stmt->loop.max));
        find_rows(stmt->body, self);
    } else if (!has_loop && iterations >= FEWEST_ITERATIONS && !stmt->loop.min->flags) {
        Row *row = NEW(scratch_arena(), Row);
        *row = (Row){.loop = stmt, .iterations = iterations};
        row->first = substitution_of(stmt->loop.variable, stmt->loop.min);
        row->second = substitution_of(stmt->loop.variable, plus(stmt->loop.min, 1));
        PUSH(scratch_arena(), self->rows, row);
        visit_children(stmt, skip_to_last_taps, self);
        visit_stmt_nodes(stmt->body, &(Map){.arena = scratch_arena()}, survey_node, self);
    }
}

// Sharing out the prefetches.

// Whether this iteration reads there anyway, as it does all of a stencil's rows but the last.
static bool is_read_already(Planner *self, const Stream *stream, Expr next) {
    FOR_EACH (other, self->streams) {
        Bits distance = (Bits)typical(self, next) - (Bits)typical(self, other->start);
        if (other->memory == stream->memory &&
            (distance + CACHE_LINE_BYTES / 2) * bytes_of(stream->memory) <
                (Bits)CACHE_LINE_BYTES * bytes_of(stream->memory))
            return true;
    }
    return false;
}

static double spare_time(const Row *row) {
    return (double)row->iterations * (double)row->operations / (row->prefetches.count + 1);
}

static Row *least_burdened(const Planner *self, const Row *reader) {
    Row *best = NULL;
    FOR_EACH (row, self->rows)
        if (*row != reader && (!best || spare_time(*row) > spare_time(best))) best = *row;
    return best;
}

// Of `width` elements in each of the host's iterations, unless that would slow it.
static void add_prefetches(Planner *self, Row *host, Expr memory, Expr start, Expr step,
                           int64_t width) {
    int64_t per_line = CACHE_LINE_BYTES / bytes_of(memory),
            lines = (width + per_line - 1) / per_line;
    if ((host->prefetches.count + lines) * OPERATIONS_PER_LINE > host->operations) return;
    Expr count = sub(host->loop->loop.variable, host->loop->loop.min);
    Expr offset = add(start, binary(OP_SCALE, count, step));
    for (int64_t line = 0; line < lines; line++) {
        Stmt prefetch = {STMT_PREFETCH, .prefetch = {memory, plus(offset, line * per_line)}};
        append_stmt(self->graph, &host->prefetches, stmt_new(self->graph, prefetch));
    }
}

static void plan_lone_stream(Planner *self, const Stream *stream) {
    int64_t step = typical(self, stream->step), bytes = bytes_of(stream->memory);
    if (step < MANY_LINES * CACHE_LINE_BYTES / bytes || step > BYTES_AHEAD / bytes ||
        step > stream->span.max - stream->span.min + 1 ||
        stream->start->depth >= stream->row->loop->loop.variable->depth)
        return;
    add_prefetches(self, stream->row, stream->memory,
                   plus(stream->start, stream->span.min + BYTES_AHEAD / bytes),
                   int_like(stream->step, step), step);
}

static void plan_stream(Planner *self, const Stream *stream) {
    Expr variable = self->loop->loop.variable;
    Expr next = rewrite(&self->next.rewriter, stream->start);
    Row *host = least_burdened(self, stream->row);
    if (!host || next->depth > variable->depth || is_read_already(self, stream, next)) return;

    // A contiguous row is dealt out evenly. Any other is followed step by step.
    Expr step = stream->step;
    int64_t width = stream->span.max - stream->span.min + 1, usual_step = typical(self, step);
    if (usual_step > 0 && usual_step <= width && width <= INT32_MAX) {
        width = (usual_step * stream->row->iterations + host->iterations / 2) / host->iterations;
        step = int_like(step, width);
    } else if (host->iterations > 2 * stream->row->iterations || step->depth > variable->depth) {
        return;
    }
    add_prefetches(self, host, stream->memory, plus(next, stream->span.min), step, width);
}

static const Stmt *insert_prefetches(const Stmt *stmt, void *data) {
    Planner *self = data;
    FOR_EACH (row, self->rows) {
        if ((*row)->loop != stmt) continue;
        Stmt loop = *stmt;
        loop.body = sequence(self->graph, stmt->body, block_of(self->graph, (*row)->prefetches));
        return stmt_new(self->graph, loop);
    }
    return map_children(self->graph, stmt, insert_prefetches, self);
}

static const Stmt *plan(const Stmt *stmt, void *data) {
    Planner *self = data;
    if (stmt->kind == STMT_PRODUCE && stmt->kernel_depth) return stmt;
    if (stmt->kind == STMT_ALLOCATE &&
        typical(self, stmt->allocation.count) <= CACHED_BYTES / bytes_of(stmt->allocation.memory))
        map_put(&self->small_memories, KEY(stmt->allocation.memory), stmt);
    stmt = map_children(self->graph, stmt, plan, self);
    if (!stmt || stmt->kind != STMT_FOR || typical_iterations(&self->typical, stmt) <= 2)
        return stmt;

    self->loop = stmt;
    self->latest = substitution_new();
    self->next = substitution_of(stmt->loop.variable, plus(stmt->loop.variable, 1));
    self->rows.count = self->streams.count = 0;
    find_rows(stmt->body, self);
    if (self->rows.count == 0) return stmt;
    FOR_EACH (stream, self->streams)
        (self->rows.count == 1 ? plan_lone_stream : plan_stream)(self, stream);
    return map_children(self->graph, stmt, insert_prefetches, self);
}

const Stmt *overlap_fetches(Program *program, const Target *target, const Stmt *body) {
    (void)target;
    Map empty = {.arena = scratch_arena()};
    return plan(body, &(Planner){program->graph, empty, .small_memories = empty});
}
