/* What the files of the HPROF writer share. Everything but the objects is gathered in memory first,
 * since some readers want all records of one kind together. */
#ifndef DDR_EXPORT_HPROF_WRITER_STATE_H
#define DDR_EXPORT_HPROF_WRITER_STATE_H

#include "core/base/address_map.h"
#include "ddr/export/hprof_writer.h"
#include "ddr/hprof/format.h"
#include "ddr/model/roots.h"

enum {
    ID_BYTES = 8,
    EMPTY_TRACE = 1, /* the serial of the trace that every object names as its origin */
    SEGMENT_BYTES = 1 << 20,
};

/* A reference of a class's that is no static, and is written as one with a name in <brackets>. */
struct posing_static {
    const char *name;
    uint64_t target;
};

struct written_class {
    bool written;
    uint64_t id;
    struct field_list fields;  /* of an instance, in the file's order */
    uint8_t *primitive_widths; /* of each, or 0 for a reference */
    uint32_t value_bytes;
    VECTOR(struct posing_static) posing;
};

struct hprof_writer {
    struct target *target;
    struct vm *vm;
    struct hprof_request request;
    FILE *stream;
    struct notes *notes;
    struct hprof_summary summary;
    bool android; /* the heap is Android's, which our reader sizes in another way */
    const struct class_list *list;
    struct written_class *classes; /* by index */
    struct address_map classes_by_mirror;
    struct object_graph *graph; /* with `live`, null until it is needed */
    const uint64_t *live;
    struct written_string *strings_by_text;
    struct text strings;
    struct text class_loads;
    struct text frames;
    struct text traces;
    struct text heap;   /* whole records, and then an open one */
    size_t open_record; /* where that one starts */
    struct arena arena;
};

/* Appends the low `width` bytes of `number`. */
void put_number(struct text *section, uint64_t number, size_t width);
void put_record_header(struct text *section, enum record_tag tag, uint64_t length);

/* Appends a string's id, and writes the string on its first use. Null is id 0. */
void put_string(struct hprof_writer *writer, struct text *section, const char *string);

/* Starts an item in `heap`. */
void put_item_tag(struct hprof_writer *writer, enum item_tag tag);

uint8_t hprof_type_code(char type);

/* Writes to the stream, from any thread. */
MUST_USE struct error *writer_output(struct hprof_writer *writer, const void *bytes, size_t size);

/* Builds the graph if it has to, after which writer_is_live may be called from any thread. */
MUST_USE struct error *writer_need_liveness(struct hprof_writer *writer);
bool writer_is_live(const struct hprof_writer *writer, uint64_t address);

/* Threads, their stacks, the roots, and what the VM holds outside fields. */
MUST_USE struct error *writer_gather_roots(struct hprof_writer *writer);

MUST_USE struct error *writer_write_objects(struct hprof_writer *writer);

#endif
