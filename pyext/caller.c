// The base of Kernel and Callable: matches a call's arguments to an Executable's parameters.
//
// A call that gives all it needs to, plainly, is run from here. Any other goes to the subclass's
// `_finish`, with a list of one value for each slot, and None for those that were not given.
#include "executable.h"

#include <string.h>
#include <structmember.h>

#include "arrays.h"
#include "native.h"

// The slots are the parameters, and then a Kernel's keywords.
enum { SLOT_OUT, SLOT_SHAPE, SLOT_PARAM_MAP, KEYWORD_SLOTS };

enum { AMBIGUOUS = -1 };
enum { SMALL_COUNT = 24 }; // So many slots stay on the stack.

// A call's arguments, as either of Python's protocols gives them.
typedef struct Passed {
    Py_ssize_t count; // By position.
    PyObject *tuple, *dict;
    PyObject *const *array, *names; // The array goes on with a value for each name.
} Passed;

typedef struct CallerObject {
    PyObject ob_base;
    PyObject *(*vectorcall)(PyObject *, PyObject *const *, size_t, PyObject *);
    ExecutableObject *executable; // NULL until it is configured.
    PyObject *settings;           // Owns the objects below.
    PyObject *title;              // "The Kernel for blur"
    PyObject *misuse;             // The class of error for arguments that do not match.
    PyObject *names;              // From each name to its slot, or AMBIGUOUS.

    int *positions; // The slot of each positional argument.
    int position_count;
    PyObject **defaults; // For each parameter, or NULL.

    Arena arena;
} CallerObject;

static int parameter_count(const CallerObject *self) {
    return self->executable->snapshot->parameters.count;
}

// A Kernel's outputs are not among its arguments.
static bool is_kernel(const CallerObject *self) {
    return self->executable->results;
}

static bool bind_keyword(const CallerObject *self, PyObject *name, PyObject *value,
                         PyObject **values) {
    PyObject *found = PyDict_GetItemWithError(self->names, name);
    long slot = found ? PyLong_AsLong(found) : AMBIGUOUS;
    if (slot >= 0 && slot < parameter_count(self) + KEYWORD_SLOTS && !values[slot]) {
        if (value != Py_None) values[slot] = Py_NewRef(value);
        return true;
    }
    const char *format = !found     ? "%U has no argument named %R."
                         : slot < 0 ? "%U has several parameters named %R. Give them by position."
                                    : "%U was given %R twice.";
    if (!PyErr_Occurred()) PyErr_Format(self->misuse, format, self->title, name);
    return false;
}

// Puts new references in `values`, which begin as NULL.
static bool bind(const CallerObject *self, const Passed *given, PyObject **values) {
    if (given->count > self->position_count) {
        PyErr_Format(self->misuse, "%U takes %d arguments by position, but was given %zd.%s",
                     self->title, self->position_count, given->count,
                     self->position_count ? "" : " List its inputs, or give them by name.");
        return false;
    }
    for (Py_ssize_t i = 0; i < given->count; i++) {
        PyObject *value = given->tuple ? PyTuple_GetItem(given->tuple, i) : given->array[i];
        PyObject **slot = &values[self->positions[i]];
        if (value != Py_None && !*slot) *slot = Py_NewRef(value);
    }
    PyObject *name, *value;
    for (Py_ssize_t next = 0; given->dict && PyDict_Next(given->dict, &next, &name, &value);)
        if (!bind_keyword(self, name, value, values)) return false;
    for (Py_ssize_t i = 0; given->names && i < Py_SIZE(given->names); i++)
        if (!bind_keyword(self, PyTuple_GetItem(given->names, i), given->array[given->count + i],
                          values))
            return false;
    return true;
}

static PyObject *value_list(const CallerObject *self, PyObject *const *values) {
    int count = parameter_count(self) + (is_kernel(self) ? KEYWORD_SLOTS : 0);
    PyObject *list = PyList_New(count);
    for (int i = 0; list && i < count; i++)
        PyList_SetItem(list, i, Py_NewRef(values[i] ? values[i] : Py_None));
    return list;
}

