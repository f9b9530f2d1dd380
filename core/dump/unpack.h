/* Unpacking a compressed dump, or storing one that comes from a pipe. */
#ifndef CORE_DUMP_UNPACK_H
#define CORE_DUMP_UNPACK_H

#include <sys/types.h>

#include "core/base/notes.h"

/* Whether the regular file begins as gzip, zstd, xz or lz4 does. */
bool is_packed(int descriptor);

/* Whether these first bytes are those of a tar or zip archive. */
bool is_archive(const uint8_t *start, size_t size);

/* Unpacks the first bytes of a compressed file. Returns how many there are, or -1. */
ssize_t unpack_start(int input, uint8_t *start, size_t size);

/* Reads `input` to its end. `*output` is then a sparse file with no name, for the caller to close.
 * `input_size` is 0 for a pipe. Compressed data that ends early gives what it held, and a warning.
 */
MUST_USE struct error *unpack(int input, uint64_t input_size, const char *name, struct notes *notes,
                              int *output);

#endif
