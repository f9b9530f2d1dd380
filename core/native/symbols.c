/* From an address to its symbol and source line. Only a symbol whose extent covers the address
 * counts: the nearest one before it would be an invented name. */
#include <elfutils/libdw.h>
#include <libiberty/demangle.h>

#include "core/native/image.h"
#include "core/native/symbol_lookup.h"

/* A verdict needs a dozen of libjvm's 60,000 names, and scanning for those is quicker than sorting.
 */
#define SCANS_BEFORE_SORTING 48

struct symbol {
    uint64_t address; /* in the file */
    const char *name;
    const char *shown; /* demangled on first use */
    uint32_t size;
    bool is_local;
    bool is_variable;
};

/* Thousands of threads rest at the same few addresses. */
#define RECENT_ANSWERS 1021

struct answer {
    uint64_t address;
    struct symbol *symbol; /* null in an empty slot */
};

struct symbol_table {
    VECTOR(struct symbol) symbols;
    uint32_t scans;
    struct answer recent[RECENT_ANSWERS];
};

static void add_symbol(struct symbol_table *table, const Elf64_Sym *symbol, const char *name) {
    const uint32_t type = ELF64_ST_TYPE(symbol->st_info);
    if (name == NULL || symbol->st_name == 0 || symbol->st_shndx == SHN_UNDEF ||
        symbol->st_shndx == SHN_ABS ||
        (type != STT_FUNC && type != STT_OBJECT && type != STT_GNU_IFUNC)) {
        return;
    }
    VECTOR_PUSH(&table->symbols,
                (struct symbol){.address = symbol->st_value,
                                .name = name,
                                .size = (uint32_t)smaller(symbol->st_size, UINT32_MAX),
                                .is_local = ELF64_ST_BIND(symbol->st_info) == STB_LOCAL,
                                .is_variable = type == STT_OBJECT});
}

static void add_file_symbols(struct symbol_table *table, Elf *elf) {
    Elf_Scn *section = NULL;
    while (elf != NULL && (section = elf_nextscn(elf, section)) != NULL) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) == NULL || header.sh_type != SHT_SYMTAB) {
            continue;
        }
        Elf_Data *data = elf_getdata(section, NULL);
        GElf_Sym symbol;
        for (int index = 0; gelf_getsym(data, index, &symbol) != NULL; index++) {
            add_symbol(table, &symbol, elf_strptr(elf, header.sh_link, symbol.st_name));
        }
    }
}

/* Lowest for a library's public name for a function, and higher for its internal aliases. */
static uint64_t obscurity(const struct symbol *symbol) {
    const uint64_t rank = (symbol->size == 0 ? 8U : 0) + (symbol->is_local ? 4U : 0) +
                          smaller(strspn(symbol->name, "_"), 2);
    return rank << 32 | strlen(symbol->name);
}

/* Of the names for one address, the one to show comes last. */
static int compare_symbols(const void *left, const void *right) {
    const struct symbol *first = left;
    const struct symbol *second = right;
    if (first->address != second->address) {
        return compare_unsigned(first->address, second->address);
    }
    const int order = compare_unsigned(obscurity(second), obscurity(first));
    return order != 0 ? order : strcmp(second->name, first->name);
}

static struct error *build_symbols(void *owner, void *product, struct notes *notes) {
    (void)notes;
    struct image *image = owner;
    struct symbol_table *table = product;
    add_file_symbols(table, image_file(image)->elf);
    if (table->symbols.count == 0) {
        add_file_symbols(table, image_debug_file(image));
    }
    struct dynamic_symbols exported;
    if (table->symbols.count == 0 && succeeded(image_dynamic_symbols(image, &exported))) {
        Elf64_Sym symbol;
        while (elf_take(&exported.symbols, ELF_T_SYM, &symbol, sizeof(symbol))) {
            add_symbol(table, &symbol, dynamic_symbol_name(&exported, symbol.st_name));
        }
    }
    return NULL;
}

static void release_symbols(void *product) {
    VECTOR_FREE(&((struct symbol_table *)product)->symbols);
}

static struct symbol_table *symbols_of(struct image *image) {
    static const struct lazy_recipe recipe = {sizeof(struct symbol_table), build_symbols,
                                              release_symbols};
    return lazy_infallible(&image->lazies, &recipe, image);
}

bool module_private_variable(const struct module *module, const char *name,
                             struct address_range *extent) {
    struct image *image = image_of(module);
    const struct symbol_table *table = symbols_of(image);
    for (size_t index = 0; index < table->symbols.count; index++) {
        const struct symbol *symbol = &table->symbols.items[index];
        if (symbol->is_variable && strcmp(symbol->name, name) == 0) {
            extent->start = image->bias + symbol->address;
            extent->end = extent->start + symbol->size;
            return true;
        }
    }
    return false;
}

bool module_private_symbol(const struct module *module, const char *name, uint64_t *address) {
    struct address_range extent;
    if (!module_private_variable(module, name, &extent)) {
        return false;
    }
    *address = extent.start;
    return true;
}

