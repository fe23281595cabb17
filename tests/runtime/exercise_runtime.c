// Drives the runtime as compiled code would. `exercise_runtime NAME` runs one scenario, and exits
// with 0 if all went well. Threads meet at rendezvous, so a scenario that fails may hang instead.
#define _GNU_SOURCE
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/run.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define MEGABYTES(n) ((int64_t)(n) << 20)

enum { THREADS = 4 };

static HlcStatus go_on(void *context) {
    (void)context;
    return HLC_OK;
}

static const HlcHost quiet = {.attend = go_on};

static HlcStatus run_loop(const HlcHost *host, HlcTask task, const void *data, int64_t first,
                          int64_t last) {
    HlcRun run;
    hlc_begin_run(&run, host);
    return hlc_end_run(&run, hlc_parallel_for(&run, task, data, first, last));
}

// Returns only once all the threads are inside the loop at the same time.
static int32_t meet(HlcRun *run, const uint64_t *closure, int64_t first, int64_t last) {
    (void)run;
    _Atomic int64_t *arrived = (_Atomic int64_t *)closure;
    for (*arrived += last - first + 1; *arrived < THREADS;)
        sched_yield();
    return HLC_OK;
}

static void meet_on_all_threads(void) {
    assert(run_loop(&quiet, meet, &(int64_t){0}, 1, THREADS) == HLC_OK);
}

static int32_t count_visits(HlcRun *run, const uint64_t *closure, int64_t first, int64_t last) {
    (void)run;
    for (int64_t i = first; i <= last; i++)
        ((int *)closure)[i]++;
    return HLC_OK;
}

static void each_iteration_runs_once(void) {
    for (int count = 0; count < 300; count++) {
        int visits[400] = {0};
        assert(run_loop(&quiet, count_visits, visits + 50, -50, count - 51) == HLC_OK);
        for (int i = 0; i < 400; i++)
            assert(visits[i] == (i < count));
    }
}

static int32_t visit_rows(HlcRun *run, const uint64_t *closure, int64_t first, int64_t last) {
    for (int64_t row = first; row <= last; row++)
        assert(hlc_parallel_for(run, count_visits, closure, 20 * row, 20 * row + 19) == HLC_OK);
    return HLC_OK;
}

static void *run_nested_loops(void *unused) {
    int visits[200] = {0};
    for (int i = 0; i < 200; i++)
        assert(run_loop(&quiet, visit_rows, visits, 0, 9) == HLC_OK);
    for (int i = 0; i < 200; i++)
        assert(visits[i] == 200);
    return unused;
}

static void many_callers_nest_loops_while_the_pool_is_resized(void) {
    pthread_t callers[6];
    for (size_t i = 0; i < COUNT(callers); i++)
        pthread_create(&callers[i], NULL, run_nested_loops, NULL);
    for (int i = 0; i < 50; i++) {
        hlc_set_num_threads(1 + i % 5);
        usleep(200);
    }
    for (size_t i = 0; i < COUNT(callers); i++)
        pthread_join(callers[i], NULL);
    assert(hlc_set_num_threads(0) == 5 && hlc_get_num_threads() == THREADS);
    meet_on_all_threads();
}

static _Thread_local bool is_caller;
static _Atomic int callers_inside, callers_done;

static int32_t refuse_workers(HlcRun *run, const uint64_t *closure, int64_t first, int64_t last) {
    (void)run, (void)closure, (void)last;
    assert(is_caller);
    if (first == 0) usleep(20 * 1000);
    return HLC_OK;
}

// Each caller stays in its outer loop until all have been through their inner ones.
static int32_t stay_inside(HlcRun *run, const uint64_t *closure, int64_t first, int64_t last) {
    (void)last;
    if (!is_caller || first > 0) return HLC_OK;
    for (callers_inside++; callers_inside < THREADS;)
        sched_yield();
    int32_t status = hlc_parallel_for(run, refuse_workers, closure, 0, 99);
    for (callers_done++; callers_done < THREADS;)
        sched_yield();
    return status;
}

static void *call_among_others(void *unused) {
    is_caller = true;
    while (callers_done < THREADS)
        assert(run_loop(&quiet, stay_inside, NULL, 0, 1) == HLC_OK);
    return unused;
}

