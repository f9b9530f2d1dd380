#include "core/base/lazy.h"

#include <assert.h>
#include <string.h>

struct lazy_entry {
    struct lazy_entry *older;
    const struct lazy_recipe *recipe;
    struct notes notes;
    void *product;
};

static struct lazy_entry *find_entry(const struct lazy_set *set, const struct lazy_recipe *recipe) {
    struct lazy_entry *entry = set->newest;
    while (entry != NULL && entry->recipe != recipe) {
        entry = entry->older;
    }
    return entry;
}

static void free_entry(struct lazy_entry *entry) {
    if (entry->recipe->release != NULL) {
        entry->recipe->release(entry->product);
    }
    notes_free(&entry->notes);
    free(entry->product);
    free(entry);
}

struct error *lazy_get(struct lazy_set *set, const struct lazy_recipe *recipe, void *owner,
                       struct notes *notes, void *result) {
    struct lazy_entry *entry = find_entry(set, recipe);
    if (entry == NULL) {
        entry = allocate(1, sizeof(*entry));
        entry->recipe = recipe;
        entry->product = allocate(1, recipe->size);
        struct error *error =
            recipe->build != NULL ? recipe->build(owner, entry->product, &entry->notes) : NULL;
        if (error != NULL) {
            free_entry(entry);
            return error;
        }
        entry->older = set->newest;
        set->newest = entry;
    }
    if (notes != NULL) {
        notes_merge(notes, &entry->notes);
    }
    memcpy(result, &entry->product, sizeof(entry->product));
    return NULL;
}

void *lazy_infallible(struct lazy_set *set, const struct lazy_recipe *recipe, void *owner) {
    void *product = NULL;
    const bool built = succeeded(lazy_get(set, recipe, owner, NULL, &product));
    assert(built && product != NULL);
    (void)built;
    return product;
}

void *lazy_peek(const struct lazy_set *set, const struct lazy_recipe *recipe) {
    const struct lazy_entry *entry = find_entry(set, recipe);
    return entry != NULL ? entry->product : NULL;
}

void lazy_set_free(struct lazy_set *set) {
    while (set->newest != NULL) {
        struct lazy_entry *entry = set->newest;
        set->newest = entry->older;
        free_entry(entry);
    }
}
