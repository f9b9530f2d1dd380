/* What can be said of JavaThreads from the VM's own structures alone, with no class or object. */
#include "ddr/hotspot/threads/thread_layout.h"

#include <string.h>

#include "core/base/address_map.h"
#include "core/dump/list_guard.h"
#include "ddr/hotspot/gc/z_references.h"

#define REQUIRED(...) REQUIRED_FIELD(struct thread_layout, __VA_ARGS__)
#define OPTIONAL(...) OPTIONAL_FIELD(struct thread_layout, __VA_ARGS__)

static const struct layout_row rows[] = {
    OPTIONAL(first, "Threads::_thread_list"),
    OPTIONAL(next, "JavaThread::_next"),
    OPTIONAL(list, "ThreadsSMRSupport::_java_thread_list"),
    OPTIONAL(list_length, "ThreadsList::_length"),
    OPTIONAL(list_threads, "ThreadsList::_threads"),
    OPTIONAL(virtual_thread, "JavaThread::_vthread"),
    REQUIRED(state, "JavaThread::_thread_state"),
    REQUIRED_CONSTANT(struct thread_layout, in_java, "_thread_in_Java"),
    REQUIRED_CONSTANT(struct thread_layout, in_native, "_thread_in_native"),
    REQUIRED_CONSTANT(struct thread_layout, in_vm, "_thread_in_vm"),
    REQUIRED_CONSTANT(struct thread_layout, blocked, "_thread_blocked"),
    REQUIRED(anchor, "JavaThread::_anchor"),
    REQUIRED(anchor_sp, "JavaFrameAnchor::_last_Java_sp"),
    REQUIRED(anchor_pc, "JavaFrameAnchor::_last_Java_pc"),
    REQUIRED(anchor_fp, "JavaFrameAnchor::_last_Java_fp"),
    REQUIRED(os_thread, "JavaThread::_osthread"),
    REQUIRED(os_id, "OSThread::_thread_id"),
    REQUIRED(stack_base, "JavaThread::_stack_base"),
    REQUIRED(stack_size, "JavaThread::_stack_size"),
    OPTIONAL(name, "NamedThread::_name"),
    REQUIRED_SIZE(struct thread_layout, size, "JavaThread"),
    OPTIONAL(buffer, "Thread::_tlab"),
    OPTIONAL(buffer_start, "ThreadLocalAllocBuffer::_start"),
    OPTIONAL(buffer_top, "ThreadLocalAllocBuffer::_top"),
    OPTIONAL(buffer_end, "ThreadLocalAllocBuffer::_end"),
    OPTIONAL(buffer_wanted, "ThreadLocalAllocBuffer::_desired_size"),
    OPTIONAL(pending_monitor, "JavaThread::_current_pending_monitor"),
    OPTIONAL(waiting_monitor, "JavaThread::_current_waiting_monitor"),
    OPTIONAL(monitor_owner_id, "JavaThread::_monitor_owner_id"),
    OPTIONAL(lock_stack, "JavaThread::_lock_stack"),
    OPTIONAL(lock_stack_top, "LockStack::_top"),
    OPTIONAL(lock_stack_base, "LockStack::_base[0]"),
};

static struct error *bind_layout(void *owner, void *product, struct notes *notes) {
    (void)notes;
    const struct hotspot *hotspot = owner;
    struct thread_layout *layout = product;
    TRY(LAYOUT_BIND(&hotspot->layout, rows, layout));
    layout->object = layout_field(&hotspot->layout, "JavaThread::_threadObj");
    if (layout->object == NULL) {
        return error_create(ERROR_UNSUPPORTED, "this VM does not describe JavaThread::_threadObj");
    }
    if (!vm_field_exists(layout->first) && !vm_field_exists(layout->list)) {
        return error_create(ERROR_UNSUPPORTED,
                            "this VM does not describe ThreadsSMRSupport::_java_thread_list");
    }
    return NULL;
}

struct error *hotspot_thread_layout(struct hotspot *hotspot, const struct thread_layout **layout) {
    static const struct lazy_recipe recipe = {sizeof(struct thread_layout), bind_layout, NULL};
    return lazy_get(&hotspot->vm.lazies, &recipe, hotspot, NULL, layout);
}

static void read_thread_array(const struct thread_layout *layout, struct reader *reader,
                              struct address_list *threads) {
    const uint64_t list = reader_field(reader, 0, layout->list);
    const uint64_t length = reader_field(reader, list, layout->list_length);
    const uint64_t array = reader_field(reader, list, layout->list_threads);
    if (length > LIMIT_THREADS) {
        reader_fail(reader, error_at(ERROR_DAMAGED, list, "it claims %" PRIu64 " threads", length));
    }
    for (uint64_t index = 0; index < length && reader->error == NULL; index++) {
        const uint64_t thread = reader_word(reader, array + 8 * index);
        if (reader->error == NULL) {
            VECTOR_PUSH(threads, thread);
        }
    }
}

