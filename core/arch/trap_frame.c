#include "core/arch/trap_frame.h"

#include "core/base/bytes.h"
#include "core/base/limits.h"
#include "core/native/modules.h"
#include "core/native/unwind.h"

#define FRAME_ALIGNMENT 16

struct thread_traps {
    struct trap_frame_list frames;
    struct trap_frame *principal; /* null if the registers in the core are */
    struct trap_overrides overrides;
};

struct trap_table {
    struct thread_traps **threads; /* in the process's order; null until asked for */
    size_t count;
};

static struct error *build_table(void *owner, void *product, struct notes *notes) {
    (void)notes;
    const struct process *process = owner;
    struct trap_table *table = product;
    table->count = process->threads.count;
    table->threads = allocate(table->count + 1, sizeof(*table->threads));
    return NULL;
}

static void forget_all(struct trap_table *table) {
    for (size_t index = 0; index < table->count; index++) {
        if (table->threads[index] != NULL) {
            VECTOR_FREE(&table->threads[index]->frames);
            free(table->threads[index]);
            table->threads[index] = NULL;
        }
    }
}

static void release_table(void *product) {
    struct trap_table *table = product;
    forget_all(table);
    free(table->threads);
}

static struct trap_table *table_of(struct process *process) {
    static const struct lazy_recipe recipe = {sizeof(struct trap_table), build_table,
                                              release_table};
    return lazy_infallible(&process->lazies, &recipe, process);
}

static struct thread_traps **slot_of(struct process *process, const struct native_thread *thread) {
    return &table_of(process)->threads[thread - process->threads.items];
}

void trap_frame_load_registers(const struct processor *processor, uint64_t address,
                               const uint8_t *bytes, struct trap_frame *frame) {
    frame->save_area = address;
    for (uint32_t number = 0; number < processor->register_count; number++) {
        const size_t offset = processor->signal_slots[number] * sizeof(uint64_t);
        registers_set(&frame->registers, number, load_u64(bytes + offset), address + offset);
    }
}

/* Where the C library's code is missing, the frame's own shape has to do. */
static bool returns_from_signal(const struct process *process, uint64_t pc) {
    const struct trap_accessor *accessor = process->processor->traps;
    const uint8_t *code = memory_view(&process->memory, pc, accessor->return_code_size);
    return code != NULL ? memcmp(code, accessor->return_code, accessor->return_code_size) == 0
                        : memory_segment(&process->memory, pc) != NULL;
}

bool trap_frame_returned_to(const struct process *process, const struct registers *registers,
                            struct trap_frame *frame) {
    const struct processor *processor = process->processor;
    return returns_from_signal(process, registers->values[processor->pc]) &&
           processor->traps->read(
               process, registers->values[processor->sp] - processor->traps->below_sp, frame);
}

/* Frames below the stack pointer are stale and are never looked at. One above it may be too, if it
 * lies in a buffer that nothing has written to since. */
static void search_stack(const struct process *process, uint64_t sp,
                         struct trap_frame_list *frames) {
    const struct processor *processor = process->processor;
    const uint64_t end = sp + memory_extent(&process->memory, sp, LIMIT_TRAP_SEARCH_BYTES);
    uint64_t address = align_up(sp, FRAME_ALIGNMENT) + processor->traps->below_sp;
    while (address >= sp && address < end && frames->count < LIMIT_TRAP_FRAMES) {
        struct trap_frame frame;
        if (processor->traps->read(process, address, &frame)) {
            frame.inferred = true;
            VECTOR_PUSH(frames, frame);
            const uint64_t resumed = frame.registers.values[processor->sp];
            address +=
                resumed > address ? (resumed - address) & ~(uint64_t)(FRAME_ALIGNMENT - 1) : 0;
        }
        address += FRAME_ALIGNMENT;
    }
}

/* A frame is live if unwinding returns to it. The walk ends at a caller in generated code: a
 * signal's handler calls no Java. */
