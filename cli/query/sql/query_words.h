/* Where a query begins and ends in a line. It needs both kinds of quote for itself, and has signs
 * that mean something else in a line, so it is read by rules of its own:
 *
 *     !sql 'SELECT 1 WHERE ''a'' = ''a'''     in single quotes, where '' is one
 *     !sql "SELECT 1 FROM \"shop.Order\""     in double quotes, as any word
 *     !sql SELECT 1 WHERE 'a' > 'b' | !head   bare, up to a ; an option, or a | outside parentheses
 *
 * A quoted query may span lines. So may a bare one that begins on a line after its command, and
 * that one ends only at a semicolon. */
#ifndef CLI_QUERY_SQL_QUERY_WORDS_H
#define CLI_QUERY_SQL_QUERY_WORDS_H

#include "cli/query/command_table.h"

bool command_takes_query(const struct command *command);

/* Appends the query that begins at `*at`, without its quotes, and moves `*at` past it. Returns
 * false if the text ends before the query does. `on_own_line` says that a line break came before.
 */
bool query_word_read(const struct command *command, const char **at, bool on_own_line,
                     struct text *query);

/* Whether the line is a query's command whose query is still to come or to be closed, so that the
 * next line of a script belongs to it. */
bool line_awaits_query(const char *line);

/* Whether the end of `line` lies inside a query, which is then appended as far as it goes. */
bool line_ends_in_query(const char *line, struct text *query);

#endif
