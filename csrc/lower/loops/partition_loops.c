// Loop partitioning: keeping boundary conditions and tails out of a loop's interior.
//
//   for x in [0, n]: f[x] = g[max(likely(x - 1), 0)]
//
// becomes a loop over [1, n] that reads g[x - 1], and the original body for the rest. Each hint
// that can be made true for a run of iterations is assumed, and the interior is where all of them
// are. The border's body is emitted once, for both ends.
//
// Loops are taken from the inside out, and one is split only where that pays for the larger code:
// when a vector's lanes would be clamped or masked, or the work is scalar. A short loop or a
// reduction leaves to the loop around it what that one can decide.

#include "arith/build.h"
#include "arith/linear.h"
#include "arith/solve.h"
#include "arith/typical.h"
#include "lower/loops/slivers.h"
#include "lower/passes.h"

enum { SHORT_LOOP = 4, MANY_STEPS = 8, TILE_LOOP = 16, WEAK_COPIES = 6 };

// The long loops around a statement, innermost first.
typedef struct Enclosing {
    Graph *graph;
    Expr variable; // NULL in the last link.
    const struct Enclosing *outer;
    ExprList lanes; // The variables of all the vectorized loops around the statement.
    bool is_for_cpu;
} Enclosing;

typedef enum Hint { WEAK_HINT, VALUE_HINT, BRANCH_HINT } Hint;

typedef struct Assumer {
    Rewriter rewriter, remover;
    const Stmt *loop;
    const Enclosing *enclosing;
    Scope inner_loops;
    ExprList lanes;  // The variables of the vectorized loops inside...
    ExprList copies; // ...and of the unrolled ones too.
    bool has_long_loop, has_serial_loop, has_any_loop;
    bool is_in_bounds; // Of an inner loop, where a hint decides whether there is a loop at all.
    Solution interior;
    ExprList guards; // The conditions of branches that hold all through it.
    bool pays;
} Assumer;

// A work-group's threads go one way together.
static bool can_be_split(LoopKind kind) {
    return kind == LOOP_SERIAL || kind == LOOP_PARALLEL || is_block_loop(kind);
}

// A window that slides by one: but for the first time, the loop has one iteration.
static bool is_single_step(const Stmt *loop) {
    Expr min = loop->loop.min;
    if (min->op != OP_SELECT || !(min->flags & HAS_HINT)) return false;
    Rewriter assumer = likely_assumer();
    return rewrite(&assumer, min) == rewrite(&assumer, loop->loop.max);
}

static bool is_long(const Stmt *loop) {
    Expr last = sub(loop->loop.max, loop->loop.min);
    return can_be_split(loop->loop.kind) && !loop->loop.is_reduction && !is_single_step(loop) &&
           last->facts.range.max >= SHORT_LOOP;
}

static bool is_tile(const Stmt *loop) {
    return sub(loop->loop.max, loop->loop.min)->facts.range.max < TILE_LOOP;
}

static void survey(const Stmt *stmt, void *data) {
    Assumer *self = data;
    if (stmt->kind == STMT_FOR) {
        self->has_any_loop = true;
        self->has_serial_loop |= can_be_split(stmt->loop.kind);
        self->has_long_loop |= is_long(stmt);
        if (stmt->loop.kind == LOOP_VECTORIZED)
            PUSH(scratch_arena(), self->lanes, stmt->loop.variable);
        if (stmt->loop.kind == LOOP_VECTORIZED || stmt->loop.kind == LOOP_UNROLLED)
            PUSH(scratch_arena(), self->copies, stmt->loop.variable);
    }
    visit_children(stmt, survey, self);
}

// A guard that cuts a long reduction short would mask all its steps, in the outer loop's border.
static bool is_left_to_outer_loop(const Assumer *self, Expr condition, Hint hint) {
    if (is_long(self->loop)) return false;
    if (hint == BRANCH_HINT && self->enclosing->is_for_cpu && self->loop->loop.is_reduction &&
        typical_iterations(&(Map){.arena = scratch_arena()}, self->loop) >= MANY_STEPS)
        return false;
    for (const Enclosing *outer = self->enclosing; outer->variable; outer = outer->outer) {
        if (!depends_on(condition, outer->variable)) continue;
        Scope inside = scope_new(outer->variable->depth + 1);
        Expr certain = interval_of(&inside, condition).min;
        Solution solution;
        return !is_const(certain) && solve(certain, outer->variable, INDEX_64, &solution);
    }
    return false;
}

