/* Three layouts of `!help`'s records. */
#ifndef CLI_RENDER_MANUAL_H
#define CLI_RENDER_MANUAL_H

#include "cli/render/page.h"

extern const struct text_layout manual_list_layout;  /* a line for each command */
extern const struct text_layout manual_entry_layout; /* all about one */
extern const struct text_layout manual_markdown_layout;

#endif
