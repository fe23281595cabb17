// The thread pool, which all runs share.
//
// A parallel loop is a Job on the stack of the thread that reached it, its owner. The owner posts
// it and works on it; idle workers join in. Each claims a share of what is left with one atomic
// operation, so chunks start large, which keeps neighbouring iterations on one core, and end small,
// which lets the threads finish together. No job ever waits for a worker to become free.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>

#include "os/limits.h"
#include "runtime/internal.h"

enum {
    // Waking a sleeper takes tens of microseconds, so a thread stays alert for a few times that.
    SPIN_NANOSECONDS = 150 * 1000,
    // How long an owner sleeps before it looks whether its run needs attention.
    NAP_NANOSECONDS = 10 * 1000 * 1000,
    SECOND = 1000 * 1000 * 1000,
};

typedef struct Job {
    HlcRun *run;
    HlcTask task;
    const uint64_t *closure;
    int64_t last;
    int64_t shares; // A chunk is this fraction of what is left.
    int depth;      // How many jobs it is nested in.
    int helpers;    // Threads inside it, other than its owner. Guarded by the pool's lock.
    struct Job *older;
    _Alignas(64) _Atomic int64_t next;
} Job;

// Threads that wait for the same kind of news. They spin on the count, and then sleep.
typedef struct Waiters {
    _Alignas(64) _Atomic unsigned news;
    pthread_cond_t woken;
    int spinning;
} Waiters;

static struct {
    pthread_mutex_t lock;
    Job *jobs;            // Newest first.
    int workers;          // How many exist. Those beyond the thread count retire.
    _Atomic int threads;  // 0 until it is first needed.
    Waiters idle, owners; // Workers wait for a job, and owners for their helpers.
} pool = {
    .lock = PTHREAD_MUTEX_INITIALIZER,
    .idle.woken = PTHREAD_COND_INITIALIZER,
    .owners.woken = PTHREAD_COND_INITIALIZER,
};

static _Thread_local int current_depth;

// The lock is held only briefly, so trying again is far quicker than sleeping on it.
static void lock_pool(void) {
    for (int tries = 0; tries < 200; tries++) {
        if (pthread_mutex_trylock(&pool.lock) == 0) return;
        hlc_pause();
    }
    pthread_mutex_lock(&pool.lock);
}

static void unlock_pool(void) {
    pthread_mutex_unlock(&pool.lock);
}

static int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * SECOND + now.tv_nsec;
}

// Called with the lock, which it lets go of meanwhile. False if no news came.
static bool spin_for_news(Waiters *waiters) {
    unsigned seen = waiters->news;
    waiters->spinning++;
    unlock_pool();
    for (int64_t end = nanoseconds() + SPIN_NANOSECONDS; waiters->news == seen;) {
        for (int i = 0; i < 100 && waiters->news == seen; i++)
            hlc_pause();
        if (waiters->news != seen || nanoseconds() > end) break;
        sched_yield(); // The thread that we wait for may need this core.
    }
    lock_pool();
    waiters->spinning--;
    return waiters->news != seen;
}

static void tell_all(Waiters *waiters) {
    waiters->news++;
    pthread_cond_broadcast(&waiters->woken);
}

static void tell_some(Waiters *waiters, int count) {
    waiters->news++;
    for (int told = waiters->spinning; told < count; told++)
        pthread_cond_signal(&waiters->woken);
}

static bool has_work(const Job *job) {
    return job->next <= job->last && job->run->status == HLC_OK;
}

static void work_on(Job *job) {
    uint64_t mark = hlc_mark_scratch();
    int outer_depth = current_depth;
    current_depth = job->depth + 1;
    for (int64_t first = job->next; first <= job->last && job->run->status == HLC_OK;) {
        int64_t last = first + (job->last - first) / job->shares;
        if (!atomic_compare_exchange_weak(&job->next, &first, last + 1)) continue;
        int32_t status = job->task(job->run, job->closure, first, last);
        if (status == HLC_OK && job->run->attention) status = hlc_attend(job->run);
        if (status != HLC_OK) hlc_fail(job->run, status);
        first = job->next;
    }
    current_depth = outer_depth;
    hlc_release_scratch_since(mark);
}

