// A value *steers* if it decides a branch, a loop's bounds, an address, a mask or a divisor.
//
// A tail may compute points that nobody needs from elements that nobody wrote. In our IR those hold
// some value. But once LLVM has put an array in registers, it knows them to be undefined, and takes
// code that is steered by one to be unreachable. So a load that steers must be frozen.
#pragma once

#include "ir/stmt.h"

// A set that holds each load that may steer `stmt`, even by way of other memories, and its memory.
Map find_steering(const Stmt *stmt);
