#include "core/dump/data_files.h"

#include <string.h>

bool segment_is_part_of(const struct segment *segment, const char *path, enum segment_state state) {
    return segment->state == state && segment->permissions != 0 && segment->path != NULL &&
           strcmp(segment->path, path) == 0;
}

struct cursor data_file_bytes(const struct process *process, const struct dump_file *file,
                              const struct segment *segment) {
    const struct file_mapping *mapping = process_mapping(process, segment->start);
    const uint64_t offset =
        mapping != NULL ? mapping->file_offset + (segment->start - mapping->start) : file->size;
    return offset < file->size ? (struct cursor){.bytes = file->bytes + offset,
                                                 .size = smaller(segment->end - segment->start,
                                                                 file->size - offset)}
                               : (struct cursor){0};
}

void data_file_supply(struct process *process, const char *path, struct dump_file *file) {
    struct memory patches = {0};
    for (size_t index = 0; index < process->memory.segments.count; index++) {
        struct segment patch = process->memory.segments.items[index];
        if (!segment_is_part_of(&patch, path, SEGMENT_NOT_DUMPED)) {
            continue;
        }
        patch.state = SEGMENT_FILE_MISSING;
        if (file != NULL) {
            const struct cursor stored = data_file_bytes(process, file, &patch);
            patch.state = SEGMENT_PRESENT;
            patch.bytes = stored.bytes;
            patch.end = patch.start + stored.size;
        }
        memory_add(&patches, patch);
    }
    memory_patch(&process->memory, &patches);
    memory_free(&patches);
    if (file != NULL) {
        VECTOR_PUSH(&process->data_files, file);
    } else if (process->missing_data_file == NULL) {
        process->missing_data_file = path;
    }
}
