/* Reading the HPROF files that real JVMs write, against their cores and their own histograms. */
#include <fcntl.h>
#include <unistd.h>

#include "core/base/bytes.h"
#include "tests/support/dumps.h"
#include "tests/support/scribble.h"

static const char *const planted_classes[] = {"Main$Flagged", "Main$Packed",  "Main$Mixed",
                                              "Main$Link",    "[LMain$Link;", "Main$InLocal"};

static struct dump usual_dump(void) {
    return make_dump("hprof", "17",
                     "-XX:+UseG1GC --hprof --histogram --jcmd 'GC.heap_dump -gz=1 packed'");
}

static const char *hprof_of(struct dump dump) {
    return format("%s/heap.hprof", dump.folder);
}

static const char *printed(const char *dump, const char *path) {
    return text_of(only_record(ask(dump, "!print %s", path)), "value");
}

static const struct {
    const char *jdk;
    const char *flags;
    const char *model;
} layouts[] = {
    {"8", "", "header=12,array=16,reference=4,align=8,packing=class"},
    {"17", "-XX:-UseCompressedOops -XX:-UseCompressedClassPointers",
     "header=16,array=24,reference=8,align=8,packing=tight"},
    {"17", "-XX:+UseParallelGC -XX:ObjectAlignmentInBytes=16",
     "header=12,array=16,reference=4,align=16"},
    /* It dumps objects in the order in which it reaches them. */
    {"25", "-XX:+UseZGC", "header=12,array=16,reference=8,align=8,packing=tight"},
    {"25", "-XX:+UseG1GC -XX:+UseCompactObjectHeaders",
     "header=8,array=12,reference=4,align=8,packing=tight"},
};

START_TEST(the_inferred_model_gives_the_sizes_that_the_jvm_counts) {
    const struct dump dump = make_dump(
        "hprof", layouts[_i].jdk, format("%s --hprof --histogram --no-core", layouts[_i].flags));
    const struct outcome outcome = INQUEST(hprof_of(dump), "--json", "-c", "!histo --live", "-c",
                                           "!print Main.mixed.text", "-c", "!stack holder");
    assert_status(outcome, 0);
    assert_contains(outcome.output, layouts[_i].model);
    assert_contains(outcome.output, "inferred from the addresses");
    for (size_t index = 0; index < COUNT_OF(planted_classes); index++) {
        json_t *row = require_record(outcome.records, "class", planted_classes[index]);
        const struct histogram_row truth = jcmd_histogram_row(dump, planted_classes[index]);
        ck_assert_int_eq(number_of(row, "count"), truth.count);
        ck_assert_int_eq(number_of(row, "bytes"), truth.bytes);
    }
    require_record(outcome.records, "value", "päßword-€-facade");
    require_record(outcome.records, "method", "Main.hold");
}
END_TEST

START_TEST(a_core_and_an_hprof_of_one_resting_jvm_agree) {
    const struct dump dump = usual_dump();
    json_t *from_core = ask(dump.core, "!histo --live | !where class ~ *Main$*");
    ck_assert_uint_ge(json_array_size(from_core), 8);
    const char *const files[] = {hprof_of(dump), format("%s/packed", dump.folder)};
    for (size_t file = 0; file < COUNT_OF(files); file++) {
        json_t *from_hprof = ask(files[file], "!histo --live | !where class ~ *Main$*");
        ck_assert_uint_eq(json_array_size(from_hprof), json_array_size(from_core));
        for (size_t index = 0; index < json_array_size(from_core); index++) {
            json_t *expected = json_array_get(from_core, index);
            json_t *row = require_record(from_hprof, "class", text_of(expected, "class"));
            ck_assert_int_eq(number_of(row, "count"), number_of(expected, "count"));
            ck_assert_int_eq(number_of(row, "bytes"), number_of(expected, "bytes"));
        }
    }
    json_t *chain = only_record(ask(hprof_of(dump), "!retained Main.chain"));
    ck_assert_int_eq(number_of(chain, "objects"), 2000);
    ck_assert_int_eq(number_of(chain, "bytes"), 1000 * (24 + 32));
}
END_TEST

START_TEST(values_of_every_type_come_back) {
    static const char *const values[][2] = {
        {"flag", "true"},   {"small", "-7"},          {"letter", "é"},
        {"medium", "-300"}, {"number", "123456789"},  {"large", "-9223372036854775807"},
        {"single", "0.1"},  {"precise", "-2.5E-300"}, {"next", "null"},
    };
    const char *hprof = hprof_of(usual_dump());
    json_t *fields = ask(hprof, "!object Main.wide[139999]");
    for (size_t index = 0; index < COUNT_OF(values); index++) {
        ck_assert_str_eq(text_of(require_record(fields, "name", values[index][0]), "value"),
                         values[index][1]);
    }
    json_t *counter = require_record(ask(hprof, "!statics Main"), "name", "counter");
    ck_assert_str_eq(text_of(counter, "raw"), "0x1122334455667788");
    ck_assert(json_is_null(json_object_get(counter, "address")));
    ck_assert_str_eq(printed(hprof, "Main.squares[1000]"), "1000000");
}
END_TEST

