// Params are compared by what they come to, since that is what a plan is made for: `hi - lo` as an
// extent, or `sin(angle)` as a slope.
#include "driver/call_kinds.h"

#include <math.h>
#include <stdlib.h>

#include "arith/range.h"
#include "ir/evaluate.h"
#include "lang/term.h"
#include "lower/known_shapes.h"

enum { SIZE_RATIO = 4 }; // Sizes may differ by so much, apart from numbers of channels.
enum { TINY_BUFFER = 1024, SHORT_LOOP = 64 }; // In elements, and in steps.

static void mark(bool *is_marked, const Term *term) {
    if (term) is_marked[term->object.index] = true;
}

static void mark_all(bool *is_marked, TermList terms) {
    FOR_EACH (term, terms)
        mark(is_marked, *term);
}

static void mark_ranges(bool *is_marked, const Func *func) {
    for (int d = 0; d < func->rank; d++)
        mark(is_marked, func->dimensions[d].extent);
    FOR_EACH (stage, func->stages) {
        mark_all(is_marked, (*stage)->args);
        for (int i = 0; (*stage)->domain && i < (*stage)->domain->axes.count; i++)
            mark(is_marked, (*stage)->domain->axes.items[i].extent);
    }
}

typedef enum Origin { CONSTANTS, PARAMS, VARIABLES } Origin; // The most that a term is made from.

// Terms come after their operands. A shape, and a Param with an estimate, count as constants.
static Origin *find_origins(const Snapshot *snapshot) {
    Origin *origins = NEW_ARRAY(scratch_arena(), Origin, snapshot->term_count);
    for (int i = 0; i < snapshot->term_count; i++) {
        const Term *term = snapshot->terms[i];
        bool is_shape = term->op == OP_BUFFER_MIN || term->op == OP_BUFFER_EXTENT ||
                        term->op == OP_BUFFER_STRIDE;
        if (term->op == OP_PARAM && term->type.code != TYPE_HANDLE)
            origins[i] = term->parameter->estimate ? CONSTANTS : PARAMS;
        else if (term->op != OP_CONST && !is_shape && !op_is(term->op, OP_IS_PURE))
            origins[i] = VARIABLES;
        for (int k = 0; k < term->count; k++)
            origins[i] = (Origin)greater(origins[i], origins[term->args[k]->object.index]);
    }
    return origins;
}

// The largest terms, in coordinates and extents, that are made from Params and nothing that varies.
static void find_sizes(Arena *arena, CallKinds *kinds) {
    const Snapshot *snapshot = kinds->snapshot;
    const Origin *origins = find_origins(snapshot);
    bool *is_marked = NEW_ARRAY(scratch_arena(), bool, snapshot->term_count);
    FOR_EACH (func, snapshot->funcs)
        mark_ranges(is_marked, *func);
    for (int i = snapshot->term_count - 1; i >= 0; i--) {
        Term *term = snapshot->terms[i];
        if (is_marked[i] && origins[i] == PARAMS) PUSH(arena, kinds->sizes, term);
        if (origins[i] != VARIABLES) continue;
        bool reads = term->op == OP_CALL_FUNC || term->op == OP_CALL_IMAGE || term->op == OP_SAMPLE;
        for (int k = 0; (reads || is_marked[i]) && k < term->count; k++)
            mark(is_marked, term->args[k]);
        if (is_marked[i] && term->op == OP_CALL_FUNC && term->func->object.index >= 0)
            mark_all(is_marked, term->func->stages.items[0]->values);
    }
    TermList steps = terms_under(kinds->sizes, 0);
    FOR_EACH (step, steps)
        PUSH(arena, kinds->steps, *step);
    if (steps.count) kinds->values = NEW_ARRAY(arena, Bits, snapshot->term_count);
}

static bool may_loop_for_long(const Snapshot *snapshot) {
    const Origin *origins = find_origins(snapshot);
    FOR_EACH (func, snapshot->funcs)
        FOR_EACH (stage, (*func)->stages) {
            double steps = 1;
            for (int i = 0; (*stage)->domain && i < (*stage)->domain->axes.count; i++) {
                const Term *extent = (*stage)->domain->axes.items[i].extent;
                if (origins[extent->object.index] == PARAMS) return true;
                if (extent->op == OP_CONST) steps *= bits_to_double(extent->type, extent->bits);
            }
            if (steps > SHORT_LOOP) return true;
        }
    return false;
}

