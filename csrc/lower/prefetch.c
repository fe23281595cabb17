// Prefetching: asking for the cache lines that a later iteration of a loop will read.
//
// A prefetch cannot fault, so one that goes past the end of a buffer needs no clamp or guard.

#include <string.h>

#include "arith/build.h"
#include "base/text.h"
#include "lower/definitions/translate.h"
#include "lower/messages.h"
#include "lower/passes.h"

typedef struct Reads {
    Lowering *lw;
    const Level *level;
    const Array *array;
    const Storage *storage; // An inlined Func with updates has one for each nest that reads it.
    Box box;
} Reads;

static void add_reads(Nest *nest, void *data) {
    Reads *reads = data;
    FOR_EACH (access, nest->definition->reads)
        if (access->array == reads->array &&
            storage_at(nest->innermost, access->array) == reads->storage)
            reads->box = add_touched(reads->lw, reads->box, nest, access, reads->level);
}

// The dimension whose elements are closest together.
static int densest_dimension(const Plane *plane, int rank) {
    for (int d = 0; d < rank; d++)
        if (is_value(plane->axes[d].stride, 1)) return d;
    return 0;
}

static const Stmt *fetch_box(Lowering *lw, const Level *level, const Plane *plane, int rank,
                             Box box) {
    int dense = densest_dimension(plane, rank);
    int64_t per_line = CACHE_LINE_BYTES / type_bytes(plane->memory->symbol->element);
    Expr variables[MAX_DIMENSIONS] = {0}, coordinates[MAX_DIMENSIONS] = {0};
    for (int d = 0; d < rank; d++) {
        Expr last =
            divide(sub(box[d].max, box[d].min), int_like(box[d].min, d == dense ? per_line : 1));
        int depth = level->depth + DEPTH_STEP * (d == dense ? rank + 1 : rank - d);
        variables[d] =
            new_loop_variable(lw->graph, "prefetch", depth, between(int_like(last, 0), last));
        coordinates[d] = add(box[d].min, times(variables[d], d == dense ? per_line : 1));
    }
    const Stmt *stmt = stmt_new(
        lw->graph,
        (Stmt){STMT_PREFETCH, .prefetch = {plane->memory, offset_in(plane, rank, coordinates)}});
    for (int i = 0; i < rank; i++) {
        Expr variable = variables[i == 0 ? dense : i <= dense ? i - 1 : i];
        stmt = loop_over(variable, LOOP_SERIAL, PARTITION_NEVER, stmt);
    }
    return stmt;
}

static const Array *array_to_fetch(Lowering *lw, const Prefetch *prefetch) {
    int index = prefetch->func ? prefetch->func->object.index : prefetch->image->object.index;
    if (index < 0 || (!prefetch->func && index >= lw->snapshot->input_count)) return NULL;
    return prefetch->func ? &lw->funcs[index] : &lw->images[index];
}

static const Stmt *emit_prefetch(Lowering *lw, Level *level, const Prefetch *prefetch) {
    const Level *from = level;
    while (from->nest == level->nest && strcmp(from->name, prefetch->from) != 0)
        from = from->outer;
    const Array *array = array_to_fetch(lw, prefetch);
    const Storage *storage = array ? storage_at(level->outer, array) : NULL;
    Reads reads = {lw, level, array, storage, NULL};
    if (storage) visit_nests_within(level, add_reads, &reads);
    const char *subject = describe_array(lw, level->nest->production->array);
    const char *fetched = prefetch->func ? prefetch->func->name : prefetch->image->name;
    if (from->nest != level->nest)
        fail(ERROR_SCHEDULE,
             "%s cannot prefetch %s at %s from %s. The second loop must be the first, or one "
             "around it.",
             subject, fetched, prefetch->at, prefetch->from);
    if (!reads.box) {
        WARN(lw,
             "%s has nothing to prefetch at %s: %s must be read "
             "inside that loop, and computed outside it.",
             subject, prefetch->at, fetched);
        return NULL;
    }
    if (!iterates(from)) return NULL;

    Expr later = add(from->variable, translate_index(lw, prefetch->offset));
    Rewriter remover = hint_remover();
    for (Interval *range = reads.box; range < reads.box + reads.array->rank; range++)
        *range = between(substitute(rewrite(&remover, range->min), from->variable, later),
                         substitute(rewrite(&remover, range->max), from->variable, later));
    const Stmt *stmt = NULL;
    FOR_EACH (plane, storage->planes)
        stmt = sequence(lw->graph, stmt, fetch_box(lw, level, plane, reads.array->rank, reads.box));
    return stmt;
}

const Stmt *emit_prefetches(Lowering *lw, Level *level) {
    const Stmt *stmt = NULL;
    FOR_EACH (prefetch, level->nest->schedule->prefetches)
        if (strcmp(prefetch->at, level->name) == 0)
            stmt = sequence(lw->graph, stmt, emit_prefetch(lw, level, prefetch));
    return stmt;
}
