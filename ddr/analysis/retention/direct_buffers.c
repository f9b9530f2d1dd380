#include "ddr/analysis/retention/direct_buffers.h"

#include "core/malloc/native_heap.h"
#include "core/native/modules.h"

/* Longer than any real memory: FFM code makes such a segment in order to read a C string. */
#define UNBOUNDED_BYTES (UINT64_C(1) << 46)

struct buffer_search {
    struct traced_heap *heap;
    const uint64_t *live;
    struct buffer_list *buffers;
    struct address_list borrowed; /* buffers around memory that is the VM's own */
};

/* The JDK wraps its module image and its counters in buffers with no cleaner. */
static const struct {
    const char *class_name;
    const char *field;
} borrowers[] = {
    {"jdk.internal.jimage.BasicImageReader", "memoryMap"},
    {"jdk.internal.perf.PerfCounter", "lb"},
    {"sun.misc.PerfCounter", "lb"},
};

static void add_borrowed(struct buffer_search *search, const struct java_object *borrower,
                         const char *field) {
    struct vm *vm = search->heap->vm;
    struct java_object buffer;
    struct java_value viewed;
    if (succeeded(vm_follow(vm, borrower, field, &buffer)) && buffer.address != 0 &&
        succeeded(vm_read_named(vm, &buffer, "att", &viewed))) {
        VECTOR_PUSH(&search->borrowed, viewed.bits != 0 ? viewed.bits : buffer.address);
    }
}

static bool is_object_live(const struct buffer_search *search, uint64_t address) {
    const uint32_t node = object_graph_node(search->heap->graph, address);
    return node != GRAPH_NO_NODE && bitmap_test(search->live, node);
}

static struct error *add_buffer(struct buffer_search *search, const struct java_object *object,
                                uint32_t node) {
    struct found_buffer buffer = {.node = node, .is_live = bitmap_test(search->live, node)};
    const struct native_span *span = &buffer.span;
    TRY(native_span_open(search->heap->vm, object, &buffer.span));
    /* Every pointer that a downcall returns is a segment, and most are garbage at once. */
    if (class_extends(object->type, NATIVE_SEGMENT_CLASS) &&
        (span->bytes == 0 ||
         (!buffer.is_live && (span->session == 0 || span->kind == BUFFER_FREED)))) {
        return NULL;
    }
    buffer.is_live |= span->session != 0 && is_object_live(search, span->session);
    VECTOR_PUSH(search->buffers, buffer);
    return NULL;
}

/* What is wanted of each class's instances: nothing, the buffer itself, or a borrower's field. */
static const char **choose_classes(struct traced_heap *heap) {
    const char **wanted = arena_allocate(&heap->arena, heap->classes->count + 1, sizeof(*wanted));
    for (size_t index = 0; index < heap->classes->count; index++) {
        const struct java_class *type = heap->classes->items[index];
        if (class_extends(type, DIRECT_BUFFER_CLASS) || class_extends(type, NATIVE_SEGMENT_CLASS)) {
            wanted[index] = "";
        }
        for (size_t row = 0; row < COUNT_OF(borrowers); row++) {
            if (class_extends(type, borrowers[row].class_name)) {
                wanted[index] = borrowers[row].field;
            }
        }
    }
    return wanted;
}

static struct error *gather(struct buffer_search *search) {
    struct traced_heap *heap = search->heap;
    const char **wanted = choose_classes(heap);
    for (uint32_t node = 1; node < heap->rows->node_count; node++) {
        const char *field = wanted[graph_shape(heap->rows, node)->class_index];
        struct java_object object;
        if (field == NULL) {
            continue;
        }
        struct error *error = vm_object_at(heap->vm, node_address(heap, node), &object);
        if (error == NULL && *field != '\0') {
            add_borrowed(search, &object, field);
        } else if (error == NULL) {
            error = add_buffer(search, &object, node);
        }
        /* Garbage may refer to what has been collected since. */
        if (bitmap_test(search->live, node)) {
            TRY(notes_absorb(heap->notes, error, "a buffer is left out"));
        } else {
            error_free(error);
        }
    }
    address_list_sort_distinct(&search->borrowed);
    return NULL;
}

