/* !heapdump, against the core that it came from and against VisualVM's reader. */
#include <sys/stat.h>

#include "tests/support/dumps.h"

enum {
    NOT_INSTALLED = 77
};

static struct dump values_dump(void) {
    return make_dump("hprof", "17",
                     "-XX:+UseG1GC --hprof --histogram --jcmd 'GC.heap_dump -gz=1 packed'");
}

/* Added up, since loaders may each define a class of one name. The format has only one kind of int
 * array, so the collector's fillers become those, as they do in the JVM's own dumps. */
static json_t *counts_by_name(json_t *histogram) {
    json_t *counts = keep(json_object());
    for (size_t index = 0; index < json_array_size(histogram); index++) {
        json_t *row = json_array_get(histogram, index);
        const char *name = text_of(row, "class");
        name = name[0] == '[' && strstr(name, "vm.Filler") != NULL ? "[I" : name;
        const long long earlier = json_integer_value(json_object_get(counts, name));
        json_object_set_new(counts, name, json_integer(earlier + number_of(row, "count")));
    }
    return counts;
}

static void assert_same_counts(json_t *written, json_t *original) {
    json_t *counts = counts_by_name(written);
    json_t *expected = counts_by_name(original);
    ck_assert_uint_eq(json_object_size(counts), json_object_size(expected));
    const char *name = NULL;
    json_t *count = NULL;
    json_object_foreach(expected, name, count) {
        /* A class that has instances but no Class object gains one in the file. */
        if (strcmp(name, "java.lang.Class") != 0 &&
            !json_equal(count, json_object_get(counts, name))) {
            ck_abort_msg("the counts of %s differ", name);
        }
    }
}

static const struct configuration configurations[] = {
    {"17", "-XX:+UseSerialGC"}, {"21", "-XX:+UseG1GC"}, {"25", "-XX:+UseParallelGC"}};

/* The fixture has objects under every kind of root, in virtual threads, and behind loaders. */
START_TEST(the_file_reaches_exactly_what_the_core_does) {
    const char *core = make_dump("roots", configurations[_i].jdk, configurations[_i].flags).core;
    const char *all = scratch_path("all objects.hprof");
    const char *live = scratch_path("live.hprof");
    ask(core, "!heapdump '%s'", all);
    ask(core, "!heapdump '%s' --live --redact", live);
    json_t *reachable = ask(core, "!histo --live");
    assert_same_counts(ask(all, "!histo"), ask(core, "!histo"));
    assert_same_counts(ask(all, "!histo --live"), reachable);
    assert_same_counts(ask(live, "!histo"), reachable);
    assert_same_counts(ask(live, "!histo --live"), reachable);
    const char *frames =
        "!stack all | !where line > 0 | !where method ~ Main* | !select thread method line";
    json_t *in_core = ask(core, "%s", frames);
    ck_assert_uint_gt(json_array_size(in_core), 10);
    ck_assert(json_equal(ask(all, "%s", frames), in_core));
}
END_TEST

START_TEST(an_independent_reader_finds_the_same) {
    const struct dump dump = make_dump("roots", "21", "-XX:+UseG1GC");
    const char *path = scratch_path("heap.hprof");
    json_t *summary =
        only_record(ask(dump.core, "!heapdump %s %s", path, _i == 1 ? "--redact" : ""));
    const struct outcome read = RUN("fixtures/visualvm.sh", path);
    if (read.status == NOT_INSTALLED) {
        skip_test("VisualVM's reader is not installed");
    }
    assert_status(read, 0);
    assert_contains(read.output,
                    format("classes %lld\nobjects %lld\nroots %lld\n",
                           number_of(summary, "classes"), number_of(summary, "objects"),
                           number_of(summary, "roots")));
    json_t *histogram =
        ask(dump.core, "!histo | !where class ~ [jM]* | !where class != java.lang.Class");
    ck_assert_uint_gt(json_array_size(histogram), 100);
    for (size_t index = 0; index < json_array_size(histogram); index++) {
        json_t *row = json_array_get(histogram, index);
        if (strchr(text_of(row, "class"), '/') == NULL) {
            assert_contains(read.output, format("\nclass %s %lld\n", text_of(row, "class"),
                                                number_of(row, "count")));
        }
    }
    static const char *const held[] = {"InStatic",     "InLocal",         "InJniLocal",
                                       "InJniGlobal",  "InMonitor",       "InVirtualThread",
                                       "InKeptPlugin", "InDroppedPlugin", "Garbage"};
    for (size_t index = 0; index < COUNT_OF(held); index++) {
        assert_contains(read.output, format("\nlive Main$%s %s\n", held[index],
                                            planted(dump, format("live.Main$%s", held[index]))));
    }
    assert_contains(read.output,
                    "\nframe Fixture.crash(Native Method)\nframe Main.main(Main.java:");
}
END_TEST

static const char *printed(const char *dump, const char *path) {
    return text_of(only_record(ask(dump, "!print %s", path)), "value");
}

static bool file_holds(const char *path, const void *bytes, size_t length) {
    size_t size = 0;
    const char *content = read_file(path, &size);
    return memmem(content, size, bytes, length) != NULL;
}

