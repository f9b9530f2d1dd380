#include "ddr/analysis/crash/memory_causes.h"

#include "ddr/analysis/memory/closed_buffers.h"
#include "ddr/analysis/native/metaspace.h"

void explain_closed_buffer(struct target *target, struct verdict *verdict, struct arena *arena,
                           struct text *message) {
    const struct closed_buffer *buffer =
        verdict->has_fault_address ? closed_buffer_at(target, verdict->fault_address, false) : NULL;
    if (buffer != NULL) {
        text_format(message, " (in %s)", buffer->what);
        verdict->advice = arena_format(arena,
                                       "The memory was released while this thread still used it: "
                                       "look for who closes !object " ADDRESS_FORMAT ".",
                                       buffer->object);
    }
}

static void append_largest_kind(const struct loader_kind_list *kinds, struct text *text) {
    const struct loader_kind *largest = kinds->items;
    uint64_t total = 0;
    for (size_t index = 0; index < kinds->count; index++) {
        total += kinds->items[index].committed_bytes;
    }
    text_append(text, "Of ");
    text_append_size(text, total);
    text_append(text, " of metaspace, ");
    text_append_size(text, largest->committed_bytes);
    text_append(text, " belongs to ");
    if (largest->type != NULL) {
        text_append_count(text, (int64_t)largest->loaders);
        text_format(text, " %s of class %s. ", largest->loaders == 1 ? "loader" : "loaders",
                    largest->type->name);
    } else {
        text_append(text, "the boot loader. ");
    }
}

const char *advise_on_java_memory(struct target *target, const char *reason, struct arena *arena) {
    if (strstr(reason, "Metaspace") == NULL && strstr(reason, "class space") == NULL) {
        return "The last allocation is seldom the culprit: !leaks shows what fills the heap.";
    }
    struct loader_kind_list kinds = {0};
    struct notes notes = {0};
    struct text text = {0};
    if (target->vm != NULL && succeeded(metaspace_by_loader_class(target->vm, &notes, &kinds)) &&
        !notes.partial && kinds.count > 0) {
        append_largest_kind(&kinds, &text);
    }
    text_append(&text, "!metaspace shows which loaders fill it, and !loaders why they are alive.");
    const char *advice = arena_string(arena, text_string(&text));
    text_free(&text);
    notes_free(&notes);
    VECTOR_FREE(&kinds);
    return advice;
}
