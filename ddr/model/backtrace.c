#include "ddr/model/backtrace.h"

#include "core/base/limits.h"
#include "ddr/model/object_reader.h"

/* A chunk is an Object[] of parallel arrays. The link to the next chunk follows them, at an index
 * that differs between releases. */
enum {
    CHUNK_METHODS,
    CHUNK_PLACES,
    CHUNK_MIRRORS,
    CHUNK_NAMES,
    CHUNK_MOST_PARTS = 8,
    CHUNK_FRAMES = 32,
};

static bool is_column(struct java_object array, char type) {
    return array.type != NULL && array.type->kind != CLASS_INSTANCE &&
           array.type->element_type == type && array.length == CHUNK_FRAMES;
}

static bool is_chunk(struct java_object object) {
    return object.type != NULL && object.type->kind == CLASS_OBJECT_ARRAY &&
           object.length > CHUNK_NAMES && object.length <= CHUNK_MOST_PARTS;
}

static struct error *not_a_backtrace(uint64_t address) {
    return error_at(ERROR_DAMAGED, address, "there is no backtrace at " ADDRESS_FORMAT, address);
}

static struct error *read_chunk(struct vm *vm, struct java_object *chunk,
                                struct thrown_frame_list *frames) {
    struct object_reader reader = {.vm = vm};
    struct java_object parts[CHUNK_MOST_PARTS] = {{0}};
    struct java_object next = {0};
    for (uint32_t index = 0; is_chunk(*chunk) && index < chunk->length; index++) {
        parts[index] = object_read_element(&reader, *chunk, index);
        next = is_chunk(parts[index]) ? parts[index] : next;
    }
    TRY(reader.error);
    if (!is_column(parts[CHUNK_METHODS], 'S') || !is_column(parts[CHUNK_PLACES], 'I') ||
        !is_column(parts[CHUNK_MIRRORS], 'L')) {
        return not_a_backtrace(chunk->address);
    }
    uint16_t methods[CHUNK_FRAMES];
    uint32_t places[CHUNK_FRAMES];
    uint64_t mirrors[CHUNK_FRAMES];
    uint64_t names[CHUNK_FRAMES] = {0};
    TRY(vm_read_primitives(vm, &parts[CHUNK_METHODS], 0, CHUNK_FRAMES, methods));
    TRY(vm_read_primitives(vm, &parts[CHUNK_PLACES], 0, CHUNK_FRAMES, places));
    TRY(vm_read_references(vm, &parts[CHUNK_MIRRORS], 0, CHUNK_FRAMES, mirrors));
    if (is_column(parts[CHUNK_NAMES], 'J')) {
        TRY(vm_read_primitives(vm, &parts[CHUNK_NAMES], 0, CHUNK_FRAMES, names));
    }
    for (size_t index = 0; index < CHUNK_FRAMES && mirrors[index] != 0; index++) {
        const struct java_class *owner = vm_class_of_mirror(vm, mirrors[index]);
        if (owner == NULL || frames->count >= LIMIT_FRAMES) {
            return not_a_backtrace(chunk->address);
        }
        VECTOR_PUSH(frames,
                    (struct thrown_frame){
                        owner, {(uint64_t)methods[index] << 32 | places[index], names[index]}});
    }
    *chunk = next;
    return NULL;
}

struct error *backtrace_read(struct vm *vm, const struct java_object *throwable,
                             struct thrown_frame_list *frames) {
    struct object_reader reader = {.vm = vm};
    struct java_object chunk = object_read_object(&reader, *throwable, "backtrace");
    TRY(reader.error);
    for (size_t count = 0; chunk.type != NULL; count++) {
        TRY(count < LIMIT_FRAMES / CHUNK_FRAMES ? read_chunk(vm, &chunk, frames)
                                                : not_a_backtrace(chunk.address));
    }
    return NULL;
}

struct backtrace_place backtrace_place_of(const struct thrown_frame *frame) {
    return (struct backtrace_place){.method_number = (uint16_t)(frame->place[0] >> 32),
                                    .bytecode_index = (uint16_t)(frame->place[0] >> 16),
                                    .class_version = (uint16_t)frame->place[0],
                                    .name = frame->place[1]};
}
