/* Copies of records and notes that hold only what cli/render/harmless.h allows. */
#ifndef CLI_RENDER_REDACTION_H
#define CLI_RENDER_REDACTION_H

#include "cli/query/record.h"
#include "ddr/model/aliases.h"
#include "ddr/target.h"

struct redaction {
    struct target *target;
    struct aliases aliases;
    struct address_map threads_by_name; /* keyed by where the name is, since names repeat */
    struct arena arena;                 /* of the latest copy */
};

/* From the first to the second, the target's analyses name threads and loaders by their aliases.
 * The second is due also if the first fails. */
MUST_USE struct error *redaction_begin(struct redaction *redaction, struct target *target);
void redaction_end(struct redaction *redaction);

/* False if the whole record is private. Otherwise `copy` lasts until the next call, and has
 * "(redacted)" for a private text, no items in a private list, and other private values unknown. */
bool redact_record(struct redaction *redaction, const struct record *record, struct record *copy);

/* Adds to `redacted` how many notes there are and, in fixed words, of what kinds. */
void redact_notes(const struct notes *notes, struct notes *redacted);

#endif
