#include "core/base/notes.h"

#include <pthread.h>
#include <string.h>

#include "core/base/limits.h"
#include "core/base/text.h"

/* Notes are rare, so one lock serves them all and leaves `struct notes` plain data. */
static pthread_mutex_t notes_lock = PTHREAD_MUTEX_INITIALIZER;

static bool holds(const struct notes *notes, const char *message) {
    for (size_t index = 0; index < notes->messages.count; index++) {
        if (strcmp(notes->messages.items[index], message) == 0) {
            return true;
        }
    }
    return false;
}

static void add(struct notes *notes, const char *message, bool partial) {
    pthread_mutex_lock(&notes_lock);
    notes->partial |= partial;
    if (notes->messages.count <= LIMIT_NOTES && !holds(notes, message)) {
        const bool full = notes->messages.count == LIMIT_NOTES;
        VECTOR_PUSH(&notes->messages, copy_string(full ? "more warnings were left out" : message));
    }
    pthread_mutex_unlock(&notes_lock);
}

static void add_text(struct notes *notes, struct text *message, bool partial) {
    add(notes, text_string(message), partial);
    text_free(message);
}

void notes_warn(struct notes *notes, const char *format, ...) {
    struct text message = {0};
    TEXT_APPEND_ARGUMENTS(&message, format);
    add_text(notes, &message, false);
}

void notes_gap(struct notes *notes, const char *format, ...) {
    struct text message = {0};
    TEXT_APPEND_ARGUMENTS(&message, format);
    add_text(notes, &message, true);
}

struct error *notes_absorb(struct notes *notes, struct error *error, const char *format, ...) {
    if (error == NULL || error->kind == ERROR_CANCELLED || error->kind == ERROR_ENOUGH ||
        error->kind == ERROR_NO_MEMORY) {
        return error;
    }
    struct text message = {0};
    TEXT_APPEND_ARGUMENTS(&message, format);
    text_format(&message, ": %s", error->message);
    add_text(notes, &message, true);
    error_free(error);
    return NULL;
}

void notes_merge(struct notes *notes, const struct notes *added) {
    for (size_t index = 0; index < added->messages.count; index++) {
        add(notes, added->messages.items[index], added->partial);
    }
}

void notes_free(struct notes *notes) {
    for (size_t index = 0; index < notes->messages.count; index++) {
        free(notes->messages.items[index]);
    }
    VECTOR_FREE(&notes->messages);
    notes->partial = false;
}