static void find_frames(struct process *process, const struct native_thread *thread,
                        struct trap_frame_list *frames) {
    const struct processor *processor = process->processor;
    struct registers registers = thread->registers;
    uint64_t certain_sp = registers.values[processor->sp];
    bool interrupted = true;
    bool certain = true;
    for (uint32_t depth = 0; depth < LIMIT_FRAMES && frames->count < LIMIT_TRAP_FRAMES; depth++) {
        struct trap_frame frame;
        struct native_step step;
        if (trap_frame_returned_to(process, &registers, &frame)) {
            VECTOR_PUSH(frames, frame);
        } else if (!interrupted && module_at(process, registers.values[processor->pc]) == NULL) {
            break;
        }
        if (!succeeded(native_unwind(process, &registers, interrupted, &step))) {
            certain = false;
            break;
        }
        if (step.outermost) {
            break;
        }
        certain = certain && !step.guessed;
        registers = step.caller;
        interrupted = step.signal_frame;
        certain_sp = certain ? registers.values[processor->sp] : certain_sp;
    }
    /* Only a thread that aborted, as a crash reporter does, is worth the risk of a stale frame. */
    if (!certain && frames->count == 0 && thread->signal.number == SIGNAL_ABRT) {
        search_stack(process, certain_sp, frames);
    }
}

static struct trap_frame *principal_of(const struct thread_traps *traps,
                                       const struct native_thread *thread) {
    for (size_t index = traps->frames.count; index-- > 0;) {
        if (signal_is_fault(traps->frames.items[index].signal.number)) {
            return &traps->frames.items[index];
        }
    }
    return traps->frames.count > 0 && !signal_is_fault(thread->signal.number)
               ? &traps->frames.items[0]
               : NULL;
}

static struct thread_traps *traps_of(struct process *process, const struct native_thread *thread) {
    struct thread_traps **slot = slot_of(process, thread);
    if (*slot == NULL) {
        *slot = allocate(1, sizeof(**slot));
        find_frames(process, thread, &(*slot)->frames);
        (*slot)->principal = principal_of(*slot, thread);
    }
    return *slot;
}

static void copy_known(const struct registers *from, struct registers *to) {
    for (uint32_t number = 0; number < REGISTERS_MOST; number++) {
        if (registers_know(from, number)) {
            registers_set(to, number, from->values[number], 0);
        }
    }
}

static void apply_overrides(const struct thread_traps *traps, struct trap_frame *frame) {
    copy_known(&traps->overrides.registers, &frame->registers);
    if (traps->overrides.signal != 0 && traps->overrides.signal != frame->signal.number) {
        frame->signal =
            (struct signal_info){.number = traps->overrides.signal, .code = SIGNAL_CODE_UNKNOWN};
        frame->exception = NULL;
    }
    frame->overridden = traps->overrides.registers.known != 0 || traps->overrides.signal != 0;
}

struct error *trap_frames_of(struct process *process, const struct native_thread *thread,
                             const struct trap_frame_list **frames) {
    *frames = &traps_of(process, thread)->frames;
    return NULL;
}

static struct trap_frame principal_frame(struct process *process,
                                         const struct native_thread *thread) {
    const struct processor *processor = process->processor;
    const struct thread_traps *traps = traps_of(process, thread);
    if (traps->principal != NULL) {
        return *traps->principal;
    }
    struct trap_frame frame = {.signal = thread->signal, .registers = thread->registers};
    const size_t offset = processor->traps->core_vectors;
    if (thread->vector_state_size >= offset + processor->vector_count * VECTOR_REGISTER_BYTES) {
        frame.vectors = thread->vector_state + offset;
    }
    apply_overrides(traps, &frame);
    return frame;
}

struct error *trap_frame_principal(struct process *process, const struct native_thread *thread,
                                   struct trap_frame *frame) {
    *frame = principal_frame(process, thread);
    return NULL;
}

struct registers trap_walk_start(struct process *process, const struct native_thread *thread) {
    const struct thread_traps *traps = *slot_of(process, thread);
    return traps != NULL && traps->overrides.registers.known != 0
               ? principal_frame(process, thread).registers
               : thread->registers;
}

void trap_override(struct process *process, const struct native_thread *thread,
                   const struct trap_overrides *overrides) {
    struct thread_traps *traps = traps_of(process, thread);
    copy_known(&overrides->registers, &traps->overrides.registers);
    traps->overrides.signal = overrides->signal != 0 ? overrides->signal : traps->overrides.signal;
    if (traps->principal != NULL) {
        apply_overrides(traps, traps->principal);
    }
}

void trap_override_reset(struct process *process) {
    forget_all(table_of(process));
}
