// The message for a run that could not get memory.
#pragma once

#include "driver/offload.h"

// Fails the call, naming the Func for which the run with this closure asked for `bytes`. That is 0
// if the memory was for something else. Returns false.
bool refuse_memory(const Variant *variant, const uint64_t *closure, int64_t bytes, Call *call);
