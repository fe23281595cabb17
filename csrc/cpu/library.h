// Libraries: several Programs in one module, for a linker rather than for `cpu_load`.
#pragma once

#include "ir/program.h"
#include "ir/target.h"
#include "llvm/unit.h"

// A unit that has an internal function for each task, and to which the caller adds what uses them.
// It enters LLVM for the rest of the attempt. Call it on the large stack.
Unit *open_library(ProgramList tasks, const Target *target, LlvmOutput output);
