/* A device that reports no error and is wrong: the self-test, the certificate and gpu-check. */
#include "core/base/bitmap.h"
#include "gpu/cpu/certificate.h"
#include "tests/gpu/agreement.h"
#include "tests/gpu/support/comparison.h"
#include "tests/gpu/support/plain.h"
#include "tests/support/run.h"

/* The twin, which flips one bit of the first array that it downloads after a kernel has run. */
struct lie {
    enum kernel after;
    uint32_t bit;
    const char *complaint;
};

static struct device twin;
static const struct lie *pending_lie;
static bool lie_is_due;
static bool launched[256];
static bool launched_wide;

static struct error *watched_launch(struct device *device, const struct launch *launch) {
    lie_is_due |= pending_lie != NULL && launch->kernel == pending_lie->after;
    launched[launch->kernel] = true;
    launched_wide |= launch->kernel == KERNEL_mark_target && launch->narrow_levels == 0;
    return twin.launch(device, launch);
}

static struct error *lying_download(struct device *device, void *to, const void *from,
                                    uint64_t bytes) {
    TRY(twin.download(device, to, from, bytes));
    if (lie_is_due && bytes > pending_lie->bit / 8 && bytes > 32) {
        ((uint8_t *)to)[pending_lie->bit / 8] ^= 1 << (pending_lie->bit % 8);
        lie_is_due = false;
        pending_lie = NULL;
    }
    return NULL;
}

static struct device *lying_twin(void) {
    struct device *device = twin_device_open();
    twin = *device;
    device->launch = watched_launch;
    device->download = lying_download;
    return device;
}

static const struct generator small_heap = {&heap_shaped, 12000, 1};

START_TEST(the_self_test_runs_every_kernel) {
    struct subject subject;
    subject_open(&subject, ENGINE_CPU, small_heap);
    assert_ok(subject_reopen(&subject, lying_twin(), false));
#define ASSERT_LAUNCHED(name, job) ck_assert_msg(launched[KERNEL_##name], #name " did not run");
    EACH_KERNEL(ASSERT_LAUNCHED)
    ck_assert(launched_wide);
    subject_close(&subject);
}
END_TEST

static const struct lie early_lies[] = {
    {KERNEL_lower_barrier, 5, "in its self-test: the GPU's trace is wrong"},
    {KERNEL_count_shape, 0, "failed its self-test: its class totals differ"},
    {KERNEL_tally_cuts, 0, "failed its self-test: its retained sets differ"},
    {KERNEL_store_previous, 5 * 32, "failed its self-test: its shortest paths differ"},
    {KERNEL_store_dominator, 3020 * 32, "failed its self-test: its dominators differ"},
    {KERNEL_receive_sum, 40, "failed its self-test: its retained sizes differ"},
};

START_TEST(the_self_test_refuses_a_device_that_gets_any_job_wrong) {
    struct subject subject;
    subject_open(&subject, ENGINE_CPU, small_heap);
    pending_lie = &early_lies[_i];
    assert_device_error(subject_reopen(&subject, lying_twin(), false), early_lies[_i].complaint);
    ck_assert_ptr_null(subject.engine);

    pending_lie = &early_lies[_i];
    assert_ok(subject_reopen(&subject, lying_twin(), true));
    ck_assert_str_eq(engine_name(subject.engine), "cpu");
    assert_contains(subject.notes.messages.items[0].message, early_lies[_i].complaint);
    subject_close(&subject);
}
END_TEST

/* Runs a job that begins with a trace. */
static struct error *trace_within(struct subject *subject, int job) {
    if (job == 0) {
        uint64_t *marks = keep(allocate(bitmap_words(subject->graph.node_count), 8));
        return engine_trace(subject->engine, &(struct trace_request){0}, marks, &subject->notes);
    }
    if (job == 1) {
        const uint32_t class_groups[RECIPE_CLASSES] = {0};
        return engine_retained_groups(subject->engine, class_groups, 1, &(struct total){0},
                                      &subject->notes);
    }
    return engine_dominators(subject->engine, &(struct dominator_tree){0}, &subject->notes);
}

/* The last leaf that is live, or dead: no edge of its own gives it away. */
static uint32_t leaf(const struct subject *subject, bool live) {
    uint32_t node = subject->graph.node_count - 1;
    while (bitmap_test(subject->live, node) != live || graph_degree(&subject->graph, node) > 0) {
        node--;
    }
    return node;
}

