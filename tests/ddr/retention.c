/* Retained sizes and paths, against figures worked out by hand from fixtures/retention. */
#include <string.h>

#include "tests/support/retention_dumps.h"

enum {
    NODE = 24,
    LINK = 24,
    TAG = 16,
    ARRAY = 16,
    DIAMOND = 3 * NODE + ARRAY + 1000,
    CHAIN = 1000 * (LINK + ARRAY + 8),
};

static const struct subject {
    const char *jdk;
    const char *words;
    const char *file;
    const char *engine;
} subjects[] = {
    {"21", "-XX:+UseG1GC", "core", "cpu"},
    {"21", "-XX:+UseG1GC", "core", "twin"},
    {"17", "-XX:+UseSerialGC --hprof", "core", "cpu"},
    {"17", "-XX:+UseSerialGC --hprof", "heap.hprof", "cpu"},
    {"8", "-XX:+UseParallelGC", "core", "cpu"},
};

static const char *path_of(int number) {
    const struct subject *subject = &subjects[number];
    return format("%s/%s", make_dump("retention", subject->jdk, subject->words).folder,
                  subject->file);
}

static json_t *answer(int number, const char *type, const char *line) {
    const struct outcome outcome =
        INQUEST(path_of(number), "--json", "--engine", subjects[number].engine, "-c", line);
    assert_status(outcome, 0);
    return records_of_type(outcome.records, type);
}

static const char *text_answer(const char *line) {
    const struct outcome outcome = INQUEST(path_of(0), "-c", line);
    assert_status(outcome, 0);
    return outcome.output;
}

#define assert_retains(number, line, object_count, byte_count)                                     \
    do {                                                                                           \
        json_t *const retained = only_record(answer(number, "retained", line));                    \
        ck_assert_int_eq(number_of(retained, "objects"), object_count);                            \
        ck_assert_int_eq(number_of(retained, "bytes"), byte_count);                                \
    } while (0)

static long long sum_of(json_t *records, const char *name) {
    long long sum = 0;
    for (size_t index = 0; index < json_array_size(records); index++) {
        sum += number_of(json_array_get(records, index), name);
    }
    return sum;
}

static json_t *last_of(json_t *records) {
    ck_assert_uint_gt(json_array_size(records), 0);
    return json_array_get(records, json_array_size(records) - 1);
}

START_TEST(a_set_retains_what_its_members_share) {
    assert_retains(_i, "!retained Main.diamond", 4, DIAMOND);
    assert_retains(_i, "!retained Main.diamond.left", 1, NODE);
    assert_retains(_i, "!retained Main.first", 2, NODE + ARRAY + 16);
    assert_retains(_i, "!retained Main.first Main.second Main.first", 4,
                   2 * NODE + ARRAY + 16 + ARRAY + 2000);
    assert_retains(_i, "!retained Main.chain", 2000, CHAIN);
    assert_retains(_i, "!retained Main.detour", 2, 2 * NODE);
    assert_retains(_i, "!objects Main$Tag | !retained", 101, 101 * TAG);
}
END_TEST

START_TEST(a_null_field_cuts_only_its_own_reference) {
    ck_assert_int_eq(sum_of(answer(_i, "class", "!whatif Main.alias"), "bytes"), 0);
    ck_assert_int_eq(sum_of(answer(_i, "class", "!whatif Main.alias Main.alias"), "bytes"), 0);
    ck_assert_int_eq(sum_of(answer(_i, "class", "!whatif Main.alias Main.otherAlias"), "bytes"),
                     ARRAY + 8000);
    ck_assert_int_eq(sum_of(answer(_i, "class", "!whatif Main.twice.left"), "bytes"), ARRAY + 4000);
    ck_assert_int_eq(sum_of(answer(_i, "class", "!whatif Main$Link.next"), "bytes"),
                     CHAIN - LINK - ARRAY - 8);
    /* Not the array that `twice` also has on its right, nor the one that is softly held. */
    json_t *freed = answer(_i, "class", "!whatif Main$Node.left Main$Node.left");
    ck_assert_uint_eq(json_array_size(freed), 3);
    ck_assert_int_eq(number_of(require_record(freed, "class", "Main$Node"), "count"), 2);
    ck_assert_int_eq(number_of(require_record(freed, "class", "Main$Tag"), "count"), 1);
    ck_assert_int_eq(number_of(require_record(freed, "class", "[B"), "bytes"), 2 * ARRAY + 3000);
}
END_TEST

