// From Python values to the driver's arguments: the one path that every run takes.
//
// Arrays that can be used as they are never leave C. A call with any other kind goes to
// halide_c._staging, which explains what is wrong, or makes copies and comes back.
#include "executable.h"

#include <stdio.h>
#include <string.h>

#include "arrays.h"
#include "devices.h"
#include "native.h"

enum { SMALL_COUNT = 12 }; // So many parameters' arguments stay on the stack.

typedef enum Outcome { RAISED, RAN, NEEDS_STAGING } Outcome;

static bool describe_images(const ExecutableObject *self, PyObject *const *values,
                            HlcArgument *arguments, Image *images) {
    for (int i = 0; i < self->snapshot->parameters.count; i++) {
        const Parameter *parameter = self->snapshot->parameters.items[i];
        if (!parameter->is_buffer) continue;
        HlcBuffer *buffer = &images[i].buffer;
        arguments[i].buffer = buffer;
        images[i].array = describe_image(values[i], &self->layouts[i], parameter->type,
                                         parameter->rank, parameter->is_output, buffer);
        if (!images[i].array) return false;
        int alignment = parameter->host_alignment;
        if (alignment && (uintptr_t)buffer->host % (unsigned)alignment) return false;
    }
    return true;
}

static bool outputs_may_overlap(const Snapshot *snapshot, const Image *images) {
    for (int i = snapshot->input_count; i < snapshot->parameters.count; i++) {
        if (may_overlap_itself(&images[i].buffer)) return true;
        for (int other = 0; other < i; other++)
            if (images[other].array && may_overlap(&images[i].buffer, &images[other].buffer))
                return true;
    }
    return false;
}

static bool is_profiled(const ExecutableObject *self) {
    return target_has(&self->target, FEATURE_PROFILE);
}

// With its axes reversed, an array of shape (h, w, 3) is three points wide and has h channels.
static void suggest_layout(const ExecutableObject *self, PyObject *const *values, Call *call) {
    enum { MOST_CHANNELS = 4 };
    for (int i = 0; call->error.kind == ERROR_BOUNDS && i < self->snapshot->input_count; i++) {
        const Parameter *image = self->snapshot->parameters.items[i];
        if (!image->is_buffer || image->rank != 3 || !is_array(values[i])) continue;
        const HlcDimension *found = call->arguments[i].buffer->dimensions;
        bool is_reversed = !self->layouts[i].rank || self->layouts[i].axes[0] == 2;
        if (!is_reversed || found[0].extent > MOST_CHANNELS || found[2].extent <= MOST_CHANNELS)
            continue;
        size_t length = strlen(call->error.message);
        (void)snprintf(
            call->error.message + length, ERROR_MESSAGE_SIZE - length,
            " The array for %s has shape (%d, %d, %d), and its axes are read in reverse, "
            "so it is %d wide. If it is (height, width, channels), make the ImageParam "
            "with layout=\"hwc\".",
            image->name, found[2].extent, found[1].extent, found[0].extent, found[0].extent);
        return;
    }
}

static bool run_on(ExecutableObject *self, Executable *executable, PythonCall *call,
                   const Image *images) {
    return self->functions ? run_calling_out(executable, self->functions, call, images)
                           : executable_run(executable, &call->call);
}

// Inlining can fold away a read that storing keeps, so an automatic schedule may refuse a call that
// the pipeline's own accepts. If both refuse it, the first has the last word.
static bool run_either(ExecutableObject *self, Executable *chosen, PythonCall *call,
                       const Image *images) {
    if (run_on(self, chosen, call, images)) return true;
    if (chosen == self->executable || call->call.error.kind != ERROR_BOUNDS) return false;
    Error first = call->call.error;
    call->call.is_quiet = true;
    if (run_on(self, self->executable, call, images)) return true;
    if (call->call.error.kind != ERROR_HOST) call->call.error = first;
    return false;
}

static bool has_mirror(PyObject *value, const Image *image) {
    bool is_in_buffer = image->array && image->array != value;
    return is_in_buffer && ((BufferObject *)value)->mirror;
}

