#include "ddr/analysis/retention/direct_buffers.h"

uint64_t buffer_owned_bytes(const struct found_buffer *buffer) {
    return buffer->kind == BUFFER_ALLOCATED || buffer->kind == BUFFER_MAPPED ? buffer->capacity : 0;
}

static int compare_buffers(const void *left_item, const void *right_item) {
    const struct found_buffer *left = left_item;
    const struct found_buffer *right = right_item;
    const int order = compare_unsigned(buffer_owned_bytes(right), buffer_owned_bytes(left));
    return order != 0 ? order : compare_unsigned(left->node, right->node);
}

static struct error *add_buffer(const struct traced_heap *heap, uint32_t node, bool is_live,
                                struct buffer_list *buffers) {
    struct java_object object;
    struct byte_buffer buffer;
    TRY(vm_object_at(heap->vm, node_address(heap, node), &object));
    TRY(buffer_open(heap->vm, &object, &buffer));
    VECTOR_PUSH(buffers, (struct found_buffer){buffer.native_address, node, buffer.capacity,
                                               buffer.kind, is_live});
    return NULL;
}

struct error *find_direct_buffers(struct traced_heap *heap, struct buffer_list *buffers) {
    const uint64_t *live = NULL;
    const bool *is_direct = traced_heap_subclasses(heap, "java.nio.DirectByteBuffer");
    TRY(target_live_nodes(heap->target, heap->notes, &live));
    for (uint32_t node = 1; node < heap->rows->node_count; node++) {
        if (is_direct[graph_shape(heap->rows, node)->class_index]) {
            struct error *error = add_buffer(heap, node, bitmap_test(live, node), buffers);
            /* Garbage may refer to what has been collected since. */
            if (bitmap_test(live, node)) {
                TRY(notes_absorb(heap->notes, error, "a buffer is left out"));
            } else {
                error_free(error);
            }
        }
    }
    VECTOR_SORT(buffers, compare_buffers);
    return NULL;
}
