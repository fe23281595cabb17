// The inside of an Executable, for the driver's own files.
//
// A variant is the snapshot lowered for some known shapes, samplers, lengths of sums and cautions.
// A call starts with no cautions; an entry check that fails either refuses it or names the cautions
// to try next. Only a variant that has accepted a call goes to LLVM.
#pragma once

#include "driver/attend.h"
#include "driver/code.h"
#include "driver/tape.h"
#include "lang/sums.h"

// Where a memory's address goes in the root closure.
typedef struct AddressSlot {
    int slot, parameter;
} AddressSlot;

// The closure holds whether to make the call, at `slot`, and then its arguments.
typedef struct DirectCall {
    HlcService *service;
    int slot;
} DirectCall;

typedef struct DeviceProgram DeviceProgram;

typedef struct Variant {
    Arena arena;
    const SumRegime *regimes; // For each Func, or NULL if no sum is known to be long.
    Snapshot *snapshot;       // The Executable's own, or one with long sums split.
    LowerOptions options;
    const Program *program;
    bool is_draft; // It has no body, since the call that it was made for needed more caution.

    Tape tape;
    IntList conditions, captures; // Positions on the tape: for each check, and each closure slot.
    int work;
    VECTOR(AddressSlot) addresses;

    Code *_Atomic code;              // NULL until it is needed.
    VECTOR(DirectCall) direct_calls; // If it has any, they stand for the code: see offload.h.
    DeviceProgram *device_programs;
    struct Variant *next;
} Variant;

// The verdict on a call, which holds for any with the same Param values, mins, extents and strides.
typedef struct Plan {
    uint64_t *signature; // Those values, followed by the closure.
    size_t capacity;
    Variant *variant; // NULL if the plan is unused.
    bool is_brief;
} Plan;

typedef enum Engine { ENGINE_CPU, ENGINE_REFERENCE, ENGINE_SIMULATOR } Engine;

enum { PLAN_COUNT = 4 };

struct Executable {
    Snapshot *snapshot;
    Target target;
    Probe probe;
    Engine engine;

    Variant *variants; // They last as long as the Executable.
    int shape_count;   // Of different known shapes among them.
    const Variant *latest;

    Plan plans[PLAN_COUNT];
    int next_plan, signature_length;

    // Room for the call that holds the lock.
    uint64_t *signature;
    KnownShape *shapes;
    SumRegime *regimes; // NULL if no sum may be long.
};

// Each of these returns NULL or false if the call has failed, and may let go of the lock.

// The variant with no body, that answers bounds queries.
Variant *bounds_variant(Executable *executable, Call *call, unsigned cautions);
// The variant for the shapes of the call's buffers.
Variant *shaped_variant(Executable *executable, Call *call, unsigned cautions);
// The same, or a draft of it.
Variant *shaped_variant_or_draft(Executable *executable, Call *call, unsigned cautions);
// The variant whose checks the call passes. Its tape holds the call's values.
Variant *accepting_variant(Executable *executable, Call *call);
bool give_code(Variant *variant, Call *call);

// Fills in the answers that follow the call's own arguments.
bool ask_externs(const Executable *executable, Variant *variant, Call *call);
// For InterpreterHost.
void call_extern_for_reference(const Func *func, const HlcArgument *values, bool is_query,
                               void *attendant);

// Whether the first of the program's checks that the arguments fail asks for a caution that it
// lacks. False if that depends on what images hold or on what extern stages say. It adds to `tape`.
bool needs_more_caution(const Program *program, Tape *tape, const HlcArgument *arguments);
// Those that a call needs whatever the checks say: for where its buffers are.
unsigned cautions_for_addresses(const Snapshot *snapshot, const HlcArgument *arguments);

// Whether no output has an element.
bool has_nothing_to_compute(const Snapshot *snapshot, const HlcArgument *arguments);
