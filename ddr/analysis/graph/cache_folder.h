/* The folder of saved indexes: naming its files, and keeping it within its size. */
#ifndef DDR_ANALYSIS_GRAPH_CACHE_FOLDER_H
#define DDR_ANALYSIS_GRAPH_CACHE_FOLDER_H

#include "core/base/error.h"

/* The file for one part of a dump's index; the caller frees it. It goes by the dump's path, so
 * that a new dump in the same place replaces the index of the old. */
char *cache_file_path(const char *folder, const char *dump_path, const char *part_name);

/* Creates the folder, and deletes the least recently used indexes of other dumps until `bytes`
 * more fit within LIMIT_CACHE_BYTES, or within INQUEST_CACHE_BYTES if the environment has it.
 * It touches no file that cache_file_path could not have named. */
MUST_USE struct error *cache_make_room(const char *folder, const char *path, uint64_t bytes);

#endif
