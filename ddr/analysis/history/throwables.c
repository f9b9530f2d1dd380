#include "ddr/analysis/history/throwables.h"

#include "core/base/limits.h"
#include "ddr/analysis/objects/collections.h"

enum {
    DEEPEST_INDENT = 32
};

/* Classes from before Throwable had a cause, whose getCause gives a field of their own. */
static const struct {
    const char *class_name;
    const char *field_name;
} own_causes[] = {
    {"java.lang.reflect.InvocationTargetException", "target"},
    {"java.lang.reflect.UndeclaredThrowableException", "undeclaredThrowable"},
    {"java.lang.ExceptionInInitializerError", "exception"},
    {"java.lang.ClassNotFoundException", "ex"},
    {"java.security.PrivilegedActionException", "exception"},
    {"java.rmi.RemoteException", "detail"},
    {"java.io.WriteAbortedException", "detail"},
    {"javax.naming.NamingException", "rootException"},
    {"javax.management.MBeanException", "exception"},
};

static bool is_throwable(struct java_object object) {
    return object.type != NULL && class_extends(object.type, "java.lang.Throwable");
}

struct java_object throwable_cause(struct object_reader *reader, struct java_object throwable) {
    const char *name = "cause";
    for (size_t index = 0; index < COUNT_OF(own_causes); index++) {
        if (class_extends(throwable.type, own_causes[index].class_name) &&
            object_has_field(throwable, own_causes[index].field_name)) {
            name = own_causes[index].field_name;
        }
    }
    const struct java_object cause = object_read_object(reader, throwable, name);
    if (cause.type != NULL && !is_throwable(cause)) {
        object_reader_fail(reader,
                           error_at(ERROR_DAMAGED, throwable.address, "a cause is no Throwable"));
    }
    return reader->error == NULL && cause.address != throwable.address ? cause
                                                                       : (struct java_object){0};
}

static const char *file_message(struct object_reader *reader, struct java_object throwable,
                                const char *reason, struct arena *arena) {
    const char *file = object_read_text(reader, throwable, "file", arena);
    const char *other = object_read_text(reader, throwable, "other", arena);
    if (file == NULL && other == NULL) {
        return reason;
    }
    return arena_format(arena, "%s%s%s%s%s", file != NULL ? file : "", other != NULL ? " -> " : "",
                        other != NULL ? other : "", reason != NULL ? ": " : "",
                        reason != NULL ? reason : "");
}

const char *throwable_message(struct object_reader *reader, struct java_object throwable,
                              struct arena *arena) {
    const char *message = object_read_text(reader, throwable, "detailMessage", arena);
    if (class_extends(throwable.type, "java.nio.file.FileSystemException")) {
        return file_message(reader, throwable, message, arena);
    }
    /* The VM words a helpful NullPointerException only when it is asked to. */
    if (message == NULL && class_extends(throwable.type, "java.lang.NullPointerException") &&
        object_has_field(throwable, "extendedMessage")) {
        return object_read_text(reader, throwable, "extendedMessage", arena);
    }
    return message;
}

void throwable_append_title(struct object_reader *reader, struct java_object throwable,
                            struct text *text) {
    struct arena arena = {0};
    const char *message = throwable_message(reader, throwable, &arena);
    text_format(text, "%s%s%s", throwable.type->name, message != NULL ? ": " : "",
                message != NULL ? message : "");
    arena_free(&arena);
}

/* A Throwable that waits to be printed. */
struct pending {
    struct java_object throwable;
    const char *caption;
    int indent;
    const struct stack_trace *enclosing; /* or null */
};

struct printing {
    struct vm *vm;
    struct trace_cache cache;
    struct line_list *lines;
    struct address_map seen;
    VECTOR(struct pending) stack;
    struct pending suppressor; /* the pattern for those that it suppressed */
};

static void add_line(struct printing *printing, int indent, const char *start, const char *rest) {
    char tabs[DEEPEST_INDENT + 1];
    memset(tabs, '\t', sizeof(tabs));
    VECTOR_PUSH(printing->lines,
                arena_format(printing->cache.arena, "%.*s%s%s", indent, tabs, start, rest));
}

