#include "ddr/analysis/retention/owners.h"

#include "core/base/address_map.h"
#include "ddr/analysis/objects/histogram.h"
#include "ddr/analysis/retention/cuts.h"
#include "ddr/analysis/threads/target_threads.h"

enum {
    /* The search for loaders' holders ends when it has traced the heap this often, */
    LEAST_TRACES = 4 * MOST_HOLDERS,
    /* and this many objects in all: about a second's work. */
    LEAST_OBJECTS_TRACED = 50 * 1000 * 1000,
};

struct ownership {
    struct cut cut;
    struct owner_part_list parts;
};

static void add_member(struct ownership *ownership, size_t owner, uint64_t address) {
    const uint32_t node = object_graph_node(ownership->cut.heap->graph, address);
    if (node != GRAPH_NO_NODE && bitmap_claim(ownership->cut.nodes, node)) {
        VECTOR_PUSH(&ownership->parts, (struct owner_part){(uint32_t)owner, node});
    }
}

/* Releases the parts. The totals are in the heap's arena. */
static struct error *finish_ownership(struct ownership *ownership, size_t owner_count,
                                      struct total **totals) {
    *totals = arena_allocate(&ownership->cut.heap->arena, owner_count, sizeof(**totals));
    struct error *error = cut_freed_by_owner(&ownership->cut, &ownership->parts, *totals);
    VECTOR_FREE(&ownership->parts);
    return error;
}

static void add_thread_roots(struct ownership *ownership, const struct thread_retention *threads,
                             size_t thread_count) {
    const struct traced_heap *heap = ownership->cut.heap;
    struct address_map by_object = {0};
    for (size_t index = 0; index < thread_count; index++) {
        address_map_put(&by_object, threads[index].thread->object, &threads[index]);
    }
    size_t root_count = 0;
    const struct root *roots = object_graph_roots(heap->graph, &root_count);
    for (size_t index = 0; index < root_count; index++) {
        const struct java_thread *thread = roots[index].thread;
        const struct thread_retention *owner =
            thread != NULL ? address_map_get(&by_object, thread->object) : NULL;
        const uint32_t node = heap->rows->edges[index];
        if (owner != NULL) {
            bitmap_set(ownership->cut.edges, index);
        }
        if (owner != NULL && !bitmap_test(ownership->cut.nodes, node)) {
            VECTOR_PUSH(&ownership->parts, (struct owner_part){(uint32_t)(owner - threads), node});
        }
    }
    address_map_free(&by_object);
}

static int compare_threads(const void *left_item, const void *right_item) {
    const struct thread_retention *left = left_item;
    const struct thread_retention *right = right_item;
    const int order = compare_unsigned(right->retained.bytes, left->retained.bytes);
    return order != 0 ? order : compare_unsigned(left->thread->object, right->thread->object);
}

struct error *retention_of_threads(struct traced_heap *heap,
                                   const struct thread_retention **threads, size_t *count) {
    const struct thread_list *all = NULL;
    struct ownership ownership = {0};
    TRY(target_threads(heap->target, true, heap->notes, &all));
    TRY(cut_begin(heap, &ownership.cut));
    TRY(cut_allow_edges(&ownership.cut));
    struct thread_retention *found = arena_allocate(&heap->arena, all->count, sizeof(*found));
    *threads = found;
    *count = 0;
    for (size_t index = 0; index < all->count; index++) {
        if (all->items[index]->object != 0) {
            add_member(&ownership, *count, all->items[index]->object);
            found[(*count)++].thread = all->items[index];
        }
    }
    add_thread_roots(&ownership, found, *count);
    struct total *totals = NULL;
    TRY(finish_ownership(&ownership, *count, &totals));
    for (size_t index = 0; index < *count; index++) {
        found[index].retained = totals[index];
    }
    qsort(found, *count, sizeof(*found), compare_threads);
    return NULL;
}

