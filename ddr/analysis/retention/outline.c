#include "ddr/analysis/retention/outline.h"

#include <string.h>

#include "core/base/address_map.h"
#include "core/base/bytes.h"
#include "core/base/workers.h"

enum {
    /* Shorter runs are seldom lists: a hash bucket, or a few decorators. */
    SHORTEST_CHAIN = 5,
    /* An object with more references is a table, and too slow to search for a next link. */
    MOST_LINK_REFERENCES = 1 << 12,
    FEW_PARENTS = 8,
};

struct candidate {
    uint64_t retained;
    uint32_t node;
};

/* A row whose children are being gathered. */
struct opening {
    size_t row;
    VECTOR(struct candidate) candidates;
    uint64_t floor; /* a child that retains less cannot be listed */
    VECTOR(struct class_share *) shares;
};

struct builder {
    struct traced_heap *heap;
    const struct dominator_tree *tree;
    const struct outline_request *request;
    struct outline *outline;
    VECTOR(struct opening) openings; /* those of one level, as is all below */
    uint64_t *opened;                /* their nodes, and the links of their chains */
    uint32_t *opening_numbers;       /* by opened node */
    uint32_t first_opened[FEW_PARENTS];
    uint64_t opened_count;
    uint64_t *children;
    struct latest_share {
        size_t row;
        struct class_share *share;
    } * latest_shares;         /* by class index */
    struct address_map shares; /* by opening and class */
};

uint32_t heaviest_referent(const struct traced_heap *heap, const struct dominator_tree *tree,
                           uint32_t node) {
    const uint32_t *edges = node_edges(heap, node);
    uint32_t heaviest = GRAPH_NO_NODE;
    for (uint32_t edge = 0; edge < graph_degree(heap->rows, node); edge++) {
        if (tree->parents[edges[edge]] == node &&
            (heaviest == GRAPH_NO_NODE || tree->retained[edges[edge]] > tree->retained[heaviest])) {
            heaviest = edges[edge];
        }
    }
    return heaviest;
}

/* The one child of class `type` that `node` refers to. Two would make a tree and not a chain. */
static uint32_t only_child_of_class(const struct builder *builder, uint32_t node,
                                    const struct java_class *type) {
    const uint32_t *edges = node_edges(builder->heap, node);
    uint32_t found = GRAPH_NO_NODE;
    for (uint32_t edge = 0; edge < graph_degree(builder->heap->rows, node); edge++) {
        const uint32_t child = edges[edge];
        if (child != found && builder->tree->parents[child] == node &&
            node_class(builder->heap, child) == type) {
            if (found != GRAPH_NO_NODE) {
                return GRAPH_NO_NODE;
            }
            found = child;
        }
    }
    return found;
}

static void open_node(struct builder *builder, uint32_t node) {
    if (builder->opened_count < FEW_PARENTS) {
        builder->first_opened[builder->opened_count] = node;
    }
    builder->opened_count++;
    bitmap_set(builder->opened, node);
    builder->opening_numbers[node] = (uint32_t)builder->openings.count - 1;
}

/* Counts the links from `node` on, and opens them if asked to. One other object may stand between
 * two links, as an AtomicReference often does. */
static uint32_t follow_chain(struct builder *builder, uint32_t node, bool opening) {
    const struct java_class *type = node_class(builder->heap, node);
    for (uint32_t links = 1;; links++) {
        if (graph_degree(builder->heap->rows, node) > MOST_LINK_REFERENCES) {
            return links;
        }
        uint32_t between = node;
        uint32_t next = only_child_of_class(builder, node, type);
        if (next == GRAPH_NO_NODE) {
            between = heaviest_referent(builder->heap, builder->tree, node);
            if (between != GRAPH_NO_NODE && node_class(builder->heap, between) != type &&
                graph_degree(builder->heap->rows, between) <= MOST_LINK_REFERENCES) {
                next = only_child_of_class(builder, between, type);
            }
        }
        if (next == GRAPH_NO_NODE) {
            return links;
        }
        if (opening) {
            open_node(builder, between);
            open_node(builder, next);
        }
        node = next;
    }
}

