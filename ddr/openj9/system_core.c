#include "core/base/bytes.h"
#include "ddr/openj9/openj9.h"

/* The VM keeps its eye-catcher low in memory, so that a reader finds it early in the core. These
 * bounds keep the search from delaying every other core. */
enum {
    SEARCHED_IN_A_SEGMENT = 16 << 20,
    SEARCHED_IN_ALL = 256 << 20,
};

bool is_openj9_process(const struct process *process) {
    static const char eye_catcher[] = "J9VMRAS\0\x55\xaa\x55\xaa\x55\xaa\x55\xaa";
    for (size_t index = 0; index < process->mappings.count; index++) {
        const char *path = process->mappings.items[index].path;
        if (path != NULL && strstr(path, "/libj9vm") != NULL) {
            return true;
        }
    }
    uint64_t budget = SEARCHED_IN_ALL;
    for (size_t index = 0; index < process->memory.segments.count && budget > 0; index++) {
        const struct segment *segment = &process->memory.segments.items[index];
        if (segment->state != SEGMENT_PRESENT || (segment->permissions & SEGMENT_WRITABLE) == 0) {
            continue;
        }
        const uint64_t size =
            smaller(segment->end - segment->start, smaller(budget, SEARCHED_IN_A_SEGMENT));
        if (memmem(segment->bytes, size, eye_catcher, sizeof(eye_catcher) - 1) != NULL) {
            return true;
        }
        budget -= size;
    }
    return false;
}
