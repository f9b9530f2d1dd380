/* What the VM holds for a class or a class loader, outside the heap. The classes have been read. */
#ifndef DDR_J9CORE_HOLDINGS_H
#define DDR_J9CORE_HOLDINGS_H

#include "ddr/j9core/classes.h"
#include "ddr/model/roots.h"

/* Its resolved constants and call sites, and the unloadable classes that it depends on. Also that
 * its loader holds it. */
MUST_USE struct error *j9_each_class_holding(const struct j9 *j9, const struct j9_class *type,
                                             holding_visitor *visit, void *context);

/* The modules of each loader, and the classes that it has asked other loaders for. For the
 * `permanent` loaders, also their ClassLoader objects; the holder is then 0. */
MUST_USE struct error *j9_each_loader_holding(const struct j9 *j9, bool permanent,
                                              holding_visitor *visit, void *context);

#endif
