/* Damage in the heap. */
#include "ddr/analysis/objects/verify.h"
#include "cli/query/command.h"
#include "cli/render/page.h"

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

static struct error *run_verify(struct call *call) {
    struct damage_report report = {call, false};
    TRY(target_verify(call->target, emit_damage, &report, call->notes));
    const struct value whole = boolean_value(!call->notes->partial);
    return report.any || call_audience(call) != AUDIENCE_PERSON
               ? NULL
               : call_emit(call, &sound_schema, &whole);
}

COMMAND(verify, .name = "verify", .aliases = "!gccheck", .group = GROUP_HEAP, .arguments = "",
        .summary = "Check every object's header, and every reachable object's references",
        .details = "Native code that writes past the end of an array ruins the objects after it, "
                   "so the array before the damage is named too. The exit status is 3 if damage "
                   "is found.",
        .example = "!verify", .needs = NEEDS_VM, .yields = YIELDS(&damage_schema),
        .records_shown = 30, .run = run_verify);
