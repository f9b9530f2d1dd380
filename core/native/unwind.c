#include "core/native/unwind.h"

#include <dwarf.h>

#include "core/arch/trap_frame.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/native/call_frames.h"
#include "core/native/disassemble.h"

#define WORD sizeof(uint64_t)
#define ENTRY_CODE_BYTES 64 /* of _start, which older toolchains leave without rules */
#define INSTRUCTIONS_TO_RETURN 64

static struct registers preserved_by_call(const struct processor *processor,
                                          const struct registers *registers) {
    struct registers caller = *registers;
    caller.known &= processor->callee_saved;
    return caller;
}

/* Leaves `caller` alone if the rules do not say that the register was saved; `*undefined` then
 * tells "it is gone" from "it is unchanged". */
static struct error *restore_register(const struct frame_state *state, Dwarf_Frame *frame,
                                      uint32_t number, struct registers *caller, bool *undefined) {
    Dwarf_Op room[3];
    Dwarf_Op *steps = NULL;
    size_t count = 0;
    if (dwarf_frame_register(frame, (int)number, room, &steps, &count) != 0) {
        return error_create(ERROR_DAMAGED, "the frame's unwinding rules are damaged");
    }
    *undefined = count == 0 && steps != NULL;
    if (count == 0) {
        return NULL;
    }
    uint64_t result = 0;
    TRY(call_frame_evaluate(state, steps, count, &result));
    if (steps[0].atom == DW_OP_regx) {
        registers_set(caller, number, result, state->registers->saved_at[steps[0].number]);
    } else if (steps[count - 1].atom == DW_OP_stack_value) {
        registers_set(caller, number, result, 0);
    } else {
        uint64_t value = 0;
        TRY(memory_read_unsigned(state->memory, result, WORD, &value));
        registers_set(caller, number, value, result);
    }
    return NULL;
}

static struct error *unwind_by_rules(const struct process *process, Dwarf_Frame *frame,
                                     const struct registers *registers, struct native_step *step) {
    const struct processor *processor = process->processor;
    struct frame_state state = {.memory = &process->memory, .registers = registers};
    Dwarf_Op *steps = NULL;
    size_t count = 0;
    if (dwarf_frame_cfa(frame, &steps, &count) != 0 || count == 0) {
        return error_create(ERROR_DAMAGED, "the frame's unwinding rules are damaged");
    }
    TRY(call_frame_evaluate(&state, steps, count, &state.frame_address));
    /* The return address stays in a link register until the function saves it. */
    struct registers returned = *registers;
    const uint32_t link = (uint32_t)dwarf_frame_info(frame, NULL, NULL, NULL);
    if (link >= processor->register_count) {
        return error_create(ERROR_DAMAGED, "the frame's unwinding rules are damaged");
    }
    returned.known &= ~(UINT64_C(1) << processor->pc);
    TRY(restore_register(&state, frame, link, &returned, &step->outermost));
    if (step->outermost) {
        return NULL;
    }
    if (!registers_know(&returned, link)) {
        return error_create(ERROR_DAMAGED, "the return address is in a register that is not known");
    }
    step->caller = preserved_by_call(processor, registers);
    for (uint32_t number = 0; number < processor->register_count; number++) {
        bool undefined = false;
        if ((processor->callee_saved >> number & 1) != 0 &&
            !succeeded(restore_register(&state, frame, number, &step->caller, &undefined))) {
            step->caller.known &= ~(UINT64_C(1) << number);
        }
    }
    registers_set(&step->caller, processor->sp, state.frame_address, 0);
    registers_set(&step->caller, processor->pc,
                  process_code_address(process, returned.values[link]), returned.saved_at[link]);
    return NULL;
}

static bool may_be_code(const struct process *process, uint64_t address) {
    const struct segment *segment = memory_segment(&process->memory, address);
    /* gcore does not record the permissions of what it leaves out. */
    return segment != NULL && ((segment->permissions & SEGMENT_EXECUTABLE) != 0 ||
                               segment->state == SEGMENT_FILE_MISSING);
}

static bool follows_call(const struct process *process, uint64_t address) {
    const uint8_t *code = memory_view(&process->memory, address - CALL_MOST_BYTES, CALL_MOST_BYTES);
    return may_be_code(process, address) &&
           (code == NULL || process->processor->ends_with_call(code + CALL_MOST_BYTES));
}

/* As if the function had only just been called. */
static bool guess_from_entry(const struct process *process, const struct registers *registers,
                             struct registers *caller) {
    const struct processor *processor = process->processor;
    uint64_t sp = registers->values[processor->sp];
    uint64_t pc = registers->values[processor->link];
    uint64_t saved_at = registers->saved_at[processor->link];
    bool known = registers_know(registers, processor->link);
    if (processor->link == processor->pc) {
        known = memory_peek(&process->memory, sp, WORD, &pc);
        saved_at = sp;
        sp += WORD;
    }
    *caller = preserved_by_call(processor, registers);
    registers_set(caller, processor->sp, sp, 0);
    registers_set(caller, processor->pc, process_code_address(process, pc), saved_at);
    return known && follows_call(process, caller->values[processor->pc]);
}

