// How the language reaches Python. Only the files that bind it include this.
//
// The classes that users see are written in Python, over one C base: a Reference to an object of
// csrc/lang. Their methods sort out overloads and keywords, and then call a primitive, which is one
// line of primitives.c. Operators and mathematical functions go straight to C.
//
// As in native.h, a function either raises or fails.
#pragma once

#include "native.h"

#include "lang/schedule.h"

// References (reference.c).

typedef struct Reference {
    PyObject ob_base;
    Object *object; // NULL until it is initialized, and then never changed.
    Stage *stage;   // In a Stage, whose object is the Func.
    PyObject *lent; // NULL, or a set of extern functions that it reaches: see collection.c.
} Reference;

extern PyTypeObject *reference_type, *operand_type;
// For the types that extend it in C.
int reference_traverse(PyObject *self, visitproc visit, void *arg);
void reference_dealloc(PyObject *self);

// What C needs from the package's Python modules.
typedef enum Import {
    CLASS_TYPE,
    CLASS_EXPR,
    CLASS_RVAR,
    CLASS_RDOM,
    CLASS_FUNC_REF,
    CLASS_FUNC_TUPLE_ELEMENT_REF,
    CLASS_FUNC,
    CLASS_STAGE,
    CLASS_PARAM,
    CLASS_SAMPLER_PARAM,
    CLASS_IMAGE_PARAM,
    CLASS_OUTPUT_IMAGE_PARAM,
    CLASS_TAIL_STRATEGY,
    CLASS_PARTITION,
    CLASS_MEMORY_TYPE,
    CLASS_LOOP_ALIGN_STRATEGY,
    CLASS_PREFETCH_BOUND_STRATEGY,
    FUNCTION_AS_TYPE,
    FUNCTION_NOT_AN_EXPR,
    FUNCTION_PLAIN_NUMBER,
    FUNCTION_SPREAD,
    TABLE_OWNERS,
    IMPORT_COUNT
} Import;

// Borrowed. Raises.
PyObject *imported(Import which);

// The object that `value` refers to, or NULL if it refers to none of that kind.
void *referent(PyObject *value, ObjectKind kind);
// A new instance of a class, made without running its __init__. Raises.
PyObject *new_reference(Import class, void *object);
// Initializes `self`. Fails.
void refer_to(PyObject *self, void *object, Stage *stage);

// Conversions (convert.c). These fail, and their results live until the attempt ends.

_Noreturn void fail_expecting(const char *wanted, PyObject *value);

// NULL if `value` is neither an Operand nor a number.
Term *term_if_any(PyObject *value);
// NULL for None or an undefined Expr.
Term *to_optional_term(PyObject *value);
// Each item of a tuple or a list, or else the one value.
TermList to_terms(PyObject *values, Term *(*convert)(PyObject *));
// A new tuple of a class that refers to terms.
PyObject *terms_object(Import class, TermList terms);

const char *to_text(PyObject *value);
int to_int(PyObject *value);
bool to_bool(PyObject *value);
Type to_type(PyObject *value);
// The value of a member of an enumeration, all of which are numbered as in C.
int to_choice(PyObject *value, Import class);
// `wanted` says what was expected, for the failure.
void *to_object(PyObject *value, ObjectKind kind, const char *wanted);
FuncList to_funcs(PyObject *values);
// A Stage, or a Func's first.
Stage *to_stage(PyObject *value);
LoopName to_loop(PyObject *value);
LoopNames to_loops(PyObject *values);
IntList to_ints(PyObject *values);
// The name of a Var.
const char *to_var(PyObject *value);
// A LoopLevel, or (Func, variable, stage index).
LoopLevel to_level(PyObject *value);

// Images (images.c). These fail.

// The parameter inside an ImageParam, or the one that stands for a Buffer or an ndarray.
Parameter *to_image(PyObject *value);
// That, or a Func.
Object *to_source(PyObject *value);
// Takes a Buffer, an ndarray or None.
void bind_image(Parameter *image, PyObject *value);
void set_image_layout(Parameter *image, PyObject *value);

// Tells the language where the user's program is (place.c).
void locate_user(char *place, size_t capacity);

// What keeps a Python extern function alive (collection.c). It fails.
Parameter *holder_of_function(PyObject *function);
