/* The keys that a sub-map of a TreeMap or a ConcurrentSkipListMap lets through. */
#ifndef DDR_ANALYSIS_OBJECTS_KEY_RANGE_H
#define DDR_ANALYSIS_OBJECTS_KEY_RANGE_H

#include "ddr/model/vm.h"

struct key_bound {
    uint64_t key; /* 0 if there is no bound */
    bool is_inclusive;
};

/* A zeroed one holds every key. */
struct key_range {
    struct key_bound low;
    struct key_bound high;
};

/* ERROR_UNSUPPORTED if it has bounds and a Comparator, which only a JVM can run. */
MUST_USE struct error *key_range_read(struct vm *vm, const struct java_object *sub_map,
                                      struct key_range *range);

/* ERROR_UNSUPPORTED for keys other than Strings and boxes. */
MUST_USE struct error *key_range_holds(struct vm *vm, const struct key_range *range, uint64_t key,
                                       bool *holds);

#endif