/* A core can tell whether memory that the buffer does not itself manage is still there. */
static bool is_still_allocated(struct process *process, struct native_span *span) {
    const struct native_heap *blocks = NULL;
    struct block block;
    if (memory_segment(&process->memory, span->address) == NULL ||
        (succeeded(process_native_heap(process, NULL, &blocks)) &&
         native_heap_find(blocks, span->address, &block) && block_is_free(block.state))) {
        span->kind = BUFFER_FREED;
        return false;
    }
    return module_at(process, span->address) == NULL &&
           memory_segment(&process->memory, span->address + span->bytes - 1) != NULL;
}

/* Nothing says whether an unreachable buffer with no cleaner was freed by hand first. */
static bool may_own(const struct buffer_search *search, struct found_buffer *buffer) {
    struct process *process = search->heap->target->process;
    struct native_span *span = &buffer->span;
    if (span->kind != BUFFER_FOREIGN && span->kind != BUFFER_SEGMENT) {
        return span->kind == BUFFER_ALLOCATED || span->kind == BUFFER_MAPPED;
    }
    return (buffer->is_live || span->session != 0) && span->bytes - 1 < UNBOUNDED_BYTES &&
           !address_list_contains(&search->borrowed, node_address(search->heap, buffer->node)) &&
           (process == NULL || is_still_allocated(process, span));
}

/* Of those that begin together, the longest is the owner, and else the one that frees the memory.
 */
static int compare_places(const void *left_item, const void *right_item) {
    const struct found_buffer *left = left_item;
    const struct found_buffer *right = right_item;
    int order = compare_unsigned(left->span.address, right->span.address);
    order = order != 0 ? order : compare_unsigned(right->span.bytes, left->span.bytes);
    order = order != 0 ? order : (int)left->span.kind - (int)right->span.kind;
    order = order != 0 ? order : right->is_live - left->is_live;
    return order != 0 ? order : compare_unsigned(left->node, right->node);
}

static void name_file(const struct process *process, struct found_buffer *buffer) {
    const struct file_mapping *mapping = process_mapping(process, buffer->span.address);
    if (mapping != NULL && buffer->span.kind != BUFFER_FREED) {
        buffer->path = mapping->path;
        buffer->span.kind = buffer->owned_bytes > 0 ? BUFFER_MAPPED : buffer->span.kind;
    }
}

static void settle_owners(const struct buffer_search *search) {
    uint64_t owned_until = 0;
    VECTOR_SORT(search->buffers, compare_places);
    for (size_t index = 0; index < search->buffers->count; index++) {
        struct found_buffer *buffer = &search->buffers->items[index];
        const uint64_t end = buffer->span.address + buffer->span.bytes;
        if (may_own(search, buffer)) {
            buffer->owned_bytes = end - smaller(end, larger(buffer->span.address, owned_until));
            owned_until = larger(owned_until, end);
            if (buffer->owned_bytes == 0 && buffer->span.bytes > 0) {
                buffer->span.kind = BUFFER_VIEW;
            }
        }
        if (search->heap->target->process != NULL) {
            name_file(search->heap->target->process, buffer);
        }
    }
}

static int compare_sizes(const void *left_item, const void *right_item) {
    const struct found_buffer *left = left_item;
    const struct found_buffer *right = right_item;
    const int order = compare_unsigned(right->owned_bytes, left->owned_bytes);
    return order != 0 ? order : compare_unsigned(left->node, right->node);
}

struct error *find_direct_buffers(struct traced_heap *heap, struct buffer_list *buffers) {
    struct buffer_search search = {.heap = heap, .buffers = buffers};
    TRY(target_live_nodes(heap->target, heap->notes, &search.live));
    struct error *error = gather(&search);
    if (error == NULL) {
        settle_owners(&search);
        VECTOR_SORT(buffers, compare_sizes);
    }
    VECTOR_FREE(&search.borrowed);
    return error;
}
