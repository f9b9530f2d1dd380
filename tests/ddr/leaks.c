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
     "static Main$QuoteCache.entries", "Main$QuoteCache.entries. It is in use by thread \"main\""},
    {"busy-tree", "17", "java.util.TreeMap$Entry", "Main$Quote", 20000,
     "static Main$QuoteCache.sorted", "belongs to a java.util.TreeMap"},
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

SUITE(leaks) {
    ADD_FOR_EACH(tests, the_first_suspect_is_the_leak, leaks);
    tcase_add_test(tests, many_owners_retain_what_was_planted);
    tcase_add_test(tests, each_pinned_loader_is_listed_with_its_reason);
}
