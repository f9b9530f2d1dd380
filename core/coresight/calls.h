/* The calls in a trace, with their depths and how long each took. */
#ifndef CORE_CORESIGHT_CALLS_H
#define CORE_CORESIGHT_CALLS_H

#include "core/coresight/trace.h"

/* A call; an exception, which nests as one; or a break in the trace, after which depths restart. */
struct trace_call {
    enum trace_kind kind; /* TRACE_INSTRUCTION for a call */
    const char *text;     /* of anything but a call */
    int64_t depth;        /* 0 for the outermost since the last break */
    uint64_t site;        /* the calling instruction; where an exception is to return; or 0 */
    uint64_t target;      /* or 0 */
    /* The rest holds if the trace shows it returning, and counts what it called too. */
    bool returned;
    bool has_cycles;
    uint64_t cycles;
    uint64_t instructions; /* those that were traced */
};

struct call_trace {
    VECTOR(struct trace_call) calls; /* in the order in which they began */
    struct arena arena;
};

/* Fills the zeroed `trace`, which is to be freed also after a failure. */
MUST_USE struct error *call_trace_build(const struct snapshot *snapshot,
                                        const struct trace_source *source, struct notes *notes,
                                        struct call_trace *trace);
void call_trace_free(struct call_trace *trace);

#endif
