#include "ddr/openj9/phd_records.h"

#include "ddr/openj9/openj9.h"

static const char magic[] = "\0\x12portable heap dump";

enum {
    FLAG_64_BIT = 1,
    FLAG_ALL_HASHED = 2,
    FLAG_J9 = 4,
};

enum {
    HEADER_START = 1,
    HEADER_TOTALS = 1,
    HEADER_END = 2,
    HEADER_HASH_TOTALS = 3,
    HEADER_VM_VERSION = 4,
    BODY_START = 2,
};

/* A tag with one of its top three bits set is a whole record's flags. */
enum {
    TAG_END = 3,
    TAG_LONG_OBJECT = 4,
    TAG_OLD_OBJECT_ARRAY = 5,
    TAG_CLASS = 6,
    TAG_LONG_PRIMITIVE_ARRAY = 7,
    TAG_OBJECT_ARRAY = 8,
    TAG_PRIMITIVE_ARRAY = 0x20,
    TAG_MEDIUM_OBJECT = 0x40,
    TAG_SHORT_OBJECT = 0x80,
};

bool is_phd_file(const struct dump_file *file) {
    return file->size >= sizeof(magic) - 1 && memcmp(file->bytes, magic, sizeof(magic) - 1) == 0;
}

struct error *phd_read_header(const struct dump_file *file, struct phd_header *header) {
    struct cursor cursor = {file->bytes, file->size, sizeof(magic) - 1, false};
    header->version = (uint32_t)cursor_big(&cursor, 4);
    const uint64_t flags = cursor_big(&cursor, 4);
    if (!cursor.overrun && (header->version < 4 || header->version > 6)) {
        return error_create(ERROR_UNSUPPORTED,
                            "%s has version %u at offset 20, and portable heap dumps are read "
                            "from version 4 to 6",
                            file->path, header->version);
    }
    header->word_bytes = (flags & FLAG_64_BIT) != 0 ? 8 : 4;
    header->is_j9 = (flags & FLAG_J9) != 0;
    header->all_hashed = header->is_j9 && (flags & FLAG_ALL_HASHED) != 0;
    header->unit = header->is_j9 || header->version == 5 ? 4 : 8;
    bool sound = cursor_big(&cursor, 1) == HEADER_START;
    for (uint64_t item; sound && (item = cursor_big(&cursor, 1)) != HEADER_END;) {
        if (item == HEADER_VM_VERSION) {
            header->vm_version_length = cursor_big(&cursor, 2);
            header->vm_version = cursor_take(&cursor, header->vm_version_length);
        } else {
            sound = (item == HEADER_TOTALS || item == HEADER_HASH_TOTALS) &&
                    cursor_take(&cursor, 8) != NULL;
        }
    }
    if (!sound || cursor_big(&cursor, 1) != BODY_START) {
        return error_at(ERROR_FORMAT, cursor.position, "%s is %s in its header, at offset %zu",
                        file->path, cursor.overrun ? "cut off" : "damaged", cursor.position);
    }
    header->body = cursor.position;
    return NULL;
}

static void take_address(struct phd_stream *stream, size_t width, struct phd_record *record) {
    record->address = stream->address =
        phd_address_at(stream->header, stream->address, cursor_big(&stream->cursor, width), width);
}

static void skip_hash(struct phd_stream *stream, bool moved) {
    cursor_take(&stream->cursor, stream->header->all_hashed ? 2 : moved ? 4 : 0);
}

static void take_references(struct phd_stream *stream, uint64_t count, uint32_t width_code,
                            struct phd_record *record) {
    record->reference_count = (uint32_t)count;
    record->reference_width = 1U << (width_code & 3);
    record->references = cursor_take(&stream->cursor, count * record->reference_width);
}

static void take_class(struct phd_stream *stream, struct phd_record *record) {
    record->class_address = cursor_big(&stream->cursor, stream->header->word_bytes);
    if (record->kind == PHD_OBJECT) {
        stream->recent_classes[stream->next_recent++ % 4] = record->class_address;
    }
}

