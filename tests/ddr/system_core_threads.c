/* Threads, stacks, locks and verdicts in OpenJ9's system cores, against what the fixtures planted,
 * the javacore that the VM wrote at the same instant, and its jdmpview. */
#include <stdio.h>
#include <stdlib.h>

#include "core/base/text.h"
#include "tests/support/names.h"
#include "tests/support/patched_core.h"
#include "tests/support/truth.h"

#define COMPILE_HOT "-Xjit:limit={Hot*},count=50,optLevel=hot,disableAsyncCompilation"

static const char *const modes[] = {"-Xgcpolicy:gencon", "-Xgcpolicy:balanced -Xnocompressedrefs",
                                    "-Xgcpolicy:optthruput", "-Xgcpolicy:optavgpause"};

static struct dump stacks_dump(size_t mode) {
    return make_dump("stacks", "openj9",
                     format("%s " COMPILE_HOT " -XX:+ShowHiddenFrames --snapshot", modes[mode]));
}

static struct dump locks_dump(size_t mode) {
    return make_dump("locks", "openj9", format("%s -XX:+ShowHiddenFrames -- 20 300", modes[mode]));
}

/* A javacore spells a hidden class differently. */
static const char *comparable_frames(json_t *frames) {
    struct text text = {0};
    for (size_t index = 0; index < json_array_size(frames); index++) {
        json_t *frame = json_array_get(frames, index);
        if (json_object_get(frame, "method") != NULL) {
            const char *method = text_of(frame, "method");
            const json_int_t line = json_integer_value(json_object_get(frame, "line"));
            text_format(&text, "%s:%lld\n",
                        strstr(method, "0x") != NULL ? strrchr(method, '.') : method, line);
        }
    }
    return keep(text_release(&text));
}

static size_t compare_with_javacore(struct dump dump) {
    const char *javacore = format("%s/javacore.txt", dump.folder);
    json_t *own = ask(dump.core, "!stack all --java");
    json_t *own_threads = ask(dump.core, "!threads");
    json_t *recorded = INQUEST(javacore, "--json", "-c", "!stack all --java").records;
    json_t *threads =
        records_of_type(INQUEST(javacore, "--json", "-c", "!threads").records, "thread");
    size_t compared = 0;
    for (size_t index = 0; index < json_array_size(threads); index++) {
        json_t *thread = json_array_get(threads, index);
        const char *name = json_string_value(json_object_get(thread, "name"));
        const char *expected =
            name != NULL ? comparable_frames(records_with(recorded, "thread", name)) : "";
        if (expected[0] == '\0' || strstr(name, "ForkJoinPool") != NULL ||
            boolean_of(thread, "virtual")) {
            continue;
        }
        const char *found = comparable_frames(records_with(own, "thread", name));
        ck_assert_msg(strcmp(found, expected) == 0, "%s:\n%.1500s\nis not\n%.1500s", name, found,
                      expected);
        ck_assert_int_eq(number_of(require_record(own_threads, "name", name), "tid"),
                         number_of(thread, "tid"));
        compared++;
    }
    return compared;
}

START_TEST(stacks_are_those_of_the_javacore) {
    ck_assert_uint_ge(compare_with_javacore(stacks_dump(_i)), 13);
    ck_assert_uint_ge(compare_with_javacore(locks_dump(_i)), 45);
}
END_TEST

/* Fails unless the thread has frames of these kinds and methods, in this order. */
static void assert_frames(json_t *frames, const char *const *expected) {
    for (size_t index = 0; index < json_array_size(frames) && *expected != NULL; index++) {
        json_t *frame = json_array_get(frames, index);
        const char *method = json_string_value(json_object_get(frame, "method"));
        expected += method != NULL &&
                    strcmp(format("%s %s", text_of(frame, "kind"), method), *expected) == 0;
    }
    ck_assert_msg(*expected == NULL, "no frame is \"%s\"", *expected);
}

START_TEST(one_stack_runs_through_c_interpreted_compiled_and_inlined_frames) {
    const char *core = stacks_dump(_i).core;
    assert_frames(ask(core, "!stack compiled"),
                  (const char *const[]){"inlined HotSecond.inner", "inlined HotSecond.middle",
                                        "compiled HotSecond.outer",
                                        "interpreted java.lang.Thread.run", "native runJavaThread",
                                        NULL});
    assert_frames(ask(core, "!stack callback"),
                  (const char *const[]){"interpreted Gate.pass", "native call_back",
                                        "native Java_HotCallback_through", "native call_back",
                                        "native Java_HotCallback_through", "native call_back",
                                        "interpreted java.lang.Thread.run", NULL});
}
END_TEST

