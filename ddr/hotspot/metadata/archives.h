/* CDS archives (.jsa) and AOT caches, from which a VM maps classes. The kernel dumps the parts that
 * were written to, and may leave out the rest, which has the classes' names and all their methods.
 */
#ifndef DDR_HOTSPOT_METADATA_ARCHIVES_H
#define DDR_HOTSPOT_METADATA_ARCHIVES_H

#include "ddr/hotspot/hotspot.h"

/* While opening: completes the process's memory from the archives' files, with a warning. One that
 * is not found becomes the process's `missing_data_file`. */
void hotspot_complete_archives(struct hotspot *hotspot, struct notes *notes);

#endif
