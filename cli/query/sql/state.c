#include "cli/query/sql/state.h"

#include <math.h>

#include "ddr/model/java_text.h"
#include "ddr/model/lookup.h"

enum {
    BROKEN_REFERENCES_NAMED = 3 /* more would crowd out the other notes */
};

int sql_status(struct sql_query *query, struct error *error) {
    if (error == NULL) {
        return SQLITE_OK;
    }
    if (query->failure == NULL) {
        query->failure = error;
    } else {
        error_free(error);
    }
    return SQLITE_ERROR;
}

struct error *sql_need_graph(struct sql_query *query) {
    if (query->heap != NULL) {
        return NULL;
    }
    struct traced_heap *heap = arena_allocate(query->arena, 1, sizeof(*heap));
    struct error *error = traced_heap_open(query->call->target, query->notes, heap);
    if (error != NULL) {
        traced_heap_close(heap);
        return error;
    }
    query->heap = heap;
    return NULL;
}

struct error *sql_holds(struct sql_query *query, uint64_t address, bool *holds) {
    *holds = query->liveness == LIVENESS_ANY;
    if (*holds) {
        return NULL;
    }
    if (query->chosen_nodes == NULL) {
        TRY(sql_need_graph(query));
        TRY(target_nodes_alive(query->call->target, query->liveness, query->notes,
                               &query->chosen_nodes));
    }
    const uint32_t node = object_graph_node(query->heap->graph, address);
    *holds = node != GRAPH_NO_NODE && bitmap_test(query->chosen_nodes, node);
    return NULL;
}

struct value sql_value_of(struct sql_query *query, struct java_value value) {
    switch (value.type) {
    case 'L':
        return pointer_value(value.bits);
    case 'Z':
        return boolean_value(value.bits != 0);
    case 'C':
        text_clear(&query->characters);
        java_append_primitive(&query->characters, value);
        return counted_text_value(text_string(&query->characters), query->characters.length);
    case 'F':
    case 'D':
        if (isnan(java_real(value))) {
            notes_warn(query->notes,
                       "SQL has no NaN: a float or a double that is NaN is NULL here");
        }
        return real_value(java_real(value));
    default:
        return number_value(sign_extend(value.bits, larger(primitive_bytes(value.type), 1)));
    }
}

void sql_give(sqlite3_context *context, const struct value *value) {
    switch (value->kind) {
    case VALUE_BOOLEAN:
        sqlite3_result_int(context, value->boolean);
        break;
    case VALUE_NUMBER:
        sqlite3_result_int64(context, value->number);
        break;
    case VALUE_ADDRESS:
        sqlite3_result_int64(context, (int64_t)value->address);
        break;
    case VALUE_REAL:
        sqlite3_result_double(context, value->real);
        break;
    case VALUE_TEXT:
        sqlite3_result_text64(context, value->text, value->length, SQLITE_TRANSIENT, SQLITE_UTF8);
        break;
    default:
        sqlite3_result_null(context);
        break;
    }
}

struct error *sql_address_in(sqlite3_value *value, const char *user, uint64_t *address) {
    const int type = sqlite3_value_type(value);
    *address = type == SQLITE_INTEGER ? (uint64_t)sqlite3_value_int64(value) : 0;
    if (type == SQLITE_INTEGER || type == SQLITE_NULL) {
        return NULL;
    }
    const char *text = (const char *)sqlite3_value_text(value);
    if (text != NULL && string_starts_with(text, "0x") && parse_address(text, address)) {
        return NULL;
    }
    return error_create(ERROR_USAGE, "%s takes a reference to an object, and got '%.60s'", user,
                        text != NULL ? text : "");
}

struct error *sql_object_at(struct sql_query *query, uint64_t address, struct java_object *object) {
    struct error *error = address != 0 ? vm_object_at(query->vm, address, object) : NULL;
    if (address == 0 || error != NULL) {
        *object = (struct java_object){0};
    }
    if (error == NULL) {
        return NULL;
    }
    if (query->broken_references++ >= BROKEN_REFERENCES_NAMED) {
        error_free(error);
        notes_gap(query->notes, "more references cannot be followed");
        return NULL;
    }
    return notes_absorb(query->notes, error, "a reference cannot be followed%s",
                        query->liveness == LIVENESS_ANY
                            ? " (garbage may hold stale ones, and --live leaves it out)"
                            : "");
}
