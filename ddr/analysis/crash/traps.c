#include "ddr/analysis/crash/traps.h"

#include "core/base/text.h"
#include "ddr/model/code.h"
#include "ddr/model/crash.h"

enum {
    /* Linux maps nothing below this, so an address there is a field or element of null. */
    NULL_ZONE_BYTES = 64 << 10,
    PAGE_BYTES = 4 << 10,
    /* How far one frame, or the VM's probe below it, can reach past the end of a stack. */
    STACK_REACH_BYTES = 256 << 10,
    SIGNAL_FRAME_MOST_BYTES = 16 << 10,
    CODE_INTEGER_DIVISION = 1,
    CODE_MISALIGNED = 1,
};

const char *trap_kind_name(enum trap_kind kind) {
    static const char *const names[] = {
        [TRAP_NONE] = "none",
        [TRAP_INTERRUPT] = "interrupt",
        [TRAP_WILD_ACCESS] = "memory_fault",
        [TRAP_WILD_JUMP] = "memory_fault",
        [TRAP_STACK_OVERFLOW] = "stack_overflow",
        [TRAP_ARITHMETIC] = "arithmetic",
        [TRAP_ILLEGAL_INSTRUCTION] = "illegal_instruction",
        [TRAP_NULL_CHECK] = "null_check",
        [TRAP_SAFEPOINT_POLL] = "safepoint_poll",
        [TRAP_STACK_BANG] = "stack_bang",
    };
    return names[kind];
}

void trap_note_doubts(const struct trap_frame *frame, struct notes *notes) {
    if (frame->inferred) {
        notes_warn(notes, "the stack could not be unwound, so the signal frame was found by "
                          "searching it, and could be a stale one");
    }
    if (frame->overridden) {
        notes_warn(notes,
                   "the trap frame holds values from !trapframe set: !trapframe reset drops them");
    }
}

static bool is_writable(const struct memory *memory, uint64_t address) {
    const struct segment *segment = memory_segment(memory, address);
    return segment != NULL && (segment->permissions & SEGMENT_WRITABLE) != 0;
}

static bool stack_lies_just_above(const struct memory *memory, uint64_t address) {
    for (uint64_t step = 0; step <= STACK_REACH_BYTES; step += PAGE_BYTES) {
        if (is_writable(memory, address + step)) {
            return true;
        }
    }
    return false;
}

/* With no room left for a signal frame the kernel kills the process outright, and gives no address.
 * The VM lifts a guard once it is hit, so a fault within a thread's stack counts wherever it is. */
static bool ran_out_of_stack(const struct process *process, const struct java_thread *thread,
                             const struct trap_frame *frame) {
    const struct memory *memory = &process->memory;
    const uint64_t sp = frame->registers.values[process->processor->sp];
    if (frame->signal.number != SIGNAL_SEGV) {
        return false;
    }
    if (!frame->signal.has_address) {
        return frame->address == 0 &&
               (is_writable(memory, sp)
                    ? sp - memory_segment(memory, sp)->start < SIGNAL_FRAME_MOST_BYTES
                    : stack_lies_just_above(memory, sp));
    }
    const uint64_t address = frame->signal.address;
    if (thread != NULL && thread->stack_low <= address && address < thread->stack_high) {
        return true;
    }
    if (!is_writable(memory, sp)) {
        return address - (sp - PAGE_BYTES) < STACK_REACH_BYTES && stack_lies_just_above(memory, sp);
    }
    return address < sp && sp - address < NULL_ZONE_BYTES;
}

