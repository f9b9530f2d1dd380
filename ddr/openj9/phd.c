/* Reads a portable heap dump into a sorted table of its objects, and its classes. */
#include "ddr/openj9/phd.h"

#include "core/base/large.h"
#include "core/base/limits.h"
#include "core/base/progress.h"
#include "ddr/model/java_text.h"

enum {
    SPAN_OBJECTS = 1 << 16,
    SPAN_GAP = 1 << 20,
    SAMPLED_OBJECTS = 4096,
    OBJECT_ALIGNMENT = 8,
    LEAST_OBJECT_BYTES = 16, /* in J9, whose free memory needs room for a link and a size */
};

#define HIGHEST_ADDRESS (UINT64_C(1) << 60)

static struct phd_class *add_class(struct phd *phd, const char *name) {
    struct phd_class *added = arena_allocate(&phd->arena, 1, sizeof(*added));
    added->type = (struct java_class){.index = (uint32_t)phd->classes.count, .name = name};
    class_set_kind(&added->type);
    VECTOR_PUSH(&phd->classes, &added->type);
    return added;
}

static void read_class(struct phd *phd, const struct phd_record *record) {
    if (address_map_get(&phd->classes_by_address, record->address) != NULL) {
        return;
    }
    struct text name = {0};
    java_append_modified_utf8(&name, record->name, record->length);
    struct phd_class *added = add_class(phd, java_class_name(&phd->arena, text_string(&name)));
    text_free(&name);
    added->record = *record;
    added->type.address = added->type.mirror = record->address;
    address_map_put(&phd->classes_by_address, record->address, added);
}

/* With no table yet it only counts the objects, and says nothing. */
static struct error *read_records(struct phd *phd, struct notes *notes) {
    const size_t room = phd->objects != NULL ? phd->object_count : 0;
    struct phd_stream stream = {
        .header = &phd->header,
        .cursor = {phd->file->bytes, phd->file->size, phd->header.body, false},
    };
    for (phd->object_count = 0;;) {
        const size_t offset = stream.cursor.position;
        const struct phd_record record = phd_next_record(&stream);
        const bool possible = record.address != 0 && record.address < HIGHEST_ADDRESS;
        if (stream.cursor.overrun || record.kind >= PHD_END || !possible) {
            if (phd->objects != NULL && record.kind != PHD_END) {
                notes_gap(notes,
                          "the heap dump is %s in the record at offset %zu: the objects "
                          "and classes from there on are missing",
                          stream.cursor.overrun ? "cut off" : "damaged", offset);
            }
            return NULL;
        }
        if (phd->objects != NULL && phd->object_count == room) {
            return NULL; /* the file has changed under us, which dump_file_check reports */
        }
        if (phd->objects != NULL) {
            phd->objects[phd->object_count] =
                (struct phd_object){record.address, offset, record.class_address};
            if (record.kind == PHD_CLASS && phd->classes.count < LIMIT_CLASSES) {
                read_class(phd, &record);
            }
        }
        if (++phd->object_count % SPAN_OBJECTS == 0) {
            TRY(progress_check());
        }
    }
}

static int compare_objects(const void *left, const void *right) {
    const struct phd_object *first = left;
    const struct phd_object *second = right;
    return first->address != second->address ? compare_unsigned(first->address, second->address)
                                             : compare_unsigned(first->offset, second->offset);
}

static void sort_objects(struct phd *phd, struct notes *notes) {
    size_t sorted = 1;
    while (sorted < phd->object_count &&
           phd->objects[sorted - 1].address < phd->objects[sorted].address) {
        sorted++;
    }
    if (sorted >= phd->object_count) {
        return;
    }
    qsort(phd->objects, phd->object_count, sizeof(*phd->objects), compare_objects);
    size_t kept = 1;
    for (size_t index = 1; index < phd->object_count; index++) {
        if (phd->objects[index].address != phd->objects[kept - 1].address) {
            phd->objects[kept++] = phd->objects[index];
        } else {
            notes_gap(notes,
                      "the object at offset %" PRIu64 " is the second at " ADDRESS_FORMAT
                      ", and is left out",
                      phd->objects[index].offset, phd->objects[index].address);
        }
    }
    phd->object_count = kept;
}

