// Parsing, printing and detecting targets.
#include "ir/target.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "base/error.h"
#include "base/text.h"
#include "os/processor.h"

#define X(constant, text) text,
static const char *const feature_names[] = {FOR_EACH_FEATURE(X)};
static const char *const os_names[] = {FOR_EACH_OS(X)};
static const char *const arch_names[] = {FOR_EACH_ARCH(X)};
static const char *const tune_names[] = {FOR_EACH_TUNE(X)};
#undef X

// The instruction sets that change our code. Each comes after all those that it brings with it.
static const struct InstructionSet {
    Feature feature;
    TargetArch arch;
    int count;
    Feature brings[3];
} instruction_sets[] = {
    {FEATURE_SSE41, ARCH_X86, 0, {0}},
    {FEATURE_AVX, ARCH_X86, 1, {FEATURE_SSE41}},
    {FEATURE_F16C, ARCH_X86, 1, {FEATURE_AVX}},
    {FEATURE_FMA, ARCH_X86, 1, {FEATURE_AVX}},
    {FEATURE_AVX2, ARCH_X86, 2, {FEATURE_F16C, FEATURE_FMA}},
    {FEATURE_AVXVNNI, ARCH_X86, 1, {FEATURE_AVX2}},
    {FEATURE_AVX512, ARCH_X86, 1, {FEATURE_AVX2}},
    {FEATURE_AVX512_KNL, ARCH_X86, 1, {FEATURE_AVX512}},
    {FEATURE_AVX512_SKYLAKE, ARCH_X86, 1, {FEATURE_AVX512}},
    {FEATURE_AVX512_CANNONLAKE, ARCH_X86, 1, {FEATURE_AVX512_SKYLAKE}},
    {FEATURE_AVX512_ZEN4, ARCH_X86, 1, {FEATURE_AVX512_CANNONLAKE}},
    {FEATURE_AVX512_ZEN5, ARCH_X86, 2, {FEATURE_AVX512_ZEN4, FEATURE_AVXVNNI}},
    {FEATURE_AVX512_SAPPHIRERAPIDS, ARCH_X86, 2, {FEATURE_AVX512_ZEN4, FEATURE_AVXVNNI}},
    {FEATURE_ARM_DOT_PROD, ARCH_ARM, 0, {0}},
    {FEATURE_ARM_FP16, ARCH_ARM, 0, {0}},
};

void target_set(Target *target, Feature feature, bool value) {
    uint64_t bit = (uint64_t)1 << (feature % 64), *word = &target->features[feature / 64];
    *word = value ? *word | bit : *word & ~bit;
}

bool same_target(const Target *a, const Target *b) {
    return memcmp(a, b, sizeof *a) == 0;
}

bool target_implies(const Target *target, Feature instruction_set) {
    Target all = *target;
    for (int i = COUNT_OF(instruction_sets) - 1; i >= 0; i--) {
        const struct InstructionSet *set = &instruction_sets[i];
        if (set->arch != target->arch) target_set(&all, set->feature, false);
        for (int k = 0; k < set->count && target_has(&all, set->feature); k++)
            target_set(&all, set->brings[k], true);
    }
    return target_has(&all, instruction_set);
}

int target_vector_bytes(const Target *target) {
    if (target_implies(target, FEATURE_AVX512)) return 64;
    return target_implies(target, FEATURE_AVX) ? 32 : 16;
}

// AVX widened floats before integers, and so did AVX-512.
int target_vector_lanes(const Target *target, Type type) {
    int bytes = target_vector_bytes(target);
    if (bytes == 32 && !is_float(type) && !target_implies(target, FEATURE_AVX2)) bytes = 16;
    if (bytes == 64 && !is_float(type) && !target_implies(target, FEATURE_AVX512_SKYLAKE))
        bytes = 32;
    return bytes / type_bytes(type);
}

bool target_has_fma(const Target *target) {
    return target->arch == ARCH_ARM || target_implies(target, FEATURE_FMA);
}

