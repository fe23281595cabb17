// Emitting statements from the loop tree, with coordinates flattened into offsets.
//
// Nests that are computed with each other are emitted together: a loop that they share covers the
// ranges of all, and each takes part only in its own.

#include "arith/build.h"
#include "arith/solve.h"
#include "base/stack.h"
#include "lower/definitions/translate.h"
#include "lower/gpu/gpu.h"
#include "lower/gpu/textures.h"
#include "lower/messages.h"
#include "lower/passes.h"
#include "lower/placement/fusion.h"
#include "lower/requests/requests.h"

// A nest whose loops, from `level` inward, are being emitted.
typedef struct Member {
    Nest *nest;
    Level *level;
    Expr is_active;
} Member;

typedef VECTOR(Member) MemberList;

static const Stmt *emit_nests(Lowering *lw, NestList nests);
static const Stmt *emit_loops(Lowering *lw, MemberList members, int position);

// Stores.

typedef struct Flattener {
    Rewriter rewriter;
    Lowering *lw;
    const Nest *nest;
} Flattener;

Expr offset_in(const Plane *plane, int rank, const Expr *coordinates) {
    Expr offset = plane->origin ? plane->origin : index_constant(plane->memory->graph, 0);
    for (int d = 0; d < rank; d++) {
        const Axis *axis = &plane->axes[d];
        Expr place =
            axis->fold ? modulo(coordinates[d], axis->fold) : sub(coordinates[d], axis->min);
        offset = add(offset, binary(OP_SCALE, place, axis->stride));
    }
    return offset;
}

static Expr flatten(Rewriter *rewriter, Expr e) {
    const Flattener *self = (Flattener *)rewriter;
    Expr from_image = flatten_texture_read(self->lw, self->nest, rewriter, e);
    if (from_image) return from_image;
    if (e->op != OP_ELEMENT) return rewrite_operands(rewriter, e);
    Array *array = array_read_by(self->lw, e);
    const Plane *plane = &storage_at(self->nest->innermost, array)->planes.items[slot_read_by(e)];
    Expr coordinates[MAX_DIMENSIONS];
    for (int d = 0; d < array->rank; d++)
        coordinates[d] = rewrite(rewriter, e->args[1 + d]);
    // An empty image has no element to clamp a coordinate to.
    Expr mask = NULL;
    for (int d = 0; !array->func && d < array->rank && is_always_clamped(self->lw, array); d++)
        mask = both(mask ? mask : bool_constant(e->graph, true),
                    less(int_like(coordinates[d], 0), plane->axes[d].extent));
    return load(e->type, plane->memory, offset_in(plane, array->rank, coordinates), mask);
}

static Flattener new_flattener(Lowering *lw, const Nest *nest, int choice) {
    const Definition *definition = nest->definition;
    Flattener self = {{flatten, {.arena = scratch_arena()}}, lw, nest};
    for (int i = 0; i < definition->variables.count; i++)
        if (definition->variables.items[i])
            map_put(&self.rewriter.done, KEY(definition->variables.items[i]),
                    nest->innermost->box[i].min);
    if (definition->choice)
        map_put(&self.rewriter.done, KEY(definition->choice), int_like(definition->choice, choice));
    return self;
}

static void add_writes(Flattener *self, Stmt *store) {
    const Nest *nest = self->nest;
    const Definition *definition = nest->definition;
    for (int slot = 0; slot < definition->values.count; slot++) {
        Expr element = element_at(definition->array, slot, definition->coordinates.items);
        if (definition->values.items[slot] == element && !definition->choice &&
            !(element->flags & HAS_EFFECT))
            continue;
        Expr old = rewrite(&self->rewriter, element);
        Expr value = rewrite(&self->rewriter, definition->values.items[slot]);
        if (!is_value(nest->is_new, 1)) value = choose(nest->is_new, unary(OP_LIKELY, value), old);
        value = texture_write(self->lw, nest, &self->rewriter, element, value);
        PUSH(self->lw->arena, store->store.writes,
             (Write){old->args[0], old->args[1], value, NULL});
    }
}

