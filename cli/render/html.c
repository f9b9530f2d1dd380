#include "cli/render/html.h"

#include "cli/render/escape.h"
#include "cli/render/page_state.h"

enum {
    HUES = 360
};

static const char style_sheet[] =
    ":root{color-scheme:light dark;--ink:#1c2128;--paper:#fff;--panel:#f4f6f8;--line:#d0d7de;"
    "--faint:#59636e;--alarm:#b3202c;--command:#0a5fb4;--warning:#7d5200;--tint:82%}\n"
    "@media(prefers-color-scheme:dark){:root{--ink:#e3e8ee;--paper:#11151a;--panel:#1a2027;"
    "--line:#39424d;--faint:#9aa5b1;--alarm:#ff8b85;--command:#79b8ff;--warning:#e5b84b;"
    "--tint:29%}}\n"
    "body{font:15px/1.5 system-ui,sans-serif;color:var(--ink);background:var(--paper);"
    "max-width:76rem;margin:0 auto;padding:1rem 1.5rem 4rem}\n"
    "h1{font-size:1.5rem;margin:.5rem 0 0;overflow-wrap:anywhere}\n"
    "h2{font-size:1.15rem;margin:2rem 0 .5rem}\n"
    "h2 code{font-size:.8rem;font-weight:400;color:var(--faint);margin-left:.75rem}\n"
    "p{margin:.4rem 0;overflow-wrap:anywhere}\n"
    "pre{font:13px/1.45 ui-monospace,monospace;background:var(--panel);margin:0;"
    "border:1px solid var(--line);border-radius:6px;padding:.75rem 1rem;max-height:34rem;"
    "overflow:auto}\n"
    "nav{display:flex;flex-wrap:wrap;gap:.2rem 1rem;margin:.75rem 0}a{color:var(--command)}\n"
    ".prose pre{white-space:pre-wrap;overflow-wrap:anywhere}\n"
    "@media(max-width:40rem){body{padding:.5rem}"
    "pre{font-size:11px;padding:.5rem;white-space:pre-wrap;overflow-wrap:anywhere}}\n"
    ".heading{font-weight:700}.faint{color:var(--faint)}.command{color:var(--command)}\n"
    ".alarm{color:var(--alarm);font-weight:700}.warning{color:var(--warning)}\n"
    ".row{display:flex}.row>div{flex-basis:0;min-width:0;overflow:hidden}\n"
    ".row.zoomed>div:not(.chosen){display:none}\n"
    ".box{display:block;width:100%;height:1.8rem;padding:0;border:0;color:inherit;cursor:pointer;"
    "font:12px system-ui,sans-serif;text-align:left;text-indent:.4rem;white-space:nowrap;"
    "overflow:hidden;text-overflow:ellipsis;box-shadow:inset -1px -1px var(--paper);"
    "background:hsl(var(--hue) 45% var(--tint))}\n"
    ".box.rest{background:var(--line)}.box:hover,.box:focus-visible{filter:brightness(1.12)}\n"
    ".box:focus-visible{outline:2px solid var(--ink);outline-offset:-2px}\n"
    /* Browsers leave backgrounds and shadows off paper unless they are told not to. */
    ".box{-webkit-print-color-adjust:exact;print-color-adjust:exact}\n"
    "@media print{pre{max-height:none;white-space:pre-wrap}nav{display:none}}\n";

/* Only boxes that are wide enough to see are tab stops. A touch screen has no tooltips, so the
 * caption has the chosen box's whole label. */