static int compare_addresses(const void *left, const void *right) {
    return compare_unsigned(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Ascending. A loader that defined nothing is only in the heap, and the boot loader is not. */
static void find_loaders(struct traced_heap *heap, struct address_list *addresses) {
    const bool *is_loader = traced_heap_subclasses(heap, "java.lang.ClassLoader");
    for (uint32_t node = 1; node < heap->rows->node_count; node++) {
        if (is_loader[graph_shape(heap->rows, node)->class_index]) {
            VECTOR_PUSH(addresses, node_address(heap, node));
        }
    }
    for (size_t index = 0; index < heap->classes->count; index++) {
        VECTOR_PUSH(addresses, heap->classes->items[index]->loader);
    }
    VECTOR_SORT(addresses, compare_addresses);
    size_t distinct = 0;
    for (size_t index = 0; index < addresses->count; index++) {
        if (distinct == 0 || addresses->items[index] != addresses->items[distinct - 1]) {
            addresses->items[distinct++] = addresses->items[index];
        }
    }
    addresses->count = distinct;
}

static void add_classes(struct ownership *ownership, const struct address_list *addresses,
                        const struct total *instances, struct loader_retention *loaders) {
    const struct class_list *classes = ownership->cut.heap->classes;
    for (size_t index = 0; index < classes->count && addresses->count > 0; index++) {
        const struct java_class *type = classes->items[index];
        const uint64_t *place = bsearch(&type->loader, addresses->items, addresses->count,
                                        sizeof(*place), compare_addresses);
        const size_t owner = (size_t)(place - addresses->items);
        loaders[owner].classes += type->kind == CLASS_INSTANCE && !type->dormant;
        loaders[owner].instances.objects += instances[index].objects;
        loaders[owner].instances.bytes += instances[index].bytes;
        add_member(ownership, owner, type->mirror);
    }
}

/* Since JDK 9 an object stands in for the boot loader, though it defines no class. */
static bool is_permanent(const struct traced_heap *heap, const struct loader_retention *loader) {
    return vm_loader_is_built_in(heap->vm, loader->address) ||
           (loader->node != GRAPH_NO_NODE &&
            class_extends(node_class(heap, loader->node),
                          "jdk.internal.loader.ClassLoaders$BootClassLoader"));
}

static int compare_loaders(const void *left_item, const void *right_item) {
    const struct loader_retention *left = left_item;
    const struct loader_retention *right = right_item;
    const int order = compare_unsigned(right->retained.bytes, left->retained.bytes);
    return order != 0 ? order : compare_unsigned(left->address, right->address);
}

struct error *retention_of_loaders(struct traced_heap *heap, struct loader_retention **loaders,
                                   size_t *count) {
    struct ownership ownership = {0};
    struct total *totals = arena_allocate(&heap->arena, heap->classes->count, sizeof(*totals));
    TRY(target_histogram(heap->target, LIVENESS_LIVE, heap->notes, totals));
    TRY(cut_begin(heap, &ownership.cut));
    struct address_list addresses = {0};
    find_loaders(heap, &addresses);
    struct loader_retention *found = arena_allocate(&heap->arena, addresses.count, sizeof(*found));
    *loaders = found;
    *count = addresses.count;
    for (size_t index = 0; index < addresses.count; index++) {
        found[index].address = addresses.items[index];
        found[index].node = object_graph_node(heap->graph, addresses.items[index]);
        found[index].is_permanent = is_permanent(heap, &found[index]);
        add_member(&ownership, index, addresses.items[index]);
    }
    add_classes(&ownership, &addresses, totals, found);
    VECTOR_FREE(&addresses);
    TRY(finish_ownership(&ownership, *count, &totals));
    for (size_t index = 0; index < *count; index++) {
        found[index].retained = totals[index];
    }
    qsort(found, *count, sizeof(*found), compare_loaders);
    return NULL;
}

static bool awaits_holders(const struct loader_retention *loader, const uint32_t *previous) {
    return loader->holders == NULL && !loader->is_permanent && loader->node != GRAPH_NO_NODE &&
           previous[loader->node] != GRAPH_NO_NODE;
}

/* Finds the holders of the first loader, and gives them to the others that they fit. `alone` is an
 * empty bitmap, and is left so. */
static struct error *share_holders(struct holder_search *search, struct loader_retention *loaders,
                                   size_t count, const uint32_t *previous, uint64_t *alone) {
    struct holders *holders = arena_allocate(&search->cut.heap->arena, 1, sizeof(*holders));
    bitmap_set(alone, loaders[0].node);
    TRY(find_holders(search, alone, HOLDERS_OUTER, holders));
    bitmap_clear(alone, loaders[0].node);
    loaders[0].holders = holders;
    for (struct loader_retention *other = loaders + 1; other < loaders + count; other++) {
        bool fit = false;
        if (awaits_holders(other, previous)) {
            TRY(holders_also_fit(search, holders, previous, other->node, &fit));
        }
        /* If no holder was found, the trace was of all that has any. */
        fit |= holders->count == 0 && awaits_holders(other, previous) &&
               !bitmap_test(search->survivors, other->node);
        other->holders = fit ? holders : other->holders;
    }
    return NULL;
}

struct error *find_loader_holders(struct traced_heap *heap, struct loader_retention *loaders,
                                  size_t count, const uint32_t **previous) {
    uint64_t *nodes = NULL;
    uint64_t *alone = NULL;
    TRY(SCRATCH_SET(heap, nodes));
    TRY(SCRATCH_SET(heap, alone));
    for (size_t index = 0; index < count; index++) {
        if (loaders[index].node != GRAPH_NO_NODE) {
            bitmap_set(nodes, loaders[index].node);
        }
    }
    TRY(best_paths(heap, PATHS_LASTING, nodes, previous));
    struct holder_search search = {0};
    uint64_t left_out = 0;
    for (size_t index = 0; index < count; index++) {
        if (!awaits_holders(&loaders[index], *previous)) {
            continue;
        }
        TRY(search.traces == 0 ? holder_search_open(heap, &search) : NULL);
        if (search.traces < LEAST_TRACES ||
            search.traces * heap->rows->node_count < LEAST_OBJECTS_TRACED) {
            TRY(share_holders(&search, loaders + index, count - index, *previous, alone));
        } else {
            left_out++;
        }
    }
    if (left_out > 0) {
        notes_warn(heap->notes,
                   "%" PRIu64 " of the smallest loaders may have more holders than the path "
                   "shown: !rootpath --exclude finds them",
                   left_out);
    }
    return NULL;
}