static PyObject *finish_in_python(CallerObject *self, PyObject *const *values) {
    return PyObject_CallMethod((PyObject *)self, "_finish", "N", value_list(self, values));
}

// Borrows the first `count` values, or their defaults. Returns whether there are all of them.
static bool complete(const CallerObject *self, PyObject *const *values, int count,
                     PyObject **completed) {
    for (int i = 0; i < count; i++) {
        completed[i] = values[i] ? values[i] : self->defaults[i];
        if (!completed[i]) return false;
    }
    return true;
}

// Borrows the outputs from `out`, if it is plainly an ndarray for each.
static bool unpack_outputs(const CallerObject *self, PyObject *out, PyObject **completed) {
    int first = self->executable->snapshot->input_count, count = parameter_count(self) - first;
    if (count > 1 && !(PyTuple_CheckExact(out) && PyTuple_Size(out) == count)) return false;
    for (int i = 0; i < count; i++) {
        completed[first + i] = count > 1 ? PyTuple_GetItem(out, i) : out;
        if (!is_array(completed[first + i])) return false;
        const Parameter *model = self->executable->results[i].model;
        if (model && !is_array(completed[model->object.index])) return false;
    }
    return true;
}

// `shape` is for every result, or is a tuple of one for each.
static void unpack_shapes(PyObject *shape, int count, PyObject **shapes) {
    bool is_one_each = shape && PyTuple_CheckExact(shape) && PyTuple_Size(shape) == count &&
                       PyTuple_CheckExact(PyTuple_GetItem(shape, 0));
    for (int i = 0; i < count; i++)
        shapes[i] = is_one_each ? PyTuple_GetItem(shape, i) : shape;
}

// Takes over the references.
static PyObject *pack_results(PyObject **results, int count) {
    if (count == 1) return results[0];
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; i < count; i++)
        if (tuple)
            PyTuple_SetItem(tuple, i, results[i]);
        else
            Py_DECREF(results[i]);
    return tuple;
}

static PyObject *call_kernel(CallerObject *self, PyObject *const *values, PyObject **completed) {
    int first = self->executable->snapshot->input_count, count = parameter_count(self) - first;
    PyObject *const *keywords = values + parameter_count(self), *out = keywords[SLOT_OUT];
    if ((out && keywords[SLOT_SHAPE]) || keywords[SLOT_PARAM_MAP] ||
        !complete(self, values, first, completed))
        return finish_in_python(self, values);
    if (out) {
        if (!unpack_outputs(self, out, completed)) return finish_in_python(self, values);
        return run_executable(self->executable, completed) ? Py_NewRef(out) : NULL;
    }
    PyObject **shapes = completed + parameter_count(self);
    unpack_shapes(keywords[SLOT_SHAPE], count, shapes);
    if (run_into_new_arrays(self->executable, completed, shapes))
        return pack_results(completed + first, count);
    return PyErr_Occurred() ? NULL : finish_in_python(self, values);
}

