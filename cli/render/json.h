/* Records as JSON Lines. Written directly, not through a tree: there may be tens of millions. */
#ifndef CLI_RENDER_JSON_H
#define CLI_RENDER_JSON_H

#include "cli/query/record.h"

/* Appends one line, with its newline. */
void json_append_record(struct text *output, const struct record *record);

#endif
