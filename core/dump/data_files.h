/* Files of data that the process mapped, and whose read-only parts a core may leave out. Only a
 * reader that knows such a file's format can tell that one on this machine is the same. */
#ifndef CORE_DUMP_DATA_FILES_H
#define CORE_DUMP_DATA_FILES_H

#include "core/base/bytes.h"
#include "core/dump/process.h"

/* Whether the segment is an accessible part of the file mapped as `path`, and in this state. */
bool segment_is_part_of(const struct segment *segment, const char *path, enum segment_state state);

/* As much of the segment as the file has, which may be nothing. */
struct cursor data_file_bytes(const struct process *process, const struct dump_file *file,
                              const struct segment *segment);

/* While opening: completes the memory that was mapped from `path` with `file`, which the process
 * then owns. A null file marks that memory as SEGMENT_FILE_MISSING. */
void data_file_supply(struct process *process, const char *path, struct dump_file *file);

#endif
