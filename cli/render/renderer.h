/* The end of a pipe: shows each record as JSON, in its schema's own layout, or in a table. */
#ifndef CLI_RENDER_RENDERER_H
#define CLI_RENDER_RENDERER_H

#include "cli/render/page_state.h"
#include "core/base/vector.h"

struct layout_use {
    const struct text_layout *layout;
    void *state;
};

/* Set `page`'s first four members and `json`; the rest starts as zero. */
struct renderer {
    struct page page;
    bool json;
    const struct schema *table_schema;
    struct table *table;
    VECTOR(struct layout_use) layouts;
    struct text encoded;
};

/* ERROR_ENOUGH once the page has stopped. The record's schema has to outlive the renderer. */
MUST_USE struct error *renderer_add(struct renderer *renderer, const struct record *record);

/* Prints what was held back, and releases everything but the page, which is still open. */
void renderer_finish(struct renderer *renderer);

#endif
