/* What threads hold: in their frames, their JNI handles, and the VM's handles and members. */
#include <string.h>

#include "core/base/address_map.h"
#include "core/base/progress.h"
#include "core/dump/list_guard.h"
#include "ddr/hotspot/frames/references.h"
#include "ddr/hotspot/gc/z_references.h"
#include "ddr/hotspot/roots/finding.h"
#include "ddr/hotspot/threads/thread_layout.h"

/* Where members that no VM exports lie, from ones that every VM does. */
enum {
    BLOCK_OUTER_FRAME_AFTER_NEXT = 16,
    THREAD_HANDLE_AREA_BEFORE_STACK_BASE = 16,
    THREAD_RESULT_AFTER_LAST_ARRAY = 24,
    WRAPPER_HANDLES = 8, /* in a JavaCallWrapper, after its thread */
    WRAPPER_RECEIVER = 24,
    ARENA_SEARCH_WORDS = 6,
    CHUNK_HEADER_MOST = 64,
};

struct block_layout {
    struct vm_field handles;
    struct vm_field top;
    struct vm_field next;
    int64_t capacity;
};

static const struct layout_row block_rows[] = {
    REQUIRED_FIELD(struct block_layout, handles, "JNIHandleBlock::_handles"),
    REQUIRED_FIELD(struct block_layout, top, "JNIHandleBlock::_top"),
    REQUIRED_FIELD(struct block_layout, next, "JNIHandleBlock::_next"),
    REQUIRED_CONSTANT(struct block_layout, capacity, "JNIHandleBlock::block_size_in_oops"),
};

/* Returns whether the block is full, without which the next one is not in use. */
static bool find_in_block(struct root_search *search, struct reader *reader,
                          const struct block_layout *layout, uint64_t block, struct root root) {
    const uint64_t top = reader_field(reader, block, layout->top);
    if (top > (uint64_t)layout->capacity || top > layout->top.offset / 8) {
        reader_fail(reader, error_at(ERROR_DAMAGED, block,
                                     "the handle block at " ADDRESS_FORMAT " is damaged", block));
    }
    for (uint64_t index = 0; index < top && reader->error == NULL; index++) {
        root.location = block + layout->handles.offset + 8 * index;
        const uint64_t stored = reader_word(reader, root.location);
        root.object =
            stored % 2 == 0 ? hotspot_resolve_coloured(search->hotspot, stored, search->colour) : 0;
        /* A deleted handle links to the next free one, and only newer VMs tag that link. */
        struct java_object object;
        if (root.object != 0 &&
            succeeded(vm_object_at(&search->hotspot->vm, root.object, &object))) {
            root_found(search, root);
        }
    }
    return top == (uint64_t)layout->capacity;
}

static struct error *bind_blocks(void *owner, void *product, struct notes *notes) {
    (void)notes;
    return LAYOUT_BIND(&((struct hotspot *)owner)->layout, block_rows, product);
}

void find_handle_block_roots(struct root_search *search, struct reader *reader, uint64_t block,
                             struct root root) {
    static const struct lazy_recipe recipe = {sizeof(struct block_layout), bind_blocks, NULL};
    const struct block_layout *layout = NULL;
    reader_fail(reader,
                lazy_get(&search->hotspot->vm.lazies, &recipe, search->hotspot, NULL, &layout));
    struct list_guard frames = {0};
    for (uint64_t first = block; layout != NULL && list_continues(&frames, reader, first);
         first = reader_word(reader, first + layout->next.offset + BLOCK_OUTER_FRAME_AFTER_NEXT)) {
        struct list_guard blocks = {0};
        uint64_t current = first;
        while (list_continues(&blocks, reader, current) &&
               find_in_block(search, reader, layout, current, root)) {
            current = reader_field(reader, current, layout->next);
        }
    }
}

struct arena_extent {
    uint64_t first;
    uint64_t current;
    uint64_t high_water;
    uint64_t header_bytes;
};

