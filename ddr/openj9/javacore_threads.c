/* The lines of a javacore that are about threads, their stacks and their locks. */
#include <ctype.h>
#include <string.h>

#include "core/base/limits.h"
#include "core/native/modules.h"
#include "ddr/model/java_text.h"
#include "ddr/openj9/javacore_lines.h"

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

/* A thread's name may hold anything, quotes too, so fields are looked for after the last quote. */
static const char *after_name(const char *text) {
    const char *quote = strrchr(text, '"');
    return quote != NULL ? quote + 1 : text;
}

/* The letters do not tell a wait with a time limit from one without. Newer releases add the VM's
 * own bits, J9VMTHREAD_STATE_SLEEPING, _WAITING_TIMED and _PARKED_TIMED among them. */
static const char *state_name(const char *fields) {
    if ((javacore_number_after(fields, "rawStateValue:") & (0x8 | 0x40 | 0x100)) != 0) {
        return "TIMED_WAITING";
    }
    static const char *const states[][2] = {
        {"state:R", "RUNNABLE"}, {"state:CW", "WAITING"}, {"state:P", "WAITING"},
        {"state:B", "BLOCKED"},  {"state:MW", "BLOCKED"}, {"state:Z", "TERMINATED"},
    };
    for (size_t index = 0; index < COUNT_OF(states); index++) {
        if (strstr(fields, states[index][0]) != NULL) {
            return states[index][1];
        }
    }
    return NULL;
}

static void read_current_heading(struct javacore_parser *parser, const char *text) {
    (void)text;
    parser->in_current_thread = true;
}

static void read_all_heading(struct javacore_parser *parser, const char *text) {
    (void)text;
    parser->in_current_thread = false;
}

static void read_unmounted_heading(struct javacore_parser *parser, const char *text) {
    read_all_heading(parser, text);
    parser->javacore->lists_unmounted_threads = true;
}

/* "main" J9VMThread:0x2D00500, j9thread_t:0x7A75C0, java/lang/Thread:0xFFB23D90, state:R, prio=5
 * Before Java 7 the first label is TID, and there is no Thread object. An unmounted thread has a
 * J9VMContinuation first, and no state. */
static void read_thread(struct javacore_parser *parser, const char *text) {
    struct javacore *javacore = parser->javacore;
    const char *fields = after_name(text);
    const uint64_t address = javacore_number_after(fields, ":");
    parser->thread = NULL;
    if (address_map_get(&javacore->threads_by_address, address) != NULL) {
        return;
    }
    if (javacore->threads.count == LIMIT_THREADS) {
        notes_gap(parser->notes, "the javacore has more than %u threads", LIMIT_THREADS);
        return;
    }
    parser->thread = arena_allocate(&javacore->arena, 1, sizeof(*parser->thread));
    struct java_thread *thread = &parser->thread->thread;
    if (text[0] == '"' && fields > text + 1) {
        *thread = (struct java_thread){
            .name = arena_copy(&javacore->arena, text + 1, (size_t)(fields - text) - 2),
            .state = state_name(fields),
            .tid = (uint32_t)javacore_number_after(fields, "native ID:"),
            .address = address,
            .object = javacore_number_after(fields, "java/lang/Thread:"),
            .is_java = true,
        };
    } else if (!starts_with(text, "Anonymous")) {
        notes_gap(parser->notes, "the thread's line at offset %zu is damaged", parser->offset);
    }
    if (address != 0) {
        address_map_put(&javacore->threads_by_address, address, parser->thread);
    }
    javacore_add_object(javacore, thread->object, NULL, 0);
    VECTOR_PUSH(&javacore->threads, thread);
    if (parser->in_current_thread && javacore->current == NULL) {
        javacore->current = parser->thread;
    }
}

/* Each of the lines that follow has some of these labels. */
static void read_thread_details(struct javacore_parser *parser, const char *text) {
    if (parser->thread == NULL) {
        return;
    }
    struct java_thread *thread = &parser->thread->thread;
    thread->tid |= (uint32_t)javacore_number_after(text, "native thread ID:");
    thread->id |= javacore_number_after(text, "getId:");
    thread->is_daemon |= strstr(text, "isDaemon:true") != NULL;
    thread->is_virtual |= starts_with(text, "Type: Virtual");
    thread->stack_low |= javacore_number_after(text, "range from:");
    thread->stack_high |= javacore_number_after(text, ", to:");
}

/* Reads "Name.java:213" at `text`. Returns false if it is not of that form. */
static bool read_source(struct arena *arena, const char *text, struct frame *frame) {
    const size_t length = strcspn(text, ":(), ");
    if (text[length] != ':' || !isdigit((unsigned char)text[length + 1])) {
        return false;
    }
    frame->file = arena_copy(arena, text, length);
    frame->line = (int32_t)smaller(strtoull(text + length + 1, NULL, 10), INT32_MAX);
    return true;
}

