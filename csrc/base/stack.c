#define _GNU_SOURCE
#include "base/stack.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>

// Only the pages that are touched cost memory. The reserve is for LLVM and for leaf calls.
enum { STACK_BYTES = 512 << 20, RESERVE_BYTES = 64 << 20 };

static _Thread_local uintptr_t lowest_frame;

typedef struct Job {
    void (*body)(void *);
    void *data;
    Error *error;
    bool succeeded;
    sem_t finished;
} Job;

static void *run_job(void *data) {
    Job *job = data;
    lowest_frame = (uintptr_t)__builtin_frame_address(0) - (STACK_BYTES - RESERVE_BYTES);
    job->succeeded = attempt(job->body, job->data, job->error);
    sem_post(&job->finished);
    return NULL;
}

static bool finishes_soon(Job *job) {
    enum { PATIENCE = 20 * 1000 * 1000, SECOND = 1000 * 1000 * 1000 };
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += (deadline.tv_nsec + PATIENCE) / SECOND;
    deadline.tv_nsec = (deadline.tv_nsec + PATIENCE) % SECOND;
    return sem_timedwait(&job->finished, &deadline) == 0;
}

bool attempt_on_large_stack(void (*body)(void *), void *data, Error *error) {
    return attempt_on_large_stack_attending(body, data, error, NULL, NULL);
}

bool attempt_on_large_stack_attending(void (*body)(void *), void *data, Error *error,
                                      void (*attend)(void *), void *attend_data) {
    if (lowest_frame) return attempt(body, data, error);
    Job job = {.body = body, .data = data, .error = error};
    sem_init(&job.finished, 0, 0);
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    if (pthread_create(&thread, &attributes, run_job, &job) == 0) {
        while (attend && !finishes_soon(&job))
            attend(attend_data);
        pthread_join(thread, NULL);
    } else {
        error->kind = ERROR_MEMORY;
        (void)snprintf(error->message, ERROR_MESSAGE_SIZE,
                       "Could not start a thread to compile on.");
    }
    pthread_attr_destroy(&attributes);
    sem_destroy(&job.finished);
    return job.succeeded;
}

void check_stack(void) {
    if ((uintptr_t)__builtin_frame_address(0) < lowest_frame)
        fail(ERROR_HALIDE, "The pipeline's expressions nest too deeply. Schedule some of its Funcs "
                           "with compute_root, so that fewer are inlined into one expression.");
}

bool has_stack_for(size_t bytes) {
    static _Thread_local void *end;
    pthread_attr_t attributes;
    if (!end && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &end, &(size_t){0});
        pthread_attr_destroy(&attributes);
    }
    return (uintptr_t)__builtin_frame_address(0) - (uintptr_t)end >= bytes;
}
