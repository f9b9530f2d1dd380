/* What each thread and each class loader keeps alive. Neither is one object: a thread is also its
 * frames, and a loader its classes, so the dominator tree alone would miss most of it. */
#ifndef DDR_ANALYSIS_RETENTION_OWNERS_H
#define DDR_ANALYSIS_RETENTION_OWNERS_H

#include "ddr/analysis/retention/holders.h"

struct thread_retention {
    const struct java_thread *thread;
    struct total retained; /* what only its Thread, its frames and its handles keep alive */
};

/* The Java threads, in the heap's arena, largest first. */
MUST_USE struct error *retention_of_threads(struct traced_heap *heap,
                                            const struct thread_retention **threads, size_t *count);

struct loader_retention {
    uint64_t address;       /* 0 for the boot loader */
    uint32_t node;          /* GRAPH_NO_NODE for that, and if the dump lacks the object */
    uint64_t classes;       /* that it defined, without array classes */
    struct total instances; /* the reachable ones of those classes and of arrays of them */
    struct total retained;  /* what only it and its classes keep alive, other loaders aside */
    bool is_permanent;      /* it is one of the JDK's own, which are never unloaded */
    const struct holders *holders; /* null unless find_loader_holders has found them */
};

/* Every loader, reachable or not, in the heap's arena, largest first. */
MUST_USE struct error *retention_of_loaders(struct traced_heap *heap,
                                            struct loader_retention **loaders, size_t *count);

/* Gives paths to the loaders, and finds the holders of those that could be unloaded. That costs
 * several traces for each loader that is not held like one before it, so where there are very many,
 * a warning says how many of the smallest are left out. */
MUST_USE struct error *find_loader_holders(struct traced_heap *heap,
                                           struct loader_retention *loaders, size_t count,
                                           const uint32_t **previous);

#endif
