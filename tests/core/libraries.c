/* Libraries that are hard to unwind, to find or to prove. */
#include <elf.h>

#include "tests/support/dumps.h"
#include "tests/support/plain_core.h"

#define GAP "C frames may be missing here"

static struct dump unpacked_dump(const char *style) {
    return make_dump("unpacked", "17", format("-XX:+UseSerialGC -- %s", style));
}

/* Fills a sysroot by a shell command that runs there, with the library's file in $library. */
static const char *make_sysroot(struct dump dump, const char *command) {
    const char *root = scratch_path("root");
    assert_status(run_shell("mkdir -p '%s/opt/app' && cd '%s/opt/app' && library='%s' && %s", root,
                            root, planted(dump, "library"), command),
                  0);
    return root;
}

static const char *frames_of_crash(struct outcome outcome, size_t count) {
    json_t *crash = only_record(records_of_type(outcome.records, "crash"));
    const char *names = "";
    for (size_t index = 0; index < count; index++) {
        json_t *frame = json_array_get(json_object_get(crash, "frames"), index);
        const char *method = json_string_value(json_object_get(frame, "method"));
        const char *remark = json_string_value(json_object_get(frame, "remark"));
        names = format("%s%s; ", names, method != NULL ? method : remark != NULL ? remark : "?");
    }
    return names;
}

static const char *const with_rules[] = {
    "cp $library libparser.so",
    "objcopy --compress-debug-sections=zlib $library libparser.so",
    "objcopy --compress-debug-sections=zlib-gnu $library libparser.so",
    ("objcopy --only-keep-debug --compress-debug-sections $library a.so.debug && "
     "objcopy --strip-all --add-gnu-debuglink=a.so.debug $library libparser.so"),
};

/* The library ran under a temporary name, so only its build id leads to the file. */
START_TEST(debug_frame_is_read_from_a_file_found_by_its_build_id) {
    const struct dump dump = unpacked_dump("number");
    const struct outcome outcome = INQUEST(dump.core, "--json", "--sysroot",
                                           make_sysroot(dump, with_rules[_i]), "-c", "!crash");
    assert_status(outcome, 0);
    ck_assert_str_eq(frames_of_crash(outcome, 5),
                     "parse_digit; parse_number; parse_line; Java_Main_parse; Main.parse; ");
}

START_TEST(frames_that_a_guess_skips_leave_a_mark) {
    const struct dump dump = unpacked_dump("number");
    const char *root = make_sysroot(dump, "objcopy --strip-debug $library libparser.so");
    struct outcome outcome = INQUEST(dump.core, "--json", "--sysroot", root, "-c", "!crash");
    assert_status(outcome, 3);
    ck_assert_str_eq(frames_of_crash(outcome, 3), "parse_digit; " GAP "; Main.parse; ");
    outcome = INQUEST(dump.core, "-c", "!stack");
    assert_status(outcome, 3);
    assert_contains(outcome.output, GAP);
}

START_TEST(a_frame_pointer_that_is_kept_leaves_no_gap) {
    const struct plain_core plain =
        make_plain_core("-O0 -g0 -fno-exceptions -fno-asynchronous-unwind-tables", "");
    json_t *frames = ask(plain.core, "!stack");
    ck_assert_str_eq(text_of(json_array_get(frames, 0), "method"), "ledger::post");
    ck_assert_str_eq(text_of(json_array_get(frames, 1), "method"), "main");
    ck_assert(boolean_of(json_array_get(frames, 1), "approximate"));
}

START_TEST(code_that_returns_with_no_frame_needs_no_rules) {
    const struct plain_core plain =
        make_plain_core("-O1 -g0 -fno-exceptions -fno-asynchronous-unwind-tables", "");
    json_t *frames = INQUEST(plain.core, "--json", "-c", "!stack").records;
    json_t *caller = json_array_get(records_of_type(frames, "frame"), 1);
    ck_assert_str_eq(text_of(caller, "method"), "main");
    ck_assert(!boolean_of(caller, "approximate"));
}

/* Only a name and one instruction differ: every size and every table is as it was. */
#define NO_BUILD_ID "-g0 -Wl,--build-id=none"
#define REBUILT NO_BUILD_ID " -Dpost=lose -DAMOUNT=6"

/* The kernel leaves code out unless told otherwise; gdb keeps that in which it set breakpoints. */
static void leave_code_out(const char *core) {
    size_t size = 0;
    char *bytes = read_file(core, &size);
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)bytes;
    Elf64_Phdr *segments = (Elf64_Phdr *)(bytes + header->e_phoff);
    for (size_t index = 0; index < header->e_phnum; index++) {
        if ((segments[index].p_flags & PF_X) != 0) {
            segments[index].p_filesz = 0;
        }
    }
    write_file(core, bytes, size);
}

START_TEST(a_rebuilt_file_is_not_passed_off_as_the_one_that_crashed) {
    const struct plain_core plain = make_plain_core(NO_BUILD_ID, "");
    leave_code_out(plain.core);
    compile_plain(plain.program, REBUILT);
    struct outcome outcome = INQUEST(plain.core, "-c", "!crash");
    assert_lacks(outcome.output, "ledger::lose");
    assert_contains(outcome.errors, "seems to have changed since the crash");
    /* Copying the core afterwards removes the last sign. */
    assert_status(RUN("touch", plain.core), 0);
    outcome = INQUEST(plain.core, "-c", "!crash");
    assert_contains(outcome.output, "[from a file that may be another build]");
    assert_contains(outcome.errors, "no build id of plain program");
    assert_contains(INQUEST(plain.core, "-c", "!disasm").errors, "may be another build");
}

START_TEST(code_in_the_core_proves_or_refutes_a_file) {
    /* The processes that this test starts dump their code, as the JVM does from JDK 11 on. */
    write_file("/proc/self/coredump_filter", "0x37", 4);
    const struct plain_core plain = make_plain_core(NO_BUILD_ID, "");
    compile_plain(plain.program, NO_BUILD_ID);
    struct outcome outcome = INQUEST(plain.core, "-c", "!crash");
    assert_contains(outcome.output, "ledger::post");
    assert_lacks(outcome.output, "another build");
    ck_assert_str_eq(outcome.errors, "");
    compile_plain(plain.program, REBUILT);
    outcome = INQUEST(plain.core, "--sysroot", scratch_path(""), "-c", "!crash");
    assert_lacks(outcome.output, "ledger::lose");
    assert_contains(outcome.errors, "is another build here");
}

SUITE(libraries) {
    ADD_FOR_EACH(tests, debug_frame_is_read_from_a_file_found_by_its_build_id, with_rules);
    tcase_add_test(tests, frames_that_a_guess_skips_leave_a_mark);
    tcase_add_test(tests, a_frame_pointer_that_is_kept_leaves_no_gap);
    tcase_add_test(tests, code_that_returns_with_no_frame_needs_no_rules);
    tcase_add_test(tests, a_rebuilt_file_is_not_passed_off_as_the_one_that_crashed);
    tcase_add_test(tests, code_in_the_core_proves_or_refutes_a_file);
}
