#include "core/base/notes.h"

#include <pthread.h>
#include <string.h>

#include "core/base/limits.h"
#include "core/base/text.h"

/* Notes are rare, so one lock serves them all and leaves `struct notes` plain data. */
static pthread_mutex_t notes_lock = PTHREAD_MUTEX_INITIALIZER;

static struct note *find_note(struct notes *notes, const char *message) {
    for (size_t index = 0; index < notes->messages.count; index++) {
        if (strcmp(notes->messages.items[index].message, message) == 0) {
            return &notes->messages.items[index];
        }
    }
    return NULL;
}

void notes_add(struct notes *notes, struct note note) {
    pthread_mutex_lock(&notes_lock);
    notes->partial |= note.severity == NOTE_GAP;
    struct note *earlier = find_note(notes, note.message);
    if (earlier == NULL && notes->messages.count >= LIMIT_NOTES) {
        note = (struct note){.severity = note.severity, .message = "more warnings were left out"};
        earlier = find_note(notes, note.message);
    }
    if (earlier == NULL) {
        note.message = copy_string(note.message);
        VECTOR_PUSH(&notes->messages, note);
    } else if (note.severity > earlier->severity) {
        note.message = earlier->message;
        *earlier = note;
    }
    pthread_mutex_unlock(&notes_lock);
}

static void add_text(struct notes *notes, struct note note, struct text *message) {
    note.message = text_string(message);
    notes_add(notes, note);
    text_free(message);
}

void notes_warn(struct notes *notes, const char *format, ...) {
    struct text message = {0};
    TEXT_APPEND_ARGUMENTS(&message, format);
    add_text(notes, (struct note){.severity = NOTE_WARNING}, &message);
}

void notes_gap(struct notes *notes, const char *format, ...) {
    struct text message = {0};
    TEXT_APPEND_ARGUMENTS(&message, format);
    add_text(notes, (struct note){.severity = NOTE_GAP}, &message);
}

struct error *notes_absorb(struct notes *notes, struct error *error, const char *format, ...) {
    if (error == NULL || error->kind == ERROR_CANCELLED || error->kind == ERROR_ENOUGH ||
        error->kind == ERROR_NO_MEMORY) {
        return error;
    }
    struct text message = {0};
    TEXT_APPEND_ARGUMENTS(&message, format);
    text_format(&message, ": %s", error->message);
    add_text(notes, (struct note){NOTE_GAP, error->kind, error->address, NULL}, &message);
    error_free(error);
    return NULL;
}

void notes_merge(struct notes *notes, const struct notes *added) {
    for (size_t index = 0; index < added->messages.count; index++) {
        notes_add(notes, added->messages.items[index]);
    }
}

void notes_merge_under(struct notes *notes, const char *context, const struct notes *added) {
    notes->partial |= added->partial;
    for (size_t index = 0; index < added->messages.count; index++) {
        struct text message = {0};
        text_format(&message, "%s: %s", context, added->messages.items[index].message);
        add_text(notes, added->messages.items[index], &message);
    }
}

void notes_free(struct notes *notes) {
    for (size_t index = 0; index < notes->messages.count; index++) {
        free((char *)notes->messages.items[index].message);
    }
    VECTOR_FREE(&notes->messages);
    notes->partial = false;
}
