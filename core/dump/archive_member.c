#include "core/dump/archive_member.h"

#include <archive.h>
#include <archive_entry.h>
#include <string.h>

#include "core/base/limits.h"
#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/dump/compression.h"

enum {
    PIECE_BYTES = 64 << 10, /* a read that meets a cut loses its whole piece */
    DUMPS_NAMED = 20,
    OTHERS_NAMED = 4,
};

struct name_list {
    struct text text;
    size_t count;
};

struct search {
    const struct archive_streams *streams;
    const struct member_choice *choice;
    struct archive *archive;
    struct error *read_error;
    bool input_ended;
    bool cut_off;
    struct name_list dumps;
    struct name_list others;
    size_t matches;
    char *member;
    uint8_t buffer[COMPRESSED_BLOCK_BYTES];
};

static la_ssize_t read_archive(struct archive *archive, void *context, const void **bytes) {
    struct search *search = context;
    const uint8_t *chunk = NULL;
    size_t size = 0;
    (void)archive;
    if (search->read_error == NULL) {
        search->read_error = search->streams->read(search->streams->context, &chunk, &size);
    }
    *bytes = chunk;
    search->input_ended = size == 0;
    return search->read_error == NULL ? (la_ssize_t)size : -1;
}

/* Null if the archive is only cut off, which is then recorded. */
static struct error *explain_failure(struct search *search, la_ssize_t status) {
    struct error *read_error = search->read_error;
    search->read_error = NULL;
    search->cut_off = status == ARCHIVE_FATAL && search->input_ended;
    if (read_error != NULL || search->cut_off) {
        return read_error;
    }
    const char *reason = archive_error_string(search->archive);
    reason = reason != NULL ? reason : "no reason is given";
    return error_create(ERROR_FORMAT,
                        "the archive %s cannot be read (%.*s): if it is not damaged, unpack it "
                        "with tar or unzip first",
                        search->streams->name, (int)strcspn(reason, "\n"), reason);
}

/* Extends the `*size` bytes of the member in the buffer, until there are `wanted` or it ends. */
static struct error *fill(struct search *search, size_t wanted, size_t *size) {
    while (*size < wanted && !search->cut_off) {
        TRY(progress_check());
        const la_ssize_t count = archive_read_data(search->archive, search->buffer + *size,
                                                   smaller(wanted - *size, PIECE_BYTES));
        if (count <= 0) {
            return count < 0 ? explain_failure(search, count) : NULL;
        }
        *size += (size_t)count;
    }
    return NULL;
}

/* Leaves the `*size` bytes that it read in the buffer. */
static struct error *recognise(struct search *search, size_t *size, bool *is_dump) {
    uint8_t unpacked[DUMP_START_BYTES];
    TRY(fill(search, DUMP_START_BYTES, size));
    struct dump_file start = {.bytes = search->buffer, .size = *size};
    if (is_compressed(search->buffer, *size)) {
        TRY(fill(search, sizeof(search->buffer), size));
        const ssize_t count = decompress_start(search->buffer, *size, unpacked, sizeof(unpacked));
        start = (struct dump_file){.bytes = unpacked, .size = count > 0 ? (uint64_t)count : 0};
    }
    *is_dump = start.size > 0 && search->choice->is_dump(&start);
    return NULL;
}

static struct error *copy_rest(struct search *search, size_t size) {
    for (uint64_t total = 0; size > 0; total += size) {
        if (total > LIMIT_UNPACKED_BYTES) {
            return error_create(ERROR_LIMIT, "%s unpacks to more than %" PRIu64 " TiB",
                                search->member, LIMIT_UNPACKED_BYTES >> 40);
        }
        TRY(search->streams->write(search->streams->context, search->buffer, size));
        size = 0;
        TRY(fill(search, PIECE_BYTES, &size));
    }
    return NULL;
}

