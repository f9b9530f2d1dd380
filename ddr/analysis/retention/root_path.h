/* Shortest paths from the roots, and the names of their steps. */
#ifndef DDR_ANALYSIS_RETENTION_ROOT_PATH_H
#define DDR_ANALYSIS_RETENTION_ROOT_PATH_H

#include "ddr/analysis/retention/traced_heap.h"

/* What stands between two steps in path_append_text. */
#define PATH_ARROW " -> "

/* As traced_heap_paths, but never through a soft reference's referent. In the heap's scratch. */
MUST_USE struct error *strong_paths(struct traced_heap *heap, const uint32_t **previous);

/* As traced_heap_paths, unless the shortest path to the reachable `node` starts at a frame or the
 * like. That is often only whoever was using the object just then, so these paths start at a
 * static, a Thread or another root that lasts, wherever one leads. They last until the heap is
 * closed. */
MUST_USE struct error *prefer_lasting_paths(struct traced_heap *heap, uint32_t node,
                                            const uint32_t **previous);

struct path_step {
    uint32_t node;
    uint32_t skipped; /* steps just before this one that were folded away */
};

struct path VECTOR_OF(struct path_step);

/* Fills the empty `path` with the way to `node`, root first; it stays empty if there is none. A
 * path of more than `most_steps` has its repeating stretches folded, and if need be its middle. */
void path_find(const struct traced_heap *heap, const uint32_t *previous, uint32_t node,
               size_t most_steps, struct path *path);

/* The most telling of the roots that hold `node`, or null if none does. */
const struct root *root_of_node(struct traced_heap *heap, uint32_t node);

/* `local order in shop.Till.ring, thread "main"`, `JNI global reference`. */
void root_append_text(const struct root *root, struct text *text);

/* `next`, `[3]`, `static shop.Cache.entries`, `referent (soft)`, `<class>`. */
void reference_append_text(const struct java_reference *reference, struct text *text);

/* Finds how `holder`, which is not node 0, keeps `node` alive. */
bool find_reference(struct traced_heap *heap, uint32_t holder, uint32_t node,
                    struct java_reference *reference);

/* The text of that reference, or for node 0 that of the root. */
void via_append_text(struct traced_heap *heap, uint32_t holder, uint32_t node, struct text *text);

/* The whole way to a node on one line, each step as `via (class)`; or "unreachable". */
void path_append_text(struct traced_heap *heap, const uint32_t *previous, uint32_t node,
                      struct text *text);

#endif
