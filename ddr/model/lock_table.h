/* Gathering a list of locks from facts that arrive in any order. `{0}` is empty. */
#ifndef DDR_MODEL_LOCK_TABLE_H
#define DDR_MODEL_LOCK_TABLE_H

#include "core/base/address_map.h"
#include "ddr/model/threads.h"

struct lock_table {
    VECTOR(struct lock *) locks;
    struct address_map by_key;
    struct lock_list list; /* filled by lock_table_seal */
    bool unwanted_are_approximate;
    struct arena arena;
};

/* The object's monitor, or the object as a synchronizer; added if it is new. It does not move. */
struct lock *lock_table_get(struct lock_table *table, uint64_t object, bool is_monitor);

/* Adds a copy of a lock that is complete. */
void lock_table_add(struct lock_table *table, const struct lock *lock);

/* Lists the locks that are held or wanted: those that block most threads first. */
void lock_table_seal(struct lock_table *table);

/* Takes a `struct lock_table *`, as a lazy product's `release` does. */
void lock_table_free(void *product);

#endif
