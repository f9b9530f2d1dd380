/* The describers of words that point into the Java heap. */
#include "ddr/model/addresses.h"
#include "ddr/model/describer.h"
#include "ddr/model/java_text.h"

enum {
    STRING_UNITS_SHOWN = 120
};

static const struct address_operations *addresses_of(const struct describing *describing) {
    return describing->vm != NULL ? describing->vm->operations->addresses : NULL;
}

static void append_object(const struct describing *describing, const struct java_object *object,
                          struct description *description) {
    struct text *text = &description->text;
    const struct java_class *mirrored = vm_class_of_mirror(describing->vm, object->address);
    struct text string = {0};
    uint32_t length = 0;
    text_append(text, object->type->name);
    if (mirrored != NULL) {
        text_format(text, " of %s", mirrored->name);
    } else if (object->type->kind != CLASS_INSTANCE) {
        text_format(text, " of length %" PRIu32, object->length);
    } else if (java_is_string(object) &&
               succeeded(java_append_string(describing->vm, object, STRING_UNITS_SHOWN, &string,
                                            &length))) {
        text_append(text, " \"");
        text_append_bytes(text, text_string(&string), string.length);
        text_append(text, length > STRING_UNITS_SHOWN ? "\"..." : "\"");
    }
    text_free(&string);
    description->kind = DESCRIBES_OBJECT;
    description->base = description->opened = object->address;
    description->opener = "!object";
}

static bool describe_object(const struct describing *describing, uint64_t word,
                            struct description *description) {
    const struct address_operations *addresses = addresses_of(describing);
    struct java_object object = {0};
    if (addresses != NULL) {
        word = addresses->resolve(describing->vm, word);
    }
    if (describing->vm == NULL || word == 0 ||
        (addresses != NULL && !addresses->heap_may_hold(describing->vm, word)) ||
        !succeeded(vm_object_at(describing->vm, word, &object))) {
        return false;
    }
    append_object(describing, &object, description);
    return true;
}

DESCRIBER(RANK_OBJECT, describe_object);

static uint32_t width_of(const struct vm *vm, char type) {
    return type == 'L' ? vm->reference_bytes : primitive_bytes(type);
}

static const struct java_field *field_at(const struct vm *vm, const struct java_class *type,
                                         bool statics, uint64_t offset) {
    for (; type != NULL; type = statics ? NULL : type->super) {
        for (uint32_t index = 0; index < type->field_count; index++) {
            const struct java_field *field = &type->fields[index];
            if (field_is_static(field) == statics && field->offset != 0 &&
                offset - field->offset < width_of(vm, field_type(field))) {
                return field;
            }
        }
    }
    return NULL;
}

static void append_part(struct vm *vm, const struct java_object *object, uint64_t offset,
                        struct text *text) {
    const struct java_field *field = field_at(vm, object->type, false, offset);
    const struct java_field *static_field =
        field_at(vm, vm_class_of_mirror(vm, object->address), true, offset);
    const uint64_t index = (offset - object->type->instance_bytes) /
                           larger(1, width_of(vm, object->type->element_type));
    if (static_field != NULL) {
        text_format(text, "static %s.%s in ", static_field->owner->name, static_field->name);
    } else if (field != NULL) {
        text_format(text, "field %s of ", field->name);
    } else if (index < object->length) {
        text_format(text, "element [%" PRIu64 "] of ", index);
    } else {
        text_format(text, "%" PRIu64 " bytes into ", offset);
    }
}

static bool describe_part(const struct describing *describing, uint64_t word,
                          struct description *description) {
    const struct address_operations *addresses = addresses_of(describing);
    struct java_object object = {0};
    if (addresses == NULL || !addresses->heap_may_hold(describing->vm, word)) {
        return false;
    }
    if (!describing->may_search && addresses->must_search_heap(describing->vm)) {
        *description = (struct description){
            .kind = DESCRIBES_MAPPING, .base = word, .opener = "!whatis", .opened = word};
        text_append(&description->text, "in the Java heap");
        return true;
    }
    if (!succeeded(addresses->object_containing(describing->vm, word, &object))) {
        return false;
    }
    description->offset = word - object.address;
    append_part(describing->vm, &object, description->offset, &description->text);
    append_object(describing, &object, description);
    return true;
}

DESCRIBER(RANK_OBJECT_PART, describe_part);

/* A register or a slot can hold a reference in its compressed form. */
static bool describe_compressed(const struct describing *describing, uint64_t word,
                                struct description *description) {
    const struct address_operations *addresses = addresses_of(describing);
    if (addresses == NULL || word > UINT32_MAX ||
        !describe_object(describing, addresses->expand(describing->vm, (uint32_t)word),
                         description)) {
        return false;
    }
    description->doubt = "if it is a compressed reference";
    return true;
}

DESCRIBER(RANK_COMPRESSED, describe_compressed);
