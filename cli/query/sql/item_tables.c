/* The table-valued functions: items(COLLECTION), entries(MAP) and elements(ARRAY). */
#include "cli/query/sql/catalog.h"
#include "ddr/analysis/objects/collections.h"

enum {
    ITEM_CONTAINER,
    ITEM_POSITION,
    ITEM_VALUE,
    ITEM_KEY,
};

struct item_row {
    uint64_t id; /* from the container and the position */
    uint64_t container;
    uint64_t key;
    uint64_t bits;
    uint32_t position;
    char type;
};

struct item_listing {
    uint64_t container;
    struct sql_rows *rows;
};

static struct error *add_item(void *context, const struct collection_item *item) {
    const struct item_listing *listing = context;
    const uint64_t position = listing->rows->count;
    const struct item_row row = {.id = listing->container * UINT64_C(0x9e3779b97f4a7c15) + position,
                                 .container = listing->container,
                                 .key = item->key.bits,
                                 .bits = item->value.bits,
                                 .position = (uint32_t)position,
                                 .type = item->value.type};
    return sql_rows_add(listing->rows, &row);
}

static struct error *add_elements(struct vm *vm, const struct java_object *array,
                                  struct item_listing *listing) {
    for (uint32_t index = 0; index < array->length; index++) {
        struct collection_item item = {0};
        TRY(vm_read_element(vm, array, index, &item.value));
        TRY(add_item(listing, &item));
    }
    return NULL;
}

/* The function that lists such an object, or null if none can. */
static const struct sql_fixed_table *lister_of(const struct java_class *type) {
    if (type->kind != CLASS_INSTANCE) {
        return type->kind == CLASS_OBJECT_ARRAY ? &sql_items_table : &sql_elements_table;
    }
    const enum collection_kind kind = collection_kind_of(type);
    return kind == COLLECTION_NONE  ? NULL
           : kind == COLLECTION_MAP ? &sql_entries_table
                                    : &sql_items_table;
}

static struct error *list_items(struct sql_table *table, const struct java_object *object,
                                struct sql_rows *rows) {
    struct sql_query *query = table->query;
    const struct sql_fixed_table *lister = lister_of(object->type);
    if (lister != NULL && lister->columns != table->columns) {
        notes_gap(query->notes, "%s() leaves out a %s: %s() lists it", table->name,
                  object->type->name, lister->name);
        return NULL;
    }
    struct item_listing listing = {object->address, rows};
    struct error *error = object->type->kind == CLASS_INSTANCE
                              ? collection_each_item(query->vm, object, add_item, &listing)
                              : add_elements(query->vm, object, &listing);
    return notes_absorb(query->notes, error, "%s() lacks rows", table->name);
}

static struct error *read_item(struct sql_table *table, const void *item, size_t column,
                               struct value *value) {
    const struct item_row *row = item;
    if (column == ITEM_CONTAINER) {
        *value = address_value(row->container);
    } else if (column == ITEM_POSITION) {
        *value = number_value(row->position);
    } else if (column == ITEM_KEY) {
        *value = pointer_value(row->key);
    } else {
        *value = sql_value_of(table->query, (struct java_value){row->type, row->bits, row->bits});
    }
    return NULL;
}

/* A map's key is shown before its value. */
static struct error *read_entry(struct sql_table *table, const void *item, size_t column,
                                struct value *value) {
    return read_item(table, item, column < ITEM_VALUE ? column : ITEM_VALUE + ITEM_KEY - column,
                     value);
}

static const struct sql_table_kind item_kind = {.find = list_items, .read = read_item};
static const struct sql_table_kind entry_kind = {.find = list_items, .read = read_entry};

static const struct sql_column item_columns[] = {
    {"of_collection", SQL_OBJECT}, {"position", SQL_INTEGER}, {"item", SQL_REFERENCE}};
static const struct sql_column entry_columns[] = {{"of_map", SQL_OBJECT},
                                                  {"position", SQL_INTEGER},
                                                  {"key", SQL_REFERENCE},
                                                  {"value", SQL_REFERENCE}};
static const struct sql_column element_columns[] = {
    {"of_array", SQL_OBJECT}, {"position", SQL_INTEGER}, {"element", SQL_ANY}};

const struct sql_fixed_table sql_items_table = {
    "items", &item_kind, sizeof(struct item_row), item_columns, COUNT_OF(item_columns), NULL};
const struct sql_fixed_table sql_entries_table = {
    "entries", &entry_kind, sizeof(struct item_row), entry_columns, COUNT_OF(entry_columns), NULL};
const struct sql_fixed_table sql_elements_table = {
    "elements", &item_kind, sizeof(struct item_row), element_columns, COUNT_OF(element_columns),
    NULL};
