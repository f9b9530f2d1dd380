/* What each Java thread waits for, who can end the wait, and what the thread is working on; and the
 * pools of threads and of connections. All is read from frames and field values, so any source
 * serves as far as it has those. ddr/analysis/waits/hangs.h finds the waits that never end. */
#ifndef DDR_ANALYSIS_WAITS_WAITS_H
#define DDR_ANALYSIS_WAITS_WAITS_H

#include "ddr/analysis/waits/ages.h"
#include "ddr/target.h"

/* In the order in which they are listed. */
enum wait_kind {
    WAIT_SAFEPOINT,
    WAIT_SOCKET,
    WAIT_FILE,
    WAIT_PROCESS,
    WAIT_MONITOR,
    WAIT_INITIALISATION,
    WAIT_LOCK,
    WAIT_WRITE_LOCK,
    WAIT_READ_LOCK,
    WAIT_CONNECTION, /* from a pool */
    WAIT_JOIN,
    WAIT_FUTURE,
    WAIT_CARRIER, /* a virtual thread that is ready to run */
    WAIT_LATCH,
    WAIT_SEMAPHORE,
    WAIT_BARRIER,
    WAIT_QUEUE,
    WAIT_NOTIFICATION, /* Object.wait */
    WAIT_CONDITION,
    WAIT_PARK,
    WAIT_RUNNING, /* no wait */
    WAIT_NATIVE,  /* in a native method, which may or may not wait */
    WAIT_SLEEP,
    WAIT_MOUNTED, /* a carrier: its virtual thread has a wait of its own */
    WAIT_VM,      /* it has no Java frame */
    WAIT_UNKNOWN, /* its stack cannot be read */
    WAIT_KIND_COUNT
};

/* "monitor", "read_lock" and so on. */
const char *wait_kind_name(enum wait_kind kind);

/* How the holders stand to what is waited for. */
enum holder_role {
    /* The wait lasts as long as any one of these is stuck. */
    HOLDERS_OWNER,
    HOLDERS_READERS,
    HOLDERS_AHEAD,  /* before it in the lock's queue */
    HOLDERS_RUNNER, /* the joined thread, or the one that runs the future's task */
    HOLDERS_LATE,   /* for the safepoint */
    /* Any one of these can end it. */
    HOLDERS_WORKERS, /* of the pool in whose queue the future's task is */
    HOLDERS_CARRIED, /* the virtual threads on the carriers, and the carriers that have none */
    HOLDERS_BORROWERS,
};

/* "owner", "readers" and so on. */
const char *holder_role_name(enum holder_role role);

/* The threads that can end a wait. Waits for the same thing share one. */
struct holders_of_wait {
    enum holder_role role;
    struct thread_list threads; /* one may have ended */
    const struct pool *pool;    /* for the last three roles */
    bool has_others;            /* something else can end the wait too, so it is never a hang */
    bool may_grow;              /* the pool adds threads once its queue is full */
    bool is_abandoned;          /* a thread has ended without unlocking */
};

static inline bool any_holder_will_do(const struct holders_of_wait *holders) {
    return holders->role >= HOLDERS_WORKERS;
}

enum time_limit {
    LIMIT_IS_UNKNOWN,
    LIMIT_IS_ABSENT,
    LIMIT_IS_SET,
};

struct wait {
    const struct java_thread *thread;
    enum wait_kind kind;
    const char *on;         /* in words: "a read from 127.0.0.1:5432". It may quote the heap */
    uint64_t object;        /* what it waits on, or 0 */
    const char *class_name; /* of that object, or null */
    enum time_limit limit;
    bool is_idle;                          /* it waits for work */
    const struct holders_of_wait *holders; /* null if they are not known */
    /* The lock that it tries to take; or, with `must_retake`, has released to wait. Or null. */
    const struct lock *lock;
    bool must_retake;
    const struct holders_of_wait *retake_from; /* that lock's owner, or null */
    const char *request;                       /* that it serves: "GET /shop/pay?id=2"; or null */
    struct age request_age;
    const char *sql;         /* that it executes, or null */
    const char *url;         /* that it fetches, or null */
    const char *place;       /* its innermost own frame: "shop.Till.ring (Till.java:12)"; or null */
    const struct pool *pool; /* of which it is a worker, or null */
    size_t waiters;          /* the other threads that have it among their holders */
};

#define COUNT_UNKNOWN (-1)

struct pool {
    uint64_t object;
    const char *class_name;
    const char *library; /* "JDK", "Tomcat", "HikariCP" */
    const char *name;    /* "http-nio-8080-exec-*", "HikariPool-1"; or null */
    bool of_connections;
    bool is_scheduled; /* its backlog has tasks that are not yet due */
    /* Each may be COUNT_UNKNOWN. The backlog is of queued tasks, or of threads that wait for a
     * connection. */
    int64_t size, limit, busy, backlog;
    /* Its workers; or the threads whose frames hold its connections, and how many of the busy
     * connections no frame holds. */
    struct thread_list threads;
    int64_t unheld;
    /* Of the connections in use: when the last was lent; and when one was last returned before
     * that, for a pool that records only this. */
    struct age last_loan;
    struct age last_return;
};

struct wait_list VECTOR_OF(struct wait *);
struct pool_list VECTOR_OF(struct pool *);

struct waits {
    /* One for each Java thread, and for the VM thread if it waits for a safepoint. Those that
     * others wait for come first, and idle ones last. */
    struct wait_list list;
    /* The thread pools that have a thread, and the connection pools for which one waits. */
    struct pool_list pools;
    const struct safepoint *safepoint; /* null unless one is pending */
    struct age safepoint_age;
    const char *safepoint_unknown; /* why the dump does not tell whether one is; or null */
};

/* It walks every stack once, and the heap only for virtual threads and for a pool that may be
 * starving. All belongs to the target. */
MUST_USE struct error *target_waits(struct target *target, struct notes *notes,
                                    const struct waits **waits);

/* The pools of target_waits and every other open connection pool, for which it walks the heap.
 * Those with a backlog come first. */
MUST_USE struct error *target_pools(struct target *target, struct notes *notes,
                                    const struct pool_list **pools);

/* The frame in which the program called the JDK or a pool, which takes many more to park a thread;
 * or 0. */
size_t first_telling_frame(const struct stack *stack);

#endif
