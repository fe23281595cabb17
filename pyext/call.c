// From Python values to the driver's arguments: the one path that every run takes, and the
// Executable's methods.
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

typedef struct Image {
    HlcBuffer buffer;
    PyObject *array; // Kept alive for the run, whatever becomes of its Buffer meanwhile.
} Image;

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

static PyObject *array_at(const void *images, int parameter) {
    return ((const Image *)images)[parameter].array;
}

static bool run_on(ExecutableObject *self, Executable *executable, PythonCall *call,
                   Image *images) {
    return self->functions ? run_calling_out(executable, self->functions, call, array_at, images)
                           : executable_run(executable, &call->call);
}

// Inlining can fold away a read that storing keeps, so an automatic schedule may refuse a call that
// the pipeline's own accepts. If both refuse it, the first has the last word.
static bool run_either(ExecutableObject *self, Executable *chosen, PythonCall *call,
                       Image *images) {
    if (run_on(self, chosen, call, images)) return true;
    if (chosen == self->executable || call->call.error.kind != ERROR_BOUNDS) return false;
    Error first = call->call.error;
    call->call.is_quiet = true;
    if (run_on(self, self->executable, call, images)) return true;
    if (call->call.error.kind != ERROR_HOST) call->call.error = first;
    return false;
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
    bool has_devices = target_has(&self->target, FEATURE_SIMULATOR);
    for (int i = 0; i < count; i++) {
        Py_XINCREF(images[i].array);
        has_devices |=
            images[i].array && images[i].array != values[i] && ((BufferObject *)values[i])->mirror;
    }
    PythonCall call;
    begin_call(&call, arguments);
    if (is_profiled(self)) call.call.contexts[HLC_PROFILE_CONTEXT] = profile_of(self);
    Executable *executable = executable_for(self, &call);
    DeviceCall *devices =
        executable && has_devices ? begin_device_call(self, values, &call.call) : NULL;
    if (executable && has_devices && !devices) {
        call.call.error.kind = ERROR_HOST;
        executable = NULL;
    }
    bool succeeded = executable && run_either(self, executable, &call, images);
    if (devices) end_device_call(devices);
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
typedef struct Handover {
    ExecutableObject *self;
    PyObject *const *values;
    const char *module, *function;
} Handover;

static void run_in_python(void *data) {
    const Handover *job = data;
    PyObject *values = temporary_list();
    for (int i = 0; i < job->self->snapshot->parameters.count; i++)
        append(values, job->values[i]);
    PyObject *run = temporary(package_attribute(job->module, job->function));
    temporary(PyObject_CallFunctionObjArgs(run, job->self, values, NULL));
}

bool run_executable(ExecutableObject *self, PyObject *const *values) {
    if (is_profiled(self) && !profile_of(self))
        return guarded(run_in_python, &(Handover){self, values, "halide_c._profile", "report_run"});
    Outcome outcome = try_to_run(self, values, false);
    if (outcome == NEEDS_STAGING)
        return guarded(run_in_python, &(Handover){self, values, "halide_c._staging", "run_staged"});
    return outcome == RAN;
}

// One for each parameter, alive until the attempt ends.
static PyObject **to_values(const ExecutableObject *self, PyObject *sequence) {
    PyObject *tuple = temporary(PySequence_Tuple(sequence));
    int count = self->snapshot->parameters.count;
    ENSURE(PyTuple_Size(tuple) == count);
    PyObject **values = NEW_ARRAY(scratch_arena(), PyObject *, count);
    for (int i = 0; i < count; i++)
        values[i] = PyTuple_GetItem(tuple, i);
    return values;
}

GUARDED(run_method, object, sequence) {
    ExecutableObject *self = (ExecutableObject *)object;
    check(run_executable(self, to_values(self, sequence)));
    Py_RETURN_NONE;
}

GUARDED(run_disjoint, object, sequence) {
    ExecutableObject *self = (ExecutableObject *)object;
    Outcome outcome = try_to_run(self, to_values(self, sequence), true);
    check(outcome != RAISED);
    ENSURE(outcome == RAN);
    Py_RETURN_NONE;
}

// A sequence of (min, extent, stride), or None for a guess.
static HlcBuffer *to_shape(const Parameter *parameter, const Layout *layout, PyObject *value) {
    int innermost = 0;
    for (int d = 0; d < layout->rank; d++)
        if (layout->axes[d] == layout->rank - 1) innermost = d;
    HlcBuffer *buffer = NEW(scratch_arena(), HlcBuffer);
    *buffer = typical_buffer(parameter, innermost);
    for (int d = 0; value != Py_None && d < buffer->rank; d++) {
        HlcDimension *dimension = &buffer->dimensions[d];
        long long stride;
        check(PyArg_Parse(temporary(PySequence_GetItem(value, d)), "(iiL)", &dimension->min,
                          &dimension->extent, &stride));
        dimension->stride = stride;
    }
    return buffer;
}

HlcArgument *to_shapes(const ExecutableObject *self, PyObject *sequence) {
    PyObject **values = to_values(self, sequence);
    int count = self->snapshot->parameters.count;
    HlcArgument *arguments =
        NEW_ARRAY(scratch_arena(), HlcArgument, count + self->snapshot->answer_count);
    for (int i = 0; i < count; i++) {
        const Parameter *parameter = self->snapshot->parameters.items[i];
        if (parameter->is_buffer)
            arguments[i].buffer = to_shape(parameter, &self->layouts[i], values[i]);
        else if (values[i] != Py_None)
            check(parse_scalar(values[i], parameter, &arguments[i].scalar));
    }
    return arguments;
}

GUARDED(check_parameters, object, shapes) {
    ExecutableObject *self = (ExecutableObject *)object;
    PythonCall call;
    begin_call(&call, to_shapes(self, shapes));
    check(end_call(&call, executable_check_parameters(chosen_executable(self, &call), &call.call)));
    Py_RETURN_NONE;
}

GUARDED(prepare, object, args) {
    ExecutableObject *self = (ExecutableObject *)object;
    PyObject *shapes;
    int makes_code;
    check(PyArg_ParseTuple(args, "Op", &shapes, &makes_code));
    PythonCall call;
    begin_call(&call, to_shapes(self, shapes));
    check(end_call(&call,
                   executable_prepare(chosen_executable(self, &call), &call.call, makes_code)));
    Py_RETURN_NONE;
}

static PyObject *region_object(const HlcBuffer *buffer) {
    PyObject *region = temporary_list();
    for (int d = 0; d < buffer->rank; d++) {
        HlcDimension dimension = buffer->dimensions[d];
        PyObject *stride = dimension.stride == ANY_STRIDE
                               ? Py_None
                               : temporary(PyLong_FromLongLong(dimension.stride));
        PyObject *item = temporary(Py_BuildValue("iiO", dimension.min, dimension.extent, stride));
        append(region, item);
    }
    return region;
}

GUARDED(query_bounds, object, args) {
    ExecutableObject *self = (ExecutableObject *)object;
    PyObject *shapes, *indices;
    int rounds_up;
    check(PyArg_ParseTuple(args, "OO!p", &shapes, &PyTuple_Type, &indices, &rounds_up));
    HlcArgument *arguments = to_shapes(self, shapes);
    int count = self->snapshot->parameters.count;
    HlcBuffer **open = NEW_ARRAY(scratch_arena(), HlcBuffer *, count);
    for (Py_ssize_t i = 0; i < PyTuple_Size(indices); i++) {
        int index;
        check(PyArg_Parse(PyTuple_GetItem(indices, i), "i", &index));
        ENSURE(index >= 0 && index < count && self->snapshot->parameters.items[index]->is_buffer);
        open[index] = (HlcBuffer *)arguments[index].buffer;
    }
    PythonCall call;
    begin_call(&call, arguments);
    Executable *executable = chosen_executable(self, &call);
    check(end_call(&call, executable_query_bounds(executable, &call.call, open, rounds_up)));
    PyObject *regions = temporary_list();
    for (int i = 0; i < count; i++)
        if (open[i]) append(regions, region_object(open[i]));
    return Py_NewRef(regions);
}

static PyObject *bound_object(Term *term, const HlcArgument *arguments) {
    if (!term) return Py_None;
    return temporary(scalar_object(term->type, evaluate_fixed_term(term, arguments)));
}

GUARDED(declared_bounds, object, shapes) {
    ExecutableObject *self = (ExecutableObject *)object;
    const HlcArgument *arguments = to_shapes(self, shapes);
    PyObject *outputs = temporary_list();
    FOR_EACH (output, self->snapshot->outputs) {
        PyObject *bounds = temporary_list();
        for (int d = 0; d < (*output)->rank; d++) {
            const DimensionSchedule *schedule = &(*output)->dimensions[d];
            PyObject *pair = PyTuple_Pack(2, bound_object(schedule->min, arguments),
                                          bound_object(schedule->extent, arguments));
            append(bounds, temporary(pair));
        }
        for (int i = 0; i < (*output)->types.count; i++)
            append(outputs, bounds);
    }
    return Py_NewRef(outputs);
}

GUARDED(source, object, args) {
    static const char *const kinds[] = {
        [SOURCE_SCHEDULE] = "schedule", [SOURCE_LOOP_NEST] = "loop nest",
        [SOURCE_STMT] = "stmt",         [SOURCE_LLVM] = "llvm",
        [SOURCE_ASSEMBLY] = "asm",      [SOURCE_OPENCL] = "opencl",
    };
    ExecutableObject *self = (ExecutableObject *)object;
    PyObject *name, *shapes;
    check(PyArg_ParseTuple(args, "UO", &name, &shapes));
    int kind = 0;
    while (kind < COUNT_OF(kinds) && PyUnicode_CompareWithASCIIString(name, kinds[kind]) != 0)
        kind++;
    ENSURE(kind < COUNT_OF(kinds));
    PythonCall call;
    begin_call(&call, shapes == Py_None ? NULL : to_shapes(self, shapes));
    Executable *executable = chosen_executable(self, &call);
    const char *text =
        self->automatic && kind == SOURCE_SCHEDULE
            ? automatic_schedule(self->automatic)
            : executable_source(executable, &call.call, (SourceKind)kind, scratch_arena());
    check(end_call(&call, text != NULL));
    return text_object(text);
}

GUARDED(set_layouts, object, sequence) {
    ExecutableObject *self = (ExecutableObject *)object;
    PyObject **values = to_values(self, sequence);
    for (int i = 0; i < self->snapshot->parameters.count; i++) {
        Layout layout;
        check(parse_layout(values[i], self->snapshot->parameters.items[i]->rank, &layout));
        self->layouts[i] = layout;
    }
    Py_CLEAR(self->descriptions);
    Py_RETURN_NONE;
}

PyMethodDef executable_methods[] = {
    {"run", run_method, METH_O, "Runs it on one value for each parameter."},
    {"run_disjoint", run_disjoint, METH_O, "`run`, for arrays that have been staged."},
    {"check_parameters", check_parameters, METH_O, "Checks requirements and ranges alone."},
    {"prepare", prepare, METH_VARARGS, "Lowers, and perhaps compiles, ahead of a call."},
    {"query_bounds", query_bounds, METH_VARARGS, "The regions needed of some of the buffers."},
    {"declared_bounds", declared_bounds, METH_O, "What `bound` says of each output."},
    {"source", source, METH_VARARGS, "Text for these shapes, or for the latest call."},
    {"set_layouts", set_layouts, METH_O, "Sets how each parameter reads an ndarray."},
    {0},
};
