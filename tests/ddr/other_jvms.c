/* VMs in less usual circumstances: old, contained, never started, or with an AOT cache. */
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/patched_core.h"
#include "tests/support/truth.h"

static const char *const phantom_jdks[] = {"8u112", "8"};

/* The JVM's own histogram, taken after a collection, says whether it kept them. */
START_TEST(phantom_referents_live_where_the_jvm_keeps_them) {
    const struct dump dump =
        make_dump("phantoms", phantom_jdks[_i], "-XX:+UseSerialGC --histogram --hprof");
    const long long kept = jcmd_histogram_row(dump, "Main$Connection").count;
    ck_assert_int_eq(kept, _i == 0 ? 20 : 0);
    const char *const files[] = {dump.core, format("%s/heap.hprof", dump.folder)};
    for (size_t index = 0; index < COUNT_OF(files); index++) {
        ck_assert_int_eq(count_in(ask(files[index], "!histo --live"), "Main$Connection"), kept);
        if (kept > 0) {
            assert_contains(INQUEST(files[index], "-c", "!leaks").output, "Main.TRACKERS");
        }
    }
}

START_TEST(a_gcore_from_outside_a_container_has_its_threads) {
    const char *folder = scratch_path("contained");
    require_jdk("21");
    assert_status(run_shell("fixtures/contained/dump_from_outside.sh 21 %s", folder), 0);
    const char *core = format("%s/core", folder);
    const char *tasks = format("\n%s", read_file(format("%s/tasks.txt", folder), NULL));
    json_t *threads = ask(core, "!threads");
    ck_assert_int_eq(json_array_size(threads),
                     atoi(run_shell("wc -l <%s/tasks.txt", folder).output));
    const char *const names[] = {"spinner", "Finalizer", "VM Thread"};
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        const long long tid = number_of(require_record(threads, "name", names[index]), "tid");
        assert_contains(tasks, format("\n%lld (%s)", tid, names[index]));
    }
    ck_assert_ptr_nonnull(find_record(ask(core, "!stack spinner"), "method", "Main.spin"));
    remove(core);
}

static const struct configuration unstarted[] = {
    {"8", ""}, {"8", "-XX:+NoSuchFlag"}, {"25", ""}, {"25", "-XX:+NoSuchFlag"}};

START_TEST(a_libjvm_that_started_no_vm_is_a_plain_library) {
    const char *home = require_jdk(unstarted[_i].jdk);
    const char *program = scratch_path("embedder");
    const char *core = scratch_path("embedder.core");
    const struct outcome dumped =
        run_shell("cc -I%s/include -I%s/include/linux -o %s fixtures/embedder/embedder.c && "
                  "gdb -nx -batch -iex 'set auto-solib-add off' -iex 'set debuginfod enabled off' "
                  "-ex \"run $(find %s/ -path '*/server/libjvm.so' -print -quit) %s\" -ex 'gcore "
                  "%s' -ex kill %s",
                  home, home, program, home, unstarted[_i].flags, core, program);
    assert_contains(dumped.output, "Saved corefile");
    struct outcome outcome = INQUEST(core, "-c", "!crash", "-c", "!threads");
    assert_status(outcome, 0);
    assert_contains(outcome.output, "abort in embedder!main");
    outcome = INQUEST(core, "-c", "!histo");
    assert_status(outcome, 1);
    assert_contains(outcome.errors, "no VM had started");
}