START_TEST(classes_retain_their_exact_sets) {
    json_t *classes = answer(_i, "class", "!histo --retained");
    json_t *nodes = require_record(classes, "class", "Main$Node");
    ck_assert_int_eq(number_of(nodes, "count"), 9);
    ck_assert_int_eq(number_of(nodes, "retained"),
                     9 * NODE + TAG + 4 * ARRAY + 1000 + 2000 + 16 + 4000);
    ck_assert_int_eq(number_of(require_record(classes, "class", "Main$Link"), "retained"), CHAIN);
    ck_assert_ptr_null(find_record(classes, "class", "Main$Garbage"));
    json_t *named = only_record(answer(_i, "class", "!histo --retained Main$Tag"));
    ck_assert_int_eq(number_of(named, "retained"), 101 * TAG);
}
END_TEST

START_TEST(dominators_come_largest_first_and_add_up) {
    json_t *children = answer(_i, "dominator", "!dominators Main.diamond");
    ck_assert_uint_eq(json_array_size(children), 3);
    ck_assert_str_eq(text_of(json_array_get(children, 0), "class"), "[B");
    ck_assert_int_eq(number_of(json_array_get(children, 0), "retained"), ARRAY + 1000);
    ck_assert_int_eq(sum_of(children, "retained"), DIAMOND - NODE);
    json_t *chain = json_array_get(answer(_i, "dominator", "!dominators Main.chain"), 0);
    ck_assert_int_eq(number_of(chain, "chain"), 999);
    ck_assert_int_eq(number_of(chain, "retained"), CHAIN - LINK - ARRAY - 8);

    json_t *top = answer(_i, "dominator", "!dominators --all");
    for (size_t index = 1; index < json_array_size(top); index++) {
        ck_assert_int_ge(number_of(json_array_get(top, index - 1), "retained"),
                         number_of(json_array_get(top, index), "retained"));
    }
    const long long reachable = number_of(only_record(answer(_i, "reach", "!reach")), "bytes");
    ck_assert_int_eq(sum_of(top, "retained"), reachable);
    ck_assert_int_eq(sum_of(answer(_i, "folded_stack", "!dominators --folded"), "bytes"),
                     reachable);
}
END_TEST

START_TEST(paths_name_their_roots_fields_and_indexes) {
    json_t *steps = answer(_i, "step", "!rootpath Main.tags[37]");
    const size_t count = json_array_size(steps);
    ck_assert_uint_ge(count, 3);
    ck_assert_str_eq(text_of(json_array_get(steps, count - 3), "description"), "class Main");
    ck_assert_str_eq(text_of(json_array_get(steps, count - 2), "via"), "static Main.tags");
    ck_assert_str_eq(text_of(json_array_get(steps, count - 1), "via"), "[37]");
    ck_assert_str_eq(text_of(json_array_get(steps, count - 1), "class"), "Main$Tag");

    json_t *locals =
        answer(_i, "step", "!objects long[] | !where bytes == 800016 | !rootpath --each");
    ck_assert_uint_eq(json_array_size(locals), 2);
    assert_contains(text_of(last_of(locals), "via"), "thread \"holder ");
    assert_contains(text_of(last_of(locals), "via"), strcmp(subjects[_i].file, "core") == 0
                                                         ? "local own in Main.hold"
                                                         : "Main.hold");
    json_t *by_default = answer(_i, "step", "!rootpath Main.detour.left.left");
    ck_assert_str_eq(text_of(last_of(by_default), "via"), "left");
    json_t *softly = answer(_i, "step", "!rootpath --exclude Main.detour Main.detour.left.left");
    ck_assert_str_eq(text_of(last_of(softly), "via"), "referent (soft)");
    json_t *strongly = answer(_i, "step", "!rootpath --strong Main.detour.left.left");
    ck_assert_str_eq(text_of(last_of(strongly), "via"), "left");
}
END_TEST

