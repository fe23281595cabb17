// A SAMPLE's operands are the texel, the sampler, the border, whether it is unorm, and then each
// axis's coordinate, min and extent.
#include "lang/sample.h"

#include "base/text.h"
#include "lang/func.h"
#include "lang/parameter.h"
#include "lang/typing.h"

enum { FIRST_AXIS = 4, OPERANDS_PER_AXIS = 3 };

Sample sample_of(const Term *term) {
    Term *const *args = term->args;
    Sample sample = {args[0], args[1], args[2], args[3]->bits != 0, .axis_count = 0};
    for (int i = FIRST_AXIS; i < term->count; i += OPERANDS_PER_AXIS)
        sample.axes[sample.axis_count++] = (SampledAxis){args[i], args[i + 1], args[i + 2]};
    return sample;
}

// The inverse of `sample_of`.
static Term *sample_term(const Sample *sample) {
    TermList args = {0};
    Term *head[] = {sample->texel, sample->sampler, sample->border,
                    term_constant(BOOL, sample->is_unorm)};
    for (int i = 0; i < FIRST_AXIS; i++)
        PUSH(scratch_arena(), args, head[i]);
    for (int d = 0; d < sample->axis_count; d++) {
        PUSH(scratch_arena(), args, sample->axes[d].coordinate);
        PUSH(scratch_arena(), args, sample->axes[d].min);
        PUSH(scratch_arena(), args, sample->axes[d].extent);
    }
    return term_node(OP_SAMPLE, sample->border->type, args);
}

// A SamplerParam may be given any filter, so the type cannot depend on which.
static Type result_type(const Sample *sample) {
    Type type = sample->texel->type;
    bool only_copies = sample->sampler->op == OP_CONST && !sample->is_unorm &&
                       sampler_from(sample->sampler->bits).filtering == FILTER_NEAREST;
    return only_copies || same_type(type, FLOAT(64)) ? type : FLOAT(32);
}

static bool is_sampler(const Term *term) {
    if (term->op == OP_PARAM) return term->parameter->is_sampler;
    if (term->op != OP_CONST || term->bits > SAMPLER_MODE_MASK) return false;
    Sampler sampler = sampler_from(term->bits);
    return sampler.addressing < ADDRESSING_COUNT && sampler.filtering < FILTERING_COUNT;
}

static bool is_bound(const Term *term) {
    return same_type(term->type, INT(32)) && !term->mentions;
}

bool sample_is_well_typed(const Term *term) {
    int axes = (term->count - FIRST_AXIS) / OPERANDS_PER_AXIS;
    if (axes < 1 || axes > MAX_SAMPLED_AXES ||
        term->count != FIRST_AXIS + axes * OPERANDS_PER_AXIS || term->args[3]->op != OP_CONST)
        return false;
    Sample sample = sample_of(term);
    const Term *texel = sample.texel;
    if ((texel->op != OP_CALL_FUNC && texel->op != OP_CALL_IMAGE) || texel->count < axes ||
        texel->type.code == TYPE_HANDLE || !is_sampler(sample.sampler))
        return false;
    // A stand-in that was a bare Var would pass for a read of one point.
    for (int d = 0; d < axes; d++)
        if (!same_type(sample.axes[d].coordinate->type, FLOAT(32)) ||
            texel->args[d]->op != OP_CAST || !is_float(texel->args[d]->args[0]->type) ||
            !is_bound(sample.axes[d].min) || !is_bound(sample.axes[d].extent))
            return false;
    return (!sample.is_unorm || is_integer(texel->type)) &&
           same_type(term->type, result_type(&sample)) &&
           same_type(term->type, sample.border->type);
}

Parameter *parameter_new_sampler(const char *name) {
    Parameter *parameter = parameter_new_scalar(HANDLE, name);
    parameter->is_sampler = true;
    return parameter;
}

Bits sampler_word(Sampler sampler, double border) {
    return (float_bits(FLOAT(64), border) & ~(Bits)SAMPLER_MODE_MASK) | sampler_modes(sampler);
}

