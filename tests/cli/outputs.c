/* Files that are written: none at a dump's cost, none lost to another, and none left half done. */
#include <signal.h>

#include "tests/cli/shop.h"

/* Runs a shell command in the test's own folder, where "core" is the demo's. */
static struct outcome run_in_folder(const char *command) {
    const char *folder = scratch_path("folder");
    return run_shell("mkdir -p '%s' && cd '%s' && ln -sf '%s' core && { %s\n}", folder, folder,
                     shop_core(), command);
}

static const char *hprof_of_a_jvm(void) {
    return format("%s/heap.hprof", make_dump("demo", "system", "--hprof --no-core").folder);
}

static const char *const writers[] = {
    "-c '!crash > victim'",
    "-c '!crash >> victim'",
    "-c '!report victim'",
    "-c '!heapdump victim'",
    "-c '!savegraph victim'",
    "-c '!layout save victim'",
    "-c '!crash' -outfile victim -overwrite",
    "-c '!crash' -outfile victim -append",
    "-c '!crash' >> victim",
    "--json -c '!crash' >> victim",
};

static const char *const victims[] = {
    "head -c 100000 core > victim",
    "head -c 100000 core > real && ln -s real victim",
    "head -c 100000 core | gzip > victim",
    "head -c 100000 core | zstd -q > victim",
    "head -c 100000 core > real && tar cf victim real",
    "cp \"$hprof\" victim",
};

START_TEST(no_output_touches_a_dump_that_is_not_open) {
    assert_status(
        run_in_folder(format("hprof='%s'; %s; cp victim before", hprof_of_a_jvm(), victims[_i])),
        0);
    for (size_t index = 0; index < COUNT_OF(writers); index++) {
        const struct outcome outcome =
            run_in_folder(format("\"$INQUEST\" core %s", writers[index]));
        assert_status(outcome, 1);
        assert_contains(outcome.errors, "is a dump");
    }
    assert_status(run_in_folder("cmp victim before && ! ls *.partial-*"), 0);
}
END_TEST

START_TEST(our_own_export_is_replaced_unless_it_is_being_read) {
    static const char *const refused[] = {
        "-c '!histo --diff own > own'",
        "-c '!histo --diff own >> own'",
        "-c '!histo --diff own' -outfile own -overwrite",
        "-c '!heapdump own > ./own'",
    };
    assert_status(run_in_folder("\"$INQUEST\" core -c '!heapdump own' -c '!heapdump own --live' && "
                                "cp own before"),
                  0);
    for (size_t index = 0; index < COUNT_OF(refused); index++) {
        assert_status(run_in_folder(format("\"$INQUEST\" core %s", refused[index])), 1);
        assert_status(run_in_folder("cmp own before"), 0);
    }
}
END_TEST

START_TEST(several_dumps_and_one_file_are_refused_before_starting) {
    static const char *const lines[] = {"!crash > out", "!report out", "!heapdump out --live",
                                        "!savegraph out", "!layout save out"};
    for (size_t index = 0; index < COUNT_OF(lines); index++) {
        const struct outcome outcome = run_in_folder(
            format("ln -sf core other; \"$INQUEST\" core other -c '!crash' -c '%s'", lines[index]));
        assert_status(outcome, 2);
        assert_contains(outcome.errors, "{dump}");
        ck_assert_str_eq(outcome.output, "");
    }
    assert_status(run_in_folder("\"$INQUEST\" core ./core -c '!crash > {dump}.txt'"), 2);
    ck_assert_str_eq(run_in_folder("ls").output, "core\nother\n");
}
END_TEST

START_TEST(each_of_several_dumps_gets_its_file) {
    const struct outcome outcome = run_in_folder(
        "mkdir a b out && ln -s ../core a/core && ln -s ../core b/core && ln -s core 'x $(y)' && "
        "\"$INQUEST\" a/core ./b/core 'x $(y)' -c '!layout save out/{dump}.layout > /dev/null' "
        "-c '!coreinfo > out/{dump}.txt' -c '!crash | !count >> out/all' "
        "-c '!crash | cat > \"out/$INQUEST_DUMP.sh\"' > /dev/null && "
        "grep -q '^dump  *./b/core' out/b_core.txt && cat out/all && LC_ALL=C ls -m -w 0 out");
    assert_status(outcome, 0);
    ck_assert_str_eq(outcome.output,
                     "1\n1\n1\na_core.layout, a_core.sh, a_core.txt, all, b_core.layout, "
                     "b_core.sh, b_core.txt, x $(y).layout, x $(y).sh, x $(y).txt\n");
}
END_TEST

static const struct {
    const char *command;
    int status;
} shell_commands[] = {
    {"gzip > /dev/full", 1},
    {"tee /dev/full", 1},
    {"grep shop | gzip > /dev/full", 1},
    {"grep shop > /dev/full", 1},
    {"head -1", 0},
    {"grep absent", 0},
    {"sort | LC_ALL=C /bin/grep -E 'absent|missing; gone' 2>&1", 0},
};

START_TEST(a_shell_command_that_fails_fails_the_line) {
    const struct outcome outcome =
        INQUEST(shop_core(), "-c", format("!objects shop.Order | %s", shell_commands[_i].command));
    assert_status(outcome, shell_commands[_i].status);
}
END_TEST

static const struct {
    const char *ending;
    int status;
} lost_outputs[] = {{"| head -1", 0}, {"--json | head -1", 0}, {"> /dev/full", 1}, {">&-", 1}};

START_TEST(files_are_written_after_standard_output_is_lost) {
    assert_status(run_in_folder(format("ln -s core other; \"$INQUEST\" core other "
                                       "-c '!objects shop.Order' -c '!crash > {dump}.txt' "
                                       "-c '!layout save {dump}.layout' %s",
                                       lost_outputs[_i].ending)),
                  lost_outputs[_i].status);
    ck_assert_str_eq(
        run_in_folder("grep -l libcodec *.txt; jq -e .format *.layout > /dev/null && ls *.layout")
            .output,
        "core.txt\nother.txt\ncore.layout\nother.layout\n");
}
END_TEST

static const int fatal_signals[] = {SIGTERM, SIGHUP};

/* The shell command signals its parent, which has -outfile open and waits for it. */
START_TEST(a_fatal_signal_leaves_the_old_file_and_no_other) {
    const struct outcome outcome = run_in_folder(
        format("echo old > out; env --default-signal \"$INQUEST\" core -outfile out -overwrite "
               "-c '!crash' -c '!objects shop.Order | kill -%d $PPID'; echo $?; ls; cat out",
               fatal_signals[_i]));
    ck_assert_str_eq(outcome.output, format("%d\ncore\nout\nold\n", 128 + fatal_signals[_i]));
}
END_TEST

SUITE(outputs) {
    ADD_FOR_EACH(tests, no_output_touches_a_dump_that_is_not_open, victims);
    tcase_add_test(tests, our_own_export_is_replaced_unless_it_is_being_read);
    tcase_add_test(tests, several_dumps_and_one_file_are_refused_before_starting);
    tcase_add_test(tests, each_of_several_dumps_gets_its_file);
    ADD_FOR_EACH(tests, a_shell_command_that_fails_fails_the_line, shell_commands);
    ADD_FOR_EACH(tests, files_are_written_after_standard_output_is_lost, lost_outputs);
    ADD_FOR_EACH(tests, a_fatal_signal_leaves_the_old_file_and_no_other, fatal_signals);
}
