#include "cli/render/renderer.h"

#include "cli/render/json.h"
#include "cli/render/table.h"

static void *layout_state(struct renderer *renderer, const struct text_layout *layout) {
    for (size_t index = 0; index < renderer->layouts.count; index++) {
        if (renderer->layouts.items[index].layout == layout) {
            return renderer->layouts.items[index].state;
        }
    }
    void *state = allocate(1, layout->state_size);
    VECTOR_PUSH(&renderer->layouts, (struct layout_use){layout, state});
    return state;
}

static void end_table(struct renderer *renderer) {
    table_end(renderer->table);
    renderer->table = NULL;
    renderer->table_schema = NULL;
}

static void add_as_text(struct renderer *renderer, const struct record *record) {
    const struct schema *schema = record->schema;
    if (renderer->table != NULL && renderer->table_schema != schema) {
        end_table(renderer);
        page_end_line(&renderer->page);
    }
    if (schema->layout != NULL) {
        schema->layout->add(&renderer->page, record, layout_state(renderer, schema->layout));
        return;
    }
    if (renderer->table == NULL) {
        renderer->table = table_begin(&renderer->page, schema);
        renderer->table_schema = schema;
    }
    table_add(renderer->table, record);
}

struct error *renderer_add(struct renderer *renderer, const struct record *record) {
    if (renderer->json) {
        text_clear(&renderer->encoded);
        json_append_record(&renderer->encoded, record);
        page_write(&renderer->page, &renderer->encoded);
    } else {
        add_as_text(renderer, record);
    }
    return renderer->page.stopped ? error_create(ERROR_ENOUGH, "the reader has left") : NULL;
}

void renderer_finish(struct renderer *renderer) {
    end_table(renderer);
    for (size_t index = 0; index < renderer->layouts.count; index++) {
        const struct layout_use *use = &renderer->layouts.items[index];
        if (use->layout->finish != NULL) {
            use->layout->finish(&renderer->page, use->state);
        }
        free(use->state);
    }
    VECTOR_FREE(&renderer->layouts);
    text_free(&renderer->encoded);
}
