#include "cli/query/field.h"
#include "core/base/large_list.h"
#include "ddr/model/java_text.h"

struct tally {
    struct value *values; /* the fields, the count, the sums */
    int64_t count;
    long double *sums;
};

struct grouping {
    struct call *call;
    struct fields fields;
    struct fields summed;
    struct schema *schema; /* made at the first record */
    struct column *columns;
    struct value *values; /* of the record in hand */
    struct large_set tallies;
    struct arena arena;
};

static int compare_keys(const void *left_tally, const void *right_tally, void *context) {
    const struct grouping *grouping = context;
    const struct tally *left = left_tally;
    const struct tally *right = right_tally;
    int order = 0;
    for (size_t index = 0; index < grouping->fields.count && order == 0; index++) {
        order = value_compare(&left->values[index], &right->values[index]);
    }
    return order;
}

static int compare_counts(const void *left_tally, const void *right_tally, void *context) {
    (void)context;
    const struct tally *left = left_tally;
    const struct tally *right = right_tally;
    return (left->count < right->count) - (left->count > right->count);
}

static void add_column(struct grouping *grouping, struct column column, const char *other_name) {
    struct schema *schema = grouping->schema;
    while (schema_find_column(schema, column.name) < schema->column_count) {
        column.name = other_name;
        other_name = arena_format(grouping->call->arena, "%s_", other_name);
    }
    grouping->columns[schema->column_count++] = column;
}

static void make_schema(struct grouping *grouping, const struct schema *input) {
    struct arena *arena = grouping->call->arena;
    if (grouping->summed.count == 0 && schema_find_column(input, "bytes") < input->column_count) {
        VECTOR_PUSH(&grouping->summed, (struct field){.name = "bytes"});
    }
    grouping->columns = arena_allocate(arena, grouping->fields.count + 1 + grouping->summed.count,
                                       sizeof(struct column));
    grouping->schema = arena_allocate(arena, 1, sizeof(struct schema));
    *grouping->schema = (struct schema){.type = "group", .columns = grouping->columns};
    for (size_t index = 0; index < grouping->fields.count; index++) {
        const struct field *field = &grouping->fields.items[index];
        add_column(grouping, field_column(field), field->name);
    }
    add_column(grouping, (struct column){.name = "count"}, "records");
    for (size_t index = 0; index < grouping->summed.count; index++) {
        const char *name = grouping->summed.items[index].name;
        const size_t place = schema_find_column(input, name);
        const uint32_t flags = place < input->column_count ? input->columns[place].flags : 0;
        add_column(grouping, (struct column){.name = name, .flags = flags & COLUMN_SIZE},
                   arena_format(arena, "sum_%s", name));
    }
}

static struct error *find_tally(struct grouping *grouping, struct tally **found) {
    const struct value keys = list_value(grouping->values, grouping->fields.count);
    const uint64_t hash = value_hash(&keys, 0);
    const struct tally wanted = {.values = grouping->values};
    *found = large_set_find(&grouping->tallies, hash, &wanted, compare_keys, grouping);
    if (*found != NULL) {
        return NULL;
    }
    struct arena *arena = &grouping->arena;
    struct tally *tally = *found = arena_allocate(arena, 1, sizeof(*tally));
    tally->values = arena_allocate(arena, grouping->schema->column_count, sizeof(struct value));
    tally->sums = arena_allocate(arena, grouping->summed.count, sizeof(*tally->sums));
    for (size_t index = 0; index < grouping->fields.count; index++) {
        tally->values[index] = value_copy(arena, &grouping->values[index]);
    }
    TRY(arena_check(arena));
    return large_set_add(&grouping->tallies, hash, tally);
}

static struct error *add_to_sums(struct grouping *grouping, struct tally *tally,
                                 const struct record *record) {
    for (size_t index = 0; index < grouping->summed.count; index++) {
        struct field *field = &grouping->summed.items[index];
        struct value *total = &tally->values[grouping->fields.count + 1 + index];
        struct value value;
        long double number = 0;
        TRY(field_read_content(field, grouping->call, record, &value));
        if (!value_as_number(&value, &number)) {
            notes_warn(grouping->call->notes, "the sums leave out records whose %s is no number",
                       field->name);
            continue;
        }
        if (value.kind == VALUE_JAVA && (value.java.type == 'F' || value.java.type == 'D')) {
            /* So that the sum agrees with the values as they are shown. */
            number = java_real_as_shown(
                (struct java_value){.type = value.java.type, .bits = value.java.bits});
        }
        const long double sum = tally->sums[index] += number;
        const bool whole = sum >= INT64_MIN && sum <= INT64_MAX && sum == (long double)(int64_t)sum;
        *total = whole ? number_value((int64_t)sum) : real_value((double)sum);
    }
    return NULL;
}

static struct error *add_record(void *context, const struct record *record) {
    struct grouping *grouping = context;
    for (size_t index = 0; index < grouping->fields.count; index++) {
        TRY(field_read(&grouping->fields.items[index], grouping->call, record,
                       &grouping->values[index], NULL));
        TRY(field_name_constant(&grouping->fields.items[index], grouping->call,
                                &grouping->values[index]));
    }
    if (grouping->schema == NULL) {
        make_schema(grouping, record->schema);
    }
    struct tally *tally = NULL;
    TRY(find_tally(grouping, &tally));
    tally->values[grouping->fields.count] = number_value(++tally->count);
    return add_to_sums(grouping, tally, record);
}

static struct error *run_group(struct call *call) {
    struct grouping grouping = {.call = call};
    fields_from_arguments(call, &grouping.fields);
    for (size_t index = 0; call_option(call, "--sum", index) != NULL; index++) {
        VECTOR_PUSH(&grouping.summed, (struct field){.name = call_option(call, "--sum", index)[0]});
    }
    grouping.values = arena_allocate(call->arena, grouping.fields.count, sizeof(struct value));
    struct error *error = call_each_record(call, add_record, &grouping);
    error = fields_finish(&grouping.summed, fields_finish(&grouping.fields, error));
    struct large_list *tallies = &grouping.tallies.list;
    error = error != NULL ? error : large_list_sort(tallies, compare_counts, NULL);
    for (size_t index = 0; index < tallies->count && error == NULL; index++) {
        const struct tally *tally = tallies->items[index];
        error = call_emit(call, grouping.schema, tally->values);
    }
    large_set_free(&grouping.tallies);
    arena_free(&grouping.arena);
    return error;
}

COMMAND(group, .name = "group", .group = GROUP_FILTERS, .arguments = "FIELD...",
        .fewest_arguments = 1, .most_arguments = ANY_NUMBER,
        .options = OPTIONS({"--sum", "FIELD", "add this field up too; may be repeated"}),
        .summary = "Count the records for each value of some fields, commonest first",
        .details = "A FIELD is as for !where. Each record that comes out is of type group, with "
                   "those fields, count, and the sums. With no --sum, bytes is added up where the "
                   "records have it.",
        .example = "!objects shop.Order | !group customer --sum total", .input = INPUT_RECORDS,
        .run = run_group);
