#include "cli/commands/retention/native_leaks.h"

#include "cli/render/suspects.h"
#include "ddr/analysis/native/native_leaks.h"

static void print_pointer(struct page *page, const char *title, const char *opener,
                          const struct value *address) {
    if (address->kind == VALUE_ADDRESS) {
        page_suspect_title(page, title);
        page_pointer(page, opener, address->address);
        page_end_line(page);
    }
}

static void print_suspect(struct page *page, const struct record *record, void *state) {
    page_suspect_summary(page, state, record_value(record, "summary")->text);
    print_pointer(page, "object", "!object", record_value(record, "address"));
    print_pointer(page, record_value(record, "mapped")->boolean ? "mapping" : "block", "!hexdump",
                  record_value(record, "block"));
    if (record_text(record, "path") != NULL && record_object(record) != 0) {
        page_suspect_path(page, "path", record_text(record, "path"));
    }
}

static const struct column columns[] = {
    {"class", "of the Java objects that hold the memory; for lost blocks, their C++ class", NULL,
     0},
    {"native_bytes", "the usable bytes of the blocks, or the size of the mappings", NULL,
     COLUMN_SIZE},
    {"blocks", "how many blocks or mappings", NULL, 0},
    {"held", "by java, native code, only garbage, or nothing", NULL, 0},
    {"path", "from a GC root to one of the objects, or the library's variable", NULL, 0},
    {"instances", "how many objects; or how many lost blocks lead to the others", NULL, 0},
    {"address", "one of the objects", "!object", COLUMN_OBJECT},
    {"block", "one of the blocks or mappings", "!hexdump", 0},
    {"mapped", "whether they are mappings, and not malloc's", NULL, 0},
    {"contents", "the text that a lost block begins with", NULL, 0},
    {"summary", "the diagnosis, in a few sentences", NULL, 0},
};

static const struct text_layout layout = {sizeof(uint32_t), print_suspect, NULL};
const struct schema native_suspect_schema = SCHEMA("native_suspect", columns, &layout);

static struct error *emit_suspect(struct call *call, const struct native_suspect *suspect) {
    const struct value values[] = {
        text_value(suspect->class_name),
        count_value(suspect->bytes),
        count_value(suspect->blocks),
        text_value(held_name(suspect->held)),
        text_value(suspect->path),
        suspect->owners > 0 ? count_value(suspect->owners) : unknown_value(),
        pointer_value(suspect->object),
        address_value(suspect->example),
        boolean_value(suspect->is_mapping),
        text_value(suspect->contents),
        text_value(suspect->summary),
    };
    return call_emit(call, &native_suspect_schema, values);
}

static struct error *list_suspects(struct call *call, struct traced_heap *heap,
                                   struct native_suspect_list *suspects) {
    const struct native_graph *graph = NULL;
    TRY(find_native_suspects(heap, suspects));
    TRY(target_native_graph(call->target, call->notes, &graph));
    if (suspects->count == 0) {
        notes_warn(
            call->notes,
            "no suspect: outside the VM's own, no group of blocks has both %d MiB and %d%% of "
            "what malloc has in use",
            NATIVE_SUSPECT_MEBIBYTES, NATIVE_SUSPECT_PERCENT);
    }
    struct text totals = {0};
    native_totals_append(native_graph_totals(graph), &totals);
    notes_warn(call->notes, "%s (!memory has the rest of the process)", text_string(&totals));
    text_free(&totals);
    notes_warn(call->notes, CONSERVATIVE_WARNING);
    for (size_t index = 0; index < suspects->count; index++) {
        TRY(emit_suspect(call, &suspects->items[index]));
    }
    return NULL;
}

static struct error *ask_native_leaks(struct call *call, struct traced_heap *heap) {
    struct native_suspect_list suspects = {0};
    struct error *error = list_suspects(call, heap, &suspects);
    VECTOR_FREE(&suspects);
    return error;
}

struct error *run_native_leaks(struct call *call) {
    struct process *process = NULL;
    const struct native_heap *blocks = NULL;
    TRY(target_process(call->target, &process));
    TRY(process_native_heap(process, call->notes, &blocks));
    TRY(native_heap_require_blocks(blocks));
    return ask_heap(call, false, ask_native_leaks);
}

void point_to_native_leaks(struct call *call, uint64_t reachable_bytes) {
    const uint64_t bytes = native_bytes_outweighing(call->target, reachable_bytes);
    if (bytes > 0) {
        struct text sizes = {0};
        text_append_size(&sizes, bytes);
        text_append(&sizes, ", and the reachable heap only ");
        text_append_size(&sizes, reachable_bytes);
        notes_warn(call->notes, "malloc has %s: see !leaks --native and !memory",
                   text_string(&sizes));
        text_free(&sizes);
    }
}
