/* The tables whose rows are objects: one for each class, and `objects`. A scan walks the heap a
 * span at a time, and a look-up by `this` reads that one object. */
#include "cli/query/sql/catalog.h"
#include "cli/query/sql/class_columns.h"
#include "ddr/analysis/objects/class_choice.h"
#include "ddr/model/heap.h"

struct class_table {
    struct sql_table table;
    const struct class_column *columns;
    /* By class index: the field of each column, or null for a class that is not in the table. */
    const struct java_field ***fields;
};

struct span_scan {
    struct sql_table *table;
    const struct class_table *classes; /* null for all of them */
    const struct class_list *all;
    struct sql_rows *rows;
};

static struct error *add_if_held(struct sql_table *table, const struct java_object *object,
                                 struct sql_rows *rows) {
    bool holds = false;
    TRY(sql_holds(table->query, object->address, &holds));
    return holds ? sql_rows_add(rows, object) : NULL;
}

static struct error *add_batch(void *context, const struct heap_batch *batch) {
    const struct span_scan *scan = context;
    const struct heap_entry *end = batch->entries + batch->entry_count;
    for (const struct heap_entry *entry = batch->entries; entry < end; entry++) {
        if (scan->classes == NULL || scan->classes->fields[entry->class_index] != NULL) {
            const struct java_object object = {entry->address, scan->all->items[entry->class_index],
                                               entry->bytes, 0};
            TRY(add_if_held(scan->table, &object, scan->rows));
        }
    }
    return NULL;
}

static struct error *scan_span(struct span_scan *scan, uint64_t span, bool *is_last) {
    struct sql_query *query = scan->table->query;
    const struct span_list *spans = NULL;
    TRY(vm_classes(query->vm, query->notes, &scan->all));
    TRY(heap_spans(query->vm, query->notes, &spans));
    if (span == 0 && query->liveness == LIVENESS_ANY) {
        heap_warn_of_unseen_garbage(query->vm, query->notes);
    }
    /* Any tracing walks the heap too, so it is done before this walk begins. */
    bool ignored = false;
    TRY(sql_holds(query, 0, &ignored));
    *is_last = span + 1 >= spans->count;
    return span < spans->count ? query->vm->operations->heap->walk(query->vm, span, WALK_OBJECTS,
                                                                   add_batch, scan, query->notes)
                               : NULL;
}

/* A walk does not give it. */
static struct error *read_length(struct sql_query *query, const struct java_object *object,
                                 struct value *value) {
    struct java_object array = {0};
    TRY(object->type->kind != CLASS_INSTANCE ? sql_object_at(query, object->address, &array)
                                             : NULL);
    *value = array.address != 0 ? number_value(array.length) : unknown_value();
    return NULL;
}

static struct error *scan_instances(struct sql_table *table, uint64_t part, struct sql_rows *rows,
                                    bool *is_last) {
    struct span_scan scan = {.table = table, .classes = (struct class_table *)table, .rows = rows};
    return scan_span(&scan, part, is_last);
}

static struct error *find_instance(struct sql_table *table, const struct java_object *object,
                                   struct sql_rows *rows) {
    const struct class_table *classes = (const struct class_table *)table;
    return classes->fields[object->type->index] != NULL ? add_if_held(table, object, rows) : NULL;
}

static struct error *read_instance(struct sql_table *table, const void *row, size_t column,
                                   struct value *value) {
    const struct class_table *classes = (const struct class_table *)table;
    const struct java_object *object = row;
    struct sql_query *query = table->query;
    if (column == 0) {
        *value = address_value(object->address);
        return NULL;
    }
    const struct java_field *field = classes->fields[object->type->index][column];
    if (field == NULL) {
        return read_length(query, object, value);
    }
    struct java_value read;
    struct error *error = vm_read_field(query->vm, object, field, &read);
    if (error == NULL) {
        *value = sql_value_of(query, read);
        return NULL;
    }
    *value = unknown_value();
    return query->vm->operations->read_field == NULL
               ? error
               : notes_absorb(query->notes, error, "%s.%s cannot be read, and is NULL",
                              field->owner->name, field->name);
}

/* A subclass may hide a field of the class that was named, so it takes that class's fields. An
 * implementer or an array extends none of the named, and then there are no fields. */