/* Whether it could move the stack or the return address, or be followed by another function. */
static bool hides_the_return(const struct instruction *instruction) {
    static const char *const starts[] = {"push", "pop", "leave", "enter", "ud", "int",
                                         "hlt",  "brk", "sys",   "svc",   "br"};
    for (size_t index = 0; index < COUNT_OF(starts); index++) {
        if (string_starts_with(instruction->mnemonic, starts[index])) {
            return true;
        }
    }
    return instruction->flow == FLOW_CALL || strstr(instruction->text, "sp") != NULL ||
           strstr(instruction->text, "x30") != NULL;
}

/* Routines in assembly language, such as the JVM's SpinPause and its copying loops, have no rules
 * and no frame. One path from the pc to a return that leaves the stack alone proves that. */
static bool returns_without_frame(const struct process *process, uint64_t pc) {
    const enum instruction_set set = instruction_set_of(process->processor);
    struct disassembler *disassembler;
    if (set > INSTRUCTIONS_A64 || !succeeded(disassembler_open(set, &disassembler))) {
        return false;
    }
    struct instruction instruction;
    bool returns = false;
    for (uint32_t count = 0; count < INSTRUCTIONS_TO_RETURN && !returns &&
                             disassemble_at(disassembler, &process->memory, pc, &instruction) &&
                             !hides_the_return(&instruction);
         count++) {
        const bool always_jumps =
            strstr(instruction.mnemonic, "jmp") != NULL || strcmp(instruction.mnemonic, "b") == 0;
        if (always_jumps && instruction.access != ACCESS_NONE) {
            break;
        }
        returns = instruction.flow == FLOW_RETURN;
        pc = always_jumps ? instruction.target : pc + instruction.size;
    }
    disassembler_close(disassembler);
    return returns;
}

/* Where this function saved the other registers is not known, so they are lost. */
static bool guess_from_frame_pointer(const struct process *process,
                                     const struct registers *registers, struct registers *caller) {
    const struct processor *processor = process->processor;
    const uint64_t fp = registers->values[processor->fp];
    const uint64_t sp = registers->values[processor->sp];
    const uint8_t *record = memory_view(&process->memory, fp, 2 * WORD);
    if (!registers_know(registers, processor->fp) || record == NULL || fp % WORD != 0 || fp < sp ||
        fp - sp > LIMIT_GUESSED_FRAME_BYTES) {
        return false;
    }
    *caller = (struct registers){0};
    registers_set(caller, processor->fp, load_u64(record), fp);
    registers_set(caller, processor->pc, process_code_address(process, load_u64(record + WORD)),
                  fp + WORD);
    registers_set(caller, processor->sp, fp + 2 * WORD, 0);
    return may_be_code(process, caller->values[processor->pc]);
}

/* In a function that keeps none, the frame pointer is still that of a caller, and leads past every
 * frame up to that one. */
static bool keeps_frame_pointer(struct process *process, uint64_t pc, bool interrupted) {
    static const uint8_t branch_target[] = {0xf3, 0x0f, 0x1e, 0xfa}; /* endbr64 */
    static const uint8_t prologue[] = {0x55, 0x48, 0x89, 0xe5};      /* push rbp; mov rbp, rsp */
    static const uint8_t pop_rbp = 0x5d;
    static const uint8_t leave = 0xc9;
    const uint64_t inside = interrupted ? pc : pc - 1;
    struct native_location place;
    if (process->processor->architecture != ARCHITECTURE_X86_64 ||
        !native_symbol(process, inside, &place) || place.symbol == NULL) {
        return false;
    }
    const uint8_t *code = memory_view(&process->memory, inside - place.offset, place.offset);
    if (code == NULL || place.offset < sizeof(prologue)) {
        return false;
    }
    const size_t start =
        memcmp(code, branch_target, sizeof(branch_target)) == 0 ? sizeof(branch_target) : 0;
    const uint8_t last = code[place.offset - 1];
    return place.offset >= start + sizeof(prologue) &&
           memcmp(code + start, prologue, sizeof(prologue)) == 0 &&
           !(interrupted && (last == pop_rbp || last == leave));
}

