/* Collections, boxes, strings and buffers, against what the JVM's own toString said of them. */
#include <string.h>

#include "core/base/text.h"
#include "tests/support/dumps.h"

static struct dump contents_dump(int number) {
    return make_dump("contents", broad_jdk(number), "-XX:+UseSerialGC");
}

static const char *contents_of(struct dump dump, const char *path) {
    return text_of(only_record(ask(dump.core, "!print %s", path)), "contents");
}

START_TEST(contents_read_as_the_jvm_prints_them) {
    const struct dump dump = contents_dump(_i);
    const long long count = planted_number(dump, "count");
    struct text paths = {0};
    for (long long index = 0; index < count; index++) {
        text_format(&paths, " Main.shown[%lld]", index);
    }
    json_t *values = ask(dump.core, "!print%s", (const char *)keep(text_release(&paths)));
    ck_assert_int_gt(count, 70);
    ck_assert_int_eq(json_array_size(values), count);
    for (size_t index = 0; index < json_array_size(values); index++) {
        json_t *value = json_array_get(values, index);
        const char *expected = planted(dump, format("shown%zu", index));
        const char *contents = json_string_value(json_object_get(value, "contents"));
        ck_assert_msg(contents != NULL && strcmp(contents, expected) == 0, "%s: %s, not %s",
                      text_of(value, "class"), contents, expected);
    }
    ck_assert_str_eq(contents_of(dump, "Main.class"), "class Main");
    if (strcmp(broad_jdk(_i), "8") != 0) {
        const char *set = contents_of(dump, "Main.saltedSet");
        ck_assert(strlen(set) == strlen("[a, b, c]") && strchr(set, 'a') && strchr(set, 'c'));
        assert_contains(contents_of(dump, "Main.saltedMap"), "b=2");
    }
}
END_TEST

START_TEST(buffers_show_their_bytes_and_who_owns_them) {
    const struct dump dump = contents_dump(_i);
    ck_assert_str_eq(contents_of(dump, "Main.heapBuffer"), "[pos=0 lim=3 cap=3] 65 6c 6c |ell|");
    ck_assert_str_eq(contents_of(dump, "Main.direct"),
                     "[pos=0 lim=5 cap=123456] 68 65 6c 6c 6f |hello|");
    json_t *allocated = only_record(ask(dump.core, "!buffers | !where capacity == 123456"));
    ck_assert_str_eq(text_of(allocated, "kind"), "allocated");
    ck_assert_int_eq(number_of(allocated, "native_bytes"), 123456);
    ck_assert(boolean_of(allocated, "live"));
    json_t *mapped = only_record(ask(dump.core, "!buffers | !where native_bytes == 54321"));
    ck_assert_str_eq(text_of(mapped, "kind"), "mapped");
    json_t *view = only_record(ask(dump.core, "!buffers | !where capacity == 5"));
    ck_assert_str_eq(text_of(view, "kind"), "view");
    ck_assert_int_eq(number_of(view, "native_bytes"), 0);
    ck_assert_uint_eq(address_of(view, "native_address"), address_of(allocated, "native_address"));
}
END_TEST

START_TEST(duplicates_waste_their_own_arrays_only) {
    const struct dump dump = contents_dump(_i);
    json_t *duplicates = ask(dump.core, "!strings --duplicates");
    json_t *copies = json_array_get(duplicates, 0);
    const int array_bytes = 16 + (strcmp(broad_jdk(_i), "8") == 0 ? 32 : 16);
    ck_assert_str_eq(text_of(copies, "value"), "planted needle!!");
    ck_assert_int_eq(number_of(copies, "count"), 1000);
    ck_assert_int_eq(number_of(copies, "wasted"), 999 * (24 + array_bytes));
    json_t *sharing = require_record(duplicates, "value", "shares its array");
    ck_assert_int_eq(number_of(sharing, "count"), 10);
    ck_assert_int_eq(number_of(sharing, "wasted"), 9 * 24);
}
END_TEST

START_TEST(strings_are_found_by_part_glob_or_in_any_case) {
    const char *core = contents_dump(3).core;
    ck_assert_uint_eq(json_array_size(ask(core, "!strings --live 'ted needle'")), 1000);
    ck_assert_uint_eq(json_array_size(ask(core, "!strings --live planted*!!")), 1000);
    ck_assert_uint_eq(json_array_size(ask(core, "!strings 'TED NEEDLE'")), 0);
    ck_assert_uint_eq(json_array_size(ask(core, "!strings --ignore-case 'TED NEEDLE'")), 1000);
    json_t *accented = require_record(ask(core, "!strings däte"), "value", "däte");
    ck_assert_int_eq(number_of(accented, "length"), 4);
    only_record(ask(core, "!strings --duplicates 'its array'"));
}
END_TEST

START_TEST(circles_end) {
    const struct dump dump = contents_dump(3);
    const struct outcome outcome = INQUEST(dump.core, "-c", "!print Main.circle");
    assert_status(outcome, 3);
    assert_contains(outcome.output, "[1, 2, 3, 4, 5");
    assert_contains(outcome.errors, "run in a circle");
    assert_contains(contents_of(dump, "Main.itself"), "[[[java.util.ArrayList@0x");
}
END_TEST

SUITE(contents) {
    ADD_FOR_EACH_JDK(tests, contents_read_as_the_jvm_prints_them);
    ADD_FOR_EACH_JDK(tests, buffers_show_their_bytes_and_who_owns_them);
    ADD_FOR_EACH_JDK(tests, duplicates_waste_their_own_arrays_only);
    tcase_add_test(tests, strings_are_found_by_part_glob_or_in_any_case);
    tcase_add_test(tests, circles_end);
}
