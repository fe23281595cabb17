// SHA-256, as FIPS 180-4 defines it.
#pragma once

#include <stddef.h>
#include <stdint.h>

void sha256(const uint8_t *bytes, size_t size, uint8_t digest[32]);