void javacore_stop_stack(struct javacore_parser *parser, const char *text) {
    if (parser->thread != NULL) {
        parser->thread->stop_reason =
            arena_format(&parser->javacore->arena, "the VM wrote \"%s\"", text);
    }
}

/* at java/io/File.read(File.java:213(Compiled Code)), or (Native Method), or (Bytecode PC:17) */
static void read_java_frame(struct javacore_parser *parser, const char *text) {
    struct arena *arena = &parser->javacore->arena;
    if (parser->thread == NULL) {
        return;
    }
    if (starts_with(text, "at (")) { /* at (Missing Method) */
        javacore_stop_stack(parser, text);
        return;
    }
    const char *place = strchr(text, '(');
    if (!starts_with(text, "at ") || place == NULL ||
        parser->thread->java_frames.count == LIMIT_FRAMES) {
        notes_gap(parser->notes, "the frame at offset %zu is damaged", parser->offset);
        return;
    }
    struct frame frame = {.line = FRAME_UNKNOWN, .bytecode_index = FRAME_UNKNOWN};
    frame.method = java_class_name(arena, arena_copy(arena, text + 3, (size_t)(place - text) - 3));
    frame.is_native_method = starts_with(place, "(Native Method");
    frame.kind = strstr(place, "(Compiled Code)") != NULL ? FRAME_COMPILED
                 : frame.is_native_method                 ? FRAME_JAVA
                                                          : FRAME_INTERPRETED;
    if (starts_with(place, "(Bytecode PC:")) {
        frame.bytecode_index =
            (int32_t)smaller(strtoull(strchr(place, ':') + 1, NULL, 10), INT32_MAX);
    } else {
        read_source(arena, place + 1, &frame);
    }
    VECTOR_PUSH(&parser->thread->java_frames, frame);
}

/* symbol+0x16 (file.c:138, 0x7FEF18A5866 [library+0x25866]), where only the address is certain,
 * and may stand alone */
static void read_native_frame(struct javacore_parser *parser, const char *text) {
    struct arena *arena = &parser->javacore->arena;
    const char *place = strrchr(text, '(');
    if (parser->thread == NULL || parser->thread->native_frames.count == LIMIT_FRAMES) {
        return;
    }
    struct frame frame = {
        .kind = FRAME_NATIVE, .line = FRAME_UNKNOWN, .bytecode_index = FRAME_UNKNOWN};
    if (place == NULL) {
        frame.pc = javacore_number_after(text, "0x");
        VECTOR_PUSH(&parser->thread->native_frames, frame);
        return;
    }
    frame.pc = javacore_number_after(place, read_source(arena, place + 1, &frame) ? ", " : "(");
    const char *module = strchr(place, '[');
    if (module != NULL) {
        const char *plus = strrchr(module, '+');
        frame.module =
            arena_copy(arena, module + 1,
                       plus != NULL ? (size_t)(plus - module) - 1 : strcspn(module + 1, "]"));
        frame.offset = plus != NULL ? strtoull(plus + 1, NULL, 16) : 0;
    }
    const char *plus = memrchr(text, '+', (size_t)(place - text));
    if (plus != NULL) {
        frame.method = demangled_name(arena, arena_copy(arena, text, (size_t)(plus - text)));
        frame.offset = strtoull(plus + 1, NULL, 16);
    }
    VECTOR_PUSH(&parser->thread->native_frames, frame);
}

/* `text` starts with "java/lang/Object@0xB5666688". Null if it does not. */
static struct javacore_lock *lock_named(struct javacore_parser *parser, const char *text) {
    struct javacore *javacore = parser->javacore;
    const size_t length = strcspn(text, "@ ");
    const uint64_t object = text[length] == '@' ? strtoull(text + length + 1, NULL, 16) : 0;
    struct javacore_lock *lock = address_map_get(&parser->locks, object);
    if (lock == NULL && object != 0) {
        lock = arena_allocate(&javacore->arena, 1, sizeof(*lock));
        *lock = (struct javacore_lock){.object = object, .index = javacore->locks.count};
        address_map_put(&parser->locks, object, lock);
        VECTOR_PUSH(&parser->lock_order, lock);
        const char *name = javacore_add_object(javacore, object, text, length);
        VECTOR_PUSH(&javacore->locks,
                    (struct lock){.object = object, .class_name = name, .is_monitor = true});
    }
    return lock;
}

/* The thread in `"name" (J9VMThread:0x2E0C000)` or `"name" (0x2E0C000)`, or 0 if there is none. */
static uint64_t thread_named(const char *text) {
    return strchr(text, '"') != NULL ? javacore_number_after(after_name(text), "0x") : 0;
}

/* java/lang/Object@0xB5666688: owner "name" (J9VMThread:0x94501D00), entry count 1 */
static void read_monitor(struct javacore_parser *parser, const char *text) {
    parser->lock = lock_named(parser, text);
    if (parser->lock != NULL) {
        parser->lock->owner = thread_named(text);
    }
}

