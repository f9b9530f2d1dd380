/* Which holders grew between two dumps of one program, of the same kind or not. Holders are matched
 * by their paths from GC roots (path_profile.h), and each byte of growth is laid at one of them:
 * the collection or the object under which things became more, and not everything above it. */
#ifndef DDR_ANALYSIS_RETENTION_GROWTH_H
#define DDR_ANALYSIS_RETENTION_GROWTH_H

#include "core/base/notes.h"
#include "ddr/target.h"

enum {
    LEAST_GROWTH_BYTES = 1024
};

enum growth_memory {
    GROWTH_OF_HEAP,
    /* Of two cores: the blocks and mappings that Java holders own, and the blocks that none does.
     */
    GROWTH_OF_NATIVE_MEMORY,
};

#define GROWTH_UNKNOWN UINT64_MAX

struct holder_state {
    uint64_t instances; /* that are reached by the path; 0 if it led nowhere; or GROWTH_UNKNOWN */
    uint64_t entries;   /* of the collection, or else the objects that pile up; or GROWTH_UNKNOWN */
    uint64_t retained;
};

struct holder_growth {
    const char
        *class_name;  /* null for blocks that no live Java object holds; `entries` counts them */
    const char *path; /* it quotes no value but a thread's name, and none under aliases */
    const char *earlier_path; /* if the holder is taken to have moved; otherwise null */
    uint64_t address;         /* the largest of the instances, in the later dump */
    struct holder_state before;
    struct holder_state after; /* its `retained` is the greater */
};

/* `struct growth_list list = {0}` is empty. It borrows from neither dump. */
struct growth_list {
    VECTOR(struct holder_growth) holders; /* most growth first */
    struct arena arena;
};

/* Opens the dump at `earlier_path` with the options of `later`, and closes it before it traces
 * `later`. Notes about the earlier one begin with its path. Free the list whatever the outcome. */
MUST_USE struct error *find_growth(struct target *later, const char *earlier_path,
                                   enum growth_memory memory, struct notes *notes,
                                   struct growth_list *list);
void growth_list_free(struct growth_list *list);

#endif
