/* Cores that lack a file, come from a VM that we do not know, or caught a thread midway. */
#include "core/native/modules.h"
#include "ddr/hotspot/layout/layout.h"
#include "tests/support/dumps.h"
#include "tests/support/patched_core.h"
#include "tests/support/stack_dumps.h"
#include "tests/support/truth.h"

static const char *midway_core(void) {
    return make_dump("midway", "17",
                     "-XX:+UseSerialGC -Xbatch -XX:TieredStopAtLevel=1 -XX:CompileCommand=quiet "
                     "-XX:CompileCommand=dontinline,Main::called")
        .core;
}

START_TEST(a_branch_that_was_not_taken_gives_no_frames) {
    json_t *frames = ask(midway_core(), "!stack");
    json_t *work = require_record(frames, "method", "Main.work");
    ck_assert_str_eq(text_of(work, "kind"), "compiled");
    ck_assert(boolean_of(work, "approximate"));
    ck_assert_ptr_null(find_record(frames, "method", "Main.notTaken"));
    json_t *address = require_record(ask(midway_core(), "!locals"), "name", "address");
    ck_assert(json_is_null(json_object_get(address, "value")));
}

START_TEST(only_a_threads_newest_object_may_be_half_made) {
    ck_assert_uint_eq(json_array_size(records_of_type(ask(midway_core(), "!verify"), "damage")), 0);
    const char *core = copy_core(midway_core());
    const uint64_t older = address_of(only_record(ask(core, "!print Main.older")), "address");
    const uint64_t newest = address_of(only_record(ask(core, "!print Main.newest")), "address");
    const uint64_t class_and_field = patch_word(core, newest + 8, 0);
    patch_word(core, newest + 8, class_and_field);
    patch_word(core, older + 8, class_and_field);
    const struct outcome outcome = INQUEST(core, "--json", "-c", "!verify");
    assert_status(outcome, 3);
    ck_assert_uint_eq(address_of(require_record(outcome.records, "type", "damage"), "address"),
                      older);
}

START_TEST(a_running_thread_casts_no_doubt_on_deadlocks) {
    ck_assert_str_eq(INQUEST(midway_core(), "-c", "!deadlock").errors, "");
    assert_contains(INQUEST(midway_core(), "-c", "!monitors").errors, "running compiled code");
}

struct tables {
    struct notes notes;
    struct dump_file *file;
    struct process *process;
    struct layout layout;
};

static void open_tables(const char *core, struct tables *tables) {
    assert_ok(dump_file_open(core, &tables->notes, &tables->file));
    assert_ok(
        process_open(tables->file, &(struct file_search){0}, &tables->notes, &tables->process));
    assert_ok(
        layout_read(tables->process, module_named(tables->process, "libjvm.so"), &tables->layout));
}

static void close_tables(struct tables *tables) {
    layout_free(&tables->layout);
    process_close(tables->process);
    dump_file_close(tables->file);
    notes_free(&tables->notes);
}

START_TEST(a_newer_jdk_is_tried_with_a_warning) {
    const char *original = make_dump("statics", "25", "-XX:+UseG1GC --histogram").core;
    const char *core = copy_core(original);
    struct tables tables = {0};
    open_tables(core, &tables);
    const struct layout_field *version = layout_field(
        &tables.layout, "JDK_Version::_current|Abstract_VM_Version::_vm_major_version");
    const uint64_t address = version->offset;
    close_tables(&tables);
    patch_word(core, address, patch_word(core, address, 0) + 10);

    const struct outcome outcome = INQUEST(core, "-c", "!histo", "-c", "!stack all");
    assert_status(outcome, 0);
    assert_contains(outcome.errors, "JDK 35 is newer than any that inquest knows");
    ck_assert_str_eq(outcome.output, INQUEST(original, "-c", "!histo", "-c", "!stack all").output);
}

/* Changes the first letter of a field's name in the VM's tables. */
static void rename_field(const char *core, const char *name) {
    struct tables tables = {0};
    open_tables(core, &tables);
    const uint8_t *text = (const uint8_t *)layout_field(&tables.layout, name)->name;
    const struct segment *segment = tables.process->memory.segments.items;
    while (segment->bytes == NULL ||
           (uintptr_t)text - (uintptr_t)segment->bytes >= segment->end - segment->start) {
        segment++;
    }
    const uint64_t address = segment->start + (uint64_t)(text - segment->bytes);
    close_tables(&tables);
    patch_word(core, address, patch_word(core, address, 0) + 1);
}

START_TEST(a_missing_field_disables_only_what_needs_it) {
    const char *core = copy_core(make_dump("statics", "25", "-XX:+UseG1GC --histogram").core);
    rename_field(core, "ConstMethod::_code_size");
    assert_status(INQUEST(core, "-c", "!histo", "-c", "!statics Main", "-c", "!threads"), 0);
    struct outcome outcome = INQUEST(core, "-c", "!bytecodes Main.main");
    assert_status(outcome, 1);
    assert_contains(outcome.errors, "ConstMethod::_code_size");
    outcome = INQUEST(core, "-c", "!crash");
    assert_status(outcome, 3);
    assert_contains(outcome.output, "Java_Fixture_crash");
    assert_contains(outcome.errors, "ConstMethod::_code_size");
}