static const char zoom_script[] =
    "function setTabStops() {\n"
    "  const boxes = [...document.querySelectorAll('.box')];\n"
    "  const widths = boxes.map(box => box.offsetWidth);\n"
    "  boxes.forEach((box, index) => box.tabIndex = widths[index] >= 24 ? 0 : -1);\n"
    "}\n"
    "function zoomTo(box) {\n"
    "  const section = box.closest('section');\n"
    "  for (const marked of section.querySelectorAll('.zoomed, .chosen'))\n"
    "    marked.classList.remove('zoomed', 'chosen');\n"
    "  let node = box.parentNode;\n"
    "  for (; node.parentNode.classList.contains('row'); node = node.parentNode.parentNode) {\n"
    "    node.classList.add('chosen');\n"
    "    node.parentNode.classList.add('zoomed');\n"
    "  }\n"
    "  section.querySelector('.caption').textContent = box.title;\n"
    "  setTabStops();\n"
    "}\n"
    "addEventListener('click', event => event.target.matches('.box') && zoomTo(event.target));\n"
    "addEventListener('keydown', event => {\n"
    "  if (event.key !== 'Escape') return;\n"
    "  for (const caption of document.querySelectorAll('.caption'))\n"
    "    zoomTo(caption.parentNode.querySelector('.box'));\n"
    "});\n"
    "addEventListener('resize', setTabStops);\n"
    "setTabStops();\n";

static void append_entities(struct text *html, const char *text, size_t length) {
    for (size_t index = 0; index < length; index++) {
        if (strchr("<>&\"'", text[index]) != NULL) {
            text_format(html, "&#%d;", text[index]);
        } else {
            text_append_bytes(html, &text[index], 1);
        }
    }
}

void html_append_text(struct text *html, const char *text) {
    struct text plain = {0};
    escape_for_terminal(&plain, text, strlen(text));
    append_entities(html, plain.bytes, plain.length);
    text_free(&plain);
}

static void append_between(struct text *html, const char *before, const char *text,
                           const char *after) {
    text_append(html, before);
    html_append_text(html, text);
    text_append(html, after);
}

void html_append_paragraph(struct text *html, const char *kind, const char *text) {
    text_format(html, "<p class=\"%s\">", kind);
    append_between(html, "", text, "</p>\n");
}

void html_begin_document(struct text *html, const char *title, const char *remark) {
    text_append(html, "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
                      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                      "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n");
    append_between(html, "<title>", title, "</title>\n");
    text_format(html, "<style>\n%s</style>\n</head>\n<body>\n", style_sheet);
    append_between(html, "<h1>", title, "</h1>\n");
    html_append_paragraph(html, "faint", remark);
}

void html_end_document(struct text *html) {
    text_format(html, "<script>\n%s</script>\n</body>\n</html>\n", zoom_script);
}

void html_append_link(struct text *html, const char *id, const char *title) {
    text_format(html, "<a href=\"#%s\">", id);
    append_between(html, "", title, "</a>\n");
}

void html_append_navigation(struct text *html, const struct text *links) {
    text_format(html, "<nav>\n%s</nav>\n", text_string(links));
}

void html_begin_section(struct text *html, const char *id, const char *title, const char *command,
                        bool wraps) {
    text_format(html, "<section id=\"%s\"%s>\n", id, wraps ? " class=\"prose\"" : "");
    append_between(html, "<h2>", title, " ");
    append_between(html, "<code>", command, "</code></h2>\n");
}

void html_end_section(struct text *html, const struct notes *notes) {
    if (notes->partial) {
        html_append_paragraph(html, "alarm", "This part is incomplete:");
    }
    for (size_t index = 0; index < notes->messages.count; index++) {
        html_append_paragraph(html, "warning", notes->messages.items[index].message);
    }
    text_append(html, "</section>\n");
}

/* Steps over a run of style codes, and gives the CSS class of the last: null for plain text. A page
 * has escaped the dump's own ESC bytes, so each one that is left begins a code. */
static const char *take_style(const char **written) {
    static const char *const classes[] = {
        [STYLE_HEADING] = "heading",
        [STYLE_FAINT] = "faint",
        [STYLE_ALARM] = "alarm",
        [STYLE_COMMAND] = "command",
    };
    const char *kind = NULL;
    while (**written == '\033') {
        const size_t length = strcspn(*written, "m") + 1;
        for (enum style style = STYLE_PLAIN; style < COUNT_OF(classes); style++) {
            kind = strncmp(*written, page_style_code(style), length) == 0 ? classes[style] : kind;
        }
        *written += length;
    }
    return kind;
}

