#include "ddr/model/hierarchy.h"

#include <string.h>

enum class_form vm_class_form(struct vm *vm, const struct java_class *type) {
    const struct hierarchy_operations *hierarchy = vm->operations->hierarchy;
    return type->kind != CLASS_INSTANCE ? FORM_CONCRETE
           : hierarchy != NULL          ? hierarchy->form(vm, type)
                                        : FORM_UNKNOWN;
}

const char *vm_class_why_no_instances(struct vm *vm, const struct java_class *type) {
    const enum class_form form = vm_class_form(vm, type);
    return form == FORM_INTERFACE  ? "an interface"
           : form == FORM_ABSTRACT ? "an abstract class"
                                   : NULL;
}

struct error *vm_class_interfaces(struct vm *vm, const struct java_class *type,
                                  struct class_list *interfaces) {
    if (vm->operations->hierarchy == NULL) {
        return vm_lacks(vm, "record of what classes implement");
    }
    return type->kind == CLASS_INSTANCE
               ? vm->operations->hierarchy->interfaces(vm, type, interfaces)
               : NULL;
}

static size_t dimensions(const struct java_class *type) {
    return strspn(type->name, "[");
}

/* String for String[][], and any class that is no array for itself. Null for int[][]. */
static const struct java_class *element_class(const struct class_list *all,
                                              const struct java_class *array) {
    const char *name = array->name + dimensions(array);
    if (name == array->name || name[0] != 'L') {
        return name == array->name ? array : NULL;
    }
    const size_t length = strcspn(++name, ";");
    const struct java_class *namesake = NULL;
    for (size_t index = 0; index < all->count; index++) {
        const struct java_class *type = all->items[index];
        if (strncmp(type->name, name, length) == 0 && type->name[length] == '\0') {
            if (type->loader == array->loader && !type->dormant) {
                return type;
            }
            namesake = type;
        }
    }
    return namesake;
}

bool vm_class_may_be_interface(struct vm *vm, const struct java_class *type) {
    const struct class_list *all = NULL;
    if (vm->operations->hierarchy != NULL || !succeeded(vm_classes(vm, NULL, &all))) {
        return false;
    }
    /* An interface extends Object, has no instance fields, and is no class's superclass. */
    type = element_class(all, type);
    if (type == NULL || (type->super != NULL && type->super->super != NULL)) {
        return false;
    }
    for (uint32_t index = 0; index < type->field_count; index++) {
        if (!field_is_static(&type->fields[index])) {
            return false;
        }
    }
    for (size_t index = 0; index < all->count; index++) {
        if (all->items[index]->super == type) {
            return false;
        }
    }
    return true;
}

/* The chosen types of one number of dimensions. */
struct supertypes {
    struct vm *vm;
    struct notes *notes;
    const struct class_list *all;
    size_t dimensions;
    bool *elements;     /* by class index: whether it is the element class of one of them */
    bool has_interface; /* among those */
    bool holds_arrays;  /* one is Object, Cloneable or Serializable, as every array is */
    struct class_list interfaces;
};

static void add_supertype(struct supertypes *supertypes, const struct java_class *type) {
    const struct java_class *element = element_class(supertypes->all, type);
    if (element != NULL) {
        supertypes->elements[element->index] = true;
        const enum class_form form = vm_class_form(supertypes->vm, element);
        supertypes->has_interface |=
            form == FORM_INTERFACE ||
            (form == FORM_UNKNOWN && supertypes->vm->operations->hierarchy != NULL);
        supertypes->holds_arrays |= strcmp(element->name, "java.lang.Object") == 0 ||
                                    strcmp(element->name, "java.lang.Cloneable") == 0 ||
                                    strcmp(element->name, "java.io.Serializable") == 0;
    }
}

