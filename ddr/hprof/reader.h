/* What the files of the HPROF reader share. Values stay in the mapped file; what is kept is a
 * catalog of its records, a sparse index of its objects, and its classes. Each is built on first
 * use from the one before. */
#ifndef DDR_HPROF_READER_H
#define DDR_HPROF_READER_H

#include "core/base/address_map.h"
#include "core/base/bytes.h"
#include "core/dump/dump_file.h"
#include "ddr/hprof/format.h"
#include "ddr/hprof/object_model.h"
#include "ddr/model/heap.h"
#include "ddr/model/roots.h"

struct byte_range {
    const uint8_t *start;
    const uint8_t *end;
};

struct item_list VECTOR_OF(const uint8_t *);

/* The records outside the heap. The maps give where a record's body starts. */
struct hprof_catalog {
    struct address_map strings;           /* by id */
    struct address_map classes_by_id;     /* RECORD_LOAD_CLASS */
    struct address_map classes_by_serial; /* the same */
    struct address_map frames;            /* by id */
    struct address_map traces;            /* by serial */
    struct item_list trace_list;          /* in the file's order */
    VECTOR(struct byte_range) segments;
    const uint8_t *out_of_memory_trace; /* that of the thread that ran out, or null */
    bool incomplete;
};

/* Objects that follow one another in the file and ascend in address. */
struct hprof_run {
    const uint8_t *start;
    uint64_t address; /* of the first */
    uint32_t extent;  /* from there to the address of the last */
    uint32_t count;
};

struct run_list VECTOR_OF(struct hprof_run);

struct hprof_index {
    struct run_list runs; /* ascending and disjoint; a class is a run of its own */
    struct item_list classes;
    struct item_list roots;
    bool incomplete;
};

/* A reference that the VM holds for a class outside its statics. */
struct class_link {
    const char *label;
    uint64_t target;
};

struct hprof_class {
    struct java_class type;
    struct java_field *fields;
    /* For each field: a static's bits, or an instance field's place among this class's values. */
    uint64_t *field_data;
    VECTOR(struct class_link) links;
    uint64_t super_id;
    uint32_t depth;         /* 1 for java.lang.Object */
    uint64_t value_bytes;   /* in an instance's item: its own, then each superclass's */
    uint32_t element_bytes; /* of an array in the VM */
    uint64_t mirror_bytes;
    uint32_t recorded_bytes; /* of an instance: only Android records its size in the VM */
    /* For scanning: the places of its own references, the nearest superclass that has any, and the
     * place in an instance's item of a referent that it does not keep alive. */
    VECTOR(uint32_t) references;
    const struct hprof_class *super_with_references;
    uint64_t weak_place;
};

struct hprof_classes {
    struct class_list list;
    VECTOR(struct hprof_class *) by_depth; /* superclasses first */
    struct address_map by_id;
    struct hprof_class *primitive_arrays[sizeof(HPROF_TYPES)];
    struct hprof_class *class_class;
    const struct hprof_class *inline_string; /* String, where its characters lie inside it */
    const struct hprof_class *stack_chunk;   /* or null */
    uint64_t stack_words_place;              /* of its field `size`, in an instance's item */
    bool has_mirror_fields;                  /* posing as statics, as !heapdump writes them */
    struct object_model model;
    const char *model_origin; /* a sentence on the model and how it was chosen */
    struct arena arena;
};

struct hprof {
    struct vm vm;
    struct vm_operations operations;
    struct root_operations root_operations;
    const struct dump_file *file;
    struct hprof_marks marks;
    uint32_t id_bytes;
    /* The old profiling agent numbers objects 1, 2, 3. Shifted, those can stand for addresses. */
    uint32_t id_shift;
    bool android; /* certain once there is a catalog; see ddr/hprof/android.c */
    struct object_model wanted_model;
    /* Each is null until it is built. */
    const struct hprof_catalog *catalog;
    const struct hprof_index *index;
    const struct hprof_classes *classes;
    /* Items that were looked up lately, by a hash of their address. Threads race for the slots. */
    const uint8_t *recent_items[1024];
};