START_TEST(an_aot_cache_is_read_from_its_file) {
    const char *home = require_jdk("25");
    const char *cache = scratch_path("application.aot");
    const char *flags = "-XX:+UseSerialGC -Xmx64m";
    assert_status(run_shell("echo java/lang/Object >%s.list && %s/bin/java %s -Xshare:dump "
                            "-XX:SharedArchiveFile=%s -XX:SharedClassListFile=%s.list",
                            cache, home, flags, cache, cache),
                  0);
    const struct outcome dumped = run_shell(
        "INQUEST_DUMPS=%s fixtures/dump.sh statics 25 %s -XX:+UnlockDiagnosticVMOptions "
        "-XX:-DumpPrivateMappingsInCore -XX:ArchiveRelocationMode=0 -XX:AOTMode=on -XX:AOTCache=%s",
        scratch_path("dumps"), flags, cache);
    assert_status(dumped, 0);
    const char *core = format("%.*s/core", (int)strcspn(dumped.output, "\n"), dumped.output);
    ck_assert_ptr_nonnull(find_record(ask(core, "!stack main"), "method", "Main.main"));

    ck_assert_int_eq(remove(cache), 0);
    const struct outcome outcome = INQUEST(core, "-c", "!histo");
    assert_status(outcome, 1);
    assert_contains(outcome.errors, cache);
}

/* qemu writes no NT_ARM_PAC_MASK, so one takes the place of a note that stacks do not need. */
static void add_signature_mask(const char *core, uint64_t mask) {
    static uint8_t start[1 << 16];
    FILE *file = fopen(core, "r+");
    ck_assert_uint_eq(fread(start, 1, sizeof(start), file), sizeof(start));
    const uint32_t old_type[] = {NT_PRPSINFO, 'C' | 'O' << 8 | 'R' << 16 | 'E' << 24};
    const uint8_t *type = memmem(start, sizeof(start), old_type, sizeof(old_type));
    ck_assert_ptr_nonnull(type);
    struct {
        Elf64_Nhdr header;
        char owner[8];
        uint64_t masks[2];
    } __attribute__((packed)) note;
    memcpy(&note, type - offsetof(Elf64_Nhdr, n_type), sizeof(note));
    note.header.n_namesz = sizeof("LINUX");
    note.header.n_type = NT_ARM_PAC_MASK;
    memcpy(note.owner, "LINUX", sizeof("LINUX"));
    note.masks[0] = note.masks[1] = mask;
    fseek(file, (type - start) - (long)offsetof(Elf64_Nhdr, n_type), SEEK_SET);
    fwrite(&note, sizeof(note), 1, file);
    fclose(file);
}

/* As on a kernel with 39-bit addresses, whose signatures reach below bit 48. */
START_TEST(return_addresses_lose_the_signature_that_the_core_describes) {
    const uint64_t mask = (UINT64_C(1) << 55) - (UINT64_C(1) << 39);
    const char *original = make_dump("roots", "arm64", "-XX:+UseSerialGC --threads").core;
    const char *core = copy_core(original);
    json_t *slots = records_with(ask(original, "!stackslots main"), "role", "return address");
    ck_assert_uint_ge(json_array_size(slots), 2);
    for (size_t index = 0; index < json_array_size(slots); index++) {
        /* The pc that the kernel saves in a signal frame is not signed. */
        if (strcmp(text_of(json_array_get(slots, index), "kind"), "trap") == 0) {
            continue;
        }
        const uint64_t slot = address_of(json_array_get(slots, index), "address");
        patch_word(core, slot, patch_word(core, slot, 0) | (mask & UINT64_C(0x5a5a5a5a5a5a5a5a)));
    }
    const char *whole = INQUEST(original, "-c", "!stack main").output;
    ck_assert_str_ne(INQUEST(core, "-c", "!stack main").output, whole);
    add_signature_mask(core, mask);
    ck_assert_str_eq(INQUEST(core, "-c", "!stack main").output, whole);
}

SUITE(other_jvms) {
    ADD_FOR_EACH(tests, phantom_referents_live_where_the_jvm_keeps_them, phantom_jdks);
    tcase_add_test(tests, a_gcore_from_outside_a_container_has_its_threads);
    ADD_FOR_EACH(tests, a_libjvm_that_started_no_vm_is_a_plain_library, unstarted);
    tcase_add_test(tests, an_aot_cache_is_read_from_its_file);
    tcase_add_test(tests, return_addresses_lose_the_signature_that_the_core_describes);
}
