#ifndef CORE_BASE_ADDRESS_RANGE_H
#define CORE_BASE_ADDRESS_RANGE_H

#include "core/base/common.h"

/* From `start` to before `end`. */
struct address_range {
    uint64_t start;
    uint64_t end;
};

static inline bool range_holds(struct address_range range, uint64_t address) {
    return range.start <= address && address < range.end;
}

#endif
