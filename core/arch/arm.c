/* 32-bit Arm. Only trace snapshots come from it, so it has neither cores nor signals. */
#include "core/arch/processor.h"

static const char *const names[] = {"r0", "r1",  "r2",  "r3",  "r4", "r5", "r6", "r7",  "r8",
                                    "r9", "r10", "r11", "r12", "sp", "lr", "pc", "cpsr"};

static const struct flag_name flag_names[] = {{"N", 31}, {"Z", 30}, {"C", 29}, {"V", 28},
                                              {"Q", 27}, {"E", 9},  {"A", 8},  {"I", 7},
                                              {"F", 6},  {"T", 5},  {NULL, 0}};

const struct processor arm_processor = {
    .architecture = ARCHITECTURE_ARM,
    .name = "arm",
    .register_names = names,
    .register_count = COUNT_OF(names),
    .pc = 15,
    .sp = 13,
    .fp = 11,
    .link = 14,
    .flags = 16,
    .latch = 10,
    .callee_saved = REGISTER_BITS(4, 11),
    .flag_names = flag_names,
};
