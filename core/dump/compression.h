/* Telling compressed data and archives by their first bytes, and looking inside the former. */
#ifndef CORE_DUMP_COMPRESSION_H
#define CORE_DUMP_COMPRESSION_H

#include <sys/types.h>

#include "core/base/common.h"

struct archive;

/* Enough of a compressed stream to hold its first block, which in lz4 can be 8 MiB. */
#define COMPRESSED_BLOCK_BYTES (9 << 20)

/* gzip, zstd, xz, lz4 or bzip2. */
bool is_compressed(const uint8_t *start, size_t size);

/* tar or zip. */
bool is_archive(const uint8_t *start, size_t size);

/* A libarchive reader that undoes all of those but gzip, and passes anything else on untouched. */
struct archive *decompressor_new(void);

/* Unpacks the first bytes of compressed data. Returns how many there are, or -1. */
ssize_t decompress_start(const uint8_t *packed, size_t packed_size, uint8_t *start, size_t size);

#endif
