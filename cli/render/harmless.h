/* The allow-list of `!report --redact`. A type of record, a column, or a member of a map that is
 * not in it is private, so nothing has to be done to keep a new one out of a redacted report. */
#ifndef CLI_RENDER_HARMLESS_H
#define CLI_RENDER_HARMLESS_H

#include "cli/query/record.h"

/* Each applies to a value, or to every item of a list. */
enum disclosure {
    /* A count, a size, a name from the program's code, or a word of our own: never a Java value, or
     * a message that may quote one. An address is shown only if it is near null or in a mapping,
     * since a wild pointer is often the text that overwrote it. */
    SHOW,
    /* Steps and objects as ddr/analysis/retention/root_path.h and traced_heap.h name them: code,
     * and the target's aliases. */
    SHOW_PATH,
    SHOW_THREAD,    /* a thread's name, as its alias */
    SHOW_FILE_NAME, /* without its folder */
    SHOW_MNEMONIC,  /* an instruction without its operands, which may be constants */
    SHOW_PHRASES,   /* those of `phrases` that the text contains */
    SHOW_MEMBERS,   /* a map, by the allowances of `members` */
    SHOW_RETOLD,    /* prose that `retell` makes anew from the rest of the redacted record */
    SHOW_NOTHING,   /* private, and not worth a placeholder */
};

struct allowance {
    const char *name; /* null after the last */
    enum disclosure disclosure;
    const char *const *phrases; /* ends with null. With `retell`, those found are passed to it */
    const struct allowance *members;
    void (*retell)(const struct record *redacted, const char *phrases, struct text *text);
};

/* Those for the record's columns; null if all of it is private. */
const struct allowance *allowances_of(const struct record *record);

#endif
