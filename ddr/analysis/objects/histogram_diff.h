/* How the objects of each class differ between two dumps. Classes are matched by name. */
#ifndef DDR_ANALYSIS_OBJECTS_HISTOGRAM_DIFF_H
#define DDR_ANALYSIS_OBJECTS_HISTOGRAM_DIFF_H

#include "ddr/analysis/objects/histogram.h"

/* The classes of one name, taken together. */
struct growth_row {
    const char *name; /* a hidden class's is without its address */
    struct total here;
    struct total other;
    bool wanted; /* by either dump, since only one may know what implements an interface */
};

struct growth VECTOR_OF(struct growth_row);

struct growth_request {
    const char *other_path; /* the earlier dump, which is opened with the target's options */
    enum liveness liveness;
    const char *const *patterns; /* as for choose_classes, in either dump; none chooses all */
    size_t pattern_count;
    bool with_subtypes;
};

/* Fills the empty `growth` with the classes that differ, most growth first. The caller frees it
 * with VECTOR_FREE, also after a failure. The names are in `arena`. */
MUST_USE struct error *histogram_diff(struct target *target, const struct growth_request *request,
                                      struct arena *arena, struct notes *notes,
                                      struct growth *growth);

static inline int64_t growth_in_objects(const struct growth_row *row) {
    return (int64_t)(row->here.objects - row->other.objects);
}

static inline int64_t growth_in_bytes(const struct growth_row *row) {
    return (int64_t)(row->here.bytes - row->other.bytes);
}

#endif
