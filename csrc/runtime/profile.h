// Profiling: where the runs that are given a profile spend their time, and what they compute.
//
// Compiled code only says which Func each thread is in, which costs a few nanoseconds and reads no
// clock. A thread of the profile's own looks at that many times a millisecond.
#pragma once

#include <stdint.h>

// What a thread is in while it only waits for others.
enum { HLC_NO_FUNC = -1 };
// Added to a Func's number for a level of its sum, whose time is the Func's but whose points are
// not.
enum { HLC_PART_OF_FUNC = 1 << 30 };

typedef struct HlcFuncProfile {
    double samples;        // Each is shared among the threads that were at work.
    double thread_samples; // Each counts once for every thread that was in this Func.
    uint64_t points;       // Computed, over all the runs.
    uint64_t distinct;     // In the box that holds all that one run computes.
    uint64_t bytes;        // The sum of each thread's largest allocation.
} HlcFuncProfile;

// The context of kind HLC_PROFILE_CONTEXT.
typedef struct HlcProfile HlcProfile;

// NULL if there is no memory or thread to be had.
HlcProfile *hlc_begin_profile(int func_count);
// Fills in one result for each Func, and frees the profile. Its runs must have ended.
void hlc_end_profile(HlcProfile *profile, HlcFuncProfile *results);
