/* What Tab may turn a word into. It reads the class and thread lists, and never walks the heap. */
#ifndef CLI_COMPLETION_H
#define CLI_COMPLETION_H

#include "cli/query/command_table.h"

/* Set the first four; the rest starts as zero. */
struct completion {
    struct target *target;
    const char *before; /* the line up to the word, without any quote that opens it */
    const char *word;
    const char *after; /* the rest of the line, where a query names its tables */

    struct word_list candidates; /* whole words, perhaps repeated */
    bool may_go_on;              /* a class or path, after which no space should be put */
    bool wants_file;
    bool closes_quote; /* a name in a query, after which comes a " and no space */
    struct arena arena;
};

/* Inside a query, words end at any of these, and quotes are not the line's own. */
#define QUERY_WORD_BREAKS " \t\n|(),=<>'\"+-*/%"

void completion_find(struct completion *completion);
void completion_free(struct completion *completion);

#endif