void html_append_page(struct text *html, const char *written) {
    text_append(html, "<pre>");
    while (*written != '\0') {
        const char *kind = take_style(&written);
        const size_t length = strcspn(written, "\033");
        if (kind != NULL) {
            text_format(html, "<span class=\"%s\">", kind);
        }
        append_entities(html, written, length);
        text_append(html, kind != NULL ? "</span>" : "");
        written += length;
    }
    text_append(html, "</pre>\n");
}

static void close_boxes(struct html_tree *tree, size_t depth) {
    while (tree->unclaimed.count > depth) {
        text_format(tree->html, "<div style=\"flex-grow:%" PRIu64 "\"></div></div></div>\n",
                    tree->unclaimed.items[--tree->unclaimed.count]);
    }
}

static uint32_t hue_of(const char *name) {
    uint32_t hash = 0;
    for (; *name != '\0'; name++) {
        hash = 31 * hash + (uint8_t)*name;
    }
    return hash % HUES;
}

/* `class_name` gives the colour, and is null for a grey box. */
static void open_box(struct html_tree *tree, const char *label, const char *class_name,
                     uint64_t bytes) {
    text_format(tree->html,
                "<div style=\"flex-grow:%" PRIu64 "\"><button tabindex=\"-1\" class=\"box", bytes);
    if (class_name != NULL) {
        text_format(tree->html, "\" style=\"--hue:%" PRIu32, hue_of(class_name));
    } else {
        text_append(tree->html, " rest");
    }
    append_between(tree->html, "\" title=\"", label, "\">");
    append_between(tree->html, "", label, "</button><div class=\"row\">");
    VECTOR_PUSH(&tree->unclaimed, bytes);
}

static void append_label(struct text *label, const struct record *record, uint64_t bytes) {
    const char *via = record_text(record, "via");
    const char *name = record_text(record, "name");
    const char *description = name != NULL ? name : record_text(record, "description");
    const struct value *others = record_value(record, "objects");
    const bool described = description != NULL && description[0] != '\0';
    text_append_size(label, bytes);
    if (others->kind == VALUE_NUMBER) {
        text_append(label, name != NULL ? " kept by " : " in ");
        text_append_count(label, others->number);
        text_append(label, name != NULL ? "" : described ? " smaller," : " smaller");
    }
    if (described) {
        text_format(label, " %s", description);
    }
    if (via != NULL) {
        text_format(label, " (%s)", via);
    }
    if (record_object(record) != 0) {
        text_format(label, " !object " ADDRESS_FORMAT, record_object(record));
    }
}

void html_tree_add(struct html_tree *tree, const struct record *record) {
    const size_t depth = (size_t)record_value(record, "depth")->number;
    const uint64_t bytes = (uint64_t)record_value(record, "retained")->number;
    if (tree->unclaimed.count == 0) {
        html_append_paragraph(
            tree->html, "faint",
            "Each box is as wide as the memory that would go with it, and lies "
            "under what keeps it. Click one to zoom in; one above, or Escape, zooms out.");
        html_append_paragraph(tree->html, "caption", "All reachable objects");
        open_box(tree, "All reachable objects", NULL, 0);
    }
    close_boxes(tree, larger(depth, 1));
    if (tree->unclaimed.count != depth) {
        return;
    }
    uint64_t *unclaimed = &tree->unclaimed.items[depth - 1];
    *unclaimed -= smaller(bytes, *unclaimed);
    struct text label = {0};
    append_label(&label, record, bytes);
    const bool is_object = strcmp(record->schema->type, "dominator") == 0;
    open_box(tree, text_string(&label), record_text(record, is_object ? "class" : "name"), bytes);
    text_free(&label);
}

void html_tree_end(struct html_tree *tree) {
    close_boxes(tree, 0);
    VECTOR_FREE(&tree->unclaimed);
}
