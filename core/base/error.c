#include "core/base/error.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/allocate.h"
#include "core/base/text.h"

static struct error *wrap_message(enum error_kind kind, uint64_t address, struct text *message) {
    struct error *error = allocate(1, sizeof(*error));
    *error = (struct error){.kind = kind, .address = address, .message = text_release(message)};
    return error;
}

struct error *error_create(enum error_kind kind, const char *format, ...) {
    struct text message = {0};
    TEXT_APPEND_ARGUMENTS(&message, format);
    return wrap_message(kind, 0, &message);
}

struct error *error_at(enum error_kind kind, uint64_t address, const char *format, ...) {
    struct text message = {0};
    TEXT_APPEND_ARGUMENTS(&message, format);
    return wrap_message(kind, address, &message);
}

struct error *error_from_errno(const char *format, ...) {
    const int cause = errno;
    struct text message = {0};
    TEXT_APPEND_ARGUMENTS(&message, format);
    text_format(&message, ": %s", strerror(cause));
    return wrap_message(ERROR_SYSTEM, 0, &message);
}

struct error *error_context(struct error *error, const char *format, ...) {
    if (error == NULL) {
        return NULL;
    }
    struct text message = {0};
    TEXT_APPEND_ARGUMENTS(&message, format);
    text_format(&message, ": %s", error->message);
    free(error->message);
    error->message = text_release(&message);
    return error;
}

void error_free(struct error *error) {
    if (error != NULL) {
        free(error->message);
        free(error);
    }
}

struct error *error_unless_enough(struct error *error) {
    if (error != NULL && error->kind == ERROR_ENOUGH) {
        error_free(error);
        return NULL;
    }
    return error;
}
