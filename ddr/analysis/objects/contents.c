#include "ddr/analysis/objects/contents.h"

#include <string.h>

#include "core/base/limits.h"
#include "ddr/analysis/objects/buffers.h"
#include "ddr/analysis/objects/collections.h"
#include "ddr/model/java_text.h"

enum {
    ITEM_STRING_UNITS = 200,
    BUFFER_BYTES_SHOWN = 64,
    /* Collections inside collections are shown this deep, which also ends any circle. */
    NESTING_SHOWN = 3,
    NESTED_ITEMS_SHOWN = 8,
};

/* Classes that stand for the primitive in their field `value`. */
static const char *const boxes[] = {
    "java.lang.Boolean",
    "java.lang.Byte",
    "java.lang.Character",
    "java.lang.Short",
    "java.lang.Integer",
    "java.lang.Long",
    "java.lang.Float",
    "java.lang.Double",
    "java.util.concurrent.atomic.AtomicInteger",
    "java.util.concurrent.atomic.AtomicLong",
    "java.util.concurrent.atomic.AtomicBoolean",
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

static const struct java_class *box_of(const struct java_class *type) {
    for (; type != NULL; type = type->super) {
        for (size_t index = 0; index < COUNT_OF(boxes); index++) {
            if (strcmp(type->name, boxes[index]) == 0) {
                return type;
            }
        }
    }
    return NULL;
}

static struct error *append_box(const struct printer *printer, const struct java_object *object) {
    struct java_value value;
    struct java_object as_box = *object;
    as_box.type = box_of(object->type);
    TRY(vm_read_named(printer->target->vm, &as_box, "value", &value));
    if (strstr(as_box.type->name, "Boolean") != NULL) {
        value.type = 'Z';
    }
    java_append_primitive(printer->text, value);
    return NULL;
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

static struct error *append_enum(const struct printer *printer, const struct java_object *object) {
    /* Many enums declare a `name` of their own. */
    struct java_object as_enum = *object;
    while (strcmp(as_enum.type->name, "java.lang.Enum") != 0) {
        as_enum.type = as_enum.type->super;
    }
    struct java_value name;
    TRY(vm_read_named(printer->target->vm, &as_enum, "name", &name));
    return java_append_value(printer->target->vm, name, printer->text, printer->notes);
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
    if (printer->is_map) {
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

static struct error *append_object(const struct printer *printer, const struct java_object *object,
                                   bool *known) {
    const struct java_class *type = object->type;
    const bool may_nest = printer->nesting < NESTING_SHOWN;
    *known = true;
    if (box_of(type) != NULL) {
        return append_box(printer, object);
    }
    if (class_extends(type, "java.lang.Enum")) {
        return append_enum(printer, object);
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
    *known = false;
    return NULL;
}

bool contents_append(struct target *target, const struct java_object *object, uint32_t most_items,
                     struct text *text, struct notes *notes) {
    const struct printer printer = {
        .target = target, .text = text, .notes = notes, .most_items = most_items};
    const size_t length_before = text->length;
    bool known = false;
    struct error *error = append_object(&printer, object, &known);
    if (error == NULL) {
        return known;
    }
    notes_gap(notes, "the contents of " ADDRESS_FORMAT ": %s", object->address, error->message);
    error_free(error);
    if (text->length == length_before) {
        return false;
    }
    text_append(text, " <unreadable>");
    return true;
}
