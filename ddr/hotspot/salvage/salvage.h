/* Reading a core that was cut off before the VM's own variables. They lie near its end and the heap
 * near its start, so the objects are usually whole. With the layout of the same build, whatever the
 * variables would have said is worked out from the classes and the objects themselves. */
#ifndef DDR_HOTSPOT_SALVAGE_SALVAGE_H
#define DDR_HOTSPOT_SALVAGE_SALVAGE_H

#include "ddr/hotspot/gc/collector.h"
#include "ddr/hotspot/metadata/classes.h"
#include "ddr/hotspot/metadata/klass_search.h"

/* Finds the Klass structures by their looks, and from them the sizes of headers and references. */
MUST_USE struct error *salvage_klasses(struct hotspot *hotspot, struct notes *notes,
                                       struct klass_search *search);

/* Once the classes are read: how class pointers and references are compressed. */
MUST_USE struct error *salvage_encodings(struct hotspot *hotspot);

/* Fills the empty `spaces` with the collector's regions or spaces and the threads' TLABs, each of
 * which is free from its top to its end. It stays empty unless the records of G1, Serial or
 * Parallel are found. `mappings` are the segments in which objects are seen, ascending. */
MUST_USE struct error *salvage_free_space(const struct hotspot *hotspot,
                                          const struct area_list *mappings,
                                          struct area_list *spaces);

/* Its areas are the mappings in which objects are seen, without what is known to be free. */
extern const struct collector_operations salvage_collector;

#endif
