/* OpenJ9's system cores, against what the fixtures planted and against the VM's own jdmpview. */
#include <stdio.h>
#include <stdlib.h>

#include "core/base/text.h"
#include "tests/support/marking.h"
#include "tests/support/patched_core.h"
#include "tests/support/truth.h"

#define BALANCED "-Xgcpolicy:balanced"
#define ARRAYLETS BALANCED " -XXgc:disableVirtualLargeObjectHeap"

/* The rows of the table in docs/support.md. */
static const struct {
    const char *policy;
    const char *mode;
    const char *flags;
} rows[] = {
    {"gencon", "", "-Xgcpolicy:gencon"},
    {"optthruput", "", "-Xgcpolicy:optthruput"},
    {"optavgpause", "", "-Xgcpolicy:optavgpause"},
    {"balanced", "off-heap arrays", BALANCED},
    {"balanced", "arraylets", ARRAYLETS},
    {"gencon", "uncompressed references", "-Xnocompressedrefs"},
    {"balanced", "off-heap arrays, uncompressed references", BALANCED " -Xnocompressedrefs"},
    {"balanced", "arraylets, uncompressed references", ARRAYLETS " -Xnocompressedrefs"},
    {"gencon", "shifted references", "-XXgc:forcedShiftingCompressionAmount=4"},
    {"gencon", "shared classes cache", "-Xshareclasses:cacheDir=cache -Xscmx16m"},
};

static struct dump layouts_dump(size_t row) {
    return make_dump("layouts", "openj9", format("%s --jdmpview 'info class'", rows[row].flags));
}

static struct dump roots_dump(size_t row) {
    return make_dump("roots", "openj9", rows[row].flags);
}

static const char *print(struct dump dump, const char *path) {
    return text_of(only_record(ask(dump.core, "!print %s", path)), "value");
}

static long long sum_of(json_t *records, const char *name) {
    long long sum = 0;
    for (size_t index = 0; index < json_array_size(records); index++) {
        sum += number_of(json_array_get(records, index), name);
    }
    return sum;
}

/* jdmpview writes slashes, where Class.getName() keeps only that before a hidden class's address.
 */
