/* Prose that is wrapped to the terminal. */
#ifndef CLI_RENDER_PARAGRAPH_H
#define CLI_RENDER_PARAGRAPH_H

#include "cli/render/page.h"

/* The first line has been begun, as far as `indent`. It ends the last one. */
void page_paragraph(struct page *page, size_t indent, const char *words);

#endif
