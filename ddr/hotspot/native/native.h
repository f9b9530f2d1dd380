/* The memory that HotSpot keeps for itself: the parts of ddr/model/native_memory.h's table. */
#ifndef DDR_HOTSPOT_NATIVE_NATIVE_H
#define DDR_HOTSPOT_NATIVE_NATIVE_H

#include "ddr/hotspot/hotspot.h"
#include "ddr/model/native_memory.h"

MUST_USE struct error *hotspot_metaspace_of_loaders(struct vm *vm, struct notes *notes,
                                                    struct loader_metaspace_list *loaders);
MUST_USE struct error *hotspot_measure_code_heaps(struct vm *vm, struct notes *notes,
                                                  struct code_heap_list *heaps);
MUST_USE struct error *hotspot_tracked_categories(struct vm *vm, struct notes *notes,
                                                  struct tracked_category_list *categories);
MUST_USE struct error *hotspot_tracked_sites(struct vm *vm, struct notes *notes,
                                             struct tracked_site_list *sites);

/* Each appends to the ranges. */
MUST_USE struct error *hotspot_add_metaspace_ranges(struct hotspot *hotspot, struct notes *notes,
                                                    struct owned_range_list *ranges);
MUST_USE struct error *hotspot_add_code_ranges(struct hotspot *hotspot,
                                               struct owned_range_list *ranges);

/* This one comes last, since it leaves out what overlaps those before. */
void hotspot_add_side_tables(struct hotspot *hotspot, uint64_t collected_heap,
                             struct owned_range_list *ranges);

/* For probes: the word at this index of a structure, or 0 if it cannot be read. */
static inline uint64_t probe_word(const struct hotspot *hotspot, uint64_t base, uint64_t index) {
    uint64_t word = 0;
    memory_peek(hotspot->memory, base + index * sizeof(word), sizeof(word), &word);
    return word;
}

#endif
