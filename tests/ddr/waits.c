/* Waits, pools and hangs, against what fixtures/hangs planted and jcmd's thread dump. */
#include <stdlib.h>
#include <string.h>

#include "tests/support/dumps.h"
#include "tests/support/names.h"

/* Sockets, queues, read locks and ForkJoinPool were each rewritten between these. */
static const char *const jdks[] = {"8", "21", newest_jdk};

/* The heap dump comes first, since its collection moves the objects that the thread dump names. */
static struct dump hung_dump(const char *jdk) {
    return make_dump("hangs", jdk, "--hprof --threads -- hung");
}

static const struct expected_wait {
    const char *thread;
    const char *kind;
    const char *holders;
    bool timed;
} expected_waits[] = {
    {"socket", "socket", "", false},
    {"socket-timed", "socket", "", true},
    {"file", "file", "", false},
    {"latch", "latch", "", false},
    {"latch-timed", "latch", "", true},
    {"semaphore", "semaphore", "", false},
    {"barrier", "barrier", "", false},
    {"producer", "queue", "", false},
    {"notifiable", "notification", "", false},
    {"slow-owner", "sleep", "", true},
    {"locker", "lock", "slow-owner", false},
    {"joiner", "join", "slow-owner", false},
    {"patient-writer", "write_lock", "slow-reader-1,slow-reader-2,slow-reader-3", false},
    {"patient-reader", "read_lock", "patient-writer", false},
    {"getter", "future", "busy-1", false},
    {"busy-2", "future", "busy-1,busy-2", false},
    {"gated-1", "future", "", false},
};

static void check_waits(struct dump dump, json_t *waits) {
    for (size_t index = 0; index < COUNT_OF(expected_waits); index++) {
        const struct expected_wait *expected = &expected_waits[index];
        json_t *wait = require_record(waits, "thread", expected->thread);
        ck_assert_str_eq(text_of(wait, "kind"), expected->kind);
        ck_assert_str_eq(joined(wait, "holders"), expected->holders);
        ck_assert_msg(boolean_of(wait, "timed") == expected->timed, "%s", expected->thread);
        ck_assert_msg(!boolean_of(wait, "idle"), "%s", expected->thread);
    }
    const char *read = format("a read from %s", planted(dump, "peer"));
    ck_assert_str_eq(text_of(require_record(waits, "thread", "socket"), "on"), read);
    ck_assert_str_eq(text_of(require_record(waits, "thread", "channel"), "on"), read);
    assert_contains(text_of(require_record(waits, "thread", "acceptor"), "on"),
                    planted(dump, "listening"));
    assert_contains(text_of(require_record(waits, "thread", "file"), "on"), "of pipe");
    assert_contains(text_of(require_record(waits, "thread", "latch"), "on"), "count of 3");
}

START_TEST(each_thread_has_its_wait_and_those_who_can_end_it) {
    const struct dump dump = hung_dump(jdks[_i]);
    json_t *waits = ask(dump.core, "!waits");
    check_waits(dump, waits);
    ck_assert_str_eq(joined(require_record(waits, "thread", "enterer"), "holders"), "notifiable");
    ck_assert_int_eq(number_of(require_record(waits, "thread", "slow-owner"), "waiters"), 2);
    static const char *const idlers[] = {"resting-1", "consumer",          "acceptor",
                                         "Finalizer", "Reference Handler", "Signal Dispatcher"};
    for (size_t index = 0; index < COUNT_OF(idlers); index++) {
        ck_assert_msg(boolean_of(require_record(waits, "thread", idlers[index]), "idle"), "%s",
                      idlers[index]);
    }
    for (size_t index = 1; index < json_array_size(waits); index++) {
        ck_assert(boolean_of(json_array_get(waits, index - 1), "idle") <=
                  boolean_of(json_array_get(waits, index), "idle"));
    }
}
END_TEST

static void check_pool(json_t *pools, const char *name, int size, int busy, int backlog) {
    json_t *pool = require_record(pools, "name", name);
    ck_assert_str_eq(format("%s %lld %lld %lld %lld", name, number_of(pool, "size"),
                            number_of(pool, "limit"), number_of(pool, "busy"),
                            number_of(pool, "backlog")),
                     format("%s %d %d %d %d", name, size, size, busy, backlog));
}

