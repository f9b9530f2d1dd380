/* Chooses the path from a GC root that best explains why an object is alive.
 *
 * That is the shortest, except that some edges explain little and are taken only where no other
 * way leads. In the order of their use, these last resorts are: constants in compiled code and
 * conservative roots, soft references, and finalizer references.
 *
 * Paths are given as engine_shortest_paths gives them: for each node, the one before it. */
#ifndef DDR_ANALYSIS_RETENTION_PATH_SEARCH_H
#define DDR_ANALYSIS_RETENTION_PATH_SEARCH_H

#include "ddr/analysis/retention/cuts.h"
#include "gpu/path_finder.h"

enum path_preference {
    PATHS_SHORT,
    /* A frame is often only whoever was using the object just then, so start at a static, a Thread
     * or another root that lasts, wherever one leads. */
    PATHS_LASTING,
};

/* Paths that are the best for the nodes of the bitmap `wanted`, and sound for all others. They last
 * until the heap is closed. */
MUST_USE struct error *best_paths(struct traced_heap *heap, enum path_preference preference,
                                  const uint64_t *wanted, const uint32_t **previous);

/* The same for one node. */
MUST_USE struct error *best_path(struct traced_heap *heap, enum path_preference preference,
                                 uint32_t node, const uint32_t **previous);

/* The same for all nodes. It takes a search, also where the index has the shortest paths. */
MUST_USE struct error *all_best_paths(struct traced_heap *heap, enum path_preference preference,
                                      const struct ranked_paths **paths);

/* As best_paths with PATHS_SHORT, over nothing that has been cut. They are in the heap's scratch.
 */
MUST_USE struct error *best_paths_around(const struct cut *cut, const uint64_t *wanted,
                                         const uint32_t **previous);

bool root_is_last_resort(const struct root *root);

/* The bitmap of edges that are a last resort. It lasts until the heap is closed. */
MUST_USE struct error *last_resort_edges(struct traced_heap *heap, const uint64_t **edges);

/* A search that can be run again as the cut grows. */
struct path_search {
    const struct cut *cut;
    enum path_preference preference;
    const uint64_t *last_resorts;
    uint64_t *closed_edges; /* cut, or of a rank whose turn has not come */
    struct path_finder finder;
};

/* Its arrays are in the heap's scratch. */
MUST_USE struct error *path_search_open(const struct cut *cut, enum path_preference preference,
                                        struct path_search *search);

/* Fills the finder. Unless `goals` is null, it stops soon after it has reached them all. */
MUST_USE struct error *path_search_run(struct path_search *search, const struct node_list *goals);

#endif
