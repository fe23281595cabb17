// Where the user's program is: the innermost Python frame that is not this package's own.
#include "language.h"

#include <stdio.h>
#include <string.h>

static bool is_in_package(PyObject *frame) {
    PyObject *globals = PyObject_GetAttrString(frame, "f_globals");
    PyObject *package = globals ? PyDict_GetItemString(globals, "__package__") : NULL;
    const char *name =
        package && PyUnicode_Check(package) ? PyUnicode_AsUTF8AndSize(package, NULL) : NULL;
    size_t length = strlen("halide_c");
    bool is_ours = name && strncmp(name, "halide_c", length) == 0 &&
                   (name[length] == '\0' || name[length] == '.');
    Py_XDECREF(globals);
    return is_ours;
}

// IPython names a cell's code for a hash, and keeps the number that the user sees in a dict. None
// of these attributes runs Python code. Returns -1 for anything but a cell.
static long cell_number(PyObject *frame, PyObject *filename) {
    static const char *const path[] = {"__self__", "compile", "_filename_map"};
    PyObject *globals = PyObject_GetAttrString(frame, "f_globals");
    PyObject *found = globals ? Py_XNewRef(PyDict_GetItemString(globals, "get_ipython")) : NULL;
    for (int i = 0; found && i < COUNT_OF(path); i++) {
        PyObject *next = PyObject_GetAttrString(found, path[i]);
        Py_DECREF(found);
        found = next;
    }
    PyObject *item = found && PyDict_Check(found) ? PyDict_GetItem(found, filename) : NULL;
    long number = item && PyLong_Check(item) ? PyLong_AsLong(item) : -1;
    Py_XDECREF(found);
    Py_XDECREF(globals);
    PyErr_Clear();
    return number;
}

// A long name is cut between characters, so that the place is UTF-8 and keeps its line.
static void describe_line(const char *path, int line, char *place, size_t capacity) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    size_t length = strnlen(name, capacity - sizeof ":-2147483648");
    while (((unsigned char)name[length] & 0xC0) == 0x80)
        length--;
    (void)snprintf(place, capacity, "%.*s:%d", (int)length, name, line);
}

static void describe_frame(PyFrameObject *frame, char *place, size_t capacity) {
    PyObject *code = (PyObject *)PyFrame_GetCode(frame);
    PyObject *filename = PyObject_GetAttrString(code, "co_filename");
    PyObject *bytes = filename ? PyUnicode_AsEncodedString(filename, "utf-8", "replace") : NULL;
    long cell = bytes ? cell_number((PyObject *)frame, filename) : -1;
    if (cell >= 0) {
        (void)snprintf(place, capacity, "cell In[%ld], line %d", cell,
                       PyFrame_GetLineNumber(frame));
    } else if (bytes) {
        describe_line(PyBytes_AsString(bytes), PyFrame_GetLineNumber(frame), place, capacity);
    }
    Py_XDECREF(bytes);
    Py_XDECREF(filename);
    Py_DECREF(code);
}

void locate_user(char *place, size_t capacity) {
    // The language is in the middle of a change, and a collection could run any code at all.
    int was_collecting = PyGC_Disable();
    (void)snprintf(place, capacity, "an unknown place");
    PyObject *frame = Py_XNewRef((PyObject *)PyEval_GetFrame());
    while (frame && frame != Py_None && is_in_package(frame)) {
        PyObject *caller = PyObject_GetAttrString(frame, "f_back");
        Py_DECREF(frame);
        frame = caller;
    }
    if (!PyErr_Occurred() && frame && frame != Py_None)
        describe_frame((PyFrameObject *)frame, place, capacity);
    Py_XDECREF(frame);
    PyErr_Clear();
    if (was_collecting) PyGC_Enable();
}
