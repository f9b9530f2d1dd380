/* What the parts of a running query share. */
#ifndef CLI_QUERY_SQL_STATE_H
#define CLI_QUERY_SQL_STATE_H

#include <sqlite3.h>

#include "cli/query/command_table.h"
#include "cli/query/sql/tokens.h"
#include "ddr/analysis/graph/reach.h"
#include "ddr/analysis/retention/traced_heap.h"

struct sql_query {
    struct call *call;
    struct vm *vm;
    struct notes *notes;
    struct arena *arena;
    const char *text;
    struct sql_tokens tokens;
    enum liveness liveness;
    sqlite3 *database;
    struct error *failure; /* of a callback: SQLite carries only a code back to us */
    VECTOR(struct sql_table *) tables;
    struct word_list reference_paths; /* those for which field() or static() gave a reference */
    struct text characters;           /* of the latest value */
    uint64_t broken_references;
    /* Each is null until a table or a function needs it. */
    struct traced_heap *heap;
    const struct dominator_tree *dominators;
    const uint64_t *live_nodes;
    const uint64_t *chosen_nodes; /* those of `liveness` */
};

/* For a callback's return: keeps the error, if there is one, and gives SQLite's code for it. */
int sql_status(struct sql_query *query, struct error *error);

/* Sets `query->heap`, which builds the object graph. */
MUST_USE struct error *sql_need_graph(struct sql_query *query);

/* Whether the object has the query's liveness. */
MUST_USE struct error *sql_holds(struct sql_query *query, uint64_t address, bool *holds);

/* A Java value as SQL has it. A character's text lasts until the next value is made. */
struct value sql_value_of(struct sql_query *query, struct java_value value);

/* Hands a value to SQLite, which copies it. */
void sql_give(sqlite3_context *context, const struct value *value);

/* The address in an integer, or in text as JSON has it: "0x7f00". 0 for NULL. `user` is the
 * function or the table that got it, for the error about anything else. */
MUST_USE struct error *sql_address_in(sqlite3_value *value, const char *user, uint64_t *address);

/* Finds the object. Where there is none, `object->address` is 0, and a note says so unless the
 * address was 0. */
MUST_USE struct error *sql_object_at(struct sql_query *query, uint64_t address,
                                     struct java_object *object);

#endif