static void open_row(struct builder *builder, size_t number) {
    const struct outline_row *row = &builder->outline->items[number];
    const bool any_size = number == 0 && builder->request->lists_small;
    VECTOR_PUSH(
        &builder->openings,
        (struct opening){.row = number, .floor = any_size ? 0 : builder->request->least_bytes});
    open_node(builder, row->node);
    if (row->chain > 1) {
        follow_chain(builder, row->node, true);
    }
}

/* Which of 64 parents are opened. Compilers vectorise this, which they cannot do for look-ups in
 * the bitmap, and it is most of the time of a run that has a saved index. */
static uint64_t match_few(const struct builder *builder, const uint32_t *parents) {
    uint8_t matches[64] = {0};
    for (uint64_t index = 0; index < builder->opened_count; index++) {
        const uint32_t wanted = builder->first_opened[index];
        for (size_t node = 0; node < 64; node++) {
            matches[node] |= parents[node] == wanted;
        }
    }
    uint64_t bits = 0;
    for (size_t start = 0; start < 64; start += 8) {
        /* The product gathers the low bits of eight bytes in its top byte. */
        bits |= (load_u64(matches + start) * UINT64_C(0x0102040810204080)) >> 56 << start;
    }
    return bits;
}

static uint64_t match_any(const struct builder *builder, const uint32_t *parents, uint64_t count) {
    uint64_t bits = 0;
    while (count-- > 0) {
        const uint32_t parent = parents[count];
        bits = bits << 1 | (parent != GRAPH_NO_NODE && bitmap_test(builder->opened, parent));
    }
    return bits;
}

static struct error *find_children(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    const struct builder *builder = context;
    for (uint64_t word = begin; word < end; word++) {
        const uint32_t *parents = builder->tree->parents + 64 * word;
        const uint64_t count = smaller(64, builder->heap->rows->node_count - 64 * word);
        const uint64_t bits = count == 64 && builder->opened_count <= FEW_PARENTS
                                  ? match_few(builder, parents)
                                  : match_any(builder, parents, count);
        builder->children[word] = bits & ~builder->opened[word];
    }
    return NULL;
}

static struct class_share *find_share(struct builder *builder, struct opening *opening,
                                      uint32_t class_index) {
    const uint64_t key = (uint64_t)opening->row << 32 | class_index;
    struct class_share *share = address_map_get(&builder->shares, key);
    if (share == NULL) {
        share = arena_allocate(&builder->heap->arena, 1, sizeof(*share));
        share->type = builder->heap->classes->items[class_index];
        address_map_put(&builder->shares, key, share);
        VECTOR_PUSH(&opening->shares, share);
    }
    return share;
}

static inline struct class_share *share_of(struct builder *builder, struct opening *opening,
                                           uint32_t node) {
    const uint32_t class_index = graph_shape(builder->heap->rows, node)->class_index;
    struct latest_share *latest = &builder->latest_shares[class_index];
    if (latest->share == NULL || latest->row != opening->row) {
        *latest = (struct latest_share){opening->row, find_share(builder, opening, class_index)};
    }
    return latest->share;
}

static int compare_candidates(const void *left_item, const void *right_item) {
    const struct candidate *left = left_item;
    const struct candidate *right = right_item;
    const int order = compare_unsigned(right->retained, left->retained);
    return order != 0 ? order : compare_unsigned(left->node, right->node);
}

/* Children come in ascending order, so a later one that only equals the last kept cannot win. */
static void keep_largest(struct opening *opening, uint64_t most) {
    VECTOR_SORT(&opening->candidates, compare_candidates);
    if (opening->candidates.count > most) {
        opening->candidates.count = most;
        opening->floor = most > 0 ? opening->candidates.items[most - 1].retained + 1 : UINT64_MAX;
    }
}

static void add_child(struct builder *builder, uint32_t node) {
    const uint64_t retained = builder->tree->retained[node];
    const uint32_t number = builder->opening_numbers[builder->tree->parents[node]];
    struct opening *opening = &builder->openings.items[number];
    struct class_share *share = share_of(builder, opening, node);
    share->total.objects++;
    share->total.bytes += retained;
    if (retained >= opening->floor) {
        VECTOR_PUSH(&opening->candidates, (struct candidate){retained, node});
        if (opening->candidates.count / 2 > builder->request->most_children) {
            keep_largest(opening, builder->request->most_children);
        }
    }
}

