/* "Did you mean": the name that is closest to what was typed. */
#ifndef CORE_BASE_SUGGESTION_H
#define CORE_BASE_SUGGESTION_H

#include "core/base/common.h"

/* Begin with `{.typed = word}`. */
struct suggestion {
    const char *typed;
    const char *best; /* null while nothing close enough has been offered */
    size_t distance;
};

/* Letter case is ignored. `name` must outlast the suggestion. */
void suggestion_offer(struct suggestion *suggestion, const char *name);

#endif
