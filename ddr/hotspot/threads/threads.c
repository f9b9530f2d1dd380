/* The platform threads, and the virtual threads that are mounted on them. */
#include "ddr/hotspot/threads/threads.h"

#include <ctype.h>

#include "core/native/modules.h"
#include "ddr/hotspot/frames/slots.h"
#include "ddr/hotspot/threads/locks.h"
#include "ddr/hotspot/threads/safepoint.h"
#include "ddr/hotspot/threads/thread_ids.h"
#include "ddr/hotspot/threads/thread_layout.h"
#include "ddr/model/thread_objects.h"

enum {
    STACK_SEARCH_BYTES = 64 * 1024,
    VM_THREAD_NAME_BYTES = 64,
};

struct platform_threads {
    struct thread_list list;
    struct arena arena;
};

struct thread_reading {
    struct hotspot *hotspot;
    const struct thread_layout *layout;
    struct platform_threads *threads;
    bool has_classes;
    bool ids_differ; /* see thread_ids.h */
};

static enum thread_activity activity_of(const struct thread_layout *layout, int64_t state) {
    /* Each state is even, and is followed by the transition out of it. */
    const int64_t settled = state & ~INT64_C(1);
    return settled == layout->in_java     ? ACTIVITY_JAVA
           : settled == layout->in_native ? ACTIVITY_NATIVE
           : settled == layout->in_vm     ? ACTIVITY_VM
           : settled == layout->blocked   ? ACTIVITY_BLOCKED
                                          : ACTIVITY_NONE;
}

static void read_stack_bounds(const struct thread_layout *layout, struct reader *reader,
                              struct java_thread *thread) {
    const uint64_t base = reader_field(reader, thread->address, layout->stack_base);
    const uint64_t size = reader_field(reader, thread->address, layout->stack_size);
    if (reader->error == NULL && size <= base) {
        thread->stack_low = base - size;
        thread->stack_high = base;
    }
}

static void read_java_thread(const struct thread_reading *reading, struct reader *reader,
                             struct hotspot_thread *thread) {
    const struct thread_layout *layout = reading->layout;
    const uint64_t address = thread->java.address;
    thread->activity = activity_of(layout, (int64_t)reader_field(reader, address, layout->state));
    const uint64_t anchor = address + layout->anchor.offset;
    thread->anchor.sp = reader_field(reader, anchor, layout->anchor_sp);
    thread->anchor.pc = reader_field(reader, anchor, layout->anchor_pc);
    thread->anchor.fp = reader_field(reader, anchor, layout->anchor_fp);
    read_stack_bounds(layout, reader, &thread->java);
    const uint64_t os_thread = reader_field(reader, address, layout->os_thread);
    if (os_thread != 0) {
        thread->java.tid = (uint32_t)reader_field(reader, os_thread, layout->os_id);
    }
    thread->java.object =
        hotspot_read_object_field(reading->hotspot, reader, address, layout->object);
}

static struct error *read_mounted_thread(const struct thread_reading *reading,
                                         struct hotspot_thread *carrier) {
    if (!vm_field_exists(reading->layout->virtual_thread)) {
        return NULL;
    }
    struct reader reader = hotspot_reader(reading->hotspot);
    uint64_t object = hotspot_read_handle(
        reading->hotspot, &reader, carrier->java.address + reading->layout->virtual_thread.offset);
    TRY(reader.error);
    const bool poses_as_carrier = object == carrier->java.object;
    if (poses_as_carrier) {
        TRY(hotspot_entered_thread(reading->hotspot, carrier->java.object, &object));
    }
    if (object == 0) {
        return NULL;
    }
    struct hotspot_thread *mounted = arena_allocate(&reading->threads->arena, 1, sizeof(*mounted));
    mounted->java = (struct java_thread){
        .object = object, .carrier = &carrier->java, .poses_as_carrier = poses_as_carrier};
    TRY(hotspot_read_virtual_thread(reading->hotspot, &reading->threads->arena, mounted));
    carrier->mounted = mounted;
    carrier->java.mounted = &mounted->java;
    return NULL;
}

