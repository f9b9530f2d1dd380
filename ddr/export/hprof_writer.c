/* The HPROF writer's order of work, its strings and its classes. */
#include <time.h>
#include <uthash.h>

#include "core/base/bitmap.h"
#include "core/base/bytes.h"
#include "ddr/analysis/graph/object_graph.h"
#include "ddr/analysis/objects/histogram.h"
#include "ddr/export/hprof_writer_state.h"

struct written_string {
    uint64_t id;
    UT_hash_handle hh;
};

void put_number(struct text *section, uint64_t number, size_t width) {
    uint8_t bytes[8];
    store_big(bytes, number, width);
    text_append_bytes(section, bytes, width);
}

void put_record_header(struct text *section, enum record_tag tag, uint64_t length) {
    put_number(section, tag, 1);
    put_number(section, 0, 4);
    put_number(section, length, 4);
}

void put_string(struct hprof_writer *writer, struct text *section, const char *string) {
    if (string == NULL) {
        put_number(section, 0, ID_BYTES);
        return;
    }
    const size_t length = strlen(string);
    struct written_string *found = NULL;
    HASH_FIND(hh, writer->strings_by_text, string, length, found);
    if (found == NULL) {
        found = arena_allocate(&writer->arena, 1, sizeof(*found));
        found->id = 1 + HASH_COUNT(writer->strings_by_text);
        const char *key = arena_string(&writer->arena, string);
        HASH_ADD_KEYPTR(hh, writer->strings_by_text, key, length, found);
        put_record_header(&writer->strings, RECORD_STRING, ID_BYTES + length);
        put_number(&writer->strings, found->id, ID_BYTES);
        text_append(&writer->strings, string);
    }
    put_number(section, found->id, ID_BYTES);
}

static void close_record(struct hprof_writer *writer) {
    if (writer->heap.length > 0) {
        const size_t body = writer->open_record + HPROF_RECORD_HEADER_BYTES;
        store_big((uint8_t *)writer->heap.bytes + body - 4, writer->heap.length - body, 4);
    }
}

void put_item_tag(struct hprof_writer *writer, enum item_tag tag) {
    if (writer->heap.length == 0 || writer->heap.length - writer->open_record > SEGMENT_BYTES) {
        close_record(writer);
        writer->open_record = writer->heap.length;
        put_record_header(&writer->heap, RECORD_HEAP_SEGMENT, 0);
    }
    put_number(&writer->heap, tag, 1);
}

uint8_t hprof_type_code(char type) {
    static const char types[] = HPROF_TYPES;
    const char *found = strchr(types, primitive_bytes(type) != 0 ? type : 'L');
    return (uint8_t)(found - types);
}

struct error *writer_output(struct hprof_writer *writer, const void *bytes, size_t size) {
    __atomic_fetch_add(&writer->summary.bytes, size, __ATOMIC_RELAXED);
    return fwrite(bytes, 1, size, writer->stream) == size
               ? NULL
               : error_from_errno("cannot write the heap dump");
}

struct error *writer_need_liveness(struct hprof_writer *writer) {
    TRY(target_graph(writer->target, writer->notes, &writer->graph));
    return target_live_nodes(writer->target, writer->notes, &writer->live);
}

bool writer_is_live(const struct hprof_writer *writer, uint64_t address) {
    const uint32_t node = object_graph_node(writer->graph, address);
    return node != GRAPH_NO_NODE && bitmap_test(writer->live, node);
}

static void choose_class(struct hprof_writer *writer, const struct java_class *type) {
    struct written_class *chosen = &writer->classes[type->index];
    chosen->written = true;
    /* An id is a Class object's address; a class that has none needs some other unique number. */
    chosen->id = type->mirror != 0    ? type->mirror
                 : type->address != 0 ? type->address
                                      : 8 * (type->index + UINT64_C(1));
    if (type->mirror != 0) {
        address_map_put(&writer->classes_by_mirror, type->mirror, chosen);
    }
    for (const struct java_class *owner = type; owner != NULL; owner = owner->super) {
        for (uint32_t index = 0; index < owner->field_count; index++) {
            if (!field_is_static(&owner->fields[index])) {
                VECTOR_PUSH(&chosen->fields, &owner->fields[index]);
            }
        }
    }
    chosen->primitive_widths = arena_allocate(&writer->arena, chosen->fields.count + 1, 1);
    for (size_t index = 0; index < chosen->fields.count; index++) {
        const uint32_t bytes = primitive_bytes(field_type(chosen->fields.items[index]));
        chosen->primitive_widths[index] = (uint8_t)bytes;
        chosen->value_bytes += bytes != 0 ? bytes : ID_BYTES;
    }
}

