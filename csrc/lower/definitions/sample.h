// From a sample to ordinary arithmetic and reads.
#pragma once

#include "lang/sample.h"
#include "lower/model.h"

// A SAMPLE whose operands have been translated.
typedef struct SampleOperands {
    Sample terms;
    const Stage *reader; // The definition that it is written in.
    bool is_strict;      // Its arithmetic is exempt from fast_math.
    Expr border;
    // For each dimension of the source: a float32 where it is sampled, and an int32 index after.
    Expr coordinates[MAX_DIMENSIONS];
} SampleOperands;

Expr expand_sample(Lowering *lw, const SampleOperands *sample);
