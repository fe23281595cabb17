// Entries are in a hash table, and in a ring from the most recently used to the least. An entry's
// bytes never change and are copied with no lock held, while a reference keeps them alive.
#include "runtime/memo.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/buffer.h"
#include "runtime/internal.h"
#include "runtime/services.h"

enum { BUCKET_COUNT = 1 << 14 };

// The slots that memo.h describes.
typedef struct Request {
    uint64_t answer_address, is_evictable, eviction_key, word_count, plane_count;
    uint64_t words[];
} Request;

typedef struct Entry {
    struct Entry *newer, *older, *next_in_bucket;
    _Atomic int references;
    bool is_evictable;
    uint64_t eviction_key, hash, bytes, word_count;
    uint64_t words[]; // The planes follow them.
} Entry;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t capacity = HLC_DEFAULT_MEMO_BYTES, used;
// Closes the ring: it is newer than the newest entry, and older than the oldest.
static Entry ends = {.newer = &ends, .older = &ends};
static Entry *buckets[BUCKET_COUNT];

static void lock_cache(void) {
    pthread_mutex_lock(&lock);
}

static void unlock_cache(void) {
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void prepare_for_fork(void) {
    pthread_atfork(lock_cache, unlock_cache, unlock_cache);
}

// Hashing. Each step can be undone, so inputs that differ in just one word never collide.

typedef struct Hash {
    uint64_t low, high;
} Hash;

static void absorb(Hash *hash, uint64_t word) {
    uint64_t low = (hash->low ^ word) * 0x9E3779B97F4A7C15U;
    low ^= low >> 32;
    hash->low = hash->high + low;
    hash->high = (low + 1) * 0xD6E8FEB86659FD93U;
}

static void absorb_bytes(Hash *hash, const char *bytes, uint64_t count) {
    Hash local = *hash;
    uint64_t word = 0;
    for (; count >= sizeof word; count -= sizeof word, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        absorb(&local, word);
    }
    if (count) {
        memcpy(&word, bytes, count);
        absorb(&local, word);
    }
    *hash = local;
}

typedef struct Span {
    int64_t extent, step; // The step is in bytes.
} Span;

static int32_t absorb_polling(HlcRun *run, Hash *hash, const char *start, uint64_t bytes) {
    enum { BYTES_BETWEEN_POLLS = 1 << 22 };
    int32_t status = HLC_OK;
    for (uint64_t done = 0; status == HLC_OK && done < bytes; done += BYTES_BETWEEN_POLLS) {
        uint64_t left = bytes - done;
        absorb_bytes(hash, start + done, left < BYTES_BETWEEN_POLLS ? left : BYTES_BETWEEN_POLLS);
        if (run->attention) status = hlc_attend(run);
    }
    return status;
}

// The last span is the outermost, and the innermost steps over rows of `row_bytes`.
static int32_t absorb_spans(HlcRun *run, Hash *hash, const char *start, const Span *spans,
                            int count, uint64_t row_bytes) {
    if (count == 0) return absorb_polling(run, hash, start, row_bytes);
    Span outer = spans[count - 1];
    int32_t status = HLC_OK;
    for (int64_t i = 0; status == HLC_OK && i < outer.extent; i++)
        status = absorb_spans(run, hash, start + i * outer.step, spans, count - 1, row_bytes);
    return status;
}

// Elements are taken in the order of memory, in rows that are as long as their strides allow.
int32_t hlc_fingerprint(HlcRun *run, const uint64_t *slots) {
    Hash hash = {0};
    Span spans[MAX_DIMENSIONS];
    int count = 0, joined = 0;
    uint64_t row_bytes = slots[2];
    const uint64_t *dimension = slots + 4;
    absorb_bytes(&hash, (const char *)dimension, 3 * slots[3] * sizeof *slots);
    for (uint64_t d = 0; d < slots[3]; d++, dimension += 3) {
        Span span = {(int64_t)dimension[1], (int64_t)(dimension[2] * slots[2])};
        if (span.extent == 0) row_bytes = 0;
        if (span.extent <= 1 || span.step == 0) continue;
        int at = count++;
        for (; at > 0 && llabs(spans[at - 1].step) > llabs(span.step); at--)
            spans[at] = spans[at - 1];
        spans[at] = span;
    }
    while (joined < count && spans[joined].step == (int64_t)row_bytes)
        row_bytes *= (uint64_t)spans[joined++].extent;
    int32_t status = row_bytes ? absorb_spans(run, &hash, hlc_address(slots[1]), spans + joined,
                                              count - joined, row_bytes)
                               : HLC_OK;
    memcpy(hlc_address(slots[0]), &hash, sizeof hash);
    return status;
}

// The table. These need the lock.

static Entry **link_to(uint64_t hash, const uint64_t *words, uint64_t word_count) {
    Entry **link = &buckets[hash % BUCKET_COUNT];
    while (*link && ((*link)->hash != hash || (*link)->word_count != word_count ||
                     memcmp((*link)->words, words, word_count * sizeof *words) != 0))
        link = &(*link)->next_in_bucket;
    return link;
}

static void leave_ring(const Entry *entry) {
    entry->newer->older = entry->older;
    entry->older->newer = entry->newer;
}

static void become_newest(Entry *entry) {
    entry->newer = &ends;
    entry->older = ends.older;
    ends.older = ends.older->newer = entry;
}

static void let_go(Entry *entry) {
    if (--entry->references == 0) free(entry);
}

static void drop(Entry *entry) {
    *link_to(entry->hash, entry->words, entry->word_count) = entry->next_in_bucket;
    leave_ring(entry);
    used -= entry->bytes;
    let_go(entry);
}

static void shrink_to_fit(void) {
    for (Entry *oldest = ends.newer, *next; used > capacity; oldest = next) {
        next = oldest->newer;
        drop(oldest);
    }
}

// Requests.

static uint64_t hash_of(const Request *request) {
    Hash hash = {0};
    absorb_bytes(&hash, (const char *)request->words, request->word_count * sizeof(uint64_t));
    return hash.low;
}

static void copy_planes(const Request *request, Entry *entry, bool into_entry) {
    char *kept = (char *)(entry->words + entry->word_count);
    const uint64_t *plane = request->words + request->word_count;
    for (uint64_t i = 0; i < request->plane_count; i++, kept += plane[1], plane += 2)
        memcpy(into_entry ? kept : hlc_address(plane[0]), into_entry ? hlc_address(plane[0]) : kept,
               plane[1]);
}

int32_t hlc_recall(HlcRun *run, const uint64_t *slots) {
    (void)run;
    const Request *request = (const Request *)slots;
    uint64_t hash = hash_of(request);
    lock_cache();
    Entry *entry = *link_to(hash, request->words, request->word_count);
    if (entry) {
        entry->references++;
        leave_ring(entry);
        become_newest(entry);
    }
    unlock_cache();
    *(bool *)hlc_address(request->answer_address) = entry != NULL;
    if (!entry) return HLC_OK;
    copy_planes(request, entry, false);
    let_go(entry);
    return HLC_OK;
}

// What there is no room for is simply not remembered.
int32_t hlc_remember(HlcRun *run, const uint64_t *slots) {
    (void)run;
    const Request *request = (const Request *)slots;
    uint64_t key_bytes = request->word_count * sizeof(uint64_t), bytes = sizeof(Entry) + key_bytes;
    for (uint64_t i = 0; i < request->plane_count; i++)
        bytes += request->words[request->word_count + 2 * i + 1];
    lock_cache();
    bool fits = bytes <= capacity;
    unlock_cache();
    Entry *entry = fits ? malloc(bytes) : NULL;
    if (!entry) return HLC_OK;
    *entry = (Entry){.references = 1,
                     .is_evictable = request->is_evictable,
                     .eviction_key = request->eviction_key,
                     .hash = hash_of(request),
                     .bytes = bytes,
                     .word_count = request->word_count};
    memcpy(entry->words, request->words, key_bytes);
    copy_planes(request, entry, true);

    lock_cache();
    Entry *rival = *link_to(entry->hash, entry->words, entry->word_count);
    if (rival) drop(rival);
    *link_to(entry->hash, entry->words, entry->word_count) = entry;
    become_newest(entry);
    used += bytes;
    shrink_to_fit();
    unlock_cache();
    return HLC_OK;
}

uint64_t hlc_set_memo_size(uint64_t bytes) {
    lock_cache();
    uint64_t old = capacity;
    capacity = bytes;
    shrink_to_fit();
    unlock_cache();
    return old;
}

void hlc_evict_memos(uint64_t eviction_key) {
    lock_cache();
    for (Entry *entry = ends.newer, *next; entry != &ends; entry = next) {
        next = entry->newer;
        if (entry->is_evictable && entry->eviction_key == eviction_key) drop(entry);
    }
    unlock_cache();
}
