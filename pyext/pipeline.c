// The base of hl.Pipeline: its outputs and requirements, and the Executable that is up to date.
#include "executable.h"

#include <string.h>

#include "lang/revival.h"
#include "language.h"

typedef struct PipelineObject {
    Reference reference;       // To the Pipeline, or NULL while it is undefined.
    ExecutableObject *current; // NULL, or as of this many edits:
    uint64_t edits;
} PipelineObject;

Pipeline *defined_pipeline(PyObject *self) {
    Pipeline *pipeline = referent(self, OBJECT_PIPELINE);
    if (!pipeline) fail(ERROR_HALIDE, "The Pipeline is undefined. Make one from a Func or a list.");
    return pipeline;
}

static void replace_current(PipelineObject *self, PyObject *executable) {
    PyObject *old = (PyObject *)self->current;
    self->current = (ExecutableObject *)Py_XNewRef(executable);
    Py_XDECREF(old);
}

static void replace_pipeline(PipelineObject *self, Pipeline *pipeline) {
    Object *old = self->reference.object;
    self->reference.object = object_retain(pipeline);
    replace_current(self, NULL);
    object_release(old);
}

GUARDED(set_outputs, object, sequence) {
    PipelineObject *self = (PipelineObject *)object;
    PyObject *items = temporary(PySequence_Tuple(sequence));
    FuncList outputs = {0};
    for (Py_ssize_t i = 0; i < PyTuple_Size(items); i++) {
        PyObject *item = PyTuple_GetItem(items, i);
        if (!as_func(item))
            return PyErr_Format(PyExc_TypeError, "An output must be a Func, but one is %R.", item);
        PUSH(scratch_arena(), outputs, as_func(item));
    }
    replace_pipeline(self, pipeline_new(outputs));
    Py_RETURN_NONE;
}

static Producer to_producer(PyObject *value) {
    PyObject *func, *extents;
    check(PyArg_ParseTuple(value, "OO", &func, &extents));
    Producer producer = {to_object(func, OBJECT_FUNC, "a Func"), to_terms(extents, to_term)};
    ENSURE(producer.extents.count == producer.func->rank);
    FOR_EACH (extent, producer.extents)
        *extent = term_settled(*extent);
    return producer;
}

// Takes an encoding and, for each input, None or what to use in its place. For an image that may be
// a tuple of a Func and its extents. Returns the inputs.
GUARDED(revive, object, args) {
    PyObject *encoding, *stand_ins;
    check(PyArg_ParseTuple(args, "SO!", &encoding, &PyTuple_Type, &stand_ins));
    Revival revival = {0};
    Producer *producers = NEW_ARRAY(scratch_arena(), Producer, PyTuple_Size(stand_ins));
    for (Py_ssize_t i = 0; i < PyTuple_Size(stand_ins); i++) {
        PyObject *item = PyTuple_GetItem(stand_ins, i);
        if (PyTuple_Check(item)) {
            producers[i] = to_producer(item);
            revival.producers = producers;
            item = Py_None;
        }
        Parameter *given =
            item == Py_None || as_parameter(item) ? as_parameter(item) : to_image(item);
        PUSH(scratch_arena(), revival.inputs, given);
    }
    revive_pipeline(&revival, (const uint8_t *)PyBytes_AsString(encoding),
                    (size_t)PyBytes_Size(encoding));
    replace_pipeline((PipelineObject *)object, revival.pipeline);
    PyObject *inputs = temporary(PyTuple_New(revival.inputs_met));
    for (int i = 0; i < revival.inputs_met; i++)
        PyTuple_SetItem(inputs, i, checked(parameter_object(revival.inputs.items[i])));
    return Py_NewRef(inputs);
}

static PyObject *func_objects(FuncList funcs) {
    PyObject *list = temporary_list();
    FOR_EACH (func, funcs)
        append(list, temporary(func_object(*func)));
    return Py_NewRef(list);
}

GUARDED(outputs, self, unused) {
    return func_objects(defined_pipeline(self)->outputs);
}

GUARDED(funcs, self, unused) {
    return func_objects(pipeline_funcs(defined_pipeline(self)));
}

GUARDED(defined, self, unused) {
    return PyBool_FromLong(referent(self, OBJECT_PIPELINE) != NULL);
}

GUARDED(add_requirement, self, args) {
    if (PyTuple_Size(args) == 0) fail(ERROR_TYPE, "add_requirement needs a condition.");
    Term *condition = to_term(PyTuple_GetItem(args, 0));
    TermList parts = to_message(temporary(PyTuple_GetSlice(args, 1, PyTuple_Size(args))));
    pipeline_add_requirement(defined_pipeline(self), condition, parts);
    Py_RETURN_NONE;
}

