/* Help, the manual, the demo and the install: that what they say is so. */
#include <libgen.h>
#include <unistd.h>

#include "tests/cli/shop.h"

static json_t *all_commands(void) {
    return records_of_type(INQUEST("--json", "--help", "all").records, "command");
}

START_TEST(every_command_has_an_example_that_runs) {
    json_t *commands = all_commands();
    const bool traces = _i == 1;
    const char *dump = traces ? sample_path("coresight/TC2") : shop_core();
    ck_assert_uint_gt(json_array_size(commands), 40);
    ck_assert_int_eq(chdir(scratch_path("")), 0);
    for (size_t index = 0; index < json_array_size(commands); index++) {
        json_t *command = json_array_get(commands, index);
        const char *example = text_of(command, "example");
        const char *name = text_of(command, "name");
        const struct outcome help = INQUEST("--help", name);
        assert_contains(help.output, example);
        if ((strcmp(text_of(command, "group"), "Arm trace") == 0) == traces) {
            const struct outcome outcome = INQUEST(dump, "-c", example);
            /* The demo runs with no tracking, as most programs do. */
            const bool needs_flag =
                strstr(outcome.errors, "Native Memory Tracking was off") != NULL;
            ck_assert_msg(outcome.status == 0 || needs_flag, "%s: %s", example, outcome.errors);
        }
    }
}
END_TEST

START_TEST(help_has_the_fields_of_each_form_of_a_record) {
    const char *help = INQUEST("--help", "histo").output;
    assert_contains(help, "how many instances");
    assert_contains(help, "\n  loader ");
    assert_contains(help, "\n  retained_objects ");
}
END_TEST

START_TEST(no_two_commands_share_a_spelling) {
    const struct outcome outcome =
        run_shell("\"$INQUEST\" --json --help all | jq -r 'select(.name) | \"!\" + .name, "
                  ".aliases[]' | sort -f | uniq -di");
    assert_status(outcome, 0);
    ck_assert_str_eq(outcome.output, "");
}
END_TEST

START_TEST(the_reference_is_up_to_date) {
    const struct outcome outcome =
        run_shell("\"$INQUEST\" --help all --markdown | diff docs/commands.md -");
    ck_assert_msg(outcome.status == 0, "run `make reference`:\n%.1000s", outcome.output);
}
END_TEST

START_TEST(the_manual_has_every_option) {
    const struct outcome page = run_shell("MANWIDTH=200 LC_ALL=C man --warnings -l docs/inquest.1");
    assert_status(page, 0);
    ck_assert_str_eq(page.errors, "");
    const char *usage = read_file("docs/usage.md", NULL);
    size_t count = 0;
    for (const char *at = INQUEST("--help").output; (at = strstr(at, "\n  -")) != NULL; count++) {
        at += strlen("\n  ");
        const char *option = format("%.*s", (int)strcspn(at, " "), at);
        assert_contains(page.output, format(" %s", option));
        assert_contains(usage, format("`%s", option));
    }
    ck_assert_uint_gt(count, 20);
}
END_TEST

START_TEST(the_demo_shows_the_main_job) {
    const char *program = scratch_path("inquest");
    assert_status(run_shell("ln -s \"$INQUEST\" '%s'", program), 0);
    const struct outcome outcome = RUN("fixtures/demo.sh", program);
    assert_status(outcome, 0);
    assert_contains(outcome.output, "called from shop.Codec.encode");
    assert_contains(outcome.output, "Main.ship");
    assert_contains(outcome.output, "recent orders");
    ck_assert_int_eq(access(scratch_path("demo/core"), R_OK), 0);
}
END_TEST

/* Make is told to take the program under test as it is. */
static const char *make_command(void) {
    const char *build = dirname(keep(strdup(format("%s", getenv("INQUEST")))));
    return format("env -u MAKEFLAGS make -s BUILD='%s' -o \"$INQUEST\"", build);
}

static void assert_runs_elsewhere(const char *prefix) {
    const struct outcome outcome = run_shell(
        "cd / && '%s/bin/inquest' --version && '%s/bin/inquest' '%s' -c '!crash' -c '!reach' && "
        "man -M '%s/share/man' -w inquest && test -s '%s/share/doc/inquest/docs/commands.md'",
        prefix, prefix, shop_core(), prefix, prefix);
    assert_status(outcome, 0);
    assert_contains(outcome.output, "inquest " INQUEST_VERSION "\n");
    assert_contains(outcome.output, "libcodec.so");
}

START_TEST(it_installs_and_uninstalls) {
    const char *root = scratch_path("staging area");
    const char *make = format("%s DESTDIR='%s' PREFIX=/opt/tools", make_command(), root);
    struct outcome outcome = run_shell("%s install", make);
    assert_status(outcome, 0);
    assert_runs_elsewhere(format("%s/opt/tools", root));
    outcome = run_shell("%s uninstall && find '%s' -type f", make, root);
    assert_status(outcome, 0);
    ck_assert_str_eq(outcome.output, "");
}
END_TEST

START_TEST(the_package_names_its_libraries_and_runs) {
    const char *folder = scratch_path("");
    const struct outcome outcome =
        run_shell("%s deb DEB_FOLDER='%s' && cd '%s' && dpkg-deb -x inquest_*.deb unpacked && "
                  "dpkg-deb -f inquest_*.deb Depends",
                  make_command(), folder, folder);
    assert_status(outcome, 0);
    assert_contains(outcome.output, "libdw1");
    assert_contains(outcome.output, "libreadline");
    assert_lacks(outcome.output, "cuda");
    assert_runs_elsewhere(scratch_path("unpacked/usr"));
}
END_TEST

static const struct {
    const char *line;
    const char *word;
    const char *previous;
    const char *replies;
} shell_completions[] = {
    {"inquest --tri", "--tri", "inquest", "--triage"},
    {"inquest --engine t", "t", "--engine", "twin"},
    {"inquest core -c '!dead", "!dead", "-c", "!deadlock"},
    {"inquest core -c \"!dead", "!dead", "-c", ""},
    {"inquest core -c dead", "dead", "-c", "\\!deadlock"},
};

START_TEST(bash_completes_options_and_commands) {
    const char *script = "compopt() { :; }; . cli/inquest.bash; COMP_LINE=$0 COMP_POINT=${#0}; "
                         "_inquest \"$INQUEST\" \"$1\" \"$2\"; printf %s \"${COMPREPLY[*]}\"";
    const struct outcome outcome = RUN("bash", "-c", script, shell_completions[_i].line,
                                       shell_completions[_i].word, shell_completions[_i].previous);
    ck_assert_str_eq(outcome.output, shell_completions[_i].replies);
}
END_TEST

SUITE(manual) {
    tcase_add_loop_test(tests, every_command_has_an_example_that_runs, 0, 2);
    tcase_add_test(tests, help_has_the_fields_of_each_form_of_a_record);
    tcase_add_test(tests, no_two_commands_share_a_spelling);
    tcase_add_test(tests, the_reference_is_up_to_date);
    tcase_add_test(tests, the_manual_has_every_option);
    tcase_add_test(tests, the_demo_shows_the_main_job);
    tcase_add_test(tests, it_installs_and_uninstalls);
    tcase_add_test(tests, the_package_names_its_libraries_and_runs);
    ADD_FOR_EACH(tests, bash_completes_options_and_commands, shell_completions);
}
