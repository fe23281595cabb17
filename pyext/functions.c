// The language's table of functions, such as sqrt, clamp and u8_sat, as the dictionary `functions`
// of Python's built-in functions.
#include "language.h"

#include <string.h>

#include "base/text.h"
#include "lang/operators.h"

// Each is bound to a module of its own, whose state says which it is. Bound to anything but a
// module, Python would take it for a method.
static PyModuleDef home_definition = {PyModuleDef_HEAD_INIT, .m_name = "halide_c",
                                      .m_size = sizeof(Function)};

GUARDED(apply, home, args) {
    return expr_object(function_apply(PyModule_GetState(home), to_terms(args, to_term)));
}

// In the form from which `inspect` reads a signature.
static const char *documentation(Arena *arena, const Function *function) {
    const char *parameters = function->parameters;
    const char *more = strstr(parameters, ", *");
    int named = more ? (int)(more - parameters) : (int)strlen(parameters);
    const char *positional_only = named && *parameters != '*' ? ", /" : "";
    return arena_print(arena, "%s(%.*s%s%s)\n--\n\n%s", function->name, named, parameters,
                       positional_only, parameters + named, function->summary);
}

static void define_functions(void *module) {
    static Arena definitions; // Python never lets go of them.
    PyObject *functions = temporary(PyDict_New());
    PyObject *package = temporary(PyUnicode_FromString("halide_c"));
    for (int i = 0; function_at(i); i++) {
        const Function *function = function_at(i);
        PyMethodDef *definition = NEW(&definitions, PyMethodDef);
        *definition = (PyMethodDef){function->name, apply, METH_VARARGS,
                                    documentation(&definitions, function)};
        PyObject *home = temporary(PyModule_Create(&home_definition));
        *(Function *)PyModule_GetState(home) = *function;
        PyObject *callable = temporary(PyCFunction_NewEx(definition, home, package));
        check(PyDict_SetItemString(functions, function->name, callable) == 0);
    }
    check(PyModule_AddObjectRef(module, "functions", functions) == 0);
}

int add_functions(PyObject *module) {
    return guarded(define_functions, module) ? 0 : -1;
}
