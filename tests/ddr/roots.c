/* Roots, against what fixtures/roots planted and against the JVM's own full collection. */
#include <stdlib.h>
#include <string.h>

#include "tests/support/patched_core.h"
#include "tests/support/truth.h"

static json_t *live_histogram(struct dump dump, const char *engine) {
    const struct outcome outcome =
        INQUEST(dump.core, "--json", "--no-cache", "--engine", engine, "-c", "!histo --live");
    assert_status(outcome, 0);
    return records_of_type(outcome.records, "class");
}

START_TEST(exactly_the_planted_objects_are_live) {
    const struct configuration configuration = main_configurations[_i];
    const struct dump dump = make_dump("roots", configuration.jdk, configuration.flags);
    json_t *live = live_histogram(dump, "cpu");
    assert_planted_counts(dump, live);
    ck_assert(json_equal(live, live_histogram(dump, "twin")));

    /* The garbage is still there to be left out. */
    json_t *all = ask(dump.core, "!histo");
    ck_assert_int_eq(count_in(all, "Main$Garbage"), 100);
    ck_assert_int_eq(count_in(all, "Main$Weakly"), 1);
    ck_assert_int_eq(count_in(all, "Main$InDroppedPlugin"), 1);
}
END_TEST

static void assert_root(json_t *roots, const char *class_name, const char *kind, const char *thread,
                        const char *detail) {
    json_t *root = require_record(roots, "class", class_name);
    ck_assert_str_eq(text_of(root, "kind"), kind);
    ck_assert(!boolean_of(root, "conservative") || strcmp(kind, "code") == 0);
    assert_contains(text_of(root, "detail"), detail);
    if (thread != NULL) {
        ck_assert_str_eq(text_of(root, "thread"), thread);
    }
}

START_TEST(each_root_is_named_for_what_holds_it) {
    const struct dump dump = make_dump("roots", broad_jdk(_i), "-XX:+UseG1GC");
    json_t *roots = ask(dump.core, "!roots");
    assert_root(roots, "Main$InLocal", "frame", "interpreted", "local in Main.holdInFrame");
    assert_root(roots, "Main$InOperand", "frame", "interpreted", "operand in Main.holdInFrame");
    assert_root(roots, "Main$InCompiledFrame", "frame", "compiled", "Main.holdInCompiledFrame");
    assert_root(roots, "Main$InJniLocal", "jni_local", "locals", "JNI");
    assert_root(roots, "Main$InJniCaller", "jni_local", "caller", "JNI");
    assert_root(roots, "Main$InJniGlobal", "jni_global", NULL, "JNI");
    assert_root(roots, "Main$InPendingException", "thread", "exception", "pending exception");
    if (planted_number(dump, "live.Main$InCompiledCode") == 1) {
        assert_root(roots, "Main$InCompiledCode", "code", "constant", "Main.holdInCompiledCode");
    }
    if (atoi(broad_jdk(_i)) >= 21) {
        assert_root(roots, "Main$InMountedThread", "frame", "mounted", "operand");
    }
    ck_assert_str_eq(text_of(require_record(roots, "detail", "Main"), "kind"), "class");
    ck_assert_ptr_null(find_record(roots, "detail", "Plugin"));
    require_record(ask(dump.core, "!roots monitor"), "class", "Main$InMonitor");
    assert_planted_counts(dump, live_histogram(dump, "cpu"));
}
END_TEST

/* Each keeps what it holds for itself in another way. */
static const char *const generations[] = {"8", "11", "25", newest_jdk};

/* A kind of root that we miss shows as objects that the collection kept and we do not reach. A
 * few die afterwards, as references are enqueued. */
START_TEST(what_a_full_collection_kept_is_reachable) {
    const struct dump dump =
        make_dump("roots", generations[_i],
                  "-XX:+UseSerialGC -XX:MarkSweepDeadRatio=0 --jcmd GC.class_histogram -- collect");
    const char *total = strstr(dump_text(dump, "jcmd.txt"), "\nTotal");
    ck_assert_ptr_nonnull(total);
    const long long kept = atoll(total + strlen("\nTotal"));
    const long long reached = number_of(only_record(ask(dump.core, "!reach")), "objects");
    ck_assert_msg(llabs(reached - kept) <= 10, "%lld are reached, and %lld were kept", reached,
                  kept);
}
END_TEST

START_TEST(roots_that_cannot_be_read_make_the_answer_partial) {
    const char *core = copy_core(make_dump("roots", "17", "-XX:+UseG1GC").core);
    json_t *global = json_array_get(ask(core, "!roots jni_global"), 0);
    /* The first handle begins a block of 64, which is followed by a bitmap and by its owner. */
    patch_word(core, address_of(global, "location") + 8 * 65, 0);
    const struct outcome outcome = INQUEST(core, "--no-cache", "-c", "!histo --live");
    assert_status(outcome, 3);
    assert_contains(outcome.errors, "roots are missing (JNI global references)");
    assert_contains(outcome.output, "Main$InJniLocal");
}
END_TEST

START_TEST(an_unknown_kind_is_refused) {
    const struct dump dump = make_dump("roots", "17", "-XX:+UseG1GC");
    const struct outcome outcome = INQUEST(dump.core, "-c", "!roots statics");
    assert_status(outcome, 1);
    assert_contains(outcome.errors, "jni_global");
    json_t *kinds = ask(dump.core, "!roots --summary");
    ck_assert_int_ge(number_of(require_record(kinds, "kind", "jni_global"), "count"), 150);
}
END_TEST

SUITE(roots) {
    ADD_FOR_EACH(tests, exactly_the_planted_objects_are_live, main_configurations);
    ADD_FOR_EACH_JDK(tests, each_root_is_named_for_what_holds_it);
    ADD_FOR_EACH(tests, what_a_full_collection_kept_is_reachable, generations);
    tcase_add_test(tests, roots_that_cannot_be_read_make_the_answer_partial);
    tcase_add_test(tests, an_unknown_kind_is_refused);
}
