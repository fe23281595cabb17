// Threads and their stacks. Mutexes and conditions are the same everywhere, and are used directly.
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

// These two return false if the thread cannot be started.

// The caller must join it.
bool hlc_start_thread(pthread_t *thread, size_t stack_bytes, void *(*body)(void *), void *data);
// A thread that leaves the process's signals to others and is never joined. The process may exit
// whatever it is doing, so it must own nothing that needs closing.
bool hlc_start_daemon(void *(*body)(void *));

// Whether the thread ended in that time, which is under a second. If so, it has been joined.
bool hlc_join_within(pthread_t thread, long nanoseconds);
// Likewise, whether it has locked the mutex.
bool hlc_lock_within(pthread_mutex_t *mutex, long nanoseconds);
// Waits as pthread_cond_wait does, for no longer than that.
void hlc_wait_within(pthread_cond_t *condition, pthread_mutex_t *mutex, long nanoseconds);

int hlc_current_cpu(void);
// Moves this thread to another CPU, if it is on that one and may be. It is free to return later.
void hlc_leave_cpu(int cpu);

// The bytes that remain of this thread's stack.
size_t hlc_stack_left(void);

// One step of a busy wait.
static inline void hlc_pause(void) {
#ifdef __x86_64__
    __builtin_ia32_pause();
#else
    __asm__ volatile("yield");
#endif
}
