// Describing a CPU target to LLVM.
#pragma once

#include "ir/target.h"
#include "llvm/unit.h"

// As `open_unit`. Call `enter_llvm` first.
Unit *open_cpu_unit(const Target *target, LlvmOutput output);
