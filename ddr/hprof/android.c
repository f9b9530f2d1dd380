/* The writers are ART's runtime/hprof/hprof.cc and Dalvik's vm/hprof/HprofHeap.cpp.
 *
 * Both make up a byte array for the room that a class's statics take, in the static
 * $staticOverhead or $classOverhead. Since Android 6 a String holds its own characters, and ART
 * makes up an array for those too. These count as objects, as in other tools, but have no header.
 */
#include "ddr/hprof/android.h"

#include "core/base/limits.h"
#include "core/base/progress.h"
#include "ddr/model/thread_objects.h"

/* Since Android 8, the fields of a Class object pose as statics with this prefix. */
#define MIRROR_FIELD_PREFIX "$class$"

bool android_is_runtime_class(const struct hprof *hprof, const struct hprof_catalog *catalog,
                              struct cursor load) {
    cursor_take(&load, 4);
    const uint64_t name_id = cursor_big(&load, hprof->id_bytes);
    struct cursor name = hprof_record(hprof, address_map_get(&catalog->strings, name_id));
    cursor_take(&name, hprof->id_bytes);
    /* HotSpot, where tests can load such a class, spells it with slashes. */
    const uint8_t *bytes = cursor_take(&name, strlen(HPROF_ANDROID_CLASS));
    return bytes != NULL && cursor_remaining(&name) == 0 &&
           memcmp(bytes, HPROF_ANDROID_CLASS, strlen(HPROF_ANDROID_CLASS)) == 0;
}

const char *android_root_detail(uint8_t tag) {
    switch (tag) {
    case ITEM_ROOT_INTERNED:
        return "interned string";
    case ITEM_ROOT_FINALIZING:
        return "being finalized";
    case ITEM_ROOT_DEBUGGER:
        return "debugger";
    case ITEM_ROOT_REFERENCE_CLEANUP:
        return "reference cleanup";
    case ITEM_ROOT_VM_INTERNAL:
        return "VM internal";
    case ITEM_ROOT_JNI_MONITOR:
        return "JNI monitor";
    default:
        return NULL;
    }
}

bool android_skip_item(uint8_t tag, struct cursor *cursor) {
    cursor_take(cursor, tag == ITEM_ROOT_JNI_MONITOR ? 8 : tag == ITEM_HEAP_NAME ? 4 : 0);
    return tag == ITEM_HEAP_NAME || tag == ITEM_UNREACHABLE || android_root_detail(tag) != NULL;
}

static uint64_t mirror_field_bytes(const struct hprof_class *type, uint32_t reference_bytes) {
    uint64_t bytes = 0;
    for (uint32_t index = 0; index < type->type.field_count; index++) {
        const struct java_field *field = &type->fields[index];
        if (string_starts_with(field->name, MIRROR_FIELD_PREFIX)) {
            bytes +=
                field_type(field) == 'L' ? reference_bytes : primitive_bytes(field_type(field));
        }
    }
    return bytes;
}

void android_take_sizes(struct hprof_classes *classes) {
    const struct object_model *model = &classes->model;
    for (size_t index = 0; index < classes->by_depth.count; index++) {
        struct hprof_class *type = classes->by_depth.items[index];
        if (type->type.kind == CLASS_INSTANCE && type->recorded_bytes != 0) {
            type->type.instance_bytes = (uint32_t)align_up(type->recorded_bytes, model->alignment);
        }
        const uint64_t posing = mirror_field_bytes(type, model->reference);
        type->mirror_bytes =
            align_up(posing > 0 ? posing : classes->class_class->recorded_bytes, model->alignment);
        if (strcmp(type->type.name, "java.lang.String") == 0 &&
            class_instance_field(&type->type, "offset") == NULL) {
            classes->inline_string = type;
        }
    }
}

