/* Events against hs_err, counters against jcmd, and exceptions and values against what the program
 * itself printed. */
#include <time.h>

#include "core/base/text.h"
#include "ddr/analysis/history/heap_trend.h"
#include "ddr/target.h"
#include "tests/support/dumps.h"

static struct dump history_dump(const char *jdk) {
    return make_dump("history", jdk, "-XX:+UseSerialGC -Xmn24m -Xms64m --jcmd PerfCounter.print");
}

static double seconds_of(json_t *event) {
    return json_number_value(json_object_get(event, "seconds"));
}

/* The event as hs_err prints it, but for the line that older VMs put before a GC's summary. */
static const char *as_in_hs_err(const char *hs_err, json_t *event) {
    const char *text = text_of(event, "text");
    const char *thread = json_is_null(json_object_get(event, "thread"))
                             ? ""
                             : format("Thread 0x%016" PRIx64 " ", address_of(event, "thread"));
    const char *line = "";
    if (strcmp(text_of(event, "log"), "GC Heap History") == 0 && strstr(hs_err, "GC heap before")) {
        line = strstr(text, "Heap before") != NULL ? "GC heap before\n" : "GC heap after\n";
    }
    return format("Event: %.3f %s%s%s", seconds_of(event), thread, line, text);
}

static void assert_events_equal_hs_err(struct dump dump, json_t *events) {
    const char *hs_err = dump_text(dump, "hs_err.log");
    size_t printed = 0;
    for (const char *at = hs_err; (at = strstr(at + 1, "Event: ")) != NULL;) {
        printed++;
    }
    ck_assert_uint_gt(printed, 20);
    ck_assert_uint_eq(json_array_size(events), printed);
    for (size_t index = 0; index < printed; index++) {
        json_t *event = json_array_get(events, index);
        const char *log = strstr(hs_err, format("\n%s (", text_of(event, "log")));
        ck_assert_ptr_nonnull(log);
        const char *found = strstr(log, as_in_hs_err(hs_err, event));
        ck_assert_msg(found != NULL, "hs_err lacks: %s", as_in_hs_err(hs_err, event));
        const char *next_log = strstr(strchr(log + 1, '\n'), " events):\n");
        ck_assert(next_log == NULL || found < next_log);
        ck_assert(index == 0 || seconds_of(json_array_get(events, index - 1)) <= seconds_of(event));
    }
}

START_TEST(events_equal_those_of_hs_err) {
    const struct dump dump = history_dump(broad_jdk(_i));
    assert_events_equal_hs_err(dump, ask(dump.core, "!events"));
    json_t *collections = ask(dump.core, "!events gc");
    ck_assert_uint_ge(json_array_size(collections), 10);
    assert_contains(text_of(json_array_get(collections, 0), "log"), "GC Heap");
    assert_contains(INQUEST(dump.core, "-c", "!events nonsense").errors, "Internal exceptions");
}
END_TEST

/* The VM runs on after jcmd has asked, so only the counters that stand still are compared. */
START_TEST(counters_equal_those_of_jcmd) {
    const struct dump dump = history_dump(broad_jdk(_i));
    json_t *counters = ask(dump.core, "!counters");
    char *rest = keep(strdup(strchr(dump_text(dump, "jcmd.txt"), '\n') + 1));
    size_t listed = 0;
    size_t compared = 0;
    for (char *value; (value = strsep(&rest, "\n")) != NULL && *value != '\0'; listed++) {
        const char *name = strsep(&value, "=");
        json_t *ours = json_object_get(require_record(counters, "name", name), "value");
        if (string_starts_with(name, "sun.gc.collector.") || string_starts_with(name, "java.rt.") ||
            string_starts_with(name, "java.property.") || strstr(name, "createVm") != NULL ||
            strcmp(name, "sun.perfdata.size") == 0) {
            ck_assert_str_eq(json_is_string(ours) ? format("\"%s\"", json_string_value(ours))
                                                  : format("%lld", json_integer_value(ours)),
                             value);
            compared++;
        }
    }
    ck_assert_uint_eq(json_array_size(counters), listed);
    ck_assert_uint_gt(compared, 15);
}
END_TEST

