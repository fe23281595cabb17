// Which instruction sets this processor has. The compiler asks in order to describe the host, and
// code that was compiled ahead of time for several targets asks in order to choose among them.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#if defined(__x86_64__)
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

// Each has the name of a target's feature. Compiled code holds their numbers, so new ones go last.
// clang-format off
#define FOR_EACH_INSTRUCTION_SET(X)                                                                \
    X(SSE41) X(AVX) X(F16C) X(FMA) X(AVX2) X(AVXVNNI) X(AVX512) X(AVX512_SKYLAKE)                  \
    X(AVX512_CANNONLAKE) X(AVX512_ZEN4) X(ARM_DOT_PROD) X(ARM_FP16)
#define X(name) HLC_##name,
enum { FOR_EACH_INSTRUCTION_SET(X) };
#undef X
// clang-format on

static inline uint64_t hlc_set_if(bool has, int instruction_set) {
    return (uint64_t)has << instruction_set;
}

// One bit for each.
static inline uint64_t hlc_instruction_sets(void) {
#if defined(__x86_64__)
// The compiler's builtin also checks that the system saves the wide registers.
#define HAS(name) (__builtin_cpu_supports(name) != 0)
    __builtin_cpu_init();
    unsigned extensions = 0, later_extensions = 0, unused = 0;
    __get_cpuid(1, &unused, &unused, &extensions, &unused);
    __get_cpuid_count(7, 1, &later_extensions, &unused, &unused, &unused);
    bool f16c = HAS("avx") && (extensions & bit_F16C);
    bool avx2 = HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("bmi2") && f16c;
    bool avx512 = avx2 && HAS("avx512f") && HAS("avx512cd");
    bool skylake = avx512 && HAS("avx512vl") && HAS("avx512bw") && HAS("avx512dq");
    bool cannonlake = skylake && HAS("avx512ifma") && HAS("avx512vbmi");
    bool zen4 = cannonlake && HAS("avx512vnni") && HAS("avx512vbmi2") && HAS("avx512bitalg") &&
                HAS("avx512vpopcntdq") && HAS("avx512bf16");
    return hlc_set_if(HAS("sse4.1"), HLC_SSE41) | hlc_set_if(HAS("avx"), HLC_AVX) |
           hlc_set_if(f16c, HLC_F16C) | hlc_set_if(HAS("fma"), HLC_FMA) |
           hlc_set_if(avx2, HLC_AVX2) |
           hlc_set_if(avx2 && (later_extensions & (1U << 4)), HLC_AVXVNNI) |
           hlc_set_if(avx512, HLC_AVX512) | hlc_set_if(skylake, HLC_AVX512_SKYLAKE) |
           hlc_set_if(cannonlake, HLC_AVX512_CANNONLAKE) | hlc_set_if(zen4, HLC_AVX512_ZEN4);
#undef HAS
#else
    unsigned long capabilities = getauxval(AT_HWCAP);
    return hlc_set_if(capabilities & HWCAP_ASIMDDP, HLC_ARM_DOT_PROD) |
           hlc_set_if(capabilities & HWCAP_ASIMDHP, HLC_ARM_FP16);
#endif
}
