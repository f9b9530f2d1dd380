/* !diagnose alone has to name what was planted in Debian's Tomcat and Jetty, and to find nothing
 * in them when they are healthy. */
#include "tests/support/names.h"
#include "tests/support/server_dumps.h"

static const struct scene {
    const char *name;
    const char *kind;
    const char *cause;
    const char *culprit; /* in the summary */
    const char *truth;   /* the key of something else that it has to say, or null */
} scenes[] = {
    {"exhausted", "hang", "exhausted_pool", "shop.Accounts.pay", "peer"},
    {"upgrade", "hang", "deadlock", "GET /shop/prices/refresh", NULL},
    {"starvation", "hang", "starvation", "shop.Reports.compile", NULL},
    {"redeploy", "heap", "loader_leak", "ApplicationShutdownHooks.hooks", "stopped_loaders"},
    {"sessions", "heap", "sessions", "\"searchResults\"", "sessions"},
    {"native", "native_memory", "native_leak", "static shop.Exports.RECENT", "deflaters"},
};

static void assert_next_steps_run(const char *dump, json_t *finding) {
    json_t *next = json_object_get(finding, "next");
    ck_assert_uint_gt(json_array_size(next), 0);
    ck_assert_uint_gt(json_array_size(json_object_get(finding, "evidence")), 0);
    for (size_t index = 0; index < json_array_size(next); index++) {
        ck_assert_uint_gt(
            json_array_size(ask(dump, "%s", json_string_value(json_array_get(next, index)))), 0);
    }
}

START_TEST(the_planted_cause_is_the_only_finding) {
    const struct scene *scene = &scenes[_i];
    const struct dump dump = tomcat_dump(scene->name);
    json_t *finding = only_record(ask(dump.core, "!diagnose"));
    const char *summary = text_of(finding, "summary");
    ck_assert_str_eq(text_of(finding, "kind"), scene->kind);
    ck_assert_str_eq(text_of(finding, "cause"), scene->cause);
    assert_contains(summary, scene->culprit);
    if (scene->truth != NULL) {
        assert_contains(summary, format(" %s", planted(dump, scene->truth)));
    }
    assert_next_steps_run(dump.core, finding);
    ck_assert_uint_eq(json_array_size(ask(dump.core, "!diagnose --quick")),
                      strcmp(scene->kind, "hang") == 0);
}
END_TEST

START_TEST(a_crash_in_jni_code_comes_before_its_leak) {
    const char *core = make_dump("tomcat", "21", "-- malloc crash").core;
    json_t *findings = ask(core, "!diagnose");
    ck_assert_uint_eq(json_array_size(findings), 2);
    json_t *crash = json_array_get(findings, 0);
    ck_assert_str_eq(text_of(crash, "kind"), "crash");
    assert_contains(text_of(crash, "summary"), "libthumbnails.so (draw)");
    assert_contains(joined(crash, "evidence"), "GET /shop/thumbnail?image=missing.png");
    assert_next_steps_run(core, crash);
    assert_contains(text_of(json_array_get(findings, 1), "summary"), "native code has lost");
}
END_TEST

START_TEST(a_healthy_server_has_no_finding) {
    const char *core = tomcat_dump(_i == 0 ? "idle" : "busy").core;
    ck_assert_uint_eq(json_array_size(ask(core, "!diagnose")), 0);
    assert_contains(INQUEST(core, "-c", "!diagnose").output, "Nothing wrong was found.");
}
END_TEST

START_TEST(several_causes_are_ranked) {
    static const char *const causes[] = {"deadlock", "starvation", "exhausted_pool", "loader_leak"};
    json_t *findings = ask(hung_tomcat_dump().core, "!diagnose");
    ck_assert_uint_eq(json_array_size(findings), COUNT_OF(causes));
    for (size_t index = 0; index < COUNT_OF(causes); index++) {
        ck_assert_str_eq(text_of(json_array_get(findings, index), "cause"), causes[index]);
    }
}
END_TEST

/* Only the time tells this from a database that is being used. */
START_TEST(a_pool_behind_a_silent_database_has_lent_nothing_for_long) {
    const struct dump dump = hung_jetty_dump();
    const char *summary =
        text_of(require_record(ask(dump.core, "!diagnose"), "cause", "exhausted_pool"), "summary");
    assert_contains(summary, "HikariCP");
    assert_contains(summary, planted(dump, "database"));
    assert_contains(summary, "No connection has come back for ");
}
END_TEST

START_TEST(stalls_that_are_no_deadlock_are_found) {
    const struct dump dump = make_dump("jetty", "25", "--kill ABRT -- stalled");
    json_t *findings = ask(dump.core, "!diagnose");
    const char *const expected[][2] = {{"exhausted_pool", "never closed"},
                                       {"blocked_lock", "Their requests have been open for "},
                                       {"busy_workers", planted(dump, "peer")},
                                       {"finalizers", "Stalls$Handle.finalize"}};
    ck_assert_uint_eq(json_array_size(findings), COUNT_OF(expected));
    for (size_t index = 0; index < COUNT_OF(expected); index++) {
        ck_assert_str_eq(text_of(json_array_get(findings, index), "cause"), expected[index][0]);
        assert_contains(text_of(json_array_get(findings, index), "summary"), expected[index][1]);
    }
}
END_TEST

