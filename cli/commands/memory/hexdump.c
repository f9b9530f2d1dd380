/* !hexdump. */
#include <stdio.h>

#include "cli/commands/crash/cpu_state.h"
#include "cli/render/page.h"

enum {
    ROW_BYTES = 16,
    GROUP_BYTES = 4,
    DEFAULT_BYTES = 256,
    ROWS_SHOWN = 256,
};

static const struct column row_columns[] = {
    {"address", "of the first byte", NULL, 0},
    {"hex", "up to 16 bytes in the order of their addresses, two digits each", NULL, 0},
    {"text", "the same as ASCII, with a dot for any other byte", NULL, 0},
};

static void page_row(struct page *page, const struct record *record, void *state) {
    (void)state;
    const struct value *hex = record_value(record, "hex");
    page_style(page, STYLE_FAINT);
    page_value(page, record_value(record, "address"));
    page_print(page, ": ");
    page_style(page, STYLE_PLAIN);
    for (size_t start = 0; start < 2 * ROW_BYTES; start += 2 * GROUP_BYTES) {
        page_print(page, " %-*.*s", 2 * GROUP_BYTES, 2 * GROUP_BYTES,
                   hex->text + smaller(start, hex->length));
    }
    page_print(page, "  |%s|", record_value(record, "text")->text);
    page_end_line(page);
}

static const struct text_layout row_layout = {0, page_row, NULL};
static const struct schema row_schema = SCHEMA("bytes", row_columns, &row_layout);

static struct error *emit_row(struct call *call, uint64_t address, const uint8_t *bytes,
                              size_t size) {
    char hex[2 * ROW_BYTES + 1] = "";
    char text[ROW_BYTES + 1] = "";
    for (size_t index = 0; index < size; index++) {
        snprintf(hex + 2 * index, sizeof(hex) - 2 * index, "%02x", bytes[index]);
        text[index] = (char)(bytes[index] >= ' ' && bytes[index] <= '~' ? bytes[index] : '.');
    }
    const struct value values[] = {address_value(address), text_value(hex), text_value(text)};
    return call_emit(call, &row_schema, values);
}

static struct error *run_hexdump(struct call *call) {
    const struct memory *memory = NULL;
    uint64_t address = 0;
    uint64_t left = DEFAULT_BYTES;
    TRY(target_memory(call->target, &memory));
    TRY(call_parse_place(call, call->argument_count > 0 ? call->arguments[0] : "sp", &address));
    if (call->argument_count > 1) {
        TRY(call_parse_count(call->arguments[1], &left));
    }
    for (bool first = true; left > 0; first = false) {
        const uint64_t size = memory_extent(memory, address, smaller(left, ROW_BYTES));
        if (size == 0) {
            struct error *error = memory_explain(memory, address, 1);
            /* The end of a mapping is no loss to one who asked for no particular length. */
            if (!first && call->argument_count < 2 && error->kind == ERROR_UNMAPPED) {
                error_free(error);
                return NULL;
            }
            return first ? error : notes_absorb(call->notes, error, "the bytes stop early");
        }
        TRY(emit_row(call, address, memory_view(memory, address, size), size));
        address += size;
        left -= size;
    }
    return NULL;
}

COMMAND(
    hexdump, .name = "hexdump", .aliases = "hexdump", .group = GROUP_MEMORY,
    .arguments = "[ADDRESS [BYTES]]", .most_arguments = 2,
    .summary = "Show memory as bytes and as text",
    .details =
        "ADDRESS may also be a register at the fault, such as sp or rdi, a symbol, or the path of "
        "an object. The defaults are sp and 256 bytes. It stops at memory that the "
        "dump lacks, and says why.",
    .example = "!hexdump sp 64", .needs = NEEDS_NOTHING, .yields = YIELDS(&row_schema),
    .records_shown = ROWS_SHOWN, .run = run_hexdump);
