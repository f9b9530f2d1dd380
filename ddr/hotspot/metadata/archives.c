#include "ddr/hotspot/metadata/archives.h"

#include <string.h>

#include "core/dump/data_files.h"
#include "core/native/image.h"

enum {
    SAMPLED_WORDS = 4096,
    MOST_ARCHIVES = 2, /* a static one, and a dynamic one on top of it */
};

struct archive_search {
    struct process *process;
    const char *path; /* on the machine that crashed */
    struct dump_file *file;
};

/* An archive has no build id. But the VM changes few words of the part with the classes, which is
 * the largest that it writes to, while in another archive next to none would agree. */
static bool agrees_with_dump(const struct archive_search *search) {
    const struct memory *memory = &search->process->memory;
    struct segment largest = {0};
    for (size_t index = 0; index < memory->segments.count; index++) {
        const struct segment *segment = &memory->segments.items[index];
        if (segment_is_part_of(segment, search->path, SEGMENT_PRESENT) &&
            segment->end - segment->start > largest.end - largest.start) {
            largest = *segment;
        }
    }
    const struct cursor stored = data_file_bytes(search->process, search->file, &largest);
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

/* An archive may have any name, so the VM is asked where it mapped them. Where it cannot say (JDK 8
 * and 11, or a cut-off core), the usual name has to serve. */
static bool is_class_archive(const struct hotspot *hotspot, const struct segment *segment) {
    struct reader reader = hotspot_reader(hotspot);
    const uint64_t base =
        reader_named(&reader, &hotspot->layout, 0,
                     "MetaspaceObj::_aot_metaspace_base|MetaspaceObj::_shared_metaspace_base");
    const uint64_t top =
        reader_named(&reader, &hotspot->layout, 0,
                     "MetaspaceObj::_aot_metaspace_top|MetaspaceObj::_shared_metaspace_top");
    const char *ending = strrchr(segment->path, '.');
    return (succeeded(reader.error) && base <= segment->start && segment->start < top) ||
           (ending != NULL && strcmp(ending, ".jsa") == 0);
}

static const char *first_incomplete_archive(const struct hotspot *hotspot) {
    for (size_t index = 0; index < hotspot->memory->segments.count; index++) {
        const struct segment *segment = &hotspot->memory->segments.items[index];
        if (segment_is_part_of(segment, segment->path, SEGMENT_NOT_DUMPED) &&
            (segment->permissions & SEGMENT_WRITABLE) == 0 && is_class_archive(hotspot, segment)) {
            return segment->path;
        }
    }
    return NULL;
}

void hotspot_complete_archives(struct hotspot *hotspot, struct notes *notes) {
    for (size_t index = 0; index < MOST_ARCHIVES; index++) {
        struct archive_search search = {.process = hotspot->process,
                                        .path = first_incomplete_archive(hotspot)};
        if (search.path == NULL) {
            return;
        }
        if (search_for_file(&search.process->search, search.path, try_archive, &search)) {
            notes_warn(notes,
                       "the core lacks part of its class archive, which is read from %s: that "
                       "file agrees with the part that was dumped",
                       search.file->path);
        }
        data_file_supply(search.process, search.path, search.file);
    }
}
