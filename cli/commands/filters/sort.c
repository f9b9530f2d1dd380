#include "cli/query/field.h"
#include "core/base/large_list.h"
#include "core/base/progress.h"

enum {
    FEWEST_ROWS_TRIMMED = 4096
};

/* In ascending order; the unknown stay last when it is reversed. */
enum key_kind {
    KEY_NUMBER,
    KEY_TEXT,
    KEY_UNKNOWN,
};

struct key {
    long double number;
    const char *text;
    enum key_kind kind;
};

struct row {
    struct record record;
    struct key keys[];
};

struct sorter {
    struct call *call;
    struct fields fields;
    bool reversed;
    struct large_list rows;
    struct arena arena;
    struct text spelling;
};

static int compare_keys(const struct key *left, const struct key *right, bool reversed) {
    int order = compare_unsigned(left->kind, right->kind);
    if (left->kind == KEY_UNKNOWN || right->kind == KEY_UNKNOWN) {
        return order;
    }
    if (order == 0) {
        order = left->kind == KEY_TEXT
                    ? strcmp(left->text, right->text)
                    : (left->number > right->number) - (left->number < right->number);
    }
    return reversed ? -order : order;
}

static int compare_rows(const void *left_row, const void *right_row, void *context) {
    const struct sorter *sorter = context;
    const struct row *left = left_row;
    const struct row *right = right_row;
    for (size_t index = 0; index < sorter->fields.count; index++) {
        const int order = compare_keys(&left->keys[index], &right->keys[index], sorter->reversed);
        if (order != 0) {
            return order;
        }
    }
    return 0;
}

static struct row *create_row(const struct sorter *sorter, struct arena *arena,
                              const struct record *record) {
    struct row *row =
        arena_allocate(arena, 1, sizeof(*row) + sorter->fields.count * sizeof(struct key));
    row->record = record_copy(arena, record);
    return row;
}

/* Before `!head`, only the rows that may still come out on top are kept. */
static struct error *trim_rows(struct sorter *sorter, size_t kept) {
    struct arena fresh = {0};
    TRY(large_list_sort(&sorter->rows, compare_rows, sorter));
    sorter->rows.count = kept;
    for (size_t index = 0; index < kept; index++) {
        const struct row *old = sorter->rows.items[index];
        struct row *row = create_row(sorter, &fresh, &old->record);
        for (size_t field = 0; field < sorter->fields.count; field++) {
            struct key *key = &row->keys[field];
            *key = old->keys[field];
            key->text = key->kind == KEY_TEXT ? arena_string(&fresh, key->text) : NULL;
        }
        sorter->rows.items[index] = row;
    }
    arena_free(&sorter->arena);
    sorter->arena = fresh;
    return NULL;
}

static struct key make_key(struct sorter *sorter, const struct value *value) {
    const bool unknown = value->kind == VALUE_UNKNOWN || value_is_java(value, TYPED_NULL);
    struct key key = {.kind = unknown ? KEY_UNKNOWN : KEY_NUMBER};
    if (key.kind == KEY_NUMBER && !value_as_number(value, &key.number)) {
        text_clear(&sorter->spelling);
        value_append(&sorter->spelling, value);
        key.kind = KEY_TEXT;
        key.text = arena_string(&sorter->arena, text_string(&sorter->spelling));
    }
    return key;
}

static struct error *add_row(void *context, const struct record *record) {
    struct sorter *sorter = context;
    struct row *row = create_row(sorter, &sorter->arena, record);
    for (size_t index = 0; index < sorter->fields.count; index++) {
        struct value value;
        TRY(field_read_content(&sorter->fields.items[index], sorter->call, record, &value));
        row->keys[index] = make_key(sorter, &value);
    }
    TRY(large_list_push(&sorter->rows, row));
    const uint64_t wanted = call_records_wanted(sorter->call);
    if (sorter->rows.count >= FEWEST_ROWS_TRIMMED && sorter->rows.count / 2 >= wanted) {
        TRY(trim_rows(sorter, wanted));
    }
    return arena_check(&sorter->arena);
}

static struct error *run_sort(struct call *call) {
    struct sorter sorter = {.call = call, .reversed = call_has_option(call, "-r")};
    fields_from_arguments(call, &sorter.fields);
    struct error *error = call_each_record(call, add_row, &sorter);
    if (error == NULL) {
        progress_begin("sorting", 0);
        error = large_list_sort(&sorter.rows, compare_rows, &sorter);
        progress_end();
    }
    error = fields_finish(&sorter.fields, error);
    for (size_t index = 0; index < sorter.rows.count && error == NULL; index++) {
        const struct row *row = sorter.rows.items[index];
        error = call_emit(call, row->record.schema, row->record.values);
    }
    large_list_free(&sorter.rows);
    arena_free(&sorter.arena);
    text_free(&sorter.spelling);
    return error;
}

COMMAND(
    sort, .name = "sort", .group = GROUP_FILTERS, .arguments = "FIELD...", .fewest_arguments = 1,
    .most_arguments = ANY_NUMBER, .options = OPTIONS({"-r", NULL, "largest first"}),
    .summary = "Order the records by fields, smallest first",
    .details =
        "A FIELD is as for !where. Equal records keep their order, and null and the unknown come "
        "last. It holds all the records, within --max-memory, unless !head follows it directly.",
    .example = "!objects shop.Order | !sort -r total | !head 3 | !select id total",
    .input = INPUT_RECORDS, .run = run_sort);
