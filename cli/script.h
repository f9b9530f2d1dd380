/* Lines of a text file as editors and shells really save it: LF, CRLF or CR; UTF-8 with or without
 * a byte-order mark, or UTF-16 with one. Read as they are asked for, so another program can drive
 * us through a pipe. */
#ifndef CLI_SCRIPT_H
#define CLI_SCRIPT_H

#include <stdio.h>

#include "core/base/error.h"
#include "core/base/text.h"

enum script_encoding {
    SCRIPT_UTF8,
    SCRIPT_UTF16_LITTLE,
    SCRIPT_UTF16_BIG,
};

struct script {
    const char *name; /* for messages */
    FILE *stream;
    size_t line_number; /* of the latest line */
    enum script_encoding encoding;
    bool after_return;
    struct text line;
    struct text command;
};

/* `path` "-" is standard input. */
MUST_USE struct error *script_open(const char *path, struct script *script);
void script_close(struct script *script);

/* The next line that is neither blank nor a comment, trimmed; null at the end. It lasts until the
 * next call. */
MUST_USE struct error *script_next(struct script *script, const char **line);

/* As script_next, for a script of commands: a query that spans lines comes whole. `first_line`
 * receives the number of the line on which the command begins. */
MUST_USE struct error *script_next_command(struct script *script, const char **command,
                                           size_t *first_line);

/* Cuts the spaces off both ends in place. Null if that leaves nothing, or a # or // comment. */
char *script_trim(char *line);

#endif
