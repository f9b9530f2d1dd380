/* What Tab may turn a word into. It reads the class and thread lists, and never walks the heap. */
#ifndef CLI_COMPLETION_H
#define CLI_COMPLETION_H

#include "cli/query/command_table.h"

/* Set the first three; the rest starts as zero. */
struct completion {
    struct target *target;
    const char *before; /* the line up to the word, without any quote that opens it */
    const char *word;

    struct word_list candidates; /* whole words, perhaps repeated */
    bool may_go_on;              /* a class or path, after which no space should be put */
    bool wants_file;
    struct arena arena;
};

void completion_find(struct completion *completion);
void completion_free(struct completion *completion);

#endif