static Term *border_of(const SampleRequest *request) {
    if (!request->parameter) return term_real(FLOAT(64), request->border);
    Term *word = term_node(OP_REINTERPRET, UINT(64), TERMS(parameter_term(request->parameter)));
    return term_reinterpret(FLOAT(64), term_binary_with(OP_AND, word, ~SAMPLER_MODE_MASK));
}

static void check_request(const SampleRequest *request) {
    Object *source = request->source;
    const char *name = source_name(source);
    int count = request->coordinates.count;
    if (source->kind == OBJECT_FUNC) func_check_defined((Func *)source, ERROR_HALIDE, "sample");
    if (count < 1 || count > MAX_SAMPLED_AXES || count > source_rank(source))
        fail(ERROR_HALIDE,
             "sample takes one to three float coordinates, and no more than its source has "
             "dimensions. It was given %d, for the %d of %s.",
             count, source_rank(source), name);
    if (source->kind == OBJECT_FUNC && !request->bounds)
        fail(ERROR_TYPE,
             "sample of the Func %s needs bounds: a (min, extent) for each float coordinate.",
             name);
    if (request->bounds && request->bounds->count != 2 * count)
        fail(ERROR_VALUE, "sample of %s was given %d float coordinates, but bounds for %d.", name,
             count, request->bounds->count / 2);
}

static SampledAxis axis_of(const SampleRequest *request, int d) {
    Term *coordinate = request->coordinates.items[d];
    expect_number("sample", coordinate);
    SampledAxis axis = {.coordinate = term_cast(FLOAT(32), coordinate)};
    if (!request->bounds) {
        axis.min = buffer_field((Parameter *)request->source, OP_BUFFER_MIN, d);
        axis.extent = buffer_field((Parameter *)request->source, OP_BUFFER_EXTENT, d);
        return axis;
    }
    const char *name = source_name(request->source);
    Term **pair = request->bounds->items + (ptrdiff_t)2 * d;
    axis.min = fixed_integer(pair[0], ERROR_HALIDE, "sampled min", name);
    axis.extent = fixed_integer(pair[1], ERROR_HALIDE, "sampled extent", name);
    int64_t extent;
    if (term_fold_integer(axis.extent, &extent) && extent < 1)
        fail(ERROR_VALUE, "sample of %s needs at least one texel, but dimension %d has extent %s.",
             name, d, term_brief(pair[1]));
    return axis;
}

TermList source_sample(const SampleRequest *request) {
    check_request(request);
    Sample sample = {.axis_count = request->coordinates.count};
    TermList args = {0};
    for (int d = 0; d < sample.axis_count; d++) {
        sample.axes[d] = axis_of(request, d);
        PUSH(scratch_arena(), args, term_node(OP_CAST, INT(32), TERMS(sample.axes[d].coordinate)));
    }
    FOR_EACH (index, request->indices)
        PUSH(scratch_arena(), args, *index);
    sample.sampler = request->parameter ? parameter_term(request->parameter)
                                        : term_constant(HANDLE, sampler_modes(request->sampler));
    TermList values = source_call(request->source, args);
    FOR_EACH (value, values) {
        expect_operand((*value)->type.code != TYPE_HANDLE, "sample", "a source of numbers", *value);
        sample.texel = *value;
        sample.is_unorm = request->is_unorm && is_integer(sample.texel->type);
        sample.border = term_cast(result_type(&sample), border_of(request));
        *value = sample_term(&sample);
    }
    return values;
}

const char *stray_sample_warning(const Sample *sample, const Stage *reader) {
    return arena_print(scratch_arena(),
                       "%s (%s) samples %s beyond its edge with \"none\" addressing, which OpenCL "
                       "leaves undefined. The edge was read instead, as \"clamp_to_edge\" would.",
                       reader->func->name, reader->place, source_name(term_target(sample->texel)));
}