static void add_frames(struct printing *printing, const struct pending *pending,
                       const struct stack_trace *trace) {
    const struct stack_trace *enclosing = pending->enclosing;
    size_t shared = 0;
    while (enclosing != NULL && shared < smaller(trace->count, enclosing->count) &&
           strcmp(trace->frames[trace->count - shared - 1],
                  enclosing->frames[enclosing->count - shared - 1]) == 0) {
        shared++;
    }
    for (size_t index = 0; index < trace->count - shared; index++) {
        add_line(printing, pending->indent + 1, "at ", trace->frames[index]);
    }
    if (shared > 0) {
        add_line(printing, pending->indent + 1, "... ",
                 arena_format(printing->cache.arena, "%zu more", shared));
    }
}

static struct error *push_suppressed(void *context, const struct collection_item *item) {
    struct printing *printing = context;
    struct pending pending = printing->suppressor;
    TRY(vm_object_at(printing->vm, item->value.bits, &pending.throwable));
    if (!is_throwable(pending.throwable) || printing->stack.count > LIMIT_THROWABLES) {
        return error_at(ERROR_DAMAGED, item->value.bits,
                        "what it suppressed is no Throwable, or too many");
    }
    VECTOR_PUSH(&printing->stack, pending);
    return NULL;
}

/* In the reverse of the order in which they are printed. */
static void push_enclosed(struct printing *printing, struct object_reader *reader,
                          const struct pending *pending, const struct stack_trace *trace) {
    const struct java_object cause = throwable_cause(reader, pending->throwable);
    if (cause.type != NULL) {
        VECTOR_PUSH(&printing->stack,
                    (struct pending){cause, "Caused by: ", pending->indent, trace});
    }
    const struct java_object list =
        object_read_object(reader, pending->throwable, "suppressedExceptions");
    size_t low = printing->stack.count;
    printing->suppressor =
        (struct pending){.caption = "Suppressed: ",
                         .indent = pending->indent + (pending->indent < DEEPEST_INDENT),
                         .enclosing = trace};
    if (list.type != NULL) {
        reader->error = collection_each_item(printing->vm, &list, push_suppressed, printing);
    }
    for (size_t high = printing->stack.count; low + 1 < high; low++, high--) {
        const struct pending swapped = printing->stack.items[low];
        printing->stack.items[low] = printing->stack.items[high - 1];
        printing->stack.items[high - 1] = swapped;
    }
}

static struct error *print_one(struct printing *printing, const struct pending *pending) {
    struct object_reader reader = {.vm = printing->vm};
    const bool is_repeat = address_map_get(&printing->seen, pending->throwable.address) != NULL;
    address_map_put(&printing->seen, pending->throwable.address, printing);
    struct text title = {0};
    text_append(&title, is_repeat ? "[CIRCULAR REFERENCE: " : "");
    throwable_append_title(&reader, pending->throwable, &title);
    text_append(&title, is_repeat ? "]" : "");
    add_line(printing, pending->indent, pending->caption, text_string(&title));
    text_free(&title);
    if (!is_repeat) {
        const struct stack_trace *trace =
            throwable_trace(&reader, &printing->cache, pending->throwable);
        if (trace != NULL) {
            add_frames(printing, pending, trace);
        }
        push_enclosed(printing, &reader, pending, trace);
    }
    return notes_absorb(printing->cache.notes, reader.error, "the Throwable at " ADDRESS_FORMAT,
                        pending->throwable.address);
}

struct error *throwable_print(struct vm *vm, const struct java_object *throwable,
                              struct arena *arena, struct notes *notes, struct line_list *lines) {
    struct printing printing = {
        .vm = vm, .cache = {.arena = arena, .notes = notes}, .lines = lines};
    VECTOR_PUSH(&printing.stack, (struct pending){.throwable = *throwable, .caption = ""});
    struct error *error = NULL;
    for (uint32_t count = 0; printing.stack.count > 0 && error == NULL; count++) {
        if (count == LIMIT_THROWABLES) {
            notes_gap(notes, "only %" PRIu32 " causes and suppressed Throwables are shown", count);
            break;
        }
        const struct pending pending = printing.stack.items[--printing.stack.count];
        error = print_one(&printing, &pending);
    }
    VECTOR_FREE(&printing.stack);
    address_map_free(&printing.seen);
    trace_cache_free(&printing.cache);
    return error;
}
