/* "Did you mean": the nearest of some words to one that was typed. */
#ifndef CLI_SUGGESTION_H
#define CLI_SUGGESTION_H

#include "core/base/common.h"

/* Set `typed`, and consider each candidate. `best` stays null if none is near. */
struct suggestion {
    const char *typed;
    const char *best;
    size_t distance;
};

void suggestion_consider(struct suggestion *suggestion, const char *candidate);

#endif
