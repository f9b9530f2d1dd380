#include "ddr/analysis/objects/class_choice.h"

#include "ddr/model/lookup.h"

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
