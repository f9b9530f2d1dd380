/* Decoding bytecodes. runtime/bcutil/ClassFileOracle.cpp rewrites them into the opcodes of
 * runtime/oti/bcnames.h, with operands in the machine's byte order. */
#include "ddr/j9core/methods.h"
#include "ddr/model/java_text.h"

enum {
    OPCODE_IINC = 132,
    OPCODE_IRETURN = 172,
    OPCODE_INVOKESPECIAL = 183,
    OPCODE_INVOKEINTERFACE = 185,
    OPCODE_NEW = 187,
    ANY_RETURN = OPCODE_IRETURN,
};

/* Stored opcodes from `first` to `last` stand for `original`; wide ones, for it and those after. */
static const struct rewritten_opcode {
    uint8_t first, last, original;
    bool is_wide;
    const char *split_table; /* the operand is an index in this table of constant pool indexes */
} rewritten_opcodes[] = {
    {172, 177, ANY_RETURN, false, NULL},
    {213, 213, OPCODE_IINC, true, NULL},
    {215, 215, OPCODE_ALOAD_0, false, NULL},
    {216, 216, OPCODE_NEW, false, NULL},
    {217, 221, OPCODE_ILOAD, true, NULL},
    {222, 226, OPCODE_ISTORE, true, NULL},
    {228, 229, ANY_RETURN, false, NULL},
    {231, 231, OPCODE_INVOKEINTERFACE, false, NULL},
    {232, 233, OPCODE_INVOKEVIRTUAL, false, NULL},
    {234, 234, OPCODE_INVOKESTATIC, false, "J9ROMClass.staticSplitMethodRefIndexes"},
    {235, 235, OPCODE_INVOKESPECIAL, false, "J9ROMClass.specialSplitMethodRefIndexes"},
    {236, 239, ANY_RETURN, false, NULL},
    {249, 249, OPCODE_LDC2_W, false, NULL},
};

static struct rewritten_opcode find_rewriting(uint8_t stored) {
    for (size_t row = 0; row < COUNT_OF(rewritten_opcodes); row++) {
        if (stored >= rewritten_opcodes[row].first && stored <= rewritten_opcodes[row].last) {
            return rewritten_opcodes[row];
        }
    }
    return (struct rewritten_opcode){stored, stored, stored, false, NULL};
}

static uint32_t return_opcode(const char *signature) {
    static const char results[] = "IJFDLV";
    const char *end = strrchr(signature, ')');
    const int result = end == NULL || end[1] == '\0' ? 'V' : end[1] == '[' ? 'L' : end[1];
    const char *found = strchr(results, result);
    return OPCODE_IRETURN + (found != NULL ? (uint32_t)(found - results) : 0);
}

static int64_t take_signed(struct cursor *code, size_t width) {
    return sign_extend(cursor_little(code, width), width);
}

static void take_switch(struct cursor *code, struct java_instruction *instruction) {
    cursor_take(code, align_up(code->position, 4) - code->position);
    instruction->operand = instruction->index + take_signed(code, 4);
    const bool is_table = instruction->opcode->form == FORM_TABLE;
    instruction->second = is_table ? (int32_t)take_signed(code, 4) : 1;
    const uint64_t count = (uint64_t)(take_signed(code, 4) - instruction->second + 1);
    instruction->cases = cursor_take(code, smaller(count, UINT32_MAX) * (is_table ? 4 : 8));
    instruction->cases_are_little_endian = true;
    instruction->case_count = instruction->cases != NULL ? (uint32_t)count : 0;
}

static void take_operands(struct cursor *code, size_t width, struct java_instruction *instruction) {
    const enum operand_form form = instruction->opcode->form;
    const uint32_t number = instruction->number;
    if (form == FORM_BYTE || form == FORM_SHORT || form == FORM_ARRAY_TYPE) {
        instruction->operand = take_signed(code, form == FORM_SHORT ? 2 : 1);
    } else if (form == FORM_LOCAL || form == FORM_INCREMENT) {
        instruction->operand = (int64_t)cursor_little(code, width);
        instruction->second = form == FORM_INCREMENT ? (int32_t)take_signed(code, width) : 0;
        cursor_take(code, width - 1);
    } else if (form == FORM_IMPLIED_LOCAL) {
        instruction->operand =
            (number - (number >= OPCODE_ISTORE_0 ? OPCODE_ISTORE_0 : OPCODE_ILOAD_0)) % 4;
    } else if (form == FORM_BRANCH || form == FORM_FAR_BRANCH) {
        instruction->operand = instruction->index + take_signed(code, form == FORM_BRANCH ? 2 : 4);
    } else if (form == FORM_TABLE || form == FORM_LOOKUP) {
        take_switch(code, instruction);
    } else if (form != FORM_NONE) {
        instruction->operand = (int64_t)cursor_little(code, form == FORM_SMALL_CONSTANT ? 1 : 2);
        instruction->second = form == FORM_DIMENSIONS ? (int32_t)cursor_little(code, 1) : 0;
        cursor_take(code, form == FORM_CALL_SITE ? 2 : 0);
    }
}

