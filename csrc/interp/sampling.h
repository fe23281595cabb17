// The sampling formulas, on numbers. They share nothing with their lowering but ir/sampler.h.
#pragma once

#include "ir/sampler.h"

// One sample, with everything but its texels evaluated.
typedef struct Sampling {
    Sampler sampler;
    Type texel_type, type;
    bool is_unorm;
    Bits border;
    int axis_count;
    struct {
        float coordinate;
        int32_t min, extent;
    } axes[MAX_SAMPLED_AXES];

    // The texel at one coordinate for each axis, all within their bounds.
    Bits (*read)(const int32_t *point, void *data);
    void *data;
} Sampling;

// Sets `*strays` if `none` addressing gives weight to a texel outside the bounds.
Bits evaluate_sample(const Sampling *sampling, bool *strays);
