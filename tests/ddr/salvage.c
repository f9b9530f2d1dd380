#include <sys/stat.h>

#include "core/dump/process.h"
#include "core/native/modules.h"
#include "tests/support/dumps.h"

/* A cut of 6 MiB takes libjvm's variables and leaves the C heap, where class names lie. */
static const char *cut_copy(struct dump dump, const char *amount) {
    const char *path = scratch_path("cut core");
    assert_status(run_shell("cp --sparse=always %s '%s' && truncate -s -%s '%s'",
                            require_kernel_core(dump).core, path, amount, path),
                  0);
    return path;
}

/* The amount for cut_copy that takes libjvm and all after it. No fixed one suits JDK 8,
 * where that part of the core varies from 0.4 to 1.4 MiB with the run's address layout. */
static const char *from_libjvm_on(struct dump dump) {
    struct notes notes = {0};
    struct dump_file *file = NULL;
    struct process *process = NULL;
    assert_ok(dump_file_open(require_kernel_core(dump).core, &notes, &file));
    assert_ok(process_open(file, &(struct file_search){0}, &notes, &process));
    const struct module *library = module_named(process, "libjvm.so");
    ck_assert_ptr_nonnull(library);
    const struct memory *memory = &process->memory;
    const char *amount = NULL;
    /* Segments that the core left out are read from the library's own file. */
    for (size_t index = memory_first_after(memory, library->start);
         amount == NULL && index < memory->segments.count; index++) {
        const uint64_t offset =
            (uintptr_t)memory->segments.items[index].bytes - (uintptr_t)file->bytes;
        amount = offset < file->size ? format("%" PRIu64, file->size - offset) : NULL;
    }
    ck_assert_ptr_nonnull(amount);
    process_close(process);
    dump_file_close(file);
    notes_free(&notes);
    return amount;
}

static const char *saved_layout(struct dump dump) {
    const char *path = scratch_path("saved layout");
    ask(dump.core, "!layout save '%s'", path);
    return path;
}

static struct dump whole_dump(const char *jdk) {
    return make_dump("statics", jdk, "-XX:+UseG1GC --histogram");
}

static const struct configuration configurations[] = {
    {"8", "-XX:+UseParallelGC"},
    {"11", "-XX:+UseG1GC"},
    {"17", "-XX:+UseG1GC"},
    {"17", "-XX:+UseSerialGC -XX:HeapBaseMinAddress=40g -XX:ObjectAlignmentInBytes=16"},
    {"21", "-XX:+UseParallelGC"},
    {"21", "-XX:+UseSerialGC -XX:-UseCompressedOops"},
    {"25", "-XX:+UseSerialGC"},
    {"25", "-XX:+UseG1GC -XX:+UseCompactObjectHeaders"},
    {newest_jdk, "-XX:+UseG1GC"},
};

START_TEST(a_layout_from_another_run_salvages_the_heap) {
    const struct configuration configuration = configurations[_i];
    const struct dump dump =
        make_dump("statics", configuration.jdk, format("%s --histogram", configuration.flags));
    const char *core =
        cut_copy(dump, strcmp(configuration.jdk, "8") == 0 ? from_libjvm_on(dump) : "6M");
    const struct outcome outcome =
        INQUEST(core, "--layout", saved_layout(whole_dump(configuration.jdk)), "--json", "-c",
                "!histo", "-c", "!objects shop.Order | !object");
    assert_status(outcome, 3);
    json_t *classes = records_of_type(outcome.records, "class");
    json_t *express = require_record(classes, "class", "shop.Order$Express");
    ck_assert_int_eq(number_of(express, "count"), 1);
    ck_assert_int_eq(number_of(express, "bytes"),
                     jcmd_histogram_row(dump, "shop.Order$Express").bytes);
    const long long strings =
        number_of(require_record(classes, "class", "java.lang.String"), "count");
    ck_assert_int_lt(llabs(strings - jcmd_histogram_row(dump, "java.lang.String").count),
                     strings / 10);
    require_record(records_of_type(outcome.records, "field"), "value", "Ada");
    assert_contains(outcome.output, "salvaged from a cut-off core");
    assert_lacks(outcome.output, "\"complete\":true");
}
END_TEST

