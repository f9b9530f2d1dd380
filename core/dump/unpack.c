/* libarchive undoes zstd, xz, lz4 and bzip2. gzip goes through zlib first, which passes anything
 * else on untouched, because libarchive does not verify gzip's checksum. */
#include "core/dump/unpack.h"

#include <archive.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <zlib.h>

#include "core/base/limits.h"
#include "core/base/output_file.h"
#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/dump/archive_member.h"
#include "core/dump/compression.h"

enum {
    CHUNK_BYTES = 1 << 20,
    PAGE_BYTES = 4 << 10,
    SPARE_BYTES = 64 << 20, /* that are left on the disk for everybody else */
};

struct unpacking {
    const char *name;
    int input;
    gzFile stream;
    struct archive *decompressor;
    bool input_ended;
    bool plain_ended;
    bool cut_off;
    uint64_t plain_size;
    size_t unread;     /* of `plain`, which read_plain gives again */
    uint64_t reported; /* to the progress meter */
    int output;
    uint64_t size;
    uint8_t packed[CHUNK_BYTES];
    uint8_t plain[CHUNK_BYTES];
};

bool is_packed(int descriptor) {
    uint8_t start[DUMP_START_BYTES];
    const ssize_t count = pread(descriptor, start, sizeof(start), 0);
    return count > 0 && (is_compressed(start, (size_t)count) || is_archive(start, (size_t)count));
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

static struct error *store(void *context, const uint8_t *bytes, size_t size) {
    struct unpacking *unpacking = context;
    TRY(check_space(unpacking, size));
    size_t done = 0;
    while ((done += measure_run(bytes + done, size - done, true)) < size) {
        const size_t length = measure_run(bytes + done, size - done, false);
        const ssize_t written =
            pwrite(unpacking->output, bytes + done, length, (off_t)(unpacking->size + done));
        if (written <= 0) {
            return error_from_errno("cannot unpack %s into %s", unpacking->name, scratch_folder());
        }
        done += (size_t)written;
    }
    unpacking->size += size;
    return NULL;
}

static struct error *explain_failure(const struct unpacking *unpacking) {
    const char *reason = archive_error_string(unpacking->decompressor);
    /* libarchive has no way to raise zstd's limit on the window. */
    if (reason != NULL && strstr(reason, "Frame requires too much memory") != NULL) {
        return error_create(ERROR_UNSUPPORTED,
                            "%s was compressed by zstd --long with a window over 128 MiB: unpack "
                            "it first, or pipe it in with zstd -dc --long=31 FILE | inquest -",
                            unpacking->name);
    }
    return error_create(ERROR_FORMAT, "%s is damaged and cannot be unpacked: %s", unpacking->name,
                        reason != NULL ? reason : "it ends early");
}

static struct error *report_progress(struct unpacking *unpacking) {
    const off_t offset = lseek(unpacking->input, 0, SEEK_CUR);
    const uint64_t position = offset >= 0 ? (uint64_t)offset : unpacking->plain_size;
    progress_advance(position - unpacking->reported);
    unpacking->reported = position;
    return progress_check();
}

/* The next chunk of the decompressed stream; `*size` is 0 at its end. */
static struct error *read_plain(void *context, const uint8_t **bytes, size_t *size) {
    struct unpacking *unpacking = context;
    *bytes = unpacking->plain;
    *size = unpacking->unread;
    unpacking->unread = 0;
    if (*size > 0 || unpacking->plain_ended) {
        return NULL;
    }
    const la_ssize_t count =
        archive_read_data(unpacking->decompressor, unpacking->plain, CHUNK_BYTES);
    if (count < 0 && (!unpacking->input_ended || unpacking->plain_size == 0)) {
        return explain_failure(unpacking);
    }
    unpacking->plain_ended = count <= 0;
    unpacking->cut_off = count < 0;
    *size = count > 0 ? (size_t)count : 0;
    unpacking->plain_size += *size;
    if (unpacking->plain_size > LIMIT_UNPACKED_BYTES) {
        return error_create(ERROR_LIMIT, "%s unpacks to more than %" PRIu64 " TiB", unpacking->name,
                            LIMIT_UNPACKED_BYTES >> 40);
    }
    return report_progress(unpacking);
}

static struct error *open_decompressor(struct unpacking *unpacking) {
    struct archive_entry *entry = NULL;
    int status = archive_read_open(unpacking->decompressor, unpacking, NULL, read_packed, NULL);
    if (status == ARCHIVE_OK) {
        status = archive_read_next_header(unpacking->decompressor, &entry);
    }
    unpacking->plain_ended = status != ARCHIVE_OK;
    return status == ARCHIVE_OK || status == ARCHIVE_EOF ? NULL : explain_failure(unpacking);
}

static struct error *copy_all(struct unpacking *unpacking, const struct member_choice *choice,
                              struct notes *notes, char **member) {
    const uint8_t *bytes = NULL;
    size_t size = 0;
    TRY(open_decompressor(unpacking));
    TRY(read_plain(unpacking, &bytes, &size));
    unpacking->unread = size;
    const bool archived = choice != NULL && is_archive(bytes, size);
    if (archived) {
        const struct archive_streams streams = {unpacking->name, read_plain, store, unpacking};
        TRY(archive_copy_member(&streams, choice, notes, member));
    }
    /* What follows an archive's last member is read too, since the checksum lies there. */
    while (size > 0) {
        TRY(read_plain(unpacking, &bytes, &size));
        TRY(archived ? NULL : store(unpacking, bytes, size));
    }
    int stream_state = Z_OK;
    gzerror(unpacking->stream, &stream_state);
    if (unpacking->cut_off || stream_state == Z_BUF_ERROR) {
        notes_warn(notes, "the compressed data ends early, so its checksum cannot be verified");
    }
    return ftruncate(unpacking->output, (off_t)unpacking->size) == 0
               ? NULL
               : error_from_errno("cannot unpack %s into %s", unpacking->name, scratch_folder());
}

static struct error *run_unpacking(struct unpacking *unpacking, uint64_t input_size,
                                   const struct member_choice *choice, struct notes *notes,
                                   char **member) {
    TRY(check_space(unpacking, input_size));
    unpacking->stream = gzdopen(fcntl(unpacking->input, F_DUPFD_CLOEXEC, 0), "rb");
    if (unpacking->stream == NULL) {
        return error_from_errno("cannot read %s", unpacking->name);
    }
    gzbuffer(unpacking->stream, CHUNK_BYTES / 4);
    unpacking->decompressor = decompressor_new();
    progress_begin("unpacking", input_size);
    struct error *error = copy_all(unpacking, choice, notes, member);
    progress_end();
    archive_read_free(unpacking->decompressor);
    gzclose(unpacking->stream);
    return error;
}

struct error *unpack(int input, uint64_t input_size, const char *name,
                     const struct member_choice *choice, struct notes *notes, int *output,
                     char **member) {
    TRY(error_context(scratch_file_open(scratch_folder(), output), "cannot unpack %s", name));
    struct unpacking *unpacking = allocate(1, sizeof(*unpacking));
    unpacking->name = name;
    unpacking->input = input;
    unpacking->output = *output;
    struct error *error = run_unpacking(unpacking, input_size, choice, notes, member);
    free(unpacking);
    if (error != NULL) {
        close(*output);
        *output = -1;
    }
    return error;
}