typedef struct Quotients {
    const Assumer *assumer;
    bool found;
} Quotients;

static bool find_quotient(Expr e, void *data) {
    Quotients *search = data;
    const Assumer *self = search->assumer;
    if ((e->op == OP_DIV || e->op == OP_MOD) && is_index(e->type) && is_const(e->args[1]) &&
        (e->flags & HAS_HINT) && depends_on(e, self->loop->loop.variable))
        FOR_EACH (variable, self->copies)
            search->found |= depends_on(e, *variable);
    return !search->found && (e->flags & HAS_HINT);
}

// A shifted tail may start anywhere, which hides that lanes or copies share an `x / 2`.
static bool hides_quotients(const Assumer *self) {
    Quotients search = {self, false};
    visit_usual_nodes(self->loop->body, find_quotient, &search);
    return search.found;
}

static bool is_worth_a_split(const Assumer *self, Expr condition, Hint hint) {
    if (self->loop->loop.partition == PARTITION_ALWAYS) return true;
    if (is_single_step(self->loop)) return false;
    bool is_costly = hint == BRANCH_HINT || !self->has_serial_loop ||
                     (self->lanes.count == 0 && !self->has_long_loop);
    FOR_EACH (lane, self->lanes)
        is_costly |= depends_on(condition, *lane);
    // A shifted tail costs three instructions, which only the lightest loops notice.
    if (hint == WEAK_HINT)
        is_costly =
            !self->has_any_loop ||
            (!is_tile(self->loop) && (is_light(self->loop, WEAK_COPIES) || hides_quotients(self)));
    return is_costly && !is_left_to_outer_loop(self, condition, hint);
}

// Entry checks keep indices clear of the 32-bit limits, but not other integers. Arithmetic on their
// bounds may overflow in a kernel, as `x + 5 < n` does when it becomes `x <= n - 6`.
static bool find_unchecked_integer(Expr e, void *found) {
    const Range roomy = {-NARROW_TERM, NARROW_TERM};
    for (int i = 0; e->depth > 0 && i < e->count; i++) {
        Expr operand = e->args[i];
        *(bool *)found |= is_integer(operand->type) && !is_index(operand->type) &&
                          !range_within(operand->facts.range, roomy);
    }
    return e->depth > 0;
}

static bool has_unchecked_integer(Expr condition) {
    bool found = false;
    visit_nodes(condition, &(Map){.arena = scratch_arena()}, find_unchecked_integer, &found);
    return found;
}

// Narrows the interior to where `condition` holds, if it can. A coordinate that the loop does not
// change costs nothing where it is, and assuming it would send whole rows to the border.
static bool assume_one(Assumer *self, Expr condition, Hint hint, bool is_coordinate) {
    if (condition->flags & (READS_MEMORY | HAS_EFFECT)) return false;
    Expr variable = self->loop->loop.variable;
    Expr certain = interval_of(&self->inner_loops, condition).min;
    if (is_const(certain)) return certain->payload;
    FOR_EACH (lane, self->enclosing->lanes)
        if (depends_on(certain, *lane)) return false; // Each lane would have its own interior.
    bool varies = certain->depth >= variable->depth;
    Solution solution;
    if (is_coordinate && !varies) return false;
    bool is_narrow = !self->enclosing->is_for_cpu;
    if (is_narrow && certain != condition && has_unchecked_integer(condition)) return false;
    if (!solve(certain, variable, is_narrow ? INDEX_32 : INDEX_64, &solution)) return false;
    self->interior = intersect_solutions(self->interior, solution);
    if (varies && hint == BRANCH_HINT) PUSH(scratch_arena(), self->guards, certain);
    self->pays = self->pays || (varies && is_worth_a_split(self, condition, hint));
    return true;
}

// What is left to test of `condition` in the interior.
static Expr assume(Assumer *self, Expr condition, Hint hint, bool is_coordinate) {
    ExprList conjuncts = {0};
    split_conjunction(rewrite(&self->remover, condition), &conjuncts);
    Expr rest = int_like(condition, 1);
    FOR_EACH (conjunct, conjuncts)
        if (!assume_one(self, *conjunct, hint, is_coordinate)) rest = both(rest, *conjunct);
    return rest;
}