/* The loaded classes, and any other that has instances, with their superclasses. */
static struct error *choose_classes(struct hprof_writer *writer) {
    struct total *totals = arena_allocate(&writer->arena, writer->list->count + 1, sizeof(*totals));
    TRY(target_histogram(writer->target, writer->request.live ? LIVENESS_LIVE : LIVENESS_ANY,
                         writer->notes, totals));
    for (size_t index = 0; index < writer->list->count; index++) {
        const struct java_class *type = writer->list->items[index];
        const bool wanted =
            totals[index].objects > 0 ||
            (!type->dormant && type->mirror != 0 &&
             (!writer->request.live || type->permanent || writer_is_live(writer, type->mirror)));
        for (; wanted && type != NULL && !writer->classes[type->index].written;
             type = type->super) {
            choose_class(writer, type);
        }
    }
    return NULL;
}

static void put_class_load(struct hprof_writer *writer, const struct java_class *type) {
    char *name = arena_string(&writer->arena, type->name);
    for (char *letter = name; *letter != '\0'; letter++) {
        *letter = (char)(*letter == '.' ? '/' : *letter == '/' ? '+' : *letter);
    }
    put_record_header(&writer->class_loads, RECORD_LOAD_CLASS, 8 + 2 * ID_BYTES);
    put_number(&writer->class_loads, type->index + 1, 4);
    put_number(&writer->class_loads, writer->classes[type->index].id, ID_BYTES);
    put_number(&writer->class_loads, EMPTY_TRACE, 4);
    put_string(writer, &writer->class_loads, name);
}

struct mirror_visit {
    struct hprof_writer *writer;
    struct written_class *written;
};

/* A class's item has no room for the fields of its Class object, so these pose as statics too. */
static struct error *pose_as_static(void *context, const struct java_reference *reference) {
    const struct mirror_visit *visit = context;
    const struct java_field *field = reference->field;
    const char *name = field != NULL ? field->name : reference->label;
    if (name != NULL && (field == NULL || !field_is_static(field)) &&
        strcmp(name, "classLoader") != 0 && strcmp(name, "<loader>") != 0 &&
        strcmp(name, "<super>") != 0) {
        name = field != NULL ? arena_format(&visit->writer->arena, "<%s>", name) : name;
        VECTOR_PUSH(&visit->written->posing, (struct posing_static){name, reference->target});
    }
    return NULL;
}

static struct error *put_statics(struct hprof_writer *writer, const struct java_class *type) {
    struct written_class *written = &writer->classes[type->index];
    struct text *heap = &writer->heap;
    const size_t count_place = heap->length;
    uint64_t count = 0;
    put_number(heap, 0, 2);
    for (uint32_t index = 0; type->mirror != 0 && index < type->field_count; index++) {
        const struct java_field *field = &type->fields[index];
        struct java_value value;
        struct error *error =
            field_is_static(field) ? vm_read_static(writer->vm, field, &value) : NULL;
        if (error == NULL && field_is_static(field)) {
            const uint32_t bytes = primitive_bytes(value.type);
            put_string(writer, heap, field->name);
            put_number(heap, hprof_type_code(value.type), 1);
            put_number(heap, bytes != 0 && writer->request.redact ? 0 : value.bits,
                       bytes != 0 ? bytes : ID_BYTES);
            count++;
        }
        TRY(notes_absorb(writer->notes, error, "a static of %s is left out", type->name));
    }
    size_t posed = 0;
    for (; posed < written->posing.count && count < UINT16_MAX; posed++, count++) {
        put_string(writer, heap, written->posing.items[posed].name);
        put_number(heap, hprof_type_code('L'), 1);
        put_number(heap, written->posing.items[posed].target, ID_BYTES);
    }
    if (posed < written->posing.count) {
        notes_gap(writer->notes, "%s holds more than the format can say", type->name);
    }
    store_big((uint8_t *)heap->bytes + count_place, count, 2);
    return NULL;
}

