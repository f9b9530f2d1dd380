#include "ddr/analysis/graph/saved_index.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "core/base/output_file.h"
#include "core/base/progress.h"
#include "core/base/workers.h"
#include "ddr/analysis/graph/cache_folder.h"

enum {
    ARRAY_ALIGNMENT = 64,
    /* Summed piece by piece, so that all processors can check one array. */
    PIECE_BYTES = 2 << 20,
};

/* The arrays follow, and the notes are the last of them: each a `saved_note` and its message. The
 * file is only ever read by the build that wrote it, so it is in that build's own layout. */
struct part_header {
    char magic[32];
    uint64_t key;
    uint64_t array_count;
    uint64_t array_bytes[INDEX_MOST_ARRAYS + 1];
    uint64_t checksum; /* of all before it, and of the arrays */
};

struct saved_note {
    uint32_t severity;
    uint32_t kind;
    uint64_t address;
    uint64_t message_bytes;
};

struct index_part {
    struct part_header header;
    struct index_array arrays[INDEX_MOST_ARRAYS + 1];
    uint8_t *mapping; /* null while saving */
    struct output_file file;
    struct text notes;
    pthread_t writer;
};

static bool has_cache(const struct target *target) {
    return target->options.cache_folder != NULL && target->file != NULL &&
           target->file->identity != 0;
}

static void append_file_identity(struct text *key, const char *path) {
    struct stat status = {0};
    if (path != NULL && stat(path, &status) == 0) {
        text_format(key, "%s %jd %jd.%ld", path, (intmax_t)status.st_size,
                    (intmax_t)status.st_mtime, status.st_mtim.tv_nsec);
    }
    text_append(key, "\n");
}

static struct part_header expected_header(const struct target *target,
                                          struct index_contents contents) {
    assert(contents.array_count <= INDEX_MOST_ARRAYS);
    const struct target_options *options = &target->options;
    struct text key = {0};
    text_format(&key, "%s %" PRIx64 " %" PRIx64 " %s\n", contents.name, contents.basis,
                target->file->identity, options->object_model ? options->object_model : "");
    /* Two builds of one version may differ in what they find. */
    append_file_identity(&key, "/proc/self/exe");
    append_file_identity(&key, options->layout_path);
    append_file_identity(&key, options->companion);
    append_file_identity(&key, options->search.sysroot);
    append_file_identity(&key, options->search.jdk);
    const struct part_header header = {.magic = "inquest index " INQUEST_VERSION "\n",
                                       .key = XXH3_64bits(key.bytes, key.length),
                                       .array_count = contents.array_count + 1};
    text_free(&key);
    return header;
}

/* With `array_count` for `array`, the size of the file. */
static uint64_t array_offset(const struct part_header *header, size_t array) {
    uint64_t offset = sizeof(*header);
    for (size_t index = 0; index < array; index++) {
        offset = align_up(offset, ARRAY_ALIGNMENT) + header->array_bytes[index];
    }
    return array < header->array_count ? align_up(offset, ARRAY_ALIGNMENT) : offset;
}

static uint64_t header_checksum(const struct part_header *header) {
    return XXH3_64bits(header, offsetof(struct part_header, checksum));
}

static uint64_t piece_count(uint64_t bytes) {
    return (bytes + PIECE_BYTES - 1) / PIECE_BYTES;
}

static struct index_array piece_of(struct index_array array, uint64_t piece) {
    const uint64_t start = piece * PIECE_BYTES;
    return (struct index_array){(const uint8_t *)array.items + start,
                                smaller(PIECE_BYTES, array.bytes - start)};
}

/* Its place in the file counts too, so that pieces cannot change places unnoticed. */
static uint64_t piece_checksum(const struct index_part *part, size_t array, uint64_t number) {
    const struct index_array piece = piece_of(part->arrays[array], number);
    return XXH3_64bits_withSeed(piece.items, piece.bytes,
                                array_offset(&part->header, array) + number * PIECE_BYTES);
}

struct checking {
    const struct index_part *part;
    size_t array;
    atomic_uint_least64_t checksum;
};

static struct error *check_pieces(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    (void)worker;
    struct checking *checking = context;
    for (uint64_t piece = begin; piece < end; piece++) {
        checking->checksum += piece_checksum(checking->part, checking->array, piece);
        progress_advance(PIECE_BYTES);
    }
    return NULL;
}

static bool checksum_matches(const struct index_part *part) {
    struct checking checking = {.part = part, .checksum = header_checksum(&part->header)};
    bool finished = true;
    progress_begin("reading the saved index",
                   array_offset(&part->header, part->header.array_count));
    for (; finished && checking.array < part->header.array_count; checking.array++) {
        const uint64_t pieces = piece_count(part->arrays[checking.array].bytes);
        finished = succeeded(workers_for(pieces, 1, check_pieces, &checking));
    }
    progress_end();
    return finished && checking.checksum == part->header.checksum;
}

static bool map_part(int descriptor, const struct part_header *expected, struct index_part *part) {
    struct part_header *header = &part->header;
    struct stat status;
    /* A checksum stops accidents only, so a file that others could have written is not believed. */
    if (fstat(descriptor, &status) != 0 || status.st_uid != geteuid() ||
        read(descriptor, header, sizeof(*header)) != sizeof(*header) ||
        memcmp(header->magic, expected->magic, sizeof(header->magic)) != 0 ||
        header->key != expected->key || header->array_count != expected->array_count) {
        return false;
    }
    const uint64_t size = (uint64_t)status.st_size;
    for (size_t index = 0; index < header->array_count; index++) {
        if (header->array_bytes[index] > size) {
            return false;
        }
    }
    if (array_offset(header, header->array_count) != size) {
        return false;
    }
    uint8_t *mapping = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (mapping == MAP_FAILED) {
        return false;
    }
    part->mapping = mapping;
    for (size_t index = 0; index < header->array_count; index++) {
        part->arrays[index] =
            (struct index_array){mapping + array_offset(header, index), header->array_bytes[index]};
    }
    return true;
}

