/* The loop that walks a stack, and the hand-over between C frames and Java ones. */
#include "ddr/hotspot/frames/walk.h"

#include "core/base/limits.h"
#include "core/native/modules.h"
#include "ddr/hotspot/gc/z_references.h"

struct physical_frame *walk_begin_frame(struct walk *walk, enum physical_kind kind,
                                        const struct code_blob *blob) {
    const uint32_t fp = walk->process->processor->fp;
    struct arena *arena = &walk->stack->arena;
    struct physical_frame *physical = arena_allocate(arena, 1, sizeof(*physical));
    *physical = (struct physical_frame){
        .kind = kind,
        .first_frame = walk->stack->frames.count,
        .pc = walk_pc(walk),
        .sp = walk->unextended_sp,
        .fp = walk_register(walk, fp),
        .words = {walk_sp(walk), walk_sp(walk)},
        .blob = blob,
        .fp_saved_at = registers_know(&walk->registers, fp) ? walk->registers.saved_at[fp] : 0,
        .callee = walk->callee,
        .interrupted = walk->arrival == ARRIVAL_INTERRUPTED,
        .in_chunk = walk->chunk.end != 0,
        .narrow = walk->chunk.narrow,
        .colour =
            walk->chunk.end != 0 || walk->thread == NULL || !walk->thread->java.is_java
                ? walk->chunk.colour
                : hotspot_thread_colour(walk->hotspot, walk->thread->java.address, walk_sp(walk)),
    };
    if (kind != PHYSICAL_FOREIGN && walk->arrival <= ARRIVAL_FROM_C) {
        physical->registers = arena_copy(arena, &walk->registers, sizeof(walk->registers));
    }
    walk->callee = physical;
    return physical;
}

struct frame *walk_add_frame(struct walk *walk, const struct physical_frame *physical,
                             enum frame_kind kind, const char *name) {
    VECTOR_PUSH(&walk->stack->frames, (struct frame){
                                          .kind = kind,
                                          .method = name,
                                          .line = FRAME_UNKNOWN,
                                          .bytecode_index = FRAME_UNKNOWN,
                                          .approximate = walk->guessed,
                                          .interrupted = physical->interrupted,
                                          .pc = physical->pc,
                                          .sp = physical->sp,
                                          .fp = physical->fp,
                                          .source_data = physical,
                                      });
    return &walk->stack->frames.items[walk->stack->frames.count - 1];
}

void walk_note_saved(struct walk *walk, struct physical_frame *physical,
                     const struct registers *caller) {
    const struct frame_saves saves =
        find_frame_saves(walk->process->processor, physical->words, caller, physical->link_slot,
                         &walk->stack->arena);
    if (saves.return_slot != 0) {
        physical->return_slot = saves.return_slot;
    }
    physical->saved = saves.registers;
    physical->saved_count = saves.count;
}

void walk_move(struct walk *walk, const struct caller *caller, enum arrival arrival) {
    const struct processor *processor = walk->process->processor;
    walk->registers.known = 0;
    registers_set(&walk->registers, processor->pc, caller->pc, caller->return_slot);
    registers_set(&walk->registers, processor->sp, caller->sp, 0);
    registers_set(&walk->registers, processor->fp, caller->fp, caller->link_slot);
    walk->unextended_sp = caller->unextended_sp;
    walk->guessed = caller->guessed;
    walk->arrival = arrival;
}

static bool on_thread_stack(const struct walk *walk, uint64_t address) {
    const struct java_thread *thread = &walk->thread->java;
    return thread->stack_high == 0 ||
           (thread->stack_low <= address && address < thread->stack_high);
}

/* The blob of the pending anchor's frame. An anchor that has none is dropped. */
static const struct code_blob *anchor_blob(struct walk *walk) {
    struct frame_anchor *anchor = &walk->anchor;
    const struct code_blob *blob = NULL;
    if (anchor->sp != 0 && on_thread_stack(walk, anchor->sp) &&
        (anchor->pc != 0 || memory_peek(&walk->process->memory, anchor->sp - 8, 8, &anchor->pc))) {
        blob = hotspot_blob_at(walk->hotspot, anchor->pc);
    }
    if (blob == NULL) {
        *anchor = (struct frame_anchor){0};
    }
    return blob;
}

bool walk_to_anchor(struct walk *walk) {
    if (anchor_blob(walk) == NULL) {
        return false;
    }
    const struct frame_anchor anchor = walk->anchor;
    walk_move(walk,
              &(struct caller){
                  .pc = anchor.pc, .sp = anchor.sp, .unextended_sp = anchor.sp, .fp = anchor.fp},
              ARRIVAL_BY_ANCHOR);
    walk->anchor = (struct frame_anchor){0};
    walk->callee = NULL;
    return true;
}

