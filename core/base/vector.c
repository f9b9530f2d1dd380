#include "core/base/vector.h"

static int compare_addresses(const void *left, const void *right) {
    return compare_unsigned(*(const uint64_t *)left, *(const uint64_t *)right);
}

void address_list_sort_distinct(struct address_list *list) {
    size_t kept = 0;
    VECTOR_SORT(list, compare_addresses);
    for (size_t index = 0; index < list->count; index++) {
        if (kept == 0 || list->items[kept - 1] != list->items[index]) {
            list->items[kept++] = list->items[index];
        }
    }
    list->count = kept;
}

bool address_list_contains(const struct address_list *list, uint64_t address) {
    return list->count != 0 &&
           bsearch(&address, list->items, list->count, sizeof(address), compare_addresses) != NULL;
}
