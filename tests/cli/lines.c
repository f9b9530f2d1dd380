/* The grammar of a line, its destinations, status records and exit statuses. */
#include <sys/stat.h>
#include <unistd.h>

#include "tests/cli/shop.h"

#define COUNT_ORDERS "!objects shop.Order | !count"

static const struct {
    const char *line;
    const char *message;
} mistakes[] = {
    {"!hsito", "did you mean !histo?"},
    {"!histogram", "did you mean !histo?"},
    {"statics shop.Cache", "did you mean !statics?"},
    {"info thred", "did you mean info thread?"},
    {"!zzzzzz", "!help lists them"},
    {"!histo --lvie", "did you mean --live?"},
    {"!histo --live=yes", "takes no value"},
    {"!statics", "usage: !statics CLASS"},
    {"!crash now", "too many words"},
    {"!reach --range 1", "needs LOW HIGH"},
    {"!stack \"main", "quote is not closed"},
    {"!histo |", "missing beside a |"},
    {"| !count", "missing beside a |"},
    {"!histo >", "needs a file's name"},
    {"!histo > a b", "nothing may follow"},
    {"!histo > a | !count", "nothing may follow"},
    {"!count", "needs a command before it"},
    {"!histo | !crash", "has to come first"},
    {"!histo | !head 1 | !refs", "!histo yields none"},
    {"!objects shop.Order | !select id | !refs", "name none"},
    {"!histo | !where count >100", "too few words"},
    {"!histo | !where count > 1 2", "too many words"},
    {"!histo | !where count = 1", "is not one of"},
    {"!histo | !where count > many", "cannot be compared"},
    {"!histo | !sort cuont", "did you mean count?"},
    {"!objects shop.Order | !where totl > 1", "did you mean total?"},
    {"!histo | !head -1", "not a count"},
    {"!histo | no-such-program", "status 127"},
    {"!histo | sort -r count", "did you mean !sort?"},
    {"!histo | grep shop | !count", "!count has to come before"},
    {"!histo > /dev/full", "No space left"},
};

START_TEST(a_mistake_is_named_and_the_run_goes_on) {
    const struct outcome outcome =
        INQUEST(shop_core(), "--json", "-c", mistakes[_i].line, "-c", "!print shop.Cache.hits");
    assert_status(outcome, 1);
    json_t *status = json_array_get(outcome.records, 0);
    assert_contains(text_of(status, "error"), mistakes[_i].message);
    ck_assert_str_eq(text_of(status, "command"), mistakes[_i].line);
    ck_assert(!boolean_of(status, "complete"));
    ck_assert_str_eq(text_of(json_array_get(outcome.records, 1), "value"), "1");
}
END_TEST

START_TEST(a_status_ends_each_command) {
    const struct outcome outcome = INQUEST(shop_core(), "--json", "-c", COUNT_ORDERS);
    assert_status(outcome, 0);
    ck_assert_str_eq(outcome.output,
                     format("{\"type\":\"count\",\"count\":%s}\n"
                            "{\"type\":\"status\",\"dump\":\"%s\",\"command\":\"" COUNT_ORDERS
                            "\",\"complete\":true,\"warnings\":[]}\n",
                            planted(shop_dump(), "orders"), shop_core()));
    ck_assert_str_eq(outcome.errors, "");
}
END_TEST

START_TEST(the_worst_outcome_is_the_exit_status) {
    const char *cut = scratch_path("cut");
    assert_status(
        run_shell("head -c 3000000 '%s' > '%s'", require_kernel_core(shop_dump()).core, cut), 0);
    assert_status(INQUEST(cut, shop_core(), "-c", "!crash"), 3);
    assert_status(INQUEST(shop_core(), cut, "-c", "!crash"), 3);
    const struct outcome outcome =
        INQUEST("--json", "no-such-core", cut, shop_core(), "-c", "!crash");
    assert_status(outcome, 1);
    assert_contains(text_of(require_record(outcome.records, "dump", "no-such-core"), "error"),
                    "no-such-core");
    ck_assert(!boolean_of(require_record(outcome.records, "dump", cut), "complete"));
    ck_assert(boolean_of(require_record(outcome.records, "dump", shop_core()), "complete"));
}
END_TEST

static const char *const bad_usages[] = {
    "",
    "--jsno core",
    "core -c",
    "core --engine fast",
    "core --jobs 0",
    "core --max-memory lots",
    "core --json=1",
    "core --triage -c '!crash'",
    "core -append",
    "- -f -",
    "core -outfile new -overwrite -append",
};

START_TEST(bad_usage_is_status_2) {
    const struct outcome outcome = run_shell("\"$INQUEST\" %s", bad_usages[_i]);
    assert_status(outcome, 2);
    ck_assert_str_eq(outcome.output, "");
    assert_contains(outcome.errors, "Usage:");
}
END_TEST

START_TEST(quotes_keep_a_word_whole) {
    static const char *const lines[] = {"!threads \"" SPACED_THREAD "\"",
                                        "!THREADS\t'" SPACED_THREAD "'|!Head 1",
                                        "INFO   Thread night' shift | '2"};
    for (size_t index = 0; index < COUNT_OF(lines); index++) {
        ck_assert_str_eq(text_of(only_record(ask(shop_core(), "%s", lines[index])), "name"),
                         SPACED_THREAD);
    }
}
END_TEST

START_TEST(a_dumps_text_stays_text) {
    require_record(ask(shop_core(), "!threads"), "name", ESCAPING_THREAD);
    const struct outcome text =
        INQUEST(shop_core(), "-c", "!threads", "-c", "!threads | !select name");
    assert_contains(text.output, "red\\x1b[31m\"\\\\n\\u202e");
    assert_lacks(text.output, "\033");
}
END_TEST