START_TEST(a_wrong_first_trace_is_never_an_answer) {
    const bool live = _i % 2;
    struct subject subject;
    subject_open(&subject, ENGINE_CPU, small_heap);
    const uint32_t node = leaf(&subject, live);
    const struct lie lie = {
        KERNEL_lower_barrier, node,
        format("%s node %u", live ? "missed the live" : "no witness for", node)};
    assert_ok(subject_reopen(&subject, lying_twin(), false));
    pending_lie = &lie;
    assert_device_error(trace_within(&subject, _i / 2), lie.complaint);
    uint32_t *previous = keep(allocate(subject.graph.node_count, sizeof(*previous)));
    assert_device_error(engine_shortest_paths(subject.engine, previous, &subject.notes),
                        "a wrong answer earlier");

    assert_ok(subject_reopen(&subject, lying_twin(), true));
    pending_lie = &lie;
    assert_trace_agrees(&subject, &(struct trace_request){0});
    ck_assert_str_eq(engine_name(subject.engine), "cpu");
    assert_contains(subject.notes.messages.items[0].message, lie.complaint);
    subject_close(&subject);
}
END_TEST

/* With all levels the same, as after one great jump; and with levels drawn at random. */
static void assert_not_certified(const struct graph *graph, const struct trace_request *request,
                                 const uint64_t *marks, uint64_t seed) {
    uint32_t levels[200] = {0};
    assert_device_error(certify_trace(graph, request, marks, levels), "trace is wrong");
    for (size_t node = 0; node < COUNT_OF(levels); node++) {
        levels[node] = mix(seed, node) % 4;
    }
    assert_device_error(certify_trace(graph, request, marks, levels), "trace is wrong");
}

/* All that a dead node reaches is closed, cycles and all, so only witnesses can give it away. */
START_TEST(only_the_right_marks_are_certified) {
    for (uint64_t seed = 0; seed < 4 + SCALED(16); seed++) {
        struct graph graph;
        assert_ok(generate_graph(&(struct generator){&random_graph, 150, seed}, &graph));
        uint64_t cuts[4096] = {[0] = 1 << 9, [1] = UINT64_C(0x1001001001001), [2] = 4};
        uint32_t starts[] = {GRAPH_ROOT, 77, 0};
        struct trace_request request = {
            starts, 2, 3, seed & 1 ? 140 : 0, seed & 2 ? cuts : NULL, seed & 4 ? cuts : NULL};
        uint64_t *marks = keep(plain_trace(&graph, &request));
        assert_ok(certify_trace(&graph, &request, marks, (uint32_t[200]){0}));
        for (uint32_t node = 0; node < 192; node++) {
            marks[node / 64] ^= UINT64_C(1) << (node % 64);
            assert_not_certified(&graph, &request, marks, seed);
            marks[node / 64] ^= UINT64_C(1) << (node % 64);
            starts[2] = node % graph.node_count;
            request.start_count = 3;
            uint64_t *more = plain_trace(&graph, &request);
            request.start_count = 2;
            if (memcmp(more, marks, bitmap_words(graph.node_count) * 8) != 0) {
                assert_not_certified(&graph, &request, more, seed);
            }
            free(more);
        }
        graph_free(&graph);
    }
}
END_TEST

START_TEST(gpu_check_compares_every_run) {
    struct graph graph;
    struct comparison comparison;
    double seconds[2];
    assert_ok(generate_graph(&small_heap, &graph));
    assert_ok(comparison_open(&comparison, &graph));
    assert_ok(
        engine_open_on(&graph, lying_twin(), false, &comparison.notes, &comparison.engines[1]));
    static const enum kernel last_kernels[] = {
        KERNEL_lower_barrier, KERNEL_lower_barrier, KERNEL_lower_barrier,  KERNEL_lower_barrier,
        KERNEL_count_shape,   KERNEL_tally_cuts,    KERNEL_store_previous, KERNEL_receive_sum};
    for (enum compared_job job = COMPARE_TRACE; job <= COMPARE_DOMINATORS; job++) {
        assert_ok(compare_engines(&comparison, job, 1, seconds));
        const struct lie lie = {last_kernels[job], 64, NULL};
        pending_lie = &lie;
        assert_device_error(compare_engines(&comparison, job, 3, seconds),
                            "run 1 on the twin differs");
    }
    comparison_close(&comparison);
    graph_free(&graph);
}
END_TEST

SUITE(engine_wrong_answers) {
    tcase_add_test(tests, the_self_test_runs_every_kernel);
    ADD_FOR_EACH(tests, the_self_test_refuses_a_device_that_gets_any_job_wrong, early_lies);
    tcase_add_loop_test(tests, a_wrong_first_trace_is_never_an_answer, 0, 6);
    tcase_add_test(tests, only_the_right_marks_are_certified);
    tcase_add_test(tests, gpu_check_compares_every_run);
}
