/* What ZGC's files share. It comes in three forms: JDK 11's, the later "classic" one (whose names
 * begin with X in JDK 21), and the generational one. */
#ifndef DDR_HOTSPOT_GC_Z_HEAP_H
#define DDR_HOTSPOT_GC_Z_HEAP_H

#include "ddr/hotspot/gc/collector.h"

enum {
    Z_GRANULE_SHIFT = 21, /* its tables have a pointer for every 2 MiB of the heap's offsets */
    Z_COLOUR_BITS = 16,   /* of a generational reference; they are its lowest */
};

enum z_generation {
    Z_YOUNG,
    Z_OLD,
};

struct z_layout {
    struct vm_field globals, heap, allocator, page_table, page_map;
    struct vm_field page_type, page_range, page_top;
    struct vm_field forwarding_table, forwarding_range, forwarding_shift, forwarding_length;
    struct vm_field page_forwarding, page_entries, page_entry_count; /* JDK 11's */
    int64_t forwarding_size;
};

struct z_granule_map {
    const uint8_t *entries; /* null if it was never written */
    uint64_t count;
};

struct z_heap {
    struct z_layout layout;
    bool generational;
    uint64_t offset_mask;
    uint64_t base;      /* what is added to an offset to make the address that we show */
    uint64_t good_mask; /* the colour of a reference that needs no forwarding */
    struct z_granule_map page_map;
    struct z_granule_map forwarding_maps[2]; /* by generation; a classic heap has only the first */
    /* Generational: where a JavaThread points at its watermark, and where in that the colours of
     * earlier phases lie. */
    uint64_t watermark_offset;
    uint64_t history_offset;
};

/* Null unless the collector is ZGC and the classes have been read. */
static inline const struct z_heap *z_heap_of(const struct hotspot *hotspot) {
    return hotspot->collector == COLLECTOR_Z ? hotspot->heal_state : NULL;
}

/* The ZPage that holds this offset, or 0. */
uint64_t z_page_at(const struct z_heap *heap, uint64_t offset);

/* Where the object now is that had this address when references had this colour. */
uint64_t z_remap(const struct hotspot *hotspot, uint64_t address, uint64_t colour);

/* The collector_operation. */
MUST_USE struct error *z_prepare_references(struct hotspot *hotspot, struct notes *notes);

/* Sets the two offsets of a generational heap. */
MUST_USE struct error *z_find_watermarks(struct hotspot *hotspot, struct z_heap *heap);

/* Gives each of the ascending areas the `marks` of its reachable objects. */
MUST_USE struct error *z_find_objects(struct hotspot *hotspot, struct area_list *areas,
                                      struct arena *arena, struct notes *notes);

/* The heap operation. Null under any other collector, or if a reference has led to no object. */
const struct prior_marking *z_prior_marking(struct vm *vm);

#endif