START_TEST(a_thread_retains_its_locals_but_not_what_it_shares) {
    json_t *threads = answer(_i, "retained_thread", "!retained --threads");
    const long long bytes = number_of(require_record(threads, "thread", "holder two"), "bytes");
    const long long planted = ARRAY + 800000 + ARRAY + 300000;
    /* The rest is its Thread, its name, its latch and the map of its ThreadLocals. */
    ck_assert_int_gt(bytes, planted);
    ck_assert_int_lt(bytes, planted + 2000);
}
END_TEST

START_TEST(the_tree_is_grouped_and_cut_short_without_losing_bytes) {
    const long long reachable = number_of(only_record(answer(0, "reach", "!reach")), "bytes");
    static const char *const lines[] = {"--top 3", "--top 0", "--top 3 --by class",
                                        "--top 3 --by PACKAGE", "--top 1 --by loader"};
    for (size_t index = 0; index < COUNT_OF(lines); index++) {
        json_t *records = ask(path_of(0), "!dominators %s", lines[index]);
        ck_assert_uint_le(json_array_size(records), 4);
        ck_assert_str_eq(text_of(last_of(records), "type"), "remainder");
        ck_assert_int_eq(sum_of(records, "retained"), reachable);
    }
    json_t *groups = ask(path_of(0), "!dominators Main.tags --by class");
    ck_assert_int_eq(number_of(require_record(groups, "name", "Main$Tag"), "objects"), 100);
    ck_assert_int_eq(number_of(only_record(groups), "retained"), 100 * TAG);
    json_t *deep = ask(path_of(0), "!dominators Main.chain --depth 2 --all --top 5");
    ck_assert_int_eq(number_of(json_array_get(deep, 1), "depth"), 2);
    ck_assert_int_eq(number_of(require_record(deep, "type", "remainder"), "objects"), 999 - 5);
    ck_assert_str_eq(text_answer("!dominators Main.diamond --folded"),
                     "Main$Node 24\nMain$Node;byte[] 1016\nMain$Node;Main$Node 48\n");
    assert_contains(text_answer("!dominators"), "static Main.loader: Main$IdleLoader  !object 0x");
    assert_contains(text_answer("!dominators Main.chain"), "a chain of 999 Main$Link");
    json_t *each = ask(path_of(0), "!retained --each Main.diamond");
    ck_assert_int_eq(number_of(only_record(each), "retained"), DIAMOND);
}
END_TEST

START_TEST(a_script_gets_only_dominators_and_is_told_of_a_cut) {
    const char *core = grown_retention_dump().core;
    const struct outcome outcome =
        INQUEST(core, "--json", "--no-cache", "-c", "!dominators Main.growth");
    const size_t listed = json_array_size(records_of_type(outcome.records, "dominator"));
    ck_assert_uint_eq(listed, json_array_size(outcome.records) - 1);
    const long long all = number_of(only_record(ask(core, "!print Main.growth")), "size");
    assert_contains(strstr(outcome.output, "\"warnings\""),
                    format("--all adds %lld that", all - (long long)listed));
}
END_TEST

