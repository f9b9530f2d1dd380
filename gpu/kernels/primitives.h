/* All that kernels may use beyond plain C: each primitive for CUDA, and its twin for the host.
 *
 * A kernel is a function of one index or one edge, valid both as C and as CUDA. Calls of one launch
 * run side by side in any order, so whatever another may write is read with `peek`. Nothing orders
 * memory within a launch, or within a level. */
#ifndef GPU_KERNELS_PRIMITIVES_H
#define GPU_KERNELS_PRIMITIVES_H

#include "gpu/node_sets.h"

#ifdef __CUDACC__

#define KERNEL static __device__ __forceinline__

/* CUDA's 64-bit atomics take no uint64_t, which is an unsigned long. */
#define WIDE(pointer) reinterpret_cast<unsigned long long *>(pointer)

KERNEL uint32_t peek(const uint32_t *place) {
    return *(const volatile uint32_t *)place;
}

KERNEL uint64_t peek_wide(const uint64_t *place) {
    return *(const volatile uint64_t *)place;
}

KERNEL uint32_t peek_cached(const uint32_t *place) {
    return __ldca(place);
}

KERNEL void poke(uint32_t *place, uint32_t value) {
    *(volatile uint32_t *)place = value;
}

KERNEL void poke_wide(uint64_t *place, uint64_t value) {
    *(volatile uint64_t *)place = value;
}

KERNEL uint32_t swap(uint32_t *place, uint32_t value) {
    return atomicExch(place, value);
}

KERNEL uint32_t swap_if(uint32_t *place, uint32_t expected, uint32_t value) {
    return atomicCAS(place, expected, value);
}

KERNEL uint64_t fetch_or(uint64_t *place, uint64_t bits) {
    return atomicOr(WIDE(place), bits);
}

KERNEL uint64_t fetch_add(uint64_t *place, uint64_t amount) {
    return atomicAdd(WIDE(place), static_cast<unsigned long long>(amount));
}

KERNEL uint32_t fetch_min(uint32_t *place, uint32_t value) {
    return atomicMin(place, value);
}

KERNEL uint64_t fetch_min_wide(uint64_t *place, uint64_t value) {
    return atomicMin(WIDE(place), value);
}

/* The lanes of a warp that add to the same sum do so with one atomic operation. */
KERNEL void add_together(uint64_t *sums, uint32_t index, uint64_t amount) {
    const unsigned peers =
        __match_any_sync(__activemask(), reinterpret_cast<unsigned long long>(&sums[index]));
    unsigned long long total = 0;
    for (unsigned rest = peers; rest != 0; rest &= rest - 1) {
        total += __shfl_sync(peers, (unsigned long long)amount, __ffs(rest) - 1);
    }
    if (threadIdx.x % 32 == lowest_bit(peers)) {
        atomicAdd(WIDE(&sums[index]), total);
    }
}

#else

#define KERNEL static inline

KERNEL uint32_t peek(const uint32_t *place) {
    return __atomic_load_n(place, __ATOMIC_RELAXED);
}

KERNEL uint64_t peek_wide(const uint64_t *place) {
    return __atomic_load_n(place, __ATOMIC_RELAXED);
}

/* For a run of neighbours, where any value since the launch began will do. */
KERNEL uint32_t peek_cached(const uint32_t *place) {
    return peek(place);
}

KERNEL void poke(uint32_t *place, uint32_t value) {
    __atomic_store_n(place, value, __ATOMIC_RELAXED);
}

KERNEL void poke_wide(uint64_t *place, uint64_t value) {
    __atomic_store_n(place, value, __ATOMIC_RELAXED);
}

/* The swaps and the fetches return what was there before. */
KERNEL uint32_t swap(uint32_t *place, uint32_t value) {
    return __atomic_exchange_n(place, value, __ATOMIC_RELAXED);
}

KERNEL uint32_t swap_if(uint32_t *place, uint32_t expected, uint32_t value) {
    __atomic_compare_exchange_n(place, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return expected;
}

KERNEL uint64_t fetch_or(uint64_t *place, uint64_t bits) {
    return __atomic_fetch_or(place, bits, __ATOMIC_RELAXED);
}

KERNEL uint64_t fetch_add(uint64_t *place, uint64_t amount) {
    return __atomic_fetch_add(place, amount, __ATOMIC_RELAXED);
}

KERNEL uint32_t fetch_min(uint32_t *place, uint32_t value) {
    uint32_t old = peek(place);
    while (value < old && !__atomic_compare_exchange_n(place, &old, value, false, __ATOMIC_RELAXED,
                                                       __ATOMIC_RELAXED)) {
    }
    return old;
}

KERNEL uint64_t fetch_min_wide(uint64_t *place, uint64_t value) {
    uint64_t old = peek_wide(place);
    while (value < old && !__atomic_compare_exchange_n(place, &old, value, false, __ATOMIC_RELAXED,
                                                       __ATOMIC_RELAXED)) {
    }
    return old;
}

KERNEL void add_together(uint64_t *sums, uint32_t index, uint64_t amount) {
    fetch_add(&sums[index], amount);
}

#endif

KERNEL uint32_t least(uint32_t left, uint32_t right) {
    return left < right ? left : right;
}

/* Two numbers in one word, so that they are read and written together, and ordered by the first. */
KERNEL uint64_t pair(uint32_t first, uint32_t second) {
    return (uint64_t)first << 32 | second;
}

KERNEL uint32_t first_of(uint64_t both) {
    return (uint32_t)(both >> 32);
}

KERNEL uint32_t second_of(uint64_t both) {
    return (uint32_t)both;
}

KERNEL bool peek_bit(const uint64_t *set, uint64_t member) {
    return (peek_wide(&set[member / 64]) >> (member % 64)) & 1;
}

/* Returns whether this call set the bit. */
KERNEL bool claim_bit(uint64_t *set, uint64_t member) {
    const uint64_t bit = UINT64_C(1) << (member % 64);
    return !peek_bit(set, member) && (fetch_or(&set[member / 64], bit) & bit) == 0;
}

#endif
