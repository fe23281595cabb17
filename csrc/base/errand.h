// Errands: work that cannot be interrupted, such as LLVM's or a GPU driver's. It runs on a thread
// of its own, so that a compile that is cancelled can leave it behind, to end in its own time.
#pragma once

#include <pthread.h>

#include "base/error.h"

// The first member of a struct that owns all that the work touches.
typedef struct Errand {
    void (*work)(void *self), (*release)(void *self); // Neither may fail.
    _Atomic int owners;
    pthread_t thread;
    bool has_thread;
} Errand;

// The struct, of so many bytes and zeroed. It is released and freed, on either thread, once the
// current attempt and the work have both ended.
void *errand_new(size_t bytes, void (*work)(void *self), void (*release)(void *self));
// Starts the work, if there is room for a thread. If not, `await_errand` does the work.
void start_errand(Errand *errand, size_t stack_bytes);
// Fails if the compile is cancelled first.
void await_errand(Errand *errand);
