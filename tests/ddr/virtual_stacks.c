/* The stacks of virtual threads, against the traces that fixtures/virtual_stacks took of them. */
#include "core/base/text.h"
#include "tests/support/stack_dumps.h"

enum {
    PARKED_THREADS = 5000,
    /* Each frame of descend() holds one: beside the parked threads', those of the four others. */
    CARGOES = PARKED_THREADS + 30 + 300 + 1 + 1,
};

static const struct configuration configurations[] = {
    {"21", "-XX:+UseG1GC"},
    {"25", "-XX:+UseSerialGC"},
    {"25", "-XX:+UseZGC"},
    {newest_jdk, "-XX:+UseG1GC"},
};

static struct dump virtual_dump(struct configuration configuration) {
    return make_dump("virtual_stacks", configuration.jdk,
                     format("%s " ONLY_HOT_CLASSES " -XX:CompileCommand=dontinline,Opaque::run"
                            " -XX:+UnlockDiagnosticVMOptions -XX:+ShowHiddenFrames"
                            " -Djdk.virtualThreadScheduler.parallelism=4 -- %d",
                            configuration.flags, PARKED_THREADS));
}

/* As the fixture spells a trace. */
static const char *trace_of(json_t *frames) {
    struct text text = {0};
    size_t index = 0;
    json_t *frame = NULL;
    json_array_foreach(frames, index, frame) {
        text_format(&text, "%s:%lld ", text_of(frame, "method"),
                    json_integer_value(json_object_get(frame, "line")));
    }
    return keep(text_release(&text));
}

/* Releases differ in whether their traces have the two frames that switch stacks. */
static const char *without_switch(const char *trace) {
    if (strstr(trace, "Continuation.yield0:") != NULL) {
        trace = strchr(trace, ' ') + 1;
    }
    const char *entry = strstr(trace, "jdk.internal.vm.Continuation.enterSpecial:");
    return entry != NULL ? format("%.*s", (int)(entry - trace), trace) : trace;
}

START_TEST(stacks_equal_the_threads_own_traces) {
    const struct dump dump = virtual_dump(configurations[_i]);
    const char *const names[] = {"parked-0", "parked-1", "resumed", "resumed-compiled", "blocked"};
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        const char *found =
            without_switch(trace_of(ask(dump.core, "!stack %s --java", names[index])));
        const char *expected = without_switch(planted(dump, names[index]));
        ck_assert_msg(strcmp(found, expected) == 0, "%s:\n%.1500s\nis not\n%.1500s", names[index],
                      found, expected);
    }
}
END_TEST

START_TEST(every_parked_thread_has_its_stack_and_holds_its_object) {
    const char *core = virtual_dump(configurations[_i]).core;
    json_t *frames = ask(core, "!stack all | !where method ~ *Sleeper.descend | !where thread ~ "
                               "parked-* | !select thread kind");
    ck_assert_uint_eq(json_array_size(records_with(frames, "kind", "compiled")),
                      PARKED_THREADS / 2);
    ck_assert_uint_eq(json_array_size(frames), PARKED_THREADS);

    json_t *cargoes = ask(core, "!locals all | !where name == cargo | !where thread ~ parked-* | "
                                "!select thread number");
    ck_assert_uint_eq(json_array_size(cargoes), PARKED_THREADS);
    size_t index = 0;
    json_t *cargo = NULL;
    json_array_foreach(cargoes, index, cargo) {
        ck_assert_str_eq(text_of(cargo, "thread"), format("parked-%s", text_of(cargo, "number")));
    }
    ck_assert_int_eq(
        number_of(require_record(ask(core, "!histo --live"), "class", "Cargo"), "count"), CARGOES);
}
END_TEST

START_TEST(a_crash_shows_the_mounted_frames_and_the_carriers) {
    const char *core = virtual_dump(configurations[_i]).core;
    json_t *frames = ask(core, "!stack");
    const long long mounted =
        number_of(require_record(frames, "method", "Sleeper.descend"), "frame");
    ck_assert_int_lt(number_of(require_record(frames, "kind", "trap"), "frame"), mounted);
    ck_assert_int_gt(
        number_of(require_record(frames, "method", "java.util.concurrent.ForkJoinWorkerThread.run"),
                  "frame"),
        mounted);
    const struct outcome slots = INQUEST(core, "-c", "!stackslots parked-1 --validate", "-c",
                                         "!stackslots resumed-compiled --validate");
    assert_status(slots, 0);
    assert_contains(slots.output, "cargo: Cargo");
}
END_TEST

SUITE(virtual_stacks) {
    ADD_FOR_EACH(tests, stacks_equal_the_threads_own_traces, configurations);
    ADD_FOR_EACH(tests, every_parked_thread_has_its_stack_and_holds_its_object, configurations);
    ADD_FOR_EACH(tests, a_crash_shows_the_mounted_frames_and_the_carriers, configurations);
}
