/* Turning what a user types into methods. */
#ifndef DDR_HOTSPOT_METADATA_METHOD_LOOKUP_H
#define DDR_HOTSPOT_METADATA_METHOD_LOOKUP_H

#include "ddr/hotspot/metadata/methods.h"

typedef struct error *method_visitor(void *context, const struct hotspot_method *method);

/* `pattern` is a Method's address, "pkg.Class.name" or "name", with any `*`, and may end with a
 * signature. Each class's methods come by name. ERROR_NOT_FOUND if there is none. */
MUST_USE struct error *hotspot_each_method_named(struct hotspot *hotspot, const char *pattern,
                                                 method_visitor *visit, void *context,
                                                 struct notes *notes);

#endif
