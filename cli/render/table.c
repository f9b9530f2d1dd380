#include "cli/render/table.h"

#include "cli/render/escape.h"
#include "cli/render/page_state.h"
#include "core/base/vector.h"

enum {
    HELD_ROWS = 500,
    WIDEST_COLUMN = 56, /* a longer cell pushes its own row along, and not all the others */
    GAP = 2,
};

struct cell {
    const char *text; /* escaped */
    size_t width;
    enum style style;
};

struct table_column {
    size_t source; /* its place in the schema */
    size_t width;
    bool numeric;
};

struct table {
    struct page *page;
    const struct schema *schema;
    VECTOR(struct table_column) columns;
    VECTOR(struct cell) held; /* row after row */
    bool streaming;
    struct arena arena;
    struct text raw;
    struct text escaped;
};

/* Makes a cell of `table->raw`, whose text lasts until the next one is made. */
static struct cell make_cell(struct table *table, struct table_column *column, enum style style) {
    text_clear(&table->escaped);
    const size_t width = escape_for_terminal(&table->escaped, table->raw.bytes, table->raw.length);
    text_clear(&table->raw);
    if (width <= WIDEST_COLUMN) {
        column->width = larger(column->width, width);
    }
    return (struct cell){text_string(&table->escaped), width, style};
}

static void hold(struct table *table, struct cell cell) {
    cell.text = arena_string(&table->arena, cell.text);
    VECTOR_PUSH(&table->held, cell);
}

/* `start` is where the column begins on the line, and is moved on to the next. */
static void print_cell(struct table *table, size_t index, struct cell cell, size_t *start) {
    struct page *page = table->page;
    const struct table_column *column = &table->columns.items[index];
    const size_t indent = column->numeric ? column->width - smaller(cell.width, column->width) : 0;
    const size_t position = larger(*start + indent, index > 0 ? page->width + GAP : 0);
    if (cell.width > 0 && position > 0) {
        page_pad(page, position);
    }
    page_style(page, cell.style);
    page_add_escaped(page, cell.text, cell.width);
    page_style(page, STYLE_PLAIN);
    *start += column->width + GAP;
    if (index + 1 == table->columns.count) {
        page_end_line(page);
        *start = 0;
    }
}

static void print_held(struct table *table) {
    size_t start = 0;
    for (size_t index = 0, column = 0; index < table->held.count; index++) {
        print_cell(table, column, table->held.items[index], &start);
        column = column + 1 < table->columns.count ? column + 1 : 0;
    }
    VECTOR_FREE(&table->held);
    arena_free(&table->arena);
    table->streaming = true;
}

struct table *table_begin(struct page *page, const struct schema *schema) {
    struct table *table = allocate(1, sizeof(*table));
    *table = (struct table){.page = page, .schema = schema};
    for (size_t index = 0; index < schema->column_count; index++) {
        if ((schema->columns[index].flags & COLUMN_JSON_ONLY) == 0) {
            struct table_column column = {.source = index};
            text_append(&table->raw, schema->columns[index].name);
            hold(table, make_cell(table, &column, STYLE_HEADING));
            VECTOR_PUSH(&table->columns, column);
        }
    }
    return table;
}

void table_add(struct table *table, const struct record *record) {
    size_t start = 0;
    for (size_t index = 0; index < table->columns.count; index++) {
        struct table_column *column = &table->columns.items[index];
        const struct value *value = &record->values[column->source];
        const char *opener = table->schema->columns[column->source].opener;
        const bool opens = value->kind == VALUE_ADDRESS && opener != NULL;
        column->numeric |= value->kind == VALUE_NUMBER || value->kind == VALUE_REAL;
        const uint32_t flags = table->schema->columns[column->source].flags;
        if ((flags & COLUMN_PERCENT) != 0 && value->kind == VALUE_REAL) {
            text_format(&table->raw, "%.1f", value->real);
        } else if ((flags & COLUMN_ALL_DIGITS) != 0 && value->kind == VALUE_REAL) {
            value_append(&table->raw, value);
        } else {
            page_format_value(&table->raw, value, opener);
        }
        const struct cell cell = make_cell(table, column, opens ? STYLE_COMMAND : STYLE_PLAIN);
        if (table->streaming) {
            print_cell(table, index, cell, &start);
        } else {
            hold(table, cell);
        }
    }
    if (table->held.count > HELD_ROWS * table->columns.count) {
        print_held(table);
    }
}

void table_end(struct table *table) {
    if (table == NULL) {
        return;
    }
    print_held(table);
    VECTOR_FREE(&table->columns);
    text_free(&table->raw);
    text_free(&table->escaped);
    free(table);
}
