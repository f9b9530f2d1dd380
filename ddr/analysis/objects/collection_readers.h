/* The few ways in which collections keep their items. collections.c says which class uses which. */
#ifndef DDR_ANALYSIS_OBJECTS_COLLECTION_READERS_H
#define DDR_ANALYSIS_OBJECTS_COLLECTION_READERS_H

#include "ddr/analysis/objects/collections.h"

struct item_walk {
    struct vm *vm;
    struct java_object collection;
    const struct java_class *owner; /* the JDK's class, whose fields a subclass may hide */
    const char *const *names;       /* of fields; each reader says which it wants */
    uint64_t placeholder;           /* the object that this class stores in place of null, or 0 */
    uint64_t links_followed;
    item_visitor *visit;
    void *context;
};

typedef struct error *collection_reader(struct item_walk *walk);

/* Reads the collection's field that is names[`position`]. */
MUST_USE struct error *item_walk_read(const struct item_walk *walk, size_t position,
                                      uint64_t *bits);

collection_reader read_no_items;
collection_reader read_item_fields;  /* first item, optional second item */
collection_reader read_entry_fields; /* key, value */
collection_reader read_copies;       /* item, count */
collection_reader read_array;        /* array, optional count, optional first index */
collection_reader read_ring;         /* array, first index, index after the last */
collection_reader read_sparse_array; /* array with nulls between its items */
collection_reader read_pair_array;   /* array of keys and values by turns */
collection_reader read_enum_map;     /* array of values, array of keys */
collection_reader read_enum_set;     /* a long or an array of them, array of constants */
collection_reader read_linked_list;  /* first node */
collection_reader read_linked_queue; /* some node near the start; a null item is no item */
collection_reader read_linked_map;   /* first entry, the entry's link */
collection_reader read_map_ring; /* an entry that is no item, before the first and after the last */
collection_reader read_skip_list;    /* top index node */
collection_reader read_buckets;      /* table */
collection_reader read_buckets_down; /* table, iterated from its end */
collection_reader read_tree;         /* root, count */

#endif
