// Digests that can stand for their bytes in a cache: BLAKE2b, as in RFC 7693, at 256 bits.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { DIGEST_BYTES = 32 };

void digest(const void *bytes, size_t length, uint8_t result[DIGEST_BYTES]);
