// The host's side of the runtime: starting a run, hearing from it, and sizing the thread pool.
//
//   HlcRun run;
//   hlc_begin_run(&run, &host);
//   HlcStatus status = hlc_end_run(&run, task(&run, closure, 0, 0));
#pragma once

#include <stddef.h>

#include "os/float_mode.h"
#include "runtime/runtime.h"

typedef struct HlcHost {
    // Hears one of the program's messages. Any of the run's threads may call it, several at once.
    // Returns HLC_OK to go on, or HLC_REPORTED to end the run.
    HlcStatus (*report)(void *context, int32_t message, const uint64_t *holes);
    // Called about every 20 ms, only on the thread that began the run, with no lock held. It may
    // begin other runs. Returns HLC_OK to go on, or HLC_CANCELLED to stop every thread.
    // NULL for a brief run, which then begins and ends with no lock, allocation or system call.
    HlcStatus (*attend)(void *context);
    void *context;
    void *const *contexts; // NULL, or one for each HlcContextKind of runtime/services.h.
} HlcHost;

// The fields are the runtime's own. They are here so that a run can live on its caller's stack.
struct HlcRun {
    _Atomic int32_t attention;
    _Atomic int32_t status;      // The first failure on any thread.
    _Atomic int64_t unmet_bytes; // The size of an allocation that failed, or 0.
    HlcHost host;
    const void *caller;    // Identifies the thread that began the run.
    uint64_t scratch_mark; // That thread's later allocations belong to this run.
    HlcFloatMode callers_mode;
    HlcRun *next_ticked;
};

// Both must be called on one thread, and runs on one thread must nest. `host` is copied.
void hlc_begin_run(HlcRun *run, const HlcHost *host);
// Takes the task's status, releases what it left allocated, and returns the run's first failure.
HlcStatus hlc_end_run(HlcRun *run, int32_t status);

// Keeps what `hlc_allocate` gave alive past its release, until it is let go of, on any thread.
void hlc_hold_scratch(void *memory);
void hlc_let_go_of_scratch(void *memory);

enum { HLC_MAX_THREADS = 1024 };

// Sets how many threads work on a parallel loop, its caller included, and returns the old number.
// 0 restores the default: HL_NUM_THREADS, OMP_NUM_THREADS, or the CPUs that the process may use.
// Takes 0 to HLC_MAX_THREADS. Safe during runs.
int hlc_set_num_threads(int count);
int hlc_get_num_threads(void);

// Large blocks, aligned to cache lines. One is returned with the size that was asked for.
void *hlc_take_pages(size_t bytes);
void hlc_return_pages(void *start, size_t bytes);
