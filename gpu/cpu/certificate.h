/* Proving a device's trace right, on the host and from the host's copy of the graph. */
#ifndef GPU_CPU_CERTIFICATE_H
#define GPU_CPU_CERTIFICATE_H

#include "gpu/engine.h"

/* An ERROR_DEVICE unless `marks` is exactly what `request` reaches. Its `starts` is not null.
 *
 * `levels` says when each marked node was marked. It is only a hint of where to find witnesses:
 * wrong levels can fail a right trace, but never pass a wrong one. */
MUST_USE struct error *certify_trace(const struct graph *graph, const struct trace_request *request,
                                     const uint64_t *marks, const uint32_t *levels);

#endif
