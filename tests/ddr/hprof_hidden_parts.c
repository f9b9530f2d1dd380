/* What no field of an HPROF file shows: the frames in a stack chunk, a loader's hidden classes. */
#include "tests/support/dumps.h"

enum {
    NOT_INSTALLED = 77
};

static const struct configuration configurations[] = {
    {"21", "-XX:+UseG1GC"},
    {"25", "-XX:+UseSerialGC -XX:-UseCompressedOops"},
    {"25", "-XX:+UseG1GC -XX:+UseCompactObjectHeaders"},
};

static struct dump hidden_parts(struct configuration configuration) {
    return make_dump("hidden_parts", configuration.jdk,
                     format("%s -Xint --hprof --histogram", configuration.flags));
}

START_TEST(stack_chunks_have_the_sizes_that_the_jvm_counts) {
    const struct dump dump = hidden_parts(configurations[_i]);
    const struct histogram_row truth = jcmd_histogram_row(dump, "jdk.internal.vm.StackChunk");
    ck_assert_int_ge(truth.count, 50);
    const char *const files[] = {format("%s/heap.hprof", dump.folder), scratch_path("export")};
    ask(dump.core, "!heapdump %s", files[1]);
    for (size_t index = 0; index < COUNT_OF(files); index++) {
        json_t *row = only_record(ask(files[index], "!histo jdk.internal.vm.StackChunk"));
        ck_assert_int_eq(number_of(row, "count"), truth.count);
        ck_assert_int_eq(number_of(row, "bytes"), truth.bytes);
    }
}

START_TEST(another_reader_reaches_a_hidden_class_of_our_export) {
    const char *path = scratch_path("export.hprof");
    ask(hidden_parts(configurations[0]).core, "!heapdump %s", path);
    const struct outcome read = RUN("fixtures/visualvm.sh", path);
    if (read.status == NOT_INSTALLED) {
        skip_test("VisualVM's reader is not installed");
    }
    assert_contains(read.output, "\nlive Main$InHiddenClass 1\n");
}

SUITE(hprof_hidden_parts) {
    ADD_FOR_EACH(tests, stack_chunks_have_the_sizes_that_the_jvm_counts, configurations);
    tcase_add_test(tests, another_reader_reaches_a_hidden_class_of_our_export);
}
