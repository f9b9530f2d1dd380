/* A JVM maps classes from an archive file. The kernel dumps the parts that were written to, and may
 * leave out the rest, which has the names of the JDK's classes and all their methods. */
#include "core/native/archives.h"

#include <string.h>

#include "core/base/bytes.h"
#include "core/native/image.h"

enum {
    SAMPLED_WORDS = 4096
};

struct archive_search {
    struct process *process;
    const char *path; /* on the machine that crashed */
    struct dump_file *file;
};

static bool is_class_archive(const char *path) {
    const char *ending = path != NULL ? strrchr(path, '.') : NULL;
    return ending != NULL && strcmp(ending, ".jsa") == 0;
}

static bool is_part_of(const struct segment *segment, const char *path, enum segment_state state) {
    return segment->state == state && segment->permissions != 0 && segment->path != NULL &&
           strcmp(segment->path, path) == 0;
}

/* As much of the segment as the file has, which may be nothing. */
static struct cursor stored_bytes(const struct process *process, const struct dump_file *file,
                                  const struct segment *segment) {
    const struct file_mapping *mapping = process_mapping(process, segment->start);
    const uint64_t offset =
        mapping != NULL ? mapping->file_offset + (segment->start - mapping->start) : file->size;
    return offset < file->size ? (struct cursor){.bytes = file->bytes + offset,
                                                 .size = smaller(segment->end - segment->start,
                                                                 file->size - offset)}
                               : (struct cursor){0};
}

/* An archive has no build id. But the VM changes few words of the part with the classes, which is
 * the largest that it writes to, while in another archive next to none would agree. */
static bool agrees_with_dump(const struct archive_search *search) {
    const struct memory *memory = &search->process->memory;
    struct segment largest = {0};
    for (size_t index = 0; index < memory->segments.count; index++) {
        const struct segment *segment = &memory->segments.items[index];
        if (is_part_of(segment, search->path, SEGMENT_PRESENT) &&
            segment->end - segment->start > largest.end - largest.start) {
            largest = *segment;
        }
    }
    const struct cursor stored = stored_bytes(search->process, search->file, &largest);
    const uint64_t stride = align_up(stored.size / SAMPLED_WORDS + 1, sizeof(uint64_t));
    uint64_t compared = 0;
    uint64_t agreeing = 0;
    for (uint64_t offset = 0; largest.bytes != NULL && offset + sizeof(uint64_t) <= stored.size;
         offset += stride) {
        const uint64_t word = load_u64(stored.bytes + offset);
        compared += word != 0;
        agreeing += word != 0 && word == load_u64(largest.bytes + offset);
    }
    return agreeing > compared / 4 * 3;
}

static bool try_archive(void *context, const char *candidate) {
    struct archive_search *search = context;
    if (succeeded(dump_file_map(candidate, &search->file)) && !agrees_with_dump(search)) {
        dump_file_close(search->file);
        search->file = NULL;
    }
    return search->file != NULL;
}

static void add_patches(const struct archive_search *search, struct memory *patches) {
    const struct memory *memory = &search->process->memory;
    for (size_t index = 0; index < memory->segments.count; index++) {
        struct segment patch = memory->segments.items[index];
        if (!is_part_of(&patch, search->path, SEGMENT_NOT_DUMPED)) {
            continue;
        }
        patch.state = SEGMENT_FILE_MISSING;
        if (search->file != NULL) {
            const struct cursor stored = stored_bytes(search->process, search->file, &patch);
            patch.state = SEGMENT_PRESENT;
            patch.bytes = stored.bytes;
            patch.end = patch.start + stored.size;
        }
        memory_add(patches, patch);
    }
}

static const char *first_archive_in(const struct memory *memory, enum segment_state state) {
    for (size_t index = 0; index < memory->segments.count; index++) {
        const struct segment *segment = &memory->segments.items[index];
        if (is_class_archive(segment->path) && is_part_of(segment, segment->path, state) &&
            (segment->permissions & SEGMENT_WRITABLE) == 0) {
            return segment->path;
        }
    }
    return NULL;
}

void archives_open(struct process *process, struct notes *notes) {
    for (size_t index = 0; index < COUNT_OF(process->archives); index++) {
        struct archive_search search = {
            .process = process, .path = first_archive_in(&process->memory, SEGMENT_NOT_DUMPED)};
        if (search.path == NULL) {
            return;
        }
        if (search_for_file(&process->search, search.path, try_archive, &search)) {
            notes_warn(notes,
                       "the core lacks part of its class archive, which is read from %s: that "
                       "file agrees with the part that was dumped",
                       search.file->path);
        }
        process->archives[index] = search.file;
        struct memory patches = {0};
        add_patches(&search, &patches);
        memory_patch(&process->memory, &patches);
        memory_free(&patches);
    }
}

const char *missing_class_archive(const struct process *process) {
    return first_archive_in(&process->memory, SEGMENT_FILE_MISSING);
}
