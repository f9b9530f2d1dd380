/* The threads and roots of an HPROF file, and what it says about why it was written. */
#include "core/base/limits.h"
#include "ddr/hprof/android.h"
#include "ddr/hprof/reader.h"
#include "ddr/model/crash.h"
#include "ddr/model/thread_objects.h"

struct hprof_thread {
    struct java_thread thread;
    const uint8_t *trace;
    struct item_list held; /* the roots in its frames */
};

struct hprof_threads {
    struct thread_list platform;
    struct thread_list virtual;
    struct address_map by_serial;
    struct arena arena;
};

/* What a frame's source_data points at. */
struct held_objects {
    const uint8_t *const *roots;
    size_t count;
};

/* The 32-bit number at `place` after a root's object: 0 is the thread's serial. */
static uint32_t root_number(const struct hprof *hprof, const uint8_t *root, size_t place) {
    struct cursor cursor = hprof_cursor(hprof, root);
    cursor_take(&cursor, 1 + hprof->id_bytes + 4 * place);
    return (uint32_t)cursor_big(&cursor, 4);
}

static bool root_has_frame(const uint8_t *root) {
    return root[0] == ITEM_ROOT_FRAME || root[0] == ITEM_ROOT_JNI_LOCAL;
}

static const char *stand_in_name(struct hprof_threads *threads, uint64_t serial) {
    return arena_format(&threads->arena, "unnamed-%" PRIu64, serial);
}

static struct error *add_thread(struct hprof *hprof, const uint8_t *root,
                                struct hprof_threads *threads, struct notes *notes) {
    const uint64_t object = hprof_load_address(hprof, root + 1);
    if (object == 0 || address_map_get(&threads->by_serial, root_number(hprof, root, 0)) != NULL) {
        return NULL;
    }
    struct hprof_thread *added = arena_allocate(&threads->arena, 1, sizeof(*added));
    added->thread = (struct java_thread){.object = object, .is_java = true};
    added->trace = address_map_get(&hprof->catalog->traces, root_number(hprof, root, 1));
    address_map_put(&threads->by_serial, root_number(hprof, root, 0), added);
    struct error *error = (hprof->android ? android_read_thread : thread_read_object)(
        &hprof->vm, &threads->arena, &added->thread);
    if (hprof->marks.redacted) {
        added->thread.state = NULL;
    }
    /* With neither a name nor an id, no command could ask for it. */
    if (hprof->marks.redacted || added->thread.name == NULL) {
        added->thread.name = stand_in_name(threads, root_number(hprof, root, 0));
    }
    VECTOR_PUSH(added->thread.is_virtual ? &threads->virtual : &threads->platform, &added->thread);
    return notes_absorb(notes, error, "the thread " ADDRESS_FORMAT, object);
}

/* Traces come before the heap and roots often after it, so a cut leaves stacks with no names. */
static void add_lost_threads(const struct hprof *hprof, struct hprof_threads *threads) {
    const struct item_list *traces = &hprof->catalog->trace_list;
    for (size_t index = 0; index < traces->count; index++) {
        struct cursor trace = hprof_record(hprof, traces->items[index]);
        cursor_take(&trace, 4);
        const uint64_t serial = cursor_big(&trace, 4);
        if (serial != 0 && address_map_get(&threads->by_serial, serial) == NULL) {
            struct hprof_thread *added = arena_allocate(&threads->arena, 1, sizeof(*added));
            added->thread.name = stand_in_name(threads, serial);
            added->thread.is_java = true;
            added->trace = traces->items[index];
            address_map_put(&threads->by_serial, serial, added);
            VECTOR_PUSH(&threads->platform, &added->thread);
        }
    }
}