static void workers_stay_out_while_callers_fill_the_cores(void) {
    pthread_t callers[THREADS];
    for (size_t i = 0; i < COUNT(callers); i++)
        pthread_create(&callers[i], NULL, call_among_others, NULL);
    for (size_t i = 0; i < COUNT(callers); i++)
        pthread_join(callers[i], NULL);
    meet_on_all_threads();
}

static pthread_t main_thread;

// Whichever threads take the two iterations, one of them has nothing to do but help the other.
static int32_t meet_within(HlcRun *run, const uint64_t *closure, int64_t first, int64_t last) {
    (void)last;
    static _Atomic int workers;
    if (pthread_equal(pthread_self(), main_thread)) {
        while (!workers)
            sched_yield();
    } else if (workers++ == 0) {
        return hlc_parallel_for(run, meet, closure, first, first + THREADS - 1);
    }
    return HLC_OK;
}

static void a_waiting_caller_helps_inner_loops(void) {
    assert(run_loop(&quiet, meet_within, &(int64_t){0}, 0, 1) == HLC_OK);
}

static int32_t poll_for_ever(HlcRun *run) {
    for (int32_t status;; sched_yield())
        if (run->attention && (status = hlc_attend(run))) return status;
}

static int32_t meet_and_poll(HlcRun *run, const uint64_t *closure, int64_t first, int64_t last) {
    meet(run, closure, first, last);
    return pthread_equal(pthread_self(), main_thread) && closure[1] ? HLC_OK : poll_for_ever(run);
}

static HlcStatus cancel_the_third_time(void *context) {
    assert(pthread_equal(pthread_self(), main_thread));
    each_iteration_runs_once(); // As a signal handler might.
    return ++*(int *)context == 3 ? HLC_CANCELLED : HLC_OK;
}

static void a_working_or_waiting_caller_can_cancel(void) {
    for (uint64_t caller_waits = 0; caller_waits < 2; caller_waits++) {
        int calls = 0;
        HlcHost host = {.attend = cancel_the_third_time, .context = &calls};
        uint64_t closure[] = {0, caller_waits};
        assert(run_loop(&host, meet_and_poll, closure, 1, THREADS) == HLC_CANCELLED);
        assert(calls == 3);
        usleep(50 * 1000); // The ticker falls asleep.
    }
}

static HlcStatus refuse(void *context, int32_t message, const uint64_t *holes) {
    *(uint64_t *)context = message + holes[0];
    return HLC_REPORTED;
}

static int32_t allocate_and_fail(HlcRun *run, const uint64_t *closure, int64_t first,
                                 int64_t last) {
    memset(hlc_allocate(run, 500, 1000), 1, 500 * 1000);
    memset(hlc_allocate(run, MEGABYTES(2), 1), 1, MEGABYTES(2));
    meet(run, closure, first, last);
    return first == 2 ? hlc_report(run, 40, (uint64_t[]){2}) : poll_for_ever(run);
}

static int64_t resident_bytes(void) {
    char line[100];
    FILE *file = fopen("/proc/self/statm", "r");
    assert(file && fgets(line, sizeof line, file) && fclose(file) == 0);
    return strtol(strchr(line, ' '), NULL, 10) * sysconf(_SC_PAGESIZE);
}

static void a_report_stops_every_thread(void) {
    uint64_t heard = 0;
    HlcHost host = {.report = refuse, .context = &heard};
    assert(run_loop(&host, allocate_and_fail, &(int64_t){0}, 1, THREADS) == HLC_REPORTED);
    assert(heard == 42);
}

static void failed_runs_leak_nothing(void) {
    int64_t before = resident_bytes();
    for (int i = 0; i < 50; i++)
        a_report_stops_every_thread();
    assert(resident_bytes() - before < MEGABYTES(20));
}

static int32_t churn(HlcRun *run, const uint64_t *closure, int64_t first, int64_t last) {
    (void)closure, (void)last;
    unsigned seed = (unsigned)first;
    struct {
        uint8_t *memory, mark;
        int64_t bytes;
    } blocks[8] = {0};
    for (int step = 0; step < 150; step++) {
        __auto_type block = &blocks[rand_r(&seed) % COUNT(blocks)];
        for (int64_t i = block->bytes - 1; i >= 0; i -= 1 + i / 16)
            assert(block->memory[i] == block->mark);
        if (block->memory) hlc_release(run, block->memory);
        block->bytes = rand_r(&seed) % (2 << rand_r(&seed) % 23);
        block->memory = hlc_allocate(run, block->bytes, 1);
        block->mark = (uint8_t)rand_r(&seed);
        assert(block->memory && (uintptr_t)block->memory % 64 == 0);
        memset(block->memory, block->mark, block->bytes);
    }
    return HLC_OK;
}