START_TEST(values_survive_unless_they_are_redacted) {
    static const char secret[] = "f\0a\0c\0a\0d\0e";
    static const char *const paths[] = {"Main.mixed.letter", "Main.mixed.precise", "Main.counter",
                                        "Main.wide[139999].text", "Main.squares[299999]"};
    const struct dump dump = values_dump();
    const char *source = _i == 0 ? dump.core : format("%s/heap.hprof", dump.folder);
    const char *plain = scratch_path("plain");
    const char *redacted = scratch_path("redacted");
    ask(source, "!heapdump %s", plain);
    ask(source, "!heapdump --redact %s", redacted);
    for (size_t index = 0; index < COUNT_OF(paths); index++) {
        ck_assert_str_eq(printed(plain, paths[index]), printed(source, paths[index]));
    }
    ck_assert(file_holds(plain, secret, sizeof(secret)));
    ck_assert(!file_holds(redacted, secret, sizeof(secret)));
    ck_assert_str_eq(printed(redacted, "Main.counter"), "0");
    ck_assert_str_eq(printed(redacted, "Main.wide[139999].precise"), "0.0");
    ck_assert_str_eq(printed(redacted, "Main.squares[299999]"), "0");
    ck_assert_str_eq(printed(redacted, "Main.squares.length"), "300000");
}
END_TEST

START_TEST(a_redacted_file_says_so_and_its_threads_can_be_named) {
    const char *redacted = scratch_path("redacted");
    const char *copy = scratch_path("copy");
    ask(values_dump().core, "!heapdump --redact %s", redacted);
    ask(redacted, "!heapdump %s", copy);
    const struct outcome outcome = INQUEST(_i == 0 ? redacted : copy, "-c", "!threads", "-c",
                                           "!stack unnamed-1", "-c", "!crash");
    assert_status(outcome, 0);
    assert_contains(outcome.errors, "this heap dump is redacted");
    assert_contains(outcome.output, "Main.main");
    assert_lacks(outcome.output, "NEW");
    assert_lacks(outcome.output, "running VM");
}
END_TEST

START_TEST(a_file_written_from_a_cut_one_stays_partial) {
    size_t size = 0;
    const char *bytes = read_file(format("%s/heap.hprof", values_dump().folder), &size);
    const char *copy = scratch_path("copy");
    write_file(scratch_path("cut"), bytes, size - 20000);
    assert_status(INQUEST(scratch_path("cut"), "-c", format("!heapdump %s", copy)), 3);
    const struct outcome outcome = INQUEST(copy, "--json", "-c", "!reach", "-c", "!stack all");
    assert_status(outcome, 3);
    assert_contains(outcome.output, "written from one that was cut off");
    ck_assert_int_eq(
        number_of(require_record(outcome.records, "type", "reach"), "unreachable_objects"), 0);
    require_record(outcome.records, "method", "Main.hold");
}
END_TEST

/* The field `letter` gets a name of as many bytes: a surrogate pair, in modified UTF-8. */
START_TEST(names_keep_letters_beyond_the_basic_plane) {
    size_t size = 0;
    char *bytes = read_file(format("%s/heap.hprof", values_dump().folder), &size);
    for (char *name = bytes; (name = memmem(name, size - (name - bytes), "letter\1", 7)) != NULL;) {
        memcpy(name, (const uint8_t[]){0xed, 0xa0, 0xb5, 0xed, 0xb2, 0xb3}, 6);
    }
    write_file(scratch_path("renamed"), bytes, size);
    ask(scratch_path("renamed"), "!heapdump %s", scratch_path("copy"));
    require_record(ask(scratch_path("copy"), "!object Main.mixed"), "name", "𝒳");
}
END_TEST

START_TEST(a_failed_write_loses_nothing) {
    const struct dump dump = values_dump();
    const char *path = scratch_path("precious");
    write_file(path, "old", 3);
    const struct outcome failed = run_shell(
        "trap '' XFSZ; ulimit -f 1500; \"$INQUEST\" '%s' -c '!heapdump %s'", dump.core, path);
    assert_status(failed, 1);
    assert_contains(failed.errors, "File too large");
    ck_assert_str_eq(read_file(path, NULL), "old");
    assert_lacks(run_shell("ls '%s'", scratch_path("")).output, "partial");

    ask(dump.core, "!heapdump %s", path);
    struct stat status;
    ck_assert_int_eq(stat(path, &status), 0);
    ck_assert_int_eq(status.st_mode & 0777, 0600);
    const struct outcome onto_itself = INQUEST(path, "-c", format("!heapdump %s", path));
    assert_status(onto_itself, 1);
    assert_contains(onto_itself.errors, "is a dump being read");
}
END_TEST

SUITE(heapdump) {
    ADD_FOR_EACH(tests, the_file_reaches_exactly_what_the_core_does, configurations);
    tcase_add_loop_test(tests, an_independent_reader_finds_the_same, 0, 2);
    tcase_add_loop_test(tests, values_survive_unless_they_are_redacted, 0, 2);
    tcase_add_loop_test(tests, a_redacted_file_says_so_and_its_threads_can_be_named, 0, 2);
    tcase_add_test(tests, a_file_written_from_a_cut_one_stays_partial);
    tcase_add_test(tests, names_keep_letters_beyond_the_basic_plane);
    tcase_add_test(tests, a_failed_write_loses_nothing);
}