bool j9_decode_instruction(const struct j9 *j9, struct reader *reader,
                           const struct j9_method *method, uint32_t index,
                           struct java_instruction *instruction) {
    struct cursor code = {.bytes = method->code, .size = method->java.code_bytes};
    cursor_take(&code, index);
    const uint8_t stored = (uint8_t)cursor_little(&code, 1);
    const struct rewritten_opcode rewriting = find_rewriting(stored);
    *instruction = (struct java_instruction){.index = index, .number = rewriting.original};
    if (rewriting.original == ANY_RETURN) {
        instruction->number = return_opcode(method->java.signature);
    } else if (rewriting.is_wide) {
        instruction->number += (uint32_t)(stored - rewriting.first);
    } else if (rewriting.original == OPCODE_INVOKEINTERFACE && stored != rewriting.original) {
        cursor_take(&code, 2); /* a nop, and the opcode proper */
    }
    if (instruction->number < OPCODE_COUNT) {
        instruction->opcode = &java_opcodes[instruction->number];
        take_operands(&code, rewriting.is_wide ? 2 : 1, instruction);
    }
    if (rewriting.split_table != NULL) {
        const uint64_t table =
            j9_read(j9, reader, j9_class_of(method->java.holder)->rom_class, rewriting.split_table);
        instruction->operand =
            (int64_t)reader_unsigned(reader, table + 2 * (uint64_t)instruction->operand, 2);
    }
    instruction->length = (uint32_t)code.position - index;
    if (instruction->opcode == NULL || code.overrun) {
        reader_fail(reader, error_at(ERROR_DAMAGED, method->code_address + index,
                                     "%s has no instruction at index %" PRIu32,
                                     method->java.full_name, index));
        return false;
    }
    return reader->error == NULL;
}

int32_t j9_instruction_start(const struct j9_method *method, int32_t index) {
    const bool is_prefixed =
        index >= 2 && (uint32_t)index < method->java.code_bytes &&
        method->code[index] == OPCODE_INVOKEINTERFACE &&
        method->code[index - 2] != OPCODE_INVOKEINTERFACE &&
        find_rewriting(method->code[index - 2]).original == OPCODE_INVOKEINTERFACE &&
        method->code[index - 1] == 0;
    return is_prefixed ? index - 2 : index;
}

uint64_t j9_constant_kind(const struct j9 *j9, struct reader *reader, const struct j9_class *type,
                          uint64_t index) {
    if (index >= j9_read(j9, reader, type->rom_class, "J9ROMClass.romConstantPoolCount")) {
        reader_fail(reader, error_at(ERROR_DAMAGED, type->rom_class, "%s has no constant %" PRIu64,
                                     type->java.name, index));
    }
    return reader_unsigned(
        reader, j9_read(j9, reader, type->rom_class, "J9ROMClass.cpShapeDescription") + index, 1);
}

/* The constant pool follows the J9ROMClass. */
uint64_t j9_constant_address(const struct j9 *j9, struct reader *reader,
                             const struct j9_class *type, uint64_t index) {
    return type->rom_class + j9_size(j9, reader, "J9ROMClass") +
           index * j9_size(j9, reader, "J9ROMConstantPoolItem");
}

uint64_t j9_instruction_member(const struct j9 *j9, struct reader *reader,
                               const struct j9_method *method,
                               const struct java_instruction *instruction) {
    const struct j9_class *type = j9_class_of(method->java.holder);
    const uint64_t index = (uint64_t)instruction->operand;
    if (instruction->opcode->form == FORM_CALL_SITE) {
        return j9_read_srp(reader, j9_read(j9, reader, type->rom_class, "J9ROMClass.callSiteData") +
                                       4 * index);
    }
    return j9_read(j9, reader, j9_constant_address(j9, reader, type, index),
                   "J9ROMMethodRef.nameAndSignature");
}

