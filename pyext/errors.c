// The exception classes, and the bridge between Python's errors and those of base/error.h.
//
// Every call into the language runs inside an attempt of its own. So if Python code that it calls
// comes back in, a failure there lands in the inner attempt, and never jumps over Python's frames.
#include "language.h"

#include <ctype.h>
#include <string.h>

static const struct {
    ErrorKind kind;
    const char *name, *doc;
} own_classes[] = {
    {ERROR_HALIDE, "halide_c.HalideError", "A pipeline could not be defined, compiled or run."},
    {ERROR_PARAM, "halide_c.ParamError",
     "A Param is out of its range, or a requirement failed.\n\n"
     "For a Param, `name`, `value` and `limit` say which, what it was, and the end of the range\n"
     "that it passed. Otherwise they are None."},
    {ERROR_BOUNDS, "halide_c.BoundsError",
     "An image is too small or has the wrong type, rank or layout, or an access has no bounds."},
    {ERROR_SCHEDULE, "halide_c.ScheduleError", "A schedule is illegal."},
    {ERROR_DEVICE, "halide_c.DeviceError", "A device is missing, is too small, or has failed."},
};

static const char *const param_attributes[] = {"name", "value", "limit"};

static PyObject *classes[ERROR_HOST];

static int set_param_attributes(PyObject *owner, PyObject *const values[]) {
    for (int i = 0; i < COUNT_OF(param_attributes); i++)
        if (PyObject_SetAttrString(owner, param_attributes[i], values[i] ? values[i] : Py_None) < 0)
            return -1;
    return 0;
}

int add_errors(PyObject *module) {
    for (int i = 0; i < COUNT_OF(own_classes); i++) {
        PyObject *base = i ? classes[ERROR_HALIDE] : PyExc_Exception;
        PyObject *class =
            PyErr_NewExceptionWithDoc(own_classes[i].name, own_classes[i].doc, base, NULL);
        if (!class || PyModule_AddType(module, (PyTypeObject *)class) < 0) return -1;
        classes[own_classes[i].kind] = class;
    }
    classes[ERROR_INTERNAL] = classes[ERROR_HALIDE];
    classes[ERROR_TYPE] = PyExc_TypeError;
    classes[ERROR_VALUE] = PyExc_ValueError;
    classes[ERROR_INDEX] = PyExc_IndexError;
    classes[ERROR_MEMORY] = PyExc_MemoryError;
    return set_param_attributes(classes[ERROR_PARAM], (PyObject *[]){NULL, NULL, NULL});
}

PyObject *exception_class(ErrorKind kind) {
    return classes[kind];
}

static bool is_in_name(char letter) {
    return isalnum((unsigned char)letter) || letter == '_' || (letter & 0x80);
}

// With names as they were written: "blur$2" is "blur", and "r$x" is "r.x". Running a cell again
// gives every name in it such a suffix, and a message tells Funcs apart by their lines.
static PyObject *with_given_names(const char *message) {
    char plain[ERROR_MESSAGE_SIZE], *end = plain;
    for (const char *at = message; *at; at++) {
        bool is_suffix = *at == '$' && at > message && is_in_name(at[-1]);
        size_t digits = is_suffix ? strspn(at + 1, "0123456789") : 0;
        if (digits)
            at += digits;
        else if (is_suffix && at[1] && strchr("xyzw", at[1]))
            *end++ = '.';
        else
            *end++ = *at;
    }
    *end = 0;
    return text_object(plain);
}

PyObject *raise_error(const Error *error) {
    if (error->kind == ERROR_HOST) return NULL;
    bool is_users_text = error->kind == ERROR_PARAM; // That of a requirement.
    PyObject *message = (is_users_text ? text_object : with_given_names)(error->message);
    if (message) PyErr_SetObject(classes[error->kind], message);
    Py_XDECREF(message);
    return NULL;
}

PyObject *raise_param_error(const char *message, PyObject *name, PyObject *value, PyObject *limit) {
    PyObject *error = PyObject_CallFunction(classes[ERROR_PARAM], "N", with_given_names(message));
    if (error && set_param_attributes(error, (PyObject *[]){name, value, limit}) == 0)
        PyErr_SetObject(classes[ERROR_PARAM], error);
    Py_XDECREF(error);
    return NULL;
}

bool guarded(void (*body)(void *), void *data) {
    Error error;
    if (attempt(body, data, &error)) return true;
    raise_error(&error);
    return false;
}

typedef struct GuardedCall {
    PyObject *(*body)(PyObject *, PyObject *);
    PyObject *first, *second, *result;
} GuardedCall;

static void run_guarded_call(void *data) {
    GuardedCall *call = data;
    call->result = call->body(call->first, call->second);
}

PyObject *guarded_call(PyObject *(*body)(PyObject *, PyObject *), PyObject *first,
                       PyObject *second) {
    GuardedCall call = {body, first, second, NULL};
    guarded(run_guarded_call, &call);
    return call.result;
}

void check(bool succeeded) {
    if (!succeeded) fail(ERROR_HOST, "Python raised an exception.");
}

PyObject *checked(PyObject *result) {
    check(result != NULL);
    return result;
}

void drop_object(void *object) {
    Py_DECREF((PyObject *)object);
}

PyObject *temporary(PyObject *result) {
    defer(drop_object, checked(result));
    return result;
}
