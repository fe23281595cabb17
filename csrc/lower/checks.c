// The entry checks: all that must be true of a call's arguments for the body to be safe.
//
// They come in the order in which they are reported: requirements, Param ranges, constraints on
// buffers, overflow, what the schedule assumes, that each buffer holds what the
// definitions need, and last that it holds what the loops touch.
// Some failures mean only that the call needs a more cautious program.

#include <math.h>
#include <stdlib.h>

#include "arith/build.h"
#include "arith/linear.h"
#include "base/text.h"
#include "ir/print.h"
#include "lang/arms.h"
#include "lang/names.h"
#include "lang/sums.h"
#include "lower/definitions/translate.h"
#include "lower/messages.h"
#include "lower/passes.h"

// With 32-bit lanes, the most elements that an offset may span; and with 64-bit ones.
static const double NARROW_SPAN = 0x1p29, WIDE_SPAN = 0x1p56;

static void add_check(Lowering *lw, Check check) {
    if (!is_value(check.condition, 1)) PUSH(lw->arena, lw->program->checks, check);
}

static void assume(Lowering *lw, Expr condition, unsigned caution) {
    Check check = new_check(lw, condition, ERROR_BOUNDS, "The pipeline's coordinates overflow.");
    check.cautions = caution;
    add_check(lw, check);
}

// Parameters.

static void check_requirement(Lowering *lw, const Requirement *requirement) {
    Expr condition = translate_given(lw, requirement->condition);
    Check check = new_check(lw, condition, ERROR_PARAM, "The requirement added at %s failed%s",
                            requirement->place, requirement->parts.count ? ": " : ".");
    FOR_EACH (part, requirement->parts) {
        if ((*part)->op == OP_STRING)
            extend_message(lw, &check, "%s", (*part)->text);
        else
            extend_message(lw, &check, "%e", translate_given(lw, *part));
    }
    check.is_about_buffers = false;
    add_check(lw, check);
}

static void check_limit(Lowering *lw, const Parameter *param, const Term *term, bool is_lower) {
    if (!term) return;
    Expr value = lw->given[param->object.index].value, limit = translate_given(lw, term);
    Check check =
        new_check(lw, is_lower ? at_most(limit, value) : at_most(value, limit), ERROR_PARAM,
                  "Param %s (defined at %s) is %e, but must be at %s %e. Pass a value in "
                  "its range, or widen the range with set_range.",
                  param->name, param->place, value, is_lower ? "least" : "most", limit);
    check.is_about_buffers = false;
    check.parameter = param->object.index;
    add_check(lw, because(is_lower ? FAULT_PARAM_TOO_SMALL : FAULT_PARAM_TOO_LARGE, check));
}

// Constraints.

static void check_constraint(Lowering *lw, const Parameter *buffer, int d, ArgumentField field) {
    const Term *constraint = constraint_on(buffer, d, field);
    if (!constraint) return;
    Expr given = shape_field(lw, buffer->object.index, d, field, false);
    Expr wanted = cast(INDEX, translate_given(lw, constraint));
    add_check(lw,
              because(FAULT_CONSTRAINT,
                      new_check(lw, equal(given, wanted), ERROR_BOUNDS,
                                "The buffer for %s (defined at %s) has %s %e in dimension %d, but "
                                "dim(%d) was constrained to have %s %e.",
                                buffer->name, buffer->place, field_names[field], given, d, d,
                                field_names[field], wanted)));
}

static Interval extent_given(const Axis *axis) {
    return starting_at(axis->min, axis->extent);
}

static void check_same_shape(Lowering *lw, const Storage *storage, const Plane *plane, int d) {
    Interval first = extent_given(&storage->planes.items[0].axes[d]);
    Interval other = extent_given(&plane->axes[d]);
    add_check(lw,
              because(FAULT_CONSTRAINT,
                      new_check(lw, both(equal(first.min, other.min), equal(first.max, other.max)),
                                ERROR_BOUNDS,
                                "The output buffers of %s must all cover the same region, but in "
                                "dimension %d one covers [%e, %e] and another [%e, %e].",
                                describe_array(lw, storage->array), d, first.min, first.max,
                                other.min, other.max)));
}

// Overflow.

