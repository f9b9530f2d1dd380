/* Direct buffers, whose bytes lie outside the heap and in none of its figures. */
#include "ddr/analysis/objects/buffers.h"
#include "cli/commands/retention/retention.h"

static const struct column buffer_columns[] = {
    {"address", "the buffer", "!object", COLUMN_OBJECT},
    {"kind", "allocated, mapped, freed, a view of another's memory, or foreign", NULL, 0},
    {"capacity", "its capacity", NULL, COLUMN_SIZE},
    {"native_bytes", "the native memory that it owns", NULL, COLUMN_SIZE},
    {"live", "whether it is reachable; if not, the next collection frees its memory", NULL, 0},
    {"native_address", "where its bytes are", "!hexdump", 0},
    {"class", "its class", NULL, COLUMN_JSON_ONLY},
};

struct buffer_sums {
    uint64_t count;
    uint64_t allocated;
    uint64_t mapped;
    uint64_t unreachable;
};

static void print_buffer(struct page *page, const struct record *record, void *state) {
    struct buffer_sums *sums = state;
    const char *kind = record_value(record, "kind")->text;
    const uint64_t native_bytes = (uint64_t)record_value(record, "native_bytes")->number;
    const bool live = record_value(record, "live")->boolean;
    sums->count++;
    *(strcmp(kind, "mapped") == 0 ? &sums->mapped : &sums->allocated) += native_bytes;
    sums->unreachable += live ? 0 : native_bytes;
    page_size(page, (uint64_t)record_value(record, "capacity")->number);
    page_pad(page, 12);
    page_print(page, "%s%s", kind, live ? "" : ", unreachable");
    page_pad(page, 36);
    page_pointer(page, "!object", record_value(record, "address")->address);
    page_print(page, "  ");
    page_pointer(page, "!hexdump", record_value(record, "native_address")->address);
    page_end_line(page);
}

static void print_sums(struct page *page, void *state) {
    const struct buffer_sums *sums = state;
    if (page_is_cut_short(page) || sums->count == 0) {
        return;
    }
    page_style(page, STYLE_HEADING);
    page_print(page, "Native memory: ");
    page_size(page, sums->allocated);
    page_print(page, " allocated and ");
    page_size(page, sums->mapped);
    page_print(page, " mapped; a collection would free ");
    page_size(page, sums->unreachable);
    page_end_line(page);
}

static const struct text_layout buffer_layout = {sizeof(struct buffer_sums), print_buffer,
                                                 print_sums};
static const struct schema buffer_schema = SCHEMA("buffer", buffer_columns, &buffer_layout);

struct found_buffer {
    uint64_t native_address;
    uint32_t node;
    uint32_t capacity;
    enum buffer_kind kind;
};

struct buffer_list VECTOR_OF(struct found_buffer);

static uint64_t owned_bytes(const struct found_buffer *buffer) {
    return buffer->kind == BUFFER_ALLOCATED || buffer->kind == BUFFER_MAPPED ? buffer->capacity : 0;
}

static int compare_buffers(const void *left_item, const void *right_item) {
    const struct found_buffer *left = left_item;
    const struct found_buffer *right = right_item;
    const int order = compare_unsigned(owned_bytes(right), owned_bytes(left));
    return order != 0 ? order : compare_unsigned(left->node, right->node);
}

static struct error *add_buffer(const struct traced_heap *heap, uint32_t node,
                                struct buffer_list *buffers) {
    struct java_object object;
    struct byte_buffer buffer;
    TRY(vm_object_at(heap->vm, node_address(heap, node), &object));
    TRY(buffer_open(heap->vm, &object, &buffer));
    VECTOR_PUSH(buffers,
                (struct found_buffer){buffer.native_address, node, buffer.capacity, buffer.kind});
    return NULL;
}

static struct error *list_buffers(struct call *call, struct traced_heap *heap,
                                  struct buffer_list *buffers) {
    const uint64_t *live = NULL;
    const bool *is_direct = traced_heap_subclasses(heap, "java.nio.DirectByteBuffer");
    TRY(target_live_nodes(call->target, call->notes, &live));
    for (uint32_t node = 1; node < heap->rows->node_count; node++) {
        if (is_direct[graph_shape(heap->rows, node)->class_index]) {
            struct error *error = add_buffer(heap, node, buffers);
            /* Garbage may refer to what has been collected since. */
            if (bitmap_test(live, node)) {
                TRY(notes_absorb(call->notes, error, "a buffer is left out"));
            } else {
                error_free(error);
            }
        }
    }
    VECTOR_SORT(buffers, compare_buffers);
    for (size_t index = 0; index < buffers->count; index++) {
        const struct found_buffer *buffer = &buffers->items[index];
        const struct value values[] = {
            address_value(node_address(heap, buffer->node)),
            text_value(buffer_kind_name(buffer->kind)),
            count_value(buffer->capacity),
            count_value(owned_bytes(buffer)),
            boolean_value(bitmap_test(live, buffer->node)),
            address_value(buffer->native_address),
            text_value(node_class(heap, buffer->node)->name),
        };
        TRY(call_emit(call, &buffer_schema, values));
    }
    if (buffers->count == 0) {
        notes_warn(call->notes, "there are no direct buffers");
    }
    return NULL;
}

static struct error *ask_buffers(struct call *call, struct traced_heap *heap) {
    struct buffer_list buffers = {0};
    struct error *error = list_buffers(call, heap, &buffers);
    VECTOR_FREE(&buffers);
    return error;
}

static struct error *run_buffers(struct call *call) {
    return call->vm->operations->read_field == NULL ? vm_lacks(call->vm, "field values")
                                                    : ask_heap(call, false, ask_buffers);
}

COMMAND(
    buffers, .name = "buffers", .group = GROUP_RETENTION, .arguments = "",
    .summary = "List the direct buffers and the native memory that each owns, largest first",
    .details = "A slice or duplicate is a view, and owns nothing, so native_bytes can be summed.",
    .example = "!buffers", .needs = NEEDS_VM, .yields = YIELDS(&buffer_schema), .records_shown = 30,
    .run = run_buffers);
