#include "ddr/analysis/retention/retained_classes.h"

#include "ddr/analysis/objects/class_choice.h"
#include "ddr/analysis/objects/histogram.h"

static int compare_retained(const void *left_item, const void *right_item) {
    const struct class_retention *left = left_item;
    const struct class_retention *right = right_item;
    const int order = compare_unsigned(right->retained.bytes, left->retained.bytes);
    return order != 0 ? order : compare_unsigned(left->type->index, right->type->index);
}

struct error *retention_of_classes(struct target *target, const struct class_list *named,
                                   struct arena *arena, struct notes *notes,
                                   struct retained_classes *result) {
    struct vm *vm = NULL;
    const struct class_list *classes = NULL;
    struct engine *engine = NULL;
    TRY(target_vm(target, &vm));
    TRY(vm_classes(vm, notes, &classes));
    struct total *totals = arena_allocate(arena, classes->count, sizeof(*totals));
    struct class_retention *rows = arena_allocate(arena, classes->count, sizeof(*rows));
    uint32_t *groups = arena_allocate(arena, classes->count, sizeof(*groups));
    TRY(target_engine(target, notes, &engine));
    TRY(target_histogram(target, LIVENESS_LIVE, notes, totals));
    const bool *is_named = mark_chosen_classes(arena, classes, named);
    uint32_t count = 0;
    uint64_t reachable_bytes = 0;
    for (size_t index = 0; index < classes->count; index++) {
        reachable_bytes += totals[index].bytes;
        groups[index] = ENGINE_NO_GROUP;
        if (totals[index].objects > 0 && (named->count == 0 || is_named[index])) {
            rows[count] =
                (struct class_retention){.type = classes->items[index], .own = totals[index]};
            groups[index] = count++;
        }
    }
    TRY(count > 0 ? engine_retained_groups(engine, groups, count, totals, notes) : NULL);
    for (uint32_t group = 0; group < count; group++) {
        rows[group].retained = totals[group];
    }
    qsort(rows, count, sizeof(*rows), compare_retained);
    *result = (struct retained_classes){rows, count, reachable_bytes};
    return NULL;
}