START_TEST(output_goes_to_a_private_file) {
    const char *path = scratch_path("two words.txt");
    shop_dump();
    setenv("HOME", scratch_path(""), 1);
    const struct outcome outcome =
        INQUEST(shop_core(), "-c", format("!histo > '%s'", path), "-c",
                format("!objects shop.Order | !where total > 100 | !count >'%s'", path), "-c",
                format("!objects shop.Order | !where total > 248 >> '%s' ", scratch_path("rest")),
                "-c", format(COUNT_ORDERS " >> ~/\"%s\"", "two words.txt"), "-c",
                format("!statics no.Such > '%s'", path));
    assert_status(outcome, 1);
    ck_assert_str_eq(outcome.output, "");
    ck_assert_str_eq(read_file(path, NULL), format("%s\n%s\n", planted(shop_dump(), "over100"),
                                                   planted(shop_dump(), "orders")));
    struct stat status;
    ck_assert(stat(path, &status) == 0 && (status.st_mode & 077) == 0);
    ck_assert(stat(scratch_path("rest"), &status) == 0 && (status.st_mode & 077) == 0);
}
END_TEST

START_TEST(a_log_behind_a_standard_stream_is_kept) {
    const char *log = scratch_path("log");
    const struct outcome outcome = run_shell("{ echo before; \"$INQUEST\" '%s' -c '" COUNT_ORDERS
                                             " > /dev/%s' -c '!crash | !count'; } "
                                             "> '%s' 2>&1",
                                             shop_core(), _i == 0 ? "stdout" : "stderr", log);
    assert_status(outcome, 0);
    ck_assert_str_eq(read_file(log, NULL), "before\n20000\n1\n");
}
END_TEST

START_TEST(a_dump_is_never_written_to) {
    const char *copy = scratch_path("copy");
    const char *link = scratch_path("link");
    assert_status(run_shell("head -c 3000000 '%s' > '%s'", shop_core(), copy), 0);
    ck_assert_int_eq(symlink(copy, link), 0);
    const struct outcome attempts[] = {
        INQUEST(copy, "-c", format("!help > %s", link)),
        INQUEST(shop_core(), copy, "-c", format("!help >> %s", link)),
        INQUEST(copy, "-c", format("!report %s", link)),
        INQUEST(copy, "-c", "!help", "-outfile", link, "-overwrite"),
    };
    for (size_t index = 0; index < COUNT_OF(attempts); index++) {
        assert_status(attempts[index], 1);
        assert_contains(attempts[index].errors, "is a dump being read");
    }
    assert_status(run_shell("cmp -n 3000000 '%s' '%s' && test $(stat -c %%s '%s') = 3000000",
                            shop_core(), copy, copy),
                  0);
}
END_TEST

START_TEST(a_shell_command_takes_the_rest_of_the_line) {
    const struct outcome outcome =
        INQUEST(shop_core(), "-c", "!print shop.Cache.hits | !count", "-c",
                "!objects shop.Order | grep -c 'shop.Order$' | sed \"s/^/it's /\"", "-c",
                "!objects shop.Order | head -0");
    assert_status(outcome, 0);
    ck_assert_str_eq(outcome.output, format("1\nit's %s\n", planted(shop_dump(), "orders")));
}
END_TEST

START_TEST(a_closed_pipe_ends_us_quietly) {
    const struct outcome outcome =
        run_shell("\"$INQUEST\" '%s' %s -c '!objects shop.Order' -c '!print no.such' | head -1",
                  shop_core(), _i == 0 ? "" : "--json");
    assert_status(outcome, 0);
    ck_assert_str_eq(outcome.errors, "");
}
END_TEST

START_TEST(a_full_disk_is_a_failure) {
    const struct outcome outcome = run_shell("\"$INQUEST\" '%s' %s -c '!crash' > /dev/full",
                                             shop_core(), _i == 0 ? "" : "--json");
    assert_status(outcome, 1);
    assert_contains(outcome.errors, "No space left");
}
END_TEST

/* The shell stage signals its parent, which cannot have finished: nobody reads what it writes. */
START_TEST(an_interrupt_ends_a_batch_and_leaves_no_half_file) {
    const struct outcome outcome = run_shell(
        "mkdir '%s' && cd \"$_\" && env --default-signal=INT \"$INQUEST\" '%s' -outfile out "
        "-c '!objects shop.Order | kill -INT $PPID' -c '!mistake'; echo $?; ls",
        scratch_path("folder"), shop_core());
    ck_assert_str_eq(outcome.output, "130\n");
    assert_lacks(outcome.errors, "mistake");
}
END_TEST

SUITE(lines) {
    tcase_add_test(tests, an_interrupt_ends_a_batch_and_leaves_no_half_file);
    ADD_FOR_EACH(tests, a_mistake_is_named_and_the_run_goes_on, mistakes);
    tcase_add_test(tests, a_status_ends_each_command);
    tcase_add_test(tests, the_worst_outcome_is_the_exit_status);
    ADD_FOR_EACH(tests, bad_usage_is_status_2, bad_usages);
    tcase_add_test(tests, quotes_keep_a_word_whole);
    tcase_add_test(tests, a_dumps_text_stays_text);
    tcase_add_test(tests, output_goes_to_a_private_file);
    tcase_add_loop_test(tests, a_log_behind_a_standard_stream_is_kept, 0, 2);
    tcase_add_test(tests, a_dump_is_never_written_to);
    tcase_add_test(tests, a_shell_command_takes_the_rest_of_the_line);
    tcase_add_loop_test(tests, a_closed_pipe_ends_us_quietly, 0, 2);
    tcase_add_loop_test(tests, a_full_disk_is_a_failure, 0, 2);
}
