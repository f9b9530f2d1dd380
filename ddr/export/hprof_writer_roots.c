/* The threads, stacks and roots of an HPROF file that is being written. */
#include <string.h>

#include "ddr/analysis/threads/target_threads.h"
#include "ddr/export/hprof_writer_state.h"

struct gathering {
    struct hprof_writer *writer;
    struct address_map serials; /* of threads, by their Thread objects */
    struct address_map roots;   /* the objects that are roots already */
    struct address_map loaders; /* a written class of each */
    uint64_t frame_count;
    uint32_t serial; /* of the thread that is being written, and the frame in it */
    uint32_t depth;
};

static void put_root(struct gathering *gathering, enum item_tag tag, uint64_t object,
                     uint32_t serial, uint32_t number) {
    struct hprof_writer *writer = gathering->writer;
    put_item_tag(writer, tag);
    put_number(&writer->heap, object, ID_BYTES);
    if (tag == ITEM_ROOT_JNI_GLOBAL) {
        put_number(&writer->heap, 0, ID_BYTES);
    } else if (serial != 0) {
        put_number(&writer->heap, serial, 4);
    }
    if (tag == ITEM_ROOT_FRAME || tag == ITEM_ROOT_JNI_LOCAL || tag == ITEM_ROOT_THREAD) {
        put_number(&writer->heap, number, 4);
    }
    address_map_put(&gathering->roots, object, gathering);
    writer->summary.roots++;
}

/* A frame of a class's old version goes under the class that replaced it. */
static uint32_t class_serial(struct hprof_writer *writer, const struct java_class *type) {
    if (type != NULL && !writer->classes[type->index].written) {
        type = vm_class_named(writer->vm, type->name);
    }
    if (type == NULL || !writer->classes[type->index].written) {
        notes_gap(writer->notes, "frames of unknown classes are written as java.lang.Object's");
        type = vm_class_named(writer->vm, "java.lang.Object");
    }
    return type != NULL ? type->index + 1 : 0;
}

static void put_frame(struct gathering *gathering, const struct frame *frame) {
    struct hprof_writer *writer = gathering->writer;
    const char *dot = frame->method != NULL ? strrchr(frame->method, '.') : NULL;
    put_record_header(&writer->frames, RECORD_FRAME, 4 * ID_BYTES + 8);
    put_number(&writer->frames, ++gathering->frame_count, ID_BYTES);
    put_string(writer, &writer->frames, dot != NULL ? dot + 1 : "unknown");
    put_string(writer, &writer->frames, frame->signature != NULL ? frame->signature : "()V");
    put_string(writer, &writer->frames, frame->file);
    put_number(&writer->frames, class_serial(writer, frame->owner), 4);
    put_number(&writer->frames,
               (uint32_t)(frame->is_native_method ? HPROF_LINE_NATIVE : frame->line), 4);
}

/* A thread's trace has the serial after its own. Its frames are the latest `count`. */
static void put_trace(struct gathering *gathering, uint32_t thread, uint64_t count) {
    struct text *traces = &gathering->writer->traces;
    put_record_header(traces, RECORD_TRACE, 12 + count * ID_BYTES);
    put_number(traces, thread + EMPTY_TRACE, 4);
    put_number(traces, thread, 4);
    put_number(traces, count, 4);
    for (uint64_t id = gathering->frame_count - count; id < gathering->frame_count; id++) {
        put_number(traces, id + 1, ID_BYTES);
    }
}

static struct error *put_local(void *context, const struct local *local) {
    struct gathering *gathering = context;
    if (local->live && local->substitute == NULL && local->value.type == 'L' &&
        local->value.bits != 0) {
        put_root(gathering, ITEM_ROOT_FRAME, local->value.bits, gathering->serial,
                 gathering->depth);
    }
    return NULL;
}

static struct error *put_stack(struct gathering *gathering, const struct java_thread *thread,
                               struct stack *stack) {
    struct hprof_writer *writer = gathering->writer;
    const struct thread_operations *operations = writer->vm->operations->threads;
    /* What the C frames lack is no loss here, since the format has no place for them. */
    struct notes stack_notes = {0};
    struct error *error = target_stack(writer->target, thread, &stack_notes, stack);
    if (stack_notes.partial) {
        notes_merge(writer->notes, &stack_notes);
    }
    notes_free(&stack_notes);
    for (size_t index = 0; error == NULL && index < stack->frames.count; index++) {
        if (frame_is_java(&stack->frames.items[index])) {
            put_frame(gathering, &stack->frames.items[index]);
            /* A virtual thread's frames are in the heap, so the VM has no roots for them. */
            if (thread->is_virtual && operations->each_local != NULL) {
                error = operations->each_local(writer->vm, stack, index, put_local, gathering,
                                               &stack_notes);
                notes_free(&stack_notes);
            }
            gathering->depth++;
        }
    }
    return error;
}

static struct error *put_thread(struct gathering *gathering, const struct java_thread *thread) {
    struct hprof_writer *writer = gathering->writer;
    TRY(thread->is_virtual ? writer_need_liveness(writer) : NULL);
    /* A cut can take a thread's object and leave its stack, which may be the one that ran out. */
    const struct root_operations *roots = writer->vm->operations->roots;
    const bool lost = thread->is_java && roots != NULL && roots->needs_inference;
    if ((thread->object == 0 && !lost) ||
        (thread->is_virtual && !writer_is_live(writer, thread->object))) {
        return NULL;
    }
    gathering->serial = (uint32_t)++writer->summary.threads;
    gathering->depth = 0;
    if (thread->object != 0) {
        address_map_put(&gathering->serials, thread->object,
                        arena_copy(&writer->arena, &gathering->serial, sizeof(gathering->serial)));
        put_root(gathering, ITEM_ROOT_THREAD, thread->object, gathering->serial,
                 gathering->serial + EMPTY_TRACE);
    }
    struct stack stack = {0};
    struct error *error = put_stack(gathering, thread, &stack);
    stack_free(&stack);
    put_trace(gathering, gathering->serial, gathering->depth);
    return notes_absorb(writer->notes, error, "the stack of the thread " ADDRESS_FORMAT,
                        thread->object);
}

