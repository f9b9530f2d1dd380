#include "ddr/analysis/history/settings.h"

#include "core/base/limits.h"
#include "core/native/environment.h"
#include "ddr/analysis/objects/collections.h"
#include "ddr/model/object_reader.h"
#include "ddr/model/typed_value.h"

struct setting {
    const char *name;
    const char *value;
    size_t order; /* the first of a name hides the others */
};

struct settings {
    struct vm *vm;
    struct notes *notes;
    VECTOR(struct setting) all;
    struct arena arena;
};

static struct error *add_setting(void *context, const char *name, const char *value) {
    struct settings *settings = context;
    const struct setting setting = {arena_string(&settings->arena, name),
                                    value != NULL ? arena_string(&settings->arena, value) : NULL,
                                    settings->all.count};
    VECTOR_PUSH(&settings->all, setting);
    return NULL;
}

static int compare_settings(const void *left, const void *right) {
    const struct setting *first = left;
    const struct setting *second = right;
    const int order = strcmp(first->name, second->name);
    return order != 0 ? order : compare_unsigned(first->order, second->order);
}

/* Releases the settings. `error` is the outcome of gathering them. */
static struct error *hand_on(struct settings *settings, struct error *error, setting_visitor *visit,
                             void *context) {
    if (settings->all.count > 0) {
        error = notes_absorb(settings->notes, error, "the list stops early");
    }
    VECTOR_SORT(&settings->all, compare_settings);
    for (size_t index = 0; index < settings->all.count && error == NULL; index++) {
        const struct setting *setting = &settings->all.items[index];
        if (index == 0 || strcmp(setting->name, setting[-1].name) != 0) {
            error = visit(context, setting->name, setting->value);
        }
    }
    VECTOR_FREE(&settings->all);
    arena_free(&settings->arena);
    return error;
}

/* ProcessEnvironment wraps each name and value in an object that has the String as `str`. */
static struct error *append_part(struct settings *settings, struct java_value part,
                                 struct text *text) {
    struct java_object object = {0};
    TRY(part.bits != 0 ? vm_object_at(settings->vm, part.bits, &object) : NULL);
    if (object.type != NULL &&
        class_extends(object.type, "java.lang.ProcessEnvironment$ExternalData")) {
        TRY(vm_read_named(settings->vm, &object, "str", &part));
    }
    return java_append_value(settings->vm, part, text, settings->notes);
}

static struct error *add_item(void *context, const struct collection_item *item) {
    struct settings *settings = context;
    struct text name = {0};
    struct text value = {0};
    struct error *error = append_part(settings, item->key, &name);
    error = error != NULL ? error : append_part(settings, item->value, &value);
    error = error != NULL ? error : add_setting(settings, text_string(&name), text_string(&value));
    text_free(&name);
    text_free(&value);
    return notes_absorb(settings->notes, error, "an entry cannot be read");
}

/* Leaves `object` zeroed if the class is not loaded, or the field is null. */
static struct error *read_static(struct settings *settings, const char *class_name,
                                 const char *name, struct java_object *object) {
    const struct class_list *classes = NULL;
    TRY(vm_classes(settings->vm, settings->notes, &classes));
    const struct java_class *type = vm_class_named(settings->vm, class_name);
    const struct java_field *field =
        type != NULL && !type->dormant ? class_static_field(type, name) : NULL;
    struct java_value value = {0};
    TRY(field != NULL ? vm_read_static(settings->vm, field, &value) : NULL);
    *object = (struct java_object){0};
    return value.bits != 0 ? vm_object_at(settings->vm, value.bits, object) : NULL;
}

static struct error *gather_variables(struct target *target, struct settings *settings) {
    if (target->process != NULL) {
        return process_each_variable(target->process, add_setting, settings, settings->notes);
    }
    TRY(target_vm(target, &settings->vm));
    struct vm *vm = settings->vm;
    if (vm_history(vm)->each_variable != NULL) {
        return vm_history(vm)->each_variable(vm, add_setting, settings);
    }
    if (vm->operations->read_primitives == NULL) {
        return vm_lacks(vm, "environment");
    }
    struct java_object map;
    TRY(read_static(settings, "java.lang.ProcessEnvironment", "theEnvironment", &map));
    return map.type != NULL ? collection_each_item(vm, &map, add_item, settings)
                            : vm_lacks(vm, "environment unless the program called System.getenv, "
                                           "which this one did not");
}

struct error *target_each_variable(struct target *target, setting_visitor *visit, void *context,
                                   struct notes *notes) {
    struct settings settings = {.notes = notes};
    return hand_on(&settings, gather_variables(target, &settings), visit, context);
}

static struct error *gather_properties(struct settings *settings) {
    struct object_reader reader = {.vm = settings->vm};
    struct java_object properties = {0};
    if (reader.vm->operations->read_primitives == NULL) {
        return vm_lacks(reader.vm, "system properties");
    }
    TRY(read_static(settings, "java.lang.System", "props", &properties));
    if (properties.type == NULL) {
        TRY(read_static(settings, "java.lang.System", "systemProperties", &properties));
    }
    if (properties.type == NULL) {
        return error_create(ERROR_NOT_FOUND, "java.lang.System has no properties in this dump");
    }
    for (size_t depth = 0; properties.type != NULL && depth < LIMIT_COLLECTION_WRAPPERS; depth++) {
        TRY(collection_each_item(reader.vm, &properties, add_item, settings));
        properties = object_read_object(&reader, properties, "defaults");
    }
    return reader.error;
}

struct error *vm_each_property(struct vm *vm, setting_visitor *visit, void *context,
                               struct notes *notes) {
    struct settings settings = {.vm = vm, .notes = notes};
    return hand_on(&settings, gather_properties(&settings), visit, context);
}
