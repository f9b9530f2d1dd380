/* The frames of C functions and of signals. */
#include "ddr/hotspot/frames/walk.h"
#include "ddr/model/native_frames.h"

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
    frame_name_trap(trap, &walk->stack->arena, walk_add_frame(walk, physical, FRAME_TRAP, NULL));
    move_to(walk, physical, interrupted, ARRIVAL_INTERRUPTED);
    walk->guessed = false;
    walk->signals_crossed++;
}

bool walk_to_trap(struct walk *walk) {
    const struct trap_frame *trap = trap_frame_to_resume_at(walk->process, walk->os_thread,
                                                            walk_sp(walk), walk->signals_crossed);
    if (trap == NULL || (walk->anchor.sp != 0 && trap->address > walk->anchor.sp)) {
        return false;
    }
    walk->pending_trap = trap;
    return true;
}

static void name_frame(struct walk *walk, struct frame *frame, const struct code_blob *stub) {
    struct code_location code;
    if (stub != NULL && hotspot_locate_code(walk->hotspot, frame->pc, &code)) {
        frame->method = code.name;
        frame->offset = frame->pc - code.start;
    } else {
        frame_name_native(walk->process, frame, walk->notes);
    }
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
    struct error *error = native_walk_step(walk->process, &walk->registers, interrupted,
                                           walk->signals_crossed, &step);
    if (error == NULL && step.signal_frame) {
        cross_signal(walk, trap_frame_above(walk->process, walk->os_thread, walk_sp(walk)),
                     &step.caller);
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
        walk_mark_gap(walk, note_skipped_frames(walk->process, physical->pc, walk->notes));
    }
    walk->guessed = step.guessed;
    return NULL;
}
