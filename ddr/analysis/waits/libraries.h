/* What is known of the JDK and of common libraries, as rows. To add one, see docs/waits.md.
 *
 * Patterns, paths and templates are those of ddr/analysis/waits/probe.h. A row's `subject` is the
 * class of an object that the matching frame has in a variable; its paths start there. */
#ifndef DDR_ANALYSIS_WAITS_LIBRARIES_H
#define DDR_ANALYSIS_WAITS_LIBRARIES_H

#include "ddr/analysis/waits/waits.h"

enum idleness {
    NEVER_IDLE,
    ALWAYS_IDLE,
    IDLE_UNLESS_WORKING, /* unless it is in the midst of a request or of a pool's task */
};

/* For a thread that is parked or in a native method. The first row that fits one of its innermost
 * frames counts. */
struct wait_rule {
    const char *method;
    const char *words;
    const char *subject;  /* the object that it is parked on will do too. May be null */
    const char *template; /* better words, where the subject can be read. May be null */
    const char *timeout;  /* the path of a number that is 0 if the wait has no time limit */
    const char *callee;   /* if not null, what the frame has to be calling */
    enum wait_kind kind;
    enum idleness idleness;
};

enum work_kind {
    WORK_REQUEST,
    WORK_SQL,
    WORK_URL,
    WORK_TASK, /* the subject is a future that the thread has to complete; there is no template */
};

/* For any frame. Of each kind, the innermost frame's text counts. */
struct work_rule {
    const char *method;
    enum work_kind kind;
    const char *subject;
    const char *template;
};

enum pool_design {
    POOL_EXECUTOR, /* java.util.concurrent.ThreadPoolExecutor, or a copy of it */
    POOL_FORK_JOIN,
    POOL_OTHER,
};

struct thread_pool_rule {
    const char *method;  /* that every worker has on its stack */
    const char *subject; /* null for the thread itself */
    const char *pool;    /* the path from there, or null */
    const char *library;
    enum pool_design design;
    /* These start at the pool. The backlog is a collection or a number. */
    const char *limit;
    const char *backlog;
};

struct connection_pool_rule {
    const char *class_name;
    const char *library;
    const char *only_with; /* a path that has to lead somewhere, or null */
    const char *name;      /* a template, or null */
    const char *limit;
    const char *closed;  /* a boolean */
    const char *entries; /* a collection with an entry for each connection, */
    const char *unused;  /* and if that has only the busy ones, one of the others */
    /* These start at an entry: a template that gives `busy_state` if it is in use, and the object
     * to which the program's wrappers lead. */
    const char *state;
    const char *busy_state;
    const char *connection;
    struct stamp_rule lent;     /* when it was last borrowed, */
    struct stamp_rule returned; /* and returned or made */
};

/* Each ends with an empty row. */
extern const struct wait_rule wait_rules[];
extern const struct work_rule work_rules[];
extern const struct thread_pool_rule thread_pool_rules[];
extern const struct connection_pool_rule connection_pool_rules[];

/* When a request came in, from the subject of any WORK_REQUEST row. */
extern const struct stamp_rule request_stamps;

/* The classes of what leads to a pooled connection, and the path from one to the next. */
extern const char connection_wrapper_classes[];
extern const char connection_wrapper_step[];

/* The methods of the JDK, and those of the libraries here: neither is where a program waits. */
extern const char platform_methods[];
extern const char library_methods[];

/* How an object reads in a template, where it is not a String, an enum constant or an address. */
struct text_rule {
    const char *class_name;
    const char *template;
};

extern const struct text_rule text_rules[];

#endif
