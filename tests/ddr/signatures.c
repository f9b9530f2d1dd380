/* One bug has one signature and two bugs have two; and what was said last is in the verdict. */
#include <stdlib.h>

#include "tests/support/dumps.h"
#include "tests/support/plain_core.h"

static json_t *crash_of(const char *core) {
    return only_record(records_of_type(INQUEST(core, "--json", "-c", "!crash").records, "crash"));
}

static const char *unpacked_core(const char *style) {
    return make_dump("unpacked", "17", format("-XX:+UseSerialGC -- %s", style)).core;
}

START_TEST(a_temporary_name_splits_no_bug) {
    json_t *records =
        INQUEST("--json", "--triage", unpacked_core("number"), unpacked_core("uuid")).records;
    json_t *group = only_record(records_of_type(records, "group"));
    ck_assert_int_eq(number_of(group, "count"), 2);
    assert_contains(text_of(group, "signature"), "in libparser.so+");
}

static const char *const through_jna[][2] = {
    {"header-length", "memory_fault in libc.so.6 < strlen < Main.readHeader"},
    {"header-number", "memory_fault in libc.so.6 < atoi < Main.readHeader"},
    {"trailer-length", "memory_fault in libc.so.6 < strlen < Main.readTrailer"},
    {"double-free", "abort (free(): double free detected in tcache N) in"},
    {"underrun", "abort (double free or corruption (out)) in"},
};

START_TEST(jna_and_libffi_merge_no_bugs) {
    const struct dump dump =
        make_dump("jna", "17", format("-XX:+UseSerialGC -- %s", through_jna[_i][0]));
    assert_contains(text_of(crash_of(dump.core), "signature"), through_jna[_i][1]);
}

/* Compiler flags, the death, and parts of its message and of its signature. */
static const char *const cxx_deaths[][4] = {
    {"", "throw", "std::runtime_error (\"refused\"), in plain program (ledger::refuse)",
     "abort (std::runtime_error) in plain program!ledger::refuse"},
    {"-static-libstdc++", "derived", "ledger::Overdrawn (\"account 4711 is empty\")",
     "abort (ledger::Overdrawn) in plain program!ledger::withdraw"},
    {"", "number", "C++ exception, int, in", "abort (int) in plain program!ledger::count"},
    {"", "virtual", "\"pure virtual method called\"", "called) in plain program!ledger::prepare"},
};

START_TEST(the_last_words_of_cxx_are_in_the_verdict) {
    json_t *crash = crash_of(make_plain_core(cxx_deaths[_i][0], cxx_deaths[_i][1]).core);
    assert_contains(text_of(crash, "message"), cxx_deaths[_i][2]);
    assert_contains(text_of(crash, "signature"), cxx_deaths[_i][3]);
}

START_TEST(the_text_of_a_fatal_jni_error_is_shown_but_not_signed) {
    json_t *crash = crash_of(make_dump("last_words", "21", "-XX:+UseSerialGC -- formatted").core);
    json_t *lost = crash_of(make_dump("last_words", "8", "-XX:+UseSerialGC -- formatted").core);
    assert_contains(text_of(crash, "message"), "(\"order 4711 has no customer\")");
    assert_contains(text_of(lost, "advice"), "has been overwritten");
    ck_assert_str_eq(text_of(crash, "signature"), text_of(lost, "signature"));
}

START_TEST(a_compiler_at_its_memory_limit_says_so) {
    const struct dump dump =
        make_dump("last_words", "25",
                  "-XX:+UseSerialGC -XX:CompileCommand=MemLimit,Main::doomed,1k~crash -- compile");
    assert_contains(dump_text(dump, "hs_err.log"), "Hit MemLimit");
    assert_contains(text_of(crash_of(dump.core), "message"), "Hit MemLimit");
}

/* The file is what release 0.1.0 saved of a core of the same fixture. */
START_TEST(results_of_an_earlier_release_merge_with_a_warning) {
    const char *saved = "tests/cli/saved/triage-0.1.0.jsonl";
    const char *warning = "one bug may stand in two groups";
    struct outcome outcome = INQUEST("--triage", saved);
    assert_status(outcome, 0);
    assert_contains(outcome.output, "Signed by another release");
    assert_lacks(outcome.errors, warning);
    outcome = INQUEST("--json", "--triage", saved, unpacked_core("number"));
    ck_assert_uint_eq(json_array_size(records_of_type(outcome.records, "group")), 2);
    assert_contains(outcome.output, warning);
    const char *merged = scratch_path("merged");
    write_file(merged, outcome.output, strlen(outcome.output));
    assert_contains(INQUEST("--triage", merged).errors, warning);
    outcome = INQUEST(unpacked_core("uuid"), "--json", "-c", "!crash");
    write_file(merged, outcome.output, strlen(outcome.output));
    assert_lacks(INQUEST("--triage", merged, unpacked_core("number")).errors, warning);
}

SUITE(signatures) {
    tcase_add_test(tests, a_temporary_name_splits_no_bug);
    ADD_FOR_EACH(tests, jna_and_libffi_merge_no_bugs, through_jna);
    ADD_FOR_EACH(tests, the_last_words_of_cxx_are_in_the_verdict, cxx_deaths);
    tcase_add_test(tests, the_text_of_a_fatal_jni_error_is_shown_but_not_signed);
    tcase_add_test(tests, a_compiler_at_its_memory_limit_says_so);
    tcase_add_test(tests, results_of_an_earlier_release_merge_with_a_warning);
}
