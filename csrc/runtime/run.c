// The life of a run: its beginning and end, its messages, and how it is interrupted.
//
// Compiled loops poll one word, `attention`. A ticker thread sets it every 20 ms; the run's caller
// clears it and lets the host look for Ctrl-C. A failure sets it for good, which stops all threads.
#include <pthread.h>
#include <time.h>

#include "runtime/internal.h"

enum { TICK_NANOSECONDS = 20 * 1000 * 1000 };

static struct Ticker {
    pthread_mutex_t lock;
    pthread_cond_t has_runs;
    HlcRun *runs;
    bool is_started;
} ticker = {.lock = PTHREAD_MUTEX_INITIALIZER, .has_runs = PTHREAD_COND_INITIALIZER};

static _Thread_local char this_thread;

static void *tick(void *unused) {
    for (;;) {
        nanosleep(&(struct timespec){.tv_nsec = TICK_NANOSECONDS}, NULL);
        pthread_mutex_lock(&ticker.lock);
        for (HlcRun *run = ticker.runs; run; run = run->next_ticked)
            run->attention = 1;
        // One wait, not a loop: a brief run that has already ended still earns a tick of being
        // awake, so that a stream of them does not pay for a wake-up each.
        if (!ticker.runs) pthread_cond_wait(&ticker.has_runs, &ticker.lock);
        pthread_mutex_unlock(&ticker.lock);
    }
    return unused;
}

static void start_ticking(HlcRun *run) {
    pthread_mutex_lock(&ticker.lock);
    run->next_ticked = ticker.runs;
    ticker.runs = run;
    if (!ticker.is_started) ticker.is_started = hlc_start_daemon(tick);
    pthread_cond_signal(&ticker.has_runs);
    pthread_mutex_unlock(&ticker.lock);
}

static void stop_ticking(HlcRun *run) {
    pthread_mutex_lock(&ticker.lock);
    HlcRun **link = &ticker.runs;
    while (*link && *link != run)
        link = &(*link)->next_ticked;
    if (*link) *link = run->next_ticked; // A fork empties the list.
    pthread_mutex_unlock(&ticker.lock);
}

static void forget_ticker(void) {
    ticker =
        (struct Ticker){.lock = PTHREAD_MUTEX_INITIALIZER, .has_runs = PTHREAD_COND_INITIALIZER};
}

__attribute__((constructor)) static void prepare_for_fork(void) {
    pthread_atfork(NULL, NULL, forget_ticker);
}

void hlc_begin_run(HlcRun *run, const HlcHost *host) {
    *run = (HlcRun){.host = *host, .caller = &this_thread, .scratch_mark = hlc_mark_scratch()};
    run->callers_mode = hlc_set_float_mode(HLC_DEFAULT_FLOAT_MODE);
    if (host->attend) start_ticking(run);
}

HlcStatus hlc_end_run(HlcRun *run, int32_t status) {
    if (run->host.attend) stop_ticking(run);
    if (status != HLC_OK) hlc_fail(run, status);
    hlc_release_scratch_since(run->scratch_mark);
    hlc_set_float_mode(run->callers_mode);
    return (HlcStatus)run->status;
}

void hlc_fail(HlcRun *run, int32_t status) {
    atomic_compare_exchange_strong(&run->status, &(int32_t){HLC_OK}, status);
    run->attention = 1;
}

int32_t hlc_attend(HlcRun *run) {
    if (run->caller != &this_thread || !atomic_exchange(&run->attention, 0)) return run->status;
    // Read after the word is cleared, so that another thread's failure is never hidden.
    int32_t status = run->status;
    if (status == HLC_OK && run->host.attend) status = run->host.attend(run->host.context);
    hlc_set_float_mode(HLC_DEFAULT_FLOAT_MODE); // The host may have run any code.
    if (status != HLC_OK) hlc_fail(run, status);
    return run->status;
}

int32_t hlc_report(HlcRun *run, int32_t message, const uint64_t *holes) {
    if (run->status != HLC_OK) return run->status;
    int32_t status = run->host.report(run->host.context, message, holes);
    if (status != HLC_OK) hlc_fail(run, status);
    return status;
}
