/* The short form of a stack, for answers that show many threads. */
#ifndef CLI_RENDER_TELLING_FRAMES_H
#define CLI_RENDER_TELLING_FRAMES_H

#include "cli/render/frames.h"
#include "ddr/analysis/stack_groups.h"

/* A list for page_frames, of at most `most` of the frames that stack_groups.h compares. */
static inline struct value telling_frames_value(struct arena *arena,
                                                const struct java_thread *thread,
                                                const struct stack *stack, size_t most) {
    struct value *frames = arena_allocate(arena, stack->frames.count + 1, sizeof(*frames));
    const bool java_only = stack_has_java_frame(stack);
    size_t count = 0;
    for (size_t index = 0; index < stack->frames.count && count < most; index++) {
        if (frame_is_java(&stack->frames.items[index]) == java_only) {
            frames[count++] = frame_map_value(arena, thread, stack, index);
        }
    }
    return list_value(frames, count);
}

#endif
