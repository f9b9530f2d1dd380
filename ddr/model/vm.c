#include "ddr/model/vm.h"

#include <string.h>

void vm_close(struct vm *vm) {
    if (vm != NULL) {
        lazy_set_free(&vm->lazies);
        vm->operations->close(vm);
    }
}

struct error *vm_lacks(const struct vm *vm, const char *data) {
    return error_create(ERROR_UNSUPPORTED, "%s has no %s", vm->operations->source_name, data);
}

struct error *vm_each_fact(struct vm *vm, fact_visitor *visit, void *context) {
    return vm->operations->each_fact != NULL ? vm->operations->each_fact(vm, visit, context) : NULL;
}

struct error *vm_classes(struct vm *vm, struct notes *notes, const struct class_list **classes) {
    return vm->operations->classes != NULL ? vm->operations->classes(vm, notes, classes)
                                           : vm_lacks(vm, "classes");
}

const struct java_class *vm_class_named(struct vm *vm, const char *name) {
    const struct class_list *classes = NULL;
    const struct java_class *found = NULL;
    if (vm->operations->classes == NULL || !succeeded(vm_classes(vm, NULL, &classes))) {
        return NULL;
    }
    for (size_t index = 0; index < classes->count; index++) {
        const struct java_class *type = classes->items[index];
        if (!type->dormant && strcmp(type->name, name) == 0) {
            if (type->loader == 0) {
                return type;
            }
            found = found != NULL ? found : type;
        }
    }
    return found;
}

const struct java_class *vm_class_of_mirror(struct vm *vm, uint64_t mirror) {
    return vm->operations->class_of_mirror != NULL ? vm->operations->class_of_mirror(vm, mirror)
                                                   : NULL;
}

struct error *vm_object_at(struct vm *vm, uint64_t address, struct java_object *object) {
    return vm->operations->object_at != NULL ? vm->operations->object_at(vm, address, object)
                                             : vm_lacks(vm, "objects");
}

struct error *vm_read_field(struct vm *vm, const struct java_object *object,
                            const struct java_field *field, struct java_value *value) {
    return vm->operations->read_field != NULL ? vm->operations->read_field(vm, object, field, value)
                                              : vm_lacks(vm, "field values");
}

struct error *vm_read_static(struct vm *vm, const struct java_field *field,
                             struct java_value *value) {
    return vm->operations->read_static != NULL ? vm->operations->read_static(vm, field, value)
                                               : vm_lacks(vm, "values of statics");
}

static struct error *check_elements(const struct java_object *array, uint32_t first,
                                    uint32_t count) {
    if (array->type->kind == CLASS_INSTANCE) {
        return error_at(ERROR_NOT_FOUND, array->address, "%s@" ADDRESS_FORMAT " is not an array",
                        array->type->name, array->address);
    }
    if ((uint64_t)first + count > array->length) {
        return error_at(ERROR_NOT_FOUND, array->address,
                        "there is no index %" PRIu64 " in an array of length %" PRIu32,
                        (uint64_t)first + count - 1, array->length);
    }
    return NULL;
}

struct error *vm_read_element(struct vm *vm, const struct java_object *array, uint32_t index,
                              struct java_value *value) {
    TRY(check_elements(array, index, 1));
    return vm->operations->read_element != NULL
               ? vm->operations->read_element(vm, array, index, value)
               : vm_lacks(vm, "array contents");
}

struct error *vm_read_primitives(struct vm *vm, const struct java_object *array, uint32_t first,
                                 uint32_t count, void *elements) {
    TRY(check_elements(array, first, count));
    if (array->type->kind != CLASS_PRIMITIVE_ARRAY) {
        return error_at(ERROR_DAMAGED, array->address,
                        "the array at " ADDRESS_FORMAT " should hold primitives", array->address);
    }
    return vm->operations->read_primitives != NULL
               ? vm->operations->read_primitives(vm, array, first, count, elements)
               : vm_lacks(vm, "array contents");
}

struct error *vm_read_fields(struct vm *vm, const struct java_object *object,
                             const struct field_list *fields, uint64_t *bits) {
    if (vm->operations->read_fields != NULL) {
        return vm->operations->read_fields(vm, object, fields, bits);
    }
    for (size_t index = 0; index < fields->count; index++) {
        struct java_value value = {0};
        TRY(vm_read_field(vm, object, fields->items[index], &value));
        bits[index] = value.bits;
    }
    return NULL;
}

struct error *vm_read_references(struct vm *vm, const struct java_object *array, uint32_t first,
                                 uint32_t count, uint64_t *addresses) {
    if (vm->operations->read_references != NULL) {
        TRY(check_elements(array, first, count));
        return vm->operations->read_references(vm, array, first, count, addresses);
    }
    for (uint32_t index = 0; index < count; index++) {
        struct java_value value = {0};
        TRY(vm_read_element(vm, array, first + index, &value));
        addresses[index] = value.bits;
    }
    return NULL;
}

