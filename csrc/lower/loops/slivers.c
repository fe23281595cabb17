// A boundary condition often touches one point at each end of a row. To gather a whole vector for
// its sake can take longer than all the rest of the row. So the vectors at the ends are moved
// inwards, as a shifted tail is, and the slivers that they leave are computed as scalars.
//
//   points   0 1 2 3 4 5 6 7 8 9
//   scalars  .                 .
//   vectors    [-----]
//                    [-----]
//                      [-----]
//
// An end that turns out to be wide is done in vectors of one register, which keeps that code small.
#include "lower/loops/slivers.h"

#include "arith/build.h"
#include "arith/range.h"
#include "arith/typical.h"
#include "lower/passes.h"

enum { SCALAR_SHARE = 4 }; // Scalars are the quicker way for up to a quarter of a vector.

typedef struct Finder {
    Expr variable, start; // The loop's, and where its vector begins.
    const Stmt *lanes;    // The outermost vectorized loop.
    int open_vectors;
    int64_t channels, bytes; // Of a point: the lanes inside those, and its widest stored element.
    bool has_boundary, is_unsuitable;
} Finder;

static void find_lanes(const Stmt *stmt, void *data) {
    Finder *self = data;
    bool is_vector = stmt->kind == STMT_FOR && stmt->loop.kind == LOOP_VECTORIZED;
    bool is_copied = stmt->kind == STMT_FOR && stmt->loop.kind == LOOP_UNROLLED;
    self->is_unsuitable |= !is_vector && !is_copied && stmt->kind != STMT_STORE &&
                           stmt->kind != STMT_BLOCK && stmt->kind != STMT_IF;
    if (is_vector && self->open_vectors == 0) {
        self->is_unsuitable |= self->lanes != NULL;
        self->lanes = stmt;
    }
    if (is_vector && self->open_vectors > 0) self->channels = value_of(stmt->loop.max) + 1;
    if (stmt->kind == STMT_STORE)
        FOR_EACH (write, stmt->store.writes)
            self->bytes = greater(self->bytes, type_bytes(write->value->type));
    self->open_vectors += is_vector;
    if (!self->is_unsuitable) visit_children(stmt, find_lanes, self);
    self->open_vectors -= is_vector;
}

static bool find_start(Expr e, void *data) {
    Finder *self = data;
    self->is_unsuitable |= (e->flags & HAS_EFFECT) != 0;
    if (!(e->flags & HAS_HINT) || !depends_on(e, self->variable)) return false;
    self->has_boundary |= e->op == OP_LIKELY && is_index(e->type);
    // Vectors that moved would lose the phase that their lanes share in `x / 2`.
    self->is_unsuitable |= (e->op == OP_DIV || e->op == OP_MOD) && is_index(e->type);
    for (int i = 0; e->op == OP_MIN && i < 2; i++)
        if (e->args[i]->op == OP_LIKELY_IF_INNERMOST && !depends_on(e->args[!i], self->variable))
            self->start = e;
    return true;
}

static void check_operand(Expr operand, void *data) {
    Finder *self = data;
    self->is_unsuitable |=
        depends_on(operand, self->variable) || depends_on(operand, self->lanes->loop.variable);
}

// That it tells vectors and lanes apart only by the points that they come to.
static void check_independence(const Stmt *stmt, void *data) {
    visit_operands(stmt, check_operand, data);
    visit_children(stmt, check_independence, data);
}

bool as_points(const Stmt *loop, Points *points) {
    Expr variable = loop->loop.variable;
    Finder self = {variable, .channels = 1};
    find_lanes(loop->body, &self);
    if (loop->loop.kind != LOOP_SERIAL || self.is_unsuitable || !self.lanes) return false;
    visit_usual_nodes(loop->body, find_start, &self);
    if (self.is_unsuitable || !self.start || !self.has_boundary) return false;
    if (self.start->depth > variable->depth) return false; // An inner loop moves the vectors too.

    Expr lane = self.lanes->loop.variable;
    int64_t width = value_of(self.lanes->loop.max) + 1;
    Rewriter remover = hint_remover(), assumer = likely_assumer();
    Expr start = rewrite(&remover, self.start), unshifted = rewrite(&assumer, self.start);
    Expr step = sub(substitute(unshifted, variable, plus(variable, 1)), unshifted);
    if (width < SCALAR_SHARE || !is_value(step, width)) return false;
    Interval range = between(substitute(start, variable, loop->loop.min),
                             plus(substitute(start, variable, loop->loop.max), width - 1));
    Expr point = new_loop_variable(variable->graph, variable->symbol->name, variable->depth, range);
    const Stmt *body = substitute_stmt(loop->body, self.start, sub(point, lane));
    if (body) check_independence(body, &self);
    *points = (Points){loop_over(point, LOOP_SERIAL, loop->loop.partition, body), lane, width,
                       self.channels * self.bytes};
    return body && !self.is_unsuitable;
}

