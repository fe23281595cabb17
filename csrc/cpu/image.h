// Images: machine code, linked so that it runs wherever it is copied to.
//
// Generated code needs little of a linker: it has no writable data, and calls only a fixed list of
// imports. So an image is its sections end to end, after a gap with room for a jump to each import.
// Loading is a copy that fills the gap, and involves no LLVM, no lock and no shared state.
#pragma once

#include <stdint.h>

#include "base/text.h"

// An image starts at a page boundary, with this.
typedef struct ImageHeader {
    uint64_t entry;   // The offset of the root task.
    uint64_t padding; // Aligns the jumps.
} ImageHeader;

enum { JUMP_BYTES = 16 };

// The offset of the jump to the import with that name, or -1.
int64_t import_offset(const char *name);
// The offset at which the jumps end.
int64_t imports_end(void);

// Links ELF objects, for x86-64 or AArch64, that LLVM made from our modules.
Text link_image(Arena *arena, const Text *objects, int count, const char *entry);
