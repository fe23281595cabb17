// Hiding the additions of long GPU kernels from a pass of LLVM's that takes cubic time over them.
#pragma once

#include <llvm-c/Core.h>

// Call it after the optimization passes, which would undo it. It changes no other function.
void disguise_additions(LLVMModuleRef module);
