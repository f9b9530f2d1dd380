#include "core/base/large_list.h"

#include <string.h>

#include "core/base/large.h"
#include "core/base/progress.h"

enum {
    FIRST_CAPACITY = 256,
    ITEMS_BETWEEN_CHECKS = 1 << 12, /* for Ctrl-C */
};

static const char purpose[] = "a list of records";

struct error *large_list_push(struct large_list *list, void *item) {
    if (list->count == list->capacity) {
        const uint64_t capacity = larger(2 * list->capacity, FIRST_CAPACITY);
        void **roomier = NULL;
        TRY(LARGE_ALLOCATE(roomier, capacity, purpose));
        if (list->count > 0) {
            memcpy(roomier, list->items, list->count * sizeof(*roomier));
        }
        large_free(list->items);
        list->items = roomier;
        list->capacity = capacity;
    }
    list->items[list->count++] = item;
    return NULL;
}

struct sorting {
    item_order *compare;
    void *context;
    void **spare; /* for the first half of a merge */
};

static void merge(const struct sorting *sorting, void **items, uint64_t half, uint64_t count) {
    void **spare = memcpy(sorting->spare, items, half * sizeof(*items));
    uint64_t left = 0;
    uint64_t right = half;
    for (uint64_t place = 0; left < half; place++) {
        const bool from_right =
            right < count && sorting->compare(spare[left], items[right], sorting->context) > 0;
        items[place] = from_right ? items[right++] : spare[left++];
    }
}

/* qsort would take its spare array from malloc, and need not be stable. */
static struct error *merge_sort(const struct sorting *sorting, void **items, uint64_t count) {
    const uint64_t half = count / 2;
    if (half > 0) {
        TRY(merge_sort(sorting, items, half));
        TRY(merge_sort(sorting, items + half, count - half));
        TRY(count >= ITEMS_BETWEEN_CHECKS ? progress_check() : NULL);
        if (sorting->compare(items[half - 1], items[half], sorting->context) > 0) {
            merge(sorting, items, half, count);
        }
    }
    return NULL;
}

struct error *large_list_sort(struct large_list *list, item_order *compare, void *context) {
    struct sorting sorting = {.compare = compare, .context = context};
    TRY(LARGE_ALLOCATE(sorting.spare, list->count / 2, "sorting"));
    struct error *error = merge_sort(&sorting, list->items, list->count);
    large_free(sorting.spare);
    return error;
}

void large_list_free(struct large_list *list) {
    large_free(list->items);
    *list = (struct large_list){0};
}

struct large_set_slot {
    uint64_t hash;
    void *item; /* null in a free slot */
};

void *large_set_find(const struct large_set *set, uint64_t hash, const void *wanted,
                     item_order *compare, void *context) {
    const uint64_t mask = set->capacity - 1;
    for (uint64_t place = hash & mask; set->slots != NULL && set->slots[place].item != NULL;
         place = (place + 1) & mask) {
        const struct large_set_slot *slot = &set->slots[place];
        if (slot->hash == hash && compare(slot->item, wanted, context) == 0) {
            return slot->item;
        }
    }
    return NULL;
}

static void fill_slot(struct large_set_slot *slots, uint64_t capacity, struct large_set_slot slot) {
    uint64_t place = slot.hash & (capacity - 1);
    while (slots[place].item != NULL) {
        place = (place + 1) & (capacity - 1);
    }
    slots[place] = slot;
}

static struct error *grow_slots(struct large_set *set) {
    const uint64_t capacity = larger(2 * set->capacity, FIRST_CAPACITY);
    struct large_set_slot *slots = NULL;
    TRY(LARGE_ALLOCATE(slots, capacity, purpose));
    for (uint64_t place = 0; place < set->capacity; place++) {
        if (set->slots[place].item != NULL) {
            fill_slot(slots, capacity, set->slots[place]);
        }
    }
    large_free(set->slots);
    set->slots = slots;
    set->capacity = capacity;
    return NULL;
}

struct error *large_set_add(struct large_set *set, uint64_t hash, void *item) {
    TRY(set->list.count >= set->capacity / 4 * 3 ? grow_slots(set) : NULL);
    TRY(large_list_push(&set->list, item));
    fill_slot(set->slots, set->capacity, (struct large_set_slot){hash, item});
    return NULL;
}

void large_set_free(struct large_set *set) {
    large_list_free(&set->list);
    large_free(set->slots);
    *set = (struct large_set){0};
}
