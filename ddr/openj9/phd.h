/* The heap of a portable heap dump: classes, and objects with their sizes and references. It has no
 * field names, values, threads or roots. */
#ifndef DDR_OPENJ9_PHD_H
#define DDR_OPENJ9_PHD_H

#include "core/base/address_map.h"
#include "ddr/model/heap.h"
#include "ddr/openj9/phd_records.h"

struct phd_object {
    uint64_t address;
    uint64_t offset;        /* of its record */
    uint64_t class_address; /* as in its record, which may only name a slot of the class cache */
};

struct phd_class {
    struct java_class type;
    struct phd_record record;
    struct phd_class *array; /* the class of arrays of it, if there are any */
};

/* What the sizes in the file leave out. */
struct phd_sizes {
    uint32_t instance_header; /* to add to a class's instance size */
    uint32_t array_header;    /* before version 6, which records the sizes of arrays */
    uint32_t reference;
};

struct phd {
    const struct dump_file *file;
    struct phd_header header;
    struct phd_object *objects; /* ascending */
    size_t object_count;
    struct span_list spans;
    struct class_list classes;
    struct address_map classes_by_address;
    struct phd_class *primitive_arrays['Z' + 1];
    struct phd_class *class_class;
    struct phd_sizes sizes;
    struct arena arena;
};

/* Reads the whole file into the zeroed `phd`, which is to be released also after a failure. */
MUST_USE struct error *phd_read(const struct dump_file *file, struct notes *notes, struct phd *phd);
void phd_release(struct phd *phd);

/* The index of the first object at or above `address`. */
size_t phd_search(const struct phd *phd, uint64_t address);

struct phd_record phd_record_of(const struct phd *phd, const struct phd_object *object);

/* False if the file lacks the object's class. */
bool phd_describe(const struct phd *phd, const struct phd_record *record,
                  struct java_object *object);

/* Sets the operations on objects and on the heap. */
void phd_offer(struct vm_operations *operations);

#endif
