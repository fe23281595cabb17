// Libraries: several Programs in one module, for a linker rather than for `cpu_load`.
#pragma once

#include "cpu/cpu.h"

// `glue` is LLVM IR that declares each task as `i32 (i8*, i8*, i64, i64)`. Only what the glue
// defines is exported. The rest is as for `cpu_compile`.
Text cpu_compile_library(Arena *arena, ProgramList tasks, const char *glue, const Target *target,
                         LlvmOutput output);
