#include <errno.h>
#include <stdlib.h>

#include "cli/render/escape.h"
#include "cli/render/page_state.h"

static const char *const style_codes[] = {
    [STYLE_PLAIN] = "\033[0m",      [STYLE_HEADING] = "\033[0;1m",  [STYLE_FAINT] = "\033[0;2m",
    [STYLE_ALARM] = "\033[0;1;31m", [STYLE_COMMAND] = "\033[0;36m",
};

const char *page_style_code(enum style style) {
    return style_codes[style];
}

static void note_failure(struct page *page) {
    page->stopped = true;
    page->write_errno = errno;
}

void page_write(struct page *page, const struct text *bytes) {
    if (!page->stopped &&
        fwrite_unlocked(text_string(bytes), 1, bytes->length, page->stream) != bytes->length) {
        note_failure(page);
    }
}

void page_add_escaped(struct page *page, const char *bytes, size_t width) {
    text_append(&page->line, bytes);
    page->width += width;
}

static void add_scratch(struct page *page) {
    page->width += escape_for_terminal(&page->line, page->scratch.bytes, page->scratch.length);
    text_clear(&page->scratch);
}

void page_print(struct page *page, const char *format, ...) {
    TEXT_APPEND_ARGUMENTS(&page->scratch, format);
    add_scratch(page);
}

void page_end_line(struct page *page) {
    page_style(page, STYLE_PLAIN);
    text_append(&page->line, "\n");
    if (!page->stopped && page->admit_line != NULL) {
        page->stopped = !page->admit_line(page->width);
    }
    page_write(page, &page->line);
    text_clear(&page->line);
    page->width = 0;
}

void page_pad(struct page *page, size_t column) {
    do {
        page_add_escaped(page, " ", 1);
    } while (page->width < column);
}

size_t page_right_edge(const struct page *page, size_t wanted) {
    return page->columns != 0 ? smaller(page->columns, wanted) : wanted;
}

/* Alignment is not worth a second row on the screen, so padding gives way, down to two spaces. */
static void make_room(struct page *page, size_t width) {
    struct text *line = &page->line;
    while (page->columns != 0 && page->width + width > page->columns && line->length > 3 &&
           strcmp(line->bytes + line->length - 3, "   ") == 0) {
        line->bytes[--line->length] = '\0';
        page->width--;
    }
}

void page_style(struct page *page, enum style style) {
    if (page->colour && style != page->style) {
        text_append(&page->line, style_codes[style]);
    }
    page->style = style;
}

void page_format_value(struct text *text, const struct value *value, const char *opener) {
    if (value_is_java(value, TYPED_OBJECT)) {
        text_format(text, "!object " ADDRESS_FORMAT " (%s)", value->java.bits,
                    value->java.object_class->name);
    } else if (value_is_java(value, TYPED_STRING) && value->java.length == strlen("null") &&
               strcmp(value->java.text, "null") == 0) {
        text_append(text, "\"null\"");
    } else if (value->kind == VALUE_UNKNOWN) {
        text_append(text, "-");
    } else if (value->kind == VALUE_NUMBER) {
        text_append_count(text, value->number);
    } else if (value->kind == VALUE_REAL) {
        text_format(text, "%.3f", value->real);
    } else if (value->kind == VALUE_ADDRESS && opener != NULL) {
        text_format(text, "%s " ADDRESS_FORMAT, opener, value->address);
    } else {
        value_append(text, value);
    }
}

void page_value(struct page *page, const struct value *value) {
    page_format_value(&page->scratch, value, NULL);
    add_scratch(page);
}

void page_pointer(struct page *page, const char *opener, uint64_t address) {
    const enum style before = page->style;
    const struct value value = address_value(address);
    page_format_value(&page->scratch, &value, opener);
    make_room(page, page->scratch.length);
    page_style(page, STYLE_COMMAND);
    add_scratch(page);
    page_style(page, before);
}

void page_size(struct page *page, uint64_t bytes) {
    text_append_size(&page->scratch, bytes);
    add_scratch(page);
}

bool page_is_cut_short(const struct page *page) {
    return page->cut_short;
}

void page_close(struct page *page) {
    if (page->line.length > 0) {
        page_end_line(page);
    }
    if (fflush(page->stream) != 0 && page->write_errno == 0) {
        note_failure(page);
    }
    text_free(&page->line);
    text_free(&page->scratch);
}
