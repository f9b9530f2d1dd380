/* The inside of a page, for the renderers. Commands see only cli/render/page.h. */
#ifndef CLI_RENDER_PAGE_STATE_H
#define CLI_RENDER_PAGE_STATE_H

#include <stdio.h>

#include "cli/render/page.h"

struct page {
    FILE *stream;
    bool colour;
    bool on_terminal;
    bool is_searched; /* a reader will search it for names, so lists of them are whole */
    size_t columns;   /* of that terminal, or 0 */
    /* Told the width of each line before it is written. False stops the page. May be null. */
    bool (*admit_line)(size_t width);

    bool cut_short;
    bool stopped;    /* nothing more is written: the reader had enough, or a write failed */
    int write_errno; /* of that write, or 0 */
    struct text line;
    size_t width; /* of `line` on a terminal */
    enum style style;
    struct text scratch;
};

/* What a page with `colour` writes to begin this style. */
const char *page_style_code(enum style style);

/* Writes bytes that are safe already. */
void page_write(struct page *page, const struct text *bytes);

/* Adds bytes that are safe already to the line. */
void page_add_escaped(struct page *page, const char *bytes, size_t width);

/* Appends what page_value or page_pointer would show, not yet escaped. `opener` may be null. */
void page_format_value(struct text *text, const struct value *value, const char *opener);

/* Ends an open line, flushes, and releases the page's memory. */
void page_close(struct page *page);

#endif