static void read_thread_chain(const struct thread_layout *layout, struct reader *reader,
                              struct address_list *threads) {
    struct list_guard guard = {0};
    for (uint64_t thread = reader_field(reader, 0, layout->first);
         list_continues(&guard, reader, thread);
         thread = reader_field(reader, thread, layout->next)) {
        VECTOR_PUSH(threads, thread);
    }
    /* New threads go to the front of the chain. */
    for (size_t index = 0; index < threads->count / 2; index++) {
        const uint64_t newer = threads->items[index];
        threads->items[index] = threads->items[threads->count - 1 - index];
        threads->items[threads->count - 1 - index] = newer;
    }
}

/* A chain that is bent into a circle is followed for a while before that shows. */
static void drop_repeats(struct address_list *threads) {
    struct address_map seen = {0};
    size_t kept = 0;
    for (size_t index = 0; index < threads->count; index++) {
        if (address_map_get(&seen, threads->items[index]) == NULL) {
            address_map_put(&seen, threads->items[index], threads);
            threads->items[kept++] = threads->items[index];
        }
    }
    threads->count = kept;
    address_map_free(&seen);
}

static struct error *read_java_threads(void *owner, void *product, struct notes *notes) {
    struct hotspot *hotspot = owner;
    struct address_list *threads = product;
    const struct thread_layout *layout = NULL;
    TRY(hotspot_thread_layout(hotspot, &layout));
    struct reader reader = hotspot_reader(hotspot);
    if (vm_field_exists(layout->list)) {
        read_thread_array(layout, &reader, threads);
    } else {
        read_thread_chain(layout, &reader, threads);
    }
    drop_repeats(threads);
    return threads->count == 0 ? error_context(reader.error, "the VM's list of threads")
                               : notes_absorb(notes, reader.error, "the VM's list of threads");
}

static void release_java_threads(void *product) {
    VECTOR_FREE((struct address_list *)product);
}

struct error *hotspot_java_threads(struct hotspot *hotspot, struct notes *notes,
                                   const struct address_list **addresses) {
    static const struct lazy_recipe recipe = {sizeof(struct address_list), read_java_threads,
                                              release_java_threads};
    return lazy_get(&hotspot->vm.lazies, &recipe, hotspot, notes, addresses);
}

struct error *hotspot_allocation_buffers(struct hotspot *hotspot, struct notes *notes,
                                         struct allocation_buffer_list *buffers) {
    const struct thread_layout *layout = NULL;
    const struct address_list *threads = NULL;
    TRY(hotspot_thread_layout(hotspot, &layout));
    const char *missing = FIRST_MISSING_FIELD(layout->buffer, layout->buffer_start,
                                              layout->buffer_top, layout->buffer_end);
    TRY(missing != NULL ? layout_lacks(missing) : NULL);
    TRY(hotspot_java_threads(hotspot, notes, &threads));
    for (size_t index = 0; index < threads->count; index++) {
        struct reader reader = hotspot_reader(hotspot);
        const uint64_t base = threads->items[index] + layout->buffer.offset;
        struct allocation_buffer buffer;
        buffer.start = reader_field(&reader, base, layout->buffer_start);
        buffer.top = reader_field(&reader, base, layout->buffer_top);
        buffer.end = reader_field(&reader, base, layout->buffer_end);
        const int64_t state = (int64_t)reader_field(&reader, threads->items[index], layout->state);
        buffer.in_use = state == layout->in_java || state == layout->in_vm;
        /* While allocations are being sampled `_end` is pulled in, and an unexported word after it
         * has the true end. */
        if (layout->buffer_wanted.offset == layout->buffer_end.offset + 16) {
            buffer.end =
                larger(buffer.end, reader_word(&reader, base + layout->buffer_end.offset + 8));
        }
        if (reader.error == NULL && buffer.start != 0) {
            VECTOR_PUSH(buffers, buffer);
        }
        TRY(notes_absorb(notes, reader.error, "a thread's allocation buffer"));
    }
    return NULL;
}

void hotspot_read_lock_stack(const struct hotspot *hotspot, const struct thread_layout *layout,
                             struct reader *reader, uint64_t thread, struct address_list *objects) {
    if (!vm_field_exists(layout->lock_stack)) {
        return;
    }
    const uint64_t colour = hotspot_thread_colour(hotspot, thread, 0);
    /* The top is an offset from the thread, not from the stack. */
    const uint64_t stack = layout->lock_stack.offset;
    const uint64_t top = reader_field(reader, thread + stack, layout->lock_stack_top);
    if (top > (uint64_t)layout->size) {
        reader_fail(reader, error_at(ERROR_DAMAGED, thread, "its lock stack is damaged"));
    }
    for (uint64_t offset = stack + layout->lock_stack_base.offset;
         offset < top && reader->error == NULL; offset += 8) {
        const uint64_t object =
            hotspot_resolve_coloured(hotspot, reader_word(reader, thread + offset), colour);
        if (object != 0) {
            VECTOR_PUSH(objects, object);
        }
    }
}