/* A String's made-up array is the item after it, at an address inside it. */
static bool follows_its_string(const struct hprof *hprof, const struct hprof_class *string,
                               const struct hprof_item *array) {
    const uint8_t *start = array->values - (10 + hprof->id_bytes);
    const uint64_t string_item_bytes = 9 + 2 * hprof->id_bytes + string->value_bytes;
    struct hprof_item before = {0};
    return hprof_offset(hprof, start) > string_item_bytes &&
           hprof_decode(hprof, start - string_item_bytes, start, &before) == start &&
           before.tag == ITEM_INSTANCE && before.class_id == string->type.address &&
           array->address - before.address <= string->type.instance_bytes;
}

bool android_is_inner_array(const struct hprof *hprof, const struct hprof_classes *classes,
                            const struct hprof_item *item) {
    /* Real objects lie on multiples of 8. */
    return item->address % 8 != 0 ||
           (item->tag == ITEM_PRIMITIVE_ARRAY && classes->inline_string != NULL &&
            follows_its_string(hprof, classes->inline_string, item));
}

struct error *android_read_thread(struct vm *vm, struct arena *arena, struct java_thread *thread) {
    struct java_object object;
    struct java_value value;
    TRY(vm_object_at(vm, thread->object, &object));
    /* Seen as a plain Thread, since a subclass may have a `name` or an `id` of its own. */
    while (strcmp(object.type->name, "java.lang.Thread") != 0 && object.type->super != NULL) {
        object.type = object.type->super;
    }
    const bool since_android_7 = class_instance_field(object.type, "tid") != NULL;
    TRY(vm_read_named(vm, &object, since_android_7 ? "tid" : "id", &value));
    thread->id = value.bits;
    TRY(vm_read_named(vm, &object, "daemon", &value));
    thread->is_daemon = value.bits != 0;
    return thread_read_name(vm, &object, arena, thread);
}

struct heap_count {
    uint64_t name; /* the id of a string */
    uint64_t objects;
};

struct heap_counts {
    struct heap_count items[8]; /* Android has three: app, zygote and image */
    size_t count;
};

static struct heap_count *find_heap(struct heap_counts *heaps, uint64_t name) {
    for (size_t index = 0; index < heaps->count; index++) {
        if (heaps->items[index].name == name) {
            return &heaps->items[index];
        }
    }
    if (heaps->count == COUNT_OF(heaps->items)) {
        return NULL;
    }
    heaps->items[heaps->count].name = name;
    return &heaps->items[heaps->count++];
}

static void count_segment(const struct hprof *hprof, struct byte_range rest,
                          struct heap_counts *heaps) {
    struct heap_count *heap = NULL;
    while (rest.start != NULL && rest.start < rest.end) {
        struct hprof_item item;
        const uint8_t *next = hprof_decode(hprof, rest.start, rest.end, &item);
        const bool is_object = next != NULL || rest.start[0] == ITEM_CLASS;
        next = next != NULL ? next : hprof_skip_other(hprof, rest.start, rest.end);
        if (next != NULL && rest.start[0] == ITEM_HEAP_NAME) {
            heap = find_heap(heaps, load_big(rest.start + 5, hprof->id_bytes));
        } else if (next != NULL && is_object && heap != NULL) {
            heap->objects++;
        }
        rest.start = next;
    }
}

struct error *android_each_fact(const struct hprof *hprof, fact_visitor *visit, void *context) {
    struct heap_counts heaps = {0};
    for (size_t index = 0; index < hprof->catalog->segments.count; index++) {
        TRY(progress_check());
        count_segment(hprof, hprof->catalog->segments.items[index], &heaps);
    }
    struct arena arena = {0};
    struct text text = {0};
    for (size_t index = 0; index < heaps.count; index++) {
        const char *name = hprof_string(hprof, heaps.items[index].name, &arena);
        text_format(&text, "%s%" PRIu64 " objects in %s", index > 0 ? ", " : "",
                    heaps.items[index].objects, name != NULL ? name : "?");
    }
    struct error *error =
        visit(context, "Android heaps",
              heaps.count > 0 ? text_string(&text) : "not recorded in a converted file");
    text_free(&text);
    arena_free(&arena);
    return error;
}
