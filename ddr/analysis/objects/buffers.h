/* Byte buffers, and the native memory behind the direct ones. */
#ifndef DDR_ANALYSIS_OBJECTS_BUFFERS_H
#define DDR_ANALYSIS_OBJECTS_BUFFERS_H

#include "ddr/target.h"

enum buffer_kind {
    BUFFER_HEAP,      /* its bytes are in a Java array */
    BUFFER_ALLOCATED, /* by allocateDirect: the memory is freed when the buffer is collected */
    BUFFER_MAPPED,    /* from a file, and unmapped likewise */
    BUFFER_VIEW,      /* a slice or duplicate of a buffer or segment, which owns the memory */
    BUFFER_FOREIGN,   /* wrapped around memory that native code owns */
    BUFFER_FREED,     /* its cleaner has run */
};

struct byte_buffer {
    enum buffer_kind kind;
    uint32_t position;
    uint32_t limit;
    uint32_t capacity;
    struct java_object array; /* of a heap buffer, whose bytes begin at `array_offset` */
    uint32_t array_offset;
    uint64_t native_address; /* of any other */
};

/* "allocated", "mapped" and so on. */
const char *buffer_kind_name(enum buffer_kind kind);

/* `object` is a java.nio.ByteBuffer. */
MUST_USE struct error *buffer_open(struct vm *vm, const struct java_object *object,
                                   struct byte_buffer *buffer);

/* Copies bytes from its position on. Only a core has those of a direct buffer. */
MUST_USE struct error *buffer_read(struct target *target, const struct byte_buffer *buffer,
                                   uint32_t count, uint8_t *bytes);

#endif
