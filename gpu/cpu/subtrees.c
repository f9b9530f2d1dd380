/* Sums over a tree that is known only by its parents, from the leaves up: whoever brings a node
 * the last of its children's sums carries that node's sum on.
 *
 * Siblings mostly lie near each other, so a worker gathers what it has for a parent in a small
 * table. Most parents are finished there with no atomic operation, and workers do not fight over
 * the one that has millions of children. */
#include "core/base/bitmap.h"
#include "core/base/large.h"
#include "core/base/workers.h"
#include "gpu/cpu/cpu.h"

enum {
    PARCELS = 1024
};

struct summing {
    const struct graph *graph;
    const uint32_t *parents;
    uint64_t *sums;
    uint32_t *awaited; /* children whose sums have not come */
    uint64_t *leaves;
};

/* What is on its way to `node`. Empty if `children` is 0. */
struct parcel {
    uint32_t node;
    uint32_t children;
    uint64_t bytes;
};

static void count_parcel(const struct summing *summing, const struct parcel *parcel) {
    if (parcel->children > 0) {
        __atomic_fetch_add(&summing->awaited[parcel->node], parcel->children, __ATOMIC_RELAXED);
    }
}

static struct error *count_children(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct summing *summing = context;
    struct parcel parcels[PARCELS] = {0};
    for (uint64_t node = begin; node < end; node++) {
        const uint32_t parent = summing->parents[node];
        if (parent == GRAPH_NO_NODE) {
            continue;
        }
        struct parcel *parcel = &parcels[parent % PARCELS];
        if (parcel->node != parent) {
            __builtin_prefetch(&summing->awaited[parent], 1);
            count_parcel(summing, parcel);
            *parcel = (struct parcel){.node = parent};
        }
        parcel->children++;
    }
    for (size_t index = 0; index < PARCELS; index++) {
        count_parcel(summing, &parcels[index]);
    }
    return NULL;
}

static struct error *start_sums(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct summing summing = *(const struct summing *)context;
    for (uint64_t word = begin / 64; word < bitmap_words(end); word++) {
        uint64_t leaves = 0;
        for (uint64_t node = word * 64; node < smaller(end, word * 64 + 64); node++) {
            if (summing.parents[node] != GRAPH_NO_NODE) {
                summing.sums[node] = graph_shape(summing.graph, (uint32_t)node)->bytes;
                leaves |= (uint64_t)(summing.awaited[node] == 0) << (node % 64);
            }
        }
        summing.leaves[word] = leaves;
    }
    return NULL;
}

/* Hands a parcel over for good, and carries on upwards for as long as it is the last. */
static void deliver(const struct summing *summing, struct parcel parcel) {
    while (parcel.children > 0 && parcel.node != GRAPH_NO_NODE) {
        uint64_t *sum = &summing->sums[parcel.node];
        uint32_t *awaited = &summing->awaited[parcel.node];
        if (__atomic_load_n(awaited, __ATOMIC_ACQUIRE) == parcel.children) {
            *sum += parcel.bytes;
        } else {
            __atomic_fetch_add(sum, parcel.bytes, __ATOMIC_RELAXED);
            if (__atomic_sub_fetch(awaited, parcel.children, __ATOMIC_ACQ_REL) != 0) {
                return;
            }
        }
        parcel = (struct parcel){summing->parents[parcel.node], 1, *sum};
    }
}

static void climb(const struct summing *summing, struct parcel *parcels, uint32_t node) {
    for (uint32_t parent = summing->parents[node]; parent != GRAPH_NO_NODE;
         parent = summing->parents[node]) {
        struct parcel *slot = &parcels[parent % PARCELS];
        struct parcel parcel = {parent, 1, summing->sums[node]};
        if (slot->node == parent) {
            parcel.children += slot->children;
            parcel.bytes += slot->bytes;
            *slot = (struct parcel){0};
        }
        if (__atomic_load_n(&summing->awaited[parent], __ATOMIC_ACQUIRE) != parcel.children) {
            deliver(summing, *slot);
            *slot = parcel;
            return;
        }
        summing->sums[parent] += parcel.bytes;
        node = parent;
    }
}

static struct error *climb_from_leaves(void *context, uint32_t worker, uint64_t begin,
                                       uint64_t end) {
    (void)worker;
    const struct summing summing = *(const struct summing *)context;
    struct parcel parcels[PARCELS] = {0};
    for (uint64_t word = begin / 64; word < bitmap_words(end); word++) {
        for (uint64_t bits = summing.leaves[word]; bits != 0; bits &= bits - 1) {
            const uint32_t leaf = lowest_node(word, bits);
            const uint32_t coming = summing.parents[smaller(leaf + UINT64_C(64), end - 1)];
            if (coming != GRAPH_NO_NODE) {
                __builtin_prefetch(&summing.awaited[coming]);
                __builtin_prefetch(&summing.sums[coming], 1);
            }
            climb(&summing, parcels, leaf);
        }
    }
    for (size_t index = 0; index < PARCELS; index++) {
        deliver(&summing, parcels[index]);
    }
    return NULL;
}

static struct error *sum_up(struct summing *summing) {
    static const char purpose[] = "retained sizes";
    const uint32_t count = summing->graph->node_count;
    TRY(LARGE_ALLOCATE(summing->sums, count, purpose));
    TRY(LARGE_ALLOCATE(summing->awaited, count, purpose));
    TRY(LARGE_ALLOCATE(summing->leaves, bitmap_words(count), purpose));
    TRY(workers_for(count, CPU_GRAIN, count_children, summing));
    TRY(workers_for(count, CPU_PAGE_GRAIN, start_sums, summing));
    return workers_for(count, CPU_GRAIN, climb_from_leaves, summing);
}

struct error *cpu_sum_subtrees(const struct graph *graph, const uint32_t *parents,
                               uint64_t **sums) {
    struct summing summing = {.graph = graph, .parents = parents};
    struct error *error = sum_up(&summing);
    large_free(summing.awaited);
    large_free(summing.leaves);
    if (error != NULL) {
        large_free(summing.sums);
    }
    *sums = error == NULL ? summing.sums : NULL;
    return error;
}
