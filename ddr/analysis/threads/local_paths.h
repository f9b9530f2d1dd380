/* Paths that may start at a local variable: "checkout:order.items", THREAD:NAME; with a frame's
 * number "checkout:7:order"; and ":order" for the thread that crashed. */
#ifndef DDR_ANALYSIS_THREADS_LOCAL_PATHS_H
#define DDR_ANALYSIS_THREADS_LOCAL_PATHS_H

#include "ddr/target.h"

/* Whether the word can only be a path: no address, and no C symbol such as "libc.so.6:malloc" or
 * "Threads::_list". */
bool target_takes_for_path(struct target *target, const char *word);

/* As lookup_value and lookup_object, which know every other path. The target has a vm. */
MUST_USE struct error *target_lookup_value(struct target *target, const char *path,
                                           struct notes *notes, struct java_value *value);
MUST_USE struct error *target_lookup_object(struct target *target, const char *path,
                                            struct notes *notes, struct java_object *object);

#endif