static struct error *build_threads(void *owner, void *product, struct notes *notes) {
    struct hprof *hprof = owner;
    struct hprof_threads *threads = product;
    TRY(hprof_need_classes(hprof, notes));
    const struct item_list *roots = &hprof->index->roots;
    for (size_t index = 0; index < roots->count; index++) {
        if (roots->items[index][0] == ITEM_ROOT_THREAD) {
            TRY(add_thread(hprof, roots->items[index], threads, notes));
        }
    }
    if (hprof->index->incomplete) {
        add_lost_threads(hprof, threads);
    }
    for (size_t index = 0; index < roots->count; index++) {
        const uint8_t *root = roots->items[index];
        struct hprof_thread *thread =
            address_map_get(&threads->by_serial, root_number(hprof, root, 0));
        if (root_has_frame(root) && thread != NULL) {
            VECTOR_PUSH(&thread->held, root);
        }
    }
    return NULL;
}

static void release_list(struct thread_list *list) {
    for (size_t index = 0; index < list->count; index++) {
        free(((const struct hprof_thread *)list->items[index])->held.items);
    }
    VECTOR_FREE(list);
}

static void release_threads(void *product) {
    struct hprof_threads *threads = product;
    release_list(&threads->platform);
    release_list(&threads->virtual);
    address_map_free(&threads->by_serial);
    arena_free(&threads->arena);
}

static struct error *need_threads(struct vm *vm, struct notes *notes,
                                  struct hprof_threads **threads) {
    static const struct lazy_recipe recipe = {sizeof(**threads), build_threads, release_threads};
    return lazy_get(&vm->lazies, &recipe, vm, notes, threads);
}

static struct error *platform_threads(struct vm *vm, struct notes *notes,
                                      const struct thread_list **list) {
    struct hprof_threads *threads = NULL;
    TRY(need_threads(vm, notes, &threads));
    *list = &threads->platform;
    return NULL;
}

static struct error *virtual_threads(struct vm *vm, struct notes *notes,
                                     const struct thread_list **list) {
    struct hprof_threads *threads = NULL;
    TRY(need_threads(vm, notes, &threads));
    *list = &threads->virtual;
    if (threads->virtual.count == 0 && virtual_thread_class(vm) != NULL) {
        notes_warn(notes, "this heap dump lists no virtual threads, though some were made: "
                          "!objects java.lang.VirtualThread finds those that are left");
    }
    return NULL;
}

/* Gives each frame its roots, which a counting sort puts side by side. */
static void deal_roots(const struct hprof *hprof, const struct item_list *roots,
                       struct stack *stack) {
    const size_t frames = stack->frames.count;
    struct held_objects *held = arena_allocate(&stack->arena, frames + 1, sizeof(*held));
    const uint8_t **sorted = arena_allocate(&stack->arena, roots->count + 1, sizeof(*sorted));
    size_t *ends = arena_allocate(&stack->arena, frames + 1, sizeof(*ends));
    for (size_t index = 0; index < roots->count; index++) {
        held[smaller(root_number(hprof, roots->items[index], 1), frames)].count++;
    }
    for (size_t frame = 0; frame < frames; frame++) {
        held[frame].roots = sorted + ends[frame];
        ends[frame + 1] = ends[frame] + held[frame].count;
        stack->frames.items[frame].source_data = &held[frame];
    }
    for (size_t index = 0; index < roots->count; index++) {
        const size_t frame = smaller(root_number(hprof, roots->items[index], 1), frames);
        sorted[smaller(ends[frame]++, roots->count)] = roots->items[index];
    }
}

