#include "ddr/j9core/dump_event.h"

#include "core/arch/trap_frame.h"
#include "ddr/model/java_text.h"

enum {
    CONTEXT_SEARCH_BYTES = 128 << 10,
    MOST_DETAIL_BYTES = 512,
};

/* As -Xdump spells them. */
static const struct blob_event {
    const char *constant;
    const char *name;
} events[] = {
    {"J9RAS_DUMP_ON_GP_FAULT", "gpf"},
    {"J9RAS_DUMP_ON_ABORT_SIGNAL", "abort"},
    {"J9RAS_DUMP_ON_TRACE_ASSERT", "traceassert"},
    {"J9RAS_DUMP_ON_USER_SIGNAL", "user"},
    {"J9RAS_DUMP_ON_USER2_SIGNAL", "user2"},
    {"J9RAS_DUMP_ON_USER_REQUEST", "request"},
    {"J9RAS_DUMP_ON_EXCEPTION_SYSTHROW", "systhrow"},
    {"J9RAS_DUMP_ON_EXCEPTION_THROW", "throw"},
    {"J9RAS_DUMP_ON_EXCEPTION_CATCH", "catch"},
    {"J9RAS_DUMP_ON_EXCEPTION_DESCRIBE", "uncaught"},
    {"J9RAS_DUMP_ON_VM_STARTUP", "vmstart"},
    {"J9RAS_DUMP_ON_VM_SHUTDOWN", "vmstop"},
    {"J9RAS_DUMP_ON_CLASS_LOAD", "load"},
    {"J9RAS_DUMP_ON_CLASS_UNLOAD", "unload"},
    {"J9RAS_DUMP_ON_THREAD_START", "thrstart"},
    {"J9RAS_DUMP_ON_THREAD_BLOCKED", "blocked"},
    {"J9RAS_DUMP_ON_THREAD_END", "thrstop"},
    {"J9RAS_DUMP_ON_GLOBAL_GC", "fullgc"},
    {"J9RAS_DUMP_ON_SLOW_EXCLUSIVE_ENTER", "slow"},
    {"J9RAS_DUMP_ON_OBJECT_ALLOCATION", "allocation"},
    {"J9RAS_DUMP_ON_CORRUPT_CACHE", "corruptcache"},
    {"J9RAS_DUMP_ON_EXCESSIVE_GC", "excessivegc"},
};

struct dump_event {
    const char *name;  /* null if the VM did not write this core, or its reason is not found */
    uint64_t thread;   /* a J9VMThread, or 0 */
    uint64_t data;     /* a J9RASdumpEventData, or 0 */
    bool lacks_signal; /* it was for one, whose frame is not found */
};

static const char *event_name(const struct j9 *j9, uint64_t flags) {
    for (size_t row = 0; row < COUNT_OF(events); row++) {
        const struct blob_constant *flag = blob_constant(&j9->blob, events[row].constant);
        if (flag != NULL && flag->value == flags) {
            return events[row].name;
        }
    }
    return NULL;
}

/* Nothing points at the J9RASdumpContext: it is a local variable of the function that runs the dump
 * agents, a few frames up the writer's stack. */
static struct error *find_event(void *owner, void *product, struct notes *notes) {
    (void)notes;
    const struct j9 *j9 = owner;
    const struct process *process = j9->process;
    const uint64_t sp = process->threads.items[0].registers.values[process->processor->sp];
    const uint64_t end = sp + memory_extent(j9->memory, sp, CONTEXT_SEARCH_BYTES);
    struct dump_event *found = product;
    for (uint64_t context = align_up(sp, 8); context < end && found->name == NULL; context += 8) {
        struct reader reader = j9_reader(j9);
        if (j9_read(j9, &reader, context, "J9RASdumpContext.javaVM") == j9->java_vm) {
            const struct dump_event event = {
                event_name(j9, j9_read(j9, &reader, context, "J9RASdumpContext.eventFlags")),
                j9_read(j9, &reader, context, "J9RASdumpContext.onThread"),
                j9_read(j9, &reader, context, "J9RASdumpContext.eventData"), false};
            const bool is_writer =
                event.thread == 0 ||
                j9_read(j9, &reader, j9_read(j9, &reader, event.thread, "J9VMThread.osThread"),
                        "J9Thread.tid") == process->threads.items[0].tid;
            *found = is_writer && reader.error == NULL ? event : *found;
        }
        error_free(reader.error);
    }
    return NULL;
}

static const struct lazy_recipe event_recipe = {sizeof(struct dump_event), find_event, NULL};

static const struct dump_event *event_of(struct vm *vm) {
    static const struct dump_event none = {0};
    const struct dump_event *event = vm != NULL ? lazy_peek(&vm->lazies, &event_recipe) : NULL;
    return event != NULL ? event : &none;
}

static bool is_event(const struct dump_event *event, const char *name) {
    return event->name != NULL && strcmp(event->name, name) == 0;
}

/* SIGABRT has a handler only so that the VM can dump. Taking the thread back to where it arrived
 * leaves the core that the kernel would have written. */
