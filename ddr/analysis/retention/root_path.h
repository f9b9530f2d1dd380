/* The steps of a path from a GC root, and their names.
 * A redacted report shows these names as they are, so they must never quote a Java value. */
#ifndef DDR_ANALYSIS_RETENTION_ROOT_PATH_H
#define DDR_ANALYSIS_RETENTION_ROOT_PATH_H

#include "ddr/analysis/retention/traced_heap.h"

/* What stands between two steps in path_append_text. */
#define PATH_ARROW " -> "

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
void root_append_text(const struct traced_heap *heap, const struct root *root, struct text *text);

/* `next`, `[3]`, `static shop.Cache.entries`, `referent (soft)`, `<class>`. */
void reference_append_text(const struct java_reference *reference, struct text *text);

/* Finds how `holder`, which is not node 0, keeps `node` alive. Where damage hides that, it is a
 * gap, and the reference's target is 0. */
MUST_USE struct error *find_reference(struct traced_heap *heap, uint32_t holder, uint32_t node,
                                      struct java_reference *reference);

/* The text of that reference, or for node 0 that of the root. */
MUST_USE struct error *via_append_text(struct traced_heap *heap, uint32_t holder, uint32_t node,
                                       struct text *text);

/* The whole way to a node on one line, each step as `via (class)`; or "unreachable". */
MUST_USE struct error *path_append_text(struct traced_heap *heap, const uint32_t *previous,
                                        uint32_t node, struct text *text);

#endif
