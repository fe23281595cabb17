// Where buffers lie in memory. Compiled code takes it that an output shares no element with
// anything, so every call asks.
#include "driver/driver.h"

// Bytes from `first` up to, and not including, `end`. They are equal for an empty buffer.
typedef struct Span {
    uintptr_t first, end;
} Span;

static uint64_t magnitude(int64_t stride) {
    return stride < 0 ? -(uint64_t)stride : (uint64_t)stride;
}

// With a period other than 0, it leaves out the dimensions that step by multiples of that.
static Span span_of(const HlcBuffer *buffer, uint64_t period) {
    uintptr_t bytes = (buffer->type_bits + 7U) / 8;
    Span span = {(uintptr_t)buffer->host, (uintptr_t)buffer->host + bytes};
    for (int d = 0; d < buffer->rank; d++) {
        HlcDimension dimension = buffer->dimensions[d];
        if (dimension.extent == 0) return (Span){0, 0};
        if (period && magnitude(dimension.stride) * bytes % period == 0) continue;
        uintptr_t reach = (uintptr_t)(dimension.extent - 1) * magnitude(dimension.stride) * bytes;
        if (dimension.stride < 0)
            span.first -= reach;
        else
            span.end += reach;
    }
    return span;
}

// Two parts of one array, such as the real and the imaginary, may keep to their own stretches of
// every `period` bytes.
static bool take_turns(const HlcBuffer *a, const HlcBuffer *b, uint64_t period) {
    Span first = span_of(a, period), second = span_of(b, period);
    uint64_t gap = (second.first % period + period - first.first % period) % period;
    return first.end - first.first <= gap && gap + (second.end - second.first) <= period;
}

bool may_overlap(const HlcBuffer *a, const HlcBuffer *b) {
    Span first = span_of(a, 0), second = span_of(b, 0);
    if (first.first >= second.end || second.first >= first.end) return false;
    for (int d = 0; d < a->rank; d++) {
        uint64_t period = magnitude(a->dimensions[d].stride) * ((a->type_bits + 7U) / 8);
        if (period && take_turns(a, b, period)) return false;
    }
    return true;
}

// Elements are distinct if each stride steps over all that the smaller strides can reach. Whatever
// slicing and transposing make of a dense array passes.
bool may_overlap_itself(const HlcBuffer *buffer) {
    bool is_tangled = false;
    for (int d = 0; d < buffer->rank; d++) {
        if (buffer->dimensions[d].extent == 0) return false;
        if (buffer->dimensions[d].extent == 1) continue;
        uint64_t step = magnitude(buffer->dimensions[d].stride), reach = 0;
        for (int other = 0; other < buffer->rank; other++) {
            uint64_t stride = magnitude(buffer->dimensions[other].stride);
            if (other != d && stride <= step)
                reach += stride * (uint64_t)(buffer->dimensions[other].extent - 1);
        }
        is_tangled |= step <= reach;
    }
    return is_tangled;
}