START_TEST(pools_have_their_size_busy_threads_and_backlog) {
    json_t *pools = ask(hung_dump(jdks[_i]).core, "!pools");
    check_pool(pools, "resting-*", 2, 0, 0);
    check_pool(pools, "gated-*", 1, 1, 3);
    check_pool(pools, "starved-*", 2, 2, 52);
    check_pool(pools, "forkjoin-*", 2, 2, 52);
}
END_TEST

static const struct expected_hang {
    const char *kind;
    const char *threads;
    const char *behind;
    bool needs_monitors;
} expected_hangs[] = {
    {"cycle", "read-reader,read-writer", "", true},
    {"cycle", "join-child,join-parent", "", true},
    {"cycle", "timed-child,timed-parent", "", true},
    {"cycle", "upgrade", "upgrade-victim", false},
    {"cycle", "future-caller,future-1", "", false},
    {"abandoned", "abandoned-1,abandoned-2", "", false},
    {"abandoned", "forsaken", "", false},
    {"starvation", "starved-1,starved-2", "", false},
    {"starvation", "latched-1,latched-2", "", false},
    {"starvation", "stages-1,stages-2", "", false},
    {"starvation", "forkjoin-1,forkjoin-2", "", false},
};

static size_t check_hangs(json_t *hangs, bool has_monitors) {
    size_t count = 0;
    for (size_t index = 0; index < COUNT_OF(expected_hangs); index++) {
        const struct expected_hang *expected = &expected_hangs[index];
        if (has_monitors || !expected->needs_monitors) {
            json_t *hang = with_names(hangs, "threads", expected->threads);
            ck_assert_str_eq(text_of(hang, "kind"), expected->kind);
            ck_assert_str_eq(joined(hang, "behind"), expected->behind);
            ck_assert(boolean_of(hang, "can_end") == (strstr(expected->threads, "timed") != NULL));
            count++;
        }
    }
    return count;
}

START_TEST(every_planted_hang_is_found_and_no_slow_thread_accused) {
    json_t *hangs = ask(hung_dump(jdks[_i]).core, "!deadlock");
    const bool has_carriers = atoi(jdks[_i]) >= 21;
    if (has_carriers) {
        json_t *pinned = with_names(hangs, "threads", "pinned-0,pinned-1,pinned-2");
        ck_assert_str_eq(text_of(pinned, "kind"), "pinned");
    }
    ck_assert_uint_eq(json_array_size(hangs), check_hangs(hangs, true) + has_carriers);
}
END_TEST

START_TEST(a_heap_dump_has_all_but_the_monitors) {
    const struct dump dump = hung_dump("8");
    const struct outcome outcome =
        INQUEST(format("%s/heap.hprof", dump.folder), "--json", "-c", "!waits", "-c", "!deadlock");
    assert_status(outcome, 3);
    assert_contains(outcome.output, "has no monitors");
    json_t *waits = records_of_type(outcome.records, "wait");
    check_waits(dump, waits);
    ck_assert(json_is_null(json_object_get(require_record(waits, "thread", "enterer"), "holders")));
    json_t *hangs = records_of_type(outcome.records, "deadlock");
    ck_assert_uint_eq(json_array_size(hangs), check_hangs(hangs, false));
}
END_TEST

START_TEST(finding_no_deadlock_comes_with_what_could_not_be_judged) {
    const char *core = make_dump("hangs", "17", "-- slow").core;
    ck_assert_uint_eq(json_array_size(ask(core, "!deadlock")), 0);
    const struct outcome outcome = INQUEST(core, "-c", "!deadlock");
    assert_contains(outcome.output, "No deadlock was found");
    assert_contains(outcome.errors, "2 socket, 1 file, 1 future, 1 latch, 1 semaphore, 1 barrier");
}
END_TEST

