// The base of hl.Buffer, which holds what a call reads of it; and layouts.
#include "buffer.h"

#include "arrays.h"
#include "devices.h"
#include "native.h"

static PyTypeObject *buffer_type;

static bool parse_axes(PyObject *value, Layout *layout) {
    Py_ssize_t count = PySequence_Size(value);
    if (count < 0) return false;
    unsigned seen = 0;
    for (Py_ssize_t d = 0; d < count && count <= MAX_DIMENSIONS; d++) {
        PyObject *item = PySequence_GetItem(value, d);
        Py_ssize_t axis = item ? PyNumber_AsSsize_t(item, NULL) : -1;
        Py_XDECREF(item);
        if (PyErr_Occurred()) return false;
        if (axis < 0 || axis >= count) break;
        layout->axes[d] = (int8_t)axis;
        seen |= 1U << axis;
    }
    layout->rank = (int8_t)count;
    if (__builtin_popcount(seen) == count) return true;
    PyErr_Format(PyExc_ValueError,
                 "The layout %R must give each dimension's array axis, naming each of the axes 0 "
                 "to %zd once. There may be at most %d.",
                 value, count - 1, MAX_DIMENSIONS);
    return false;
}

bool parse_layout(PyObject *value, int rank, Layout *layout) {
    *layout = (Layout){0};
    if (!value || value == Py_None) return true;
    if (PyUnicode_Check(value) && PyUnicode_CompareWithASCIIString(value, "hwc") == 0) {
        *layout = (Layout){3, {1, 0, 2}};
    } else if (!PyTuple_Check(value) && !PyList_Check(value)) {
        PyErr_Format(PyUnicode_Check(value) ? PyExc_ValueError : PyExc_TypeError,
                     "A layout is \"hwc\", or a tuple that gives each dimension's array axis, "
                     "but this is %R.",
                     value);
        return false;
    } else if (!parse_axes(value, layout)) {
        return false;
    }
    if (rank < 0 || rank == layout->rank) return true;
    PyErr_Format(PyExc_ValueError, "The layout %R is for %d dimensions, but the image has %d.",
                 value, layout->rank, rank);
    return false;
}

PyObject *layout_object(const Layout *layout, int rank) {
    PyObject *axes = PyTuple_New(rank);
    for (int d = 0; axes && d < rank; d++)
        PyTuple_SetItem(axes, d, PyLong_FromLong(layout->rank ? layout->axes[d] : rank - 1 - d));
    return axes;
}

GUARDED(layout_axes, module, args) {
    PyObject *value;
    int rank;
    Layout layout;
    check(PyArg_ParseTuple(args, "Oi", &value, &rank) && parse_layout(value, rank, &layout));
    return layout_object(&layout, rank < 0 ? layout.rank : rank);
}

bool is_buffer(PyObject *value) {
    return PyObject_TypeCheck(value, buffer_type);
}

bool is_image(PyObject *value) {
    return is_array(value) || is_buffer(value);
}

PyObject *buffer_from_image(PyObject *image, const Layout *layout) {
    if (is_buffer(image)) return Py_NewRef(image);
    PyObject *wrap = package_attribute("halide_c._data.buffer", "as_buffer");
    if (!wrap) return NULL;
    // An array of the wrong rank is left for the caller to refuse, in its own words.
    bool applies = is_array(image) && layout->rank == array_rank(image);
    PyObject *axes = applies ? layout_object(layout, layout->rank) : Py_NewRef(Py_None);
    PyObject *buffer = PyObject_CallFunction(wrap, "ON", image, axes);
    Py_DECREF(wrap);
    return buffer;
}

// The view, whose elements may be out of date.
static PyObject *get_outline(PyObject *self, void *closure) {
    (void)closure;
    PyObject *view = ((BufferObject *)self)->view;
    if (view) return Py_NewRef(view);
    PyErr_SetString(exception_class(ERROR_HALIDE),
                    "The Buffer is undefined. Make one from an array, or a type and sizes.");
    return NULL;
}

static PyObject *get_view(PyObject *self, void *closure) {
    return claim_for_host(self) ? get_outline(self, closure) : NULL;
}

static PyObject *get_mirror(PyObject *self, void *closure) {
    (void)closure;
    PyObject *mirror = ((BufferObject *)self)->mirror;
    return Py_NewRef(mirror ? mirror : Py_None);
}

static int set_mirror(PyObject *self, PyObject *mirror, void *closure) {
    (void)closure;
    PyObject *old = ((BufferObject *)self)->mirror;
    ((BufferObject *)self)->mirror = mirror == Py_None ? NULL : Py_XNewRef(mirror);
    Py_XDECREF(old);
    return 0;
}

bool buffer_signature(PyObject *buffer, Type *type, int *rank) {
    PyObject *view = get_outline(buffer, NULL);
    if (!view) return false;
    *rank = array_rank(view);
    bool has_type = array_type(view, type);
    Py_DECREF(view);
    if (!has_type) PyErr_SetString(PyExc_ValueError, "The Buffer's dtype is not supported.");
    return has_type;
}

const char *buffer_name(PyObject *buffer) {
    PyObject *name = ((BufferObject *)buffer)->name;
    return name ? PyBytes_AsString(name) : "";
}

