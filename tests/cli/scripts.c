/* Command files, and the habits of jdmpview and DDR. */
#include "tests/cli/shop.h"

static const char script[] = "# how many\n!objects shop.Order | !count\n\n// and one\n!mistake\n"
                             "!PRINT shop.Cache.hits | !count\n";

static const char *const savers[] = {
    "cat",
    "sed 's/$/\\r/'",
    "tr '\\n' '\\r'",
    "sed '1s/^/\\xef\\xbb\\xbf/'",
    "sed 's/^/ \\t/; s/$/\\xc2\\xa0 /'",
    "head -c -1",
    "sed 's/$/\\r/' | iconv -t UTF-16",
    "{ printf '\\xfe\\xff'; iconv -t UTF-16BE; }",
};

START_TEST(a_script_reads_the_same_however_it_was_saved) {
    const char *path = scratch_path("my script");
    write_file(scratch_path("clean"), script, strlen(script));
    assert_status(run_shell("cat '%s' | %s > '%s'", scratch_path("clean"), savers[_i], path), 0);
    const struct outcome outcome = INQUEST(shop_core(), "-f", path);
    assert_status(outcome, 1);
    ck_assert_str_eq(outcome.output, "20000\n1\n");
    assert_contains(outcome.errors, "my script:5: unknown command !mistake");
}
END_TEST

START_TEST(standard_input_runs_on_each_dump) {
    const struct outcome one = run_inquest((const char *const[]){shop_core(), NULL}, script);
    ck_assert_str_eq(one.output, "20000\n1\n");
    assert_contains(one.errors, "standard input:5:");
    const struct outcome two =
        run_inquest((const char *const[]){"--json", shop_core(), shop_core(), NULL}, script);
    ck_assert_uint_eq(json_array_size(records_of_type(two.records, "count")), 4);
}
END_TEST

START_TEST(a_run_with_no_command_says_so) {
    const struct outcome outcome =
        run_inquest((const char *const[]){shop_core(), NULL}, "# nothing\n");
    assert_status(outcome, 0);
    assert_contains(outcome.errors, "no command was given");
}
END_TEST

START_TEST(fail_fast_and_quit_end_a_run) {
    struct outcome outcome = run_inquest(
        (const char *const[]){"--json", "--fail-fast", shop_core(), shop_core(), NULL}, script);
    assert_status(outcome, 1);
    only_record(records_of_type(outcome.records, "count"));
    outcome = INQUEST(shop_core(), "-c", "quit", "-c", "!mistake");
    assert_status(outcome, 0);
}
END_TEST

START_TEST(what_is_no_script_is_refused) {
    const char *const paths[] = {"no-such-script", shop_core(), "/"};
    for (size_t index = 0; index < COUNT_OF(paths); index++) {
        const struct outcome outcome = INQUEST(shop_core(), "-c", "!crash", "-f", paths[index]);
        assert_status(outcome, 1);
        assert_contains(outcome.errors, paths[index]);
        ck_assert_str_eq(outcome.output, "");
    }
}
END_TEST

START_TEST(one_command_may_trail) {
    const struct outcome outcomes[] = {
        INQUEST("-core", shop_core(), "--json", "info", "thread", SPACED_THREAD),
        INQUEST("-core", shop_core(), format("info thread '%s'", SPACED_THREAD), "--json"),
        INQUEST("--json", shop_core(), "info", "thread", SPACED_THREAD),
        INQUEST("--json", shop_core(), "!threads", "|", "!where", "name", "~", "night*"),
    };
    for (size_t index = 0; index < COUNT_OF(outcomes); index++) {
        assert_status(outcomes[index], 0);
        ck_assert_str_eq(
            text_of(only_record(records_of_type(outcomes[index].records, "thread")), "name"),
            SPACED_THREAD);
    }
}
END_TEST

START_TEST(a_trailing_word_stays_one_word) {
    const char *name = _i == 0 ? "main|cat" : "Bob's";
    const struct outcome outcome = INQUEST(shop_core(), "!stack", name);
    assert_status(outcome, 1);
    assert_contains(outcome.errors, name);
}
END_TEST