static struct error *read_stack(struct vm *vm, const struct java_thread *thread,
                                struct notes *notes, struct stack *stack) {
    const struct hprof *hprof = (const struct hprof *)vm;
    const struct hprof_thread *own = (const struct hprof_thread *)thread;
    struct cursor trace = hprof_record(hprof, own->trace);
    cursor_take(&trace, 8);
    for (uint64_t left = cursor_big(&trace, 4); left > 0 && !trace.overrun; left--) {
        const struct frame frame = hprof_take_frame(hprof, &trace, &stack->arena);
        trace.overrun |= frame.method == NULL || stack->frames.count == LIMIT_FRAMES;
        if (!trace.overrun) {
            VECTOR_PUSH(&stack->frames, frame);
        }
    }
    if (hprof->android && stack->frames.count == 0) {
        notes_warn(notes, "Android writes no stacks and no thread states into a heap dump");
    } else if (own->trace != NULL && trace.overrun) {
        stack->stop_reason =
            arena_format(&stack->arena, "a frame of the trace at offset %" PRIu64 " is damaged",
                         hprof_offset(hprof, own->trace));
    } else if (hprof->catalog->frames.count == 0) {
        notes_warn(notes, "this heap dump has no stacks: JDKs write them since 6u14");
    } else if (own->trace == NULL) {
        stack->stop_reason = "the heap dump has no trace for this thread";
    }
    deal_roots(hprof, &own->held, stack);
    return NULL;
}

static struct error *each_local(struct vm *vm, const struct stack *stack, size_t frame,
                                local_visitor *visit, void *context, struct notes *notes) {
    const struct held_objects *held = stack->frames.items[frame].source_data;
    notes_warn(notes, "an HPROF file has the objects that each frame holds, but no names of "
                      "locals and no primitive ones");
    for (size_t index = 0; index < held->count; index++) {
        const uint8_t *root = held->roots[index];
        const uint64_t object = hprof_load_address((const struct hprof *)vm, root + 1);
        const struct local local = {
            .name = root[0] == ITEM_ROOT_FRAME ? "<local>" : "<JNI local>",
            .live = true,
            .value = {'L', object, object},
        };
        TRY(visit(context, &local));
    }
    return NULL;
}

static enum root_kind kind_of_root(uint8_t tag) {
    static const enum root_kind kinds[] = {
        [0] = ROOT_UNKNOWN,
        [ITEM_ROOT_JNI_GLOBAL] = ROOT_JNI_GLOBAL,
        [ITEM_ROOT_JNI_LOCAL] = ROOT_JNI_LOCAL,
        [ITEM_ROOT_FRAME] = ROOT_FRAME,
        [ITEM_ROOT_NATIVE_STACK] = ROOT_THREAD,
        [ITEM_ROOT_CLASS] = ROOT_CLASS,
        [ITEM_ROOT_THREAD_BLOCK] = ROOT_THREAD,
        [ITEM_ROOT_MONITOR] = ROOT_MONITOR,
        [ITEM_ROOT_THREAD] = ROOT_THREAD,
    };
    if (android_root_detail(tag) != NULL) {
        return tag == ITEM_ROOT_JNI_MONITOR ? ROOT_MONITOR : ROOT_VM;
    }
    return tag < COUNT_OF(kinds) ? kinds[tag] : ROOT_UNKNOWN;
}

static struct error *visit_root(struct hprof *hprof, const struct hprof_threads *threads,
                                const uint8_t *item, root_visitor *visit, void *context) {
    struct root root = {.object = hprof_load_address(hprof, item + 1),
                        .kind = kind_of_root(item[0]),
                        .detail = android_root_detail(item[0])};
    const struct hprof_thread *thread =
        root.kind == ROOT_THREAD || root_has_frame(item)
            ? address_map_get(&threads->by_serial, root_number(hprof, item, 0))
            : NULL;
    /* Permanent classes are visited together. */
    if (root.object == 0 ||
        (root.kind == ROOT_CLASS && address_map_get(&hprof->classes->by_id, root.object) != NULL)) {
        return NULL;
    }
    struct arena arena = {0};
    root.thread = thread != NULL ? &thread->thread : NULL;
    if (thread != NULL && root_has_frame(item)) {
        const uint32_t depth = root_number(hprof, item, 1);
        struct cursor trace = hprof_record(hprof, thread->trace);
        cursor_take(&trace, 12 + (uint64_t)depth * hprof->id_bytes);
        const char *method = hprof_take_frame(hprof, &trace, &arena).method;
        root.frame = method != NULL ? depth : 0;
        root.detail = method != NULL ? arena_format(&arena, "a local in %s", method) : NULL;
    }
    struct error *error = visit(context, &root);
    arena_free(&arena);
    return error;
}

