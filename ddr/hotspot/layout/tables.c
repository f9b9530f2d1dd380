/* Reading the tables that libjvm exports. Each is an array that ends with a null name; further
 * exported variables give its stride and where each column lies in a row. */
#include <stdio.h>

#include "core/base/limits.h"
#include "core/native/modules.h"
#include "ddr/hotspot/layout/layout.h"

enum {
    MOST_COLUMNS = 6
};

struct table {
    const char *stem;                  /* "Struct" for gHotSpotVMStructs */
    const char *columns[MOST_COLUMNS]; /* the first is the name that ends the table */
    /* `cells` holds the address of each column in one row. */
    void (*add_row)(struct layout *layout, struct reader *reader, const uint64_t *cells);
};

static const char *read_optional_name(struct reader *reader, uint64_t cell) {
    const uint64_t address = reader_word(reader, cell);
    return address != 0 ? reader_string(reader, address) : NULL;
}

static const char *read_name(struct reader *reader, uint64_t cell) {
    return reader_string(reader, reader_word(reader, cell));
}

static bool read_boolean(struct reader *reader, uint64_t cell) {
    return reader_unsigned(reader, cell, sizeof(int32_t)) != 0;
}

static void add_field(struct layout *layout, struct reader *reader, const uint64_t *cells) {
    const bool is_static = read_boolean(reader, cells[3]);
    VECTOR_PUSH(&layout->fields, (struct layout_field){
                                     .owner = read_name(reader, cells[0]),
                                     .name = read_name(reader, cells[1]),
                                     .type = read_optional_name(reader, cells[2]),
                                     .is_static = is_static,
                                     .offset = reader_word(reader, cells[is_static ? 5 : 4]),
                                 });
}

static void add_type(struct layout *layout, struct reader *reader, const uint64_t *cells) {
    VECTOR_PUSH(&layout->types, (struct layout_type){
                                    .name = read_name(reader, cells[0]),
                                    .super_name = read_optional_name(reader, cells[1]),
                                    .is_oop = read_boolean(reader, cells[2]),
                                    .is_integer = read_boolean(reader, cells[3]),
                                    .is_unsigned = read_boolean(reader, cells[4]),
                                    .size = reader_word(reader, cells[5]),
                                });
}

static void add_constant(struct layout *layout, struct reader *reader, const uint64_t *cells,
                         size_t width) {
    VECTOR_PUSH(&layout->constants,
                (struct layout_constant){
                    .name = read_name(reader, cells[0]),
                    .value = sign_extend(reader_unsigned(reader, cells[1], width), width),
                });
}

static void add_int_constant(struct layout *layout, struct reader *reader, const uint64_t *cells) {
    add_constant(layout, reader, cells, sizeof(int32_t));
}

static void add_long_constant(struct layout *layout, struct reader *reader, const uint64_t *cells) {
    add_constant(layout, reader, cells, sizeof(int64_t));
}

static const struct table tables[] = {
    {"Struct", {"TypeName", "FieldName", "TypeString", "IsStatic", "Offset", "Address"}, add_field},
    {"Type",
     {"TypeName", "SuperclassName", "IsOopType", "IsIntegerType", "IsUnsigned", "Size"},
     add_type},
    {"IntConstant", {"Name", "Value"}, add_int_constant},
    {"LongConstant", {"Name", "Value"}, add_long_constant},
};

struct library {
    struct process *process;
    const struct module *module;
    struct reader reader;
};

static uint64_t read_export(struct library *library, const struct table *table, const char *middle,
                            const char *ending) {
    char name[96];
    uint64_t address = 0;
    (void)snprintf(name, sizeof(name), "gHotSpotVM%s%s%s%s", table->stem,
                   middle[0] != '\0' ? "Entry" : "", middle, ending);
    if (library->reader.error == NULL) {
        library->reader.error =
            module_exported_symbol(library->process, library->module, name, &address);
    }
    return reader_word(&library->reader, address);
}

static void read_table(struct library *library, const struct table *table, struct layout *layout) {
    struct reader *reader = &library->reader;
    const uint64_t start = read_export(library, table, "", "s");
    const uint64_t stride = read_export(library, table, "Array", "Stride");
    uint64_t cells[MOST_COLUMNS] = {0};
    for (size_t column = 0; column < MOST_COLUMNS && table->columns[column] != NULL; column++) {
        cells[column] = start + read_export(library, table, table->columns[column], "Offset");
    }
    for (uint32_t row = 0; reader_word(reader, cells[0]) != 0; row++) {
        if (row == LIMIT_LAYOUT_ENTRIES) {
            reader_fail(reader,
                        error_at(ERROR_DAMAGED, start, "gHotSpotVM%ss has no end", table->stem));
        }
        table->add_row(layout, reader, cells);
        for (size_t column = 0; column < MOST_COLUMNS; column++) {
            cells[column] += stride;
        }
    }
}

struct error *layout_read(struct process *process, const struct module *module,
                          struct layout *layout) {
    struct library library = {process, module, {.memory = &process->memory}};
    for (size_t index = 0; index < COUNT_OF(tables); index++) {
        read_table(&library, &tables[index], layout);
    }
    layout_seal(layout);
    return error_context(library.reader.error, "the VM's structure tables cannot be read");
}
