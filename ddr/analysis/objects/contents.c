#include "ddr/analysis/objects/contents.h"

#include "core/base/limits.h"
#include "ddr/analysis/objects/buffers.h"
#include "ddr/analysis/objects/collections.h"
#include "ddr/analysis/objects/plain_values.h"
#include "ddr/model/java_text.h"
#include "ddr/model/typed_value.h"

enum {
    ITEM_STRING_UNITS = 200,
    BUFFER_BYTES_SHOWN = 64,
    /* Collections inside collections are shown this deep, which also ends any circle. */
    NESTING_SHOWN = 3,
    NESTED_ITEMS_SHOWN = 8,
};

struct printer {
    struct target *target;
    struct text *text;
    struct notes *notes;
    uint32_t nesting;
    uint32_t most_items;
    bool is_map;
    uint64_t item_count;
};

static struct error *append_object(const struct printer *printer, const struct java_object *object,
                                   bool *known);

static struct error *append_wrapped(const struct printer *printer,
                                    const struct java_object *object) {
    const struct typed_value wrapper = {
        .bits = object->address, .object_class = object->type, .type = 'L', .kind = TYPED_OBJECT};
    struct typed_value content = {0};
    struct text buffer = {0};
    struct error *error =
        typed_value_unwrap(printer->target->vm, &wrapper, &buffer, printer->notes, &content);
    if (error == NULL) {
        typed_value_append(printer->text, &content);
    }
    text_free(&buffer);
    return error;
}

static struct error *append_text(const struct printer *printer, const struct java_object *object) {
    const uint32_t most_units = printer->nesting > 0 ? ITEM_STRING_UNITS : LIMIT_STRING_UNITS;
    uint32_t length = 0;
    TRY(java_append_string(printer->target->vm, object, most_units, printer->text, &length));
    if (length > most_units) {
        text_format(printer->text, "... (%" PRIu32 " characters)", length);
    }
    return NULL;
}

static void append_bytes(struct text *text, const uint8_t *bytes, uint32_t count, bool more) {
    for (uint32_t index = 0; index < count; index++) {
        text_format(text, " %02x", bytes[index]);
    }
    text_append(text, more ? " ... |" : " |");
    for (uint32_t index = 0; index < count; index++) {
        text_format(text, "%c", bytes[index] >= ' ' && bytes[index] <= '~' ? bytes[index] : '.');
    }
    text_append(text, "|");
}

static struct error *append_buffer(const struct printer *printer,
                                   const struct java_object *object) {
    struct byte_buffer buffer;
    TRY(buffer_open(printer->target->vm, object, &buffer));
    text_format(printer->text, "[pos=%" PRIu32 " lim=%" PRIu32 " cap=%" PRIu32 "]", buffer.position,
                buffer.limit, buffer.capacity);
    const uint32_t remaining = buffer.limit - buffer.position;
    if (buffer.kind == BUFFER_FREED) {
        text_append(printer->text, " freed");
    } else if (remaining > 0) {
        uint8_t bytes[BUFFER_BYTES_SHOWN];
        const uint32_t count = (uint32_t)smaller(remaining, sizeof(bytes));
        TRY(buffer_read(printer->target, &buffer, count, bytes));
        append_bytes(printer->text, bytes, count, count < remaining);
    }
    return NULL;
}

static struct error *append_item_value(const struct printer *outer, struct java_value value) {
    struct printer printer = *outer;
    printer.nesting++;
    printer.most_items = NESTED_ITEMS_SHOWN;
    bool known = false;
    if (value.bits != 0) {
        struct java_object object;
        TRY(vm_object_at(printer.target->vm, value.bits, &object));
        if (java_is_string(&object)) {
            return append_text(&printer, &object);
        }
        TRY(append_object(&printer, &object, &known));
    }
    return known ? NULL : java_append_value(printer.target->vm, value, printer.text, printer.notes);
}

static struct error *append_item(void *context, const struct collection_item *item) {
    struct printer *printer = context;
    if (printer->item_count++ >= printer->most_items) {
        return NULL;
    }
    text_append(printer->text, printer->item_count > 1 ? ", " : "");
    if (printer->is_map || item->is_entry) {
        TRY(append_item_value(printer, item->key));
        text_append(printer->text, "=");
    }
    return append_item_value(printer, item->value);
}

