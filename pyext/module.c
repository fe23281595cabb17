// The module halide_c._native: what goes into it, and how.
#include "language.h"

PyTypeObject *add_type(PyObject *module, PyType_Spec *spec, PyTypeObject *base) {
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpecWithBases(spec, (PyObject *)base);
    if (type && PyModule_AddType(module, type) < 0) Py_CLEAR(type);
    return type;
}

void free_instance(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF(type);
}

PyObject *package_attribute(const char *module, const char *name) {
    PyObject *found = PyImport_ImportModule(module);
    PyObject *attribute = found ? PyObject_GetAttrString(found, name) : NULL;
    Py_XDECREF(found);
    return attribute;
}

#define LIST_PART(add) add,
static int (*const parts[])(PyObject *module) = {FOR_EACH_PART(LIST_PART)};

// NOLINTNEXTLINE(misc-use-internal-linkage): Python finds it by name.
PyMODINIT_FUNC PyInit__native(void) {
    static PyModuleDef definition = {
        PyModuleDef_HEAD_INIT,
        .m_name = "halide_c._native",
        .m_doc = "The compiler, and the parts of the package that are written in C.",
        .m_size = -1,
    };
    set_place_finder(locate_user);
    PyObject *module = PyModule_Create(&definition);
    for (int i = 0; module && i < COUNT_OF(parts); i++)
        if (parts[i](module) < 0) Py_CLEAR(module);
    return module;
}
