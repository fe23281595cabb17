// Each task's routines are added under names that begin with its own.
#include "cpu/library.h"

#include "cpu/emitter.h"
#include "cpu/machine.h"

// Each function names its instruction sets, since IR may meet its back end in another program.
static void add_task(Unit *unit, const NamedProgram *task, const Target *target,
                     const char *features) {
    Outline outline = outline_program(task->program);
    RoutineList routines = {0};
    FOR_EACH (routine, outline.routines) {
        (*routine)->name = routines.count
                               ? arena_print(scratch_arena(), "%s.%s", task->name, (*routine)->name)
                               : task->name;
        PUSH(scratch_arena(), routines, *routine);
    }
    emit_routines(unit->module, target, task->program, &outline, routines);
    FOR_EACH (routine, routines) {
        Value function = LLVMGetNamedFunction(unit->module, (*routine)->name);
        LLVMSetVisibility(function, LLVMDefaultVisibility);
        LLVMSetLinkage(function, LLVMInternalLinkage);
        LLVMAddTargetDependentFunctionAttr(function, "target-features", features);
    }
}

static void dispose_message(void *message) {
    LLVMDisposeMessage(message);
}

Unit *open_library(ProgramList tasks, const Target *target, LlvmOutput output) {
    ENSURE(target_is_supported(target));
    size_t nodes = 0;
    FOR_EACH (task, tasks)
        nodes += task->program->graph->node_count;
    enter_llvm(nodes);
    Unit *unit = open_cpu_unit(target, output);
    unit->nodes = nodes;
    char *features = LLVMGetTargetMachineFeatureString(unit->machine);
    defer(dispose_message, features);
    FOR_EACH (task, tasks)
        add_task(unit, task, target, features);
    return unit;
}
