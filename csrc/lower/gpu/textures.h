// Textures: hardware samples, and arrays stored in MemoryType.GPUTexture. See ir/image.h.
#pragma once

#include "ir/sampler.h"
#include "lower/model.h"

// A sample that a device could take in hardware. Whether one will is known only once loops are
// placed, so until then a SAMPLE node holds both ways of taking it.
typedef struct HardwareSample {
    Sampler sampler;
    bool is_unorm;
    Expr in_software;
    const Array *source;
    // Reads of the two extreme texels, so that bounds inference asks for all of them.
    Expr first, last;
    int axis_count;
    Expr coordinates[MAX_SAMPLED_AXES]; // Finite, and counted from the first texel.
} HardwareSample;

Expr hold_both_ways(const HardwareSample *sample);

// Refuses a GPUTexture that cannot be one.
void check_textures(Lowering *lw);

// For flattening. What a SAMPLE, or an ELEMENT that is in a texture, becomes in the nest; or NULL.
Expr flatten_texture_read(Lowering *lw, const Nest *nest, Rewriter *flattener, Expr e);
// `value`, as the nest should store it to `element`.
Expr texture_write(Lowering *lw, const Nest *nest, Rewriter *flattener, Expr element, Expr value);
// A SAMPLE whose source may have been found to be empty, and so makes no image.
Expr in_software_if_empty(Expr sample);
