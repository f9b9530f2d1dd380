/* What a VM remembers of its own past, in the neutral model: event logs, collections, counters,
 * its uptime, and where its exceptions were thrown. Main thread only. */
#ifndef DDR_MODEL_HISTORY_H
#define DDR_MODEL_HISTORY_H

#include "ddr/model/threads.h"

struct vm_event {
    double seconds;   /* since the VM started */
    const char *log;  /* the VM's own title for it */
    const char *text; /* may have several lines */
    uint64_t thread;  /* the address of the VM's structure for the thread that logged it, or 0 */
};

struct event_log {
    const char *title;
    bool is_full; /* so older events may have been overwritten */
};

struct event_history {
    VECTOR(struct vm_event) events; /* oldest first */
    VECTOR(struct event_log) logs;  /* empty ones too */
};

/* One garbage collection. Times are seconds since the VM started. */
struct gc_cycle {
    double start;
    double end;
    uint64_t used_after; /* bytes of the heap */
};

struct gc_history {
    VECTOR(struct gc_cycle) cycles; /* the last few that finished, oldest first */
    double running_since;           /* the start of one that did not finish, or 0 */
    uint64_t limit_bytes;           /* the most that objects can fill */
    bool is_concurrent;             /* the program runs on during a cycle */
};

struct vm_counter {
    const char *name;
    const char *text; /* null for a number */
    int64_t number;
    const char *units; /* "bytes", "ticks", "events", "hertz"; or null */
};

typedef struct error *counter_visitor(void *context, const struct vm_counter *counter);

/* An environment variable or a system property. The strings last for the visit. */
typedef struct error *setting_visitor(void *context, const char *name, const char *value);

struct vm_lifetime {
    int64_t started; /* milliseconds since 1970, or 0 if unknown */
    double uptime;   /* seconds, or 0 if unknown */
    bool is_exact;   /* otherwise `uptime` is only the time of the last thing recorded */
    /* Where the uptime is not exact: a time at most a quarter of a second before its end; or 0. */
    double last_tick;
    int64_t timer_origin; /* System.nanoTime when it started, or 0 if unknown */
};

/* What a thread of a just-in-time compiler was working on. */
struct compilation {
    const char *method;    /* "pkg.Codec.encode" */
    const char *compiler;  /* "C2" */
    const char *exclusion; /* the VM's flag that keeps the method from being compiled */
};

/* A frame as a Throwable keeps it until someone asks for its stack trace. */
struct thrown_frame {
    const struct java_class *owner;
    uint64_t place[2]; /* the source's own; equal frames have equal words */
};

struct thrown_frame_list VECTOR_OF(struct thrown_frame);

/* Any operation may be null. What they give belongs to the vm. */
struct history_operations {
    struct error *(*events)(struct vm *vm, struct notes *notes,
                            const struct event_history **history);
    struct error *(*collections)(struct vm *vm, struct notes *notes,
                                 const struct gc_history **history);
    /* In the order of their names. */
    struct error *(*each_counter)(struct vm *vm, counter_visitor *visit, void *context,
                                  struct notes *notes);
    struct vm_lifetime (*lifetime)(struct vm *vm);
    /* False unless the thread is a compiler's, and at work. The strings are in `arena`. */
    bool (*compiling)(struct vm *vm, const struct java_thread *thread, struct arena *arena,
                      struct compilation *compilation);
    /* For a dump that is no core and lists the environment. */
    struct error *(*each_variable)(struct vm *vm, setting_visitor *visit, void *context);

    /* Appends the frames that the VM stored in a Throwable, innermost first. */
    struct error *(*backtrace)(struct vm *vm, const struct java_object *throwable,
                               struct thrown_frame_list *frames);
    /* Sets what it can of the method, file, line, bytecode index and `is_native_method` of `frame`,
     * in which all are unknown; and warns of what it cannot. Null only if `backtrace` is. */
    struct error *(*name_frame)(struct vm *vm, const struct thrown_frame *thrown,
                                struct arena *arena, struct notes *notes, struct frame *frame);
};

/* Never null, though each operation may be. */
static inline const struct history_operations *vm_history(const struct vm *vm) {
    static const struct history_operations none = {0};
    return vm->operations->history != NULL ? vm->operations->history : &none;
}

/* Zeroed for a source that does not know it. */
static inline struct vm_lifetime vm_lifetime(struct vm *vm) {
    return vm_history(vm)->lifetime != NULL ? vm_history(vm)->lifetime(vm)
                                            : (struct vm_lifetime){0};
}

#endif
