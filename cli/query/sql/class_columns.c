#include "cli/query/sql/class_columns.h"

#include <strings.h>

#include "cli/query/sql/catalog.h"
#include "ddr/model/lookup.h"

bool sql_wants_subtypes(const char *table) {
    return table[0] != '\0' && table[strlen(table) - 1] == SQL_SUBTYPES_MARK;
}

struct error *sql_named_classes(struct vm *vm, const char *table, struct notes *notes,
                                struct class_list *named) {
    char *pattern = copy_string(table);
    pattern[strlen(pattern) - (sql_wants_subtypes(table) ? 1 : 0)] = '\0';
    struct error *error = lookup_classes(vm, pattern, notes, named);
    free(pattern);
    return error;
}

const struct java_field *class_column_field(const struct class_column *column,
                                            const struct java_class *type) {
    while (column->is_hidden && type != NULL &&
           strcmp(type->name, column->field->owner->name) != 0) {
        type = type->super;
    }
    const struct java_field *field =
        type != NULL ? class_instance_field(type, column->field->name) : NULL;
    return field != NULL && field_type(field) == field_type(column->field) ? field : NULL;
}

static enum sql_type type_of(const struct java_field *field) {
    switch (field_type(field)) {
    case 'L':
        return SQL_REFERENCE;
    case 'Z':
        return SQL_BOOLEAN;
    case 'C':
        return SQL_TEXT;
    case 'F':
    case 'D':
        return SQL_REAL;
    default:
        return SQL_INTEGER;
    }
}

static bool all_have(const struct class_list *named, const struct class_column *column) {
    for (size_t index = 0; index < named->count; index++) {
        const struct java_class *type = named->items[index];
        if (column->field != NULL ? class_column_field(column, type) == NULL
                                  : type->kind == CLASS_INSTANCE) {
            return false;
        }
    }
    return true;
}

/* Neither of two such fields keeps its plain name, or a query for one would read the other. */
static void number_namesakes(struct class_columns *columns, struct arena *arena) {
    for (size_t first = 0; first < columns->count; first++) {
        const char *name = columns->items[first].column.name;
        uint32_t namesakes = 1;
        for (size_t later = first + 1; later < columns->count; later++) {
            struct sql_column *column = &columns->items[later].column;
            if (strcasecmp(column->name, name) == 0) {
                column->name = arena_format(arena, "%s:%" PRIu32, column->name, ++namesakes);
            }
        }
        if (namesakes > 1 && first > 0) {
            columns->items[first].column.name = arena_format(arena, "%s:1", name);
        }
    }
}

void class_columns_choose(const struct class_list *named, struct arena *arena,
                          struct class_columns *columns) {
    VECTOR_PUSH(columns, (struct class_column){.column = {"this", SQL_OBJECT}});
    const struct class_column length = {.column = {"length", SQL_INTEGER}};
    if (all_have(named, &length)) {
        VECTOR_PUSH(columns, length);
    }
    struct field_list fields = {0};
    class_instance_fields(named->items[0], &fields);
    for (size_t index = 0; index < fields.count; index++) {
        const struct java_field *field = fields.items[index];
        const struct java_field *visible = class_instance_field(named->items[0], field->name);
        struct class_column column = {{field->name, type_of(field)}, field, visible != field};
        if (column.is_hidden) {
            column.column.name = arena_format(arena, "%s.%s", field->owner->name, field->name);
        }
        /* An obfuscator may give one name to two fields of a class; only the first is found. */
        const bool is_found = class_column_field(&column, named->items[0]) == field;
        if (is_found && all_have(named, &column)) {
            VECTOR_PUSH(columns, column);
        }
    }
    VECTOR_FREE(&fields);
    number_namesakes(columns, arena);
}
