#include "core/coresight/image_symbols.h"

#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>

static void add_symbol(Elf *elf, const GElf_Shdr *table, const GElf_Sym *symbol, bool has_thumb,
                       struct image_symbols *symbols) {
    const char *name = elf_strptr(elf, table->sh_link, symbol->st_name);
    const bool is_function = GELF_ST_TYPE(symbol->st_info) == STT_FUNC;
    GElf_Shdr section;
    const bool in_code = gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &section) != NULL &&
                         (section.sh_flags & SHF_EXECINSTR) != 0;
    /* Names such as $a and $t only mark where an instruction set starts. */
    if (name == NULL || name[0] == '\0' || name[0] == '$' || symbol->st_shndx == SHN_UNDEF ||
        !(is_function || (in_code && GELF_ST_TYPE(symbol->st_info) == STT_NOTYPE))) {
        return;
    }
    /* A Thumb function's address has its lowest bit set. */
    const uint64_t address = symbol->st_value & ~(uint64_t)has_thumb;
    const uint64_t end = symbol->st_size > 0 ? address + symbol->st_size
                         : in_code           ? section.sh_addr + section.sh_size
                                             : address + 1;
    VECTOR_PUSH(
        &symbols->list,
        (struct image_symbol){address, end, arena_string(&symbols->arena, name), is_function});
}

static int compare_symbols(const void *left, const void *right) {
    const struct image_symbol *first = left;
    const struct image_symbol *second = right;
    return first->address != second->address ? compare_unsigned(first->address, second->address)
                                             : first->is_function - second->is_function;
}

static struct error *read_tables(Elf *elf, const char *path, struct image_symbols *symbols) {
    GElf_Ehdr header;
    if (elf == NULL || gelf_getehdr(elf, &header) == NULL) {
        return error_create(ERROR_FORMAT, "%s is not an ELF file", path);
    }
    symbols->is_arm = header.e_machine == EM_ARM || header.e_machine == EM_AARCH64;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) != NULL;) {
        GElf_Shdr table;
        if (gelf_getshdr(section, &table) == NULL ||
            (table.sh_type != SHT_SYMTAB && table.sh_type != SHT_DYNSYM)) {
            continue;
        }
        Elf_Data *data = elf_getdata(section, NULL);
        GElf_Sym symbol;
        for (int index = 0; gelf_getsym(data, index, &symbol) != NULL; index++) {
            add_symbol(elf, &table, &symbol, header.e_machine == EM_ARM, symbols);
        }
    }
    VECTOR_SORT(&symbols->list, compare_symbols);
    return symbols->list.count > 0
               ? NULL
               : error_create(ERROR_NOT_FOUND, "%s has no function symbols: is it stripped?", path);
}

struct error *image_symbols_read(const char *path, struct image_symbols *symbols) {
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) {
        return error_from_errno("cannot open %s", path);
    }
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, ELF_C_READ, NULL);
    struct error *error = read_tables(elf, path, symbols);
    elf_end(elf);
    close(descriptor);
    return error;
}

void image_symbols_free(struct image_symbols *symbols) {
    VECTOR_FREE(&symbols->list);
    arena_free(&symbols->arena);
}

const char *image_symbol_at(const struct image_symbols *symbols, uint64_t address,
                            struct text *text) {
    size_t low = 0;
    size_t high = symbols->list.count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (symbols->list.items[middle].address <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    const struct image_symbol *symbol = low > 0 ? &symbols->list.items[low - 1] : NULL;
    if (symbol == NULL || address >= symbol->end) {
        return NULL;
    }
    text_clear(text);
    text_append(text, symbol->name);
    if (address > symbol->address) {
        text_format(text, "+" ADDRESS_FORMAT, address - symbol->address);
    }
    return text_string(text);
}