void walk_mark_gap(struct walk *walk, const char *remark) {
    const struct stack *stack = walk->stack;
    if (stack->frames.count > 0 && stack->frames.items[stack->frames.count - 1].sp == 0) {
        return;
    }
    const struct physical_frame *callee = walk->callee;
    struct frame *gap =
        walk_add_frame(walk, walk_begin_frame(walk, PHYSICAL_FOREIGN, NULL), FRAME_NATIVE, NULL);
    gap->pc = gap->sp = gap->fp = 0;
    gap->approximate = true;
    gap->remark = remark;
    walk->callee = callee;
}

static void mark_lost_frames(struct walk *walk, const char *reason) {
    const uint32_t tid = walk->os_thread != NULL ? walk->os_thread->tid : walk->thread->java.tid;
    walk_mark_gap(walk, note_lost_frames(tid, reason, walk->notes));
}

/* Where C frames cannot be followed, a signal frame or the VM's anchor may lead on. */
static struct error *step_through_c(struct walk *walk, const struct code_blob *stub) {
    struct error *error = step_foreign(walk, stub);
    if (error == NULL && walk->done && anchor_blob(walk) != NULL) {
        error = error_create(ERROR_DAMAGED, "they end below the last Java frame");
        walk->done = false;
    }
    if (error == NULL) {
        return NULL;
    }
    struct walk resumed = *walk;
    if (!walk_to_trap(&resumed) && !walk_to_anchor(&resumed)) {
        return error;
    }
    if (!walk->java_only) {
        mark_lost_frames(walk, error->message);
    }
    error_free(error);
    *walk = resumed;
    return NULL;
}

static struct error *step_from_c(struct walk *walk) {
    const struct code_blob *blob = NULL;
    struct error *unreadable = hotspot_find_blob(walk->hotspot, walk_pc(walk), &blob);
    const struct code_blob *recorded = anchor_blob(walk);
    if (unreadable != NULL && module_at(walk->process, walk_pc(walk)) == NULL) {
        return unreadable;
    }
    error_free(unreadable);
    const bool passed =
        recorded != NULL && walk_sp(walk) > walk->anchor.sp && on_thread_stack(walk, walk_sp(walk));
    const bool called_by_c = blob != NULL && blob->kind == BLOB_STUB && blob != recorded &&
                             (recorded != NULL || !walk->thread->java.is_java);
    if (!passed && (blob == NULL || called_by_c)) {
        return step_through_c(walk, blob);
    }
    if (passed && blob == NULL && !walk->java_only) {
        mark_lost_frames(walk, "they lead past the last Java frame");
    }
    return walk_to_anchor(walk) ? NULL : step_generated(walk, blob);
}

static struct error *step(struct walk *walk) {
    if (walk->stack->frames.count >= LIMIT_FRAMES) {
        return error_create(ERROR_LIMIT, "it has more than %" PRIu32 " frames", LIMIT_FRAMES);
    }
    if (walk->arrival <= ARRIVAL_FROM_C) {
        return step_from_c(walk);
    }
    const struct code_blob *blob;
    TRY(hotspot_find_blob(walk->hotspot, walk_pc(walk), &blob));
    if (blob == NULL || !range_holds(blob->code, walk_pc(walk))) {
        const uint64_t slot = walk->registers.saved_at[walk->process->processor->pc];
        return error_at(ERROR_DAMAGED, slot,
                        "the return address at " ADDRESS_FORMAT " is " ADDRESS_FORMAT
                        ", where there is no Java code",
                        slot, walk_pc(walk));
    }
    return step_generated(walk, blob);
}

struct error *walk_run(struct walk *walk) {
    struct stack *stack = walk->stack;
    while (!walk->done) {
        struct error *error = step(walk);
        if (error != NULL && (error->kind == ERROR_CANCELLED || error->kind == ERROR_NO_MEMORY)) {
            return error;
        }
        if (error != NULL) {
            stack->stop_reason = arena_string(&stack->arena, error->message);
            error_free(error);
            walk->done = true;
            stack->unread_low = walk_sp(walk);
            stack->unread_high = walk->chunk.end;
            if (walk->chunk.end == 0 && walk->thread != NULL && walk->thread->java.is_java) {
                stack->unread_low = larger(walk->callee != NULL ? walk->callee->words.start : 0,
                                           walk->thread->java.stack_low);
                stack->unread_high = walk->thread->java.stack_high;
            }
        }
    }
    return NULL;
}
