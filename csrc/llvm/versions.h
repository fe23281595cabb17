// Everything that differs between the versions of LLVM that we build with, 14 to 22.
#pragma once

#include <llvm-c/Core.h>

#include "ir/target.h"

// The optimization passes, as `LLVMRunPasses` spells them. `hoists` is about loop invariants.
const char *llvm_passes(bool hoists);

// The closest processor that this LLVM can tune for.
const char *llvm_tuning(const Target *target);

// Whether the masked memory intrinsics take an alignment among their operands.
bool llvm_masks_take_alignment(void);
// Whether it turns a masked store with one lane on into a scalar store, and forgets any narrowing
// that AVX-512 had let it fuse: see tests/cpu/narrowing_store.ll.
bool llvm_widens_lone_lanes(void);
// Whether its strength reduction for GPUs compares all additions that share an operand, each time
// walking all that they depend on.
bool llvm_compares_all_additions(void);
// Whether the lifetime intrinsics take a size before the address.
bool llvm_lifetimes_take_size(void);

// The attribute, with the value 0, of a call that neither reads nor writes.
const char *llvm_touches_no_memory(void);

// The intrinsic for a GPU's barrier, and whether it takes the barrier's number.
const char *llvm_barrier(bool *is_numbered);

// Tells LLVM, if it can be told, that a truncation loses nothing when read with that signedness.
void llvm_mark_lossless(LLVMValueRef truncation, bool is_signed);

// What must follow the AVX-512 features in a feature string for the 64-byte registers to be used.
const char *llvm_wide_registers(void);
