// Choosing which Funcs are stored.
//
// Funcs are taken from consumers to producers, so the stages that read one are known, with
// everything between already inlined. The Func's definition is substituted into those stages, on
// trial, and what that adds to them is compared with computing, storing and loading it. Sharing
// between uses, and selects that an unrolled channel decides, are so counted as they will be
// compiled.
#include <stdlib.h>

#include "arith/build.h"
#include "arith/linear.h"
#include "autosched/costs.h"
#include "base/stack.h"
#include "lower/definitions/translate.h"
#include "lower/passes.h"

// In nodes of code. Past this, only a Func that could never be stored is inlined.
enum { LARGEST_BODY = 4000 };

// A table of short elements is read lane by lane, at indices that must each be taken out of a
// vector, unless they are in memory.
static void note_lookup(Planner *planner, const Use *use) {
    if (planner->is_gpu || use->element->type.bits >= 32 || use->reader->lanes == NONE) return;
    for (int d = 1; d < use->element->count; d++) {
        Expr index = index_in_memory(use->element->args[d]);
        if (index && slope_of(&use->reader->meter->lanes, index) != 0)
            source_read_by(planner, index)->lookups += use->reader->meter->blocks;
    }
}

static void keep(Planner *planner, Trial *trial) {
    trial->is_kept = true;
    planner->work += trial->work;
    FOR_EACH (growth, trial->growth)
        growth->meter->bulk += growth->bulk;
    FOR_EACH (use, trial->uses) {
        note_lookup(planner, use);
        Source *source = source_read_by(planner, use->element);
        if (source != use->reader->source) PUSH(planner->arena, source->uses, *use);
    }
}

// Lowering inlines before it unrolls. `f[x / 2]` and `f[(x + 1) / 2]` are then two copies of f,
// even if x will only ever be 0.
static void note_calls(Planner *planner, ExprList nodes, Rewriter *caller) {
    FOR_EACH (node, nodes) {
        if ((*node)->op != OP_ELEMENT) continue;
        Expr call = rewrite(caller, *node);
        if (call->op != OP_ELEMENT || map_get(&planner->calls, KEY(call))) continue;
        map_put(&planner->calls, KEY(call), call);
        PUSH(planner->arena, source_read_by(planner, call)->calls, call);
    }
}

static Substitution called_as(const Definition *definition, Expr element) {
    Substitution substitution = substitution_new();
    for (int d = 0; d < definition->array->rank; d++)
        substitution_add(&substitution, definition->variables.items[d], element->args[1 + d]);
    return substitution;
}

static void pass_calls_on(Planner *planner, const Source *source) {
    if (source->calls.count == 0) return;
    const Definition *definition = source->array->definitions.items[0];
    ExprList nodes = nodes_of(definition);
    FOR_EACH (call, source->calls) {
        Substitution caller = called_as(definition, *call);
        note_calls(planner, nodes, &caller.rewriter);
    }
}

void find_region(Planner *planner, Source *source) {
    const Sweep *reader = NULL;
    Scope scope, utmost;
    FOR_EACH (use, source->uses) {
        if (use->reader != reader) {
            reader = use->reader;
            scope = scope_over(planner, reader->definition, reader->whole);
            utmost = utmost_scope(planner, reader);
        }
        Span box[MAX_DIMENSIONS];
        for (int d = 0; d < source->rank; d++) {
            box[d] = span_of(planner, &scope, use->element->args[1 + d]);
            widen_utmost(source, &utmost, d, use->element->args[1 + d]);
        }
        widen_box(planner->arena, &source->region, box, source->rank);
    }
}

// Whether the two are one variable of the reader, in copies of its body.
static bool are_copies(const Sweep *reader, Expr first, Expr other) {
    int64_t start, offset;
    Expr base = without_constant(first, &start);
    if (base != without_constant(other, &offset)) return false;
    for (int v = 0; v < reader->count; v++)
        if (base == first_of_copies(reader, v, reader->block[v]))
            return llabs(offset - start) < reader->block[v];
    return false;
}

bool is_read_pointwise(const Source *source) {
    if (source->uses.count == 0 || source->buffer || source->is_pinned) return false;
    const Use *first = source->uses.items;
    for (int v = 0; v < first->reader->count; v++)
        if (!is_short_variable(first->reader, v) &&
            !depends_on(first->element, first->reader->definition->variables.items[v]))
            return false;
    FOR_EACH (use, source->uses) {
        if (use->reader != first->reader || use->reader->ordered) return false;
        for (int d = 1; d <= source->rank; d++)
            if (!is_const(use->element->args[d]) &&
                !are_copies(use->reader, first->element->args[d], use->element->args[d]))
                return false;
    }
    return true;
}

