/* Addresses that nothing is mapped at any more, because a buffer was closed while still in use. */
#ifndef DDR_ANALYSIS_MEMORY_CLOSED_BUFFERS_H
#define DDR_ANALYSIS_MEMORY_CLOSED_BUFFERS_H

#include "ddr/target.h"

struct closed_buffer {
    uint64_t object;
    uint64_t address;
    uint64_t bytes;
    const char *what; /* "a mapped buffer that was closed" and so on */
};

/* Null unless `address` is unmapped, and lay in such a buffer or segment. Only with `may_search`
 * does it walk the heap; without, it knows those near what the thread that crashed was using. The
 * answer belongs to the target. */
const struct closed_buffer *closed_buffer_at(struct target *target, uint64_t address,
                                             bool may_search);

#endif
