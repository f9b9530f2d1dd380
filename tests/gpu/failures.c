/* A device that fails, Ctrl-C, and too little memory. */
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/large.h"
#include "core/base/progress.h"
#include "gpu/device/device.h"
#include "tests/gpu/agreement.h"
#include "tests/support/run.h"

/* Deep enough to need jumps, and to hand its shortest paths over. */
static const struct generator small_heap = {&heap_shaped, 12000, 1};

/* The twin, with one operation that goes wrong. */
static struct device twin;
static int64_t operations_left;
static bool by_cancelling;

static struct error *next_operation(void) {
    if (operations_left-- != 0) {
        return NULL;
    }
    progress_set_cancelled(by_cancelling);
    return by_cancelling ? NULL : error_create(ERROR_DEVICE, "it fell off the bus");
}

static struct error *faulty_allocate(struct device *device, uint64_t bytes, void **memory) {
    TRY(next_operation());
    return twin.allocate(device, bytes, memory);
}

static struct error *faulty_copy(struct device *device, void *to, const void *from,
                                 uint64_t bytes) {
    struct error *error = next_operation();
    if (error != NULL) {
        memset(to, 0xee, bytes);
        return error;
    }
    return twin.download(device, to, from, bytes);
}

static struct error *faulty_launch(struct device *device, const struct launch *launch) {
    TRY(next_operation());
    return twin.launch(device, launch);
}

static struct error *reopen_on_faulty_twin(struct subject *subject, bool falls_back) {
    struct device *device = twin_device_open();
    twin = *device;
    device->allocate = faulty_allocate;
    device->upload = device->download = faulty_copy;
    device->launch = faulty_launch;
    return subject_reopen(subject, device, falls_back);
}

static void assert_job_agrees(struct subject *subject, int job) {
    switch (job) {
    case 0:
        assert_cut_trace_agrees(subject, 3, 5000);
        break;
    case 1:
        assert_class_totals_agree(subject);
        break;
    case 2:
        assert_paths_agree(subject);
        break;
    case 3:
        assert_groups_agree(subject, 2, 1);
        break;
    default:
        assert_dominators_agree(subject, 5003);
        break;
    }
}

START_TEST(auto_finishes_on_the_cpu_whichever_operation_fails) {
    struct subject subject;
    subject_open(&subject, ENGINE_CPU, small_heap);
    /* The jobs share out a sample of the self-test's operations, which come first. */
    operations_left = -1;
    assert_ok(reopen_on_faulty_twin(&subject, true));
    const int64_t upload = -operations_left - 20;
    int64_t failing = 13 * _i;
    for (;; failing += failing + 65 < upload ? 65 : SCALED(10) == 10 ? 1 : 5) {
        operations_left = failing;
        assert_ok(reopen_on_faulty_twin(&subject, true));
        assert_job_agrees(&subject, _i);
        if (operations_left >= 0) {
            break;
        }
        ck_assert_str_eq(engine_name(subject.engine), "cpu");
        ck_assert_uint_eq(subject.notes.messages.count, 1);
        assert_contains(subject.notes.messages.items[0].message, "took over from the GPU: ");
        assert_contains(subject.notes.messages.items[0].message, "it fell off the bus");
        ck_assert(!subject.notes.partial);
    }
    ck_assert_int_gt(failing, upload + 20);
    ck_assert_str_eq(engine_name(subject.engine), "twin");
    ck_assert_uint_eq(subject.notes.messages.count, 0);
    subject_close(&subject);
}
END_TEST

static void assert_fails(struct error *error, enum error_kind kind, const char *words) {
    ck_assert_ptr_nonnull(error);
    ck_assert_int_eq(error->kind, kind);
    assert_contains(error->message, words);
    error_free(error);
}

START_TEST(a_device_that_was_asked_for_fails_aloud) {
    struct subject subject;
    subject_open(&subject, ENGINE_CPU, small_heap);
    operations_left = 2;
    assert_fails(reopen_on_faulty_twin(&subject, false), ERROR_DEVICE, "bus");
    assert_ok(reopen_on_faulty_twin(&subject, false));
    operations_left = 10;
    struct dominator_tree tree;
    assert_fails(engine_dominators(subject.engine, &tree, &subject.notes), ERROR_DEVICE, "bus");
    ck_assert_str_eq(engine_name(subject.engine), "twin");
    subject_close(&subject);
}
END_TEST

