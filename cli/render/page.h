/* Text output for people. Stacks, trees and structures have layouts of their own, written against
 * this page and made from the same records that JSON shows. */
#ifndef CLI_RENDER_PAGE_H
#define CLI_RENDER_PAGE_H

#include "cli/query/record.h"

struct page;

struct text_layout {
    size_t state_size; /* zeroed for each command; may be 0 */
    /* Records may have been filtered or reordered by a pipe. */
    void (*add)(struct page *page, const struct record *record, void *state);
    /* After the last record, also if the command failed. Releases the state. May be null. */
    void (*finish)(struct page *page, void *state);
};

enum style {
    STYLE_PLAIN,
    STYLE_HEADING,
    STYLE_FAINT,
    STYLE_ALARM,
    STYLE_COMMAND,
};

/* Control characters, newlines among them, and bytes that are not UTF-8 come out escaped, so text
 * from a dump can be passed as it is. Only page_end_line ends a line. */
void page_print(struct page *page, const char *format, ...) PRINTF_LIKE(2, 3);
void page_end_line(struct page *page);

/* Spaces up to this column of the terminal, and at least one. */
void page_pad(struct page *page, size_t column);

/* The column at which to wrap prose: `wanted`, or less on a narrower terminal. */
size_t page_right_edge(const struct page *page, size_t wanted);

/* Holds until the next call or the end of the line. Shows only on a colour terminal. */
void page_style(struct page *page, enum style style);

/* As a table would show it: counts in groups of three digits, "-" for the unknown. */
void page_value(struct page *page, const struct value *value);

/* A pointer as the command that opens it: "!object 0x...". */
void page_pointer(struct page *page, const char *opener, uint64_t address);

/* "1.5 GiB" */
void page_size(struct page *page, uint64_t bytes);

/* Whether the command was stopped at its `records_shown`, so that a total would be of a part. */
bool page_is_cut_short(const struct page *page);

#endif
