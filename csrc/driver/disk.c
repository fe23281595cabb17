// An entry is a checksum, then the key, then the object. Entries are code, so only the user's own
// are trusted.
//
// The first digit of a key picks one of 16 shards, each a folder with a bound of its own, so that
// trimming after a write looks at few files. The least recently used go first.
#include "driver/disk.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "os/files.h"

enum {
    SHARD_BYTES = 16 << 20,
    SHARD_ENTRIES = 256,
    HEADER_BYTES = 2 * DIGEST_BYTES,
    NAME_LENGTH = 2 * DIGEST_BYTES,
};

static const char suffix[] = ".halide_c";

static bool is_set(const char *variable) {
    return variable && *variable;
}

void read_cache_setting(CacheSetting *setting) {
    const char *named = getenv("HALIDE_C_CACHE");
    const char *caches = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    const char *root = is_set(named) ? named : is_set(caches) ? caches : home;
    const char *rest = is_set(named) ? "" : is_set(caches) ? "/halide_c" : "/.cache/halide_c";
    setting->is_off = is_set(named) && strcmp(named, "off") == 0;
    if (setting->is_off || !is_set(root) ||
        snprintf(setting->folder, CACHE_PATH_SIZE, "%s%s", root, rest) >= CACHE_PATH_SIZE)
        setting->folder[0] = '\0';
}

static const char *shard_path(const CacheSetting *cache, const uint8_t *key) {
    return arena_print(scratch_arena(), "%s/%x", cache->folder, (unsigned)key[0] >> 4);
}

static const char *entry_path(const CacheSetting *cache, const uint8_t *key) {
    Text path = {.arena = scratch_arena()};
    text_print(&path, "%s/", shard_path(cache, key));
    for (int i = 0; i < DIGEST_BYTES; i++)
        text_print(&path, "%02x", key[i]);
    text_print(&path, "%s", suffix);
    return text_string(&path);
}

static bool is_intact(const char *bytes, size_t length, const uint8_t *key) {
    uint8_t checksum[DIGEST_BYTES];
    digest(bytes + DIGEST_BYTES, length - DIGEST_BYTES, checksum);
    return memcmp(bytes, checksum, DIGEST_BYTES) == 0 &&
           memcmp(bytes + DIGEST_BYTES, key, DIGEST_BYTES) == 0;
}

Text read_cache_entry(Arena *arena, const CacheSetting *cache, const uint8_t *key) {
    Text object = {.arena = arena};
    if (!cache->folder[0]) return object;
    size_t length = 0;
    char *bytes = hlc_read_private_file(entry_path(cache, key), SHARD_BYTES, &length);
    if (!bytes) return object;
    defer(free, bytes);
    if (length > HEADER_BYTES && is_intact(bytes, length, key))
        text_append(&object, bytes + HEADER_BYTES, length - HEADER_BYTES);
    return object;
}

// An entry, or a draft of one that was abandoned. Other files are not ours to remove.
static bool is_ours(const char *name) {
    return strspn(name, "0123456789abcdef") == NAME_LENGTH &&
           strncmp(name + NAME_LENGTH, suffix, strlen(suffix)) == 0;
}

void write_cache_entry(const CacheSetting *cache, const uint8_t *key, Text object) {
    size_t length = HEADER_BYTES + object.length;
    if (!cache->folder[0] || length > SHARD_BYTES) return;
    uint8_t *bytes = arena_allocate(scratch_arena(), length);
    memcpy(bytes + DIGEST_BYTES, key, DIGEST_BYTES);
    memcpy(bytes + HEADER_BYTES, object.bytes, object.length);
    digest(bytes + DIGEST_BYTES, length - DIGEST_BYTES, bytes);
    hlc_write_private_file(entry_path(cache, key), bytes, length);
    hlc_trim_folder(shard_path(cache, key), is_ours, SHARD_ENTRIES, SHARD_BYTES);
}
