#include "core/native/disassemble.h"

#include <capstone/capstone.h>
#include <stdio.h>

#include "core/base/text.h"

struct disassembler {
    enum instruction_set set;
    csh handle;
    cs_insn *decoded;
};

static const struct {
    cs_arch architecture;
    cs_mode mode;
    uint32_t least_bytes;
} sets[] = {
    [INSTRUCTIONS_X86_64] = {CS_ARCH_X86, CS_MODE_64, 1},
    [INSTRUCTIONS_A64] = {CS_ARCH_ARM64, CS_MODE_ARM, 4},
    [INSTRUCTIONS_A32] = {CS_ARCH_ARM, CS_MODE_ARM, 4},
    [INSTRUCTIONS_THUMB] = {CS_ARCH_ARM, CS_MODE_THUMB, 2},
};

enum instruction_set instruction_set_of(const struct processor *processor) {
    switch (processor->architecture) {
    case ARCHITECTURE_X86_64:
        return INSTRUCTIONS_X86_64;
    case ARCHITECTURE_AARCH64:
        return INSTRUCTIONS_A64;
    default:
        return INSTRUCTIONS_A32;
    }
}

struct error *disassembler_open(enum instruction_set set, struct disassembler **disassembler) {
    csh handle = 0;
    *disassembler = NULL;
    const cs_err failure = cs_open(sets[set].architecture, sets[set].mode, &handle);
    if (failure != CS_ERR_OK) {
        return error_create(ERROR_SYSTEM, "capstone cannot start: %s", cs_strerror(failure));
    }
    cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
    *disassembler = allocate(1, sizeof(**disassembler));
    **disassembler =
        (struct disassembler){.set = set, .handle = handle, .decoded = cs_malloc(handle)};
    return NULL;
}

void disassembler_close(struct disassembler *disassembler) {
    if (disassembler != NULL) {
        cs_free(disassembler->decoded, 1);
        cs_close(&disassembler->handle);
        free(disassembler);
    }
}

bool disassembler_lengths_vary(const struct disassembler *disassembler) {
    return disassembler->set == INSTRUCTIONS_X86_64 || disassembler->set == INSTRUCTIONS_THUMB;
}

/* By name, because capstone's own numbers change between its releases. */
static uint32_t register_number(const struct disassembler *disassembler,
                                const struct processor *processor, uint32_t capstone_number) {
    const char *name = cs_reg_name(disassembler->handle, capstone_number);
    for (uint32_t number = 0; name != NULL && number < processor->register_count; number++) {
        if (strcmp(name, processor->register_names[number]) == 0 ||
            (number == processor->fp && strcmp(name, "fp") == 0) ||
            (number == processor->link && strcmp(name, "lr") == 0)) {
            return number;
        }
    }
    return NO_REGISTER;
}

/* Capstone 4 has the access of many vector stores wrong. In Intel's order of operands the first is
 * the one written, unless the instruction only reads. */
static enum memory_access x86_access(const char *text, size_t operand) {
    static const char *const readers[] = {"cmp",  "test", "push", "call", "jmp",  "div",
                                          "idiv", "mul",  "imul", "fld",  "fild", "bt "};
    if (strstr(text, "xchg") != NULL) {
        return ACCESS_STORE;
    }
    for (size_t index = 0; index < COUNT_OF(readers); index++) {
        if (string_starts_with(text, readers[index])) {
            return ACCESS_LOAD;
        }
    }
    return operand == 0 ? ACCESS_STORE : ACCESS_LOAD;
}

static void describe_x86(const struct disassembler *disassembler, struct instruction *instruction) {
    const cs_insn *decoded = disassembler->decoded;
    const cs_x86 *detail = &decoded->detail->x86;
    for (size_t index = detail->op_count; index-- > 0;) {
        const cs_x86_op *operand = &detail->operands[index];
        if (operand->type == X86_OP_IMM &&
            (instruction->flow == FLOW_JUMP || instruction->flow == FLOW_CALL)) {
            instruction->target = (uint64_t)operand->imm;
        } else if (operand->type == X86_OP_MEM && decoded->id != X86_INS_NOP) {
            instruction->access =
                decoded->id == X86_INS_LEA ? ACCESS_NONE : x86_access(instruction->text, index);
            instruction->base = register_number(disassembler, &x86_64_processor, operand->mem.base);
            instruction->indexed = operand->mem.index != X86_REG_INVALID;
            instruction->displacement = operand->mem.disp;
            if (operand->mem.base == X86_REG_RIP) {
                instruction->target =
                    decoded->address + decoded->size + (uint64_t)operand->mem.disp;
            }
        }
    }
}

static void describe_a64(const struct disassembler *disassembler, struct instruction *instruction) {
    const cs_insn *decoded = disassembler->decoded;
    const cs_arm64 *detail = &decoded->detail->arm64;
    const bool branches = instruction->flow == FLOW_JUMP || instruction->flow == FLOW_CALL;
    for (size_t index = 0; index < detail->op_count; index++) {
        const cs_arm64_op *operand = &detail->operands[index];
        if (operand->type == ARM64_OP_IMM && (branches || decoded->id == ARM64_INS_ADR)) {
            instruction->target = (uint64_t)operand->imm;
        } else if (operand->type == ARM64_OP_MEM) {
            instruction->access =
                string_starts_with(decoded->mnemonic, "ld") ? ACCESS_LOAD : ACCESS_STORE;
            instruction->base =
                register_number(disassembler, &aarch64_processor, operand->mem.base);
            instruction->indexed = operand->mem.index != ARM64_REG_INVALID;
            instruction->displacement = operand->mem.disp;
        }
    }
}

