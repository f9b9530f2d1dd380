#include "ddr/model/lock_table.h"

static struct lock *add_lock(struct lock_table *table, uint64_t object, bool is_monitor) {
    struct lock *lock = arena_allocate(&table->arena, 1, sizeof(*lock));
    *lock = (struct lock){.object = object, .is_monitor = is_monitor};
    address_map_put(&table->by_key, 2 * object + is_monitor, lock);
    VECTOR_PUSH(&table->locks, lock);
    return lock;
}

struct lock *lock_table_get(struct lock_table *table, uint64_t object, bool is_monitor) {
    struct lock *lock = address_map_get(&table->by_key, 2 * object + is_monitor);
    return lock != NULL ? lock : add_lock(table, object, is_monitor);
}

void lock_table_add(struct lock_table *table, const struct lock *lock) {
    struct lock *copy = add_lock(table, lock->object, lock->is_monitor);
    copy->class_name = lock->class_name;
    copy->is_initialisation = lock->is_initialisation;
    copy->owner = lock->owner;
    thread_list_append(&copy->blocked, &lock->blocked);
    thread_list_append(&copy->waiting, &lock->waiting);
}

static int compare_locks(const void *left_item, const void *right_item) {
    const struct lock *left = left_item;
    const struct lock *right = right_item;
    int order = compare_unsigned(right->blocked.count, left->blocked.count);
    order = order != 0 ? order : compare_unsigned(right->owner != NULL, left->owner != NULL);
    return order != 0 ? order : compare_unsigned(left->object, right->object);
}

void lock_table_seal(struct lock_table *table) {
    for (size_t index = 0; index < table->locks.count; index++) {
        const struct lock *lock = table->locks.items[index];
        if (lock->owner != NULL || lock->blocked.count > 0 || lock->waiting.count > 0) {
            VECTOR_PUSH(&table->list, *lock);
        }
    }
    VECTOR_SORT(&table->list, compare_locks);
}

void lock_table_free(void *product) {
    struct lock_table *table = product;
    for (size_t index = 0; index < table->locks.count; index++) {
        VECTOR_FREE(&table->locks.items[index]->blocked);
        VECTOR_FREE(&table->locks.items[index]->waiting);
    }
    VECTOR_FREE(&table->locks);
    VECTOR_FREE(&table->list);
    address_map_free(&table->by_key);
    arena_free(&table->arena);
}