START_TEST(a_heap_dump_gives_the_same_and_says_what_it_lacks) {
    const char *path = scratch_path("sessions.hprof");
    ask(tomcat_dump("sessions").core, "!heapdump %s", path);
    json_t *finding = only_record(ask(path, "!diagnose"));
    assert_contains(text_of(finding, "summary"), "\"searchResults\"");
    assert_contains(joined(finding, "evidence"), "limit of 64.0 MiB");
    assert_contains(INQUEST(path, "-c", "!diagnose").errors, "not examined: native memory");
}
END_TEST

START_TEST(growth_is_a_finding_and_the_same_dump_has_none) {
    const char *idle = tomcat_dump("idle").core;
    json_t *findings = ask(tomcat_dump("native").core, "!diagnose --diff %s", idle);
    assert_contains(text_of(require_record(findings, "cause", "native_growth"), "path"),
                    "shop.Exports.RECENT");
    assert_contains(text_of(require_record(findings, "cause", "heap_growth"), "path"),
                    "shop.Exports.RECENT");
    ck_assert_uint_eq(json_array_size(ask(idle, "!diagnose --diff %s", idle)), 0);
    assert_status(INQUEST(idle, "-c", format("!diagnose --diff %s", scratch_path("absent"))), 1);
}
END_TEST

START_TEST(a_large_cache_is_no_finding_until_the_heap_is_full) {
    const char *roomy = make_dump("leaks", "17", "-XX:+UseG1GC --hprof -- hooks").core;
    ck_assert_uint_gt(json_array_size(ask(roomy, "!leaks")), 0);
    ck_assert_ptr_null(find_record(ask(roomy, "!diagnose"), "cause", "full_heap"));
    json_t *findings =
        ask(make_dump("deaths", "8", "-XX:+CrashOnOutOfMemoryError -- memory").core, "!diagnose");
    ck_assert_uint_eq(json_array_size(findings), 2);
    ck_assert_str_eq(text_of(json_array_get(findings, 0), "cause"), "full_heap");
    ck_assert_str_eq(text_of(json_array_get(findings, 1), "cause"), "out_of_memory");
}
END_TEST

START_TEST(threads_that_are_only_slow_are_no_finding) {
    ck_assert_ptr_null(
        find_record(ask(make_dump("hangs", "17", "-- slow").core, "!diagnose"), "kind", "hang"));
}
END_TEST

START_TEST(thrashing_and_damage_are_findings) {
    require_record(
        ask(make_dump("history", "21", "-XX:+UseSerialGC -Xmx16m -- thrash").core, "!diagnose"),
        "kind", "gc");
    const char *overrun = make_dump("blocks", "17", "-Xint -- overrun").core;
    require_record(INQUEST(overrun, "--json", "-c", "!diagnose").records, "kind", "damage");
}
END_TEST

START_TEST(a_report_opens_with_them_and_a_redacted_one_keeps_the_requests_out) {
    const struct dump dump = hung_tomcat_dump();
    const char *plain = scratch_path("plain.html");
    const char *redacted = scratch_path("redacted.html");
    assert_status(INQUEST(dump.core, "-c", format("!report %s", plain), "-c",
                          format("!report %s --redact", redacted)),
                  0);
    const char *const private[] = {planted(dump, "peer"), "card=", "/shop", "report-",
                                   "set balance"};
    const char *whole = read_file(plain, NULL);
    const char *html = read_file(redacted, NULL);
    for (size_t index = 0; index < COUNT_OF(private); index++) {
        assert_contains(whole, private[index]);
        assert_lacks(html, private[index]);
    }
    const char *finding = strstr(html, "A DBCP connection pool is exhausted");
    ck_assert(finding != NULL && finding < strstr(html, "id=\"verdict\""));
}
END_TEST

SUITE(diagnose) {
    ADD_FOR_EACH(tests, the_planted_cause_is_the_only_finding, scenes);
    tcase_add_test(tests, a_crash_in_jni_code_comes_before_its_leak);
    tcase_add_loop_test(tests, a_healthy_server_has_no_finding, 0, 2);
    tcase_add_test(tests, several_causes_are_ranked);
    tcase_add_test(tests, a_pool_behind_a_silent_database_has_lent_nothing_for_long);
    tcase_add_test(tests, stalls_that_are_no_deadlock_are_found);
    tcase_add_test(tests, a_heap_dump_gives_the_same_and_says_what_it_lacks);
    tcase_add_test(tests, growth_is_a_finding_and_the_same_dump_has_none);
    tcase_add_test(tests, a_large_cache_is_no_finding_until_the_heap_is_full);
    tcase_add_test(tests, threads_that_are_only_slow_are_no_finding);
    tcase_add_test(tests, thrashing_and_damage_are_findings);
    tcase_add_test(tests, a_report_opens_with_them_and_a_redacted_one_keeps_the_requests_out);
}
