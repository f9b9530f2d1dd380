/* What the collectors with contiguous spaces share. */
#ifndef DDR_HOTSPOT_GC_SPACES_H
#define DDR_HOTSPOT_GC_SPACES_H

#include "ddr/hotspot/gc/collector.h"

/* For a run of reads, each of a field by its name. The reader keeps the first failure. */
struct space_reader {
    const struct layout *layout;
    struct reader reader;
    struct area_list *areas;
};

static inline struct space_reader space_reader_of(const struct hotspot *hotspot,
                                                  struct area_list *areas) {
    return (struct space_reader){&hotspot->layout, hotspot_reader(hotspot), areas};
}

static inline uint64_t space_field(struct space_reader *spaces, uint64_t base, const char *names) {
    return reader_named(&spaces->reader, spaces->layout, base, names);
}

/* Appends the ContiguousSpace at `space`. */
void add_contiguous_space(struct space_reader *spaces, uint64_t space, enum area_kind kind);

/* The young (0) or the old (1) Generation of a Serial or CMS heap. */
uint64_t read_generation(struct space_reader *spaces, uint32_t level);

/* Appends the three spaces of such a heap's young generation. */
void add_young_generation(struct space_reader *spaces);

#endif