bool target_is_supported(const Target *target) {
    return (target->arch == ARCH_X86 || target->arch == ARCH_ARM) && target->bits == 64 &&
           target->os == OS_LINUX;
}

#if defined(__x86_64__)

static TargetTune host_tune(void) {
    unsigned signature = 0, unused = 0;
    if (!__builtin_cpu_is("amd") || !__get_cpuid(1, &signature, &unused, &unused, &unused))
        return TUNE_GENERIC;
    unsigned family = ((signature >> 8) & 0xF) + ((signature >> 20) & 0xFF);
    unsigned model = ((signature >> 4) & 0xF) | ((signature >> 12) & 0xF0);
    if (family == 0x17) return model < 0x30 ? TUNE_ZNVER1 : TUNE_ZNVER2;
    if (family == 0x19) return __builtin_cpu_supports("avx512f") ? TUNE_ZNVER4 : TUNE_ZNVER3;
    return family > 0x19 ? TUNE_ZNVER5 : TUNE_GENERIC;
}

static void name_processor(Target *host) {
    host->arch = ARCH_X86;
    host->tune = host_tune();
    target_set(host, __builtin_cpu_is("amd") ? FEATURE_AVX512_ZEN5 : FEATURE_AVX512_SAPPHIRERAPIDS,
               target_has(host, FEATURE_AVX512_ZEN4) && target_has(host, FEATURE_AVXVNNI));
}

#else

static void name_processor(Target *host) {
    host->arch = ARCH_ARM;
}

#endif

#define X(name) FEATURE_##name,
static const Feature detectable_features[] = {FOR_EACH_INSTRUCTION_SET(X)};
#undef X

static Target detect_host(void) {
    Target host = {.os = OS_LINUX, .bits = 64};
    uint64_t sets = hlc_instruction_sets();
    for (int i = 0; i < COUNT_OF(detectable_features); i++)
        target_set(&host, detectable_features[i], (sets >> i) & 1);
    name_processor(&host);
    return host;
}

uint64_t target_instruction_sets(const Target *target) {
    uint64_t sets = 0;
    for (int i = 0; i < COUNT_OF(detectable_features); i++)
        sets |= hlc_set_if(target_implies(target, detectable_features[i]), i);
    return sets;
}

// Under a hypervisor each `cpuid` takes many microseconds, so the answer is kept.
static Target detected_host;

static void remember_host(void) {
    detected_host = detect_host();
}

Target host_target(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, remember_host);
    return detected_host;
}

void require_runnable_target(const Target *target) {
    Target host = host_target();
    if (target->os != host.os || target->arch != host.arch || target->bits != host.bits)
        fail(ERROR_HALIDE, "Code for the target %s cannot run on this machine, which is %s.",
             target_string(scratch_arena(), target), target_string(scratch_arena(), &host));
    for (int i = COUNT_OF(instruction_sets) - 1; i >= 0; i--) {
        Feature feature = instruction_sets[i].feature;
        if (target_implies(target, feature) && !target_implies(&host, feature))
            fail(ERROR_HALIDE,
                 "Code for the target %s cannot run on this machine, whose processor lacks %s. "
                 "The target \"host\" has every feature that it offers.",
                 target_string(scratch_arena(), target), feature_names[feature]);
    }
}

// The word's place among the names, or -1.
static int find_name(const char *word, const char *const *names, int count) {
    for (int i = 0; i < count; i++)
        if (strcmp(word, names[i]) == 0) return i;
    return -1;
}

// The parts of a target that a string may give at most once.
enum { PART_ARCH, PART_BITS, PART_OS, PART_TUNE, PART_COUNT };

static const char *const width_names[] = {"0", "32", "64"};

static const struct {
    const char *what, *const *names;
    int count;
} parts[PART_COUNT] = {
    [PART_ARCH] = {"architecture", arch_names, ARCH_COUNT},
    [PART_BITS] = {"width", width_names, COUNT_OF(width_names)},
    [PART_OS] = {"operating system", os_names, OS_COUNT},
    [PART_TUNE] = {"processor to tune for", tune_names, TUNE_COUNT},
};

