#include "cli/query/sql/functions.h"

#include <strings.h>

#include "core/base/limits.h"
#include "ddr/analysis/objects/collections.h"
#include "ddr/model/java_text.h"
#include "ddr/model/lookup.h"

enum {
    MOST_REFERENCE_PATHS = 256 /* more come only from paths that a query computes */
};

struct function_call {
    struct sql_query *query;
    struct java_object object; /* the first argument, where that is a reference */
    const char *path;
};

/* It is not called for NULL. An error that comes from the dump becomes a gap. */
typedef struct error *function_body(const struct function_call *call, struct value *result);

static struct value characters_value(const struct sql_query *query) {
    return counted_text_value(text_string(&query->characters), query->characters.length);
}

static struct error *read_characters(struct sql_query *query, const struct java_object *string,
                                     struct value *result) {
    uint32_t units = 0;
    text_clear(&query->characters);
    TRY(java_append_string(query->vm, string, LIMIT_STRING_UNITS, &query->characters, &units));
    if (units > LIMIT_STRING_UNITS) {
        notes_gap(query->notes,
                  "the text at " ADDRESS_FORMAT " is cut after %" PRIu32 " characters",
                  string->address, LIMIT_STRING_UNITS);
    }
    *result = characters_value(query);
    return NULL;
}

static bool holds_characters(const struct java_object *object) {
    return java_is_string(object) || class_extends(object->type, "java.lang.AbstractStringBuilder");
}

/* What is in a box, an atomic or an enum constant; for any other object, that object. */
static struct error *unwrap(const struct function_call *call, struct typed_value *content) {
    const struct typed_value whole = {.bits = call->object.address,
                                      .object_class = call->object.type,
                                      .type = 'L',
                                      .kind = TYPED_OBJECT};
    return typed_value_unwrap(call->query->vm, &whole, &call->query->characters, call->query->notes,
                              content);
}

static struct error *give_text(const struct function_call *call, struct value *result) {
    struct sql_query *query = call->query;
    if (holds_characters(&call->object)) {
        return read_characters(query, &call->object, result);
    }
    const struct java_class *mirrored = vm_class_of_mirror(query->vm, call->object.address);
    if (mirrored != NULL) {
        *result = text_value(mirrored->name);
        return NULL;
    }
    struct typed_value content;
    TRY(unwrap(call, &content));
    if (content.kind != TYPED_STRING) {
        text_clear(&query->characters);
        typed_value_append(&query->characters, &content);
    }
    *result = characters_value(query);
    return NULL;
}

static struct error *give_unboxed(const struct function_call *call, struct value *result) {
    struct typed_value content;
    TRY(unwrap(call, &content));
    if (content.type == 'L') {
        return error_create(ERROR_UNSUPPORTED, "a %s is no box", call->object.type->name);
    }
    *result = sql_value_of(call->query, (struct java_value){content.type, content.bits, 0});
    return NULL;
}

static struct error *give_size(const struct function_call *call, struct value *result) {
    struct sql_query *query = call->query;
    uint32_t length = call->object.length;
    if (holds_characters(&call->object)) {
        TRY(java_append_string(query->vm, &call->object, 0, &query->characters, &length));
    } else if (call->object.type->kind == CLASS_INSTANCE) {
        uint64_t size = 0;
        TRY(collection_size(query->vm, &call->object, &size));
        *result = count_value(size);
        return NULL;
    }
    *result = number_value(length);
    return NULL;
}

static struct error *give_shallow(const struct function_call *call, struct value *result) {
    *result = count_value(call->object.bytes);
    return NULL;
}

static struct error *give_class(const struct function_call *call, struct value *result) {
    *result = text_value(call->object.type->name);
    return NULL;
}

static struct error *give_object(const struct function_call *call, struct value *result) {
    *result = address_value(call->object.address);
    return NULL;
}

static struct error *find_node(const struct function_call *call, uint32_t *node) {
    return object_graph_require_node(call->query->heap->graph, call->object.address, node);
}

static struct error *give_live(const struct function_call *call, struct value *result) {
    uint32_t node = 0;
    TRY(find_node(call, &node));
    *result = boolean_value(bitmap_test(call->query->live_nodes, node));
    return NULL;
}

static struct error *give_retained(const struct function_call *call, struct value *result) {
    uint32_t node = 0;
    TRY(find_node(call, &node));
    *result = count_value(call->query->dominators->retained[node]);
    return NULL;
}

static struct error *give_dominator(const struct function_call *call, struct value *result) {
    uint32_t node = 0;
    TRY(find_node(call, &node));
    const uint32_t parent = call->query->dominators->parents[node];
    *result = pointer_value(parent != GRAPH_NO_NODE ? node_address(call->query->heap, parent) : 0);
    return NULL;
}

static bool gave_reference(const struct sql_query *query, const char *path) {
    for (size_t index = 0; index < query->reference_paths.count; index++) {
        if (strcmp(query->reference_paths.items[index], path) == 0) {
            return true;
        }
    }
    return false;
}

static struct value end_of_path(const struct function_call *call, struct java_value value) {
    struct sql_query *query = call->query;
    if (value.type == 'L' && query->reference_paths.count < MOST_REFERENCE_PATHS &&
        !gave_reference(query, call->path)) {
        VECTOR_PUSH(&query->reference_paths, arena_string(query->arena, call->path));
    }
    return sql_value_of(query, value);
}

