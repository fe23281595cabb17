// Shared libraries, opened while the program runs.
#pragma once

#include <dlfcn.h>
#include <stddef.h>

// It stays open. If that fails, the result is NULL, and `*problem` says why.
static inline void *hlc_open_library(const char *name, const char **problem) {
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    *problem = library ? NULL : dlerror();
    return library;
}

// NULL if there is none. With no `library`, it looks among the process's global symbols.
static inline void *hlc_find_symbol(void *library, const char *name) {
    return dlsym(library ? library : RTLD_DEFAULT, name);
}
