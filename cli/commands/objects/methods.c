/* !methodforname, !method and !bytecodes. */
#include "cli/query/command.h"
#include "cli/render/page.h"
#include "ddr/model/code.h"

enum {
    METHODS_SHOWN = 200
};

static struct error *each_method_named(struct call *call, const char *pattern,
                                       method_visitor *visit) {
    return vm_each_method_named(call->vm, pattern, visit, call, call->notes);
}

static const struct column method_columns[] = {
    {"address", "the VM's structure for it", "!method", 0},
    {"method", "its class and name", NULL, 0},
    {"signature", "its parameters and result", NULL, 0},
};

static const struct schema method_schema = SCHEMA("method", method_columns, NULL);

static struct error *emit_method(void *context, const struct java_method *method) {
    const struct value values[] = {address_value(method->address), text_value(method->full_name),
                                   text_value(method->signature)};
    return call_emit(context, &method_schema, values);
}

static struct error *run_method_for_name(struct call *call) {
    return each_method_named(call, call->arguments[0], emit_method);
}

static const struct column details_columns[] = {
    {"method", "its class and name", NULL, 0},
    {"signature", "its parameters and result", NULL, 0},
    {"modifiers", "as source code spells them", NULL, 0},
    {"address", "the VM's structure for it", "!Method", 0},
    {"class", "the VM's structure for its class", "!class", 0},
    {"file", "its source file", NULL, 0},
    {"line", "its first line there", NULL, 0},
    {"bytecodes", "the same address, if it has bytecodes", "!bytecodes", 0},
    {"code_bytes", "the size of its bytecodes", NULL, 0},
    {"locals", "how many slots its locals take", NULL, 0},
    {"operands", "how many slots its operand stack may take", NULL, 0},
    {"compiled", "where its compiled code is entered", "!disasm", 0},
    {"tier", "1 to 3 if that code is C1's, 4 if C2's", NULL, 0},
    {"redefined", "whether an agent has replaced it since", NULL, 0},
};

static void page_details(struct page *page, const struct record *record, void *state) {
    (void)state;
    page_style(page, STYLE_HEADING);
    page_print(page, "%s%s", record->values[0].text, record->values[1].text);
    page_end_line(page);
    for (size_t index = 2; index < COUNT_OF(details_columns); index++) {
        const struct value *value = &record->values[index];
        if (value->kind == VALUE_UNKNOWN || (value->kind == VALUE_BOOLEAN && !value->boolean)) {
            continue;
        }
        page_print(page, "    %s", details_columns[index].name);
        page_pad(page, 16);
        if (value->kind == VALUE_ADDRESS) {
            page_pointer(page, details_columns[index].opener, value->address);
        } else {
            page_value(page, value);
        }
        page_end_line(page);
    }
}

static const struct text_layout details_layout = {0, page_details, NULL};
static const struct schema details_schema = SCHEMA("methodinfo", details_columns, &details_layout);

static void append_modifiers(struct text *text, uint32_t access) {
    static const char *const by_bit[] = {"public",       "private",  "protected", "static", "final",
                                         "synchronized", "bridge",   "varargs",   "native", NULL,
                                         "abstract",     "strictfp", "synthetic"};
    for (size_t bit = 0; bit < COUNT_OF(by_bit); bit++) {
        if ((access >> bit & 1) != 0 && by_bit[bit] != NULL) {
            text_format(text, "%s%s", text->length > 0 ? " " : "", by_bit[bit]);
        }
    }
}

static struct value line_value(int32_t line) {
    return line >= 0 ? number_value(line) : unknown_value();
}

static struct error *emit_details(void *context, const struct java_method *method) {
    struct call *call = context;
    const struct compiled_method compiled = call->vm->operations->code->compiled(call->vm, method);
    struct text modifiers = {0};
    append_modifiers(&modifiers, method->access);
    const struct value values[] = {
        text_value(method->full_name),
        text_value(method->signature),
        text_value(text_string(&modifiers)),
        address_value(method->address),
        address_value(method->holder->address),
        text_value(method->source_file),
        line_value(method->first_line),
        pointer_value(method->code_bytes > 0 ? method->address : 0),
        count_value(method->code_bytes),
        count_value(method->max_locals),
        count_value(method->max_stack),
        pointer_value(compiled.entry),
        compiled.has_tier ? count_value(compiled.tier) : unknown_value(),
        boolean_value(method->is_redefined),
    };
    struct error *error = call_emit(call, &details_schema, values);
    text_free(&modifiers);
    return error;
}

static struct error *run_method(struct call *call) {
    return each_method_named(call, call->arguments[0], emit_details);
}

