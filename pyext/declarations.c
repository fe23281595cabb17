// Reading back what has been declared about a parameter, for hl.Parameter; and the few expressions
// that stand for something other than a number that the user gave.
#include "language.h"

#include "lang/encoding.h"
#include "lang/target_query.h"
#include "lang/term.h"

GUARDED(declared_terms, module, args) {
    PyObject *object;
    int dimension;
    check(PyArg_ParseTuple(args, "Oi", &object, &dimension));
    Parameter *parameter = to_object(object, OBJECT_PARAMETER, "a parameter");
    PyObject *terms = temporary_list();
    if (!parameter->is_buffer) return Py_BuildValue("[N]", expr_object(parameter->estimate));
    ENSURE(dimension >= 0 && dimension < parameter->rank);
    for (int i = 0; i < COUNT_OF(constraint_terms); i++) {
        Term *term = *term_at(&parameter->constraints[dimension], constraint_terms[i]);
        append(terms, temporary(expr_object(term)));
    }
    return Py_NewRef(terms);
}

GUARDED(is_texture, module, object) {
    const Parameter *parameter = to_object(object, OBJECT_PARAMETER, "a parameter");
    return PyBool_FromLong(parameter->is_texture);
}

GUARDED(target_query, module, args) {
    int question, subject;
    check(PyArg_ParseTuple(args, "ii", &question, &subject));
    return expr_object(term_target_query((Question)question, subject));
}

GUARDED(new_string_expr, module, args) {
    PyObject *self, *text;
    check(PyArg_ParseTuple(args, "OU", &self, &text));
    refer_to(self, term_string(to_text(text)), NULL);
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"target_query", target_query, METH_VARARGS, "An int32 that the target will settle."},
    {"new_string_expr", new_string_expr, METH_VARARGS, "Text, as a part of a message."},
    {"declared_terms", declared_terms, METH_VARARGS,
     "A scalar's estimate; or a dimension's min, extent and stride, and the first two's "
     "estimates."},
    {"is_texture", is_texture, METH_O, "Whether an image is stored in GPUTexture."},
    {0},
};

int add_declaration_functions(PyObject *module) {
    return PyModule_AddFunctions(module, functions);
}