static const Stmt *emit_store(Lowering *lw, const Nest *nest) {
    const Definition *definition = nest->definition;
    Stmt store = {STMT_STORE, .store.is_atomic = nest->schedule->is_atomic && definition->domain};
    if (store.store.is_atomic && definition->choice)
        fail(ERROR_SCHEDULE, "%s scatters or gathers, so it cannot be atomic.",
             describe_array(lw, definition->array));
    Flattener self = {0};
    const Stmt *stmt = NULL;
    for (int choice = 0; choice < definition->choices; choice++) {
        self = new_flattener(lw, nest, choice);
        add_writes(&self, &store);
        if (lw->is_traced)
            stmt = sequence(lw->graph, stmt, trace_store(lw, definition, &self.rewriter));
    }
    if (store.store.writes.count) stmt = sequence(lw->graph, stmt, stmt_new(lw->graph, store));
    for (int i = definition->conditions.count - 1; i >= 0; i--) {
        Expr condition = definition->conditions.items[i];
        if (condition->flags & (READS_MEMORY | HAS_EFFECT))
            stmt = sequence(lw->graph, trace_loads(lw, condition, &self.rewriter),
                            branch(rewrite(&self.rewriter, condition), stmt, NULL));
    }
    return stmt;
}

// Steps.

void emit_lifetimes(Lowering *lw, StmtList *list, const Level *level, int step, StmtKind kind,
                    Expr is_active) {
    static const Placement placements[] = {PLACE_ANYWHERE, PLACE_ON_HEAP,  PLACE_ON_STACK,
                                           PLACE_ON_STACK, PLACE_IN_GROUP, PLACE_ANYWHERE};
    const StorageList *storages = &level->lifetimes[step].starting;
    if (kind == STMT_FREE) storages = &level->lifetimes[step].ending;
    FOR_EACH (storage, *storages) {
        Expr count = (*storage)->count;
        if (!is_const(count)) count = choose(is_active, count, int_like(count, 0));
        Placement placement = placements[(*storage)->array->func->memory_type];
        FOR_EACH (plane, (*storage)->planes)
            append_stmt(lw->graph, list, lifetime(kind, plane->memory, count, placement));
        if ((*storage)->is_recalled)
            append_stmt(lw->graph, list, emit_recall(lw, *storage, kind, is_active));
    }
}

const Stmt *emit_step(Lowering *lw, const Level *level, int step, Expr is_active) {
    NestList nests = level->steps.items[step];
    const Stmt *body = profile_nests(lw, nests, emit_nests(lw, nests));
    Stmt produce = {STMT_PRODUCE, body, .produced = nests.items[0]->definition->array->name};
    body = trace_step(lw, nests, body ? stmt_new(lw->graph, produce) : NULL);
    if (lw->snapshot->calls_out) body = sequence(lw->graph, body, emit_dumps(lw, nests));
    return branch(is_active, level->memoizes ? unless_recalled(lw, nests, body) : body, NULL);
}

static const Stmt *emit_steps(Lowering *lw, Level *level, bool is_ahead, Expr is_active) {
    StmtList list = {0};
    append_stmt(lw->graph, &list, branch(is_active, block_of(lw->graph, level->assertions), NULL));
    if (level->concurrency)
        append_stmt(lw->graph, &list, emit_concurrent_steps(lw, level, is_ahead, is_active));
    for (int step = 0; !level->concurrency && step < level->steps.count; step++) {
        emit_lifetimes(lw, &list, level, step, STMT_ALLOCATE, is_active);
        append_stmt(lw->graph, &list, emit_step(lw, level, step, is_active));
        emit_lifetimes(lw, &list, level, step, STMT_FREE, is_active);
    }
    return block_of(lw->graph, list);
}

// Loops.

