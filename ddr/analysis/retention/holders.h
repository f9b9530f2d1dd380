/* What has to let go of an object before it is freed. One path does not tell, since there may be a
 * second. So the holder on the best path is cut, the heap is traced again, and so on until the
 * object is gone. The last resorts of path_search.h let go by themselves, and are no holders. */
#ifndef DDR_ANALYSIS_RETENTION_HOLDERS_H
#define DDR_ANALYSIS_RETENTION_HOLDERS_H

#include "ddr/analysis/retention/path_search.h"

enum {
    MOST_HOLDERS = 6
};

enum holder_kind {
    HOLDER_ROOT,         /* the roots of one object; for a frame, all of its thread's frames */
    HOLDER_CLASS,        /* a static, or another field of a Class object */
    HOLDER_THREAD_LOCAL, /* the ThreadLocal values of one class, in every thread */
    HOLDER_THREAD,       /* a field of every live thread in which it refers to one object */
    HOLDER_FIELD,        /* a field or an element of any other object */
};

/* It is known by one of its edges. */
struct holder {
    enum holder_kind kind;
    uint32_t from;
    uint32_t to;
    const struct java_thread *thread; /* the one whose frames it is, or null */
    const char *name;                 /* "static shop.Cache.entries" */
    const char *path;                 /* to one of the objects, once the earlier holders are cut */
};

/* Its text is in the heap's arena. */
struct holders {
    struct holder items[MOST_HOLDERS];
    size_t count;   /* 0 if only last resorts hold the objects */
    uint64_t freed; /* how many of the objects go if all are cut; if 0, there are more holders */
};

enum holder_choice {
    /* The last static, ThreadLocal or thread on the path, or else its root. */
    HOLDERS_OUTER,
    /* The last step of the path. */
    HOLDERS_NEAREST,
};

/* One serves any number of searches. Its arrays are in the heap's scratch. It must not be moved. */
struct holder_search {
    struct cut cut;
    struct address_list *noted_cuts; /* where the numbers of newly cut edges go */
    const struct ranked_paths *uncut;
    struct path_search paths;
    const uint32_t *previous; /* the paths around the present cut, or null until they are found */
    const bool *is_thread_local_entry; /* by class index */
    uint64_t *live_threads;
    uint64_t *survivors;         /* the nodes that outlive the cut of the holders last found */
    uint64_t *earlier_survivors; /* those that outlive all but the last of them */
    uint64_t traces;             /* of the whole heap, so far */
};

MUST_USE struct error *holder_search_open(struct traced_heap *heap, struct holder_search *search);

/* For the nodes of the bitmap `objects`, the commonest holder first. Where some of many are held
 * in further ways, it names the holders of the others. */
MUST_USE struct error *find_holders(struct holder_search *search, const uint64_t *objects,
                                    enum holder_choice choice, struct holders *holders);

struct holder_question {
    const uint64_t *objects;
    struct holders *holders;
    enum holder_choice choice;
    /* A node that is or dominates each of the objects, or node 0. It can spare the last trace, and
     * the search's survivors are then not those of this question. */
    uint32_t dominator;
};

/* The same for several sets. They share traces and searches for as long as their cuts are alike. */
MUST_USE struct error *find_holders_together(struct holder_search *search,
                                             const struct holder_question *questions, size_t count);

/* Whether the holders that find_holders last found are also those of `node`, whose path is in
 * `previous`: it needs the first and the last of them, and no others are left. */
MUST_USE struct error *holders_also_fit(struct holder_search *search, const struct holders *holders,
                                        const uint32_t *previous, uint32_t node, bool *fit);

#endif
