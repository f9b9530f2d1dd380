/* Unaligned loads from bytes that are known to be there, and a cursor for when that is not known.
 * Dump bytes are never cast to host structures. */
#ifndef CORE_BASE_BYTES_H
#define CORE_BASE_BYTES_H

#include <endian.h>
#include <string.h>

#include "core/base/common.h"

static inline uint16_t load_u16(const uint8_t *bytes) {
    uint16_t value;
    memcpy(&value, bytes, sizeof(value));
    return le16toh(value);
}

static inline uint32_t load_u32(const uint8_t *bytes) {
    uint32_t value;
    memcpy(&value, bytes, sizeof(value));
    return le32toh(value);
}

static inline uint64_t load_u64(const uint8_t *bytes) {
    uint64_t value;
    memcpy(&value, bytes, sizeof(value));
    return le64toh(value);
}

/* `width` is 1, 2, 4 or 8. */
static inline uint64_t load_little(const uint8_t *bytes, size_t width) {
    switch (width) {
    case 8:
        return load_u64(bytes);
    case 4:
        return load_u32(bytes);
    case 2:
        return load_u16(bytes);
    default:
        return bytes[0];
    }
}

static inline uint64_t load_big(const uint8_t *bytes, size_t width) {
    return __builtin_bswap64(load_little(bytes, width)) >> (64 - 8 * width);
}

/* The low `width` bytes of `value`. */
static inline void store_big(uint8_t *bytes, uint64_t value, size_t width) {
    const uint64_t stored = htobe64(value << (64 - 8 * width));
    memcpy(bytes, &stored, width);
}

/* Copies `count` numbers of `width` bytes from big-endian to the host's order, or back again.
 * `to` may be `from`. */
static inline void copy_big_endian(void *to, const void *from, size_t count, size_t width) {
    if (width == 1) {
        memmove(to, from, count);
        return;
    }
    for (size_t offset = 0; offset < count * width; offset += width) {
        const uint64_t value = load_big((const uint8_t *)from + offset, width);
        if (width == 2) {
            memcpy((uint8_t *)to + offset, &(uint16_t){(uint16_t)value}, 2);
        } else if (width == 4) {
            memcpy((uint8_t *)to + offset, &(uint32_t){(uint32_t)value}, 4);
        } else {
            memcpy((uint8_t *)to + offset, &value, 8);
        }
    }
}

/* Reads through a buffer. A read past the end sets `overrun`, which stays set, and gives 0: check
 * it once after a group of reads, before anything read is believed. */
struct cursor {
    const uint8_t *bytes;
    size_t size;
    size_t position;
    bool overrun;
};

static inline size_t cursor_remaining(const struct cursor *cursor) {
    return cursor->overrun ? 0 : cursor->size - cursor->position;
}

/* Steps over `count` bytes and returns the first, or null if they are not all there. */
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t count) {
    if (cursor->overrun || count > cursor->size - cursor->position) {
        cursor->overrun = true;
        return NULL;
    }
    cursor->position += count;
    return cursor->bytes + cursor->position - count;
}

static inline uint64_t cursor_little(struct cursor *cursor, size_t width) {
    const uint8_t *bytes = cursor_take(cursor, width);
    return bytes != NULL ? load_little(bytes, width) : 0;
}

static inline uint64_t cursor_big(struct cursor *cursor, size_t width) {
    const uint8_t *bytes = cursor_take(cursor, width);
    return bytes != NULL ? load_big(bytes, width) : 0;
}

#endif
