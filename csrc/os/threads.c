// POSIX threads, with some of glibc's extensions.
#define _GNU_SOURCE
#include "os/threads.h"

#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <time.h>

// Only the pages that are touched cost memory.
enum { DAEMON_STACK_BYTES = 16 << 20 };

bool hlc_start_thread(pthread_t *thread, size_t stack_bytes, void *(*body)(void *), void *data) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    bool has_started = pthread_attr_setstacksize(&attributes, stack_bytes) == 0 &&
                       pthread_create(thread, &attributes, body, data) == 0;
    pthread_attr_destroy(&attributes);
    return has_started;
}

bool hlc_start_daemon(void *(*body)(void *)) {
    // Blocking a fault would end the process without running the host's handler for it.
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    sigset_t blocked, original;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);

    pthread_t thread;
    pthread_sigmask(SIG_SETMASK, &blocked, &original);
    bool has_started = hlc_start_thread(&thread, DAEMON_STACK_BYTES, body, NULL);
    pthread_sigmask(SIG_SETMASK, &original, NULL);
    if (has_started) pthread_detach(thread);
    return has_started;
}

// By the wall clock, the only one that these waits take in glibc 2.28.
static struct timespec deadline_in(long nanoseconds) {
    enum { SECOND = 1000 * 1000 * 1000 };
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += (deadline.tv_nsec + nanoseconds) / SECOND;
    deadline.tv_nsec = (deadline.tv_nsec + nanoseconds) % SECOND;
    return deadline;
}

bool hlc_join_within(pthread_t thread, long nanoseconds) {
    struct timespec deadline = deadline_in(nanoseconds);
    return pthread_timedjoin_np(thread, NULL, &deadline) == 0;
}

bool hlc_lock_within(pthread_mutex_t *mutex, long nanoseconds) {
    struct timespec deadline = deadline_in(nanoseconds);
    return pthread_mutex_timedlock(mutex, &deadline) == 0;
}

void hlc_wait_within(pthread_cond_t *condition, pthread_mutex_t *mutex, long nanoseconds) {
    struct timespec deadline = deadline_in(nanoseconds);
    pthread_cond_timedwait(condition, mutex, &deadline);
}

int hlc_current_cpu(void) {
    return sched_getcpu();
}

void hlc_leave_cpu(int cpu) {
    cpu_set_t allowed;
    if (cpu < 0 || cpu != sched_getcpu() || sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return;
    cpu_set_t others = allowed;
    CPU_CLR(cpu, &others);
    if (CPU_COUNT(&others) > 0 && sched_setaffinity(0, sizeof others, &others) == 0)
        sched_setaffinity(0, sizeof allowed, &allowed);
}

size_t hlc_stack_left(void) {
    static _Thread_local void *stack_end;
    pthread_attr_t attributes;
    if (!stack_end && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &stack_end, &(size_t){0});
        pthread_attr_destroy(&attributes);
    }
    return (uintptr_t)__builtin_frame_address(0) - (uintptr_t)stack_end;
}
