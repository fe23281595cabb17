// What a run hands its buffers to: extern stages' functions, and whoever writes debug files.
//
// The slots of `hlc_extern` are the Func's index and whether this is for debug_to_file, and then
// the values: an extern's arguments and outputs, or the one buffer to write. A scalar takes a slot.
// A buffer takes its memory, the offset of its first element, the parameter whose memory that is
// or -1, and each dimension's min, extent and stride.
#pragma once

#include "driver/c_functions.h"
#include "driver/driver.h"

// Whose memory a buffer is in, so that the host can keep it alive. If it is neither, it is valid
// only until the host's function returns.
typedef struct Owner {
    int parameter; // Or -1.
    void *scratch; // For `hlc_hold_scratch`, or NULL.
} Owner;

typedef struct Handover {
    const Func *func;
    bool is_dump;
    int count;
    const HlcArgument *values;
    const Owner *owners; // One for each value.
} Handover;

typedef struct Externs {
    HlcHandler handler;
    // Called on any thread, unlocked. Returns false if the host is left holding an exception.
    bool (*call_host)(struct Externs *self, const Handover *handover);

    // The driver's own.
    const Snapshot *snapshot;
    bool is_native;
    CFunction *functions; // By a Func's index.
    _Atomic bool has_failed;
    Error error;
} Externs;

// `executable_run`, for a snapshot that calls out. The caller sets `call_host` and zeroes the rest.
bool executable_run_calling_out(Executable *executable, Call *call, Externs *externs);
