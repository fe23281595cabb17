// Work moves to a new thread with a large stack. Address space is counted as it is promised, so
// that under `ulimit -v` a job is refused before LLVM can abort.
#include "base/stack.h"

#include <stdio.h>
#include <time.h>

#include "os/limits.h"
#include "os/threads.h"

enum { LEAST_STACK = 16 << 20, MOST_STACK = 512 << 20, STACK_PER_TERM = 64 << 10 };
// A new thread's first malloc maps 128 MiB, and keeps half.
enum { HEAP_BYTES = 160 << 20 };

typedef struct Job {
    void (*body)(void *);
    void *data;
    Error *error;
    size_t bytes;
    uintptr_t lowest_frame;
    uint64_t steps;
    _Atomic bool is_cancelled;
    bool succeeded;
} Job;

static _Atomic size_t reserved_bytes;
static _Atomic uint64_t steps;
static _Thread_local Job *current;

static void *run_job(void *data) {
    Job *job = current = data;
    // The last eighth is for LLVM and for leaf calls.
    job->lowest_frame = (uintptr_t)__builtin_frame_address(0) - job->bytes / 8 * 7;
    job->succeeded = attempt(job->body, job->data, job->error);
    reserved_bytes -= HEAP_BYTES;
    steps += job->steps;
    return NULL;
}

size_t stack_bytes_for(size_t terms) {
    size_t bytes = LEAST_STACK + terms * STACK_PER_TERM;
    return bytes < MOST_STACK ? bytes : MOST_STACK;
}

static bool reserve(size_t bytes) {
    if ((reserved_bytes += bytes) <= hlc_address_space_left()) return true;
    reserved_bytes -= bytes;
    return false;
}

static void end_reservation(void *bytes) {
    reserved_bytes -= (size_t)bytes;
}

bool reserve_address_space(size_t bytes, bool may_fail) {
    bool has_room = reserve(bytes);
    if (has_room) defer(end_reservation, (void *)bytes);
    if (!has_room && may_fail)
        fail(ERROR_MEMORY, "The process is too near its limit on memory to compile this pipeline.");
    return has_room;
}

// HEAP_BYTES stay reserved until the job ends.
static bool start_job(Job *job, pthread_t *thread) {
    if (!reserve(job->bytes + HEAP_BYTES)) return false;
    bool has_started = hlc_start_thread(thread, job->bytes, run_job, job);
    reserved_bytes -= job->bytes + (has_started ? 0 : HEAP_BYTES);
    return has_started;
}

// Near the limit, jobs take turns. A forked child may have reservations that will never end.
static void wait_for_room(Job *job, bool (*attend)(void *), void *attend_data) {
    enum { MOST_WAITS = 1000 };
    for (int waits = 0; waits < MOST_WAITS && reserved_bytes; waits++) {
        if (reserved_bytes + 2 * (job->bytes + HEAP_BYTES) <= hlc_address_space_left()) return;
        nanosleep(&(struct timespec){.tv_nsec = POLL_NANOSECONDS}, NULL);
        if (attend && !attend(attend_data)) return;
    }
}

bool attempt_on_large_stack(size_t bytes, void (*body)(void *), void *data, Error *error,
                            bool (*attend)(void *), void *attend_data) {
    if (current) return attempt(body, data, error);
    Job job = {.body = body, .data = data, .error = error, .bytes = bytes};
    pthread_t thread;
    wait_for_room(&job, attend, attend_data);
    while (job.bytes >= LEAST_STACK && !start_job(&job, &thread))
        job.bytes /= 2;
    if (job.bytes >= LEAST_STACK) {
        while (!hlc_join_within(thread, POLL_NANOSECONDS))
            if (attend && !attend(attend_data)) job.is_cancelled = true;
    } else {
        error->kind = ERROR_MEMORY;
        (void)snprintf(error->message, ERROR_MESSAGE_SIZE,
                       "Could not start a thread to compile on: the process is too near its limit "
                       "on memory or threads.");
    }
    return job.succeeded;
}

void take_step(void) {
    enum { HOST_MARGIN = 64 << 10 };
    Job *job = current;
    if (job) job->steps++;
    if (job && job->is_cancelled) fail(ERROR_HOST, "Cancelled.");
    if (job ? (uintptr_t)__builtin_frame_address(0) < job->lowest_frame
            : !has_stack_for(HOST_MARGIN))
        fail(ERROR_HALIDE, "The pipeline's expressions nest too deeply. Schedule some of its Funcs "
                           "with compute_root, so that fewer are inlined into one expression.");
}

uint64_t count_steps(void) {
    return steps;
}

bool has_stack_for(size_t bytes) {
    return hlc_stack_left() >= bytes;
}
