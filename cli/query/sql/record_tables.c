/* The tables that are a command's records, such as `threads` and `roots`: their columns are the
 * fields that the command reference lists. A command pushes its records, and SQLite pulls rows, so
 * the command runs once, when a query names its table, and the rows are kept. */
#include <xxhash.h>

#include "cli/query/pipeline.h"
#include "cli/query/sql/catalog.h"
#include "core/base/large_list.h"

/* A value in half the room. A row is its number in a cell, and then a cell for each column. */
struct cell {
    union {
        uint64_t bits;
        const char *text;
    };
    uint32_t length;
    uint8_t kind; /* an enum value_kind */
};

struct recording {
    struct sql_table *table;
    struct sql_column *columns;
    const struct schema *schema;
    struct cell *row;
    struct large_set texts; /* of cells: most repeat, as the names of classes and methods do */
    struct text spelling;
};

static int compare_texts(const void *left_cell, const void *right_cell, void *context) {
    (void)context;
    const struct cell *left = left_cell;
    const struct cell *right = right_cell;
    const int order = compare_unsigned(left->length, right->length);
    return order != 0 ? order : memcmp(left->text, right->text, left->length);
}

static struct error *keep_text(struct recording *recording, const struct text *text,
                               struct cell *cell) {
    *cell = (struct cell){
        .text = text_string(text), .length = (uint32_t)text->length, .kind = VALUE_TEXT};
    const uint64_t hash = XXH3_64bits(cell->text, cell->length);
    const struct cell *known = large_set_find(&recording->texts, hash, cell, compare_texts, NULL);
    if (known != NULL) {
        *cell = *known;
        return NULL;
    }
    struct arena *arena = recording->table->query->arena;
    cell->text = arena_copy(arena, cell->text, cell->length);
    TRY(large_set_add(&recording->texts, hash, arena_copy(arena, cell, sizeof(*cell))));
    return arena_check(arena);
}

static struct error *make_cell(struct recording *recording, const struct value *value,
                               struct cell *cell) {
    *cell = (struct cell){.kind = (uint8_t)value->kind};
    if (value->kind == VALUE_BOOLEAN) {
        cell->bits = value->boolean;
    } else if (value->kind == VALUE_NUMBER || value->kind == VALUE_REAL ||
               value->kind == VALUE_ADDRESS) {
        cell->bits = value->address;
    } else if (value->kind != VALUE_UNKNOWN) {
        text_clear(&recording->spelling);
        value_append(&recording->spelling, value);
        return keep_text(recording, &recording->spelling, cell);
    }
    return NULL;
}

/* A schema has no types, so each column has that of its values. */
static enum sql_type type_of(const struct column *column, enum value_kind kind) {
    const bool is_object = (column->flags & COLUMN_OBJECT) != 0 ||
                           (column->opener != NULL && strcmp(column->opener, "!object") == 0);
    switch (kind) {
    case VALUE_BOOLEAN:
        return SQL_BOOLEAN;
    case VALUE_NUMBER:
        return SQL_INTEGER;
    case VALUE_REAL:
        return SQL_REAL;
    case VALUE_ADDRESS:
        return is_object ? SQL_OBJECT : SQL_ADDRESS;
    default:
        return SQL_TEXT;
    }
}

static struct error *keep_record(void *context, const struct record *record) {
    struct recording *recording = context;
    if (record->schema->columns != recording->schema->columns) {
        return NULL;
    }
    recording->row[0].bits = recording->table->kept.count;
    for (size_t column = 0; column < recording->schema->column_count; column++) {
        struct cell *cell = &recording->row[column + 1];
        TRY(make_cell(recording, &record->values[column], cell));
        if (cell->kind != VALUE_UNKNOWN) {
            recording->columns[column].type = type_of(&record->schema->columns[column], cell->kind);
        }
    }
    return sql_rows_add(&recording->table->kept, recording->row);
}

static struct error *read_cell(struct sql_table *table, const void *row, size_t column,
                               struct value *value) {
    (void)table;
    const struct cell *cell = (const struct cell *)row + column + 1;
    *value = cell->kind == VALUE_TEXT      ? counted_text_value(cell->text, cell->length)
             : cell->kind == VALUE_BOOLEAN ? boolean_value(cell->bits != 0)
                                           : (struct value){cell->kind, .address = cell->bits};
    return NULL;
}

struct error *sql_open_record_table(struct sql_query *query, const char *name, const char *line) {
    static const struct sql_table_kind kind = {.read = read_cell};
    const struct schema *schema = sql_schema_of_line(line);
    struct recording recording = {
        .table = arena_allocate(query->arena, 1, sizeof(struct sql_table)),
        .columns = arena_allocate(query->arena, schema->column_count, sizeof(struct sql_column)),
        .schema = schema,
        .row = arena_allocate(query->arena, schema->column_count + 1, sizeof(struct cell)),
    };
    for (size_t column = 0; column < schema->column_count; column++) {
        recording.columns[column] = (struct sql_column){schema->columns[column].name, SQL_ANY};
    }
    *recording.table = (struct sql_table){
        .kind = &kind,
        .query = query,
        .name = name,
        .columns = recording.columns,
        .column_count = schema->column_count,
        .kept.row_bytes = (schema->column_count + 1) * sizeof(struct cell),
        .is_kept = true,
    };
    TRY(sql_table_register(recording.table));
    struct error *error =
        pipeline_run_text(query->call->target, line, query->notes, keep_record, &recording);
    large_set_free(&recording.texts);
    text_free(&recording.spelling);
    return error;
}
