/* libarchive undoes zstd, xz and lz4. gzip goes through zlib first, which passes anything else on
 * untouched, because libarchive does not verify gzip's checksum. */
#include "core/dump/unpack.h"

#include <archive.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <zlib.h>

#include "core/base/bytes.h"
#include "core/base/limits.h"
#include "core/base/output_file.h"
#include "core/base/progress.h"
#include "core/base/text.h"

enum {
    CHUNK_BYTES = 1 << 20,
    PAGE_BYTES = 4 << 10,
    SPARE_BYTES = 64 << 20, /* that are left on the disk for everybody else */
};

struct unpacking {
    const char *name;
    int input;
    gzFile stream;
    bool input_ended;
    uint64_t reported; /* to the progress meter */
    int output;
    uint64_t size;
    uint8_t packed[CHUNK_BYTES];
    uint8_t plain[CHUNK_BYTES];
};

bool is_packed(int descriptor) {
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
    };
    uint8_t start[sizeof(uint32_t)];
    if (pread(descriptor, start, sizeof(start), 0) != sizeof(start)) {
        return false;
    }
    for (size_t index = 0; index < COUNT_OF(formats); index++) {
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

static struct archive *new_decompressor(void) {
    struct archive *archive = archive_read_new();
    archive_read_support_filter_zstd(archive);
    archive_read_support_filter_xz(archive);
    archive_read_support_filter_lz4(archive);
    archive_read_support_format_raw(archive);
    archive_read_support_format_empty(archive);
    return archive;
}

ssize_t unpack_start(int input, uint8_t *start, size_t size) {
    struct archive *archive = new_decompressor();
    archive_read_support_filter_gzip(archive);
    struct archive_entry *entry = NULL;
    int status = archive_read_open_fd(archive, input, PAGE_BYTES);
    status = status == ARCHIVE_OK ? archive_read_next_header(archive, &entry) : status;
    const ssize_t count = status == ARCHIVE_OK    ? archive_read_data(archive, start, size)
                          : status == ARCHIVE_EOF ? 0
                                                  : -1;
    archive_read_free(archive);
    return count < 0 ? -1 : count;
}

static la_ssize_t read_packed(struct archive *archive, void *context, const void **bytes) {
    struct unpacking *unpacking = context;
    const int count = gzread(unpacking->stream, unpacking->packed, CHUNK_BYTES);
    if (count < 0) {
        int code = 0;
        const char *message = gzerror(unpacking->stream, &code);
        const char *after_name = strstr(message, ": ");
        archive_set_error(archive, code, "%s", after_name != NULL ? after_name + 2 : message);
    }
    unpacking->input_ended = count == 0;
    *bytes = unpacking->packed;
    return count;
}

static struct error *check_space(const struct unpacking *unpacking, uint64_t needed) {
    struct statvfs disk;
    if (fstatvfs(unpacking->output, &disk) != 0 || disk.f_blocks == 0 ||
        disk.f_bavail * disk.f_frsize >= needed + SPARE_BYTES) {
        return NULL;
    }
    struct text left = {0};
    text_append_size(&left, disk.f_bavail * disk.f_frsize);
    struct error *error =
        error_create(ERROR_SYSTEM,
                     "%s has only %s left, too little to unpack %s: set TMPDIR to a roomier folder",
                     scratch_folder(), text_string(&left), unpacking->name);
    text_free(&left);
    return error;
}

/* The length of the run of pages, from the first on, that are all `blank` or all not. */
static size_t measure_run(const uint8_t *bytes, size_t size, bool blank) {
    static const uint8_t zeros[PAGE_BYTES];
    size_t length = 0;
    while (length < size &&
           (memcmp(bytes + length, zeros, smaller(PAGE_BYTES, size - length)) == 0) == blank) {
        length += PAGE_BYTES;
    }
    return smaller(length, size);
}

static struct error *write_sparsely(struct unpacking *unpacking, size_t size) {
    size_t done = 0;
    while ((done += measure_run(unpacking->plain + done, size - done, true)) < size) {
        const size_t length = measure_run(unpacking->plain + done, size - done, false);
        const ssize_t written = pwrite(unpacking->output, unpacking->plain + done, length,
                                       (off_t)(unpacking->size + done));
        if (written <= 0) {
            return error_from_errno("cannot unpack %s into %s", unpacking->name, scratch_folder());
        }
        done += (size_t)written;
    }
    unpacking->size += size;
    return NULL;
}

static struct error *store_chunk(struct unpacking *unpacking, size_t size) {
    if (unpacking->size > LIMIT_UNPACKED_BYTES) {
        return error_create(ERROR_LIMIT, "%s unpacks to more than %" PRIu64 " TiB", unpacking->name,
                            LIMIT_UNPACKED_BYTES >> 40);
    }
    TRY(check_space(unpacking, size));
    TRY(write_sparsely(unpacking, size));
    const off_t offset = lseek(unpacking->input, 0, SEEK_CUR);
    const uint64_t position = offset >= 0 ? (uint64_t)offset : unpacking->size;
    progress_advance(position - unpacking->reported);
    unpacking->reported = position;
    return progress_check();
}

static struct error *copy_all(struct unpacking *unpacking, struct archive *archive,
                              struct notes *notes) {
    struct archive_entry *entry = NULL;
    int status = archive_read_open(archive, unpacking, NULL, read_packed, NULL);
    status = status == ARCHIVE_OK ? archive_read_next_header(archive, &entry) : status;
    la_ssize_t count = status == ARCHIVE_EOF ? 0 : -1;
    while (status == ARCHIVE_OK &&
           (count = archive_read_data(archive, unpacking->plain, CHUNK_BYTES)) > 0) {
        TRY(store_chunk(unpacking, (size_t)count));
    }
    int stream_state = Z_OK;
    gzerror(unpacking->stream, &stream_state);
    if (count < 0 && (!unpacking->input_ended || unpacking->size == 0)) {
        const char *reason = archive_error_string(archive);
        return error_create(ERROR_FORMAT, "%s is damaged and cannot be unpacked: %s",
                            unpacking->name, reason != NULL ? reason : "it ends early");
    }
    if (count < 0 || stream_state == Z_BUF_ERROR) {
        notes_warn(notes, "the compressed data ends early, so its checksum cannot be verified");
    }
    return ftruncate(unpacking->output, (off_t)unpacking->size) == 0
               ? NULL
               : error_from_errno("cannot unpack %s into %s", unpacking->name, scratch_folder());
}

static struct error *run_unpacking(struct unpacking *unpacking, uint64_t input_size,
                                   struct notes *notes) {
    TRY(check_space(unpacking, input_size));
    unpacking->stream = gzdopen(fcntl(unpacking->input, F_DUPFD_CLOEXEC, 0), "rb");
    if (unpacking->stream == NULL) {
        return error_from_errno("cannot read %s", unpacking->name);
    }
    gzbuffer(unpacking->stream, CHUNK_BYTES / 4);
    struct archive *archive = new_decompressor();
    progress_begin("unpacking", input_size);
    struct error *error = copy_all(unpacking, archive, notes);
    progress_end();
    archive_read_free(archive);
    gzclose(unpacking->stream);
    return error;
}

struct error *unpack(int input, uint64_t input_size, const char *name, struct notes *notes,
                     int *output) {
    TRY(error_context(scratch_file_open(scratch_folder(), output), "cannot unpack %s", name));
    struct unpacking *unpacking = allocate(1, sizeof(*unpacking));
    unpacking->name = name;
    unpacking->input = input;
    unpacking->output = *output;
    struct error *error = run_unpacking(unpacking, input_size, notes);
    free(unpacking);
    if (error != NULL) {
        close(*output);
        *output = -1;
    }
    return error;
}
