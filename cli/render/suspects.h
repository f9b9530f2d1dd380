/* The text layout that leak suspects share: a numbered paragraph, and titled lines below it. */
#ifndef CLI_RENDER_SUSPECTS_H
#define CLI_RENDER_SUSPECTS_H

#include "cli/render/page.h"

/* `count` is that of the suspects shown so far, and is raised. */
void page_suspect_summary(struct page *page, uint32_t *count, const char *summary);

/* Begins a line, as far as its value. */
void page_suspect_title(struct page *page, const char *title);

/* A titled paragraph. */
void page_suspect_prose(struct page *page, const char *title, const char *words);

/* A line for each step of a path from path_append_text. */
void page_suspect_path(struct page *page, const char *title, const char *path);

#endif
