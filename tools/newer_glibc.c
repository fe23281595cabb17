// What Debian 12's LLVM needs of glibc that version 2.28 lacks. Only the wheel links this, and does
// not export it, so the process's other libraries see their own.
#include <stddef.h>
#include <stdint.h>
#include <sys/random.h>

// 0 is always safe: the C++ library then counts references with atomic operations.
char __libc_single_threaded = 0;

// For the heap's size in LLVM's timers, which are never turned on.
struct mallinfo2 {
    size_t counts[10];
};

struct mallinfo2 mallinfo2(void) {
    return (struct mallinfo2){0};
}

// For the names of temporary files.
uint32_t arc4random(void) {
    uint32_t bits = 0;
    return getrandom(&bits, sizeof bits, 0) == sizeof bits ? bits : 0;
}
