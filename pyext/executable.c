// The Executable type: how one is made, its methods, and what it tells Python about its snapshot.
// Pipelines, Callables and Kernels all call through one, by the path in call.c.
#include "executable.h"

#include "arrays.h"

#include <stdio.h>

#include "language.h"

static PyTypeObject *executable_type;

ExecutableObject *to_executable(PyObject *value) {
    ENSURE(PyObject_TypeCheck(value, executable_type));
    return (ExecutableObject *)value;
}

// Takes the snapshot out of its slot. The result is dropped when the attempt ends.
static ExecutableObject *wrap_snapshot(Snapshot **slot, const Target *target, const Probe *probe) {
    Snapshot *snapshot = *slot;
    ExecutableObject *self = (ExecutableObject *)temporary(PyType_GenericAlloc(executable_type, 0));
    self->layouts = NEW_ARRAY(&snapshot->arena, Layout, snapshot->parameters.count);
    self->executable = executable_new(snapshot, target, probe);
    *slot = NULL;
    self->snapshot = snapshot;
    self->target = *target;
    self->constrains_outputs = executable_constrains_outputs(self->executable);
    if (snapshot->calls_out) self->functions = find_host_functions(snapshot);
    return self;
}

PyObject *executable_object(Pipeline *pipeline, const ParameterList *inputs, const Target *target) {
    ParameterList originals = {0};
    Snapshot **slot = new_snapshot_slot();
    *slot = snapshot_take(pipeline, inputs, &originals);
    ExecutableObject *self = wrap_snapshot(slot, target, &(Probe){0});
    self->originals = checked(PyTuple_New(self->snapshot->input_count));
    for (int i = 0; i < self->snapshot->input_count; i++) {
        Parameter *original = originals.items[i];
        if (original->is_buffer) self->layouts[i] = layout_of(original);
        PyTuple_SetItem(self->originals, i, checked(parameter_object(original)));
    }
    return Py_NewRef((PyObject *)self);
}

GUARDED(decode_executable, module, args) {
    PyObject *encoding, *choice;
    const char *last_pass;
    Probe probe;
    check(PyArg_ParseTuple(args, "SOIz", &encoding, &choice, &probe.cautions, &last_pass));
    (void)snprintf(probe.last_pass, sizeof probe.last_pass, "%s", last_pass ? last_pass : "");
    Target target = to_target(choice);
    Snapshot **slot = new_snapshot_slot();
    *slot = snapshot_decode((const uint8_t *)PyBytes_AsString(encoding),
                            (size_t)PyBytes_Size(encoding));
    ExecutableObject *self = wrap_snapshot(slot, &target, &probe);
    self->originals = checked(PyTuple_New(0));
    return Py_NewRef((PyObject *)self);
}

// Methods.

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
    run_staged(self, to_values(self, sequence));
    Py_RETURN_NONE;
}

