/* Before it changes them, OMR's port/linux/omrosdump_helpers.c copies /proc/self/maps to a buffer,
 * whose header has an eye-catcher and a checksum of 32 bits, and then the size and the room. */
#include "ddr/j9core/permissions.h"

enum {
    SIZE_OFFSET = 8,
    HEADER_BYTES = 24,
    MOST_BYTES = 1 << 24,
};

static char *copy_saved_maps(const struct j9 *j9) {
    struct reader reader = j9_reader(j9);
    const uint64_t port = j9_read(j9, &reader, j9->java_vm, "J9JavaVM.portLibrary");
    const uint64_t globals = j9_read(j9, &reader, port, "OMRPortLibrary.portGlobals");
    const uint64_t buffer = j9_read(j9, &reader, globals, "OMRPortLibraryGlobalData.procSelfMap");
    const uint64_t size = smaller(reader_word(&reader, buffer + SIZE_OFFSET), MOST_BYTES);
    const uint8_t *bytes = reader_view(&reader, buffer + HEADER_BYTES, size);
    if (!succeeded(reader.error) || bytes == NULL || size == 0) {
        return NULL;
    }
    return memcpy(allocate(size + 1, 1), bytes, size);
}

/* A segment into which the change merged a writable neighbour has to stay writable. */
static void protect(struct memory *memory, uint64_t start, uint64_t end) {
    for (size_t index = memory_first_after(memory, start);
         index < memory->segments.count && memory->segments.items[index].end <= end; index++) {
        struct segment *segment = &memory->segments.items[index];
        if (segment->start >= start) {
            segment->permissions &= (uint8_t)~SEGMENT_WRITABLE;
        }
    }
}

void j9_restore_permissions(struct j9 *j9) {
    struct memory *memory = &j9->process->memory;
    char *maps = j9->process->threads.count == 1 ? copy_saved_maps(j9) : NULL;
    if (maps == NULL) {
        return;
    }
    uint64_t floor = 0;
    for (char *line = maps, *end = NULL; (end = strchr(line, '\n')) != NULL; line = end + 1) {
        char *next = NULL;
        const uint64_t start = strtoull(line, &next, 16);
        const uint64_t top = *next == '-' ? strtoull(next + 1, &next, 16) : 0;
        if (start >= floor && top > start && end - next > 2 && next[2] == '-') {
            protect(memory, start, top);
            floor = top;
        }
    }
    free(maps);
    /* The buffer may have been too small, but what can only be written was surely reserved space.
     */
    for (size_t index = 0; index < memory->segments.count; index++) {
        struct segment *segment = &memory->segments.items[index];
        segment->permissions = segment->permissions != SEGMENT_WRITABLE ? segment->permissions : 0;
    }
}
