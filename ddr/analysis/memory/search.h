/* Searching all the memory that a dump holds. What is cut off a core is a gap. */
#ifndef DDR_ANALYSIS_MEMORY_SEARCH_H
#define DDR_ANALYSIS_MEMORY_SEARCH_H

#include "ddr/target.h"

typedef struct error *place_visitor(void *context, uint64_t address);

/* Visits each aligned place that holds `word`, in ascending order. `width` is 4 or 8. */
MUST_USE struct error *search_for_word(const struct memory *memory, uint64_t word, size_t width,
                                       place_visitor *visit, void *context, struct notes *notes);

struct text_match {
    uint64_t address;
    bool is_wide; /* UTF-16, little-endian */
    /* The text, with the printable ASCII on either side. It lasts for the visit. */
    const char *surroundings;
};

typedef struct error *match_visitor(void *context, const struct text_match *match);

/* Visits each place that holds `text`, which is UTF-8, in either encoding and in ascending order.
 */
MUST_USE struct error *search_for_text(struct target *target, const char *text,
                                       bool without_java_heap, match_visitor *visit, void *context,
                                       struct notes *notes);

#endif