static struct error *add_java_thread(const struct thread_reading *reading, uint64_t address) {
    struct platform_threads *threads = reading->threads;
    struct hotspot_thread *thread = arena_allocate(&threads->arena, 1, sizeof(*thread));
    thread->java = (struct java_thread){.address = address, .is_java = true};
    struct reader reader = hotspot_reader(reading->hotspot);
    read_java_thread(reading, &reader, thread);
    if (reader.error != NULL && thread->java.tid == 0) {
        return reader.error;
    }
    VECTOR_PUSH(&threads->list, &thread->java);
    if (reader.error != NULL || thread->java.object == 0 || !reading->has_classes) {
        return reader.error;
    }
    TRY(thread_read_object(&reading->hotspot->vm, &threads->arena, &thread->java));
    return read_mounted_thread(reading, thread);
}

static bool is_thread_with_id(const struct thread_reading *reading, uint64_t address,
                              uint32_t tid) {
    const struct memory *memory = reading->hotspot->memory;
    const struct thread_layout *layout = reading->layout;
    uint64_t os_thread = 0;
    uint64_t id = 0;
    return address % 8 == 0 &&
           memory_peek(memory, address + layout->os_thread.offset, 8, &os_thread) &&
           memory_peek(memory, os_thread + layout->os_id.offset, layout->os_id.width, &id) &&
           (reading->ids_differ ? id != 0 : id == tid);
}

/* No list of the VM's own threads is exported, but each one's Thread is the argument with which
 * it was started, and so lies on its stack. */
static void find_vm_thread(const struct thread_reading *reading, uint64_t sp,
                           struct java_thread *thread) {
    const struct memory *memory = reading->hotspot->memory;
    const uint64_t size = memory_extent(memory, sp, STACK_SEARCH_BYTES);
    const uint8_t *stack = memory_view(memory, sp, size);
    for (uint64_t offset = 0; stack != NULL && offset + 8 <= size; offset += 8) {
        struct java_thread found = *thread;
        found.address = load_u64(stack + offset);
        if (!is_thread_with_id(reading, found.address, thread->tid)) {
            continue;
        }
        struct reader reader = hotspot_reader(reading->hotspot);
        read_stack_bounds(reading->layout, &reader, &found);
        if (succeeded(reader.error) && sp >= found.stack_low && sp < found.stack_high) {
            *thread = found;
            return;
        }
    }
}

/* Not every such thread is a NamedThread, so the member may be anything. */
static const char *given_name(const struct thread_reading *reading, uint64_t thread) {
    struct reader reader = hotspot_reader(reading->hotspot);
    const char *name = reader_string(&reader, reader_field(&reader, thread, reading->layout->name));
    size_t length = 0;
    while (length < VM_THREAD_NAME_BYTES && name[length] >= ' ' && name[length] <= '~') {
        length++;
    }
    const bool plausible = length >= 4 && name[length] == '\0' && isalpha(name[0]);
    return succeeded(reader.error) && plausible ? name : NULL;
}

/* The others have their names in code, so it takes libjvm's symbols to tell them apart. */
static const char *name_by_type(const struct thread_reading *reading, uint64_t thread) {
    static const struct {
        const char *type;
        const char *name;
    } names[] = {
        {"WatcherThread", "VM Periodic Task Thread"},
        {"AsyncLogWriter", "AsyncLog Thread"},
        {"JfrThreadSampler", "JFR Thread Sampler"},
        {"JfrSamplerThread", "JFR Sampler Thread"},
    };
    uint64_t vtable = 0;
    struct native_location location;
    if (!memory_peek(reading->hotspot->memory, thread, 8, &vtable) ||
        !native_symbol(reading->hotspot->process, vtable, &location) || location.symbol == NULL) {
        return NULL;
    }
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        if (strstr(location.symbol, names[index].type) != NULL) {
            return names[index].name;
        }
    }
    return NULL;
}

