#include "ddr/model/opcodes.h"

#include <string.h>

#include "core/base/bytes.h"

const struct opcode java_opcodes[OPCODE_COUNT] = {
    {"nop", FORM_NONE, 0, 0},
    {"aconst_null", FORM_NONE, 0, 'L'},
    {"iconst_m1", FORM_NONE, 0, 'I'},
    {"iconst_0", FORM_NONE, 0, 'I'},
    {"iconst_1", FORM_NONE, 0, 'I'},
    {"iconst_2", FORM_NONE, 0, 'I'},
    {"iconst_3", FORM_NONE, 0, 'I'},
    {"iconst_4", FORM_NONE, 0, 'I'},
    {"iconst_5", FORM_NONE, 0, 'I'},
    {"lconst_0", FORM_NONE, 0, 'J'},
    {"lconst_1", FORM_NONE, 0, 'J'},
    {"fconst_0", FORM_NONE, 0, 'F'},
    {"fconst_1", FORM_NONE, 0, 'F'},
    {"fconst_2", FORM_NONE, 0, 'F'},
    {"dconst_0", FORM_NONE, 0, 'D'},
    {"dconst_1", FORM_NONE, 0, 'D'},
    {"bipush", FORM_BYTE, 0, 'I'},
    {"sipush", FORM_SHORT, 0, 'I'},
    {"ldc", FORM_SMALL_CONSTANT, 0, 0},
    {"ldc_w", FORM_CONSTANT, 0, 0},
    {"ldc2_w", FORM_CONSTANT, 0, 0},
    {"iload", FORM_LOCAL, 0, 'I'},
    {"lload", FORM_LOCAL, 0, 'J'},
    {"fload", FORM_LOCAL, 0, 'F'},
    {"dload", FORM_LOCAL, 0, 'D'},
    {"aload", FORM_LOCAL, 0, 'L'},
    {"iload_0", FORM_IMPLIED_LOCAL, 0, 'I'},
    {"iload_1", FORM_IMPLIED_LOCAL, 0, 'I'},
    {"iload_2", FORM_IMPLIED_LOCAL, 0, 'I'},
    {"iload_3", FORM_IMPLIED_LOCAL, 0, 'I'},
    {"lload_0", FORM_IMPLIED_LOCAL, 0, 'J'},
    {"lload_1", FORM_IMPLIED_LOCAL, 0, 'J'},
    {"lload_2", FORM_IMPLIED_LOCAL, 0, 'J'},
    {"lload_3", FORM_IMPLIED_LOCAL, 0, 'J'},
    {"fload_0", FORM_IMPLIED_LOCAL, 0, 'F'},
    {"fload_1", FORM_IMPLIED_LOCAL, 0, 'F'},
    {"fload_2", FORM_IMPLIED_LOCAL, 0, 'F'},
    {"fload_3", FORM_IMPLIED_LOCAL, 0, 'F'},
    {"dload_0", FORM_IMPLIED_LOCAL, 0, 'D'},
    {"dload_1", FORM_IMPLIED_LOCAL, 0, 'D'},
    {"dload_2", FORM_IMPLIED_LOCAL, 0, 'D'},
    {"dload_3", FORM_IMPLIED_LOCAL, 0, 'D'},
    {"aload_0", FORM_IMPLIED_LOCAL, 0, 'L'},
    {"aload_1", FORM_IMPLIED_LOCAL, 0, 'L'},
    {"aload_2", FORM_IMPLIED_LOCAL, 0, 'L'},
    {"aload_3", FORM_IMPLIED_LOCAL, 0, 'L'},
    {"iaload", FORM_NONE, 2, 'I'},
    {"laload", FORM_NONE, 2, 'J'},
    {"faload", FORM_NONE, 2, 'F'},
    {"daload", FORM_NONE, 2, 'D'},
    {"aaload", FORM_NONE, 2, 'L'},
    {"baload", FORM_NONE, 2, 'I'},
    {"caload", FORM_NONE, 2, 'I'},
    {"saload", FORM_NONE, 2, 'I'},
    {"istore", FORM_LOCAL, 1, 'I'},
    {"lstore", FORM_LOCAL, 2, 'J'},
    {"fstore", FORM_LOCAL, 1, 'F'},
    {"dstore", FORM_LOCAL, 2, 'D'},
    {"astore", FORM_LOCAL, 1, 'L'},
    {"istore_0", FORM_IMPLIED_LOCAL, 1, 'I'},
    {"istore_1", FORM_IMPLIED_LOCAL, 1, 'I'},
    {"istore_2", FORM_IMPLIED_LOCAL, 1, 'I'},
    {"istore_3", FORM_IMPLIED_LOCAL, 1, 'I'},
    {"lstore_0", FORM_IMPLIED_LOCAL, 2, 'J'},
    {"lstore_1", FORM_IMPLIED_LOCAL, 2, 'J'},
    {"lstore_2", FORM_IMPLIED_LOCAL, 2, 'J'},
    {"lstore_3", FORM_IMPLIED_LOCAL, 2, 'J'},
    {"fstore_0", FORM_IMPLIED_LOCAL, 1, 'F'},
    {"fstore_1", FORM_IMPLIED_LOCAL, 1, 'F'},
    {"fstore_2", FORM_IMPLIED_LOCAL, 1, 'F'},
    {"fstore_3", FORM_IMPLIED_LOCAL, 1, 'F'},
    {"dstore_0", FORM_IMPLIED_LOCAL, 2, 'D'},
    {"dstore_1", FORM_IMPLIED_LOCAL, 2, 'D'},
    {"dstore_2", FORM_IMPLIED_LOCAL, 2, 'D'},
    {"dstore_3", FORM_IMPLIED_LOCAL, 2, 'D'},
    {"astore_0", FORM_IMPLIED_LOCAL, 1, 'L'},
    {"astore_1", FORM_IMPLIED_LOCAL, 1, 'L'},
    {"astore_2", FORM_IMPLIED_LOCAL, 1, 'L'},
    {"astore_3", FORM_IMPLIED_LOCAL, 1, 'L'},
    {"iastore", FORM_NONE, 3, 0},
    {"lastore", FORM_NONE, 4, 0},
    {"fastore", FORM_NONE, 3, 0},
    {"dastore", FORM_NONE, 4, 0},
    {"aastore", FORM_NONE, 3, 0},
    {"bastore", FORM_NONE, 3, 0},
    {"castore", FORM_NONE, 3, 0},
    {"sastore", FORM_NONE, 3, 0},
    {"pop", FORM_NONE, 1, 0},
    {"pop2", FORM_NONE, 2, 0},
    {"dup", FORM_NONE, 0, 0},
    {"dup_x1", FORM_NONE, 0, 0},
    {"dup_x2", FORM_NONE, 0, 0},
    {"dup2", FORM_NONE, 0, 0},
    {"dup2_x1", FORM_NONE, 0, 0},
    {"dup2_x2", FORM_NONE, 0, 0},
    {"swap", FORM_NONE, 0, 0},
    {"iadd", FORM_NONE, 2, 'I'},
    {"ladd", FORM_NONE, 4, 'J'},
    {"fadd", FORM_NONE, 2, 'F'},
    {"dadd", FORM_NONE, 4, 'D'},
    {"isub", FORM_NONE, 2, 'I'},
    {"lsub", FORM_NONE, 4, 'J'},
    {"fsub", FORM_NONE, 2, 'F'},
    {"dsub", FORM_NONE, 4, 'D'},
    {"imul", FORM_NONE, 2, 'I'},
    {"lmul", FORM_NONE, 4, 'J'},
    {"fmul", FORM_NONE, 2, 'F'},
    {"dmul", FORM_NONE, 4, 'D'},
    {"idiv", FORM_NONE, 2, 'I'},
    {"ldiv", FORM_NONE, 4, 'J'},
    {"fdiv", FORM_NONE, 2, 'F'},
    {"ddiv", FORM_NONE, 4, 'D'},
    {"irem", FORM_NONE, 2, 'I'},
    {"lrem", FORM_NONE, 4, 'J'},
    {"frem", FORM_NONE, 2, 'F'},
    {"drem", FORM_NONE, 4, 'D'},
    {"ineg", FORM_NONE, 1, 'I'},
    {"lneg", FORM_NONE, 2, 'J'},
    {"fneg", FORM_NONE, 1, 'F'},
    {"dneg", FORM_NONE, 2, 'D'},
    {"ishl", FORM_NONE, 2, 'I'},
    {"lshl", FORM_NONE, 3, 'J'},
    {"ishr", FORM_NONE, 2, 'I'},
    {"lshr", FORM_NONE, 3, 'J'},
    {"iushr", FORM_NONE, 2, 'I'},
    {"lushr", FORM_NONE, 3, 'J'},
    {"iand", FORM_NONE, 2, 'I'},
    {"land", FORM_NONE, 4, 'J'},
    {"ior", FORM_NONE, 2, 'I'},
    {"lor", FORM_NONE, 4, 'J'},
    {"ixor", FORM_NONE, 2, 'I'},
    {"lxor", FORM_NONE, 4, 'J'},
    {"iinc", FORM_INCREMENT, 0, 0},
    {"i2l", FORM_NONE, 1, 'J'},
    {"i2f", FORM_NONE, 1, 'F'},
    {"i2d", FORM_NONE, 1, 'D'},
    {"l2i", FORM_NONE, 2, 'I'},
    {"l2f", FORM_NONE, 2, 'F'},
    {"l2d", FORM_NONE, 2, 'D'},
    {"f2i", FORM_NONE, 1, 'I'},
    {"f2l", FORM_NONE, 1, 'J'},
    {"f2d", FORM_NONE, 1, 'D'},
    {"d2i", FORM_NONE, 2, 'I'},
    {"d2l", FORM_NONE, 2, 'J'},
    {"d2f", FORM_NONE, 2, 'F'},
    {"i2b", FORM_NONE, 1, 'I'},
    {"i2c", FORM_NONE, 1, 'I'},
    {"i2s", FORM_NONE, 1, 'I'},
    {"lcmp", FORM_NONE, 4, 'I'},
    {"fcmpl", FORM_NONE, 2, 'I'},
    {"fcmpg", FORM_NONE, 2, 'I'},
    {"dcmpl", FORM_NONE, 4, 'I'},
    {"dcmpg", FORM_NONE, 4, 'I'},
    {"ifeq", FORM_BRANCH, 1, 0},
    {"ifne", FORM_BRANCH, 1, 0},
    {"iflt", FORM_BRANCH, 1, 0},
    {"ifge", FORM_BRANCH, 1, 0},
    {"ifgt", FORM_BRANCH, 1, 0},
    {"ifle", FORM_BRANCH, 1, 0},
    {"if_icmpeq", FORM_BRANCH, 2, 0},
    {"if_icmpne", FORM_BRANCH, 2, 0},
    {"if_icmplt", FORM_BRANCH, 2, 0},
    {"if_icmpge", FORM_BRANCH, 2, 0},
    {"if_icmpgt", FORM_BRANCH, 2, 0},
    {"if_icmple", FORM_BRANCH, 2, 0},
    {"if_acmpeq", FORM_BRANCH, 2, 0},
    {"if_acmpne", FORM_BRANCH, 2, 0},
    {"goto", FORM_BRANCH, 0, 0},
    {"jsr", FORM_BRANCH, 0, 0},
    {"ret", FORM_LOCAL, 0, 0},
    {"tableswitch", FORM_TABLE, 1, 0},
    {"lookupswitch", FORM_LOOKUP, 1, 0},
    {"ireturn", FORM_NONE, 1, 0},
    {"lreturn", FORM_NONE, 2, 0},
    {"freturn", FORM_NONE, 1, 0},
    {"dreturn", FORM_NONE, 2, 0},
    {"areturn", FORM_NONE, 1, 0},
    {"return", FORM_NONE, 0, 0},
    {"getstatic", FORM_FIELD, 0, 0},
    {"putstatic", FORM_FIELD, 0, 0},
    {"getfield", FORM_FIELD, 1, 0},
    {"putfield", FORM_FIELD, 1, 0},
    {"invokevirtual", FORM_METHOD, 1, 0},
    {"invokespecial", FORM_METHOD, 1, 0},
    {"invokestatic", FORM_METHOD, 0, 0},
    {"invokeinterface", FORM_INTERFACE_METHOD, 1, 0},
    {"invokedynamic", FORM_CALL_SITE, 0, 0},
    {"new", FORM_CLASS, 0, 'L'},
    {"newarray", FORM_ARRAY_TYPE, 1, 'L'},
    {"anewarray", FORM_CLASS, 1, 'L'},
    {"arraylength", FORM_NONE, 1, 'I'},
    {"athrow", FORM_NONE, 1, 0},
    {"checkcast", FORM_CLASS, 1, 'L'},
    {"instanceof", FORM_CLASS, 1, 'I'},
    {"monitorenter", FORM_NONE, 1, 0},
    {"monitorexit", FORM_NONE, 1, 0},
    {"wide", FORM_NONE, 0, 0},
    {"multianewarray", FORM_DIMENSIONS, 0, 'L'},
    {"ifnull", FORM_BRANCH, 1, 0},
    {"ifnonnull", FORM_BRANCH, 1, 0},
    {"goto_w", FORM_FAR_BRANCH, 0, 0},
    {"jsr_w", FORM_FAR_BRANCH, 0, 0},
};

