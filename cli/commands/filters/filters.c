/* The filters that keep nothing from one record to the next. */
#include "cli/query/field.h"
#include "cli/render/page.h"

enum {
    DEFAULT_HEAD = 10
};

static struct error *pass_record(void *context, const struct record *record) {
    return call_emit(context, record->schema, record->values);
}

static struct error *run_head(struct call *call) {
    uint64_t count = DEFAULT_HEAD;
    if (call->argument_count > 0) {
        TRY(call_parse_count(call->arguments[0], &count));
    }
    return call_each_first_record(call, count, pass_record, call);
}

COMMAND(head, .name = "head", .group = GROUP_FILTERS, .arguments = "[N]", .most_arguments = 1,
        .summary = "Keep the first N records (10), and stop the command that makes them",
        .example = "!histo | !head 5", .input = INPUT_RECORDS, .run = run_head);

/* With no commas, so that a shell can use it. */
static void print_count(struct page *page, const struct record *record, void *state) {
    (void)state;
    page_print(page, "%" PRId64, record->values[0].number);
    page_end_line(page);
}

static const struct column count_columns[] = {
    {.name = "count", .meaning = "how many records came"}};
static const struct text_layout count_layout = {.add = print_count};
static const struct schema count_schema = SCHEMA("count", count_columns, &count_layout);

static struct error *count_record(void *context, const struct record *record) {
    (void)record;
    ++*(uint64_t *)context;
    return NULL;
}

static struct error *run_count(struct call *call) {
    uint64_t count = 0;
    TRY(call_each_record(call, count_record, &count));
    return call_emit(call, &count_schema, (const struct value[]){count_value(count)});
}

COMMAND(count, .name = "count", .group = GROUP_FILTERS, .summary = "Count the records",
        .example = "!objects shop.Order | !count", .input = INPUT_RECORDS,
        .yields = YIELDS(&count_schema), .run = run_count);

struct projection {
    const struct schema *from;
    const struct schema *to;
};

struct selection {
    struct call *call;
    struct fields fields;
    struct value *values;
    VECTOR(struct projection) projections;
};

/* If the record's own object is not kept, the first Java reference takes its place. */
static void choose_object(const struct selection *selection, const struct schema *schema,
                          struct column *columns) {
    for (size_t index = 0; index < schema->column_count; index++) {
        const struct value *value = &selection->values[index];
        if (schema_object_column(schema) == schema->column_count && value_is_reference(value) &&
            selection->fields.items[index].column == NULL) {
            columns[index].flags |= COLUMN_OBJECT;
        }
    }
}

static const struct schema *project(struct selection *selection, const struct schema *from) {
    for (size_t index = 0; index < selection->projections.count; index++) {
        if (selection->projections.items[index].from == from) {
            return selection->projections.items[index].to;
        }
    }
    struct arena *arena = selection->call->arena;
    struct column *columns = arena_allocate(arena, selection->fields.count, sizeof(*columns));
    for (size_t index = 0; index < selection->fields.count; index++) {
        columns[index] = field_column(&selection->fields.items[index]);
    }
    struct schema *schema = arena_allocate(arena, 1, sizeof(*schema));
    *schema = (struct schema){from->type, columns, selection->fields.count, NULL};
    choose_object(selection, schema, columns);
    VECTOR_PUSH(&selection->projections, (struct projection){from, schema});
    return schema;
}

static struct error *select_fields(void *context, const struct record *record) {
    struct selection *selection = context;
    bool has_any = false;
    for (size_t index = 0; index < selection->fields.count; index++) {
        bool present = false;
        TRY(field_read(&selection->fields.items[index], selection->call, record,
                       &selection->values[index], &present));
        TRY(field_name_constant(&selection->fields.items[index], selection->call,
                                &selection->values[index]));
        has_any |= present;
    }
    return has_any
               ? call_emit(selection->call, project(selection, record->schema), selection->values)
               : NULL;
}

static struct error *run_select(struct call *call) {
    struct selection selection = {.call = call};
    fields_from_arguments(call, &selection.fields);
    selection.values = arena_allocate(call->arena, selection.fields.count, sizeof(struct value));
    struct error *error = call_each_record(call, select_fields, &selection);
    VECTOR_FREE(&selection.projections);
    return fields_finish(&selection.fields, error);
}

COMMAND(select, .name = "select", .group = GROUP_FILTERS, .arguments = "FIELD...",
        .fewest_arguments = 1, .most_arguments = ANY_NUMBER,
        .summary = "Keep only these fields, or add Java fields of the records' objects",
        .details = "A FIELD is as for !where. A record that has none of them is left out. If the "
                   "record's own object is not kept, the next stage takes the first selected Java "
                   "reference as its object.",
        .example = "!objects shop.Order | !select address id total customer | !head 5",
        .input = INPUT_RECORDS, .run = run_select);
