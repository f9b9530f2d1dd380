#include "cli/render/manual.h"

#include "cli/render/page_state.h"

enum {
    WRAP_COLUMN = 96,
    SUMMARY_COLUMN = 30,
    MEANING_COLUMN = 24,
};

/* Fills lines with words from column `indent` on, and ends the last. */
static void print_wrapped(struct page *page, size_t indent, const char *words) {
    while (words != NULL && *words != '\0') {
        const size_t length = strcspn(words, " ");
        if (page->width > indent && page->width + 1 + length > page_right_edge(page, WRAP_COLUMN)) {
            page_end_line(page);
        }
        if (page->width > 0 || indent > 0) {
            page_pad(page, indent);
        }
        page_print(page, "%.*s", (int)length, words);
        words += length + strspn(words + length, " ");
    }
    page_end_line(page);
}

static void print_styled(struct page *page, enum style style, const char *text) {
    page_style(page, style);
    page_print(page, "%s", text);
    page_style(page, STYLE_PLAIN);
}

/* The state of the two long layouts is the heading that was printed last. */
static bool enters_group(const struct record *record, struct text *group) {
    const bool enters = strcmp(text_string(group), record_text(record, "group")) != 0;
    text_clear(group);
    text_append(group, record_text(record, "group"));
    return enters;
}

static void add_listed(struct page *page, const struct record *record, void *state) {
    const bool first = ((const struct text *)state)->length == 0;
    if (enters_group(record, state)) {
        if (!first) {
            page_end_line(page);
        }
        print_styled(page, STYLE_HEADING, record_text(record, "group"));
        page_end_line(page);
    }
    page_style(page, STYLE_COMMAND);
    page_print(page, "  !%s", record_text(record, "name"));
    page_style(page, STYLE_PLAIN);
    page_print(page, " %s", record_text(record, "arguments"));
    if (page->width >= SUMMARY_COLUMN) {
        page_end_line(page);
    }
    print_wrapped(page, SUMMARY_COLUMN, record_text(record, "summary"));
}

static void finish_list(struct page *page, void *state) {
    page_end_line(page);
    print_wrapped(page, 0,
                  "!help COMMAND says more. Tab completes. An OBJ is an address, or a path from a "
                  "static such as shop.Cache.entries.table[3]. Commands chain with |, and a line "
                  "may end with > FILE, >> FILE or | and a shell command:");
    page_pad(page, 2);
    print_styled(page, STYLE_COMMAND, "!objects shop.Order | !where total > 100 | !retained");
    page_end_line(page);
    text_free(state);
}

const struct text_layout manual_list_layout = {sizeof(struct text), add_listed, finish_list};

static void print_meanings(struct page *page, const struct value *map) {
    for (size_t index = 0; index < map->count; index++) {
        page_print(page, "  %s", map->names[index]);
        print_wrapped(page, MEANING_COLUMN,
                      map->items[index].kind == VALUE_TEXT ? map->items[index].text : NULL);
    }
}

static void begin_part(struct page *page, const char *title) {
    page_end_line(page);
    print_styled(page, STYLE_HEADING, title);
}

static void add_entry(struct page *page, const struct record *record, void *state) {
    (void)state;
    print_styled(page, STYLE_COMMAND, record_text(record, "usage"));
    page_end_line(page);
    print_wrapped(page, 2, record_text(record, "summary"));
    if (record_text(record, "details") != NULL) {
        page_end_line(page);
        print_wrapped(page, 2, record_text(record, "details"));
    }
    if (record_value(record, "options")->count > 0) {
        begin_part(page, "Options");
        page_end_line(page);
        print_meanings(page, record_value(record, "options"));
    }
    const struct value *yields = record_value(record, "yields");
    for (size_t index = 0; index < yields->count; index++) {
        begin_part(page, "Yields");
        print_wrapped(page, 0, yields->names[index]);
        print_meanings(page, &yields->items[index]);
    }
    if (record_text(record, "input") != NULL) {
        begin_part(page, "From a pipe it takes");
        print_wrapped(page, 0, record_text(record, "input"));
    }
    if (record_value(record, "aliases")->count > 0) {
        begin_part(page, "Also typed as ");
        page_value(page, record_value(record, "aliases"));
        page_end_line(page);
    }
    if (record_text(record, "example") != NULL) {
        begin_part(page, "Example");
        page_end_line(page);
        page_pad(page, 2);
        print_styled(page, STYLE_COMMAND, record_text(record, "example"));
        page_end_line(page);
    }
}

