// What the files for calling pipelines share. These functions raise, unless they say otherwise.
#pragma once

#include "buffer.h"
#include "driver/automatic.h"
#include "driver/results.h"
#include "lang/pipeline.h"

// The driver's Executable, with how each of its parameters reads an ndarray.
typedef struct ExecutableObject {
    PyObject ob_base;
    Executable *executable;
    Automatic *automatic; // NULL, or what chooses the Executable to use instead.
    const Snapshot *snapshot;
    Target target;
    Layout *layouts;
    bool constrains_outputs;
    const Result *results;  // NULL unless it is a Kernel's.
    PyObject *originals;    // A tuple of the user's object for each input. Empty if it was decoded.
    PyObject *descriptions; // Of the parameters, or NULL until they are asked for.
    PyObject *functions;    // If it calls out, a dict of its Python functions by name.
} ExecutableObject;

// executable.c

// For the package's own calls, which never pass anything else. It fails.
ExecutableObject *to_executable(PyObject *value);
// Of the pipeline as it is now. `inputs` is as for `snapshot_take`. It fails.
PyObject *executable_object(Pipeline *pipeline, const ParameterList *inputs, const Target *target);
// For what needs no memory: each value is a scalar or a shape, or None if it does not matter.
// Fails.
HlcArgument *to_shapes(const ExecutableObject *self, PyObject *sequence);

// call.c

// A buffer parameter's value during a run.
typedef struct Image {
    HlcBuffer buffer;
    PyObject *array; // Kept alive for the run, whatever becomes of its Buffer meanwhile.
} Image;

// Runs it on one value for each parameter, which the caller keeps alive.
bool run_executable(ExecutableObject *self, PyObject *const *values);
// Runs it on these inputs, into new ndarrays that it leaves after them. `shapes` has, for each
// result, NULL or a tuple of ints. Returns false, with no exception, if the call is not that plain.
bool run_into_new_arrays(ExecutableObject *self, PyObject **values, PyObject *const *shapes);
// `run_executable`, for images that halide_c._run.staging has made usable and disjoint. It fails.
void run_staged(ExecutableObject *self, PyObject *const *values);

// inspect.c

// The profile that this thread is taking of the executable, or NULL.
struct HlcProfile *profile_of(const ExecutableObject *executable);

// host.c

// One use of the driver by this thread.
typedef struct PythonCall {
    Call call;
    PyThreadState *suspended; // While the GIL is released.
} PythonCall;

void begin_call(PythonCall *call, HlcArgument *arguments);
// Returns `succeeded`, having raised the call's error if that is false.
bool end_call(const PythonCall *call, bool succeeded);

// As it exits, Python ends any thread that asks for the GIL. In the middle of a run, other threads
// still use that one's stack. So whatever asks then has this as its cleanup handler.
// It is not _Noreturn, since AddressSanitizer would then trip over the frames that were unwound.
void sleep_for_good(void *unused);

// automatic.c

// The driver's Executable for a call. NULL if the call has failed.
static inline Executable *executable_for(const ExecutableObject *self, PythonCall *call) {
    return self->automatic ? automatic_executable(self->automatic, &call->call) : self->executable;
}
// Likewise, but it fails. NULL arguments stand for the latest call's, or else for typical ones.
Executable *chosen_executable(const ExecutableObject *self, HlcArgument *arguments);

// pipeline.c

// Of an hl.Pipeline. It fails if there is none.
Pipeline *defined_pipeline(PyObject *self);

// externs.c

// For `functions`. It fails.
PyObject *find_host_functions(const Snapshot *snapshot);
// `executable_run`, for a snapshot that calls out. It reports through the call.
bool run_calling_out(Executable *executable, PyObject *functions, PythonCall *call,
                     const Image *images);
// Has it choose its own schedules, if it has no directive and to inline its Funcs would take long.
void automate_if_vast(ExecutableObject *self);
