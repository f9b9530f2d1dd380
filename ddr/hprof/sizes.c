/* Chooses the object model from the addresses: in the right one, most objects end where the next
 * one begins. */
#include "ddr/hprof/android.h"
#include "ddr/hprof/reader.h"

enum {
    SAMPLED_RUNS = 2048
};

struct neighbours {
    const struct hprof_class *type;
    struct hprof_item item;
    uint64_t distance; /* to the next object */
};

struct sample {
    VECTOR(struct neighbours) pairs;
    uint64_t address_bits; /* those set in any address */
};

static void sample_run(const struct hprof *hprof, const struct hprof_classes *classes, size_t index,
                       struct sample *sample) {
    const struct run_list *runs = &hprof->index->runs;
    const uint8_t *start = runs->items[index].start;
    for (uint32_t left = runs->items[index].count; left > 0 && start != NULL; left--) {
        struct neighbours pair = {0};
        start = hprof_decode_indexed(hprof, start, &pair.item);
        if (start == NULL || pair.item.tag == ITEM_CLASS) {
            return;
        }
        const uint64_t next =
            left > 1 ? hprof_load_address(hprof, start + 1) : runs->items[index + 1].address;
        pair.type = hprof_class_of(classes, &pair.item);
        pair.distance = next - pair.item.address;
        sample->address_bits |= pair.item.address;
        if (pair.type != NULL) {
            VECTOR_PUSH(&sample->pairs, pair);
        }
    }
}

static uint32_t bytes_in_vm(const struct object_model *model, char type) {
    return type == 'L' ? model->reference : primitive_bytes(type);
}

/* HotSpot places the widest primitives first, and references last. Returns the statics' bytes. */
static uint64_t place_fields(const struct object_model *model, struct hprof_class *type,
                             struct field_space *space) {
    static const uint32_t widths[] = {8, 4, 2, 1, 0};
    uint64_t static_bytes = 0;
    for (size_t turn = 0; turn < COUNT_OF(widths); turn++) {
        for (uint32_t index = 0; index < type->type.field_count; index++) {
            struct java_field *field = &type->fields[index];
            if (primitive_bytes(field_type(field)) != widths[turn]) {
                continue;
            }
            const uint32_t bytes = bytes_in_vm(model, field_type(field));
            if (field_is_static(field)) {
                static_bytes += bytes;
            } else {
                field->offset = (uint32_t)field_space_take(space, bytes);
            }
        }
    }
    return static_bytes;
}

/* The JVM leaves out of the file the fields that it injects into a stack chunk; !heapdump does not.
 * They are in STACKCHUNK_INJECTED_FIELDS, in HotSpot's continuationJavaClasses.hpp. */
static void place_injected_chunk_fields(const struct object_model *model,
                                        const struct hprof_class *chunk,
                                        struct field_space *space) {
    static const struct {
        const char *name;
        char type;
    } injected[] = {{"pc", 'J'}, {"maxThawingSize", 'I'}, {"flags", 'B'}, {"cont", 'L'}};
    for (size_t index = 0; index < COUNT_OF(injected); index++) {
        if (class_instance_field(&chunk->type, injected[index].name) == NULL) {
            field_space_take(space, bytes_in_vm(model, injected[index].type));
        }
    }
}

static void find_stack_chunk(struct hprof_classes *classes) {
    for (size_t index = 0; index < classes->by_depth.count; index++) {
        const struct hprof_class *type = classes->by_depth.items[index];
        const struct java_field *size = strcmp(type->type.name, "jdk.internal.vm.StackChunk") == 0
                                            ? class_instance_field(&type->type, "size")
                                            : NULL;
        if (size != NULL && size->owner == &type->type && field_type(size) == 'I') {
            classes->stack_chunk = type;
            classes->stack_words_place = type->field_data[size - type->fields];
        }
    }
}

uint64_t hprof_stack_bytes(const struct hprof_classes *classes, const struct hprof_item *item) {
    const uint64_t bytes = 8 * load_big(item->values + classes->stack_words_place, 4);
    /* The bitmap has a bit for each place where a reference could lie, in whole words. */
    const uint64_t bitmap_bytes = align_up(bytes / classes->model.reference, 64) / 8;
    const uint64_t fields = classes->stack_chunk->type.instance_bytes;
    return align_up(fields + bytes + bitmap_bytes, classes->model.alignment) - fields;
}