static bool has_likely_atom(Expr e) {
    Linear sum = is_scalar_index(e) ? linear_of(e) : linear_zero(e->graph);
    for (int i = 0; i < sum.count; i++)
        if (sum.items[i].atom->op == OP_LIKELY) return true;
    return is_likely(e);
}

// The two halves of `clamp(likely(x), ...)` share their hint.
static bool is_likely_operand(Expr parent, Expr e) {
    Op other_half = parent->op == OP_MIN ? OP_MAX : OP_MIN;
    return has_likely_atom(e) || (parent->op != OP_SELECT && e->op == other_half &&
                                  (e->args[0]->op == OP_LIKELY || e->args[1]->op == OP_LIKELY));
}

static Expr assume_hints(Rewriter *rewriter, Expr e) {
    Assumer *self = (Assumer *)rewriter;
    if (!(e->flags & HAS_HINT)) return e;
    bool is_extremum = (e->op == OP_MIN || e->op == OP_MAX) && is_index(e->type);
    if (!is_extremum && e->op != OP_SELECT) return rewrite_operands(rewriter, e);
    Expr first = e->args[e->count - 2], second = e->args[e->count - 1];
    bool prefers_first = is_likely_operand(e, first);
    if (prefers_first == is_likely_operand(e, second)) return rewrite_operands(rewriter, e);

    Expr usual = prefers_first ? first : second, other = prefers_first ? second : first;
    Hint hint = usual->op == OP_LIKELY_IF_INNERMOST ? WEAK_HINT : VALUE_HINT;
    if (self->is_in_bounds && e->op == OP_SELECT) hint = BRANCH_HINT;
    Expr a = rewrite(rewriter, usual), b = rewrite(rewriter, other), condition;
    if (is_extremum)
        condition = e->op == OP_MIN ? at_most(a, b) : at_most(b, a);
    else
        condition = rewrite(rewriter, prefers_first ? e->args[0] : invert(e->args[0]));
    Expr rest = assume(self, condition, hint, is_index(e->type) && hint != BRANCH_HINT);
    if (is_value(rest, 1)) return is_likely(a) ? a->args[0] : a;
    return is_extremum ? binary(e->op, a, b) : choose(rest, a, b);
}

static bool is_production(const Stmt *stmt) {
    return stmt->kind == STMT_PRODUCE;
}

static bool is_long_loop(const Stmt *stmt) {
    return stmt->kind == STMT_FOR && is_long(stmt) && !is_tile(stmt);
}

// A guard around whole rows costs nothing, unless it also trims what is computed for them.
static Hint hint_of_guard(const Assumer *self, const Stmt *guard) {
    bool is_free = self->enclosing->is_for_cpu && guard->body && self->lanes.count > 0 &&
                   contains_stmt(guard->body, is_long_loop) &&
                   !contains_stmt(self->loop->body, is_production);
    return is_free ? VALUE_HINT : BRANCH_HINT;
}

static const Stmt *assume_in(const Stmt *stmt, void *data) {
    Assumer *self = data;
    Graph *graph = self->enclosing->graph;
    if (stmt->kind == STMT_IF && (stmt->branch.condition->flags & HAS_HINT)) {
        ExprList conjuncts = {0};
        split_conjunction(stmt->branch.condition, &conjuncts);
        Expr condition = bool_constant(graph, true);
        FOR_EACH (conjunct, conjuncts) {
            Expr e = rewrite(&self->rewriter, *conjunct);
            if (e->op == OP_LIKELY) e = assume(self, e, hint_of_guard(self, stmt), false);
            bool stays_likely = (*conjunct)->op == OP_LIKELY && !is_const(e);
            condition = both(condition, stays_likely ? unary(OP_LIKELY, e) : e);
        }
        const Stmt *body = stmt->body ? assume_in(stmt->body, self) : NULL;
        const Stmt *otherwise = stmt->branch.otherwise;
        return branch(condition, body, otherwise ? assume_in(otherwise, self) : NULL);
    }
    self->is_in_bounds = stmt->kind == STMT_FOR;
    stmt = rewrite_own_operands(&self->rewriter, graph, stmt);
    self->is_in_bounds = false;
    if (stmt) stmt = map_children(graph, stmt, assume_in, self);
    bool runs_once = stmt && stmt->kind == STMT_FOR && stmt->loop.min == stmt->loop.max;
    return runs_once ? substitute_stmt(stmt->body, stmt->loop.variable, stmt->loop.min) : stmt;
}

