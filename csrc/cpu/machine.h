// LLVM's side of a compile: its set-up, its description of the target, and its passes.
#pragma once

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>

#include "cpu/cpu.h"
#include "cpu/routines.h"

// Keeps `fork` waiting until the current attempt ends, since a child would inherit LLVM's locks in
// whatever state they were. Call it before any use of LLVM.
void enter_llvm(void);

// A module on its way to machine code. Units share nothing, so each may have its own thread.
typedef struct Unit {
    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMTargetMachineRef machine;
    CpuOutput output;
    LLVMMemoryBufferRef result;
    char *problem; // LLVM's message, if there is no result.
} Unit;

// An empty module, which lasts as long as the current attempt.
Unit *open_unit(const Target *target, CpuOutput output);
// Adds some of a Program's routines to the module (compile.c).
void emit_routines(LLVMModuleRef module, const Target *target, const Program *program,
                   const Outline *outline, RoutineList routines);
// Verifies, optimizes and translates the module. It never fails, and needs no attempt.
void translate_unit(Unit *unit);
// Fails if the translation did.
Text unit_result(Arena *arena, const Unit *unit);
