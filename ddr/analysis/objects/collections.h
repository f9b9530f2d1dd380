/* The items of the JDK's lists, sets, maps and queues, JDK 8 to 27, read from their fields: the
 * concurrent, immutable and wrapped ones too, and subclasses of any of them. */
#ifndef DDR_ANALYSIS_OBJECTS_COLLECTIONS_H
#define DDR_ANALYSIS_OBJECTS_COLLECTIONS_H

#include "ddr/model/vm.h"

enum collection_kind {
    COLLECTION_NONE, /* not one that we can read */
    COLLECTION_LIST, /* also a queue or a deque */
    COLLECTION_SET,
    COLLECTION_MAP,
};

/* Told from the class alone. */
enum collection_kind collection_kind_of(const struct java_class *type);

/* Both are references, and may be null. Only the items of a map or an entry set have a key. */
struct collection_item {
    struct java_value key;
    struct java_value value;
    bool is_entry; /* of an entry set */
};

typedef struct error *item_visitor(void *context, const struct collection_item *item);

/* Visits the items in the order of the collection's own iterator, except for Set.of and Map.of,
 * whose order is random. A visitor's ERROR_ENOUGH stops
 * the visit and is not returned. Links that run in a circle are ERROR_DAMAGED, after the items
 * that could be read; a wrapper around a collection that we cannot read is ERROR_UNSUPPORTED. */
MUST_USE struct error *collection_each_item(struct vm *vm, const struct java_object *collection,
                                            item_visitor *visit, void *context);

/* Counts the items, so it is right even for a collection that was caught in mid-change. */
MUST_USE struct error *collection_size(struct vm *vm, const struct java_object *collection,
                                       uint64_t *size);

#endif
