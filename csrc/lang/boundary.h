// Boundary conditions: Funcs that extend a source beyond its bounds.
#pragma once

#include "lang/term.h"

typedef enum Boundary {
    BOUNDARY_CONSTANT_EXTERIOR,
    BOUNDARY_REPEAT_EDGE,
    BOUNDARY_REPEAT_IMAGE,
    BOUNDARY_MIRROR_IMAGE,
    BOUNDARY_MIRROR_INTERIOR,
} Boundary;

// `bounds` is (min, extent, min, extent, ...), or NULL for a buffer's own. A pair of NULLs, or a
// dimension past the end, stays unbounded. `exterior` has a value for each tuple element if
// the kind is CONSTANT_EXTERIOR, and is otherwise empty.
Func *boundary_condition(Boundary kind, Object *source, const TermList *bounds, TermList exterior);
