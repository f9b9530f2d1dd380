/* A trace begins with the nodes that it may not enter already marked, and unmarks them at its end.
 * So cuts and ranges cost the inner loops nothing. */
#ifndef GPU_BARRIERS_H
#define GPU_BARRIERS_H

#include "gpu/engine.h"

/* The bits of bitmap word `word` that stand for nodes below `end`. */
GRAPH_FUNCTION uint64_t bits_below(uint64_t word, uint64_t end) {
    if (end <= word * 64) {
        return 0;
    }
    return end - word * 64 >= 64 ? UINT64_MAX : (UINT64_C(1) << (end - word * 64)) - 1;
}

/* One word of the bitmap of nodes that `request` keeps a trace out of. */
GRAPH_FUNCTION uint64_t barrier_word(const struct trace_request *request, uint64_t word) {
    uint64_t barriers = 0;
    if (request->end_node != 0) {
        barriers = bits_below(word, request->first_node) | ~bits_below(word, request->end_node);
        barriers &= ~bits_below(word, GRAPH_ROOT + 1);
    }
    return request->cut_nodes == NULL ? barriers : barriers | request->cut_nodes[word];
}

#endif