static bool is_equivalent(const ExecutableObject *a, const ExecutableObject *b) {
    size_t size = a->snapshot->encoding_size;
    if (!same_target(&a->target, &b->target) || size != b->snapshot->encoding_size) return false;
    if (memcmp(a->snapshot->encoding, b->snapshot->encoding, size) != 0) return false;
    for (Py_ssize_t i = 0; i < PyTuple_Size(a->originals); i++)
        if (PyTuple_GetItem(a->originals, i) != PyTuple_GetItem(b->originals, i)) return false;
    return true;
}

// An edit to anything at all costs a new snapshot, but only a real change costs the compiled code.
GUARDED(current_executable, object, choice) {
    PipelineObject *self = (PipelineObject *)object;
    Target target = to_target(choice);
    uint64_t edits = edit_count();
    if (!self->current || self->edits != edits || !same_target(&self->current->target, &target)) {
        PyObject *fresh = temporary(executable_object(defined_pipeline(object), NULL, &target));
        if (!self->current || !is_equivalent(self->current, (ExecutableObject *)fresh)) {
            automate_if_vast((ExecutableObject *)fresh);
            replace_current(self, fresh);
        }
        self->edits = edits;
    }
    return Py_NewRef(self->current ? (PyObject *)self->current : Py_None);
}

GUARDED(forget_executable, self, unused) {
    replace_current((PipelineObject *)self, NULL);
    Py_RETURN_NONE;
}

GUARDED(new_executable, self, args) {
    PyObject *sequence, *choice;
    check(PyArg_ParseTuple(args, "OO", &sequence, &choice));
    Target target = to_target(choice);
    if (sequence == Py_None) return executable_object(defined_pipeline(self), NULL, &target);
    PyObject *items = temporary(PySequence_Tuple(sequence));
    ParameterList inputs = {0};
    for (Py_ssize_t i = 0; i < PyTuple_Size(items); i++) {
        PyObject *item = PyTuple_GetItem(items, i);
        if (!as_parameter(item) || as_parameter(item)->is_output)
            return PyErr_Format(PyExc_TypeError,
                                "An input must be a Param or an ImageParam, but one is %R.", item);
        PUSH(scratch_arena(), inputs, as_parameter(item));
    }
    return executable_object(defined_pipeline(self), &inputs, &target);
}

static int pipeline_traverse(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(((PipelineObject *)self)->current);
    return reference_traverse(self, visit, arg);
}

static void pipeline_dealloc(PyObject *self) {
    PyObject_GC_UnTrack(self);
    replace_current((PipelineObject *)self, NULL);
    reference_dealloc(self);
}

static PyMethodDef methods[] = {
    {"outputs", outputs, METH_NOARGS, "outputs($self)\n--\n\nThe Funcs that it was made from."},
    {"defined", defined, METH_NOARGS, "defined($self)\n--\n\nWhether it has any outputs."},
    {"add_requirement", add_requirement, METH_VARARGS,
     "add_requirement($self, condition, /, *message)\n--\n\n"
     "Makes a call raise ParamError, before anything else is checked, unless `condition` holds.\n\n"
     "The condition, and the values among the message's parts, may mention only parameters."},
    {"_set_outputs", set_outputs, METH_O, NULL},
    {"_revive", revive, METH_VARARGS, NULL},
    {"_funcs", funcs, METH_NOARGS, NULL},
    {"_current_executable", current_executable, METH_O, NULL},
    {"_forget_executable", forget_executable, METH_NOARGS, NULL},
    {"_new_executable", new_executable, METH_VARARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "A Pipeline's outputs, requirements and compiled code."},
    {Py_tp_dealloc, pipeline_dealloc},
    {Py_tp_traverse, pipeline_traverse},
    {Py_tp_methods, methods},
    {0},
};

static PyType_Spec spec = {"halide_c._native.PipelineBase", sizeof(PipelineObject), 0,
                           Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC, slots};

GUARDED(bound_value, module, object) {
    const Parameter *parameter = as_parameter(object);
    if (!parameter) return Py_NewRef(object);
    if (parameter->is_buffer || parameter->is_sampler)
        return Py_NewRef(parameter->handle ? parameter->handle : Py_None);
    if (!parameter->has_value) Py_RETURN_NONE;
    return scalar_object(parameter->type, parameter->value);
}

GUARDED(is_spliceable, module, executable) {
    return PyBool_FromLong(can_be_spliced(to_executable(executable)->snapshot));
}

static PyMethodDef functions[] = {
    {"can_be_spliced", is_spliceable, METH_O,
     "Whether an Executable's Funcs can be revived as part of another pipeline."},
    {"bound_value", bound_value, METH_O,
     "What a Param or an ImageParam is set to, or None. An embedded Buffer is its own value."},
    {0},
};

int add_pipeline_type(PyObject *module) {
    return add_type(module, &spec, reference_type) ? PyModule_AddFunctions(module, functions) : -1;
}
