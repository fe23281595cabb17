// The build's identity, alone in a file because it changes whenever any other file does.
#include "cpu/cpu.h"
#include "driver/code.h"

const char *const build_id = HALIDE_C_BUILD_ID;

const char *llvm_version(void) {
    return cpu_llvm_version();
}