static void append_utf8(const struct j9 *j9, struct reader *reader, uint64_t base,
                        const char *field, struct text *text) {
    struct arena arena = {0};
    const char *stored = j9_read_utf8(reader, j9_read(j9, reader, base, field), &arena);
    const bool is_class = string_starts_with(field, "J9ROMClassRef");
    text_append(text, is_class ? java_class_name(&arena, stored) : stored);
    arena_free(&arena);
}

static void append_pair(const struct j9 *j9, struct reader *reader, uint64_t pair,
                        struct text *text) {
    append_utf8(j9, reader, pair, "J9ROMNameAndSignature.name", text);
    text_append(text, ":");
    append_utf8(j9, reader, pair, "J9ROMNameAndSignature.signature", text);
}

/* A J9ROMFieldRef is laid out as a J9ROMMethodRef is. */
static void append_member(const struct j9 *j9, struct reader *reader, const struct j9_class *type,
                          uint64_t entry, struct text *text) {
    const uint64_t owner = j9_read(j9, reader, entry, "J9ROMMethodRef.classRefCPIndex");
    append_utf8(j9, reader, j9_constant_address(j9, reader, type, owner), "J9ROMClassRef.name",
                text);
    text_append(text, ".");
    append_pair(j9, reader, j9_read(j9, reader, entry, "J9ROMMethodRef.nameAndSignature"), text);
}

static bool append_number(const struct j9 *j9, struct reader *reader, uint64_t kind, uint64_t entry,
                          struct text *text) {
    static const char *const kinds[] = {"J9CPTYPE_INT", "J9CPTYPE_FLOAT", "J9CPTYPE_LONG",
                                        "J9CPTYPE_DOUBLE"};
    for (size_t row = 0; row < COUNT_OF(kinds); row++) {
        if (kind == j9_constant(j9, reader, kinds[row])) {
            const char letter = "IFJD"[row];
            const uint64_t bits = reader_unsigned(reader, entry, primitive_bytes(letter));
            java_append_primitive(text, (struct java_value){letter, bits, bits});
            return true;
        }
    }
    return false;
}

void j9_append_constant(const struct j9 *j9, struct reader *reader, const struct j9_class *type,
                        uint64_t index, struct text *text) {
    const uint64_t kind = j9_constant_kind(j9, reader, type, index);
    const uint64_t entry = j9_constant_address(j9, reader, type, index);
    if (kind == j9_constant(j9, reader, "J9CPTYPE_CLASS")) {
        append_utf8(j9, reader, entry, "J9ROMClassRef.name", text);
    } else if (kind == j9_constant(j9, reader, "J9CPTYPE_STRING") ||
               kind == j9_constant(j9, reader, "J9CPTYPE_ANNOTATION_UTF8")) {
        text_append(text, "\"");
        append_utf8(j9, reader, entry, "J9ROMStringRef.utf8Data", text);
        text_append(text, "\"");
    } else if (kind == j9_constant(j9, reader, "J9CPTYPE_METHOD_TYPE")) {
        append_utf8(j9, reader, entry, "J9ROMMethodTypeRef.signature", text);
    } else if (kind == j9_constant(j9, reader, "J9CPTYPE_CONSTANT_DYNAMIC")) {
        append_pair(j9, reader,
                    j9_read(j9, reader, entry, "J9ROMConstantDynamicRef.nameAndSignature"), text);
    } else if (kind == j9_constant(j9, reader, "J9CPTYPE_METHODHANDLE")) {
        const uint64_t member =
            j9_read(j9, reader, entry, "J9ROMMethodHandleRef.methodOrFieldRefIndex");
        append_member(j9, reader, type, j9_constant_address(j9, reader, type, member), text);
    } else if (!append_number(j9, reader, kind, entry, text)) {
        append_member(j9, reader, type, entry, text);
    }
}

void j9_append_operands(const struct j9 *j9, struct reader *reader, const struct j9_method *method,
                        const struct java_instruction *instruction, struct text *text) {
    if (instruction->opcode->form == FORM_CALL_SITE) {
        append_pair(j9, reader, j9_instruction_member(j9, reader, method, instruction), text);
    } else if (instruction_names_constant(instruction)) {
        j9_append_constant(j9, reader, j9_class_of(method->java.holder),
                           (uint64_t)instruction->operand, text);
    }
    instruction_append_numbers(instruction, text);
}
