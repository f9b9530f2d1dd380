/* Dumps inside compressed files and archives, and files that people mistake for dumps. */
#include "ddr/target.h"
#include "tests/support/dumps.h"
#include "tests/support/plain_core.h"

/* Runs a shell command in the test's own folder. */
static void prepare(const char *command) {
    assert_status(run_shell("cd %s && %s", scratch_path(""), command), 0);
}

START_TEST(a_dump_is_told_from_other_files_by_its_start) {
    prepare(format("cp %s core && gzip -k core && zstd -q core && tar czf core.tgz core && "
                   "echo 'a report' >text && gzip -k text && : >empty && gzip -k empty && "
                   "mkfifo pipe",
                   make_plain_core("", "").core));
    static const char *const dumps[] = {"core", "core.gz", "core.zst", "core.tgz"};
    for (size_t index = 0; index < COUNT_OF(dumps); index++) {
        ck_assert_msg(target_is_dump(scratch_path(dumps[index])), "%s", dumps[index]);
        ck_assert(!target_is_own_export(scratch_path(dumps[index])));
    }
    static const char *const others[] = {"text", "text.gz", "empty", "empty.gz", "pipe", "absent"};
    for (size_t index = 0; index < COUNT_OF(others); index++) {
        ck_assert_msg(!target_is_dump(scratch_path(others[index])), "%s", others[index]);
    }
}

START_TEST(our_own_export_is_recognised) {
    const char *path = scratch_path("ours");
    ask(sample_path("hprof/small_heap.bin"), "!heapdump %s", path);
    prepare("gzip -k ours");
    ck_assert(target_is_dump(path) && target_is_own_export(path));
    ck_assert(target_is_own_export(scratch_path("ours.gz")));
    ck_assert(!target_is_own_export(sample_path("hprof/small_heap.bin")));
}

static void assert_crash_found(struct outcome outcome) {
    assert_status(outcome, 0);
    assert_contains(outcome.output, "store to null + 0xc in plain program (ledger::post)");
}

static void assert_refused(struct outcome outcome, const char *reason) {
    assert_status(outcome, 1);
    assert_contains(outcome.errors, reason);
}

/* A folder as people send it: the core, its program, and logs. */
static void prepare_bundle(void) {
    const struct plain_core plain = make_plain_core("", "");
    prepare(format("mkdir 'a crash' && cp %s 'a crash/core' && cp '%s' 'a crash/program' && "
                   "echo words | tee 'a crash/a.log' | gzip >'a crash/z.log.gz'",
                   plain.core, plain.program));
}

static const char *const packers[] = {
    "bzip2 -c 'a crash/core' >sent",
    "tar cf sent 'a crash'",
    "tar czSf sent 'a crash'",
    "tar --format=pax -cjf sent './a crash'",
    "tar c 'a crash' | zstd -q >sent",
    "zip -qr - 'a crash' | cat >sent",
    "zip -qr0 -fz sent.zip 'a crash' && mv sent.zip sent",
    "zstd -q --rm 'a crash/core' && tar czf sent 'a crash'",
    "lz4 -qm --rm 'a crash/core' && zip -qr sent.zip 'a crash' && mv sent.zip sent",
};

START_TEST(a_packed_core_opens_and_leaves_no_file_behind) {
    prepare_bundle();
    prepare(format("%s && rm -r 'a crash' && mkdir work", packers[_i]));
    const char *here = format("cd %s && export TMPDIR=$PWD", scratch_path("work"));
    assert_crash_found(run_shell("%s && $INQUEST ../sent -c '!crash'", here));
    assert_crash_found(run_shell("%s && cat ../sent | $INQUEST - -c '!crash'", here));
    ck_assert_str_eq(run_shell("%s && ls -A", here).output, "");
}

static long long largest_retained(const char *dump, const char *member) {
    const struct outcome outcome = INQUEST(dump, "--member", member, "--cache-dir",
                                           scratch_path("cache"), "--json", "-c", "!dominators");
    assert_status(outcome, 0);
    return number_of(json_array_get(outcome.records, 0), "retained");
}

START_TEST(of_several_dumps_one_is_picked) {
    const char *first = sample_path("hprof/small_heap.bin");
    const char *second = sample_path("hprof/hprof-64.bin");
    const char *archive = scratch_path("both.tgz");
    prepare(format("cp %s one && cp %s two && tar czf both.tgz ./one ./two", first, second));
    assert_refused(INQUEST(archive, "-c", "!histo"),
                   "holds 2 dumps: pick one with --member NAME, from one, two");
    assert_refused(INQUEST(archive, "--member", "three", "-c", "!histo"),
                   "holds no file three; --member takes one of one, two");
    ck_assert_int_eq(largest_retained(archive, "one"), largest_retained(first, "unused"));
    ck_assert_int_eq(largest_retained(archive, "./two"), largest_retained(second, "unused"));
}

