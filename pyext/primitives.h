// What the files of primitives share. Each lists its actions, which return None, and its queries,
// as FOR_EACH_ACTION and FOR_EACH_QUERY, and then says DEFINE_PRIMITIVES.
#pragma once

#include "language.h"

// Argument i, converted.
#define ARG(i) checked(PyTuple_GetItem(args, i))
#define TEXT(i) to_text(ARG(i))
#define NUMBER(i) to_int(ARG(i))
#define NUMBERS(i) to_ints(ARG(i))
#define FLAG(i) to_bool(ARG(i))
#define TYPE(i) to_type(ARG(i))
#define CHOICE(i, class) to_choice(ARG(i), CLASS_##class)
#define TAIL(i) CHOICE(i, TAIL_STRATEGY)
#define TERM(i) to_term(ARG(i))
#define MAYBE(i) to_optional_term(ARG(i))
#define LIST(i) to_terms(ARG(i), to_term)
#define MESSAGE(i) to_message(ARG(i))
#define VAR(i) to_var(ARG(i))
#define LOOP(i) to_loop(ARG(i))
#define LOOPS(i) to_loops(ARG(i))
#define LEVEL(i) to_level(ARG(i))
#define STAGE(i) to_stage(ARG(i))
#define SOURCE(i) to_source(ARG(i))
#define IMAGE(i) to_image(ARG(i))
#define FUNC(i) ((Func *)to_object(ARG(i), OBJECT_FUNC, "a Func"))
#define RDOM(i) ((Domain *)to_object(ARG(i), OBJECT_DOMAIN, "an RDom"))
#define SHARED(i) ((SharedLevel *)to_object(ARG(i), OBJECT_LEVEL, "a LoopLevel"))
#define PARAM(i) ((Parameter *)to_object(ARG(i), OBJECT_PARAMETER, "a parameter"))

// Initializes the first argument.
#define BECOME(object) refer_to(ARG(0), object, NULL)

static inline TypeList to_types(PyObject *tuple) {
    TypeList types = {0};
    for (Py_ssize_t i = 0; i < PyTuple_Size(tuple); i++)
        PUSH(scratch_arena(), types, to_type(PyTuple_GetItem(tuple, i)));
    check(!PyErr_Occurred());
    return types;
}

// clang-format off
#define DEFINE_ACTION(name, action)                                                                \
    GUARDED(primitive_##name, module, args) { action; return Py_NewRef(Py_None); }
#define DEFINE_QUERY(name, result) GUARDED(primitive_##name, module, args) { return result; }
#define METHOD(name, body) {#name, primitive_##name, METH_VARARGS, NULL},

#define DEFINE_PRIMITIVES(add)                                                                     \
    FOR_EACH_ACTION(DEFINE_ACTION)                                                                 \
    FOR_EACH_QUERY(DEFINE_QUERY)                                                                   \
    static PyMethodDef primitives[] = {FOR_EACH_ACTION(METHOD) FOR_EACH_QUERY(METHOD) {0}};        \
    int add(PyObject *module) { return PyModule_AddFunctions(module, primitives); }
// clang-format on
