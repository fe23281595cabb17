// The Executable type: how one is made, and what it tells Python about its snapshot. Pipelines,
// Callables and Kernels all call through one. Its methods are in call.c.
#include "executable.h"

#include <stdio.h>

#include "native.h"

static PyTypeObject *executable_type;

ExecutableObject *to_executable(PyObject *value) {
    ENSURE(PyObject_TypeCheck(value, executable_type));
    return (ExecutableObject *)value;
}

static void free_unowned_snapshot(void *slot) {
    snapshot_free(*(Snapshot **)slot);
}

// Takes over the snapshot. The result is dropped when the attempt ends.
static ExecutableObject *wrap_snapshot(Snapshot *(*make)(void *), void *data, const Target *target,
                                       const Probe *probe) {
    Snapshot **unowned = NEW(scratch_arena(), Snapshot *);
    defer(free_unowned_snapshot, unowned);
    Snapshot *snapshot = *unowned = make(data);
    ExecutableObject *self = (ExecutableObject *)temporary(PyType_GenericAlloc(executable_type, 0));
    self->layouts = NEW_ARRAY(&snapshot->arena, Layout, snapshot->parameters.count);
    self->executable = executable_new(snapshot, target, probe);
    *unowned = NULL;
    self->snapshot = snapshot;
    self->target = *target;
    if (snapshot->calls_out) self->functions = find_host_functions(snapshot);
    return self;
}

typedef struct Taking {
    Pipeline *pipeline;
    const ParameterList *inputs;
    ParameterList originals;
} Taking;

static Snapshot *take(void *data) {
    Taking *taking = data;
    return snapshot_take(taking->pipeline, taking->inputs, &taking->originals);
}

PyObject *executable_object(Pipeline *pipeline, const ParameterList *inputs, const Target *target) {
    Taking taking = {pipeline, inputs, {0}};
    ExecutableObject *self = wrap_snapshot(take, &taking, target, &(Probe){0});
    self->originals = checked(PyTuple_New(self->snapshot->input_count));
    for (int i = 0; i < self->snapshot->input_count; i++) {
        Parameter *original = taking.originals.items[i];
        if (original->is_buffer) self->layouts[i] = layout_of(original);
        PyTuple_SetItem(self->originals, i, checked(parameter_object(original)));
    }
    return Py_NewRef((PyObject *)self);
}

static Snapshot *decode(void *bytes) {
    return snapshot_decode((const uint8_t *)PyBytes_AsString(bytes), (size_t)PyBytes_Size(bytes));
}

GUARDED(decode_executable, module, args) {
    PyObject *encoding, *choice;
    const char *last_pass;
    Probe probe;
    check(PyArg_ParseTuple(args, "SOIz", &encoding, &choice, &probe.cautions, &last_pass));
    (void)snprintf(probe.last_pass, sizeof probe.last_pass, "%s", last_pass ? last_pass : "");
    Target target = to_target(choice);
    ExecutableObject *self = wrap_snapshot(decode, encoding, &target, &probe);
    self->originals = checked(PyTuple_New(0));
    return Py_NewRef((PyObject *)self);
}

static PyObject *describe_parameter(const ExecutableObject *self, int index) {
    const Parameter *parameter = self->snapshot->parameters.items[index];
    PyObject *axes = parameter->is_buffer
                         ? temporary(layout_object(&self->layouts[index], parameter->rank))
                         : Py_None;
    PyObject *slot_class = temporary(package_attribute("halide_c._running", "Slot"));
    return PyObject_CallFunction(slot_class, "ssOOOiN", parameter->name, parameter->place,
                                 temporary(type_object(parameter->type)), axes,
                                 parameter->is_output ? Py_True : Py_False,
                                 parameter->host_alignment, PyBool_FromLong(parameter->is_sampler));
}

GUARDED(list_parameters, object, unused) {
    const ExecutableObject *self = (ExecutableObject *)object;
    PyObject *list = temporary_list();
    for (int i = 0; i < self->snapshot->parameters.count; i++)
        append(list, temporary(describe_parameter(self, i)));
    return PyList_AsTuple(list);
}

static PyObject *get_parameters(PyObject *object, void *closure) {
    (void)closure;
    ExecutableObject *self = (ExecutableObject *)object;
    if (self->descriptions) return Py_NewRef(self->descriptions);
    PyObject *descriptions = list_parameters(object, NULL);
    // Making them runs Python code, so another thread may have finished first.
    if (!self->descriptions) self->descriptions = Py_XNewRef(descriptions);
    return descriptions;
}

static PyObject *get_originals(PyObject *self, void *closure) {
    (void)closure;
    return Py_NewRef(((ExecutableObject *)self)->originals);
}

static PyObject *get_encoding(PyObject *self, void *closure) {
    (void)closure;
    const Snapshot *snapshot = ((ExecutableObject *)self)->snapshot;
    return PyBytes_FromStringAndSize((const char *)snapshot->encoding,
                                     (Py_ssize_t)snapshot->encoding_size);
}

static void executable_dealloc(PyObject *object) {
    ExecutableObject *self = (ExecutableObject *)object;
    automatic_free(self->automatic);
    executable_free(self->executable);
    Py_XDECREF(self->originals);
    Py_XDECREF(self->functions);
    Py_XDECREF(self->descriptions);
    free_instance(object);
}

static PyGetSetDef properties[] = {
    {"slots", get_parameters, NULL, "A Slot for each input, then each output.", NULL},
    {"originals", get_originals, NULL, "The Param, ImageParam or Buffer of each input.", NULL},
    {"encoding", get_encoding, NULL, "The snapshot, for `decode_executable`.", NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "A snapshot of a pipeline, a target, and the code compiled for them so far."},
    {Py_tp_dealloc, executable_dealloc},
    {Py_tp_methods, executable_methods},
    {Py_tp_getset, properties},
    {0},
};

static PyType_Spec spec = {"halide_c._native.Executable", sizeof(ExecutableObject), 0,
                           Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};

static PyMethodDef functions[] = {
    {"decode_executable", decode_executable, METH_VARARGS,
     "An Executable from an encoding, a target, and cautions and a last pass to force."},
    {0},
};

int add_executable_type(PyObject *module) {
    executable_type = add_type(module, &spec, NULL);
    return executable_type ? PyModule_AddFunctions(module, functions) : -1;
}
