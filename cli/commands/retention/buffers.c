/* Direct buffers, whose bytes lie outside the heap and in none of its figures. */
#include "cli/commands/retention/retention.h"
#include "ddr/analysis/retention/direct_buffers.h"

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

static struct error *list_buffers(struct call *call, struct traced_heap *heap,
                                  struct buffer_list *buffers) {
    TRY(find_direct_buffers(heap, buffers));
    for (size_t index = 0; index < buffers->count; index++) {
        const struct found_buffer *buffer = &buffers->items[index];
        const struct value values[] = {
            address_value(node_address(heap, buffer->node)),
            text_value(buffer_kind_name(buffer->kind)),
            count_value(buffer->capacity),
            count_value(buffer_owned_bytes(buffer)),
            boolean_value(buffer->is_live),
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
