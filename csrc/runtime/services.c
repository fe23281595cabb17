// A run's contexts, and the services that only pass a call on to the host.
#include "runtime/services.h"

#include "runtime/internal.h"

void *hlc_context(const HlcRun *run, HlcContextKind kind) {
    return run->host.contexts ? run->host.contexts[kind] : NULL;
}

// An event that nobody listens for is dropped.
int32_t hlc_trace(HlcRun *run, const uint64_t *slots) {
    HlcHandler *handler = hlc_context(run, HLC_TRACE_CONTEXT);
    return handler ? handler->handle(handler, slots) : HLC_OK;
}
