// Each dimension of a result has the extent of the image dimension that its Var indexes. Of
// several, it takes the first image of its own rank, or else one that is read at exactly that
// coordinate. A dimension that indexes nothing is as in the first image of its rank.
#include "driver/results.h"

#include "driver/attend.h"

static int position_among(ParameterList inputs, const Parameter *image) {
    int position = 0;
    while (position < inputs.count && inputs.items[position] != image)
        position++;
    return position;
}

static Parameter *first_of_rank(ParameterList inputs, int rank) {
    FOR_EACH (input, inputs)
        if ((*input)->rank == rank) return *input;
    return NULL;
}

static bool is_pointwise(ExtentSource source) {
    return source.is_exact && !source.overhangs;
}

// The source that comes first gives the extent: `usual`, then the pointwise ones, then the others.
static int place_in_line(ExtentSource source, ExtentSource usual, ParameterList inputs) {
    if (source.image && source.image == usual.image && source.dimension == usual.dimension)
        return -1;
    return position_among(inputs, source.image) + (is_pointwise(source) ? 0 : inputs.count + 1);
}

static ResultDimension plan_dimension(Arena *arena, ExtentSources sources, ExtentSource usual,
                                      ParameterList inputs) {
    ResultDimension planned = {.source = sources.count ? sources.items[0] : usual};
    FOR_EACH (source, sources) {
        if (place_in_line(*source, usual, inputs) < place_in_line(planned.source, usual, inputs))
            planned.source = *source;
        if (is_pointwise(*source)) PUSH(arena, planned.equals, *source);
    }
    return planned;
}

// The image of its rank that gives it the most extents.
static const Parameter *choose_model(const Result *result, ParameterList inputs) {
    const Parameter *model = NULL;
    int most = -1;
    FOR_EACH (input, inputs) {
        int given = 0;
        for (int d = 0; d < result->func->rank; d++)
            given += result->dimensions[d].source.image == *input;
        if ((*input)->rank != result->func->rank || given <= most) continue;
        model = *input;
        most = given;
    }
    return model;
}

const Result *plan_results(Snapshot *snapshot, ParameterList inputs) {
    Arena *arena = &snapshot->arena;
    Map all = find_extent_sources(snapshot->funcs);
    Result *results = NEW_ARRAY(arena, Result, snapshot->parameters.count - snapshot->input_count);
    FOR_EACH (output, snapshot->outputs) {
        int rank = (*output)->rank;
        const ExtentSources *sources = map_get(&all, KEY(*output));
        Result result = {.func = *output, .dimensions = NEW_ARRAY(arena, ResultDimension, rank)};
        for (int d = 0; d < rank; d++) {
            ExtentSource usual = {.image = first_of_rank(inputs, rank), .dimension = d};
            result.dimensions[d] = plan_dimension(arena, sources[d], usual, inputs);
        }
        result.model = choose_model(&result, inputs);
        FOR_EACH (buffer, (*output)->output_buffers) {
            result.buffer = *buffer;
            results[(*buffer)->object.index - snapshot->input_count] = result;
        }
    }
    return results;
}

typedef struct Evaluation {
    Term *term;
    const HlcArgument *arguments;
    int32_t *value;
} Evaluation;

static void evaluate_attempted(void *data) {
    const Evaluation *job = data;
    *job->value = (int32_t)evaluate_fixed_term(job->term, job->arguments);
}

static bool evaluate(Term *term, Call *call, int32_t *value) {
    if (term->op != OP_CONST)
        return attempt(evaluate_attempted, &(Evaluation){term, call->arguments, value},
                       &call->error);
    *value = (int32_t)term->bits;
    return true;
}

static int32_t extent_of(ExtentSource source, const Call *call) {
    return call->arguments[source.image->object.index].buffer->dimensions[source.dimension].extent;
}

static const char *var_name(const Result *result, int d) {
    return result->func->stages.items[0]->args.items[d]->text;
}

static bool check_equals(const Result *result, int d, Call *call) {
    ExtentSources equals = result->dimensions[d].equals;
    for (int i = 1; i < equals.count; i++) {
        ExtentSource a = equals.items[0], b = equals.items[i];
        if (extent_of(a, call) == extent_of(b, call)) continue;
        return refuse(call, ERROR_BOUNDS,
                      "%s (defined at %s) reads %s and %s at the same %s, but %s has an extent of "
                      "%d in dimension %d, and %s of %d in dimension %d. Give them arrays of one "
                      "size, or pass shape= to compute a part.",
                      result->func->name, result->func->place, a.image->name, b.image->name,
                      var_name(result, d), a.image->name, extent_of(a, call), a.dimension,
                      b.image->name, extent_of(b, call), b.dimension);
    }
    return true;
}

static bool find_extent(const Result *result, int d, Call *call, int32_t *extent) {
    Term *bound = result->func->dimensions[d].extent;
    ExtentSource source = result->dimensions[d].source;
    if (bound || source.extent) return evaluate(bound ? bound : source.extent, call, extent);
    if (!source.image)
        return refuse(call, ERROR_TYPE,
                      "Output %s (defined at %s) has no input to take its extent in %s from. Pass "
                      "shape= or out=, or fix its extents with `bound`.",
                      result->buffer->name, result->buffer->place, var_name(result, d));
    *extent = extent_of(source, call);
    return check_equals(result, d, call);
}

bool find_result_region(const Result *result, Call *call, bool has_extents, HlcBuffer *region) {
    for (int d = 0; d < result->func->rank; d++) {
        HlcDimension *dimension = &region->dimensions[d];
        Term *min = result->func->dimensions[d].min;
        dimension->min = 0;
        if (min && !evaluate(min, call, &dimension->min)) return false;
        if (!has_extents && !find_extent(result, d, call, &dimension->extent)) return false;
        if (dimension->extent < 0 || (int64_t)dimension->min + dimension->extent - 1 > INT32_MAX)
            return refuse(
                call, ERROR_BOUNDS,
                "Output %s (defined at %s) would have a min of %d and an extent of %d in "
                "%s. Each extent must be from 0 to 2**31 - 1, and end by that coordinate.",
                result->buffer->name, result->buffer->place, dimension->min, dimension->extent,
                var_name(result, d));
    }
    return true;
}