START_TEST(a_vm_on_its_way_to_a_safepoint_names_the_operation_and_the_late_thread) {
    const struct dump dump =
        make_dump("hangs", "21",
                  "-XX:+UseSerialGC -Xbatch -XX:-TieredCompilation -XX:+SafepointTimeout "
                  "-XX:SafepointTimeoutDelay=1500 -XX:+UnlockDiagnosticVMOptions "
                  "-XX:+AbortVMOnSafepointTimeout -- safepoint");
    assert_contains(dump_text(dump, "output.txt"), "# \"hog\"");
    json_t *safepoint = only_record(ask(dump.core, "!deadlock"));
    assert_contains(dump_text(dump, "hs_err.log"),
                    format("VM operation: %s", text_of(safepoint, "operation")));
    ck_assert_str_eq(joined(safepoint, "threads"), "hog");
    json_t *finding = require_record(ask(dump.core, "!diagnose --quick"), "cause", "safepoint");
    assert_contains(text_of(finding, "summary"), "It asked ");
    assert_contains(joined(finding, "evidence"), "\"hog\"");
    json_t *wait = only_record(ask(dump.core, "!waits main"));
    ck_assert_str_eq(text_of(wait, "kind"), "safepoint");
    ck_assert_str_eq(joined(wait, "holders"), "hog");
}
END_TEST

START_TEST(threads_take_globs_and_pipes) {
    const char *core = hung_dump("21").core;
    ck_assert_str_eq(each_joined(ask(core, "!threads *-reader-*"), "name"),
                     "slow-reader-1,slow-reader-2,slow-reader-3");
    ck_assert_uint_eq(json_array_size(ask(core, "!threads pinned-*")), 3);
    ck_assert_str_eq(each_joined(ask(core, "!waits | !where kind == latch | !sort id | !stack | "
                                           "!where frame == 0"),
                                 "thread"),
                     "latch,latch-timed,latched-1,latched-2");
    ck_assert_str_eq(each_joined(ask(core, "!deadlock | !where kind == pinned | !threads"), "name"),
                     "pinned-0,pinned-1,pinned-2");
    json_t *owner = only_record(ask(core, "!threads slow-owner"));
    json_t *piped = ask(core, "!objects java.lang.Thread | !where address == %s | !threads",
                        text_of(owner, "object"));
    ck_assert(json_equal(only_record(piped), owner));
    assert_status(INQUEST(core, "-c", "!objects java.lang.String | !stack"), 1);
}
END_TEST

START_TEST(grouped_stacks_take_a_depth) {
    const char *core = hung_dump("8").core;
    ck_assert_uint_eq(
        json_array_size(ask(core, "!threads *-reader* | !where state == TIMED_WAITING "
                                  "| !threads --group")),
        3);
    json_t *group = only_record(
        ask(core, "!threads *-reader* | !where state == TIMED_WAITING | !threads --depth 2"));
    ck_assert_int_eq(number_of(group, "count"), 5);
    ck_assert_str_eq(each_joined(json_object_get(group, "frames"), "method"),
                     "java.lang.Thread.sleep,Threads.sleepLong");
}
END_TEST

/* Each as "locked 0xADDRESS", in their order. */
static const char *jcmd_lock_lines(struct dump dump, const char *thread) {
    const char *start = strstr(dump_text(dump, "threads.txt"), format("\n\"%s\"", thread));
    const char *end = strstr(start, "\n\n");
    const char *lines = "";
    for (const char *line = strstr(start, "\t- "); line != NULL && line < end;
         line = strstr(line + 1, "\t- ")) {
        int length = (int)strcspn(line + 3, "<");
        const uint64_t object = strtoull(line + 3 + length + 1, NULL, 16);
        while (line[3 + length - 1] == ' ') {
            length--;
        }
        lines = format("%s%.*s %#" PRIx64 "; ", lines, length, line + 3, object);
    }
    return lines;
}

static const char *our_lock_lines(json_t *frames) {
    const char *lines = "";
    for (size_t frame = 0; frame < json_array_size(frames); frame++) {
        size_t index = 0;
        json_t *lock = NULL;
        json_array_foreach(json_object_get(json_array_get(frames, frame), "locks"), index, lock) {
            lines = format("%s%s %s; ", lines, text_of(lock, "how"), text_of(lock, "address"));
        }
    }
    return lines;
}

