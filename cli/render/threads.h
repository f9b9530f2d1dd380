/* The short forms of threads and stacks, for answers that show many of them. */
#ifndef CLI_RENDER_THREADS_H
#define CLI_RENDER_THREADS_H

#include "cli/render/frames.h"

/* Lists that last as long as `arena`, the threads and the stack do. */
struct value thread_names_value(struct arena *arena, const struct thread_list *threads);

/* For page_frames: from `first` on, at most `most` of its Java frames, or of its others if it has
 * none. */
struct value telling_frames_value(struct arena *arena, const struct java_thread *thread,
                                  const struct stack *stack, size_t first, size_t most);

/* In quotes. */
void page_thread_name(struct page *page, const struct value *name);

/* The first few, and how many more there are. */
void page_thread_names(struct page *page, const struct value *names);

#endif