static Expr lies_within(Interval interval, int64_t least, int64_t greatest) {
    ENSURE(interval.min && interval.max);
    return interval_contains(
        between(int_like(interval.min, least), int_like(interval.min, greatest)), interval);
}

static Expr fits_narrow_lanes(Scope *scope, Expr index, Map *tested) {
    Linear sum = linear_of(index);
    Expr fits =
        bool_constant(index->graph, sum.constant >= -NARROW_TERM && sum.constant <= NARROW_TERM);
    for (int i = 0; i < sum.count; i++) {
        Expr term = times(sum.items[i].atom, sum.items[i].factor);
        if (map_get(tested, KEY(term))) continue;
        map_put(tested, KEY(term), term);
        fits = both(fits, lies_within(interval_of(scope, term), -NARROW_TERM, NARROW_TERM));
    }
    return fits;
}

// Sums alone outgrow narrow lanes long before they wrap.
static bool has_product(Expr index) {
    Linear sum = linear_of(index);
    for (int i = 0; i < sum.count; i++)
        if (llabs(sum.items[i].factor) > 1 || sum.items[i].atom->op == OP_MUL) return true;
    return false;
}

static void check_fit(Lowering *lw, Scope *scope, ExprList indices, const char *subject) {
    Map tested = {.arena = scratch_arena()};
    Expr fits = bool_constant(lw->graph, true), is_narrow = fits;
    FOR_EACH (index, indices) {
        if (!*index) continue;
        if (!is_cautious(lw, WIDE_INDICES)) {
            if (!is_cautious(lw, WRAP_VALUES) && has_product(*index))
                fits = both(fits, lies_within(interval_of(scope, *index), INT32_MIN, INT32_MAX));
            is_narrow = both(is_narrow, fits_narrow_lanes(scope, *index, &tested));
            continue;
        }
        Interval values = interval_of(scope, *index);
        Check check = because(FAULT_EXTENTS_TOO_LARGE,
                              new_check(lw, lies_within(values, INT32_MIN, INT32_MAX), ERROR_BOUNDS,
                                        "A coordinate in %s would overflow 32 bits: %s could be "
                                        "anywhere in [%e, %e]. Use smaller sizes or Params.",
                                        subject, expr_text(*index), values.min, values.max));
        check.cautions = is_cautious(lw, GUARD_TAILS) ? WRAP_VALUES : GUARD_TAILS;
        add_check(lw, check);
    }
    assume(lw, fits, WRAP_VALUES);
    assume(lw, is_narrow, WIDE_INDICES);
}

// In floating point, which cannot overflow.
static Expr magnitude(Expr index) {
    return unary(OP_ABS, cast(FLOAT(64), index));
}

static Expr volume_of(Lowering *lw, const Interval *box, int count) {
    Expr volume = constant(lw->graph, FLOAT(64), float_bits(FLOAT(64), 1));
    for (int i = 0; i < count; i++)
        if (box[i].min) volume = mul(volume, magnitude(interval_extent(box[i])));
    return volume;
}

static void check_span(Lowering *lw, Expr span, const Array *array) {
    if (!is_cautious(lw, WIDE_INDICES))
        assume(lw, at_most(span, float_like(span, NARROW_SPAN)), WIDE_INDICES);
    else
        add_check(lw,
                  because(FAULT_ALLOCATION_TOO_LARGE,
                          new_check(lw, at_most(span, float_like(span, WIDE_SPAN)), ERROR_BOUNDS,
                                    "%s would span %e elements, which is too many to address.",
                                    describe_array(lw, array), span)));
}

static void check_storage_span(Lowering *lw, const Storage *storage) {
    FOR_EACH (plane, storage->planes) {
        Expr span = constant(lw->graph, FLOAT(64), float_bits(FLOAT(64), !plane->parameter));
        for (int d = 0; d < storage->array->rank; d++) {
            const Axis *axis = &plane->axes[d];
            Interval extent = between(axis->extent, axis->extent);
            if (plane->parameter)
                span = add(span, mul(magnitude(axis->extent), magnitude(axis->stride)));
            else
                span = mul(span, magnitude(widen_to(extent, storage->allocated_at, lw->root).max));
        }
        if (storage->copies) span = mul(span, magnitude(storage->copies));
        check_span(lw, span, storage->array);
    }
}

