// Conversions between Python's values and the language's: numbers, terms, types and the names that
// a schedule uses.
#include "language.h"

#include <limits.h>
#include <string.h>

#include "arrays.h"
#include "lang/domain.h"
#include "lang/parameter.h"
#include "sampler.h"

void fail_expecting(const char *wanted, PyObject *value) {
    const char *given = to_text(temporary(PyType_GetName(Py_TYPE(value))));
    if (PyObject_TypeCheck(value, reference_type) && !((Reference *)value)->object)
        fail(ERROR_HALIDE, "Expected %s, but this %s is undefined.", wanted, given);
    fail(ERROR_TYPE, "Expected %s, not %s.", wanted, value == Py_None ? "None" : given);
}

const char *to_text(PyObject *value) {
    if (!PyUnicode_Check(value)) fail_expecting("a string", value);
    Py_ssize_t length;
    const char *text = PyUnicode_AsUTF8AndSize(value, &length);
    check(text != NULL);
    if (strlen(text) != (size_t)length)
        fail(ERROR_VALUE, "A name or a message cannot contain a null character.");
    return text;
}

int to_int(PyObject *value) {
    if (!PyIndex_Check(value)) fail_expecting("an integer", value);
    int overflow;
    long number = PyLong_AsLongAndOverflow(value, &overflow);
    check(!PyErr_Occurred());
    if (overflow || number <= INT_MIN || number >= INT_MAX)
        fail(ERROR_VALUE, "The integer %s is too large.", to_text(temporary(PyObject_Str(value))));
    return (int)number;
}

bool to_bool(PyObject *value) {
    int truth = PyObject_IsTrue(value);
    check(truth >= 0);
    return truth;
}

int to_choice(PyObject *value, Import class) {
    PyTypeObject *type = (PyTypeObject *)checked(imported(class));
    if (!PyObject_TypeCheck(value, type)) {
        PyObject *name = temporary(PyType_GetName(type));
        fail_expecting(to_text(temporary(PyUnicode_FromFormat("a %U", name))), value);
    }
    return to_int(temporary(PyObject_GetAttrString(value, "_value_")));
}

void *to_object(PyObject *value, ObjectKind kind, const char *wanted) {
    void *object = referent(value, kind);
    if (!object) fail_expecting(wanted, value);
    return object;
}

// The items of a sequence, in a tuple that no other code can change; or else the one value.
static PyObject *to_tuple(PyObject *values) {
    if (PyTuple_Check(values)) return values;
    if (PyList_Check(values)) return temporary(PyList_AsTuple(values));
    PyObject *one = temporary(PyTuple_Pack(1, values));
    if (!PySequence_Check(values) || PyObject_TypeCheck(values, reference_type)) return one;
    return temporary(PyObject_CallFunctionObjArgs(checked(imported(FUNCTION_SPREAD)), one, NULL));
}

// Fills the vector `list` with each of `values`, converted.
#define CONVERT_EACH(list, values, convert)                                                        \
    do {                                                                                           \
        PyObject *tuple = to_tuple(values);                                                        \
        for (Py_ssize_t i = 0; i < PyTuple_Size(tuple); i++)                                       \
            PUSH(scratch_arena(), list, convert(PyTuple_GetItem(tuple, i)));                       \
    } while (0)

// Text and lists.

