#include "tests/gpu/agreement.h"

#include <string.h>

#include "core/base/bitmap.h"
#include "core/base/workers.h"
#include "gpu/path_finder.h"
#include "tests/gpu/support/plain.h"
#include "tests/support/run.h"

/* Check's own assertions write to a file even when they hold, which is too slow for millions. */
#define REQUIRE(subject, condition, item)                                                          \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            ck_abort_msg("%s at %" PRIu64 ": %s of %" PRIu32 ", seed %" PRIu64 ", on %s",          \
                         #condition, (uint64_t)(item), (subject)->generator.recipe->name,          \
                         (subject)->generator.objects, (subject)->generator.seed,                  \
                         engine_name((subject)->engine));                                          \
        }                                                                                          \
    } while (0)

void subject_open(struct subject *subject, enum engine_choice choice, struct generator generator) {
    workers_set_count(TEST_WORKERS);
    *subject = (struct subject){.generator = generator};
    assert_ok(generate_graph(&generator, &subject->graph));
    struct error *error = engine_open(&subject->graph, choice, &subject->notes, &subject->engine);
    if (error != NULL && choice == ENGINE_GPU && error->kind == ERROR_UNSUPPORTED) {
        skip_without_gpu(error->message);
    }
    assert_ok(error);
    subject->live = plain_trace(&subject->graph, &(struct trace_request){0});
}

void subject_close(struct subject *subject) {
    engine_close(subject->engine);
    graph_free(&subject->graph);
    notes_free(&subject->notes);
    free(subject->live);
}

struct error *subject_reopen(struct subject *subject, struct device *device, bool falls_back) {
    engine_close(subject->engine);
    notes_free(&subject->notes);
    subject->notes = (struct notes){0};
    return engine_open_on(&subject->graph, device, falls_back, &subject->notes, &subject->engine);
}

void assert_device_error(struct error *error, const char *words) {
    ck_assert_msg(error != NULL, "no error says '%s'", words);
    assert_contains(error->message, words);
    ck_assert_int_eq(error->kind, ERROR_DEVICE);
    error_free(error);
}

/* Results need not be cleared first, so they are given dirty. */
static void *dirty(size_t count, size_t size) {
    return memset(allocate(count, size), 0x5a, count * size);
}

void assert_trace_agrees(struct subject *subject, const struct trace_request *request) {
    const uint64_t words = bitmap_words(subject->graph.node_count);
    uint64_t *marks = dirty(words, sizeof(*marks));
    uint64_t *expected = plain_trace(&subject->graph, request);
    assert_ok(engine_trace(subject->engine, request, marks, &subject->notes));
    for (uint64_t word = 0; word < words; word++) {
        REQUIRE(subject, marks[word] == expected[word], word);
    }
    free(marks);
    free(expected);
}

static uint64_t *random_set(uint64_t bits, uint64_t count, uint64_t *state) {
    uint64_t *set = allocate(bitmap_words(bits), sizeof(*set));
    for (uint64_t index = 0; bits > 0 && index < count; index++) {
        bitmap_set(set, next_random(state) % bits);
    }
    return set;
}

void assert_cut_trace_agrees(struct subject *subject, uint64_t seed, uint64_t rarity) {
    const uint32_t nodes = subject->graph.node_count;
    const uint64_t edges = subject->graph.edge_count;
    uint64_t state = mix(seed, subject->generator.seed);
    uint32_t starts[4];
    for (size_t index = 0; index < COUNT_OF(starts); index++) {
        starts[index] = index == 1 ? starts[0] : (uint32_t)(next_random(&state) % nodes);
    }
    uint64_t *cut_nodes = random_set(nodes, 1 + nodes / rarity, &state);
    uint64_t *cut_edges = random_set(edges, 1 + edges / rarity, &state);
    const struct trace_request request = {
        .cut_nodes = seed & 1 ? cut_nodes : NULL,
        .cut_edges = seed & 2 ? cut_edges : NULL,
        .starts = seed & 4 ? starts : NULL,
        .start_count = seed & 4 ? COUNT_OF(starts) : 0,
        .first_node = seed & 8 ? (uint32_t)(next_random(&state) % (nodes / 4 + 1)) : 0,
        .end_node = seed & 8 ? nodes - (uint32_t)(next_random(&state) % (nodes / 4 + 1)) : 0,
    };
    assert_trace_agrees(subject, &request);
    free(cut_nodes);
    free(cut_edges);
}

