/* HPROF heap dumps as a source of the neutral model. */
#ifndef DDR_HPROF_HPROF_H
#define DDR_HPROF_HPROF_H

#include "core/dump/dump_file.h"
#include "ddr/hprof/format.h"
#include "ddr/model/vm.h"

/* Reads the header only. `object_model` is the user's (ddr/hprof/object_model.h), or null. The file
 * must outlive the vm. */
MUST_USE struct error *hprof_open(const struct dump_file *file, const char *object_model,
                                  struct notes *notes, struct vm **vm);

#endif
