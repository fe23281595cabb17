// A `fork` waits for the holds to end. New ones wait for it, so that they cannot starve it.
#include "os/forks.h"

#include <pthread.h>

static pthread_mutex_t turnstile = PTHREAD_MUTEX_INITIALIZER; // Locked throughout a `fork`.
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;     // Guards `holds`.
static pthread_cond_t is_free = PTHREAD_COND_INITIALIZER;
static int holds;

static void begin_fork(void) {
    pthread_mutex_lock(&turnstile);
    pthread_mutex_lock(&mutex);
    while (holds > 0)
        pthread_cond_wait(&is_free, &mutex);
}

static void end_fork(void) {
    pthread_mutex_unlock(&mutex);
    pthread_mutex_unlock(&turnstile);
}

static void watch_forks(void) {
    pthread_atfork(begin_fork, end_fork, end_fork);
}

static void add_holds(int count) {
    pthread_mutex_lock(&mutex);
    holds += count;
    if (holds == 0) pthread_cond_signal(&is_free);
    pthread_mutex_unlock(&mutex);
}

void hlc_hold_off_fork(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&turnstile);
    add_holds(1);
    pthread_mutex_unlock(&turnstile);
}

void hlc_hold_off_fork_again(void) {
    add_holds(1);
}

void hlc_allow_fork(void) {
    add_holds(-1);
}
