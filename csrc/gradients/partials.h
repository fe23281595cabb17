// The derivative of a definition's values with respect to each thing that they read.
#pragma once

#include "gradients/bridge.h"

// `factor` where `condition` holds, and 0 elsewhere; NULL is 1, or true. With the two apart, the
// arm that a select discards adds exactly nothing, even where its own derivative is NaN.
typedef struct Partial {
    Term *factor, *condition;
} Partial;

// All the calls of one element, or all the uses of one Param.
typedef struct Read {
    Term *term;
    Partial **partials;   // For each value: NULL for zero.
    const char *obstacle; // NULL, or why one of them cannot be written down.
} Read;
typedef VECTOR(Read *) Reads;

// `controls`, which may be NULL, have no derivative. Factors have the type `element`.
Reads find_reads(Bridge *bridge, TermList values, TermList controls, Type element);
// As one term.
Term *partial_value(Partial partial, Type element);

// Why nothing beneath such an operation has a derivative, or NULL.
const char *obstacle_of(Op op);