static const struct {
    const char *name;
    const char *needed_by; /* a command that has to name it, and not be complete */
} needless_fields[] = {
    {"nmethod::_comp_level", NULL},
    {"nmethod::_compile_id", NULL},
    {"nmethod::_deopt_handler_offset", "!stack all"},
    {"nmethod::_orig_pc_offset", "!stack all"},
    {"CodeBlob::_oop_maps", "!roots"},
    {"CodeBlob::_caller_must_gc_arguments", "!roots"},
    {"ConstMethod::_max_stack", "!roots"},
    {"LocalVariableTableElement::name_cp_index", "!locals main"},
    {"ExceptionTableElement::handler_pc", "!bytecodes Main.main"},
    {"Thread::_tlab", "!histo"},
};

static size_t count_java_frames(json_t *records) {
    json_t *frames = records_of_type(records, "frame");
    size_t count = 0;
    for (size_t index = 0; index < json_array_size(frames); index++) {
        count += is_java(json_array_get(frames, index));
    }
    return count;
}

START_TEST(a_field_that_a_stack_does_not_need_costs_no_frame) {
    const char *original = stacks_dump(2).core;
    const char *core = copy_core(original);
    rename_field(core, needless_fields[_i].name);
    const size_t whole = count_java_frames(ask(original, "!stack all"));
    const size_t left = count_java_frames(INQUEST(core, "--json", "-c", "!stack all").records);
    const char *command = needless_fields[_i].needed_by;
    ck_assert_uint_gt(whole, 100);
    /* A deoptimised frame loses only the methods that were inlined into it. */
    ck_assert_uint_ge(left + (command != NULL && strcmp(command, "!stack all") == 0 ? 8 : 0),
                      whole);
    if (command != NULL) {
        const struct outcome outcome = INQUEST(core, "--no-cache", "-c", command);
        ck_assert_int_ne(outcome.status, 0);
        assert_contains(outcome.errors, needless_fields[_i].name);
    }
    remove(core);
}

START_TEST(stacks_need_no_map_of_the_code_cache) {
    const char *original = make_dump("statics", "8", "-XX:+UseG1GC --histogram").core;
    const char *core = copy_core(original);
    struct tables tables = {0};
    open_tables(core, &tables);
    uint64_t heap = 0;
    ck_assert(memory_peek(&tables.process->memory,
                          layout_field(&tables.layout, "CodeCache::_heap")->offset, 8, &heap));
    const uint64_t map = heap + layout_field(&tables.layout, "CodeHeap::_segmap")->offset +
                         layout_field(&tables.layout, "VirtualSpace::_low")->offset;
    close_tables(&tables);
    patch_word(core, map, 0x1000);
    ck_assert(json_equal(ask(core, "!stack all"), ask(original, "!stack all")));
    ck_assert(json_equal(ask(core, "!roots"), ask(original, "!roots")));
}

START_TEST(a_class_archive_is_read_from_its_file_and_checked) {
    const char *archive = scratch_path("own.jsa");
    const char *home = "\"$(fixtures/jdk.sh 17)\"";
    const struct outcome dumped =
        run_shell("cp %s/lib/server/classes.jsa %s && INQUEST_DUMPS=%s fixtures/dump.sh statics 17 "
                  "-XX:+UseSerialGC -XX:+UnlockDiagnosticVMOptions -XX:-DumpPrivateMappingsInCore "
                  "-XX:ArchiveRelocationMode=0 -Xshare:on -XX:SharedArchiveFile=%s",
                  home, archive, scratch_path("dumps"), archive);
    assert_status(dumped, 0);
    const char *core = format("%.*s/core", (int)strcspn(dumped.output, "\n"), dumped.output);
    ck_assert_ptr_nonnull(find_record(ask(core, "!stack main"), "method", "Main.main"));

    assert_status(run_shell("mkdir %s && mv %s %s && cp %s/lib/server/classes_nocoops.jsa %s",
                            scratch_path("root"), archive, scratch_path("root"), home, archive),
                  0);
    struct outcome outcome = INQUEST(core, "-c", "!histo");
    assert_status(outcome, 1);
    assert_contains(outcome.errors, archive);
    assert_contains(INQUEST(core, "-c", "!coreinfo").output, "part of the class archive");
    outcome = INQUEST(core, "--sysroot", scratch_path("root"), "-c", "!histo --live");
    assert_status(outcome, 0);
    assert_contains(outcome.output, "java.lang.String");
}

SUITE(awkward_cores) {
    tcase_add_test(tests, a_branch_that_was_not_taken_gives_no_frames);
    tcase_add_test(tests, only_a_threads_newest_object_may_be_half_made);
    tcase_add_test(tests, a_running_thread_casts_no_doubt_on_deadlocks);
    tcase_add_test(tests, a_newer_jdk_is_tried_with_a_warning);
    tcase_add_test(tests, a_missing_field_disables_only_what_needs_it);
    ADD_FOR_EACH(tests, a_field_that_a_stack_does_not_need_costs_no_frame, needless_fields);
    tcase_add_test(tests, stacks_need_no_map_of_the_code_cache);
    tcase_add_test(tests, a_class_archive_is_read_from_its_file_and_checked);
}
