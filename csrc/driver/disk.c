// An entry is a checksum, then the key, then the object. It is written under another name and then
// renamed, so no reader sees half of one. Entries are code, so only the user's own are trusted.
//
// The first digit of a key picks one of 16 shelves, each a folder with a bound of its own, so that
// trimming after a write looks at few files. The least recently used go first.
#include "driver/disk.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/vector.h"

enum {
    SHELF_BYTES = 16 << 20,
    SHELF_ENTRIES = 256,
    HEADER_BYTES = 2 * DIGEST_BYTES,
    NAME_LENGTH = 2 * DIGEST_BYTES,
};

static const char suffix[] = ".halide_c";

typedef struct Entry {
    const char *name;
    off_t bytes;
    struct timespec used;
} Entry;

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

static const char *shelf_path(const CacheSetting *cache, const uint8_t *key) {
    return arena_print(scratch_arena(), "%s/%x", cache->folder, (unsigned)key[0] >> 4);
}

static const char *entry_path(const CacheSetting *cache, const uint8_t *key) {
    Text path = {.arena = scratch_arena()};
    text_print(&path, "%s/", shelf_path(cache, key));
    for (int i = 0; i < DIGEST_BYTES; i++)
        text_print(&path, "%02x", key[i]);
    text_print(&path, "%s", suffix);
    return text_string(&path);
}

static void close_file(void *descriptor) {
    close(*(int *)descriptor);
}

static bool is_trusted(const struct stat *status) {
    return S_ISREG(status->st_mode) && status->st_uid == geteuid() &&
           !(status->st_mode & (S_IWGRP | S_IWOTH));
}

static bool is_intact(const char *bytes, size_t length, const uint8_t *key) {
    uint8_t checksum[DIGEST_BYTES];
    digest(bytes + DIGEST_BYTES, length - DIGEST_BYTES, checksum);
    return memcmp(bytes, checksum, DIGEST_BYTES) == 0 &&
           memcmp(bytes + DIGEST_BYTES, key, DIGEST_BYTES) == 0;
}

Text read_cache_entry(Arena *arena, const CacheSetting *cache, const uint8_t *key) {
    Text absent = {.arena = arena};
    if (!cache->folder[0]) return absent;
    int *file = NEW(scratch_arena(), int);
    *file = open(entry_path(cache, key), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (*file < 0) return absent;
    defer(close_file, file);
    struct stat status;
    if (fstat(*file, &status) != 0 || !is_trusted(&status)) return absent;
    if (status.st_size <= HEADER_BYTES || status.st_size > SHELF_BYTES) return absent;
    size_t length = (size_t)status.st_size;
    char *bytes = arena_allocate(arena, length);
    if (read(*file, bytes, length) != status.st_size || !is_intact(bytes, length, key))
        return absent;
    futimens(*file, NULL);
    return (Text){arena, bytes + HEADER_BYTES, length - HEADER_BYTES, length - HEADER_BYTES};
}

static void make_folders(const char *path) {
    char *prefix = arena_string(scratch_arena(), path);
    for (char *slash = strchr(prefix + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(prefix, S_IRWXU);
        *slash = '/';
    }
    mkdir(path, S_IRWXU);
}

static int compare_newest_first(const void *first, const void *second) {
    struct timespec a = ((const Entry *)first)->used, b = ((const Entry *)second)->used;
    if (a.tv_sec != b.tv_sec) return a.tv_sec > b.tv_sec ? -1 : 1;
    return (a.tv_nsec < b.tv_nsec) - (a.tv_nsec > b.tv_nsec);
}

static void close_folder(void *folder) {
    closedir(folder);
}

// An entry, or a draft of one that was abandoned. Other files are not ours to remove.
static bool is_ours(const char *name) {
    return strspn(name, "0123456789abcdef") == NAME_LENGTH &&
           strncmp(name + NAME_LENGTH, suffix, strlen(suffix)) == 0;
}

static void trim_shelf(const char *path) {
    DIR *shelf = opendir(path);
    if (!shelf) return;
    defer(close_folder, shelf);
    Arena *arena = scratch_arena();
    VECTOR(Entry) entries = {0};
    struct stat status;
    for (struct dirent *file = readdir(shelf); file; file = readdir(shelf))
        if (is_ours(file->d_name) &&
            fstatat(dirfd(shelf), file->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            PUSH(arena, entries,
                 (Entry){arena_string(arena, file->d_name), status.st_size, status.st_mtim});
    if (entries.count == 0) return;
    qsort(entries.items, (size_t)entries.count, sizeof(Entry), compare_newest_first);
    off_t total = 0;
    for (int i = 0; i < entries.count; i++) {
        total += entries.items[i].bytes;
        if (i >= SHELF_ENTRIES || total > SHELF_BYTES)
            unlinkat(dirfd(shelf), entries.items[i].name, 0);
    }
}

void write_cache_entry(const CacheSetting *cache, const uint8_t *key, Text object) {
    size_t length = HEADER_BYTES + object.length;
    if (!cache->folder[0] || length > SHELF_BYTES) return;
    uint8_t *bytes = arena_allocate(scratch_arena(), length);
    memcpy(bytes + DIGEST_BYTES, key, DIGEST_BYTES);
    memcpy(bytes + HEADER_BYTES, object.bytes, object.length);
    digest(bytes + DIGEST_BYTES, length - DIGEST_BYTES, bytes);

    const char *shelf = shelf_path(cache, key), *path = entry_path(cache, key);
    char *draft = arena_string(scratch_arena(), arena_print(scratch_arena(), "%s.XXXXXX", path));
    make_folders(shelf);
    int file = mkstemp(draft);
    if (file < 0) return;
    bool is_written = write(file, bytes, length) == (ssize_t)length;
    if (close(file) != 0 || !is_written || rename(draft, path) != 0) unlink(draft);
    trim_shelf(shelf);
}
