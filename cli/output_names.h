/* The names of the files that a line writes. "{dump}" in one stands for the dump's name, so that
 * each of several dumps gets a file of its own. */
#ifndef CLI_OUTPUT_NAMES_H
#define CLI_OUTPUT_NAMES_H

#include "cli/options.h"
#include "cli/query/line.h"

/* What "{dump}" stands for: the dump's file name or, if another of the dumps has the same, its
 * whole path with "_" for "/". */
const char *output_name_of_dump(struct arena *arena, const struct options *options,
                                const char *dump);

/* Puts `dump_name` for "{dump}" in the line's files. */
void output_names_expand(struct line *line, const char *dump_name);

/* An ERROR_USAGE if the line, not yet expanded, would replace one dump's file with another's. */
MUST_USE struct error *output_names_check(struct line *line, const struct options *options);

/* Whether it writes a file, or has a shell command that may. */
bool line_may_write_files(struct line *line);

#endif