static void bind_fields(struct class_table *table, const struct class_list *named,
                        const struct class_list *chosen) {
    struct arena *arena = table->table.query->arena;
    const size_t count = table->table.column_count;
    const struct java_field **none = arena_allocate(arena, count, sizeof(*none));
    for (size_t index = 0; index < named->count; index++) {
        const struct java_field **fields = arena_allocate(arena, count, sizeof(*fields));
        for (size_t column = 0; column < count; column++) {
            if (table->columns[column].field != NULL) {
                fields[column] = class_column_field(&table->columns[column], named->items[index]);
            }
        }
        table->fields[named->items[index]->index] = fields;
    }
    for (size_t index = 0; index < chosen->count; index++) {
        const struct java_class *type = chosen->items[index];
        const struct java_class *source = type;
        while (table->fields[source->index] == NULL && source->super != NULL) {
            source = source->super;
        }
        const struct java_field **fields = table->fields[source->index];
        table->fields[type->index] = fields != NULL ? fields : none;
    }
}

static struct error *make_class_table(struct sql_query *query, const char *name,
                                      struct class_list *named, struct class_list *chosen) {
    static const struct sql_table_kind kind = {scan_instances, find_instance, read_instance, false};
    const struct class_list *all = NULL;
    TRY(vm_classes(query->vm, query->notes, &all));
    TRY(sql_named_classes(query->vm, name, query->notes, named));
    for (size_t index = 0; index < named->count; index++) {
        VECTOR_PUSH(chosen, named->items[index]);
    }
    const struct subtype_choice subtypes = {sql_wants_subtypes(name), "a + after the name"};
    TRY(complete_class_choice(query->vm, name, subtypes, query->notes, chosen));

    struct class_columns found = {0};
    class_columns_choose(named, query->arena, &found);
    struct sql_column *columns = arena_allocate(query->arena, found.count, sizeof(*columns));
    for (size_t index = 0; index < found.count; index++) {
        columns[index] = found.items[index].column;
    }
    struct class_table *table = arena_allocate(query->arena, 1, sizeof(*table));
    table->table = (struct sql_table){.kind = &kind,
                                      .query = query,
                                      .name = name,
                                      .columns = columns,
                                      .column_count = found.count,
                                      .kept.row_bytes = sizeof(struct java_object)};
    table->columns = arena_copy(query->arena, found.items, found.count * sizeof(*found.items));
    table->fields = arena_allocate(query->arena, all->count, sizeof(*table->fields));
    VECTOR_FREE(&found);
    bind_fields(table, named, chosen);
    return sql_table_register(&table->table);
}

struct error *sql_open_class_table(struct sql_query *query, const char *name) {
    struct class_list named = {0};
    struct class_list chosen = {0};
    struct error *error = make_class_table(query, name, &named, &chosen);
    VECTOR_FREE(&named);
    VECTOR_FREE(&chosen);
    return error;
}

enum {
    OBJECT_THIS,
    OBJECT_CLASS,
    OBJECT_BYTES,
    OBJECT_LENGTH,
};

static const struct sql_column object_columns[] = {
    [OBJECT_THIS] = {"this", SQL_OBJECT},
    [OBJECT_CLASS] = {"class", SQL_TEXT},
    [OBJECT_BYTES] = {"bytes", SQL_INTEGER},
    [OBJECT_LENGTH] = {"length", SQL_INTEGER},
};

static struct error *scan_objects(struct sql_table *table, uint64_t part, struct sql_rows *rows,
                                  bool *is_last) {
    return scan_span(&(struct span_scan){.table = table, .rows = rows}, part, is_last);
}

static struct error *read_object(struct sql_table *table, const void *row, size_t column,
                                 struct value *value) {
    const struct java_object *object = row;
    if (column == OBJECT_LENGTH) {
        return read_length(table->query, object, value);
    }
    *value = column == OBJECT_THIS    ? address_value(object->address)
             : column == OBJECT_CLASS ? text_value(object->type->name)
                                      : count_value(object->bytes);
    return NULL;
}

static const struct sql_table_kind objects_kind = {scan_objects, add_if_held, read_object, true};

const struct sql_fixed_table sql_objects_table = {
    "objects", &objects_kind, sizeof(struct java_object), object_columns, COUNT_OF(object_columns),
    NULL};
