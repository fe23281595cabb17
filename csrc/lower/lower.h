// Lowering: from a snapshot's definitions and schedules to a Program.
#pragma once

#include "ir/program.h"
#include "ir/target.h"
#include "lang/snapshot.h"
#include "lower/known_shapes.h"

typedef struct LowerOptions {
    const Target *target;
    unsigned cautions;
    const KnownShape *shapes; // One for each parameter, or NULL if nothing is known.
    // For each parameter, a SamplerParam's `sampler_modes`. Only bounds can do without them.
    const uint8_t *samplers;
    bool keeps_scalars;     // Vectorized loops become serial ones.
    bool bounds_only;       // Leave out the body: the checks, needs and loop nest will do.
    bool is_query;          // With that, shapes are taken as given, and not as constrained.
    bool ignores_schedule;  // With that, no Func is inlined, and there are no loops to describe.
    bool *is_read_anywhere; // With that, NULL or a place to say of each Func if it has no bounds.
    const char *last_pass;  // For bisecting with the checking interpreter; NULL runs them all.
} LowerOptions;

// Whether it has an explicit tail, an aligned output or an extern stage. If not, bounds queries can
// ignore its schedule.
bool schedule_affects_needs(const Snapshot *snapshot);
// Whether an output may have to be larger than the caller wants it, or have other strides.
bool constrains_outputs(const Snapshot *snapshot);

// The Program lives in `arena`, and refers to the snapshot's text. Equal snapshot keys and options
// give equal Programs, but for that text. Call it on the large stack.
Program *lower(Arena *arena, const Snapshot *snapshot, const LowerOptions *options);
// Likewise, but it asks whether the body is wanted, once the Program has all its checks.
Program *lower_if_wanted(Arena *arena, const Snapshot *snapshot, const LowerOptions *options,
                         bool (*wants_body)(const Program *program, void *data), void *data);