/* An Arena has four pointers in a row: its first chunk, its current one, and how far that is used
 * and may be. A chunk starts with the next one and its length, which must agree with them. */
static bool probe_arena(const struct memory *memory, uint64_t arena, struct arena_extent *extent) {
    for (uint64_t word = 0; word < ARENA_SEARCH_WORDS; word++) {
        const uint8_t *members = memory_view(memory, arena + 8 * word, 32);
        uint64_t length = 0;
        if (members == NULL || !memory_peek(memory, load_u64(members + 8) + 8, 8, &length)) {
            continue;
        }
        *extent = (struct arena_extent){load_u64(members), load_u64(members + 8),
                                        load_u64(members + 16), 0};
        const uint64_t limit = load_u64(members + 24);
        extent->header_bytes = limit - length - extent->current;
        if (extent->header_bytes >= 16 && extent->header_bytes <= CHUNK_HEADER_MOST &&
            extent->high_water >= limit - length && extent->high_water <= limit) {
            return true;
        }
    }
    return false;
}

static void find_vm_handles(struct root_search *search, struct reader *reader, uint64_t arena,
                            struct root root) {
    struct arena_extent extent;
    if (!probe_arena(search->hotspot->memory, arena, &extent)) {
        reader_fail(reader, error_create(ERROR_DAMAGED, "a thread's handle area was not found"));
        return;
    }
    struct list_guard guard = {0};
    for (uint64_t chunk = extent.first; list_continues(&guard, reader, chunk);
         chunk = chunk == extent.current ? 0 : reader_word(reader, chunk)) {
        const uint64_t start = chunk + extent.header_bytes;
        const uint64_t bytes =
            chunk == extent.current ? extent.high_water - start : reader_word(reader, chunk + 8);
        if (bytes > 0 && reader_view(reader, start, bytes) == NULL) {
            return;
        }
        for (uint64_t offset = 0; offset + 8 <= bytes; offset += 8) {
            root_found_at(search, reader, start + offset, root);
        }
    }
}

struct member_layout {
    struct vm_field handles;
    struct vm_field exception;
    struct vm_field result;
    struct vm_field last_array;
    struct vm_field unwinding;
    struct vm_field asynchronous;
};

static const struct layout_row member_rows[] = {
    REQUIRED_FIELD(struct member_layout, handles, "JavaThread::_active_handles"),
    REQUIRED_FIELD(struct member_layout, exception, "ThreadShadow::_pending_exception"),
    OPTIONAL_FIELD(struct member_layout, result,
                   "JavaThread::_vm_result|JavaThread::_vm_result_oop"),
    OPTIONAL_FIELD(struct member_layout, last_array, "JavaThread::_vframe_array_last"),
    OPTIONAL_FIELD(struct member_layout, unwinding, "JavaThread::_exception_oop"),
    OPTIONAL_FIELD(struct member_layout, asynchronous, "JavaThread::_pending_async_exception"),
};

struct thread_search {
    struct root_search *search;
    const struct thread_layout *layout;
    struct member_layout members;
    struct address_map code_seen;
    const struct java_thread *thread;
    const struct stack *stack;
    VECTOR(uint32_t) java_depths; /* by frame: how many Java frames lie above it */
    size_t mounted_frames;        /* how many of the first frames are a virtual thread's */
    struct text detail;
};

static struct root thread_root(const struct thread_search *state, enum root_kind kind,
                               const char *detail) {
    return (struct root){.kind = kind, .thread = state->thread, .detail = detail};
}

static void find_in_member(const struct thread_search *state, struct reader *reader,
                           struct vm_field member, const char *detail) {
    if (vm_field_exists(member)) {
        root_found_at(state->search, reader, state->thread->address + member.offset,
                      thread_root(state, ROOT_THREAD, detail));
    }
}

