/* !savegraph, its file, and the two stand-alone programs. */
#include <libgen.h>
#include <sys/stat.h>

#include "gpu/device/device.h"
#include "gpu/graph_file.h"
#include "tests/gpu/support/plain.h"
#include "tests/gpu/support/recipes.h"
#include "tests/support/dumps.h"

static const char *beside_inquest(const char *name) {
    return format("%s/%s", dirname((char *)format("%s", getenv("INQUEST"))), name);
}

START_TEST(a_real_heap_is_saved_tiled_and_checked_on_the_twin) {
    const char *core = make_dump("demo", "system", "").core;
    const char *path = scratch_path("real heap.graph");
    json_t *saved = only_record(ask(core, "!savegraph '%s'", path));
    json_t *reach = only_record(ask(core, "!reach"));
    struct stat status;
    ck_assert_int_eq(stat(path, &status), 0);
    ck_assert_int_eq(status.st_size, number_of(saved, "bytes"));
    ck_assert_int_eq(status.st_mode & 0777, 0600);

    struct graph graph;
    assert_ok(graph_load(path, &graph));
    uint64_t *live = keep(plain_trace(&graph, &(struct trace_request){0}));
    ck_assert_int_eq(plain_total(&graph, live).objects, number_of(reach, "objects"));
    ck_assert_int_eq(plain_total(&graph, live).bytes, number_of(reach, "bytes"));
    const uint32_t tile_objects = graph.node_count - 1;
    graph_free(&graph);

    const char *objects = format("%" PRIu32, tile_objects + 1);
    const struct outcome check =
        RUN(beside_inquest("gpu-check"), "--twin", "--objects", objects, path);
    assert_status(check, 0);
    assert_contains(check.output, format("a real heap, tiled: %" PRIu32 " ", 2 * tile_objects));
    assert_contains(strstr(check.output, "tiled"), "dominators, upload included    same");
    assert_lacks(check.output, "target");

    const struct outcome count = RUN(beside_inquest("gpu-check"), "--count", path);
    assert_status(count, 0);
    assert_contains(count.output, "the same dominators as the CPU's\npasses: ");
}
END_TEST

START_TEST(gpu_check_and_the_gpu_engine_need_a_device) {
    struct device *device = NULL;
    struct error *error = cuda_device_open(&device);
    const struct outcome check = RUN(beside_inquest("gpu-check"), "--objects", "100000");
    const struct outcome reach =
        INQUEST(make_dump("demo", "system", "").core, "--engine", "gpu", "-c", "!reach");
    assert_status(check, error == NULL ? 0 : 1);
    assert_status(reach, error == NULL ? 0 : 1);
    if (error == NULL) {
        device->close(device);
    } else {
        assert_contains(check.errors, error->message);
        assert_contains(reach.errors, error->message);
        error_free(error);
    }
}
END_TEST

START_TEST(a_damaged_graph_file_is_refused_or_still_a_graph) {
    const char *path = scratch_path("graph");
    struct graph graph;
    assert_ok(generate_graph(&(struct generator){&random_graph, 300, 2}, &graph));
    assert_ok(graph_save(&graph, path));
    graph_free(&graph);
    size_t size = 0;
    char *bytes = read_file(path, &size);
    const size_t version = 16;
    for (size_t place = 0; place < size; place += place < 64 ? 1 : 37) {
        bytes[place] ^= 0x40;
        write_file(path, bytes, size);
        bytes[place] ^= 0x40;
        struct error *error = graph_load(path, &graph);
        ck_assert(error != NULL || place > version);
        if (place == version) {
            assert_contains(error->message, "its version is 65");
        }
        if (succeeded(error)) {
            free(plain_trace(&graph, &(struct trace_request){0}));
            free(plain_class_totals(&graph, NULL, NULL));
        }
        graph_free(&graph);
        write_file(path, bytes, place);
        ck_assert(!succeeded(graph_load(path, &graph)));
        graph_free(&graph);
    }
}
END_TEST

START_TEST(huge_check_counts_and_refuses_what_cannot_be_numbered) {
    const char *program = beside_inquest("huge-check");
    const struct outcome small = RUN(program, scratch_path("."), "100000");
    assert_status(small, 0);
    assert_contains(small.output, "99000 of 100000 objects are reachable");
    const struct outcome over = RUN(program, scratch_path("."), "5000000000");
    assert_status(over, 1);
    assert_contains(over.errors, "more than the limit of 4294967280");
}
END_TEST

SUITE(engine_programs) {
    tcase_add_test(tests, a_real_heap_is_saved_tiled_and_checked_on_the_twin);
    tcase_add_test(tests, gpu_check_and_the_gpu_engine_need_a_device);
    tcase_add_test(tests, a_damaged_graph_file_is_refused_or_still_a_graph);
    tcase_add_test(tests, huge_check_counts_and_refuses_what_cannot_be_numbered);
}
