/* The report's HTML: one file that loads nothing. A dump's text only ever stands between tags or in
 * a quoted attribute, escaped; the one script holds none of it. */
#ifndef CLI_RENDER_HTML_H
#define CLI_RENDER_HTML_H

#include "cli/query/record.h"
#include "core/base/notes.h"

void html_append_text(struct text *html, const char *text);

/* `remark` goes under the title. */
void html_begin_document(struct text *html, const char *title, const char *remark);
void html_end_document(struct text *html);

/* Links to sections are gathered apart, and then put in their place together. */
void html_append_link(struct text *html, const char *id, const char *title);
void html_append_navigation(struct text *html, const struct text *links);

/* `command` is the line that shows the same at the prompt. Unless it `wraps`, long lines scroll. */
void html_begin_section(struct text *html, const char *id, const char *title, const char *command,
                        bool wraps);
void html_end_section(struct text *html, const struct notes *notes);

/* `kind` is "faint", "warning" or "alarm". */
void html_append_paragraph(struct text *html, const char *kind, const char *text);

/* What a page with colour wrote, with its styles. */
void html_append_page(struct text *html, const char *written);

/* The dominator tree as boxes, each as wide as what it retains and under its dominator.
 * Begin with `{.html = html}`. */
struct html_tree {
    struct text *html;
    VECTOR(uint64_t) unclaimed; /* for each open box, the bytes that no box under it has taken */
};

/* Takes the records of `!dominators --depth N`, parents first. */
void html_tree_add(struct html_tree *tree, const struct record *record);
void html_tree_end(struct html_tree *tree);

#endif