CallKinds find_call_kinds(Arena *arena, const Snapshot *snapshot) {
    uint16_t *estimated = NEW_ARRAY(arena, uint16_t, snapshot->parameters.count);
    FOR_EACH (parameter, snapshot->parameters)
        for (int d = 0; d < (*parameter)->rank; d++)
            if ((*parameter)->constraints[d].extent_estimate)
                estimated[(*parameter)->object.index] |= 1U << d;
    FOR_EACH (output, snapshot->outputs)
        FOR_EACH (buffer, (*output)->output_buffers)
            for (int d = 0; d < (*output)->rank; d++)
                if ((*output)->dimensions[d].extent_estimate)
                    estimated[(*buffer)->object.index] |= 1U << d;
    CallKinds kinds = {snapshot, estimated, .may_loop_for_long = may_loop_for_long(snapshot)};
    find_sizes(arena, &kinds);
    return kinds;
}

// Leaves each size among the values.
static void evaluate_sizes(const CallKinds *kinds, const HlcArgument *arguments) {
    FOR_EACH (step, kinds->steps) {
        const Term *term = *step;
        Bits operands[3] = {0};
        for (int k = 0; k < term->count; k++)
            operands[k] = kinds->values[term->args[k]->object.index];
        kinds->values[term->object.index] =
            term->count ? evaluate_op(term->op, term->type, term->args[0]->type, operands)
                        : evaluate_leaf(term, arguments);
    }
}

// A loop of one step, or a reach of none, is unlike any other: there is nothing to share. A slope
// of under 1/128 does nothing to a tile's footprint.
static double magnitude_of(Type type, Bits bits) {
    double value = fmin(fabs(bits_to_double(type, bits)), INT32_MAX);
    if (is_float(type)) return fmax(value, 0x1p-7);
    return value == 0 ? 0x1p-6 : value == 1 ? 0x1p-2 : value;
}

void measure_sizes(const CallKinds *kinds, const HlcArgument *arguments, double *magnitudes) {
    evaluate_sizes(kinds, arguments);
    FOR_EACH (size, kinds->sizes)
        *magnitudes++ = magnitude_of((*size)->type, kinds->values[(*size)->object.index]);
}

static int64_t stride_class(HlcDimension dimension) {
    return dimension.extent < 2 ? 0 : lesser(llabs(dimension.stride), MOST_CHANNELS + 1);
}

bool are_near(double a, double b) {
    return a <= SIZE_RATIO * b && b <= SIZE_RATIO * a;
}

static bool are_alike(HlcDimension a, HlcDimension b, bool is_estimated, int channels) {
    if (stride_class(a) != stride_class(b)) return false;
    if (is_estimated || a.extent == b.extent) return true;
    return lesser(a.extent, b.extent) > channels && are_near(a.extent, b.extent);
}

int compare_shapes(const CallKinds *kinds, const HlcArgument *a, const HlcArgument *b,
                   int channels) {
    int differences = 0;
    for (int i = 0; i < kinds->snapshot->parameters.count; i++)
        for (int d = 0; d < kinds->snapshot->parameters.items[i]->rank; d++)
            differences += !are_alike(a[i].buffer->dimensions[d], b[i].buffer->dimensions[d],
                                      kinds->estimated[i] >> d & 1, channels);
    return differences;
}

bool is_tiny_call(const CallKinds *kinds, const HlcArgument *arguments) {
    for (int i = 0; i < kinds->snapshot->parameters.count; i++) {
        double elements = 1;
        for (int d = 0; d < kinds->snapshot->parameters.items[i]->rank; d++)
            elements *= arguments[i].buffer->dimensions[d].extent;
        if (elements > TINY_BUFFER) return false;
    }
    return !kinds->may_loop_for_long;
}

void describe_call(const CallKinds *kinds, const HlcArgument *arguments, bool is_exact,
                   Text *text) {
    evaluate_sizes(kinds, arguments);
    FOR_EACH (size, kinds->sizes) {
        Bits bits = kinds->values[(*size)->object.index];
        text_print(text, " %llx",
                   is_exact ? (long long)bits : ilogb(magnitude_of((*size)->type, bits)));
    }
    for (int i = 0; i < kinds->snapshot->parameters.count; i++) {
        const Parameter *parameter = kinds->snapshot->parameters.items[i];
        for (int d = 0; d < parameter->rank; d++) {
            HlcDimension each = arguments[i].buffer->dimensions[d];
            int size = is_exact || each.extent <= FEW_CHANNELS ? each.extent : -ilogb(each.extent);
            text_print(text, " %d from %d by %d", size, each.min * is_exact,
                       (int)stride_class(each));
            for (int other = 0; is_exact && other < d; other++)
                text_print(text,
                           llabs(each.stride) < llabs(arguments[i].buffer->dimensions[other].stride)
                               ? "<"
                               : ">");
        }
    }
}
