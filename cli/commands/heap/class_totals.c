#include "cli/commands/heap/class_totals.h"

#include <math.h>

static const struct column columns[] = {
    {"bound", "\"at most\", in a salvaged heap whose stale copies are counted too", NULL, 0},
    {"count", "how many instances", NULL, 0},
    {"bytes", "their sizes together, without what they refer to", NULL, COLUMN_SIZE},
    {"percent", "its share of the bytes of all classes listed", NULL, COLUMN_PERCENT},
    {"class", "the class", NULL, 0},
    {"address", "the class, to tell apart those of one name", "!class", COLUMN_JSON_ONLY},
    {"loader", "its class loader; null for the boot loader", "!object", COLUMN_JSON_ONLY},
};

const struct schema class_bound_schema = SCHEMA("class", columns, NULL);
const struct schema class_total_schema = {"class", columns + 1, COUNT_OF(columns) - 1, NULL};

struct class_row {
    const struct java_class *type;
    struct total total;
};

static int compare_rows(const void *left_item, const void *right_item) {
    const struct class_row *left = left_item;
    const struct class_row *right = right_item;
    int order = compare_unsigned(right->total.bytes, left->total.bytes);
    order = order != 0 ? order : strcmp(left->type->name, right->type->name);
    return order != 0 ? order : compare_unsigned(left->type->address, right->type->address);
}

struct error *emit_class_totals(struct call *call, const struct total *totals) {
    const struct class_list *classes = NULL;
    TRY(vm_classes(call->vm, call->notes, &classes));
    struct class_row *rows = arena_allocate(call->arena, classes->count, sizeof(*rows));
    size_t row_count = 0;
    uint64_t all_bytes = 0;
    for (size_t index = 0; index < classes->count; index++) {
        if (totals[index].objects > 0) {
            rows[row_count++] = (struct class_row){classes->items[index], totals[index]};
            all_bytes += totals[index].bytes;
        }
    }
    qsort(rows, row_count, sizeof(*rows), compare_rows);
    for (const struct class_row *row = rows; row < rows + row_count; row++) {
        const double share = (double)row->total.bytes / (double)larger(all_bytes, 1);
        const struct value values[] = {
            text_value("at most"),
            count_value(row->total.objects),
            count_value(row->total.bytes),
            real_value(round(1e5 * share) / 1e3),
            text_value(row->type->name),
            pointer_value(row->type->address),
            pointer_value(row->type->loader),
        };
        TRY(call->vm->walks_freed_space ? call_emit(call, &class_bound_schema, values)
                                        : call_emit(call, &class_total_schema, values + 1));
    }
    return NULL;
}
