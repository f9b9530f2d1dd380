/* Turns OpenCSD's elements, which are ranges of code and events, into single steps. */
#include "core/coresight/trace.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/coresight/decoder.h"

struct stepping {
    const struct trace_source *source;
    const struct memory *memory;
    step_visitor *visit;
    void *context;
    struct disassembler *disassemblers[INSTRUCTIONS_THUMB + 1];
    /* ETMv4 counts cycles after the instruction, so the latest step waits for the next. */
    struct trace_step held;
    char held_text[256];
    bool holding;
    bool started;           /* an instruction has been seen, or missed */
    uint64_t waited_cycles; /* ETMv3 counts them before the instruction */
    bool has_context;
    uint32_t context_id;
};

const char *trace_kind_name(enum trace_kind kind) {
    static const char *const names[] = {
        [TRACE_INSTRUCTION] = "instruction",
        [TRACE_EXCEPTION] = "exception",
        [TRACE_EXCEPTION_RETURN] = "exception_return",
        [TRACE_CONTEXT] = "context",
        [TRACE_GAP] = "gap",
        [TRACE_OVERFLOW] = "overflow",
        [TRACE_MISSING_MEMORY] = "missing_memory",
        [TRACE_DAMAGE] = "damage",
    };
    return names[kind];
}

static struct error *release_held(struct stepping *stepping) {
    const bool holding = stepping->holding;
    stepping->holding = false;
    return holding ? stepping->visit(stepping->context, &stepping->held) : NULL;
}

static struct error *PRINTF_LIKE(3, 4)
    add_step(struct stepping *stepping, struct trace_step step, const char *format, ...) {
    TRY(release_held(stepping));
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(stepping->held_text, sizeof(stepping->held_text), format, arguments);
    va_end(arguments);
    stepping->held = step;
    stepping->held.text = stepping->held_text;
    stepping->holding = true;
    stepping->started |= step.kind != TRACE_CONTEXT;
    return NULL;
}

static enum trace_branch branch_of(const ocsd_generic_trace_elem *range) {
    if (!range->last_instr_exec ||
        (range->last_i_type != OCSD_INSTR_BR && range->last_i_type != OCSD_INSTR_BR_INDIRECT)) {
        return BRANCH_NONE;
    }
    switch (range->last_i_subtype) {
    case OCSD_S_INSTR_BR_LINK:
        return BRANCH_CALL;
    case OCSD_S_INSTR_V8_RET:
    case OCSD_S_INSTR_V7_IMPLIED_RET:
        return BRANCH_RETURN;
    default:
        return range->last_i_type == OCSD_INSTR_BR ? BRANCH_DIRECT : BRANCH_INDIRECT;
    }
}

/* Told from the first halfword, so that an instruction that capstone lacks keeps us in step. */
static uint32_t size_at(const struct memory *memory, enum instruction_set set, uint64_t address) {
    uint64_t first = 0;
    return set == INSTRUCTIONS_THUMB && memory_peek(memory, address, 2, &first) && first < 0xe800
               ? 2
               : 4;
}

static enum instruction_set set_of(const ocsd_generic_trace_elem *range) {
    return range->isa == ocsd_isa_aarch64 ? INSTRUCTIONS_A64
           : range->isa == ocsd_isa_arm   ? INSTRUCTIONS_A32
                                          : INSTRUCTIONS_THUMB;
}

static struct error *add_range(struct stepping *stepping, const ocsd_generic_trace_elem *range) {
    const enum instruction_set set = set_of(range);
    if (stepping->disassemblers[set] == NULL) {
        TRY(disassembler_open(set, &stepping->disassemblers[set]));
    }
    for (uint64_t address = range->st_addr; address < range->en_addr;) {
        struct instruction instruction;
        struct trace_step step = {.has_address = true,
                                  .address = address,
                                  .size = size_at(stepping->memory, set, address)};
        if (memory_view(stepping->memory, address, 2) == NULL) {
            break;
        }
        disassemble_at(stepping->disassemblers[set], stepping->memory, address, &instruction);
        address += step.size;
        if (address >= range->en_addr) {
            step.skipped = !range->last_instr_exec;
            step.branch = branch_of(range);
            step.has_cycles = range->has_cc || stepping->waited_cycles > 0;
            step.cycles = stepping->waited_cycles + (range->has_cc ? range->cycle_count : 0);
            stepping->waited_cycles = 0;
        }
        TRY(add_step(stepping, step, "%s", instruction.text));
    }
    return NULL;
}