/* The VM's own monitors have no objects. */
static void read_system_monitor(struct javacore_parser *parser, const char *text) {
    (void)text;
    parser->lock = NULL;
}

static void read_blocked(struct javacore_parser *parser, const char *text) {
    VECTOR_PUSH(&parser->requests, (struct lock_request){parser->lock, thread_named(text), false});
}

static void read_waiting(struct javacore_parser *parser, const char *text) {
    VECTOR_PUSH(&parser->requests, (struct lock_request){parser->lock, thread_named(text), true});
}

/* Blocked on: java/lang/Object@0xB5666688 Owned by: "name" (J9VMThread:0x94501D00, ...) */
static void read_blocker(struct javacore_parser *parser, const char *text) {
    const char *object = strstr(text, " on: ");
    const uint64_t owner = thread_named(text);
    const bool parked = starts_with(text, "Parked");
    /* A thread that is parked on something that nobody owns waits for a condition, not a lock. */
    struct javacore_lock *lock = parser->thread != NULL && object != NULL && (!parked || owner != 0)
                                     ? lock_named(parser, object + 5)
                                     : NULL;
    if (lock != NULL) {
        lock->owner = owner != 0 ? owner : lock->owner;
        parser->javacore->locks.items[lock->index].is_monitor = !parked;
        parser->thread->wanted = lock;
        parser->thread->waits = starts_with(text, "Waiting");
    }
}

/* (entered lock: java/util/TaskQueue@0xFFC5AE60, entry count: 1) */
static void read_entered(struct javacore_parser *parser, const char *text) {
    static const char label[] = "(entered lock: ";
    struct javacore_lock *lock = parser->thread != NULL && starts_with(text, label)
                                     ? lock_named(parser, text + strlen(label))
                                     : NULL;
    if (lock != NULL && lock->owner == 0 && parser->thread->wanted != lock) {
        lock->owner = parser->thread->thread.address;
    }
}

line_reader *javacore_thread_line(const char *tag) {
    static const struct {
        const char *tag;
        line_reader *read;
    } readers[] = {
        {"4XESTACKTRACE", read_java_frame},
        {"4XENATIVESTACK", read_native_frame},
        {"4XESTACKERR", javacore_stop_stack},
        {"5XESTACKTRACE", read_entered},
        {"3XMTHREADINFO", read_thread},
        {"3XMTHREADINFO1", read_thread_details},
        {"3XMTHREADINFO2", read_thread_details},
        {"3XMTHREADINFO4", read_thread_details},
        {"3XMVTHDINFO", read_thread},
        {"3XMVTHDINFO1", read_thread_details},
        {"3XMJAVALTHREAD", read_thread_details},
        {"3XMTHREADBLOCK", read_blocker},
        {"1XMCURTHDINFO", read_current_heading},
        {"1XMTHDINFO", read_all_heading},
        {"1XMVTHDINFO", read_unmounted_heading},
        {"3LKMONOBJECT", read_monitor},
        {"2LKREGMON", read_system_monitor},
        {"3LKWAITER", read_blocked},
        {"3LKWAITNOTIFY", read_waiting},
    };
    for (size_t index = 0; index < COUNT_OF(readers); index++) {
        if (strcmp(tag, readers[index].tag) == 0) {
            return readers[index].read;
        }
    }
    return NULL;
}

void javacore_finish_locks(struct javacore_parser *parser) {
    struct javacore *javacore = parser->javacore;
    for (size_t index = 0; index < parser->requests.count; index++) {
        const struct lock_request *request = &parser->requests.items[index];
        struct javacore_thread *thread =
            address_map_get(&javacore->threads_by_address, request->thread);
        if (thread != NULL && thread->wanted == NULL) {
            thread->wanted = request->lock;
            thread->waits = request->waits;
        }
    }
    for (size_t index = 0; index < javacore->threads.count; index++) {
        const struct javacore_thread *thread = (const void *)javacore->threads.items[index];
        if (thread->wanted != NULL) {
            struct lock *lock = &javacore->locks.items[thread->wanted->index];
            VECTOR_PUSH(thread->waits ? &lock->waiting : &lock->blocked, &thread->thread);
        }
    }
    size_t kept = 0;
    for (size_t index = 0; index < parser->lock_order.count; index++) {
        struct lock lock = javacore->locks.items[index];
        lock.owner =
            address_map_get(&javacore->threads_by_address, parser->lock_order.items[index]->owner);
        if (lock.owner != NULL || lock.blocked.count > 0 || lock.waiting.count > 0) {
            javacore->locks.items[kept++] = lock;
        }
    }
    javacore->locks.count = kept;
    address_map_free(&parser->locks);
    VECTOR_FREE(&parser->lock_order);
    VECTOR_FREE(&parser->requests);
}
