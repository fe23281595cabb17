// The cache of memoized Funcs' values: one for the process, bounded, least recently used out first.
//
// The slots of `hlc_recall` and `hlc_remember` are: the address of a bool, whether there is an
// eviction key, that key, the number of words in the cache key, the number of planes, the words,
// and each plane's address and bytes. Recalling copies the planes out if it can, and sets the bool.
//
// Those of `hlc_fingerprint` are: the address of two words to fill, an image's address, the bytes
// in an element, the rank, and each dimension's min, extent and stride.
#pragma once

#include <stdint.h>

enum { HLC_DEFAULT_MEMO_BYTES = 64 << 20 };

// Sets how many bytes the cache may hold, keys and bookkeeping included. Returns the old number.
uint64_t hlc_set_memo_size(uint64_t bytes);
// Drops what was stored with this eviction key.
void hlc_evict_memos(uint64_t eviction_key);
