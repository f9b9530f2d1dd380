/* The retained set of each class: what would go if all of its instances went. */
#ifndef DDR_ANALYSIS_RETENTION_RETAINED_CLASSES_H
#define DDR_ANALYSIS_RETENTION_RETAINED_CLASSES_H

#include "ddr/target.h"

struct class_retention {
    const struct java_class *type;
    struct total own; /* its reachable instances, by shallow size */
    struct total retained;
};

struct retained_classes {
    struct class_retention *items; /* those with reachable instances, most retained first */
    size_t count;
    uint64_t reachable_bytes; /* of the whole heap */
};

/* For the classes that are `named`, or for all if none is. The items are in `arena`. */
MUST_USE struct error *retention_of_classes(struct target *target, const struct class_list *named,
                                            struct arena *arena, struct notes *notes,
                                            struct retained_classes *result);

#endif
