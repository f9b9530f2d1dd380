/* A javacore: the text that OpenJ9 writes on an event. Each line starts with a tag. */
#ifndef DDR_OPENJ9_JAVACORE_H
#define DDR_OPENJ9_JAVACORE_H

#include "core/base/address_map.h"
#include "core/dump/dump_file.h"
#include "ddr/model/crash.h"

struct javacore_thread {
    struct java_thread thread;
    VECTOR(struct frame) native_frames;
    VECTOR(struct frame) java_frames;
    const char *stop_reason;            /* null if its stack is whole */
    const struct javacore_lock *wanted; /* the lock that it is blocked on or waits on */
    bool waits;
};

struct javacore_lock {
    uint64_t object;
    size_t index;   /* in the list of locks */
    uint64_t owner; /* a thread's address, or 0 */
};

/* An object that the text names, with its class where it gives one. */
struct javacore_object {
    uint64_t address;
    const char *class_name;
};

struct javacore_fact {
    const char *name;
    const char *value;
};

struct javacore {
    const char *event; /* the line that says why it was written, or null */
    uint32_t pid;      /* or 0 */
    VECTOR(struct javacore_fact) facts;
    struct thread_list threads;
    const struct javacore_thread *current; /* the one that had the event, or null */
    bool lists_unmounted_threads;
    struct address_map threads_by_address;
    struct lock_list locks;
    struct class_list classes;
    VECTOR(const struct javacore_object *) objects;
    struct address_map objects_by_address;
    struct arena arena;
};

/* Reads the whole file. What is wrong with it goes to `notes`. */
MUST_USE struct error *javacore_read(const struct dump_file *file, struct notes *notes,
                                     struct javacore **javacore);
void javacore_free(struct javacore *javacore);

/* The value of the first fact of this name, or null. */
const char *javacore_fact(const struct javacore *javacore, const char *name);

/* Fills the zeroed `verdict`, with its strings in `arena`. */
void javacore_verdict(const struct javacore *javacore, struct arena *arena,
                      struct verdict *verdict);

/* The operation `recorded_trap` of ddr/model/crash.h. */
MUST_USE struct error *javacore_trap(const struct javacore *javacore, struct recorded_trap *trap);

#endif
