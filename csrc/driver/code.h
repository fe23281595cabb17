// Machine code, and the caches that spare LLVM: a table in memory that every pipeline shares, and
// a folder that every process does. Code holds no names, so one copy serves all equal pipelines.
#pragma once

#include <stdatomic.h>

#include "driver/disk.h"
#include "lower/lower.h"
#include "runtime/runtime.h"
#include "llvm/llvm.h"

typedef struct Code Code;

// What `options` made of `snapshot`, and where its code may be found.
typedef struct CodeRequest {
    const Snapshot *snapshot;
    const LowerOptions *options;
    const Program *program;
    const CacheSetting *cache;
} CodeRequest;

// Stores a reference in `slot`, unless there is one. Of the threads that want the same code at
// once, one makes it and the rest wait. Call it on the large stack.
void obtain_code(const CodeRequest *request, Code *_Atomic *slot);

// All that the code depends on, as a digest.
void make_code_key(const CodeRequest *request, uint8_t *key);
// For `count_compilations`.
void note_compilation(void);

HlcTask code_entry(const Code *code);
// Accepts NULL.
void release_code(Code *code);

// Tells this build of halide_c from every other.
extern const char *const build_id;
