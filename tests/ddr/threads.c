/* Threads, locks and deadlocks, against jcmd Thread.print and what fixtures/locks planted. */
#include <stdlib.h>
#include <string.h>

#include "tests/support/dumps.h"
#include "tests/support/names.h"
#include "tests/support/patched_core.h"

enum {
    IDLE_THREADS = 20,
    PARKED_VIRTUAL_THREADS = 300
};

/* Between them: biased locks, stack locks, lock stacks, and monitors that only a table finds. */
static const struct configuration locking_modes[] = {
    {"8", "-XX:BiasedLockingStartupDelay=0"},
    {"11", "-XX:+UseG1GC"},
    {"17", "-XX:+UseG1GC"},
    {"21", "-XX:+UseG1GC"},
    {"21", "-XX:+UnlockExperimentalVMOptions -XX:LockingMode=2 -XX:+UseZGC"},
    {"25", "-XX:+UseG1GC"},
    {"25", "-XX:+UseCompactObjectHeaders -XX:+UseZGC"},
    {newest_jdk, "-XX:+UseG1GC"},
};

static struct dump locks_dump(struct configuration configuration) {
    return make_dump(
        "locks", configuration.jdk,
        format("%s --threads -- %d %d", configuration.flags, IDLE_THREADS, PARKED_VIRTUAL_THREADS));
}

static bool has_virtual_threads(struct configuration configuration) {
    return atoi(configuration.jdk) >= 21;
}

/* `line` is the first of a thread in a thread dump. Returns whether the thread was compared. */
static bool compare_with_jcmd(json_t *threads, const char *line) {
    const char *name = format("%.*s", (int)strcspn(line + 1, "\""), line + 1);
    const char *header = format("%.*s", (int)strcspn(line, "\n"), line);
    const char *id = strstr(header, " nid=");
    /* Compiler threads come and go, the crash ends the attach listener, and the encoding of a name
     * depends on the locale. */
    if (id == NULL || strcmp(name, "Attach Listener") == 0 || strstr(name, "Compiler") != NULL ||
        strstr(name, "with spaces") != NULL) {
        return false;
    }
    json_t *thread = require_record(threads, "name", name);
    ck_assert_int_eq(number_of(thread, "tid"), strtoll(id + strlen(" nid="), NULL, 0));
    ck_assert_uint_eq(address_of(thread, "address"),
                      strtoull(strstr(header, " tid=") + 5, NULL, 0));
    static const char label[] = "\n   java.lang.Thread.State: ";
    const char *state = line + strlen(header);
    if (strncmp(state, label, strlen(label)) == 0) {
        state += strlen(label);
        ck_assert_str_eq(text_of(thread, "state"),
                         format("%.*s", (int)strcspn(state, " \n"), state));
        ck_assert(boolean_of(thread, "daemon") == (strstr(header, " daemon ") != NULL));
    }
    return true;
}

START_TEST(threads_are_those_of_jcmd) {
    const struct dump dump = locks_dump(locking_modes[_i]);
    json_t *threads = ask(dump.core, "!threads");
    int compared = 0;
    for (const char *line = strstr(dump_text(dump, "threads.txt"), "\n\""); line != NULL;
         line = strstr(line + 1, "\n\"")) {
        compared += compare_with_jcmd(threads, line + 1) ? 1 : 0;
    }
    ck_assert_int_gt(compared, 45);
    ck_assert(!boolean_of(require_record(threads, "name", "näme with spaces 線"), "virtual"));
    ck_assert_ptr_null(find_record(threads, "name", "deserter"));
}
END_TEST

static void assert_lock(json_t *lock, const char *owner, const char *blocked, const char *waiting) {
    const char *found = json_string_value(json_object_get(lock, "owner"));
    ck_assert_pstr_eq(found, owner);
    ck_assert_str_eq(joined(lock, "blocked"), blocked);
    ck_assert_str_eq(joined(lock, "waiting"), waiting);
}

