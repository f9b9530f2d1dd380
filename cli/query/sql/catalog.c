#include "cli/query/sql/catalog.h"

#include <strings.h>

#include "cli/query/sql/class_columns.h"
#include "core/base/suggestion.h"

static const struct sql_fixed_table record_tables[] = {
    {.name = "classes", .line = "!classforname *"}, {.name = "roots", .line = "!roots"},
    {.name = "threads", .line = "!threads"},        {.name = "frames", .line = "!stack all"},
    {.name = "blocks", .line = "!blocks"},
};

const struct sql_fixed_table *sql_fixed_table(size_t index) {
    static const struct sql_fixed_table *const own[] = {&sql_objects_table, &sql_refs_table,
                                                        &sql_items_table, &sql_entries_table,
                                                        &sql_elements_table};
    if (index < COUNT_OF(own)) {
        return own[index];
    }
    index -= COUNT_OF(own);
    return index < COUNT_OF(record_tables) ? &record_tables[index] : NULL;
}

bool sql_names_a_class(struct vm *vm, const char *name) {
    struct notes ignored = {0};
    struct class_list named = {0};
    const bool found = succeeded(sql_named_classes(vm, name, &ignored, &named));
    VECTOR_FREE(&named);
    notes_free(&ignored);
    return found;
}

/* A class of the unnamed package may be called Items, and then it is the one meant. */
static const struct sql_fixed_table *find_fixed(struct vm *vm, const char *name) {
    const char *usual = strcasecmp(name, "references") == 0 ? "refs" : name;
    const struct sql_fixed_table *fixed = NULL;
    for (size_t index = 0; (fixed = sql_fixed_table(index)) != NULL; index++) {
        if (strcasecmp(fixed->name, usual) == 0) {
            return vm_class_named(vm, name) == NULL ? fixed : NULL;
        }
    }
    return NULL;
}

static struct error *suggest_fixed(const char *name, struct error *error) {
    struct suggestion suggestion = {.typed = name};
    for (size_t index = 0; sql_fixed_table(index) != NULL; index++) {
        suggestion_offer(&suggestion, sql_fixed_table(index)->name);
    }
    if (error == NULL || error->kind != ERROR_NOT_FOUND || suggestion.best == NULL) {
        return error;
    }
    error_free(error);
    return error_create(ERROR_NOT_FOUND, "there is no table %s; did you mean %s?", name,
                        suggestion.best);
}

struct error *sql_open_table(struct sql_query *query, const char *name) {
    const struct sql_fixed_table *fixed = find_fixed(query->vm, name);
    if (fixed == NULL) {
        return suggest_fixed(name, sql_open_class_table(query, name));
    }
    if (fixed->line != NULL) {
        return sql_open_record_table(query, name, fixed->line);
    }
    struct sql_table *table = arena_allocate(query->arena, 1, sizeof(*table));
    *table = (struct sql_table){.kind = fixed->kind,
                                .query = query,
                                .name = name,
                                .columns = fixed->columns,
                                .column_count = fixed->column_count,
                                .kept.row_bytes = fixed->row_bytes};
    return sql_table_register(table);
}

const struct schema *sql_schema_of_line(const char *line) {
    const char *rest = NULL;
    return command_match(line, &rest)->yields[0];
}

static void class_column_names(struct vm *vm, const char *table, struct arena *arena,
                               struct word_list *names) {
    struct notes ignored = {0};
    struct class_list named = {0};
    struct class_columns columns = {0};
    if (succeeded(sql_named_classes(vm, table, &ignored, &named))) {
        class_columns_choose(&named, arena, &columns);
    }
    for (size_t index = 0; index < columns.count; index++) {
        VECTOR_PUSH(names, columns.items[index].column.name);
    }
    VECTOR_FREE(&columns);
    VECTOR_FREE(&named);
    notes_free(&ignored);
}

void sql_column_names(struct vm *vm, const char *table, struct arena *arena,
                      struct word_list *names) {
    const struct sql_fixed_table *fixed = find_fixed(vm, table);
    if (fixed == NULL) {
        class_column_names(vm, table, arena, names);
        return;
    }
    const struct schema *schema = fixed->line != NULL ? sql_schema_of_line(fixed->line) : NULL;
    for (size_t index = 0; schema != NULL && index < schema->column_count; index++) {
        VECTOR_PUSH(names, schema->columns[index].name);
    }
    for (size_t index = 0; index < fixed->column_count; index++) {
        VECTOR_PUSH(names, fixed->columns[index].name);
    }
}
