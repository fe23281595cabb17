// Each thread has a Lane, on a list that only grows, which the sampler reads with no lock.
#include "runtime/profile.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>

#include "runtime/services.h"

enum { SAMPLE_NANOSECONDS = 100 * 1000, DEEPEST = 256 };

// What one thread has done. Only it writes here, so counting needs no lock.
typedef struct Lane {
    _Atomic int32_t func;
    int32_t seen; // The sampler's copy of `func`.
    int depth;
    int32_t outer[DEEPEST]; // The Funcs to go back to. Any deeper keep the time of the last.
    const void *thread;
    struct Lane *next;
    HlcFuncProfile counts[];
} Lane;

struct HlcProfile {
    uint64_t serial; // Unlike its address, never used again.
    int func_count;
    Lane *_Atomic lanes;
    _Atomic bool has_ended;
    pthread_t sampler;
    HlcFuncProfile totals[];
};

static void take_sample(HlcProfile *profile) {
    Lane *lanes = profile->lanes;
    int working = 0;
    for (Lane *lane = lanes; lane; lane = lane->next) {
        lane->seen = atomic_load_explicit(&lane->func, memory_order_relaxed);
        working += lane->seen != HLC_NO_FUNC;
    }
    for (const Lane *lane = lanes; lane; lane = lane->next) {
        if (lane->seen == HLC_NO_FUNC) continue;
        profile->totals[lane->seen].samples += 1.0 / working;
        profile->totals[lane->seen].thread_samples += 1;
    }
}

static void *keep_sampling(void *data) {
    HlcProfile *profile = data;
    while (!profile->has_ended) {
        nanosleep(&(struct timespec){.tv_nsec = SAMPLE_NANOSECONDS}, NULL);
        take_sample(profile);
    }
    return NULL;
}

HlcProfile *hlc_begin_profile(int func_count) {
    static _Atomic uint64_t serials;
    HlcProfile *profile = calloc(1, sizeof *profile + sizeof(HlcFuncProfile) * (size_t)func_count);
    if (!profile) return NULL;
    profile->serial = ++serials;
    profile->func_count = func_count;
    if (pthread_create(&profile->sampler, NULL, keep_sampling, profile) == 0) return profile;
    free(profile);
    return NULL;
}

static void raise_to(uint64_t *greatest, uint64_t value) {
    if (value > *greatest) *greatest = value;
}

void hlc_end_profile(HlcProfile *profile, HlcFuncProfile *results) {
    profile->has_ended = true;
    pthread_join(profile->sampler, NULL);
    for (int i = 0; i < profile->func_count; i++)
        results[i] = profile->totals[i];
    for (Lane *lane = profile->lanes, *next; lane; lane = next) {
        for (int i = 0; i < profile->func_count; i++) {
            results[i].points += lane->counts[i].points;
            results[i].bytes += lane->counts[i].bytes;
            raise_to(&results[i].distinct, lane->counts[i].distinct);
        }
        next = lane->next;
        free(lane);
    }
    free(profile);
}

static Lane *find_or_add_lane(HlcProfile *profile, const void *thread) {
    for (Lane *lane = profile->lanes; lane; lane = lane->next)
        if (lane->thread == thread) return lane;
    Lane *lane = calloc(1, sizeof *lane + sizeof(HlcFuncProfile) * (size_t)profile->func_count);
    if (!lane) return NULL;
    lane->func = HLC_NO_FUNC;
    lane->thread = thread;
    lane->next = profile->lanes;
    while (!atomic_compare_exchange_weak(&profile->lanes, &lane->next, lane)) {
    }
    return lane;
}

static Lane *own_lane(HlcProfile *profile) {
    static _Thread_local struct {
        uint64_t serial;
        Lane *lane;
    } latest;
    if (latest.serial != profile->serial || !latest.lane) {
        latest.serial = profile->serial;
        latest.lane = find_or_add_lane(profile, &latest);
    }
    return latest.lane;
}

// The slots are a Func's index or HLC_NO_FUNC, and its points, distinct points and bytes.
int32_t hlc_profile_enter(HlcRun *run, const uint64_t *slots) {
    HlcProfile *profile = hlc_context(run, HLC_PROFILE_CONTEXT);
    if (!profile) return HLC_OK;
    Lane *lane = own_lane(profile);
    if (!lane) return HLC_OUT_OF_MEMORY;
    int32_t func = (int32_t)slots[0];
    bool is_part = func != HLC_NO_FUNC && func & HLC_PART_OF_FUNC;
    if (is_part) func -= HLC_PART_OF_FUNC;
    if (lane->depth++ < DEEPEST) {
        lane->outer[lane->depth - 1] = atomic_load_explicit(&lane->func, memory_order_relaxed);
        atomic_store_explicit(&lane->func, func, memory_order_relaxed);
    }
    if (func == HLC_NO_FUNC) return HLC_OK;
    raise_to(&lane->counts[func].bytes, slots[3]);
    if (is_part) return HLC_OK;
    lane->counts[func].points += slots[1];
    raise_to(&lane->counts[func].distinct, slots[2]);
    return HLC_OK;
}

int32_t hlc_profile_leave(HlcRun *run, const uint64_t *slots) {
    (void)slots;
    HlcProfile *profile = hlc_context(run, HLC_PROFILE_CONTEXT);
    Lane *lane = profile ? own_lane(profile) : NULL;
    if (lane && --lane->depth < DEEPEST)
        atomic_store_explicit(&lane->func, lane->outer[lane->depth], memory_order_relaxed);
    return HLC_OK;
}