static struct error *stop_at_once(void *context, const struct collection_item *item) {
    (void)context;
    (void)item;
    return error_create(ERROR_ENOUGH, "it has items");
}

/* False for a wrapper around a collection that is not the JDK's. */
static bool can_list(struct vm *vm, const struct java_object *object) {
    if (collection_kind_of(object->type) == COLLECTION_NONE) {
        return false;
    }
    struct error *error = collection_each_item(vm, object, stop_at_once, NULL);
    const bool supported = error == NULL || error->kind != ERROR_UNSUPPORTED;
    error_free(error);
    return supported;
}

static struct error *append_collection(const struct printer *outer,
                                       const struct java_object *object) {
    struct printer printer = *outer;
    printer.is_map = collection_kind_of(object->type) == COLLECTION_MAP;
    printer.item_count = 0;
    text_append(printer.text, printer.is_map ? "{" : "[");
    TRY(collection_each_item(printer.target->vm, object, append_item, &printer));
    if (printer.item_count > printer.most_items) {
        text_format(printer.text, "%s... %" PRIu64 " more", printer.most_items > 0 ? ", " : "",
                    printer.item_count - printer.most_items);
    }
    text_append(printer.text, printer.is_map ? "}" : "]");
    return NULL;
}

static struct error *append_optional(const struct printer *printer,
                                     const struct java_object *object) {
    struct java_value value;
    TRY(vm_read_named(printer->target->vm, object, "value", &value));
    if (value.bits == 0) {
        text_append(printer->text, "Optional.empty");
        return NULL;
    }
    text_append(printer->text, "Optional[");
    TRY(append_item_value(printer, value));
    text_append(printer->text, "]");
    return NULL;
}

static bool is_map_entry(const struct java_class *type) {
    static const char *const names[] = {"java.util.HashMap$Node",
                                        "java.util.TreeMap$Entry",
                                        "java.util.Hashtable$Entry",
                                        "java.util.KeyValueHolder",
                                        "java.util.AbstractMap$SimpleEntry",
                                        "java.util.AbstractMap$SimpleImmutableEntry"};
    bool found = false;
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        found = found || class_extends(type, names[index]);
    }
    return found;
}

static struct error *append_entry(const struct printer *printer, const struct java_object *object) {
    struct java_value key;
    struct java_value value;
    TRY(vm_read_named(printer->target->vm, object, "key", &key));
    TRY(vm_read_named(printer->target->vm, object, "value", &value));
    TRY(append_item_value(printer, key));
    text_append(printer->text, "=");
    return append_item_value(printer, value);
}

static struct error *append_object(const struct printer *printer, const struct java_object *object,
                                   bool *known) {
    const struct java_class *type = object->type;
    const bool may_nest = printer->nesting < NESTING_SHOWN;
    *known = true;
    if (class_is_wrapper(type)) {
        return append_wrapped(printer, object);
    }
    if (class_extends(type, "java.lang.AbstractStringBuilder")) {
        return append_text(printer, object);
    }
    if (class_extends(type, "java.nio.ByteBuffer")) {
        return append_buffer(printer, object);
    }
    const struct java_class *mirrored = vm_class_of_mirror(printer->target->vm, object->address);
    if (mirrored != NULL) {
        text_format(printer->text, "class %s", mirrored->name);
        return NULL;
    }
    if (may_nest && class_extends(type, "java.util.Optional")) {
        return append_optional(printer, object);
    }
    if (may_nest && can_list(printer->target->vm, object)) {
        return append_collection(printer, object);
    }
    if (may_nest && is_map_entry(type)) {
        return append_entry(printer, object);
    }
    return plain_value_append(printer->target->vm, object, printer->text, known);
}

struct error *contents_append(struct target *target, const struct java_object *object,
                              uint32_t most_items, struct text *text, struct notes *notes,
                              bool *known) {
    const struct printer printer = {
        .target = target, .text = text, .notes = notes, .most_items = most_items};
    const size_t length_before = text->length;
    *known = false;
    struct error *error = append_object(&printer, object, known);
    if (error != NULL) {
        *known = text->length > length_before;
        text_append(text, *known ? " <unreadable>" : "");
    }
    return notes_absorb(notes, error, "the contents of " ADDRESS_FORMAT, object->address);
}
