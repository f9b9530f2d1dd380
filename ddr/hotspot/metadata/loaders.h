/* Which loader each class belongs to, and so how long it lives. */
#ifndef DDR_HOTSPOT_METADATA_LOADERS_H
#define DDR_HOTSPOT_METADATA_LOADERS_H

#include "ddr/hotspot/metadata/classes.h"

/* Fills `classes->loaders` from ascending ClassLoaderData addresses, and each class's `loader` and
 * `permanent`. Objects must be readable already. */
MUST_USE struct error *hotspot_read_loaders(struct hotspot *hotspot,
                                            const struct address_list *addresses,
                                            struct hotspot_classes *classes, struct notes *notes);

#endif
