#include "ddr/analysis/objects/key_range.h"

#include "ddr/model/object_reader.h"
#include "ddr/model/typed_value.h"

struct error *key_range_read(struct vm *vm, const struct java_object *sub_map,
                             struct key_range *range) {
    struct object_reader reader = {.vm = vm};
    const struct java_object map = object_read_object(&reader, *sub_map, "m");
    *range =
        (struct key_range){.low = {(uint64_t)object_read_number(&reader, *sub_map, "lo"),
                                   object_read_number(&reader, *sub_map, "loInclusive") != 0},
                           .high = {(uint64_t)object_read_number(&reader, *sub_map, "hi"),
                                    object_read_number(&reader, *sub_map, "hiInclusive") != 0}};
    /* Only a Comparator admits a null key, which TreeMap tells from no bound by these two. */
    const bool is_bounded = object_has_field(*sub_map, "toEnd")
                                ? object_read_number(&reader, *sub_map, "fromStart") == 0 ||
                                      object_read_number(&reader, *sub_map, "toEnd") == 0
                                : range->low.key != 0 || range->high.key != 0;
    if (is_bounded && object_read_number(&reader, map, "comparator") != 0) {
        return error_create(ERROR_UNSUPPORTED, "which keys this sub-map has depends on a "
                                               "Comparator; its field m is the whole map");
    }
    return reader.error;
}

static struct error *read_key(struct vm *vm, uint64_t address, struct text *buffer,
                              struct typed_value *key) {
    struct notes notes = {0};
    struct typed_value read = {0};
    struct error *error = typed_value_read(vm, (struct java_value){.type = 'L', .bits = address},
                                           buffer, &notes, &read);
    *key = read;
    if (error == NULL && read.kind == TYPED_OBJECT &&
        !class_extends(read.object_class, "java.lang.Enum")) {
        error = typed_value_unwrap(vm, &read, buffer, &notes, key);
    }
    notes_free(&notes);
    return error == NULL && key->kind == TYPED_OBJECT
               ? error_create(ERROR_UNSUPPORTED,
                              "which keys this sub-map has depends on %s.compareTo; its field m is "
                              "the whole map",
                              key->object_class->name)
               : error;
}

/* `side` is 1 where keys lie above the bound, and -1 where below. */
static struct error *check_bound(struct vm *vm, struct key_bound bound, int side, uint64_t key,
                                 bool *holds) {
    struct text buffers[2] = {{0}};
    struct typed_value limit = {0};
    struct typed_value value = {0};
    struct error *error = read_key(vm, bound.key, &buffers[0], &limit);
    error = error != NULL ? error : read_key(vm, key, &buffers[1], &value);
    if (error == NULL) {
        const int order = typed_value_compare(&value, &limit);
        *holds = *holds && (order == 0 ? bound.is_inclusive : (order > 0) == (side > 0));
    }
    text_free(&buffers[0]);
    text_free(&buffers[1]);
    return error;
}

struct error *key_range_holds(struct vm *vm, const struct key_range *range, uint64_t key,
                              bool *holds) {
    *holds = true;
    TRY(range->low.key != 0 ? check_bound(vm, range->low, 1, key, holds) : NULL);
    return range->high.key != 0 ? check_bound(vm, range->high, -1, key, holds) : NULL;
}
