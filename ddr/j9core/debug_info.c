/* Line numbers and the names of locals. Each entry holds differences from the one before, packed as
 * runtime/util/optinfo.c and runtime/bcutil/ClassFileOracle.cpp define. */
#include "ddr/j9core/methods.h"

enum {
    MOST_ENTRIES = 1 << 20,
    SMALLEST_VARIABLE_BYTES = 9,
};

/* The low `count` bits, as a two's complement number that wraps when it is added. */
static uint32_t signed_bits(uint64_t bits, uint32_t count) {
    const uint32_t sign = UINT32_C(1) << (count - 1);
    return (((uint32_t)bits & (2 * sign - 1)) ^ sign) - sign;
}

static void take_line(struct cursor *table, struct j9_line *line) {
    const uint32_t first = (uint32_t)cursor_little(table, 1);
    if (first < 0x80) {
        line->start += first >> 2;
        line->line += first & 3;
    } else if (first < 0xc0) {
        const uint32_t bits = first << 8 | (uint32_t)cursor_little(table, 1);
        line->start += bits >> 9 & 0x1f;
        line->line += signed_bits(bits, 9);
    } else if (first < 0xe0) {
        const uint32_t bits = first << 16 | (uint32_t)cursor_little(table, 2);
        line->start += bits >> 14 & 0x7f;
        line->line += signed_bits(bits, 14);
    } else {
        table->overrun |= first >= 0xf0;
        line->start += (uint32_t)cursor_little(table, 2);
        line->line += (uint32_t)cursor_little(table, 2);
    }
    line->line &= UINT16_MAX;
}

static void take_scope(struct cursor *table, struct method_variable *variable) {
    const uint32_t first = (uint32_t)cursor_little(table, 1);
    if (first < 0x80) {
        variable->slot += first >> 6;
        variable->length += signed_bits(first, 6);
    } else if (first < 0xc0) {
        variable->slot += first >> 5 & 1;
        variable->start += signed_bits(first, 5);
        variable->length += signed_bits(cursor_little(table, 1), 8);
    } else if (first < 0xe0) {
        const uint32_t bits = first << 16 | (uint32_t)cursor_little(table, 2);
        variable->slot += first >> 4 & 1;
        variable->start += signed_bits(bits >> 11, 9);
        variable->length += signed_bits(bits, 11);
    } else if (first < 0xf0) {
        variable->slot += first >> 2 & 3;
        variable->length += signed_bits(first << 16 | cursor_little(table, 2), 18);
        variable->start += signed_bits(cursor_little(table, 2), 16);
    } else {
        table->overrun |= first != 0xf0;
        variable->slot += (uint32_t)cursor_little(table, 4);
        variable->start += (uint32_t)cursor_little(table, 4);
        variable->length += (uint32_t)cursor_little(table, 4);
    }
}

static struct cursor open_table(struct reader *reader, uint64_t address) {
    const uint64_t size = memory_extent(reader->memory, address, LIMIT_FRAME_BYTES);
    const uint8_t *bytes = reader_view(reader, address, larger(size, 1));
    return (struct cursor){.bytes = bytes, .size = size, .overrun = bytes == NULL};
}

static void close_table(struct reader *reader, const struct cursor *table, uint64_t address) {
    if (table->overrun) {
        reader_fail(reader,
                    error_at(ERROR_DAMAGED, address,
                             "the debug information at " ADDRESS_FORMAT " is damaged", address));
    }
}

static void read_lines(struct reader *reader, uint64_t address, uint64_t count, struct arena *arena,
                       struct j9_method *method) {
    struct cursor table = open_table(reader, address);
    table.overrun |= count > smaller(MOST_ENTRIES, table.size);
    count = table.overrun ? 0 : count;
    struct j9_line *lines = arena_allocate(arena, count, sizeof(*lines));
    struct j9_line line = {0};
    for (uint64_t index = 0; index < count; index++) {
        take_line(&table, &line);
        lines[index] = line;
    }
    close_table(reader, &table, address);
    method->lines = lines;
    method->line_count = (uint32_t)count;
}

static const char *take_name(struct reader *reader, struct cursor *table, uint64_t address,
                             struct arena *arena) {
    const uint64_t slot = address + table->position;
    return cursor_take(table, 4) != NULL ? j9_read_utf8(reader, j9_read_srp(reader, slot), arena)
                                         : "";
}

static void read_variables(const struct j9 *j9, struct reader *reader, uint64_t address,
                           uint64_t count, struct arena *arena, struct j9_method *method) {
    const uint32_t has_generic =
        (uint32_t)j9_constant(j9, reader, "J9_ROMCLASS_OPTINFO_VARIABLE_TABLE_HAS_GENERIC");
    struct cursor table = open_table(reader, address);
    table.overrun |= count > smaller(UINT16_MAX, table.size / SMALLEST_VARIABLE_BYTES);
    count = table.overrun ? 0 : count;
    struct method_variable *variables = arena_allocate(arena, count, sizeof(*variables));
    struct method_variable variable = {0};
    for (uint64_t index = 0; index < count; index++) {
        take_scope(&table, &variable);
        variable.name = take_name(reader, &table, address, arena);
        variable.signature = take_name(reader, &table, address, arena);
        cursor_take(&table, (variable.length & has_generic) != 0 ? 4 : 0);
        variable.length &= ~has_generic;
        variables[index] = variable;
    }
    close_table(reader, &table, address);
    method->variables = variables;
    method->variable_count = (uint32_t)count;
}

void j9_read_debug_info(const struct j9 *j9, struct reader *reader, uint64_t address,
                        struct arena *arena, struct j9_method *method) {
    /* An even word holds both the count of lines and their size. After an odd one, which holds only
     * the count, the size comes before the table. */
    const uint64_t packed = j9_read(j9, reader, address, "J9MethodDebugInfo.lineNumberCount");
    const uint64_t after = address + j9_size(j9, reader, "J9MethodDebugInfo");
    const bool is_long = packed % 2 != 0;
    const uint64_t lines = after + (is_long ? 4 : 0);
    const uint64_t line_bytes = is_long ? reader_unsigned(reader, after, 4) : packed >> 16;
    if (packed != 0) {
        read_lines(reader, lines, is_long ? packed >> 1 : (packed >> 1) & 0x7fff, arena, method);
    }
    const uint64_t count = j9_read(j9, reader, address, "J9MethodDebugInfo.varInfoCount");
    if (count != 0) {
        const uint64_t link = address + j9_offset(j9, reader, "J9MethodDebugInfo.srpToVarInfo");
        const bool follows = reader_unsigned(reader, link, 4) % 2 != 0;
        read_variables(j9, reader, follows ? lines + line_bytes : j9_read_srp(reader, link), count,
                       arena, method);
    }
}

int32_t j9_method_line_at(const struct j9_method *method, int32_t bytecode_index) {
    int32_t line = -1;
    for (uint32_t index = 0;
         index < method->line_count && (int64_t)method->lines[index].start <= bytecode_index;
         index++) {
        line = (int32_t)method->lines[index].line;
    }
    return line;
}

const struct method_variable *j9_method_variable_at(const struct j9_method *method, uint32_t slot,
                                                    int32_t bytecode_index) {
    for (uint32_t index = 0; index < method->variable_count; index++) {
        const struct method_variable *variable = &method->variables[index];
        if (variable->slot == slot &&
            (uint32_t)bytecode_index - variable->start < variable->length) {
            return variable;
        }
    }
    return NULL;
}
