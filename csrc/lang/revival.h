// Loading a saved pipeline as objects that the user can schedule and build on.
//
// The decoder does the reading. Whatever it would put in a snapshot's arena goes in the new
// Pipeline's, and each object and that Pipeline hold each other. So a field that is added to the
// encoding needs no code here.
#pragma once

#include "base/map.h"
#include "lang/pipeline.h"

// A Func to be read in place of an input image, whose mins are then 0.
typedef struct Producer {
    Func *func;
    TermList extents; // They mention only parameters.
} Producer;

typedef struct Revival {
    Pipeline *pipeline;
    // One for each of the snapshot's inputs: NULL, or an existing parameter to use in its place.
    // Afterwards none is NULL.
    ParameterList inputs;
    // NULL, or one for each input, whose Func may be NULL. The outputs are then to be called by
    // other Funcs, and the snapshot must be one that `can_be_spliced`.
    const Producer *producers;
    bool is_never_run; // Then an embedded Buffer needs no contents.
    int inputs_met;
} Revival;

// Fills in the pipeline and the inputs. The bytes need not be trusted.
void revive_pipeline(Revival *revival, const uint8_t *bytes, size_t size);
// A copy of the snapshot as it now is, to be changed and taken again, and never run itself.
Revival revive_snapshot(const Snapshot *snapshot);

// Whether its outputs are values and no more, that depend on nothing of an image but its elements
// and its shape. So they are the same as part of another pipeline.
bool can_be_spliced(const Snapshot *snapshot);

// The rest is for the decoder.

// Decodes into `snapshot`, making its objects with the functions below.
void decode_reviving(Snapshot *snapshot, Revival *revival);

void *revived_object(Revival *revival, ObjectKind kind, size_t size);
// These give what later parts of the pipeline should refer to instead.
Term *revived_term(Revival *revival, const Term *decoded);
Parameter *revived_parameter(Revival *revival, Parameter *decoded);
