// A run's contexts, and the services that only pass a call on to the host.
#include "runtime/services.h"

#include "runtime/internal.h"

void *hlc_context(const HlcRun *run, HlcContextKind kind) {
    return run->host.contexts ? run->host.contexts[kind] : NULL;
}

// Once the run has failed, the host may hold an exception and must not be entered.
int32_t hlc_extern(HlcRun *run, const uint64_t *slots) {
    HlcHandler *handler = hlc_context(run, HLC_EXTERN_CONTEXT);
    int32_t status = run->status == HLC_OK ? handler->handle(handler, slots) : run->status;
    if (status != HLC_OK) hlc_fail(run, status);
    return status;
}
