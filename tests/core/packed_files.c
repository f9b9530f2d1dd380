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

SUITE(packed_files) {
    tcase_add_test(tests, a_dump_is_told_from_other_files_by_its_start);
    tcase_add_test(tests, our_own_export_is_recognised);
}
