/* Cores as they arrive: packed, piped, cut, huge, and far from the files that they name. */
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/base/progress.h"
#include "core/dump/dump_file.h"
#include "tests/support/dumps.h"
#include "tests/support/plain_core.h"

#define PLAIN_MESSAGE "store to null + 0xc in plain program (ledger::post)"

static void assert_plain_verdict(const char *core) {
    ck_assert_str_eq(text_of(only_record(ask(core, "!crash")), "message"), PLAIN_MESSAGE);
}

static void assert_refused(const char *path, const char *reason) {
    const struct outcome outcome = INQUEST(path, "-c", "!crash");
    assert_status(outcome, 1);
    assert_contains(outcome.errors, reason);
}

static json_t *top_frame(struct outcome outcome) {
    assert_status(outcome, 0);
    return json_array_get(records_of_type(outcome.records, "frame"), 0);
}

START_TEST(a_core_that_is_no_jvms_has_threads_stacks_and_memory) {
    const struct plain_core plain = make_plain_core("", "");
    assert_plain_verdict(plain.core);
    ck_assert_uint_eq(json_array_size(ask(plain.core, "!threads")), 2);
    json_t *frames = ask(plain.core, "!stack");
    const struct outcome line = run_shell("grep -n '// the store' fixtures/plain/plain.cc");
    ck_assert_int_eq(number_of(require_record(frames, "method", "ledger::post"), "line"),
                     atoi(line.output));
    require_record(frames, "method", "main");
    json_t *registers = json_object_get(only_record(ask(plain.core, "!trapframe")), "registers");
    ck_assert_uint_eq(address_of(registers, "rdi"), 5);
    struct outcome outcome = INQUEST(plain.core, "-c", "!hexdump 0x10");
    assert_status(outcome, 1);
    assert_contains(outcome.errors, "0x10 was not mapped");
    outcome = INQUEST(plain.core, "-c", "!hexdump sp 0x7fffffff");
    assert_status(outcome, 3);
    assert_contains(outcome.output, "plain");
}

START_TEST(what_is_no_core_is_refused) {
    const char *path = scratch_path("bad");
    assert_refused(path, "No such file");
    assert_refused("/dev/null", "not a file");
    write_file(path, "", 0);
    assert_refused(path, "is empty");
    write_file(path, "\177ELF", 4);
    assert_refused(path, "cut off within its ELF header");
    assert_refused(getenv("INQUEST"), "not a core");
    char *bytes = read_file(make_plain_core("", "").core, NULL);
    write_file(path, bytes, 200);
    assert_refused(path, "cut off within its table of segments");
    ((Elf64_Ehdr *)bytes)->e_machine = EM_PPC64;
    write_file(path, bytes, 4096);
    assert_refused(path, "only x86-64 and aarch64");
}

START_TEST(packed_and_piped_cores_give_the_same_bytes) {
    static const char *const packers[] = {"gzip", "zstd -q", "xz -0", "lz4 -q"};
    size_t size = 0;
    const char *core = make_plain_core("", "").core;
    const char *bytes = read_file(core, &size);
    const char *packed = scratch_path("packed");
    for (size_t index = 0; index < COUNT_OF(packers); index++) {
        ck_assert_int_eq(run_shell("%s -c %s >%s", packers[index], core, packed).status, 0);
        struct notes notes = {0};
        struct dump_file *file = NULL;
        assert_ok(dump_file_open(packed, &notes, &file));
        ck_assert(file->size == size && memcmp(file->bytes, bytes, size) == 0);
        ck_assert_uint_eq(notes.messages.count, 0);
        dump_file_close(file);
        const struct outcome piped = run_shell("cat %s | $INQUEST - -c '!crash'", packed);
        assert_contains(piped.output, PLAIN_MESSAGE);

        size_t packed_size = 0;
        char *damaged = read_file(packed, &packed_size);
        damaged[packed_size / 2] ^= 0x10;
        write_file(packed, damaged, packed_size);
        assert_refused(packed, "is damaged and cannot be unpacked");
    }
    struct outcome outcome = run_shell("cat %s | $INQUEST - -c '!crash'", core);
    assert_contains(outcome.output, PLAIN_MESSAGE);
    outcome = run_shell("cat %s | TMPDIR=%s $INQUEST - -c '!crash'", core, scratch_path("absent"));
    assert_status(outcome, 1);
    assert_contains(outcome.errors, "TMPDIR");
    outcome = run_shell("true | $INQUEST - -c '!crash'");
    assert_contains(outcome.errors, "is empty");
}

