/* Pointers to as many things as a heap has objects, within the budget of core/base/large.h.
 * Each of these is empty when zeroed. */
#ifndef CORE_BASE_LARGE_LIST_H
#define CORE_BASE_LARGE_LIST_H

#include "core/base/error.h"

struct large_list {
    void **items;
    uint64_t count;
    uint64_t capacity;
};

MUST_USE struct error *large_list_push(struct large_list *list, void *item);

/* Is given the items themselves. */
typedef int item_order(const void *left, const void *right, void *context);

/* Stable, and stops on Ctrl-C. After a failure the list can only be freed. */
MUST_USE struct error *large_list_sort(struct large_list *list, item_order *compare, void *context);

void large_list_free(struct large_list *list);

/* A list of distinct items, which can be looked up until it is reordered. */
struct large_set {
    struct large_list list;
    struct large_set_slot *slots;
    uint64_t capacity;
};

/* The item that `compare` finds equal to `wanted`, or null. Equal items have the same hash. */
void *large_set_find(const struct large_set *set, uint64_t hash, const void *wanted,
                     item_order *compare, void *context);

/* For an item that was not found. */
MUST_USE struct error *large_set_add(struct large_set *set, uint64_t hash, void *item);

void large_set_free(struct large_set *set);

#endif