// Helps the oldest job that has work, since outer loops have the largest pieces. An owner that is
// `waiting` helps only deeper loops of its own run, which bounds its stack and its delay. Called
// with the lock, which it lets go of meanwhile. False if there was nothing to do.
static bool help(const Job *waiting) {
    Job *chosen = NULL;
    for (Job *job = pool.jobs; job; job = job->older) {
        bool is_allowed = !waiting || (job->run == waiting->run && job->depth > waiting->depth);
        if (is_allowed && has_work(job)) chosen = job;
    }
    if (!chosen) return false;
    chosen->helpers++;
    unlock_pool();
    work_on(chosen);
    lock_pool();
    if (--chosen->helpers == 0) tell_all(&pool.owners);
    return true;
}

static void *run_worker(void *unused) {
    hlc_set_float_mode(HLC_DEFAULT_FLOAT_MODE);
    lock_pool();
    while (pool.workers < hlc_get_num_threads())
        if (!help(NULL) && !spin_for_news(&pool.idle))
            pthread_cond_wait(&pool.idle.woken, &pool.lock);
    pool.workers--;
    unlock_pool();
    return unused;
}

static void post(Job *job, int helpers_wanted) {
    lock_pool();
    job->older = pool.jobs;
    pool.jobs = job;
    // If a thread cannot be started, the others do its share.
    while (pool.workers < helpers_wanted && hlc_start_daemon(run_worker))
        pool.workers++;
    tell_some(&pool.idle, helpers_wanted);
    if (job->depth > 0) tell_all(&pool.owners);
    unlock_pool();
}

static void nap(void) {
    int64_t end = nanoseconds() + NAP_NANOSECONDS;
    struct timespec deadline = {.tv_sec = end / SECOND, .tv_nsec = end % SECOND};
    pthread_cond_clockwait(&pool.owners.woken, &pool.lock, CLOCK_MONOTONIC, &deadline);
}

static void wait_for_helpers(Job *job) {
    lock_pool();
    while (job->helpers > 0) {
        if (!help(job) && !spin_for_news(&pool.owners)) nap();
        if (job->run->attention) {
            unlock_pool();
            hlc_attend(job->run);
            lock_pool();
        }
    }
    Job **link = &pool.jobs;
    while (*link && *link != job)
        link = &(*link)->older;
    if (*link) *link = job->older; // A fork empties the list.
    unlock_pool();
}

int32_t hlc_parallel_for(HlcRun *run, HlcTask task, const uint64_t *closure, int64_t first,
                         int64_t last) {
    if (first > last) return HLC_OK;
    int threads = hlc_get_num_threads();
    if (threads == 1 || first == last) return task(run, closure, first, last);
    Job job = {run, task, closure, last, 2 * (int64_t)threads, current_depth, .next = first};
    post(&job, last - first < threads ? (int)(last - first) : threads - 1);
    work_on(&job);
    wait_for_helpers(&job);
    return run->status;
}

static int default_thread_count(void) {
    const char *setting = getenv("HL_NUM_THREADS");
    long count = setting ? strtol(setting, NULL, 10) : 0;
    if (count <= 0) count = hlc_count_cpus();
    return count < HLC_MAX_THREADS ? (int)count : HLC_MAX_THREADS;
}

int hlc_get_num_threads(void) {
    if (pool.threads == 0)
        atomic_compare_exchange_strong(&pool.threads, &(int){0}, default_thread_count());
    return pool.threads;
}

int hlc_set_num_threads(int count) {
    lock_pool();
    int old = hlc_get_num_threads();
    pool.threads = count ? count : default_thread_count();
    tell_all(&pool.idle);
    unlock_pool();
    return old;
}

// The child of a fork has no workers, and starts its own when it needs them. A run that was in
// flight has lost the iterations that they had claimed.
static void forget_workers(void) {
    for (Job *job = pool.jobs; job; job = job->older) {
        hlc_fail(job->run, HLC_CANCELLED);
        job->helpers = 0;
    }
    pool.jobs = NULL;
    pool.workers = 0;
    pool.idle = pool.owners = (Waiters){.woken = PTHREAD_COND_INITIALIZER};
    unlock_pool();
}

__attribute__((constructor)) static void prepare_for_fork(void) {
    pthread_atfork(lock_pool, unlock_pool, forget_workers);
}