static PyObject *call_bound(CallerObject *self, PyObject *const *values, PyObject **completed) {
    if (is_kernel(self)) return call_kernel(self, values, completed);
    if (!complete(self, values, parameter_count(self), completed))
        return finish_in_python(self, values);
    return run_executable(self->executable, completed) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *list_bound(CallerObject *self, PyObject *const *values, PyObject **completed) {
    (void)completed;
    return value_list(self, values);
}

// `action` is given the values, and room for twice as many again.
static PyObject *bind_and(PyObject *(*action)(CallerObject *, PyObject *const *, PyObject **),
                          CallerObject *self, const Passed *given) {
    if (!self->executable)
        return PyErr_Format(exception_class(ERROR_HALIDE),
                            "Only a pipeline can make one of these.");
    size_t count = (size_t)parameter_count(self) + KEYWORD_SLOTS;
    PyObject *small[3 * SMALL_COUNT];
    PyObject **values = count <= SMALL_COUNT ? small : PyMem_Malloc(3 * count * sizeof(PyObject *));
    if (!values) return PyErr_NoMemory();
    memset(values, 0, count * sizeof(PyObject *));
    PyObject *result = bind(self, given, values) ? action(self, values, values + count) : NULL;
    for (size_t i = 0; i < count; i++)
        Py_XDECREF(values[i]);
    if (values != small) PyMem_Free(values);
    return result;
}

static PyObject *caller_call(PyObject *self, PyObject *args, PyObject *keywords) {
    return bind_and(call_bound, (CallerObject *)self,
                    &(Passed){PyTuple_Size(args), args, .dict = keywords});
}

// From Python 3.12, subclasses inherit this protocol, which spares a call its tuple and its dict.
static PyObject *caller_vectorcall(PyObject *self, PyObject *const *args, size_t count,
                                   PyObject *names) {
    Passed given = {(Py_ssize_t)(count & PY_SSIZE_T_MAX), .array = args, .names = names};
    return bind_and(call_bound, (CallerObject *)self, &given);
}

static PyObject *caller_bind(PyObject *self, PyObject *args, PyObject *keywords) {
    return bind_and(list_bound, (CallerObject *)self,
                    &(Passed){PyTuple_Size(args), args, .dict = keywords});
}

static int *to_indices(Arena *arena, PyObject *tuple, int end) {
    int *indices = NEW_ARRAY(arena, int, PyTuple_Size(tuple));
    for (Py_ssize_t i = 0; i < PyTuple_Size(tuple); i++) {
        check(PyArg_Parse(PyTuple_GetItem(tuple, i), "i", &indices[i]));
        ENSURE(indices[i] >= 0 && indices[i] < end);
    }
    return indices;
}

static PyObject **to_optionals(Arena *arena, PyObject *tuple, int count) {
    ENSURE(PyTuple_Size(tuple) == count);
    PyObject **items = NEW_ARRAY(arena, PyObject *, count);
    for (int i = 0; i < count; i++)
        items[i] = PyTuple_GetItem(tuple, i) == Py_None ? NULL : PyTuple_GetItem(tuple, i);
    return items;
}

GUARDED(caller_configure, object, args) {
    CallerObject *self = (CallerObject *)object;
    ENSURE(!self->executable);
    PyObject *executable, *positions, *defaults;
    check(PyArg_ParseTuple(args, "OUOO!O!O!", &executable, &self->title, &self->misuse,
                           &PyDict_Type, &self->names, &PyTuple_Type, &positions, &PyTuple_Type,
                           &defaults));
    int count = to_executable(executable)->snapshot->parameters.count;
    self->position_count = (int)PyTuple_Size(positions);
    self->positions = to_indices(&self->arena, positions, count);
    self->defaults = to_optionals(&self->arena, defaults, count);
    self->settings = Py_NewRef(args);
    self->vectorcall = caller_vectorcall;
    self->executable = (ExecutableObject *)executable;
    Py_RETURN_NONE;
}

static int caller_traverse(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(((CallerObject *)self)->settings);
    return 0;
}

static void caller_dealloc(PyObject *object) {
    CallerObject *self = (CallerObject *)object;
    PyObject_GC_UnTrack(object);
    Py_XDECREF(self->settings);
    arena_free(&self->arena);
    free_instance(object);
}

static PyMethodDef methods[] = {
    {"_configure", caller_configure, METH_VARARGS, NULL},
    {"_bind", (PyCFunction)(void (*)(void))caller_bind, METH_VARARGS | METH_KEYWORDS, NULL},
    {0},
};

static PyMemberDef members[] = {
    {"__vectorcalloffset__", T_PYSSIZET, offsetof(CallerObject, vectorcall), READONLY, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_members, members},
    {Py_tp_doc, "Matches a call's arguments to an Executable's parameters."},
    {Py_tp_dealloc, caller_dealloc},
    {Py_tp_traverse, caller_traverse},
    {Py_tp_call, caller_call},
    {Py_tp_methods, methods},
    {0},
};

enum { HAS_VECTORCALL = 1 << 11 }; // The stable ABI names it only from 3.12.

static PyType_Spec spec = {
    "halide_c._native.Caller", sizeof(CallerObject), 0,
    Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC | HAS_VECTORCALL, slots};

int add_caller_type(PyObject *module) {
    return add_type(module, &spec, NULL) ? 0 : -1;
}
