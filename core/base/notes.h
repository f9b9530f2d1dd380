/* What must be said beside an answer. This is how inquest avoids being silently wrong.
 *
 * A warning labels an approximation; the answer still counts as complete. A gap says that
 * something the answer needed was missing or damaged, and makes it partial (exit status 3).
 * Repeats are dropped. `struct notes notes = {0}` is empty. Any thread may add to them. */
#ifndef CORE_BASE_NOTES_H
#define CORE_BASE_NOTES_H

#include "core/base/error.h"
#include "core/base/vector.h"

enum note_severity {
    NOTE_WARNING,
    NOTE_GAP,
};

struct note {
    enum note_severity severity;
    enum error_kind kind; /* of the error that caused it, or ERROR_NONE */
    uint64_t address;     /* or file offset; 0 where none applies */
    const char *message;
};

struct notes {
    VECTOR(struct note) messages; /* at most LIMIT_NOTES, and then one that says there were more */
    bool partial;                 /* there is a gap */
};

/* Copies the message. A repeat of a warning as a gap takes the warning's place. */
void notes_add(struct notes *notes, struct note note);

void notes_warn(struct notes *notes, const char *format, ...) PRINTF_LIKE(2, 3);
void notes_gap(struct notes *notes, const char *format, ...) PRINTF_LIKE(2, 3);

/* Turns an error that came from the dump into a gap, "context: message", so that work goes on.
 * The note keeps the error's kind and address.
 * Returns what must not be swallowed (cancellation, ERROR_ENOUGH, no memory), otherwise null. */
MUST_USE struct error *notes_absorb(struct notes *notes, struct error *error, const char *format,
                                    ...) PRINTF_LIKE(3, 4);

void notes_merge(struct notes *notes, const struct notes *added);

/* The same, with "context: " before each message. */
void notes_merge_under(struct notes *notes, const char *context, const struct notes *added);

void notes_free(struct notes *notes);

#endif
