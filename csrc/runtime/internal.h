// What the runtime's files share. None of them takes a lock while it holds another.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "runtime/run.h"

// Records a run's first failure, and makes all its threads stop at their next poll.
void hlc_fail(HlcRun *run, int32_t status);

// Starts a detached thread that leaves the process's signals to others. False if it cannot.
bool hlc_start_thread(void *(*body)(void *));

// Compiled code releases scratch memory on the thread that allocated it, or not at all if it fails.
// So a thread takes a mark before it runs tasks, and afterwards releases whatever they left.
uint64_t hlc_mark_scratch(void);
void hlc_release_scratch_since(uint64_t mark);

// One step of a busy wait.
static inline void hlc_pause(void) {
#ifdef __x86_64__
    __builtin_ia32_pause();
#else
    __asm__ volatile("yield");
#endif
}
