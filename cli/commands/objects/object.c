/* !object and !refs: what is in one object. */
#include <stdio.h>

#include "cli/query/command.h"
#include "cli/render/java_values.h"
#include "ddr/model/java_text.h"

enum {
    STRING_BYTES_SHOWN = 200
};

static const struct column heading_columns[] = {
    {"address", NULL, "!object", 0}, {"class", NULL, NULL, 0},  {"class_address", NULL, NULL, 0},
    {"bytes", NULL, NULL, 0},        {"length", NULL, NULL, 0}, {"text", NULL, NULL, 0},
    {"mirrors", NULL, NULL, 0},
};

static void page_heading(struct page *page, const struct record *record, void *state) {
    const struct value *length = record_value(record, "length");
    const struct value *text = record_value(record, "text");
    const struct value *mirrors = record_value(record, "mirrors");
    (void)state;
    page_style(page, STYLE_HEADING);
    page_print(page, "%s@" ADDRESS_FORMAT, record_value(record, "class")->text,
               record_value(record, "address")->address);
    page_style(page, STYLE_PLAIN);
    if (length->kind == VALUE_NUMBER) {
        page_print(page, "  length %" PRId64 ",", length->number);
    }
    page_print(page, "  %" PRId64 " bytes  ", record_value(record, "bytes")->number);
    page_pointer(page, "!class", record_value(record, "class_address")->address);
    page_end_line(page);
    if (mirrors->kind == VALUE_ADDRESS) {
        page_print(page, "  stands for %s  ", text->text);
        page_pointer(page, "!statics", mirrors->address);
        page_end_line(page);
    } else if (value_is_java(text, TYPED_STRING)) {
        const struct value characters = counted_text_value(text->java.text, text->java.length);
        page_print(page, "  \"");
        page_value(page, &characters);
        page_print(page, "\"");
        page_end_line(page);
    }
}

static const struct text_layout heading_layout = {0, page_heading, NULL};
static const struct schema heading_schema = SCHEMA("object", heading_columns, &heading_layout);

/* Only people get a heading: each of the records names its object. */
static struct error *emit_heading(struct call *call, const struct java_object *object) {
    if (call_audience(call) != AUDIENCE_PERSON) {
        return NULL;
    }
    const struct java_class *mirrored = vm_class_of_mirror(call->vm, object->address);
    struct text buffer = {0};
    struct java_columns text = {.value = text_value(mirrored != NULL ? mirrored->name : NULL)};
    struct error *error = NULL;
    if (java_is_string(object) && call->vm->operations->read_primitives != NULL) {
        const struct java_value string = {.type = 'L', .bits = object->address};
        error = java_columns_read(call->vm, string, &buffer, call->notes, &text);
    }
    const struct value values[] = {
        address_value(object->address),
        text_value(object->type->name),
        address_value(object->type->address),
        count_value(object->bytes),
        object->type->kind != CLASS_INSTANCE ? count_value(object->length) : unknown_value(),
        text.value,
        pointer_value(mirrored != NULL ? mirrored->address : 0),
    };
    error = error != NULL ? error : call_emit(call, &heading_schema, values);
    text_free(&buffer);
    return error;
}

static const struct column field_columns[] = {
    {"name", "the field's name, or for an element its index, as [3]", NULL, 0},
    {"signature", "its type, as a class file spells it", NULL, 0},
    {"offset", "where it lies in the object", NULL, 0},
    {"value", "its value", NULL, 0},
    {"object", "the object that it refers to", "!object", COLUMN_OBJECT},
    {"value_class", "that object's class, or the primitive's type", NULL, 0},
    {"declared_in", "the class that declares it", NULL, 0},
    {"holder", "the object that it is part of", "!object", 0},
    {"holder_class", "that object's class", NULL, 0},
    CONSTANT_COLUMN,
};

