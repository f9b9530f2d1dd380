/* The saved index gives the same answers as the dump, or is not used. */
#include <string.h>

#include "tests/support/patched_core.h"
#include "tests/support/retention_dumps.h"

/* Between them these need every array of the index: roots, threads and holdings too. */
static const char *const questions =
    "-c '!dominators' -c '!rootpath Main.growth[7]' -c '!loaders' -c '!retained --threads' "
    "-c '!whatif Main.chain' -c '!objects long[] | !rootpath --each' -c '!histo --live'";

static const char *const BUILDING = "finding objects";

static struct outcome run_with(const char *before, const char *core, const char *options) {
    return run_shell("%s \"$INQUEST\" '%s' --timings %s %s", before, core, options, questions);
}

static struct outcome run_cached(const char *before, const char *core) {
    return run_with(before, core, format("--cache-dir '%s'", scratch_path("my cache/inner")));
}

static const char *in_cache(const char *command) {
    const struct outcome outcome =
        run_shell("cd '%s' && %s", scratch_path("my cache/inner"), command);
    assert_status(outcome, 0);
    return outcome.output;
}

static void assert_same_answer(struct outcome outcome, struct outcome expected) {
    assert_status(outcome, expected.status);
    ck_assert_msg(strcmp(outcome.output, expected.output) == 0, "another answer:\n%.2000s",
                  outcome.output);
}

START_TEST(a_second_run_builds_nothing) {
    const char *core = grown_retention_dump().core;
    const char *environment = format("XDG_CACHE_HOME='%s'", scratch_path("home"));
    const struct outcome plain = run_with(environment, core, "--no-cache");
    assert_status(plain, 0);
    assert_status(run_shell("test ! -e '%s'", scratch_path("home")), 0);
    assert_status(run_shell("%s \"$INQUEST\" '%s' -c '!dominators'", environment, core), 0);
    const struct outcome second = run_with(environment, core, "");
    assert_same_answer(second, plain);
    assert_lacks(second.errors, BUILDING);
    assert_lacks(second.errors, "finding dominators");
    assert_lacks(second.errors, "finding shortest paths");
    ck_assert_str_eq(run_shell("cd '%s' && stat -c %%a . *", scratch_path("home/inquest")).output,
                     "700\n600\n600\n600\n");
    assert_contains(run_with(environment, core, "--no-cache").errors, BUILDING);
}
END_TEST

static const char *const injuries[] = {
    "truncate -s 0 $file",
    "truncate -s 100 $file",
    "truncate -s -1 $file",
    "echo more >>$file",
    "printf 9 | dd of=$file bs=1 seek=14 conv=notrunc",       /* the version */
    "printf '\\377' | dd of=$file bs=1 seek=63 conv=notrunc", /* the first array's size */
    "printf 'damage' | dd of=$file bs=1 seek=$(($(stat -c %s $file) / 2)) conv=notrunc",
    "cp \"$INQUEST\" $file",
};

START_TEST(a_damaged_index_is_rebuilt) {
    const char *core = grown_retention_dump().core;
    const struct outcome first = run_cached("", core);
    in_cache(format("for file in *; do %s; done", injuries[_i]));
    const struct outcome rebuilt = run_cached("", core);
    assert_same_answer(rebuilt, first);
    assert_contains(rebuilt.errors, BUILDING);
    assert_contains(rebuilt.errors, "finding dominators");
    const struct outcome mended = run_cached("", core);
    assert_same_answer(mended, first);
    assert_lacks(mended.errors, BUILDING);
}
END_TEST

START_TEST(a_changed_dump_is_read_again_and_its_gaps_are_kept) {
    const char *core = copy_core(grown_retention_dump().core);
    const uint64_t victim =
        address_of(only_record(ask(core, "!print Main.growth[5000]")), "address");
    assert_status(run_cached("", core), 0);
    patch_word(core, victim + 8, UINT64_C(0x4141414141414141));
    const struct outcome damaged = run_cached("", core);
    assert_status(damaged, 3);
    assert_contains(damaged.errors, BUILDING);
    const struct outcome again = run_cached("", core);
    assert_same_answer(again, damaged);
    assert_lacks(again.errors, BUILDING);
    assert_contains(again.errors, format("%" PRIx64, victim));
    ck_assert_str_eq(in_cache("ls | wc -l"), "3\n");
}
END_TEST

START_TEST(another_build_does_not_use_it) {
    const char *core = grown_retention_dump().core;
    assert_status(run_cached("", core), 0);
    const char *other = scratch_path("other");
    const char *switching = format(
        "cp \"$INQUEST\" '%s' && touch -d 2001-01-01 '%s' && INQUEST='%s';", other, other, other);
    assert_contains(run_cached(switching, core).errors, BUILDING);
}
END_TEST

START_TEST(a_full_or_unusable_disk_costs_only_the_cache) {
    const char *core = grown_retention_dump().core;
    const struct outcome plain = run_with("", core, "--no-cache");
    const struct outcome full = run_cached("ulimit -f 500;", core);
    assert_same_answer(full, plain);
    assert_contains(full.errors, "the index is not saved");
    ck_assert_str_eq(in_cache("ls"), "");
    /* Unlike permissions, a file in the folder's place also stops the superuser. */
    const struct outcome blocked = run_with("", core, format("--cache-dir '%s/cache'", core));
    assert_same_answer(blocked, plain);
    assert_contains(blocked.errors, "the index is not saved");
}
END_TEST

START_TEST(the_oldest_make_room_and_other_files_stay) {
    const char *core = grown_retention_dump().core;
    assert_contains(run_cached("INQUEST_CACHE_BYTES=1000", core).errors, "the cache's limit");
    ck_assert_str_eq(in_cache("ls"), "");
    in_cache("truncate -s 600M notes 000000000000000a.graph.inquest-index "
             "000000000000000b.graph.inquest-index && "
             "touch 000000000000000c.graph.inquest-index.partial-abcdef && "
             "touch -d 2001-01-01 notes 000000000000000b.* 000000000000000c.*");
    assert_status(run_cached("INQUEST_CACHE_BYTES=1000000000", core), 0);
    ck_assert_str_eq(in_cache("ls notes 00000000*"),
                     "000000000000000a.graph.inquest-index\nnotes\n");
    assert_lacks(run_cached("", core).errors, BUILDING);
}
END_TEST

START_TEST(a_small_dump_leaves_nothing) {
    assert_status(run_shell("\"$INQUEST\" '%s' --cache-dir '%s' -c '!dominators' && test ! -e '%s'",
                            make_dump("retention", "21", "-XX:+UseG1GC").core,
                            scratch_path("cache"), scratch_path("cache")),
                  0);
}
END_TEST

SUITE(saved_index) {
    tcase_add_test(tests, a_second_run_builds_nothing);
    ADD_FOR_EACH(tests, a_damaged_index_is_rebuilt, injuries);
    tcase_add_test(tests, a_changed_dump_is_read_again_and_its_gaps_are_kept);
    tcase_add_test(tests, another_build_does_not_use_it);
    tcase_add_test(tests, a_full_or_unusable_disk_costs_only_the_cache);
    tcase_add_test(tests, the_oldest_make_room_and_other_files_stay);
    tcase_add_test(tests, a_small_dump_leaves_nothing);
}