const struct text_layout manual_entry_layout = {.add = add_entry};

/* Keeps Markdown from reading `*`, `<init>` or `[B` in prose as its own. */
static void append_prose(struct text *markdown, const char *prose) {
    for (; prose != NULL && *prose != '\0'; prose++) {
        text_append(markdown, strchr("*<>[|\\", *prose) != NULL ? "\\" : "");
        text_append_bytes(markdown, prose, 1);
    }
}

static void print_markdown(struct page *page, struct text *markdown, const char *opening) {
    page_print(page, "%s", opening);
    print_wrapped(page, opening[0] != '\0' ? 2 : 0, text_string(markdown));
    text_clear(markdown);
}

static void append_fields(struct text *markdown, const struct value *fields) {
    for (size_t index = 0; index < fields->count; index++) {
        text_format(markdown, "%s `%s`", index > 0 ? ";" : "", fields->names[index]);
        if (fields->items[index].kind == VALUE_TEXT) {
            text_append(markdown, " ");
            append_prose(markdown, fields->items[index].text);
        }
    }
}

static void print_markdown_items(struct page *page, const struct record *record,
                                 struct text *markdown) {
    const struct value *options = record_value(record, "options");
    const struct value *yields = record_value(record, "yields");
    const struct value *aliases = record_value(record, "aliases");
    for (size_t index = 0; index < options->count; index++) {
        text_format(markdown, "`%s`: ", options->names[index]);
        append_prose(markdown, options->items[index].text);
        print_markdown(page, markdown, "-");
    }
    if (record_text(record, "input") != NULL) {
        text_format(markdown, "Takes %s from a pipe", record_text(record, "input"));
        print_markdown(page, markdown, "-");
    }
    for (size_t index = 0; index < yields->count; index++) {
        text_format(markdown, "Yields **%s**:", yields->names[index]);
        append_fields(markdown, &yields->items[index]);
        print_markdown(page, markdown, "-");
    }
    for (size_t index = 0; index < aliases->count; index++) {
        text_format(markdown, "%s `%s`", index > 0 ? "," : "Also", aliases->items[index].text);
    }
    if (aliases->count > 0) {
        print_markdown(page, markdown, "-");
    }
    if (record_text(record, "example") != NULL) {
        page_print(page, "- Example: `%s`", record_text(record, "example"));
        page_end_line(page);
    }
}

static void print_preface(struct page *page) {
    print_wrapped(page, 0, "# Commands");
    page_end_line(page);
    print_wrapped(
        page, 0,
        "`make reference` writes this page from the command table, and `!help COMMAND` shows "
        "the same. [usage.md](usage.md) explains arguments, pipes and records. The examples "
        "run on the core that `make demo` leaves, but for those about Arm trace.");
}

static void add_markdown(struct page *page, const struct record *record, void *state) {
    if (((const struct text *)state)->length == 0) {
        print_preface(page);
    }
    if (enters_group(record, state)) {
        page_end_line(page);
        page_print(page, "## %s", record_text(record, "group"));
        page_end_line(page);
    }
    page_end_line(page);
    page_print(page, "### `%s`", record_text(record, "usage"));
    page_end_line(page);
    page_end_line(page);
    struct text markdown = {0};
    append_prose(&markdown, record_text(record, "summary"));
    text_append(&markdown, ". ");
    append_prose(&markdown, record_text(record, "details"));
    print_markdown(page, &markdown, "");
    page_end_line(page);
    print_markdown_items(page, record, &markdown);
    text_free(&markdown);
}

static void finish_markdown(struct page *page, void *state) {
    (void)page;
    text_free(state);
}

const struct text_layout manual_markdown_layout = {sizeof(struct text), add_markdown,
                                                   finish_markdown};
