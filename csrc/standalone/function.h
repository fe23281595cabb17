// How a function that was compiled ahead of time describes itself to the runtime.
//
// An exported function only gathers its arguments' addresses, and passes them here with a table.
// aot/tables.c fills in the tables.
//
// A call's values go in a *frame* of words: one for each scalar, and for each buffer its address
// and then a min, an extent and a stride for each dimension, and last what extern stages ask for. A
// variant's *prologue* is a task whose closure is the frame's address. It makes the entry checks,
// and leaves its results after the values: the body's closure, or for a bounds query a shape for
// each buffer.
#pragma once

#include "runtime/runtime.h"
#include "standalone/abi.h"

// The code of a message that is not an error.
enum { HLC_PRINT, HLC_TRY_NEXT_VARIANT };

typedef struct HlcMessage {
    int64_t code;
    // A hole is % and a letter: i, u, b or p for a signed integer, an unsigned one, a bool or an
    // address, and h, B, f or d for a float16, a bfloat16, a float32 or a float64.
    const char *format;
} HlcMessage;

typedef struct HlcOffload {
    HlcTask host_part;
    const struct HlcModule *module;
    const char *source;
} HlcOffload;

typedef struct HlcVariant {
    HlcTask prologue, body;
    const HlcMessage *messages;
    const HlcOffload *offload; // NULL, or else the body is the task below.
} HlcVariant;

int32_t hlc_run_on_opencl(HlcRun *run, const uint64_t *closure, int64_t first, int64_t last);

typedef struct HlcFormal {
    const char *name;
    int64_t position;          // Among the arguments, unless it is...
    halide_buffer_t *embedded; // ...a constant image.
    int64_t kind, type_code, type_bits, rank, alignment;
} HlcFormal;

// An argument or an output of an extern stage. A scalar has rank -1.
typedef struct HlcExternOperand {
    int64_t type_code, type_bits, rank, is_asked_about;
} HlcExternOperand;

typedef struct HlcExtern {
    const char *name;
    int32_t (*call)(const uint64_t *slots); // A scalar's bits, or a halide_buffer_t's address.
    int64_t operand_count;
    const HlcExternOperand *operands;
} HlcExtern;

typedef struct HlcFunction {
    int64_t has_user_context; // As its first argument.
    int64_t parameter_count, value_words, frame_words;
    const HlcFormal *parameters;
    const HlcVariant *variants;      // Fastest first. The last passes no call on.
    const HlcVariant *query;         // NULL if bounds queries are left out.
    const HlcExtern *const *externs; // By a Func's number.
} HlcFunction;

// `arguments` point to scalars and to halide_buffer_ts. Returns a halide_error_code_t.
int32_t hlc_call_function(const HlcFunction *function, void **arguments);

// One target's version of a function.
typedef struct HlcVersion {
    uint64_t instruction_sets; // As in os/processor.h.
    int32_t (*call)(void **arguments);
} HlcVersion;

// Calls the first that this processor can run. The last needs no instruction set.
int32_t hlc_call_version(const HlcVersion *versions, void **arguments);

enum { HLC_MESSAGE_BYTES = 4096 };

// Fills in the holes. A long message is cut short.
void hlc_format_message(char text[HLC_MESSAGE_BYTES], const HlcMessage *message,
                        const uint64_t *holes);