static bool parse_feature(const char *word, Target *target) {
    if (strcmp(word, "trace_all") == 0) {
        target_set(target, FEATURE_TRACE_LOADS, true);
        target_set(target, FEATURE_TRACE_STORES, true);
        target_set(target, FEATURE_TRACE_REALIZATIONS, true);
        return true;
    }
    int feature =
        strcmp(word, "hvx_128") == 0 ? FEATURE_HVX : find_name(word, feature_names, FEATURE_COUNT);
    if (feature >= 0) target_set(target, (Feature)feature, true);
    return feature >= 0;
}

static bool parse_part(const char *text, const char *word, int given[PART_COUNT]) {
    for (int part = 0; part < PART_COUNT; part++) {
        int value = find_name(word, parts[part].names, parts[part].count);
        if (value < 0) continue;
        if (given[part] >= 0)
            fail(ERROR_HALIDE, "The target \"%s\" names more than one %s.", text, parts[part].what);
        given[part] = value;
        return true;
    }
    return false;
}

Target parse_target(const char *text) {
    Target host = host_target();
    if (!*text) return host;
    Target target = {0};
    bool is_host = false;
    int given[PART_COUNT] = {-1, -1, -1, -1};
    char *const words = arena_string(scratch_arena(), text);
    char *rest = words;
    for (char *word = NULL; (word = strsep(&rest, "-"));) {
        if (word == words && strcmp(word, "host") == 0) {
            target = host;
            is_host = true;
        } else if (!parse_feature(word, &target) && !parse_part(text, word, given)) {
            fail(ERROR_HALIDE,
                 "The target \"%s\" has the unknown word \"%s\". A target is \"host\" for this "
                 "CPU, \"host-cuda\" or \"host-opencl\" for a GPU, or an "
                 "architecture, a width and a system such as \"x86-64-linux\", followed by "
                 "features such as \"-avx2\".",
                 text, word);
        }
    }
    if (!is_host && (given[PART_ARCH] < 0 || given[PART_BITS] < 0 || given[PART_OS] < 0))
        fail(ERROR_HALIDE,
             "The target \"%s\" is incomplete. Begin it with \"host\", as in \"host-cuda\", or "
             "with an architecture, a "
             "width and a system such as \"x86-64-linux\".",
             text);
    if (given[PART_ARCH] >= 0) target.arch = (TargetArch)given[PART_ARCH];
    if (given[PART_BITS] >= 0) target.bits = 32 * given[PART_BITS];
    if (given[PART_OS] >= 0) target.os = (TargetOs)given[PART_OS];
    if (given[PART_TUNE] >= 0) target.tune = (TargetTune)given[PART_TUNE];
    return target;
}

static Target target_from_variable(const char *name) {
    const char *text = getenv(name);
    return text ? parse_target(text) : host_target();
}

Target jit_target_from_environment(void) {
    Target target = target_from_variable("HL_JIT_TARGET");
    target_set(&target, FEATURE_JIT, true);
    return target;
}

Target target_from_environment(void) {
    return target_from_variable("HL_TARGET");
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

const char *target_string(Arena *arena, const Target *target) {
    Text text = {.arena = arena};
    text_print(&text, "%s-%d-%s", arch_names[target->arch], target->bits, os_names[target->os]);
    if (target->tune != TUNE_GENERIC) text_print(&text, "-%s", tune_names[target->tune]);
    const char *names[FEATURE_COUNT];
    size_t count = 0;
    for (Feature feature = 0; feature < FEATURE_COUNT; feature++)
        if (target_has(target, feature)) names[count++] = feature_names[feature];
    qsort((void *)names, count, sizeof *names, compare_names);
    for (size_t i = 0; i < count; i++)
        text_print(&text, "-%s", names[i]);
    return text_string(&text);
}