static const struct column bytecode_columns[] = {
    {"method", "the method's class and name", NULL, 0},
    {"signature", "its parameters and result", NULL, 0},
    {"index", "the bytecode index", NULL, 0},
    {"address", "where the instruction lies", NULL, COLUMN_JSON_ONLY},
    {"line", "its source line", NULL, 0},
    {"opcode", "as the class file had it, before the VM rewrote it", NULL, 0},
    {"operands", "with constants spelled out", NULL, 0},
    {"variable", "the name of the local that it uses", NULL, 0},
    {"catches", "if it begins an exception handler: what that catches, and where", NULL, 0},
};

struct listing_state {
    bool begun;
    int64_t line;
};

static void page_bytecode(struct page *page, const struct record *record, void *state) {
    struct listing_state *listing = state;
    const struct value *line = record_value(record, "line");
    const struct value *variable = record_value(record, "variable");
    const struct value *catches = record_value(record, "catches");
    const int64_t index = record_value(record, "index")->number;
    if (index == 0 || !listing->begun) {
        *listing = (struct listing_state){.begun = true, .line = -1};
        page_style(page, STYLE_HEADING);
        page_print(page, "%s%s", record_value(record, "method")->text,
                   record_value(record, "signature")->text);
        page_end_line(page);
    }
    if (line->kind == VALUE_NUMBER && line->number != listing->line) {
        listing->line = line->number;
        page_style(page, STYLE_FAINT);
        page_print(page, "  line %" PRId64, line->number);
        page_style(page, STYLE_PLAIN);
    }
    page_pad(page, 12);
    page_print(page, "%5" PRId64 "  %s", index, record_value(record, "opcode")->text);
    if (record_value(record, "operands")->length > 0) {
        page_print(page, " %s", record_value(record, "operands")->text);
    }
    page_style(page, STYLE_FAINT);
    if (variable->kind == VALUE_TEXT) {
        page_print(page, "  (%s)", variable->text);
    }
    if (catches->kind == VALUE_TEXT) {
        page_print(page, "  catches %s", catches->text);
    }
    page_end_line(page);
}

static const struct text_layout bytecode_layout = {sizeof(struct listing_state), page_bytecode,
                                                   NULL};
static const struct schema bytecode_schema = SCHEMA("bytecode", bytecode_columns, &bytecode_layout);

struct listing {
    struct call *call;
    const struct java_method *method;
};

static struct error *emit_bytecode(void *context, const struct bytecode *bytecode) {
    const struct listing *listing = context;
    const struct value values[] = {
        text_value(listing->method->full_name),
        text_value(listing->method->signature),
        count_value(bytecode->index),
        address_value(bytecode->address),
        line_value(bytecode->line),
        text_value(bytecode->opcode),
        counted_text_value(text_string(&bytecode->operands), bytecode->operands.length),
        text_value(bytecode->variable),
        text_value(bytecode->catches.bytes),
    };
    return call_emit(listing->call, &bytecode_schema, values);
}

static struct error *emit_bytecodes(void *context, const struct java_method *method) {
    struct call *call = context;
    if (method->code_bytes == 0) {
        notes_warn(call->notes, "%s is %s, and has no bytecodes", method->full_name,
                   (method->access & JAVA_ACCESS_NATIVE) != 0 ? "native" : "abstract");
    }
    return call->vm->operations->code->each_bytecode(call->vm, method, emit_bytecode,
                                                     &(struct listing){call, method}, call->notes);
}

static struct error *run_bytecodes(struct call *call) {
    return each_method_named(call, call->arguments[0], emit_bytecodes);
}

#define METHOD_NAMES                                                                               \
    "A METHOD is Class.name, with dots or slashes and any *, and may end with a signature; a "     \
    "name alone, in any class; or the address of the VM's structure."

COMMAND(methodforname, .name = "methodforname", .group = GROUP_OBJECTS, .arguments = "METHOD",
        .fewest_arguments = 1, .most_arguments = 1, .summary = "Find methods by name",
        .details = METHOD_NAMES, .example = "!methodforname shop.Codec.*", .needs = NEEDS_VM,
        .yields = YIELDS(&method_schema), .records_shown = METHODS_SHOWN,
        .run = run_method_for_name);

COMMAND(method, .name = "method", .aliases = "!j9method", .group = GROUP_OBJECTS,
        .arguments = "METHOD", .fewest_arguments = 1, .most_arguments = 1,
        .summary = "Show a method, and whether it is compiled", .details = METHOD_NAMES,
        .example = "!method java.lang.String.hashCode", .needs = NEEDS_VM,
        .yields = YIELDS(&details_schema), .records_shown = METHODS_SHOWN, .run = run_method);

COMMAND(bytecodes, .name = "bytecodes", .group = GROUP_OBJECTS, .arguments = "METHOD",
        .fewest_arguments = 1, .most_arguments = 1,
        .summary = "List a method's bytecodes, with lines, constants and variables",
        .details = METHOD_NAMES, .example = "!bytecodes java.lang.String.hashCode",
        .needs = NEEDS_VM, .yields = YIELDS(&bytecode_schema), .run = run_bytecodes);
