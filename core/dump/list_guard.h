/* Walking a linked list of the dead process, which damage may have bent into a circle:
 *
 *     struct list_guard guard = {0};
 *     for (uint64_t node = head; list_continues(&guard, reader, node); node = next_of(node))
 */
#ifndef CORE_DUMP_LIST_GUARD_H
#define CORE_DUMP_LIST_GUARD_H

#include "core/base/limits.h"
#include "core/dump/memory.h"

struct list_guard {
    uint64_t steps;
    uint64_t remembered;
};

/* False at a null link, and once the reader has failed. A circle fails the reader within three
 * turns of it (Brent's method), and so does a list beyond LIMIT_LIST_LINKS. */
static inline bool list_continues(struct list_guard *guard, struct reader *reader, uint64_t node) {
    if (node == 0 || reader->error != NULL) {
        return false;
    }
    if (node == guard->remembered || guard->steps == LIMIT_LIST_LINKS) {
        reader_fail(reader, error_at(ERROR_DAMAGED, node,
                                     "the list through " ADDRESS_FORMAT " has no end", node));
        return false;
    }
    guard->steps++;
    if ((guard->steps & (guard->steps - 1)) == 0) {
        guard->remembered = node;
    }
    return true;
}

#endif
