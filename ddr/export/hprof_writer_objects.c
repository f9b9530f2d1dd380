/* The objects of an HPROF file that is being written. The format lets them come in any order, so
 * each worker fills records of its own, and writes each as soon as it is full. */
#include "core/base/bytes.h"
#include "core/base/progress.h"
#include "core/base/workers.h"
#include "ddr/export/hprof_writer_state.h"
#include "ddr/model/heap.h"

enum {
    ITEM_HEADER_BYTES = 9 + 2 * ID_BYTES, /* at most */
    STORE_SLACK = 8,
};

struct object_writer {
    struct hprof_writer *writer;
    const struct java_class *class_class;
    uint8_t *record;
    size_t size; /* so far, with the record's header */
    size_t capacity;
    uint64_t *values; /* of one instance, or a piece of an array */
    uint64_t objects;
    uint8_t padding[64]; /* keeps the next worker's off this cache line */
};

static struct error *flush(struct object_writer *own) {
    const size_t size = own->size;
    if (size == HPROF_RECORD_HEADER_BYTES) {
        return NULL;
    }
    own->size = HPROF_RECORD_HEADER_BYTES;
    store_big(own->record + own->size - 4, size - own->size, 4);
    TRY(writer_output(own->writer, own->record, size));
    return progress_check();
}

/* Stores all 8 bytes, which is quicker than choosing; what follows overwrites the spare ones. */
static inline uint8_t *store(uint8_t *place, uint64_t number, size_t width) {
    store_big(place, number << (64 - 8 * width), 8);
    return place + width;
}

static inline uint8_t *store_item_start(uint8_t *place, enum item_tag tag, uint64_t address) {
    *place = (uint8_t)tag;
    return store(store(place + 1, address, ID_BYTES), EMPTY_TRACE, 4);
}

static struct error *put_instance(struct object_writer *own, const struct java_object *object) {
    const struct hprof_writer *writer = own->writer;
    const struct written_class *type = &writer->classes[object->type->index];
    TRY(vm_read_fields(writer->vm, object, &type->fields, own->values));
    uint8_t *place = store_item_start(own->record + own->size, ITEM_INSTANCE, object->address);
    place = store(store(place, type->id, ID_BYTES), type->value_bytes, 4);
    for (size_t index = 0; index < type->fields.count; index++) {
        const uint8_t width = type->primitive_widths[index];
        place = store(place, width != 0 && writer->request.redact ? 0 : own->values[index],
                      width != 0 ? width : ID_BYTES);
    }
    own->size = (size_t)(place - own->record);
    return NULL;
}

static struct error *read_elements(const struct object_writer *own, const struct java_object *array,
                                   uint32_t first, uint32_t count, uint8_t *place) {
    const size_t width = primitive_bytes(array->type->element_type);
    if (width == 0) {
        TRY(vm_read_references(own->writer->vm, array, first, count, own->values));
        copy_big_endian(place, own->values, count, ID_BYTES);
    } else if (own->writer->request.redact) {
        memset(place, 0, count * width);
    } else {
        TRY(vm_read_primitives(own->writer->vm, array, first, count, place));
        copy_big_endian(place, place, count, width);
    }
    return NULL;
}

/* The length is in the file by now, so a piece that cannot be read has to be written as zeros. */
static struct error *stream_elements(struct object_writer *own, const struct java_object *array,
                                     uint32_t length, size_t width) {
    uint8_t *piece = own->record + HPROF_RECORD_HEADER_BYTES;
    for (uint32_t first = 0; first < length;) {
        const uint32_t count = (uint32_t)smaller(length - first, SEGMENT_BYTES / width);
        struct error *error = read_elements(own, array, first, count, piece);
        if (error != NULL) {
            memset(piece, 0, count * width);
        }
        TRY(notes_absorb(own->writer->notes, error,
                         "part of the array " ADDRESS_FORMAT " is written as zeros",
                         array->address));
        TRY(writer_output(own->writer, piece, count * width));
        TRY(progress_check());
        first += count;
    }
    return NULL;
}

/* An array too big for the buffer is a record of its own. The buffer holds only its header. */
static struct error *put_long_array(struct object_writer *own, const struct java_object *array,
                                    uint32_t length, size_t width, size_t header_end) {
    store_big(own->record + HPROF_RECORD_HEADER_BYTES - 4,
              header_end - HPROF_RECORD_HEADER_BYTES + length * width, 4);
    flockfile(own->writer->stream);
    struct error *error = writer_output(own->writer, own->record, header_end);
    error = error != NULL ? error : stream_elements(own, array, length, width);
    funlockfile(own->writer->stream);
    return error;
}

