// Samplers: how an image is read between and beyond its texels.
// docs/reference/sampling.md has the formulas.
//
// As an argument or a constant, a sampler is one word: its border as a float64, with its modes in
// place of the lowest bits. Code is compiled for the modes, and reads the border when it runs.
#pragma once

#include "ir/type.h"

// Both are numbered as in halide_c/_sampler.py.
typedef enum Addressing {
    ADDRESS_NONE,
    ADDRESS_CLAMP_TO_EDGE,
    ADDRESS_CLAMP,
    ADDRESS_REPEAT,
    ADDRESS_MIRRORED_REPEAT,
    ADDRESSING_COUNT
} Addressing;

typedef enum Filtering { FILTER_NEAREST, FILTER_LINEAR, FILTER_CUBIC, FILTERING_COUNT } Filtering;

typedef struct Sampler {
    Addressing addressing;
    Filtering filtering;
    bool is_normalized, is_hardware;
} Sampler;

enum { SAMPLER_MODE_MASK = 0x7F, MAX_SAMPLED_AXES = 3, MAX_TAPS = 4 };

// A repeating coordinate that is not normalized goes no further than this from 0.
#define FARTHEST_REPEAT 0x1p30F

// Each tap's cubic weight, as a polynomial in the fraction, from the highest power down.
static const double catmull_rom[MAX_TAPS][4] = {
    {-0.5, 1, -0.5, 0}, {1.5, -2.5, 0, 1}, {-1.5, 2, 0.5, 0}, {0.5, -0.5, 0, 0}};

static inline uint8_t sampler_modes(Sampler sampler) {
    return (uint8_t)(sampler.addressing | sampler.filtering << 3 | sampler.is_normalized << 5 |
                     sampler.is_hardware << 6);
}

static inline Sampler sampler_from(Bits word) {
    return (Sampler){(Addressing)(word & 7), (Filtering)(word >> 3 & 3), word >> 5 & 1,
                     word >> 6 & 1};
}

static inline bool repeats(Sampler sampler) {
    return sampler.addressing == ADDRESS_REPEAT || sampler.addressing == ADDRESS_MIRRORED_REPEAT;
}

// Along each axis, the texels that are blended start at `first_tap` from the one found by rounding.
static inline int tap_count(Sampler sampler) {
    return 1 << sampler.filtering;
}
static inline int first_tap(Sampler sampler) {
    return sampler.filtering == FILTER_CUBIC ? -1 : 0;
}
