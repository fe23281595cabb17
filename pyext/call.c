// From Python values to the driver's arguments: the one path that every run takes.
//
// Arrays that can be used as they are never leave C. A call with any other kind goes to
// halide_c._run.staging, which explains what is wrong, or makes copies and comes back.
#include "executable.h"

#include <string.h>

#include "arrays.h"
#include "axis_order.h"
#include "cuda.h"
#include "devices.h"
#include "native.h"
#include "os/float_mode.h"

enum { SMALL_COUNT = 12 }; // So many parameters' arguments stay on the stack.

typedef enum Outcome { RAISED, RAN, NEEDS_STAGING } Outcome;

static bool describe_images(const ExecutableObject *self, PyObject *const *values, int count,
                            const CudaCall *cuda, HlcArgument *arguments, Image *images) {
    for (int i = 0; i < count; i++) {
        const Parameter *parameter = self->snapshot->parameters.items[i];
        if (!parameter->is_buffer) continue;
        HlcBuffer *buffer = &images[i].buffer;
        arguments[i].buffer = buffer;
        images[i].array = cuda && PyCapsule_CheckExact(values[i])
                              ? describe_capsule(cuda, values[i], &self->layouts[i],
                                                 parameter->type, parameter->rank, buffer)
                              : describe_image(values[i], &self->layouts[i], parameter->type,
                                               parameter->rank, parameter->is_output, buffer);
        if (!images[i].array) return false;
        int alignment = parameter->host_alignment;
        if (alignment && (uintptr_t)buffer->host % (unsigned)alignment) return false;
    }
    return true;
}

// Two mappings of one file share their elements, at different addresses.
static bool may_share_a_file(const Image *a, const Image *b) {
    return memory_map_of(a->array) && memory_map_of(b->array);
}

static bool outputs_may_overlap(const Snapshot *snapshot, const Image *images) {
    for (int i = snapshot->input_count; i < snapshot->parameters.count; i++) {
        if (may_overlap_itself(&images[i].buffer)) return true;
        for (int other = 0; other < i; other++)
            if (images[other].array && (may_overlap(&images[i].buffer, &images[other].buffer) ||
                                        may_share_a_file(&images[i], &images[other])))
                return true;
    }
    return false;
}

static bool is_profiled(const ExecutableObject *self) {
    return target_has(&self->target, FEATURE_PROFILE);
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
    bool succeeded =
        chosen && (self->functions ? run_calling_out(chosen, self->functions, call, images)
                                   : executable_run(chosen, &call->call));
    if (devices) end_device_call(devices);
    return succeeded;
}

// What a call's outputs are.
typedef struct Outputs {
    bool are_disjoint; // From the inputs and from each other, for certain.
    PyObject **made;   // NULL if they are among the values. Otherwise, where they are to go...
    PyObject *const *shapes; // ...and for each, NULL or its shape.
    const CudaCall *cuda;    // NULL unless they are on a CUDA device.
} Outputs;

static bool read_shape(PyObject *shape, const Layout *layout, int rank, HlcBuffer *region) {
    if (!PyTuple_CheckExact(shape) || PyTuple_Size(shape) != rank) return false;
    for (int d = 0; d < rank; d++) {
        PyObject *item = PyTuple_GetItem(shape, axis_of(layout, rank, d));
        int is_huge = 0;
        long extent = PyLong_CheckExact(item) ? PyLong_AsLongAndOverflow(item, &is_huge) : -1;
        if (extent < 0 || extent > INT32_MAX) return false;
        region->dimensions[d].extent = (int32_t)extent;
    }
    return true;
}

// Only Python makes results that are parts of larger arrays, or that have unusual strides.
static Outcome check_results(ExecutableObject *self, PythonCall *call, Image *images) {
    int first = self->snapshot->input_count, count = self->snapshot->parameters.count;
    if (count > SMALL_COUNT) return NEEDS_STAGING;
    HlcBuffer wanted[SMALL_COUNT], *open[SMALL_COUNT] = {0};
    for (int i = first; i < count; i++) {
        wanted[i] = images[i].buffer;
        call->call.arguments[i].buffer = open[i] = &wanted[i];
    }
    Executable *chosen = executable_for(self, call);
    bool succeeded = chosen && executable_query_bounds(chosen, &call->call, open);
    for (int i = first; i < count; i++)
        call->call.arguments[i].buffer = &images[i].buffer;
    if (!end_call(call, succeeded)) return RAISED;
    for (int i = first; i < count; i++) {
        for (int d = 0; d < wanted[i].rank; d++) {
            HlcDimension a = wanted[i].dimensions[d], b = images[i].buffer.dimensions[d];
            if (a.min != b.min || a.extent != b.extent ||
                (a.stride != ANY_STRIDE && a.stride != b.stride))
                return NEEDS_STAGING;
        }
    }
    return RAN;
}

