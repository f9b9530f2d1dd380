/* Making untrusted bytes safe for each place that they are shown in. */
#ifndef CLI_RENDER_ESCAPE_H
#define CLI_RENDER_ESCAPE_H

#include "core/base/text.h"

/* What could move the cursor, reorder the line or is not UTF-8 becomes \n, \x1b or \u202e.
 * Returns how many columns of a terminal the result takes. */
size_t escape_for_terminal(struct text *output, const char *bytes, size_t length);

/* A JSON string with its quotes. Bytes that are not UTF-8 become U+FFFD. */
void escape_for_json(struct text *output, const char *bytes, size_t length);

#endif
