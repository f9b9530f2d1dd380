#include "core/dump/memory.h"

#include "core/base/bytes.h"
#include "core/base/limits.h"

void memory_add(struct memory *memory, struct segment segment) {
    if (segment.start < segment.end) {
        VECTOR_PUSH(&memory->segments, segment);
    }
}

static int compare_starts(const void *left, const void *right) {
    return compare_unsigned(((const struct segment *)left)->start,
                            ((const struct segment *)right)->start);
}

static struct segment slice(const struct segment *segment, uint64_t start, uint64_t end) {
    struct segment part = *segment;
    part.start = start;
    part.end = end;
    part.bytes = segment->bytes != NULL ? segment->bytes + (start - segment->start) : NULL;
    return part;
}

void memory_seal(struct memory *memory) {
    VECTOR_SORT(&memory->segments, compare_starts);
    size_t kept = 0;
    uint64_t covered = 0;
    for (size_t index = 0; index < memory->segments.count; index++) {
        struct segment segment = memory->segments.items[index];
        if (segment.end <= covered) {
            continue;
        }
        if (segment.start < covered) {
            segment = slice(&segment, covered, segment.end);
        }
        covered = segment.end;
        memory->segments.items[kept++] = segment;
    }
    memory->segments.count = kept;
}

/* Bytes that the dump has give way to equal ones of the file, so that a table which begins in a
 * library's first page, the only one dumped, can still be viewed in one piece. */
static struct segment patched(struct segment part, const struct segment *patch) {
    const struct segment offer = slice(patch, part.start, part.end);
    bool accepted = part.state == SEGMENT_NOT_DUMPED && part.permissions != 0;
    if (offer.bytes != NULL) {
        accepted =
            part.bytes == NULL || memcmp(part.bytes, offer.bytes, part.end - part.start) == 0;
        part.permissions |= offer.permissions;
    }
    if (accepted && (part.permissions & SEGMENT_WRITABLE) == 0) {
        part.state = offer.state;
        part.bytes = offer.bytes;
        part.path = offer.path;
    }
    return part;
}

void memory_patch(struct memory *memory, const struct memory *patches) {
    struct memory result = {0};
    size_t next = 0;
    for (size_t index = 0; index < memory->segments.count; index++) {
        const struct segment *segment = &memory->segments.items[index];
        uint64_t position = segment->start;
        while (next < patches->segments.count && position < segment->end) {
            const struct segment *patch = &patches->segments.items[next];
            const uint64_t start = smaller(larger(position, patch->start), segment->end);
            const uint64_t end = smaller(patch->end, segment->end);
            if (start < end) {
                memory_add(&result, slice(segment, position, start));
                memory_add(&result, patched(slice(segment, start, end), patch));
                position = end;
            }
            if (patch->end > segment->end) {
                break;
            }
            next++;
        }
        memory_add(&result, slice(segment, position, segment->end));
    }
    memory_free(memory);
    *memory = result;
}

void memory_free(struct memory *memory) {
    VECTOR_FREE(&memory->segments);
}

size_t memory_first_after(const struct memory *memory, uint64_t address) {
    size_t low = 0;
    size_t high = memory->segments.count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (address < memory->segments.items[middle].start) {
            high = middle;
        } else if (address >= memory->segments.items[middle].end) {
            low = middle + 1;
        } else {
            return middle;
        }
    }
    return low;
}

const struct segment *memory_segment(const struct memory *memory, uint64_t address) {
    /* Most reads are near the one before. It is only a guess, so any memory may have left it. */
    static _Thread_local size_t latest;
    const struct segment *segments = memory->segments.items;
    if (latest >= memory->segments.count || address < segments[latest].start ||
        address >= segments[latest].end) {
        latest = memory_first_after(memory, address);
    }
    return latest < memory->segments.count && segments[latest].start <= address ? &segments[latest]
                                                                                : NULL;
}

/* Neighbours in the process are usually neighbours in the file too, and then count as one piece. */
static uint64_t extent_from(const struct memory *memory, const struct segment *segment,
                            uint64_t address, uint64_t size) {
    if (segment == NULL || segment->state != SEGMENT_PRESENT) {
        return 0;
    }
    const struct segment *last = &memory->segments.items[memory->segments.count - 1];
    while (segment->end - address < size && segment != last && segment[1].start == segment->end &&
           segment[1].state == SEGMENT_PRESENT &&
           segment[1].bytes == segment->bytes + (segment->end - segment->start)) {
        segment++;
    }
    return smaller(size, segment->end - address);
}

