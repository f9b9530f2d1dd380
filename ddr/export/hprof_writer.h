/* Writing a heap as HPROF 1.0.2 with 8-byte ids, which are the objects' addresses. */
#ifndef DDR_EXPORT_HPROF_WRITER_H
#define DDR_EXPORT_HPROF_WRITER_H

#include <stdio.h>

#include "ddr/target.h"

struct hprof_request {
    bool redact; /* write every primitive, in fields, statics and arrays, as zero */
    bool live;   /* leave out what is not reachable */
};

struct hprof_summary {
    uint64_t classes;
    uint64_t objects; /* instances and arrays: a class's Class object counts as the class */
    uint64_t roots;
    uint64_t threads;
    uint64_t bytes; /* of the file */
};

/* What cannot be read is left out, with a gap in `notes`. */
MUST_USE struct error *hprof_write(struct target *target, const struct hprof_request *request,
                                   FILE *stream, struct notes *notes,
                                   struct hprof_summary *summary);

#endif
