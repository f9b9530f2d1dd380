/* Where the walk of each kind of thread begins. */
#include "ddr/hotspot/frames/stacks.h"

#include "core/arch/trap_frame.h"
#include "ddr/hotspot/frames/walk.h"

static struct walk begin_walk(struct hotspot *hotspot, struct notes *notes, struct stack *stack) {
    return (struct walk){
        .process = hotspot->process, .hotspot = hotspot, .stack = stack, .notes = notes};
}

static void set_thread(struct walk *walk, const struct java_thread *thread) {
    walk->thread = hotspot_thread_of(thread);
    walk->os_thread = process_thread(walk->process, thread->tid);
    walk->anchor = walk->thread->anchor;
    /* Only the C frames then lead to the frames that are being frozen. */
    walk->is_freezing = walk->os_thread != NULL && walk->anchor.sp != 0 &&
                        enters_continuation(hotspot_blob_at(walk->hotspot, walk->anchor.pc));
    if (walk->is_freezing) {
        walk->anchor = (struct frame_anchor){0};
    }
}

static void start_at(struct walk *walk, const struct registers *registers) {
    walk->registers = *registers;
    walk->unextended_sp = walk_sp(walk);
    walk->arrival = ARRIVAL_INTERRUPTED;
}

/* What the user says overrules the VM's record of the last Java frame, unless it leads there. */
static void start_at_guess(struct walk *walk, const struct registers *registers) {
    start_at(walk, registers);
    if (walk->anchor.sp != 0 && (walk_sp(walk) > walk->anchor.sp ||
                                 hotspot_blob_at(walk->hotspot, walk_pc(walk)) != NULL)) {
        walk->anchor = (struct frame_anchor){0};
    }
}

static struct error *walk_without_registers(struct walk *walk) {
    const struct java_thread *thread = &walk->thread->java;
    if (walk_to_anchor(walk)) {
        notes_gap(walk->notes, "the core has no registers for some threads, so their innermost C "
                               "frames are missing");
        if (!walk->java_only) {
            walk_mark_gap(walk, "C frames for which the core has no registers");
        }
        return walk_run(walk);
    }
    /* A thread that has not started, or has no Java frames, has nothing to find. */
    if (thread->tid != 0 && (!walk->java_only || walk->thread->activity == ACTIVITY_JAVA ||
                             walk->thread->anchor.sp != 0)) {
        walk->stack->stop_reason = "the core has no registers for this thread";
        walk->stack->unread_low = thread->stack_low;
        walk->stack->unread_high = thread->stack_high;
    }
    return NULL;
}

static struct error *walk_platform_thread(struct walk *walk, const struct java_thread *thread) {
    const struct processor *processor = walk->process->processor;
    set_thread(walk, thread);
    if (walk->java_only && walk_to_anchor(walk)) {
        return walk_run(walk);
    }
    if (walk->os_thread == NULL) {
        return walk_without_registers(walk);
    }
    const struct registers start = trap_walk_start(walk->process, walk->os_thread);
    const struct registers *own = &walk->os_thread->registers;
    if (start.values[processor->pc] != own->values[processor->pc] ||
        start.values[processor->sp] != own->values[processor->sp]) {
        start_at_guess(walk, &start);
    } else {
        start_at(walk, &start);
    }
    return walk_run(walk);
}

static struct error *walk_virtual_thread(struct walk *walk, const struct java_thread *thread) {
    if (thread->carrier != NULL) {
        struct walk mounted = *walk;
        mounted.mounted_only = true;
        TRY(walk_platform_thread(&mounted, thread->carrier));
        if (mounted.met_continuation || walk->stack->stop_reason != NULL) {
            return NULL;
        }
        /* It was being mounted or unmounted: what was walked is the carrier's own. */
        walk->stack->frames.count = 0;
    }
    return walk_chunks(walk, (struct chunk_top){.chunk = hotspot_thread_of(thread)->chunk}, true);
}

struct error *hotspot_stack(struct vm *vm, const struct java_thread *thread, struct notes *notes,
                            struct stack *stack) {
    struct walk walk = begin_walk(hotspot_of(vm), notes, stack);
    return (thread->is_virtual ? walk_virtual_thread : walk_platform_thread)(&walk, thread);
}

struct error *hotspot_java_stack(struct hotspot *hotspot, const struct java_thread *thread,
                                 struct notes *notes, struct stack *stack) {
    struct walk walk = begin_walk(hotspot, notes, stack);
    walk.java_only = true;
    return (thread->is_virtual ? walk_virtual_thread : walk_platform_thread)(&walk, thread);
}

struct error *hotspot_chunk_stack(struct hotspot *hotspot, uint64_t chunk, struct notes *notes,
                                  struct stack *stack) {
    struct walk walk = begin_walk(hotspot, notes, stack);
    return walk_chunks(&walk, (struct chunk_top){.chunk = chunk}, false);
}

struct error *hotspot_stack_from(struct vm *vm, const struct java_thread *thread,
                                 const struct registers *registers, struct notes *notes,
                                 struct stack *stack) {
    struct walk walk = begin_walk(hotspot_of(vm), notes, stack);
    set_thread(&walk, thread);
    start_at_guess(&walk, registers);
    return walk_run(&walk);
}
