// Targets: the machine that code is compiled for, and the options that go with it. They are
// spelled as in Halide: "x86-64-linux-avx2-fma", "host-opencl".
#pragma once

#include "base/arena.h"
#include "ir/features.h"
#include "ir/type.h"

// clang-format off
#define X(constant, text) FEATURE_##constant,
typedef enum Feature { FOR_EACH_FEATURE(X) FEATURE_COUNT } Feature;
#undef X
#define X(constant, text) OS_##constant,
typedef enum TargetOs { FOR_EACH_OS(X) OS_COUNT } TargetOs;
#undef X
#define X(constant, text) ARCH_##constant,
typedef enum TargetArch { FOR_EACH_ARCH(X) ARCH_COUNT } TargetArch;
#undef X
#define X(constant, text) TUNE_##constant,
typedef enum TargetTune { FOR_EACH_TUNE(X) TUNE_COUNT } TargetTune;
#undef X
// clang-format on

// A plain value with no padding, so its bytes may be compared and hashed. A zeroed Target is the
// unknown one, which stands for "the default" wherever a target is optional.
typedef struct Target {
    TargetOs os;
    TargetArch arch;
    int bits;
    TargetTune tune;
    uint64_t features[(FEATURE_COUNT + 63) / 64];
} Target;

static inline bool target_has(const Target *target, Feature feature) {
    return (target->features[feature / 64] >> (feature % 64)) & 1;
}
void target_set(Target *target, Feature feature, bool value);
bool same_target(const Target *a, const Target *b);

// Whether GPU loops run on a device, or there or in the simulator.
static inline bool target_has_device(const Target *target) {
    return target_has(target, FEATURE_OPENCL) || target_has(target, FEATURE_CUDA);
}
static inline bool target_has_gpu(const Target *target) {
    return target_has_device(target) || target_has(target, FEATURE_SIMULATOR);
}

// This machine, by its processor's feature bits.
Target host_target(void);
// These fail with ERROR_HALIDE, naming the word that they did not understand. An empty string or
// an unset variable means "host".
Target parse_target(const char *text);
Target jit_target_from_environment(void); // HL_JIT_TARGET, with FEATURE_JIT.
Target target_from_environment(void);     // HL_TARGET.
const char *target_string(Arena *arena, const Target *target);

// Whether it has the instruction set, named or implied by a later one: AVX2 brings AVX and FMA.
bool target_implies(const Target *target, Feature instruction_set);
// All that it implies, as the bits of os/processor.h.
uint64_t target_instruction_sets(const Target *target);
// The width of a vector register.
int target_vector_bytes(const Target *target);
// How many elements of the type its arithmetic takes at once.
int target_vector_lanes(const Target *target, Type type);
enum {
    MOST_PLANNED_LANES = 128, // In an automatic schedule that has not been tuned.
    MOST_GATHERED_LANES = 64, // A longer gather shares no work with its neighbours.
};
// Whether a fused multiply-add is one instruction.
bool target_has_fma(const Target *target);

// Whether we generate code for it: 64-bit x86 or ARM, on Linux.
bool target_is_supported(const Target *target);
// Fails with ERROR_HALIDE, saying what is missing, unless its code can run on this machine.
void require_runnable_target(const Target *target);
