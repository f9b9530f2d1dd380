#include "ddr/analysis/native/block_misuse.h"

#include "core/native/modules.h"
#include "ddr/model/addresses.h"
#include "ddr/model/describer.h"

enum {
    BYTES_LOOKED_BACK = 32,
    STACK_WORDS_TRIED = 16,
};

void block_append_place(struct block block, uint64_t address, struct text *text) {
    const uint64_t offset = address - block.address;
    if (block.state == BLOCK_UNREAD || block.state == BLOCK_TOP) {
        text_append(text, block.state == BLOCK_TOP
                              ? "in the free end of a malloc arena"
                              : "in a part of malloc's heap that cannot be read");
        return;
    }
    if (offset >= block.bytes) {
        text_append(text, "just past the end of ");
    } else if (offset > 0) {
        text_format(text, ADDRESS_FORMAT " into ", offset);
    }
    text_append(text, block_is_free(block.state) ? "a freed block of " : "a malloc block of ");
    text_append_count(text, (int64_t)block.bytes);
    text_append(text, " bytes");
}

static bool may_be_in_block(const struct describing *describing, uint64_t word) {
    const struct segment *segment = memory_segment(describing->memory, word);
    const struct address_operations *addresses =
        describing->vm != NULL ? describing->vm->operations->addresses : NULL;
    return segment != NULL && segment->path == NULL && segment->permissions != 0 &&
           (addresses == NULL || !addresses->heap_may_hold(describing->vm, word));
}

static bool describe_block(const struct describing *describing, uint64_t word,
                           struct description *description) {
    struct process *process = describing->target->process;
    if (process == NULL || !may_be_in_block(describing, word)) {
        return false;
    }
    const struct native_heap *heap = process_native_heap_if_quick(process);
    if (heap == NULL && describing->may_search) {
        error_free(process_native_heap(process, NULL, &heap));
    }
    struct block block;
    if (heap == NULL || !native_heap_find(heap, word, &block)) {
        return false;
    }
    *description =
        (struct description){.kind = DESCRIBES_BLOCK,
                             .base = block.address,
                             .offset = word - block.address,
                             .opener = block.state == BLOCK_USED ? "!blocks" : "!hexdump",
                             .opened = block.state == BLOCK_USED ? block.address : word};
    block_append_place(block, word, &description->text);
    return true;
}

DESCRIBER(RANK_BLOCK, describe_block);

struct instruction_list VECTOR_OF(struct instruction);

/* x86 cannot be decoded backwards, but decoding that begins too early soon falls into step. */
static void decode_before(const struct process *process, uint64_t pc,
                          struct instruction_list *before) {
    struct disassembler *disassembler = NULL;
    if (!succeeded(disassembler_open(instruction_set_of(process->processor), &disassembler))) {
        return;
    }
    const uint64_t step = disassembler_lengths_vary(disassembler) ? 1 : 4;
    for (uint64_t start = pc - BYTES_LOOKED_BACK; start < pc && before->count == 0; start += step) {
        struct instruction instruction;
        uint64_t address = start;
        while (address < pc &&
               disassemble_at(disassembler, &process->memory, address, &instruction)) {
            VECTOR_PUSH(before, instruction);
            address += instruction.size;
        }
        before->count = address == pc ? before->count : 0;
    }
    disassembler_close(disassembler);
}

struct suspicion {
    struct process *process;
    uint64_t bad_pointer;
    struct block *block;
    uint64_t *address;
};

/* The heap is only walked once memory has been seen to hold the bad pointer there. */
static bool came_from(const struct suspicion *suspicion, uint64_t base, int64_t displacement,
                      bool must_be_start) {
    const uint64_t address = base + (uint64_t)displacement;
    uint64_t word = 0;
    if (!memory_peek(&suspicion->process->memory, address, sizeof(word), &word) ||
        word != suspicion->bad_pointer || module_at(suspicion->process, address) != NULL) {
        return false;
    }
    const struct native_heap *heap = process_native_heap_if_quick(suspicion->process);
    *suspicion->address = address;
    return heap != NULL && native_heap_find(heap, address, suspicion->block) &&
           block_is_free(suspicion->block->state) &&
           (!must_be_start || suspicion->block->address == base);
}

/* The load overwrote its own base, so only a copy of the block's address is left, if anything. */
static bool came_from_copy(const struct suspicion *suspicion, const struct registers *registers,
                           int64_t displacement) {
    const struct process *process = suspicion->process;
    for (uint32_t number = 0; number < process->processor->register_count; number++) {
        if (registers_know(registers, number) &&
            came_from(suspicion, registers->values[number], displacement, true)) {
            return true;
        }
    }
    /* Null is in too many places to tell anything by. */
    for (uint64_t slot = 0; slot < STACK_WORDS_TRIED && suspicion->bad_pointer != 0; slot++) {
        const uint64_t frame = registers->values[process->processor->fp];
        uint64_t word = 0;
        if (memory_peek(&process->memory, frame - slot * sizeof(word), sizeof(word), &word) &&
            came_from(suspicion, word, displacement, true)) {
            return true;
        }
    }
    return false;
}

bool find_use_after_free(struct process *process, const struct trap_frame *frame,
                         const struct trap *trap, struct block *block, uint64_t *address) {
    const uint32_t bad_register = trap->instruction.base;
    const struct registers *registers = &frame->registers;
    if (trap->kind != TRAP_WILD_ACCESS || !trap->decoded || bad_register >= REGISTERS_MOST) {
        return false;
    }
    struct suspicion suspicion = {process, registers->values[bad_register], block, NULL};
    suspicion.address = address;
    struct instruction_list before = {0};
    decode_before(process, trap->pc, &before);
    bool is_found = false;
    for (size_t index = before.count; index > 0 && !is_found; index--) {
        const struct instruction *load = &before.items[index - 1];
        if (load->flow == FLOW_CALL || load->flow == FLOW_RETURN) {
            break;
        }
        if (load->access == ACCESS_LOAD && !load->indexed && load->base < REGISTERS_MOST &&
            load->base != process->processor->sp) {
            is_found = load->base == bad_register
                           ? came_from_copy(&suspicion, registers, load->displacement)
                           : came_from(&suspicion, registers->values[load->base],
                                       load->displacement, false);
        }
    }
    VECTOR_FREE(&before);
    return is_found;
}

bool append_malloc_damage(struct process *process, struct text *text) {
    const struct native_heap *heap = process_native_heap_if_quick(process);
    for (size_t index = 0; heap != NULL && index < heap->damage.count; index++) {
        const struct malloc_damage *damage = &heap->damage.items[index];
        struct block block;
        if (!damage->may_be_transient && native_heap_find(heap, damage->culprit, &block)) {
            text_append(text, damage->is_overrun ? "malloc's heap is damaged just after "
                                                 : "malloc's free lists are damaged at ");
            block_append_place(block, block.address, text);
            text_format(text, " at " ADDRESS_FORMAT ", which was probably %s: see !verify.",
                        block.address, damage->is_overrun ? "overrun" : "used after it was freed");
            return true;
        }
    }
    return false;
}
