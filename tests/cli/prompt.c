/* The prompt, typed at through a pseudo-terminal. */
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/text.h"
#include "tests/cli/shop.h"
#include "tests/support/server_dumps.h"

#define PROMPT "inquest> "
#define MORE "-- more"

enum {
    PATIENCE_MILLISECONDS = 120000 /* only to end a hang */
};

struct terminal {
    int descriptor;
    pid_t child;
    struct text unread;
};

/* Returns what was shown up to the end of `wanted`. */
static const char *await(struct terminal *terminal, const char *wanted) {
    const char *found = NULL;
    while ((found = strstr(text_string(&terminal->unread), wanted)) == NULL) {
        char bytes[4096];
        struct pollfd watch = {.fd = terminal->descriptor, .events = POLLIN};
        const ssize_t count = poll(&watch, 1, PATIENCE_MILLISECONDS) == 1
                                  ? read(terminal->descriptor, bytes, sizeof(bytes))
                                  : 0;
        if (count <= 0) {
            ck_abort_msg("\"%s\" never came after:\n%.3000s", wanted,
                         text_string(&terminal->unread));
        }
        text_append_bytes(&terminal->unread, bytes, (size_t)count);
    }
    const size_t length = (size_t)(found - terminal->unread.bytes) + strlen(wanted);
    char *shown = keep(text_release(&terminal->unread));
    text_append(&terminal->unread, shown + length);
    shown[length] = '\0';
    return shown;
}

static void press(struct terminal *terminal, const char *keys) {
    ck_assert_int_eq(write(terminal->descriptor, keys, strlen(keys)), (ssize_t)strlen(keys));
}

/* Types a line, and returns its echo and its answer. */
static const char *enter(struct terminal *terminal, const char *keys) {
    press(terminal, format("%s\r", keys));
    const char *echo = await(terminal, "\n");
    return format("%s%s", echo, await(terminal, PROMPT));
}

static struct terminal start_on(const char *core, unsigned short rows, const char *no_colour) {
    const char *state = scratch_path("state");
    struct terminal terminal = {0};
    terminal.child = forkpty(&terminal.descriptor, NULL, NULL, &(struct winsize){rows, 200, 0, 0});
    if (terminal.child == 0) {
        setenv("TERM", "xterm", 1);
        setenv("INPUTRC", "/dev/null", 1);
        setenv("NO_COLOR", no_colour, 1);
        setenv("XDG_STATE_HOME", state, 1);
        execlp("sh", "sh", "-c", "exec \"$INQUEST\" \"$0\"", core, NULL);
        _exit(127);
    }
    ck_assert_int_gt(terminal.child, 0);
    return terminal;
}

static struct terminal start(unsigned short rows, const char *no_colour) {
    return start_on(shop_core(), rows, no_colour);
}

static struct terminal start_plain(unsigned short rows) {
    struct terminal terminal = start(rows, "1");
    await(&terminal, PROMPT);
    return terminal;
}

