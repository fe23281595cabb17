// From the user's terms to expressions, inlining the Funcs that have no loops of their own.
#pragma once

#include "lower/model.h"

void begin_translation(Lowering *lw);

// A term that mentions only parameters, in terms of `lw->given` or of `lw->checked`.
Expr translate_given(Lowering *lw, const Term *term);
Expr translate_checked(Lowering *lw, const Term *term);
// `translate_checked`, as an index; NULL for NULL.
Expr translate_index(Lowering *lw, const Term *term);

// Fills in a definition's coordinates, values and conditions, given its stage and variables.
void translate_definition(Lowering *lw, Definition *definition);

// What the call `term` reads at these int32 coordinates instead of its own. It overwrites them.
Expr translate_read(Lowering *lw, const Term *term, Expr *args);

// The Func may be NULL.
bool is_inlined(const Lowering *lw, const Func *func);
// Whether its value at a point is given by its first definition alone.
bool has_one_formula(const Func *func);
// The array that an ELEMENT reads, and which of its tuple elements.
Array *array_read_by(const Lowering *lw, Expr element);
int slot_read_by(Expr element);
// `coordinates` has one for each dimension.
Expr element_at(const Array *array, int slot, const Expr *coordinates);