static void take_size(struct phd_stream *stream, struct phd_record *record) {
    record->bytes = stream->header->version >= 6 ? 4 * cursor_big(&stream->cursor, 4) : 0;
}

static void read_small_object(struct phd_stream *stream, uint32_t tag, struct phd_record *record) {
    const bool is_short = (tag & TAG_SHORT_OBJECT) != 0;
    record->kind = PHD_OBJECT;
    take_address(stream, (tag & 4) != 0 ? 2 : 1, record);
    if (is_short) {
        record->class_address = stream->recent_classes[(tag >> 5) & 3];
    } else {
        take_class(stream, record);
    }
    skip_hash(stream, false);
    take_references(stream, (tag >> 3) & (is_short ? 3 : 7), tag, record);
}

static void read_primitive_array(struct phd_stream *stream, uint32_t type, size_t width, bool moved,
                                 struct phd_record *record) {
    record->kind = PHD_PRIMITIVE_ARRAY;
    record->element_type = "ZCFDBSIJ"[type & 7];
    take_address(stream, width, record);
    record->length = cursor_big(&stream->cursor, width);
    skip_hash(stream, moved);
    take_size(stream, record);
}

static void read_long_object(struct phd_stream *stream, uint32_t tag, struct phd_record *record) {
    const uint32_t flags = (uint32_t)cursor_big(&stream->cursor, 1);
    record->kind = tag == TAG_LONG_OBJECT ? PHD_OBJECT : PHD_OBJECT_ARRAY;
    take_address(stream, 1U << (flags >> 6), record);
    take_class(stream, record);
    skip_hash(stream, (flags & 2) != 0);
    take_references(stream, cursor_big(&stream->cursor, 4), flags >> 4, record);
    if (tag == TAG_OBJECT_ARRAY) {
        record->length = cursor_big(&stream->cursor, 4);
        take_size(stream, record);
    } else if (tag == TAG_OLD_OBJECT_ARRAY) {
        record->length = record->reference_count;
    }
}

static void read_class(struct phd_stream *stream, struct phd_record *record) {
    const uint32_t flags = (uint32_t)cursor_big(&stream->cursor, 1);
    record->kind = PHD_CLASS;
    take_address(stream, 1U << (flags >> 6), record);
    record->bytes = cursor_big(&stream->cursor, 4);
    skip_hash(stream, (flags & 8) != 0);
    take_class(stream, record);
    record->length = cursor_big(&stream->cursor, 2);
    record->name = cursor_take(&stream->cursor, record->length);
    take_references(stream, cursor_big(&stream->cursor, 4), flags >> 4, record);
}

struct phd_record phd_next_record(struct phd_stream *stream) {
    struct phd_record record = {.kind = PHD_UNKNOWN};
    const uint32_t tag = (uint32_t)cursor_big(&stream->cursor, 1);
    if (tag >= TAG_MEDIUM_OBJECT) {
        read_small_object(stream, tag, &record);
    } else if (tag >= TAG_PRIMITIVE_ARRAY) {
        read_primitive_array(stream, tag >> 2, 1U << (tag & 3), false, &record);
    } else if (tag == TAG_LONG_OBJECT || tag == TAG_OLD_OBJECT_ARRAY || tag == TAG_OBJECT_ARRAY) {
        read_long_object(stream, tag, &record);
    } else if (tag == TAG_CLASS) {
        read_class(stream, &record);
    } else if (tag == TAG_LONG_PRIMITIVE_ARRAY) {
        const uint32_t flags = (uint32_t)cursor_big(&stream->cursor, 1);
        read_primitive_array(stream, flags >> 5,
                             (flags & 0x10) != 0 ? stream->header->word_bytes : 1, (flags & 2) != 0,
                             &record);
    } else if (tag == TAG_END) {
        record.kind = PHD_END;
    }
    return record;
}
