/* The heap's direct ByteBuffers and memory segments, which hold memory outside it. */
#ifndef DDR_ANALYSIS_RETENTION_DIRECT_BUFFERS_H
#define DDR_ANALYSIS_RETENTION_DIRECT_BUFFERS_H

#include "ddr/analysis/objects/buffers.h"
#include "ddr/analysis/retention/traced_heap.h"

struct found_buffer {
    struct native_span span;
    uint64_t owned_bytes; /* no two buffers own the same byte */
    const char *path;     /* of the file that is mapped there, or null */
    uint32_t node;
    bool is_live;
};

struct buffer_list VECTOR_OF(struct found_buffer);

/* Fills the empty list, most owned bytes first. The caller frees it, also after a failure. */
MUST_USE struct error *find_direct_buffers(struct traced_heap *heap, struct buffer_list *buffers);

#endif