START_TEST(planted_locals_come_back) {
    static const char *const locals[][3] = {
        {"Plain.hold", "flag", "true"},
        {"Plain.hold", "small", "-7"},
        {"Plain.hold", "letter", "é"},
        {"Plain.hold", "big", "1234567890123"},
        {"Plain.hold", "little", "-300"},
        {"Plain.hold", "number", "424242"},
        {"Plain.hold", "single", "1.25"},
        {"Plain.hold", "wide", "-2.5E100"},
        {"Plain.hold", "nothing", "null"},
        {"Unnamed.hold", "slot 0", "-5"},
        {"Unnamed.hold", "slot 3", "0.125"},
        {"HotFirst.hold", "text", "first"},
        {"HotFirst.hold", "big", "not recorded"},
    };
    json_t *all = ask(stacks_dump(_i).core, "!locals all | !where thread != recursive");
    for (size_t row = 0; row < COUNT_OF(locals); row++) {
        json_t *local =
            require_record(records_with(all, "method", locals[row][0]), "name", locals[row][1]);
        ck_assert_str_eq(text_of(local, "value"), locals[row][2]);
    }
    /* It is never read again, so the collector has not kept it up to date. */
    ck_assert(!boolean_of(require_record(records_with(all, "method", "Plain.hold"), "name", "text"),
                          "live"));
    json_t *slots = ask(stacks_dump(_i).core, "!stackslots interpreted");
    assert_contains(each_joined(records_with(slots, "role", "expression stack"), "description"),
                    "\"operand\"");
}
END_TEST

START_TEST(roots_in_frames_are_the_object_slots_of_jdmpview) {
    const struct dump dump = stacks_dump(_i);
    json_t *threads = ask(dump.core, "!threads | !where id > 0");
    const char *commands = "";
    for (size_t index = 0; index < json_array_size(threads); index++) {
        commands = format("%s'!stackslots %s' ", commands,
                          text_of(json_array_get(threads, index), "address"));
    }
    const char *listing = run_shell("printf '%%s\\n' %s quit | %s/bin/jdmpview -J-Xquickstart "
                                    "-J-Xshareclasses:none -core '%s'",
                                    commands, require_jdk("openj9"), dump.core)
                              .output;
    json_t *roots = ask(dump.core, "!roots");
    size_t count = 0;
    for (const char *slot = listing; (slot = strstr(slot + 1, "O-Slot")) != NULL;) {
        uint64_t location = 0;
        uint64_t object = 0;
        if (sscanf(strchr(slot, '['), "[%" SCNx64 "] = %" SCNx64, &location, &object) == 2 &&
            object != 0 && object - location + 4096 > 8192) { /* not allocated in the frame */
            ck_assert_msg(find_record(roots, "location", format("0x%" PRIx64, location)) != NULL,
                          "%.80s is no root", slot);
            count++;
        }
    }
    ck_assert_uint_gt(count, 20);
    json_t *in_frames = records_with(roots, "kind", "frame");
    for (size_t index = 0; index < json_array_size(in_frames); index++) {
        json_t *root = json_array_get(in_frames, index);
        ck_assert(!boolean_of(root, "conservative"));
        if (json_is_string(json_object_get(root, "location"))) {
            assert_contains(listing,
                            format("[0x%016" PRIX64 "] = 0x%016" PRIX64,
                                   address_of(root, "location"), address_of(root, "address")));
        }
    }
    json_t *live = ask(dump.core, "!histo --live");
    ck_assert_int_eq(count_in(live, "HeldByFirstTier"), 1);
    ck_assert_int_eq(count_in(live, "HeldBySecondTier"), 1);
    ck_assert_int_eq(count_in(live, "Forgotten"), 0);
}
END_TEST

START_TEST(locks_have_their_owners_and_waiters) {
    static const char *const locks[][4] = {
        {"Main$Uncontended", "uncontended", "", ""},
        {"Main$Compiled", "compiled", "", ""},
        {"Main$Contended", "holder", "contender-0,contender-1", ""},
        {"Main$Awaited", NULL, "", "waiter"},
        {"Main$Notified", "notifier", "notified", ""},
        {"Main$OfVirtual", "virtual-holder", "", ""},
        {"Main$AwaitedByVirtual", NULL, "", "virtual-waiter"},
        {"java.util.concurrent.locks.ReentrantLock$FairSync", "quiet", "", ""},
    };
    json_t *monitors = ask(locks_dump(_i).core, "!monitors");
    for (size_t row = 0; row < COUNT_OF(locks); row++) {
        json_t *lock = only_record(records_with(monitors, "class", locks[row][0]));
        ck_assert_pstr_eq(json_string_value(json_object_get(lock, "owner")), locks[row][1]);
        ck_assert_str_eq(joined(lock, "blocked"), locks[row][2]);
        ck_assert_str_eq(joined(lock, "waiting"), locks[row][3]);
    }
    ck_assert_str_eq(text_of(require_record(monitors, "literal", "Main.class"), "owner"), "static");
}
END_TEST

