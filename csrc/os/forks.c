// A readers-writer lock that prefers writers, so that a stream of holders cannot starve a `fork`.
#define _GNU_SOURCE
#include "os/forks.h"

#include <pthread.h>

static pthread_rwlock_t fork_gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

static void close_gate(void) {
    pthread_rwlock_wrlock(&fork_gate);
}

void hlc_allow_fork(void) {
    pthread_rwlock_unlock(&fork_gate);
}

static void replace_gate(void) {
    fork_gate = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
}

static void watch_forks(void) {
    pthread_atfork(close_gate, hlc_allow_fork, replace_gate);
}

void hlc_hold_off_fork(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_rwlock_rdlock(&fork_gate);
}
