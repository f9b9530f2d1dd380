#include "core/arch/trap_frame.h"
#include "core/base/bytes.h"

static const char *const names[] = {"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",    "x7",  "x8",
                                    "x9",  "x10", "x11", "x12", "x13", "x14", "x15",   "x16", "x17",
                                    "x18", "x19", "x20", "x21", "x22", "x23", "x24",   "x25", "x26",
                                    "x27", "x28", "x29", "x30", "sp",  "pc",  "pstate"};

static const uint8_t slots[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
                                17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33};

static const struct flag_name flag_names[] = {{"N", 31},   {"Z", 30},  {"C", 29},    {"V", 28},
                                              {"DIT", 24}, {"SS", 21}, {"SSBS", 12}, {NULL, 0}};

/* Offsets in the kernel's rt_sigframe: a siginfo, then a ucontext that ends in a list of records,
 * of which the vector registers' is always the first. */
enum {
    FRAME_FLAGS = 128,
    FRAME_LINK = 136,
    FRAME_REGISTERS = 128 + 176 + 8,
    FRAME_VECTOR_RECORD = 128 + 176 + 288,
    RECORD_SIZE = 4,
    RECORD_VECTORS = 16,
    VECTOR_RECORD_BYTES = 528,
    VECTOR_RECORD_MAGIC = 0x46508001,
};

static bool read_frame(const struct process *process, uint64_t address, struct trap_frame *frame) {
    const uint8_t *bytes =
        memory_view(&process->memory, address, FRAME_VECTOR_RECORD + VECTOR_RECORD_BYTES);
    if (bytes == NULL || load_u64(bytes + FRAME_FLAGS) != 0 || load_u64(bytes + FRAME_LINK) != 0 ||
        load_u32(bytes + FRAME_VECTOR_RECORD) != VECTOR_RECORD_MAGIC ||
        load_u32(bytes + FRAME_VECTOR_RECORD + RECORD_SIZE) != VECTOR_RECORD_BYTES) {
        return false;
    }
    *frame = (struct trap_frame){.address = address,
                                 .signal = signal_info_decode(bytes),
                                 .vectors = bytes + FRAME_VECTOR_RECORD + RECORD_VECTORS};
    trap_frame_load_registers(&aarch64_processor, address + FRAME_REGISTERS,
                              bytes + FRAME_REGISTERS, frame);
    return true;
}

/* mov x8, #__NR_rt_sigreturn; svc #0 */
static const uint8_t return_code[] = {0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4};

static const struct trap_accessor traps = {
    .read = read_frame,
    .return_code = return_code,
    .return_code_size = sizeof(return_code),
};

/* bl, or blr with any register */
static bool ends_with_call(const uint8_t *end) {
    const uint32_t instruction = load_u32(end - sizeof(instruction));
    return (instruction & 0xfc000000) == 0x94000000 || (instruction & 0xfffffc1f) == 0xd63f0000;
}

const struct processor aarch64_processor = {
    .architecture = ARCHITECTURE_AARCH64,
    .name = "aarch64",
    .register_names = names,
    .register_count = COUNT_OF(names),
    .pc = 32,
    .sp = 31,
    .fp = 29,
    .link = 30,
    .flags = 33,
    .latch = 28,
    .callee_saved = REGISTER_BITS(19, 29),
    .core_slots = slots,
    .signal_slots = slots,
    .flag_names = flag_names,
    .vector_prefix = "v",
    .vector_count = 32,
    .ends_with_call = ends_with_call,
    .traps = &traps,
};
