// The extent that each dimension of a Func would naturally have: that of the image dimension which
// its Var indexes.
//
//   f[x, y] = repeat_edge(im)[y + 1, x]     x indexes dimension 1 of im, and y dimension 0
#pragma once

#include "lang/term.h"

// A dimension of an image or, if `image` is NULL, a term that mentions only parameters.
typedef struct ExtentSource {
    Parameter *image;
    int dimension;
    Term *extent;
    bool is_exact;  // It is read at just that Var.
    bool overhangs; // It is read beside it with no boundary condition, so it must be the larger.
} ExtentSource;

typedef VECTOR(ExtentSource) ExtentSources;

// Maps each of the Funcs, which are listed producers first, to an ExtentSources for each dimension.
Map find_extent_sources(FuncList funcs);

// Gives a new `gradient` the natural extents of `subject`: a buffer, or a Func that is in `found`.
// A pipeline that lacks the images which those come from uses `otherwise`, whose terms may be NULL.
void func_take_extents_from(Func *gradient, Object *subject, const Map *found, TermList otherwise);