START_TEST(what_cannot_fit_on_the_disk_is_not_unpacked) {
    const char *path = scratch_path("huge");
    write_file(path, "\x1f\x8b\x08", 3);
    ck_assert_int_eq(truncate(path, INT64_C(15) << 40), 0);
    assert_refused(path, "too little to unpack");
}

static struct dump jvm_dump(const char *jdk) {
    return make_dump("statics", jdk, "-XX:+UseG1GC --histogram");
}

START_TEST(a_packed_core_that_ends_early_is_a_cut_off_core) {
    const struct outcome outcome = run_shell(
        "zstd -1 -q -c %s | head -c 3000000 | $INQUEST - -c '!coreinfo'", jvm_dump("21").core);
    assert_contains(outcome.errors, "the compressed data ends early");
    assert_contains(outcome.errors, "the core is cut off");
}

START_TEST(a_dump_that_shrinks_gives_an_error) {
    const char *core = make_plain_core("", "").core;
    struct notes notes = {0};
    struct dump_file *file = NULL;
    assert_ok(dump_file_open(core, &notes, &file));
    assert_ok(dump_file_check(file));
    ck_assert_int_eq(truncate(core, 4096), 0);
    (void)*(const volatile uint8_t *)&file->bytes[file->size - 1];
    ck_assert_msg(progress_cancelled(), "work goes on with bytes that are not the dump's");
    struct error *error = dump_file_check(file);
    ck_assert_ptr_nonnull(error);
    assert_contains(error->message, "has shrunk");
    ck_assert(!progress_cancelled());
    error_free(error);
    dump_file_close(file);
}

START_TEST(nothing_is_shown_from_a_dump_that_has_shrunk) {
    const char *core = make_plain_core("", "").core;
    const struct outcome outcome =
        INQUEST(core, "-c", format("!hexdump | truncate -s 4096 %s", core), "-c", "!hexdump", "-c",
                "!hexdump");
    assert_status(outcome, 1);
    assert_contains(outcome.errors, "has shrunk");
    ck_assert_str_eq(outcome.output, "");
}

/* Laid out as the kernel does it: the table, the content, and a section header with the count.
 * The real segments come last, where a reader that stops at 65,535 would miss them. */
static size_t add_segments(const char *core, const char *path, size_t added) {
    size_t size = 0;
    const char *bytes = read_file(core, &size);
    Elf64_Ehdr header = *(const Elf64_Ehdr *)bytes;
    const size_t count = header.e_phnum + added;
    const size_t content = sizeof(header) + count * sizeof(Elf64_Phdr);
    char *output = keep(calloc(1, content + size + sizeof(Elf64_Shdr)));
    Elf64_Phdr *table = (Elf64_Phdr *)(output + sizeof(header));
    memcpy(table + added, bytes + header.e_phoff, header.e_phnum * sizeof(*table));
    for (size_t index = 0; index < count; index++) {
        if (index < added) {
            table[index] = (Elf64_Phdr){
                .p_type = PT_LOAD, .p_vaddr = (index + 1) << 20, .p_memsz = 4096, .p_filesz = 16};
        }
        table[index].p_offset += content;
    }
    header.e_phoff = sizeof(header);
    header.e_phnum = PN_XNUM;
    header.e_shoff = content + size;
    memcpy(output, &header, sizeof(header));
    memcpy(output + content, bytes, size);
    memcpy(output + header.e_shoff, &(Elf64_Shdr){.sh_info = (uint32_t)count}, sizeof(Elf64_Shdr));
    write_file(path, output, header.e_shoff + sizeof(Elf64_Shdr));
    return header.e_shoff;
}

START_TEST(more_than_65535_segments_are_read) {
    const char *path = scratch_path("many");
    const size_t without_count = add_segments(make_plain_core("", "").core, path, 70000);
    assert_plain_verdict(path);
    ck_assert_int_eq(truncate(path, (off_t)without_count), 0);
    assert_plain_verdict(path);
}

