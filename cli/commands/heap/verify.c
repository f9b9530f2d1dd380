/* Damage in the Java heap, and in malloc's. */
#include "ddr/analysis/objects/verify.h"
#include "cli/query/command.h"
#include "cli/render/page.h"
#include "core/malloc/native_heap.h"

struct damage_page {
    uint64_t last_array;
};

static void print_damage(struct page *page, const struct record *record, void *state) {
    struct damage_page *shown = state;
    const struct value *skipped = record_value(record, "skipped");
    const struct value *array = record_value(record, "array");
    page_pointer(page, "!hexdump", record_value(record, "address")->address);
    page_print(page, "  ");
    page_style(page, STYLE_ALARM);
    page_print(page, "%s", record_value(record, "problem")->text);
    page_end_line(page);
    if (skipped->number > 0) {
        page_print(page, "    ");
        page_value(page, skipped);
        page_print(page, " bytes skipped, up to the next object");
        page_end_line(page);
    }
    if (array->kind == VALUE_ADDRESS && array->address != shown->last_array) {
        shown->last_array = array->address;
        page_print(page, "    the array before it, which may have been overrun: ");
        page_pointer(page, "!object", array->address);
        page_print(page, "  %s, length ", record_value(record, "array_class")->text);
        page_value(page, record_value(record, "array_length"));
        page_end_line(page);
    }
}

static const struct column columns[] = {
    {"address", "the damaged object", "!hexdump", 0},
    {"problem", "what is wrong with it", NULL, 0},
    {"skipped", "the bytes from it to the next object that could be read", NULL, 0},
    {"previous", "the last sound object before it", "!object", 0},
    {"array", "the same, if that is an array of primitives", "!object", COLUMN_OBJECT},
    {"array_class", "that array's class", NULL, 0},
    {"array_length", "its length", NULL, 0},
};

static const struct text_layout layout = {sizeof(struct damage_page), print_damage, NULL};
static const struct schema damage_schema = SCHEMA("damage", columns, &layout);

static void print_no_damage(struct page *page, const struct record *record, void *state) {
    (void)state;
    page_print(page, record->values[0].boolean ? "No damage was found."
                                               : "No damage was found in what could be read.");
    page_end_line(page);
}

/* Only for a person: scripts count the records. */
static const struct column sound_columns[] = {{"whole", "whether all was checked", NULL, 0}};
static const struct text_layout sound_layout = {0, print_no_damage, NULL};
static const struct schema sound_schema = SCHEMA("no_damage", sound_columns, &sound_layout);

static void print_block_damage(struct page *page, const struct record *record, void *state) {
    (void)state;
    page_pointer(page, "!hexdump", record_value(record, "address")->address);
    page_print(page, "  ");
    page_style(page, STYLE_ALARM);
    page_print(page, "in malloc's heap, %s", record_value(record, "problem")->text);
    page_end_line(page);
    if (record_value(record, "block")->kind == VALUE_ADDRESS) {
        page_print(page, record_value(record, "overrun")->boolean
                             ? "    the block before it, which may have been overrun: "
                             : "    the freed block, which may have been used again: ");
        page_pointer(page, "!blocks", record_value(record, "block")->address);
        page_print(page, "  ");
        page_value(page, record_value(record, "block_bytes"));
        page_print(page, " bytes");
        page_end_line(page);
    }
}

static const struct column block_columns[] = {
    {"address", "the word of malloc's that is wrong", "!hexdump", 0},
    {"problem", "what is wrong with it", NULL, 0},
    {"overrun", "whether it is in a chunk's header, and not in a free list", NULL, 0},
    {"block", "the block before that header, or the freed one with the wrong link", "!blocks", 0},
    {"block_bytes", "that block's usable size", NULL, COLUMN_SIZE},
};

static const struct text_layout block_layout = {0, print_block_damage, NULL};
static const struct schema block_schema = SCHEMA("block_damage", block_columns, &block_layout);

struct damage_report {
    struct call *call;
    bool any;
};

static struct error *emit_damage(void *context, const struct heap_damage *damage) {
    struct damage_report *report = context;
    struct call *call = report->call;
    report->any = true;
    struct java_object before;
    const bool is_array = damage->previous != 0 &&
                          succeeded(vm_object_at(call->vm, damage->previous, &before)) &&
                          before.type->kind == CLASS_PRIMITIVE_ARRAY;
    const struct value values[] = {
        address_value(damage->address),
        text_value(damage->problem),
        count_value(damage->skipped_bytes),
        pointer_value(damage->previous),
        is_array ? address_value(before.address) : unknown_value(),
        is_array ? text_value(before.type->name) : unknown_value(),
        is_array ? count_value(before.length) : unknown_value(),
    };
    return call_emit(call, &damage_schema, values);
}

static struct error *verify_blocks(struct damage_report *report) {
    struct call *call = report->call;
    const struct native_heap *heap = NULL;
    TRY(process_native_heap(call->process, call->notes, &heap));
    if (!heap->is_walked) {
        notes_warn(call->notes, "native blocks are not checked: the allocator is %s",
                   heap->allocator);
    }
    for (size_t index = 0; index < heap->damage.count; index++) {
        const struct malloc_damage *damage = &heap->damage.items[index];
        if (damage->may_be_transient) {
            notes_warn(call->notes,
                       "a thread was inside malloc, so its arena is not fully checked");
            continue;
        }
        struct block block;
        const bool is_named = native_heap_find(heap, damage->culprit, &block);
        const struct value values[] = {address_value(damage->address), text_value(damage->problem),
                                       boolean_value(damage->is_overrun),
                                       is_named ? address_value(block.address) : unknown_value(),
                                       is_named ? count_value(block.bytes) : unknown_value()};
        report->any = true;
        TRY(call_emit(call, &block_schema, values));
    }
    return NULL;
}

static struct error *run_verify(struct call *call) {
    struct damage_report report = {call, false};
    TRY(call->process != NULL ? verify_blocks(&report) : NULL);
    TRY(target_verify(call->target, emit_damage, &report, call->notes));
    const struct value whole = boolean_value(!call->notes->partial);
    return report.any || call_audience(call) != AUDIENCE_PERSON
               ? NULL
               : call_emit(call, &sound_schema, &whole);
}

COMMAND(verify, .name = "verify", .aliases = "!gccheck", .group = GROUP_HEAP, .arguments = "",
        .summary = "Check objects' headers and references, and malloc's chunks and free lists",
        .details = "Native code that writes past the end of an array ruins the objects after it, "
                   "so the array before the damage is named too, as is the block before a damaged "
                   "chunk. The exit status is 3 if damage "
                   "is found.",
        .example = "!verify", .needs = NEEDS_VM, .yields = YIELDS(&damage_schema, &block_schema),
        .records_shown = 30, .run = run_verify);
