/* Every job of every engine against its definition, on seeded random graphs. */
#include "core/base/large.h"
#include "tests/gpu/agreement.h"
#include "tests/gpu/support/plain.h"

static const enum engine_choice engines[] = {ENGINE_CPU, ENGINE_TWIN, ENGINE_GPU};

static void assert_every_job_agrees(struct subject *subject, uint32_t node_step,
                                    uint32_t group_step) {
    for (uint64_t variant = 0; variant < 16; variant++) {
        assert_cut_trace_agrees(subject, variant, 20);
    }
    assert_class_totals_agree(subject);
    assert_paths_agree(subject);
    assert_groups_agree(subject, 3, 1);
    assert_groups_agree(subject, RECIPE_CLASSES + 10, group_step);
    assert_dominators_agree(subject, node_step);
    ck_assert_uint_eq(subject->notes.messages.count, 0);
}

START_TEST(small_graphs_agree_with_the_definitions) {
    for (uint64_t seed = 0; seed < 10 + SCALED(200); seed++) {
        const uint32_t objects = (uint32_t)(seed < 4 ? seed : mix(seed, 0) % 400);
        struct subject subject;
        subject_open(&subject, engines[_i], (struct generator){&random_graph, objects, seed});
        assert_every_job_agrees(&subject, 1, 1);
        subject_close(&subject);
    }
}
END_TEST

/* Large enough for every pass to be shared among the workers. */
START_TEST(large_graphs_agree_with_the_definitions) {
    for (uint64_t seed = 0; seed < 2 + SCALED(5); seed++) {
        const struct recipe *recipe = seed == 0 ? &heap_shaped : &random_graph;
        const uint32_t objects = 70000 + SCALED(130000);
        struct subject subject;
        subject_open(&subject, engines[_i], (struct generator){recipe, objects, seed});
        assert_every_job_agrees(&subject, objects / 9, 23);
        subject_close(&subject);
    }
}
END_TEST

START_TEST(paths_around_cuts_agree_with_the_definition) {
    for (uint64_t seed = 0; seed < 100; seed++) {
        const struct recipe *recipe = seed == 0 ? &heap_shaped : &random_graph;
        const uint32_t objects = seed < 3 ? 70000 + SCALED(130000) : (uint32_t)(mix(seed, 0) % 400);
        struct subject subject;
        subject_open(&subject, ENGINE_CPU, (struct generator){recipe, objects, seed});
        assert_path_finder_agrees(&subject);
        subject_close(&subject);
    }
}
END_TEST

/* As under leaked loaders: most classes have an instance or two, and some have none. */
static void deal_many_classes(struct graph *graph, uint64_t seed) {
    graph->class_count = graph->shape_count = 2 * graph->node_count;
    large_free(graph->shapes);
    assert_ok(LARGE_ALLOCATE(graph->shapes, graph->shape_count, "a test"));
    for (uint32_t shape = 0; shape < graph->shape_count; shape++) {
        graph->shapes[shape] = (struct shape){16 + 8 * (mix(seed, shape) % 50), shape};
    }
    for (uint32_t node = 1; node < graph->node_count; node++) {
        const uint64_t bits = mix(~seed, node);
        graph->node_shapes[node] = bits >> 62 == 0
                                       ? graph->node_shapes[larger(node - 1, 1)]
                                       : (uint32_t)(bits % larger(graph->shape_count, 1));
    }
}

static void assert_many_groups_agree(struct subject *subject, enum engine_choice choice) {
    struct graph *graph = &subject->graph;
    engine_close(subject->engine);
    deal_many_classes(graph, subject->generator.seed);
    assert_ok(engine_open(graph, choice, &subject->notes, &subject->engine));
    const uint32_t count = graph->class_count / 3 * 2;
    uint32_t *groups = keep(allocate(graph->class_count, sizeof(*groups)));
    struct total *totals = keep(allocate(count, sizeof(*totals)));
    for (uint32_t index = 0; index < graph->class_count; index++) {
        groups[index] = index % 11 == 3 ? ENGINE_NO_GROUP : index % count;
    }
    assert_ok(engine_retained_groups(subject->engine, groups, count, totals, &subject->notes));
    for (uint32_t group = 0; group < count; group += 3) {
        const struct total expected = plain_retained_group(graph, subject->live, groups, group);
        ck_assert_uint_eq(totals[group].objects, expected.objects);
        ck_assert_uint_eq(totals[group].bytes, expected.bytes);
    }
}

START_TEST(thousands_of_groups_agree_with_the_definition) {
    for (uint64_t seed = 0; seed < 1 + SCALED(5); seed++) {
        struct subject subject;
        const struct recipe *recipe = seed == 0   ? &heap_shaped
                                      : seed == 1 ? &singly_linked_list
                                                  : &random_graph;
        subject_open(&subject, engines[_i], (struct generator){recipe, 1500 + SCALED(2500), seed});
        assert_many_groups_agree(&subject, engines[_i]);
        subject_close(&subject);
    }
}
END_TEST

SUITE(engine_random) {
    tcase_add_test(tests, paths_around_cuts_agree_with_the_definition);
    ADD_FOR_EACH(tests, thousands_of_groups_agree_with_the_definition, engines);
    ADD_FOR_EACH(tests, small_graphs_agree_with_the_definitions, engines);
    ADD_FOR_EACH(tests, large_graphs_agree_with_the_definitions, engines);
}