static void spell_with_dots(char *name) {
    for (char *slash = strchr(name, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        *slash = string_starts_with(slash, "/0x") ? '/' : '.';
    }
}

/* Under the balanced policy jdmpview leaves out off-heap elements, some arraylet leaves, and a word
 * of each empty array. The bytes of large arrays are held to what was planted instead. */
static bool has_other_size(size_t row, const char *name) {
    return name[0] == '[' && strcmp(rows[row].policy, "balanced") == 0;
}

START_TEST(every_class_has_the_count_and_bytes_of_jdmpview) {
    const struct dump dump = layouts_dump(_i);
    json_t *histogram = ask(dump.core, "!histo");
    long long total = 0;
    for (const char *line = dump_text(dump, "jdmpview.txt"); line != NULL;
         line = strchr(line + 1, '\n')) {
        long long count = 0;
        long long bytes = 0;
        char name[1024];
        if (sscanf(line, "%lld %lld %1023s", &count, &bytes, name) == 3 && count > 0) {
            spell_with_dots(name);
            json_t *own = records_with(histogram, "class", name);
            ck_assert_msg(sum_of(own, "count") == count &&
                              (sum_of(own, "bytes") == bytes || has_other_size(_i, name)),
                          "%s: %lld of %lld bytes, and jdmpview has %lld of %lld", name,
                          sum_of(own, "count"), sum_of(own, "bytes"), count, bytes);
            total += count;
        }
    }
    ck_assert_int_gt(total, 5000);
    ck_assert_int_eq(sum_of(histogram, "count"), total);
    assert_contains(read_file("docs/support.md", NULL),
                    format("\n| %s | %s |", rows[_i].policy, rows[_i].mode));
}
END_TEST

START_TEST(fields_and_elements_are_those_planted) {
    static const char *const fields[] = {"wide",   "reference", "small", "real", "other",
                                         "letter", "half",      "last",  "flag"};
    const struct dump dump = layouts_dump(_i);
    json_t *object = ask(dump.core, "!j9object Main.LAST");
    for (size_t index = 0; index < COUNT_OF(fields); index++) {
        ck_assert_str_eq(text_of(require_record(object, "name", fields[index]), "value"),
                         planted(dump, format("field.%s", fields[index])));
    }
    for (int row = 0; row < 5; row++) {
        const long long last = planted_number(dump, format("length.%d", row)) - 1;
        ck_assert_int_eq(atoll(print(dump, format("Main.NUMBERS[%d].length", row))), last + 1);
        ck_assert_int_eq(atoll(print(dump, format("Main.NUMBERS[%d][%lld]", row, last))), 7 * last);
        const long long bytes =
            number_of(only_record(ask(dump.core, "!retained Main.NUMBERS[%d]", row)), "bytes");
        ck_assert_int_gt(bytes, 4 * (last + 1));
        ck_assert_int_le(bytes, 4 * (last + 1) + 64);
    }
    assert_planted_counts_of(dump, ask(dump.core, "!histo --live"), 7);
    ck_assert(check_marking(dump.core));
    ck_assert_str_eq(INQUEST(dump.core, "--no-cache", "-c", "!verify").output,
                     "No damage was found.\n");
}
END_TEST

START_TEST(live_counts_and_statics_are_those_of_hotspot) {
    const struct dump dump = roots_dump(_i);
    assert_planted_counts_of(dump, ask(dump.core, "!histo --live"), 7);
    ck_assert(check_marking(dump.core));
    json_t *statics = ask(dump.core, "!j9statics Values");
    ck_assert_int_eq(json_array_size(statics), 11);
    for (size_t index = 0; index < json_array_size(statics); index++) {
        json_t *record = json_array_get(statics, index);
        ck_assert_str_eq(text_of(record, "value"),
                         planted(dump, format("static.%s", text_of(record, "name"))));
    }
}
END_TEST

START_TEST(roots_are_named_for_what_holds_them) {
    static const char *const kinds[][2] = {
        {"Main$InJniGlobal", "jni_global"},
        {"Main$InJniLocalFrame", "jni_local"},
        {"Main$InPendingException", "thread"},
    };
    json_t *roots = ask(roots_dump(0).core, "!roots");
    for (size_t index = 0; index < COUNT_OF(kinds); index++) {
        ck_assert_str_eq(text_of(require_record(roots, "class", kinds[index][0]), "kind"),
                         kinds[index][1]);
    }
    /* A collection may have queued them, and then the finalizer's frame holds one. */
    ck_assert_uint_ge(json_array_size(records_with(roots, "class", "Main$Finalizable")), 3);
    ck_assert_str_eq(text_of(require_record(roots, "detail", "Main"), "kind"), "class");
    ck_assert_ptr_null(find_record(roots, "detail", "Plugin"));
}
END_TEST

START_TEST(a_heap_dump_has_the_same_live_objects) {
    const struct dump dump = layouts_dump(4);
    const char *hprof = scratch_path("heap.hprof");
    ask(dump.core, "!heapdump '%s'", hprof);
    const struct dump written = {.folder = dump.folder, .core = hprof};
    assert_planted_counts_of(dump, ask(hprof, "!histo --live"), 7);
    ck_assert_str_eq(print(written, "Main.NUMBERS[3][262200]"), "1835400");
}
END_TEST

START_TEST(structures_come_from_the_blob) {
    const struct dump dump = layouts_dump(0);
    json_t *type = only_record(ask(dump.core, "!j9class Main$Last"));
    json_t *members = ask(dump.core, "!J9Class %s", text_of(type, "address"));
    ck_assert_str_eq(text_of(require_record(members, "name", "classObject"), "value"),
                     text_of(type, "mirror"));
    json_t *rom_class = require_record(members, "name", "romClass");
    members = ask(dump.core, "%s %s", text_of(rom_class, "opener"), text_of(rom_class, "value"));
    ck_assert_str_eq(text_of(require_record(members, "name", "className"), "value"), "Main$Last");
    ck_assert_int_eq(number_of(require_record(members, "name", "romFieldCount"), "value"), 3);
    ck_assert_uint_gt(json_array_size(ask(dump.core, "!structure")), 1000);
}
END_TEST

START_TEST(words_are_described) {
    const struct dump dump = layouts_dump(0);
    json_t *slot = require_record(ask(dump.core, "!statics Main"), "name", "LAST");
    const char *const cases[][2] = {
        {text_of(slot, "address"), "static Main.LAST"},
        {text_of(only_record(ask(dump.core, "!class Main")), "address"), "class Main"},
        {text_of(only_record(ask(dump.core, "!methodforname Main.pack")), "address"),
         "method Main.pack()V"},
        {text_of(json_array_get(ask(dump.core, "!bytecodes Main.pack"), 1), "address"),
         "bytecode 1 of Main.pack"},
        {format("%" PRIx64, address_of(slot, "object") + 8), "field wide of Main$Last"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        json_t *record = only_record(ask(dump.core, "!whatis %s", cases[index][0]));
        assert_contains(text_of(record, "description"), cases[index][1]);
    }
    ck_assert_uint_eq(json_array_size(ask(dump.core, "!objects java.lang.Comparable --subclasses | "
                                                     "!where class == Main$Last")),
                      1);
}
END_TEST

/* HotSpot's are compared with javap's in the suite `bytecodes`. */
START_TEST(bytecodes_are_those_that_hotspot_shows) {
    static const char *const columns[] = {"index", "line", "opcode", "operands", "variable"};
    json_t *own = ask(roots_dump(0).core, "!bytecodes Main.*");
    json_t *expected = ask(make_dump("roots", "21", "-XX:+UseG1GC").core, "!bytecodes Main.*");
    ck_assert_uint_gt(json_array_size(expected), 400);
    ck_assert_uint_eq(json_array_size(own), json_array_size(expected));
    for (size_t index = 0; index < json_array_size(own); index++) {
        json_t *instruction = json_array_get(own, index);
        for (size_t column = 0; column < COUNT_OF(columns); column++) {
            ck_assert_msg(
                json_equal(json_object_get(instruction, columns[column]),
                           json_object_get(json_array_get(expected, index), columns[column])),
                "the %s differs at %lld in %s", columns[column], number_of(instruction, "index"),
                text_of(instruction, "method"));
        }
    }
}
END_TEST

static const struct {
    const char *words;
    const char *accumulates;
    long long items;
    const char *in_path;
} leaks[] = {
    {"-- cache", "Main$Quote", 20000, "static Main$QuoteCache.entries"},
    {BALANCED " -- loaders", "Main$Plugin", 50, "(Main$PluginLoader)"},
    {"-Xgcpolicy:optthruput -- queue", "Main$Event", 30000, "Main.produce"},
};

START_TEST(the_first_suspect_is_the_leak) {
    json_t *suspect =
        json_array_get(ask(make_dump("leaks", "openj9", leaks[_i].words).core, "!leaks"), 0);
    ck_assert_str_eq(text_of(suspect, "accumulates"), leaks[_i].accumulates);
    ck_assert_int_eq(number_of(suspect, "items"), leaks[_i].items);
    assert_contains(text_of(suspect, "path"), leaks[_i].in_path);
}
END_TEST

START_TEST(the_same_objects_are_retained_as_on_hotspot) {
    static const char *const lines[] = {
        "!retained Main.diamond",        "!retained Main.first",
        "!retained Main.chain",          "!retained Main.detour",
        "!objects Main$Tag | !retained", "!retained Main.first Main.second"};
    const char *own = make_dump("retention", "openj9", "").core;
    const char *other = make_dump("retention", "21", "-XX:+UseG1GC").core;
    for (size_t index = 0; index < COUNT_OF(lines); index++) {
        ck_assert_int_eq(number_of(only_record(ask(own, "%s", lines[index])), "objects"),
                         number_of(only_record(ask(other, "%s", lines[index])), "objects"));
    }
    ck_assert_uint_eq(json_array_size(ask(own, "!dominators Main.diamond")),
                      json_array_size(ask(other, "!dominators Main.diamond")));
}
END_TEST

START_TEST(the_heap_is_whole_at_an_out_of_memory_error) {
    const struct dump dump = make_dump("deaths", "openj9", "-Xmx16m -- memory");
    json_t *own = ask(dump.core, "!histo --live");
    json_t *largest = json_array_get(own, 0);
    json_t *in_phd = require_record(ask(format("%s/heap.phd", dump.folder), "!histo"), "class",
                                    text_of(largest, "class"));
    ck_assert_int_gt(number_of(largest, "bytes"), 10 << 20);
    ck_assert_int_eq(number_of(largest, "bytes") >> 16, number_of(in_phd, "bytes") >> 16);
    ck_assert_str_eq(text_of(json_array_get(ask(dump.core, "!leaks"), 0), "accumulates"),
                     text_of(largest, "class"));
}
END_TEST

static long long javacore_bytes(struct dump dump, const char *heading) {
    const char *section = strstr(dump_text(dump, "javacore.txt"), heading);
    ck_assert_ptr_nonnull(section);
    return atoll(strstr(section, "Total memory:") + strlen("Total memory:"));
}

START_TEST(the_process_memory_has_its_owners) {
    const struct dump dump = layouts_dump(0);
    json_t *owners = ask(dump.core, "!memory");
    ck_assert_int_eq(number_of(require_record(owners, "owner", "java_heap"), "reserved"), 64 << 20);
    ck_assert_int_gt(number_of(require_record(owners, "owner", "malloc_used"), "touched"), 1 << 20);
    ck_assert_int_lt(number_of(require_record(owners, "owner", "unexplained"), "touched"), 1 << 20);
    /* The javacore also counts the few ROM classes that lie in the VM's library. */
    const long long surplus = javacore_bytes(dump, "1STSEGTYPE     Class Memory") -
                              sum_of(ask(dump.core, "!metaspace"), "committed");
    ck_assert_msg(surplus >= 0 && surplus < 8192, "the javacore has %lld bytes more", surplus);
    ck_assert_str_eq(text_of(json_array_get(ask(dump.core, "!maps | !where path ~ */libc.so.6"), 1),
                             "permissions"),
                     "r-x");
}
END_TEST

static const char *printed_trace(struct dump dump, const char *array, int kind) {
    json_t *lines = json_object_get(
        only_record(ask(dump.core, "!print Failures.%s[%d]", array, kind)), "trace");
    struct text text = {0};
    for (size_t index = 0; index < json_array_size(lines); index++) {
        text_format(&text, "%s|", json_string_value(json_array_get(lines, index)));
    }
    return keep(text_release(&text));
}

START_TEST(a_throwable_prints_as_its_program_prints_it) {
    const struct dump dump = make_dump(
        "history", "openj9", _i == 0 ? "" : "'-Xjit:count=0,optLevel=warm,limit={Failures*}'");
    for (int kind = 0; kind < planted_number(dump, "kinds"); kind++) {
        const char *truth = planted(dump, format("trace%d", kind));
        if (strstr(truth, "CIRCULAR") == NULL) { /* which OpenJ9 words in its own way */
            ck_assert_str_eq(printed_trace(dump, "untouched", kind), truth);
            ck_assert_str_eq(printed_trace(dump, "printed", kind), truth);
        }
    }
    json_t *swallowed = require_record(ask(dump.core, "!exceptions"), "message", "swallowed");
    ck_assert_int_eq(number_of(swallowed, "count"), 25);
}
END_TEST

START_TEST(a_requested_core_of_a_server_is_healthy_and_whole) {
    const struct dump dump = make_dump("tomcat", "openj9", "-Xmx128m --snapshot -- idle");
    const struct outcome outcome = INQUEST(dump.core, "--no-cache", "-c", "!verify");
    ck_assert_str_eq(outcome.output, "No damage was found.\n");
    ck_assert_str_eq(outcome.errors, "");
    ck_assert_str_eq(text_of(only_record(ask(dump.core, "!crash")), "kind"), "none");
    ck_assert_uint_eq(json_array_size(records_of_type(ask(dump.core, "!diagnose"), "finding")), 0);
    /* A static, the loaders and stale words in buffers point at the VM's own memory, which is no
     * suspect. */
    json_t *suspects = ask(dump.core, "!leaks --native");
    ck_assert_uint_eq(json_array_size(records_of_type(suspects, "native_suspect")), 0);
}
END_TEST

START_TEST(a_javacore_says_which_cycle_can_time_out) {
    const struct dump dump = make_dump("hangs", "openj9", "-- hung");
    json_t *cycles = records_of_type(
        INQUEST(format("%s/javacore.txt", dump.folder), "--json", "-c", "!deadlock").records,
        "deadlock");
    size_t timed = 0;
    for (size_t index = 0; index < json_array_size(cycles); index++) {
        json_t *cycle = json_array_get(cycles, index);
        const bool is_timed = string_starts_with(
            json_string_value(json_array_get(json_object_get(cycle, "threads"), 0)), "timed-");
        ck_assert(boolean_of(cycle, "can_end") == is_timed);
        timed += is_timed;
    }
    ck_assert_uint_eq(timed, 1);
}
END_TEST

START_TEST(a_javacore_says_that_it_omits_virtual_threads) {
    const struct outcome outcome =
        INQUEST(format("%s/javacore.txt", roots_dump(0).folder), "-c", "!vthreads");
    assert_status(outcome, 3);
    assert_contains(outcome.errors, "leaves out those that are not mounted");
}
END_TEST

START_TEST(objects_count_once_after_a_crash_in_the_scavenger) {
    const struct dump dump = make_dump("wrecks", "openj9", "-Xgcpolicy:gencon -- young");
    const struct outcome outcome = INQUEST(dump.core, "--json", "--no-cache", "-c", "!histo", "-c",
                                           "!reach --from Collection.chain");
    assert_contains(outcome.output, "a collection was running");
    json_t *histogram = records_of_type(outcome.records, "class");
    ck_assert_int_eq(count_in(histogram, "Collection$Link"), 20000);
    ck_assert_int_eq(count_in(histogram, "Collection$Leaf"), 10000);
    ck_assert_int_eq(number_of(require_record(outcome.records, "type", "reach"), "objects"), 30001);
}
END_TEST

/* At the second place no thread is in a GC state, and regions are being freed. */
static const char *const places_in_copying[] = {"MM_CopyForwardScheme::completeScan[(]+2000",
                                                "MM_CopyForwardScheme::postProcessRegions+300"};

START_TEST(objects_count_once_while_the_balanced_policy_copies) {
    const struct dump dump = make_dump(
        "busy", "openj9", format("%s -Xms64m --stop-in '%s'", ARRAYLETS, places_in_copying[_i]));
    const struct outcome outcome = INQUEST(dump.core, "--json", "--no-cache", "-c", "!histo");
    assert_status(outcome, 0);
    assert_contains(outcome.output, "a collection was running");
    ck_assert_int_eq(count_in(outcome.records, "Main$Kept"), planted_number(dump, "kept"));
}
END_TEST

START_TEST(an_overwritten_header_is_reported_and_skipped) {
    const struct dump dump = layouts_dump(_i == 0 ? 0 : 3);
    const char *core = copy_core(dump.core);
    const uint64_t victim =
        address_of(json_array_get(ask(core, "!objects Main$Full"), 20), "address");
    patch_word(core, victim, 0x4141414141414141);
    check_marking(core);
    const struct outcome outcome = INQUEST(core, "--json", "--no-cache", "-c", "!histo");
    assert_status(outcome, 3);
    ck_assert_int_eq(count_in(outcome.records, "Main$Full"), 39);
    ck_assert_int_eq(count_in(outcome.records, "Main$Empty"), 40);
    assert_contains(INQUEST(core, "--no-cache", "-c", "!verify").output,
                    format("%" PRIx64, victim));
}
END_TEST

START_TEST(another_policy_is_refused_by_name) {
    const struct dump dump = make_dump("statics", "openj9", "-Xgcpolicy:metronome");
    const struct outcome outcome = INQUEST(dump.core, "-c", "!histo");
    assert_status(outcome, 1);
    assert_contains(outcome.errors, "GC policy metronome");
    ck_assert_str_eq(print(dump, "shop.Settings.orders[1].total"), planted(dump, "order.total"));
}
END_TEST

static uint64_t ras_address(const char *core) {
    return address_of(json_array_get(ask(core, "!findptr 0x005341524d56394a"), 0), "address");
}

START_TEST(another_platform_is_refused_by_name) {
    const char *core = copy_core(layouts_dump(0).core);
    json_t *members = ask(core, "!J9RAS 0x%" PRIx64, ras_address(core));
    uint64_t name = 0;
    memcpy(&name, "ppc64le", sizeof(name));
    patch_word(core, address_of(require_record(members, "name", "osarch"), "address"), name);
    const struct outcome outcome = INQUEST(core, "-c", "!histo");
    assert_status(outcome, 1);
    assert_contains(outcome.errors, "it ran on ppc64le");
}
END_TEST

START_TEST(the_zip_of_jpackcore_opens) {
    const struct dump dump = layouts_dump(0);
    const char *zip = scratch_path("core.zip");
    assert_status(run_shell("%s/bin/jpackcore '%s' '%s'", require_jdk("openj9"), dump.core, zip),
                  0);
    assert_planted_counts_of(dump, ask(zip, "!histo --live"), 7);
}
END_TEST

SUITE(system_cores) {
    ADD_FOR_EACH(tests, every_class_has_the_count_and_bytes_of_jdmpview, rows);
    ADD_FOR_EACH(tests, fields_and_elements_are_those_planted, rows);
    ADD_FOR_EACH(tests, live_counts_and_statics_are_those_of_hotspot, rows);
    tcase_add_test(tests, roots_are_named_for_what_holds_them);
    tcase_add_test(tests, a_heap_dump_has_the_same_live_objects);
    tcase_add_test(tests, structures_come_from_the_blob);
    tcase_add_test(tests, words_are_described);
    tcase_add_test(tests, bytecodes_are_those_that_hotspot_shows);
    ADD_FOR_EACH(tests, the_first_suspect_is_the_leak, leaks);
    tcase_add_test(tests, the_same_objects_are_retained_as_on_hotspot);
    tcase_add_test(tests, the_heap_is_whole_at_an_out_of_memory_error);
    tcase_add_test(tests, the_process_memory_has_its_owners);
    tcase_add_loop_test(tests, a_throwable_prints_as_its_program_prints_it, 0, 2);
    tcase_add_test(tests, a_requested_core_of_a_server_is_healthy_and_whole);
    tcase_add_test(tests, a_javacore_says_which_cycle_can_time_out);
    tcase_add_test(tests, a_javacore_says_that_it_omits_virtual_threads);
    tcase_add_test(tests, objects_count_once_after_a_crash_in_the_scavenger);
    ADD_FOR_EACH(tests, objects_count_once_while_the_balanced_policy_copies, places_in_copying);
    tcase_add_loop_test(tests, an_overwritten_header_is_reported_and_skipped, 0, 2);
    tcase_add_test(tests, another_policy_is_refused_by_name);
    tcase_add_test(tests, another_platform_is_refused_by_name);
    tcase_add_test(tests, the_zip_of_jpackcore_opens);
}
