// Before version 2.34, glibc has these functions in libdl.
#define _GNU_SOURCE
#include "os/libraries.h"

#include <dlfcn.h>
#include <stddef.h>

void *hlc_open_library(const char *name, const char **problem) {
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    *problem = library ? NULL : dlerror();
    return library;
}

void *hlc_find_symbol(void *library, const char *name) {
    return dlsym(library ? library : RTLD_DEFAULT, name);
}
