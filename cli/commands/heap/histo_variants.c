#include "cli/commands/heap/histo_variants.h"

#include "cli/commands/retention/retention.h"
#include "ddr/analysis/objects/histogram_diff.h"
#include "ddr/analysis/retention/retained_classes.h"

static const struct column retained_columns[] = {
    {"count", "how many reachable instances", NULL, 0},
    {"bytes", "their sizes together, without what they refer to", NULL, COLUMN_SIZE},
    {"retained", "the bytes that would go if all of them went", NULL, COLUMN_SIZE},
    {"retained_objects", "how many objects that is", NULL, COLUMN_JSON_ONLY},
    {"percent", "those bytes as a share of the reachable heap", NULL, COLUMN_PERCENT},
    {"class", "the class", NULL, 0},
    {"address", "the class, to tell apart those of one name", "!class", COLUMN_JSON_ONLY},
};

const struct schema class_retained_schema = SCHEMA("class", retained_columns, NULL);

struct error *emit_retained_histogram(struct call *call, const struct class_list *named) {
    struct retained_classes classes;
    TRY(retention_of_classes(call->target, named, call->arena, call->notes, &classes));
    for (size_t index = 0; index < classes.count; index++) {
        const struct class_retention *row = &classes.items[index];
        const struct value values[] = {
            count_value(row->own.objects),
            count_value(row->own.bytes),
            count_value(row->retained.bytes),
            count_value(row->retained.objects),
            percent_value(row->retained.bytes, classes.reachable_bytes),
            text_value(row->type->name),
            pointer_value(row->type->address),
        };
        TRY(call_emit(call, &class_retained_schema, values));
    }
    return NULL;
}

static const struct column growth_columns[] = {
    {"count_change", "instances here, less those in FILE", NULL, 0},
    {"bytes_change", "bytes here, less those in FILE", NULL, COLUMN_SIZE},
    {"count", "how many instances are here", NULL, 0},
    {"bytes", "their sizes together", NULL, COLUMN_SIZE},
    {"class", "the class; those of one name count as one", NULL, 0},
};

const struct schema class_growth_schema = SCHEMA("class", growth_columns, NULL);

static struct error *emit_growth(struct call *call, const struct growth *growth) {
    for (size_t index = 0; index < growth->count; index++) {
        const struct growth_row *row = &growth->items[index];
        const struct value values[] = {
            number_value(growth_in_objects(row)), number_value(growth_in_bytes(row)),
            count_value(row->here.objects), count_value(row->here.bytes), text_value(row->name)};
        TRY(call_emit(call, &class_growth_schema, values));
    }
    if (growth->count == 0) {
        notes_warn(call->notes, "no class differs between the two dumps");
    }
    return NULL;
}

struct error *emit_histogram_growth(struct call *call, enum liveness liveness,
                                    const char *other_path) {
    const struct growth_request request = {other_path, liveness, call->arguments,
                                           call->argument_count,
                                           call_has_option(call, "--subclasses")};
    struct growth growth = {0};
    struct error *error = histogram_diff(call->target, &request, call->arena, call->notes, &growth);
    error = error != NULL ? error : emit_growth(call, &growth);
    VECTOR_FREE(&growth);
    return error;
}
