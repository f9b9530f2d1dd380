/* The parts of read_program_headers, for a module whose two headers lie apart in memory. */
#ifndef CORE_NATIVE_ELF_HEADERS_H
#define CORE_NATIVE_ELF_HEADERS_H

#include "core/native/image.h"

/* False unless the cursor is at the start of a 64-bit ELF file. */
bool read_elf_header(struct cursor file, Elf64_Ehdr *header);

/* False, and `headers` empty, unless the cursor has that many and one of them is a PT_LOAD. */
bool read_program_header_table(struct cursor table, size_t count, struct program_headers *headers);

#endif