static bool is_short_constant(Expr extent) {
    return is_const(extent) && value_of(extent) <= LONGEST_UNPOLLED_LOOP;
}

static void check_loop_length(Lowering *lw, const Nest *nest) {
    Level *level = nest->innermost;
    while (level->nest == nest && is_short_constant(interval_extent(level->range)))
        level = level->outer;
    if (level->nest != nest || is_cautious(lw, LONG_LOOPS)) return;
    Expr extent = interval_extent(level->range);
    Expr longest = widen_to(between(extent, extent), level->outer, lw->root).max;
    assume(lw, at_most(longest, int_like(longest, LONGEST_UNPOLLED_LOOP)), LONG_LOOPS);
}

static void check_nest(Lowering *lw, const Nest *nest) {
    const Definition *definition = nest->definition;
    const char *subject = describe_array(lw, definition->array);
    Scope scope = scope_of(definition, nest->ever);
    check_fit(lw, &scope, definition->variables, subject);
    check_fit(lw, &scope, definition->must_fit, subject);
    FOR_EACH (split, nest->schedule->splits)
        if (split->is_fuse)
            check_span(lw, volume_of(lw, nest->ever, definition->variables.count),
                       definition->array);
    check_loop_length(lw, nest);
}

// Sums.

// A sum that has not been split is right only if it is short.
static void check_sums(Lowering *lw) {
    Expr as_expected = bool_constant(lw->graph, true);
    FOR_EACH (nest, lw->nests) {
        const Definition *definition = (*nest)->definition;
        if (!may_be_long_sum(definition->stage)) continue;
        Expr terms = volume_of(lw, definition->domain, definition->stage->domain->axes.count);
        as_expected = both(as_expected, at_most(terms, float_like(terms, SHORT_SUM)));
    }
    FOR_EACH (condition, lw->expected)
        as_expected = both(as_expected, *condition);
    assume(lw, as_expected, ANY_SUMS);
}

// Regions.

static const char *readers_of(Lowering *lw, const Needed *needed) {
    enum { MOST_NAMED = 4 };
    Text text = {.arena = lw->arena};
    const Array *last = NULL;
    int named = 0;
    FOR_EACH (reader, needed->readers) {
        if ((*reader)->array == last || named++ >= MOST_NAMED) continue;
        text_print(&text, "%s%s at %s", last ? ", " : "", (*reader)->array->name,
                   (*reader)->stage->place);
        last = (*reader)->array;
    }
    return text_string(&text);
}

static bool has_reader_that_selects(const Needed *needed) {
    FOR_EACH (reader, needed->readers)
        if (reads_in_an_arm((*reader)->stage)) return true;
    return false;
}

static Check coverage(Lowering *lw, Array *array, Interval wanted, Expr is_excused, int d) {
    Interval given = extent_given(&array->external->planes.items[0].axes[d]);
    Expr covers = either(interval_contains(given, wanted), is_excused);
    if (array->func)
        return new_check(lw, covers, ERROR_BOUNDS,
                         "The output %s is computed over [%e, %e] in dimension %d, but its buffer "
                         "covers [%e, %e]. An update, a bound, a tail strategy or another output "
                         "reaches further: give it a larger buffer.",
                         describe_array(lw, array), wanted.min, wanted.max, d, given.min,
                         given.max);
    const Needed *needed = needed_of(lw, array);
    const char *name = given_name(array->name);
    Check check = new_check(lw, covers, ERROR_BOUNDS,
                            "The %s is read over [%e, %e] in dimension %d, but its buffer covers "
                            "[%e, %e]. It is read by %s.",
                            describe_array(lw, array), wanted.min, wanted.max, d, given.min,
                            given.max, readers_of(lw, needed));
    if (is_const(wanted.max) && value_of(wanted.max) < 0) {
        extend_message(lw, &check,
                       " A negative coordinate does not count from the end. The last one is "
                       "%s.dim(%d).max().",
                       name, d);
        return check;
    }
    extend_message(lw, &check,
                   " Ask for a smaller result, as a Kernel's shape= does, or read it through "
                   "hl.BoundaryConditions.repeat_edge(%s).",
                   name);
    if (is_const(wanted.min) && is_const(wanted.max) && value_of(wanted.min) < 0)
        extend_message(lw, &check, " If it holds weights, shift the coordinate, as in %s[r + %e].",
                       name, sub(given.min, wanted.min));
    if (has_reader_that_selects(needed))
        extend_message(lw, &check,
                       " Both arms of a select are read, so a coordinate in one may need "
                       "hl.clamp(x, %e, %e).",
                       given.min, given.max);
    return check;
}

