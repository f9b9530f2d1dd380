/* What walk.c, for the interpreter's frames, shares with compiled_frames.c. */
#ifndef DDR_J9CORE_FRAMES_WALKER_H
#define DDR_J9CORE_FRAMES_WALKER_H

#include "ddr/j9core/frames/walk.h"

struct walker {
    struct j9 *j9;
    const struct frame_layout *layout;
    struct reader reader; /* its failure ends the walk */
    struct stack_position at;
    uint64_t reached; /* the bp of the last frame */
    struct arena *arena;
    struct j9_frame_list *frames;
};

static inline uint64_t walker_word(struct walker *walker, uint64_t address) {
    return reader_word(&walker->reader, address);
}

/* Returns the copy that it has appended. Null, with the reader failed, unless the frame lies in
 * the stack and beyond the last one. */
struct j9_frame *walker_add(struct walker *walker, const struct j9_frame *frame);

/* Moves on from a frame whose flags say that compiled code called it. */
void walker_enter_compiled(struct walker *walker, struct j9_frame *callee);

/* Adds the compiled frame at the position and moves on, or returns to the interpreter. */
void walker_step_compiled(struct walker *walker);

#endif