/* One item of a heap record that describes an object. */
struct hprof_item {
    uint8_t tag;
    uint64_t address;
    uint64_t class_id; /* for a primitive array, the code of its elements' type */
    uint32_t length;   /* of an array; the count of an instance's bytes */
    const uint8_t *values;
};

static inline uint64_t hprof_offset(const struct hprof *hprof, const uint8_t *bytes) {
    return (uint64_t)(bytes - hprof->file->bytes);
}

static inline const uint8_t *hprof_end(const struct hprof *hprof) {
    return hprof->file->bytes + hprof->file->size;
}

/* A cursor over the rest of the file. */
static inline struct cursor hprof_cursor(const struct hprof *hprof, const uint8_t *start) {
    return (struct cursor){.bytes = start, .size = (size_t)(hprof_end(hprof) - start)};
}

/* Android gives the array that stands for a class's statics the class's address plus 1. Every
 * address has to be a multiple of 4, so it gets the next one, which is inside the class too. */
static inline uint64_t hprof_address_of(const struct hprof *hprof, uint64_t id) {
    return hprof->android && id % 8 == 1 ? id + 3 : id << hprof->id_shift;
}

static inline uint64_t hprof_load_address(const struct hprof *hprof, const uint8_t *id) {
    return hprof_address_of(hprof, hprof->id_bytes == 8 ? load_big(id, 8) : load_big(id, 4));
}

static inline uint64_t hprof_take_address(const struct hprof *hprof, struct cursor *cursor) {
    return hprof_address_of(hprof, cursor_big(cursor, hprof->id_bytes));
}

/* The bytes that a value of this type takes in the file. 0 if the code stands for no type. */
static inline uint32_t hprof_value_bytes(const struct hprof *hprof, uint64_t code) {
    /* Boolean, char, float, double, and again byte, short, int, long: 1, 2, 4 and 8 bytes. */
    return code >= 4 && code <= 11 ? 1U << (code % 4) : code == 2 ? hprof->id_bytes : 0;
}

/* Decodes the instance or array at `start`, which is below `end`, and returns what follows it.
 * Null if it is neither, or does not fit. */
static inline const uint8_t *hprof_decode(const struct hprof *hprof, const uint8_t *start,
                                          const uint8_t *end, struct hprof_item *item) {
    const size_t id = hprof->id_bytes;
    const size_t room = (size_t)(end - start);
    item->tag = start[0];
    const size_t header = item->tag == ITEM_PRIMITIVE_ARRAY ? 10 + id : 9 + 2 * id;
    if (item->tag < ITEM_INSTANCE || item->tag > ITEM_PRIMITIVE_ARRAY || room < header) {
        return NULL;
    }
    const uint8_t *rest = start + 5 + id;
    uint64_t unit = 1;
    item->address = hprof_load_address(hprof, start + 1);
    item->values = start + header;
    if (item->tag == ITEM_INSTANCE) {
        item->class_id = hprof_load_address(hprof, rest);
        item->length = (uint32_t)load_big(rest + id, 4);
    } else {
        const bool primitive = item->tag == ITEM_PRIMITIVE_ARRAY;
        item->length = (uint32_t)load_big(rest, 4);
        item->class_id = primitive ? rest[4] : hprof_load_address(hprof, rest + 4);
        unit = primitive ? hprof_value_bytes(hprof, rest[4]) : id;
    }
    const uint64_t size = unit * item->length;
    return unit != 0 && size <= room - header ? item->values + size : NULL;
}

/* The same for a member of a run, which may also be a class. */
static inline const uint8_t *hprof_decode_indexed(const struct hprof *hprof, const uint8_t *start,
                                                  struct hprof_item *item) {
    if (start[0] != ITEM_CLASS) {
        return hprof_decode(hprof, start, hprof_end(hprof), item);
    }
    struct cursor cursor = hprof_cursor(hprof, start + 1);
    *item = (struct hprof_item){.tag = ITEM_CLASS, .address = hprof_take_address(hprof, &cursor)};
    return start;
}

