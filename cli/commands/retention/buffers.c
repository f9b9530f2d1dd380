/* Direct buffers and memory segments, whose bytes lie outside the heap and in none of its figures.
 */
#include "cli/commands/retention/retention.h"
#include "ddr/analysis/retention/direct_buffers.h"

static const struct column buffer_columns[] = {
    {"address", "the buffer or segment", "!object", COLUMN_OBJECT},
    {"kind", "allocated, mapped, foreign (with no cleaner), segment, view or freed", NULL, 0},
    {"capacity", "its capacity", NULL, COLUMN_SIZE},
    {"native_bytes", "the native memory that it owns", NULL, COLUMN_SIZE},
    {"live", "whether it is reachable, or for a segment its arena", NULL, 0},
    {"native_address", "where its bytes are", "!hexdump", 0},
    {"class", "its class", NULL, COLUMN_JSON_ONLY},
    {"cleaner", "whether a collection frees its memory once it is unreachable", NULL, 0},
    {"path", "the file that is mapped there, which only a core tells", NULL, 0},
};

static const struct {
    const char *kind;
    const char *words;
} summed_kinds[] = {
    {"allocated", "allocated"},
    {"foreign", "in buffers with no cleaner"},
    {"segment", "in memory segments"},
    {"mapped", "mapped"},
};

struct buffer_sums {
    uint64_t count;
    uint64_t by_kind[COUNT_OF(summed_kinds)];
    uint64_t collectable;
    uint64_t lost;
    bool saw_all_owners; /* they come first */
};

static void print_buffer(struct page *page, const struct record *record, void *state) {
    struct buffer_sums *sums = state;
    const char *kind = record_text(record, "kind");
    const uint64_t native_bytes = (uint64_t)record_value(record, "native_bytes")->number;
    const bool live = record_value(record, "live")->boolean;
    sums->count++;
    sums->saw_all_owners = native_bytes == 0;
    for (size_t index = 0; index < COUNT_OF(summed_kinds); index++) {
        sums->by_kind[index] += strcmp(kind, summed_kinds[index].kind) == 0 ? native_bytes : 0;
    }
    if (!live) {
        *(record_value(record, "cleaner")->boolean ? &sums->collectable : &sums->lost) +=
            native_bytes;
    }
    page_size(page, (uint64_t)record_value(record, "capacity")->number);
    page_pad(page, 12);
    page_print(page, "%s%s", kind, live ? "" : ", unreachable");
    page_pad(page, 36);
    page_pointer(page, "!object", record_value(record, "address")->address);
    page_print(page, "  ");
    page_pointer(page, "!hexdump", record_value(record, "native_address")->address);
    if (record_text(record, "path") != NULL) {
        page_print(page, "  %s", record_text(record, "path"));
    }
    page_end_line(page);
}

static void print_sums(struct page *page, void *state) {
    const struct buffer_sums *sums = state;
    const size_t last = COUNT_OF(summed_kinds) - 1;
    if ((page_is_cut_short(page) && !sums->saw_all_owners) || sums->count == 0) {
        return;
    }
    page_style(page, STYLE_HEADING);
    page_print(page, "Native memory: ");
    for (size_t index = 0; index <= last; index++) {
        if (sums->by_kind[index] > 0 || index == 0 || index == last) {
            page_print(page, index == 0 ? "" : index == last ? " and " : ", ");
            page_size(page, sums->by_kind[index]);
            page_print(page, " %s", summed_kinds[index].words);
        }
    }
    page_print(page, "; a collection would free ");
    page_size(page, sums->collectable);
    if (sums->lost > 0) {
        page_print(page, "; ");
        page_size(page, sums->lost);
        page_print(page, " is lost, in arenas that nobody can close");
    }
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
            text_value(buffer_kind_name(buffer->span.kind)),
            count_value(buffer->span.bytes),
            count_value(buffer->owned_bytes),
            boolean_value(buffer->is_live),
            address_value(buffer->span.address),
            text_value(node_class(heap, buffer->node)->name),
            boolean_value(buffer->span.has_cleaner),
            text_value(buffer->path),
        };
        TRY(call_emit(call, &buffer_schema, values));
    }
    if (buffers->count == 0) {
        notes_warn(call->notes, "there are no direct buffers or memory segments");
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

COMMAND(buffers, .name = "buffers", .group = GROUP_RETENTION, .arguments = "",
        .summary = "List direct buffers and memory segments, and the native memory that each owns",
        .details = "Largest first. No byte has two owners, so native_bytes can be summed: a slice "
                   "or duplicate is a view, and owns nothing. "
                   "A buffer with no cleaner, as JNI and Netty make them, owns its memory while it "
                   "is reachable.",
        .example = "!buffers", .needs = NEEDS_VM, .yields = YIELDS(&buffer_schema),
        .records_shown = 30, .run = run_buffers);
