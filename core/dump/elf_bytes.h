/* ELF structures taken from bytes that need not be a whole file: a cut-off core, or a library as
 * it lay in memory. libelf translates them; it would refuse to open either. */
#ifndef CORE_DUMP_ELF_BYTES_H
#define CORE_DUMP_ELF_BYTES_H

#include <gelf.h>

#include "core/base/bytes.h"

/* Takes one 64-bit little-endian structure of this type. False if it is not all there. */
bool elf_take(struct cursor *cursor, Elf_Type type, void *structure, size_t size);

struct elf_note {
    uint32_t type;
    const uint8_t *owner;
    uint32_t owner_size;
    struct cursor content;
};

/* False after the last whole note. */
bool elf_take_note(struct cursor *cursor, struct elf_note *note);

bool elf_note_is_from(const struct elf_note *note, const char *owner);

#endif
