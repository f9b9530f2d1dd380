/* Subtypes against what instanceof said in the JVM, and values that look alike as text. */
#include "tests/support/dumps.h"

static const char *const jdks[] = {"system", "8", "21", "27"};

static struct dump types_dump(const char *jdk) {
    return make_dump("types", jdk, strcmp(jdk, "system") == 0 ? "--hprof" : "");
}

static long long count_of(const char *dump, const char *line) {
    return number_of(only_record(ask(dump, "%s | !count", line)), "count");
}

START_TEST(subtypes_are_those_of_instanceof) {
    static const char *const types[] = {"Shape",   "Polygon",   "Figure",  "Square",
                                        "Shape[]", "Polygon[]", "Figure[]"};
    const struct dump dump = types_dump(jdks[_i]);
    for (size_t index = 0; index < COUNT_OF(types); index++) {
        ck_assert_int_eq(count_of(dump.core, format("!objects Main$%s --subclasses", types[index])),
                         planted_number(dump, types[index]));
    }
    ck_assert_int_eq(count_of(dump.core, "!objects Main$Shape"), planted_number(dump, "Shape"));
    ck_assert_int_eq(count_of(dump.core, "!histo Main$Figure"), 2);
    ck_assert_int_eq(count_of(dump.core, "!objects Main$Square"), 2);
    ck_assert_int_eq(count_of(dump.core, "!histo java.io.Serializable | !where class == int[]"), 1);
    ck_assert_int_eq(
        count_of(dump.core, "!histo java.lang.Object[] --subclasses | !where class ~ *Tile*"), 2);
    ck_assert_int_gt(count_of(dump.core, "!objects java.util.Map"),
                     count_of(dump.core, "!objects java.util.HashMap --subclasses"));
    ck_assert_str_eq(text_of(only_record(ask(dump.core, "!print Main$Tile.SIDES")), "value"),
                     planted(dump, "sides"));
    require_record(ask(dump.core, "!statics Main$Circle --inherited"), "value", "mm");
}

START_TEST(what_is_not_recorded_is_said) {
    const struct dump dump = types_dump("system");
    const char *hprof = format("%s/heap.hprof", dump.folder);
    struct outcome outcome = INQUEST(hprof, "-c", "!objects Main$Shape --subclasses");
    assert_status(outcome, 3);
    assert_contains(outcome.errors, "does not record what classes implement");
    assert_contains(INQUEST(hprof, "-c", "!histo Main$Shape").errors, "does not record");
    assert_contains(INQUEST(hprof, "-c", "!print Main$Tile.UNIT").errors, "does not record");
    assert_contains(INQUEST(hprof, "-c", "!objects Main$Figure").errors, "--subclasses");
    ck_assert_int_eq(count_of(hprof, "!objects Main$Circle --subclasses"), 1);
    ck_assert_int_eq(count_of(hprof, "!objects Main$Figure[] --subclasses"),
                     planted_number(dump, "Figure[]"));
    ck_assert_uint_eq(json_array_size(ask(dump.core, "!histo Main$Figure --diff %s", hprof)), 0);
    assert_contains(INQUEST(dump.core, "-c", "!histo | !where class == Main$Shape").errors,
                    "is an interface");
}

#define CELLS "!objects Main$Cell"

START_TEST(null_is_not_the_text_null) {
    const char *core = types_dump("system").core;
    json_t *groups = ask(core, CELLS " | !select label | !group label");
    ck_assert_uint_eq(json_array_size(groups), 2);
    ck_assert_int_eq(number_of(json_array_get(groups, 0), "count"), 2);
    assert_contains(INQUEST(core, "-c", CELLS " | !group label").output, "\"null\"");
    ck_assert_int_eq(count_of(core, CELLS " | !where label == null"), 2);
    ck_assert_int_eq(count_of(core, CELLS " | !where label != null"), 1);
    ck_assert_int_eq(count_of(core, CELLS " | !where label ~ null"), 1);
    ck_assert_int_eq(count_of(core, CELLS " | !sort label | !head 1 | !where weight == 0.3"), 1);
}

START_TEST(floats_and_atomics_are_numbers) {
    const char *core = types_dump("system").core;
    ck_assert_int_eq(count_of(core, CELLS " | !where weight <= 0.1"), 1);
    ck_assert_int_eq(count_of(core, CELLS " | !where hits > 9"), 2);
    json_t *sum = only_record(ask(core, CELLS " | !group class --sum weight"));
    ck_assert(json_real_value(json_object_get(sum, "weight")) == 0.6);
}

START_TEST(a_decimal_address_is_understood) {
    const char *core = types_dump("system").core;
    const uint64_t address = address_of(only_record(ask(core, "!objects Main$Tile")), "address");
    ck_assert_uint_eq(address_of(only_record(ask(core, "!whatis %" PRIu64, address)), "address"),
                      address);
    ck_assert_uint_eq(address_of(only_record(ask(core, "!print %" PRIu64, address)), "address"),
                      address);
    ck_assert_int_eq(
        count_of(core, format("!objects Main$* | !where address == %" PRIu64, address)), 1);
    assert_contains(INQUEST(core, "-c", format("!hexdump %" PRIu64, address)).errors,
                    "read as a decimal");
    assert_contains(INQUEST(core, "-c", "!whatis 4096").errors, "read as hexadecimal");
}

START_TEST(cut_text_is_marked) {
    const char *core = types_dump("system").core;
    assert_contains(INQUEST(core, "-c", "!coreinfo").output, "... (a core keeps only its start)");
    ck_assert_int_eq(count_of(core, "!threads | !where name ~ 'x*... (5000 characters)'"), 1);
}

SUITE(types) {
    ADD_FOR_EACH(tests, subtypes_are_those_of_instanceof, jdks);
    tcase_add_test(tests, what_is_not_recorded_is_said);
    tcase_add_test(tests, null_is_not_the_text_null);
    tcase_add_test(tests, floats_and_atomics_are_numbers);
    tcase_add_test(tests, a_decimal_address_is_understood);
    tcase_add_test(tests, cut_text_is_marked);
}
