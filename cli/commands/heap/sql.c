/* !sql. */
#include "cli/commands/heap/instance_options.h"
#include "cli/query/sql/query.h"

static struct error *run_sql(struct call *call) {
    return sql_run(call, call->arguments[0], chosen_liveness(call));
}

COMMAND(sql, .name = "sql", .group = GROUP_HEAP, .arguments = "QUERY", .fewest_arguments = 1,
        .most_arguments = 1, .options = OPTIONS(LIVE_OPTION, STRONG_OPTION),
        .summary = "Ask the heap in SQL, with joins, as with OQL",
        .details =
            "A class is a table, \"shop.Order\", with `this` and a column for each field; "
            "\"shop.Order+\" has its subclasses and implementers too. They hold every object, "
            "garbage included, unless --live is given. The other tables are objects, refs, "
            "classes, roots, threads, frames and blocks, and items(COLLECTION), entries(MAP) and "
            "elements(ARRAY). A reference equals its object's `this`. The functions text, unbox, "
            "size, shallow, retained, class, live, dominator and object take one, as does "
            "field(REF, 'a.b'); static('pkg.Class.name') gives a static. Between single quotes, "
            "write '' for a quote; or leave the query unquoted. After a line that has only !sql, "
            "it runs on to a semicolon.",
        .example = "!sql 'SELECT customer, count(*), sum(total) FROM \"shop.Order\" GROUP BY "
                   "customer ORDER BY 3 DESC LIMIT 5'",
        .needs = NEEDS_VM, .yields = YIELDS(&sql_row_schema), .records_shown = 50, .run = run_sql);
