/* !leaks --diff between two runs of fixtures/growth, as cores and as HPROF files. */
#include <string.h>

#include "tests/support/dumps.h"

enum {
    CORE,
    HPROF
};

static const char *growth_dump(const char *moment, int kind) {
    const struct dump dump =
        make_dump("growth", "21", format("-XX:+UseG1GC --hprof -- %s", moment));
    return kind == CORE ? dump.core : format("%s/heap.hprof", dump.folder);
}

/* Most growth first. Each has 400 more entries, of at least this size. */
static const struct {
    const char *class_name;
    const char *path_start;
    const char *path_end;
    long long entries_before;
    long long entry_bytes;
} holders[] = {
    {"java.util.concurrent.ConcurrentHashMap", "static Main.quotes", "ConcurrentHashMap)", 100,
     1000},
    {"java.util.LinkedHashMap", "static Main.tenants", "recent (java.util.LinkedHashMap)", 130,
     700},
    {"Main$Listener", "static Main.listeners ", "[*] (Main$Listener)", 100, 500},
    {"java.util.ArrayList", "thread \"worker-*\"", "value (java.util.ArrayList)", 100, 300},
    {"Main$Journal", "static Main.journal", "(Main$Journal)", 100, 100},
};

START_TEST(small_holders_that_grow_are_named_and_large_steady_ones_are_not) {
    json_t *rows =
        ask(growth_dump("later", _i / 2), "!leaks --diff '%s'", growth_dump("earlier", _i % 2));
    ck_assert_uint_ge(json_array_size(rows), COUNT_OF(holders));
    for (size_t index = 0; index < COUNT_OF(holders); index++) {
        json_t *row = json_array_get(rows, index);
        const char *path = text_of(row, "path");
        ck_assert_str_eq(text_of(row, "class"), holders[index].class_name);
        ck_assert_ptr_eq(strstr(path, holders[index].path_start), path);
        ck_assert_str_eq(path + strlen(path) - strlen(holders[index].path_end),
                         holders[index].path_end);
        ck_assert_int_eq(number_of(row, "entries_before"), holders[index].entries_before);
        ck_assert_int_eq(number_of(row, "entries"), holders[index].entries_before + 400);
        ck_assert_int_ge(number_of(row, "retained_change"), 400 * holders[index].entry_bytes);
        ck_assert_int_le(number_of(row, "retained_change"),
                         400 * (holders[index].entry_bytes + 100));
    }
    for (size_t index = COUNT_OF(holders); index < json_array_size(rows); index++) {
        ck_assert_int_lt(number_of(json_array_get(rows, index), "retained_change"), 20000);
    }
}
END_TEST

START_TEST(the_figures_are_those_of_each_dump_alone) {
    const char *earlier = growth_dump("earlier", CORE);
    const char *later = growth_dump("later", CORE);
    json_t *row = json_array_get(ask(later, "!leaks --diff '%s'", earlier), 0);
    ck_assert_int_eq(number_of(row, "retained_before"),
                     number_of(only_record(ask(earlier, "!retained Main.quotes")), "bytes"));
    ck_assert_int_eq(
        number_of(row, "retained"),
        number_of(only_record(ask(later, "!retained %s", text_of(row, "address"))), "bytes"));
    /* One dump alone suspects the large one. */
    assert_lacks(text_of(json_array_get(ask(later, "!leaks"), 0), "path"), "Main.quotes");
    const struct outcome outcome = INQUEST(later, "-c", format("!leaks --diff '%s'", earlier));
    assert_contains(outcome.output, "and from\n   100 to 500 entries");
    assert_contains(outcome.errors, "is taken for what was static Main.oldHome");
}
END_TEST

START_TEST(nothing_grows_from_a_dump_to_itself) {
    const char *dump = _i == 0   ? growth_dump("later", CORE)
                       : _i == 1 ? sample_path("hprof/hprof-64.bin")
                                 : sample_path("phd/heapdump.20100112.141124.11580.0002.phd");
    const struct outcome outcome = INQUEST(dump, "-c", format("!leaks --diff '%s'", dump));
    ck_assert_str_eq(outcome.output, "");
    assert_contains(outcome.errors, "no holder has grown");
}
END_TEST

START_TEST(native_memory_grows_under_its_holder_or_under_none) {
    const char *later = growth_dump("later", CORE);
    json_t *rows = ask(later, "!leaks --native --diff '%s'", growth_dump("earlier", CORE));
    json_t *buffers = json_array_get(rows, 0);
    ck_assert_str_eq(text_of(buffers, "path"), "static Main.buffers (java.util.ArrayList)");
    ck_assert_int_eq(number_of(buffers, "retained_change") / 100000, 40);
    /* A stale word may hold a few of the 800 new blocks. */
    json_t *lost = require_record(rows, "path", "nothing: the blocks are lost");
    ck_assert_int_gt(number_of(lost, "retained_change"), 700 * 3000);
    ck_assert_int_lt(number_of(lost, "retained_change"), 900 * 3000);
    ck_assert_ptr_null(
        find_record(rows, "path", "static Main.steadyBuffers (java.util.ArrayList)"));
    const char *hprof = growth_dump("earlier", HPROF);
    const struct outcome outcome =
        INQUEST(later, "-c", format("!leaks --native --diff '%s'", hprof));
    assert_status(outcome, 1);
    assert_contains(outcome.errors, hprof);
}
END_TEST

START_TEST(blocks_join_with_their_owners_in_sql) {
    json_t *row = only_record(ask(growth_dump("later", CORE),
                                  "!sql SELECT count(*) n, sum(b.bytes >= d.capacity) fit FROM "
                                  "items(static('Main.buffers')) i "
                                  "JOIN \"java.nio.DirectByteBuffer\" d ON d.this = i.item "
                                  "JOIN blocks b ON b.address = d.address AND b.owner = d.this"));
    ck_assert_int_eq(number_of(json_object_get(row, "values"), "n"), 50);
    ck_assert_int_eq(number_of(json_object_get(row, "values"), "fit"), 50);
}
END_TEST

SUITE(growth) {
    tcase_add_loop_test(tests, small_holders_that_grow_are_named_and_large_steady_ones_are_not, 0,
                        4);
    tcase_add_test(tests, the_figures_are_those_of_each_dump_alone);
    tcase_add_loop_test(tests, nothing_grows_from_a_dump_to_itself, 0, 3);
    tcase_add_test(tests, native_memory_grows_under_its_holder_or_under_none);
    tcase_add_test(tests, blocks_join_with_their_owners_in_sql);
}
