/* A Java value in a record, and on the page. */
#ifndef CLI_RENDER_JAVA_VALUES_H
#define CLI_RENDER_JAVA_VALUES_H

#include "cli/render/page.h"
#include "ddr/model/vm.h"

/* The columns in which a record gives a Java value. */
struct java_columns {
    struct value value;    /* unknown if it cannot be read */
    struct value object;   /* unknown unless it refers to one */
    struct value type;     /* that object's class, or the primitive's type */
    struct value constant; /* unknown unless it is an enum constant: then its name */
};

/* What cannot be read is a gap in `notes`. The result borrows from `buffer`. */
MUST_USE struct error *java_columns_read(struct vm *vm, struct java_value value,
                                         struct text *buffer, struct notes *notes,
                                         struct java_columns *columns);

#define CONSTANT_COLUMN                                                                            \
    { "constant", "its name, if it is an enum constant", NULL, 0 }

/* Takes them from columns of these names, and from any CONSTANT_COLUMN. */
struct java_columns java_columns_of(const struct record *record, const char *value,
                                    const char *object, const char *type);

/* Strings and characters are quoted, and an object is followed by the command that opens it. A
 * string is cut after `most_bytes`. */
void page_java_value(struct page *page, struct java_columns columns, size_t most_bytes);

/* A signature or an array class's name as source code spells it. */
void page_java_type(struct page *page, const char *signature);

#endif
