// The primitive beneath halide_c._gradients.
#include "primitives.h"

#include "gradients/gradients.h"

// A list of (subject, stage, its gradient or the exception that says why it has none).
static PyObject *gradients_object(Gradients gradients) {
    PyObject *list = temporary_list();
    FOR_EACH (each, gradients) {
        PyObject *subject = temporary(each->subject->kind == OBJECT_FUNC
                                          ? func_object((Func *)each->subject)
                                          : parameter_object((Parameter *)each->subject));
        PyObject *result =
            temporary(each->func ? func_object(each->func)
                                 : PyObject_CallFunction(exception_class(each->refusal.kind), "N",
                                                         text_object(each->refusal.message)));
        append(list, temporary(Py_BuildValue("OiO", subject, each->stage, result)));
    }
    return Py_NewRef(list);
}

// clang-format off
#define FOR_EACH_ACTION(X)
#define FOR_EACH_QUERY(X)                                                                          \
    X(propagate_adjoints, gradients_object(propagate_adjoints(FUNC(0), FUNC(1), LIST(2))))

DEFINE_PRIMITIVES(add_gradient_primitives)
// clang-format on