// A Func that shrinks its producer is the smaller of the two to keep in a GPU's memory, and if it
// is inlined then the larger will have to be.
static double spared_by_storing(const Planner *planner, const Source *source) {
    const Definition *definition = source->array->definitions.items[0];
    bool is_shared = false;
    FOR_EACH (use, source->uses)
        is_shared |= use->reader != source->uses.items[0].reader;
    double most = 1;
    FOR_EACH (access, definition->reads) {
        if (!is_shared || access->array->definitions.count != 1 ||
            access->array->rank < source->rank)
            continue;
        double ratio = 1;
        for (int v = 0; v < source->rank; v++) {
            Tracker tracker = tracker_new(planner->arena, definition->variables.items[v], true);
            for (int d = 0; d < access->array->rank; d++)
                ratio *= fmax(fabs(slope_of(&tracker, access->coordinates[d].items[0])), 1);
        }
        most = fmax(most, fmin(ratio, 4));
    }
    return 2 * (most - 1) * trip_cost(planner, source);
}

static double storing_cost(const Planner *planner, const Source *source, double computing) {
    double points = volume_of(source->region, source->rank), bytes = points * source->bytes;
    double in_cache = traffic_rate(planner, fmin(bytes, 2.0 * planner->machine->l1));
    double extra = points * STORING + 2 * bytes * in_cache - source->lookups * EXTRACTING;
    if (planner->is_gpu)
        extra = points * (GPU_STORING + source->bytes / 2.0) - spared_by_storing(planner, source);
    extra += code_cost(planner, STAGE_NODES + source->array->definitions.items[0]->size);
    return (computing + extra) / knob(planner, source, KNOB_STORING) /
           exp2(planner->strategy.storing);
}

// Coordinates that follow from data may have no bounds, or vast ones.
static bool could_be_stored(const Source *source) {
    enum { LONGEST = 1 << 30 };
    for (int d = 0; d < source->rank; d++)
        if (extent_of(source->region[d]) >= LONGEST) return false;
    return !source->must_be_inlined && bytes_in(source, source->region) < 64.0 * LONGEST;
}

// Gives up, returning NULL, once it has cost more than `limit` or made a reader too large.
static Trial *try_inlining(Planner *planner, const Source *source, double limit, double *cost) {
    const Definition *definition = source->array->definitions.items[0];
    Trial *trial = NEW(planner->arena, Trial);
    int largest = could_be_stored(source) ? LARGEST_BODY : INT32_MAX, start = 0;
    *cost = 0;
    if (source->calls.count > source->uses.count &&
        source->calls.count > largest / greater(definition->size, 1))
        return NULL;
    FOR_EACH (use, source->uses) {
        Meter *meter = use->reader->meter;
        if (use == source->uses.items || use[-1].reader != use->reader) start = trial->bulk;
        Substitution substitution = called_as(definition, use->element);
        Expr value = definition->values.items[slot_read_by(use->element)];
        double before = trial->cost;
        int bulk_before = trial->bulk;
        measure(meter, trial, rewrite(&substitution.rewriter, value));
        trial->work += (trial->cost - before - use->cost) * meter->blocks;
        *cost += (trial->cost - before) * meter->blocks;
        *cost += code_cost(planner, trial->bulk - bulk_before);
        // What is put in once costs no more to compile here than anywhere else.
        bool is_repeated = trial->bulk - start > 2 * definition->size + STAGE_NODES / 4;
        if (*cost > limit || (is_repeated && meter->bulk + trial->bulk - start > largest))
            return NULL;
        PUSH(planner->arena, trial->growth, (Growth){meter, trial->bulk - bulk_before});
    }
    return trial;
}

// Whether it is compared with constants, as `mux` does, in this definition or in one that is given
// it.
static bool is_chosen_by(Planner *planner, const Definition *definition, int v, int depth) {
    Expr variable = definition->variables.items[v];
    ExprList nodes = nodes_of(definition);
    FOR_EACH (node, nodes) {
        Expr e = *node;
        if (e->op == OP_EQ && is_const(e->args[1]) && depends_on(e->args[0], variable) &&
            !(e->flags & READS_MEMORY))
            return true;
        const Array *array =
            e->op == OP_ELEMENT && depth > 0 ? source_read_by(planner, e)->array : NULL;
        for (int d = 0; array && array->definitions.count == 1 && d < array->rank; d++)
            if (e->args[1 + d] == variable &&
                is_chosen_by(planner, array->definitions.items[0], d, depth - 1))
                return true;
    }
    return false;
}

