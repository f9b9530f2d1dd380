/* Bits in an array of 64-bit words, lowest bit first. */
#ifndef CORE_BASE_BITMAP_H
#define CORE_BASE_BITMAP_H

#include "core/base/common.h"

static inline uint64_t bitmap_words(uint64_t bits) {
    return (bits + 63) / 64;
}

static inline bool bitmap_test(const uint64_t *bitmap, uint64_t bit) {
    return (bitmap[bit / 64] >> (bit % 64)) & 1;
}

static inline void bitmap_set(uint64_t *bitmap, uint64_t bit) {
    bitmap[bit / 64] |= UINT64_C(1) << (bit % 64);
}

static inline void bitmap_clear(uint64_t *bitmap, uint64_t bit) {
    bitmap[bit / 64] &= ~(UINT64_C(1) << (bit % 64));
}

/* The first set bit from `bit` on, or `end` if there is none below that. */
static inline uint64_t bitmap_next(const uint64_t *bitmap, uint64_t bit, uint64_t end) {
    while (bit < end) {
        const uint64_t word = bitmap[bit / 64] >> (bit % 64);
        if (word != 0) {
            return smaller(bit + (uint64_t)__builtin_ctzll(word), end);
        }
        bit = (bit | 63) + 1;
    }
    return end;
}

/* For a bitmap that other threads are setting too. Returns whether this call set the bit. */
static inline bool bitmap_claim(uint64_t *bitmap, uint64_t bit) {
    const uint64_t mask = UINT64_C(1) << (bit % 64);
    return (__atomic_load_n(&bitmap[bit / 64], __ATOMIC_RELAXED) & mask) == 0 &&
           (__atomic_fetch_or(&bitmap[bit / 64], mask, __ATOMIC_RELAXED) & mask) == 0;
}

#endif