// A result is a Buffer if an input is on a device, and has the layout of a Buffer that is its
// model.
static Outcome make_results(ExecutableObject *self, PyObject *const *values, Outputs outputs,
                            PythonCall *call, Image *images) {
    int first = self->snapshot->input_count;
    for (int i = 0; i < first && !outputs.cuda; i++)
        if (has_mirror(values[i], &images[i])) return NEEDS_STAGING;
    for (int i = first; i < self->snapshot->parameters.count; i++) {
        const Result *result = &self->results[i - first];
        const Parameter *buffer = result->buffer;
        PyObject *shape = outputs.shapes[i - first];
        HlcBuffer *region = &images[i].buffer;
        if (buffer->host_alignment ||
            (result->model && is_buffer(values[result->model->object.index])) ||
            (shape && !read_shape(shape, &self->layouts[i], buffer->rank, region)))
            return NEEDS_STAGING;
        if (!end_call(call, find_result_region(result, &call->call, shape, region))) return RAISED;
        call->call.arguments[i].buffer = region;
        images[i].array = outputs.made[i - first] =
            outputs.cuda ? new_cuda_image(outputs.cuda, i - first, &self->layouts[i], buffer->type,
                                          buffer->rank, region)
                         : new_image(&self->layouts[i], buffer->type, buffer->rank, region);
        if (!images[i].array) return RAISED;
        bool is_unsettled = shape && !result->model && !self->layouts[i].rank && !outputs.cuda;
        if (is_unsettled && looks_like_colour(region))
            return NEEDS_STAGING; // Python says if a layout was forgotten.
    }
    return self->constrains_outputs ? check_results(self, call, images) : RAN;
}

// Scalars come first, because converting one may run code that changes an array.
static Outcome run_with(ExecutableObject *self, PyObject *const *values, Outputs outputs,
                        HlcArgument *arguments, Image *images) {
    int count = self->snapshot->parameters.count;
    for (int i = 0; i < count; i++) {
        const Parameter *parameter = self->snapshot->parameters.items[i];
        images[i].array = NULL;
        if (!parameter->is_buffer && !parse_scalar(values[i], parameter, &arguments[i].scalar))
            return RAISED;
    }
    int given = outputs.made ? self->snapshot->input_count : count;
    if (!describe_images(self, values, given, outputs.cuda, arguments, images))
        return NEEDS_STAGING;
    if (!outputs.are_disjoint && outputs_may_overlap(self->snapshot, images)) return NEEDS_STAGING;
    for (int i = 0; i < given; i++)
        Py_XINCREF(images[i].array);
    PythonCall call;
    begin_call(&call, arguments);
    if (outputs.cuda) call.call.device = outputs.cuda->device;
    if (outputs.cuda) call.call.stream = outputs.cuda->stream;
    Outcome outcome = outputs.made ? make_results(self, values, outputs, &call, images) : RAN;
    if (outcome == RAN) {
        if (is_profiled(self)) call.call.contexts[HLC_PROFILE_CONTEXT] = profile_of(self);
        bool succeeded = run_described(self, values, &call, images);
        if (!succeeded && !call.call.needs_host) explain_axis_order(self, values, &call.call);
        outcome = call.call.needs_host ? NEEDS_STAGING : end_call(&call, succeeded) ? RAN : RAISED;
    }
    for (int i = 0; i < given; i++)
        Py_XDECREF(images[i].array);
    return outcome;
}

static Outcome try_to_run(ExecutableObject *self, PyObject *const *values, Outputs outputs) {
    size_t count = (size_t)self->snapshot->parameters.count + (size_t)self->snapshot->answer_count;
    HlcArgument few_arguments[SMALL_COUNT];
    Image few_images[SMALL_COUNT];
    Image *images = count <= SMALL_COUNT
                        ? few_images
                        : PyMem_Malloc(count * (sizeof(Image) + sizeof(HlcArgument)));
    if (!images) {
        PyErr_NoMemory();
        return RAISED;
    }
    HlcArgument *arguments = images == few_images ? few_arguments : (void *)(images + count);
    // Params are rounded, and checked, outside any attempt or run.
    HlcFloatMode callers_mode = hlc_set_float_mode(HLC_DEFAULT_FLOAT_MODE);
    Outcome outcome = run_with(self, values, outputs, arguments, images);
    hlc_set_float_mode(callers_mode);
    if (images != few_images) PyMem_Free(images);
    return outcome;
}

bool run_into_new_arrays(ExecutableObject *self, PyObject **values, PyObject *const *shapes) {
    int first = self->snapshot->input_count, count = self->snapshot->parameters.count;
    for (int i = first; i < count; i++)
        values[i] = NULL;
    if (is_profiled(self)) return false;
    if (try_to_run(self, values, (Outputs){true, values + first, shapes, NULL}) == RAN) return true;
    for (int i = first; i < count; i++)
        Py_CLEAR(values[i]);
    return false;
}

bool run_with_capsules(ExecutableObject *self, PyObject **values, PyObject *const *shapes,
                       const CudaCall *cuda) {
    if (self->functions || is_profiled(self) || !executable_takes_device_buffers(self->executable))
        return false;
    int first = self->snapshot->input_count;
    Outputs outputs = {shapes != NULL, shapes ? values + first : NULL, shapes, cuda};
    Outcome outcome = try_to_run(self, values, outputs);
    for (int i = first; shapes && i < self->snapshot->parameters.count; i++)
        Py_CLEAR(values[i]);
    return outcome == RAN;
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
                       &(Delegation){self, values, "halide_c._run.profile", "report_run"});
    Outcome outcome = try_to_run(self, values, (Outputs){0});
    if (outcome == NEEDS_STAGING)
        return guarded(run_in_python,
                       &(Delegation){self, values, "halide_c._run.staging", "run_staged"});
    return outcome == RAN;
}

void run_staged(ExecutableObject *self, PyObject *const *values) {
    Outcome outcome = try_to_run(self, values, (Outputs){.are_disjoint = true});
    check(outcome != RAISED);
    ENSURE(outcome == RAN);
}
