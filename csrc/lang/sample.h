// Samples: reads of an image or a Func at float coordinates.
//
// A SAMPLE term stays whole until lowering, so that the reference evaluator, gradients and a
// device's texture units can each read it their own way. Its first operand, the *texel*, is an
// ordinary call of the source, so whatever follows or redirects calls needs to know nothing of
// samples. The texel is never evaluated: its first coordinates only stand in for the taps'.
#pragma once

#include "ir/sampler.h"
#include "lang/model.h"

// All three have the source's coordinates. The bounds are int32, and mention only parameters.
typedef struct SampledAxis {
    Term *coordinate; // Float32.
    Term *min, *extent;
} SampledAxis;

// A SAMPLE's operands, by name.
typedef struct Sample {
    Term *texel; // A CALL_FUNC or a CALL_IMAGE. Its operands from `axis_count` on are the indices.
    Term *sampler; // A handle: a CONST that holds the modes, or a SamplerParam's PARAM.
    Term *border;  // Of the sample's type.
    bool is_unorm; // Only ever of integers.
    int axis_count;
    SampledAxis axes[MAX_SAMPLED_AXES];
} Sample;

// These two need no attempt.
Sample sample_of(const Term *term);
bool sample_is_well_typed(const Term *term);

// The same value in ordinary terms, each tap clamped. It fails for a SamplerParam.
Term *sample_spelled_out(const Term *term);

// What `hl.sample` is given.
typedef struct SampleRequest {
    Object *source;
    Parameter *parameter; // A SamplerParam, or NULL to use the next two.
    Sampler sampler;
    double border;
    TermList coordinates, indices;
    const TermList *bounds; // (min, extent, min, extent, ...), or NULL for a buffer's own.
    bool is_unorm;
} SampleRequest;

// One term for each tuple element.
TermList source_sample(const SampleRequest *request);

// A SamplerParam: a scalar handle, whose values are the words of ir/sampler.h.
Parameter *parameter_new_sampler(const char *name);
// It needs no attempt.
Bits sampler_word(Sampler sampler, double border);

// What to say when `none` addressing gives weight to a texel outside the source, which `reader`
// samples.
const char *stray_sample_warning(const Sample *sample, const Stage *reader);
