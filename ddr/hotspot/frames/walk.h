/* The state of one walk up a stack, which the files of this folder take turns to advance. */
#ifndef DDR_HOTSPOT_FRAMES_WALK_H
#define DDR_HOTSPOT_FRAMES_WALK_H

#include "ddr/hotspot/frames/physical.h"
#include "ddr/hotspot/threads/threads.h"

/* How the walk came to the frame that it stands at, which says how far its registers are trusted.
 */
enum arrival {
    ARRIVAL_INTERRUPTED, /* at any instruction: the top frame, or one that took a signal */
    ARRIVAL_FROM_C,
    ARRIVAL_BY_ANCHOR, /* the VM recorded it on leaving Java code */
    ARRIVAL_FROM_JAVA, /* or from a stub */
};

struct chunk_bounds {
    uint64_t end; /* 0 outside a chunk */
    bool narrow;
    uint64_t colour;
};

struct walk {
    struct process *process;
    struct hotspot *hotspot;
    const struct hotspot_thread *thread;   /* whose stack is walked; null for chunks */
    const struct native_thread *os_thread; /* null if the core has no registers for it */
    bool java_only;
    bool mounted_only; /* end where the virtual thread's frames do */
    struct stack *stack;
    struct notes *notes;

    struct registers registers;
    uint64_t unextended_sp; /* an interpreted callee moves its caller's sp down, for its locals */
    enum arrival arrival;
    bool guessed; /* the registers are a guess, so the frame is approximate */
    const struct physical_frame *callee;
    struct frame_anchor anchor; /* the next Java frame above the C ones, if the VM recorded it */
    struct chunk_bounds chunk;
    const struct trap_frame *pending_trap; /* to go on from, past C frames that were lost */
    uint32_t signals_crossed;
    bool met_generated_code;
    bool is_freezing; /* the VM has moved the anchor down to the continuation's entry */
    bool met_continuation;
    bool done;
};

static inline uint64_t walk_pc(const struct walk *walk) {
    return walk->registers.values[walk->process->processor->pc];
}

static inline uint64_t walk_sp(const struct walk *walk) {
    return walk->registers.values[walk->process->processor->sp];
}

/* 0 if it is not known. */
static inline uint64_t walk_register(const struct walk *walk, uint32_t number) {
    return registers_know(&walk->registers, number) ? walk->registers.values[number] : 0;
}

/* Where a frame returns to. A slot is 0 where the value was in a register. */
struct caller {
    uint64_t pc;
    uint64_t sp;
    uint64_t unextended_sp;
    uint64_t fp;
    uint64_t return_slot;
    uint64_t link_slot;
    bool guessed;
};

/* walk.c */

/* Adds the frames from where the walk stands until it is done. Damage sets the stop reason. */
MUST_USE struct error *walk_run(struct walk *walk);

/* Moves to the pending anchor and says whether it could: there may be none, or a damaged one. */
bool walk_to_anchor(struct walk *walk);

void walk_move(struct walk *walk, const struct caller *caller, enum arrival arrival);

/* A physical frame for where the walk stands, to which frames are then added. */
struct physical_frame *walk_begin_frame(struct walk *walk, enum physical_kind kind,
                                        const struct code_blob *blob);
struct frame *walk_add_frame(struct walk *walk, const struct physical_frame *physical,
                             enum frame_kind kind, const char *name);

/* Adds a frame that stands for C frames which are not shown, unless the last one is such a mark. */
void walk_mark_gap(struct walk *walk, const char *remark);

/* Records the registers that the frame keeps in its own words. */
void walk_note_saved(struct walk *walk, struct physical_frame *physical,
                     const struct registers *caller);

/* Each of these adds the frames of one physical frame, and moves to its caller. */

/* foreign_frames.c. `stub` is null unless the pc is in generated code that C has called. */
MUST_USE struct error *step_foreign(struct walk *walk, const struct code_blob *stub);

/* Goes on at the next signal frame above, if there is one, after step_foreign has failed. */
bool walk_to_trap(struct walk *walk);

/* java_frames.c */
MUST_USE struct error *step_generated(struct walk *walk, const struct code_blob *blob);

/* `name` is null for the one that the VM has for the code. */
struct physical_frame *walk_add_stub(struct walk *walk, enum physical_kind kind,
                                     const struct code_blob *blob, const char *name);

/* An interpreted frame that is not, or not yet, laid out on the stack. */
struct frame *walk_add_frameless_method(struct walk *walk, const struct physical_frame *physical,
                                        const struct hotspot_method *method,
                                        int32_t bytecode_index);

/* deoptimisation.c and continuations.c. For a thread's innermost generated code: where it was
 * moving frames these add them, set `stepped`, and move to what lies beyond. */
MUST_USE struct error *step_in_deoptimisation(struct walk *walk, const struct code_blob *blob,
                                              bool *stepped);
MUST_USE struct error *step_in_continuation_switch(struct walk *walk, const struct code_blob *blob,
                                                   bool *stepped);

/* A virtual thread is thawed a few frames at a time. The last of them returns to a stub, which
 * stands for the frames that are still in chunks, and then for the continuation's entry. */
MUST_USE struct error *step_return_barrier(struct walk *walk);

/* `blob` may be null. */
bool enters_continuation(const struct code_blob *blob);
bool is_continuation_stub(const struct code_blob *blob);

/* The sp of the innermost frame that enters a continuation, unless the walk has passed it; or 0. */
uint64_t continuation_entry_above(const struct walk *walk);

/* callers.c: for frames that stopped where no record says how much of them is built. */

/* Past an nmethod's body lie stubs that its calls go through, which have no frame. */
bool is_in_call_stubs(const struct code_blob *blob, uint64_t pc);

/* Whether it is the handler of compiled code's safepoint polls. */
bool is_poll_stub(const struct code_blob *blob);

/* Whether the frame's words lie as the blob's records assume, and not half built or taken down. */
bool frame_is_whole(struct walk *walk, const struct code_blob *blob);
MUST_USE struct error *guess_caller(struct walk *walk, const struct code_blob *blob,
                                    struct caller *caller);

/* The caller of a frame that ends with the frame pointer and the return address, just below `end`.
 */
MUST_USE struct error *read_caller(struct walk *walk, uint64_t end, struct caller *caller);

/* chunks.c */

/* A jdk.internal.vm.StackChunk. Its frames lie from `top` to `bottom`, in words from `start`. */
struct stack_chunk {
    uint64_t start;
    uint64_t size;
    uint64_t top;
    uint64_t bottom;
    uint64_t pc; /* of the top frame */
    uint64_t flags;
    uint64_t parent;
};

MUST_USE struct error *read_stack_chunk(struct hotspot *hotspot, uint64_t address,
                                        struct stack_chunk *chunk);

/* False if there is no such chunk, or it is empty. */
bool chunk_top_frame(struct walk *walk, uint64_t address, struct caller *top);

struct chunk_top {
    uint64_t chunk;
    uint64_t sp; /* the unextended sp of the frame to begin with; 0 for the chunk's own top */
};

/* Adds the frames of a stack chunk, and with `parents_too` of those behind it. The walk afterwards
 * stands where it did. */
MUST_USE struct error *walk_chunks(struct walk *walk, struct chunk_top top, bool parents_too);

/* In a chunk, the saved frame pointer of an interpreted caller counts words from where it lies. */
void expand_chunk_link(struct walk *walk, struct caller *caller);

#endif
