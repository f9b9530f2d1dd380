/* A second dump, opened for as long as it takes to compare it with the first. */
#ifndef DDR_ANALYSIS_OBJECTS_OTHER_DUMP_H
#define DDR_ANALYSIS_OBJECTS_OTHER_DUMP_H

#include "ddr/target.h"

typedef struct error *dump_visitor(void *context, struct target *other, struct notes *notes);

/* Opens `path` with the options and the aliases of `first`, visits it and closes it. Its notes and
 * its error begin with the path. */
MUST_USE struct error *visit_other_dump(const struct target *first, const char *path,
                                        dump_visitor *visit, void *context, struct notes *notes);

#endif