static const char *fact(struct dump dump, const char *name) {
    return text_of(require_record(ask(dump.core, "!coreinfo"), "name", name), "value");
}

START_TEST(the_time_of_death_is_the_programs) {
    const struct dump dump = history_dump(broad_jdk(_i));
    const char *elapsed = strstr(dump_text(dump, "hs_err.log"), "elapsed time: ");
    struct tm parts = {0};
    ck_assert_ptr_nonnull(strptime(fact(dump, "time_of_death"), "%Y-%m-%d %H:%M:%S UTC", &parts));
    ck_assert_int_le(llabs(timegm(&parts) - planted_number(dump, "died") / 1000), 3);
    /* hs_err takes its time when it gets to that line. */
    const double later =
        strtod(strchr(elapsed, ':') + 1, NULL) - strtod(fact(dump, "uptime"), NULL);
    ck_assert(strtod(fact(dump, "uptime"), NULL) > 0 && later > -1 && later < 10);
}
END_TEST

static const char *value_of(const char *dump, const char *command, const char *name) {
    return text_of(only_record(ask(dump, "%s %s", command, name)), "value");
}

static void assert_settings(struct dump dump, const char *path) {
    ck_assert_str_eq(value_of(path, "!environment", "PATH"), planted(dump, "path"));
    ck_assert_str_eq(value_of(path, "!properties", "shop.*"), "hunter2-in-a-property");
    ck_assert_int_ge(json_array_size(ask(path, "!environment")), planted_number(dump, "variables"));
    ck_assert_int_ge(json_array_size(ask(path, "!properties")), planted_number(dump, "properties"));
}

START_TEST(settings_are_the_programs) {
    const struct dump dump = history_dump(broad_jdk(_i));
    assert_settings(dump, dump.core);
}
END_TEST

START_TEST(no_report_has_the_settings) {
    const struct dump dump = history_dump("17");
    const char *path = scratch_path("report.html");
    ask(dump.core, "!report %s --redact", path);
    assert_lacks(read_file(path, NULL), "hunter2");
    assert_lacks(read_file(path, NULL), planted(dump, "path"));
}
END_TEST

static const char *printed_trace(const char *dump, const char *array, int kind) {
    json_t *lines = json_object_get(only_record(ask(dump, "!print %s[%d]", array, kind)), "trace");
    struct text text = {0};
    for (size_t index = 0; index < json_array_size(lines); index++) {
        text_format(&text, "%s|", json_string_value(json_array_get(lines, index)));
    }
    return keep(text_release(&text));
}

START_TEST(a_throwable_prints_as_its_program_prints_it) {
    const struct dump dump = history_dump(broad_jdk(_i));
    for (int kind = 0; kind < planted_number(dump, "kinds"); kind++) {
        const char *truth = planted(dump, format("trace%d", kind));
        ck_assert_str_eq(printed_trace(dump.core, "Failures.untouched", kind), truth);
        ck_assert_str_eq(printed_trace(dump.core, "Failures.printed", kind), truth);
    }
    assert_contains(
        INQUEST(dump.core, "-c", "!print Failures.untouched[0]").output,
        "\n  Caused by: java.lang.NumberFormatException: For input string: \"twelve\"\n");
}
END_TEST

static const char *first_frame(json_t *exception) {
    return json_string_value(json_array_get(json_object_get(exception, "frames"), 0));
}