struct error *vm_read_named(struct vm *vm, const struct java_object *object, const char *name,
                            struct java_value *value) {
    if (object->type == NULL) {
        return error_create(ERROR_NOT_FOUND, "null has no field %s", name);
    }
    const struct java_field *field = class_instance_field(object->type, name);
    if (field != NULL) {
        return vm_read_field(vm, object, field, value);
    }
    return vm->operations->read_field == NULL
               ? vm_lacks(vm, "field values")
               : error_create(ERROR_NOT_FOUND, "%s has no field %s", object->type->name, name);
}

struct error *vm_follow(struct vm *vm, const struct java_object *object, const char *name,
                        struct java_object *target) {
    struct java_value value = {0};
    TRY(vm_read_named(vm, object, name, &value));
    if (value.type != 'L') {
        return error_create(ERROR_NOT_FOUND, "%s.%s is not a reference", object->type->name, name);
    }
    *target = (struct java_object){0};
    return value.bits != 0 ? vm_object_at(vm, value.bits, target) : NULL;
}

struct error *vm_each_reference(struct vm *vm, const struct java_object *object,
                                reference_visitor *visit, void *context) {
    return vm->operations->each_reference != NULL
               ? vm->operations->each_reference(vm, object, visit, context)
               : vm_lacks(vm, "references");
}

static const struct java_field *find_field(const struct java_class *type, const char *name,
                                           bool is_static) {
    for (; type != NULL; type = type->super) {
        for (uint32_t index = 0; index < type->field_count; index++) {
            const struct java_field *field = &type->fields[index];
            /* Readers of collections ask for every item, and the first letter spares most calls. */
            if (field->name[0] == name[0] && field_is_static(field) == is_static &&
                strcmp(field->name, name) == 0) {
                return field;
            }
        }
    }
    return NULL;
}

const struct java_field *class_instance_field(const struct java_class *type, const char *name) {
    return find_field(type, name, false);
}

const struct java_field *class_static_field(const struct java_class *type, const char *name) {
    return find_field(type, name, true);
}

bool class_extends(const struct java_class *type, const char *name) {
    while (type != NULL && strcmp(type->name, name) != 0) {
        type = type->super;
    }
    return type != NULL;
}

static int compare_offsets(const void *left, const void *right) {
    return compare_unsigned((*(const struct java_field *const *)left)->offset,
                            (*(const struct java_field *const *)right)->offset);
}

void class_instance_fields(const struct java_class *type, struct field_list *fields) {
    const size_t first = fields->count;
    for (; type != NULL; type = type->super) {
        for (uint32_t index = 0; index < type->field_count; index++) {
            if (!field_is_static(&type->fields[index])) {
                VECTOR_PUSH(fields, &type->fields[index]);
            }
        }
    }
    if (fields->count > first) {
        qsort(fields->items + first, fields->count - first, sizeof(*fields->items),
              compare_offsets);
    }
}

enum strength class_referent_strength(const struct java_class *type) {
    static const char *const names[] = {
        [STRENGTH_SOFT] = "java.lang.ref.SoftReference",
        [STRENGTH_FINAL] = "java.lang.ref.FinalReference",
        [STRENGTH_WEAK] = "java.lang.ref.WeakReference",
        [STRENGTH_PHANTOM] = "java.lang.ref.PhantomReference",
    };
    for (enum strength strength = STRENGTH_SOFT; strength <= STRENGTH_PHANTOM; strength++) {
        if (class_extends(type, names[strength])) {
            return strength;
        }
    }
    return STRENGTH_STRONG;
}

enum strength field_strength(const struct java_class *type, const struct java_field *field) {
    const bool is_referent = type->referent_strength != STRENGTH_STRONG &&
                             strcmp(field->name, "referent") == 0 &&
                             strcmp(field->owner->name, "java.lang.ref.Reference") == 0;
    return is_referent ? type->referent_strength : STRENGTH_STRONG;
}

const char *strength_name(enum strength strength) {
    static const char *const names[] = {"strong", "soft", "final", "weak", "phantom"};
    return names[strength];
}

uint32_t primitive_bytes(char type) {
    switch (type) {
    case 'Z':
    case 'B':
        return 1;
    case 'C':
    case 'S':
        return 2;
    case 'I':
    case 'F':
        return 4;
    case 'J':
    case 'D':
        return 8;
    default:
        return 0;
    }
}

bool vm_loader_is_built_in(struct vm *vm, uint64_t loader) {
    static const char *const names[] = {
        "jdk.internal.loader.ClassLoaders$AppClassLoader",
        "jdk.internal.loader.ClassLoaders$PlatformClassLoader",
        "sun.misc.Launcher$AppClassLoader",
        "sun.misc.Launcher$ExtClassLoader",
    };
    struct java_object object = {0};
    if (loader == 0) {
        return true;
    }
    error_free(vm_object_at(vm, loader, &object));
    for (size_t index = 0; index < COUNT_OF(names) && object.type != NULL; index++) {
        if (strcmp(object.type->name, names[index]) == 0) {
            return true;
        }
    }
    return false;
}

void class_set_kind(struct java_class *type) {
    if (type->name[0] == '[') {
        const bool primitive = primitive_bytes(type->name[1]) != 0;
        type->kind = primitive ? CLASS_PRIMITIVE_ARRAY : CLASS_OBJECT_ARRAY;
        type->element_type = (char)(primitive ? type->name[1] : 'L');
    }
}