START_TEST(ctrl_c_leaves_a_device_usable) {
    struct subject subject;
    subject_open(&subject, ENGINE_CPU, small_heap);
    operations_left = -1;
    by_cancelling = true;
    assert_ok(reopen_on_faulty_twin(&subject, true));
    for (int64_t operation = 0; operation < 60; operation += 7) {
        struct dominator_tree tree;
        operations_left = operation;
        assert_fails(engine_dominators(subject.engine, &tree, &subject.notes), ERROR_CANCELLED,
                     "interrupted");
        progress_set_cancelled(false);
        assert_dominators_agree(&subject, 5003);
    }
    ck_assert_str_eq(engine_name(subject.engine), "twin");
    subject_close(&subject);
}
END_TEST

static int reports_left;

static void cancel_on_advance(const char *phase, uint64_t done, uint64_t total) {
    (void)phase;
    (void)done;
    (void)total;
    if (reports_left-- == 0) {
        progress_set_cancelled(true);
    }
}

static void ignore_end(const char *phase, double seconds) {
    (void)phase;
    (void)seconds;
}

START_TEST(ctrl_c_stops_the_cpu_in_every_phase) {
    struct subject subject;
    subject_open(&subject, ENGINE_CPU, (struct generator){&doubly_linked_list, 140000, 0});
    large_take_peak();
    const uint64_t held = large_take_peak();
    progress_observe(&(struct progress_observer){cancel_on_advance, ignore_end});
    int report = 0;
    for (;; report++) {
        struct dominator_tree tree;
        reports_left = report;
        struct error *error = engine_dominators(subject.engine, &tree, &subject.notes);
        progress_set_cancelled(false);
        dominator_tree_free(&tree);
        if (reports_left >= 0) {
            break;
        }
        assert_fails(error, ERROR_CANCELLED, "interrupted");
    }
    progress_observe(NULL);
    ck_assert_int_gt(report, 8);
    large_take_peak();
    ck_assert_uint_eq(large_take_peak(), held);
    assert_dominators_agree(&subject, 1);
    subject_close(&subject);
}
END_TEST

static struct dominator_tree dominators_of(const struct generator *generator) {
    struct graph graph;
    struct engine *engine = NULL;
    struct dominator_tree tree;
    assert_ok(generate_graph(generator, &graph));
    assert_ok(engine_open(&graph, ENGINE_CPU, &(struct notes){0}, &engine));
    assert_ok(engine_dominators(engine, &tree, &(struct notes){0}));
    engine_close(engine);
    graph_free(&graph);
    return tree;
}

START_TEST(dominators_are_the_same_in_a_quarter_of_the_memory) {
    const struct generator heap = {&heap_shaped, 200000 + SCALED(1800000), 1};
    const size_t nodes = heap.objects + 1;
    struct dominator_tree tree = dominators_of(&heap);
    const uint64_t unbounded = large_take_peak();
    uint32_t *parents = memcpy(keep(allocate(nodes, 4)), tree.parents, nodes * 4);
    uint64_t *retained = memcpy(keep(allocate(nodes, 8)), tree.retained, nodes * 8);
    dominator_tree_free(&tree);
    large_take_peak();

    const char *folder = scratch_path("big arrays");
    ck_assert_int_eq(mkdir(folder, 0700), 0);
    large_set_budget(unbounded / 4, folder);
    tree = dominators_of(&heap);
    ck_assert_uint_le(large_take_peak(), unbounded / 4);
    ck_assert(memcmp(tree.parents, parents, nodes * 4) == 0);
    ck_assert(memcmp(tree.retained, retained, nodes * 8) == 0);
    ck_assert_msg(rmdir(folder) == 0, "the files must have no names");
    dominator_tree_free(&tree);
}
END_TEST

START_TEST(running_out_says_how_much_was_needed) {
    uint8_t *array = NULL;
    large_set_budget(1 << 20, scratch_path("missing"));
    assert_fails(LARGE_ALLOCATE(array, 3 << 20, "a test"), ERROR_NO_MEMORY,
                 format("a test needs 3.0 MiB in a file in %s: No such", scratch_path("missing")));
    ck_assert_ptr_null(array);
    large_set_budget(0, NULL);
    assert_fails(LARGE_ALLOCATE(array, UINT64_C(1) << 60, "a test"), ERROR_NO_MEMORY,
                 "--max-memory");
    ck_assert_ptr_null(array);
}
END_TEST

SUITE(engine_failures) {
    tcase_add_loop_test(tests, auto_finishes_on_the_cpu_whichever_operation_fails, 0, 5);
    tcase_add_test(tests, a_device_that_was_asked_for_fails_aloud);
    tcase_add_test(tests, ctrl_c_leaves_a_device_usable);
    tcase_add_test(tests, ctrl_c_stops_the_cpu_in_every_phase);
    tcase_add_test(tests, dominators_are_the_same_in_a_quarter_of_the_memory);
    tcase_add_test(tests, running_out_says_how_much_was_needed);
}
