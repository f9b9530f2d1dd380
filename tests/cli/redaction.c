/* --redact, on a program that has a secret wherever text can enter a dump. */
#include <unistd.h>

#include "tests/support/dumps.h"

#define SECRET "SEKRIT"
#define SECRET_AS_NUMBER "5449524b4553"

static const struct death {
    const char *jdk;
    const char *words;
    const char *kind; /* as the redacted verdict gives it; or null */
} deaths[] = {
    {"system", "--hprof -- jump", "memory_fault"},
    {"system",
     "-XX:+UnlockDiagnosticVMOptions -XX:AbortVMOnException=java.lang.SecurityException "
     "-- exception",
     NULL},
    {"21", "-- fatal", NULL},
    {"21", "-- assertion", "abort"},
};

static struct dump secrets_dump(const struct death *death) {
    return make_dump(
        "secrets", death->jdk,
        format("-Dtoken=" SECRET " -XX:HeapDumpPath=/" SECRET " %s " SECRET, death->words));
}

static bool holds_secret(const char *path) {
    static const char wide[] = "\0S\0E\0K\0R\0I";
    size_t size = 0;
    const char *bytes = read_file(path, &size);
    return memmem(bytes, size, SECRET, strlen(SECRET)) != NULL ||
           memmem(bytes, size, "TIRKES", strlen(SECRET)) != NULL ||
           memmem(bytes, size, wide, sizeof(wide) - 1) != NULL;
}

/* The dump's own name is a secret too. The plain report shows that there was something to hide. */
static const char *redacted_report(const char *dump) {
    const char *named = scratch_path(SECRET ".dump");
    ck_assert_int_eq(symlink(dump, named), 0);
    const char *plain = scratch_path("plain.html");
    const char *redacted = scratch_path("redacted.html");
    const struct outcome outcome = INQUEST(named, "-c", format("!report %s --redact", redacted),
                                           "-c", format("!report %s", plain));
    ck_assert_msg(outcome.status == 0 || outcome.status == 3, "%s", outcome.errors);
    assert_contains(read_file(plain, NULL), SECRET " &#34;frame");
    assert_contains(read_file(plain, NULL), SECRET " &#34;loader");
    const char *html = read_file(redacted, NULL);
    const char *leak = strcasestr(html, SECRET);
    leak = leak != NULL ? leak : strstr(html, SECRET_AS_NUMBER);
    ck_assert_msg(leak == NULL, "the report has %.400s", leak - smaller(leak - html, 200));
    assert_contains(html, "static Main.SESSIONS");
    assert_contains(html, "Main.holdInFrame");
    assert_contains(html, "Main$Tenant &#34;loader-");
    assert_contains(html, "thread &#34;thread-");
    return html;
}

START_TEST(a_report_on_a_core_has_no_secret) {
    const char *html = redacted_report(secrets_dump(&deaths[_i]).core);
    assert_contains(html, "Main.main");
    assert_contains(html, "malloc_used");
    assert_contains(html, "Deadlock: 2 threads wait for each other.");
    assert_lacks(html, "HeapDumpPath");
    if (deaths[_i].kind != NULL) {
        assert_contains(html, format("%s; the ", deaths[_i].kind));
    }
    /* The two in the deadlock have one name, and still a number each. */
    int first = 0;
    int second = 0;
    assert_contains(html, "of 2 threads: ");
    ck_assert_int_eq(sscanf(strstr(html, "of 2 threads: "),
                            "of 2 threads: &#34;thread-%d&#34;, &#34;thread-%d", &first, &second),
                     2);
    ck_assert_int_ne(first, second);
}
END_TEST

START_TEST(a_report_on_a_heap_dump_has_no_secret) {
    redacted_report(format("%s/heap.hprof", secrets_dump(&deaths[0]).folder));
}
END_TEST

START_TEST(an_exported_heap_has_no_secret) {
    const struct dump dump = secrets_dump(&deaths[_i == 2 ? 2 : 0]);
    const char *source = _i == 1 ? format("%s/heap.hprof", dump.folder) : dump.core;
    const char *plain = scratch_path("plain");
    const char *redacted = scratch_path("redacted");
    INQUEST(source, "-c", format("!heapdump %s", plain), "-c",
            format("!heapdump %s --redact", redacted));
    ck_assert(holds_secret(plain));
    ck_assert(!holds_secret(redacted));
}
END_TEST

SUITE(redaction) {
    ADD_FOR_EACH(tests, a_report_on_a_core_has_no_secret, deaths);
    tcase_add_test(tests, a_report_on_a_heap_dump_has_no_secret);
    tcase_add_loop_test(tests, an_exported_heap_has_no_secret, 0, 3);
}
