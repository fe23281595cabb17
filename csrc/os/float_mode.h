// The processor's floating-point mode. A caller may have left it flushing denormals, rounding
// another way or trapping, and new threads inherit that. So whatever computes sets the default.
#pragma once

#include <stdint.h>

typedef uint64_t HlcFloatMode;

#if defined(__x86_64__)
enum { HLC_DEFAULT_FLOAT_MODE = 0x1F80, HLC_FLOAT_STATUS_BITS = 0x3F };

static inline HlcFloatMode hlc_float_mode(void) {
    uint32_t word;
    __asm__ volatile("stmxcsr %0" : "=m"(word));
    return word & ~(uint32_t)HLC_FLOAT_STATUS_BITS;
}

static inline void hlc_write_float_mode(HlcFloatMode mode) {
    uint32_t word = (uint32_t)mode;
    __asm__ volatile("ldmxcsr %0" : : "m"(word) : "memory");
}
#else
enum { HLC_DEFAULT_FLOAT_MODE = 0 };

static inline HlcFloatMode hlc_float_mode(void) {
    HlcFloatMode mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

static inline void hlc_write_float_mode(HlcFloatMode mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}
#endif

// Returns the old one. Reading it is much quicker than writing it.
static inline HlcFloatMode hlc_set_float_mode(HlcFloatMode mode) {
    HlcFloatMode old = hlc_float_mode();
    if (old != mode) hlc_write_float_mode(mode);
    return old;
}
