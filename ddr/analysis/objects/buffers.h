/* Byte buffers and FFM's memory segments, and the native memory behind them. */
#ifndef DDR_ANALYSIS_OBJECTS_BUFFERS_H
#define DDR_ANALYSIS_OBJECTS_BUFFERS_H

#include "ddr/target.h"

enum buffer_kind {
    BUFFER_HEAP,      /* its bytes are in a Java array */
    BUFFER_ALLOCATED, /* by allocateDirect: the memory is freed when the buffer is collected */
    BUFFER_MAPPED,    /* from a file, and unmapped likewise */
    BUFFER_VIEW,      /* a slice or duplicate of a buffer or segment, which owns the memory */
    BUFFER_FOREIGN,   /* it has no cleaner: JNI code or a library such as Netty frees it */
    BUFFER_FREED,     /* its cleaner has run, or its arena was closed */
    BUFFER_SEGMENT,   /* a MemorySegment, which lasts as long as its arena */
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

#define DIRECT_BUFFER_CLASS "java.nio.DirectByteBuffer"
#define NATIVE_SEGMENT_CLASS "jdk.internal.foreign.NativeMemorySegmentImpl"

/* The native memory of a direct buffer or a segment. */
struct native_span {
    enum buffer_kind kind;
    uint64_t address;
    uint64_t bytes;
    bool is_file;     /* it is or was mapped from one */
    bool has_cleaner; /* a collection that finds it unreachable frees the memory */
    uint64_t session; /* of a segment whose arena can end: that arena's scope object; or 0 */
};

/* `object` is of one of those two classes, or of a subclass. */
MUST_USE struct error *native_span_open(struct vm *vm, const struct java_object *object,
                                        struct native_span *span);

/* Copies bytes from its position on. Only a core has those of a direct buffer. */
MUST_USE struct error *buffer_read(struct target *target, const struct byte_buffer *buffer,
                                   uint32_t count, uint8_t *bytes);

#endif
