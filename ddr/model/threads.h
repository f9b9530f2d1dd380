/* Threads, their stacks and their locks, in the neutral model. */
#ifndef DDR_MODEL_THREADS_H
#define DDR_MODEL_THREADS_H

#include "core/arch/processor.h"
#include "ddr/model/slots.h"

struct java_thread {
    const char *name;  /* null if it has none that we can find */
    const char *state; /* as java.lang.Thread.State spells it; null if not a Java thread */
    uint32_t tid;      /* the operating system's; 0 if unknown, as for a virtual thread */
    uint64_t id;       /* Thread.threadId(), or 0 */
    uint64_t address;  /* of the VM's own structure, or 0 */
    uint64_t object;   /* its Thread, or 0 */
    bool is_java;      /* not a thread of the collector, or one that the VM never knew */
    bool is_virtual;
    bool is_daemon;
    bool poses_as_carrier; /* a mounted one that has made its carrier the current thread */
    const struct java_thread *carrier; /* of a mounted virtual thread */
    const struct java_thread *mounted; /* the virtual thread that a carrier runs, or null */
    uint64_t stack_low;                /* both 0 if unknown */
    uint64_t stack_high;
};

/* The Thread object whose `parkBlocker` says what the thread is parked on. */
static inline uint64_t thread_parking_object(const struct java_thread *thread) {
    return thread->poses_as_carrier ? thread->carrier->object : thread->object;
}

struct thread_list VECTOR_OF(const struct java_thread *);

void thread_list_append(struct thread_list *list, const struct thread_list *added);
void thread_list_sort_by_id(struct thread_list *list);

/* For messages: its name in quotes, or else "thread 4711". */
void thread_append_label(struct text *text, const struct java_thread *thread);

enum frame_kind {
    FRAME_NATIVE,
    FRAME_TRAP,
    FRAME_STUB,
    FRAME_INTERPRETED,
    FRAME_COMPILED,
    FRAME_INLINED,
    FRAME_JAVA, /* the source does not say how it was running */
};

#define FRAME_UNKNOWN (-1)

struct frame {
    enum frame_kind kind;
    const char *method;     /* "pkg.Class.name", a C symbol or a stub's name; null if unknown */
    const char *file;       /* source file, or null */
    int32_t line;           /* or FRAME_UNKNOWN */
    int32_t bytecode_index; /* or FRAME_UNKNOWN */
    bool approximate;
    bool interrupted;      /* its pc is the instruction being run, and not a return address */
    bool is_native_method; /* a Java method declared `native` */
    uint64_t pc;           /* these three are 0 where the source has none */
    uint64_t sp;
    uint64_t fp;
    const char *module; /* for a C frame: its library, and the pc's offset from the symbol */
    uint64_t offset;    /* (or, with no symbol, from the library's start) */
    const struct java_class *owner; /* for a Java frame, where known */
    const char *signature;
    uint64_t method_address;
    const char *remark;      /* "deoptimised", a trap's "at address 0x10"; or null */
    const void *source_data; /* the source's own, in the stack's arena */
};

struct stack {
    VECTOR(struct frame) frames; /* innermost first */
    const char *stop_reason;     /* null if the walk reached the thread's start */
    uint64_t unread_low;         /* with a stop reason: the words that the walk did not reach */
    uint64_t unread_high;
    struct arena arena;
};

void stack_free(struct stack *stack);

/* "native", "trap" and so on. */
const char *frame_kind_name(enum frame_kind kind);

static inline bool frame_is_java(const struct frame *frame) {
    return frame->kind >= FRAME_INTERPRETED;
}

struct local {
    const char *name;      /* "slot 3" where the class has no names */
    const char *signature; /* or null */
    bool live;             /* a dead reference may point anywhere, and must not be followed */
    struct java_value value;
    const char *substitute; /* if not null, stands for the value: "optimised away" */
};

typedef struct error *local_visitor(void *context, const struct local *local);

struct lock {
    uint64_t object;
    const char *class_name; /* of the object, if the source cannot look objects up; or null */
    bool is_monitor;        /* otherwise a java.util.concurrent synchronizer, */
    bool is_initialisation; /* or the running of the static initialiser of this Class object */
    const struct java_thread *owner; /* or null */
    struct thread_list blocked;      /* trying to take it */
    struct thread_list waiting;      /* in Object.wait on it */
};

struct lock_list VECTOR_OF(struct lock);

typedef struct error *monitor_visitor(void *context, uint64_t object);

/* A VM's attempt to stop all its threads, as for a collection. */
struct safepoint {
    bool is_pending;       /* it has asked them to stop, and not all have; otherwise all is empty */
    const char *operation; /* for which it stops them, or null */
    int64_t began;         /* System.nanoTime when it asked, or 0 if unknown */
    struct thread_list late;
    struct thread_list stopped; /* those that would otherwise run, and the thread that asked */
};

/* Lists belong to the vm. Any operation but the first may be null. */
struct thread_operations {
    const char *opener; /* the command that shows a thread's `address`, if not HotSpot's */
    /* Quick: it never walks the heap. */
    struct error *(*platform_threads)(struct vm *vm, struct notes *notes,
                                      const struct thread_list **threads);
    struct error *(*virtual_threads)(struct vm *vm, struct notes *notes,
                                     const struct thread_list **threads);
    /* Damage is no error: it gives the frames before it, and a `stop_reason`. */
    struct error *(*stack)(struct vm *vm, const struct java_thread *thread, struct notes *notes,
                           struct stack *stack);
    /* The same for a platform thread, from registers of which pc and sp are known. */
    struct error *(*stack_from)(struct vm *vm, const struct java_thread *thread,
                                const struct registers *registers, struct notes *notes,
                                struct stack *stack);
    /* Visits every word, from the innermost frame's to the outermost one's. */
    struct error *(*each_slot)(struct vm *vm, const struct stack *stack, stack_slot_visitor *visit,
                               void *context, struct notes *notes);
    /* The primitive or the reference that a claim holds. False if it holds neither, or is
     * unreadable. Null only if `each_slot` is. */
    bool (*claim_value)(struct vm *vm, const struct stack *stack, const struct slot_claim *claim,
                        struct java_value *value);
    struct error *(*each_local)(struct vm *vm, const struct stack *stack, size_t frame,
                                local_visitor *visit, void *context, struct notes *notes);
    /* Every lock that is held or wanted. Only with `unwanted_too` do the notes cover those that no
     * thread wants. */
    struct error *(*locks)(struct vm *vm, bool unwanted_too, struct notes *notes,
                           const struct lock_list **locks);
    /* The objects whose monitors a Java frame has entered, newest first. One may be a monitor that
     * the thread still tries to enter, or has released in Object.wait. */
    struct error *(*each_monitor)(struct vm *vm, const struct stack *stack, size_t frame,
                                  monitor_visitor *visit, void *context);
    /* ERROR_UNSUPPORTED if this dump does not tell. */
    struct error *(*safepoint)(struct vm *vm, struct notes *notes,
                               const struct safepoint **safepoint);
};

#endif