START_TEST(a_heap_dump_finds_its_javacore_in_the_same_archive) {
    const char *archive = scratch_path("oom.zip");
    prepare(format("zip -qj oom.zip %s %s", sample_path("phd/openj9-21-oom.phd"),
                   sample_path("javacore/openj9-21-oom.txt")));
    const struct outcome outcome = INQUEST(archive, "--member", "openj9-21-oom.phd", "--with",
                                           archive, "-c", "!threads", "-c", "!histo Fill*");
    assert_contains(outcome.output, "main");
    assert_contains(outcome.output, "Fill$Empty");
}

START_TEST(an_archive_with_no_dump_says_what_it_holds) {
    prepare_bundle();
    prepare(format("tar czf inner.tgz 'a crash' && zip -q outer.zip inner.tgz 'a crash/a.log' && "
                   "zip -qr -P secret locked.zip 'a crash' && tar cf trace.tar -C %s .",
                   sample_path("coresight/a57_single_step")));
    const char *outer = scratch_path("outer.zip");
    assert_refused(INQUEST(outer, "-c", "!crash"), "holds no dump, only inner.tgz, a crash/a.log");
    assert_crash_found(INQUEST(outer, "--member", "inner.tgz", "-c", "!crash"));
    assert_refused(INQUEST(scratch_path("locked.zip"), "-c", "!crash"), "with tar or unzip first");
    assert_refused(INQUEST(scratch_path("trace.tar"), "-c", "!etm"), "name that folder");
}

START_TEST(a_damaged_archive_is_refused_and_a_cut_one_is_partial) {
    prepare(format("cp %s heap && zip -q0 heap.zip heap && tar czf heap.tgz heap && "
                   "tar cf cut.tar heap && cp heap.zip cut.zip && truncate -s 600000 cut.*",
                   sample_path("hprof/sun_jdk6_18_x32.hprof")));
    static const char *const names[][2] = {{"heap.zip", "cut.zip"}, {"heap.tgz", "cut.tar"}};
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        const char *path = scratch_path(names[index][0]);
        size_t size = 0;
        char *bytes = read_file(path, &size);
        bytes[size / 2] ^= 1;
        write_file(path, bytes, size);
        assert_refused(INQUEST(path, "-c", "!histo"), "damaged");
        const struct outcome cut = INQUEST(scratch_path(names[index][1]), "-c", "!histo");
        assert_contains(cut.errors, "this is heap from the archive, which is cut off");
        ck_assert_int_ne(cut.status, 0);
    }
}

START_TEST(a_long_zstd_window_gets_a_way_out_that_works) {
    const char *path = scratch_path("core.zst");
    prepare(format("cat %s | zstd -q --long=28 >core.zst", make_plain_core("", "").core));
    assert_refused(INQUEST(path, "-c", "!crash"), "zstd -dc --long=31 FILE | inquest -");
    assert_crash_found(run_shell("zstd -dc --long=31 %s | $INQUEST - -c '!crash'", path));
    ck_assert(target_is_dump(path));
}

START_TEST(what_a_jvm_writes_beside_its_dumps_is_named) {
    const struct dump dump = make_dump("statics", "21", "-XX:+UseG1GC --histogram");
    prepare(format("cp %s/hs_err.log %s/histogram.txt . && gzip -k hs_err.log && "
                   "iconv -f latin1 -t utf-16 hs_err.log >wide.log && "
                   "printf 'ProblemType: Crash\\nCoreDump: base64\\n H4sICAAA\\n' >java.crash",
                   dump.folder, dump.folder));
    static const char *const files[][2] = {{"hs_err.log", "fatal error log"},
                                           {"hs_err.log.gz", "fatal error log"},
                                           {"wide.log", "fatal error log"},
                                           {"histogram.txt", "a class histogram"},
                                           {"java.crash", "apport-unpack"}};
    for (size_t index = 0; index < COUNT_OF(files); index++) {
        assert_refused(INQUEST(scratch_path(files[index][0]), "-c", "!crash"), files[index][1]);
    }
}

SUITE(packed_files) {
    ADD_FOR_EACH(tests, a_packed_core_opens_and_leaves_no_file_behind, packers);
    tcase_add_test(tests, of_several_dumps_one_is_picked);
    tcase_add_test(tests, a_heap_dump_finds_its_javacore_in_the_same_archive);
    tcase_add_test(tests, an_archive_with_no_dump_says_what_it_holds);
    tcase_add_test(tests, a_damaged_archive_is_refused_and_a_cut_one_is_partial);
    tcase_add_test(tests, a_long_zstd_window_gets_a_way_out_that_works);
    tcase_add_test(tests, what_a_jvm_writes_beside_its_dumps_is_named);
    tcase_add_test(tests, a_dump_is_told_from_other_files_by_its_start);
    tcase_add_test(tests, our_own_export_is_recognised);
}