START_TEST(locks_have_their_owners_and_waiters) {
    json_t *locks = ask(locks_dump(locking_modes[_i]).core, "!monitors");
    assert_lock(require_record(locks, "class", "Main$Uncontended"), "uncontended", "", "");
    assert_lock(require_record(locks, "class", "Main$Compiled"), "compiled", "", "");
    assert_lock(require_record(locks, "literal", "Main.class"), "static", "", "");
    assert_lock(require_record(locks, "class", "Main$Contended"), "holder",
                "contender-0,contender-1", "");
    assert_lock(require_record(locks, "class", "Main$Awaited"), NULL, "", "waiter");
    assert_lock(require_record(locks, "class", "Main$Notified"), "notifier", "notified", "");
    assert_lock(require_record(locks, "class", "java.util.concurrent.locks.ReentrantLock$FairSync"),
                "quiet", "", "");
    assert_lock(with_names(locks, "waiting", "awaiter"), NULL, "", "awaiter");
    json_t *abandoned = require_record(locks, "owner", "deserter");
    assert_lock(abandoned, "deserter", "deserted", "");
    ck_assert_str_eq(text_of(abandoned, "owner_state"), "TERMINATED");
    if (has_virtual_threads(locking_modes[_i])) {
        assert_lock(require_record(locks, "class", "Main$OfVirtual"), "virtual-holder", "", "");
        assert_lock(require_record(locks, "class", "Main$AwaitedByVirtual"), NULL, "",
                    "virtual-waiter");
    }
}
END_TEST

START_TEST(every_planted_cycle_is_found_and_no_other) {
    const bool virtual_too = has_virtual_threads(locking_modes[_i]);
    json_t *cycles = ask(locks_dump(locking_modes[_i]).core, "!deadlock");
    ck_assert_str_eq(joined(with_names(cycles, "threads", "monitors-0,monitors-1"), "behind"),
                     "behind");
    ck_assert_str_eq(joined(with_names(cycles, "threads", "locks-0,locks-1,locks-2"), "behind"),
                     "");
    with_names(cycles, "threads", "mixed-0,mixed-1");
    json_t *steps = json_object_get(with_names(cycles, "threads", "classes-0,classes-1"), "steps");
    ck_assert_str_eq(text_of(json_array_get(steps, 0), "literal"), "Main$Egg.class");
    with_names(cycles, "threads", "nested-0,nested-1");
    if (virtual_too) {
        with_names(cycles, "threads", "virtual-locks-0,virtual-locks-1");
        with_names(cycles, "threads", "virtual-monitors-0,virtual-monitors-1");
    }
    ck_assert_str_eq(text_of(with_names(cycles, "threads", "deserted"), "kind"), "abandoned");
    ck_assert_uint_eq(json_array_size(cycles), virtual_too ? 8 : 6);
}
END_TEST

START_TEST(threads_with_one_stack_are_one_group) {
    const bool virtual_too = has_virtual_threads(locking_modes[_i]);
    json_t *groups = ask(locks_dump(locking_modes[_i]).core, "!threads --group");
    if (virtual_too) {
        ck_assert_int_eq(number_of(json_array_get(groups, 0), "count"), PARKED_VIRTUAL_THREADS);
    }
    json_t *idle = json_array_get(groups, virtual_too ? 1 : 0);
    ck_assert_int_eq(number_of(idle, "count"), IDLE_THREADS);
    assert_contains(joined(idle, "threads"), "idle-0,idle-1,");
    require_record(json_object_get(idle, "frames"), "method", "Main.idle");
    with_names(groups, "threads", "waiter");
}
END_TEST

START_TEST(virtual_threads_are_listed_mounted_or_not) {
    const struct configuration configuration = {_i == 0 ? "21" : "25", "-XX:+UseG1GC"};
    json_t *threads = ask(locks_dump(configuration).core, "!vthreads");
    ck_assert_uint_eq(json_array_size(threads), PARKED_VIRTUAL_THREADS + 7);
    ck_assert_ptr_null(find_record(threads, "name", "virtual-ended"));
    assert_contains(text_of(json_array_get(threads, 0), "name"), "VirtualThread[#");
    ck_assert_str_eq(text_of(require_record(threads, "name", "virtual-sleeper"), "state"),
                     "TIMED_WAITING");
    ck_assert_str_eq(text_of(require_record(threads, "name", "virtual-waiter"), "state"),
                     "WAITING");
    json_t *blocked = require_record(threads, "name", "virtual-monitors-0");
    ck_assert(boolean_of(blocked, "virtual"));
    ck_assert_str_eq(text_of(blocked, "state"), "BLOCKED");
    /* A monitor pins a virtual thread to its carrier in the one, and not in the other. */
    ck_assert(json_is_string(json_object_get(blocked, "carrier")) == (_i == 0));
}
END_TEST