static struct symbol *scan_for_last_before(const struct symbol_table *table, uint64_t address) {
    struct symbol *best = NULL;
    for (size_t index = 0; index < table->symbols.count; index++) {
        struct symbol *symbol = &table->symbols.items[index];
        if (symbol->address <= address && (best == NULL || (symbol->address >= best->address &&
                                                            compare_symbols(symbol, best) > 0))) {
            best = symbol;
        }
    }
    return best;
}

static struct symbol *search_for_last_before(const struct symbol_table *table, uint64_t address) {
    size_t low = 0;
    size_t high = table->symbols.count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (table->symbols.items[middle].address <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low > 0 ? &table->symbols.items[low - 1] : NULL;
}

static struct symbol *last_before(struct symbol_table *table, uint64_t address) {
    if (table->scans < SCANS_BEFORE_SORTING && ++table->scans == SCANS_BEFORE_SORTING) {
        VECTOR_SORT(&table->symbols, compare_symbols);
        memset(table->recent, 0, sizeof(table->recent));
    }
    return table->scans < SCANS_BEFORE_SORTING ? scan_for_last_before(table, address)
                                               : search_for_last_before(table, address);
}

static struct symbol *find_symbol(struct symbol_table *table, uint64_t address) {
    struct answer *answer = &table->recent[address % RECENT_ANSWERS];
    if (answer->symbol == NULL || answer->address != address) {
        *answer = (struct answer){address, last_before(table, address)};
    }
    struct symbol *symbol = answer->symbol;
    return symbol != NULL && address - symbol->address < larger(symbol->size, 1) ? symbol : NULL;
}

/* Without its version, and without C++ parameter types, which would fill the line. */
const char *demangled_name(struct arena *arena, const char *symbol) {
    char *demangled = cplus_demangle(symbol, DMGL_AUTO);
    const char *name = demangled != NULL ? arena_string(arena, demangled) : symbol;
    free(demangled);
    return name;
}

static const char *shown_name(struct process *process, struct symbol *symbol) {
    if (symbol->shown == NULL) {
        symbol->shown = demangled_name(
            &process->arena, arena_copy(&process->arena, symbol->name, strcspn(symbol->name, "@")));
    }
    return symbol->shown;
}

void module_find_symbols(const struct module *module, const char *name,
                         struct address_list *found) {
    struct image *image = image_of(module);
    struct symbol_table *table = symbols_of(image);
    /* A mangled name holds its last part as it is, so few need to be demangled. */
    const char *last_part = strrchr(name, ':') != NULL ? strrchr(name, ':') + 1 : name;
    for (size_t index = 0; index < table->symbols.count; index++) {
        struct symbol *symbol = &table->symbols.items[index];
        if (strstr(symbol->name, last_part) != NULL &&
            (strcmp(symbol->name, name) == 0 ||
             strcmp(shown_name(image->process, symbol), name) == 0)) {
            VECTOR_PUSH(found, image->bias + symbol->address);
        }
    }
}

bool native_symbol(struct process *process, uint64_t address, struct native_location *location) {
    *location = (struct native_location){.module = module_at(process, address)};
    if (location->module == NULL) {
        return false;
    }
    struct image *image = image_of(location->module);
    struct symbol *symbol = find_symbol(symbols_of(image), address - image->bias);
    location->symbol = symbol != NULL ? shown_name(process, symbol) : NULL;
    location->offset =
        address - (symbol != NULL ? image->bias + symbol->address : location->module->start);
    return true;
}

/* clang writes no table of address ranges unless told to, and then each unit has to be asked. */
static bool find_unit(Dwarf *dwarf, uint64_t address, Dwarf_Die *unit) {
    Dwarf_Aranges *ranges = NULL;
    size_t range_count = 0;
    if (dwarf_getaranges(dwarf, &ranges, &range_count) == 0 && range_count > 0) {
        return dwarf_addrdie(dwarf, address, unit) != NULL;
    }
    Dwarf_CU *next = NULL;
    while (dwarf_get_units(dwarf, next, &next, NULL, NULL, unit, NULL) == 0) {
        if (dwarf_haspc(unit, address) > 0) {
            return true;
        }
    }
    return false;
}

bool native_locate(struct process *process, uint64_t address, struct native_location *location) {
    if (!native_symbol(process, address, location)) {
        return false;
    }
    struct image *image = image_of(location->module);
    Dwarf *dwarf = image_line_dwarf(image);
    Dwarf_Die unit;
    if (dwarf == NULL || !find_unit(dwarf, address - image->bias, &unit)) {
        return true;
    }
    Dwarf_Line *line = dwarf_getsrc_die(&unit, address - image->bias);
    int number = 0;
    if (dwarf_lineno(line, &number) == 0 && number > 0) {
        location->file = dwarf_linesrc(line, NULL, NULL);
        location->line = (uint32_t)number;
    }
    return true;
}
