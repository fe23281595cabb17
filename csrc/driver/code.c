// Code is looked for in the table, then on disk, and only then compiled. It is counted, so that it
// outlives its place in the table for as long as a variant uses it.
#include "driver/code.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/stack.h"
#include "cpu/cpu.h"
#include "driver/driver.h"
#include "os/threads.h"

enum { TABLE_SIZE = 256, GATE_COUNT = 256 };

struct Code {
    uint8_t key[DIGEST_BYTES];
    CpuCode *loaded;
    HlcTask entry;
    _Atomic int references;
};

// Most recently used first. Nothing else is locked, and nothing is freed, while its mutex is held.
static Code *table[TABLE_SIZE];
static pthread_mutex_t table_mutex = PTHREAD_MUTEX_INITIALIZER;

// Whoever makes code holds the gate that its key begins with. Gates guard no data, so the child of
// a fork simply opens them.
static pthread_mutex_t gates[GATE_COUNT];

static _Atomic uint64_t compilations;

uint64_t count_compilations(void) {
    return compilations;
}

void note_compilation(void) {
    compilations++;
}

HlcTask code_entry(const Code *code) {
    return code->entry;
}

void release_code(Code *code) {
    if (!code || --code->references > 0) return;
    cpu_unload(code->loaded);
    free(code);
}

static void lock_table(void) {
    pthread_mutex_lock(&table_mutex);
}

static void unlock_table(void) {
    pthread_mutex_unlock(&table_mutex);
}

static void open_gates(void) {
    for (int i = 0; i < GATE_COUNT; i++)
        pthread_mutex_init(&gates[i], NULL);
}

static void initialize(void) {
    open_gates();
    pthread_atfork(lock_table, unlock_table, unlock_table);
    pthread_atfork(NULL, NULL, open_gates);
}

// Returns the entry at `position`, whose place it takes.
static Code *move_to_front(Code *code, int position) {
    Code *displaced = table[position];
    for (int i = position; i > 0; i--)
        table[i] = table[i - 1];
    table[0] = code;
    code->references++;
    return displaced;
}

static Code *find_in_table(const uint8_t *key) {
    Code *found = NULL;
    lock_table();
    for (int i = 0; !found && i < TABLE_SIZE && table[i]; i++)
        if (memcmp(table[i]->key, key, DIGEST_BYTES) == 0) found = move_to_front(table[i], i);
    unlock_table();
    return found;
}

static void add_to_table(Code *code) {
    lock_table();
    Code *evicted = move_to_front(code, TABLE_SIZE - 1);
    unlock_table();
    release_code(evicted);
}

void make_code_key(const CodeRequest *request, uint8_t *key) {
    const LowerOptions *options = request->options;
    size_t parameter_count = (size_t)request->snapshot->parameters.count;
    Target target = *options->target;
    target_set(&target, FEATURE_JIT, false);
    Text text = {.arena = scratch_arena()};
    text_print(&text, "%s, LLVM %s, cautions %u, until %s;", build_id, llvm_version(),
               options->cautions, options->last_pass ? options->last_pass : "the end");
    text_append(&text, &target, sizeof target);
    text_append(&text, request->snapshot->key, sizeof request->snapshot->key);
    text_append(&text, options->shapes, sizeof *options->shapes * parameter_count);
    text_append(&text, options->samplers, parameter_count);
    digest(text.bytes, text.length, key);
}

static Code *load(const uint8_t *key, Text object) {
    CpuCode *loaded = cpu_load(object.bytes, object.length);
    Code *code = malloc(sizeof *code);
    if (!code) {
        cpu_unload(loaded);
        fail(ERROR_MEMORY, "Ran out of memory while loading compiled code.");
    }
    *code = (Code){.loaded = loaded, .entry = cpu_entry(loaded), .references = 1};
    memcpy(code->key, key, DIGEST_BYTES);
    return code;
}

static Code *find_or_compile(const CodeRequest *request, const uint8_t *key) {
    Code *code = request->cache->is_off ? NULL : find_in_table(key);
    if (code) return code;
    Text object = read_cache_entry(scratch_arena(), request->cache, key);
    if (object.length == 0) {
        note_compilation();
        object =
            cpu_compile(scratch_arena(), request->program, request->options->target, OUTPUT_OBJECT);
        write_cache_entry(request->cache, key, object);
    }
    code = load(key, object);
    if (!request->cache->is_off) add_to_table(code);
    return code;
}

static void leave_gate(void *gate) {
    pthread_mutex_unlock(gate);
}

void obtain_code(const CodeRequest *request, Code *_Atomic *slot) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialize);
    uint8_t key[DIGEST_BYTES];
    make_code_key(request, key);
    pthread_mutex_t *gate = &gates[key[0] % GATE_COUNT];
    while (!hlc_lock_within(gate, POLL_NANOSECONDS))
        take_step();
    defer(leave_gate, gate);
    if (!*slot) *slot = find_or_compile(request, key);
}
