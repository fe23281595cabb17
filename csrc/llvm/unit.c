// Each Unit has its own context and target machine, so compiles at one time share only LLVM's
// set-up.
#include "llvm/unit.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/Target.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <string.h>

#include "base/stack.h"
#include "os/forks.h"
#include "llvm/additions.h"
#include "llvm/versions.h"

static void leave_llvm(void *unused) {
    (void)unused;
    hlc_allow_fork();
}

void enter_llvm(size_t nodes) {
    enum { BYTES_PER_NODE = 1 << 10 };
    reserve_address_space(nodes * BYTES_PER_NODE, true);
    hlc_hold_off_fork();
    defer(leave_llvm, NULL);
}

static bool verify(Unit *unit) {
    if (LLVMVerifyModule(unit->module, LLVMReturnStatusAction, &unit->problem)) return false;
    LLVMDisposeMessage(unit->problem);
    unit->problem = NULL;
    return true;
}

static bool optimize(Unit *unit) {
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef error =
        LLVMRunPasses(unit->module, llvm_passes(!unit->is_huge), unit->machine, options);
    LLVMDisposePassBuilderOptions(options);
    if (!error) return true;
    char *message = LLVMGetErrorMessage(error);
    unit->problem = LLVMCreateMessage(message);
    LLVMDisposeErrorMessage(message);
    return false;
}

static void translate_unit(void *data) {
    Unit *unit = data;
    if (!verify(unit) || !optimize(unit)) return;
    if (unit->output == OUTPUT_LLVM_IR) {
        char *text = LLVMPrintModuleToString(unit->module);
        unit->result = LLVMCreateMemoryBufferWithMemoryRangeCopy(text, strlen(text), "");
        LLVMDisposeMessage(text);
        return;
    }
    if (unit->output == OUTPUT_BITCODE) {
        unit->result = LLVMWriteBitcodeToMemoryBuffer(unit->module);
        return;
    }
    if (llvm_compares_all_additions()) disguise_additions(unit->module);
    LLVMCodeGenFileType kind = unit->output == OUTPUT_OBJECT ? LLVMObjectFile : LLVMAssemblyFile;
    LLVMTargetMachineEmitToMemoryBuffer(unit->machine, unit->module, kind, &unit->problem,
                                        &unit->result);
}

static void close_unit(void *data) {
    Unit *unit = data;
    if (unit->problem) LLVMDisposeMessage(unit->problem);
    if (unit->result) LLVMDisposeMemoryBuffer(unit->result);
    if (unit->context) LLVMContextDispose(unit->context);
    if (!unit->machine) return;
    return_machine(unit->machine);
    hlc_allow_fork();
}

Unit *open_unit(const Machine *machine, LlvmOutput output) {
    Unit *unit = errand_new(sizeof *unit, translate_unit, close_unit);
    hlc_hold_off_fork_again();
    unit->output = output;
    unit->machine = take_machine(machine);
    unit->context = LLVMContextCreate();
    LLVMContextSetDiscardValueNames(unit->context, output == OUTPUT_OBJECT);
    unit->module = LLVMModuleCreateWithNameInContext("pipeline", unit->context);
    LLVMSetTarget(unit->module, machine->triple);
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(unit->machine);
    LLVMSetModuleDataLayout(unit->module, layout);
    LLVMDisposeTargetData(layout);
    return unit;
}

void start_unit(Unit *unit) {
    start_errand(&unit->errand, stack_bytes_for(unit->nodes / 16));
}

Text unit_result(Arena *arena, Unit *unit) {
    await_errand(&unit->errand);
    if (unit->problem) fail(ERROR_INTERNAL, "LLVM refused the generated code: %s", unit->problem);
    Text text = {.arena = arena};
    text_append(&text, LLVMGetBufferStart(unit->result), LLVMGetBufferSize(unit->result));
    return text;
}