static struct error *unwind_by_guess(struct process *process, const struct registers *registers,
                                     bool interrupted, struct native_step *step) {
    const uint64_t pc = registers->values[process->processor->pc];
    const bool in_code = may_be_code(process, pc);
    /* Where there is no code, none has run to move the stack: so this is no guess. */
    if (interrupted && (!in_code || returns_without_frame(process, pc)) &&
        guess_from_entry(process, registers, &step->caller)) {
        return NULL;
    }
    step->outermost = process->entry_point != 0 && pc - process->entry_point < ENTRY_CODE_BYTES;
    if (step->outermost) {
        return NULL;
    }
    step->guessed = true;
    if ((interrupted || in_code) && guess_from_frame_pointer(process, registers, &step->caller)) {
        step->may_skip = !keeps_frame_pointer(process, pc, interrupted);
        return NULL;
    }
    if (interrupted && guess_from_entry(process, registers, &step->caller)) {
        step->may_skip = true;
        return NULL;
    }
    const uint64_t sp = registers->values[process->processor->sp];
    if (memory_view(&process->memory, sp, WORD) == NULL) {
        return error_context(memory_explain(&process->memory, sp, WORD), "the stack");
    }
    if (!in_code) {
        return error_at(ERROR_DAMAGED, pc, ADDRESS_FORMAT " is not in any code", pc);
    }
    if (memory_view(&process->memory, pc, 1) == NULL) {
        return memory_explain(&process->memory, pc, 1);
    }
    const struct module *module = module_at(process, pc);
    return error_at(
        ERROR_NOT_FOUND, pc,
        "the code at " ADDRESS_FORMAT " has no unwinding rules and no frame pointer%s", pc,
        module != NULL && module->is_incomplete
            ? "; its file is not here or is another build: name it with --sysroot or --jdk"
            : "");
}

/* nop; mov rsp, r12; add rsp, and then a size and the pops below. */
static const uint8_t switch_back[] = {0x90, 0x4c, 0x89, 0xe4, 0x48, 0x81, 0xc4};

bool native_returns_to_other_stack(const struct process *process, uint64_t pc) {
    static const uint8_t pops[] = {0x41, 0x5f, 0x41, 0x5e, 0x41, 0x5d,
                                   0x41, 0x5c, 0x5b, 0x5d, 0xc3};
    const uint8_t *code = memory_view(&process->memory, pc, sizeof(switch_back) + 4 + sizeof(pops));
    return process->processor->architecture == ARCHITECTURE_X86_64 && code != NULL &&
           memcmp(code, switch_back, sizeof(switch_back)) == 0 &&
           memcmp(code + sizeof(switch_back) + 4, pops, sizeof(pops)) == 0;
}

/* Does what that code would. */
static struct error *unwind_to_other_stack(const struct process *process,
                                           const struct registers *registers,
                                           struct native_step *step) {
    enum {
        R12 = 12
    };
    const struct processor *processor = process->processor;
    const uint32_t popped[] = {15, 14, 13, R12, 3, processor->fp, processor->pc};
    struct reader reader = {.memory = &process->memory};
    uint64_t sp =
        registers->values[R12] +
        reader_unsigned(&reader, registers->values[processor->pc] + sizeof(switch_back), 4);
    for (size_t index = 0; index < COUNT_OF(popped); index++, sp += WORD) {
        registers_set(&step->caller, popped[index], reader_word(&reader, sp), sp);
    }
    registers_set(&step->caller, processor->sp, sp, 0);
    return registers_know(registers, R12) || reader.error != NULL
               ? reader.error
               : error_create(ERROR_NOT_FOUND, "the stack that a signal handler left is not known");
}

struct error *native_unwind(struct process *process, const struct registers *registers,
                            bool interrupted, struct native_step *step) {
    const struct processor *processor = process->processor;
    const uint64_t pc = registers->values[processor->pc];
    *step = (struct native_step){0};
    struct trap_frame trap;
    if (trap_frame_returned_to(process, registers, &trap)) {
        step->caller = trap.registers;
        step->signal_frame = true;
        return NULL;
    }
    /* A call that never returns may be the last instruction of its function. */
    const uint64_t inside = interrupted ? pc : pc - 1;
    const struct module *module = module_at(process, inside);
    Dwarf_Frame *frame = module != NULL ? call_frame_at(image_of(module), inside) : NULL;
    if (frame == NULL && native_returns_to_other_stack(process, pc)) {
        return unwind_to_other_stack(process, registers, step);
    }
    TRY(frame != NULL ? unwind_by_rules(process, frame, registers, step)
                      : unwind_by_guess(process, registers, interrupted, step));
    const uint64_t sp = registers->values[processor->sp];
    const uint64_t caller_sp = step->caller.values[processor->sp];
    if (!step->outermost && (caller_sp < sp || (caller_sp == sp && !interrupted))) {
        return error_at(ERROR_DAMAGED, sp,
                        "the frame at " ADDRESS_FORMAT " leads back down the stack", sp);
    }
    /* Damaged rules that read nothing from the stack could otherwise climb for ever. */
    return step->outermost || memory_segment(&process->memory, caller_sp - 1) != NULL ||
                   memory_segment(&process->memory, caller_sp) != NULL
               ? NULL
               : error_at(ERROR_DAMAGED, sp, "the frame at " ADDRESS_FORMAT " leads off the stack",
                          sp);
}
