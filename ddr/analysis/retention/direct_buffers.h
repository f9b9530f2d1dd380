/* The heap's direct ByteBuffers, which hold memory outside it. */
#ifndef DDR_ANALYSIS_RETENTION_DIRECT_BUFFERS_H
#define DDR_ANALYSIS_RETENTION_DIRECT_BUFFERS_H

#include "ddr/analysis/objects/buffers.h"
#include "ddr/analysis/retention/traced_heap.h"

struct found_buffer {
    uint64_t native_address;
    uint32_t node;
    uint32_t capacity;
    enum buffer_kind kind;
    bool is_live;
};

struct buffer_list VECTOR_OF(struct found_buffer);

/* The native memory that goes when the buffer does: none for a view of another's. */
uint64_t buffer_owned_bytes(const struct found_buffer *buffer);

/* Fills the empty list, most owned bytes first. The caller frees it, also after a failure. */
MUST_USE struct error *find_direct_buffers(struct traced_heap *heap, struct buffer_list *buffers);

#endif
