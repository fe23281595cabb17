// Locks by address, for atomic updates that no instruction can make. Addresses share a fixed table
// of spin locks, which is safe because a thread holds one at a time, and only for a few operations.
#include <pthread.h>
#include <sched.h>

#include "runtime/internal.h"

enum { LOCK_BITS = 8, SPINS_BEFORE_YIELDING = 64 };

static struct {
    _Alignas(64) atomic_bool is_held;
} locks[1 << LOCK_BITS];

static atomic_bool *lock_for(const void *address) {
    return &locks[(uintptr_t)address * UINT64_C(0x9E3779B97F4A7C15) >> (64 - LOCK_BITS)].is_held;
}

void hlc_lock(const void *address) {
    atomic_bool *is_held = lock_for(address);
    for (int spins = 0; atomic_exchange_explicit(is_held, true, memory_order_acquire);) {
        if (spins < SPINS_BEFORE_YIELDING) {
            spins++;
            hlc_pause();
        } else {
            sched_yield();
        }
    }
}

void hlc_unlock(const void *address) {
    atomic_store_explicit(lock_for(address), false, memory_order_release);
}

static void forget_holders(void) {
    for (int i = 0; i < 1 << LOCK_BITS; i++)
        atomic_store_explicit(&locks[i].is_held, false, memory_order_relaxed);
}

__attribute__((constructor)) static void prepare_for_fork(void) {
    pthread_atfork(NULL, NULL, forget_holders);
}