GUARDED(buffer_get_name, self, unused) {
    return PyUnicode_FromString(buffer_name(self));
}

GUARDED(buffer_set_name, self, text) {
    if (!PyUnicode_Check(text)) fail(ERROR_TYPE, "A Buffer's name must be a string.");
    PyObject *old = ((BufferObject *)self)->name;
    ((BufferObject *)self)->name = checked(PyUnicode_AsUTF8String(text));
    Py_XDECREF(old);
    Py_RETURN_NONE;
}

GUARDED(buffer_point_at, self, args) {
    BufferObject *buffer = (BufferObject *)self;
    PyObject *view, *mins;
    check(PyArg_ParseTuple(args, "OO!", &view, &PyTuple_Type, &mins));
    Py_ssize_t rank = PyTuple_Size(mins);
    ENSURE(view == Py_None || (is_array(view) && array_rank(view) == rank));
    ENSURE(rank <= MAX_DIMENSIONS);
    for (Py_ssize_t d = 0; d < rank; d++)
        check(PyArg_Parse(PyTuple_GetItem(mins, d), "i", &buffer->mins[d]));
    PyObject *old = buffer->view;
    buffer->view = view == Py_None ? NULL : Py_NewRef(view);
    Py_XDECREF(old);
    Py_RETURN_NONE;
}

GUARDED(buffer_defined, self, unused) {
    return PyBool_FromLong(((BufferObject *)self)->view != NULL);
}

GUARDED(buffer_load, self, index) {
    return call_buffer(self, index);
}

// The exporter is the ndarray, which so outlives any later change to the Buffer.
static int buffer_export(PyObject *self, Py_buffer *exported, int flags) {
    exported->obj = NULL;
    PyObject *array = PyObject_CallMethod(self, "_shared_array", NULL);
    if (!array) return -1;
    int status = PyObject_GetBuffer(array, exported, flags);
    Py_DECREF(array);
    return status;
}

static void buffer_dealloc(PyObject *self) {
    Py_XDECREF(((BufferObject *)self)->view);
    Py_XDECREF(((BufferObject *)self)->name);
    Py_XDECREF(((BufferObject *)self)->mirror);
    free_instance(self);
}

static PyMethodDef buffer_methods[] = {
    {"name", buffer_get_name, METH_NOARGS, "name($self)\n--\n\nThe name that messages use."},
    {"set_name", buffer_set_name, METH_O, "set_name($self, name, /)\n--\n\nChanges the name."},
    {"defined", buffer_defined, METH_NOARGS, "defined($self)\n--\n\nWhether it has any shape."},
    {"_point_at", buffer_point_at, METH_VARARGS, NULL},
    {"_load", buffer_load, METH_O, NULL},
    {0},
};

static PyObject *get_is_query(PyObject *self, void *closure) {
    (void)closure;
    return PyBool_FromLong(((BufferObject *)self)->is_query);
}

static int set_is_query(PyObject *self, PyObject *value, void *closure) {
    (void)closure;
    ((BufferObject *)self)->is_query = value == Py_True;
    return 0;
}

static PyGetSetDef buffer_properties[] = {
    {"_is_query", get_is_query, set_is_query, NULL, NULL},
    {"_view", get_view, NULL, NULL, NULL},
    {"_outline", get_outline, NULL, NULL, NULL},
    {"_mirror", get_mirror, set_mirror, NULL, NULL},
    {0},
};

static PyType_Slot buffer_slots[] = {
    {Py_tp_doc, "What a call reads of a Buffer."},
    {Py_tp_dealloc, buffer_dealloc},
    {Py_tp_methods, buffer_methods},
    {Py_tp_getset, buffer_properties},
    {Py_bf_getbuffer, buffer_export},
    {0},
};

static PyType_Spec buffer_spec = {"halide_c._native.BufferBase", sizeof(BufferObject), 0,
                                  Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, buffer_slots};

static PyObject *find_memory_map(PyObject *module, PyObject *array) {
    (void)module;
    PyObject *map = memory_map_of(array);
    return Py_NewRef(map ? map : Py_None);
}

static PyMethodDef functions[] = {
    {"memory_map_of", find_memory_map, METH_O, "The mmap that has an array's memory, or None."},
    {"new_bytes", new_bytes, METH_O, "new_bytes(count, /)\n--\n\nAn uninitialised array of uint8."},
    {"view_of", view_of, METH_VARARGS,
     "view_of(array, offset, shape, strides, dtype, is_writeable, /)\n--\n\n"
     "A view that starts so many bytes from its first element. Nothing is checked."},
    {"array_address", array_address, METH_O,
     "array_address(array, /)\n--\n\nWhere its first element is."},
    {"call_with_pool", call_with_pool, METH_VARARGS,
     "call_with_pool(function, /, *arguments)\n--\n\nCalls it, with NumPy allocating as we do."},
    {"layout_axes", layout_axes, METH_VARARGS, "The array axis of each of `rank` dimensions."},
    {0},
};

int add_buffer_type(PyObject *module) {
    if (import_numpy() < 0) return -1;
    buffer_type = add_type(module, &buffer_spec, NULL);
    return buffer_type ? PyModule_AddFunctions(module, functions) : -1;
}
