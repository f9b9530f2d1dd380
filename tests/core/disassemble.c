#include "core/native/disassemble.h"

#include <stdio.h>
#include <stdlib.h>

#include "tests/support/run.h"

/* Whatever this processor is, the C library holds code for all of them, AVX-512 included. */
START_TEST(instructions_are_as_long_as_objdump_says) {
    const struct outcome listing =
        run_shell("objdump -d --insn-width=15 \"$(cc -print-file-name=libc.so.6)\" | "
                  "cut -s -f2 | grep -E '^(62|c4|c5) ' | sort -u");
    struct disassembler *disassembler = NULL;
    assert_ok(disassembler_open(INSTRUCTIONS_X86_64, &disassembler));
    size_t checked = 0;
    char *rest = (char *)listing.output;
    for (char *line; (line = strsep(&rest, "\n")) != NULL && *line != '\0'; checked++) {
        uint8_t bytes[INSTRUCTION_MOST_BYTES] = {0};
        uint32_t size = 0;
        while (size < sizeof(bytes) && sscanf(line + 3 * size, "%2hhx", &bytes[size]) == 1) {
            size++;
        }
        struct instruction instruction;
        const bool decoded = disassemble(disassembler, bytes, sizeof(bytes), 0x1000, &instruction);
        ck_assert_msg(decoded && instruction.size == size, "%s gives %s", line, instruction.text);
    }
    ck_assert_uint_gt(checked, 100);
    disassembler_close(disassembler);
}

static const struct {
    enum instruction_set set;
    uint8_t bytes[8];
    const char *text;
    enum instruction_flow flow;
    enum memory_access access;
} samples[] = {
    {INSTRUCTIONS_X86_64,
     {0x0f, 0x11, 0x07},
     "movups xmmword ptr [rdi], xmm0",
     FLOW_ONWARD,
     ACCESS_STORE},
    {INSTRUCTIONS_X86_64, {0x83, 0x3f, 0x00}, "cmp dword ptr [rdi], 0", FLOW_ONWARD, ACCESS_LOAD},
    {INSTRUCTIONS_X86_64, {0xff, 0x10}, "call qword ptr [rax]", FLOW_CALL, ACCESS_LOAD},
    {INSTRUCTIONS_A64, {0x01, 0x00, 0x00, 0xb9}, "str w1, [x0]", FLOW_ONWARD, ACCESS_STORE},
    {INSTRUCTIONS_A64, {0x00, 0x01, 0x3f, 0xd6}, "blr x8", FLOW_CALL, ACCESS_NONE},
    {INSTRUCTIONS_A32, {0x1e, 0xff, 0x2f, 0xe1}, "bx lr", FLOW_RETURN, ACCESS_NONE},
    {INSTRUCTIONS_THUMB, {0x10, 0xbd}, "pop {r4, pc}", FLOW_RETURN, ACCESS_NONE},
};

START_TEST(each_instruction_set_is_decoded) {
    struct disassembler *disassembler = NULL;
    struct instruction instruction;
    assert_ok(disassembler_open(samples[_i].set, &disassembler));
    ck_assert(
        disassemble(disassembler, samples[_i].bytes, sizeof(samples[_i].bytes), 0, &instruction));
    ck_assert_str_eq(instruction.text, samples[_i].text);
    ck_assert_int_eq(instruction.flow, samples[_i].flow);
    ck_assert_int_eq(instruction.access, samples[_i].access);
    ck_assert(!disassemble(disassembler, samples[_i].bytes, 1, 0, &instruction));
    disassembler_close(disassembler);
}

SUITE(disassemble) {
    tcase_add_test(tests, instructions_are_as_long_as_objdump_says);
    ADD_FOR_EACH(tests, each_instruction_set_is_decoded, samples);
}
