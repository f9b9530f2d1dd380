/* The table `refs`: every reference out of every object, as !referrers knows them. It needs the
 * graph, for what the VM holds on behalf of an object. */
#include "cli/query/sql/catalog.h"
#include "ddr/analysis/retention/root_path.h"

enum {
    NODES_IN_A_PART = 1024
};

enum {
    REFERENCE_SOURCE,
    REFERENCE_TARGET,
    REFERENCE_VIA,
    REFERENCE_STRENGTH,
};

static const struct sql_column columns[] = {
    [REFERENCE_SOURCE] = {"source", SQL_OBJECT},
    [REFERENCE_TARGET] = {"target", SQL_REFERENCE},
    [REFERENCE_VIA] = {"via", SQL_TEXT},
    [REFERENCE_STRENGTH] = {"strength", SQL_TEXT},
};

/* A packed java_reference, since a join by `target` keeps them all. */
struct reference_row {
    uint64_t id; /* the source's node, and below it which of its references this is */
    uint64_t target;
    const void *name; /* the field or the label, if any */
    uint32_t index;
    uint8_t strength;
    bool has_field;
};

struct reference_listing {
    struct sql_rows *rows;
    uint64_t next_id;
};

static struct error *add_reference(void *context, const struct java_reference *reference) {
    struct reference_listing *listing = context;
    const bool has_field = reference->field != NULL;
    const struct reference_row row = {
        .id = listing->next_id++,
        .target = reference->target,
        .name = has_field ? (const void *)reference->field : reference->label,
        .index = reference->index,
        .strength = (uint8_t)reference->strength,
        .has_field = has_field,
    };
    return sql_rows_add(listing->rows, &row);
}

static struct error *add_references(struct sql_query *query, uint32_t node, struct sql_rows *rows) {
    bool holds = true;
    TRY(query->liveness != LIVENESS_ANY ? sql_holds(query, node_address(query->heap, node), &holds)
                                        : NULL);
    struct reference_listing listing = {rows, (uint64_t)node << 32};
    struct error *error =
        holds ? object_graph_each_reference(query->heap->graph, node, add_reference, &listing)
              : NULL;
    return notes_absorb(query->notes, error, "an object's references cannot be read");
}

static struct error *scan_references(struct sql_table *table, uint64_t part, struct sql_rows *rows,
                                     bool *is_last) {
    TRY(sql_need_graph(table->query));
    const uint64_t count = table->query->heap->rows->node_count;
    const uint64_t end = smaller((part + 1) * NODES_IN_A_PART, count);
    for (uint64_t node = larger(part * NODES_IN_A_PART, 1); node < end; node++) {
        TRY(add_references(table->query, (uint32_t)node, rows));
    }
    *is_last = end == count;
    return NULL;
}

static struct error *find_references(struct sql_table *table, const struct java_object *object,
                                     struct sql_rows *rows) {
    TRY(sql_need_graph(table->query));
    uint32_t node = 0;
    struct error *error =
        object_graph_require_node(table->query->heap->graph, object->address, &node);
    return error == NULL ? add_references(table->query, node, rows)
                         : notes_absorb(table->query->notes, error, "refs leaves out a source");
}

static struct error *read_reference(struct sql_table *table, const void *item, size_t column,
                                    struct value *value) {
    const struct reference_row *row = item;
    struct text *via = &table->query->characters;
    if (column == REFERENCE_SOURCE) {
        *value = address_value(node_address(table->query->heap, (uint32_t)(row->id >> 32)));
    } else if (column == REFERENCE_TARGET) {
        *value = address_value(row->target);
    } else if (column == REFERENCE_STRENGTH) {
        *value = text_value(strength_name(row->strength));
    } else {
        const struct java_reference reference = {.field = row->has_field ? row->name : NULL,
                                                 .label = row->has_field ? NULL : row->name,
                                                 .index = row->index};
        text_clear(via);
        reference_append_text(&reference, via);
        *value = counted_text_value(text_string(via), via->length);
    }
    return NULL;
}

static const struct sql_table_kind kind = {scan_references, find_references, read_reference, true};

const struct sql_fixed_table sql_refs_table = {
    "refs", &kind, sizeof(struct reference_row), columns, COUNT_OF(columns), NULL};
