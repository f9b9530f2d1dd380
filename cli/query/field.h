/* A FIELD of a filter: one of a record's columns, an item of a map in one (registers.rip), or a
 * Java field or path of the object that the record is about (total, customer.name, items[0], this).
 */
#ifndef CLI_QUERY_FIELD_H
#define CLI_QUERY_FIELD_H

#include "cli/query/command.h"

/* Begin with `{.name = word}`. A leading dot asks for the Java field even if a column has its name.
 */
struct field {
    const char *name;
    bool found;                  /* in any record so far */
    const struct schema *schema; /* of the latest record, */
    const struct column *column; /* and its column of this name, or null */
    const struct schema *first_schema;
    struct error *java_failure; /* why the first object had no such field */
    struct text string;         /* the characters of the latest value, */
    struct text content;        /* and of what it wraps */
};

struct fields VECTOR_OF(struct field);

/* Appends a field for each of the call's arguments, which may also be separated by commas. */
void fields_from_arguments(struct call *call, struct fields *fields);

/* `value` lasts until the next read. It is unknown, and `present` (which may be null) is false,
 * where the record has no such field. */
MUST_USE struct error *field_read(struct field *field, struct call *call,
                                  const struct record *record, struct value *value, bool *present);

/* The primitive in a box such as Long or an atomic, or the name of an enum constant; for any other
 * value, the unknown. It lasts until the next call. */
MUST_USE struct error *field_unwrap(struct field *field, struct call *call,
                                    const struct value *value, struct value *content);

/* As field_read, but a box or an enum constant gives what field_unwrap does. */
MUST_USE struct error *field_read_content(struct field *field, struct call *call,
                                          const struct record *record, struct value *value);

/* Where a person reads the call's records, replaces an enum constant by its name. */
MUST_USE struct error *field_name_constant(struct field *field, struct call *call,
                                           struct value *value);

/* The column under which to pass the field on, once it has been read. */
struct column field_column(const struct field *field);

/* Releases the field. Returns `outcome`, or else an error if no record had the field. */
MUST_USE struct error *field_finish(struct field *field, struct error *outcome);
MUST_USE struct error *fields_finish(struct fields *fields, struct error *outcome);

/* True for a number, an address, and text or a String that spells a number as Java does; but not
 * for NaN. A long double holds every 64-bit integer exactly. */
bool value_as_number(const struct value *value, long double *number);

#endif
