/* Dominators by lowering labels: on the twin, and on the CPU's folded graph. */
#include "core/base/large.h"
#include "core/base/progress.h"
#include "core/base/workers.h"
#include "gpu/cpu/cpu.h"
#include "gpu/cpu/lowered_core.h"
#include "gpu/device/jobs.h"
#include "tests/gpu/agreement.h"
#include "tests/gpu/support/effort.h"
#include "tests/gpu/support/knots.h"
#include "tests/support/run.h"

static bool searched;

static void ignore_advance(const char *phase, uint64_t done, uint64_t total) {
    (void)phase;
    (void)done;
    (void)total;
}

static void note_search(const char *phase, double seconds) {
    (void)seconds;
    searched |= strcmp(phase, "finding semidominators") == 0;
}

static void watch_for_a_search(void) {
    static const struct progress_observer observer = {ignore_advance, note_search};
    searched = false;
    progress_observe(&observer);
}

static struct dominator_tree empty_tree(const struct graph *graph) {
    struct dominator_tree tree = {0};
    assert_ok(LARGE_ALLOCATE(tree.parents, graph->node_count, "a test"));
    return tree;
}

static struct dominator_tree tree_on_cpu(const struct graph *graph, bool lowers) {
    struct dominator_tree tree = empty_tree(graph);
    assert_ok(cpu_dominator_tree(graph, lowers, &tree));
    progress_end();
    return tree;
}

struct knot {
    const struct recipe *recipe;
    uint32_t most_passes; /* MOST_PASSES if it never settles */
};

static const struct knot knots[] = {
    {&singly_linked_list, 2},
    {&doubly_linked_list, 2},
    {&list_with_garbage_referrers, 2},
    {&ladder, 6},
    {&queue_and_array, 2},
    {&deque, 6},
    {&deque_through_holders, 6},
    {&deque_through_junctions, MOST_PASSES},
    {&nested_loops, 6},
    {&grid, 6},
};

static struct generator knot_generator(struct knot knot) {
    return (struct generator){knot.recipe, 20000 + SCALED(50000), 0};
}

START_TEST(the_twin_needs_few_passes_or_hands_over) {
    struct subject subject;
    struct effort effort = {0};
    subject_open(&subject, ENGINE_CPU, knot_generator(knots[_i]));
    assert_ok(subject_reopen(&subject, counting_twin_open(&effort), false));
    effort = (struct effort){0};
    watch_for_a_search();
    assert_dominators_agree(&subject, 1);
    ck_assert_int_eq(searched, knots[_i].most_passes == MOST_PASSES);
    ck_assert(!searched || engine_handed_over(subject.engine));
    ck_assert_uint_ge(effort.passes, 2);
    ck_assert_uint_le(effort.passes, knots[_i].most_passes);
    ck_assert_uint_le(effort.visits, 30 * subject.graph.edge_count);
    ck_assert_uint_le(effort.waits, 300);
    subject_close(&subject);
}
END_TEST

START_TEST(the_cpu_searches_only_where_labels_do_not_settle) {
    struct subject subject;
    subject_open(&subject, ENGINE_CPU, knot_generator(knots[_i]));
    watch_for_a_search();
    struct dominator_tree tree = tree_on_cpu(&subject.graph, true);
    assert_tree_agrees(&subject, &tree, 1);
    ck_assert_int_eq(searched, knots[_i].most_passes == MOST_PASSES);
    dominator_tree_free(&tree);
    subject_close(&subject);
}
END_TEST

/* Its floods stall after `levels`, so that even a small graph jumps. */
static struct dominator_tree tree_on_impatient_twin(const struct graph *graph, uint32_t levels,
                                                    struct effort *effort) {
    struct dominator_tree tree = empty_tree(graph);
    struct device *device = counting_twin_open(effort);
    struct resident resident;
    assert_ok(resident_open(&resident, device, graph));
    resident.most_thin_levels = levels;
    device_dominator_tree(&resident, &tree);
    assert_ok(resident_end_job(&resident));
    resident_close(&resident);
    device->close(device);
    return tree;
}

START_TEST(small_random_graphs_agree_with_the_definition) {
    struct effort effort = {0};
    for (uint64_t seed = 0; seed < 30 + SCALED(270); seed++) {
        const uint32_t objects = (uint32_t)(seed < 4 ? seed : mix(seed, 1) % 300);
        struct subject subject;
        subject_open(&subject, ENGINE_CPU, (struct generator){&random_graph, objects, seed});
        watch_for_a_search();
        struct dominator_tree trees[] = {tree_on_cpu(&subject.graph, true),
                                         tree_on_impatient_twin(&subject.graph, seed % 4, &effort)};
        ck_assert(!searched);
        for (size_t index = 0; index < COUNT_OF(trees); index++) {
            assert_tree_agrees(&subject, &trees[index], 1);
            dominator_tree_free(&trees[index]);
        }
        subject_close(&subject);
    }
    ck_assert_uint_gt(effort.jumps, 0);
}
END_TEST

/* Large enough for every launch to be shared among the workers. */
START_TEST(large_random_graphs_agree_with_the_search) {
    for (uint64_t seed = 0; seed < 2 + SCALED(4); seed++) {
        struct subject subject;
        subject_open(&subject, ENGINE_CPU,
                     (struct generator){seed == 0 ? &heap_shaped : &random_graph, 60000, seed});
        struct dominator_tree expected = tree_on_cpu(&subject.graph, false);
        watch_for_a_search();
        struct dominator_tree trees[] = {
            tree_on_cpu(&subject.graph, true),
            tree_on_impatient_twin(&subject.graph, 2, &(struct effort){0})};
        ck_assert(!searched);
        for (size_t index = 0; index < COUNT_OF(trees); index++) {
            ck_assert(memcmp(trees[index].parents, expected.parents,
                             subject.graph.node_count * sizeof(uint32_t)) == 0);
            dominator_tree_free(&trees[index]);
        }
        dominator_tree_free(&expected);
        subject_close(&subject);
    }
}
END_TEST

START_TEST(the_cpu_lowers_labels_only_with_cores_and_memory_to_spare) {
    const uint32_t nodes = 5000000;
    workers_set_count(16);
    ck_assert(lowering_pays(nodes));
    ck_assert(!lowering_pays(nodes / 100));
    workers_set_count(2);
    ck_assert(!lowering_pays(nodes));
    workers_set_count(16);
    ck_assert(!large_can_spare(UINT64_C(1) << 60));
    large_set_budget(UINT64_C(1) << 30, NULL);
    ck_assert(!lowering_pays(nodes));
}
END_TEST

SUITE(engine_labels) {
    ADD_FOR_EACH(tests, the_twin_needs_few_passes_or_hands_over, knots);
    ADD_FOR_EACH(tests, the_cpu_searches_only_where_labels_do_not_settle, knots);
    tcase_add_test(tests, small_random_graphs_agree_with_the_definition);
    tcase_add_test(tests, large_random_graphs_agree_with_the_search);
    tcase_add_test(tests, the_cpu_lowers_labels_only_with_cores_and_memory_to_spare);
}
