// Services: the functions that compiled code reaches through STMT_CALL, all of one signature.
//
// Each argument takes one slot. An integer is extended to 64 bits, a float is its bits, and a
// memory is the address of its element 0. Results come back through memory. A status other than
// HLC_OK ends the run. Any of a run's threads may call a service, several at once.
#pragma once

#include "runtime/runtime.h"

typedef int32_t HlcService(HlcRun *run, const uint64_t *slots);

// clang-format off
#define FOR_EACH_SERVICE(X)                                                                        \
    X(hlc_device_allocate)                                                                         \
    X(hlc_device_fetch)                                                                            \
    X(hlc_device_launch)                                                                           \
    X(hlc_device_release)                                                                          \
    X(hlc_profile_enter)                                                                           \
    X(hlc_profile_leave)                                                                           \
    X(hlc_recall)                                                                                  \
    X(hlc_remember)                                                                                \
    X(hlc_fingerprint)                                                                             \
    X(hlc_extern)
// clang-format on

#define X(name) HlcService name;
FOR_EACH_SERVICE(X)
#undef X

// The state that a family of services keeps for one run. Whoever begins the run supplies it.
typedef enum HlcContextKind {
    HLC_EXTERN_CONTEXT,
    HLC_DEVICE_CONTEXT,
    HLC_PROFILE_CONTEXT,
    HLC_CONTEXT_COUNT,
} HlcContextKind;

// NULL if the run was given none.
void *hlc_context(const HlcRun *run, HlcContextKind kind);

static inline void *hlc_address(uint64_t slot) {
    return (void *)(uintptr_t)slot;
}

// A context that leaves the whole of a service to the host.
typedef struct HlcHandler {
    int32_t (*handle)(struct HlcHandler *self, const uint64_t *slots);
} HlcHandler;