typedef struct Untrimmer {
    Rewriter rewriter;
    Expr variable;
    ExprList guards;
} Untrimmer;

// A guarded tail also trims what is computed for it, as `min(8 * x + 7, last)`.
static Expr untrim(Rewriter *rewriter, Expr e) {
    Untrimmer *self = (Untrimmer *)rewriter;
    if (e->depth < self->variable->depth) return e;
    e = rewrite_operands(rewriter, e);
    if (e->op != OP_MIN || !is_index(e->type) || e->depth != self->variable->depth) return e;
    for (int side = 0; side < 2; side++) {
        Expr is_less = at_most(e->args[side], e->args[!side]);
        FOR_EACH (guard, self->guards)
            if (*guard == is_less) return e->args[side];
    }
    return e;
}

static const Stmt *untrimmed(const Assumer *self, const Stmt *interior) {
    Untrimmer untrimmer = {
        {untrim, {.arena = scratch_arena()}}, self->loop->loop.variable, self->guards};
    bool has_producers = interior && self->guards.count && contains_stmt(interior, is_production);
    return has_producers ? rewrite_stmt(&untrimmer.rewriter, self->enclosing->graph, interior)
                         : interior;
}

// Far outside an image every lane clamps to the same place, and a scalar will do for a gather.
typedef struct Flattener {
    Rewriter rewriter;
    Assumer *assumer;
    Expr is_flat;
} Flattener;

static Expr flatten_clamp(Rewriter *rewriter, Expr e) {
    Flattener *self = (Flattener *)rewriter;
    if (!(e->flags & HAS_HINT)) return e;
    bool varies = false;
    FOR_EACH (lane, self->assumer->lanes)
        varies |= depends_on(e, *lane);
    bool is_clamp =
        (e->op == OP_MIN || e->op == OP_MAX) && is_index(e->type) && e->flags == HAS_HINT;
    Interval values =
        varies && is_clamp ? interval_of(&self->assumer->inner_loops, e) : (Interval){0};
    if (!values.min || !values.max) return rewrite_operands(rewriter, e);
    self->is_flat = both(self->is_flat, equal(values.min, values.max));
    return values.min;
}

static const Stmt *kept_small(const Stmt *stmt, void *graph) {
    if (stmt->kind != STMT_FOR) return map_children(graph, stmt, kept_small, graph);
    Stmt loop = *stmt;
    loop.loop.partition = PARTITION_NEVER;
    return map_children(graph, stmt_new(graph, loop), kept_small, graph);
}

static const Stmt *border_of(Assumer *self) {
    enum { WIDE_BORDER = 3 };
    Graph *graph = self->enclosing->graph;
    const Stmt *body = self->loop->body;
    Expr first = self->interior.interval.min;
    if (first && !self->has_long_loop &&
        typical_value(&(Map){.arena = scratch_arena()}, sub(first, self->loop->loop.min)) >=
            WIDE_BORDER) {
        Flattener flattener = {
            {flatten_clamp, {.arena = scratch_arena()}}, self, bool_constant(graph, true)};
        const Stmt *flat = rewrite_stmt(&flattener.rewriter, graph, body);
        if (!is_const(flattener.is_flat)) body = branch(flattener.is_flat, flat, body);
    }
    return rewrite_stmt(&self->remover, graph, body ? kept_small(body, graph) : NULL);
}

static const Stmt *with_range(const Stmt *loop, Expr min, Expr max, const Stmt *body) {
    Stmt copy = *loop;
    copy.loop.min = min;
    copy.loop.max = max;
    copy.body = body;
    return body ? stmt_new(min->graph, copy) : NULL;
}

// Where iterations are long, few or run side by side, each one picks its body.
static const Stmt *split_by_branch(const Stmt *loop, Solution where, const Stmt *interior,
                                   const Stmt *border) {
    Expr variable = loop->loop.variable, is_inside = where.given;
    if (where.interval.min) is_inside = both(is_inside, at_most(where.interval.min, variable));
    if (where.interval.max) is_inside = both(is_inside, at_most(variable, where.interval.max));
    return with_range(loop, loop->loop.min, loop->loop.max, branch(is_inside, interior, border));
}

