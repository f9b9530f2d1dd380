/* An inflated monitor names its owner. For the other ways of locking (on the stack, biased, on a
 * lock stack) the owner is the thread whose frames or lock stack have the object. What a mounted
 * virtual thread holds or wants is its own, not its carrier's. */
#include "ddr/hotspot/threads/locks.h"

#include <string.h>

#include "core/base/progress.h"
#include "ddr/hotspot/flags.h"
#include "ddr/hotspot/frames/references.h"
#include "ddr/hotspot/threads/monitors.h"
#include "ddr/hotspot/threads/thread_layout.h"
#include "ddr/model/lock_table.h"

enum {
    MARK_LOCK_BITS = 3,
    MARK_UNLOCKED = 1,
    MARK_BIAS_BITS = 7,
    MARK_BIASED = 5,
    WAITER_SEARCH_WORDS = 8,
};

struct lock_search {
    struct hotspot *hotspot;
    struct notes *notes;
    const struct thread_layout *layout;
    const struct monitors *monitors;
    struct lock_table *table;
    struct address_map owners;          /* threads, by what an inflated monitor calls them */
    struct address_map initialisations; /* locks, by the object on which threads wait for them */
    uint64_t bias_mask;                 /* of a biased header's thread; 0 if the VM has no bias */
    bool locks_on_stacks;

    const struct java_thread *platform; /* the thread being searched, if it is a platform thread; */
    const struct java_thread *actor;    /* it, or the virtual thread */
    uint64_t wanted;                    /* an object that its frames have, but it does not hold */
};

static const struct java_thread *actor_on(const struct java_thread *platform) {
    const struct hotspot_thread *mounted = hotspot_thread_of(platform)->mounted;
    return mounted != NULL ? &mounted->java : platform;
}

static bool is_on_stack(const struct java_thread *thread, uint64_t address) {
    return thread != NULL && address >= thread->stack_low && address < thread->stack_high;
}

/* A frame has an object from before the thread has its lock until after it has let go. */
static bool may_hold(const struct lock_search *search, uint64_t object) {
    const struct monitor *monitor = address_map_get(&search->monitors->by_object, object);
    uint64_t mark = 0;
    if (object == search->wanted || !memory_peek(search->hotspot->memory, object, 8, &mark)) {
        return object != search->wanted;
    }
    if (search->bias_mask != 0 && (mark & MARK_BIAS_BITS) == MARK_BIASED) {
        return search->platform != NULL && (mark & search->bias_mask) == search->platform->address;
    }
    if ((mark & MARK_LOCK_BITS) == 0) {
        return !search->locks_on_stacks || mark == 0 || is_on_stack(search->platform, mark);
    }
    return (mark & MARK_LOCK_BITS) != MARK_UNLOCKED && (monitor == NULL || monitor->owner != 0);
}

static void claim(const struct lock_search *search, uint64_t object) {
    if (may_hold(search, object)) {
        struct lock *lock = lock_table_get(search->table, object, true);
        lock->owner = lock->owner != NULL ? lock->owner : search->actor;
    }
}

static struct error *claim_frame_monitor(void *context, const struct frame_monitor *monitor) {
    if (monitor->object != 0 && !monitor->eliminated) {
        claim(context, monitor->object);
    }
    return NULL;
}

static struct error *claim_in_frames(struct lock_search *search, const struct stack *stack) {
    for (size_t index = 0; index < stack->frames.count; index++) {
        const struct frame *frame = &stack->frames.items[index];
        if (frame_is_java(frame)) {
            TRY(hotspot_each_frame_monitor(search->hotspot, stack, index, claim_frame_monitor,
                                           search));
        }
        search->table->unwanted_are_approximate |= frame_is_java(frame) && frame->approximate;
    }
    return stack->stop_reason == NULL
               ? NULL
               : error_create(ERROR_DAMAGED, "its stack stops early: %s", stack->stop_reason);
}

/* A thread that was notified is blocked until it has the monitor back. */
static void want(struct lock_search *search, uint64_t address, bool in_wait) {
    const struct monitor *monitor = address_map_get(&search->monitors->by_address, address);
    if (monitor == NULL || search->wanted != 0) {
        return;
    }
    struct lock *lock = in_wait ? address_map_get(&search->initialisations, monitor->object) : NULL;
    lock = lock != NULL ? lock : lock_table_get(search->table, monitor->object, true);
    if (lock->owner == search->actor) {
        return; /* it has just got it, or is about to let go */
    }
    const char *state = search->actor->state;
    const bool blocked =
        !in_wait || lock->is_initialisation || (state != NULL && strcmp(state, "BLOCKED") == 0);
    VECTOR_PUSH(blocked ? &lock->blocked : &lock->waiting, search->actor);
    search->wanted = monitor->object;
}

