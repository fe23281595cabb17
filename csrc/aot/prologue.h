// Prologues: what the driver works out for each call, as code. standalone/function.h describes the
// frame that one reads and writes.
#pragma once

#include "lower/lower.h"

typedef struct Prologue {
    // Its messages are the original's, followed by its own. One of kind ERROR_NONE among those
    // means that the call needs a later variant.
    const Program *program;
    int value_words, result_words;
} Prologue;

// For a Program that these options made. If they are `bounds_only`, it answers bounds queries.
Prologue make_prologue(Arena *arena, const Snapshot *snapshot, const LowerOptions *options,
                       const Program *program);
