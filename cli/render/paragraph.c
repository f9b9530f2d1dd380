#include "cli/render/paragraph.h"

enum {
    LINE_WIDTH = 95
};

void page_paragraph(struct page *page, size_t indent, const char *words) {
    const size_t edge = page_right_edge(page, LINE_WIDTH);
    for (size_t width = 0; *words != '\0'; words += strspn(words, " ")) {
        const size_t length = strcspn(words, " ");
        if (width > 0 && indent + width + length >= edge) {
            page_end_line(page);
            page_pad(page, indent);
            width = 0;
        }
        page_print(page, "%s%.*s", width > 0 ? " " : "", (int)length, words);
        width += length + 1;
        words += length;
    }
    page_end_line(page);
}
