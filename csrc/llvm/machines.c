// A target machine builds its tables of legal operations at first use, which takes a tenth as long
// as a small compile. So those of the latest target are kept between compiles.
#include "llvm/machines.h"

#include <llvm-c/Core.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

enum { MOST_IDLE = 8 };

static _Atomic(LLVMTargetMachineRef) idle[MOST_IDLE];

static bool is_message(char *message, const char *text) {
    bool is_same = strcmp(message, text) == 0;
    LLVMDisposeMessage(message);
    return is_same;
}

LLVMTargetMachineRef take_machine(const Machine *machine) {
    for (int i = 0; i < MOST_IDLE; i++) {
        LLVMTargetMachineRef kept = atomic_exchange(&idle[i], NULL);
        if (!kept) continue;
        if (is_message(LLVMGetTargetMachineTriple(kept), machine->triple) &&
            is_message(LLVMGetTargetMachineCPU(kept), machine->processor) &&
            is_message(LLVMGetTargetMachineFeatureString(kept), machine->features))
            return kept;
        LLVMDisposeTargetMachine(kept);
    }
    return LLVMCreateTargetMachine(LLVMGetTargetFromName(machine->architecture), machine->triple,
                                   machine->processor, machine->features, LLVMCodeGenLevelDefault,
                                   LLVMRelocPIC, LLVMCodeModelSmall);
}

void return_machine(LLVMTargetMachineRef machine) {
    for (int i = 0; i < MOST_IDLE && machine; i++)
        machine = atomic_exchange(&idle[i], machine);
    if (machine) LLVMDisposeTargetMachine(machine);
}
