#include "cli/render/trace.h"

enum {
    CYCLES_WIDTH = 9,
    DEEPEST_INDENT = 40,
};

struct trace_state {
    bool started;
    int64_t id;
    char function[128]; /* the one that the last instruction was in */
};

static void page_cycles(struct page *page, const struct record *record) {
    const struct value *cycles = record_value(record, "cycles");
    const struct value *depth = record_value(record, "depth");
    if (cycles->kind == VALUE_NUMBER) {
        page_print(page, "%*" PRId64 "  ", CYCLES_WIDTH, cycles->number);
    } else {
        page_print(page, "%*s  ", CYCLES_WIDTH, "");
    }
    if (depth->kind == VALUE_NUMBER) {
        page_print(page, "%*s", 2 * (int)smaller((uint64_t)depth->number, DEEPEST_INDENT), "");
    }
}

static void page_instruction(struct page *page, const struct record *record,
                             struct trace_state *state) {
    const struct value *symbol = record_value(record, "symbol");
    const char *name = symbol->kind == VALUE_TEXT ? symbol->text : "";
    const size_t length = smaller(strcspn(name, "+"), sizeof(state->function) - 1);
    if (length > 0 &&
        (strncmp(state->function, name, length) != 0 || state->function[length] != '\0')) {
        page_style(page, STYLE_HEADING);
        page_print(page, "%*s  %s:", CYCLES_WIDTH, "", name);
        page_end_line(page);
    }
    memcpy(state->function, name, length);
    state->function[length] = '\0';
    const bool executed = record_value(record, "executed")->boolean;
    page_cycles(page, record);
    page_style(page, executed ? STYLE_PLAIN : STYLE_FAINT);
    page_print(page, ADDRESS_FORMAT "  %s%s", record_value(record, "address")->address,
               record_value(record, "text")->text, executed ? "" : "  (condition failed)");
}

static void page_event(struct page *page, const struct record *record) {
    const struct value *address = record_value(record, "address");
    const char *kind = record_value(record, "kind")->text;
    const bool is_exception = strcmp(kind, "exception") == 0;
    page_cycles(page, record);
    page_style(page, is_exception || strcmp(kind, "overflow") == 0 || strcmp(kind, "damage") == 0
                         ? STYLE_ALARM
                         : STYLE_FAINT);
    page_print(page, "-- %s", record_value(record, "description")->text);
    if (address->kind == VALUE_ADDRESS) {
        page_print(page, is_exception ? ", before " ADDRESS_FORMAT : ", at " ADDRESS_FORMAT,
                   address->address);
    }
}

static void page_call(struct page *page, const struct record *record) {
    const struct value *symbol = record_value(record, "symbol");
    const struct value *target = record_value(record, "target");
    const struct value *instructions = record_value(record, "instructions");
    page_cycles(page, record);
    if (symbol->kind == VALUE_TEXT) {
        page_print(page, "%s  ", symbol->text);
    }
    if (target->kind == VALUE_ADDRESS) {
        page_pointer(page, "!disasm", target->address);
    } else {
        page_print(page, "(target not traced)");
    }
    page_style(page, STYLE_FAINT);
    page_print(page, "  from " ADDRESS_FORMAT ", ", record_value(record, "address")->address);
    if (instructions->kind == VALUE_NUMBER) {
        page_value(page, instructions);
        page_print(page, " instruction%s", instructions->number == 1 ? "" : "s");
    } else {
        page_print(page, "no return seen");
    }
}

static void page_record(struct page *page, const struct record *record, void *context) {
    struct trace_state *state = context;
    const char *type = record->schema->type;
    const bool is_packet = strcmp(type, "packet") == 0;
    const int64_t id = record_value(record, "id")->number;
    if (!state->started || id != state->id) {
        if (state->started) {
            page_end_line(page);
        }
        *state = (struct trace_state){.started = true, .id = id};
        page_style(page, STYLE_HEADING);
        page_print(page, "%*s  trace 0x%" PRIx64, CYCLES_WIDTH, is_packet ? "offset" : "cycles",
                   id);
        page_end_line(page);
    }
    if (is_packet) {
        page_print(page, "%*" PRId64 "  %s", CYCLES_WIDTH, record_value(record, "offset")->number,
                   record_value(record, "bytes")->text);
        page_pad(page, 42);
        page_value(page, record_value(record, "text"));
    } else if (strcmp(type, "instruction") == 0) {
        page_instruction(page, record, state);
    } else if (strcmp(type, "call") == 0) {
        page_call(page, record);
    } else {
        page_event(page, record);
    }
    page_end_line(page);
}

const struct text_layout trace_layout = {sizeof(struct trace_state), page_record, NULL};
