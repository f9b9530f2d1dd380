/* Errors as values. A fallible function returns `struct error *`; null is success.
 *
 * Whoever receives an error owns it, and returns it, frees it, or hands it to notes_absorb.
 * A message is a lower-case clause with no full stop that names the cause and, where there is
 * one, the way out. */
#ifndef CORE_BASE_ERROR_H
#define CORE_BASE_ERROR_H

#include "core/base/common.h"

enum error_kind {
    ERROR_NONE,        /* of no error: the kind of a note that none caused */
    ERROR_USAGE,       /* what the user typed cannot be understood */
    ERROR_NOT_FOUND,   /* no such class, thread, field or object */
    ERROR_SYSTEM,      /* the operating system or a library refused */
    ERROR_FORMAT,      /* the file is not what it has to be */
    ERROR_UNSUPPORTED, /* a VM, collector or source that does not offer this */
    ERROR_DAMAGED,     /* the dump's bytes contradict themselves */
    ERROR_LIMIT,       /* past a bound of core/base/limits.h */
    ERROR_NO_MEMORY,
    ERROR_DEVICE,
    /* The four reasons why the dead process's memory cannot be read. */
    ERROR_UNMAPPED,
    ERROR_NOT_DUMPED,
    ERROR_CUT_OFF,
    ERROR_FILE_MISSING,
    ERROR_CANCELLED, /* the user pressed Ctrl-C */
    ERROR_ENOUGH,    /* a visitor wants no more; whoever started the visit discards it */
};

struct error {
    enum error_kind kind;
    uint64_t address; /* or file offset; 0 where none applies */
    char *message;
};

MUST_USE struct error *error_create(enum error_kind kind, const char *format, ...) PRINTF_LIKE(2, 3)
    __attribute__((returns_nonnull));
MUST_USE struct error *error_at(enum error_kind kind, uint64_t address, const char *format, ...)
    PRINTF_LIKE(3, 4) __attribute__((returns_nonnull));

/* An ERROR_SYSTEM that ends with the text for the current errno. */
MUST_USE struct error *error_from_errno(const char *format, ...) PRINTF_LIKE(1, 2)
    __attribute__((returns_nonnull));

/* Puts "context: " before the message and returns the same error. Null passes through. */
MUST_USE struct error *error_context(struct error *error, const char *format, ...)
    PRINTF_LIKE(2, 3);

void error_free(struct error *error);

/* Frees the error and says whether there was none: for probes, where failure is an answer. */
static inline bool succeeded(struct error *error) {
    if (error == NULL) {
        return true;
    }
    error_free(error);
    return false;
}

/* Discards an ERROR_ENOUGH, and passes anything else through. */
MUST_USE struct error *error_unless_enough(struct error *error);

/* Returns from the calling function if `call` fails. Only where nothing needs releasing. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        struct error *const tried_error = (call);                                                  \
        if (tried_error != NULL) {                                                                 \
            return tried_error;                                                                    \
        }                                                                                          \
    } while (0)

#endif
