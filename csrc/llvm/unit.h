// Units: modules that LLVM verifies, optimizes and translates for some machine.
#pragma once

#include <llvm-c/Core.h>
#include <stdbool.h>

#include "base/errand.h"
#include "base/text.h"
#include "llvm/llvm.h"
#include "llvm/machines.h"

// Keeps `fork` waiting until the current attempt ends, since a child would inherit LLVM's locks in
// whatever state they were. Call it before any use of LLVM, and never twice at once on one thread:
// the second call would wait behind a `fork` that waits for the first. It fails if there is too
// little address space for LLVM to compile so many nodes.
void enter_llvm(size_t nodes);

// A module on its way to machine code. Units share nothing, so each may have its own thread.
typedef struct Unit {
    Errand errand;
    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMTargetMachineRef machine;
    LlvmOutput output;
    size_t nodes; // Roughly, for the size of its stack.
    LLVMMemoryBufferRef result;
    char *problem; // LLVM's message, if there is no result.
    // Then loop invariants are not hoisted, since they would make a block too long to compile.
    bool is_huge;
} Unit;

// An empty module, which lasts as long as the current attempt.
Unit *open_unit(const Machine *machine, LlvmOutput output);
// Starts to verify, optimize and translate the module, on another thread.
void start_unit(Unit *unit);
// Waits for that, or else does it. Fails if the translation did, or if the compile is cancelled.
Text unit_result(Arena *arena, Unit *unit);
