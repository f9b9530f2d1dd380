/* Every job of every engine against its definition, on seeded random graphs. */
#include "tests/gpu/agreement.h"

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

SUITE(engine_random) {
    ADD_FOR_EACH(tests, small_graphs_agree_with_the_definitions, engines);
    ADD_FOR_EACH(tests, large_graphs_agree_with_the_definitions, engines);
}
