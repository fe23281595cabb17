// What compiled code calls while it runs. The runtime depends on libc and pthreads alone.
#pragma once

#include <stdatomic.h>
#include <stdint.h>

// Compiled code passes a status other than HLC_OK straight up to its caller, releasing nothing:
// the run's end releases whatever is still allocated.
typedef enum HlcStatus {
    HLC_OK,
    HLC_OUT_OF_MEMORY,
    HLC_CANCELLED,
    HLC_REPORTED, // A message ended the run.
} HlcStatus;

// One call of a pipeline, shared by the threads that work on it. Compiled code knows only that it
// begins with an `_Atomic int32_t attention`. A loop that polls reads that, and calls `hlc_attend`
// if it is not 0.
typedef struct HlcRun HlcRun;

// Runs iterations `first` to `last`, inclusive, of a loop. The closure holds the values that the
// body takes from outside, one to a slot. A whole pipeline is a task too, run from 0 to 0.
typedef int32_t (*HlcTask)(HlcRun *run, const uint64_t *closure, int64_t first, int64_t last);

// Runs all the iterations, in chunks, on the thread pool. Loops may nest, and may be empty.
int32_t hlc_parallel_for(HlcRun *run, HlcTask task, const uint64_t *closure, int64_t first,
                         int64_t last);

// Uninitialised memory aligned to 64 bytes, or NULL. Cheap enough to call once for each tile.
void *hlc_allocate(HlcRun *run, int64_t count, int64_t element_bytes);
void hlc_release(HlcRun *run, void *memory);

int32_t hlc_attend(HlcRun *run);

// Reports one of the program's messages, with a value for each hole.
int32_t hlc_report(HlcRun *run, int32_t message, const uint64_t *holes);

// Excludes other threads that lock the same address, for atomic updates of tuples.
void hlc_lock(const void *address);
void hlc_unlock(const void *address);