static void restore_notes(const struct index_part *part, struct notes *notes) {
    const struct index_array saved = part->arrays[part->header.array_count - 1];
    const char *bytes = saved.items;
    struct saved_note note;
    for (size_t start = 0; saved.bytes - start >= sizeof(note);) {
        memcpy(&note, bytes + start, sizeof(note));
        start += sizeof(note);
        const size_t length = smaller(note.message_bytes, saved.bytes - start);
        struct text message = {0};
        text_append_bytes(&message, bytes + start, length);
        notes_add(notes,
                  (struct note){(enum note_severity)note.severity, (enum error_kind)note.kind,
                                note.address, text_string(&message)});
        text_free(&message);
        start += length;
    }
}

static void append_note(struct text *bytes, const struct note *note) {
    const struct saved_note saved = {note->severity, note->kind, note->address,
                                     strlen(note->message)};
    text_append_bytes(bytes, &saved, sizeof(saved));
    text_append(bytes, note->message);
}

struct index_part *index_part_load(const struct target *target, struct index_contents contents,
                                   struct notes *notes) {
    if (!has_cache(target)) {
        return NULL;
    }
    char *path = cache_file_path(target->options.cache_folder, target->path, contents.name);
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    free(path);
    if (descriptor < 0) {
        return NULL;
    }
    const struct part_header expected = expected_header(target, contents);
    struct index_part *part = allocate(1, sizeof(*part));
    if (!map_part(descriptor, &expected, part)) {
        free(part);
        part = NULL;
    } else if (!checksum_matches(part)) {
        index_part_close(part);
        part = NULL;
    } else {
        memcpy(contents.arrays, part->arrays, contents.array_count * sizeof(*contents.arrays));
        restore_notes(part, notes);
        futimens(descriptor, NULL); /* The least recently used are the first to be deleted. */
    }
    close(descriptor);
    return part;
}

static struct error *write_at(const struct index_part *part, struct index_array bytes,
                              uint64_t offset) {
    const ssize_t written =
        pwrite(fileno(part->file.stream), bytes.items, bytes.bytes, (off_t)offset);
    return written == (ssize_t)bytes.bytes ? progress_check()
                                           : error_from_errno("cannot write %s", part->file.path);
}

static struct error *write_part(struct index_part *part) {
    struct part_header *header = &part->header;
    header->checksum = header_checksum(header);
    for (size_t array = 0; array < header->array_count; array++) {
        for (uint64_t piece = 0; piece < piece_count(header->array_bytes[array]); piece++) {
            header->checksum += piece_checksum(part, array, piece);
            TRY(write_at(part, piece_of(part->arrays[array], piece),
                         array_offset(header, array) + piece * PIECE_BYTES));
        }
    }
    return write_at(part, (struct index_array){header, sizeof(*header)}, 0);
}

static void *run_writer(void *context) {
    struct index_part *part = context;
    error_free(output_file_finish(&part->file, write_part(part)));
    return NULL;
}

/* Ctrl-C is for the main thread, whose read of the prompt it has to interrupt. */
static struct error *start_writer(struct index_part *part) {
    sigset_t signals;
    sigset_t before;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals, &before);
    const bool started = pthread_create(&part->writer, NULL, run_writer, part) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started ? NULL : error_create(ERROR_SYSTEM, "no thread is free");
}

/* The room is taken at once, so that a full disk or a quota fails here, where it can still be told.
 * The writer may outlast the command. */
static struct error *begin_saving(const char *folder, const char *path, struct index_part *part) {
    const uint64_t size = array_offset(&part->header, part->header.array_count);
    TRY(cache_make_room(folder, path, size));
    TRY(output_file_open(path, &part->file));
    errno = posix_fallocate(fileno(part->file.stream), 0, (off_t)size);
    struct error *error = errno != 0 ? error_from_errno("cannot write it") : start_writer(part);
    return error != NULL ? output_file_finish(&part->file, error) : NULL;
}

struct index_part *index_part_save(const struct target *target, struct index_contents contents,
                                   const struct notes *kept_notes, struct notes *notes) {
    if (!has_cache(target)) {
        return NULL;
    }
    struct index_part *part = allocate(1, sizeof(*part));
    part->header = expected_header(target, contents);
    for (size_t index = 0; kept_notes != NULL && index < kept_notes->messages.count; index++) {
        append_note(&part->notes, &kept_notes->messages.items[index]);
    }
    memcpy(part->arrays, contents.arrays, contents.array_count * sizeof(*contents.arrays));
    part->arrays[contents.array_count] =
        (struct index_array){part->notes.bytes, part->notes.length};
    for (size_t index = 0; index < part->header.array_count; index++) {
        part->header.array_bytes[index] = part->arrays[index].bytes;
    }
    const char *folder = target->options.cache_folder;
    char *path = cache_file_path(folder, target->path, contents.name);
    struct error *error = begin_saving(folder, path, part);
    free(path);
    if (error != NULL) {
        notes_warn(notes, "the index is not saved in %s: %s", folder, error->message);
        error_free(error);
        text_free(&part->notes);
        free(part);
        return NULL;
    }
    return part;
}

void index_part_close(struct index_part *part) {
    if (part == NULL) {
        return;
    }
    if (part->mapping != NULL) {
        munmap(part->mapping, array_offset(&part->header, part->header.array_count));
    } else {
        pthread_join(part->writer, NULL);
    }
    text_free(&part->notes);
    free(part);
}
