/* An OpenJ9 system core, as a source of the neutral model. */
#ifndef DDR_J9CORE_SYSTEM_CORE_H
#define DDR_J9CORE_SYSTEM_CORE_H

#include "core/dump/process.h"
#include "ddr/model/vm.h"

bool is_openj9_process(const struct process *process);

/* A platform or a version that is not read is an ERROR_UNSUPPORTED that names it. */
MUST_USE struct error *j9_open(struct process *process, struct notes *notes, struct vm **vm);

#endif