START_TEST(without_nt_file_the_link_map_serves) {
    const char *core = make_plain_core("", "").core;
    size_t size = 0;
    char *bytes = read_file(core, &size);
    char *type = memmem(bytes, size, "ELIFCORE", 8);
    ck_assert_ptr_nonnull(type);
    type[0] = 'X';
    write_file(core, bytes, size);
    assert_plain_verdict(core);
    require_record(ask(core, "!coreinfo"), "what", "the list of mapped files");
}

START_TEST(files_are_found_under_a_sysroot_and_checked) {
    const char *flags = _i == 0 ? "" : "-Wl,--build-id=none";
    const struct plain_core plain = make_plain_core(flags, "");
    const char *root = scratch_path("root");
    ck_assert_int_eq(
        run_shell("mkdir %s && cp --parents '%s' %s", root, plain.program, root).status, 0);
    compile_plain(plain.program, format("-O2 %s", flags));

    struct outcome outcome = INQUEST(plain.core, "--json", "-c", "!stack", "-c", "!coreinfo");
    ck_assert_ptr_null(find_record(outcome.records, "method", "ledger::post"));
    require_record(outcome.records, "what",
                   "the right build (this machine has another) of plain program");
    assert_contains(outcome.output, "is another build: name it with --sysroot");
    assert_contains(INQUEST(plain.core, "-c", "!crash").errors, "is another build here");
    outcome = INQUEST(plain.core, "--sysroot", root, "--json", "-c", "!stack");
    ck_assert_str_eq(text_of(top_frame(outcome), "method"), "ledger::post");
    outcome = INQUEST(plain.core, "--sysroot", plain.core, "-c", "!stack");
    assert_contains(outcome.errors, "not a folder");
}

static void assert_named(bool named, struct outcome outcome) {
    json_t *frame = top_frame(outcome);
    ck_assert_int_eq(json_is_string(json_object_get(frame, "method")), named);
    ck_assert_int_eq(json_is_integer(json_object_get(frame, "line")), named);
}

START_TEST(separate_debug_files_give_names_and_lines) {
    const struct plain_core plain = make_plain_core("-Wl,--build-id=0x12345678", "");
    const char *folder = scratch_path("");
    ck_assert_int_eq(
        run_shell("cd %s && objcopy --only-keep-debug '%s' kept && strip '%s' && "
                  "mkdir -p root/usr/lib/debug/.build-id/12 server/buildid/12345678 && "
                  "cp kept root/usr/lib/debug/.build-id/12/345678.debug && "
                  "cp kept server/buildid/12345678/debuginfo",
                  folder, plain.program, plain.program)
            .status,
        0);
    setenv("DEBUGINFOD_URLS", format("file://%s", scratch_path("server")), 1);
    setenv("DEBUGINFOD_CACHE_PATH", scratch_path("cache"), 1);
    assert_named(false, INQUEST(plain.core, "--json", "-c", "!stack"));
    assert_named(true, INQUEST(plain.core, "--debuginfod", "--json", "-c", "!stack"));
    assert_named(true,
                 INQUEST(plain.core, "--sysroot", scratch_path("root"), "--json", "-c", "!stack"));
    ck_assert_int_eq(
        run_shell("cd %s && objcopy --add-gnu-debuglink=kept '%s'", folder, plain.program).status,
        0);
    assert_named(true, INQUEST(plain.core, "--json", "-c", "!stack"));

    ck_assert_int_eq(rename(plain.program, scratch_path("server/buildid/12345678/executable")), 0);
    assert_contains(INQUEST(plain.core, "-c", "!coreinfo").output, "the file of plain program");
    assert_lacks(INQUEST(plain.core, "--debuginfod", "-c", "!coreinfo").output, "the file of");
}

/* Copies the core with its files' folder renamed, as if it came from another machine. */
static const char *move_jdk(struct dump dump, const char *home) {
    size_t size = 0;
    char *bytes = read_file(dump.core, &size);
    for (char *found = bytes;
         (found = memmem(found, size - (size_t)(found - bytes), home, strlen(home))) != NULL;) {
        found[1] = '#';
    }
    write_file(scratch_path("moved"), bytes, size);
    return scratch_path("moved");
}

static const char *jdk_home(const char *release) {
    const char *output = run_shell("realpath \"$(fixtures/jdk.sh %s)\"", release).output;
    return format("%.*s", (int)strcspn(output, "\n"), output);
}

/* Its kernel cores lack libjvm's read-only parts; so do qemu's of any JDK, however cores are made.
 */
