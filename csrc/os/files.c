// A file's time of modification stands for its last use, since times of access are often not kept.
#include "os/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_private(const struct stat *status) {
    return S_ISREG(status->st_mode) && status->st_uid == geteuid() &&
           !(status->st_mode & (S_IWGRP | S_IWOTH));
}

void *hlc_read_private_file(const char *path, size_t most_bytes, size_t *length) {
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (file < 0) return NULL;
    struct stat status;
    void *bytes = NULL;
    if (fstat(file, &status) == 0 && is_private(&status) && (size_t)status.st_size <= most_bytes) {
        *length = (size_t)status.st_size;
        bytes = malloc(*length);
    }
    if (bytes && read(file, bytes, *length) != status.st_size) {
        free(bytes);
        bytes = NULL;
    }
    if (bytes) futimens(file, NULL);
    close(file);
    return bytes;
}

void hlc_write_private_file(const char *path, const void *bytes, size_t length) {
    char draft[PATH_MAX];
    if (snprintf(draft, sizeof draft, "%s.XXXXXX", path) >= (int)sizeof draft) return;
    for (char *slash = strchr(draft + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(draft, S_IRWXU);
        *slash = '/';
    }
    int file = mkstemp(draft);
    if (file < 0) return;
    bool is_written = write(file, bytes, length) == (ssize_t)length;
    if (close(file) != 0 || !is_written || rename(draft, path) != 0) unlink(draft);
}

typedef struct Listed {
    char name[NAME_MAX + 1];
    struct stat status;
} Listed;

static int newest_first(const void *first, const void *second) {
    struct timespec a = ((const Listed *)first)->status.st_mtim;
    struct timespec b = ((const Listed *)second)->status.st_mtim;
    if (a.tv_sec != b.tv_sec) return a.tv_sec > b.tv_sec ? -1 : 1;
    return (a.tv_nsec < b.tv_nsec) - (a.tv_nsec > b.tv_nsec);
}

void hlc_trim_folder(const char *path, bool (*counts)(const char *name), int most_files,
                     size_t most_bytes) {
    DIR *folder = opendir(path);
    if (!folder) return;
    Listed *files = NULL;
    int count = 0;
    for (struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
        if (!counts(entry->d_name)) continue;
        Listed *longer = realloc(files, (size_t)(count + 1) * sizeof *files);
        if (!longer) break;
        files = longer;
        (void)snprintf(files[count].name, sizeof files->name, "%s", entry->d_name);
        if (!fstatat(dirfd(folder), entry->d_name, &files[count].status, AT_SYMLINK_NOFOLLOW))
            count++;
    }
    if (count) qsort(files, (size_t)count, sizeof *files, newest_first);
    size_t total = 0;
    for (int i = 0; i < count; i++) {
        total += (size_t)files[i].status.st_size;
        if (i >= most_files || total > most_bytes) unlinkat(dirfd(folder), files[i].name, 0);
    }
    free(files);
    closedir(folder);
}
