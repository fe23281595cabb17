// A stand-in for libcuda.so.1, for machines with no GPU. It interprets PTX, and is stricter than a
// device: it checks every access, and runs a stream's work only once something waits for it.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "device/cuda/api.h"

// An address is a space, a block's number and an offset, so the host cannot use one by mistake.
enum { GLOBAL = 0x10, SHARED = 0x20, LOCAL = 0x30, SPACE_SHIFT = 56, BLOCK_SHIFT = 36 };

typedef struct Operand {
    int slot; // A register, or -1.
    uint64_t constant;
    bool is_negated;
} Operand;

typedef struct Kind {
    char code; // b, u, s, f, or p for a predicate.
    int bits;
} Kind;

enum { MOST_OPERANDS = 12, MOST_PARAMETERS = 1024 };

typedef struct Instruction Instruction;
typedef struct Thread Thread;
typedef void Action(Thread *thread, const Instruction *instruction);

struct Instruction {
    char name[48]; // With its modifiers, and a dot at the end.
    Action *action;
    Kind kind, source;                      // Its first type and its last.
    Operand guard, operands[MOST_OPERANDS]; // Lists in braces are flattened.
    int count, results;                     // The first so many are written.
};

// A label, a parameter and an id are registers too, which `start` fills in.
typedef struct Function {
    char name[64];
    const struct Function *first; // Of its module.
    Instruction *instructions;
    int instruction_count;
    char (*names)[48];
    uint64_t *start;
    int slot_count;
    int parameter_bytes[MOST_PARAMETERS],
        parameter_count; // They have the first slots, after any result.
    bool has_result;
    size_t local_bytes;
    unsigned most_threads;
    int shared_limit;
} Function;

typedef struct Module {
    Function functions[512];
    int count;
} Module;

typedef struct Array {
    CudaArrayShape shape;
    int bytes; // Of a channel.
    char *texels;
} Array;

typedef struct Texture {
    const Array *array;
    CudaTexture settings;
} Texture;

typedef struct Launch {
    const Function *function;
    unsigned groups[3], threads[3], shared_bytes;
    uint64_t arguments[MOST_PARAMETERS];
} Launch;

// driver.c

// Ends the process, for what a device would do silently or not at all.
_Noreturn void violation(const char *format, ...) __attribute__((format(printf, 1, 2)));
char *global_memory(uint64_t address, size_t bytes);

// parser.c

Module *parse_module(const char *text);
void free_module(Module *module);
int find_slot(const Function *function, const char *name); // Or -1.

// interpreter.c

Action *find_action(const char *name);
void run_launch(const Launch *launch);

// textures.c

// Gives each channel's bits.
void read_texture(const Texture *texture, const float *coordinates, uint32_t *channels);