static const char *exception_name(const struct trace_source *source, uint32_t number) {
    static const char *const older[16] = {
        [1] = "debug halt",
        [2] = "SMC",
        [3] = "entry to Hyp mode",
        [4] = "asynchronous data abort",
        [8] = "reset",
        [9] = "undefined instruction",
        [10] = "SVC",
        [11] = "prefetch abort",
        [12] = "data abort",
        [14] = "IRQ",
        [15] = "FIQ",
    };
    static const char *const etm4[16] = {
        [0] = "reset",       [1] = "debug halt",   [2] = "call",
        [3] = "trap",        [4] = "system error", [6] = "instruction debug",
        [7] = "data debug",  [10] = "alignment",   [11] = "instruction fault",
        [12] = "data fault", [14] = "IRQ",         [15] = "FIQ",
    };
    /* A microcontroller numbers them in a way of its own. */
    if (number >= 16 ||
        (source->core != NULL && strncasecmp(source->core->type, "Cortex-M", 8) == 0)) {
        return NULL;
    }
    return protocol_is_etm4_or_later(source->protocol) ? etm4[number] : older[number];
}

static struct error *add_exception(struct stepping *stepping, struct trace_step step,
                                   const ocsd_generic_trace_elem *element) {
    const char *name = exception_name(stepping->source, element->exception_number);
    step.kind = TRACE_EXCEPTION;
    step.has_address = element->excep_ret_addr;
    step.address = element->en_addr;
    return add_step(stepping, step, "exception %u%s%s", element->exception_number,
                    name != NULL ? ": " : "", name != NULL ? name : "");
}

static struct error *add_restart(struct stepping *stepping, struct trace_step step,
                                 const ocsd_generic_trace_elem *element) {
    const bool overflow = element->trace_on_reason == TRACE_ON_OVERFLOW;
    step.cycles += stepping->waited_cycles;
    stepping->waited_cycles = 0;
    if (!stepping->started || (stepping->holding && stepping->held.kind == TRACE_OVERFLOW)) {
        return NULL;
    }
    step.kind = overflow ? TRACE_OVERFLOW : TRACE_GAP;
    return add_step(stepping, step, "%s",
                    overflow ? "the trace unit overflowed, and lost some instructions"
                    : element->trace_on_reason == TRACE_ON_EX_DEBUG
                        ? "the core was halted by a debugger"
                        : "tracing was off");
}

static struct error *add_lost_sync(struct stepping *stepping, uint64_t offset,
                                   const ocsd_generic_trace_elem *element) {
    if (element->unsync_eot_info == UNSYNC_OVERFLOW) {
        return add_step(stepping, (struct trace_step){.kind = TRACE_OVERFLOW},
                        "the trace unit overflowed, and lost some instructions");
    }
    /* A buffer that has wrapped starts in the middle of a packet, which is no damage. */
    if ((!stepping->started && element->unsync_eot_info != UNSYNC_BAD_PACKET) ||
        (stepping->holding && stepping->held.kind == TRACE_DAMAGE)) {
        return NULL;
    }
    return add_step(stepping, (struct trace_step){.kind = TRACE_DAMAGE},
                    "the trace cannot be followed from offset %" PRIu64 " to its next sync point",
                    offset);
}

static struct error *add_context(struct stepping *stepping, const ocsd_pe_context *context) {
    if (!context->ctxt_id_valid ||
        (stepping->has_context && context->context_id == stepping->context_id)) {
        return NULL;
    }
    stepping->has_context = true;
    stepping->context_id = context->context_id;
    return add_step(stepping, (struct trace_step){.kind = TRACE_CONTEXT}, "context id 0x%x",
                    context->context_id);
}

static void add_cycles(struct stepping *stepping, uint64_t cycles) {
    if (protocol_is_etm4_or_later(stepping->source->protocol) && stepping->holding) {
        stepping->held.has_cycles = true;
        stepping->held.cycles += cycles;
    } else {
        stepping->waited_cycles += cycles;
    }
}