static struct error *each_root(struct vm *vm, root_visitor *visit, void *context,
                               struct notes *notes) {
    struct hprof *hprof = (struct hprof *)vm;
    struct hprof_threads *threads = NULL;
    TRY(need_threads(vm, notes, &threads));
    const struct class_list *classes = &hprof->classes->list;
    if (!hprof->classes->has_mirror_fields) {
        notes_warn(notes, "the JVM left the fields of Class objects and a few kinds of root out of "
                          "this file, so what only they hold looks unreachable");
    }
    if (threads->virtual.count == 0 && virtual_thread_class(vm) != NULL) {
        notes_warn(notes, "this heap dump lists no virtual threads, though some were made: what "
                          "only their frames hold looks unreachable");
    }
    for (size_t index = 0; index < classes->count; index++) {
        const struct java_class *type = classes->items[index];
        if (type->permanent && type->mirror != 0) {
            const struct root root = {
                .object = type->mirror, .kind = ROOT_CLASS, .detail = type->name};
            TRY(visit(context, &root));
        }
    }
    for (size_t index = 0; index < hprof->index->roots.count; index++) {
        TRY(visit_root(hprof, threads, hprof->index->roots.items[index], visit, context));
    }
    return NULL;
}

static struct error *each_holding(struct vm *vm, holding_visitor *visit, void *context,
                                  struct notes *notes) {
    const struct class_list *classes = NULL;
    TRY(vm_classes(vm, notes, &classes));
    for (size_t index = 0; index < classes->count; index++) {
        const struct java_class *type = classes->items[index];
        if (!type->permanent && type->loader != 0) {
            TRY(visit(context, type->loader, type->mirror, "<defined class>"));
        }
    }
    return NULL;
}

/* Only the thread's name needs the heap's index, and so only a dump with that thread waits. */
static struct error *read_verdict(struct vm *vm, struct arena *arena, struct notes *notes,
                                  struct verdict *verdict) {
    struct hprof *hprof = (struct hprof *)vm;
    TRY(hprof_need_catalog(hprof, notes));
    if (hprof->catalog->out_of_memory_trace == NULL) {
        verdict->kind = verdict->signature = "none";
        verdict->message =
            hprof->marks.present
                ? "A heap dump that !heapdump wrote: the format has no place for a "
                  "crash, so only the dump that it came from can tell of one."
            : hprof->android ? "A heap dump from Android, which does not record why it was written."
                             : "A heap dump of a running VM: no thread is marked as out of "
                               "memory, and the format records no other cause.";
        return NULL;
    }
    struct cursor trace = hprof_record(hprof, hprof->catalog->out_of_memory_trace);
    cursor_take(&trace, 4);
    struct hprof_threads *threads = NULL;
    TRY(need_threads(vm, notes, &threads));
    verdict->thread = address_map_get(&threads->by_serial, cursor_big(&trace, 4));
    cursor_take(&trace, 4 + hprof->id_bytes);
    const char *method = hprof_take_frame(hprof, &trace, arena).method;
    verdict->kind = "out_of_memory";
    verdict->message = arena_format(
        arena, "The VM dumped its heap on an OutOfMemoryError%s%s; !leaks says what filled it.",
        method != NULL ? " in " : "", method != NULL ? method : "");
    verdict->signature = recorded_signature(arena, verdict->kind, method);
    return NULL;
}

void hprof_offer_threads(struct hprof *hprof) {
    static const struct thread_operations operations = {.platform_threads = platform_threads,
                                                        .virtual_threads = virtual_threads,
                                                        .stack = read_stack,
                                                        .each_local = each_local};
    static const struct crash_operations crash = {.recorded_verdict = read_verdict};
    hprof->root_operations =
        (struct root_operations){.each_root = each_root, .each_holding = each_holding};
    hprof->operations.roots = &hprof->root_operations;
    hprof->operations.threads = &operations;
    hprof->operations.crash = &crash;
}