static void find_in_members(const struct thread_search *state, struct reader *reader) {
    const struct member_layout *members = &state->members;
    const uint64_t thread = state->thread->address;
    find_in_member(state, reader, members->exception, "pending exception");
    find_in_member(state, reader, members->unwinding, "exception being thrown");
    find_in_member(state, reader, members->asynchronous, "pending exception");
    find_in_member(state, reader, members->result, "result of a VM call");
    if (!vm_field_exists(members->result) && vm_field_exists(members->last_array)) {
        struct root root = thread_root(state, ROOT_THREAD, "result of a VM call");
        root.conservative = true;
        root_found_at(state->search, reader,
                      thread + members->last_array.offset + THREAD_RESULT_AFTER_LAST_ARRAY, root);
    }
    struct address_list locked = {0};
    hotspot_read_lock_stack(state->search->hotspot, state->layout, reader, thread, &locked);
    for (size_t index = 0; index < locked.count; index++) {
        struct root root = thread_root(state, ROOT_MONITOR, "locked");
        root.object = locked.items[index];
        root_found(state->search, root);
    }
    VECTOR_FREE(&locked);
    find_handle_block_roots(state->search, reader, reader_field(reader, thread, members->handles),
                            thread_root(state, ROOT_JNI_LOCAL, "JNI local reference"));
    const uint64_t area =
        thread + state->layout->stack_base.offset - THREAD_HANDLE_AREA_BEFORE_STACK_BASE;
    find_vm_handles(state->search, reader, reader_word(reader, area),
                    thread_root(state, ROOT_THREAD, "handle of the VM's"));
}

static struct error *visit_frame_reference(void *context, const struct frame_reference *reference) {
    struct thread_search *state = context;
    const bool in_frame = reference->frame < state->stack->frames.count;
    const char *method = in_frame ? state->stack->frames.items[reference->frame].method : NULL;
    text_clear(&state->detail);
    text_append(&state->detail, reference->role);
    if (method != NULL) {
        text_append(&state->detail, " in ");
        text_append(&state->detail, method);
    }
    const bool is_monitor = strcmp(reference->role, "monitor") == 0;
    struct root root =
        thread_root(state, is_monitor ? ROOT_MONITOR : ROOT_FRAME, state->detail.bytes);
    if (reference->frame < state->mounted_frames) {
        root.thread = &hotspot_thread_of(state->thread)->mounted->java;
    }
    root.object = reference->object;
    root.conservative = reference->conservative;
    root.location = reference->location;
    root.frame = in_frame ? state->java_depths.items[reference->frame] : 0;
    root_found(state->search, root);
    return NULL;
}

static struct error *find_in_running_code(struct thread_search *state, const struct frame *frame) {
    struct hotspot *hotspot = state->search->hotspot;
    const struct code_blob *blob = hotspot_blob_at(hotspot, frame->pc);
    if (blob == NULL || address_map_get(&state->code_seen, blob->address) != NULL) {
        return NULL;
    }
    address_map_put(&state->code_seen, blob->address, blob);
    text_clear(&state->detail);
    text_format(&state->detail, "constant in the code of %s",
                frame->method != NULL ? frame->method : blob->name);
    return find_code_roots(state->search, blob, thread_root(state, ROOT_CODE, state->detail.bytes));
}

/* A call from C to Java sets the caller's JNI handles aside until it returns. */
static struct error *find_in_call_wrapper(const struct thread_search *state, uint64_t wrapper,
                                          uint64_t sp) {
    struct reader reader = hotspot_reader(state->search->hotspot);
    state->search->colour =
        hotspot_thread_colour(state->search->hotspot, state->thread->address, sp);
    if (reader_word(&reader, wrapper) != state->thread->address) {
        reader_fail(&reader, error_at(ERROR_DAMAGED, wrapper, "a call from C to Java is damaged"));
    }
    find_handle_block_roots(state->search, &reader, reader_word(&reader, wrapper + WRAPPER_HANDLES),
                            thread_root(state, ROOT_JNI_LOCAL, "JNI local reference"));
    root_found_at(state->search, &reader, wrapper + WRAPPER_RECEIVER,
                  thread_root(state, ROOT_THREAD, "receiver of a call from C"));
    return reader.error;
}

