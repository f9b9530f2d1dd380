/* Small definitions that every floor uses. */
#ifndef CORE_BASE_COMMON_H
#define CORE_BASE_COMMON_H

#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index, first_index)                                                     \
    __attribute__((format(printf, format_index, first_index)))
#define MUST_USE __attribute__((warn_unused_result))

/* For a hot loop: it is compiled a second time, with all that it calls in its own file, for
 * processors with AVX2, BMI2 and popcnt, and the loader picks one. ThreadSanitizer cannot run code
 * that early, and Clang does not know the level by this name. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define CLONED_FOR_NEWER_PROCESSORS                                                                \
    __attribute__((flatten, target_clones("arch=x86-64-v3", "default")))
#else
#define CLONED_FOR_NEWER_PROCESSORS
#endif

/* The printf conversion for an address of the dumped process. */
#define ADDRESS_FORMAT "0x%" PRIx64

static inline uint64_t smaller(uint64_t left, uint64_t right) {
    return left < right ? left : right;
}

static inline uint64_t larger(uint64_t left, uint64_t right) {
    return left > right ? left : right;
}

/* `alignment` is a power of two. */
static inline uint64_t align_up(uint64_t value, uint64_t alignment) {
    return (value + alignment - 1) & ~(alignment - 1);
}

/* Negative, zero or positive, as qsort wants it. */
static inline int compare_unsigned(uint64_t left, uint64_t right) {
    return (left > right) - (left < right);
}

/* Reads the low `bytes` bytes (1 to 8) of `bits` as a two's complement number. */
static inline int64_t sign_extend(uint64_t bits, size_t bytes) {
    const size_t unused_bits = 64 - 8 * bytes;
    return (int64_t)(bits << unused_bits) >> unused_bits;
}

#endif