static void apply_model(struct hprof_classes *classes, const struct object_model *model) {
    classes->model = *model;
    struct field_space *spaces = allocate(classes->list.count, sizeof(*spaces));
    for (size_t index = 0; index < classes->by_depth.count; index++) {
        struct hprof_class *type = classes->by_depth.items[index];
        const struct java_class *super = type->type.super;
        struct field_space *space = &spaces[type->type.index];
        *space = field_space_begin(model, super != NULL ? &spaces[super->index] : NULL);
        type->mirror_bytes = place_fields(model, type, space);
        if (type == classes->stack_chunk) {
            place_injected_chunk_fields(model, type, space);
        }
        const bool is_array = type->type.kind != CLASS_INSTANCE;
        type->element_bytes = bytes_in_vm(model, type->type.element_type);
        type->type.instance_bytes =
            (uint32_t)(is_array ? align_up(model->array, type->element_bytes)
                                : align_up(space->used, model->alignment));
    }
    free(spaces);
    for (size_t index = 0; index < classes->by_depth.count; index++) {
        struct hprof_class *type = classes->by_depth.items[index];
        type->mirror_bytes = align_up(
            type->mirror_bytes + classes->class_class->type.instance_bytes, model->alignment);
    }
}

static size_t count_fits(const struct hprof *hprof, const struct hprof_classes *classes,
                         const struct sample *sample) {
    size_t fits = 0;
    for (size_t index = 0; index < sample->pairs.count; index++) {
        const struct neighbours *pair = &sample->pairs.items[index];
        fits += hprof_object_bytes(hprof, classes, pair->type, &pair->item) == pair->distance;
    }
    return fits;
}

static const char *describe_choice(const struct hprof *hprof, struct hprof_classes *classes,
                                   size_t fits, size_t pairs) {
    static const struct object_model nothing_wanted;
    const bool given = memcmp(&hprof->wanted_model, &nothing_wanted, sizeof(nothing_wanted)) != 0;
    struct text text = {0};
    object_model_append(&text, &classes->model);
    text_append(&text, given              ? ", from --object-model"
                       : 2 * fits > pairs ? ", inferred from the addresses"
                                          : ", which is a guess");
    if (pairs > 0) {
        text_format(&text, "; it fits %zu%% of the objects sampled", 100 * fits / pairs);
    }
    const char *description = arena_string(&classes->arena, text_string(&text));
    text_free(&text);
    return description;
}

/* Android's objects lie in an allocator's slots, so their distances say little about their sizes.
 */
static void lay_out_android(const struct hprof *hprof, struct hprof_classes *classes) {
    struct object_model candidates[OBJECT_MODEL_CANDIDATES];
    object_model_candidates(4, 8, &hprof->wanted_model, candidates);
    /* ART shows an object's header as the fields of java.lang.Object. */
    const struct hprof_class *object = (const struct hprof_class *)classes->class_class->type.super;
    candidates[0].header = object != NULL && object->value_bytes > 0 ? 0 : candidates[0].header;
    apply_model(classes, &candidates[0]);
    android_take_sizes(classes);
    classes->model_origin = arena_format(
        &classes->arena, "of Android: instances as the file records them, array=%u,align=%u",
        classes->model.array, classes->model.alignment);
}

void hprof_lay_out(const struct hprof *hprof, struct hprof_classes *classes) {
    if (hprof->android) {
        lay_out_android(hprof, classes);
        return;
    }
    find_stack_chunk(classes);
    struct sample sample = {.address_bits = 256};
    const size_t run_count = hprof->id_shift == 0 ? hprof->index->runs.count : 0;
    for (size_t index = 0; index + 1 < run_count; index += run_count / SAMPLED_RUNS + 1) {
        sample_run(hprof, classes, index, &sample);
    }
    /* Arrays of one size that fill a heap can share a larger alignment, but the Class objects do
     * not. For some of those, !heapdump makes addresses up. */
    for (size_t index = 0; !hprof->marks.present && index < classes->list.count; index++) {
        sample.address_bits |= classes->list.items[index]->mirror;
    }
    /* A handful of addresses can share a larger alignment by chance. */
    const uint64_t alignment =
        sample.pairs.count < 32 ? 8 : larger(8, sample.address_bits & -sample.address_bits);
    struct object_model candidates[OBJECT_MODEL_CANDIDATES];
    const size_t count = object_model_candidates(hprof->id_bytes, (uint32_t)alignment,
                                                 &hprof->wanted_model, candidates);
    size_t best = 0;
    size_t most_fits = 0;
    for (size_t index = 0; index < count; index++) {
        apply_model(classes, &candidates[index]);
        const size_t fits = count_fits(hprof, classes, &sample);
        if (fits > most_fits) {
            best = index;
            most_fits = fits;
        }
    }
    apply_model(classes, &candidates[best]);
    classes->model_origin = describe_choice(hprof, classes, most_fits, sample.pairs.count);
    VECTOR_FREE(&sample.pairs);
}