static enum trap_kind classify_access(struct target *target, const struct java_thread *thread,
                                      const struct trap_frame *frame, const struct trap *trap) {
    const struct memory *memory = &target->process->memory;
    const struct signal_info *signal = &frame->signal;
    const struct segment *code = memory_segment(memory, trap->pc);
    if (signal->has_address ? signal->address == trap->pc : code == NULL) {
        return TRAP_WILD_JUMP;
    }
    const bool in_java = vm_locate_code(target->vm, trap->pc, &(struct generated_code){0});
    if (ran_out_of_stack(target->process, thread, frame)) {
        const uint64_t sp = frame->registers.values[target->process->processor->sp];
        return in_java && signal->has_address && signal->address + PAGE_BYTES <= sp
                   ? TRAP_STACK_BANG
                   : TRAP_STACK_OVERFLOW;
    }
    const struct crash_operations *crash = target_crash_operations(target);
    if (!in_java || !signal->has_address || signal->number != SIGNAL_SEGV ||
        crash->provoked_fault == NULL) {
        return TRAP_WILD_ACCESS;
    }
    static const enum trap_kind kinds[] = {
        [PROVOKED_NOT] = TRAP_WILD_ACCESS,
        [PROVOKED_NULL_CHECK] = TRAP_NULL_CHECK,
        [PROVOKED_SAFEPOINT_POLL] = TRAP_SAFEPOINT_POLL,
    };
    return kinds[crash->provoked_fault(target->vm, trap->pc, trap->instruction.text,
                                       signal->address)];
}

/* TRAP_WILD_ACCESS stands for any fault in an access. */
static enum trap_kind classify_signal(const struct signal_info *signal) {
    if (!signal_is_fault(signal->number) || signal_was_sent(signal)) {
        return TRAP_INTERRUPT;
    }
    return signal->number == SIGNAL_FPE ? TRAP_ARITHMETIC
           : signal->number == SIGNAL_ILL || signal->number == SIGNAL_TRAP
               ? TRAP_ILLEGAL_INSTRUCTION
               : TRAP_WILD_ACCESS;
}

struct trap trap_classify_recorded(const struct processor *processor,
                                   const struct trap_frame *frame) {
    struct trap trap = {.kind = classify_signal(&frame->signal),
                        .pc = frame->registers.values[processor->pc],
                        .instruction = {.flow = FLOW_ONWARD, .base = NO_REGISTER}};
    if (trap.kind == TRAP_WILD_ACCESS && frame->signal.has_address &&
        registers_know(&frame->registers, processor->pc) && frame->signal.address == trap.pc) {
        trap.kind = TRAP_WILD_JUMP;
    }
    return trap;
}

struct error *trap_classify(struct target *target, const struct java_thread *thread,
                            const struct trap_frame *frame, struct trap *trap) {
    const struct process *process = target->process;
    const struct signal_info *signal = &frame->signal;
    *trap = (struct trap){.pc = frame->registers.values[process->processor->pc]};
    struct disassembler *disassembler = NULL;
    TRY(disassembler_open(instruction_set_of(process->processor), &disassembler));
    trap->decoded = disassemble_at(disassembler, &process->memory, trap->pc, &trap->instruction);
    disassembler_close(disassembler);
    trap->kind = classify_signal(signal);
    if (frame->address == 0 && (signal->number == 0 || signal->number == SIGNAL_STOP)) {
        trap->kind = TRAP_NONE;
    } else if (trap->kind == TRAP_WILD_ACCESS) {
        trap->kind = classify_access(target, thread, frame, trap);
    }
    return NULL;
}

static void describe_address(const struct process *process, uint64_t address, struct text *text) {
    const struct segment *segment =
        process != NULL ? memory_segment(&process->memory, address) : NULL;
    if (segment == NULL && address < NULL_ZONE_BYTES) {
        text_format(text, address == 0 ? "null" : "null + " ADDRESS_FORMAT, address);
        return;
    }
    const char *quality = "";
    if (segment == NULL) {
        quality = process != NULL ? "unmapped " : "";
    } else if (segment->permissions == 0) {
        quality = "protected ";
    } else if ((segment->permissions & SEGMENT_WRITABLE) == 0) {
        quality = "read-only ";
    }
    text_format(text, "%saddress " ADDRESS_FORMAT, quality, address);
}

/* x86-64 does not tell the address of an access that lies outside all possible ones. */
static void describe_unnamed_address(const struct trap_frame *frame, const struct trap *trap,
                                     struct text *text) {
    const struct instruction *instruction = &trap->instruction;
    if (instruction->base == NO_REGISTER || instruction->indexed) {
        text_append(text, "an invalid address");
        return;
    }
    text_format(text, "invalid or misaligned address " ADDRESS_FORMAT,
                frame->registers.values[instruction->base] + (uint64_t)instruction->displacement);
}

