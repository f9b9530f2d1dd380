/* Decoding machine instructions, with capstone 4 or 5. */
#ifndef CORE_NATIVE_DISASSEMBLE_H
#define CORE_NATIVE_DISASSEMBLE_H

#include "core/arch/processor.h"
#include "core/dump/memory.h"

enum instruction_set {
    INSTRUCTIONS_X86_64,
    INSTRUCTIONS_A64,
    INSTRUCTIONS_A32,
    INSTRUCTIONS_THUMB,
};

enum instruction_flow {
    FLOW_ONWARD,
    FLOW_JUMP, /* conditional or not */
    FLOW_CALL,
    FLOW_RETURN,
};

#define INSTRUCTION_MOST_BYTES 15

struct instruction {
    uint64_t address;
    uint32_t size;
    char mnemonic[32]; /* "mov" */
    char text[200];    /* "mov dword ptr [rax], 1" */
    enum instruction_flow flow;
    /* The rest is for x86-64 and A64 only. */
    uint64_t target; /* of a direct branch, or the address that a pc-relative operand means; or 0 */
    enum memory_access access;
    uint32_t base; /* of the memory operand, as numbered in struct registers; or NO_REGISTER */
    bool indexed;
    int64_t displacement;
};

struct disassembler;

/* For ARCHITECTURE_ARM, A32. */
enum instruction_set instruction_set_of(const struct processor *processor);

MUST_USE struct error *disassembler_open(enum instruction_set set,
                                         struct disassembler **disassembler);
void disassembler_close(struct disassembler *disassembler);

bool disassembler_lengths_vary(const struct disassembler *disassembler);

/* Decodes the instruction that `bytes` begin with. False if they are none; `instruction` then
 * spans the least that one could, and its text is "(bad)". */
bool disassemble(struct disassembler *disassembler, const uint8_t *bytes, size_t size,
                 uint64_t address, struct instruction *instruction);

/* The same from a process's memory. False too if that is missing. */
bool disassemble_at(struct disassembler *disassembler, const struct memory *memory,
                    uint64_t address, struct instruction *instruction);

#endif
