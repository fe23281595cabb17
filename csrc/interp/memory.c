// Each element has a byte of state beside it. The commonest state is zero, so that the pages of a
// large, sparsely used memory are never touched.
#include "interp/memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/map.h"
#include "base/text.h"
#include "ir/evaluate.h"

typedef enum State {
    STATE_BLANK, // Never written, in an allocation; between the elements, in an output.
    STATE_POISON,
    STATE_DEFINED,
} State;

Lane poison(Type type, uint64_t seed) {
    uint64_t noise = hash_mix(hash_mix(1, seed), 0);
    Bits choices[] = {type_min(type), type_max(type), wrap_bits(type, noise)};
    return (Lane){choices[(noise >> 40) % 3], true};
}

static void *zeroed(int64_t count, int bytes) {
    void *memory = calloc(count ? (size_t)count : 1, (size_t)bytes);
    if (!memory)
        fail(ERROR_MEMORY, "Out of memory while asking for %" PRId64 " elements of %d bytes.",
             count, bytes);
    return memory;
}

static int64_t element_count(const HlcBuffer *buffer) {
    uint64_t count = 1;
    for (int d = 0; d < buffer->rank; d++)
        count *= (uint64_t)buffer->dimensions[d].extent;
    return (int64_t)count;
}

// The offset of the element numbered `number`, counting with the first dimension fastest.
static int64_t offset_of(const HlcBuffer *buffer, int64_t number) {
    int64_t offset = 0;
    for (int d = 0; d < buffer->rank; d++) {
        offset += number % buffer->dimensions[d].extent * buffer->dimensions[d].stride;
        number /= buffer->dimensions[d].extent;
    }
    return offset;
}

static uint8_t *state_at(const Memory *memory, int64_t offset) {
    return &memory->states[offset - memory->first];
}

void memory_open(Memory *memory, MemoryRole role, Type element, const HlcBuffer *buffer) {
    *memory = (Memory){role, element, buffer->host, .buffer = buffer};
    for (int d = 0; d < buffer->rank; d++) {
        HlcDimension dimension = buffer->dimensions[d];
        if (dimension.extent == 0) {
            memory->first = 0;
            memory->last = -1;
            return;
        }
        *(dimension.stride < 0 ? &memory->first : &memory->last) +=
            (dimension.extent - 1) * dimension.stride;
    }
    if (role == MEMORY_INPUT) return;
    memory->states = zeroed(memory->last - memory->first + 1, 1);
    for (int64_t i = 0, count = element_count(buffer); i < count; i++)
        *state_at(memory, offset_of(buffer, i)) = STATE_POISON;
}

void memory_allocate(Memory *memory, Type element, int64_t count) {
    *memory = (Memory){MEMORY_ALLOCATED, element, .last = count - 1};
    memory->origin = zeroed(count, type_bytes(element));
    memory->states = zeroed(count, 1);
}

void memory_close(Memory *memory) {
    if (memory->role == MEMORY_ALLOCATED) free(memory->origin);
    free(memory->states);
    *memory = (Memory){0};
}

static const char *check_span(const Memory *memory, int64_t offset) {
    if (memory->role == MEMORY_DEAD) return "the memory is not allocated, or has been freed";
    if (offset >= memory->first && offset <= memory->last) return NULL;
    return arena_print(scratch_arena(), "it is out of bounds, which are %" PRId64 " to %" PRId64,
                       memory->first, memory->last);
}

const char *memory_load(const Memory *memory, Type type, int64_t offset, Lane *lane) {
    const char *fault = check_span(memory, offset);
    if (fault) return fault;
    State state = memory->states ? *state_at(memory, offset) : STATE_DEFINED;
    if (state == STATE_BLANK)
        *lane = poison(type, (uint64_t)offset);
    else
        *lane = (Lane){load_bits(type, memory->origin + offset * type_bytes(type)),
                       state == STATE_POISON};
    return NULL;
}

const char *memory_store(Memory *memory, Type type, int64_t offset, Lane lane) {
    const char *fault = check_span(memory, offset);
    if (fault) return fault;
    if (memory->role == MEMORY_INPUT) return "the memory is an input";
    uint8_t *state = state_at(memory, offset);
    if (memory->role == MEMORY_OUTPUT && *state == STATE_BLANK)
        return "it falls between the array's elements";
    *state = lane.is_poison ? STATE_POISON : STATE_DEFINED;
    store_bits(type, memory->origin + offset * type_bytes(type), lane.bits);
    return NULL;
}

void memory_define(Memory *memory) {
    for (int64_t offset = memory->first; offset <= memory->last; offset++)
        if (memory->role == MEMORY_ALLOCATED || *state_at(memory, offset) == STATE_POISON)
            *state_at(memory, offset) = STATE_DEFINED;
}

void memory_forget(Memory *memory) {
    memset(memory->states, STATE_BLANK, (size_t)(memory->last + 1));
}

bool memory_is_blank(const Memory *memory, int64_t offset) {
    State unwritten = memory->role == MEMORY_OUTPUT ? STATE_POISON : STATE_BLANK;
    return memory->states && offset >= memory->first && offset <= memory->last &&
           *state_at(memory, offset) == unwritten;
}

const char *memory_find_poison(const Memory *memory) {
    const HlcBuffer *buffer = memory->buffer;
    for (int64_t i = 0, count = element_count(buffer); i < count; i++) {
        if (*state_at(memory, offset_of(buffer, i)) == STATE_DEFINED) continue;
        Text text = {.arena = scratch_arena()};
        for (int d = 0; d < buffer->rank; d++) {
            HlcDimension dimension = buffer->dimensions[d];
            text_print(&text, "%s%" PRId64, d ? ", " : "", dimension.min + i % dimension.extent);
            i /= dimension.extent;
        }
        return text_string(&text);
    }
    return NULL;
}
