#include "cli/render/threads.h"

#include "cli/render/page_state.h"
#include "ddr/analysis/threads/stack_groups.h"

enum {
    NAMES_SHOWN = 4
};

struct value thread_names_value(struct arena *arena, const struct thread_list *threads) {
    struct value *names = arena_allocate(arena, threads->count + 1, sizeof(*names));
    for (size_t index = 0; index < threads->count; index++) {
        names[index] = text_value(threads->items[index]->name);
    }
    return list_value(names, threads->count);
}

struct value telling_frames_value(struct arena *arena, const struct java_thread *thread,
                                  const struct stack *stack, size_t first, size_t most) {
    struct value *frames = arena_allocate(arena, stack->frames.count + 1, sizeof(*frames));
    const bool java_only = stack_has_java_frame(stack);
    size_t count = 0;
    for (size_t index = first; index < stack->frames.count && count < most; index++) {
        if (frame_is_java(&stack->frames.items[index]) == java_only) {
            frames[count++] = frame_map_value(arena, thread, stack, index);
        }
    }
    return list_value(frames, count);
}

void page_thread_name(struct page *page, const struct value *name) {
    if (name->kind == VALUE_TEXT) {
        page_print(page, "\"%s\"", name->text);
    } else {
        page_print(page, "a thread with no name");
    }
}

void page_thread_names(struct page *page, const struct value *names) {
    const size_t shown = page->is_searched ? names->count : smaller(names->count, NAMES_SHOWN);
    for (size_t index = 0; index < shown; index++) {
        page_print(page, "%s", index == 0 ? "" : ", ");
        page_thread_name(page, &names->items[index]);
    }
    if (names->count > shown) {
        page_print(page, " and %zu more", names->count - shown);
    }
}
