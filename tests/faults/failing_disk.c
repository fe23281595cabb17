// Loaded ahead of libc, it stops each write to a cache entry halfway: as a full disk does or, if
// DISK_FAULT is "kill", by killing the process.
#define _GNU_SOURCE
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t write(int file, const void *bytes, size_t count) { // NOLINT(readability-*)
    char link[64], path[PATH_MAX] = {0};
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (readlink(link, path, sizeof path - 1) < 0 || !strstr(path, ".halide_c"))
        return syscall(SYS_write, file, bytes, count);
    if (lseek(file, 0, SEEK_CUR) > 0) {
        errno = ENOSPC;
        return -1;
    }
    ssize_t written = syscall(SYS_write, file, bytes, count / 2);
    const char *fault = getenv("DISK_FAULT");
    if (fault && strcmp(fault, "kill") == 0) (void)raise(SIGKILL);
    return written;
}
