#include "cli/commands/retention/leaks_diff.h"

#include "cli/render/suspects.h"
#include "ddr/analysis/retention/growth.h"
#include "ddr/model/java_text.h"

enum {
    HOLDERS_SHOWN = 10 /* to a person */
};

static void append_entries(struct text *text, const struct record *record, const char *unit) {
    const struct value *then = record_value(record, "entries_before");
    const struct value *now = record_value(record, "entries");
    if (then->kind == VALUE_NUMBER && now->kind == VALUE_NUMBER) {
        text_append(text, ", and from ");
        text_append_count(text, then->number);
        text_append(text, " to ");
        text_append_count(text, now->number);
        text_format(text, " %s", unit);
    }
}

static void print_growth(struct page *page, const struct record *record, void *state) {
    const char *class_name = record_text(record, "class");
    const struct value *instances = record_value(record, "instances");
    struct text summary = {0};
    text_append(&summary, "+");
    text_append_size(&summary, (uint64_t)record_value(record, "retained_change")->number);
    text_append(&summary, ": ");
    if (class_name != NULL) {
        text_append_count(&summary, instances->number);
        text_append(&summary, " ");
        (class_name[0] == '[' ? java_append_type : text_append)(&summary, class_name);
        text_append(&summary, ", ");
    }
    text_append(&summary, "from ");
    text_append_size(&summary, (uint64_t)record_value(record, "retained_before")->number);
    text_append(&summary, " to ");
    text_append_size(&summary, (uint64_t)record_value(record, "retained")->number);
    append_entries(&summary, record, class_name != NULL ? "entries" : "blocks");
    page_suspect_summary(page, state, text_string(&summary));
    text_free(&summary);
    if (record_object(record) != 0) {
        page_suspect_title(page, "object");
        page_pointer(page, "!object", record_object(record));
        page_end_line(page);
    }
    page_suspect_path(page, "path", record_text(record, "path"));
    if (record_text(record, "earlier_path") != NULL) {
        page_suspect_path(page, "was", record_text(record, "earlier_path"));
    }
}

static const struct column columns[] = {
    {"class", "the holder's class; null for blocks that no live Java object holds", NULL, 0},
    {"path", "from a GC root, with * for what varies", NULL, 0},
    {"retained", "the bytes that it retains now; with --native, its native bytes", NULL,
     COLUMN_SIZE},
    {"retained_before", "the same in EARLIER", NULL, COLUMN_SIZE},
    {"retained_change", "the difference", NULL, COLUMN_SIZE},
    {"entries", "the entries of the collection, or else the objects or blocks that pile up", NULL,
     0},
    {"entries_before", "the same in EARLIER", NULL, 0},
    {"instances", "how many objects the path leads to", NULL, 0},
    {"instances_before", "the same in EARLIER", NULL, 0},
    {"address", "the largest of them", "!object", COLUMN_OBJECT},
    {"earlier_path", "if it is taken to have moved, its path in EARLIER", NULL, 0},
};

static const struct text_layout layout = {sizeof(uint32_t), print_growth, NULL};
const struct schema holder_growth_schema = SCHEMA("growth", columns, &layout);

static struct value known_count(uint64_t count) {
    return count != GROWTH_UNKNOWN ? count_value(count) : unknown_value();
}

static struct error *emit_growth(struct call *call, const struct growth_list *list) {
    const size_t count = list->holders.count;
    const size_t shown = call_audience(call) == AUDIENCE_PERSON ? HOLDERS_SHOWN : count;
    if (count == 0) {
        notes_warn(call->notes, "no holder has grown by %d bytes or more", LEAST_GROWTH_BYTES);
    } else if (count > shown) {
        notes_warn(call->notes, "%zu more holders grew, by less: | !head %zu shows all",
                   count - shown, count);
    }
    for (size_t index = 0; index < smaller(count, shown); index++) {
        const struct holder_growth *holder = &list->holders.items[index];
        const struct value values[] = {
            text_value(holder->class_name),
            text_value(holder->path),
            count_value(holder->after.retained),
            count_value(holder->before.retained),
            count_value(holder->after.retained - holder->before.retained),
            known_count(holder->after.entries),
            known_count(holder->before.entries),
            known_count(holder->after.instances),
            known_count(holder->before.instances),
            pointer_value(holder->address),
            text_value(holder->earlier_path),
        };
        TRY(call_emit(call, &holder_growth_schema, values));
    }
    return NULL;
}

struct error *run_leaks_diff(struct call *call) {
    struct growth_list list = {0};
    const enum growth_memory memory =
        call_has_option(call, "--native") ? GROWTH_OF_NATIVE_MEMORY : GROWTH_OF_HEAP;
    struct error *error =
        find_growth(call->target, call_option(call, "--diff", 0)[0], memory, call->notes, &list);
    error = error != NULL ? error : emit_growth(call, &list);
    growth_list_free(&list);
    return error;
}