static struct error *take_element(void *context, uint64_t offset,
                                  const ocsd_generic_trace_elem *element) {
    struct stepping *stepping = context;
    struct trace_step step = {.has_cycles = element->has_cc,
                              .cycles = element->has_cc ? element->cycle_count : 0};
    switch (element->elem_type) {
    case OCSD_GEN_TRC_ELEM_INSTR_RANGE:
        return add_range(stepping, element);
    case OCSD_GEN_TRC_ELEM_CYCLE_COUNT:
        add_cycles(stepping, step.cycles);
        return NULL;
    case OCSD_GEN_TRC_ELEM_TRACE_ON:
        return add_restart(stepping, step, element);
    case OCSD_GEN_TRC_ELEM_NO_SYNC:
        return add_lost_sync(stepping, offset, element);
    case OCSD_GEN_TRC_ELEM_PE_CONTEXT:
        /* ETMv3 gives the length of a gap with the context that follows it. */
        if (step.has_cycles && stepping->holding && stepping->held.kind >= TRACE_GAP) {
            stepping->held.has_cycles = true;
            stepping->held.cycles += step.cycles;
        }
        return add_context(stepping, &element->context);
    case OCSD_GEN_TRC_ELEM_EXCEPTION:
        return add_exception(stepping, step, element);
    case OCSD_GEN_TRC_ELEM_EXCEPTION_RET:
        step.kind = TRACE_EXCEPTION_RETURN;
        return add_step(stepping, step, "return from exception");
    case OCSD_GEN_TRC_ELEM_ADDR_NACC:
        stepping->waited_cycles = 0;
        step = (struct trace_step){
            .kind = TRACE_MISSING_MEMORY, .has_address = true, .address = element->st_addr};
        return stepping->holding && stepping->held.kind == TRACE_MISSING_MEMORY
                   ? NULL
                   : add_step(stepping, step, "it ran code that the snapshot does not hold");
    case OCSD_GEN_TRC_ELEM_MEMTRANS:
        step.kind = TRACE_GAP;
        return element->mem_trans == OCSD_MEM_TRANS_FAIL
                   ? add_step(stepping, step, "a memory transaction failed, and was undone")
                   : NULL;
    case OCSD_GEN_TRC_ELEM_ADDR_UNKNOWN:
    case OCSD_GEN_TRC_ELEM_I_RANGE_NOPATH:
        step.kind = TRACE_GAP;
        return add_step(stepping, step, "the trace does not say which instructions ran");
    default:
        return NULL;
    }
}

static const struct memory *memory_of(const struct snapshot *snapshot,
                                      const struct trace_source *source) {
    const bool has_own = source->core != NULL && source->core->memory.segments.count > 0;
    return has_own ? &source->core->memory : &snapshot->memory;
}

struct error *trace_each_step(const struct snapshot *snapshot, const struct trace_source *source,
                              step_visitor *visit, void *context, struct notes *notes) {
    struct stepping stepping = {.source = source,
                                .memory = memory_of(snapshot, source),
                                .visit = visit,
                                .context = context};
    struct error *error = decode_elements(source, stepping.memory, take_element, &stepping, notes);
    error = error != NULL ? error : release_held(&stepping);
    for (size_t set = 0; set < COUNT_OF(stepping.disassemblers); set++) {
        disassembler_close(stepping.disassemblers[set]);
    }
    return error;
}

struct set_search {
    uint64_t address;
    enum instruction_set set;
    bool found;
};

static struct error *match_range(void *context, uint64_t offset,
                                 const ocsd_generic_trace_elem *element) {
    struct set_search *search = context;
    (void)offset;
    if (element->elem_type != OCSD_GEN_TRC_ELEM_INSTR_RANGE || search->address < element->st_addr ||
        search->address >= element->en_addr) {
        return NULL;
    }
    search->set = set_of(element);
    search->found = true;
    return error_create(ERROR_ENOUGH, "the address is found");
}

bool trace_instruction_set_at(const struct snapshot *snapshot, uint64_t address,
                              enum instruction_set *set) {
    struct set_search search = {.address = address, .set = *set};
    struct notes unwanted = {0};
    for (size_t index = 0; index < snapshot->sources.count && !search.found; index++) {
        const struct trace_source *source = &snapshot->sources.items[index];
        error_free(
            decode_elements(source, memory_of(snapshot, source), match_range, &search, &unwanted));
    }
    notes_free(&unwanted);
    *set = search.set;
    return search.found;
}
