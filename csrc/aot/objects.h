// Joining ELF objects, and packing them into a static library, so that no linker or archiver need
// be installed. LLVM's C interface has neither. The objects must be LLVM's or the shipped
// runtime's, since they are not checked. Results are in the scratch arena.
#pragma once

#include "base/text.h"

// One object with all that these hold. What the last defines is made weak, so that any number of
// objects that contain it can be linked together.
Text join_objects(const Text *objects, int count);

// With an index of its symbols. Names have at most 15 characters.
Text make_archive(const char *const *names, const Text *objects, int count);