START_TEST(references_have_their_strengths) {
    const char *hprof = hprof_of(usual_dump());
    json_t *freed = ask(hprof, "!whatif Main.weaklyHeld");
    ck_assert_int_eq(number_of(require_record(freed, "class", "Main$Weakly"), "count"), 1);
    require_record(ask(hprof, "!histo --live"), "class", "Main$Softly");
    ck_assert_ptr_null(find_record(ask(hprof, "!histo --live --strong"), "class", "Main$Softly"));
}
END_TEST

START_TEST(threads_have_stacks_and_hold_objects) {
    const struct dump dump = usual_dump();
    const char *hprof = hprof_of(dump);
    json_t *thread = require_record(ask(hprof, "!threads"), "name", "holder");
    ck_assert_str_eq(text_of(thread, "state"), "WAITING");
    json_t *frame = require_record(ask(hprof, "!stack holder"), "method", "Main.hold");
    json_t *in_core = require_record(ask(dump.core, "!stack holder"), "method", "Main.hold");
    ck_assert_int_eq(number_of(frame, "line"), number_of(in_core, "line"));
    json_t *local = require_record(ask(hprof, "!locals holder"), "method", "Main.hold");
    assert_contains(text_of(local, "value"), "Main$InLocal@");
    json_t *path = ask(hprof, "!objects Main$InLocal | !rootpath");
    assert_contains(text_of(json_array_get(path, 0), "via"), "holder");
    assert_contains(text_of(json_array_get(path, 0), "via"), "Main.hold");
    ck_assert_str_eq(text_of(require_record(ask(hprof, "!crash"), "type", "crash"), "kind"),
                     "none");
}
END_TEST

START_TEST(running_out_of_memory_is_the_verdict) {
    const struct dump dump = make_dump(
        "hprof", _i == 0 ? "8" : "25",
        "-XX:+HeapDumpOnOutOfMemoryError -XX:HeapDumpPath=heap.hprof --no-core -- exhaust");
    json_t *crash = require_record(ask(hprof_of(dump), "!crash"), "type", "crash");
    ck_assert_str_eq(text_of(crash, "kind"), "out_of_memory");
    ck_assert_str_eq(text_of(crash, "thread"), "main");
    assert_contains(text_of(crash, "signature"), "Main.exhaust");
}
END_TEST

START_TEST(the_user_can_choose_the_model) {
    const char *hprof = hprof_of(usual_dump());
    const struct outcome chosen =
        INQUEST(hprof, "--object-model", "Uncompressed, align=32", "--json", "-c", "!histo");
    assert_contains(chosen.output, "from --object-model");
    ck_assert_int_eq(number_of(require_record(chosen.records, "class", "[LMain$Link;"), "bytes"),
                     1000 * 64);
    const struct outcome refused = INQUEST(hprof, "--object-model", "align=12", "-c", "!histo");
    assert_status(refused, 2);
    assert_contains(refused.errors, "cannot use \"align=12\"");
}
END_TEST

START_TEST(a_command_says_what_the_file_lacks) {
    const char *hprof = hprof_of(usual_dump());
    const struct outcome outcome = INQUEST(hprof, "-c", "!trapframe", "-c", "!etm");
    assert_status(outcome, 1);
    assert_contains(outcome.errors, "an HPROF heap dump has no native memory");
    assert_contains(outcome.errors, "no instruction trace");
    const struct outcome unknown = INQUEST("Makefile", "-c", "!histo");
    assert_status(unknown, 1);
    assert_contains(unknown.errors, "an ELF core, an HPROF heap dump, an OpenJ9");
}
END_TEST

/* The offset of the heap record with this number. */
static size_t heap_record(const uint8_t *bytes, int number) {
    size_t offset = 31;
    while (bytes[offset] != 0x1c || number-- > 0) {
        offset += 9 + load_big(bytes + offset + 5, 4);
    }
    return offset;
}

START_TEST(a_cut_or_damaged_file_answers_in_part_and_names_the_offset) {
    size_t size = 0;
    uint8_t *bytes = (uint8_t *)read_file(hprof_of(usual_dump()), &size);
    const char *path = scratch_path("broken");
    write_file(path, bytes, size - 20000);
    struct outcome outcome =
        INQUEST(path, "--json", "-c", "!reach", "-c", "!print Main.counter", "-c", "!stack all");
    assert_status(outcome, 3);
    assert_contains(outcome.output, format("cut off at offset %zu", size - 20000));
    assert_contains(outcome.output, "roots are inferred");
    ck_assert_int_eq(
        number_of(require_record(outcome.records, "type", "reach"), "unreachable_objects"), 0);
    require_record(outcome.records, "value", "1234605616436508552");
    require_record(outcome.records, "method", "Main.hold");
    assert_contains(INQUEST(path, "-c", "!coreinfo").output, "it is cut off or damaged");
    assert_contains(INQUEST(path, "-c", "!verify").errors, "cut off at offset");

    const size_t item = heap_record(bytes, 1) + 9;
    bytes[item] = 0x77;
    write_file(path, bytes, size);
    outcome = INQUEST(path, "-c", "!histo");
    assert_status(outcome, 3);
    assert_contains(outcome.errors, format("the heap item at offset %zu (tag 0x77)", item));

    write_file(path, bytes, 25);
    outcome = INQUEST(path, "-c", "!histo");
    assert_status(outcome, 1);
    assert_contains(outcome.errors, "at offset 25");
}
END_TEST

