/* The shapes that make a careless algorithm quadratic, overflow a stack, or take a launch a node.
 * At these sizes any of that would end in the runner's timeout. */
#include <sys/mman.h>

#include "core/base/bitmap.h"
#include "tests/gpu/agreement.h"

struct hard_shape {
    struct generator generator;
    bool too_deep; /* no jump gets through it, so a device hands it over */
};

static const struct hard_shape hard_shapes[] = {
    {{&singly_linked_list, SCALED(10000000), 0}, false},
    {{&doubly_linked_list, SCALED(10000000), 0}, false},
    {{&list_with_garbage_referrers, SCALED(10000000), 0}, true},
    {{&huge_array, SCALED(50000000), 0}, false},
    {{&ladder, SCALED(10000000), 0}, true},
    {{&queue_and_array, SCALED(10000000), 0}, false},
};

static void assert_shape_is_traced(struct subject *subject, const struct hard_shape *shape) {
    const bool on_device = strcmp(engine_name(subject->engine), "cpu") != 0;
    assert_trace_agrees(subject, &(struct trace_request){0});
    ck_assert_int_eq(engine_handed_over(subject->engine), on_device && shape->too_deep);
}

static void assert_shape_agrees(enum engine_choice choice, struct hard_shape shape) {
    struct subject subject;
    subject_open(&subject, choice, shape.generator);
    assert_shape_is_traced(&subject, &shape);
    assert_dominators_agree(&subject, 1);
    assert_paths_agree(&subject);
    assert_groups_agree(&subject, 2, 1);
    subject_close(&subject);
}

START_TEST(cpu_does_every_job) {
    assert_shape_agrees(ENGINE_CPU, hard_shapes[_i]);
}
END_TEST

START_TEST(gpu_does_every_job) {
    for (size_t index = 0; index < COUNT_OF(hard_shapes); index++) {
        assert_shape_agrees(ENGINE_GPU, hard_shapes[index]);
    }
}
END_TEST

START_TEST(twin_traces) {
    struct subject subject;
    subject_open(&subject, ENGINE_TWIN, hard_shapes[_i].generator);
    assert_shape_is_traced(&subject, &hard_shapes[_i]);
    subject_close(&subject);
}
END_TEST

/* Still far deeper than a device follows a level at a time. */
static struct hard_shape shortened(struct hard_shape shape) {
    shape.generator.objects = 20000 + SCALED(80000);
    return shape;
}

START_TEST(twin_does_every_job) {
    assert_shape_agrees(ENGINE_TWIN, shortened(hard_shapes[_i]));
}
END_TEST

START_TEST(jumps_stop_at_cuts) {
    struct subject subject;
    subject_open(&subject, ENGINE_TWIN, shortened(hard_shapes[_i]).generator);
    for (uint64_t variant = 0; variant < 32; variant++) {
        assert_cut_trace_agrees(&subject, variant, subject.graph.node_count);
    }
    subject_close(&subject);
}
END_TEST

/* Long runs of list, singly or doubly linked and of few classes, with a rare edge to anywhere. */
static uint32_t tangle_degree(const struct generator *generator, uint32_t node) {
    if (node == GRAPH_ROOT || node == generator->objects) {
        return 1;
    }
    return 1 + mix(generator->seed, node / 1500) % 2 + (mix(node, generator->seed) % 3000 == 0);
}

static uint32_t tangle_target(const struct generator *generator, uint32_t node, uint32_t index) {
    if (index == 0) {
        return node == generator->objects || (node > 0 && mix(~node, generator->seed) % 9000 == 0)
                   ? node
                   : node + 1;
    }
    return index == 1 && mix(node, generator->seed) % 3000 != 0
               ? node - 1
               : (uint32_t)(mix(node, index) % generator->objects);
}

/* Where neighbours differ in class, a plain trace can jump and a batch of cuts cannot. */
static uint32_t tangle_class(const struct generator *generator, uint32_t node) {
    if (generator->seed % 2 == 1 && node < 1200) {
        return node % 2;
    }
    return (uint32_t)(mix(node / 2500, generator->seed) % 5);
}

START_TEST(jumps_agree_on_tangled_lists) {
    static const struct recipe tangle = {"tangle", tangle_degree, tangle_target, tangle_class,
                                         NULL};
    int finished_on_device = 0;
    for (uint64_t seed = 0; seed < 6 + SCALED(40); seed++) {
        struct subject subject;
        subject_open(&subject, ENGINE_TWIN, (struct generator){&tangle, 12000, seed});
        for (uint64_t variant = 0; variant < 8; variant++) {
            assert_cut_trace_agrees(&subject, variant, 5000);
        }
        assert_dominators_agree(&subject, 997);
        assert_groups_agree(&subject, 5, 1);
        finished_on_device += !engine_handed_over(subject.engine);
        subject_close(&subject);
    }
    ck_assert_int_ge(finished_on_device, 3);
}
END_TEST

/* Two garbage objects hold so many edges, all to node 0 and never touched, that the rows after
 * them start past 2^32. */
START_TEST(edge_numbers_pass_32_bits) {
    const uint64_t gap = UINT64_C(3) << 30;
    struct subject subject;
    subject_open(&subject, ENGINE_CPU, (struct generator){&singly_linked_list, 1000, 0});
    struct graph *graph = &subject.graph;
    uint32_t *short_edges = graph->edges;
    const uint64_t bytes = (2 * gap + 1000) * sizeof(uint32_t);
    graph->edges = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    ck_assert(graph->edges != MAP_FAILED);
    uint64_t edge = 0;
    for (uint32_t node = 0; node < 1000; node++) {
        graph_set_row_start(graph, node, edge);
        graph->edges[edge] = node + 1 + (node == 99 || node == 399);
        edge += node == 100 || node == 400 ? gap : 1;
    }
    graph_set_row_start(graph, 1000, edge);
    graph_set_row_start(graph, 1001, graph->edge_count = edge);
    bitmap_clear(subject.live, 100);
    bitmap_clear(subject.live, 400);
    subject.generator.recipe = &(struct recipe){.name = "list past 2^32"};

    assert_trace_agrees(&subject, &(struct trace_request){0});
    assert_paths_agree(&subject);
    assert_dominators_agree(&subject, 1);
    munmap(graph->edges, bytes);
    graph->edges = short_edges;
    subject_close(&subject);
}
END_TEST

SUITE(engine_shapes) {
    ADD_FOR_EACH(tests, cpu_does_every_job, hard_shapes);
    tcase_add_test(tests, gpu_does_every_job);
    tcase_add_test(tests, edge_numbers_pass_32_bits);
}

SUITE(engine_jumps) {
    ADD_FOR_EACH(tests, twin_traces, hard_shapes);
    ADD_FOR_EACH(tests, twin_does_every_job, hard_shapes);
    ADD_FOR_EACH(tests, jumps_stop_at_cuts, hard_shapes);
    tcase_add_test(tests, jumps_agree_on_tangled_lists);
}