START_TEST(without_a_layout_the_way_out_is_named) {
    const struct outcome outcome = INQUEST(cut_copy(whole_dump("17"), "6M"), "-c", "!histo");
    assert_status(outcome, 1);
    assert_contains(outcome.errors, "--layout FILE");
}
END_TEST

START_TEST(a_salvaged_core_has_no_roots) {
    const struct dump dump = whole_dump("17");
    const struct outcome outcome =
        INQUEST(cut_copy(dump, "6M"), "--layout", saved_layout(dump), "-c", "!reach");
    assert_status(outcome, 1);
    assert_contains(outcome.errors, "has no roots");
}
END_TEST

static const struct {
    const char *edit;
    int status;
    const char *message;
} edits[] = {
    {"jq . | sed -e 's/$/\\r/' -e '1s/^/\\xef\\xbb\\xbf/'", 3, "salvaged"},
    {"jq '.format_version = 2'", 1, "from a later inquest"},
    {"jq '.fields[3] = [1]'", 1, "damaged"},
    {"jq '.mappings[0] += 4096 | .build_id = null'", 1, "another build"},
    {"head -c 5000", 1, "cut short"},
    {"jq '{}'", 1, "no saved layout"},
};

START_TEST(an_edited_layout_is_read_or_refused) {
    const struct dump dump = whole_dump("17");
    const char *edited = scratch_path("edited");
    assert_status(run_shell("(%s) <'%s' >%s", edits[_i].edit, saved_layout(dump), edited), 0);
    const struct outcome outcome =
        INQUEST(cut_copy(dump, "6M"), "--layout", edited, "-c", "!histo");
    assert_status(outcome, edits[_i].status);
    assert_contains(outcome.errors, edits[_i].message);
}
END_TEST

START_TEST(a_layout_of_another_jdk_is_refused) {
    const struct outcome outcome = INQUEST(cut_copy(whole_dump("17"), "6M"), "--layout",
                                           saved_layout(whole_dump("21")), "-c", "!histo");
    assert_status(outcome, 1);
    assert_contains(outcome.errors, "another build (21.");
}
END_TEST

/* Users keep these files. If this fails, raise the format's version and go on reading this one. */
START_TEST(version_1_keeps_its_shape) {
    const char *path = saved_layout(whole_dump("17"));
    const struct outcome shape = run_shell(
        "jq -c '[.format, .format_version, .jdk, .processor, keys, (.mappings[0] | type), "
        ".symbols[1], (.types[] | select(.[0] == \"Klass\") | map(type)), "
        "(.fields[] | select(.[0:2] == [\"Klass\", \"_super\"]) | .[2:4] + [.[4] | type]), "
        "(.constants[] | select(.[0] == \"HeapWordSize\"))]' '%s'",
        path);
    ck_assert_str_eq(
        shape.output,
        "[\"inquest layout\",1,17,\"x86-64\",[\"build_id\",\"constants\",\"fields\","
        "\"format\",\"format_version\",\"jdk\",\"mappings\",\"processor\",\"symbols\","
        "\"types\",\"vm_version\"],\"number\",\"java.base\",[\"string\",\"string\","
        "\"number\",\"boolean\",\"boolean\",\"boolean\"],[\"Klass*\",false,\"number\"],"
        "[\"HeapWordSize\",8]]\n");
    struct stat status;
    ck_assert_int_eq(stat(path, &status), 0);
    ck_assert_int_eq(status.st_mode & 0777, 0600);
}
END_TEST

SUITE(salvage) {
    ADD_FOR_EACH(tests, a_layout_from_another_run_salvages_the_heap, configurations);
    ADD_FOR_EACH(tests, an_edited_layout_is_read_or_refused, edits);
    tcase_add_test(tests, without_a_layout_the_way_out_is_named);
    tcase_add_test(tests, a_salvaged_core_has_no_roots);
    tcase_add_test(tests, a_layout_of_another_jdk_is_refused);
    tcase_add_test(tests, version_1_keeps_its_shape);
}
