/* The dead process's address space. Immutable once sealed, so threads share it unlocked.
 *
 * Missing memory never reads as zero, because zero looks like null: a failed read says whether the
 * address was unmapped, left out of the dump, cut off, or in a file that we lack. */
#ifndef CORE_DUMP_MEMORY_H
#define CORE_DUMP_MEMORY_H

#include "core/base/arena.h"
#include "core/base/error.h"
#include "core/base/vector.h"

enum segment_state {
    SEGMENT_PRESENT,
    SEGMENT_NOT_DUMPED,
    SEGMENT_CUT_OFF,
    SEGMENT_FILE_MISSING,
};

enum {
    SEGMENT_EXECUTABLE = 1,
    SEGMENT_WRITABLE = 2,
    SEGMENT_READABLE = 4,
};

struct segment {
    uint64_t start;
    uint64_t end;
    const uint8_t *bytes; /* only if present */
    const char *path;     /* of the file mapped here, or null */
    enum segment_state state;
    uint8_t permissions;
};

struct memory {
    VECTOR(struct segment) segments; /* once sealed: ascending, disjoint, none empty */
};

void memory_add(struct memory *memory, struct segment segment);

/* Sorts the segments, trimming any that overlaps a lower one. */
void memory_seal(struct memory *memory);

/* Completes a sealed memory from `patches`, which are sealed too and stand for read-only parts of
 * files. A present patch supplies what the dump lacks; one whose file is missing says so of what
 * was left out. Writable segments are never patched: the file cannot know what they held. */
void memory_patch(struct memory *memory, const struct memory *patches);

void memory_free(struct memory *memory);

/* The index of the first segment that ends after `address`, or their count. */
size_t memory_first_after(const struct memory *memory, uint64_t address);

/* Null if the address was not mapped. */
const struct segment *memory_segment(const struct memory *memory, uint64_t address);

/* For hot loops and probes: all `size` bytes in one piece, or null. memory_explain says why. */
const uint8_t *memory_view(const struct memory *memory, uint64_t address, uint64_t size);

/* How many of the `size` bytes at `address` lie in one piece from there on. */
uint64_t memory_extent(const struct memory *memory, uint64_t address, uint64_t size);

/* The error for the first byte of the range that memory_view cannot give. */
MUST_USE struct error *memory_explain(const struct memory *memory, uint64_t address, uint64_t size)
    __attribute__((returns_nonnull));

MUST_USE struct error *memory_read(const struct memory *memory, uint64_t address, void *buffer,
                                   size_t size);

/* A little-endian number of 1, 2, 4 or 8 bytes. */
MUST_USE struct error *memory_read_unsigned(const struct memory *memory, uint64_t address,
                                            size_t width, uint64_t *value);

/* For probes, which expect to fail: no error is made. */
bool memory_peek(const struct memory *memory, uint64_t address, size_t width, uint64_t *value);

/* The NUL-terminated string at `address`, in place. Its bytes are untrusted. */
MUST_USE struct error *memory_string(const struct memory *memory, uint64_t address,
                                     const char **string);

/* For a run of reads that depend on one another. After the first failure every read gives 0 (or
 * "", or null) and `error` keeps the cause: return it before anything read is believed. */
struct reader {
    const struct memory *memory;
    struct error *error;
};

uint64_t reader_unsigned(struct reader *reader, uint64_t address, size_t width);
const char *reader_string(struct reader *reader, uint64_t address);
const uint8_t *reader_view(struct reader *reader, uint64_t address, uint64_t size);

static inline uint64_t reader_word(struct reader *reader, uint64_t address) {
    return reader_unsigned(reader, address, sizeof(uint64_t));
}

/* Records a failure of the caller's own, unless one came earlier. Null is ignored. */
void reader_fail(struct reader *reader, struct error *error);

#endif
