// The CPU back end: from a Program to machine code, through LLVM, and from machine code to a task.
//
// Everything here may be called from many threads at once, and after `fork`. What the code does
// depends on the Program's body and cautions alone: it holds no names and no messages.
#pragma once

#include "base/text.h"
#include "ir/program.h"
#include "ir/target.h"
#include "runtime/runtime.h"
#include "llvm/llvm.h"

// The result lives in `arena`; an OUTPUT_OBJECT is bytes for `cpu_load`, which may be kept in a
// file. The target must be supported, but need not be able to run here. Call it on the large stack.
// It adds to the Program's graph, which no other thread may be changing.
Text cpu_compile(Arena *arena, const Program *program, const Target *target, LlvmOutput output);

// Bytes for `cpu_load` whose entry is not a task, but a thunk for the host that finds its callee in
// its last slot: see cpu/thunks.h. Call it on the large stack, in an attempt of its own.
Text cpu_compile_thunk(Arena *arena, int count, const Type *types);

typedef struct CpuCode CpuCode;

// Makes a copy of the bytes executable. They must be exactly what one of those gave, in this
// version of halide_c and of LLVM, for a target that can run here. Any stack will do.
CpuCode *cpu_load(const void *bytes, size_t length);
// The task that runs the Program's body, from 0 to 0, given the closure that ir/captures.h
// describes. It is valid until the code is unloaded.
HlcTask cpu_entry(const CpuCode *code);
// Never fails, and accepts NULL.
void cpu_unload(CpuCode *code);
