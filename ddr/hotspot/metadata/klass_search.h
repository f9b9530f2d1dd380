/* Finding the addresses of a VM's Klass and ClassLoaderData structures. */
#ifndef DDR_HOTSPOT_METADATA_KLASS_SEARCH_H
#define DDR_HOTSPOT_METADATA_KLASS_SEARCH_H

#include "ddr/hotspot/hotspot.h"

struct klass_search {
    struct address_list loaders;
    struct address_list listed; /* in the VM's own lists; ascending, each once */
    /* Likewise: what looks like a Klass in the class archive and is in no list. The archive's heap
     * objects are there from the start, whether or not their classes are ever loaded. */
    struct address_list archived;
};

/* A list that breaks off is a gap in `notes`. */
MUST_USE struct error *search_klasses(struct hotspot *hotspot, struct notes *notes,
                                      struct klass_search *search);
void klass_search_free(struct klass_search *search);

#endif
