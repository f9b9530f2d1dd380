/* Leak suspects: the few places where much of the reachable heap accumulates. */
#ifndef DDR_ANALYSIS_RETENTION_LEAKS_H
#define DDR_ANALYSIS_RETENTION_LEAKS_H

#include "ddr/analysis/retention/holders.h"
#include "ddr/analysis/retention/outline.h"

enum {
    MOST_SUSPECTS = 6,
    /* A suspect retains at least this share of the reachable heap. */
    SUSPECT_PERCENT = 5,
    /* And at least this much. In an idle server or a build tool, the JDK's own statics, strings and
     * jar indexes each come to under 3 MiB. */
    SUSPECT_MEBIBYTES = 4,
};

/* One object under which others pile up; or many objects of one class that have the same
 * dominator, because no container is alone in holding them. */
struct suspect {
    const struct java_class *type;
    uint64_t instances;
    uint32_t node;          /* the object; or of many, a large one that is held in the usual way */
    uint32_t dominator;     /* of the many */
    uint32_t percent_alike; /* of them that are reached as `node` is, going by a sample */
    bool is_crowd;          /* it includes any that are large enough to be suspects */
    bool has_many_holders;  /* too many outer ones, so `holders` are the nearest */
    uint64_t retained;
    struct class_share piled; /* the largest class among the one object's children, if any */
    struct total *contents;   /* by class index: everything that it retains */
    uint64_t soft_bytes;      /* of that, what only soft references hold, if it is much */
    uint64_t loaders;         /* class loaders among that, */
    uint32_t loader;          /* and one of them */
    struct holders holders;   /* none for classes and live threads, which nobody need hold */
};

/* Whether its instances are the nodes of one of the JDK's collections. */
bool is_collection_link(const struct java_class *type);

/* Fills `suspects`, which has room for MOST_SUSPECTS, largest first. */
MUST_USE struct error *find_suspects(struct traced_heap *heap, struct suspect *suspects,
                                     size_t *count);

/* In the heap's arena. Nothing in it is a field's value, other than the names of threads and of
 * loaders. */
struct diagnosis {
    const char *summary; /* a few sentences */
    const char *path;
    const struct java_class *item_type; /* what accumulates, or null */
    uint64_t items;                     /* how many; 0 if not known */
};

MUST_USE struct error *diagnose_suspect(struct traced_heap *heap, const struct suspect *suspect,
                                        struct diagnosis *diagnosis);

#endif