// A sequence of (min, extent, stride), or None for a guess. A Shape also has its elements.
static HlcBuffer *to_shape(const Parameter *parameter, const Layout *layout, PyObject *value) {
    int innermost = 0;
    for (int d = 0; d < layout->rank; d++)
        if (layout->axes[d] == layout->rank - 1) innermost = d;
    HlcBuffer *buffer = NEW(scratch_arena(), HlcBuffer);
    if (PyObject_HasAttrString(value, "image") &&
        describe_image(temporary(PyObject_GetAttrString(value, "image")), layout, parameter->type,
                       parameter->rank, false, buffer))
        return buffer;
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

static PyObject *check_with(bool (*judge)(Executable *, Call *), PyObject *object,
                            PyObject *shapes) {
    ExecutableObject *self = (ExecutableObject *)object;
    PythonCall call;
    begin_call(&call, to_shapes(self, shapes));
    Executable *executable = chosen_executable(self, call.call.arguments);
    check(end_call(&call, judge(executable, &call.call)));
    Py_RETURN_NONE;
}

GUARDED(check_method, object, shapes) {
    return check_with(executable_check, object, shapes);
}

GUARDED(check_parameters, object, shapes) {
    return check_with(executable_check_parameters, object, shapes);
}

GUARDED(prepare, object, args) {
    ExecutableObject *self = (ExecutableObject *)object;
    PyObject *shapes;
    int makes_code;
    check(PyArg_ParseTuple(args, "Op", &shapes, &makes_code));
    PythonCall call;
    begin_call(&call, to_shapes(self, shapes));
    Executable *executable = chosen_executable(self, call.call.arguments);
    check(end_call(&call, executable_prepare(executable, &call.call, makes_code)));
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
    check(PyArg_ParseTuple(args, "OO!", &shapes, &PyTuple_Type, &indices));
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
    Executable *executable = executable_needs_schedule(self->executable)
                                 ? chosen_executable(self, call.call.arguments)
                                 : self->executable;
    check(end_call(&call, executable_query_bounds(executable, &call.call, open)));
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

static PyObject *source_object(ExtentSource source) {
    if (!source.image) return Py_None;
    return temporary(Py_BuildValue("ii", source.image->object.index, source.dimension));
}

GUARDED(plan_results_method, object, positions) {
    ExecutableObject *self = (ExecutableObject *)object;
    const ParameterList *parameters = &self->snapshot->parameters;
    ParameterList images = {0};
    IntList order = to_ints(positions);
    FOR_EACH (position, order) {
        ENSURE(*position >= 0 && *position < self->snapshot->input_count);
        if (parameters->items[*position]->is_buffer)
            PUSH(scratch_arena(), images, parameters->items[*position]);
    }
    self->results = plan_results((Snapshot *)self->snapshot, images);
    PyObject *plans = temporary_list();
    for (int i = 0; i < parameters->count - self->snapshot->input_count; i++) {
        const Result *result = &self->results[i];
        PyObject *sources = temporary_list(), *model = Py_None;
        for (int d = 0; d < result->func->rank; d++)
            append(sources, source_object(result->dimensions[d].source));
        if (result->model) model = temporary(PyLong_FromLong(result->model->object.index));
        append(plans, temporary(PyTuple_Pack(2, model, sources)));
    }
    return Py_NewRef(plans);
}

// A result whose shape is None has the extents that the inputs give it.
GUARDED(result_regions, object, sequence) {
    ExecutableObject *self = (ExecutableObject *)object;
    ENSURE(self->results);
    PyObject **shapes = to_values(self, sequence), *regions = temporary_list();
    PythonCall call;
    begin_call(&call, to_shapes(self, sequence));
    for (int i = self->snapshot->input_count; i < self->snapshot->parameters.count; i++) {
        HlcBuffer region = *call.call.arguments[i].buffer;
        const Result *result = &self->results[i - self->snapshot->input_count];
        check(
            end_call(&call, find_result_region(result, &call.call, shapes[i] != Py_None, &region)));
        for (int d = 0; d < region.rank; d++)
            region.dimensions[d].stride = ANY_STRIDE;
        append(regions, region_object(&region));
    }
    return Py_NewRef(regions);
}

GUARDED(source, object, args) {
    static const char *const kinds[] = {
        [SOURCE_SCHEDULE] = "schedule", [SOURCE_LOOP_NEST] = "loop nest",
        [SOURCE_STMT] = "stmt",         [SOURCE_LLVM] = "llvm",
        [SOURCE_ASSEMBLY] = "asm",      [SOURCE_OPENCL] = "opencl",
        [SOURCE_PTX] = "ptx",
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
    Executable *executable = chosen_executable(self, call.call.arguments);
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

static PyMethodDef methods[] = {
    {"run", run_method, METH_O, "Runs it on one value for each parameter."},
    {"run_disjoint", run_disjoint, METH_O, "`run`, for arrays that have been staged."},
    {"check", check_method, METH_O, "Raises what a run on these shapes would, before it began."},
    {"check_parameters", check_parameters, METH_O, "Checks requirements and ranges alone."},
    {"prepare", prepare, METH_VARARGS, "Lowers, and perhaps compiles, ahead of a call."},
    {"query_bounds", query_bounds, METH_VARARGS, "The regions needed of some of the buffers."},
    {"declared_bounds", declared_bounds, METH_O, "What `bound` says of each output."},
    {"plan_results", plan_results_method, METH_O,
     "Where each result has its layout and extents from."},
    {"result_regions", result_regions, METH_O, "The region of each result of a call."},
    {"source", source, METH_VARARGS, "Text for these shapes, or for the latest call."},
    {"set_layouts", set_layouts, METH_O, "Sets how each parameter reads an ndarray."},
    {0},
};

// Attributes.

static PyObject *describe_parameter(const ExecutableObject *self, int index) {
    const Parameter *parameter = self->snapshot->parameters.items[index];
    PyObject *axes = parameter->is_buffer
                         ? temporary(layout_object(&self->layouts[index], parameter->rank))
                         : Py_None;
    PyObject *slot_class = temporary(package_attribute("halide_c._run.running", "Slot"));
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

static PyObject *get_constrains_outputs(PyObject *self, void *closure) {
    (void)closure;
    return PyBool_FromLong(((ExecutableObject *)self)->constrains_outputs);
}

static PyObject *get_peeked(PyObject *self, void *closure) {
    (void)closure;
    const TermList *peeks = &((ExecutableObject *)self)->snapshot->peeks;
    PyObject *positions = PyTuple_New(peeks->count);
    for (int i = 0; positions && i < peeks->count; i++) {
        const Term *read =
            peeks->items[i]->op == OP_CAST ? peeks->items[i]->args[0] : peeks->items[i];
        PyTuple_SetItem(positions, i, PyLong_FromLong(read->parameter->object.index));
    }
    return positions;
}

static int executable_traverse(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(((ExecutableObject *)self)->functions);
    Py_VISIT(((ExecutableObject *)self)->originals);
    return 0;
}

static void executable_dealloc(PyObject *object) {
    ExecutableObject *self = (ExecutableObject *)object;
    PyObject_GC_UnTrack(object);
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
    {"constrains_outputs", get_constrains_outputs, NULL, "Whether it may want other regions.",
     NULL},
    {"peeked", get_peeked, NULL, "The inputs whose elements can decide what is needed.", NULL},
    {"encoding", get_encoding, NULL, "The snapshot, for `decode_executable`.", NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "A snapshot of a pipeline, a target, and the code compiled for them so far."},
    {Py_tp_dealloc, executable_dealloc},
    {Py_tp_traverse, executable_traverse},
    {Py_tp_methods, methods},
    {Py_tp_getset, properties},
    {0},
};

static PyType_Spec spec = {
    "halide_c._native.Executable", sizeof(ExecutableObject), 0,
    Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_HAVE_GC, slots};

static PyMethodDef functions[] = {
    {"decode_executable", decode_executable, METH_VARARGS,
     "An Executable from an encoding, a target, and cautions and a last pass to force."},
    {0},
};

int add_executable_type(PyObject *module) {
    executable_type = add_type(module, &spec, NULL);
    return executable_type ? PyModule_AddFunctions(module, functions) : -1;
}
