// The driver: compiles a snapshot as calls come to need it, and calls it.
//
// The host language has a lock, which every function here is entered with and which guards an
// Executable's tables. The driver lets go of it to compile, and for any run that is not brief, so
// one Executable serves many threads at once. A function that returns bool or takes a Call reports
// failure through it, and needs no enclosing `attempt`.
#pragma once

#include "base/error.h"
#include "ir/target.h"
#include "lang/snapshot.h"
#include "runtime/buffer.h"
#include "runtime/services.h"

// What the driver asks of the host language, always on the thread that made the call. Those that
// return false hold an exception, and the call then fails with ERROR_HOST.
typedef struct Host {
    void (*unlock)(void *context);
    void (*lock)(void *context);
    bool (*may_continue)(void *context); // Asked about every 20 ms, while unlocked.
    bool (*print)(void *context, const char *text, size_t length); // Locked or not.
    bool (*warn)(void *context, const char *text);                 // Locked.
} Host;

typedef struct Call {
    // One for each of the snapshot's parameters. Buffers have its type and rank, and are aligned.
    // An output overlaps nothing, itself included. Room for the snapshot's answers follows them.
    HlcArgument *arguments;
    const Host *host;
    void *context;
    // For the services that the run calls. One that fails writes `error`, and gives HLC_REPORTED.
    void *contexts[HLC_CONTEXT_COUNT];
    struct HlcMirror **mirrors; // NULL, or for each argument NULL or what its buffer lies in.
    struct HlcDevice *device;   // NULL, or the CUDA device that some of the buffers are on...
    void *stream;               // ...and the stream to work on there.
    const struct Simulation *simulation; // NULL for the default.

    // After a failure:
    Error error;
    const Parameter *out_of_range; // NULL to begin with; then what `value` and `limit` are about.
    Bits value, limit;
    bool needs_host; // There is no error, and nothing has run: the host would touch such a buffer.
} Call;

// For finding faults in the compiler. Zeroed, it changes nothing.
typedef struct Probe {
    unsigned cautions; // Taken whether or not a call needs them.
    char last_pass[32];
} Probe;

// A snapshot, a target, and the variants of it that have been compiled so far.
typedef struct Executable Executable;

// Takes over the snapshot, unless it fails. Call it inside an `attempt`.
Executable *executable_new(Snapshot *snapshot, const Target *target, const Probe *probe);
// No call may be in progress. Accepts NULL.
void executable_free(Executable *executable);

// Makes an Executable that has not been used yet take windows: parts of buffers, which its
// definitions see as having the mins and extents of `wholes`. It sets a Wrapping for each input, by
// which the caller must fill whatever its window has beyond the whole. Call it inside an `attempt`.
void executable_use_windows(Executable *executable, const HlcArgument *wholes, Wrapping *wrappings);

// False if it would look at buffers on a device before a run could refuse them with `needs_host`.
bool executable_takes_device_buffers(const Executable *executable);

// Checks the arguments, compiles what they need, and runs it.
bool executable_run(Executable *executable, Call *call);

// Checks all that a run would. Buffers need no memory, unless the snapshot has peeks.
bool executable_check(Executable *executable, Call *call);

// Checks the requirements and Param ranges alone. Buffers may be any shape, and need no memory.
bool executable_check_parameters(Executable *executable, Call *call);

// Lowers, and perhaps compiles, for a guess at the shapes of later calls. Nothing is checked.
bool executable_prepare(Executable *executable, Call *call, bool makes_code);

// A buffer without memory that is a fair guess at what a parameter will be given. `innermost` is
// the dimension that is dense unless the constraints say otherwise.
HlcBuffer typical_buffer(const Parameter *parameter, int innermost);

// A stride that a bounds query leaves to whoever allocates the buffer.
#define ANY_STRIDE INT64_MIN

// Whether the schedule has a say in what a call needs, as an explicit tail strategy has.
bool executable_needs_schedule(const Executable *executable);
// Whether a query may give an output another region or other strides than it was asked about.
bool executable_constrains_outputs(const Executable *executable);

// Gives each buffer in `open` (one for each parameter, NULL to leave it be) the shape that the call
// needs of it. These are also the call's arguments, and need no memory.
bool executable_query_bounds(Executable *executable, Call *call, HlcBuffer *const *open);

// The value of a constant, a Param, or a part of a buffer's shape.
Bits evaluate_leaf(const Term *term, const HlcArgument *arguments);
// The value of a snapshot's term that mentions only parameters. Call it inside an `attempt`.
Bits evaluate_fixed_term(Term *term, const HlcArgument *arguments);

typedef enum SourceKind {
    SOURCE_SCHEDULE,
    SOURCE_LOOP_NEST,
    SOURCE_STMT,
    SOURCE_LLVM,
    SOURCE_ASSEMBLY,
    SOURCE_OPENCL,
    SOURCE_PTX,
} SourceKind;

// Text in `arena`, or NULL. It describes the variant that the call's arguments would run or, if
// they are NULL, the one last run or prepared.
const char *executable_source(Executable *executable, Call *call, SourceKind kind, Arena *arena);

// How many times this process has run LLVM, or a device's compiler, to make code.
uint64_t count_compilations(void);

// The size of the thread pool, as in runtime/run.h. Setting it fails if it is out of range.
int set_thread_count(int64_t count);

// Quick tests that may say true of buffers that do not overlap, but never false of those that do.
bool may_overlap(const HlcBuffer *a, const HlcBuffer *b);
bool may_overlap_itself(const HlcBuffer *buffer);
