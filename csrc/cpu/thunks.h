// Thunks: functions that call a C function, with arguments that they take from an array of slots.
// LLVM knows the platform's calling convention, so nothing else needs to.
#pragma once

#include "llvm/emitter.h"

// Defines `int32_t name(const uint64_t *slots)`, and leaves it as the Emitter's function. The
// callee takes arguments of these types, and returns an int32_t. If it is NULL, its address is in
// the slot after theirs.
void emit_thunk(Emitter *em, const char *name, int count, const Type *types, Value callee);