static struct error *search_platform_thread(struct lock_search *search) {
    const struct thread_layout *layout = search->layout;
    const uint64_t address = search->platform->address;
    struct reader reader = hotspot_reader(search->hotspot);
    want(search, reader_field(&reader, address, layout->pending_monitor), false);
    want(search, reader_field(&reader, address, layout->waiting_monitor), true);
    struct address_list locked = {0};
    hotspot_read_lock_stack(search->hotspot, layout, &reader, address, &locked);
    for (size_t index = 0; index < locked.count; index++) {
        lock_table_get(search->table, locked.items[index], true)->owner = search->actor;
    }
    VECTOR_FREE(&locked);
    struct stack stack = {0};
    struct error *error =
        hotspot_java_stack(search->hotspot, search->platform, search->notes, &stack);
    reader_fail(&reader, error != NULL ? error : claim_in_frames(search, &stack));
    stack_free(&stack);
    return reader.error;
}

/* One that wants a monitor has an ObjectWaiter, of which the member that is a monitor is that. */
static struct error *search_unmounted_thread(struct lock_search *search) {
    struct vm *vm = &search->hotspot->vm;
    struct java_object object;
    struct java_value waiter;
    TRY(vm_object_at(vm, search->actor->object, &object));
    TRY(vm_read_named(vm, &object, "objectWaiter", &waiter));
    for (uint64_t word = 0; waiter.bits != 0 && word < WAITER_SEARCH_WORDS; word++) {
        uint64_t member = 0;
        if (memory_peek(search->hotspot->memory, waiter.bits + 8 * word, 8, &member)) {
            want(search, member, true);
        }
    }
    if (search->wanted == 0 && strcmp(search->actor->state, "BLOCKED") == 0) {
        notes_gap(search->notes, "the monitor that blocks a virtual thread was not found");
    }
    struct stack stack = {0};
    struct error *error = hotspot_stack(vm, search->actor, search->notes, &stack);
    error = error != NULL ? error : claim_in_frames(search, &stack);
    stack_free(&stack);
    return error;
}

static struct error *search_threads(struct lock_search *search, const struct thread_list *threads) {
    for (size_t index = 0; index < threads->count; index++) {
        const struct java_thread *thread = threads->items[index];
        if (!thread->is_java || thread->carrier != NULL) {
            continue;
        }
        search->platform = thread->is_virtual ? NULL : thread;
        search->actor = actor_on(thread);
        search->wanted = 0;
        struct error *error =
            thread->is_virtual ? search_unmounted_thread(search) : search_platform_thread(search);
        TRY(notes_absorb(search->notes, error, "the locks of \"%s\" may be missing",
                         thread->name != NULL ? thread->name : ""));
        TRY(progress_check());
    }
    return NULL;
}

static void name_owners(struct lock_search *search, const struct thread_list *threads) {
    const bool by_id = vm_field_exists(search->layout->monitor_owner_id);
    const struct layout_constant *marker =
        layout_constant(&search->hotspot->layout, "ObjectMonitor::DEFLATER_MARKER");
    /* The lowest numbers are marks, whatever thread has them as its id. */
    const uint64_t lowest = marker != NULL ? (uint64_t)marker->value + 1 : 1;
    for (size_t index = 0; index < threads->count; index++) {
        const struct java_thread *thread = threads->items[index];
        if (thread->is_java && by_id && thread->id >= lowest) {
            address_map_put(&search->owners, thread->id, thread);
        }
        if (thread->is_java && !thread->is_virtual) {
            address_map_put(&search->owners, thread->address, actor_on(thread));
        }
    }
}

/* A thread that needs a class which another is initialising waits on an object in its mirror, and
 * looks RUNNABLE meanwhile. Some VMs keep that object in the field that only arrays need. */
static struct error *add_initialisation(struct lock_search *search, const struct java_class *type,
                                        uint64_t thread) {
    struct vm *vm = &search->hotspot->vm;
    struct java_object mirror;
    struct java_value value;
    TRY(vm_object_at(vm, type->mirror, &mirror));
    const char *field = class_instance_field(mirror.type, "<init_lock>") != NULL ? "<init_lock>"
                        : class_instance_field(mirror.type, "init_lock") != NULL ? "init_lock"
                                                                                 : "componentType";
    TRY(vm_read_named(vm, &mirror, field, &value));
    struct lock *lock = lock_table_get(search->table, type->mirror, false);
    lock->is_initialisation = true;
    lock->owner = address_map_get(&search->owners, thread);
    address_map_put(&search->initialisations, value.bits, lock);
    return NULL;
}