static Expr is_empty_box(Lowering *lw, Box box, int rank) {
    Expr is_empty = bool_constant(lw->graph, false);
    for (int d = 0; d < rank; d++)
        is_empty = either(is_empty, interval_is_empty(box[d]));
    return is_empty;
}

// What to try next if the loops reach outside a buffer.
static unsigned cautions_to_reach_less(const Lowering *lw) {
    if (!is_cautious(lw, GUARD_TAILS)) return GUARD_TAILS;
    return is_cautious(lw, CLAMP_READS) ? QUERY_CAUTIONS : CLAMP_READS;
}

// This alone decides which calls are accepted, unless the array is strict. But an extern stage is
// asked about all that the loops compute of it, and may need less if they reach less.
static void check_needed(Lowering *lw, Array *array) {
    const Needed *needed = needed_of(lw, array);
    if (!needed->box) return;
    Expr is_excused = either(invert(needed->when), is_empty_box(lw, needed->box, array->rank));
    for (int d = 0; d < array->rank; d++) {
        Check check = coverage(lw, array, needed->box[d], is_excused, d);
        if (lw->program->queries.count) check.cautions = cautions_to_reach_less(lw);
        add_check(lw, check);
    }
}

// This decides whether the loops are safe as they are.
static void check_touched(Lowering *lw, const Storage *storage) {
    Array *array = storage->array;
    bool is_clamped = !array->func && is_always_clamped(lw, array);
    Expr is_untouched = is_empty_box(lw, storage->touched, array->rank);
    for (int d = 0; d < array->rank; d++) {
        Expr extent = storage->planes.items[0].axes[d].extent;
        Expr is_safe =
            either(is_untouched, is_clamped ? less(int_like(extent, 0), extent) : is_untouched);
        Check check = coverage(lw, array, storage->touched[d], is_safe, d);
        check.cautions = cautions_to_reach_less(lw);
        add_check(lw, check);
    }
}

// What a bounds query answers, before constraints. NULL if the buffer may stay as it is.
static Box box_to_give(Lowering *lw, const Storage *storage) {
    Array *array = storage->array;
    const Needed *needed = needed_of(lw, array);
    Box touched = needed->is_strict ? storage->touched : NULL;
    if (!needed->box) return touched;
    Box box = NEW_ARRAY(lw->arena, Interval, array->rank);
    for (int d = 0; d < array->rank; d++) {
        box[d] = only_when(needed->when, needed->box[d]);
        if (touched) box[d] = interval_union(box[d], touched[d]);
        Expr zero = int_like(box[d].min, 0), is_empty = interval_is_empty(box[d]);
        box[d] = between(choose(is_empty, zero, box[d].min),
                         choose(is_empty, plus(zero, -1), box[d].max));
    }
    return box;
}

// In a constraint, the buffer's own shape is the box that it is to have. So is that of another
// buffer which has no shape yet.
static Substitution shapes_to_be(Lowering *lw, const Box *boxes, const Parameter *own) {
    Substitution shapes = substitution_new();
    FOR_EACH (buffer, lw->snapshot->parameters) {
        Box box = boxes[(*buffer)->object.index];
        for (int d = 0; box && d < (*buffer)->rank; d++) {
            const Axis *given = &lw->given[(*buffer)->object.index].axes[d];
            Expr is_open = *buffer == own ? bool_constant(lw->graph, true)
                                          : equal(given->extent, int_like(given->extent, 0));
            if (!is_const(given->min))
                substitution_add(&shapes, given->min, choose(is_open, box[d].min, given->min));
            if (!is_const(given->extent))
                substitution_add(&shapes, given->extent,
                                 choose(is_open, interval_extent(box[d]), given->extent));
        }
    }
    return shapes;
}

