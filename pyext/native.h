// What the files of the extension share: the bridge between the two kinds of error, registration,
// and conversions between Python's values and the language's. Everything needs the GIL.
//
// A function here either *raises*, as Python's do (NULL, false or -1, with an exception set), or
// *fails*, as base/error.h's do, and so must be called inside `guarded`.
#pragma once

#include <Python.h>

#include "base/error.h"
#include "buffer.h"
#include "ir/target.h"
#include "lang/model.h"

// Errors (errors.c).

// The class that each kind is raised as. Borrowed.
PyObject *exception_class(ErrorKind kind);
// Sets the exception for `error`, unless it is ERROR_HOST, whose exception is already set.
// Returns NULL.
PyObject *raise_error(const Error *error);
// Raises a ParamError with these attributes. Each is borrowed, or NULL for None. Returns NULL.
PyObject *raise_param_error(const char *message, PyObject *name, PyObject *value, PyObject *limit);

// `attempt`, raising if it fails. The body may call Python, and Python may call `guarded` again.
bool guarded(void (*body)(void *data), void *data);
// The same, for a body that returns a new reference, or NULL having raised.
PyObject *guarded_call(PyObject *(*body)(PyObject *, PyObject *), PyObject *first,
                       PyObject *second);

// Defines `name`, a method or function whose body follows and runs inside `guarded`.
#define GUARDED(name, first, second)                                                               \
    static PyObject *name##_body(PyObject *, PyObject *);                                          \
    static PyObject *name(PyObject *a, PyObject *b) {                                              \
        return guarded_call(name##_body, a, b);                                                    \
    }                                                                                              \
    static PyObject *name##_body(__attribute__((unused)) PyObject *first,                          \
                                 __attribute__((unused)) PyObject *second)

// These turn raising into failing: if `succeeded` is false, or `result` is NULL.
void check(bool succeeded);
PyObject *checked(PyObject *result);
// `checked`, for a new reference, which is dropped when the attempt ends.
PyObject *temporary(PyObject *result);
// Py_DECREF, as a cleanup or as what releases a parameter's handle.
void drop_object(void *object);

// Registration (module.c).

// Each file adds its own types and functions to the module, in this order. These raise.
#define FOR_EACH_PART(X)                                                                           \
    X(add_errors)                                                                                  \
    X(add_reference_type)                                                                          \
    X(add_operand_type)                                                                            \
    X(add_functions)                                                                               \
    X(add_primitives)                                                                              \
    X(add_request_primitives)                                                                      \
    X(add_gradient_primitives)                                                                     \
    X(add_declaration_functions)                                                                   \
    X(add_target_functions)                                                                        \
    X(add_sampler_type)                                                                            \
    X(add_buffer_type)                                                                             \
    X(add_host_functions)                                                                          \
    X(add_cuda_functions)                                                                          \
    X(add_device_functions)                                                                        \
    X(add_executable_type)                                                                         \
    X(add_pipeline_type)                                                                           \
    X(add_caller_type)                                                                             \
    X(add_inspection_functions)                                                                    \
    X(add_automatic_functions)                                                                     \
    X(add_ahead_functions)                                                                         \
    X(add_collection_callback)

#define DECLARE_PART(add) int add(PyObject *module);
FOR_EACH_PART(DECLARE_PART)

// Makes a heap type and adds it to the module. `base` may be NULL. The result lives for ever.
// Raises.
PyTypeObject *add_type(PyObject *module, PyType_Spec *spec, PyTypeObject *base);
// The end of a heap type's tp_dealloc: frees the memory and drops the reference to the type.
void free_instance(PyObject *self);
// A new reference to a name from a module such as "halide_c._lang.func", imported if need be.
// Raises.
PyObject *package_attribute(const char *module, const char *name);

// Text and lists (convert.c).

// A str. Text that was cut short may end inside a character, which is replaced. Raises.
PyObject *text_object(const char *text);
// An empty list, which is dropped when the attempt ends. Fails.
PyObject *temporary_list(void);
// Borrows the item. Fails.
void append(PyObject *list, PyObject *item);

// Types (convert.c). Both raise.

PyObject *type_object(Type type);
bool parse_type(PyObject *value, Type *type);

// Targets (target.c).

// From an hl.Target or its string. None, or the unknown target, is the JIT's default. Fails.
Target to_target(PyObject *choice);

// Scalars (convert.c). Both raise.

// A Python or NumPy number as a value of the scalar `parameter`'s type. A float is rounded to a
// float type; any other loss is refused.
bool parse_scalar(PyObject *value, const Parameter *parameter, Bits *bits);
// A Python bool, int or float.
PyObject *scalar_object(Type type, Bits bits);

// Terms (convert.c). These fail, and the terms live at least until the attempt ends.

// Anything that stands for one expression. A number is taken as a function's argument is.
Term *to_term(PyObject *value);
// The parts of a message: a sequence of strings and expressions.
TermList to_message(PyObject *parts);
// A new Expr; an undefined one for NULL.
PyObject *expr_object(Term *term);

// Funcs (reference.c).

// The Func inside `value`, or NULL if it is not a Func. It lives as long as `value`.
Func *as_func(PyObject *value);
// A new reference to its Func, which is the same object for as long as anyone holds it. Raises.
PyObject *func_object(Func *func);

// Parameters (reference.c, images.c).

// The parameter inside a Param, an ImageParam or an OutputImageParam, else NULL. It lives as long
// as `value`.
Parameter *as_parameter(PyObject *value);
// How an image reads an ndarray. Its bound Buffer, if it has one, is its `handle`.
Layout layout_of(const Parameter *image);
// A new reference to its Param or ImageParam, which is the same object for as long as anyone holds
// it; or to the Buffer, if it is embedded. Raises.
PyObject *parameter_object(Parameter *parameter);
// `buffer[index]` as an Expr, where some coordinate is not a plain integer. Fails.
PyObject *call_buffer(PyObject *buffer, PyObject *index);