static int find_planes(Planner *planner, const Sweep *sweep) {
    enum { FURTHEST_PRODUCER = 2 };
    for (int v = 0; v < sweep->source->rank && sweep->channels == NONE && !sweep->ordered; v++) {
        double extent = extent_of(sweep->whole[v]);
        if (has_bit(sweep->parallel, v) && v != sweep->lanes && extent > CHANNELS &&
            extent <= MOST_PLANES && is_chosen_by(planner, sweep->definition, v, FURTHEST_PRODUCER))
            return v;
    }
    return NONE;
}

// Short dimensions are taken to be unrolled. bodies.c undoes that where it gains nothing.
static void open_sweep(Planner *planner, Sweep *sweep) {
    int *copies = sweep->block, total = 1;
    sweep->planes = planner->strategy.unrolls ? find_planes(planner, sweep) : NONE;
    for (int v = 0; v < sweep->count; v++) {
        double extent = extent_of(sweep->whole[v]);
        bool is_short =
            has_bit(sweep->parallel, v) && !is_vectorized(sweep, v) && extent <= CHANNELS;
        copies[v] = is_short && total * extent <= MOST_COPIES ? (int)extent : 1;
        if (v == sweep->planes) copies[v] = (int)extent;
        total *= copies[v];
    }
    // So are a work-item's lanes and rows, which share their registers.
    for (int v = 0, left = 2; planner->is_gpu && !sweep->ordered && v < sweep->count && left > 0;
         v++)
        if (has_bit(sweep->parallel, v) && extent_of(sweep->whole[v]) > 16 * CHANNELS) {
            copies[v] = total > 1 ? 2 : 4;
            left--;
        }
    Substitution none = substitution_new();
    if (total > 1) note_calls(planner, nodes_of(sweep->definition), &none.rewriter);
    sweep->meter = meter_new(planner, sweep, sweep->lanes);
    Trial *body = measure_body(sweep->meter, copies);
    body->work = body->cost * sweep->meter->blocks;
    sweep->meter->bulk = body->bulk;
    keep(planner, body);
}

static void store(Planner *planner, Source *source, Storing storing) {
    source->is_stored = true;
    source->keeps_loops |=
        !source->buffer && !source->is_pinned && source->sweeps.count > 1 && !may_be_boxed(source);
    source->is_pointwise = is_read_pointwise(source);
    lay_out(planner, source, storing);
    FOR_EACH (sweep, source->sweeps)
        open_sweep(planner, *sweep);
}

// Returns NULL if it is better stored, and then notes by how much.
static Trial *inline_if_cheaper(Planner *planner, Source *source, double computing) {
    enum { LARGEST_TRANSPOSED = 12 };
    double storing = storing_cost(planner, source, computing), cost;
    double at_worst = 4 * volume_of(source->region, source->rank) * source->bytes *
                      traffic_rate(planner, INFINITY);
    Trial *trial = try_inlining(planner, source, storing + at_worst, &cost);
    // A square's worth of copies would not fit in the registers.
    if (!trial || (source->uses.items[0].reader->source->role == ROLE_TRANSPOSE &&
                   trial->size > LARGEST_TRANSPOSED * source->uses.count))
        return NULL;
    source->advantage = cost - storing;
    // A work-item with a body this large would have fewer points to share the taps among.
    if (planner->is_gpu && trial->size > LARGEST_BODY / 4 && !is_read_pointwise(source) &&
        trial->size > 8 * source->uses.count) {
        source->advantage += cost;
        return NULL;
    }
    return cost <= storing ? trial : NULL;
}

static bool calls_directly(const Sweep *reader, const Source *source) {
    FOR_EACH (access, reader->definition->reads)
        if (access->array == source->array) return true;
    return false;
}

// It is too dear to share among its readers, but one of them may be better off with its own.
static void consider_cloning(Planner *planner, Source *source) {
    double storing = storing_cost(planner, source, best_storing(planner, source).cost), inlining;
    for (int first = 0, end = 0; first < source->uses.count; first = end) {
        const Sweep *reader = source->uses.items[first].reader;
        while (end < source->uses.count && source->uses.items[end].reader == reader)
            end++;
        if (end - first == source->uses.count || !calls_directly(reader, source)) continue;
        Source alone = *source;
        alone.uses.items += first;
        alone.uses.count = end - first;
        if (reader->source->keeps_loops) continue;
        if (try_inlining(planner, &alone, INFINITY, &inlining) && inlining < 1.25 * storing)
            continue;
        PUSH(planner->arena, planner->plan.rewrites,
             (Rewrite){REWRITE_CLONE, source->index, NONE, .consumer = reader->source->index});
        return;
    }
}

