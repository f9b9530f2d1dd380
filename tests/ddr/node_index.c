/* The index between addresses and nodes, against a plain sorted list, on seeded random heaps. */
#include "ddr/analysis/graph/node_index.h"
#include "tests/support/suite.h"

struct random_heap {
    struct span_list spans;
    VECTOR(struct heap_entry) objects;
};

/* Spans that touch, share a cell, lie near and lie terabytes apart; some are empty. */
static struct random_heap make_heap(uint64_t seed, uint64_t granule) {
    static const uint64_t gaps[] = {0, 0, 3, 1000, UINT64_C(1) << 40};
    struct random_heap heap = {0};
    uint64_t address = granule * (1 + next_random(&seed) % 100);
    for (int span = 0; span < 200; span++) {
        const uint64_t start = address + granule * gaps[next_random(&seed) % COUNT_OF(gaps)];
        const uint64_t end = start + granule * (1 + next_random(&seed) % (span % 3 ? 300 : 10));
        for (address = start + granule * (next_random(&seed) % 3); address < end;
             address += granule * (1 + next_random(&seed) % (span % 7 ? 5 : 150))) {
            VECTOR_PUSH(&heap.objects, (struct heap_entry){.address = address});
        }
        VECTOR_PUSH(&heap.spans, (struct heap_span){.start = start, .end = end});
        address = end;
    }
    keep(heap.spans.items);
    keep(heap.objects.items);
    return heap;
}

static void build_index(const struct random_heap *heap, uint32_t shift, struct node_index *index) {
    assert_ok(node_index_open(index, &heap->spans, shift));
    size_t next = 0;
    for (size_t span = 0; span < heap->spans.count; span++) {
        const size_t first = next;
        while (next < heap->objects.count &&
               heap->objects.items[next].address < heap->spans.items[span].end) {
            next++;
        }
        node_index_add(index, span,
                       &(struct heap_batch){heap->objects.items + first, next - first, NULL, 0});
        index->spans.items[span].first_node = 1 + first;
    }
    index->spans.items[heap->spans.count].first_node = 1 + next;
    for (size_t span = heap->spans.count; span-- > 0;) {
        node_index_rank(index, span);
    }
}

START_TEST(addresses_and_nodes_correspond) {
    const uint32_t shift = 2 + _i % 2;
    const struct random_heap heap = make_heap(1 + _i, UINT64_C(1) << shift);
    struct node_index index;
    build_index(&heap, shift, &index);
    ck_assert_uint_gt(index.zones.count, 1);
    uint64_t previous = 0;
    for (uint32_t node = 1; node <= heap.objects.count; node++) {
        const uint64_t address = heap.objects.items[node - 1].address;
        const uint64_t between = previous + (address - previous) / 2;
        if (node_index_node(&index, address) != node ||
            node_index_address(&index, node) != address ||
            node_index_node_from(&index, address) != node ||
            node_index_node_from(&index, address + 1) != node + 1 ||
            node_index_node_from(&index, between) != node ||
            node_index_node(&index, between) != GRAPH_NO_NODE ||
            node_index_node(&index, address + 1) != GRAPH_NO_NODE) {
            ck_abort_msg("node %" PRIu32 " at " ADDRESS_FORMAT " is misplaced", node, address);
        }
        previous = address;
    }
    ck_assert_uint_eq(node_index_node(&index, UINT64_MAX - 7), GRAPH_NO_NODE);
    ck_assert_uint_eq(node_index_node_from(&index, UINT64_MAX), heap.objects.count + 1);
    node_index_free(&index);
}
END_TEST

START_TEST(an_empty_heap_has_no_nodes) {
    struct node_index index;
    build_index(&(struct random_heap){0}, 3, &index);
    ck_assert_uint_eq(node_index_node(&index, 8), GRAPH_NO_NODE);
    ck_assert_uint_eq(node_index_node_from(&index, 8), 1);
    node_index_free(&index);
}
END_TEST

SUITE(node_index) {
    tcase_add_loop_test(tests, addresses_and_nodes_correspond, 0, 8);
    tcase_add_test(tests, an_empty_heap_has_no_nodes);
}
