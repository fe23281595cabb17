// The last passes, which rewrite expressions into the operations that machines have.
//
// They run in this order, once hints, ELEMENT nodes and vectorized and unrolled loops are gone.
// Each keeps every bit of every result.
#pragma once

#include "ir/program.h"
#include "ir/target.h"

// Does vector integer arithmetic in the narrowest lanes that its facts allow.
const Stmt *narrow_types(const Program *program, const Target *target, const Stmt *body);

// Leaves no DIV or MOD of integers.
const Stmt *expand_division(const Program *program, const Target *target, const Stmt *body);

// Leaves no SHL, SHR or CAST from float to integer, no arithmetic on 16-bit floats, and no
// OP_IS_MATH operation but on float64.
const Stmt *legalize(const Program *program, const Target *target, const Stmt *body);
