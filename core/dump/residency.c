#include "core/dump/residency.h"

#include <string.h>

enum {
    PAGE_BYTES = 4096,
    LONG_RUN_PAGES = 9, /* zstd, which looks at 32 KiB at a time, leaves runs of up to eight */
};

static bool is_blank(const uint8_t *bytes, uint64_t size) {
    static const uint8_t zeros[PAGE_BYTES];
    return memcmp(bytes, zeros, smaller(size, PAGE_BYTES)) == 0;
}

/* False if the segment is absent, or comes from a library's file. */
static bool find_in_file(const struct process *process, const struct segment *segment,
                         struct address_range *offsets) {
    offsets->start = (uintptr_t)segment->bytes - (uintptr_t)process->file->bytes;
    offsets->end = offsets->start + (segment->end - segment->start);
    return segment->bytes != NULL && offsets->start < process->file->size;
}

static size_t first_extent_after(const struct residency *residency, uint64_t offset) {
    size_t low = 0;
    size_t high = residency->extents.count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (residency->extents.items[middle].end <= offset) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static bool stores_run_of_zeros(const struct residency *residency) {
    const uint8_t *bytes = residency->process->file->bytes;
    for (size_t index = 0; index < residency->extents.count; index++) {
        const struct address_range extent = residency->extents.items[index];
        uint32_t run = 0;
        for (uint64_t page = extent.start; page < extent.end; page += PAGE_BYTES) {
            run = is_blank(bytes + page, extent.end - page) ? run + 1 : 0;
            if (run == LONG_RUN_PAGES) {
                return true;
            }
        }
    }
    return false;
}

/* Tools that make a file sparse find its holes by looking for zeros, a block at a time. So either
 * their holes are coarser than the process's pages, or they store no long run of zeros. The
 * kernel's are as fine, and it stores such runs: every JVM has cleared some table and not yet
 * filled it. */
static bool has_kernel_holes(const struct residency *residency) {
    const struct process *process = residency->process;
    uint64_t boundaries = 0;
    uint64_t hole_ends = 0;
    for (size_t index = 0; index < process->memory.segments.count; index++) {
        const struct segment *segment = &process->memory.segments.items[index];
        struct address_range offsets;
        if (find_in_file(process, segment, &offsets)) {
            boundaries |= segment->start | offsets.start;
        }
    }
    for (size_t index = 0; index < residency->extents.count; index++) {
        hole_ends |= residency->extents.items[index].start;
    }
    const uint64_t page_bytes = boundaries & -boundaries;
    return page_bytes >= PAGE_BYTES && (hole_ends & -hole_ends) == page_bytes &&
           stores_run_of_zeros(residency);
}

static struct error *find_extents(void *owner, void *product, struct notes *notes) {
    (void)notes;
    const struct process *process = owner;
    struct residency *residency = product;
    struct address_range extent = {0};
    residency->process = process;
    while (dump_file_next_data(process->file, extent.end, &extent.start, &extent.end)) {
        VECTOR_PUSH(&residency->extents, extent);
    }
    residency->is_exact = has_kernel_holes(residency);
    return NULL;
}

static void release_extents(void *product) {
    VECTOR_FREE(&((struct residency *)product)->extents);
}

const struct residency *process_residency(struct process *process) {
    static const struct lazy_recipe recipe = {sizeof(struct residency), find_extents,
                                              release_extents};
    return lazy_infallible(&process->lazies, &recipe, process);
}

/* `start` and `end` count from the start of the segment, as its pages do. */
static uint64_t count_written(const struct segment *segment, uint64_t start, uint64_t end) {
    uint64_t written = 0;
    for (uint64_t page = start - start % PAGE_BYTES; page < end; page += PAGE_BYTES) {
        if (!is_blank(segment->bytes + page, segment->end - segment->start - page)) {
            written += smaller(end, page + PAGE_BYTES) - larger(start, page);
        }
    }
    return written;
}

static uint64_t touched_in_segment(const struct residency *residency, const struct segment *segment,
                                   struct address_range range) {
    struct address_range offsets;
    if (!find_in_file(residency->process, segment, &offsets)) {
        return 0;
    }
    const uint64_t low = offsets.start + (larger(range.start, segment->start) - segment->start);
    const uint64_t high = offsets.start + (smaller(range.end, segment->end) - segment->start);
    uint64_t touched = 0;
    for (size_t next = first_extent_after(residency, low);
         next < residency->extents.count && residency->extents.items[next].start < high; next++) {
        const uint64_t start = larger(low, residency->extents.items[next].start);
        const uint64_t end = smaller(high, residency->extents.items[next].end);
        touched += residency->is_exact && segment->path == NULL
                       ? end - start
                       : count_written(segment, start - offsets.start, end - offsets.start);
    }
    return touched;
}

uint64_t residency_touched(const struct residency *residency, struct address_range range) {
    const struct memory *memory = &residency->process->memory;
    uint64_t touched = 0;
    for (size_t index = memory_first_after(memory, range.start);
         range.start < range.end && index < memory->segments.count &&
         memory->segments.items[index].start < range.end;
         index++) {
        touched += touched_in_segment(residency, &memory->segments.items[index], range);
    }
    return touched;
}
