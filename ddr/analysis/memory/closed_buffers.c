#include "ddr/analysis/memory/closed_buffers.h"

#include "core/base/bytes.h"
#include "ddr/analysis/crash/traps.h"
#include "ddr/analysis/crash/verdict.h"
#include "ddr/analysis/objects/buffers.h"
#include "ddr/model/addresses.h"
#include "ddr/model/describer.h"
#include "ddr/model/instances.h"

enum {
    STACK_BYTES_SEARCHED = 16 << 10,
    OBJECTS_SEARCHED = 4096,
    REFERENCES_FOLLOWED = 64, /* of one object, so that a large array does not use up the search */
    LOWEST_ADDRESS = 64 << 10,
};

struct closed_buffer_list VECTOR_OF(struct closed_buffer);

static void add_if_closed(struct vm *vm, const struct java_object *object,
                          struct closed_buffer_list *closed) {
    const bool is_segment = class_extends(object->type, NATIVE_SEGMENT_CLASS);
    struct native_span span;
    if ((is_segment || class_extends(object->type, DIRECT_BUFFER_CLASS)) &&
        succeeded(native_span_open(vm, object, &span)) && span.kind == BUFFER_FREED) {
        static const char *const phrases[2][2] = {
            {"a direct buffer that was freed", "a mapped buffer that was closed"},
            {"a memory segment whose arena was closed", "a mapped segment whose arena was closed"}};
        VECTOR_PUSH(closed, (struct closed_buffer){object->address, span.address, span.bytes,
                                                   phrases[is_segment][span.is_file]});
    }
}

/* A breadth-first search from the words of a thread. They are taken as they come: a frame that is
 * in the middle of a copy has no map of its references, and may have dropped the buffer itself. */
struct neighbourhood {
    struct vm *vm;
    struct address_map seen;
    VECTOR(struct java_object) objects;
    uint32_t references_left;
};

static void meet(struct neighbourhood *near, uint64_t address) {
    struct java_object object;
    if (address != 0 && near->objects.count < OBJECTS_SEARCHED &&
        address_map_get(&near->seen, address) == NULL &&
        near->vm->operations->addresses->heap_may_hold(near->vm, address) &&
        succeeded(vm_object_at(near->vm, address, &object))) {
        address_map_put(&near->seen, address, near);
        VECTOR_PUSH(&near->objects, object);
    }
}

static void meet_word(struct neighbourhood *near, uint64_t word) {
    const struct address_operations *addresses = near->vm->operations->addresses;
    meet(near, addresses->resolve(near->vm, word));
    meet(near, addresses->expand(near->vm, (uint32_t)word));
    meet(near, addresses->expand(near->vm, (uint32_t)(word >> 32)));
}

static struct error *meet_referent(void *context, const struct java_reference *reference) {
    struct neighbourhood *near = context;
    meet(near, reference->target);
    return --near->references_left > 0 ? NULL : error_create(ERROR_ENOUGH, "enough references");
}

static void meet_thread(struct neighbourhood *near, const struct process *process,
                        const struct registers *registers) {
    const uint64_t sp = registers->values[process->processor->sp];
    const uint64_t size = memory_extent(&process->memory, sp, STACK_BYTES_SEARCHED);
    const uint8_t *stack = memory_view(&process->memory, sp, size);
    for (uint32_t number = 0; number < process->processor->register_count; number++) {
        meet_word(near, registers->values[number]);
    }
    for (uint64_t offset = 0; stack != NULL && offset + 8 <= size; offset += 8) {
        meet_word(near, load_u64(stack + offset));
    }
}

static struct error *search_near_crash(void *owner, void *product, struct notes *notes) {
    struct target *target = owner;
    const struct java_thread *thread = NULL;
    struct trap_frame frame;
    TRY(target_crashed_thread(target, notes, &thread));
    if (thread == NULL) {
        return NULL;
    }
    TRY(trap_frame_principal(target->process, process_thread(target->process, thread->tid),
                             &frame));
    struct neighbourhood near = {.vm = target->vm};
    meet_thread(&near, target->process, &frame.registers);
    for (size_t index = 0; index < near.objects.count; index++) {
        const struct java_object object = near.objects.items[index];
        add_if_closed(near.vm, &object, product);
        near.references_left = REFERENCES_FOLLOWED;
        /* An array of nulls would be read to its end. */
        if (object.length <= OBJECTS_SEARCHED) {
            error_free(vm_each_reference(near.vm, &object, meet_referent, &near));
        }
    }
    address_map_free(&near.seen);
    VECTOR_FREE(&near.objects);
    return NULL;
}

static struct error *search_heap(void *owner, void *product, struct notes *notes) {
    struct vm *vm = ((struct target *)owner)->vm;
    struct address_list found = {0};
    struct error *error = vm_instances_of(vm, DIRECT_BUFFER_CLASS, notes, &found);
    error = error != NULL ? error : vm_instances_of(vm, NATIVE_SEGMENT_CLASS, notes, &found);
    for (size_t index = 0; index < found.count && error == NULL; index++) {
        struct java_object object;
        if (succeeded(vm_object_at(vm, found.items[index], &object))) {
            add_if_closed(vm, &object, product);
        }
    }
    VECTOR_FREE(&found);
    return error;
}

static void release_list(void *product) {
    VECTOR_FREE((struct closed_buffer_list *)product);
}

/* The largest, since the others are its slices. */
static const struct closed_buffer *find_in(struct target *target, const struct lazy_recipe *recipe,
                                           uint64_t address) {
    const struct closed_buffer_list *closed = NULL;
    const struct closed_buffer *best = NULL;
    if (!succeeded(lazy_get(&target->lazies, recipe, target, NULL, &closed))) {
        return NULL;
    }
    for (size_t index = 0; index < closed->count; index++) {
        const struct closed_buffer *buffer = &closed->items[index];
        if (address - buffer->address < buffer->bytes &&
            (best == NULL || buffer->bytes > best->bytes)) {
            best = buffer;
        }
    }
    return best;
}

const struct closed_buffer *closed_buffer_at(struct target *target, uint64_t address,
                                             bool may_search) {
    static const struct lazy_recipe near = {sizeof(struct closed_buffer_list), search_near_crash,
                                            release_list};
    static const struct lazy_recipe anywhere = {sizeof(struct closed_buffer_list), search_heap,
                                                release_list};
    const struct class_list *classes = NULL;
    if (address < LOWEST_ADDRESS || target->process == NULL || target->vm == NULL ||
        target->vm->operations->addresses == NULL ||
        memory_segment(&target->process->memory, address) != NULL ||
        !succeeded(vm_classes(target->vm, NULL, &classes))) {
        return NULL;
    }
    const struct closed_buffer *found = find_in(target, &near, address);
    return found != NULL || !may_search ? found : find_in(target, &anywhere, address);
}

static bool describe_closed_buffer(const struct describing *describing, uint64_t word,
                                   struct description *description) {
    const struct closed_buffer *buffer =
        closed_buffer_at(describing->target, word, describing->may_search);
    if (buffer == NULL) {
        return false;
    }
    *description = (struct description){.kind = DESCRIBES_MAPPING,
                                        .base = buffer->address,
                                        .offset = word - buffer->address,
                                        .opener = "!object",
                                        .opened = buffer->object};
    text_format(&description->text, "in %s, at offset 0x%" PRIx64 " of its ", buffer->what,
                description->offset);
    text_append_size(&description->text, buffer->bytes);
    return true;
}

DESCRIBER(RANK_MAPPING, describe_closed_buffer);