static void page_field(struct page *page, const struct record *record, void *state) {
    const struct value *declared_in = record_value(record, "declared_in");
    const struct value *offset = record_value(record, "offset");
    (void)state;
    page_print(page, "  ");
    if (declared_in->kind == VALUE_TEXT) {
        page_style(page, STYLE_FAINT);
        page_print(page, "+%" PRId64, offset->number);
        page_pad(page, 8);
        page_java_type(page, record_value(record, "signature")->text);
        page_print(page, " ");
        page_style(page, STYLE_PLAIN);
    }
    page_print(page, "%s = ", record_value(record, "name")->text);
    page_java_value(page, java_columns_of(record, "value", "object", "value_class"),
                    STRING_BYTES_SHOWN);
    if (declared_in->kind == VALUE_TEXT &&
        strcmp(declared_in->text, record_value(record, "holder_class")->text) != 0) {
        page_style(page, STYLE_FAINT);
        page_print(page, "  (%s)", declared_in->text);
    }
    page_end_line(page);
}

static const struct text_layout field_layout = {0, page_field, NULL};
static const struct schema field_schema = SCHEMA("field", field_columns, &field_layout);

struct showing {
    struct call *call;
    const struct java_object *object;
    uint64_t first_index;
    uint64_t index_count;
    struct text buffer;
};

/* An element comes as a field with no owner. `reading` is the outcome of reading `value`. */
static struct error *emit_field(struct showing *showing, const struct java_field *field,
                                uint64_t offset, struct error *reading,
                                const struct java_value *value) {
    struct call *call = showing->call;
    struct java_columns shown = {0};
    TRY(reading == NULL ? java_columns_read(call->vm, *value, &showing->buffer, call->notes, &shown)
                        : notes_absorb(call->notes, reading, "a field cannot be read"));
    const struct value values[] = {
        text_value(field->name),
        text_value(field->signature),
        count_value(offset),
        shown.value,
        shown.object,
        shown.type,
        text_value(field->owner != NULL ? field->owner->name : NULL),
        address_value(showing->object->address),
        text_value(showing->object->type->name),
        shown.constant,
    };
    return call_emit(call, &field_schema, values);
}

static struct error *emit_fields(struct showing *showing) {
    struct field_list fields = {0};
    struct error *error = NULL;
    class_instance_fields(showing->object->type, &fields);
    for (size_t index = 0; index < fields.count && error == NULL; index++) {
        const struct java_field *field = fields.items[index];
        struct java_value value = {0};
        error =
            emit_field(showing, field, field->offset,
                       vm_read_field(showing->call->vm, showing->object, field, &value), &value);
    }
    VECTOR_FREE(&fields);
    return error;
}

static const char *element_signature(struct arena *arena, const struct java_class *type) {
    if (type->kind == CLASS_PRIMITIVE_ARRAY || type->name[0] != '[') {
        return arena_format(arena, "%c", type->element_type);
    }
    char *signature = arena_string(arena, type->name + 1);
    for (char *dot = strchr(signature, '.'); dot != NULL; dot = strchr(dot, '.')) {
        *dot = '/';
    }
    return signature;
}

static struct error *emit_elements(struct showing *showing) {
    const struct java_object *array = showing->object;
    const uint64_t first = smaller(showing->first_index, array->length);
    const uint64_t end = first + smaller(showing->index_count, array->length - first);
    const uint32_t primitive = primitive_bytes(array->type->element_type);
    const uint64_t width = primitive != 0 ? primitive : showing->call->vm->reference_bytes;
    struct arena arena = {0};
    char name[16];
    const struct java_field element = {.name = name,
                                       .signature = element_signature(&arena, array->type)};
    struct error *error = NULL;
    for (uint64_t index = first; index < end && error == NULL; index++) {
        struct java_value value = {0};
        (void)snprintf(name, sizeof(name), "[%" PRIu32 "]", (uint32_t)index);
        error = vm_read_element(showing->call->vm, array, (uint32_t)index, &value);
        if (error != NULL) {
            error = notes_absorb(showing->call->notes, error, "elements from %s on", name);
            break;
        }
        error = emit_field(showing, &element, array->type->instance_bytes + index * width, NULL,
                           &value);
    }
    arena_free(&arena);
    return error;
}

