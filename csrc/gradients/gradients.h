// Reverse-mode differentiation of pipelines. The result is ordinary Funcs.
//
// The *adjoint* of a value is the derivative of the output with respect to it.
#pragma once

#include "lang/model.h"

// Why there is no gradient, unless `message` is NULL.
typedef struct Refusal {
    ErrorKind kind;
    const char *message;
} Refusal;

// For an image, a Param, or a Func as one of its stages leaves it.
typedef struct Gradient {
    Object *subject;
    int stage;
    Func *func; // NULL if it is refused.
    Refusal refusal;
} Gradient;

typedef VECTOR(Gradient) Gradients;

// The gradient of the sum of `output * seed` over `region`, which is (min, extent, min, ...), for
// all that `output` reads. The two Funcs have the same rank and number of values.
Gradients propagate_adjoints(Func *output, Func *seed, TermList region);
