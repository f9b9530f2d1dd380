/* What differs between processors, one table for each. */
#ifndef CORE_ARCH_PROCESSOR_H
#define CORE_ARCH_PROCESSOR_H

#include "core/base/common.h"

enum architecture {
    ARCHITECTURE_X86_64,
    ARCHITECTURE_AARCH64,
    ARCHITECTURE_ARM,
};

enum memory_access {
    ACCESS_NONE,
    ACCESS_LOAD,
    ACCESS_STORE, /* or load and store */
};

#define CALL_MOST_BYTES 7
#define REGISTERS_MOST 36
#define NO_REGISTER UINT32_MAX

/* General registers by their DWARF numbers, followed by the processor's other ones. */
struct registers {
    uint64_t values[REGISTERS_MOST];
    uint64_t known; /* bit n is set if values[n] is known */
    /* The register map: where in memory each value was found, or 0 if it was in no memory. */
    uint64_t saved_at[REGISTERS_MOST];
};

struct flag_name {
    const char *name;
    uint32_t bit;
};

struct processor {
    enum architecture architecture;
    const char *name; /* "x86-64" */
    const char *const *register_names;
    uint32_t register_count;
    uint32_t pc;
    uint32_t sp;
    uint32_t fp;
    uint32_t link; /* holds the return address on entry; the pc where a call pushes it instead */
    uint32_t flags;
    uint32_t latch;        /* the register that points at the thread in Java code */
    uint64_t callee_saved; /* a bit for each register that a C function must preserve */
    /* Where each register lies, in words: in a core's NT_PRSTATUS, and in a signal's context. */
    const uint8_t *core_slots;
    const uint8_t *signal_slots;
    const struct flag_name *flag_names; /* ends with an empty one */
    const char *vector_prefix;          /* "xmm" */
    uint32_t vector_count;
    /* Whether the CALL_MOST_BYTES bytes before `end` finish with a call. */
    bool (*ends_with_call)(const uint8_t *end);
    const struct trap_accessor *traps; /* see core/arch/trap_frame.h */
};

#define REGISTER_BITS(first, last) ((UINT64_C(2) << (last)) - (UINT64_C(1) << (first)))

extern const struct processor x86_64_processor;
extern const struct processor aarch64_processor;
extern const struct processor arm_processor;

const struct processor *processor_for(enum architecture architecture);

static inline bool registers_know(const struct registers *registers, uint32_t number) {
    return (registers->known >> number) & 1;
}

static inline void registers_set(struct registers *registers, uint32_t number, uint64_t value,
                                 uint64_t saved_at) {
    registers->values[number] = value;
    registers->saved_at[number] = saved_at;
    registers->known |= UINT64_C(1) << number;
}

#endif
