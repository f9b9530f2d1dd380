#include "core/dump/compression.h"

#include <archive.h>
#include <string.h>

#include "core/base/bytes.h"

bool is_compressed(const uint8_t *start, size_t size) {
    static const struct {
        uint32_t magic;
        uint32_t mask;
    } formats[] = {
        {0x00088b1f, 0x00ffffff}, /* gzip */
        {0xfd2fb528, 0xffffffff}, /* zstd */
        {0x184d2a50, 0xfffffff0}, /* a skippable frame, with which pzstd begins */
        {0x587a37fd, 0xffffffff}, /* xz */
        {0x184d2204, 0xffffffff}, /* lz4 */
        {0x184c2102, 0xffffffff}, /* lz4's older format */
        {0x30685a42, 0xf0ffffff}, /* bzip2 */
    };
    for (size_t index = 0; size >= sizeof(uint32_t) && index < COUNT_OF(formats); index++) {
        if ((load_u32(start) & formats[index].mask) == formats[index].magic) {
            return true;
        }
    }
    return false;
}

bool is_archive(const uint8_t *start, size_t size) {
    enum {
        TAR_MAGIC_OFFSET = 257
    };
    return (size >= 4 && memcmp(start, "PK\3\4", 4) == 0) ||
           (size >= TAR_MAGIC_OFFSET + 5 && memcmp(start + TAR_MAGIC_OFFSET, "ustar", 5) == 0);
}

struct archive *decompressor_new(void) {
    struct archive *archive = archive_read_new();
    archive_read_support_filter_zstd(archive);
    archive_read_support_filter_xz(archive);
    archive_read_support_filter_lz4(archive);
    archive_read_support_filter_bzip2(archive);
    archive_read_support_format_raw(archive);
    archive_read_support_format_empty(archive);
    return archive;
}

ssize_t decompress_start(const uint8_t *packed, size_t packed_size, uint8_t *start, size_t size) {
    struct archive *archive = decompressor_new();
    archive_read_support_filter_gzip(archive);
    struct archive_entry *entry = NULL;
    int status = archive_read_open_memory(archive, packed, packed_size);
    status = status == ARCHIVE_OK ? archive_read_next_header(archive, &entry) : status;
    const ssize_t count = status == ARCHIVE_OK    ? archive_read_data(archive, start, size)
                          : status == ARCHIVE_EOF ? 0
                                                  : -1;
    archive_read_free(archive);
    return count < 0 ? -1 : count;
}
