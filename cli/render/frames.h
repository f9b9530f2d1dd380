/* Stack frames as records and as text, for every command that shows them. */
#ifndef CLI_RENDER_FRAMES_H
#define CLI_RENDER_FRAMES_H

#include "cli/render/page.h"
#include "ddr/model/threads.h"

struct frame_lock;

enum {
    FRAME_COLUMN_COUNT = 21
};

/* Its layout puts a heading over each thread's frames, and folds recursion. */
extern const struct schema frame_schema;

/* Fills a frame record's values, which borrow from the thread and the stack. */
void frame_values(const struct java_thread *thread, const struct stack *stack, size_t index,
                  struct value values[FRAME_COLUMN_COUNT]);

/* Fills in the column `locks`, which frame_values leaves unknown. `literals` has for each lock its
 * class_literal_value. */
void frame_values_set_locks(struct arena *arena, const struct frame_lock *locks,
                            const struct value *literals, size_t count,
                            struct value values[FRAME_COLUMN_COUNT]);

/* A frame as a value that can be an item of another record's list, such as a crash's top frames.
 * It lasts as long as `arena`, the thread and the stack do. */
struct value frame_map_value(struct arena *arena, const struct java_thread *thread,
                             const struct stack *stack, size_t index);

/* Prints a list of such values as `!stack` would, without the heading. */
void page_frames(struct page *page, const struct value *frames);

/* For a layout whose records have the columns `thread` and `tid`, and may have `state`. `shown` is
 * the layout's own, to be freed. Says whether the record is of another thread than the last. */
bool is_new_thread(const struct record *record, struct text *shown);
void page_thread_heading(struct page *page, const struct record *record, bool follows);

#endif