static void describe_access(const struct process *process, const struct trap_frame *frame,
                            const struct trap *trap, struct text *text) {
    static const char *const verbs[] = {
        [ACCESS_NONE] = "access to", [ACCESS_LOAD] = "load from", [ACCESS_STORE] = "store to"};
    const struct signal_info *signal = &frame->signal;
    if (!signal->has_address && trap->instruction.access == ACCESS_NONE &&
        trap->instruction.flow != FLOW_ONWARD) {
        text_append(text, trap->instruction.flow == FLOW_RETURN
                              ? "return to an invalid address (a smashed stack)"
                              : "call through an invalid pointer");
        return;
    }
    text_format(text, "%s ",
                verbs[frame->access != ACCESS_NONE ? frame->access : trap->instruction.access]);
    const struct file_mapping *file =
        process != NULL ? process_mapping(process, signal->address) : NULL;
    if (!signal->has_address) {
        describe_unnamed_address(frame, trap, text);
    } else if (signal->number == SIGNAL_BUS && signal->code == CODE_MISALIGNED) {
        text_format(text, "misaligned address " ADDRESS_FORMAT, signal->address);
    } else if (signal->number == SIGNAL_BUS && file != NULL) {
        text_format(text,
                    "offset " ADDRESS_FORMAT
                    " of the mapped file %s (which has shrunk, or cannot be read)",
                    file->file_offset + (signal->address - file->start), file->path);
    } else {
        describe_address(process, signal->address, text);
    }
}

static void describe_interrupt(const struct process *process, const struct signal_info *signal,
                               struct text *text) {
    text_append(text, signal->number != 0 ? signal_name(signal->number) : "a signal");
    if (!signal_was_sent(signal)) {
        text_append(text, signal->code == SIGNAL_CODE_UNKNOWN ? ", whose sender is not recorded"
                                                              : " sent by the kernel");
    } else if (process == NULL) {
        text_append(text, " sent by a process");
    } else if (signal->sender == process->pid) {
        text_append(text, " sent by the process itself");
    } else if (signal->sender == 0) {
        text_append(text, " sent from outside the container");
    } else {
        text_format(text, " sent from outside, by process %" PRIu32 " of user %" PRIu32,
                    signal->sender, signal->sender_user);
    }
}

void trap_describe(const struct process *process, const struct trap_frame *frame,
                   const struct trap *trap, struct text *text) {
    static const char *const phrases[] = {
        [TRAP_NONE] = "no signal",
        [TRAP_STACK_OVERFLOW] = "native stack overflow",
        [TRAP_ARITHMETIC] = "floating-point exception",
        [TRAP_ILLEGAL_INSTRUCTION] = "illegal instruction",
        [TRAP_NULL_CHECK] = "the VM's own null check (a NullPointerException)",
        [TRAP_SAFEPOINT_POLL] = "the VM's own safepoint poll",
        [TRAP_STACK_BANG] = "the VM's own stack bang (a StackOverflowError)",
    };
    if (trap->kind == TRAP_INTERRUPT) {
        describe_interrupt(process, &frame->signal, text);
    } else if (trap->kind == TRAP_WILD_ACCESS) {
        describe_access(process, frame, trap, text);
    } else if (trap->kind == TRAP_WILD_JUMP) {
        text_format(text,
                    trap->pc == 0 ? "call through a null pointer"
                                  : "jump to " ADDRESS_FORMAT " (where there is no code)",
                    trap->pc);
    } else if (trap->kind == TRAP_ARITHMETIC && frame->signal.code == CODE_INTEGER_DIVISION) {
        text_append(text, "integer division by zero (or overflow)");
    } else if (frame->signal.number == SIGNAL_TRAP) {
        text_append(text, "breakpoint instruction");
    } else {
        text_append(text, phrases[trap->kind]);
    }
}
