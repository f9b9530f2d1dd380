#include "core/base/lazy.h"

#include <assert.h>
#include <string.h>

struct lazy_entry {
    struct lazy_entry *older;
    const struct lazy_recipe *recipe;
    struct notes notes;
    void *product;         /* null if the build failed, */
    struct error *failure; /* and then this says why */
};

static struct lazy_entry *find_entry(const struct lazy_set *set, const struct lazy_recipe *recipe) {
    struct lazy_entry *entry = set->newest;
    while (entry != NULL && entry->recipe != recipe) {
        entry = entry->older;
    }
    return entry;
}

static void release_product(struct lazy_entry *entry) {
    if (entry->product != NULL && entry->recipe->release != NULL) {
        entry->recipe->release(entry->product);
    }
    free(entry->product);
    entry->product = NULL;
}

static void free_entry(struct lazy_entry *entry) {
    release_product(entry);
    error_free(entry->failure);
    notes_free(&entry->notes);
    free(entry);
}

static bool may_pass(const struct error *error) {
    return error->kind == ERROR_CANCELLED || error->kind == ERROR_NO_MEMORY ||
           error->kind == ERROR_SYSTEM || error->kind == ERROR_DEVICE ||
           error->kind == ERROR_ENOUGH;
}

static struct error *add_entry(struct lazy_set *set, const struct lazy_recipe *recipe,
                               void *owner) {
    struct lazy_entry *entry = allocate(1, sizeof(*entry));
    entry->recipe = recipe;
    entry->product = allocate(1, recipe->size);
    struct error *error =
        recipe->build != NULL ? recipe->build(owner, entry->product, &entry->notes) : NULL;
    if (error != NULL && may_pass(error)) {
        free_entry(entry);
        return error;
    }
    if (error != NULL) {
        release_product(entry);
    }
    entry->failure = error;
    entry->older = set->newest;
    set->newest = entry;
    return NULL;
}

struct error *lazy_get(struct lazy_set *set, const struct lazy_recipe *recipe, void *owner,
                       struct notes *notes, void *result) {
    const struct lazy_entry *entry = find_entry(set, recipe);
    if (entry == NULL) {
        TRY(add_entry(set, recipe, owner));
        entry = set->newest;
    }
    if (entry->failure != NULL) {
        return error_at(entry->failure->kind, entry->failure->address, "%s",
                        entry->failure->message);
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