static const Stmt *split_in_three(const Stmt *loop, Solution where, const Stmt *interior,
                                  const Stmt *border) {
    Graph *graph = where.given->graph;
    Expr min = loop->loop.min, max = loop->loop.max, first = min, last = max;
    if (where.interval.min) first = maximum(minimum(where.interval.min, plus(max, 1)), min);
    if (where.interval.max) last = minimum(where.interval.max, max);
    last = choose(where.given, maximum(last, plus(first, -1)), plus(first, -1));
    const Stmt *middle = with_range(loop, first, last, interior);
    if (first == min) return sequence(graph, middle, with_range(loop, plus(last, 1), max, border));

    Interval ends = between(int_like(min, 0), int_like(min, 1));
    Expr end = new_loop_variable(graph, "end", loop->loop.variable->depth - 1, ends);
    Expr is_start = equal(end, ends.min);
    const Stmt *edge = with_range(loop, choose(is_start, min, plus(last, 1)),
                                  choose(is_start, plus(first, -1), max), border);
    const Stmt *body = sequence(graph, edge, branch(is_start, middle, NULL));
    return loop_over(end, LOOP_SERIAL, PARTITION_AUTO, body);
}

static Assumer assumer_for(const Stmt *loop, const Enclosing *enclosing) {
    Assumer self = {{assume_hints, {.arena = scratch_arena()}},
                    hint_remover(),
                    loop,
                    enclosing,
                    scope_new(loop->loop.variable->depth + 1),
                    .interior = {.given = bool_constant(enclosing->graph, true)}};
    survey(loop->body, &self);
    return self;
}

// NULL if the loop is better split between its vectors.
static const Stmt *partition_points(const Stmt *loop, const Enclosing *enclosing) {
    Points points;
    if (!enclosing->is_for_cpu || enclosing->lanes.count || !is_long(loop) ||
        !as_points(loop, &points))
        return NULL;
    Assumer self = assumer_for(points.loop, enclosing);
    const Stmt *interior = assume_in(points.loop->body, &self);
    if (!self.pays || !interior || !has_thin_border(&points, self.interior)) return NULL;
    const Stmt *border = rewrite_stmt(&self.remover, enclosing->graph, points.loop->body);
    return branch(at_most(loop->loop.min, loop->loop.max),
                  split_off_slivers(&points, self.interior, interior, border), NULL);
}

static const Stmt *partition(const Stmt *stmt, void *data) {
    const Enclosing *enclosing = data;
    Graph *graph = enclosing->graph;
    if (stmt->kind != STMT_FOR) return map_children(graph, stmt, partition, data);
    bool may_split = stmt->loop.partition != PARTITION_NEVER && can_be_split(stmt->loop.kind);
    Enclosing inner = *enclosing;
    if (may_split && is_long(stmt))
        inner = (Enclosing){graph, stmt->loop.variable, enclosing, inner.lanes, inner.is_for_cpu};
    if (stmt->loop.kind == LOOP_VECTORIZED) {
        inner.lanes = (ExprList){0};
        FOR_EACH (lane, enclosing->lanes)
            PUSH(scratch_arena(), inner.lanes, *lane);
        PUSH(scratch_arena(), inner.lanes, stmt->loop.variable);
    }
    stmt = map_children(graph, stmt, partition, &inner);
    if (!stmt || !may_split) return stmt;

    const Stmt *by_points = partition_points(stmt, enclosing);
    if (by_points) return by_points;
    Assumer self = assumer_for(stmt, enclosing);
    const Stmt *interior = assume_in(stmt->body, &self);
    if (!self.pays) return stmt;
    interior = untrimmed(&self, interior);
    const Stmt *border = border_of(&self);
    self.has_long_loop = false;
    if (interior) survey(interior, &self);
    bool by_branch = self.has_long_loop || is_threaded(stmt->loop.kind) || is_tile(stmt);
    return (by_branch ? split_by_branch : split_in_three)(stmt, self.interior, interior, border);
}

const Stmt *partition_loops(Program *program, const Target *target, const Stmt *body) {
    (void)target;
    return partition(body, &(Enclosing){program->graph, .is_for_cpu = !program->offload});
}
