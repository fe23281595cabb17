// The only file that looks at LLVM's version.
#include "llvm/versions.h"

#include <llvm/Config/llvm-config.h>

#include "llvm/llvm.h"

const char *llvm_version(void) {
    return LLVM_VERSION_STRING;
}

#if LLVM_VERSION_MAJOR >= 18
#define INSTCOMBINE "instcombine<no-verify-fixpoint>"
#else
#define INSTCOMBINE "instcombine"
#endif

const char *llvm_passes(bool hoists) {
    return hoists ? "function(sroa,early-cse," INSTCOMBINE ",simplifycfg,loop-mssa(licm),early-cse)"
                  : "function(sroa,early-cse," INSTCOMBINE ",simplifycfg)";
}

const char *llvm_tuning(const Target *target) {
    if (target->arch != ARCH_X86) return "generic";
    if (target->tune >= TUNE_ZNVER4 && LLVM_VERSION_MAJOR >= 16) return "znver4";
    if (target->tune >= TUNE_ZNVER3) return "znver3";
    if (target->tune >= TUNE_ZNVER1) return "znver2";
    if (target_implies(target, FEATURE_AVX512)) return "skylake-avx512";
    return target_implies(target, FEATURE_AVX2) ? "haswell" : "generic";
}

bool llvm_masks_take_alignment(void) {
    return LLVM_VERSION_MAJOR < 22;
}

bool llvm_widens_lone_lanes(void) {
    return LLVM_VERSION_MAJOR >= 22;
}

bool llvm_compares_all_additions(void) {
    return LLVM_VERSION_MAJOR >= 22;
}

bool llvm_lifetimes_take_size(void) {
    return LLVM_VERSION_MAJOR < 22;
}

const char *llvm_touches_no_memory(void) {
    return LLVM_VERSION_MAJOR >= 16 ? "memory" : "readnone";
}

const char *llvm_barrier(bool *is_numbered) {
    *is_numbered = LLVM_VERSION_MAJOR >= 21;
    return *is_numbered ? "llvm.nvvm.barrier.cta.sync.aligned.all" : "llvm.nvvm.barrier0";
}

void llvm_mark_lossless(LLVMValueRef truncation, bool is_signed) {
#if LLVM_VERSION_MAJOR >= 19
    if (LLVMIsATruncInst(truncation)) (is_signed ? LLVMSetNSW : LLVMSetNUW)(truncation, true);
#else
    (void)truncation, (void)is_signed;
#endif
}

const char *llvm_wide_registers(void) {
    return LLVM_VERSION_MAJOR >= 18 && LLVM_VERSION_MAJOR <= 21 ? ",+evex512" : "";
}