static void find_signal(struct j9 *j9, struct dump_event *event, struct notes *notes) {
    struct process *process = j9->process;
    struct native_thread *thread = &process->threads.items[0];
    const bool aborts = is_event(event, "abort");
    if (event->name != NULL && !aborts && !is_event(event, "gpf")) {
        thread->signal = (struct signal_info){0};
        return;
    }
    /* As after any crash report, a signal frame may then be searched for. */
    thread->signal = (struct signal_info){.number = SIGNAL_ABRT, .code = SIGNAL_CODE_UNKNOWN};
    const struct trap_frame_list *traps = NULL;
    if (!succeeded(trap_frames_of(process, thread, &traps)) || traps->count == 0) {
        notes_gap(notes, "the VM wrote this core itself, but %s is not found",
                  event->name != NULL ? "the signal that it was handling" : "the reason");
        thread->signal.number = aborts ? SIGNAL_ABRT : 0;
        event->lacks_signal = event->name != NULL && !aborts;
    } else if (traps->items[0].signal.number == SIGNAL_ABRT) {
        const struct trap_frame *trap = &traps->items[0];
        thread->signal = trap->signal;
        thread->registers = trap->registers;
        thread->vector_state_size = 0;
        trap_override_reset(process);
    }
}

void j9_undo_fork(struct j9 *j9, struct notes *notes) {
    struct process *process = j9->process;
    struct reader reader = j9_reader(j9);
    const uint32_t pid = (uint32_t)j9_read(j9, &reader, j9->ras, "J9RAS.pid");
    const uint32_t tid = (uint32_t)j9_read(j9, &reader, j9->ras, "J9RAS.tid");
    if (succeeded(reader.error) && tid != 0 && pid != process->pid && process->threads.count == 1) {
        process_set_parent_ids(process, pid, tid);
        find_signal(j9, lazy_infallible(&j9->vm.lazies, &event_recipe, j9), notes);
    }
}

/* For an exception, its class with slashes. */
static const char *read_detail(const struct j9 *j9, const struct dump_event *event,
                               struct arena *arena) {
    struct reader reader = j9_reader(j9);
    const uint64_t length = smaller(
        j9_read(j9, &reader, event->data, "J9RASdumpEventData.detailLength"), MOST_DETAIL_BYTES);
    const uint8_t *text = reader_view(
        &reader, j9_read(j9, &reader, event->data, "J9RASdumpEventData.detailData"), length);
    return succeeded(reader.error) && text != NULL ? arena_copy(arena, text, length) : "";
}

static struct error *append_message(struct j9 *j9, const struct dump_event *event,
                                    struct text *text) {
    struct reader reader = j9_reader(j9);
    const uint64_t address = j9_resolve(
        j9,
        reader_word(&reader, j9_read(j9, &reader, event->data, "J9RASdumpEventData.exceptionRef")));
    TRY(reader.error);
    struct java_object exception;
    struct java_object message;
    TRY(vm_object_at(&j9->vm, address, &exception));
    TRY(vm_follow(&j9->vm, &exception, "detailMessage", &message));
    return message.address != 0
               ? java_append_string(&j9->vm, &message, MOST_DETAIL_BYTES, text, &(uint32_t){0})
               : NULL;
}

static struct fatal_error fatal_error(struct vm *vm, struct process *process,
                                      const struct native_thread *thread, struct arena *arena) {
    (void)process, (void)thread;
    const struct dump_event *event = event_of(vm);
    if (event->lacks_signal) {
        return (struct fatal_error){FATAL_INTERNAL, "a fault, whose signal frame is not found"};
    }
    if (is_event(event, "traceassert")) {
        return (struct fatal_error){FATAL_INTERNAL, "an assertion failed"};
    }
    if (event->data == 0 ||
        !string_starts_with(read_detail(j9_of(vm), event, arena), "java/lang/OutOfMemoryError")) {
        return (struct fatal_error){0};
    }
    struct text message = {0};
    const bool has_message =
        succeeded(append_message(j9_of(vm), event, &message)) && message.length > 0;
    const char *reason =
        has_message ? arena_string(arena, text_string(&message)) : "its message is not known";
    text_free(&message);
    return (struct fatal_error){FATAL_JAVA_MEMORY, reason};
}

static uint64_t reporting_thread(struct vm *vm) {
    struct arena arena = {0};
    const bool is_failure = fatal_error(vm, NULL, NULL, &arena).kind != FATAL_UNKNOWN;
    arena_free(&arena);
    return is_failure ? event_of(vm)->thread : 0;
}

static const char *occasion(struct vm *vm, struct arena *arena) {
    const struct dump_event *event = event_of(vm);
    if (event->name == NULL) {
        return NULL;
    }
    const char *detail = event->data != 0 ? read_detail(j9_of(vm), event, arena) : "";
    return arena_format(arena, detail[0] != '\0' ? "the event \"%s\" (%s)" : "the event \"%s\"%s",
                        event->name, detail);
}

static bool is_collecting(struct vm *vm) {
    return j9_of(vm)->collection != COLLECTION_NONE;
}

const struct crash_operations j9_crash_operations = {
    .reporting_thread = reporting_thread,
    .is_collecting = is_collecting,
    .any_thread_collects = true,
    .occasion = occasion,
    .library = "libj9vm29.so",
    .fatal_error = fatal_error,
};
