// One call of a compiled function, shared by this folder's files and by the threads of its run.
#pragma once

#include "runtime/services.h"
#include "standalone/function.h"

typedef struct HlcInvocation {
    HlcHandler extern_handler; // First, so that the invocation is its run's HLC_EXTERN_CONTEXT.
    void *contexts[HLC_CONTEXT_COUNT];
    const HlcFunction *function;
    void **arguments;
    void *user_context;
    uint64_t *frame;
    const HlcVariant *variant;
    _Atomic int32_t code; // Whoever first sets it writes the text.
    char text[HLC_MESSAGE_BYTES];
} HlcInvocation;

// Fails the call, unless it has failed already, and returns false.
bool hlc_reject(HlcInvocation *call, int32_t code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

// Serves `hlc_extern`.
int32_t hlc_run_extern(HlcHandler *invocation, const uint64_t *slots);
// For a prologue. Its slots are the frame, the word at which the answers go, and then those of
// `hlc_extern`. The answers are a min and a max for each dimension of each buffer that is asked
// about.
HlcService hlc_ask_extern;
// Likewise for a Peek, whose slots go on with those of `hlc_bound_element`.
HlcService hlc_peek;
