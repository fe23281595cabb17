// Files that are private to the user, for a cache. Nothing here reports a failure.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// The contents, which the caller frees, and marks the file as just used. NULL unless it is a plain
// file of at most `most_bytes`, which this user owns and no other may write.
void *hlc_read_private_file(const char *path, size_t most_bytes, size_t *length);

// Makes any folders that are missing. No reader sees the file half written: it is first written
// under a name that begins with `path`, and then renamed.
void hlc_write_private_file(const char *path, const void *bytes, size_t length);

// Of the files whose names `counts` accepts, removes the least recently used until both limits
// hold.
void hlc_trim_folder(const char *path, bool (*counts)(const char *name), int most_files,
                     size_t most_bytes);
