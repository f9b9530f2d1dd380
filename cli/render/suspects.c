#include "cli/render/suspects.h"

#include "cli/render/paragraph.h"
#include "ddr/analysis/retention/root_path.h"

enum {
    INDENT = 3,
    VALUE_COLUMN = 13,
};

void page_suspect_title(struct page *page, const char *title) {
    page_style(page, STYLE_FAINT);
    page_print(page, "%*s%s", INDENT, "", title);
    page_style(page, STYLE_PLAIN);
    page_pad(page, VALUE_COLUMN);
}

void page_suspect_prose(struct page *page, const char *title, const char *words) {
    page_suspect_title(page, title);
    page_print(page, "- ");
    page_paragraph(page, VALUE_COLUMN + strlen("- "), words);
}

void page_suspect_path(struct page *page, const char *title, const char *path) {
    for (const char *step = path, *arrow = path; arrow != NULL;) {
        arrow = strstr(step, PATH_ARROW);
        page_suspect_title(page, step == path ? title : "");
        page_print(page, "%s%.*s", step == path ? "" : "-> ",
                   (int)(arrow != NULL ? (size_t)(arrow - step) : strlen(step)), step);
        page_end_line(page);
        step = arrow != NULL ? arrow + strlen(PATH_ARROW) : step;
    }
}

void page_suspect_summary(struct page *page, uint32_t *count, const char *summary) {
    if ((*count)++ > 0) {
        page_end_line(page);
    }
    page_style(page, STYLE_HEADING);
    page_print(page, "%" PRIu32 ". ", *count);
    page_style(page, STYLE_PLAIN);
    page_paragraph(page, INDENT, summary);
}
