// LLVM's target machines. Each serves one thread at a time.
#pragma once

#include <llvm-c/TargetMachine.h>

// What to generate code for, in LLVM's terms. Its architecture has been initialized.
typedef struct Machine {
    const char *architecture, *triple, *processor, *features;
} Machine;

LLVMTargetMachineRef take_machine(const Machine *machine);
void return_machine(LLVMTargetMachineRef machine);