size_t phd_search(const struct phd *phd, uint64_t address) {
    size_t low = 0;
    size_t high = phd->object_count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (phd->objects[middle].address < address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

struct phd_record phd_record_of(const struct phd *phd, const struct phd_object *object) {
    struct phd_stream stream = {
        .header = &phd->header,
        .cursor = {phd->file->bytes, phd->file->size, object->offset, false},
    };
    struct phd_record record = phd_next_record(&stream);
    if (stream.cursor.overrun) {
        record = (struct phd_record){.kind = PHD_UNKNOWN};
    }
    record.address = object->address;
    record.class_address = object->class_address;
    return record;
}

static const struct phd_class *class_of(const struct phd *phd, const struct phd_record *record) {
    const struct phd_class *named =
        address_map_get(&phd->classes_by_address, record->class_address);
    switch (record->kind) {
    case PHD_OBJECT:
        return named != NULL && named->type.kind == CLASS_INSTANCE ? named : NULL;
    case PHD_OBJECT_ARRAY:
        return named != NULL ? named->array : NULL;
    case PHD_PRIMITIVE_ARRAY:
        return phd->primitive_arrays[(size_t)record->element_type];
    default:
        return record->kind == PHD_CLASS ? phd->class_class : NULL;
    }
}

static uint64_t round_size(const struct phd *phd, uint64_t bytes) {
    return larger(align_up(bytes, OBJECT_ALIGNMENT), phd->header.is_j9 ? LEAST_OBJECT_BYTES : 0);
}

bool phd_describe(const struct phd *phd, const struct phd_record *record,
                  struct java_object *object) {
    const struct phd_class *type = class_of(phd, record);
    if (type == NULL) {
        return false;
    }
    *object = (struct java_object){.address = record->address, .type = &type->type};
    if (type->type.kind == CLASS_INSTANCE) {
        object->bytes = type->record.bytes + phd->sizes.instance_header;
    } else {
        const uint64_t element = record->kind == PHD_OBJECT_ARRAY
                                     ? phd->sizes.reference
                                     : primitive_bytes(record->element_type);
        object->length = (uint32_t)smaller(record->length, INT32_MAX);
        object->bytes =
            record->bytes != 0 ? record->bytes : phd->sizes.array_header + element * object->length;
    }
    object->bytes = round_size(phd, object->bytes);
    return true;
}

static size_t count_fits(const struct phd *phd) {
    size_t fits = 0;
    for (size_t index = 0; index + 1 < phd->object_count;
         index += phd->object_count / SAMPLED_OBJECTS + 1) {
        const struct phd_record record = phd_record_of(phd, &phd->objects[index]);
        struct java_object object;
        fits += phd_describe(phd, &record, &object) &&
                object.address + object.bytes == phd->objects[index + 1].address;
    }
    return fits;
}

/* With the right sizes, most objects end where the next begins. */
static void infer_sizes(struct phd *phd) {
    static const struct phd_sizes candidates[] = {
        {0, 16, 4},  {0, 24, 8}, {0, 8, 4},   {0, 12, 4}, {0, 16, 8}, /* J9 counts the header in */
        {12, 12, 4}, {8, 8, 4},  {24, 24, 8},                         /* the VM before it did not */
    };
    struct phd_sizes best = candidates[0];
    size_t most_fits = 0;
    for (size_t index = 0; index < COUNT_OF(candidates); index++) {
        phd->sizes = candidates[index];
        const size_t fits = count_fits(phd);
        if (fits > most_fits) {
            best = phd->sizes;
            most_fits = fits;
        }
    }
    phd->sizes = best;
}

static struct phd_class *class_at(const struct phd *phd, size_t index) {
    return (struct phd_class *)phd->classes.items[index];
}

static int compare_names(const void *left, const void *right) {
    const struct java_class *first = *(const struct java_class *const *)left;
    const struct java_class *second = *(const struct java_class *const *)right;
    const int order = strcmp(first->name, second->name);
    return order != 0 ? order : compare_unsigned(first->loader, second->loader);
}

/* The class of this name and loader among those sorted, or else a new one with no Class object. */
static struct phd_class *need_class(struct phd *phd, const struct class_list *sorted,
                                    const char *name, uint64_t loader) {
    const struct java_class wanted = {.name = name, .loader = loader};
    const struct java_class *key = &wanted;
    struct phd_class *const *found =
        sorted->count > 0 ? bsearch(&key, sorted->items, sorted->count, sizeof(key), compare_names)
                          : NULL;
    struct phd_class *type =
        found != NULL ? *found : add_class(phd, arena_string(&phd->arena, name));
    type->type.loader = loader;
    return type;
}

/* An array's record names the class of its elements, and not its own. */
static void find_array_classes(struct phd *phd) {
    struct class_list sorted = {0};
    for (size_t index = 0; index < phd->classes.count; index++) {
        VECTOR_PUSH(&sorted, phd->classes.items[index]);
    }
    VECTOR_SORT(&sorted, compare_names);
    phd->class_class = need_class(phd, &sorted, "java.lang.Class", 0);
    for (const char *type = "ZCFDBSIJ"; *type != '\0'; type++) {
        phd->primitive_arrays[(size_t)*type] =
            need_class(phd, &sorted, (const char[]){'[', *type, '\0'}, 0);
    }
    for (size_t index = 0; index < phd->object_count; index++) {
        const struct phd_object *object = &phd->objects[index];
        struct phd_class *element =
            phd_record_of(phd, object).kind == PHD_OBJECT_ARRAY
                ? address_map_get(&phd->classes_by_address, object->class_address)
                : NULL;
        if (element != NULL && element->array == NULL) {
            const char *name = element->type.name;
            element->array = need_class(
                phd, &sorted, arena_format(&phd->arena, name[0] == '[' ? "[%s" : "[L%s;", name),
                element->type.loader);
        }
    }
    VECTOR_FREE(&sorted);
}

static void link_supers(struct phd *phd) {
    for (size_t index = 0; index < phd->classes.count; index++) {
        struct phd_class *type = class_at(phd, index);
        type->type.super = address_map_get(&phd->classes_by_address, type->record.class_address);
    }
    for (size_t index = 0; index < phd->classes.count; index++) {
        const struct java_class *up = phd->classes.items[index];
        for (uint32_t depth = 0; up != NULL && depth < LIMIT_CLASS_DEPTH / 2; depth++) {
            up = up->super;
        }
        if (up != NULL) {
            class_at(phd, index)->type.super = NULL;
        }
    }
}

/* J9 writes a class's loader as its first reference, though old releases omit the boot loader. */
static uint64_t recorded_loader(const struct phd *phd, const struct phd_class *type) {
    if (!phd->header.is_j9 || type->record.reference_count == 0) {
        return 0;
    }
    const uint64_t first = phd_reference(&phd->header, &type->record, 0);
    const size_t index = phd_search(phd, first);
    if (index == phd->object_count || phd->objects[index].address != first) {
        return 0;
    }
    const struct phd_record record = phd_record_of(phd, &phd->objects[index]);
    const struct phd_class *loader_type = record.kind == PHD_OBJECT ? class_of(phd, &record) : NULL;
    return loader_type != NULL && class_extends(&loader_type->type, "java.lang.ClassLoader") &&
                   strcmp(loader_type->type.name, "com.ibm.oti.vm.BootstrapClassLoader") != 0 &&
                   strcmp(loader_type->type.name,
                          "jdk.internal.loader.ClassLoaders$BootClassLoader") != 0
               ? first
               : 0;
}

static void cut_spans(struct phd *phd) {
    for (size_t index = 0; index < phd->object_count;) {
        struct heap_span span = {.start = phd->objects[index].address,
                                 .end = phd->objects[index].address};
        const size_t end = smaller(phd->object_count, index + SPAN_OBJECTS);
        for (; index < end && phd->objects[index].address - span.end < SPAN_GAP; index++) {
            span.end = phd->objects[index].address + 4;
        }
        VECTOR_PUSH(&phd->spans, span);
    }
}

static struct error *read_table(struct phd *phd, struct notes *notes) {
    TRY(read_records(phd, notes));
    TRY(LARGE_ALLOCATE(phd->objects, phd->object_count + 1, "the heap dump's objects"));
    return read_records(phd, notes);
}

struct error *phd_read(const struct dump_file *file, struct notes *notes, struct phd *phd) {
    phd->file = file;
    TRY(phd_read_header(file, &phd->header));
    progress_begin("reading the heap dump", 0);
    struct error *error = read_table(phd, notes);
    progress_end();
    TRY(error);
    sort_objects(phd, notes);
    link_supers(phd);
    for (size_t index = 0; index < phd->classes.count; index++) {
        class_at(phd, index)->type.loader = recorded_loader(phd, class_at(phd, index));
    }
    find_array_classes(phd);
    infer_sizes(phd);
    for (size_t index = 0; index < phd->classes.count; index++) {
        struct phd_class *type = class_at(phd, index);
        type->type.instance_bytes =
            (uint32_t)(type->type.kind == CLASS_INSTANCE
                           ? round_size(phd, type->record.bytes + phd->sizes.instance_header)
                           : phd->sizes.array_header);
    }
    cut_spans(phd);
    return NULL;
}

void phd_release(struct phd *phd) {
    large_free(phd->objects);
    VECTOR_FREE(&phd->spans);
    VECTOR_FREE(&phd->classes);
    address_map_free(&phd->classes_by_address);
    arena_free(&phd->arena);
}
