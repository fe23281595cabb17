// The thread pool, which all runs share.
//
// A parallel loop is a Job on the stack of the thread that reached it, its owner. The owner posts
// it on a board and works on it; idle workers join in. Each claims a share of what is left with one
// atomic operation, so chunks start large, which keeps neighbouring iterations on one core, and end
// small, which lets the threads finish together. No job ever waits for a worker to become free.
//
// Posting, joining and leaving take no lock: that is only for falling asleep and waking. Owners
// count as threads, so when several of the host's own are running pipelines, fewer workers join
// them.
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
    pthread_t owner;
    _Alignas(64) _Atomic int64_t next;
} Job;

// A visitor counts itself and then looks whether the slot is open. The owner closes the slot and
// then waits for the count to be 0. So no visitor sees a job that has ended.
typedef struct Slot {
    _Alignas(64) Job *_Atomic job;
    _Atomic int visitors;
} Slot;

enum { SLOT_COUNT = 64 }; // With more jobs than this, the threads have enough to do.

// Threads that wait for the same kind of news. They spin on the count, and then sleep.
typedef struct Waiters {
    _Alignas(64) _Atomic unsigned news;
    _Atomic int sleeping;
    _Atomic int waker_cpu;
    pthread_cond_t woken;
} Waiters;

static struct {
    Slot slots[SLOT_COUNT];
    _Atomic uint64_t taken, open;     // A bit for each slot.
    _Alignas(64) _Atomic int busy;    // Threads that are working on a job.
    _Alignas(64) _Atomic int workers; // How many exist. Those beyond the thread count retire.
    _Atomic int threads;              // 0 until it is first needed.
    pthread_mutex_t lock;
    Waiters idle, owners; // Workers wait for a job, and owners for their visitors.
} pool = {
    .lock = PTHREAD_MUTEX_INITIALIZER,
    .idle.woken = PTHREAD_COND_INITIALIZER,
    .owners.woken = PTHREAD_COND_INITIALIZER,
};

static _Thread_local int current_depth;

