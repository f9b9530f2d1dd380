/* Decoding a portable heap dump. All is big-endian. A record gives its address as a distance from
 * the one before, and its references as distances from itself; null references are left out. */
#ifndef DDR_OPENJ9_PHD_RECORDS_H
#define DDR_OPENJ9_PHD_RECORDS_H

#include "core/base/bytes.h"
#include "core/base/error.h"
#include "core/dump/dump_file.h"

struct phd_header {
    uint32_t version;
    uint32_t word_bytes;
    uint32_t unit; /* of distances */
    bool is_j9;
    bool all_hashed; /* every record has a hash of two bytes */
    const uint8_t *vm_version;
    size_t vm_version_length;
    size_t body; /* the offset of the first record */
};

enum phd_kind {
    PHD_OBJECT,
    PHD_OBJECT_ARRAY,
    PHD_PRIMITIVE_ARRAY,
    PHD_CLASS,
    PHD_END,
    PHD_UNKNOWN,
};

struct phd_record {
    enum phd_kind kind;
    uint64_t address;
    /* An object's class, an object array's element class, or a class's superclass. */
    uint64_t class_address;
    char element_type; /* of a primitive array */
    uint64_t length;   /* of an array, or of a class's name */
    uint64_t bytes;    /* of a class's instances; of an array in version 6; otherwise 0 */
    const uint8_t *name;
    const uint8_t *references;
    uint32_t reference_count;
    uint32_t reference_width;
};

/* What one record leaves for the next. It starts zeroed, but for the first two. */
struct phd_stream {
    const struct phd_header *header;
    struct cursor cursor;
    uint64_t address;
    uint64_t recent_classes[4];
    uint32_t next_recent;
};

MUST_USE struct error *phd_read_header(const struct dump_file *file, struct phd_header *header);

/* Believe the record only if the stream's cursor has not overrun. */
struct phd_record phd_next_record(struct phd_stream *stream);

static inline uint64_t phd_address_at(const struct phd_header *header, uint64_t base,
                                      uint64_t distance, size_t width) {
    const uint64_t address = base + (uint64_t)sign_extend(distance, width) * header->unit;
    return header->word_bytes == 4 ? (uint32_t)address : address;
}

static inline uint64_t phd_reference(const struct phd_header *header,
                                     const struct phd_record *record, size_t index) {
    const size_t width = record->reference_width;
    return phd_address_at(header, record->address,
                          load_big(record->references + index * width, width), width);
}

#endif
