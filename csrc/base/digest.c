#include "base/digest.h"

#include <stdbool.h>
#include <string.h>

// Words are copied to and from bytes as they are, because every machine we run on is little-endian.
enum { BLOCK_BYTES = 128, ROUNDS = 12 };

static const uint64_t initial[8] = {
    0x6A09E667F3BCC908, 0xBB67AE8584CAA73B, 0x3C6EF372FE94F82B, 0xA54FF53A5F1D36F1,
    0x510E527FADE682D1, 0x9B05688C2B3E6C1F, 0x1F83D9ABFB41BD6B, 0x5BE0CD19137E2179,
};

static const uint8_t word_orders[10][16] = {
    {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
    {14, 10, 4, 8, 9, 15, 13, 6, 1, 12, 0, 2, 11, 7, 5, 3},
    {11, 8, 12, 0, 5, 2, 15, 13, 10, 14, 3, 6, 7, 1, 9, 4},
    {7, 9, 3, 1, 13, 12, 11, 14, 2, 6, 5, 10, 4, 0, 15, 8},
    {9, 0, 5, 7, 2, 4, 10, 15, 14, 1, 11, 12, 6, 8, 3, 13},
    {2, 12, 6, 10, 0, 11, 8, 3, 4, 13, 7, 5, 15, 14, 1, 9},
    {12, 5, 1, 15, 14, 13, 4, 10, 0, 7, 6, 3, 9, 2, 8, 11},
    {13, 11, 7, 14, 12, 1, 3, 9, 5, 0, 15, 4, 8, 6, 2, 10},
    {6, 15, 14, 9, 11, 3, 0, 8, 12, 2, 13, 7, 1, 4, 10, 5},
    {10, 2, 8, 4, 7, 6, 1, 5, 15, 11, 9, 14, 3, 12, 13, 0},
};

// The columns of a 4 by 4 matrix, then its diagonals.
static const uint8_t quartets[8][4] = {
    {0, 4, 8, 12},  {1, 5, 9, 13},  {2, 6, 10, 14}, {3, 7, 11, 15},
    {0, 5, 10, 15}, {1, 6, 11, 12}, {2, 7, 8, 13},  {3, 4, 9, 14},
};

static uint64_t rotate_right(uint64_t word, int count) {
    return word >> count | word << (64 - count);
}

static void mix(uint64_t *work, const uint8_t *at, uint64_t word, int first, int second) {
    work[at[0]] += work[at[1]] + word;
    work[at[3]] = rotate_right(work[at[3]] ^ work[at[0]], first);
    work[at[2]] += work[at[3]];
    work[at[1]] = rotate_right(work[at[1]] ^ work[at[2]], second);
}

static void compress(uint64_t *state, const uint64_t *block, uint64_t bytes_so_far, bool is_last) {
    uint64_t work[16];
    memcpy(work, state, sizeof initial);
    memcpy(work + 8, initial, sizeof initial);
    work[12] ^= bytes_so_far;
    if (is_last) work[14] = ~work[14];
    for (int round = 0; round < ROUNDS; round++) {
        const uint8_t *order = word_orders[round % 10];
#pragma GCC unroll 8
        for (size_t i = 0; i < 8; i++) {
            mix(work, quartets[i], block[order[2 * i]], 32, 24);
            mix(work, quartets[i], block[order[2 * i + 1]], 16, 63);
        }
    }
    for (int i = 0; i < 8; i++)
        state[i] ^= work[i] ^ work[i + 8];
}

void digest(const void *bytes, size_t length, uint8_t result[DIGEST_BYTES]) {
    uint64_t state[8];
    memcpy(state, initial, sizeof state);
    state[0] ^= 0x01010000 | DIGEST_BYTES;
    size_t done = 0;
    do {
        uint64_t block[BLOCK_BYTES / 8] = {0};
        size_t count = length - done < BLOCK_BYTES ? length - done : BLOCK_BYTES;
        if (count) memcpy(block, (const char *)bytes + done, count);
        done += count;
        compress(state, block, done, done == length);
    } while (done < length);
    memcpy(result, state, DIGEST_BYTES);
}
