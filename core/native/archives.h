/* The class data archives (.jsa) that a core may hold only a part of. */
#ifndef CORE_NATIVE_ARCHIVES_H
#define CORE_NATIVE_ARCHIVES_H

#include "core/dump/process.h"

/* Completes the process's memory from the archives' files, with a warning. */
void archives_open(struct process *process, struct notes *notes);

/* The path of an archive that the core needs, and whose file was not found; or null. */
const char *missing_class_archive(const struct process *process);

#endif
