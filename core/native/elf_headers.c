#include "core/native/elf_headers.h"

#include <string.h>

#include "core/base/limits.h"

bool read_elf_header(struct cursor file, Elf64_Ehdr *header) {
    return elf_take(&file, ELF_T_EHDR, header, sizeof(*header)) &&
           memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
           header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_phnum <= LIMIT_MODULE_SEGMENTS;
}

bool read_program_header_table(struct cursor table, size_t count, struct program_headers *headers) {
    Elf64_Phdr segment;
    while (headers->count < count && elf_take(&table, ELF_T_PHDR, &segment, sizeof(segment))) {
        VECTOR_PUSH(headers, segment);
    }
    if (table.overrun || find_program_header(headers, PT_LOAD) == NULL) {
        VECTOR_FREE(headers);
        return false;
    }
    return true;
}

bool read_program_headers(struct cursor file, struct program_headers *headers) {
    Elf64_Ehdr header;
    if (!read_elf_header(file, &header)) {
        return false;
    }
    cursor_take(&file, header.e_phoff);
    return read_program_header_table(file, header.e_phnum, headers);
}
