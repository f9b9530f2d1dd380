/* The leaks of fixtures/leaks are named, from a core and from the HPROF of the same JVM. */
#include <string.h>

#include "tests/support/dumps.h"

static const struct leak {
    const char *argument;
    const char *jdk;
    const char *holder;
    const char *accumulates;
    long long items; /* 0 where the JVM's own objects are among them */
    const char *in_path;
    const char *in_summary;
} leaks[] = {
    {"cache", "21", "java.util.HashMap", "Main$Quote", 20000, "static Main$QuoteCache.entries",
     "held by static Main$QuoteCache.entries"},
    {"loaders", "17", "java.lang.ThreadLocal$ThreadLocalMap", "Main$Plugin", 50,
     "(Main$PluginLoader)", "pins 50 class loaders"},
    {"pool", "25", "java.lang.Thread", "java.lang.Thread", 0, "-> threadLocals",
     "goes through a ThreadLocal"},
    {"queue", "21", "java.util.concurrent.LinkedBlockingQueue", "Main$Event", 30000, "Main.produce",
     "thread \"producer\""},
    {"owners", "11", "Main$Session", "Main$Session", 5000, "static Main$Listeners.all",
     "5,000 instances of Main$Session"},
    {"busy-cache", "17", "[Ljava.util.HashMap$Node;", "Main$Quote", 20000,
     "static Main$QuoteCache.entries", "Main$QuoteCache.entries; and by thread \"main\""},
    {"busy-tree", "17", "java.util.TreeMap$Entry", "Main$Quote", 20000,
     "static Main$QuoteCache.sorted", "belongs to a java.util.TreeMap"},
    {"shared-cache", "11", "java.util.HashMap", "Main$Quote", 20000,
     "static Main$QuoteCache.entries", "entries; and by static Main.sink. Clearing both"},
    /* Each quote is 16 bytes, and its array 520. */
    {"soft-cache", "17", "java.util.HashMap", "java.lang.ref.SoftReference", 20000,
     "static Main$QuoteCache.spare", "But 10.2 MiB of it is held only by soft references"},
};

static struct dump leak_dump(const struct leak *leak) {
    return make_dump("leaks", leak->jdk, format("-XX:+UseG1GC --hprof -- %s", leak->argument));
}

START_TEST(the_first_suspect_is_the_leak) {
    const struct leak *leak = &leaks[_i];
    const struct dump dump = leak_dump(leak);
    const char *const paths[] = {dump.core, format("%s/heap.hprof", dump.folder)};
    for (size_t index = 0; index < COUNT_OF(paths); index++) {
        json_t *suspect = json_array_get(ask(paths[index], "!leaks"), 0);
        ck_assert_ptr_nonnull(suspect);
        ck_assert_str_eq(text_of(suspect, "class"), leak->holder);
        ck_assert_str_eq(text_of(suspect, "accumulates"), leak->accumulates);
        ck_assert(leak->items == 0 || number_of(suspect, "items") == leak->items);
        ck_assert_int_gt(number_of(suspect, "retained"), 10000000);
        assert_contains(text_of(suspect, "path"), leak->in_path);
        assert_contains(text_of(suspect, "summary"), leak->in_summary);
    }
}
END_TEST

START_TEST(many_owners_retain_what_was_planted) {
    const char *core = leak_dump(&leaks[4]).core;
    const long long planted = 5000 * (16 + 16 + 2 * 1000);
    ck_assert_int_eq(number_of(json_array_get(ask(core, "!leaks"), 0), "retained"), planted);
    const struct outcome outcome = INQUEST(core, "-c", "!leaks");
    assert_contains(outcome.output, "1. 5,000 instances of Main$Session together retain 9.7 MiB");
    assert_contains(outcome.output, "9.6 MiB in 5,000 char[]");
}
END_TEST

START_TEST(each_pinned_loader_is_listed_with_its_reason) {
    const char *core = leak_dump(&leaks[1]).core;
    json_t *loaders = ask(core, "!loaders | !where class == Main$PluginLoader");
    ck_assert_uint_eq(json_array_size(loaders), 50);
    for (size_t index = 0; index < json_array_size(loaders); index++) {
        json_t *loader = json_array_get(loaders, index);
        ck_assert_int_eq(number_of(loader, "classes"), 1);
        ck_assert_int_eq(number_of(loader, "instances"), 1);
        ck_assert_int_gt(number_of(loader, "retained"), 200016);
        ck_assert_int_lt(number_of(loader, "retained"), 205000);
        ck_assert(boolean_of(loader, "alive"));
        assert_contains(text_of(loader, "path"), "thread \"pool-1-thread-1\"");
        assert_contains(text_of(loader, "path"), "-> threadLocals");
    }
    json_t *boot =
        require_record(ask(core, "!classloaderssummary"), "description", "the boot loader");
    ck_assert_int_gt(number_of(boot, "classes"), 300);
}
END_TEST

static const char *holder_name(json_t *record, size_t index) {
    return text_of(json_array_get(json_object_get(record, "holders"), index), "holder");
}

static void assert_both_holders(json_t *record) {
    ck_assert_uint_eq(json_array_size(json_object_get(record, "holders")), 2);
    const char *both = format("%s; %s", holder_name(record, 0), holder_name(record, 1));
    assert_contains(both, "static java.lang.ApplicationShutdownHooks.hooks");
    assert_contains(both, "the ThreadLocal values of class Main$Plugin, as in thread \"pool-1-");
}

static const char *const files[] = {"core", "heap.hprof"};

static const char *hooks_dump(const char *file) {
    return format("%s/%s", make_dump("leaks", "17", "-XX:+UseG1GC --hprof -- hooks").folder, file);
}