static struct error *put_class(struct hprof_writer *writer, const struct java_class *type) {
    struct written_class *written = &writer->classes[type->index];
    struct text *heap = &writer->heap;
    struct java_object mirror;
    if (type->mirror != 0 && succeeded(vm_object_at(writer->vm, type->mirror, &mirror))) {
        TRY(notes_absorb(writer->notes,
                         vm_each_reference(writer->vm, &mirror, pose_as_static,
                                           &(struct mirror_visit){writer, written}),
                         "the Class object of %s", type->name));
    }
    put_class_load(writer, type);
    put_item_tag(writer, ITEM_CLASS);
    put_number(heap, written->id, ID_BYTES);
    put_number(heap, EMPTY_TRACE, 4);
    put_number(heap, type->super != NULL ? writer->classes[type->super->index].id : 0, ID_BYTES);
    put_number(heap, type->loader, ID_BYTES);
    /* The signers, the protection domain, and two that are reserved. */
    text_append_bytes(heap, (const uint8_t[4 * ID_BYTES]){0}, 4 * ID_BYTES);
    put_number(heap, writer->android ? type->instance_bytes : written->value_bytes, 4);
    put_number(heap, 0, 2);
    TRY(put_statics(writer, type));
    size_t own = 0;
    while (own < written->fields.count && written->fields.items[own]->owner == type) {
        own++;
    }
    put_number(heap, own, 2);
    for (size_t index = 0; index < own; index++) {
        put_string(writer, heap, written->fields.items[index]->name);
        put_number(heap, hprof_type_code(field_type(written->fields.items[index])), 1);
    }
    writer->summary.classes++;
    return NULL;
}

static bool is_android(const struct hprof_writer *writer) {
    const struct java_class *runtime = vm_class_named(writer->vm, HPROF_ANDROID_CLASS);
    return runtime != NULL && runtime->loader == 0;
}

/* After a walk of the heap, whose gaps are in the notes, and before any other string. */
static void put_marks(struct hprof_writer *writer) {
    const struct root_operations *roots = writer->vm->operations->roots;
    const struct hprof_marks source = hprof_read_marks(writer->target->file);
    const bool incomplete = writer->notes->partial || source.incomplete;
    struct text unused_id = {0};
    put_string(writer, &unused_id,
               arena_format(&writer->arena, HPROF_MARK "%s%s%s%s",
                            writer->request.redact || source.redacted ? HPROF_MARK_REDACTED : "",
                            incomplete ? HPROF_MARK_INCOMPLETE : "",
                            roots == NULL || roots->needs_inference ? HPROF_MARK_ROOTLESS : "",
                            writer->android ? HPROF_MARK_ANDROID : ""));
    text_free(&unused_id);
}

static struct error *write_all(struct hprof_writer *writer) {
    TRY(writer->request.live ? writer_need_liveness(writer) : NULL);
    TRY(choose_classes(writer));
    writer->android = is_android(writer);
    put_marks(writer);
    TRY(writer_gather_roots(writer));
    for (size_t index = 0; index < writer->list->count; index++) {
        TRY(writer->classes[index].written ? put_class(writer, writer->list->items[index]) : NULL);
    }
    close_record(writer);
    uint8_t header[HPROF_HEADER_BYTES] = HPROF_NAME "2";
    store_big(header + HPROF_HEADER_BYTES - 12, ID_BYTES, 4);
    store_big(header + HPROF_HEADER_BYTES - 8, (uint64_t)time(NULL) * 1000, 8);
    TRY(writer_output(writer, header, sizeof(header)));
    const struct text *sections[] = {&writer->strings, &writer->class_loads, &writer->frames,
                                     &writer->traces, &writer->heap};
    for (size_t index = 0; index < COUNT_OF(sections); index++) {
        TRY(writer_output(writer, text_string(sections[index]), sections[index]->length));
    }
    TRY(writer_write_objects(writer));
    const uint8_t end[HPROF_RECORD_HEADER_BYTES] = {RECORD_HEAP_END};
    return writer_output(writer, end, sizeof(end));
}

struct error *hprof_write(struct target *target, const struct hprof_request *request, FILE *stream,
                          struct notes *notes, struct hprof_summary *summary) {
    struct hprof_writer writer = {
        .target = target, .request = *request, .stream = stream, .notes = notes};
    TRY(target_vm(target, &writer.vm));
    if (writer.vm->operations->read_field == NULL) {
        return vm_lacks(writer.vm, "field values, which an HPROF file needs");
    }
    TRY(vm_classes(writer.vm, notes, &writer.list));
    writer.classes = arena_allocate(&writer.arena, writer.list->count + 1, sizeof(*writer.classes));
    struct error *error = write_all(&writer);
    *summary = writer.summary;
    for (size_t index = 0; index < writer.list->count; index++) {
        VECTOR_FREE(&writer.classes[index].fields);
        VECTOR_FREE(&writer.classes[index].posing);
    }
    HASH_CLEAR(hh, writer.strings_by_text);
    address_map_free(&writer.classes_by_mirror);
    text_free(&writer.strings);
    text_free(&writer.class_loads);
    text_free(&writer.frames);
    text_free(&writer.traces);
    text_free(&writer.heap);
    arena_free(&writer.arena);
    return error;
}