static bool same_total(struct total left, struct total right) {
    return left.objects == right.objects && left.bytes == right.bytes;
}

void assert_class_totals_agree(struct subject *subject) {
    const struct graph *graph = &subject->graph;
    uint64_t state = mix(subject->generator.seed, 0);
    uint64_t *some = random_set(graph->node_count, graph->node_count / 3, &state);
    for (int variant = 0; variant < 4; variant++) {
        const uint64_t *included = variant & 1 ? subject->live : NULL;
        const uint64_t *excluded = variant & 2 ? some : NULL;
        struct total *totals = dirty(graph->class_count, sizeof(*totals));
        struct total *expected = plain_class_totals(graph, included, excluded);
        assert_ok(
            engine_class_totals(subject->engine, included, excluded, totals, &subject->notes));
        for (uint32_t index = 0; index < graph->class_count; index++) {
            REQUIRE(subject, same_total(totals[index], expected[index]), index);
        }
        free(totals);
        free(expected);
    }
    free(some);
}

void assert_paths_agree(struct subject *subject) {
    uint32_t *previous = dirty(subject->graph.node_count, sizeof(*previous));
    uint32_t *expected = plain_shortest_paths(&subject->graph);
    assert_ok(engine_shortest_paths(subject->engine, previous, &subject->notes));
    for (uint32_t node = 0; node < subject->graph.node_count; node++) {
        REQUIRE(subject, previous[node] == expected[node], node);
    }
    free(previous);
    free(expected);
}

/* An edge to node 0 leads nowhere new. */
static uint32_t *plain_paths_around(const struct graph *graph, const struct path_request *request) {
    struct graph rest = *graph;
    rest.edges = allocate(graph->edge_count, sizeof(*rest.edges));
    for (uint64_t edge = 0; edge < graph->edge_count; edge++) {
        const bool is_cut = (request->cut_edges != NULL && bitmap_test(request->cut_edges, edge)) ||
                            bitmap_test(request->cut_nodes, graph->edges[edge]);
        rest.edges[edge] = is_cut ? GRAPH_ROOT : graph->edges[edge];
    }
    uint32_t *previous = plain_shortest_paths(&rest);
    free(rest.edges);
    return keep(previous);
}

static void assert_opening_agrees(struct subject *subject, struct path_finder *finder,
                                  struct path_request request, const uint32_t *before) {
    request.frontier = keep(allocate(subject->graph.node_count, sizeof(*request.frontier)));
    request.frontier_count = 0;
    request.cut_edges = NULL;
    for (uint32_t node = 0; node < subject->graph.node_count; node++) {
        if (bitmap_test(finder->reached, node)) {
            request.frontier[request.frontier_count++] = node;
        }
    }
    assert_ok(path_finder_extend(finder, &request));
    const uint32_t *open = plain_paths_around(&subject->graph, &request);
    for (uint32_t node = 1; node < subject->graph.node_count; node++) {
        REQUIRE(subject, bitmap_test(finder->reached, node) == (open[node] != GRAPH_NO_NODE), node);
        REQUIRE(subject, before[node] == GRAPH_NO_NODE || finder->previous[node] == before[node],
                node);
    }
}

