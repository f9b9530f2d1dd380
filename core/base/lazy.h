/* Things that are worked out on first use and then kept for as long as their owner lives.
 *
 * The notes made while building are kept too, and repeated to every later user: the second answer
 * from a damaged heap is as partial as the first. A failure that the dump caused is kept too, so
 * that a damaged dump is not read again for every frame; one that may pass, such as Ctrl-C, is not.
 * Call from the main thread, before workers start. */
#ifndef CORE_BASE_LAZY_H
#define CORE_BASE_LAZY_H

#include "core/base/notes.h"

struct lazy_recipe {
    size_t size;
    /* Fills the zeroed `product`. It may ask for other products of the same owner.
     * Null leaves it zeroed, as for a cache. */
    struct error *(*build)(void *owner, void *product, struct notes *notes);
    /* Releases what `product` holds, also after a failed build. May be null. */
    void (*release)(void *product);
};

struct lazy_set {
    struct lazy_entry *newest;
};

/* `result` points at a pointer to the recipe's product. `notes` may be null. */
MUST_USE struct error *lazy_get(struct lazy_set *set, const struct lazy_recipe *recipe, void *owner,
                                struct notes *notes, void *result);

/* The product of a recipe whose build never fails and makes no notes. */
void *lazy_infallible(struct lazy_set *set, const struct lazy_recipe *recipe, void *owner)
    __attribute__((returns_nonnull));

/* The product if it has been built, otherwise null. */
void *lazy_peek(const struct lazy_set *set, const struct lazy_recipe *recipe);

/* Releases the products, each before those that it was built from. */
void lazy_set_free(struct lazy_set *set);

#endif