START_TEST(both_holders_are_named) {
    const char *path = hooks_dump(files[_i]);
    json_t *suspect = require_record(ask(path, "!leaks"), "class", "Main$Plugin");
    assert_both_holders(suspect);
    ck_assert_int_eq(number_of(suspect, "freed"), 50);
    assert_contains(text_of(suspect, "summary"), "Clearing both would free them.");
    json_t *loaders = ask(path, "!loaders | !where class == Main$PluginLoader");
    ck_assert_uint_eq(json_array_size(loaders), 50);
    for (size_t index = 0; index < json_array_size(loaders); index++) {
        assert_both_holders(json_array_get(loaders, index));
        ck_assert(boolean_of(json_array_get(loaders, index), "holders_complete"));
    }
}
END_TEST

START_TEST(excluding_one_holder_shows_the_other) {
    const char *core = hooks_dump("core");
    const char *line = "!objects Main$PluginLoader | !head 1 | !rootpath";
    const char *hooks = "--exclude java.lang.ApplicationShutdownHooks.hooks";
    require_record(ask(core, "%s %s", line, hooks), "via", "threadLocals");
    static const char *const thread_locals[] = {"java.lang.Thread.threadLocals",
                                                "java.lang.ThreadLocal$ThreadLocalMap"};
    for (size_t index = 0; index < COUNT_OF(thread_locals); index++) {
        const char *without = format("%s --exclude %s", line, thread_locals[index]);
        require_record(ask(core, "%s", without), "via",
                       "static java.lang.ApplicationShutdownHooks.hooks");
        const struct outcome neither = INQUEST(core, "-c", format("%s %s", without, hooks));
        ck_assert_str_eq(neither.output, "");
        assert_contains(neither.errors, "unreachable once the exclusions are cut");
    }
    const struct outcome mistyped =
        INQUEST(core, "-c", format("%s --exclude java.lang.Thread.locals", line));
    assert_status(mistyped, 1);
}
END_TEST

START_TEST(each_list_of_the_owners_is_a_holder) {
    json_t *suspect = json_array_get(ask(leak_dump(&leaks[4]).core, "!leaks"), 0);
    ck_assert_str_eq(holder_name(suspect, 0), "static Main$Listeners.all");
    ck_assert_str_eq(holder_name(suspect, 1), "static Main$Expiry.oldestFirst");
    ck_assert_int_eq(number_of(suspect, "freed"), 5000);
}
END_TEST

static const char *shortcuts_core(void) {
    return make_dump("leaks", "17",
                     "-XX:+UseG1GC -Xcomp -XX:TieredStopAtLevel=1 "
                     "-XX:CompileCommand=quiet -XX:CompileCommand=compileonly,Main::dieWithLedger "
                     "-- shortcuts")
        .core;
}

static const struct {
    const char *objects;
    const char *shortcut;
    const char *holder;
} shortcuts[] = {
    {"!objects Main$Workspace", "referent (final)", "threadLocals"},
    {"!objects Main$Event", "referent (soft)", "static Main.longWay"},
    {"!objects Main$Ledger", "compiled code", "static Main$Books.ledger"},
};

START_TEST(a_shortcut_is_the_last_resort) {
    const char *core = shortcuts_core();
    const char *objects = shortcuts[_i].objects;
    assert_contains(INQUEST(core, "-c", format("%s | !referrers", objects)).output,
                    shortcuts[_i].shortcut);
    static const char *const commands[] = {"!rootpath", "!isobjectalive"};
    for (size_t index = 0; index < COUNT_OF(commands); index++) {
        const char *path = INQUEST(core, "-c", format("%s | %s", objects, commands[index])).output;
        assert_contains(path, shortcuts[_i].holder);
        assert_lacks(path, shortcuts[_i].shortcut);
    }
}
END_TEST

START_TEST(finalizers_are_blamed_only_for_what_is_queued) {
    json_t *suspects = ask(shortcuts_core(), "!leaks");
    json_t *in_use = require_record(suspects, "class", "[B");
    ck_assert_str_eq(holder_name(in_use, 0),
                     "the ThreadLocal values of class Main$Workspace, as in thread \"main\"");
    assert_lacks(text_of(in_use, "summary"), "finaliz");
    ck_assert_str_eq(holder_name(require_record(suspects, "class", "[J"), 0),
                     "static Main$Books.ledger");
    json_t *queued = require_record(suspects, "class", "java.lang.ref.Finalizer");
    assert_contains(text_of(queued, "summary"), "it may not be keeping up");
    require_record(ask(shortcuts_core(), "!dominators | !where class == Main$Ledger"), "via",
                   "static Main$Books.ledger");
}
END_TEST

START_TEST(a_small_healthy_heap_has_no_suspect) {
    const struct outcome outcome =
        INQUEST(make_dump("leaks", "21", "-XX:+UseG1GC -- healthy").core, "-c", "!leaks");
    assert_status(outcome, 0);
    ck_assert_str_eq(outcome.output, "");
    assert_contains(outcome.errors, "no suspect");
}
END_TEST

SUITE(leaks) {
    ADD_FOR_EACH(tests, both_holders_are_named, files);
    ADD_FOR_EACH(tests, a_shortcut_is_the_last_resort, shortcuts);
    tcase_add_test(tests, excluding_one_holder_shows_the_other);
    tcase_add_test(tests, each_list_of_the_owners_is_a_holder);
    tcase_add_test(tests, finalizers_are_blamed_only_for_what_is_queued);
    tcase_add_test(tests, a_small_healthy_heap_has_no_suspect);
    ADD_FOR_EACH(tests, the_first_suspect_is_the_leak, leaks);
    tcase_add_test(tests, many_owners_retain_what_was_planted);
    tcase_add_test(tests, each_pinned_loader_is_listed_with_its_reason);
}
