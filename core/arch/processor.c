#include "core/arch/processor.h"

#define REGISTER(number) (UINT64_C(1) << (number))
#define REGISTER_RANGE(first, last) (REGISTER((last) + 1) - REGISTER(first))

static const char *const x86_64_names[] = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi",
                                           "rbp", "rsp", "r8",  "r9",  "r10", "r11",
                                           "r12", "r13", "r14", "r15", "rip", "eflags"};

/* The orders of the kernel's user_regs_struct and of its sigcontext. */
static const uint8_t x86_64_core_slots[] = {10, 12, 11, 5, 13, 14, 4, 19, 9,
                                            8,  7,  6,  3, 2,  1,  0, 16, 18};
static const uint8_t x86_64_signal_slots[] = {13, 12, 14, 11, 9, 8, 10, 15, 0,
                                              1,  2,  3,  4,  5, 6, 7,  16, 17};

static const char *const aarch64_names[] = {
    "x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",    "x10", "x11",
    "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",   "x22", "x23",
    "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp",  "pc",  "pstate"};

static const uint8_t aarch64_slots[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11,
                                        12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23,
                                        24, 25, 26, 27, 28, 29, 30, 31, 32, 33};

static const char *const arm_names[] = {"r0", "r1",  "r2",  "r3",  "r4", "r5", "r6", "r7",  "r8",
                                        "r9", "r10", "r11", "r12", "sp", "lr", "pc", "cpsr"};

static const struct processor processors[] = {
    [ARCHITECTURE_X86_64] =
        {
            .architecture = ARCHITECTURE_X86_64,
            .name = "x86-64",
            .register_names = x86_64_names,
            .register_count = COUNT_OF(x86_64_names),
            .pc = 16,
            .sp = 7,
            .fp = 6,
            .flags = 17,
            .latch = 15,
            .callee_saved = REGISTER(3) | REGISTER(6) | REGISTER_RANGE(12, 15),
            .core_slots = x86_64_core_slots,
            .signal_slots = x86_64_signal_slots,
        },
    [ARCHITECTURE_AARCH64] =
        {
            .architecture = ARCHITECTURE_AARCH64,
            .name = "aarch64",
            .register_names = aarch64_names,
            .register_count = COUNT_OF(aarch64_names),
            .pc = 32,
            .sp = 31,
            .fp = 29,
            .flags = 33,
            .latch = 28,
            .callee_saved = REGISTER_RANGE(19, 29),
            .core_slots = aarch64_slots,
            .signal_slots = aarch64_slots,
        },
    /* Only trace snapshots come from this one, so it has neither cores nor signals. */
    [ARCHITECTURE_ARM] =
        {
            .architecture = ARCHITECTURE_ARM,
            .name = "arm",
            .register_names = arm_names,
            .register_count = COUNT_OF(arm_names),
            .pc = 15,
            .sp = 13,
            .fp = 11,
            .flags = 16,
            .latch = 10,
            .callee_saved = REGISTER_RANGE(4, 11),
        },
};

const struct processor *processor_for(enum architecture architecture) {
    return &processors[architecture];
}
