/* Unpacking a dump that is compressed or in an archive, or storing one that comes from a pipe. */
#ifndef CORE_DUMP_UNPACK_H
#define CORE_DUMP_UNPACK_H

#include "core/dump/dump_file.h"

/* Whether the regular file begins as compressed data or an archive does. */
bool is_packed(int descriptor);

/* Reads `input` to its end. `*output` is then a sparse file with no name, for the caller to close.
 * `input_size` is 0 for a pipe. Data that ends early gives what it held, and a warning. Of an
 * archive, unless `choice` is null, only one member is stored, and `*member` is set to its name,
 * which the caller frees, also after an error. */
MUST_USE struct error *unpack(int input, uint64_t input_size, const char *name,
                              const struct member_choice *choice, struct notes *notes, int *output,
                              char **member);

#endif
