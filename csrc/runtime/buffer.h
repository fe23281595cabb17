// A description of an array in memory. It owns nothing.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { MAX_DIMENSIONS = 16 };

typedef struct HlcDimension {
    int32_t min, extent;
    int64_t stride; // In elements; any sign.
} HlcDimension;

typedef struct HlcBuffer {
    void *host; // The element at the mins.
    uint8_t type_code, type_bits;
    bool is_on_device; // Then `host` is an address that only a CUDA device can use.
    int32_t rank;
    HlcDimension dimensions[MAX_DIMENSIONS];
} HlcBuffer;

// What a call gives for one of a pipeline's parameters.
typedef union HlcArgument {
    uint64_t scalar;
    const HlcBuffer *buffer;
} HlcArgument;