START_TEST(many_paths_merge_and_a_long_one_folds) {
    json_t *merged = ask(path_of(0), "!objects Main$Tag | !rootpath");
    ck_assert_uint_eq(json_array_size(merged), 5);
    ck_assert_int_eq(number_of(json_array_get(merged, 0), "paths"), 101);
    ck_assert_int_eq(number_of(require_record(merged, "via", "static Main.tags"), "paths"), 100);
    ck_assert_int_eq(number_of(require_record(merged, "via", "static Main.loneTag"), "paths"), 1);
    const char *tail = "!objects Main$Link | !where next == null | !rootpath";
    ck_assert_uint_eq(json_array_size(ask(path_of(0), "%s", tail)), 1001);
    assert_contains(text_answer(tail), "... 997 more steps");
    const char *dot =
        text_answer("!objects long[] | !where bytes == 800016 | !rootpath --each --dot");
    assert_contains(dot, "digraph paths {\n");
    assert_contains(dot, "thread \\\"holder \\\"one\\\" \\\\ &amp;lt;\\\", frame #");
}
END_TEST

START_TEST(every_element_of_a_large_array_gets_its_index) {
    json_t *steps =
        ask(grown_retention_dump().core,
            "!print --items Main.growth | !head 300 | !rootpath --each | !where class == [I");
    json_t *items = ask(grown_retention_dump().core, "!print --items Main.growth | !head 300");
    ck_assert_uint_eq(json_array_size(steps), 300);
    for (size_t index = 0; index < json_array_size(items); index++) {
        json_t *step =
            require_record(steps, "address", text_of(json_array_get(items, index), "address"));
        ck_assert_str_eq(text_of(step, "via"), format("[%zu]", index));
    }
}
END_TEST

START_TEST(referrers_and_liveness_tell_weak_from_strong) {
    json_t *referrers = ask(path_of(0), "!referrers Main.diamond");
    ck_assert_uint_eq(json_array_size(referrers), 2);
    require_record(referrers, "via", "static Main.diamond");
    ck_assert_str_eq(text_of(require_record(referrers, "strength", "weak"), "class"),
                     "java.lang.ref.WeakReference");
    ck_assert_uint_eq(json_array_size(ask(path_of(0), "!objectrefs Main.twice.left")), 2);
    json_t *roots = ask(path_of(0), "!objects long[] | !where bytes == 800016 | !referrers");
    assert_contains(text_of(last_of(roots), "via"), "local own in Main.hold");

    json_t *alive = only_record(ask(path_of(0), "!isobjectalive Main.loneTag.left"));
    ck_assert(boolean_of(alive, "alive"));
    ck_assert_str_eq(text_of(alive, "path"), "static Main.loneTag (Main$Node) -> left (Main$Tag)");
    ck_assert(!boolean_of(only_record(ask(path_of(0), "!objects Main$Garbage | !isobjectalive")),
                          "alive"));
    const struct outcome garbage = INQUEST(path_of(0), "-c", "!objects Main$Garbage | !rootpath");
    ck_assert_str_eq(garbage.output, "");
    assert_contains(garbage.errors, "unreachable");
    assert_retains(0, "!objects Main$Garbage | !retained", 0, 0);
}
END_TEST

/* The first few questions of a run take a pass over the graph each, and later ones an index. */
static void assert_later_referrers_are_the_same(const char *dump, const char *line) {
    const char *other = "!referrers Main.tags";
    const struct outcome first = INQUEST(dump, "--json", "-c", line);
    const struct outcome later =
        INQUEST(dump, "--json", "--timings", "-c", other, "-c", other, "-c", other, "-c", line);
    assert_status(later, 0);
    assert_contains(later.errors, "indexing referrers");
    json_t *expected = records_of_type(first.records, "referrer");
    json_t *found = records_of_type(later.records, "referrer");
    for (int asked = 0; asked < 3; asked++) {
        json_array_remove(found, 0);
    }
    ck_assert_uint_gt(json_array_size(expected), 0);
    ck_assert_msg(json_equal(found, expected), "%s differs:\n%.2000s", line, later.output);
}

