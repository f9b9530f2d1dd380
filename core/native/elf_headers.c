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
