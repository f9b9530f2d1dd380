/* What the parts of the javacore's parser share. */
#ifndef DDR_OPENJ9_JAVACORE_LINES_H
#define DDR_OPENJ9_JAVACORE_LINES_H

#include "ddr/openj9/javacore.h"

/* The locks come before the threads that they name, so these wait until both are read. */
struct lock_request {
    const struct javacore_lock *lock;
    uint64_t thread;
    bool waits;
};

struct javacore_parser {
    struct javacore *javacore;
    struct notes *notes;
    size_t offset;                  /* of this line */
    struct javacore_thread *thread; /* whose entry this is; null in one that repeats another */
    bool in_current_thread;
    struct javacore_lock *lock; /* whose entry this is, or null */
    struct address_map locks;   /* by object */
    VECTOR(struct javacore_lock *) lock_order;
    VECTOR(struct lock_request) requests;
    uint64_t loader;
    bool ended;
};

/* `text` is the line without its tag and the spaces around it. */
typedef void line_reader(struct javacore_parser *parser, const char *text);

/* The hexadecimal number after the first `label` in `text`, or 0. */
uint64_t javacore_number_after(const char *text, const char *label);

/* Notes that an object of this class lies at `address`. The name may have slashes, or be null.
 * Returns it as Class.getName() spells it. */
const char *javacore_add_object(struct javacore *javacore, uint64_t address, const char *class_name,
                                size_t length);

/* Ends the stack of the thread whose entry this is, for a reason in the VM's words. */
void javacore_stop_stack(struct javacore_parser *parser, const char *text);

/* Null for a tag that is not about threads or locks. */
line_reader *javacore_thread_line(const char *tag);

/* After the last line. Releases what the parser holds. */
void javacore_finish_locks(struct javacore_parser *parser);

#endif
