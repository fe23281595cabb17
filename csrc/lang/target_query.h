// Questions about the target, as terms: `hl.target_bits()` and its kin.
//
// The term is TARGET(stand-in, question, subject), all constants of its own type. It is a hint, so
// whatever reads a pipeline without a target sees the stand-in. Before a snapshot is compiled, each
// becomes the constant that answers it.
#pragma once

#include "ir/target.h"
#include "lang/snapshot.h"

// The subject of the first three is a TargetArch, a TargetOs or a Feature. That of the last is a
// type, as `code + 256 * bits`.
typedef enum Question { ASK_ARCH, ASK_OS, ASK_FEATURE, ASK_BITS, ASK_VECTOR_SIZE } Question;

// An int32, which is 0 or 1 for the first three.
Term *term_target_query(Question question, int subject);
void answer_target_queries(Snapshot *snapshot, const Target *target);
