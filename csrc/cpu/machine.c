// The two architectures, and LLVM's names for their instruction sets.
#include "cpu/machine.h"

#include <llvm-c/Target.h>
#include <pthread.h>

#include "base/error.h"
#include "llvm/versions.h"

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

Unit *open_cpu_unit(const Target *target, LlvmOutput output) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up_llvm);
    const char *features = feature_string(target);
    Machine x86 = {"x86-64", "x86_64-unknown-linux-gnu", "x86-64", features};
    Machine arm = {"aarch64", "aarch64-unknown-linux-gnu", "generic", features};
    return open_unit(target->arch == ARCH_X86 ? &x86 : &arm, output);
}
