#include "core/dump/elf_bytes.h"

#define NOTE_ALIGNMENT 4

bool elf_take(struct cursor *cursor, Elf_Type type, void *structure, size_t size) {
    const uint8_t *bytes = cursor_take(cursor, size);
    if (bytes == NULL) {
        return false;
    }
    memcpy(structure, bytes, size);
    Elf_Data data = {.d_buf = structure, .d_type = type, .d_size = size, .d_version = EV_CURRENT};
    return elf64_xlatetom(&data, &data, ELFDATA2LSB) != NULL;
}

bool elf_take_note(struct cursor *cursor, struct elf_note *note) {
    note->owner_size = (uint32_t)cursor_little(cursor, sizeof(uint32_t));
    const uint64_t size = cursor_little(cursor, sizeof(uint32_t));
    note->type = (uint32_t)cursor_little(cursor, sizeof(uint32_t));
    note->owner = cursor_take(cursor, align_up(note->owner_size, NOTE_ALIGNMENT));
    const uint8_t *content = cursor_take(cursor, align_up(size, NOTE_ALIGNMENT));
    note->content = (struct cursor){.bytes = content, .size = size};
    return !cursor->overrun;
}

bool elf_note_is_from(const struct elf_note *note, const char *owner) {
    return note->owner_size == strlen(owner) + 1 &&
           memcmp(note->owner, owner, note->owner_size) == 0;
}