/* As in a dump that is cut off inside the leak: a class, and then only arrays of 32 bytes. */
START_TEST(arrays_of_one_size_do_not_decide_the_alignment) {
    uint8_t file[31 + 9 + 71 + 64 * 34] = "JAVA PROFILE 1.0.2";
    file[22] = 8;
    file[31] = 0x0c;
    store_big(file + 36, sizeof(file) - 40, 4);
    file[40] = 0x20;
    store_big(file + 41, 0x1008, 8);
    for (size_t index = 0; index < 64; index++) {
        uint8_t *array = file + 111 + 34 * index;
        array[0] = 0x23;
        store_big(array + 1, 0x2000 + 32 * index, 8);
        store_big(array + 13, 16, 4);
        array[17] = 8;
    }
    write_file(scratch_path("arrays"), file, sizeof(file));
    assert_contains(INQUEST(scratch_path("arrays"), "-c", "!coreinfo").output, "align=8");
}
END_TEST

/* Two sparse arrays of nearly 3 GiB push the real heap past any 32-bit offset. */
START_TEST(a_file_may_pass_four_gibibytes) {
    const uint64_t length = 0x2ff00000;
    size_t size = 0;
    const uint8_t *bytes = (const uint8_t *)read_file(hprof_of(usual_dump()), &size);
    const size_t first = heap_record(bytes, 0);
    const char *path = scratch_path("huge");
    write_file(path, bytes, first);
    const int file = open(path, O_WRONLY);
    off_t end = (off_t)first;
    for (uint64_t array = 1; array <= 2; array++) {
        uint8_t record[27] = {[0] = 0x1c, [9] = 0x23, [26] = 6};
        store_big(record + 5, 18 + 4 * length, 4);
        store_big(record + 10, array << 40, 8);
        store_big(record + 22, length, 4);
        ck_assert_int_eq(pwrite(file, record, sizeof(record), end), sizeof(record));
        end += (off_t)(sizeof(record) + 4 * length);
    }
    ck_assert_int_eq(pwrite(file, bytes + first, size - first, end), size - first);
    close(file);
    json_t *histogram = ask(path, "!histo");
    ck_assert_int_ge(number_of(require_record(histogram, "class", "[F"), "bytes"), 8 * length);
    ck_assert_int_eq(number_of(only_record(ask(path, "!retained Main.chain")), "objects"), 2000);
}
END_TEST

START_TEST(no_damage_makes_it_crash) {
    const char *hprof = hprof_of(usual_dump());
    size_t size = 0;
    const uint8_t *bytes = (const uint8_t *)read_file(hprof, &size);
    const size_t heap = heap_record(bytes, 0);
    /* The classes and traces before the heap, the class items that start it, and the roots. */
    const struct file_range ranges[] = {
        {heap - 25000, heap}, {heap, heap + 150000}, {heap, size}, {size - 20000, size}};
    scribble_and_run(&(struct scribbling){.dump = hprof,
                                          .class_name = "Main",
                                          .object = "Main.KEPT",
                                          .seed = 1,
                                          .scribbled_copies = 8,
                                          .scribbles = 24,
                                          .cut_copies = 4,
                                          .ranges = ranges,
                                          .range_count = COUNT_OF(ranges)});
}
END_TEST

SUITE(hprof) {
    ADD_FOR_EACH(tests, the_inferred_model_gives_the_sizes_that_the_jvm_counts, layouts);
    tcase_add_test(tests, a_core_and_an_hprof_of_one_resting_jvm_agree);
    tcase_add_test(tests, values_of_every_type_come_back);
    tcase_add_test(tests, references_have_their_strengths);
    tcase_add_test(tests, threads_have_stacks_and_hold_objects);
    tcase_add_loop_test(tests, running_out_of_memory_is_the_verdict, 0, 2);
    tcase_add_test(tests, the_user_can_choose_the_model);
    tcase_add_test(tests, a_command_says_what_the_file_lacks);
    tcase_add_test(tests, a_cut_or_damaged_file_answers_in_part_and_names_the_offset);
    tcase_add_test(tests, arrays_of_one_size_do_not_decide_the_alignment);
    tcase_add_test(tests, a_file_may_pass_four_gibibytes);
    tcase_add_test(tests, no_damage_makes_it_crash);
}
