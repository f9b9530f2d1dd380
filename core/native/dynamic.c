/* A module's dynamic section and symbols, read from the process's own memory. */
#include "core/base/limits.h"
#include "core/native/image.h"

struct dynamic_section {
    uint64_t symbols;
    uint64_t names;
    uint64_t names_size;
    uint64_t hash;
    uint64_t gnu_hash;
    uint64_t soname;
};

/* glibc's loader makes these addresses absolute; musl's, and the vDSO, leave them as they were. */
static uint64_t absolute(const struct image *image, uint64_t address) {
    return address < image->module.start ? address + image->bias : address;
}

static struct dynamic_section read_section(const struct image *image, struct reader *reader) {
    struct dynamic_section section = {0};
    for (uint64_t index = 0; index < LIMIT_DYNAMIC_ENTRIES; index++) {
        const uint64_t entry = image->dynamic + index * sizeof(Elf64_Dyn);
        const uint64_t tag = reader_word(reader, entry);
        const uint64_t value = reader_word(reader, entry + sizeof(tag));
        if (tag == DT_NULL) {
            break;
        }
        section.symbols = tag == DT_SYMTAB ? absolute(image, value) : section.symbols;
        section.names = tag == DT_STRTAB ? absolute(image, value) : section.names;
        section.hash = tag == DT_HASH ? absolute(image, value) : section.hash;
        section.gnu_hash = tag == DT_GNU_HASH ? absolute(image, value) : section.gnu_hash;
        section.names_size = tag == DT_STRSZ ? value : section.names_size;
        section.soname = tag == DT_SONAME ? value : section.soname;
    }
    return section;
}

/* Only the hash table tells how many symbols there are. In GNU's, they end with the chain of the
 * highest bucket, whose last entry has its low bit set. */
static uint64_t count_symbols(const struct dynamic_section *section, struct reader *reader) {
    const size_t width = sizeof(uint32_t);
    if (section->gnu_hash == 0) {
        return reader_unsigned(reader, section->hash + width, width);
    }
    const uint64_t bucket_count = reader_unsigned(reader, section->gnu_hash, width);
    const uint64_t first_hashed = reader_unsigned(reader, section->gnu_hash + width, width);
    const uint64_t filter_words = reader_unsigned(reader, section->gnu_hash + 2 * width, width);
    const uint64_t buckets = section->gnu_hash + 4 * width + filter_words * sizeof(uint64_t);
    const uint64_t chains = buckets + bucket_count * width;
    uint64_t last = 0;
    for (uint64_t index = 0; index < smaller(bucket_count, LIMIT_SYMBOLS); index++) {
        last = larger(last, reader_unsigned(reader, buckets + index * width, width));
    }
    if (last < first_hashed) {
        return first_hashed;
    }
    while (reader->error == NULL && last < LIMIT_SYMBOLS &&
           (reader_unsigned(reader, chains + (last - first_hashed) * width, width) & 1) == 0) {
        last++;
    }
    return last + 1;
}

struct error *image_dynamic_symbols(const struct image *image, struct dynamic_symbols *table) {
    struct reader reader = {.memory = &image->process->memory};
    *table = (struct dynamic_symbols){0};
    if (image->dynamic == 0) {
        reader_view(&reader, image->module.start, sizeof(Elf64_Ehdr));
        reader_fail(&reader, error_create(ERROR_NOT_FOUND, "it has no dynamic section"));
    }
    const struct dynamic_section section = read_section(image, &reader);
    const uint64_t size =
        smaller(count_symbols(&section, &reader), LIMIT_SYMBOLS) * sizeof(Elf64_Sym);
    const uint8_t *symbols = reader_view(&reader, section.symbols, size);
    const uint8_t *names = reader_view(&reader, section.names, section.names_size);
    if (reader.error != NULL) {
        return error_context(reader.error, "the symbols of %s", image->module.name);
    }
    table->symbols = (struct cursor){.bytes = symbols, .size = size};
    table->names = (const char *)names;
    /* With a NUL at the table's end, every offset within it is a whole string. */
    const bool ends = section.names_size > 0 && names[section.names_size - 1] == '\0';
    table->names_size = ends ? section.names_size : 0;
    table->soname = section.soname != 0 ? dynamic_symbol_name(table, section.soname) : NULL;
    return NULL;
}

const char *dynamic_symbol_name(const struct dynamic_symbols *table, uint64_t offset) {
    return offset < table->names_size ? table->names + offset : NULL;
}

struct error *module_exported_symbol(struct process *process, const struct module *module,
                                     const char *name, uint64_t *address) {
    (void)process;
    const struct image *image = image_of(module);
    struct dynamic_symbols table;
    TRY(image_dynamic_symbols(image, &table));
    Elf64_Sym symbol;
    while (elf_take(&table.symbols, ELF_T_SYM, &symbol, sizeof(symbol))) {
        const char *candidate = dynamic_symbol_name(&table, symbol.st_name);
        if (symbol.st_shndx != SHN_UNDEF && candidate != NULL && strcmp(candidate, name) == 0) {
            *address = image->bias + symbol.st_value;
            return NULL;
        }
    }
    return error_create(ERROR_NOT_FOUND, "%s does not export %s", module->name, name);
}
