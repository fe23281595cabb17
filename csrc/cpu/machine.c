// Each Unit has its own context and target machine, so compiles share only LLVM's set-up.
#define _GNU_SOURCE
#include "cpu/machine.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/Target.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <pthread.h>
#include <string.h>

#include "base/stack.h"
#include "cpu/versions.h"

// Compiles hold it for reading, and `fork` for writing.
static pthread_rwlock_t fork_gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

static void close_gate(void) {
    pthread_rwlock_wrlock(&fork_gate);
}

static void open_gate(void) {
    pthread_rwlock_unlock(&fork_gate);
}

static void replace_gate(void) {
    fork_gate = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
}

static void watch_forks(void) {
    pthread_atfork(close_gate, open_gate, replace_gate);
}

static void leave_llvm(void *unused) {
    (void)unused;
    open_gate();
}

static void set_up_llvm(void) {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
}

void enter_llvm(size_t nodes) {
    enum { BYTES_PER_NODE = 1 << 10 };
    reserve_address_space(nodes * BYTES_PER_NODE, true);
    static pthread_once_t watching = PTHREAD_ONCE_INIT, set_up = PTHREAD_ONCE_INIT;
    pthread_once(&watching, watch_forks);
    pthread_rwlock_rdlock(&fork_gate);
    defer(leave_llvm, NULL);
    pthread_once(&set_up, set_up_llvm);
}

// Instructions are chosen by feature, never by processor name, which an older LLVM may not know.
static const char *feature_string(const Target *target) {
    static const struct {
        Feature feature;
        const char *names;
    } features[] = {
        {FEATURE_SSE41, "+sse4.1"},
        {FEATURE_AVX, "+avx,+popcnt"},
        {FEATURE_F16C, "+f16c"},
        {FEATURE_FMA, "+fma"},
        {FEATURE_AVX2, "+avx2,+bmi,+bmi2,+lzcnt,+fast-gather"},
        {FEATURE_AVXVNNI, "+avxvnni"},
        {FEATURE_AVX512, "+avx512f,+avx512cd"},
        {FEATURE_AVX512_SKYLAKE, "+avx512vl,+avx512bw,+avx512dq"},
        {FEATURE_AVX512_CANNONLAKE, "+avx512ifma,+avx512vbmi"},
        {FEATURE_AVX512_ZEN4, "+avx512vnni,+avx512vbmi2,+avx512bitalg,+avx512vpopcntdq"},
        {FEATURE_ARM_DOT_PROD, "+dotprod"},
        {FEATURE_ARM_FP16, "+fullfp16"},
    };
    Text text = {.arena = scratch_arena()};
    text_print(&text, "%s", target->arch == ARCH_X86 ? "+sse2" : "+neon");
    for (int i = 0; i < COUNT_OF(features); i++)
        if (target_implies(target, features[i].feature))
            text_print(&text, ",%s", features[i].names);
    if (target_implies(target, FEATURE_AVX512)) text_print(&text, "%s", llvm_wide_registers());
    return text_string(&text);
}

static void close_unit(void *data) {
    Unit *unit = data;
    if (unit->problem) LLVMDisposeMessage(unit->problem);
    if (unit->result) LLVMDisposeMemoryBuffer(unit->result);
    if (unit->context) LLVMContextDispose(unit->context);
    if (unit->machine) LLVMDisposeTargetMachine(unit->machine);
}

Unit *open_unit(const Target *target, CpuOutput output) {
    bool is_x86 = target->arch == ARCH_X86;
    const char *triple = is_x86 ? "x86_64-unknown-linux-gnu" : "aarch64-unknown-linux-gnu";
    Unit *unit = NEW(scratch_arena(), Unit);
    defer(close_unit, unit);
    unit->output = output;
    unit->machine = LLVMCreateTargetMachine(
        LLVMGetTargetFromName(is_x86 ? "x86-64" : "aarch64"), triple, is_x86 ? "x86-64" : "generic",
        feature_string(target), LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall);
    unit->context = LLVMContextCreate();
    LLVMContextSetDiscardValueNames(unit->context, output == CPU_OBJECT);
    unit->module = LLVMModuleCreateWithNameInContext("pipeline", unit->context);
    LLVMSetTarget(unit->module, triple);
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(unit->machine);
    LLVMSetModuleDataLayout(unit->module, layout);
    LLVMDisposeTargetData(layout);
    return unit;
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

void translate_unit(Unit *unit) {
    if (!verify(unit) || !optimize(unit)) return;
    if (unit->output == CPU_LLVM_IR) {
        char *text = LLVMPrintModuleToString(unit->module);
        unit->result = LLVMCreateMemoryBufferWithMemoryRangeCopy(text, strlen(text), "");
        LLVMDisposeMessage(text);
        return;
    }
    if (unit->output == CPU_BITCODE) {
        unit->result = LLVMWriteBitcodeToMemoryBuffer(unit->module);
        return;
    }
    LLVMCodeGenFileType kind = unit->output == CPU_OBJECT ? LLVMObjectFile : LLVMAssemblyFile;
    LLVMTargetMachineEmitToMemoryBuffer(unit->machine, unit->module, kind, &unit->problem,
                                        &unit->result);
}

Text unit_result(Arena *arena, const Unit *unit) {
    if (unit->problem) fail(ERROR_INTERNAL, "LLVM refused the generated code: %s", unit->problem);
    Text text = {.arena = arena};
    text_append(&text, LLVMGetBufferStart(unit->result), LLVMGetBufferSize(unit->result));
    return text;
}
