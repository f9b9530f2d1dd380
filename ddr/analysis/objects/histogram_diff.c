#include "ddr/analysis/objects/histogram_diff.h"

#include <string.h>

#include "ddr/analysis/objects/class_choice.h"
#include "ddr/analysis/objects/other_dump.h"

struct comparison {
    struct target *target;
    const struct growth_request *request;
    struct arena *arena;
    struct growth *growth;
};

/* A hidden class's name ends in its address, which differs from run to run. */
static const char *lasting_name(struct arena *arena, const char *name) {
    const char *address = strstr(name, "/0x");
    return arena_copy(arena, name, address != NULL ? (size_t)(address - name) : strlen(name));
}

/* A pattern that matches nothing is no error, for the other dump may have such a class. */
static struct error *choose_in_one_dump(const struct growth_request *request, struct vm *vm,
                                        struct notes *notes, struct class_list *named) {
    for (size_t index = 0; index < request->pattern_count; index++) {
        struct error *error =
            choose_classes(vm, request->patterns[index], request->with_subtypes, notes, named);
        if (error != NULL && error->kind != ERROR_NOT_FOUND) {
            return error;
        }
        if (!succeeded(error)) {
            notes_warn(notes, "no loaded class is called %s", request->patterns[index]);
        }
    }
    return NULL;
}

static struct error *add_histogram(void *context, struct target *target, struct notes *notes) {
    const struct comparison *comparison = context;
    const struct growth_request *request = comparison->request;
    struct vm *vm = NULL;
    const struct class_list *classes = NULL;
    TRY(target_vm(target, &vm));
    TRY(vm_classes(vm, notes, &classes));
    struct total *totals = arena_allocate(comparison->arena, classes->count, sizeof(*totals));
    TRY(target_histogram(target, request->liveness, notes, totals));
    struct class_list named = {0};
    struct error *error = choose_in_one_dump(request, vm, notes, &named);
    const bool *is_named = mark_chosen_classes(comparison->arena, classes, &named);
    VECTOR_FREE(&named);
    TRY(error);
    for (size_t index = 0; index < classes->count; index++) {
        if (totals[index].objects > 0 || is_named[index]) {
            struct growth_row row = {
                .name = lasting_name(comparison->arena, classes->items[index]->name),
                .wanted = request->pattern_count == 0 || is_named[index]};
            *(target == comparison->target ? &row.here : &row.other) = totals[index];
            VECTOR_PUSH(comparison->growth, row);
        }
    }
    return NULL;
}

static int compare_names(const void *left, const void *right) {
    return strcmp(((const struct growth_row *)left)->name,
                  ((const struct growth_row *)right)->name);
}

static int compare_growth(const void *left, const void *right) {
    const int order = (growth_in_bytes(right) > growth_in_bytes(left)) -
                      (growth_in_bytes(right) < growth_in_bytes(left));
    return order != 0 ? order : compare_names(left, right);
}

static void merge_namesakes(struct growth *growth) {
    VECTOR_SORT(growth, compare_names);
    size_t count = 0;
    for (size_t index = 0; index < growth->count; index++) {
        const struct growth_row row = growth->items[index];
        if (count == 0 || compare_names(&growth->items[count - 1], &row) != 0) {
            growth->items[count++] = row;
            continue;
        }
        struct growth_row *sum = &growth->items[count - 1];
        sum->wanted |= row.wanted;
        sum->here.objects += row.here.objects;
        sum->here.bytes += row.here.bytes;
        sum->other.objects += row.other.objects;
        sum->other.bytes += row.other.bytes;
    }
    growth->count = count;
}

static void keep_wanted_changes(struct growth *growth) {
    size_t count = 0;
    for (size_t index = 0; index < growth->count; index++) {
        const struct growth_row row = growth->items[index];
        if (row.wanted && (growth_in_objects(&row) != 0 || growth_in_bytes(&row) != 0)) {
            growth->items[count++] = row;
        }
    }
    growth->count = count;
}

struct error *histogram_diff(struct target *target, const struct growth_request *request,
                             struct arena *arena, struct notes *notes, struct growth *growth) {
    struct comparison comparison = {target, request, arena, growth};
    TRY(visit_other_dump(target, request->other_path, add_histogram, &comparison, notes));
    TRY(add_histogram(&comparison, target, notes));
    merge_namesakes(growth);
    keep_wanted_changes(growth);
    VECTOR_SORT(growth, compare_growth);
    return NULL;
}