START_TEST(exceptions_are_grouped_with_their_garbage_and_causes) {
    const struct dump dump = history_dump(broad_jdk(_i));
    json_t *exceptions = ask(dump.core, "!exceptions");
    json_t *swallowed = only_record(records_with(exceptions, "message", "swallowed"));
    ck_assert_int_eq(number_of(swallowed, "count"), 25);
    assert_contains(first_frame(swallowed), "Failures.plant(Failures.java:");

    /* They were thrown from two places, and the twins of each are alike. */
    json_t *wrapped = records_with(exceptions, "class", "java.io.IOException");
    ck_assert_uint_eq(json_array_size(wrapped), 2);
    json_t *first = json_array_get(wrapped, 0);
    ck_assert_int_eq(number_of(first, "count"), 2);
    ck_assert_str_eq(text_of(first, "cause"),
                     "java.lang.NumberFormatException: For input string: \"twelve\"");
    json_t *cause = require_record(exceptions, "class", "java.lang.NumberFormatException");
    ck_assert_uint_gt(json_array_size(json_object_get(cause, "frames")), 40);
    ck_assert(!boolean_of(require_record(exceptions, "message", "no trace"), "preallocated"));
    ck_assert(boolean_of(require_record(exceptions, "message", "Java heap space"), "preallocated"));
}
END_TEST

START_TEST(values_read_as_the_program_prints_them) {
    const struct dump dump = history_dump(broad_jdk(_i));
    json_t *values = ask(dump.core, "!print Values.shown --items | !print");
    ck_assert_int_eq(json_array_size(values), planted_number(dump, "count"));
    for (size_t index = 0; index < json_array_size(values); index++) {
        json_t *value = json_array_get(values, index);
        const char *expected = planted(dump, format("shown%zu", index));
        const char *contents = json_string_value(json_object_get(value, "contents"));
        ck_assert_msg(contents != NULL && strcmp(contents, expected) == 0, "%s: %s, not %s",
                      text_of(value, "class"), contents, expected);
    }
    json_t *arrays = ask(dump.core, "!print Values.request Values.padded Values.binary");
    ck_assert_str_eq(text_of(json_array_get(arrays, 0), "text"), "GET /caf\u00e9\r\n");
    ck_assert_str_eq(text_of(json_array_get(arrays, 1), "text"), "SELECT 1");
    ck_assert(json_is_null(json_object_get(json_array_get(arrays, 2), "text")));
    assert_contains(INQUEST(dump.core, "-c", "!statics Values").output, " SECONDS  !object ");
}
END_TEST

START_TEST(an_hprof_file_gives_what_it_holds) {
    const struct dump dump = make_dump("history", "21", "-XX:+UseSerialGC --hprof --no-core");
    const char *path = format("%s/heap.hprof", dump.folder);
    assert_settings(dump, path);
    ck_assert_str_eq(printed_trace(path, "Failures.printed", 1), planted(dump, "trace1"));
    assert_contains(printed_trace(path, "Failures.untouched", 0), "|\tat Failures.wrap(bytecode ");
    assert_contains(INQUEST(path, "-c", "!exceptions").errors, "does not record the lines");
    assert_contains(INQUEST(path, "-c", "!events").errors, "has no event logs");
    assert_contains(INQUEST(path, "-c", "!counters").errors, "has no performance counters");
}
END_TEST

START_TEST(a_stripped_libjvm_costs_only_the_exact_time) {
    const struct dump dump = history_dump("25");
    const char *jdk = scratch_path("jdk");
    assert_status(run_shell("mkdir -p %s/lib/server && strip -o %s/lib/server/libjvm.so "
                            "%s/lib/server/libjvm.so",
                            jdk, jdk, require_jdk("25")),
                  0);
    const struct outcome events = INQUEST("--json", "--jdk", jdk, dump.core, "-c", "!events");
    assert_events_equal_hs_err(dump, records_of_type(events.records, "event"));
    const char *facts = INQUEST("--jdk", jdk, dump.core, "-c", "!coreinfo").output;
    assert_contains(facts, "at least ");
    assert_contains(facts, "when the file was written");
}
END_TEST

START_TEST(what_the_vm_did_not_keep_is_said) {
    const struct dump dump = make_dump(
        "history", "17", "-XX:-UsePerfData -XX:+UnlockDiagnosticVMOptions -XX:-LogEvents -- none");
    assert_contains(INQUEST(dump.core, "-c", "!events").errors, "-XX:-LogEvents");
    assert_contains(INQUEST(dump.core, "-c", "!counters").errors, "-XX:-UsePerfData");
    assert_contains(fact(dump, "started"), "unknown");
}
END_TEST

