// The checking interpreter: runs a Program's body, after any pass, and trusts nothing in it.
#pragma once

#include "interp/host.h"
#include "ir/program.h"
#include "lang/snapshot.h"
#include "runtime/buffer.h"

// There is one argument for each of the snapshot's parameters, and they have passed the Program's
// checks. A message that ends the run fails with its own kind. A fault in the Program, such as an
// access out of bounds, fails with ERROR_DEVICE. Call it on the large stack.
void run_checked(const Program *program, const Snapshot *snapshot, const HlcArgument *arguments,
                 const InterpreterHost *host);
