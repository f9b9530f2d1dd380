/* The variable-length numbers of HotSpot's field streams, scopes, line tables and oop maps. */
#ifndef DDR_HOTSPOT_METADATA_UNSIGNED5_H
#define DDR_HOTSPOT_METADATA_UNSIGNED5_H

#include "ddr/hotspot/hotspot.h"

/* Up to five bytes, each worth 64 times the one before; a byte below 192 is the last. Newer VMs
 * never write a zero byte, and so store each one higher. */
static inline uint32_t cursor_unsigned5(struct cursor *cursor, const struct hotspot *hotspot) {
    const uint32_t excluded = hotspot->features.unsigned5_skips_zero ? 1 : 0;
    uint32_t sum = 0;
    for (uint32_t position = 0; position < 5; position++) {
        const uint32_t byte = (uint32_t)cursor_little(cursor, 1);
        sum += (byte - excluded) << (6 * position);
        if (byte < 192) {
            break;
        }
    }
    return sum;
}

/* The sign is in the lowest bit. */
static inline int32_t cursor_signed5(struct cursor *cursor, const struct hotspot *hotspot) {
    const uint32_t folded = cursor_unsigned5(cursor, hotspot);
    return (int32_t)((folded >> 1) ^ (0 - (folded & 1)));
}

#endif
