/* The code that only CUDA runs, on the emulator. */
#include "core/base/workers.h"
#include "tests/gpu/agreement.h"
#include "tests/gpu/emulator/emulator.h"
#include "tests/gpu/support/knots.h"
#include "tests/support/run.h"

static struct error *move_to_emulator(struct subject *subject, bool falls_back) {
    struct device *device = NULL;
    emulated_machine.random_state = subject->generator.seed;
    assert_ok(emulated_device_open(&device));
    return subject_reopen(subject, device, falls_back);
}

static void open_on_emulator(struct subject *subject, struct generator generator) {
    subject_open(subject, ENGINE_CPU, generator);
    assert_ok(move_to_emulator(subject, false));
    ck_assert_str_eq(engine_name(subject->engine), "gpu");
}

START_TEST(the_emulator_fails_kernels_that_break_the_rules) {
    ck_assert(!emulated_probe_passes(PROBE_LANE_MISSES_SHUFFLE));
    ck_assert(!emulated_probe_passes(PROBE_MISSING_BARRIER));
    ck_assert(!emulated_probe_passes(PROBE_MISSING_WAIT));
    ck_assert(!emulated_probe_passes(PROBE_UNCLEARED_MEMORY));
    ck_assert(emulated_probe_passes(PROBE_SOUND));
}
END_TEST

static void assert_jobs_agree(struct subject *subject, uint32_t node_step) {
    for (uint64_t variant = 0; variant < 16; variant += 5) {
        assert_cut_trace_agrees(subject, variant, 20 + subject->graph.node_count / 4);
    }
    assert_class_totals_agree(subject);
    assert_paths_agree(subject);
    assert_groups_agree(subject, 3, 1);
    assert_dominators_agree(subject, node_step);
}

START_TEST(random_graphs_agree_with_the_definitions) {
    for (uint64_t seed = 0; seed < 4 + SCALED(8); seed++) {
        const uint32_t objects = (uint32_t)(seed < 2 ? seed : mix(seed, 0) % 400);
        struct subject subject;
        open_on_emulator(&subject, (struct generator){&random_graph, objects, seed});
        assert_jobs_agree(&subject, 1);
        assert_groups_agree(&subject, RECIPE_CLASSES, 1);
        subject_close(&subject);
    }
    ck_assert_uint_eq(emulated_machine.free_bytes, UINT64_MAX);
}
END_TEST

static const struct generator shapes[] = {
    {&singly_linked_list, 3000, 0},
    {&doubly_linked_list, 3000, 0},
    {&list_with_garbage_referrers, 6000, 0},
    {&huge_array, 70000, 0},
    {&ladder, 6000, 0},
    {&queue_and_array, 3000, 0},
    {&heap_shaped, 16000, 1},
    {&random_graph, 12000, 2},
};

START_TEST(deep_and_wide_shapes_agree) {
    struct subject subject;
    open_on_emulator(&subject, shapes[_i]);
    assert_jobs_agree(&subject, 997);
    subject_close(&subject);
}
END_TEST

/* Long enough for floods to stall and jump. */
START_TEST(labels_travel_far) {
    const struct recipe *knots[] = {&deque, &deque_through_holders, &deque_through_junctions,
                                    &nested_loops, &grid};
    for (size_t index = 0; index < COUNT_OF(knots); index++) {
        struct subject subject;
        open_on_emulator(&subject, (struct generator){knots[index], 4000, 0});
        assert_dominators_agree(&subject, 1);
        subject_close(&subject);
    }
}
END_TEST

/* Within one stage, over several stages of one thread, and over several threads. */
START_TEST(copies_of_any_length_come_back_the_same) {
    const size_t lengths[] = {1, 4 << 20, (4 << 20) + 1, (8 << 20) + 3, (67 << 20) + 5};
    const size_t most = lengths[COUNT_OF(lengths) - 1];
    uint64_t *sent = keep(allocate(most / 8 + 2, 8));
    char *received = keep(allocate(most, 1));
    for (size_t word = 0; word < most / 8 + 2; word++) {
        sent[word] = mix(word, 0);
    }
    struct device *device = NULL;
    workers_set_count(TEST_WORKERS);
    assert_ok(emulated_device_open(&device));
    for (size_t index = 0; index < COUNT_OF(lengths); index++) {
        void *memory = NULL;
        const char *from = (const char *)sent + index;
        assert_ok(device->allocate(device, lengths[index], &memory));
        assert_ok(device->upload(device, memory, from, lengths[index]));
        assert_ok(device->download(device, received, memory, lengths[index]));
        ck_assert(memcmp(received, from, lengths[index]) == 0);
        device->release(device, memory);
    }
    device->close(device);
}
END_TEST

static void assert_refused(const char *words) {
    struct device *device = NULL;
    struct error *error = emulated_device_open(&device);
    ck_assert(error != NULL && device == NULL);
    assert_contains(error->message, words);
    error_free(error);
}

START_TEST(an_unfit_machine_is_told_the_way_out) {
    const struct emulated_machine sound = emulated_machine;
    emulated_machine.driver_version = 0;
    assert_refused("no NVIDIA driver is installed");
    emulated_machine.driver_version = 12040;
    assert_refused("the NVIDIA driver is for CUDA 12.4, and this build needs CUDA 13; update");
    emulated_machine = sound;
    emulated_machine.capability = 70;
    assert_refused("compute capability 7.5 is needed");

    struct subject subject;
    subject_open(&subject, ENGINE_CPU, (struct generator){&huge_array, 400000, 0});
    emulated_machine = sound;
    emulated_machine.refuses_ptx = true;
    assert_device_error(move_to_emulator(&subject, false), "build with CUDA_TARGETS=");
    emulated_machine = sound;
    emulated_machine.free_bytes = 2 << 20;
    assert_device_error(move_to_emulator(&subject, false), "to allocate another 3.1 MiB");
    ck_assert_uint_eq(emulated_machine.free_bytes, 2 << 20);
    subject_close(&subject);
}
END_TEST

SUITE(engine_emulated) {
    tcase_add_test(tests, the_emulator_fails_kernels_that_break_the_rules);
    tcase_add_test(tests, random_graphs_agree_with_the_definitions);
    ADD_FOR_EACH(tests, deep_and_wide_shapes_agree, shapes);
    tcase_add_test(tests, labels_travel_far);
    tcase_add_test(tests, copies_of_any_length_come_back_the_same);
    tcase_add_test(tests, an_unfit_machine_is_told_the_way_out);
}
