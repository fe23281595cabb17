// Profiling: telling runtime/profile.h which Func a thread is in, if the target asks for it.
//
//   produce f: ...   becomes   enter(f, points, distinct points, bytes); produce f: ...; leave()
//
// What is computed inside a vector's lanes, or on a device, counts as part of the Func around it.

#include "runtime/profile.h"

#include "arith/build.h"
#include "lower/passes.h"

static bool is_profiled(const Lowering *lw, const Level *level) {
    if (!target_has(lw->options->target, FEATURE_PROFILE)) return false;
    for (; level->nest; level = level->outer) {
        LoopKind kind = level->loop->kind;
        if (kind != LOOP_SERIAL && kind != LOOP_PARALLEL && kind != LOOP_UNROLLED) return false;
    }
    return true;
}

static const Stmt *entry(Lowering *lw, int func, Expr points, Expr distinct, Expr bytes) {
    Expr slots[] = {index_constant(lw->graph, func), points, distinct, bytes};
    ExprList arguments = {slots, COUNT_OF(slots), COUNT_OF(slots)};
    return service_call(lw->graph, "hlc_profile_enter", arguments, (ExprList){0});
}

static const Stmt *then_leave(Lowering *lw, const Stmt *entered, const Stmt *body) {
    const Stmt *leave = service_call(lw->graph, "hlc_profile_leave", (ExprList){0}, (ExprList){0});
    return sequence(lw->graph, entered, sequence(lw->graph, body, leave));
}

static const Stmt *within(Lowering *lw, int func, const Stmt *body) {
    Expr zero = index_constant(lw->graph, 0);
    return then_leave(lw, entry(lw, func, zero, zero, zero), body);
}

static Expr points_in(Lowering *lw, const Interval *box, int rank) {
    Expr zero = index_constant(lw->graph, 0), points = plus(zero, 1);
    for (int d = 0; d < rank; d++)
        points = mul(points, maximum(interval_extent(box[d]), zero));
    return points;
}

// Of the box around all that is computed of the array, in whichever places.
static Expr distinct_points(Lowering *lw, const Array *array) {
    Box box = NEW_ARRAY(lw->arena, Interval, array->rank);
    FOR_EACH (nest, lw->nests) {
        const Production *production = (*nest)->production;
        for (int d = 0; production->array == array && d < array->rank; d++) {
            Interval ever = widen_to(production->region[d], production->level, lw->root);
            box[d] = box[d].min ? interval_union(box[d], ever) : ever;
        }
    }
    return points_in(lw, box, array->rank);
}

static Expr bytes_of(Lowering *lw, const Storage *storage) {
    Expr bytes = index_constant(lw->graph, 0);
    FOR_EACH (plane, storage->planes)
        if (!plane->parameter)
            bytes = add(bytes, times(storage->count, type_bytes(plane->memory->symbol->element)));
    return bytes;
}

// Nests that are computed with each other are each counted, and their time goes to the first.
const Stmt *profile_nests(Lowering *lw, NestList nests, const Stmt *body) {
    if (!body || !is_profiled(lw, nests.items[0]->production->level)) return body;
    FOR_EACH (nest, nests) {
        const Production *production = (*nest)->production;
        const Array *array = production->array;
        Expr zero = index_constant(lw->graph, 0), points = zero;
        if (*nest == production->stages.items[0])
            points =
                choose(production->is_needed, points_in(lw, production->region, array->rank), zero);
        const Stmt *entered = entry(lw, array->func->number, points, distinct_points(lw, array),
                                    bytes_of(lw, production->storage));
        body = then_leave(lw, entered, body);
    }
    return body;
}

// Each iteration says what its thread is doing, and between them the caller is only waiting.
const Stmt *profile_loop(Lowering *lw, const Level *level, const Stmt *loop) {
    if (!loop || level->loop->kind != LOOP_PARALLEL || !is_profiled(lw, level)) return loop;
    Stmt marked = *loop;
    marked.body = within(lw, level->nest->definition->array->func->number, loop->body);
    return within(lw, HLC_NO_FUNC, stmt_new(lw->graph, marked));
}
