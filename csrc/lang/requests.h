// The directives that fill in a Func's Requests. What they need of the rest of its schedule is
// checked when lowering.
#pragma once

#include "lang/term.h"

// Any of TRACES_LOADS, TRACES_STORES and TRACES_REALIZATIONS.
void func_trace(Func *func, unsigned events);
void image_trace_loads(Parameter *image);
void func_add_trace_tag(Func *func, const char *tag);
void func_debug_to_file(Func *func, const char *path);
// `eviction_key` may be NULL.
void func_memoize(Func *func, Term *eviction_key);
void func_async(Func *func);
void func_ring_buffer(Func *func, Term *size);

// The rest is for this folder.

// For a clone, which holds its original.
void copy_requests(Func *clone, const Func *original);
