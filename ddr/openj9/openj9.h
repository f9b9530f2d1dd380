/* What OpenJ9 and IBM Java leave, as a source of the neutral model: a portable heap dump (PHD), a
 * javacore, or the two from one process. */
#ifndef DDR_OPENJ9_OPENJ9_H
#define DDR_OPENJ9_OPENJ9_H

#include "core/dump/dump_file.h"
#include "ddr/model/vm.h"

/* Each looks at no more than the first OPENJ9_MAGIC_BYTES. */
#define OPENJ9_MAGIC_BYTES 1024
bool is_phd_file(const struct dump_file *file);
bool is_javacore_file(const struct dump_file *file);

/* Either file may be null. With both, it is an error unless they come from one process. The files
 * must outlive the vm. */
MUST_USE struct error *openj9_open(const struct dump_file *phd, const struct dump_file *javacore,
                                   struct vm **vm);

#endif
