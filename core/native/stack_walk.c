#include "core/native/stack_walk.h"

#include "core/base/limits.h"
#include "core/native/modules.h"

struct error *native_walk_step(struct process *process, const struct registers *registers,
                               bool interrupted, uint32_t signals_crossed,
                               struct native_step *step) {
    TRY(native_unwind(process, registers, interrupted, step));
    return step->signal_frame && signals_crossed >= LIMIT_NESTED_SIGNALS
               ? error_create(ERROR_LIMIT, "its signal frames go round in a circle")
               : NULL;
}

const struct trap_frame *trap_frame_above(struct process *process,
                                          const struct native_thread *thread, uint64_t sp) {
    const struct trap_frame_list *traps;
    if (thread == NULL || !succeeded(trap_frames_of(process, thread, &traps))) {
        return NULL;
    }
    for (size_t index = 0; index < traps->count; index++) {
        /* Where calls push, the frame begins with the return address that the handler popped. */
        if (traps->items[index].address + 8 >= sp) {
            return &traps->items[index];
        }
    }
    return NULL;
}

const struct trap_frame *trap_frame_to_resume_at(struct process *process,
                                                 const struct native_thread *thread, uint64_t sp,
                                                 uint32_t signals_crossed) {
    const struct trap_frame *trap = trap_frame_above(process, thread, sp);
    return trap != NULL && signals_crossed < LIMIT_NESTED_SIGNALS &&
                   trap->registers.values[process->processor->sp] > sp
               ? trap
               : NULL;
}

struct frame_saves find_frame_saves(const struct processor *processor, struct address_range words,
                                    const struct registers *caller, uint64_t known_slot,
                                    struct arena *arena) {
    struct frame_saves saves = {0};
    struct saved_register saved[REGISTERS_MOST];
    for (uint64_t known = caller->known; known != 0; known &= known - 1) {
        const uint32_t number = (uint32_t)__builtin_ctzll(known);
        const uint64_t address = caller->saved_at[number];
        if (!range_holds(words, address)) {
            continue;
        }
        if (number == processor->pc) {
            saves.return_slot = address;
        } else if (address != known_slot) {
            saved[saves.count++] = (struct saved_register){number, address};
        }
    }
    saves.registers = arena_copy(arena, saved, saves.count * sizeof(saved[0]));
    return saves;
}

const char *note_skipped_frames(struct process *process, uint64_t pc, struct notes *notes) {
    const struct module *module = module_at(process, pc);
    if (module == NULL) {
        notes_gap(notes, "C frames may be missing above code that is in no library");
    } else if (module->is_incomplete) {
        notes_gap(notes,
                  "C frames may be missing, since %s is not here or is another build: name it with "
                  "--sysroot or --jdk",
                  module->path);
    } else {
        notes_gap(notes,
                  "C frames may be missing, since code in %s has no unwinding rules: its "
                  "unstripped file or its debug file may have them (--sysroot)",
                  module->path);
    }
    return "C frames may be missing here";
}

const char *note_lost_frames(uint32_t tid, const char *reason, struct notes *notes) {
    notes_gap(notes, "C frames are missing from the stack of thread %" PRIu32 ": %s", tid, reason);
    return "C frames that could not be walked";
}

struct native_walk {
    struct process *process;
    const struct native_thread *thread;
    struct arena *arena;
    struct notes *notes;
    struct native_stack *stack;
    struct registers registers;
    bool interrupted;
    bool guessed;
    uint32_t signals_crossed;
    bool done;
};

static uint64_t current_sp(const struct native_walk *walk) {
    return walk->registers.values[walk->process->processor->sp];
}

/* The frame lasts until the next one is added. */
static struct native_frame *add_frame(struct native_walk *walk, enum native_frame_kind kind) {
    const struct processor *processor = walk->process->processor;
    const struct registers *registers = &walk->registers;
    VECTOR_PUSH(
        &walk->stack->frames,
        (struct native_frame){
            .kind = kind,
            .pc = registers->values[processor->pc],
            .sp = current_sp(walk),
            .fp = registers_know(registers, processor->fp) ? registers->values[processor->fp] : 0,
            .interrupted = walk->interrupted,
            .guessed = walk->guessed,
            .words = {current_sp(walk), current_sp(walk)},
        });
    return &walk->stack->frames.items[walk->stack->frames.count - 1];
}

