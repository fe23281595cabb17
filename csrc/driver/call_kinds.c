#include "driver/call_kinds.h"

#include <math.h>
#include <stdlib.h>

#include "arith/range.h"
#include "lower/known_shapes.h"

enum { SIZE_RATIO = 4 };     // Sizes may differ by so much, apart from numbers of channels.
enum { TINY_BUFFER = 1024 }; // In elements.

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

// Those that a coordinate or an extent is made from. Terms come after their operands.
static bool *find_sizing_params(Arena *arena, const Snapshot *snapshot) {
    bool *is_sizing = NEW_ARRAY(arena, bool, snapshot->parameters.count);
    bool *is_marked = NEW_ARRAY(scratch_arena(), bool, snapshot->term_count);
    FOR_EACH (func, snapshot->funcs)
        mark_ranges(is_marked, *func);
    for (int i = snapshot->term_count - 1; i >= 0; i--) {
        const Term *term = snapshot->terms[i];
        bool reads = term->op == OP_CALL_FUNC || term->op == OP_CALL_IMAGE || term->op == OP_SAMPLE;
        for (int k = 0; (reads || is_marked[i]) && k < term->count; k++)
            mark(is_marked, term->args[k]);
        if (is_marked[i] && term->op == OP_CALL_FUNC && term->func->object.index >= 0)
            mark_all(is_marked, term->func->stages.items[0]->values);
        if (is_marked[i] && term->op == OP_PARAM && term->type.code != TYPE_HANDLE)
            is_sizing[term->parameter->object.index] = !term->parameter->estimate;
    }
    return is_sizing;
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
    return (CallKinds){snapshot, estimated, find_sizing_params(arena, snapshot)};
}

static int64_t stride_class(HlcDimension dimension) {
    return dimension.extent < 2 ? 0 : lesser(llabs(dimension.stride), MOST_CHANNELS + 1);
}

static bool are_near(double a, double b) {
    return a <= SIZE_RATIO * b && b <= SIZE_RATIO * a;
}

static bool are_alike(HlcDimension a, HlcDimension b, bool is_estimated, int channels) {
    if (stride_class(a) != stride_class(b)) return false;
    if (is_estimated || a.extent == b.extent) return true;
    return lesser(a.extent, b.extent) > channels && are_near(a.extent, b.extent);
}

// Below an eighth, a scale or a slope does little to a tile's footprint.
static double magnitude_of(const Parameter *parameter, HlcArgument argument) {
    double value = fabs(bits_to_double(parameter->type, argument.scalar));
    return fmin(fmax(value, is_float(parameter->type) ? 0.125 : 1), INT32_MAX);
}

Differences compare_calls(const CallKinds *kinds, const HlcArgument *a, const HlcArgument *b,
                          int channels) {
    Differences differences = {0};
    for (int i = 0; i < kinds->snapshot->parameters.count; i++) {
        const Parameter *parameter = kinds->snapshot->parameters.items[i];
        if (kinds->is_sizing[i] && a[i].scalar != b[i].scalar)
            differences.in_values +=
                !are_near(magnitude_of(parameter, a[i]), magnitude_of(parameter, b[i]));
        for (int d = 0; d < parameter->rank; d++)
            differences.in_shapes +=
                !are_alike(a[i].buffer->dimensions[d], b[i].buffer->dimensions[d],
                           kinds->estimated[i] >> d & 1, channels);
    }
    return differences;
}

bool is_tiny_call(const CallKinds *kinds, const HlcArgument *arguments) {
    for (int i = 0; i < kinds->snapshot->parameters.count; i++) {
        double elements = 1;
        for (int d = 0; d < kinds->snapshot->parameters.items[i]->rank; d++)
            elements *= arguments[i].buffer->dimensions[d].extent;
        if (elements > TINY_BUFFER) return false;
    }
    return true;
}

void describe_call(const CallKinds *kinds, const HlcArgument *arguments, bool is_exact,
                   Text *text) {
    for (int i = 0; i < kinds->snapshot->parameters.count; i++) {
        const Parameter *parameter = kinds->snapshot->parameters.items[i];
        if (kinds->is_sizing[i] && is_exact)
            text_print(text, " %llx", (unsigned long long)arguments[i].scalar);
        else if (kinds->is_sizing[i])
            text_print(text, " 2^%d", ilogb(magnitude_of(parameter, arguments[i])));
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