START_TEST(outfile_replaces_or_extends_only_when_told) {
    const char *commands = scratch_path("commands");
    const char *path = scratch_path("out");
    const char *text = "!objects shop.Order | !count | tr 0 o\n";
    write_file(commands, text, strlen(text));
    const char *start = format("\"$INQUEST\" -cmdfile '%s' -outfile '%s' -core", commands, path);
    ck_assert_str_eq(run_shell("%s '%s'", start, shop_core()).output, "");
    const struct outcome refused = run_shell("%s '%s'", start, shop_core());
    assert_status(refused, 2);
    ck_assert_int_eq(run_shell("%s '%s' -append", start, shop_core()).status, 0);
    ck_assert_int_eq(run_shell("%s no-such-core -overwrite", start).status, 1);
    ck_assert_str_eq(read_file(path, NULL), "2oooo\n2oooo\n");
    ck_assert_int_eq(run_shell("%s '%s' -overwrite", start, shop_core()).status, 0);
    ck_assert_str_eq(read_file(path, NULL), "2oooo\n");
}
END_TEST

static const struct {
    const char *line;
    const char *type; /* of one of its records */
} habits[] = {
    {"!gpinfo", "crash"},
    {"info thread", "thread"},
    {"info thread *", "thread"},
    {"info class", "class"},
    {"info heap", NULL},
    {"info lock", NULL},
    {"info system", NULL},
    {"info mmap", NULL},
    {"deadlock", "deadlock"},
    {"x/J @", "field"},
    {"x/j @", "field"},
    {"hexdump @", NULL},
    {"whatis @", "whatis"},
    {"findptr @", NULL},
    {"!j9object @", "field"},
    {"!j9statics shop/Cache", "static"},
    {"!j9class shop/Order", "classinfo"},
    {"!j9classshape shop/Order", NULL},
    {"!j9method shop/Cache.find", NULL},
    {"!findinstances shop/Order", "object"},
    {"!rootpathfind @", "step"},
    {"!gccheck", NULL},
    {"!objectrefs @", NULL},
    {"!isobjectalive @", NULL},
    {"!classloaderssummary", NULL},
    {"!j9help", "command"},
    {"!oopDesc @", NULL},
};

START_TEST(jdmpview_and_ddr_habits_carry_over) {
    const char *address =
        text_of(only_record(ask(shop_core(), "!print shop.Cache.latest")), "address");
    for (size_t index = 0; index < COUNT_OF(habits); index++) {
        const char *line = habits[index].line;
        json_t *records = ask(shop_core(), "%.*s%s", (int)strcspn(line, "@"), line,
                              strchr(line, '@') != NULL ? address : "");
        if (habits[index].type != NULL) {
            require_record(records, "type", habits[index].type);
        }
    }
}
END_TEST

START_TEST(a_capital_tells_a_structure_from_a_command) {
    const char *address =
        text_of(only_record(ask(shop_core(), "!methodforname shop.Cache.find")), "address");
    json_t *structure = ask(shop_core(), "!structure Method %s", address);
    ck_assert(json_equal(ask(shop_core(), "!Method %s", address), structure));
    ck_assert(!json_equal(ask(shop_core(), "!METHOD %s", address), structure));
}
END_TEST

SUITE(scripts) {
    tcase_add_test(tests, a_capital_tells_a_structure_from_a_command);
    ADD_FOR_EACH(tests, a_script_reads_the_same_however_it_was_saved, savers);
    tcase_add_test(tests, standard_input_runs_on_each_dump);
    tcase_add_test(tests, a_run_with_no_command_says_so);
    tcase_add_test(tests, fail_fast_and_quit_end_a_run);
    tcase_add_test(tests, what_is_no_script_is_refused);
    tcase_add_test(tests, one_command_may_trail);
    tcase_add_loop_test(tests, a_trailing_word_stays_one_word, 0, 2);
    tcase_add_test(tests, outfile_replaces_or_extends_only_when_told);
    tcase_add_test(tests, jdmpview_and_ddr_habits_carry_over);
}
