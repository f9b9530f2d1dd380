#include "ddr/analysis/native/metaspace.h"

enum {
    SUSPECT_LOADERS = 100,
    SUSPECT_BYTES = 2 << 20,
};

static int compare_kinds(const void *left_item, const void *right_item) {
    const struct loader_kind *left = left_item;
    const struct loader_kind *right = right_item;
    const int order = compare_unsigned(right->committed_bytes, left->committed_bytes);
    return order != 0 ? order : compare_unsigned(left->largest, right->largest);
}

/* Sets the index of the loader's kind in `by_class`, which has one for each class and after those
 * the boot loader's. False if the loader cannot be read. */
static bool find_kind(struct vm *vm, const struct class_list *classes, uint64_t loader,
                      size_t *index) {
    struct java_object object;
    *index = classes->count;
    if (loader != 0 && succeeded(vm_object_at(vm, loader, &object))) {
        *index = object.type->index;
    }
    return loader == 0 || *index < classes->count;
}

static void group_loaders(struct vm *vm, const struct class_list *classes,
                          const struct loader_metaspace_list *loaders, struct notes *notes,
                          struct loader_kind_list *kinds) {
    struct loader_kind *by_class = allocate(classes->count + 1, sizeof(*by_class));
    size_t place = 0;
    for (size_t index = 0; index < loaders->count; index++) {
        const struct loader_metaspace *loader = &loaders->items[index];
        if (!find_kind(vm, classes, loader->loader, &place)) {
            notes_gap(notes, "some class loaders cannot be read, and their metaspace is left out");
            continue;
        }
        struct loader_kind *kind = &by_class[place];
        kind->type = place < classes->count ? classes->items[place] : NULL;
        kind->loaders++;
        kind->used_bytes += loader->used_bytes;
        kind->committed_bytes += loader->committed_bytes;
        if (loader->committed_bytes >= kind->largest_bytes) {
            kind->largest = loader->loader;
            kind->largest_bytes = loader->committed_bytes;
        }
    }
    for (size_t index = 0; index < classes->count; index++) {
        const struct java_class *type = classes->items[index];
        if (!type->dormant && find_kind(vm, classes, type->loader, &place)) {
            by_class[place].classes++;
        }
    }
    for (size_t index = 0; index <= classes->count; index++) {
        if (by_class[index].loaders > 0) {
            VECTOR_PUSH(kinds, by_class[index]);
        }
    }
    free(by_class);
    VECTOR_SORT(kinds, compare_kinds);
}

struct error *metaspace_by_loader_class(struct vm *vm, struct notes *notes,
                                        struct loader_kind_list *kinds) {
    const struct class_list *classes = NULL;
    struct loader_metaspace_list loaders = {0};
    if (vm_native_memory(vm)->metaspace == NULL) {
        return vm_lacks(vm, "metaspace");
    }
    TRY(vm_classes(vm, notes, &classes));
    struct error *error = vm_native_memory(vm)->metaspace(vm, notes, &loaders);
    if (error == NULL) {
        group_loaders(vm, classes, &loaders, notes, kinds);
    }
    VECTOR_FREE(&loaders);
    return error;
}

const struct loader_kind *metaspace_suspect(const struct loader_kind_list *kinds) {
    uint64_t others = 0;
    for (size_t index = 1; index < kinds->count; index++) {
        others += kinds->items[index].committed_bytes;
    }
    const struct loader_kind *first = kinds->count > 0 ? kinds->items : NULL;
    return first != NULL && first->type != NULL && first->loaders >= SUSPECT_LOADERS &&
                   first->committed_bytes >= larger(others, SUSPECT_BYTES)
               ? first
               : NULL;
}
