#include "core/arch/trap_frame.h"
#include "core/base/bytes.h"

static const char *const names[] = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi",
                                    "rbp", "rsp", "r8",  "r9",  "r10", "r11",
                                    "r12", "r13", "r14", "r15", "rip", "eflags"};

/* The orders of the kernel's user_regs_struct and of its sigcontext. */
static const uint8_t core_slots[] = {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16, 18};
static const uint8_t signal_slots[] = {13, 12, 14, 11, 9, 8, 10, 15, 0,
                                       1,  2,  3,  4,  5, 6, 7,  16, 17};

static const struct flag_name flag_names[] = {{"CF", 0},  {"PF", 2},  {"AF", 4},  {"ZF", 6},
                                              {"SF", 7},  {"TF", 8},  {"IF", 9},  {"DF", 10},
                                              {"OF", 11}, {"RF", 16}, {"AC", 18}, {NULL, 0}};

/* Offsets in the kernel's rt_sigframe, and in the FXSAVE area that it points at. */
enum {
    FRAME_FLAGS = 8,
    FRAME_LINK = 16,
    FRAME_REGISTERS = 48,
    FRAME_CODE_SEGMENT = FRAME_REGISTERS + 144,
    FRAME_ERROR_CODE = FRAME_REGISTERS + 152,
    FRAME_TRAP_NUMBER = FRAME_REGISTERS + 160,
    FRAME_FAULT_ADDRESS = FRAME_REGISTERS + 176,
    FRAME_FLOAT_STATE = FRAME_REGISTERS + 184,
    FRAME_INFO = 312,
    FRAME_BYTES = FRAME_INFO + 128,
    FLOAT_VECTORS = 160,
    FLOAT_BYTES = 512,
    FLOAT_ALIGNMENT = 64,
};

enum {
    ALL_CONTEXT_FLAGS = 7,
    USER_CODE_SEGMENT = 0x33,
    RESUME_FLAG = 1 << 16,
    PAGE_FAULT = 14,
    PAGE_FAULT_WRITE = 2,
};

static const struct {
    const char *name;
    int32_t signal;
} exceptions[] = {
    [0] = {"divide error", SIGNAL_FPE},
    [3] = {"breakpoint", SIGNAL_TRAP},
    [6] = {"invalid opcode", SIGNAL_ILL},
    [12] = {"stack fault", SIGNAL_BUS},
    [13] = {"general protection fault", SIGNAL_SEGV},
    [PAGE_FAULT] = {"page fault", SIGNAL_SEGV},
    [17] = {"alignment check", SIGNAL_BUS},
    [19] = {"SIMD exception", SIGNAL_FPE},
};

void x86_64_set_exception(struct trap_frame *frame, uint64_t trap, uint64_t error_code) {
    if (trap < COUNT_OF(exceptions) && signal_is_fault(frame->signal.number) &&
        !signal_was_sent(&frame->signal)) {
        frame->exception = exceptions[trap].name;
        if (trap == PAGE_FAULT) {
            frame->access = (error_code & PAGE_FAULT_WRITE) != 0 ? ACCESS_STORE : ACCESS_LOAD;
        }
    }
}

/* The kernel fills the siginfo in only for a handler that asked for it. The trap number is always
 * there, but is an old one unless this is a fault, which the resume flag tells. */
static void read_cause(const uint8_t *bytes, struct trap_frame *frame) {
    const uint64_t trap = load_u64(bytes + FRAME_TRAP_NUMBER);
    const bool is_known = trap < COUNT_OF(exceptions) && exceptions[trap].name != NULL;
    frame->signal = signal_info_decode(bytes + FRAME_INFO);
    if (frame->signal.number == 0 && is_known &&
        (frame->registers.values[x86_64_processor.flags] & RESUME_FLAG) != 0) {
        frame->signal = (struct signal_info){.number = exceptions[trap].signal,
                                             .code = SIGNAL_CODE_UNKNOWN,
                                             .has_address = trap == PAGE_FAULT,
                                             .address = load_u64(bytes + FRAME_FAULT_ADDRESS)};
    }
    x86_64_set_exception(frame, trap, load_u64(bytes + FRAME_ERROR_CODE));
}

static bool read_frame(const struct process *process, uint64_t address, struct trap_frame *frame) {
    const uint8_t *bytes = memory_view(&process->memory, address, FRAME_BYTES);
    if (bytes == NULL || load_u64(bytes + FRAME_FLAGS) > ALL_CONTEXT_FLAGS ||
        load_u64(bytes + FRAME_LINK) != 0 ||
        load_u16(bytes + FRAME_CODE_SEGMENT) != USER_CODE_SEGMENT) {
        return false;
    }
    const uint64_t float_state = load_u64(bytes + FRAME_FLOAT_STATE);
    if (float_state % FLOAT_ALIGNMENT != 0 || float_state - address > 2 * FRAME_BYTES) {
        return false;
    }
    const uint8_t *floats = memory_view(&process->memory, float_state, FLOAT_BYTES);
    *frame = (struct trap_frame){.address = address,
                                 .vectors = floats != NULL ? floats + FLOAT_VECTORS : NULL};
    trap_frame_load_registers(&x86_64_processor, address + FRAME_REGISTERS, bytes + FRAME_REGISTERS,
                              frame);
    read_cause(bytes, frame);
    return true;
}

/* mov rax, __NR_rt_sigreturn; syscall */
static const uint8_t return_code[] = {0x48, 0xc7, 0xc0, 0x0f, 0x00, 0x00, 0x00, 0x0f, 0x05};

static const struct trap_accessor traps = {
    .read = read_frame,
    .below_sp = sizeof(uint64_t),
    .return_code = return_code,
    .return_code_size = sizeof(return_code),
    .core_vectors = FLOAT_VECTORS,
};

/* A direct call is e8 and four bytes. An indirect one is ff, a ModRM byte whose middle field is 2,
 * and up to five more. */
static bool ends_with_call(const uint8_t *end) {
    bool found = end[-5] == 0xe8;
    for (int length = 2; length <= CALL_MOST_BYTES; length++) {
        found = found || (end[-length] == 0xff && (end[1 - length] >> 3 & 7) == 2);
    }
    return found;
}

const struct processor x86_64_processor = {
    .architecture = ARCHITECTURE_X86_64,
    .name = "x86-64",
    .register_names = names,
    .register_count = COUNT_OF(names),
    .pc = 16,
    .sp = 7,
    .fp = 6,
    .link = 16,
    .flags = 17,
    .latch = 15,
    .callee_saved = REGISTER_BITS(3, 3) | REGISTER_BITS(6, 6) | REGISTER_BITS(12, 15),
    .core_slots = core_slots,
    .signal_slots = signal_slots,
    .flag_names = flag_names,
    .vector_prefix = "xmm",
    .vector_count = 16,
    .ends_with_call = ends_with_call,
    .traps = &traps,
};
