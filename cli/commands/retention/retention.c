#include "cli/commands/retention/retention.h"

#include <math.h>

#include "ddr/analysis/native/native_weights.h"
#include "ddr/analysis/threads/local_paths.h"

struct error *ask_heap(struct call *call, bool takes_objects, heap_question *ask) {
    for (size_t index = 0; takes_objects && index < call->argument_count; index++) {
        struct java_object object;
        TRY(target_lookup_object(call->target, call->arguments[index], call->notes, &object));
    }
    struct traced_heap heap;
    struct error *error = traced_heap_open(call->target, call->notes, &heap);
    error = error != NULL ? error : ask(call, &heap);
    traced_heap_close(&heap);
    return error;
}

struct error *apply_native_option(struct call *call, struct traced_heap *heap) {
    return call_has_option(call, "--native") ? traced_heap_include_native(heap) : NULL;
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

struct error *choose_paths(struct call *call, const struct node_choice *choice,
                           const uint32_t **previous) {
    struct cut cut;
    TRY(cut_begin(choice->heap, &cut));
    TRY(call_has_option(call, "--strong") ? cut_soft_references(&cut) : NULL);
    const char *const *excluded = NULL;
    for (size_t use = 0; (excluded = call_option(call, "--exclude", use)) != NULL; use++) {
        TRY(cut_named_or_instances(&cut, excluded[0]));
    }
    /* An object is not in its own way. */
    FOR_EACH_NODE(node, choice->heap, choice->nodes) {
        bitmap_clear(cut.nodes, node);
    }
    return best_paths_around(&cut, choice->nodes, previous);
}

struct value holders_value(struct traced_heap *heap, const struct holders *holders) {
    static const char *const names[] = {"holder", "path"};
    struct value *items = arena_allocate(&heap->arena, holders->count, sizeof(*items));
    for (size_t index = 0; index < holders->count; index++) {
        const struct value parts[] = {text_value(holders->items[index].name),
                                      text_value(holders->items[index].path)};
        const struct value item = map_value(names, parts, COUNT_OF(parts));
        items[index] = value_copy(&heap->arena, &item);
    }
    return list_value(items, holders->count);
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