PyObject *text_object(const char *text) {
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

PyObject *temporary_list(void) {
    return temporary(PyList_New(0));
}

void append(PyObject *list, PyObject *item) {
    check(PyList_Append(list, item) == 0);
}

// Types.

PyObject *type_object(Type type) {
    PyObject *class = imported(CLASS_TYPE);
    if (!class) return NULL;
    return PyObject_CallMethod(class, "_of", "iii", type.code, type.bits, type.lanes);
}

bool parse_type(PyObject *value, Type *type) {
    PyObject *convert = imported(FUNCTION_AS_TYPE);
    PyObject *own = convert ? PyObject_CallFunctionObjArgs(convert, value, NULL) : NULL;
    PyObject *fields = own ? PyObject_GetAttrString(own, "_fields") : NULL;
    Py_XDECREF(own);
    bool is_parsed =
        fields && PyArg_ParseTuple(fields, "bbH", &type->code, &type->bits, &type->lanes);
    Py_XDECREF(fields);
    return is_parsed;
}

Type to_type(PyObject *value) {
    Type type;
    check(parse_type(value, &type));
    return type;
}

// Numbers.

static Term *integer_literal(PyObject *value) {
    int overflow;
    int64_t number = PyLong_AsLongLongAndOverflow(value, &overflow);
    if (!overflow) return literal_int(number);
    uint64_t unsigned_number = PyLong_AsUnsignedLongLong(value);
    if (!PyErr_Occurred()) return literal_uint(unsigned_number);
    // No integer type holds it, so it can only be meant as a float.
    PyErr_Clear();
    double real = PyLong_AsDouble(value);
    check(!PyErr_Occurred());
    return literal_float(real);
}

static Term *literal_if_any(PyObject *value) {
    if (!PyLong_Check(value) && !PyFloat_Check(value)) {
        PyObject *convert = checked(imported(FUNCTION_PLAIN_NUMBER));
        Type own_type;
        bool has_type = integer_scalar_type(value, &own_type);
        value = temporary(PyObject_CallFunctionObjArgs(convert, value, NULL));
        if (has_type) return literal_typed(integer_literal(value), own_type);
    }
    if (PyBool_Check(value)) return literal_bool(value == Py_True);
    if (PyLong_Check(value)) return integer_literal(value);
    return PyFloat_Check(value) ? literal_float(PyFloat_AsDouble(value)) : NULL;
}

typedef struct ScalarParse {
    PyObject *value;
    const Parameter *parameter;
    Bits *bits;
} ScalarParse;

static void run_scalar_parse(void *data) {
    ScalarParse *parse = data;
    Term *term = term_if_any(parse->value);
    if (!term) {
        PyObject *wanted = PyUnicode_FromFormat("a number for Param %s", parse->parameter->name);
        fail_expecting(to_text(temporary(wanted)), parse->value);
    }
    *parse->bits = parameter_convert(parse->parameter, term);
}

bool parse_scalar(PyObject *value, const Parameter *parameter, Bits *bits) {
    // Every call of a Kernel comes here, so the usual values are spared the making of a term.
    Type type = parameter->type;
    if (is_float(type) && PyFloat_Check(value)) {
        *bits = float_bits(type, PyFloat_AsDouble(value));
        return true;
    }
    if (is_integer(type) && PyLong_Check(value)) {
        int overflow;
        int64_t number = PyLong_AsLongLongAndOverflow(value, &overflow);
        *bits = wrap_bits(type, (uint64_t)number);
        if (!overflow && *bits == (Bits)number && (number >= 0 || is_signed(type))) return true;
    }
    if (parameter->is_sampler) return parse_sampler(value, parameter, bits);
    return guarded(run_scalar_parse, &(ScalarParse){value, parameter, bits});
}

PyObject *scalar_object(Type type, Bits bits) {
    if (is_float(type)) return PyFloat_FromDouble(bits_to_double(type, bits));
    if (is_bool(type)) return PyBool_FromLong(bits != 0);
    return is_signed(type) ? PyLong_FromLongLong((int64_t)bits) : PyLong_FromUnsignedLongLong(bits);
}

// Terms.

static Term *sole_variable(Domain *domain) {
    if (domain->axes.count != 1)
        fail(ERROR_HALIDE, "RDom %s has %d dimensions, so say which one is meant, as in r.x.",
             domain->name, domain->axes.count);
    return domain_variable(domain, 0);
}

static Term *own_term(PyObject *operand) {
    Term *term = referent(operand, OBJECT_TERM);
    if (term) return term->op == OP_STRING ? NULL : term;
    Parameter *parameter = as_parameter(operand);
    if (parameter && !parameter->is_buffer && !parameter->is_sampler)
        return parameter_term(parameter);
    Domain *domain = referent(operand, OBJECT_DOMAIN);
    return domain ? sole_variable(domain) : NULL;
}

Term *term_if_any(PyObject *value) {
    if (!PyObject_TypeCheck(value, operand_type)) return literal_if_any(value);
    Term *term = own_term(value);
    // One that has no term of its own either finds one, or knows why it cannot.
    return term ? term : own_term(temporary(PyObject_CallMethod(value, "_resolve", NULL)));
}

Term *to_term(PyObject *value) {
    Term *term = term_if_any(value);
    if (term) return term;
    PyObject *explain = checked(imported(FUNCTION_NOT_AN_EXPR));
    PyObject *advice = temporary(PyObject_CallFunctionObjArgs(explain, value, NULL));
    if (advice != Py_None) fail(ERROR_TYPE, "%s", to_text(advice));
    fail_expecting("an Expr or a number", value);
}

Term *to_optional_term(PyObject *value) {
    PyTypeObject *expr = (PyTypeObject *)checked(imported(CLASS_EXPR));
    bool is_undefined = PyObject_TypeCheck(value, expr) && !((Reference *)value)->object;
    return is_undefined || value == Py_None ? NULL : to_term(value);
}

TermList to_terms(PyObject *values, Term *(*convert)(PyObject *)) {
    TermList terms = {0};
    CONVERT_EACH(terms, values, convert);
    return terms;
}

static Term *to_message_part(PyObject *value) {
    Term *term = referent(value, OBJECT_TERM);
    if (term && term->op == OP_STRING) return term;
    return PyUnicode_Check(value) ? term_string(to_text(value)) : to_term(value);
}

TermList to_message(PyObject *parts) {
    return to_terms(parts, to_message_part);
}

PyObject *expr_object(Term *term) {
    return checked(new_reference(CLASS_EXPR, term ? term_settled(term) : NULL));
}

PyObject *terms_object(Import class, TermList terms) {
    PyObject *tuple = temporary(PyTuple_New(terms.count));
    for (int i = 0; i < terms.count; i++)
        PyTuple_SetItem(tuple, i, checked(new_reference(class, term_settled(terms.items[i]))));
    return Py_NewRef(tuple);
}

// Schedules.

static Func *to_func(PyObject *value) {
    if (!as_func(value)) fail_expecting("a Func", value);
    return as_func(value);
}

FuncList to_funcs(PyObject *values) {
    FuncList funcs = {0};
    CONVERT_EACH(funcs, values, to_func);
    return funcs;
}

Stage *to_stage(PyObject *value) {
    Func *func = to_object(value, OBJECT_FUNC, "a Func or a Stage");
    Stage *stage = ((Reference *)value)->stage;
    return stage ? stage : func_first_stage(func);
}

LoopName to_loop(PyObject *value) {
    Domain *domain = referent(value, OBJECT_DOMAIN);
    Term *term = domain ? sole_variable(domain) : referent(value, OBJECT_TERM);
    if (term && term->op == OP_RVAR)
        return (LoopName){term->domain->axes.items[term->slot].name, true};
    // An RVar that is only a name, for a split to give to a loop, refers to a string.
    if (term && (term->op == OP_VAR || term->op == OP_STRING))
        return (LoopName){term->text, term->op == OP_STRING};
    fail_expecting("a Var or an RVar", value);
}

LoopNames to_loops(PyObject *values) {
    LoopNames loops = {0};
    CONVERT_EACH(loops, values, to_loop);
    return loops;
}

IntList to_ints(PyObject *values) {
    IntList numbers = {0};
    CONVERT_EACH(numbers, values, to_int);
    return numbers;
}

const char *to_var(PyObject *value) {
    Term *term = referent(value, OBJECT_TERM);
    if (!term || term->op != OP_VAR) fail_expecting("a Var", value);
    return term->text;
}

LoopLevel to_level(PyObject *value) {
    if (!PyTuple_CheckExact(value) || PyTuple_Size(value) != 3)
        return (LoopLevel){.shared = to_object(value, OBJECT_LEVEL, "a LoopLevel")};
    return (LoopLevel){
        .kind = LEVEL_LOOP,
        .func = to_object(PyTuple_GetItem(value, 0), OBJECT_FUNC, "a Func"),
        .variable = to_loop(PyTuple_GetItem(value, 1)).name,
        .stage = to_int(PyTuple_GetItem(value, 2)),
    };
}
