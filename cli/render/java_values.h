/* A Java value in a record, and on the page. */
#ifndef CLI_RENDER_JAVA_VALUES_H
#define CLI_RENDER_JAVA_VALUES_H

#include "cli/render/page.h"
#include "ddr/model/vm.h"

struct spelled_value {
    struct value text;   /* as java_append_value spells it; unknown if it cannot be read */
    struct value object; /* unknown unless it refers to one */
    struct value type;   /* that object's class, or the primitive's type */
};

/* What cannot be read is a gap in `notes`. The result borrows from `buffer`. */
struct spelled_value spell_java_value(struct vm *vm, struct java_value value, struct text *buffer,
                                      struct notes *notes);

/* Takes the three from columns of these names. */
struct spelled_value spelled_value_of(const struct record *record, const char *text,
                                      const char *object, const char *type);

/* Strings and characters are quoted, and an object is followed by the command that opens it. A
 * string is cut after `most_bytes`. */
void page_java_value(struct page *page, struct spelled_value value, size_t most_bytes);

/* A signature or an array class's name as source code spells it. */
void page_java_type(struct page *page, const char *signature);

#endif