/* The object's class, or null if the file has none that fits the item. */
static inline const struct hprof_class *hprof_class_of(const struct hprof_classes *classes,
                                                       const struct hprof_item *item) {
    if (item->tag == ITEM_PRIMITIVE_ARRAY) {
        return classes->primitive_arrays[item->class_id];
    }
    const struct hprof_class *found =
        address_map_get(&classes->by_id, item->tag == ITEM_CLASS ? item->address : item->class_id);
    if (found == NULL) {
        return NULL;
    }
    switch (item->tag) {
    case ITEM_CLASS:
        return classes->class_class;
    case ITEM_INSTANCE:
        return found->type.kind == CLASS_INSTANCE && found->value_bytes == item->length ? found
                                                                                        : NULL;
    default:
        return found->type.kind == CLASS_OBJECT_ARRAY ? found : NULL;
    }
}

/* The bytes of a stack chunk's frames and their bitmap, which follow its fields. */
uint64_t hprof_stack_bytes(const struct hprof_classes *classes, const struct hprof_item *item);

/* Whether Android made this primitive array up, to show a part of a class or of a String. */
bool android_is_inner_array(const struct hprof *hprof, const struct hprof_classes *classes,
                            const struct hprof_item *item);

/* `type` is what hprof_class_of gave. */
static inline uint64_t hprof_object_bytes(const struct hprof *hprof,
                                          const struct hprof_classes *classes,
                                          const struct hprof_class *type,
                                          const struct hprof_item *item) {
    if (item->tag == ITEM_INSTANCE) {
        return type->type.instance_bytes +
               (type == classes->stack_chunk ? hprof_stack_bytes(classes, item) : 0);
    }
    if (item->tag == ITEM_CLASS) {
        const struct hprof_class *mirrored = address_map_get(&classes->by_id, item->address);
        return mirrored->mirror_bytes;
    }
    if (hprof->android && android_is_inner_array(hprof, classes, item)) {
        return align_up((uint64_t)type->element_bytes * item->length, classes->model.alignment);
    }
    return object_model_array_bytes(&classes->model, type->element_bytes, item->length);
}

/* Steps over a heap item that is no instance or array, and returns what follows it; or null. */
const uint8_t *hprof_skip_other(const struct hprof *hprof, const uint8_t *start,
                                const uint8_t *end);

/* Each builds that part, and those before it, and sets the member of `hprof`. */
MUST_USE struct error *hprof_need_catalog(struct hprof *hprof, struct notes *notes);
MUST_USE struct error *hprof_need_index(struct hprof *hprof, struct notes *notes);
MUST_USE struct error *hprof_need_classes(struct hprof *hprof, struct notes *notes);

/* A cursor over the body of a record that the catalog gave; overrun if `body` is null. */
struct cursor hprof_record(const struct hprof *hprof, const uint8_t *body);

/* Each gives null if the file has no such string or RECORD_LOAD_CLASS. */
const char *hprof_string(const struct hprof *hprof, uint64_t id, struct arena *arena);
const char *hprof_class_name(const struct hprof *hprof, const uint8_t *load, struct arena *arena);

/* Reads the frame whose id is next in `trace`. What the file does not say stays unknown. */
struct frame hprof_take_frame(const struct hprof *hprof, struct cursor *trace, struct arena *arena);

/* Chooses the object model, and gives every class its sizes and every field its offset. */
void hprof_lay_out(const struct hprof *hprof, struct hprof_classes *classes);

/* Sets the operations on objects; on the heap; and on threads, roots and the verdict. */
void hprof_offer_objects(struct hprof *hprof);
void hprof_offer_heap(struct hprof *hprof);
void hprof_offer_threads(struct hprof *hprof);

#endif
