#include "cli/terminal.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "cli/render/page_state.h"
#include "core/base/progress.h"

#define ERASE_LINE "\r\033[K"
#define QUIET_SECONDS 0.4 /* quicker work shows no progress */
#define REDRAW_SECONDS 0.1

static atomic_bool shows_progress;
static bool shows_timings;
static atomic_bool progress_drawn;
static double next_draw;   /* 0 between phases */
static size_t rows_filled; /* SIZE_MAX: no more paging */
static struct sigaction inherited_interrupt;

static bool moves_cursor(FILE *stream) {
    const char *kind = getenv("TERM");
    return isatty(fileno(stream)) && (kind == NULL || strcmp(kind, "dumb") != 0);
}

bool terminal_has_colour(FILE *stream) {
    const char *refusal = getenv("NO_COLOR");
    return (refusal == NULL || refusal[0] == '\0') && moves_cursor(stream);
}

size_t terminal_columns(void) {
    struct winsize screen;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen) == 0 ? screen.ws_col : 0;
}

static void erase_progress(void) {
    if (atomic_exchange(&progress_drawn, false)) {
        fputs(ERASE_LINE, stderr);
    }
}

void terminal_hide_progress(void) {
    shows_progress = false;
    erase_progress();
}

static void draw_progress(const char *phase, uint64_t done, uint64_t total) {
    if (!shows_progress) {
        return;
    }
    const double now = monotonic_seconds();
    if (next_draw == 0) {
        next_draw = now + QUIET_SECONDS;
    }
    if (now < next_draw) {
        return;
    }
    next_draw = now + REDRAW_SECONDS;
    if (total > 0) {
        fprintf(stderr, ERASE_LINE "%s... %.0f%%", phase,
                100.0 * (double)smaller(done, total) / (double)total);
    } else {
        fprintf(stderr, ERASE_LINE "%s...", phase);
    }
    progress_drawn = true;
}

static void end_phase(const char *phase, double seconds) {
    /* After a phase long enough to be shown, the next is named at once: it may never advance. */
    next_draw = progress_drawn ? next_draw - REDRAW_SECONDS : 0;
    erase_progress();
    if (shows_timings) {
        fprintf(stderr, "timing: %9.4f s  %s\n", seconds, phase);
    }
}

void terminal_watch_progress(bool timings) {
    static const struct progress_observer observer = {draw_progress, end_phase};
    shows_progress = moves_cursor(stderr);
    shows_timings = timings;
    next_draw = 0;
    if (shows_progress || shows_timings) {
        progress_observe(&observer);
    }
}

static void cancel_work(int signal_number) {
    (void)signal_number;
    progress_set_cancelled(true);
}

void terminal_catch_interrupts(void) {
    const struct sigaction action = {.sa_handler = cancel_work, .sa_flags = SA_RESTART};
    sigaction(SIGINT, NULL, &inherited_interrupt);
    if (inherited_interrupt.sa_handler != SIG_IGN) {
        sigaction(SIGINT, &action, NULL);
    }
}

void terminal_release_interrupts(void) {
    sigaction(SIGINT, &inherited_interrupt, NULL);
}

void terminal_say(enum style style, const char *label, const char *format, ...) {
    struct text message = {0};
    TEXT_APPEND_ARGUMENTS(&message, format);
    erase_progress();
    struct page page = {.stream = stderr, .colour = terminal_has_colour(stderr)};
    page_style(&page, style);
    page_print(&page, "%s:", label);
    page_style(&page, STYLE_PLAIN);
    page_print(&page, " %s", text_string(&message));
    page_close(&page);
    text_free(&message);
}

/* Ctrl-C arrives as a key here. 'q' if the terminal is gone. */
static char ask_for_more(void) {
    struct termios cooked;
    if (tcgetattr(STDIN_FILENO, &cooked) != 0) {
        return 'q';
    }
    struct termios raw = cooked;
    raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO | ISIG);
    raw.c_cc[VMIN] = 1;
    raw.c_cc[VTIME] = 0;
    tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    fputs("-- more: space for a page, Enter for a line, a for all, q to stop --", stdout);
    fflush(stdout);
    char keys[8]; /* an arrow key is several bytes */
    if (read(STDIN_FILENO, keys, sizeof(keys)) < 1 || keys[0] == (char)cooked.c_cc[VINTR] ||
        keys[0] == (char)cooked.c_cc[VEOF]) {
        keys[0] = 'q';
    }
    tcsetattr(STDIN_FILENO, TCSANOW, &cooked);
    fputs(ERASE_LINE, stdout);
    return keys[0];
}

void terminal_start_paging(void) {
    rows_filled = moves_cursor(stdout) ? 0 : SIZE_MAX;
}

bool terminal_admit_paged_line(size_t width) {
    struct winsize screen;
    if (rows_filled == SIZE_MAX || ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen) != 0 ||
        screen.ws_row < 2 || screen.ws_col == 0) {
        return true;
    }
    const size_t rows = larger(1, (width + screen.ws_col - 1) / screen.ws_col);
    if (rows_filled == 0 || rows_filled + rows < screen.ws_row) {
        rows_filled += rows;
        return true;
    }
    const char key = ask_for_more();
    rows_filled = key == 'a' ? SIZE_MAX : key == ' ' ? rows : screen.ws_row;
    return key != 'q' && key != 'Q';
}