START_TEST(every_planted_cycle_is_found_and_no_other) {
    static const char *const cycles[] = {"monitors-0,monitors-1",
                                         "locks-0,locks-1,locks-2",
                                         "mixed-0,mixed-1",
                                         "classes-0,classes-1",
                                         "nested-0,nested-1",
                                         "virtual-locks-0,virtual-locks-1",
                                         "virtual-monitors-0,virtual-monitors-1",
                                         "deserted"};
    json_t *found = ask(locks_dump(_i).core, "!deadlock");
    for (size_t index = 0; index < COUNT_OF(cycles); index++) {
        ck_assert_str_eq(joined(with_names(found, "threads", cycles[index]), "behind"),
                         index == 0 ? "behind" : "");
    }
    ck_assert_uint_eq(json_array_size(found), COUNT_OF(cycles));
    ck_assert_uint_eq(json_array_size(ask(locks_dump(_i).core, "!vthreads")), 300 + 7);
    ck_assert_uint_eq(json_array_size(ask(stacks_dump(_i).core, "!deadlock")), 0);
}
END_TEST

START_TEST(virtual_threads_have_the_stacks_that_they_report_and_hold_their_objects) {
    static const char *const names[] = {"parked-0", "parked-1", "resumed", "resumed-compiled",
                                        "blocked"};
    const struct dump dump =
        make_dump("virtual_stacks", "openj9",
                  format("%s " COMPILE_HOT
                         " -XX:+ShowHiddenFrames -Djdk.virtualThreadScheduler.parallelism=6 -- 200",
                         modes[_i]));
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        json_t *frames = ask(dump.core, "!stack %s --java", names[index]);
        const char *reported = planted(dump, names[index]);
        for (size_t number = 0; number < json_array_size(frames); number++) {
            json_t *frame = json_array_get(frames, number);
            const char *method = format("%s:", text_of(frame, "method"));
            ck_assert_msg(string_starts_with(reported, method), "%s is not %.200s", method,
                          reported);
            /* getStackTrace may give a compiled frame the line of an earlier instruction. */
            if (strcmp(text_of(frame, "kind"), "interpreted") == 0) {
                ck_assert_int_eq(atoll(reported + strlen(method)),
                                 json_integer_value(json_object_get(frame, "line")));
            }
            reported += strcspn(reported, " ") + 1;
        }
        ck_assert_str_eq(reported, "");
    }
    /* One for each frame: of the parked, the two resumed, the blocked and the crasher. */
    ck_assert_int_eq(count_in(ask(dump.core, "!histo --live"), "Cargo"), 200 + 30 + 300 + 1 + 1);
    assert_contains(text_of(json_array_get(ask(dump.core, "!crash"), 0), "message"),
                    "in the virtual thread \"crasher\"");
}
END_TEST

static const struct {
    const char *words;
    const char *kind;
    const char *message;
    const char *signature;
} deaths[] = {
    {"-- store", "memory_fault", "store to null", "Main.storeToNull"},
    {"-- division", "arithmetic", "integer division by zero", "Main.divide"},
    {"-- overflow", "stack_overflow", "native stack overflow", "in libdeaths.so"},
    {"-- abort", "abort", "abort() in libdeaths.so", "Main.callAbort"},
    {"-- double-free", "abort", "double free", "Main.freeTwice"},
    {"-Xjit:limit={Main.poke*},count=50,disableAsyncCompilation -Xrs -- unsafe-compiled",
     "memory_fault", "in compiled code of", "memory_fault in Main.poke"},
    {"-- memory", "out_of_memory", "OutOfMemoryError (Java heap space)",
     "out_of_memory (Java heap space) in Main.hoard"},
    {"-- collector", "vm_error", "an assertion failed", "in libj9gc"},
    {"--kill ABRT -- store", "signal", "SIGABRT sent from outside", "signal SIGABRT"},
    {"--snapshot -- store", "none", "on the event \"user\"", "none"},
};

START_TEST(each_death_has_its_verdict) {
    const struct dump dump = make_dump("deaths", "openj9", deaths[_i].words);
    json_t *verdict = json_array_get(ask(dump.core, "!crash"), 0);
    ck_assert_str_eq(text_of(verdict, "kind"), deaths[_i].kind);
    assert_contains(text_of(verdict, "message"), deaths[_i].message);
    assert_contains(text_of(verdict, "signature"), deaths[_i].signature);
    /* Any thread may take a signal from outside, or meet the damage in a collection. */
    if (string_starts_with(deaths[_i].words, "-- ") && strcmp(deaths[_i].kind, "vm_error") != 0) {
        ck_assert_str_eq(text_of(verdict, "thread"), "main");
    }
}
END_TEST