void assert_path_finder_agrees(struct subject *subject) {
    const struct graph *graph = &subject->graph;
    const uint32_t nodes = graph->node_count;
    uint64_t state = mix(subject->generator.seed, 1);
    struct path_finder finder = {.graph = graph,
                                 .previous = keep(allocate(nodes, sizeof(uint32_t))),
                                 .reached = keep(random_set(nodes, 0, &state)),
                                 .spare_set = keep(random_set(nodes, 0, &state)),
                                 .queue = keep(allocate(nodes, sizeof(uint32_t)))};
    uint32_t goal = (uint32_t)(next_random(&state) % nodes);
    struct path_request request = {
        .frontier = (uint32_t[]){GRAPH_ROOT},
        .frontier_count = 1,
        .cut_edges = keep(random_set(graph->edge_count, graph->edge_count / 10, &state)),
        .cut_nodes = keep(random_set(nodes, nodes / 30, &state)),
        .goals = &goal,
        .goal_count = 1};
    const uint32_t *expected = plain_paths_around(graph, &request);
    assert_ok(path_finder_restart(&finder));
    assert_ok(path_finder_extend(&finder, &request));
    for (uint32_t node = goal; node != GRAPH_NO_NODE; node = expected[node]) {
        REQUIRE(subject, finder.previous[node] == expected[node], node);
    }
    request.goal_count = 0;
    assert_ok(path_finder_restart(&finder));
    assert_ok(path_finder_extend(&finder, &request));
    for (uint32_t node = 0; node < nodes; node++) {
        REQUIRE(subject, finder.previous[node] == expected[node], node);
    }
    assert_opening_agrees(subject, &finder, request, expected);
}

void assert_groups_agree(struct subject *subject, uint32_t group_count, uint32_t step) {
    uint32_t class_groups[RECIPE_CLASSES];
    for (uint32_t index = 0; index < RECIPE_CLASSES; index++) {
        class_groups[index] = index % 11 == 3 ? ENGINE_NO_GROUP : index % group_count;
    }
    struct total *totals = dirty(group_count, sizeof(*totals));
    assert_ok(engine_retained_groups(subject->engine, class_groups, group_count, totals,
                                     &subject->notes));
    for (uint32_t group = 0; group < group_count; group += step) {
        const struct total expected =
            plain_retained_group(&subject->graph, subject->live, class_groups, group);
        REQUIRE(subject, same_total(totals[group], expected), group);
    }
    free(totals);
}

/* With the sums right, the same bytes mean that the subtree holds nothing else. */
static void assert_subtree_is_what_is_lost(struct subject *subject,
                                           const struct dominator_tree *tree, uint32_t top) {
    uint64_t *lost = plain_dominated(&subject->graph, subject->live, top);
    REQUIRE(subject, tree->retained[top] == plain_total(&subject->graph, lost).bytes, top);
    for (uint32_t node = 1; node < subject->graph.node_count; node++) {
        if (bitmap_test(subject->live, node)) {
            const bool parent_lost = bitmap_test(lost, tree->parents[node]);
            REQUIRE(subject, parent_lost == (node != top && bitmap_test(lost, node)), top);
        }
    }
    free(lost);
}

static void assert_sums_add_up(struct subject *subject, const struct dominator_tree *tree) {
    const struct graph *graph = &subject->graph;
    uint64_t *sums = allocate(graph->node_count, sizeof(*sums));
    for (uint32_t node = 1; node < graph->node_count; node++) {
        const bool live = bitmap_test(subject->live, node);
        REQUIRE(subject, live == (tree->parents[node] != GRAPH_NO_NODE), node);
        if (live) {
            sums[node] += graph_shape(graph, node)->bytes;
            sums[tree->parents[node]] += tree->retained[node];
        }
    }
    for (uint32_t node = 0; node < graph->node_count; node++) {
        REQUIRE(subject, tree->retained[node] == sums[node], node);
    }
    free(sums);
}

void assert_tree_agrees(struct subject *subject, const struct dominator_tree *tree, uint32_t step) {
    const struct generator *generator = &subject->generator;
    REQUIRE(subject, tree->parents[GRAPH_ROOT] == GRAPH_NO_NODE, GRAPH_ROOT);
    assert_sums_add_up(subject, tree);
    for (uint32_t node = 1; node <= generator->objects; node++) {
        const uint32_t parent = tree->parents[node];
        if (generator->recipe->dominator != NULL) {
            REQUIRE(subject, parent == generator->recipe->dominator(generator, node), node);
        } else if (node % step == 0) {
            assert_subtree_is_what_is_lost(subject, tree, node);
            if (step > 1 && parent != GRAPH_NO_NODE) {
                assert_subtree_is_what_is_lost(subject, tree, parent);
            }
        }
    }
}

void assert_dominators_agree(struct subject *subject, uint32_t step) {
    struct dominator_tree tree;
    assert_ok(engine_dominators(subject->engine, &tree, &subject->notes));
    assert_tree_agrees(subject, &tree, step);
    dominator_tree_free(&tree);
}
