#include "tests/cli/shop.h"

/* Three runs of one bug, on two JDKs; another bug; and a file that is no dump. */
struct fleet {
    const char *other_bug;
    const char *broken;
    const char *words;
};

static struct fleet make_fleet(void) {
    struct fleet fleet = {.other_bug = make_dump("statics", "system", "").core,
                          .broken = scratch_path("broken core")};
    write_file(fleet.broken, "\177ELF", 4);
    fleet.words = format("'%s' '%s' '%s' '%s' '%s'", fleet.other_bug, shop_core(), fleet.broken,
                         make_dump("demo", "system", "").core, make_dump("demo", "21", "").core);
    return fleet;
}

static struct outcome triage_results(const char *shell_line) {
    const char *path = scratch_path("results");
    const int status = run_shell("%s > '%s'", shell_line, path).status;
    ck_assert_int_ne(status, 127);
    return INQUEST("--json", "--triage", path);
}

START_TEST(one_bug_is_one_group_and_a_bad_dump_stops_nothing) {
    const struct fleet fleet = make_fleet();
    const struct outcome outcome = INQUEST("--json", "--triage", fleet.broken, fleet.other_bug,
                                           shop_core(), make_dump("demo", "21", "").core);
    assert_status(outcome, 1);
    json_t *groups = records_of_type(outcome.records, "group");
    ck_assert_uint_eq(json_array_size(groups), 2);
    assert_contains(text_of(json_array_get(groups, 0), "signature"), "libcodec.so");
    ck_assert_uint_eq(json_array_size(json_object_get(json_array_get(groups, 0), "dumps")), 2);
    ck_assert_str_eq(
        json_string_value(json_array_get(json_object_get(json_array_get(groups, 1), "dumps"), 0)),
        fleet.other_bug);
    text_of(require_record(outcome.records, "dump", fleet.broken), "error");
    ck_assert(!boolean_of(require_record(outcome.records, "command", "--triage"), "complete"));
    assert_contains(run_shell("\"$INQUEST\" --triage %s", fleet.words).output, "3 dumps: ");
}
END_TEST

/* The first is the recipe of docs/usage.md. */
static const char *const separate_runs[] = {
    "parallel \"$INQUEST\" --json --triage ::: %s",
    "\"$INQUEST\" --json -c '!crash' -c '!threads' %s",
    "\"$INQUEST\" --json --triage %s | sed 's/$/\\r\\n/' | iconv -t UTF-16",
    "\"$INQUEST\" --json --triage %s | \"$INQUEST\" --json --triage -",
};

START_TEST(merged_results_equal_one_run) {
    const struct fleet fleet = make_fleet();
    setenv("PARALLEL_HOME", scratch_path(""), 1);
    const struct outcome merged = triage_results(format(separate_runs[_i], fleet.words));
    const struct outcome direct =
        INQUEST("--json", "--triage", fleet.other_bug, shop_core(),
                make_dump("demo", "system", "").core, make_dump("demo", "21", "").core);
    assert_status(direct, 0);
    assert_status(merged, 1);
    ck_assert(json_equal(records_of_type(merged.records, "group"),
                         records_of_type(direct.records, "group")));
    text_of(require_record(merged.records, "dump", fleet.broken), "error");
}
END_TEST

START_TEST(damaged_results_are_not_taken_for_whole) {
    const char *run = format("\"$INQUEST\" --json --triage '%s'", shop_core());
    struct outcome outcome = triage_results(format("%s | head -n -1", run));
    assert_status(outcome, 3);
    only_record(records_of_type(outcome.records, "group"));
    assert_status(triage_results(format("{ %s | sed -n 1p; %s; }", run, run)), 3);
    outcome = triage_results(format("{ echo '{\"type\":\"gro'; %s; }", run));
    assert_status(outcome, 1);
    assert_contains(outcome.errors, "results:1: this line is not a JSON record");
    only_record(records_of_type(outcome.records, "group"));
    outcome = triage_results(format("\"$INQUEST\" --json -c '!threads' '%s'", shop_core()));
    assert_status(outcome, 1);
    assert_contains(outcome.errors, "no records of --triage or !crash");
}
END_TEST

START_TEST(a_verdict_without_its_status_is_no_dump) {
    const char *run = format("\"$INQUEST\" --json -c '!crash' '%s'", shop_core());
    const char *lines[] = {format("{ %s; %s | sed -n 1p; }", run, run),
                           format("{ %s | sed -n 1p; %s; }", run, run)};
    const struct outcome outcome = triage_results(lines[_i]);
    assert_status(outcome, 3);
    ck_assert_int_eq(number_of(only_record(records_of_type(outcome.records, "group")), "count"), 1);
}
END_TEST

START_TEST(what_the_groups_lack_or_repeat_is_said) {
    const char *run = format("\"$INQUEST\" --json '%s' -c", shop_core());
    assert_contains(triage_results(format("%s '!crash | !group signature'", run)).errors,
                    "no records of --triage or !crash");
    assert_status(triage_results(format("%s '!gpinfo now' -c '!crash'", run)), 1);
    assert_contains(INQUEST("--triage", shop_core(), shop_core()).errors, "counted each time");
    assert_contains(INQUEST("--triage", "--fail-fast", "no-such-core", shop_core()).errors,
                    "any after it");
}
END_TEST

START_TEST(a_core_may_come_down_a_pipe) {
    const struct outcome outcome = run_shell("cat '%s' | \"$INQUEST\" --triage -", shop_core());
    assert_status(outcome, 0);
    assert_contains(outcome.output, "libcodec.so");
}
END_TEST

SUITE(triage) {
    tcase_add_test(tests, one_bug_is_one_group_and_a_bad_dump_stops_nothing);
    ADD_FOR_EACH(tests, merged_results_equal_one_run, separate_runs);
    tcase_add_test(tests, damaged_results_are_not_taken_for_whole);
    tcase_add_loop_test(tests, a_verdict_without_its_status_is_no_dump, 0, 2);
    tcase_add_test(tests, what_the_groups_lack_or_repeat_is_said);
    tcase_add_test(tests, a_core_may_come_down_a_pipe);
}