const char *signature_skip_type(const char *signature) {
    signature += strspn(signature, "[");
    if (*signature == 'L') {
        signature += strcspn(signature, ";");
    }
    return *signature != '\0' ? signature + 1 : signature;
}

char stack_type_of(char signature_start) {
    switch (signature_start) {
    case 'V':
        return 0;
    case 'F':
    case 'J':
    case 'D':
    case 'L':
        return signature_start;
    case '[':
        return 'L';
    default:
        return 'I';
    }
}

static uint32_t load_case_word(const struct java_instruction *instruction, size_t index) {
    const uint8_t *bytes = instruction->cases + index * sizeof(uint32_t);
    return instruction->cases_are_little_endian ? load_u32(bytes) : (uint32_t)load_big(bytes, 4);
}

struct switch_case instruction_case(const struct java_instruction *instruction, uint32_t position) {
    const bool is_table = instruction->opcode->form == FORM_TABLE;
    const uint32_t key = is_table ? (uint32_t)instruction->second + position
                                  : load_case_word(instruction, (size_t)2 * position);
    const uint32_t offset =
        load_case_word(instruction, is_table ? position : (size_t)2 * position + 1);
    return (struct switch_case){(int32_t)key, instruction->index + sign_extend(offset, 4)};
}

void instruction_append_numbers(const struct java_instruction *instruction, struct text *text) {
    static const char *const array_types[] = {"boolean", "char",  "float", "double",
                                              "byte",    "short", "int",   "long"};
    const enum operand_form form = instruction->opcode->form;
    const uint64_t array_type = (uint64_t)instruction->operand - 4;
    if (form == FORM_ARRAY_TYPE && array_type < COUNT_OF(array_types)) {
        text_append(text, array_types[array_type]);
    } else if (form == FORM_TABLE || form == FORM_LOOKUP) {
        for (uint32_t position = 0; position < instruction->case_count; position++) {
            const struct switch_case entry = instruction_case(instruction, position);
            text_format(text, "%" PRId32 ": %" PRId64 ", ", entry.key, entry.target);
        }
        text_format(text, "default: %" PRId64, instruction->operand);
    } else if (form != FORM_NONE && form != FORM_IMPLIED_LOCAL &&
               !instruction_names_constant(instruction)) {
        text_format(text, "%" PRId64, instruction->operand);
    }
    if (form == FORM_INCREMENT || form == FORM_DIMENSIONS) {
        text_format(text, ", %" PRId32, instruction->second);
    }
}