static struct error *add_initialisations(struct lock_search *search) {
    struct initialisation_layout {
        struct vm_field state;
        struct vm_field thread;
        int64_t running;
    } layout;
    static const struct layout_row rows[] = {
        REQUIRED_FIELD(struct initialisation_layout, state, "InstanceKlass::_init_state"),
        REQUIRED_FIELD(struct initialisation_layout, thread, "InstanceKlass::_init_thread"),
        REQUIRED_CONSTANT(struct initialisation_layout, running,
                          "InstanceKlass::being_initialized"),
    };
    const struct class_list *classes = NULL;
    TRY(LAYOUT_BIND(&search->hotspot->layout, rows, &layout));
    TRY(vm_classes(&search->hotspot->vm, search->notes, &classes));
    struct reader reader = hotspot_reader(search->hotspot);
    for (size_t index = 0; index < classes->count && reader.error == NULL; index++) {
        const struct java_class *type = classes->items[index];
        /* The state is one byte, whatever size the table gives its type. */
        if (type->kind == CLASS_INSTANCE && type->mirror != 0 &&
            reader_unsigned(&reader, type->address + layout.state.offset, 1) ==
                (uint64_t)layout.running) {
            const uint64_t thread = reader_field(&reader, type->address, layout.thread);
            reader_fail(&reader, add_initialisation(search, type, thread));
        }
    }
    return reader.error;
}

static struct error *search_locks(struct lock_search *search) {
    struct vm *vm = &search->hotspot->vm;
    const struct thread_list *platform = NULL;
    const struct thread_list *unmounted = &(struct thread_list){0};
    TRY(hotspot_platform_threads(vm, search->notes, &platform));
    /* Until owners became ids, a thread with a monitor could not leave its carrier. */
    if (vm_field_exists(search->layout->monitor_owner_id)) {
        TRY(hotspot_virtual_threads(vm, search->notes, &unmounted));
    }
    name_owners(search, platform);
    name_owners(search, unmounted);
    for (size_t index = 0; index < search->monitors->list.count; index++) {
        const struct monitor *monitor = &search->monitors->list.items[index];
        const struct java_thread *owner = address_map_get(&search->owners, monitor->owner);
        if (owner != NULL) {
            lock_table_get(search->table, monitor->object, true)->owner = owner;
        }
    }
    TRY(notes_absorb(search->notes, add_initialisations(search),
                     "classes that are being initialised may be missing"));
    TRY(search_threads(search, platform));
    return search_threads(search, unmounted);
}

static struct error *read_locks(void *owner, void *product, struct notes *notes) {
    struct hotspot *hotspot = owner;
    struct lock_search search = {.hotspot = hotspot, .notes = notes, .table = product};
    TRY(hotspot_thread_layout(hotspot, &search.layout));
    TRY(hotspot_monitors(hotspot, notes, &search.monitors));
    const struct layout_constant *alignment = layout_constant(
        &hotspot->layout, "markWord::biased_lock_alignment|markOopDesc::biased_lock_alignment");
    /* The alignment is twice what the bits below the thread need. */
    search.bias_mask = alignment != NULL ? ~((uint64_t)alignment->value / 2 - 1) : 0;
    const struct layout_constant *legacy = layout_constant(&hotspot->layout, "LM_LEGACY");
    search.locks_on_stacks = legacy != NULL
                                 ? hotspot_flag(hotspot, "LockingMode", -1) == legacy->value
                                 : !vm_field_exists(search.layout->lock_stack);
    struct error *error = search_locks(&search);
    address_map_free(&search.owners);
    address_map_free(&search.initialisations);
    lock_table_seal(search.table);
    return error;
}

struct error *hotspot_locks(struct vm *vm, bool unwanted_too, struct notes *notes,
                            const struct lock_list **locks) {
    static const struct lazy_recipe recipe = {sizeof(struct lock_table), read_locks,
                                              lock_table_free};
    const struct lock_table *table = NULL;
    TRY(lazy_get(&vm->lazies, &recipe, vm, notes, &table));
    if (unwanted_too && table->unwanted_are_approximate) {
        notes_warn(notes, "a thread was running compiled code, so the monitors that it holds "
                          "there, and no other thread wants, are approximate");
    }
    *locks = &table->list;
    return NULL;
}

struct monitor_visit {
    monitor_visitor *visit;
    void *context;
};

static struct error *visit_real_monitor(void *context, const struct frame_monitor *monitor) {
    const struct monitor_visit *visit = context;
    return monitor->object != 0 && !monitor->eliminated
               ? visit->visit(visit->context, monitor->object)
               : NULL;
}

struct error *hotspot_each_monitor(struct vm *vm, const struct stack *stack, size_t frame,
                                   monitor_visitor *visit, void *context) {
    return hotspot_each_frame_monitor(hotspot_of(vm), stack, frame, visit_real_monitor,
                                      &(struct monitor_visit){visit, context});
}