START_TEST(a_core_without_libjvms_code_needs_the_very_file) {
    const char *core =
        move_jdk(make_dump("statics", "arm64", "-XX:+UseSerialGC --histogram"), jdk_home("arm64"));
    struct outcome outcome = INQUEST(core, "-c", "!statics Main");
    assert_status(outcome, 1);
    assert_contains(outcome.errors, "/lib/server/libjvm.so, which is not here");
    outcome = INQUEST(core, "--jdk", jdk_home("17"), "-c", "!coreinfo");
    assert_contains(outcome.output, "the right build (this machine has another) of");
    assert_lacks(outcome.output, "UseSerialGC=");
    outcome = INQUEST(core, "--jdk", jdk_home("arm64"), "-c", "!statics Main");
    assert_status(outcome, 0);
}

START_TEST(the_vms_reason_is_found_without_its_symbols) {
    const char *release = _i == 0 ? "21" : "8";
    const char *core = move_jdk(
        make_dump("deaths", release, "-XX:+CrashOnOutOfMemoryError -- memory"), jdk_home(release));
    json_t *crash =
        require_record(INQUEST(core, "--json", "-c", "!crash").records, "type", "crash");
    ck_assert_str_eq(text_of(crash, "kind"), "out_of_memory");
    assert_contains(text_of(crash, "message"), "(Java heap space)");
}

START_TEST(a_cut_off_core_says_what_is_gone) {
    const char *path = scratch_path("cut");
    ck_assert_int_eq(run_shell("cp %s %s && truncate -s -8M %s",
                               require_kernel_core(jvm_dump("21")).core, path, path)
                         .status,
                     0);
    struct outcome outcome = INQUEST(path, "-c", "!coreinfo");
    assert_contains(outcome.errors, "the core is cut off: the last 8.0 MiB");
    assert_contains(outcome.output, "of libjvm.so, cut off");
    assert_contains(outcome.output, "--layout");
    if (strstr(outcome.output, "the threads' registers") != NULL) {
        assert_refused(path, "is cut off"); /* gcore's notes lie at the end */
        return;
    }
    outcome = INQUEST(path, "-c", "!crash");
    assert_status(outcome, 3);
    assert_contains(outcome.output, "store to null + 0x10 in libfixture.so (Java_Fixture_crash)");
}

START_TEST(a_cut_off_gcore_has_lost_its_threads_but_not_its_heap) {
    const char *core = make_dump("deaths", "21", "-XX:+UseSerialGC --gcore -- store").core;
    const char *path = scratch_path("cut");
    ck_assert_int_eq(
        run_shell("cp --sparse=always %s %s && truncate -s -512K %s", core, path, path).status, 0);
    assert_refused(path, "its threads and its signal is cut off");
    const struct outcome outcome = INQUEST(path, "--json", "-c", "!print Main.HOARD.size");
    ck_assert_str_eq(text_of(require_record(outcome.records, "type", "value"), "value"), "0");
}

SUITE(files) {
    tcase_add_test(tests, a_core_that_is_no_jvms_has_threads_stacks_and_memory);
    tcase_add_test(tests, what_is_no_core_is_refused);
    tcase_add_test(tests, packed_and_piped_cores_give_the_same_bytes);
    tcase_add_test(tests, a_packed_core_that_ends_early_is_a_cut_off_core);
    tcase_add_test(tests, what_cannot_fit_on_the_disk_is_not_unpacked);
    tcase_add_test(tests, a_dump_that_shrinks_gives_an_error);
    tcase_add_test(tests, nothing_is_shown_from_a_dump_that_has_shrunk);
    tcase_add_test(tests, more_than_65535_segments_are_read);
    tcase_add_test(tests, without_nt_file_the_link_map_serves);
    tcase_add_loop_test(tests, files_are_found_under_a_sysroot_and_checked, 0, 2);
    tcase_add_test(tests, separate_debug_files_give_names_and_lines);
    tcase_add_test(tests, a_core_without_libjvms_code_needs_the_very_file);
    tcase_add_loop_test(tests, the_vms_reason_is_found_without_its_symbols, 0, 2);
    tcase_add_test(tests, a_cut_off_core_says_what_is_gone);
    tcase_add_test(tests, a_cut_off_gcore_has_lost_its_threads_but_not_its_heap);
}