static int leave(struct terminal *terminal, const char *keys) {
    int status = 0;
    press(terminal, keys);
    ck_assert_int_eq(waitpid(terminal->child, &status, 0), terminal->child);
    close(terminal->descriptor);
    text_free(&terminal->unread);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

START_TEST(the_verdict_comes_first_and_in_colour_unless_refused) {
    struct terminal terminal = start(10, _i == 0 ? "" : "1");
    const char *greeting = await(&terminal, PROMPT);
    assert_contains(greeting, "libcodec.so");
    ck_assert((strstr(greeting, "31m") != NULL) == (_i == 0));
    ck_assert((strstr(greeting, "0m") != NULL) == (_i == 0));
    ck_assert_int_eq(leave(&terminal, "\004"), 0);
}
END_TEST

START_TEST(after_a_signal_from_outside_the_quick_findings_come_first) {
    struct terminal terminal = start_on(hung_tomcat_dump().core, 10, "1");
    const char *greeting = await(&terminal, PROMPT);
    assert_contains(greeting, "SIGABRT");
    assert_contains(greeting, "connection pool is exhausted");
    assert_contains(greeting, "not examined: the heap");
    assert_lacks(greeting, "loader leak");
    ck_assert_int_eq(leave(&terminal, "\004"), 0);
}
END_TEST

START_TEST(a_mistake_never_ends_the_prompt) {
    struct terminal terminal = start_plain(50);
    assert_contains(enter(&terminal, "!statcs shop.Cache"), "did you mean !statics?");
    assert_contains(enter(&terminal, "!statics shop.Cahce"), "did you mean shop.Cache?");
    assert_contains(enter(&terminal, "!threads | !where name == nobody"), "(none)");
    assert_contains(enter(&terminal, "!statics shop.Cache"), "recent orders");
    ck_assert_int_eq(leave(&terminal, "quit\r"), 1);
}
END_TEST

START_TEST(history_lasts_across_runs) {
    struct terminal terminal = start_plain(50);
    enter(&terminal, "!print shop.Cache.NAME");
    leave(&terminal, "\004");
    terminal = start_plain(50);
    assert_contains(enter(&terminal, "\033[A"), "recent orders");
    leave(&terminal, "\004");
    struct stat status;
    ck_assert(stat(scratch_path("state/inquest/history"), &status) == 0 &&
              (status.st_mode & 077) == 0);
}
END_TEST

static const struct {
    const char *keys;
    const char *line;
} completions[] = {
    {"!STATI\tsho\tCa\t", "!statics shop.Cache"},
    {"!class shop/Or\t", "!class shop/Order"},
    {"!histo --li\t| !hea\t1", "!histo --live | !head 1"},
    {"!print sho\tCa\tlat\t.rec\t.l\t", "!print shop.Cache.latest.receipt.length"},
    {"!threads check\t", "!threads checkout"},
    {"!threads nig\t", "!threads \"" SPACED_THREAD "\""},
    {"!threads \"night s\t", "!threads \"" SPACED_THREAD "\""},
    {"inf\tthr\tmain", "info thread main"},
    {"!objects shop.Order | !whe\ttot\t< 0", "!objects shop.Order | !where total < 0"},
    {"!objects shop.Order | !where customer.value.l\t< 0",
     "!objects shop.Order | !where customer.value.length < 0"},
    {"!objects shop.Order | !where .tot\t< 0", "!objects shop.Order | !where .total < 0"},
    {"!sql SELECT count(*) FROM thr\t", "!sql SELECT count(*) FROM threads"},
    {"!sql 'SELECT 1 FROM \"sho\tOr\t o WHERE shal\to.rec\t) < 0'",
     "!sql 'SELECT 1 FROM \"shop.Order\" o WHERE shallow(o.receipt) < 0'"},
    {"!sql SELECT max() FROM \"shop.Order\"\001\033f\033f\033f\006tot\t",
     "!sql SELECT max(total) FROM \"shop.Order\""},
    {"!help qui\t", "!help quit"},
    {"!crash > /dev/nul\t", "!crash > /dev/null"},
};

/* The history shows what the line had become when it was entered. */
START_TEST(tab_completes) {
    struct terminal terminal = start_plain(100);
    struct text expected = {0};
    for (size_t index = 0; index < COUNT_OF(completions); index++) {
        enter(&terminal, completions[index].keys);
        enter(&terminal, "!help quit | !count");
        text_format(&expected, "%s\n!help quit | !count\n", completions[index].line);
    }
    const int status = leave(&terminal, "\004");
    ck_assert_str_eq(read_file(scratch_path("state/inquest/history"), NULL),
                     text_string(&expected));
    ck_assert_int_eq(status, 0);
    text_free(&expected);
}
END_TEST

static size_t lines_in(const char *text) {
    size_t count = 0;
    for (; *text != '\0'; text++) {
        count += *text == '\n';
    }
    return count;
}

START_TEST(long_output_is_paged) {
    struct terminal terminal = start_plain(20);
    press(&terminal, "!objects shop.Order | !select id\r");
    ck_assert_uint_eq(lines_in(await(&terminal, MORE)), 20); /* with the line that was typed */
    press(&terminal, " ");
    ck_assert_uint_eq(lines_in(await(&terminal, MORE)), 19);
    press(&terminal, "\r");
    ck_assert_uint_eq(lines_in(await(&terminal, MORE)), 1);
    press(&terminal, "q");
    ck_assert_uint_eq(lines_in(await(&terminal, PROMPT)), 0);
    ck_assert_int_eq(leave(&terminal, "\004"), 0);
}
END_TEST

START_TEST(help_and_stacks_fit_a_narrow_terminal) {
    struct terminal terminal = start_plain(1000);
    const struct winsize screen = {1000, _i == 0 ? 80 : 100, 0, 0};
    ck_assert_int_eq(ioctl(terminal.descriptor, TIOCSWINSZ, &screen), 0);
    const char *shown = enter(&terminal, _i == 0 ? "!help" : "!stack --java");
    assert_contains(shown, _i == 0 ? "!retained" : "  !method 0x");
    for (const char *at = strchr(shown, '\n'); at != NULL; at = strchr(at + 1, '\n')) {
        ck_assert_uint_le(strcspn(at + 1, "\r"), screen.ws_col);
    }
    leave(&terminal, "\004");
}
END_TEST

START_TEST(a_suspect_is_wrapped_to_the_terminal) {
    struct terminal terminal = start_plain(1000);
    const struct winsize screen = {1000, 40, 0, 0};
    ck_assert_int_eq(ioctl(terminal.descriptor, TIOCSWINSZ, &screen), 0);
    const char *suspect = strstr(enter(&terminal, "!leaks"), "1. ");
    ck_assert_ptr_nonnull(suspect);
    ck_assert_uint_le(strcspn(suspect, "\r"), screen.ws_col);
    leave(&terminal, "\004");
}
END_TEST

START_TEST(a_long_list_is_cut_short_and_says_how_to_see_more) {
    struct terminal terminal = start_plain(1000);
    const char *shown = enter(&terminal, "!objects shop.Order");
    ck_assert_uint_lt(lines_in(shown), 300);
    assert_contains(shown, "For more: !objects shop.Order | !head");
    ck_assert_uint_gt(lines_in(enter(&terminal, "!objects shop.Order | !head 600")), 600);
    leave(&terminal, "\004");
}
END_TEST

START_TEST(an_interrupt_returns_to_the_prompt) {
    struct terminal terminal = start_plain(20);
    press(&terminal, "!objects shop.Order | !select id address receipt\r");
    await(&terminal, MORE);
    press(&terminal, "a");
    await(&terminal, "\n");
    /* The rest is far more than a terminal holds unread, so the command is still running. */
    press(&terminal, "\003");
    assert_contains(await(&terminal, PROMPT), "interrupted");
    press(&terminal, "half a line");
    await(&terminal, "half a line");
    press(&terminal, "\003");
    await(&terminal, PROMPT);
    press(&terminal, "another half");
    await(&terminal, "another half");
    press(&terminal, "\003!objects shop.Order | !count\r");
    await(&terminal, "20000");
    await(&terminal, PROMPT);
    leave(&terminal, "\004");
}
END_TEST

START_TEST(a_query_goes_on_over_lines_and_can_be_interrupted) {
    struct terminal terminal = start_plain(50);
    press(&terminal, "!sql\rSELECT 6 * 7\r");
    await(&terminal, "...> SELECT");
    await(&terminal, "...> ");
    assert_contains(enter(&terminal, "AS answer;"), "42");
    /* Enough rows for the table to start showing them, and then a search that never ends. */
    press(&terminal, "!sql WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
                     "SELECT i FROM n WHERE i < 3000 | head -n 1\r");
    await(&terminal, "i\r\n");
    press(&terminal, "\003");
    assert_contains(await(&terminal, PROMPT), "interrupted");
    press(&terminal, "!sql 'SELECT\r");
    await(&terminal, "...> ");
    press(&terminal, "\003");
    await(&terminal, PROMPT);
    assert_contains(enter(&terminal, "!print shop.Cache.NAME"), "recent orders");
    leave(&terminal, "\004");
}
END_TEST

SUITE(prompt) {
    tcase_add_test(tests, a_query_goes_on_over_lines_and_can_be_interrupted);
    tcase_add_loop_test(tests, the_verdict_comes_first_and_in_colour_unless_refused, 0, 2);
    tcase_add_test(tests, after_a_signal_from_outside_the_quick_findings_come_first);
    tcase_add_test(tests, a_mistake_never_ends_the_prompt);
    tcase_add_test(tests, history_lasts_across_runs);
    tcase_add_test(tests, tab_completes);
    tcase_add_test(tests, long_output_is_paged);
    tcase_add_loop_test(tests, help_and_stacks_fit_a_narrow_terminal, 0, 2);
    tcase_add_test(tests, a_suspect_is_wrapped_to_the_terminal);
    tcase_add_test(tests, a_long_list_is_cut_short_and_says_how_to_see_more);
    tcase_add_test(tests, an_interrupt_returns_to_the_prompt);
}