// In the iterations that only fill windows, the level's own nest does nothing.
static const Stmt *after_warm_up(const Level *level, const Stmt *stmt) {
    if (!level->warm_up) return stmt;
    stmt = substitute_stmt(stmt, level->variable, level->warm_up);
    return branch(at_most(level->range.min, level->warm_up), stmt, NULL);
}

static const Stmt *with_warm_up(const Level *level, const Stmt *stmt) {
    if (!level->warm_up) return stmt;
    return substitute_stmt(stmt, level->variable, maximum(level->warm_up, level->range.min));
}

// One iteration of each member's level: what it computes first, then its inner loops or its store.
static const Stmt *emit_iteration(Lowering *lw, MemberList members, int position) {
    const Level *first = members.items[0].level;
    StmtList list = {0}, frees = {0};
    FOR_EACH (member, members) {
        Level *level = member->level;
        Expr is_active = member->is_active;
        if (level->guests.count > 0)
            FOR_EACH (other, members)
                is_active = either(is_active, other->is_active);
        append_stmt(lw->graph, &list, emit_steps(lw, level, false, is_active));
        emit_lifetimes(lw, &list, level, level->steps.count, STMT_ALLOCATE, is_active);
        append_stmt(lw->graph, &list, emit_prefetches(lw, level));
        emit_lifetimes(lw, &frees, level, level->steps.count, STMT_FREE, is_active);
        member->level = level->inner;
    }
    append_stmt(lw->graph, &list, after_warm_up(first, emit_loops(lw, members, position + 1)));
    const Stmt *stmt = sequence(lw->graph, block_of(lw->graph, list), block_of(lw->graph, frees));
    for (int i = 0; lw->is_traced && i < members.count; i++) {
        const Member *member = &members.items[i];
        const Level *level = member->level ? member->level->outer : member->nest->innermost;
        stmt = trace_iteration(lw, level, member->is_active, stmt);
    }
    return with_warm_up(first, stmt);
}

static const Stmt *new_loop(const Level *level, Expr variable, Interval range, const Stmt *body) {
    if (!body) return NULL;
    const Loop *loop = level->loop;
    bool is_reduction = level->nest->schedule->variables.items[loop->variable].is_reduction;
    return stmt_new(variable->graph,
                    (Stmt){STMT_FOR, body,
                           .loop = {variable, range.min, range.max, loop->kind, loop->partition,
                                    is_reduction, false, loop->groups}});
}

// A guard that holds for one run of iterations becomes the loop's bounds.
static bool trim(const Lowering *lw, const Level *level, Expr guard, Interval *range) {
    LoopKind kind = level->loop->kind;
    Rewriter remover = hint_remover();
    Solution solution;
    if (!iterates(level) || kind == LOOP_VECTORIZED || kind == LOOP_UNROLLED || is_gpu_loop(kind) ||
        !solve(rewrite(&remover, guard), level->variable, width_of_bounds(lw->program),
               &solution) ||
        !solution.is_exact || !is_value(solution.given, 1))
        return false;
    if (solution.interval.min) range->min = maximum(range->min, solution.interval.min);
    if (solution.interval.max) range->max = minimum(range->max, solution.interval.max);
    return true;
}

static const Stmt *emit_own_loop(Lowering *lw, Member member, int position) {
    Level *level = member.level;
    if (is_left_to_extern(member.nest, level))
        return branch(member.is_active, emit_extern(lw, member.nest, level), NULL);
    if (!level) return branch(member.is_active, emit_store(lw, member.nest), NULL);
    Expr variable = level->warm_up ? level->warm_up : level->variable;
    Interval range =
        level->warm_up ? between(variable->symbol->min, level->range.max) : level->range;
    Member inner = {member.nest, level, bool_constant(lw->graph, true)};
    const Stmt *body = emit_iteration(lw, (MemberList){&inner, 1, 1}, position);
    const Stmt *ahead = runs_ahead(level)
                            ? with_warm_up(level, emit_steps(lw, level, true, inner.is_active))
                            : NULL;
    FOR_EACH (guard, level->guards) {
        if (trim(lw, level, *guard, &range)) continue;
        body = branch(unary(OP_LIKELY, *guard), body, NULL);
        ahead = branch(unary(OP_LIKELY, *guard), ahead, NULL);
    }
    if (iterates(level))
        body = profile_loop(lw, level,
                            overlap(level, new_loop(level, variable, range, body),
                                    new_loop(level, variable, range, ahead)));
    return branch(member.is_active, mark_kernel(lw, level, body), NULL);
}

