// A target crosses to Python as a tuple of numbers, which halide_c/_base/target.py gives names to.
#include "native.h"

#include <string.h>

_Static_assert(FEATURE_COUNT > 64 && FEATURE_COUNT <= 128, "The features cross as two words.");

static PyObject *pack(const Target *target) {
    return Py_BuildValue("iiiiKK", target->os, target->arch, target->bits, target->tune,
                         (unsigned long long)target->features[0],
                         (unsigned long long)target->features[1]);
}

static bool unpack(PyObject *numbers, Target *target) {
    int os = 0, arch = 0, bits = 0, tune = 0;
    unsigned long long low = 0, high = 0;
    if (!PyArg_Parse(numbers, "(iiiiKK)", &os, &arch, &bits, &tune, &low, &high)) return false;
    if ((unsigned)os >= OS_COUNT || (unsigned)arch >= ARCH_COUNT || (unsigned)tune >= TUNE_COUNT) {
        PyErr_SetString(PyExc_ValueError, "A Target's os, arch or processor_tune is out of range.");
        return false;
    }
    *target = (Target){(TargetOs)os, (TargetArch)arch, bits, (TargetTune)tune, {low, high}};
    return true;
}

GUARDED(parse, self, text) {
    Py_ssize_t length = 0;
    const char *bytes = PyUnicode_AsUTF8AndSize(text, &length);
    check(bytes != NULL);
    if (strlen(bytes) != (size_t)length)
        fail(ERROR_HALIDE, "A target cannot hold a NUL character.");
    Target target = parse_target(bytes);
    return pack(&target);
}

GUARDED(from_environment, self, for_jit) {
    Target target = for_jit == Py_True ? jit_target_from_environment() : target_from_environment();
    return pack(&target);
}

GUARDED(to_string, self, numbers) {
    Target target;
    check(unpack(numbers, &target));
    return PyUnicode_FromString(target_string(scratch_arena(), &target));
}

static PyObject *is_supported(PyObject *self, PyObject *numbers) {
    (void)self;
    Target target;
    return unpack(numbers, &target) ? PyBool_FromLong(target_is_supported(&target)) : NULL;
}

static PyObject *vector_lanes(PyObject *self, PyObject *args) {
    (void)self;
    PyObject *numbers = NULL, *element = NULL;
    Target target;
    Type type;
    if (!PyArg_ParseTuple(args, "OO", &numbers, &element) || !unpack(numbers, &target) ||
        !parse_type(element, &type))
        return NULL;
    return PyLong_FromLong(target_vector_lanes(&target, type));
}

static PyObject *numbers_of(PyObject *value) {
    if (PyUnicode_Check(value)) return parse(NULL, value);
    PyObject *class = package_attribute("halide_c._base.target", "Target");
    int is_target = class ? PyObject_IsInstance(value, class) : -1;
    Py_XDECREF(class);
    if (is_target == 0)
        PyErr_Format(PyExc_TypeError, "A target is an hl.Target or a string, not %R.", value);
    return is_target > 0 ? PyObject_CallMethod(value, "_numbers", NULL) : NULL;
}

Target to_target(PyObject *choice) {
    Target unknown = {0}, target = unknown;
    if (choice != Py_None) check(unpack(temporary(numbers_of(choice)), &target));
    return same_target(&target, &unknown) ? jit_target_from_environment() : target;
}

int add_target_functions(PyObject *module) {
    static PyMethodDef functions[] = {
        {"_parse_target", parse, METH_O, NULL},
        {"_target_from_environment", from_environment, METH_O, NULL},
        {"_target_string", to_string, METH_O, NULL},
        {"_target_is_supported", is_supported, METH_O, NULL},
        {"_target_vector_lanes", vector_lanes, METH_VARARGS, NULL},
        {0},
    };
    return PyModule_AddFunctions(module, functions);
}
