// Lowering: from a snapshot's definitions and schedules to a Program.
#pragma once

#include "ir/program.h"
#include "ir/target.h"
#include "lang/snapshot.h"
#include "runtime/buffer.h"

// What the caller of a Program guarantees about one dimension of a buffer. Nothing checks it.
typedef struct KnownDimension {
    bool has_min, has_extent, has_stride;
    int8_t min, extent, stride;
    uint8_t extent_factor, stride_factor; // 0, or a number that divides it.
} KnownDimension;

typedef struct KnownShape {
    KnownDimension dimensions[MAX_DIMENSIONS];
} KnownShape;

typedef struct LowerOptions {
    const Target *target;
    unsigned cautions;
    const KnownShape *shapes; // One for each parameter, or NULL if nothing is known.
    // For each parameter, a SamplerParam's `sampler_modes`. Only bounds can do without them.
    const uint8_t *samplers;
    bool keeps_scalars;    // Vectorized loops become serial ones.
    bool bounds_only;      // Leave out the body: the checks, needs and loop nest will do.
    const char *last_pass; // For bisecting with the checking interpreter; NULL runs them all.
    // Called between passes, unless NULL. It may fail, which abandons the compile.
    void (*poll)(void *data);
    void *poll_data;
} LowerOptions;

// The Program lives in `arena`, and refers to the snapshot's text. Equal snapshot keys and options
// give equal Programs, but for that text. Call it on the large stack.
Program *lower(Arena *arena, const Snapshot *snapshot, const LowerOptions *options);
