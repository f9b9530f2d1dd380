#include <sys/stat.h>
#include <unistd.h>

#include "tests/cli/shop.h"

static const char *write_report(const char *dump, const char *option) {
    const char *path = scratch_path("report.html");
    only_record(ask(dump, "!report %s %s", path, option));
    return path;
}

/* What report_probe.js saw; in the dark, on a phone. Chromium's own sandbox does not start for
 * root. */
static json_t *view(const char *path, bool dark) {
    const char *probed = scratch_path("probed.html");
    const char *page = format("%s<script>%s</script>", read_file(path, NULL),
                              read_file("tests/cli/report_probe.js", NULL));
    write_file(probed, page, strlen(page));
    const struct outcome outcome = run_shell(
        "chromium --headless %s --disable-gpu --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync --host-resolver-rules='MAP * ~NOTFOUND' "
        "--window-size=%s --user-data-dir='%s' --blink-settings=preferredColorScheme=%d --dump-dom "
        "'file://%s'",
        geteuid() == 0 ? "--no-sandbox" : "", dark ? "500,900" : "1200,900",
        scratch_path("profile"), dark ? 0 : 1, probed);
    assert_status(outcome, 0);
    assert_contains(outcome.output, "SEEN {");
    json_t *seen =
        json_loads(strstr(outcome.output, "SEEN {") + strlen("SEEN"), JSON_DISABLE_EOF_CHECK, NULL);
    ck_assert_ptr_nonnull(seen);
    return keep(seen);
}

START_TEST(a_browser_shows_it_in_light_and_dark) {
    const bool dark = _i == 1;
    json_t *seen = view(write_report(shop_core(), dark ? "--redact" : ""), dark);
    assert_contains(text_of(seen, "verdict"), "libcodec.so");
    assert_contains(text_of(seen, "trap"), "memory_fault");
    assert_contains(text_of(seen, "stack"), "JavaMain");
    assert_contains(text_of(seen, "classes"), "kept by 19,998 shop.Order");
    assert_contains(text_of(seen, "deadlocks"), dark ? "Deadlock of 2" : "restock");
    assert_contains(text_of(seen, "leaks"), "shop.Cache.entries");
    assert_contains(text_of(seen, "histogram"), "shop.Order");
    assert_contains(text_of(seen, "stacks"), dark ? "\"thread-1\"" : MARKUP_THREAD);

    assert_lacks(text_of(seen, "title"), "owned");
    ck_assert_int_eq(number_of(seen, "images") + number_of(seen, "links"), 0);
    ck_assert_int_eq(number_of(seen, "scripts"), 2);
    ck_assert_int_gt((number_of(seen, "paper") - number_of(seen, "ink")) * (dark ? -1 : 1), 180);

    ck_assert_int_gt(number_of(seen, "largest"), number_of(seen, "whole") * 3 / 4);
    ck_assert_int_lt(number_of(seen, "small"), 10);
    ck_assert_int_eq(number_of(seen, "zoomed"), number_of(seen, "whole"));
    ck_assert_int_eq(number_of(seen, "restored"), number_of(seen, "small"));
    ck_assert_int_eq(number_of(seen, "escaped"), number_of(seen, "small"));
    assert_contains(text_of(seen, "caption"), "class java.lang.System");
    ck_assert_int_eq(number_of(seen, "hidden_stops"), 0);
    ck_assert_int_gt(number_of(seen, "stops"), 4);
    ck_assert_str_eq(text_of(seen, "printed"), "exact");
    ck_assert_str_eq(text_of(seen, "targets"), text_of(seen, "sections"));
    ck_assert(!dark || number_of(seen, "scrolling") == 0);
}
END_TEST

START_TEST(redacting_leaves_out_values) {
    const char *path = write_report(shop_core(), "");
    const char *open = read_file(path, NULL);
    const char *redacted = read_file(write_report(shop_core(), "--redact"), NULL);
    assert_contains(open, SHOP_PASSWORD);
    assert_lacks(redacted, SHOP_PASSWORD);
    assert_contains(open, "save area");
    assert_lacks(redacted, "save area");
    assert_lacks(redacted, "label-v2"); /* a register may point at this String */
    struct stat status;
    ck_assert(stat(path, &status) == 0 && (status.st_mode & 077) == 0);
}
END_TEST

START_TEST(it_has_every_name_a_total_and_no_terminal_codes) {
    const char *html = read_file(write_report(shop_core(), ""), NULL);
    assert_lacks(html, "\033");
    const char *stacks = strstr(html, "<section id=\"stacks\"");
    json_t *threads = ask(shop_core(), "!threads *Thread*");
    ck_assert_uint_gt(json_array_size(threads), 4);
    for (size_t index = 0; index < json_array_size(threads); index++) {
        assert_contains(stacks, text_of(json_array_get(threads, index), "name"));
    }
    json_t *classes = ask(shop_core(), "!histo");
    long long objects = 0;
    for (size_t index = 0; index < json_array_size(classes); index++) {
        objects += number_of(json_array_get(classes, index), "count");
    }
    assert_contains(html, format("In all, %lld,%03lld objects of %zu classes", objects / 1000,
                                 objects % 1000, json_array_size(classes)));
}
END_TEST

START_TEST(a_portable_heap_dump_opens_with_what_it_has) {
    const char *path = scratch_path("report.html");
    INQUEST(sample_path("phd/openj9-21-oom.phd"), "-c", format("!report %s", path));
    const char *html = read_file(path, NULL);
    const char *last = strstr(html, "<section id=\"unanswered\"");
    assert_contains(last, "!stack gave no answer");
    ck_assert(strstr(html, "gave no answer") > last && strstr(html, "id=\"leaks\"") < last);
}
END_TEST

START_TEST(a_heap_dump_gives_what_it_has) {
    const char *hprof = scratch_path("heap.hprof");
    ask(shop_core(), "!heapdump %s", hprof);
    const char *path = scratch_path("report.html");
    assert_status(INQUEST(hprof, "-c", format("!report %s", path)), 3);
    const char *html = read_file(path, NULL);
    assert_contains(html, "has no monitors");
    assert_contains(html, "This dump cannot tell.");
    assert_contains(html, "!trapframe gave no answer");
    assert_contains(html, "shop.Cache.entries");
}
END_TEST

SUITE(report) {
    tcase_add_loop_test(tests, a_browser_shows_it_in_light_and_dark, 0, 2);
    tcase_add_test(tests, redacting_leaves_out_values);
    tcase_add_test(tests, it_has_every_name_a_total_and_no_terminal_codes);
    tcase_add_test(tests, a_portable_heap_dump_opens_with_what_it_has);
    tcase_add_test(tests, a_heap_dump_gives_what_it_has);
}
