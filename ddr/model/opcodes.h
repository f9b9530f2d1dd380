/* The instruction set of the Java Virtual Machine Specification, chapter 6, for the sources that
 * decode bytecodes. */
#ifndef DDR_MODEL_OPCODES_H
#define DDR_MODEL_OPCODES_H

#include "core/base/text.h"

/* What follows the opcode, which also says what `operand` and `second` are. */
enum operand_form {
    FORM_NONE,
    FORM_BYTE, /* a number */
    FORM_SHORT,
    FORM_LOCAL,          /* a slot */
    FORM_IMPLIED_LOCAL,  /* a slot that is part of the opcode */
    FORM_INCREMENT,      /* a slot and a number */
    FORM_SMALL_CONSTANT, /* from here to FORM_DIMENSIONS: an index in the constant pool */
    FORM_CONSTANT,
    FORM_CLASS,
    FORM_FIELD,
    FORM_METHOD,
    FORM_INTERFACE_METHOD,
    FORM_CALL_SITE,
    FORM_DIMENSIONS, /* a class and a count */
    FORM_ARRAY_TYPE,
    FORM_BRANCH, /* from here on: a bytecode index; for a switch, the default one */
    FORM_FAR_BRANCH,
    FORM_TABLE,
    FORM_LOOKUP,
};

struct opcode {
    const char *name;
    enum operand_form form;
    /* Where the operand stack's change is always the same: the slots that are taken off, and the
     * type that is put on, one of IFJDL or 0. For a store, the type that is stored. */
    uint8_t pops;
    char type;
};

/* Those that the dataflow tells apart. */
enum {
    OPCODE_LDC = 18,
    OPCODE_LDC_W = 19,
    OPCODE_LDC2_W = 20,
    OPCODE_ILOAD = 21,
    OPCODE_ILOAD_0 = 26,
    OPCODE_ALOAD_0 = 42,
    OPCODE_IALOAD = 46,
    OPCODE_SALOAD = 53,
    OPCODE_ISTORE = 54,
    OPCODE_ISTORE_0 = 59,
    OPCODE_ASTORE_3 = 78,
    OPCODE_SASTORE = 86,
    OPCODE_DUP = 89,
    OPCODE_DUP2_X2 = 94,
    OPCODE_SWAP = 95,
    OPCODE_IDIV = 108,
    OPCODE_LDIV = 109,
    OPCODE_IREM = 112,
    OPCODE_LREM = 113,
    OPCODE_GOTO = 167,
    OPCODE_JSR = 168,
    OPCODE_RET = 169,
    OPCODE_LOOKUPSWITCH = 171,
    OPCODE_RETURN = 177,
    OPCODE_GETSTATIC = 178,
    OPCODE_PUTSTATIC = 179,
    OPCODE_GETFIELD = 180,
    OPCODE_PUTFIELD = 181,
    OPCODE_INVOKEVIRTUAL = 182,
    OPCODE_INVOKESTATIC = 184,
    OPCODE_INVOKEDYNAMIC = 186,
    OPCODE_ATHROW = 191,
    OPCODE_MONITORENTER = 194,
    OPCODE_WIDE = 196,
    OPCODE_MULTIANEWARRAY = 197,
    OPCODE_GOTO_W = 200,
    OPCODE_JSR_W = 201,
    OPCODE_COUNT
};

extern const struct opcode java_opcodes[OPCODE_COUNT];

struct switch_case {
    int32_t key;
    int64_t target;
};

/* As the class file had it. */
struct java_instruction {
    uint32_t index;
    uint32_t length;
    uint32_t number; /* of the opcode; after `wide`, of the one that it widens */
    const struct opcode *opcode;
    int64_t operand;
    int32_t second; /* of a table: its lowest key */
    uint32_t case_count;
    const uint8_t *cases;
    bool cases_are_little_endian; /* a class file's are not, but a VM may have rewritten them */
};

struct switch_case instruction_case(const struct java_instruction *instruction, uint32_t position);

static inline bool instruction_names_constant(const struct java_instruction *instruction) {
    return instruction->opcode->form >= FORM_SMALL_CONSTANT &&
           instruction->opcode->form <= FORM_DIMENSIONS;
}

/* Appends the operands, but for a constant, which only the source can spell out and comes first. */
void instruction_append_numbers(const struct java_instruction *instruction, struct text *text);

/* A row of the local variable table: `slot` has this name in [start, start + length). */
struct method_variable {
    uint32_t start;
    uint32_t length;
    uint32_t slot;
    const char *name;
    const char *signature;
};

/* A row of the exception table: [start, end) is guarded by the code at `handler`. */
struct method_handler {
    uint32_t start;
    uint32_t end;
    uint32_t handler;
    uint32_t catch_type; /* a constant pool index; 0 catches everything */
};

/* Where the type that starts at `signature` ends: past "I", "[[B" or "Lx/Y;", never past a NUL. */
const char *signature_skip_type(const char *signature);

/* The type on the operand stack for the start of a signature: one of IFJDL, or 0 for void. */
char stack_type_of(char signature_start);

static inline bool takes_two_slots(char type) {
    return type == 'J' || type == 'D';
}

static inline bool instruction_falls_through(const struct java_instruction *instruction) {
    const uint32_t number = instruction->number;
    return (number < OPCODE_GOTO || number > OPCODE_RETURN) && number != OPCODE_ATHROW &&
           number < OPCODE_GOTO_W;
}

#endif