/* A step at a time, since a null on the way is an answer here and no error. */
static struct error *give_field(const struct function_call *call, struct value *result) {
    struct java_value value = {'L', call->object.address, call->object.address};
    struct text *step = &call->query->characters;
    for (const char *rest = call->path; *rest != '\0'; rest += step->length) {
        if (value.type == 'L' && value.bits == 0) {
            return NULL;
        }
        text_clear(step);
        text_append_bytes(step, rest, 1 + strcspn(rest + 1, ".["));
        TRY(lookup_from(call->query->vm, value, text_string(step), &value));
    }
    *result = end_of_path(call, value);
    return NULL;
}

/* No row is at fault if the path leads nowhere, so that fails the query. */
static struct error *give_static(const struct function_call *call, struct value *result) {
    struct java_value value;
    struct error *error = lookup_value(call->query->vm, call->path, call->query->notes, &value);
    if (error == NULL) {
        *result = end_of_path(call, value);
    } else if (error->kind == ERROR_NOT_FOUND) {
        error->kind = ERROR_USAGE;
    }
    return error;
}

enum {
    TAKES_OBJECT = 1,
    TAKES_PATH = 2,
    NEEDS_MARKS = 4,
    NEEDS_DOMINATORS = 8,
    GIVES_OBJECT = 16,
};

static const struct function {
    const char *name;
    function_body *give;
    uint32_t traits;
} functions[] = {
    {"text", give_text, TAKES_OBJECT},
    {"unbox", give_unboxed, TAKES_OBJECT},
    {"size", give_size, TAKES_OBJECT},
    {"shallow", give_shallow, TAKES_OBJECT},
    {"class", give_class, TAKES_OBJECT},
    {"object", give_object, TAKES_OBJECT | GIVES_OBJECT},
    {"live", give_live, TAKES_OBJECT | NEEDS_MARKS},
    {"retained", give_retained, TAKES_OBJECT | NEEDS_DOMINATORS},
    {"dominator", give_dominator, TAKES_OBJECT | NEEDS_DOMINATORS | GIVES_OBJECT},
    {"field", give_field, TAKES_OBJECT | TAKES_PATH},
    {"static", give_static, TAKES_PATH},
};

struct binding {
    const struct function *function;
    struct sql_query *query;
};

static struct error *meet_needs(struct sql_query *query, uint32_t traits) {
    if ((traits & NEEDS_MARKS) != 0 && query->live_nodes == NULL) {
        TRY(sql_need_graph(query));
        TRY(target_live_nodes(query->call->target, query->notes, &query->live_nodes));
    }
    if ((traits & NEEDS_DOMINATORS) != 0 && query->dominators == NULL) {
        TRY(sql_need_graph(query));
        TRY(traced_heap_dominators(query->heap, &query->dominators));
    }
    return NULL;
}

static struct error *evaluate(const struct binding *binding, int count, sqlite3_value **arguments,
                              struct value *result) {
    const struct function *function = binding->function;
    struct function_call call = {.query = binding->query};
    if ((function->traits & TAKES_PATH) != 0) {
        call.path = (const char *)sqlite3_value_text(arguments[count - 1]);
        if (call.path == NULL) {
            return NULL;
        }
    }
    if ((function->traits & TAKES_OBJECT) != 0) {
        uint64_t address = 0;
        TRY(sql_address_in(arguments[0], function->name, &address));
        TRY(sql_object_at(call.query, address, &call.object));
        if (call.object.address == 0) {
            return NULL;
        }
    }
    TRY(meet_needs(call.query, function->traits));
    struct error *error = function->give(&call, result);
    return error != NULL && error->kind == ERROR_USAGE
               ? error_context(error, "%s()", function->name)
               : notes_absorb(call.query->notes, error, "%s() gave NULL", function->name);
}

static void call_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
    const struct binding *binding = sqlite3_user_data(context);
    struct value result = unknown_value();
    if (sql_status(binding->query, evaluate(binding, count, arguments, &result)) == SQLITE_OK) {
        sql_give(context, &result);
    } else {
        sqlite3_result_error_code(context, SQLITE_ERROR);
    }
}

int sql_register_functions(struct sql_query *query) {
    struct binding *bindings = arena_allocate(query->arena, COUNT_OF(functions), sizeof(*bindings));
    int status = SQLITE_OK;
    for (size_t index = 0; index < COUNT_OF(functions) && status == SQLITE_OK; index++) {
        const struct function *function = &functions[index];
        bindings[index] = (struct binding){function, query};
        status = sqlite3_create_function(
            query->database, function->name,
            __builtin_popcount(function->traits & (TAKES_OBJECT | TAKES_PATH)),
            SQLITE_UTF8 | SQLITE_DETERMINISTIC, &bindings[index], call_function, NULL, NULL);
    }
    return status;
}

const char *sql_function_name(size_t index) {
    return index < COUNT_OF(functions) ? functions[index].name : NULL;
}

bool sql_function_gives_objects(const struct sql_query *query, const char *name, const char *path) {
    for (const struct function *function = functions; function < functions + COUNT_OF(functions);
         function++) {
        if (strcasecmp(function->name, name) == 0) {
            return (function->traits & TAKES_PATH) != 0
                       ? path != NULL && gave_reference(query, path)
                       : (function->traits & GIVES_OBJECT) != 0;
        }
    }
    return false;
}
