// hl.Sampler, which is a C type.
#pragma once

#include "native.h"

#include "lang/sample.h"

typedef struct SamplerObject {
    PyObject ob_base;
    Sampler sampler;
    double border;
    struct HlcSampler *adopted; // Or NULL.
} SamplerObject;

// `parse_scalar`, for a SamplerParam. Raises.
bool parse_sampler(PyObject *value, const Parameter *parameter, Bits *word);