static struct error *test_subtype(struct supertypes *supertypes, const struct java_class *type,
                                  bool *is_subtype) {
    if (dimensions(type) != supertypes->dimensions) {
        *is_subtype = dimensions(type) > supertypes->dimensions && supertypes->holds_arrays;
        return NULL;
    }
    const struct java_class *element = element_class(supertypes->all, type);
    *is_subtype = false;
    for (const struct java_class *above = element; above != NULL; above = above->super) {
        *is_subtype |= supertypes->elements[above->index];
    }
    if (*is_subtype || element == NULL || !supertypes->has_interface) {
        return NULL;
    }
    struct class_list *interfaces = &supertypes->interfaces;
    interfaces->count = 0;
    struct error *error = vm_class_interfaces(supertypes->vm, element, interfaces);
    for (size_t index = 0; index < interfaces->count; index++) {
        *is_subtype |= supertypes->elements[interfaces->items[index]->index];
    }
    return notes_absorb(supertypes->notes, error, "what %s implements is not known", element->name);
}

static struct error *add_subtypes(struct supertypes *supertypes, bool *is_chosen,
                                  struct class_list *chosen) {
    for (size_t index = 0; index < supertypes->all->count; index++) {
        if (!is_chosen[index]) {
            TRY(test_subtype(supertypes, supertypes->all->items[index], &is_chosen[index]));
            if (is_chosen[index]) {
                VECTOR_PUSH(chosen, supertypes->all->items[index]);
            }
        }
    }
    return NULL;
}

struct error *vm_add_subtypes(struct vm *vm, struct class_list *chosen, struct notes *notes) {
    const struct class_list *all = NULL;
    TRY(vm_classes(vm, notes, &all));
    const size_t named_count = chosen->count;
    bool *is_chosen = allocate(all->count + 1, sizeof(*is_chosen));
    size_t deepest = 0;
    for (size_t index = 0; index < named_count; index++) {
        is_chosen[chosen->items[index]->index] = true;
        deepest = larger(deepest, dimensions(chosen->items[index]));
    }
    struct error *error = NULL;
    for (size_t depth = 0; depth <= deepest && error == NULL; depth++) {
        struct supertypes supertypes = {.vm = vm, .notes = notes, .all = all, .dimensions = depth};
        supertypes.elements = allocate(all->count + 1, sizeof(*supertypes.elements));
        for (size_t index = 0; index < named_count; index++) {
            if (dimensions(chosen->items[index]) == depth) {
                add_supertype(&supertypes, chosen->items[index]);
            }
        }
        error = add_subtypes(&supertypes, is_chosen, chosen);
        VECTOR_FREE(&supertypes.interfaces);
        free(supertypes.elements);
    }
    free(is_chosen);
    return error;
}

/* A field hides those of its name in the interfaces that its owner implements. */
static struct error *prefer_unless_hidden(struct vm *vm, const struct java_field *constant,
                                          const struct java_field **field) {
    struct class_list hidden = {0};
    struct error *error = *field != NULL ? vm_class_interfaces(vm, (*field)->owner, &hidden) : NULL;
    bool is_hidden = false;
    for (size_t index = 0; index < hidden.count; index++) {
        is_hidden |= hidden.items[index] == constant->owner;
    }
    VECTOR_FREE(&hidden);
    *field = is_hidden ? *field : constant;
    return error;
}

struct error *vm_static_field(struct vm *vm, const struct java_class *type, const char *name,
                              const struct java_field **field) {
    *field = class_static_field(type, name);
    if (vm->operations->hierarchy == NULL || (*field != NULL && (*field)->owner == type)) {
        return NULL;
    }
    struct class_list interfaces = {0};
    struct error *error = vm_class_interfaces(vm, type, &interfaces);
    for (size_t index = 0; index < interfaces.count && error == NULL; index++) {
        const struct java_field *constant = class_static_field(interfaces.items[index], name);
        error = constant != NULL ? prefer_unless_hidden(vm, constant, field) : NULL;
    }
    VECTOR_FREE(&interfaces);
    return error;
}
