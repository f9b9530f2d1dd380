/* Finding the dump in a tar or zip archive, in one pass, so that the archive may come from a pipe.
 * A member's name is only compared and shown: no file is ever made under it. */
#ifndef CORE_DUMP_ARCHIVE_MEMBER_H
#define CORE_DUMP_ARCHIVE_MEMBER_H

#include "core/dump/dump_file.h"

struct archive_streams {
    const char *name; /* of the archive, for messages */
    /* The archive's next bytes, which last until the next call; `*size` is 0 at its end. */
    struct error *(*read)(void *context, const uint8_t **bytes, size_t *size);
    /* Takes the member's next bytes. */
    struct error *(*write)(void *context, const uint8_t *bytes, size_t size);
    void *context;
};

/* Writes the member that `choice` means, and sets `*member` to its name, which the caller frees,
 * also after an error. If it means several or none, the error says what the archive holds. */
MUST_USE struct error *archive_copy_member(const struct archive_streams *streams,
                                           const struct member_choice *choice, struct notes *notes,
                                           char **member);

#endif