START_TEST(stacks_have_the_lock_lines_of_a_thread_dump) {
    static const char *const threads[] = {"notifiable",  "enterer",     "locker",   "latch",
                                          "read-reader", "read-writer", "consumer", "stages-1"};
    const struct dump dump = hung_dump(jdks[_i]);
    json_t *frames = ask(dump.core, "!stack all --java");
    for (size_t index = 0; index < COUNT_OF(threads); index++) {
        const char *expected = jcmd_lock_lines(dump, threads[index]);
        ck_assert_str_ne(expected, "");
        ck_assert_str_eq(our_lock_lines(records_with(frames, "thread", threads[index])), expected);
    }
    assert_contains(INQUEST(dump.core, "-c", "!stack enterer").output,
                    "- waiting to lock SlowWaits$Outer");
}
END_TEST

START_TEST(a_path_can_start_at_a_local_and_frames_have_one_numbering) {
    const char *core = hung_dump("21").core;
    json_t *local = require_record(ask(core, "!locals notifiable"), "name", "inner");
    const long long frame = number_of(local, "frame");
    const char *const paths[] = {"notifiable:inner", format("notifiable:%lld:inner", frame)};
    for (size_t index = 0; index < COUNT_OF(paths); index++) {
        assert_contains(INQUEST(core, "-c", format("!print %s", paths[index])).output,
                        text_of(local, "address"));
    }
    assert_contains(INQUEST(core, "-c", "!whatis notifiable:inner").output, "SlowWaits$Inner");
    ck_assert_str_eq(INQUEST(core, "-c", "!print producer:full.count").output, "1\n");
    assert_contains(INQUEST(core, "-c", "!print :arguments[0]").output, "\"hung\"");
    assert_contains(INQUEST(core, "-c", "!print notifiable:iner").errors, "did you mean inner?");
    assert_contains(INQUEST(core, "-c", "!print notifiable:0:inner").errors, "has no variable");
    assert_contains(INQUEST(core, "-c", "!print slow-*:this").errors, "is 4 threads");

    json_t *holder = require_record(ask(core, "!locals main"), "name", "arguments");
    assert_contains(
        INQUEST(core, "-c", "!rootpath :arguments[0]").output,
        format("frame #%lld: local arguments in Main.main", number_of(holder, "frame")));
}
END_TEST

START_TEST(openj9_has_the_same_waits_pools_and_hangs) {
    const struct dump dump = make_dump("hangs", "openj9", "-- hung");
    json_t *waits = ask(dump.core, "!waits");
    check_waits(dump, waits);
    ck_assert_str_eq(joined(require_record(waits, "thread", "enterer"), "holders"), "notifiable");
    check_pool(ask(dump.core, "!pools"), "starved-*", 2, 2, 52);
    json_t *hangs = ask(dump.core, "!deadlock");
    with_names(hangs, "threads", "pinned-0,pinned-1,pinned-2");
    ck_assert_uint_eq(json_array_size(hangs), check_hangs(hangs, true) + 1);
}
END_TEST

SUITE(system_core_waits) {
    tcase_add_test(tests, openj9_has_the_same_waits_pools_and_hangs);
}

SUITE(waits) {
    ADD_FOR_EACH(tests, stacks_have_the_lock_lines_of_a_thread_dump, jdks);
    tcase_add_test(tests, a_path_can_start_at_a_local_and_frames_have_one_numbering);
    ADD_FOR_EACH(tests, each_thread_has_its_wait_and_those_who_can_end_it, jdks);
    ADD_FOR_EACH(tests, pools_have_their_size_busy_threads_and_backlog, jdks);
    ADD_FOR_EACH(tests, every_planted_hang_is_found_and_no_slow_thread_accused, jdks);
    tcase_add_test(tests, a_heap_dump_has_all_but_the_monitors);
    tcase_add_test(tests, finding_no_deadlock_comes_with_what_could_not_be_judged);
    tcase_add_test(tests, a_vm_on_its_way_to_a_safepoint_names_the_operation_and_the_late_thread);
    tcase_add_test(tests, threads_take_globs_and_pipes);
    tcase_add_test(tests, grouped_stacks_take_a_depth);
}
