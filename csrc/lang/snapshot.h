// A snapshot: a private, immutable copy of everything that a pipeline's outputs reach. Any thread
// may read one, without the lock that guards the user's objects. lang/pipeline.h takes them.
#pragma once

#include "base/digest.h"
#include "lang/model.h"

typedef struct Requirement {
    Term *condition; // It and the parts mention only parameters.
    TermList parts;  // The message: STRINGs and values.
    const char *place;
} Requirement;

typedef struct Snapshot {
    // Defined, with producers before their consumers. Calls already go to the wrappers and clones
    // that `in_` and `clone_in` asked for. A Func that only a schedule mentions has index -1.
    FuncList funcs;
    FuncList outputs;
    // The inputs, then each output's buffers in order. A call gives one argument for each.
    ParameterList parameters;
    int input_count;
    VECTOR(Requirement) requirements;
    Term **terms; // All of them, by index.
    int term_count;
    bool is_scheduled;   // Whether any of its Funcs is.
    bool calls_out;      // It has an extern stage or a debug file.
    bool has_split_sums; // See lang/sums.h.
    int answer_count; // A call's arguments need room for so many more: see Query in ir/program.h.
    // The int32s, read from images at fixed places, that coordinates are offset or scaled by: q[0]
    // in p[x + q[0]]. The last answers are the least and the greatest that each may be.
    TermList peeks;

    // Equal for snapshots that differ only in names and places.
    uint8_t key[DIGEST_BYTES];

    // What it was decoded from: see lang/encoding.h.
    const uint8_t *encoding;
    size_t encoding_size;
    Arena arena; // Holds all of it.
} Snapshot;

// Checks the bytes, which need not be trusted, and copies them. It needs an attempt, but no lock.
// The caller frees the result.
Snapshot *snapshot_decode(const uint8_t *bytes, size_t size);
// From any thread, with or without an attempt. It accepts NULL.
void snapshot_free(Snapshot *snapshot);
// A place for a snapshot that has no owner yet. Whatever it holds is freed when the attempt ends.
Snapshot **new_snapshot_slot(void);