static struct error *show_object(void *context, const struct java_object *object) {
    struct showing *showing = context;
    showing->object = object;
    TRY(emit_heading(showing->call, object));
    if (showing->call->vm->operations->read_field == NULL) {
        return error_context(vm_lacks(showing->call->vm, "field values"),
                             "only its references can be shown, with !refs");
    }
    return object->type->kind == CLASS_INSTANCE ? emit_fields(showing) : emit_elements(showing);
}

static struct error *run_object(struct call *call) {
    struct showing showing = {.call = call, .index_count = UINT64_MAX};
    TRY(call_count_option(call, "--from", &showing.first_index));
    TRY(call_count_option(call, "--count", &showing.index_count));
    if (call->vm->operations->layout_caveat != NULL) {
        notes_warn(call->notes, "%s", call->vm->operations->layout_caveat);
    }
    struct error *error = call_each_object(call, show_object, &showing);
    text_free(&showing.buffer);
    return error;
}

static const struct column reference_columns[] = {
    {"via", "the field, the index as [3], or what the VM holds it as", NULL, 0},
    {"address", "the object that is referred to", "!object", COLUMN_OBJECT},
    {"class", "its class", NULL, 0},
    {"strength", "strong, soft, final, weak or phantom", NULL, 0},
    {"from", "the object that refers to it", "!object", COLUMN_JSON_ONLY},
};

static const struct schema reference_schema = SCHEMA("reference", reference_columns, NULL);

static struct error *emit_reference(void *context, const struct java_reference *reference) {
    struct showing *showing = context;
    struct call *call = showing->call;
    struct java_object target = {0};
    struct error *error = vm_object_at(call->vm, reference->target, &target);
    const char *class_name = error == NULL ? target.type->name : NULL;
    TRY(notes_absorb(call->notes, error, "a reference leads nowhere"));
    text_clear(&showing->buffer);
    java_append_via(&showing->buffer, reference);
    const struct value values[] = {
        text_value(text_string(&showing->buffer)),
        address_value(reference->target),
        text_value(class_name),
        text_value(strength_name(reference->strength)),
        address_value(showing->object->address),
    };
    return call_emit(call, &reference_schema, values);
}

static struct error *show_references(void *context, const struct java_object *object) {
    struct showing *showing = context;
    showing->object = object;
    return vm_each_reference(showing->call->vm, object, emit_reference, showing);
}

static struct error *run_refs(struct call *call) {
    struct showing showing = {.call = call};
    struct error *error = call_each_object(call, show_references, &showing);
    text_free(&showing.buffer);
    return error;
}

#define TAKES_OBJECTS                                                                              \
    .group = GROUP_OBJECTS, .arguments = "OBJ...", .fewest_arguments = 1,                          \
    .most_arguments = ANY_NUMBER, .needs = NEEDS_VM, .input = INPUT_OBJECTS, .records_shown = 200

COMMAND(object, .name = "object", .aliases = "!j9object,x/J", TAKES_OBJECTS,
        .options = OPTIONS({"--from", "INDEX", "begin an array at this element"},
                           {"--count", "N", "show no more than this many elements"}),
        .summary = "Show an object's fields, or an array's elements",
        .example = "!object shop.Cache.entries", .yields = YIELDS(&field_schema),
        .run = run_object);

COMMAND(refs, .name = "refs", TAKES_OBJECTS, .summary = "List what an object refers to",
        .details = "For a Class object, its statics are among them.",
        .example = "!refs shop.Cache.entries", .yields = YIELDS(&reference_schema),
        .run = run_refs);