START_TEST(a_thread_is_found_by_name_id_or_address) {
    const char *core = locks_dump(locking_modes[3]).core;
    json_t *holder = only_record(ask(core, "!threads holder"));
    const char *const words[] = {format("%lld", number_of(holder, "tid")),
                                 format("0x%llx", number_of(holder, "tid")),
                                 format("#%lld", number_of(holder, "id")),
                                 text_of(holder, "address"), text_of(holder, "object")};
    for (size_t index = 0; index < COUNT_OF(words); index++) {
        ck_assert(json_equal(holder, only_record(ask(core, "info thread %s", words[index]))));
    }
    only_record(ask(core, "!threads \"näme with spaces 線\""));
    only_record(ask(core, "!threads virtual-sleeper"));
    const struct outcome outcome = INQUEST(core, "-c", "!threads nobody");
    assert_status(outcome, 1);
    assert_contains(outcome.errors, "\"nobody\"");
}
END_TEST

START_TEST(a_list_of_threads_that_is_a_circle_ends) {
    const char *core = copy_core(locks_dump(locking_modes[1]).core);
    json_t *before = ask(core, "!threads");
    const uint64_t holder = address_of(require_record(before, "name", "holder"), "address");
    json_t *next = require_record(ask(core, "!JavaThread %#" PRIx64, holder), "name", "_next");
    patch_word(core, holder + (uint64_t)number_of(next, "offset"), holder);
    const struct outcome outcome = INQUEST(core, "--json", "-c", "!threads");
    assert_status(outcome, 3);
    assert_contains(outcome.output, "has no end");
    /* The older threads are now known only to the operating system. */
    json_t *after = records_of_type(outcome.records, "thread");
    ck_assert_uint_eq(json_array_size(after), json_array_size(before));
    require_record(after, "name", "waiter");
    ck_assert_ptr_null(find_record(after, "name", "main"));
}
END_TEST

START_TEST(the_text_tells_a_deadlock_or_that_there_is_none) {
    struct outcome outcome = INQUEST(locks_dump(locking_modes[2]).core, "-c", "deadlock");
    assert_status(outcome, 0);
    assert_contains(outcome.output, "Deadlock of 2 threads: \"mixed-0\", \"mixed-1\"");
    assert_contains(outcome.output, "\"mixed-1\" wants the monitor of Main$InCycle  !object 0x");
    assert_contains(outcome.output, "Stuck behind them: \"behind\"");
    const char *healthy = make_dump("roots", "17", "-XX:+UseG1GC").core;
    assert_contains(INQUEST(healthy, "-c", "!deadlock").output, "No deadlock");
    ck_assert_uint_eq(json_array_size(ask(healthy, "!deadlock")), 0);
}
END_TEST

SUITE(threads) {
    ADD_FOR_EACH(tests, threads_are_those_of_jcmd, locking_modes);
    ADD_FOR_EACH(tests, locks_have_their_owners_and_waiters, locking_modes);
    ADD_FOR_EACH(tests, every_planted_cycle_is_found_and_no_other, locking_modes);
    ADD_FOR_EACH(tests, threads_with_one_stack_are_one_group, locking_modes);
    tcase_add_loop_test(tests, virtual_threads_are_listed_mounted_or_not, 0, 2);
    tcase_add_test(tests, a_thread_is_found_by_name_id_or_address);
    tcase_add_test(tests, a_list_of_threads_that_is_a_circle_ends);
    tcase_add_test(tests, the_text_tells_a_deadlock_or_that_there_is_none);
}
