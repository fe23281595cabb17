// Shared libraries, opened while the program runs.
#pragma once

// It stays open. If that fails, the result is NULL, and `*problem` says why.
void *hlc_open_library(const char *name, const char **problem);

// NULL if there is none. With no `library`, it looks among the process's global symbols.
void *hlc_find_symbol(void *library, const char *name);