static const Stmt *emit_shared_loop(Lowering *lw, MemberList members, int position) {
    const Level *first = members.items[0].level;
    FOR_EACH (member, members) {
        Expr takes_part = bool_constant(lw->graph, true);
        FOR_EACH (guard, member->level->guards)
            takes_part = both(takes_part, *guard);
        if (!is_value(takes_part, 1))
            member->is_active = both(member->is_active, unary(OP_LIKELY, takes_part));
    }
    const Stmt *body = emit_iteration(lw, members, position);
    if (iterates(first))
        body = profile_loop(lw, first, new_loop(first, first->variable, first->range, body));
    return mark_kernel(lw, first, body);
}

// `position` counts each member's loops from the outermost.
static const Stmt *emit_loops(Lowering *lw, MemberList members, int position) {
    take_step();
    StmtList list = {0};
    FOR_EACH (owner, members) {
        MemberList sharing = {0};
        FOR_EACH (member, members)
            if (owner_of_loop(member->nest, position) == owner_of_loop(owner->nest, position))
                PUSH(scratch_arena(), sharing, *member);
        if (sharing.items[0].nest != owner->nest) continue;
        if (sharing.count == 1) append_stmt(lw->graph, &list, emit_own_loop(lw, *owner, position));
        if (sharing.count > 1)
            append_stmt(lw->graph, &list, emit_shared_loop(lw, sharing, position));
    }
    return block_of(lw->graph, list);
}

// Specializations.

// Only the first of the members may be specialized.
static const Stmt *emit_specialized(Lowering *lw, MemberList members, Nest *nest) {
    members.items[0].nest = nest;
    members.items[0].level = nest->outermost;
    const Stmt *stmt = emit_loops(lw, members, 0);
    for (int i = nest->alternatives.count - 1; i >= 0; i--) {
        const Alternative *special = &nest->alternatives.items[i];
        const Stmt *body =
            special->nest
                ? emit_specialized(lw, members, special->nest)
                : assertion(lw, because(FAULT_NO_SPECIALIZATION,
                                        new_check(lw, bool_constant(lw->graph, false), ERROR_PARAM,
                                                  "No specialization of %s applies: %s",
                                                  describe_array(lw, nest->definition->array),
                                                  special->failure)));
        stmt = branch(special->condition, stmt_given_that(special->condition, body),
                      stmt_given_that(invert(special->condition), stmt));
    }
    return stmt;
}

static const Stmt *emit_nests(Lowering *lw, NestList nests) {
    // What they all need is tested once, outside their loops.
    Expr always = bool_constant(lw->graph, true), common = nests.items[0]->production->is_needed;
    FOR_EACH (nest, nests)
        if ((*nest)->production->is_needed != common) common = always;
    MemberList members = {0};
    FOR_EACH (nest, nests) {
        Expr is_needed = (*nest)->production->is_needed;
        PUSH(scratch_arena(), members,
             (Member){*nest, (*nest)->outermost, is_needed == common ? always : is_needed});
    }
    return branch(common, emit_specialized(lw, members, nests.items[0]), NULL);
}

const Stmt *emit_statements(Lowering *lw) {
    Rewriter remover = promise_remover();
    const Stmt *body = emit_steps(lw, lw->root, false, bool_constant(lw->graph, true));
    if (lw->memoizing) body = with_fingerprints(lw, body);
    return rewrite_stmt(&remover, lw->graph, trace_pipeline(lw, body));
}
