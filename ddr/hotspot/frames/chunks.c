/* The frames of a virtual thread that lie in the heap, in jdk.internal.vm.StackChunk objects. */
#include "ddr/hotspot/frames/walk.h"
#include "ddr/hotspot/gc/z_references.h"

#define CHUNK_HAS_BITMAP 0x10

static uint64_t read_member(struct vm *vm, struct reader *reader, const struct java_object *chunk,
                            const char *name) {
    struct java_value value = {0};
    if (reader->error == NULL) {
        reader->error = vm_read_named(vm, chunk, name, &value);
    }
    return value.bits;
}

/* Puts the walk at the chunk's top frame, or marks it done if the chunk is empty. */
static struct error *enter_chunk(struct walk *walk, uint64_t address, uint64_t *parent) {
    struct vm *vm = &walk->hotspot->vm;
    struct reader reader = hotspot_reader(walk->hotspot);
    struct java_object chunk;
    TRY(vm_object_at(vm, address, &chunk));
    if (hotspot_class_of(chunk.type)->shape != SHAPE_STACK_CHUNK) {
        return error_at(ERROR_DAMAGED, address, "it is a %s", chunk.type->name);
    }
    const uint64_t size = read_member(vm, &reader, &chunk, "size");
    const uint64_t top = read_member(vm, &reader, &chunk, "sp");
    const uint64_t flags = read_member(vm, &reader, &chunk, "flags");
    const uint64_t bottom = class_instance_field(chunk.type, "bottom") != NULL
                                ? read_member(vm, &reader, &chunk, "bottom")
                                : size - read_member(vm, &reader, &chunk, "argsize");
    *parent = read_member(vm, &reader, &chunk, "parent");
    TRY(reader.error);
    if (bottom > size || top > size) {
        return error_at(ERROR_DAMAGED, address, "its frames lie outside it");
    }
    const uint64_t start = chunk.address + chunk.type->instance_bytes;
    walk->done = top >= bottom;
    if (walk->done) {
        return NULL;
    }
    walk->chunk = (struct chunk_bounds){
        .end = start + 8 * bottom,
        .narrow = (flags & CHUNK_HAS_BITMAP) != 0 && walk->hotspot->format.reference_bytes == 4,
        .colour = hotspot_chunk_colour(walk->hotspot, start + 8 * size),
    };
    /* Just below the top frame lie its pc and its frame pointer, as a callee would keep them. */
    struct caller first;
    TRY(read_caller(walk, start + 8 * top, &first));
    expand_chunk_link(walk, &first);
    walk_move(walk, &first, ARRIVAL_FROM_JAVA);
    return NULL;
}

void expand_chunk_link(struct walk *walk, struct caller *caller) {
    const struct code_blob *blob = hotspot_blob_at(walk->hotspot, caller->pc);
    if (blob != NULL && blob->kind == BLOB_INTERPRETER) {
        caller->fp = slot_address(caller->link_slot, (int64_t)caller->fp);
    }
}

struct error *walk_chunks(struct walk *walk, uint64_t chunk, bool parents_too) {
    struct stack *stack = walk->stack;
    struct walk inner = *walk;
    /* A chain that has come back to where it was at its last power of two is a circle. */
    uint64_t marker = 0;
    for (uint64_t count = 1; chunk != 0 && stack->stop_reason == NULL; count++) {
        uint64_t parent = 0;
        struct error *error = chunk == marker
                                  ? error_at(ERROR_DAMAGED, chunk, "it is its own ancestor")
                                  : enter_chunk(&inner, chunk, &parent);
        if (error != NULL) {
            stack->stop_reason = arena_format(
                &stack->arena, "the stack chunk at " ADDRESS_FORMAT ": %s", chunk, error->message);
            error_free(error);
            break;
        }
        TRY(walk_run(&inner));
        marker = (count & (count - 1)) == 0 ? chunk : marker;
        chunk = parents_too ? parent : 0;
    }
    walk->callee = inner.callee;
    return NULL;
}