START_TEST(the_trap_frame_is_that_of_the_javacore) {
    const struct dump dump = make_dump("deaths", "openj9", "-- store");
    json_t *frame = json_array_get(ask(dump.core, "!trapframe"), 0);
    assert_contains(dump_text(dump, "javacore.txt"),
                    format("RIP: %016" PRIX64, address_of(frame, "pc")));
    assert_contains(dump_text(dump, "javacore.txt"),
                    format("RSP: %016" PRIX64, address_of(frame, "sp")));
    json_t *thread = only_record(ask(dump.core, "!threads main"));
    assert_contains(dump_text(dump, "javacore.txt"),
                    format("native thread ID:0x%llX,", number_of(thread, "tid")));
    json_t *members = ask(dump.core, "!j9vmthread main");
    ck_assert_str_eq(text_of(require_record(members, "name", "threadObject"), "value"),
                     text_of(thread, "object"));
}
END_TEST

START_TEST(a_signal_in_compiled_code_is_walked_from_its_registers) {
    const struct dump dump = make_dump("interrupted", "openj9", COMPILE_HOT);
    assert_contains(dump_text(dump, "output.txt"), "Compiled_method=HotLoop.outer");
    json_t *verdict = json_array_get(ask(dump.core, "!crash"), 0);
    ck_assert_str_eq(text_of(verdict, "thread"), "victim");
    assert_contains(text_of(verdict, "message"), "in compiled code of HotLoop.outer");
    assert_frames(ask(dump.core, "!stack"),
                  (const char *const[]){"trap SIGILL", "compiled HotLoop.outer",
                                        "interpreted Main.spin", "native runJavaThread", NULL});
    ck_assert_int_eq(count_in(INQUEST(dump.core, "--json", "-c", "!histo --live").records, "Held"),
                     1);
}
END_TEST

START_TEST(threads_that_were_running_are_marked_and_the_rest_are_exact) {
    const struct dump dump = make_dump("stacks", "openj9", COMPILE_HOT " -- 3");
    const struct outcome outcome = INQUEST(dump.core, "--json", "-c", "!stack spinner --java");
    assert_status(outcome, 3);
    assert_contains(outcome.output, "was running");
    json_t *frames = records_with(outcome.records, "method", "Spinner.loop");
    ck_assert_uint_gt(json_array_size(frames), 0);
    ck_assert(boolean_of(json_array_get(frames, 0), "approximate"));
    ck_assert(
        !boolean_of(require_record(ask(dump.core, "!stack interpreted"), "method", "Plain.hold"),
                    "approximate"));
    assert_contains(INQUEST(dump.core, "--no-cache", "-c", "!reach").errors, "roots are not exact");
}
END_TEST

START_TEST(a_damaged_stack_stops_early_and_loses_no_root) {
    const char *core = copy_core(stacks_dump(0).core);
    json_t *slot = require_record(ask(core, "!stackslots first-tier"), "role", "return address");
    patch_word(core, address_of(slot, "address"), 0x4141414141414141);
    struct outcome outcome = INQUEST(core, "-c", "!stack first-tier");
    assert_status(outcome, 3);
    assert_contains(outcome.output, "Unsafe.park");
    assert_lacks(outcome.output, "HotFirst.hold");
    outcome = INQUEST(core, "--json", "--no-cache", "-c", "!histo --live");
    assert_status(outcome, 3);
    ck_assert_int_eq(count_in(outcome.records, "HeldByFirstTier"), 1);
}
END_TEST

SUITE(system_core_threads) {
    ADD_FOR_EACH(tests, stacks_are_those_of_the_javacore, modes);
    ADD_FOR_EACH(tests, one_stack_runs_through_c_interpreted_compiled_and_inlined_frames, modes);
    ADD_FOR_EACH(tests, planted_locals_come_back, modes);
    ADD_FOR_EACH(tests, roots_in_frames_are_the_object_slots_of_jdmpview, modes);
    ADD_FOR_EACH(tests, locks_have_their_owners_and_waiters, modes);
    ADD_FOR_EACH(tests, every_planted_cycle_is_found_and_no_other, modes);
    ADD_FOR_EACH(tests, virtual_threads_have_the_stacks_that_they_report_and_hold_their_objects,
                 modes);
    ADD_FOR_EACH(tests, each_death_has_its_verdict, deaths);
    tcase_add_test(tests, the_trap_frame_is_that_of_the_javacore);
    tcase_add_test(tests, a_signal_in_compiled_code_is_walked_from_its_registers);
    tcase_add_test(tests, threads_that_were_running_are_marked_and_the_rest_are_exact);
    tcase_add_test(tests, a_damaged_stack_stops_early_and_loses_no_root);
}