// Chooses a schedule and runs it, with whatever mirrors and simulator the call has.
static bool run_described(ExecutableObject *self, PyObject *const *values, PythonCall *call,
                          const Image *images) {
    bool has_devices = target_has(&self->target, FEATURE_SIMULATOR);
    for (int i = 0; i < self->snapshot->parameters.count; i++)
        has_devices |= has_mirror(values[i], &images[i]);
    DeviceCall *devices = has_devices ? begin_device_call(self, values, &call->call) : NULL;
    if (has_devices && !devices) {
        call->call.error.kind = ERROR_HOST;
        return false;
    }
    Executable *chosen = executable_for(self, call);
    bool succeeded = chosen && run_either(self, chosen, call, images);
    if (devices) end_device_call(devices);
    return succeeded;
}

// Scalars come first, because converting one may run code that changes an array.
static Outcome run_with(ExecutableObject *self, PyObject *const *values, bool are_disjoint,
                        HlcArgument *arguments, Image *images) {
    int count = self->snapshot->parameters.count;
    for (int i = 0; i < count; i++) {
        const Parameter *parameter = self->snapshot->parameters.items[i];
        images[i].array = NULL;
        if (!parameter->is_buffer && !parse_scalar(values[i], parameter, &arguments[i].scalar))
            return RAISED;
    }
    if (!describe_images(self, values, arguments, images)) return NEEDS_STAGING;
    if (!are_disjoint && outputs_may_overlap(self->snapshot, images)) return NEEDS_STAGING;
    for (int i = 0; i < count; i++)
        Py_XINCREF(images[i].array);
    PythonCall call;
    begin_call(&call, arguments);
    if (is_profiled(self)) call.call.contexts[HLC_PROFILE_CONTEXT] = profile_of(self);
    bool succeeded = run_described(self, values, &call, images);
    if (!succeeded) suggest_layout(self, values, &call.call);
    for (int i = 0; i < count; i++)
        Py_XDECREF(images[i].array);
    return end_call(&call, succeeded) ? RAN : RAISED;
}

static Outcome try_to_run(ExecutableObject *self, PyObject *const *values, bool are_disjoint) {
    size_t count = (size_t)self->snapshot->parameters.count + (size_t)self->snapshot->answer_count;
    if (count <= SMALL_COUNT) {
        HlcArgument arguments[SMALL_COUNT];
        Image images[SMALL_COUNT];
        return run_with(self, values, are_disjoint, arguments, images);
    }
    Image *images = PyMem_Malloc(count * (sizeof(Image) + sizeof(HlcArgument)));
    if (!images) {
        PyErr_NoMemory();
        return RAISED;
    }
    Outcome outcome = run_with(self, values, are_disjoint, (HlcArgument *)(images + count), images);
    PyMem_Free(images);
    return outcome;
}

// A run that a function of the package takes charge of.
typedef struct Delegation {
    ExecutableObject *self;
    PyObject *const *values;
    const char *module, *function;
} Delegation;

static void run_in_python(void *data) {
    const Delegation *job = data;
    PyObject *values = temporary_list();
    for (int i = 0; i < job->self->snapshot->parameters.count; i++)
        append(values, job->values[i]);
    PyObject *run = temporary(package_attribute(job->module, job->function));
    temporary(PyObject_CallFunctionObjArgs(run, job->self, values, NULL));
}

bool run_executable(ExecutableObject *self, PyObject *const *values) {
    if (is_profiled(self) && !profile_of(self))
        return guarded(run_in_python,
                       &(Delegation){self, values, "halide_c._profile", "report_run"});
    Outcome outcome = try_to_run(self, values, false);
    if (outcome == NEEDS_STAGING)
        return guarded(run_in_python,
                       &(Delegation){self, values, "halide_c._staging", "run_staged"});
    return outcome == RAN;
}

void run_staged(ExecutableObject *self, PyObject *const *values) {
    Outcome outcome = try_to_run(self, values, true);
    check(outcome != RAISED);
    ENSURE(outcome == RAN);
}