static void add_gap(struct native_walk *walk, const char *remark) {
    const size_t count = walk->stack->frames.count;
    if (count == 0 || walk->stack->frames.items[count - 1].kind != NATIVE_GAP) {
        struct native_frame *gap = add_frame(walk, NATIVE_GAP);
        *gap = (struct native_frame){
            .kind = NATIVE_GAP, .guessed = true, .words = gap->words, .remark = remark};
    }
}

static void move_to_caller(struct native_walk *walk, struct native_frame *frame,
                           const struct registers *caller) {
    const struct processor *processor = walk->process->processor;
    frame->words.end = larger(caller->values[processor->sp], frame->words.start);
    frame->saves = find_frame_saves(processor, frame->words, caller, 0, walk->arena);
    walk->registers = *caller;
    walk->interrupted = frame->kind == NATIVE_SIGNAL;
}

static void cross_signal(struct native_walk *walk, const struct trap_frame *trap,
                         const struct registers *interrupted) {
    struct native_frame *frame = add_frame(walk, NATIVE_SIGNAL);
    frame->trap = trap;
    move_to_caller(walk, frame, interrupted);
    walk->guessed = false;
    walk->signals_crossed++;
}

static struct error *step_once(struct native_walk *walk) {
    struct native_step step = {0};
    struct error *error = native_walk_step(walk->process, &walk->registers, walk->interrupted,
                                           walk->signals_crossed, &step);
    if (step.signal_frame && error == NULL) {
        cross_signal(walk, trap_frame_above(walk->process, walk->thread, current_sp(walk)),
                     &step.caller);
        return NULL;
    }
    struct native_frame *frame = add_frame(walk, NATIVE_FUNCTION);
    walk->done = error == NULL && step.outermost;
    if (error != NULL || walk->done) {
        return error;
    }
    move_to_caller(walk, frame, &step.caller);
    if (step.may_skip) {
        add_gap(walk, note_skipped_frames(walk->process, frame->pc, walk->notes));
    }
    walk->guessed = step.guessed;
    return NULL;
}

/* Where C frames cannot be followed, a signal frame may lead on. */
static struct error *resume_after(struct native_walk *walk, struct error *failure) {
    const struct trap_frame *trap = trap_frame_to_resume_at(
        walk->process, walk->thread, current_sp(walk), walk->signals_crossed);
    if (trap == NULL) {
        return failure;
    }
    add_gap(walk, note_lost_frames(walk->thread->tid, failure->message, walk->notes));
    error_free(failure);
    walk->registers = (struct registers){0};
    registers_set(&walk->registers, walk->process->processor->sp, trap->address, 0);
    walk->interrupted = walk->guessed = false;
    cross_signal(walk, trap, &trap->registers);
    return NULL;
}

static struct error *walk_frames(struct native_walk *walk, const struct native_stretch *stretch) {
    while (!walk->done &&
           (stretch->ends_at == NULL || !stretch->ends_at(stretch->context, &walk->registers))) {
        if (walk->stack->frames.count >= LIMIT_FRAMES) {
            return error_create(ERROR_LIMIT, "it has more than %" PRIu32 " frames", LIMIT_FRAMES);
        }
        struct error *error = step_once(walk);
        TRY(error != NULL ? resume_after(walk, error) : NULL);
    }
    return NULL;
}

struct error *native_stretch_walk(struct process *process, const struct native_thread *thread,
                                  struct native_stretch *stretch, struct arena *arena,
                                  struct notes *notes, struct native_stack *stack) {
    struct native_walk walk = {.process = process,
                               .thread = thread,
                               .arena = arena,
                               .notes = notes,
                               .stack = stack,
                               .registers = stretch->registers,
                               .interrupted = stretch->interrupted};
    struct error *error = walk_frames(&walk, stretch);
    stretch->registers = walk.registers;
    stretch->interrupted = walk.interrupted;
    if (error == NULL || error->kind == ERROR_CANCELLED || error->kind == ERROR_NO_MEMORY) {
        return error;
    }
    stack->stop_reason = arena_string(arena, error->message);
    stack->stop_sp = current_sp(&walk);
    error_free(error);
    return NULL;
}

struct error *native_stack_walk(struct process *process, const struct native_thread *thread,
                                struct arena *arena, struct notes *notes,
                                struct native_stack *stack) {
    struct native_stretch whole = {.registers = trap_walk_start(process, thread),
                                   .interrupted = true};
    return native_stretch_walk(process, thread, &whole, arena, notes, stack);
}