START_TEST(indexed_referrers_are_those_of_a_pass) {
    assert_later_referrers_are_the_same(path_of(_i),
                                        "!referrers Main.diamond Main.twice.left Main.alias "
                                        "Main.soft.referent Main.tags[99] Main.loader");
    assert_later_referrers_are_the_same(path_of(_i), "!objects java.lang.Thread | !referrers");
}
END_TEST

START_TEST(indexed_referrers_name_the_elements_of_a_long_array) {
    const char *grown = grown_retention_dump().core;
    assert_later_referrers_are_the_same(
        grown, format("!referrers Main.growth[%d] Main.growth[32768] Main.growth[32767] "
                      "Main.growth[0] Main.growth",
                      GROWN_OBJECTS - 1));
}
END_TEST

START_TEST(a_difference_shows_what_grew) {
    const char *grown = grown_retention_dump().core;
    json_t *growth = ask(grown, "!histo --live --diff '%s'", path_of(0));
    ck_assert_str_eq(text_of(json_array_get(growth, 0), "class"), "[I");
    ck_assert_int_eq(number_of(json_array_get(growth, 0), "count_change"), GROWN_OBJECTS);
    ck_assert_int_eq(number_of(json_array_get(growth, 0), "bytes_change"), 24 * GROWN_OBJECTS);
    ck_assert_ptr_null(find_record(growth, "class", "Main$Link"));
    json_t *shrinking = ask(path_of(0), "!histo int[] --live --diff '%s'", grown);
    ck_assert_int_eq(number_of(only_record(shrinking), "count_change"), -GROWN_OBJECTS);
    assert_contains(INQUEST(grown, "-c", format("!histo Mian --diff '%s'", path_of(0))).errors,
                    "no loaded class is called Mian");
}
END_TEST

static const char *const mistakes[][2] = {
    {"!retained", "takes objects"},
    {"!retained Main.nothing", "no static nothing"},
    {"!whatif java.lang.String.hash", "is a primitive"},
    {"!dominators --by colour", "class, package or loader"},
    {"!dominators --depth 0", "from 1 to"},
    {"!histo --diff /nonexistent/core", "/nonexistent/core"},
    {"!histo --retained --strong", "neither"},
};

START_TEST(a_mistake_is_named) {
    const struct outcome outcome = INQUEST(path_of(0), "-c", mistakes[_i][0]);
    assert_status(outcome, 1);
    assert_contains(outcome.errors, mistakes[_i][1]);
}
END_TEST

SUITE(retention) {
    ADD_FOR_EACH(tests, a_set_retains_what_its_members_share, subjects);
    ADD_FOR_EACH(tests, a_null_field_cuts_only_its_own_reference, subjects);
    ADD_FOR_EACH(tests, classes_retain_their_exact_sets, subjects);
    ADD_FOR_EACH(tests, dominators_come_largest_first_and_add_up, subjects);
    ADD_FOR_EACH(tests, paths_name_their_roots_fields_and_indexes, subjects);
    ADD_FOR_EACH(tests, a_thread_retains_its_locals_but_not_what_it_shares, subjects);
    tcase_add_test(tests, the_tree_is_grouped_and_cut_short_without_losing_bytes);
    tcase_add_test(tests, a_script_gets_only_dominators_and_is_told_of_a_cut);
    tcase_add_test(tests, many_paths_merge_and_a_long_one_folds);
    tcase_add_test(tests, every_element_of_a_large_array_gets_its_index);
    tcase_add_test(tests, referrers_and_liveness_tell_weak_from_strong);
    ADD_FOR_EACH(tests, indexed_referrers_are_those_of_a_pass, subjects);
    tcase_add_test(tests, indexed_referrers_name_the_elements_of_a_long_array);
    tcase_add_test(tests, a_difference_shows_what_grew);
    ADD_FOR_EACH(tests, a_mistake_is_named, mistakes);
}
