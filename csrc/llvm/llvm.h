// What callers of a back end need to know of LLVM, without its headers.
#pragma once

typedef enum LlvmOutput {
    OUTPUT_OBJECT,
    OUTPUT_ASSEMBLY,
    OUTPUT_LLVM_IR, // Text, after optimization.
    OUTPUT_BITCODE, // After optimization.
} LlvmOutput;

// The version that is linked in, such as "22.1.0", for cache keys.
const char *llvm_version(void);
