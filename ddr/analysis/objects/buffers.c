#include "ddr/analysis/objects/buffers.h"

const char *buffer_kind_name(enum buffer_kind kind) {
    static const char *const names[] = {
        [BUFFER_HEAP] = "heap",       [BUFFER_ALLOCATED] = "allocated", [BUFFER_MAPPED] = "mapped",
        [BUFFER_VIEW] = "view",       [BUFFER_FOREIGN] = "foreign",     [BUFFER_FREED] = "freed",
        [BUFFER_SEGMENT] = "segment",
    };
    return names[kind];
}

static struct error *read_count(struct vm *vm, const struct java_object *object, const char *name,
                                uint32_t *count) {
    struct java_value value;
    TRY(vm_read_named(vm, object, name, &value));
    *count = (uint32_t)value.bits;
    return NULL;
}

static bool refers_through(struct vm *vm, const struct java_object *object, const char *name) {
    struct java_value value;
    return succeeded(vm_read_named(vm, object, name, &value)) && value.bits != 0;
}

static struct error *find_direct_kind(struct vm *vm, const struct java_object *object,
                                      enum buffer_kind *kind) {
    struct java_object cleaner;
    TRY(vm_follow(vm, object, "cleaner", &cleaner));
    if (cleaner.address == 0) {
        const bool is_view = refers_through(vm, object, "att") ||
                             refers_through(vm, object, "viewedBuffer") ||
                             refers_through(vm, object, "segment");
        *kind = is_view ? BUFFER_VIEW : BUFFER_FOREIGN;
        return NULL;
    }
    /* A cleaner that has run is taken off its list: a sun.misc.Cleaner is then linked to itself,
     * and one of java.nio.BufferCleaner's is in no node. */
    const bool has_node = class_instance_field(cleaner.type, "node") != NULL;
    struct java_value link;
    TRY(vm_read_named(vm, &cleaner, has_node ? "node" : "next", &link));
    if (link.bits == (has_node ? 0 : cleaner.address)) {
        *kind = BUFFER_FREED;
    } else {
        *kind = refers_through(vm, object, "fd") ? BUFFER_MAPPED : BUFFER_ALLOCATED;
    }
    return NULL;
}

struct error *buffer_open(struct vm *vm, const struct java_object *object,
                          struct byte_buffer *buffer) {
    *buffer = (struct byte_buffer){.kind = BUFFER_HEAP};
    TRY(read_count(vm, object, "position", &buffer->position));
    TRY(read_count(vm, object, "limit", &buffer->limit));
    TRY(read_count(vm, object, "capacity", &buffer->capacity));
    if (buffer->position > buffer->limit || buffer->limit > buffer->capacity) {
        return error_at(ERROR_DAMAGED, object->address,
                        "the bounds of the buffer at " ADDRESS_FORMAT " are out of order",
                        object->address);
    }
    TRY(vm_follow(vm, object, "hb", &buffer->array));
    if (buffer->array.address != 0) {
        return read_count(vm, object, "offset", &buffer->array_offset);
    }
    struct java_value address;
    TRY(vm_read_named(vm, object, "address", &address));
    buffer->native_address = address.bits;
    return find_direct_kind(vm, object, &buffer->kind);
}

/* A scope's `state` counts its users, and is negative once it is closed. The confined scopes of
 * JDK 17 have a flag instead. */
static bool is_closed(struct vm *vm, const struct java_object *scope) {
    struct java_value value;
    if (succeeded(vm_read_named(vm, scope, "state", &value))) {
        return (int32_t)value.bits < 0;
    }
    return refers_through(vm, scope, "closed");
}

/* The classes are those of jdk.internal.foreign. */
static struct error *open_segment(struct vm *vm, const struct java_object *object,
                                  struct native_span *span) {
    struct java_value address;
    struct java_value length;
    struct java_object scope;
    TRY(vm_read_named(vm, object, "min", &address));
    TRY(vm_read_named(vm, object, "length", &length));
    TRY(vm_follow(vm, object, class_instance_field(object->type, "scope") ? "scope" : "session",
                  &scope));
    const bool can_end = scope.address != 0 && strstr(scope.type->name, "Global") == NULL;
    *span =
        (struct native_span){.kind = BUFFER_SEGMENT,
                             .address = address.bits,
                             .bytes = length.bits,
                             .is_file = refers_through(vm, object, "unmapper"),
                             .has_cleaner = can_end && strstr(scope.type->name, "Implicit") != NULL,
                             .session = can_end ? scope.address : 0};
    if (can_end && is_closed(vm, &scope)) {
        span->kind = BUFFER_FREED;
    } else if (span->is_file) {
        span->kind = BUFFER_MAPPED;
    }
    return NULL;
}

struct error *native_span_open(struct vm *vm, const struct java_object *object,
                               struct native_span *span) {
    struct byte_buffer buffer;
    if (class_extends(object->type, NATIVE_SEGMENT_CLASS)) {
        return open_segment(vm, object, span);
    }
    TRY(buffer_open(vm, object, &buffer));
    *span = (struct native_span){.kind = buffer.kind,
                                 .address = buffer.native_address,
                                 .bytes = buffer.capacity,
                                 .is_file = refers_through(vm, object, "fd"),
                                 .has_cleaner = buffer.kind == BUFFER_ALLOCATED ||
                                                buffer.kind == BUFFER_MAPPED};
    return NULL;
}

struct error *buffer_read(struct target *target, const struct byte_buffer *buffer, uint32_t count,
                          uint8_t *bytes) {
    if (buffer->kind != BUFFER_HEAP) {
        const struct memory *memory = NULL;
        TRY(target_memory(target, &memory));
        return memory_read(memory, buffer->native_address + buffer->position, bytes, count);
    }
    if (buffer->array.type->element_type != 'B') {
        return error_at(ERROR_DAMAGED, buffer->array.address, "its array is not one of bytes");
    }
    return vm_read_primitives(target->vm, &buffer->array, buffer->array_offset + buffer->position,
                              count, bytes);
}
