// Operand: the base of everything that Python's operators turn into an Expr.
#include "language.h"

#include "lang/operators.h"

PyTypeObject *operand_type;

typedef struct Operation {
    Operator which;
    PyObject *left, *right, *result;
} Operation;

static void run_operation(void *data) {
    Operation *operation = data;
    Term *left = term_if_any(operation->left);
    Term *right = left ? term_if_any(operation->right) : NULL;
    operation->result = right ? expr_object(term_operate(operation->which, left, right))
                              : Py_NewRef(Py_NotImplemented);
}

static PyObject *operate(Operator which, PyObject *left, PyObject *right) {
    Operation operation = {which, left, right, NULL};
    guarded(run_operation, &operation);
    return operation.result;
}

// X(Python's slot, operator)
#define FOR_EACH_BINARY_SLOT(X)                                                                    \
    X(add, ADD)                                                                                    \
    X(subtract, SUBTRACT)                                                                          \
    X(multiply, MULTIPLY)                                                                          \
    X(true_divide, DIVIDE)                                                                         \
    X(floor_divide, FLOOR_DIVIDE)                                                                  \
    X(remainder, MODULO)                                                                           \
    X(lshift, SHIFT_LEFT)                                                                          \
    X(rshift, SHIFT_RIGHT)                                                                         \
    X(and, AND)                                                                                    \
    X(or, OR)                                                                                      \
    X(xor, XOR)

#define DEFINE(slot, which)                                                                        \
    static PyObject *operand_##slot(PyObject *left, PyObject *right) {                             \
        return operate(OPERATOR_##which, left, right);                                             \
    }
FOR_EACH_BINARY_SLOT(DEFINE)

static PyObject *operand_power(PyObject *base, PyObject *exponent, PyObject *modulus) {
    if (modulus != Py_None) return Py_NewRef(Py_NotImplemented);
    return operate(OPERATOR_POWER, base, exponent);
}

static PyObject *operand_compare(PyObject *left, PyObject *right, int comparison) {
    static const Operator operators[] = {
        [Py_LT] = OPERATOR_LESS,    [Py_LE] = OPERATOR_LESS_EQUAL,
        [Py_EQ] = OPERATOR_EQUAL,   [Py_NE] = OPERATOR_NOT_EQUAL,
        [Py_GT] = OPERATOR_GREATER, [Py_GE] = OPERATOR_GREATER_EQUAL,
    };
    if (right == Py_None) return Py_NewRef(Py_NotImplemented); // Even if `left` has no one value.
    return operate(operators[comparison], left, right);
}

GUARDED(negate, self, unused) {
    return expr_object(term_negate(to_term(self)));
}

GUARDED(invert, self, unused) {
    return expr_object(term_invert(to_term(self)));
}

static PyObject *operand_negative(PyObject *self) {
    return negate(self, NULL);
}

static PyObject *operand_invert(PyObject *self) {
    return invert(self, NULL);
}

#define SLOT(slot, which) {Py_nb_##slot, operand_##slot},

int add_operand_type(PyObject *module) {
    static PyType_Slot slots[] = {
        {Py_tp_doc, "Stands for an expression."},
        {Py_tp_richcompare, operand_compare},
        {Py_nb_power, operand_power},
        {Py_nb_negative, operand_negative},
        {Py_nb_invert, operand_invert},
        FOR_EACH_BINARY_SLOT(SLOT){0, NULL},
    };
    static PyType_Spec spec = {"halide_c._native.Operand", sizeof(Reference), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
    operand_type = add_type(module, &spec, reference_type);
    return operand_type ? 0 : -1;
}