static const Need *needs_of(Lowering *lw, const Box *boxes, const Parameter *buffer) {
    Need *needs = NEW_ARRAY(lw->arena, Need, buffer->rank);
    Box box = boxes[buffer->object.index];
    Substitution shapes = shapes_to_be(lw, boxes, buffer);
    for (int d = 0; d < buffer->rank; d++) {
        needs[d] = (Need){box[d].min, interval_extent(box[d]), NULL};
        Expr *fields[] = {NULL, &needs[d].min, &needs[d].extent, &needs[d].stride};
        for (ArgumentField field = FIELD_MIN; field <= FIELD_STRIDE; field++) {
            const Term *constraint = constraint_on(buffer, d, field);
            if (!constraint) continue;
            *fields[field] =
                rewrite(&shapes.rewriter, cast(INDEX, translate_given(lw, constraint)));
            if (field == FIELD_MIN)
                needs[d].extent = interval_extent(between(needs[d].min, box[d].max));
        }
    }
    return needs;
}

static void answer_queries(Lowering *lw) {
    const ParameterList *parameters = &lw->snapshot->parameters;
    Box *boxes = NEW_ARRAY(lw->arena, Box, parameters->count);
    FOR_EACH (storage, lw->storages) {
        Box box = (*storage)->array->external ? box_to_give(lw, *storage) : NULL;
        for (int i = 0; box && i < (*storage)->planes.count; i++)
            boxes[(*storage)->planes.items[i].parameter->object.index] = box;
    }
    lw->program->needs = NEW_ARRAY(lw->arena, const Need *, parameters->count);
    for (int i = 0; i < parameters->count; i++)
        if (boxes[i]) lw->program->needs[i] = needs_of(lw, boxes, parameters->items[i]);
}

// A nest inside another may redo all its work at each of that one's points.
static Expr work_of(Lowering *lw, const Nest *nest) {
    Expr work = volume_of(lw, nest->ever, nest->definition->variables.count);
    const Nest *outer = nest->production->level->nest;
    return mul(work, outer ? work_of(lw, outer) : float_like(work, 16));
}

static void estimate_work(Lowering *lw) {
    Expr work = constant(lw->graph, FLOAT(64), 0);
    FOR_EACH (nest, lw->nests)
        work =
            add(work, mul(work_of(lw, *nest), float_like(work, (*nest)->definition->size / 16.0)));
    lw->program->work = cast(INDEX, cast(INT(64), minimum(work, float_like(work, WIDE_SPAN))));
}

static void check_arguments(Lowering *lw) {
    const Snapshot *snapshot = lw->snapshot;
    FOR_EACH (requirement, snapshot->requirements)
        check_requirement(lw, requirement);
    FOR_EACH (param, snapshot->parameters) {
        check_limit(lw, *param, (*param)->min, true);
        check_limit(lw, *param, (*param)->max, false);
    }
    FOR_EACH (buffer, snapshot->parameters)
        for (int d = 0; (*buffer)->is_buffer && d < (*buffer)->rank; d++)
            for (ArgumentField field = FIELD_MIN; field <= FIELD_STRIDE; field++)
                check_constraint(lw, *buffer, d, field);
}

void add_entry_checks(Lowering *lw) {
    check_arguments(lw);
    check_sums(lw);
    Scope nothing_ranges = scope_new(1);
    check_fit(lw, &nothing_ranges, lw->must_fit, "the pipeline");
    FOR_EACH (nest, lw->nests)
        check_nest(lw, *nest);
    if (!is_cautious(lw, WIDE_INDICES)) assume(lw, bounds_fit_narrow_lanes(lw), WIDE_INDICES);
    FOR_EACH (check, lw->schedule_checks)
        add_check(lw, *check);
    FOR_EACH (storage, lw->storages) {
        Array *array = (*storage)->array;
        if (!array->external) continue;
        FOR_EACH (plane, (*storage)->planes)
            for (int d = 0; d < array->rank; d++)
                check_same_shape(lw, *storage, plane, d);
        check_needed(lw, array);
    }
    FOR_EACH (storage, lw->storages) {
        if (!(*storage)->touched) continue;
        check_storage_span(lw, *storage);
        if ((*storage)->array->external) check_touched(lw, *storage);
    }
    if (lw->options->bounds_only) answer_queries(lw);
    estimate_work(lw);
}