static bool is_thrashing(struct dump dump) {
    struct target *target = NULL;
    struct arena arena = {0};
    struct gc_pressure pressure;
    assert_ok(target_open(dump.core, &(struct target_options){0}, &target));
    assert_ok(vm_gc_pressure(target->vm, &arena, NULL, &pressure));
    ck_assert_uint_ge(pressure.collections, 4);
    arena_free(&arena);
    target_close(target);
    return pressure.is_thrashing;
}

/* The healthy one has collected twelve times in a row too, but its heap is nearly empty. */
START_TEST(thrashing_takes_a_full_heap) {
    ck_assert(is_thrashing(make_dump("history", "21", "-XX:+UseSerialGC -Xmx16m -- thrash")));
    ck_assert(!is_thrashing(history_dump("21")));
}
END_TEST

static const char *const compiling_jdks[] = {"8", "21", newest_jdk};

START_TEST(a_compiler_crash_names_the_method) {
    const struct dump dump =
        make_dump("history", compiling_jdks[_i], "-XX:+UseSerialGC -Xbatch -- compiler");
    json_t *crash = only_record(ask(dump.core, "!crash"));
    assert_contains(strstr(dump_text(dump, "hs_err.log"), "Current CompileTask:"),
                    "Main$Poisoned::price");
    assert_contains(text_of(crash, "message"), "while C1 compiled Main$Poisoned.price");
    assert_contains(text_of(crash, "signature"), " compiling Main$Poisoned.price");
    assert_contains(text_of(crash, "advice"), "-XX:CompileCommand=exclude,Main$Poisoned::price");
    assert_lacks(
        text_of(only_record(ask(history_dump(compiling_jdks[_i]).core, "!crash")), "message"),
        "compiled");
}
END_TEST

static const struct {
    const char *jdk;
    const char *words;
    const char *clause;
} endings[] = {
    {"17", "-XX:+UseSerialGC -- creep", "; the heap crept up"},
    {"21", "-XX:+UseSerialGC -- spike", "; the heap spiked"},
    {newest_jdk, "-XX:+UseG1GC -- request", "; demand spiked with one large allocation"},
};

START_TEST(the_verdict_tells_how_the_heap_filled) {
    const struct dump dump =
        make_dump("history", endings[_i].jdk,
                  format("-XX:+CrashOnOutOfMemoryError -Xmx32m %s", endings[_i].words));
    assert_contains(text_of(only_record(ask(dump.core, "!crash")), "message"), endings[_i].clause);
}
END_TEST

SUITE(history) {
    ADD_FOR_EACH(tests, a_compiler_crash_names_the_method, compiling_jdks);
    ADD_FOR_EACH(tests, the_verdict_tells_how_the_heap_filled, endings);
    ADD_FOR_EACH_JDK(tests, events_equal_those_of_hs_err);
    ADD_FOR_EACH_JDK(tests, counters_equal_those_of_jcmd);
    ADD_FOR_EACH_JDK(tests, the_time_of_death_is_the_programs);
    ADD_FOR_EACH_JDK(tests, settings_are_the_programs);
    ADD_FOR_EACH_JDK(tests, a_throwable_prints_as_its_program_prints_it);
    ADD_FOR_EACH_JDK(tests, exceptions_are_grouped_with_their_garbage_and_causes);
    ADD_FOR_EACH_JDK(tests, values_read_as_the_program_prints_them);
    tcase_add_test(tests, no_report_has_the_settings);
    tcase_add_test(tests, an_hprof_file_gives_what_it_holds);
    tcase_add_test(tests, a_stripped_libjvm_costs_only_the_exact_time);
    tcase_add_test(tests, what_the_vm_did_not_keep_is_said);
    tcase_add_test(tests, thrashing_takes_a_full_heap);
}