static int compare_shares(const void *left_item, const void *right_item) {
    const struct class_share *left = left_item;
    const struct class_share *right = right_item;
    const int order = compare_unsigned(right->total.bytes, left->total.bytes);
    return order != 0 ? order : compare_unsigned(left->type->index, right->type->index);
}

static void list_candidates(struct builder *builder, struct opening *opening) {
    const uint32_t depth = builder->outline->items[opening->row].depth + 1;
    for (size_t index = 0; index < opening->candidates.count; index++) {
        const struct candidate child = opening->candidates.items[index];
        const uint32_t links = follow_chain(builder, child.node, false);
        VECTOR_PUSH(builder->outline,
                    (struct outline_row){child.node, (uint32_t)opening->row, depth,
                                         links >= SHORTEST_CHAIN ? links : 1, NULL});
        struct class_share *share = share_of(builder, opening, child.node);
        share->total.objects--;
        share->total.bytes -= child.retained;
    }
}

static void close_opening(struct builder *builder, struct opening *opening) {
    struct arena *arena = &builder->heap->arena;
    struct outline_children *children = arena_allocate(arena, 1, sizeof(*children));
    struct class_share *shares = arena_allocate(arena, opening->shares.count, sizeof(*shares));
    keep_largest(opening, builder->request->most_children);
    children->first_row = builder->outline->count;
    children->row_count = opening->candidates.count;
    list_candidates(builder, opening);
    for (size_t index = 0; index < opening->shares.count; index++) {
        const struct class_share *share = opening->shares.items[index];
        if (share->total.objects > 0) {
            shares[children->share_count++] = *share;
            children->rest.objects += share->total.objects;
            children->rest.bytes += share->total.bytes;
        }
    }
    qsort(shares, children->share_count, sizeof(*shares), compare_shares);
    children->shares = shares;
    builder->outline->items[opening->row].children = children;
    VECTOR_FREE(&opening->candidates);
    VECTOR_FREE(&opening->shares);
}

/* Lists the children of the rows that have been opened. */
static struct error *add_level(struct builder *builder) {
    const uint64_t words = bitmap_words(builder->heap->rows->node_count);
    TRY(workers_for(words, 1 << 12, find_children, builder));
    for (uint64_t word = 0; word < words; word++) {
        for (uint64_t bits = builder->children[word]; bits != 0; bits &= bits - 1) {
            add_child(builder, (uint32_t)(64 * word) + (uint32_t)__builtin_ctzll(bits));
        }
    }
    for (size_t index = 0; index < builder->openings.count; index++) {
        close_opening(builder, &builder->openings.items[index]);
    }
    builder->openings.count = 0;
    builder->opened_count = 0;
    address_map_free(&builder->shares);
    memset(builder->opened, 0, words * sizeof(*builder->opened));
    return NULL;
}

static struct error *add_levels(struct builder *builder) {
    const struct outline *outline = builder->outline;
    open_row(builder, 0);
    for (uint64_t depth = 1; builder->openings.count > 0; depth++) {
        const size_t level_start = outline->count;
        TRY(add_level(builder));
        for (size_t row = level_start; row < outline->count && depth < builder->request->depth;
             row++) {
            const uint32_t node = outline->items[row].node;
            const uint64_t retained = builder->tree->retained[node];
            if (retained >= builder->request->least_bytes &&
                retained > node_bytes(builder->heap, node)) {
                open_row(builder, row);
            }
        }
    }
    return NULL;
}

struct error *outline_build(struct traced_heap *heap, const struct outline_request *request,
                            struct outline *outline) {
    struct builder builder = {.heap = heap, .request = request, .outline = outline};
    TRY(traced_heap_dominators(heap, &builder.tree));
    TRY(SCRATCH_SET(heap, builder.opened));
    TRY(SCRATCH_SET(heap, builder.children));
    TRY(SCRATCH_ARRAY(heap, builder.opening_numbers, heap->rows->node_count, "the tree's rows"));
    builder.latest_shares =
        arena_allocate(&heap->arena, heap->classes->count, sizeof(*builder.latest_shares));
    VECTOR_PUSH(outline, (struct outline_row){.node = request->subject, .chain = 1});
    struct error *error = add_levels(&builder);
    VECTOR_FREE(&builder.openings);
    return error;
}