/* Capstone 4 puts some of Arm's calls and returns in no group, or among the jumps. */
static enum instruction_flow flow_of(const struct disassembler *disassembler) {
    const cs_insn *decoded = disassembler->decoded;
    const char *mnemonic = decoded->mnemonic;
    if (cs_insn_group(disassembler->handle, decoded, CS_GRP_CALL) || strcmp(mnemonic, "bl") == 0 ||
        string_starts_with(mnemonic, "blr") || strcmp(mnemonic, "blx") == 0) {
        return FLOW_CALL;
    }
    if (cs_insn_group(disassembler->handle, decoded, CS_GRP_RET) ||
        string_starts_with(mnemonic, "ret") ||
        (string_starts_with(mnemonic, "bx") && strcmp(decoded->op_str, "lr") == 0) ||
        (string_starts_with(mnemonic, "pop") && strstr(decoded->op_str, "pc}") != NULL)) {
        return FLOW_RETURN;
    }
    return cs_insn_group(disassembler->handle, decoded, CS_GRP_JUMP) ? FLOW_JUMP : FLOW_ONWARD;
}

/* The length of a VEX or EVEX instruction, or 0 if the bytes are none. Capstone lacks much of
 * AVX-512, which memcpy and its kin are made of, but their lengths follow a few rules. */
static size_t vector_instruction_size(const uint8_t *bytes, size_t size) {
    static const uint8_t with_immediate[] = {0x70, 0x71, 0x72, 0x73, 0xc2, 0xc4, 0xc5, 0xc6};
    enum {
        VEX_SHORT = 0xc5,
        VEX_LONG = 0xc4,
        EVEX = 0x62,
        MAP_0F = 1,
        MAP_0F3A = 3
    };
    if (size < INSTRUCTION_MOST_BYTES ||
        (bytes[0] != VEX_SHORT && bytes[0] != VEX_LONG && bytes[0] != EVEX)) {
        return 0;
    }
    const size_t prefix = bytes[0] == EVEX ? 4 : bytes[0] == VEX_LONG ? 3 : 2;
    const uint32_t map = bytes[0] == VEX_SHORT ? MAP_0F : bytes[1] & 7;
    const uint32_t mode = bytes[prefix + 1] >> 6;
    const bool scaled = mode != 3 && (bytes[prefix + 1] & 7) == 4;
    const uint32_t base = bytes[prefix + 1 + scaled] & 7;
    const size_t displacement = mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
    const bool immediate =
        map == MAP_0F3A ||
        (map == MAP_0F && memchr(with_immediate, bytes[prefix], sizeof(with_immediate)) != NULL);
    return map != 0 ? prefix + 2 + scaled + displacement + immediate : 0;
}

static bool spell_unknown_vector(const uint8_t *bytes, size_t size,
                                 struct instruction *instruction) {
    const size_t length = vector_instruction_size(bytes, size);
    if (length == 0) {
        return false;
    }
    struct text text = {0};
    for (size_t index = 0; index < length; index++) {
        text_format(&text, " %02x", bytes[index]);
    }
    instruction->size = (uint32_t)length;
    snprintf(instruction->text, sizeof(instruction->text), "(AVX-512:%s)", text_string(&text));
    text_free(&text);
    return true;
}

bool disassemble(struct disassembler *disassembler, const uint8_t *bytes, size_t size,
                 uint64_t address, struct instruction *instruction) {
    *instruction = (struct instruction){.address = address,
                                        .size = sets[disassembler->set].least_bytes,
                                        .text = "(bad)",
                                        .base = NO_REGISTER};
    const cs_insn *decoded = disassembler->decoded;
    if (size == 0 ||
        !cs_disasm_iter(disassembler->handle, &bytes, &size, &address, disassembler->decoded)) {
        return disassembler->set == INSTRUCTIONS_X86_64 &&
               spell_unknown_vector(bytes, size, instruction);
    }
    instruction->size = decoded->size;
    instruction->flow = flow_of(disassembler);
    snprintf(instruction->mnemonic, sizeof(instruction->mnemonic), "%s", decoded->mnemonic);
    snprintf(instruction->text, sizeof(instruction->text), "%s%s%s", decoded->mnemonic,
             decoded->op_str[0] != '\0' ? " " : "", decoded->op_str);
    if (disassembler->set == INSTRUCTIONS_X86_64) {
        describe_x86(disassembler, instruction);
    } else if (disassembler->set == INSTRUCTIONS_A64) {
        describe_a64(disassembler, instruction);
    }
    return true;
}

bool disassemble_at(struct disassembler *disassembler, const struct memory *memory,
                    uint64_t address, struct instruction *instruction) {
    const uint64_t size = memory_extent(memory, address, INSTRUCTION_MOST_BYTES);
    return disassemble(disassembler, memory_view(memory, address, size), size, address,
                       instruction);
}
