// A Python module with a function for each of FOR_EACH_FUNCTION. Each takes its arguments by
// position or by name. An image is anything with the buffer protocol, with its axes reversed.
#include <string.h>

enum { MOST_DIMENSIONS = 16 };

typedef struct Held {
    struct halide_scalar_value_t scalar;
    halide_buffer_t buffer;
    halide_dimension_t dimensions[MOST_DIMENSIONS];
    Py_buffer view;
} Held;

// The runtime reports an error on the thread that made the call.
static __thread char last_error[4096];

static void keep_error(void *user_context, const char *message) {
    (void)user_context;
    strncpy(last_error, message, sizeof last_error - 1);
}

static bool has_format(const Py_buffer *view, struct halide_type_t type) {
    static const char *const letters[] = {"bhilq", "BHILQ", "efd", "P", "H"};
    const char *format = view->format + strspn(view->format, "@=<");
    return strlen(format) == 1 && view->itemsize == (type.bits + 7) / 8 &&
           strchr(type.bits == 1 ? "?" : letters[type.code], *format);
}

static bool take_buffer(PyObject *value, const struct halide_filter_argument_t *wanted,
                        Held *held) {
    bool is_output = wanted->kind == halide_argument_kind_output_buffer;
    Py_buffer *view = &held->view;
    if (PyObject_GetBuffer(value, view, is_output ? PyBUF_RECORDS : PyBUF_RECORDS_RO) < 0)
        return false;
    if (view->ndim != wanted->dimensions || !has_format(view, wanted->type))
        return PyErr_Format(
            PyExc_ValueError, "%s needs %d dimensions of its own %d-bit type, not %d of '%s'.",
            wanted->name, wanted->dimensions, wanted->type.bits, view->ndim, view->format);
    Py_ssize_t dense = view->itemsize; // The arrays of ctypes give no strides, even when asked.
    for (int d = 0; d < view->ndim; d++) {
        Py_ssize_t extent = view->shape[view->ndim - 1 - d];
        Py_ssize_t bytes = view->strides ? view->strides[view->ndim - 1 - d] : dense;
        dense *= extent;
        held->dimensions[d].extent = (int32_t)extent;
        held->dimensions[d].stride = (int32_t)(bytes / view->itemsize);
        if (extent > INT32_MAX || held->dimensions[d].stride * view->itemsize != bytes)
            return PyErr_Format(PyExc_ValueError, "The shape of %s does not fit a halide_buffer_t.",
                                wanted->name);
    }
    held->buffer.host = (uint8_t *)view->buf;
    held->buffer.type = wanted->type;
    held->buffer.dimensions = view->ndim;
    held->buffer.dim = held->dimensions;
    return true;
}

static bool take_float(PyObject *value, struct halide_type_t type, Held *held) {
    double number = held->scalar.u.f64 = PyFloat_AsDouble(value);
    if (PyErr_Occurred()) return false;
    if (type.bits == 16) return PyFloat_Pack2(number, (char *)&held->scalar, 1) == 0;
    if (type.bits == 32) held->scalar.u.f32 = (float)number;
    return true;
}

static bool take_scalar(PyObject *value, const struct halide_filter_argument_t *wanted,
                        Held *held) {
    struct halide_type_t type = wanted->type;
    if (type.code == halide_type_float) return take_float(value, type, held);
    if (type.code == halide_type_handle && value == Py_None) return true;
    PyObject *whole = PyNumber_Index(value);
    if (!whole) return false;
    bool is_signed = type.code == halide_type_int;
    held->scalar.u.u64 =
        is_signed ? (uint64_t)PyLong_AsLongLong(whole) : PyLong_AsUnsignedLongLong(whole);
    Py_DECREF(whole);
    if (PyErr_Occurred()) return false;
    uint64_t offset = is_signed ? (uint64_t)1 << (type.bits - 1) : 0;
    if (type.bits == 64 || (held->scalar.u.u64 + offset) >> type.bits == 0) return true;
    return PyErr_Format(PyExc_OverflowError, "%R does not fit %s.", value, wanted->name);
}

static bool take_arguments(const struct halide_filter_metadata_t *function, PyObject *args,
                           PyObject *keywords, Held *held, void **addresses) {
    Py_ssize_t given = PyTuple_Size(args) + (keywords ? PyDict_Size(keywords) : 0);
    if (given != function->num_arguments)
        return PyErr_Format(PyExc_TypeError, "%s takes %d arguments, but was given %zd.",
                            function->name, function->num_arguments, given);
    for (int i = 0; i < function->num_arguments; i++) {
        const struct halide_filter_argument_t *wanted = &function->arguments[i];
        PyObject *value = i < PyTuple_Size(args) ? PyTuple_GetItem(args, i)
                                                 : PyDict_GetItemString(keywords, wanted->name);
        if (!value) return PyErr_Format(PyExc_TypeError, "%s was given no value.", wanted->name);
        bool is_scalar = wanted->kind == halide_argument_kind_input_scalar;
        if (!(is_scalar ? take_scalar : take_buffer)(value, wanted, &held[i])) return false;
        addresses[i] = is_scalar ? (void *)&held[i].scalar : (void *)&held[i].buffer;
    }
    return true;
}

static PyObject *call_function(const struct halide_filter_metadata_t *function,
                               int (*call)(void **), PyObject *args, PyObject *keywords) {
    int count = function->num_arguments;
    Held *held = (Held *)PyMem_Calloc((size_t)count, sizeof(Held) + sizeof(void *));
    if (!held) return PyErr_NoMemory();
    void **addresses = (void **)(held + count);
    if (take_arguments(function, args, keywords, held, addresses)) {
        PyThreadState *thread = PyEval_SaveThread();
        int code = call(addresses);
        PyEval_RestoreThread(thread);
        if (code) PyErr_Format(PyExc_RuntimeError, "Error %d: %s", code, last_error);
    }
    for (int i = 0; i < count; i++)
        PyBuffer_Release(&held[i].view);
    PyMem_Free(held);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

#define DEFINE_METHOD(name, symbol)                                                                \
    static PyObject *symbol##_method(PyObject *module, PyObject *args, PyObject *keywords) {       \
        (void)module;                                                                              \
        return call_function(symbol##_metadata(), symbol##_argv, args, keywords);                  \
    }
#define LIST_METHOD(name, symbol)                                                                  \
    {name, (PyCFunction)(void (*)(void))symbol##_method, METH_VARARGS | METH_KEYWORDS, NULL},
#define DEFINE_MODULE_CALLED(name)                                                                 \
    PyMODINIT_FUNC PyInit_##name(void) {                                                           \
        static PyMethodDef methods[] = {FOR_EACH_FUNCTION(LIST_METHOD){NULL, NULL, 0, NULL}};      \
        static PyModuleDef definition = {                                                          \
            PyModuleDef_HEAD_INIT, #name, NULL, -1, methods, NULL, NULL, NULL, NULL};              \
        halide_set_error_handler(keep_error);                                                      \
        return PyModule_Create(&definition);                                                       \
    }
#define DEFINE_MODULE(name) DEFINE_MODULE_CALLED(name)

FOR_EACH_FUNCTION(DEFINE_METHOD)
DEFINE_MODULE(MODULE_NAME)