static void add_name(struct name_list *list, const char *name, size_t most) {
    if (list->count < most) {
        text_format(&list->text, "%s%.300s", list->count > 0 ? ", " : "", name);
    } else if (list->count == most) {
        text_append(&list->text, " and more");
    }
    list->count++;
}

static const char *without_dot(const char *name) {
    return strncmp(name, "./", 2) == 0 ? name + 2 : name;
}

static struct error *visit_member(struct search *search, struct archive_entry *entry) {
    const char *name = archive_entry_pathname(entry);
    const char *wanted = search->choice->name;
    name = name != NULL ? without_dot(name) : "?";
    size_t size = 0;
    bool is_dump = false;
    TRY(recognise(search, &size, &is_dump));
    add_name(is_dump ? &search->dumps : &search->others, name,
             is_dump ? DUMPS_NAMED : OTHERS_NAMED);
    const bool matches = wanted != NULL ? strcmp(name, without_dot(wanted)) == 0 : is_dump;
    if (!matches || ++search->matches > 1) {
        return NULL;
    }
    search->member = copy_string(name);
    return copy_rest(search, size);
}

static struct error *visit_members(struct search *search) {
    int status = archive_read_open(search->archive, search, NULL, read_archive, NULL);
    /* A warning is about a name or an attribute, and the data can still be read. */
    while ((status == ARCHIVE_OK || status == ARCHIVE_WARN) && !search->cut_off) {
        struct archive_entry *entry = NULL;
        status = archive_read_next_header(search->archive, &entry);
        if ((status == ARCHIVE_OK || status == ARCHIVE_WARN) &&
            archive_entry_filetype(entry) == AE_IFREG) {
            TRY(visit_member(search, entry));
        }
    }
    return status == ARCHIVE_EOF || search->cut_off ? NULL : explain_failure(search, status);
}

static struct error *explain_choice(struct search *search) {
    const char *archive = search->streams->name;
    const char *wanted = search->choice->name;
    const char *cut = search->cut_off ? " before it is cut off" : "";
    if (wanted != NULL && search->matches > 1) {
        return error_create(ERROR_FORMAT, "the archive %s holds %s %zu times: unpack it first",
                            archive, wanted, search->matches);
    }
    if (wanted != NULL) {
        return error_create(ERROR_NOT_FOUND, "the archive %s holds no file %s%s%s%s", archive,
                            wanted, cut, search->dumps.count > 0 ? "; --member takes one of " : "",
                            text_string(&search->dumps.text));
    }
    if (search->matches > 1) {
        return error_create(ERROR_FORMAT,
                            "the archive %s holds %zu dumps: pick one with --member NAME, from %s",
                            archive, search->matches, text_string(&search->dumps.text));
    }
    if (search->others.count == 0) {
        return error_create(ERROR_FORMAT, "the archive %s holds no files%s", archive, cut);
    }
    return error_create(ERROR_FORMAT,
                        "the archive %s holds no dump%s, only %s: --member NAME says what a file "
                        "is, or looks into an archive inside this one",
                        archive, cut, text_string(&search->others.text));
}

struct error *archive_copy_member(const struct archive_streams *streams,
                                  const struct member_choice *choice, struct notes *notes,
                                  char **member) {
    struct search *search = allocate(1, sizeof(*search));
    search->streams = streams;
    search->choice = choice;
    search->archive = archive_read_new();
    archive_read_support_format_tar(search->archive);
    archive_read_support_format_zip_streamable(search->archive);
    struct error *error = visit_members(search);
    if (error == NULL && search->read_error != NULL) {
        error = explain_failure(search, ARCHIVE_FAILED);
    } else if (error == NULL && search->matches != 1) {
        error = explain_choice(search);
    } else if (error == NULL) {
        notes_warn(notes, "this is %s from the archive%s", search->member,
                   search->cut_off ? ", which is cut off" : "");
    }
    *member = search->member;
    archive_read_free(search->archive);
    error_free(search->read_error);
    text_free(&search->dumps.text);
    text_free(&search->others.text);
    free(search);
    return error;
}