uint64_t memory_extent(const struct memory *memory, uint64_t address, uint64_t size) {
    return extent_from(memory, memory_segment(memory, address), address, size);
}

const uint8_t *memory_view(const struct memory *memory, uint64_t address, uint64_t size) {
    static const uint8_t nothing[1];
    if (size == 0) {
        return nothing;
    }
    const struct segment *segment = memory_segment(memory, address);
    if (extent_from(memory, segment, address, size) < size) {
        return NULL;
    }
    return segment->bytes + (address - segment->start);
}

struct error *memory_explain(const struct memory *memory, uint64_t address, uint64_t size) {
    address += memory_extent(memory, address, size);
    const struct segment *segment = memory_segment(memory, address);
    if (segment == NULL) {
        return error_at(ERROR_UNMAPPED, address, ADDRESS_FORMAT " was not mapped", address);
    }
    switch (segment->state) {
    case SEGMENT_CUT_OFF:
        return error_at(ERROR_CUT_OFF, address,
                        ADDRESS_FORMAT " is in the part of the dump that was cut off", address);
    case SEGMENT_FILE_MISSING:
        return error_at(ERROR_FILE_MISSING, address,
                        ADDRESS_FORMAT " is not in the dump but in %s, which is not here or is "
                                       "another build: name it with --sysroot or --jdk",
                        address, segment->path != NULL ? segment->path : "a file");
    case SEGMENT_NOT_DUMPED:
        return error_at(ERROR_NOT_DUMPED, address, ADDRESS_FORMAT " was left out of the dump",
                        address);
    default:
        return error_at(ERROR_DAMAGED, address,
                        "a structure runs past the end of its mapping at " ADDRESS_FORMAT, address);
    }
}

struct error *memory_read(const struct memory *memory, uint64_t address, void *buffer,
                          size_t size) {
    uint8_t *output = buffer;
    while (size > 0) {
        const uint64_t extent = memory_extent(memory, address, size);
        const uint8_t *bytes = extent > 0 ? memory_view(memory, address, extent) : NULL;
        if (bytes == NULL) {
            return memory_explain(memory, address, size);
        }
        memcpy(output, bytes, extent);
        output += extent;
        address += extent;
        size -= extent;
    }
    return NULL;
}

bool memory_peek(const struct memory *memory, uint64_t address, size_t width, uint64_t *value) {
    const uint8_t *bytes = memory_view(memory, address, width);
    *value = bytes != NULL ? load_little(bytes, width) : 0;
    return bytes != NULL;
}

struct error *memory_read_unsigned(const struct memory *memory, uint64_t address, size_t width,
                                   uint64_t *value) {
    return memory_peek(memory, address, width, value) ? NULL
                                                      : memory_explain(memory, address, width);
}

struct error *memory_string(const struct memory *memory, uint64_t address, const char **string) {
    const uint64_t extent = memory_extent(memory, address, LIMIT_C_STRING_BYTES);
    const uint8_t *bytes = memory_view(memory, address, extent);
    *string = "";
    if (bytes != NULL && memchr(bytes, '\0', extent) != NULL) {
        *string = (const char *)bytes;
        return NULL;
    }
    if (extent < LIMIT_C_STRING_BYTES) {
        return memory_explain(memory, address, extent + 1);
    }
    return error_at(ERROR_DAMAGED, address, "the string at " ADDRESS_FORMAT " has no end", address);
}

uint64_t reader_unsigned(struct reader *reader, uint64_t address, size_t width) {
    const uint8_t *bytes = reader_view(reader, address, width);
    return bytes != NULL ? load_little(bytes, width) : 0;
}

const char *reader_string(struct reader *reader, uint64_t address) {
    const char *string = "";
    if (reader->error == NULL) {
        reader->error = memory_string(reader->memory, address, &string);
    }
    return string;
}

const uint8_t *reader_view(struct reader *reader, uint64_t address, uint64_t size) {
    if (reader->error != NULL) {
        return NULL;
    }
    const uint8_t *bytes = memory_view(reader->memory, address, size);
    if (bytes == NULL) {
        reader->error = memory_explain(reader->memory, address, size);
    }
    return bytes;
}

void reader_fail(struct reader *reader, struct error *error) {
    if (reader->error == NULL) {
        reader->error = error;
    } else {
        error_free(error);
    }
}
