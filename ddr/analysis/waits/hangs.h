/* The waits that never end. A thread is stuck only if the dump shows that all who could end its
 * wait are stuck too, or have ended. So one that runs, sleeps, reads a socket or waits for
 * something that records no holder is never stuck, nor is any thread that waits for it. */
#ifndef DDR_ANALYSIS_WAITS_HANGS_H
#define DDR_ANALYSIS_WAITS_HANGS_H

#include "ddr/analysis/waits/waits.h"

enum hang_kind {
    HANG_CYCLE,
    HANG_ABANDONED,  /* a lock whose owner or reader has ended */
    HANG_STARVATION, /* a cycle through all the workers, or all the borrowers, of a pool */
    HANG_PINNED,     /* one through all the carriers of virtual threads */
};

/* "cycle" and so on. */
const char *hang_kind_name(enum hang_kind kind);

struct hang_step {
    const struct wait *wait;
    const struct holders_of_wait *holders; /* the wait's `holders`, or its `retake_from` */
    const struct java_thread *holder; /* one of them that is in the hang or has ended; or null */
};

struct hang {
    enum hang_kind kind;
    /* The threads that make it, from the oldest on, each followed by one that it waits for where
     * that is possible. For an abandoned lock, its waiters. */
    VECTOR(struct hang_step) steps;
    struct thread_list behind; /* stuck for as long as it lasts, but no part of it */
    const struct pool *pool;   /* that starves, or whose carriers are pinned; otherwise null */
    bool can_end;              /* a wait may time out, or the pool may add a thread */
};

struct hang_list VECTOR_OF(struct hang *);

/* Fills the empty `hangs`: those that cannot end first, and then those that stop most threads. */
void find_hangs(const struct wait_list *waits, struct hang_list *hangs);
void hang_list_free(struct hang_list *hangs);

/* Those of target_waits. The list belongs to the target. */
MUST_USE struct error *target_hangs(struct target *target, struct notes *notes,
                                    const struct hang_list **hangs);

/* Warns of the waits that may never end, but of which the dump does not tell who should end them.
 */
void note_unjudged_waits(const struct waits *waits, struct notes *notes);

#endif