static void lock_pool(void) {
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

// False if no news came.
static bool spin_for_news(const Waiters *waiters, unsigned seen) {
    for (int64_t end = nanoseconds() + SPIN_NANOSECONDS; nanoseconds() < end; sched_yield())
        for (int i = 0; i < 100; i++) {
            if (waiters->news != seen) return true;
            hlc_pause();
        }
    return false;
}

static void sleep_until_news(Waiters *waiters, unsigned seen, bool is_nap) {
    lock_pool();
    waiters->sleeping++;
    if (waiters->news == seen && is_nap)
        hlc_wait_within(&waiters->woken, &pool.lock, NAP_NANOSECONDS);
    else if (waiters->news == seen)
        pthread_cond_wait(&waiters->woken, &pool.lock);
    waiters->sleeping--;
    unlock_pool();
}

// Taking the lock waits for any that is halfway to sleep.
static void wake(Waiters *waiters, int sleepers) {
    if (sleepers <= 0 || waiters->sleeping == 0) return;
    waiters->waker_cpu = hlc_current_cpu();
    lock_pool();
    bool wakes_all = sleepers >= waiters->sleeping;
    unlock_pool();
    for (int i = 0; !wakes_all && i < sleepers; i++)
        pthread_cond_signal(&waiters->woken);
    if (wakes_all) pthread_cond_broadcast(&waiters->woken);
}

// All that are spinning hear it, and so many of those that sleep.
static void tell(Waiters *waiters, int sleepers) {
    waiters->news++;
    wake(waiters, sleepers);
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

static uint64_t bit_of(const Slot *slot) {
    return (uint64_t)1 << (slot - pool.slots);
}

// An owner that is `waiting` helps only deeper loops of its own run, which bounds its stack and its
// delay. False if there was nothing to do.
static bool visit(Slot *slot, const Job *waiting) {
    slot->visitors++;
    Job *job = pool.open & bit_of(slot) ? slot->job : NULL;
    bool helps = job && (!waiting || (job->run == waiting->run && job->depth > waiting->depth)) &&
                 has_work(job);
    if (helps) work_on(job);
    if (job && !has_work(job) && (pool.open & bit_of(slot))) pool.open &= ~bit_of(slot);
    if (--slot->visitors == 0 && !(pool.open & bit_of(slot))) tell(&pool.owners, HLC_MAX_THREADS);
    return helps;
}

// Outer loops have the largest pieces and, being posted first, the earliest slots.
static bool help(const Job *waiting) {
    for (uint64_t open = pool.open; open; open &= open - 1)
        if (visit(&pool.slots[__builtin_ctzll(open)], waiting)) return true;
    return false;
}

static bool help_if_a_core_is_free(void) {
    if (!pool.open || pool.busy >= hlc_get_num_threads()) return false;
    bool has_helped = ++pool.busy <= hlc_get_num_threads() && help(NULL);
    pool.busy--;
    return has_helped;
}

static bool retires(void) {
    for (int workers = pool.workers; workers >= hlc_get_num_threads();)
        if (atomic_compare_exchange_weak(&pool.workers, &workers, workers - 1)) return true;
    return false;
}

// Linux often wakes a thread on the CPU of its waker, and takes many milliseconds to part the two.
static void *run_worker(void *unused) {
    hlc_set_float_mode(HLC_DEFAULT_FLOAT_MODE);
    for (unsigned seen = pool.idle.news; !retires(); seen = pool.idle.news) {
        if (help_if_a_core_is_free() || spin_for_news(&pool.idle, seen)) continue;
        sleep_until_news(&pool.idle, seen, false);
        hlc_leave_cpu(pool.idle.waker_cpu);
    }
    return unused;
}

// If a thread cannot be started, the others do its share.
static void start_workers(int wanted) {
    for (int workers = pool.workers; workers < wanted; workers = pool.workers) {
        if (!atomic_compare_exchange_weak(&pool.workers, &workers, workers + 1)) continue;
        if (hlc_start_daemon(run_worker)) continue;
        pool.workers--;
        return;
    }
}

// Once there is news, no worker that is awake will fall asleep without looking at the board.
static void call_for_help(int wanted) {
    pool.idle.news++;
    int unemployed = hlc_get_num_threads() - pool.busy;
    int awake = pool.workers - pool.idle.sleeping - (pool.busy - 1);
    wake(&pool.idle, (wanted < unemployed ? wanted : unemployed) - (awake > 0 ? awake : 0));
}

// NULL if the board is full.
static Slot *post(Job *job, int helpers_wanted) {
    uint64_t taken = pool.taken;
    do {
        if (taken == UINT64_MAX) return NULL;
    } while (!atomic_compare_exchange_weak(&pool.taken, &taken, taken | (taken + 1)));
    Slot *slot = &pool.slots[__builtin_ctzll(~taken)];
    slot->job = job;
    pool.open |= bit_of(slot);
    call_for_help(helpers_wanted);
    start_workers(helpers_wanted);
    if (job->depth > 0) tell(&pool.owners, HLC_MAX_THREADS);
    return slot;
}

static void withdraw(Slot *slot, Job *job) {
    pool.open &= ~bit_of(slot);
    for (unsigned seen = pool.owners.news; slot->visitors > 0; seen = pool.owners.news) {
        if (!help(job) && slot->visitors > 0 && !spin_for_news(&pool.owners, seen))
            sleep_until_news(&pool.owners, seen, true);
        if (job->run->attention) hlc_attend(job->run);
    }
    slot->job = NULL;
    pool.taken &= ~bit_of(slot);
}

int32_t hlc_parallel_for(HlcRun *run, HlcTask task, const uint64_t *closure, int64_t first,
                         int64_t last) {
    if (first > last) return HLC_OK;
    int threads = hlc_get_num_threads();
    if (threads == 1 || first == last) return task(run, closure, first, last);
    Job job = {run,           task,           closure, last, 2 * (int64_t)threads,
               current_depth, pthread_self(), first};
    bool is_outermost = current_depth == 0;
    if (is_outermost) pool.busy++;
    Slot *slot = post(&job, last - first < threads ? (int)(last - first) : threads - 1);
    work_on(&job);
    if (slot) withdraw(slot, &job);
    if (is_outermost) pool.busy--;
    if (is_outermost && pool.open) tell(&pool.idle, 1); // Its core is free for another's job.
    return run->status;
}

static long number_in(const char *variable) {
    const char *setting = getenv(variable);
    return setting ? strtol(setting, NULL, 10) : 0;
}

// Dask and joblib set OpenMP's variable in each process of a pool, to share the cores among them.
static int default_thread_count(void) {
    long count = number_in("HL_NUM_THREADS");
    if (count <= 0) count = number_in("OMP_NUM_THREADS");
    if (count <= 0) count = hlc_count_cpus();
    return count < HLC_MAX_THREADS ? (int)count : HLC_MAX_THREADS;
}

int hlc_get_num_threads(void) {
    if (pool.threads == 0)
        atomic_compare_exchange_strong(&pool.threads, &(int){0}, default_thread_count());
    return pool.threads;
}

int hlc_set_num_threads(int count) {
    hlc_get_num_threads();
    int old = atomic_exchange(&pool.threads, count ? count : default_thread_count());
    tell(&pool.idle, HLC_MAX_THREADS);
    return old;
}

// The child of a fork has no workers, and starts its own when it needs them. A run that was in
// flight has lost the iterations that they had claimed. Other threads' jobs are on stacks that the
// child will use again.
static void forget_workers(void) {
    for (Slot *slot = pool.slots; slot < pool.slots + SLOT_COUNT; slot++) {
        Job *job = slot->job;
        if (job) hlc_fail(job->run, HLC_CANCELLED);
        slot->visitors = 0;
        if (job && pthread_equal(job->owner, pthread_self())) continue;
        slot->job = NULL;
        pool.taken &= ~bit_of(slot);
    }
    pool.open = 0;
    pool.workers = 0;
    pool.busy = current_depth > 0;
    pool.idle = pool.owners = (Waiters){.woken = PTHREAD_COND_INITIALIZER};
    unlock_pool();
}

__attribute__((constructor)) static void prepare_for_fork(void) {
    pthread_atfork(lock_pool, unlock_pool, forget_workers);
}
