#include "ddr/analysis/objects/class_choice.h"

#include <string.h>

#include "ddr/model/hierarchy.h"
#include "ddr/model/instances.h"
#include "ddr/model/lookup.h"

static struct error *stop_at_instance(void *context, const struct heap_entry *entry) {
    (void)entry;
    *(bool *)context = true;
    return error_create(ERROR_ENOUGH, "it has an instance");
}

/* One instance of its own shows that a class is neither an interface nor abstract. */
static struct error *find_instance(struct vm *vm, const struct java_class *type,
                                   struct notes *notes, bool *found) {
    const struct class_list alone = {.items = &type, .count = 1};
    *found = false;
    return error_unless_enough(vm_each_instance(vm, &alone, stop_at_instance, found, notes));
}

static struct error *note_unrecorded_implementers(struct vm *vm, const struct class_list *named,
                                                  enum note_severity severity,
                                                  struct notes *notes) {
    for (size_t index = 0; index < named->count; index++) {
        const struct java_class *type = named->items[index];
        bool is_class = !vm_class_may_be_interface(vm, type);
        if (!is_class && type->kind == CLASS_INSTANCE) {
            TRY(find_instance(vm, type, notes, &is_class));
        }
        if (!is_class) {
            (severity == NOTE_GAP ? notes_gap : notes_warn)(
                notes,
                "%s does not record what classes implement: if %s is %s interface, its "
                "implementers are left out, so name them",
                vm->operations->source_name, type->name,
                type->kind == CLASS_INSTANCE ? "an" : "an array of an");
            break;
        }
    }
    return NULL;
}

/* Where the dump does not say that a class is abstract, its subclasses are the hint. */
static struct error *note_subclasses(struct vm *vm, const struct java_class *type,
                                     const char *spelling, struct notes *notes) {
    const struct class_list *all = NULL;
    TRY(vm_classes(vm, notes, &all));
    size_t index = 0;
    while (index < all->count && all->items[index]->super != type) {
        index++;
    }
    bool found = true;
    TRY(index < all->count ? find_instance(vm, type, notes, &found) : NULL);
    if (!found) {
        notes_warn(notes, "%s has no instances of its own: %s counts its subclasses'", type->name,
                   spelling);
    }
    return NULL;
}

struct error *complete_class_choice(struct vm *vm, const char *pattern,
                                    struct subtype_choice subtypes, struct notes *notes,
                                    struct class_list *named) {
    if (subtypes.wanted) {
        TRY(note_unrecorded_implementers(vm, named, NOTE_GAP, notes));
        return vm_add_subtypes(vm, named, notes);
    }
    const struct java_class *first = named->items[0];
    const bool is_one_name = strchr(pattern, '*') == NULL;
    if (vm_class_form(vm, first) == FORM_UNKNOWN && (is_one_name || named->count == 1)) {
        TRY(note_unrecorded_implementers(vm, named, NOTE_WARNING, notes));
        return note_subclasses(vm, first, subtypes.spelling, notes);
    }
    for (size_t index = 0; index < named->count; index++) {
        if (vm_class_why_no_instances(vm, named->items[index]) == NULL) {
            return NULL;
        }
    }
    notes_warn(notes, "%s is %s, so the instances are those of its subtypes", first->name,
               vm_class_why_no_instances(vm, first));
    return vm_add_subtypes(vm, named, notes);
}

struct error *choose_classes(struct vm *vm, const char *pattern, bool with_subtypes,
                             struct notes *notes, struct class_list *chosen) {
    struct class_list named = {0};
    struct error *error = lookup_classes(vm, pattern, notes, &named);
    if (error == NULL) {
        const struct subtype_choice subtypes = {with_subtypes, "--subclasses"};
        error = complete_class_choice(vm, pattern, subtypes, notes, &named);
    }
    for (size_t index = 0; index < named.count; index++) {
        VECTOR_PUSH(chosen, named.items[index]);
    }
    VECTOR_FREE(&named);
    return error;
}

struct error *match_classes(struct vm *vm, const char *pattern, struct notes *notes,
                            struct class_list *found) {
    struct error *error = lookup_classes(vm, pattern, notes, found);
    if (error != NULL && error->kind == ERROR_NOT_FOUND) {
        error_free(error);
        return NULL;
    }
    return error;
}

bool *mark_chosen_classes(struct arena *arena, const struct class_list *all,
                          const struct class_list *chosen) {
    bool *marks = arena_allocate(arena, all->count, sizeof(*marks));
    for (size_t number = 0; number < chosen->count; number++) {
        marks[chosen->items[number]->index] = true;
    }
    return marks;
}
