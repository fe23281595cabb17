// Compiling ahead of time, for halide_c/_aot. `Function.description` there gives what is read here.
// Its tuples, which cannot change, keep everything alive while the GIL is released.
#include "executable.h"

#include "aot/aot.h"
#include "aot/objects.h"
#include "language.h"

// (name, the index of its parameter or -1, default value or None)
static Argument to_argument(PyObject *item, const Snapshot *snapshot) {
    Argument argument = {0};
    int index;
    PyObject *value;
    check(PyArg_ParseTuple(item, "siO", &argument.name, &index, &value));
    ENSURE(index < snapshot->parameters.count);
    if (index >= 0) argument.parameter = snapshot->parameters.items[index];
    if (index >= 0 && value != Py_None) {
        Bits *bits = NEW(scratch_arena(), Bits);
        check(parse_scalar(value, argument.parameter, bits));
        argument.default_value = bits;
    }
    return argument;
}

// A position, or a dense image as (bytes, mins, extents).
static Binding to_binding(PyObject *item) {
    if (!PyTuple_Check(item)) return (Binding){.position = to_int(item)};
    EmbeddedImage *image = NEW(scratch_arena(), EmbeddedImage);
    PyObject *bytes, *min_items, *extent_items;
    check(PyArg_ParseTuple(item, "SOO", &bytes, &min_items, &extent_items));
    image->bytes = PyBytes_AsString(bytes);
    image->size = (size_t)PyBytes_Size(bytes);
    IntList mins = to_ints(min_items), extents = to_ints(extent_items);
    ENSURE(mins.count == extents.count && mins.count <= MAX_DIMENSIONS);
    int64_t stride = 1;
    for (int d = 0; d < mins.count; stride *= extents.items[d++])
        image->dimensions[d] =
            (halide_dimension_t){mins.items[d], extents.items[d], (int32_t)stride, 0};
    return (Binding){.image = image};
}

// (symbol, target)
static Version to_version(PyObject *item) {
    const char *symbol;
    PyObject *choice;
    check(PyArg_ParseTuple(item, "sO", &symbol, &choice));
    Target target = to_target(choice);
    return (Version){symbol, target_instruction_sets(&target)};
}

static Function to_function(PyObject *item) {
    Function function = {0};
    const char *symbol;
    int answers_queries;
    PyObject *executable, *dimensions, *arguments, *bindings, *versions;
    check(PyArg_ParseTuple(item, "sssipOOO!O!O!", &symbol, &function.name, &function.targets,
                           &function.linkage, &answers_queries, &executable, &dimensions,
                           &PyTuple_Type, &arguments, &PyTuple_Type, &bindings, &PyTuple_Type,
                           &versions));
    const Snapshot *snapshot = to_executable(executable)->snapshot;
    int count = snapshot->parameters.count;
    IntList innermost = to_ints(dimensions);
    ENSURE(innermost.count == count && PyTuple_Size(bindings) == count && PyTuple_Size(arguments));
    function.source = source_for(symbol, snapshot, innermost.items);
    function.answers_queries = answers_queries;
    function.bindings = NEW_ARRAY(scratch_arena(), Binding, count);
    for (int i = 0; i < count; i++)
        function.bindings[i] = to_binding(PyTuple_GetItem(bindings, i));
    for (Py_ssize_t i = 0; i < PyTuple_Size(arguments); i++)
        PUSH(scratch_arena(), function.arguments,
             to_argument(PyTuple_GetItem(arguments, i), snapshot));
    for (Py_ssize_t i = 0; i < PyTuple_Size(versions); i++)
        PUSH(scratch_arena(), function.versions, to_version(PyTuple_GetItem(versions, i)));
    return function;
}

static PyObject *bytes_object(Text text) {
    return PyBytes_FromStringAndSize(text.bytes, (Py_ssize_t)text.length);
}

GUARDED(compile, module, args) {
    Library library = {.arena = scratch_arena(), .interlude = ""};
    PyObject *choice, *functions;
    check(PyArg_ParseTuple(args, "OiO!|s", &choice, &library.kind, &PyTuple_Type, &functions,
                           &library.interlude));
    ENSURE(library.kind <= LIBRARY_KERNELS);
    Target target = to_target(choice);
    library.target = &target;
    for (Py_ssize_t i = 0; i < PyTuple_Size(functions); i++)
        PUSH(scratch_arena(), library.functions, to_function(PyTuple_GetItem(functions, i)));
    Text result;
    PythonCall call;
    begin_call(&call, NULL);
    check(end_call(&call, compile_library(&library, &call.call, &result)));
    return bytes_object(result);
}

static Text to_bytes(PyObject *value) {
    if (!PyBytes_Check(value)) fail_expecting("bytes", value);
    return (Text){.bytes = PyBytes_AsString(value), .length = (size_t)PyBytes_Size(value)};
}

GUARDED(join, module, args) {
    int count = (int)PyTuple_Size(args);
    ENSURE(count > 0);
    Text *objects = NEW_ARRAY(scratch_arena(), Text, count);
    for (int i = 0; i < count; i++)
        objects[i] = to_bytes(PyTuple_GetItem(args, i));
    return bytes_object(join_objects(objects, count));
}

GUARDED(archive, module, members) {
    ENSURE(PyDict_Check(members));
    VECTOR(const char *) names = {0};
    VECTOR(Text) objects = {0};
    PyObject *name, *object;
    for (Py_ssize_t position = 0; PyDict_Next(members, &position, &name, &object);) {
        PUSH(scratch_arena(), names, to_text(name));
        PUSH(scratch_arena(), objects, to_bytes(object));
    }
    return bytes_object(make_archive(names.items, objects.items, objects.count));
}

static PyMethodDef functions[] = {
    {"compile_library", compile, METH_VARARGS,
     "Bytes, from a target, a kind, functions and any interlude."},
    {"join_objects", join, METH_VARARGS,
     "One ELF object from several. The last one's symbols become weak."},
    {"make_archive", archive, METH_O, "A static library, from a dict of names and ELF objects."},
    {0},
};

int add_ahead_functions(PyObject *module) {
    return PyModule_AddFunctions(module, functions);
}
