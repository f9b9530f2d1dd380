/* ZGC's references. Most that are stored are stale: their colour, a few bits beside the address,
 * says whether the object may have moved since, and a forwarding table says where to. */
#ifndef DDR_HOTSPOT_GC_Z_REFERENCES_H
#define DDR_HOTSPOT_GC_Z_REFERENCES_H

#include "ddr/hotspot/hotspot.h"

/* Generational ZGC keeps plain addresses in threads, frames, stack chunks and compiled code, and
 * one colour for each such group. These find it; under any other collector they give 0.
 *
 * `frame_sp` is 0 for what a JavaThread holds outside its frames. `stack_end` is the address after
 * a chunk's last word of stack. */
uint64_t hotspot_thread_colour(const struct hotspot *hotspot, uint64_t thread, uint64_t frame_sp);
uint64_t hotspot_chunk_colour(const struct hotspot *hotspot, uint64_t stack_end);
uint64_t hotspot_code_colour(const struct hotspot *hotspot, uint64_t verified_entry);

/* hotspot_resolve for a word from such a place. */
uint64_t hotspot_resolve_coloured(const struct hotspot *hotspot, uint64_t word, uint64_t colour);

#endif
