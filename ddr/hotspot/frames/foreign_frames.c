/* The frames of C functions and of signals. */
#include "core/arch/trap_frame.h"
#include "core/base/limits.h"
#include "core/native/modules.h"
#include "core/native/unwind.h"
#include "ddr/hotspot/frames/stacks.h"
#include "ddr/hotspot/frames/walk.h"

static const struct trap_frame *next_trap(struct walk *walk) {
    const struct trap_frame_list *traps;
    if (walk->os_thread == NULL ||
        !succeeded(trap_frames_of(walk->process, walk->os_thread, &traps))) {
        return NULL;
    }
    for (size_t index = 0; index < traps->count; index++) {
        /* Where calls push, the frame begins with the return address that the handler has popped.
         */
        if (traps->items[index].address + 8 >= walk_sp(walk)) {
            return &traps->items[index];
        }
    }
    return NULL;
}

static void move_to(struct walk *walk, struct physical_frame *physical,
                    const struct registers *caller, enum arrival arrival) {
    const uint64_t caller_sp = caller->values[walk->process->processor->sp];
    physical->words.end = larger(caller_sp, physical->words.start);
    if (!walk->java_only) {
        walk_note_saved(walk, physical, caller);
    }
    walk->registers = *caller;
    walk->unextended_sp = caller_sp;
    walk->arrival = arrival;
}

/* `trap` is null if the scan for signal frames did not find this one. */
static void cross_signal(struct walk *walk, const struct trap_frame *trap,
                         const struct registers *interrupted) {
    struct physical_frame *physical = walk_begin_frame(walk, PHYSICAL_FOREIGN, NULL);
    const char *name = trap != NULL ? signal_name(trap->signal.number) : NULL;
    struct frame *frame = walk_add_frame(walk, physical, FRAME_TRAP, name ? name : "signal");
    if (trap != NULL && trap->signal.has_address) {
        frame->remark =
            arena_format(&walk->stack->arena, "at address " ADDRESS_FORMAT, trap->signal.address);
    } else if (trap != NULL && signal_was_sent(&trap->signal)) {
        frame->remark =
            arena_format(&walk->stack->arena, "sent by process %" PRIu32, trap->signal.sender);
    }
    move_to(walk, physical, interrupted, ARRIVAL_INTERRUPTED);
    walk->guessed = false;
    walk->signals_crossed++;
}

bool walk_to_trap(struct walk *walk) {
    const struct processor *processor = walk->process->processor;
    const struct trap_frame *trap = next_trap(walk);
    if (trap == NULL || walk->signals_crossed >= LIMIT_NESTED_SIGNALS ||
        trap->registers.values[processor->sp] <= walk_sp(walk) ||
        (walk->anchor.sp != 0 && trap->address > walk->anchor.sp)) {
        return false;
    }
    walk->pending_trap = trap;
    return true;
}

/* A return address may lie past the end of its function, and often is on the next line. */
static uint64_t distance_to_call(const struct frame *frame) {
    return ((const struct physical_frame *)frame->source_data)->interrupted ? 0 : 1;
}

static void name_frame(struct walk *walk, struct frame *frame, const struct code_blob *stub) {
    struct code_location code;
    struct native_location location;
    if (stub != NULL && hotspot_locate_code(walk->hotspot, frame->pc, &code)) {
        frame->method = code.name;
        frame->offset = frame->pc - code.start;
        return;
    }
    const uint64_t back = distance_to_call(frame);
    if (native_symbol(walk->process, frame->pc - back, &location)) {
        frame->method = location.symbol;
        frame->module = location.module->name;
        frame->offset = location.offset + back;
        if (module_warn_if_unproven(location.module, walk->notes)) {
            frame->remark = "from a file that may be another build";
        }
    }
}

void frame_add_source_line(struct process *process, struct frame *frame) {
    struct native_location location;
    if (frame->kind == FRAME_NATIVE && frame->module != NULL &&
        native_locate(process, frame->pc - distance_to_call(frame), &location) &&
        location.file != NULL && location.line != 0) {
        frame->file = location.file;
        frame->line = (int32_t)location.line;
    }
}

static void note_skipped_frames(struct walk *walk, uint64_t pc) {
    const struct module *module = module_at(walk->process, pc);
    if (module == NULL) {
        notes_gap(walk->notes, "C frames may be missing above code that is in no library");
    } else if (module->is_incomplete) {
        notes_gap(walk->notes,
                  "C frames may be missing, since %s is not here or is another build: name it with "
                  "--sysroot or --jdk",
                  module->path);
    } else {
        notes_gap(walk->notes,
                  "C frames may be missing, since code in %s has no unwinding rules: its "
                  "unstripped file or its debug file may have them (--sysroot)",
                  module->path);
    }
    walk_mark_gap(walk, "C frames may be missing here");
}

struct error *step_foreign(struct walk *walk, const struct code_blob *stub) {
    if (walk->pending_trap != NULL) {
        const struct trap_frame *trap = walk->pending_trap;
        walk->pending_trap = NULL;
        walk_move(walk, &(struct caller){.sp = trap->address, .unextended_sp = trap->address},
                  ARRIVAL_FROM_C);
        cross_signal(walk, trap, &trap->registers);
        return NULL;
    }
    const bool interrupted = walk->arrival == ARRIVAL_INTERRUPTED;
    struct native_step step = {0};
    struct error *error = native_unwind(walk->process, &walk->registers, interrupted, &step);
    if (error == NULL && step.signal_frame) {
        if (walk->signals_crossed >= LIMIT_NESTED_SIGNALS) {
            return error_create(ERROR_LIMIT, "its signal frames go round in a circle");
        }
        cross_signal(walk, next_trap(walk), &step.caller);
        return NULL;
    }
    struct physical_frame *physical = walk_begin_frame(walk, PHYSICAL_FOREIGN, stub);
    struct frame *frame = walk_add_frame(walk, physical, stub ? FRAME_STUB : FRAME_NATIVE, NULL);
    if (!walk->java_only) {
        name_frame(walk, frame, stub);
    }
    TRY(error);
    if (step.outermost) {
        walk->done = true;
        return NULL;
    }
    move_to(walk, physical, &step.caller, ARRIVAL_FROM_C);
    /* The VM's stubs that C calls all keep a frame pointer. */
    if (step.may_skip && stub == NULL && !walk->java_only) {
        note_skipped_frames(walk, physical->pc);
    }
    walk->guessed = step.guessed;
    return NULL;
}
