/* What the CPU engine and the kernels both do with bitmaps of nodes. */
#ifndef GPU_NODE_SETS_H
#define GPU_NODE_SETS_H

#include "gpu/engine.h"

GRAPH_FUNCTION bool set_has(const uint64_t *set, uint64_t member) {
    return (set[member / 64] >> (member % 64)) & 1;
}

/* The bits of bitmap word `word` that stand for nodes below `end`. */
GRAPH_FUNCTION uint64_t bits_below(uint64_t word, uint64_t end) {
    if (end <= word * 64) {
        return 0;
    }
    return end - word * 64 >= 64 ? UINT64_MAX : (UINT64_C(1) << (end - word * 64)) - 1;
}

/* Spelled out for the host, where the builtin is a library call on a baseline x86-64. */
GRAPH_FUNCTION uint32_t count_bits(uint64_t bits) {
#ifdef __CUDA_ARCH__
    return (uint32_t)__popcll(bits);
#else
    bits -= (bits >> 1) & UINT64_C(0x5555555555555555);
    bits = (bits & UINT64_C(0x3333333333333333)) + ((bits >> 2) & UINT64_C(0x3333333333333333));
    bits = (bits + (bits >> 4)) & UINT64_C(0x0f0f0f0f0f0f0f0f);
    return (uint32_t)((bits * UINT64_C(0x0101010101010101)) >> 56);
#endif
}

/* `bits` is not 0. */
GRAPH_FUNCTION uint32_t lowest_bit(uint64_t bits) {
#ifdef __CUDA_ARCH__
    return (uint32_t)__ffsll((long long)bits) - 1;
#else
    return (uint32_t)__builtin_ctzll(bits);
#endif
}

/* The lowest node among `bits`, which come from bitmap word `word`. */
GRAPH_FUNCTION uint32_t lowest_node(uint64_t word, uint64_t bits) {
    return (uint32_t)word * 64 + lowest_bit(bits);
}

/* One word of the bitmap of nodes that `request` keeps a trace out of. A trace begins with these
 * barriers marked and unmarks them at its end, so cuts and ranges cost its inner loops nothing. */
GRAPH_FUNCTION uint64_t barrier_word(const struct trace_request *request, uint64_t word) {
    uint64_t barriers = 0;
    if (request->end_node != 0) {
        barriers = bits_below(word, request->first_node) | ~bits_below(word, request->end_node);
        barriers &= ~bits_below(word, GRAPH_ROOT + 1);
    }
    return request->cut_nodes == NULL ? barriers : barriers | request->cut_nodes[word];
}

#endif
