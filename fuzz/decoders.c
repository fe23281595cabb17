// libFuzzer's entry to the two readers of untrusted bytes. DECODER is "pipeline" or "target".
// Whatever is accepted must also be fit for use: a pipeline is lowered, and a target is printed.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "lower/lower.h"

typedef struct Input {
    const uint8_t *bytes;
    size_t size;
    Snapshot *snapshot;
} Input;

static void read_target(void *data) {
    const Input *input = data;
    Text text = {.arena = scratch_arena()};
    text_append(&text, input->bytes, input->size);
    Target target = parse_target(text_string(&text));
    if (target.os == OS_UNKNOWN || target.arch == ARCH_UNKNOWN || target.bits == 0) return;
    Target again = parse_target(target_string(scratch_arena(), &target));
    ENSURE(same_target(&target, &again));
}

static void read_pipeline(void *data) {
    Input *input = data;
    input->snapshot = snapshot_decode(input->bytes, input->size);
}

static void lower_pipeline(void *data) {
    const Snapshot *snapshot = data;
    Target target = parse_target("x86-64-linux-avx2-opencl");
    uint8_t *samplers = NEW_ARRAY(scratch_arena(), uint8_t, snapshot->parameters.count);
    lower(scratch_arena(), snapshot, &(LowerOptions){&target, .samplers = samplers});
}

// NOLINTNEXTLINE(misc-use-internal-linkage, readability-identifier-naming): libFuzzer calls it.
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    const char *decoder = getenv("DECODER");
    bool is_target = decoder && strcmp(decoder, "target") == 0;
    Input input = {bytes, size, NULL};
    Error error;
    attempt(is_target ? read_target : read_pipeline, &input, &error);
    if (input.snapshot) attempt(lower_pipeline, input.snapshot, &error);
    snapshot_free(input.snapshot);
    if (error.kind != ERROR_INTERNAL) return 0;
    (void)fprintf(stderr, "%s\n", error.message);
    abort();
}
