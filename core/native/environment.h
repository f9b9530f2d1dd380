/* The environment of the dead process. */
#ifndef CORE_NATIVE_ENVIRONMENT_H
#define CORE_NATIVE_ENVIRONMENT_H

#include "core/dump/process.h"

/* The strings last for the visit. */
typedef struct error *variable_visitor(void *context, const char *name, const char *value);

/* In the process's own order. Without the C library's symbols it gives the environment that the
 * process started with, and a warning. */
MUST_USE struct error *process_each_variable(struct process *process, variable_visitor *visit,
                                             void *context, struct notes *notes);

#endif
