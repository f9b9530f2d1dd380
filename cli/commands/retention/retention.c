#include "cli/commands/retention/retention.h"

#include <math.h>

#include "ddr/model/lookup.h"

struct error *ask_heap(struct call *call, bool takes_objects, heap_question *ask) {
    for (size_t index = 0; takes_objects && index < call->argument_count; index++) {
        struct java_object object;
        TRY(lookup_object(call->vm, call->arguments[index], call->notes, &object));
    }
    struct traced_heap heap;
    struct error *error = traced_heap_open(call->target, call->notes, &heap);
    error = error != NULL ? error : ask(call, &heap);
    traced_heap_close(&heap);
    return error;
}

static struct error *choose_object(void *context, const struct java_object *object) {
    struct node_choice *choice = context;
    uint32_t node = 0;
    TRY(object_graph_require_node(choice->heap->graph, object->address, &node));
    choice->count += bitmap_claim(choice->nodes, node);
    return NULL;
}

struct error *choose_nodes(struct call *call, struct traced_heap *heap,
                           struct node_choice *choice) {
    *choice = (struct node_choice){.heap = heap};
    TRY(SCRATCH_SET(heap, choice->nodes));
    return call_each_object(call, choose_object, choice);
}

struct value percent_value(uint64_t part, uint64_t whole) {
    return real_value(round(1000 * (double)part / (double)larger(whole, 1)) / 10);
}

struct value whole_text_value(const struct text *text) {
    return counted_text_value(text_string(text), text->length);
}

void page_size_and_share(struct page *page, const struct record *record, const char *size_column) {
    struct text size = {0};
    text_append_size(&size, (uint64_t)record_value(record, size_column)->number);
    page_print(page, "%11s %5.1f%%", text_string(&size), record_value(record, "percent")->real);
    text_free(&size);
}
