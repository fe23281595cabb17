// An errand has two owners, the attempt and the thread, and the last to let go releases it.
#include "base/errand.h"

#include <stdlib.h>
#include <time.h>

#include "base/stack.h"
#include "os/threads.h"

enum { THREAD_HEAP_BYTES = 128 << 20 };

static _Atomic int running;

static void let_go(Errand *errand) {
    if (--errand->owners > 0) return;
    errand->release(errand);
    free(errand);
}

static void await_all(void) {
    while (running > 0)
        nanosleep(&(struct timespec){.tv_nsec = POLL_NANOSECONDS}, NULL);
}

static void forget_all(void) {
    running = 0;
}

// `exit` would destroy LLVM's globals under an errand's feet. Handlers run latest first, so this
// one is registered as late as it can be.
static void delay_exit(void) {
    (void)atexit(await_all);
}

static void watch_forks(void) {
    pthread_atfork(NULL, NULL, forget_all);
}

static void end_attempt(void *data) {
    Errand *errand = data;
    if (errand->has_thread) {
        pthread_detach(errand->thread);
        delay_exit();
    }
    let_go(errand);
}

void *errand_new(size_t bytes, void (*work)(void *), void (*release)(void *)) {
    Errand *errand = calloc(1, bytes);
    if (!errand) fail(ERROR_MEMORY, "Ran out of memory while compiling.");
    *errand = (Errand){work, release, .owners = 1};
    defer(end_attempt, errand);
    return errand;
}

static void *run_errand(void *data) {
    Errand *errand = data;
    errand->work(errand);
    let_go(errand);
    running--;
    return NULL;
}

void start_errand(Errand *errand, size_t stack_bytes) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    if (!reserve_address_space(stack_bytes + THREAD_HEAP_BYTES, false)) return;
    errand->owners++;
    running++;
    errand->has_thread = hlc_start_thread(&errand->thread, stack_bytes, run_errand, errand);
    if (errand->has_thread) return;
    errand->owners--;
    running--;
}

void await_errand(Errand *errand) {
    if (!errand->has_thread) errand->work(errand);
    while (errand->has_thread && !hlc_join_within(errand->thread, POLL_NANOSECONDS))
        take_step();
    errand->has_thread = false;
}
