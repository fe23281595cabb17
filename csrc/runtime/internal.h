// What the runtime's files share. None of them takes a lock while it holds another.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "os/threads.h"
#include "runtime/run.h"

// Records a run's first failure, and makes all its threads stop at their next poll.
void hlc_fail(HlcRun *run, int32_t status);

// Compiled code releases scratch memory on the thread that allocated it, or not at all if it fails.
// So a thread takes a mark before it runs tasks, and afterwards releases whatever they left.
uint64_t hlc_mark_scratch(void);
void hlc_release_scratch_since(uint64_t mark);