bool has_thin_border(const Points *points, Solution interior) {
    Expr first = interior.interval.min;
    return !first ||
           typical_value(&(Map){.arena = scratch_arena()}, sub(first, points->loop->loop.min)) <=
               points->width / SCALAR_SHARE;
}

typedef struct Narrowing {
    Expr lane;
    int64_t width;
} Narrowing;

// A width of 1 leaves no loop over lanes.
static const Stmt *narrowed(const Stmt *stmt, void *data) {
    const Narrowing *self = data;
    Graph *graph = self->lane->graph;
    if (stmt->kind != STMT_FOR || stmt->loop.variable != self->lane)
        return map_children(graph, stmt, narrowed, data);
    Stmt loop = *stmt;
    loop.loop.max = int_like(self->lane, self->width - 1);
    return self->width == 1 ? stmt->body : stmt_new(graph, loop);
}

static Expr new_counter(const Points *points, Expr min, Expr max) {
    Expr point = points->loop->loop.variable;
    return new_loop_variable(point->graph, point->symbol->name, point->depth, between(min, max));
}

static const Stmt *starting_from(const Points *points, Expr counter, Expr start,
                                 Partition partition, const Stmt *body) {
    body = substitute_stmt(body, points->loop->loop.variable, add(start, points->lane));
    return loop_over(counter, LOOP_SERIAL, partition, body);
}

// All but the first and the last keep their alignment.
static const Stmt *interior_vectors(const Points *points, Interval range, const Stmt *inside) {
    Expr origin = points->loop->loop.min, width = int_like(origin, points->width);
    Expr counter = new_counter(points, divide(sub(range.min, origin), width),
                               divide(sub(range.max, origin), width));
    Expr start = clamp(add(origin, mul(counter, width)), range.min, plus(sub(range.max, width), 1));
    return starting_from(points, counter, start, PARTITION_AUTO, inside);
}

static const Stmt *one_end(const Points *points, Interval range, const Stmt *border) {
    enum { REGISTER_BYTES = 32, FEWEST_LANES = 4 };
    const Stmt *loop = points->loop;
    Expr point = new_counter(points, range.min, range.max), last = sub(range.max, range.min);
    const Stmt *body = narrowed(border, &(Narrowing){points->lane, 1});
    const Stmt *scalars = loop_over(point, LOOP_SERIAL, PARTITION_NEVER,
                                    substitute_stmt(body, loop->loop.variable, point));
    int64_t lanes = points->width;
    while (lanes * points->bytes > REGISTER_BYTES && lanes >= FEWEST_LANES)
        lanes /= 2;
    if (lanes < FEWEST_LANES) return scalars;

    Expr width = int_like(last, lanes);
    Expr counter = new_counter(points, int_like(last, 0), divide(last, width));
    Expr start = minimum(add(range.min, mul(counter, width)), plus(sub(loop->loop.max, width), 1));
    body = narrowed(border, &(Narrowing){points->lane, lanes});
    return branch(less(last, int_like(last, greater(lanes / SCALAR_SHARE, 2))), scalars,
                  starting_from(points, counter, start, PARTITION_NEVER, body));
}

const Stmt *split_off_slivers(const Points *points, Solution interior, const Stmt *inside,
                              const Stmt *border) {
    Interval all = between(points->loop->loop.min, points->loop->loop.max);
    Interval middle = overlap_of_intervals(all, interior.interval);
    Expr has_middle =
        both(interior.given, at_most(plus(middle.min, points->width - 1), middle.max));
    Graph *graph = has_middle->graph;

    Interval ends = between(int_like(all.min, 0), int_like(all.min, 1));
    Expr end = new_loop_variable(graph, "end", points->loop->loop.variable->depth - 1, ends);
    Expr is_start = equal(end, ends.min);
    Expr before = choose(has_middle, plus(middle.min, -1), all.max);
    Expr after = plus(choose(has_middle, middle.max, all.max), 1);
    Interval range = between(choose(is_start, all.min, after), choose(is_start, before, all.max));
    return sequence(graph, branch(has_middle, interior_vectors(points, middle, inside), NULL),
                    loop_over(end, LOOP_SERIAL, PARTITION_NEVER, one_end(points, range, border)));
}