static struct error *find_in_stack(struct thread_search *state, const struct stack *stack) {
    state->stack = stack;
    state->java_depths.count = 0;
    state->mounted_frames = 0;
    const bool carries = hotspot_thread_of(state->thread)->mounted != NULL;
    uint32_t depth = 0;
    for (size_t index = 0; index < stack->frames.count; index++) {
        VECTOR_PUSH(&state->java_depths, depth);
        const char *method = stack->frames.items[index].method;
        if (carries && method != NULL &&
            strcmp(method, "jdk.internal.vm.Continuation.enterSpecial") == 0) {
            state->mounted_frames = index;
        }
        depth += frame_is_java(&stack->frames.items[index]) ? 1 : 0;
    }
    TRY(hotspot_each_stack_reference(state->search->hotspot, stack, visit_frame_reference, state,
                                     state->search->notes));
    for (size_t index = 0; index < stack->frames.count; index++) {
        const uint64_t wrapper = hotspot_frame_call_wrapper(stack, index);
        if (wrapper != 0) {
            TRY(find_in_call_wrapper(state, wrapper, stack->frames.items[index].sp));
        } else if (stack->frames.items[index].kind == FRAME_COMPILED) {
            TRY(find_in_running_code(state, &stack->frames.items[index]));
        }
    }
    /* The rest of the stack was scanned, but the JNI handles of its calls are out of reach. */
    return stack->stop_reason == NULL
               ? NULL
               : error_create(ERROR_DAMAGED, "its stack stops early: %s", stack->stop_reason);
}

static struct error *find_in_thread(struct thread_search *state) {
    struct root_search *search = state->search;
    const struct hotspot_thread *mounted = hotspot_thread_of(state->thread)->mounted;
    struct root root = thread_root(state, ROOT_THREAD, "Thread object");
    root.object = state->thread->object;
    root_found(search, root);
    if (mounted != NULL) {
        root.thread = &mounted->java;
        root.object = mounted->java.object;
        root.detail = "mounted virtual thread";
        root_found(search, root);
    }
    struct stack stack = {0};
    struct error *error = hotspot_java_stack(search->hotspot, state->thread, search->notes, &stack);
    error = error != NULL ? error : find_in_stack(state, &stack);
    stack_free(&stack);
    struct reader reader = hotspot_reader(search->hotspot);
    search->colour = hotspot_thread_colour(search->hotspot, state->thread->address, 0);
    find_in_members(state, &reader);
    search->colour = 0;
    reader_fail(&reader, error);

    text_clear(&state->detail);
    thread_append_label(&state->detail, state->thread);
    TRY(root_search_settle(search, reader.error, text_string(&state->detail)));
    return progress_check();
}

struct error *find_thread_roots(struct root_search *search) {
    struct hotspot *hotspot = search->hotspot;
    struct thread_search state = {.search = search};
    const struct thread_list *threads = NULL;
    struct error *error = hotspot_platform_threads(&hotspot->vm, search->notes, &threads);
    error = error != NULL ? error : hotspot_thread_layout(hotspot, &state.layout);
    error = error != NULL ? error : LAYOUT_BIND(&hotspot->layout, member_rows, &state.members);
    if (error != NULL) {
        return root_search_settle(search, error, "threads");
    }
    for (size_t index = 0; index < threads->count && error == NULL; index++) {
        state.thread = threads->items[index];
        error = state.thread->is_java ? find_in_thread(&state) : NULL;
    }
    address_map_free(&state.code_seen);
    VECTOR_FREE(&state.java_depths);
    text_free(&state.detail);
    return error;
}