static void add_other_thread(const struct thread_reading *reading,
                             const struct native_thread *native) {
    struct hotspot_thread *thread = arena_allocate(&reading->threads->arena, 1, sizeof(*thread));
    thread->java.tid = native->tid;
    const uint64_t sp = native->registers.values[reading->hotspot->process->processor->sp];
    find_vm_thread(reading, sp & ~UINT64_C(7), &thread->java);
    if (thread->java.address != 0) {
        const char *name = given_name(reading, thread->java.address);
        thread->java.name = name != NULL ? name : name_by_type(reading, thread->java.address);
    }
    VECTOR_PUSH(&reading->threads->list, &thread->java);
}

static int compare_ids(const void *left, const void *right) {
    return compare_unsigned(*(const uint64_t *)left, *(const uint64_t *)right);
}

static int compare_threads_by_id(const void *left, const void *right) {
    return compare_unsigned((*(const struct java_thread *const *)left)->tid,
                            (*(const struct java_thread *const *)right)->tid);
}

static void add_other_threads(const struct thread_reading *reading) {
    struct thread_list *list = &reading->threads->list;
    const size_t java_count = list->count;
    uint64_t *ids = allocate(java_count + 1, sizeof(*ids));
    for (size_t index = 0; index < java_count; index++) {
        ids[index] = list->items[index]->tid;
    }
    qsort(ids, java_count, sizeof(*ids), compare_ids);
    const struct process *process = reading->hotspot->process;
    for (size_t index = 0; index < process->threads.count; index++) {
        const uint64_t id = process->threads.items[index].tid;
        if (bsearch(&id, ids, java_count, sizeof(*ids), compare_ids) == NULL) {
            add_other_thread(reading, &process->threads.items[index]);
        }
    }
    free(ids);
    if (list->count > java_count) {
        qsort(list->items + java_count, list->count - java_count, sizeof(*list->items),
              compare_threads_by_id);
    }
}

static struct error *read_platform_threads(void *owner, void *product, struct notes *notes) {
    struct thread_reading reading = {.hotspot = owner, .threads = product};
    const struct address_list *addresses = NULL;
    TRY(hotspot_thread_layout(reading.hotspot, &reading.layout));
    TRY(hotspot_java_threads(reading.hotspot, notes, &addresses));
    const struct class_list *classes = NULL;
    struct error *error = vm_classes(&reading.hotspot->vm, notes, &classes);
    reading.has_classes = error == NULL;
    TRY(notes_absorb(notes, error, "the names and states of threads are unknown"));
    for (size_t index = 0; index < addresses->count; index++) {
        TRY(notes_absorb(notes, add_java_thread(&reading, addresses->items[index]),
                         "the thread at " ADDRESS_FORMAT, addresses->items[index]));
    }
    reading.ids_differ = adopt_core_thread_ids(reading.hotspot->process, &reading.threads->list);
    add_other_threads(&reading);
    return NULL;
}

static void release_platform_threads(void *product) {
    struct platform_threads *threads = product;
    VECTOR_FREE(&threads->list);
    arena_free(&threads->arena);
}

struct error *hotspot_platform_threads(struct vm *vm, struct notes *notes,
                                       const struct thread_list **threads) {
    static const struct lazy_recipe recipe = {sizeof(struct platform_threads),
                                              read_platform_threads, release_platform_threads};
    const struct platform_threads *product = NULL;
    TRY(lazy_get(&vm->lazies, &recipe, vm, notes, &product));
    *threads = &product->list;
    return NULL;
}

const struct thread_operations hotspot_thread_operations = {
    .platform_threads = hotspot_platform_threads,
    .virtual_threads = hotspot_virtual_threads,
    .stack = hotspot_stack,
    .stack_from = hotspot_stack_from,
    .each_slot = hotspot_each_slot,
    .claim_value = hotspot_claim_value,
    .each_local = hotspot_each_local,
    .locks = hotspot_locks,
    .each_monitor = hotspot_each_monitor,
    .safepoint = hotspot_safepoint,
};