static double reads_per_point(const Source *source) {
    double reads = 0;
    FOR_EACH (use, source->uses)
        reads += use->reader->meter->blocks;
    return reads / volume_of(source->region, source->rank);
}

static bool is_read_again(const Source *source) {
    return reads_per_point(source) > 1.5;
}

// Stored, it lets the reduction that it reads stay in registers, a block at a time. Otherwise that
// would be stored instead, and would take a pass to begin and another to finish.
static bool holds_a_reduction(const Planner *planner, const Source *source) {
    enum { FEWEST_POINTS = 1024 };
    const Definition *definition = source->array->definitions.items[0];
    if (planner->is_gpu || (!is_read_again(source) && is_read_pointwise(source)) ||
        volume_of(source->region, source->rank) < FEWEST_POINTS)
        return false;
    FOR_EACH (access, definition->reads)
        if (is_own_reduction(definition, access)) return true;
    return false;
}

// Whether it cannot be stored, and what was inlined already calls it too often in one reader.
static bool would_overgrow(const Source *source) {
    enum { VAST_BODY = 16 * LARGEST_BODY };
    if (source->sweeps.count > 1 || source->buffer || could_be_stored(source)) return false;
    double copies = fmax(1, (double)source->calls.count / source->uses.count), size = 0;
    FOR_EACH (use, source->uses) {
        if (use > source->uses.items && use[-1].reader != use->reader) size = 0;
        size += copies * source->array->definitions.items[0]->size;
        if (size > VAST_BODY) return true;
    }
    return false;
}

// Returns NULL if it is stored.
static Trial *inline_or_store(Planner *planner, Source *source) {
    const Strategy *strategy = &planner->strategy;
    bool may_inline = source->sweeps.count == 1 && !source->buffer && !source->must_be_stored &&
                      (!source->is_pinned || source->must_be_inlined);
    // What is read sparsely, as at coordinates from data, could take far more memory than the rest.
    if (strategy->repeats_least && source->uses.count > 1 && reads_per_point(source) > 0.1)
        may_inline &= !could_be_stored(source) || !may_be_boxed(source);
    bool is_too_costly = strategy->too_costly && strategy->too_costly[source->index];
    Trial *inlined = NULL;
    if (may_inline && is_too_costly && planner->may_rewrite && !planner->is_gpu)
        consider_cloning(planner, source);
    if (may_inline && (source->is_positional || is_too_costly || !may_be_boxed(source) ||
                       !could_be_stored(source)))
        inlined = try_inlining(planner, source, INFINITY, &source->advantage);
    if (inlined) return inlined;
    source->advantage = INFINITY;
    Storing storing = best_storing(planner, source);
    if (may_inline && source->role == ROLE_NONE && !holds_a_reduction(planner, source) &&
        !(strategy->is_plain && is_read_again(source)))
        inlined = inline_if_cheaper(planner, source, storing.cost);
    if (!inlined) store(planner, source, storing);
    return inlined;
}

bool choose_inlining(Planner *planner) {
    for (int i = planner->func_count - 1; i >= 0; i--) {
        Source *source = &planner->sources[i];
        take_step();
        if (!source->buffer && source->uses.count == 0) continue;
        find_region(planner, source);
        add_sweeps(planner, source);
        if (!planner->strategy.repeats_least && would_overgrow(source)) return false;
        Trial *inlined = inline_or_store(planner, source);
        if (inlined) keep(planner, inlined);
        if (inlined) pass_calls_on(planner, source);
        if (!inlined && planner->may_rewrite) consider_rewrites(planner, source);
    }
    for (int i = planner->func_count; planner->may_rewrite && i < planner->source_count; i++)
        if (planner->sources[i].uses.count > 0) consider_transposing(planner, &planner->sources[i]);
    return true;
}

// Storing was costed as if in a cache. Inlining instead sends its readers to its own producers.
bool *find_costly_stores(Planner *planner) {
    bool *too_costly = NEW_ARRAY(planner->arena, bool, planner->func_count), has_any = false;
    for (int i = planner->func_count - 1; i >= 0; i--) {
        Source *source = &planner->sources[i];
        if (!source->is_stored || source->site || !isfinite(source->advantage)) continue;
        double readers = source->readers.count,
               extra = (1.5 + readers) * trip_cost(planner, source);
        FOR_EACH (edge, source->sweeps.items[0]->edges) {
            const Source *producer = (*edge)->source;
            extra -= (producer->site ? 1.5 + readers : readers - 1) * trip_cost(planner, producer);
        }
        has_any |= too_costly[i] = extra > source->advantage;
    }
    return has_any ? too_costly : NULL;
}
