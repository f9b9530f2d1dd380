/* The user's terminal: messages and progress on standard error, colour, paging and Ctrl-C. */
#ifndef CLI_TERMINAL_H
#define CLI_TERMINAL_H

#include <stdio.h>

#include "cli/render/page.h"

/* Shows long work while standard error is a terminal, and with `timings` each phase's time. */
void terminal_watch_progress(bool timings);

/* Until it is next watched: progress would garble output that has begun, and any pager. */
void terminal_hide_progress(void);

/* Ctrl-C then cancels the work in hand (core/base/progress.h), and no longer ends the program. */
void terminal_catch_interrupts(void);
void terminal_release_interrupts(void);

bool terminal_has_colour(FILE *stream);

/* The width of the terminal on standard output, or 0. */
size_t terminal_columns(void);

/* A line on standard error: "label: message". The message may hold a dump's text. */
void terminal_say(enum style style, const char *label, const char *format, ...) PRINTF_LIKE(3, 4);

/* For a page's `admit_line`: waits for a key after each screenful. */
bool terminal_admit_paged_line(size_t width);
void terminal_start_paging(void);

#endif