static enum item_tag tag_of_root(const struct hprof_writer *writer, const struct root *root,
                                 bool has_thread) {
    switch (root->kind) {
    case ROOT_FRAME:
        return has_thread ? ITEM_ROOT_FRAME : ITEM_ROOT_UNKNOWN;
    case ROOT_JNI_LOCAL:
        return has_thread ? ITEM_ROOT_JNI_LOCAL : ITEM_ROOT_UNKNOWN;
    case ROOT_THREAD:
        return has_thread ? ITEM_ROOT_THREAD_BLOCK : ITEM_ROOT_UNKNOWN;
    case ROOT_JNI_GLOBAL:
        return ITEM_ROOT_JNI_GLOBAL;
    case ROOT_MONITOR:
        return ITEM_ROOT_MONITOR;
    default:
        return root->kind == ROOT_CLASS &&
                       address_map_get(&writer->classes_by_mirror, root->object) != NULL
                   ? ITEM_ROOT_CLASS
                   : ITEM_ROOT_UNKNOWN;
    }
}

static struct error *put_recorded_root(void *context, const struct root *root) {
    struct gathering *gathering = context;
    struct java_object object;
    const uint32_t *serial =
        root->thread != NULL ? address_map_get(&gathering->serials, root->thread->object) : NULL;
    const enum item_tag tag = tag_of_root(gathering->writer, root, serial != NULL);
    const bool of_thread =
        tag == ITEM_ROOT_FRAME || tag == ITEM_ROOT_JNI_LOCAL || tag == ITEM_ROOT_THREAD_BLOCK;
    const bool repeated = (tag == ITEM_ROOT_THREAD_BLOCK || tag == ITEM_ROOT_UNKNOWN) &&
                          address_map_get(&gathering->roots, root->object) != NULL;
    if (!repeated && (!root->conservative ||
                      succeeded(vm_object_at(gathering->writer->vm, root->object, &object)))) {
        put_root(gathering, tag, root->object, of_thread && serial != NULL ? *serial : 0,
                 root->kind == ROOT_FRAME ? root->frame : UINT32_MAX);
    }
    return NULL;
}

/* Other tools find a loader's classes in its field `classes`, which lacks hidden and array ones. */
static bool is_listed_by_loader(const struct java_class *type) {
    return type->kind == CLASS_INSTANCE && strchr(type->name, '/') == NULL;
}

/* A loader lives exactly as long as its classes do, so one of them can hold for it. */
static struct error *put_holding(void *context, uint64_t holder, uint64_t target,
                                 const char *label) {
    struct gathering *gathering = context;
    struct hprof_writer *writer = gathering->writer;
    const struct java_class *defined = vm_class_of_mirror(writer->vm, target);
    if (defined != NULL && defined->loader == holder &&
        (is_listed_by_loader(defined) || !writer->classes[defined->index].written)) {
        return NULL;
    }
    struct written_class *written = address_map_get(&writer->classes_by_mirror, holder);
    written = written != NULL ? written : address_map_get(&gathering->loaders, holder);
    if (written != NULL) {
        const char *name = label[0] == '<' ? label : arena_format(&writer->arena, "<%s>", label);
        VECTOR_PUSH(&written->posing, (struct posing_static){name, target});
    } else if (address_map_get(&gathering->roots, target) == NULL) {
        TRY(writer_need_liveness(writer));
        if (writer_is_live(writer, holder)) {
            put_root(gathering, ITEM_ROOT_UNKNOWN, target, 0, 0);
        }
    }
    return NULL;
}

static struct error *gather(struct gathering *gathering) {
    struct hprof_writer *writer = gathering->writer;
    const struct root_operations *roots = writer->vm->operations->roots;
    const struct thread_list *threads = NULL;
    put_trace(gathering, 0, 0);
    struct error *error = target_threads(writer->target, true, writer->notes, &threads);
    for (size_t index = 0; error == NULL && index < threads->count; index++) {
        TRY(put_thread(gathering, threads->items[index]));
    }
    TRY(notes_absorb(writer->notes, error, "the threads are left out"));
    if (roots == NULL || roots->needs_inference) {
        notes_gap(writer->notes, "the dump lacks roots, and so does the file that is written");
    }
    if (roots == NULL) {
        return NULL;
    }
    TRY(roots->each_root(writer->vm, put_recorded_root, gathering, writer->notes));
    for (size_t index = 0; index < writer->list->count; index++) {
        const struct java_class *type = writer->list->items[index];
        if (writer->classes[index].written && type->loader != 0 && is_listed_by_loader(type)) {
            address_map_put(&gathering->loaders, type->loader, &writer->classes[index]);
        }
    }
    return roots->each_holding != NULL
               ? roots->each_holding(writer->vm, put_holding, gathering, writer->notes)
               : NULL;
}

struct error *writer_gather_roots(struct hprof_writer *writer) {
    struct gathering gathering = {.writer = writer};
    struct error *error = gather(&gathering);
    address_map_free(&gathering.serials);
    address_map_free(&gathering.roots);
    address_map_free(&gathering.loaders);
    return error;
}