static struct error *put_array(struct object_writer *own, uint64_t address) {
    struct java_object array;
    TRY(vm_object_at(own->writer->vm, address, &array));
    const bool primitive = array.type->kind == CLASS_PRIMITIVE_ARRAY;
    const size_t width = primitive ? primitive_bytes(array.type->element_type) : ID_BYTES;
    uint32_t length = array.length;
    const bool is_long = length * width > SEGMENT_BYTES;
    if (length * width > UINT32_MAX - ITEM_HEADER_BYTES) {
        length = (uint32_t)((UINT32_MAX - ITEM_HEADER_BYTES) / width);
        notes_gap(own->writer->notes,
                  "the format cannot hold an array of over 4 GiB, so " ADDRESS_FORMAT
                  " is cut to %u elements",
                  address, length);
    }
    TRY(is_long ? flush(own) : NULL);
    uint8_t *place = store_item_start(
        own->record + own->size, primitive ? ITEM_PRIMITIVE_ARRAY : ITEM_OBJECT_ARRAY, address);
    place = store(place, length, 4);
    place = primitive ? store(place, hprof_type_code(array.type->element_type), 1)
                      : store(place, own->writer->classes[array.type->index].id, ID_BYTES);
    if (is_long) {
        return put_long_array(own, &array, length, width, (size_t)(place - own->record));
    }
    TRY(read_elements(own, &array, 0, length, place));
    own->size = (size_t)(place - own->record) + length * width;
    return NULL;
}

static struct error *put_batch(void *context, const struct heap_batch *batch) {
    struct object_writer *own = context;
    const struct hprof_writer *writer = own->writer;
    for (size_t index = 0; index < batch->entry_count; index++) {
        const struct heap_entry *entry = &batch->entries[index];
        const struct java_object object = {entry->address, writer->list->items[entry->class_index],
                                           entry->bytes, 0};
        if ((writer->request.live && !writer_is_live(writer, object.address)) ||
            (object.type == own->class_class &&
             address_map_get(&writer->classes_by_mirror, object.address) != NULL)) {
            continue;
        }
        TRY(own->size > SEGMENT_BYTES ? flush(own) : NULL);
        struct error *error = object.type->kind == CLASS_INSTANCE ? put_instance(own, &object)
                                                                  : put_array(own, object.address);
        if (error == NULL) {
            own->objects++;
        } else {
            TRY(error->kind == ERROR_SYSTEM
                    ? error
                    : notes_absorb(writer->notes, error, "an object is left out"));
        }
    }
    return NULL;
}

static struct error *write_spans(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    struct object_writer *own = &((struct object_writer *)context)[worker];
    struct vm *vm = own->writer->vm;
    if (own->record == NULL) {
        own->record = allocate(own->capacity, 1);
        own->record[0] = RECORD_HEAP_SEGMENT;
        own->values = allocate(own->capacity / 2, 1);
    }
    for (uint64_t span = begin; span < end; span++) {
        TRY(vm->operations->heap->walk(vm, span, WALK_OBJECTS, put_batch, own, own->writer->notes));
        progress_advance(1);
    }
    return NULL;
}

struct error *writer_write_objects(struct hprof_writer *writer) {
    const struct span_list *spans = NULL;
    TRY(writer->vm->operations->heap->spans(writer->vm, writer->notes, &spans));
    uint64_t largest_item = SEGMENT_BYTES;
    for (size_t index = 0; index < writer->list->count; index++) {
        largest_item = larger(largest_item, writer->classes[index].fields.count * ID_BYTES);
    }
    struct object_writer *workers = allocate(workers_count(), sizeof(*workers));
    for (uint32_t worker = 0; worker < workers_count(); worker++) {
        workers[worker] = (struct object_writer){
            .writer = writer,
            .class_class = vm_class_named(writer->vm, "java.lang.Class"),
            .size = HPROF_RECORD_HEADER_BYTES,
            .capacity = 2 * largest_item + ITEM_HEADER_BYTES + STORE_SLACK,
        };
    }
    progress_begin("writing objects", spans->count);
    struct error *error = workers_for(spans->count, 1, write_spans, workers);
    for (uint32_t worker = 0; worker < workers_count(); worker++) {
        error = error != NULL ? error : flush(&workers[worker]);
        writer->summary.objects += workers[worker].objects;
        free(workers[worker].record);
        free(workers[worker].values);
    }
    progress_end();
    free(workers);
    return error;
}
