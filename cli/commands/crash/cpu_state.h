/* The registers that !trapframe, !disasm and !hexdump start from. */
#ifndef CLI_COMMANDS_CRASH_CPU_STATE_H
#define CLI_COMMANDS_CRASH_CPU_STATE_H

#include "cli/query/command.h"
#include "core/arch/trap_frame.h"
#include "ddr/model/threads.h"

struct cpu_state {
    const char *name; /* the thread's, or a board's core's; may be null */
    const struct processor *processor;
    struct trap_frame frame;
    bool thumb;
    const struct java_thread *thread;   /* null for a board's core */
    const struct native_thread *native; /* null unless the dump is a core */
};

/* The principal trap frame of a thread; for a virtual thread, its carrier's. */
MUST_USE struct error *cpu_state_of_thread(struct call *call, const struct java_thread *thread,
                                           struct cpu_state *state);

/* The same for the one thread or core that `word` names, or with null for the default one. */
MUST_USE struct error *cpu_state_named(struct call *call, const char *word,
                                       struct cpu_state *state);

/* By the processor's own name, or as pc, sp, fp or latch. NO_REGISTER if there is none. */
uint32_t register_named(const struct processor *processor, const char *name);

/* An address, a register of the default thread, or the path of an object. */
MUST_USE struct error *call_parse_place(struct call *call, const char *word, uint64_t *address);

#endif