static void live_blocks_never_overlap(void) {
    assert(run_loop(&quiet, churn, NULL, 1, 8) == HLC_OK);
}

static void impossible_sizes_give_null(void) {
    HlcRun run;
    hlc_begin_run(&run, &quiet);
    assert(!hlc_allocate(&run, INT64_MAX, 1) && !hlc_allocate(&run, INT64_C(1) << 61, 8));
    assert(!hlc_allocate(&run, INT64_C(1) << 58, 1) && !hlc_allocate(&run, -1, 4));
    assert(hlc_allocate(&run, 0, 4));
    assert(hlc_end_run(&run, HLC_OUT_OF_MEMORY) == HLC_OUT_OF_MEMORY);
}

static void spare_memory_is_bounded(void) {
    int64_t before = resident_bytes();
    HlcRun run;
    hlc_begin_run(&run, &quiet);
    for (int64_t bytes = MEGABYTES(10); bytes <= MEGABYTES(320); bytes *= 2) {
        void *memory = memset(hlc_allocate(&run, bytes, 1), 1, bytes);
        assert(resident_bytes() - before < bytes + bytes / 10 + MEGABYTES(1));
        hlc_release(&run, memory);
    }
    assert(hlc_end_run(&run, HLC_OK) == HLC_OK);
    assert(resident_bytes() - before < MEGABYTES(260));
}

static int32_t add_under_lock(HlcRun *run, const uint64_t *closure, int64_t first, int64_t last) {
    (void)run;
    for (int64_t i = first; i <= last; i++) {
        uint64_t *total = (uint64_t *)closure + i % 2;
        hlc_lock(total);
        *total += i;
        hlc_unlock(total);
    }
    return HLC_OK;
}

static void locks_exclude(void) {
    uint64_t totals[2] = {0};
    assert(run_loop(&quiet, add_under_lock, totals, 0, 199999) == HLC_OK);
    assert(totals[0] == UINT64_C(99999) * 100000 && totals[1] == UINT64_C(100000) * 100000);
}

static void *stay_busy(void *unused) {
    for (;;) {
        run_nested_loops(NULL);
        locks_exclude();
    }
    return unused;
}

// It also exits with runs in flight.
static void a_child_forked_during_runs_has_all_threads(void) {
    pthread_t busy;
    pthread_create(&busy, NULL, stay_busy, NULL);
    for (int i = 0; i < 10; i++) {
        usleep(2000);
        if (fork() == 0) {
            alarm(60);
            locks_exclude();
            a_report_stops_every_thread();
            if (i == 0) a_working_or_waiting_caller_can_cancel();
            _exit(0);
        }
        int status;
        assert(wait(&status) > 0 && status == 0);
    }
}

#define SCENARIO(function) {#function, function}

static const struct {
    const char *name;
    void (*function)(void);
} scenarios[] = {
    SCENARIO(each_iteration_runs_once),
    SCENARIO(many_callers_nest_loops_while_the_pool_is_resized),
    SCENARIO(workers_stay_out_while_callers_fill_the_cores),
    SCENARIO(a_waiting_caller_helps_inner_loops),
    SCENARIO(a_working_or_waiting_caller_can_cancel),
    SCENARIO(a_report_stops_every_thread),
    SCENARIO(live_blocks_never_overlap),
    SCENARIO(impossible_sizes_give_null),
    SCENARIO(locks_exclude),
    SCENARIO(failed_runs_leak_nothing),
    SCENARIO(spare_memory_is_bounded),
    SCENARIO(a_child_forked_during_runs_has_all_threads),
};

int main(int argument_count, char **arguments) {
    main_thread = pthread_self();
    assert(argument_count == 2 && hlc_get_num_threads() == THREADS);
    for (size_t i = 0; i < COUNT(scenarios); i++) {
        if (strcmp(arguments[1], scenarios[i].name) != 0) continue;
        scenarios[i].function();
        return 0;
    }
    return 2;
}
