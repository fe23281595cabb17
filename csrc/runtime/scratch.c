// Scratch memory: the storage of a pipeline's intermediate stages.
//
// Each thread keeps a list of its live blocks, so that it can release what failed code left, and
// caches of small spare blocks, so that allocating for each tile takes no lock and reuses memory
// that is warm in that core. Large blocks come from pages.c.
#include <pthread.h>
#include <stdlib.h>

#include "runtime/internal.h"

enum {
    ALIGNMENT = 64,
    SMALLEST_POWER = 8,
    LARGE_POWER = 20,
    CLASSES_PER_POWER = 4,
    CLASS_COUNT = CLASSES_PER_POWER * (LARGE_POWER - SMALLEST_POWER + 1),
    // Spares beyond this are freed rather than let the heap grow, which holds down a run's peak.
    SPARE_BYTES_WHILE_GROWING = 1 << 20,
    SPARE_BYTES_AT_REST = 4 << 20,
};

// Lies just before the memory that it describes.
typedef struct Block {
    _Alignas(ALIGNMENT) struct Block *older; // Links spare blocks too.
    struct Block *newer;
    uint64_t serial;
    size_t bytes; // The header included.
    bool is_large;
    int size_class;
    // One less than how many use it. Whoever finds it 0 on leaving is the last.
    _Atomic int holders;
} Block;

typedef struct Scratch {
    Block *newest;
    uint64_t allocations;
    size_t spare_bytes;
    Block *spares[CLASS_COUNT];
} Scratch;

static _Thread_local Scratch this_thread;
static pthread_key_t frees_spares_at_thread_exit;

static void free_spares(void *data) {
    Scratch *scratch = data;
    for (int i = 0; i < CLASS_COUNT; i++) {
        while (scratch->spares[i]) {
            Block *block = scratch->spares[i];
            scratch->spares[i] = block->older;
            free(block);
        }
    }
    scratch->spare_bytes = 0;
}

__attribute__((constructor)) static void prepare_for_thread_exit(void) {
    pthread_key_create(&frees_spares_at_thread_exit, free_spares);
}

static Block *take_small(Scratch *scratch, size_t bytes) {
    size_t below = bytes > 1 << SMALLEST_POWER ? bytes - 1 : 1 << SMALLEST_POWER;
    int power = 63 - __builtin_clzll(below);
    size_t steps = below >> (power - 2); // 4 to 7 quarters of the power of two.
    int size_class = CLASSES_PER_POWER * (power - SMALLEST_POWER - 1) + (int)steps;
    Block *block = scratch->spares[size_class];
    if (block) {
        scratch->spares[size_class] = block->older;
        scratch->spare_bytes -= block->bytes;
        return block;
    }
    if (scratch->spare_bytes > SPARE_BYTES_WHILE_GROWING) free_spares(scratch);
    pthread_setspecific(frees_spares_at_thread_exit, scratch);
    bytes = (steps + 1) << (power - 2);
    block = aligned_alloc(ALIGNMENT, bytes);
    if (block) *block = (Block){.bytes = bytes, .size_class = size_class};
    return block;
}

static Block *take_large(size_t bytes) {
    Block *block = hlc_take_pages(bytes);
    if (block) *block = (Block){.bytes = bytes, .is_large = true};
    return block;
}

void *hlc_allocate(HlcRun *run, int64_t count, int64_t element_bytes) {
    int64_t wanted;
    if (count < 0 || __builtin_mul_overflow(count, element_bytes, &wanted)) return NULL;
    Scratch *scratch = &this_thread;
    size_t bytes = sizeof(Block) + (size_t)wanted;
    Block *block = bytes > 1 << LARGE_POWER ? take_large(bytes) : take_small(scratch, bytes);
    if (!block) {
        run->unmet_bytes = wanted;
        return NULL;
    }
    block->serial = scratch->allocations++;
    block->older = scratch->newest;
    block->newer = NULL;
    if (block->older) block->older->newer = block;
    scratch->newest = block;
    return block + 1;
}

static void release_block(Scratch *scratch, Block *block) {
    *(block->newer ? &block->newer->older : &scratch->newest) = block->older;
    if (block->older) block->older->newer = block->newer;
    if (block->holders > 0 && atomic_fetch_sub(&block->holders, 1) > 0) return;
    if (block->holders < 0) block->holders = 0;
    if (block->is_large) {
        hlc_return_pages(block, block->bytes);
    } else {
        block->older = scratch->spares[block->size_class];
        scratch->spares[block->size_class] = block;
        scratch->spare_bytes += block->bytes;
    }
}

void hlc_release(HlcRun *run, void *memory) {
    (void)run;
    release_block(&this_thread, (Block *)memory - 1);
}

void hlc_hold_scratch(void *memory) {
    ((Block *)memory - 1)->holders++;
}

void hlc_let_go_of_scratch(void *memory) {
    Block *block = (Block *)memory - 1;
    if (block->holders-- > 0) return;
    if (block->is_large)
        hlc_return_pages(block, block->bytes);
    else
        free(block);
}

uint64_t hlc_mark_scratch(void) {
    return this_thread.allocations;
}

void hlc_release_scratch_since(uint64_t mark) {
    Scratch *scratch = &this_thread;
    while (scratch->newest && scratch->newest->serial >= mark)
        release_block(scratch, scratch->newest);
    if (scratch->spare_bytes > SPARE_BYTES_AT_REST) free_spares(scratch);
}
