/* What differs between VMs with no trace in their vmStructs tables. This is the only code that asks
 * which release a VM is. Where vendors differ within a release, the data is probed instead, beside
 * the code that decodes it: see skip_root_flag in frames/scopes.c, and ddr/model/phantoms.h. */
#ifndef DDR_HOTSPOT_FEATURES_H
#define DDR_HOTSPOT_FEATURES_H

#include "core/base/notes.h"

struct hotspot_features {
    bool frames_hold_mirror;       /* an interpreted frame has a slot for its class's mirror */
    bool stub_links_have_index;    /* a StubCodeDesc has a number before the bounds of its code */
    bool tlab_filler_is_array;     /* a TLAB keeps room for an empty array, not a bare object */
    bool g1_has_two_bitmaps;       /* "prev" and "next", and as many TAMS pointers in a region */
    bool unsigned5_skips_zero;     /* see ddr/hotspot/metadata/unsigned5.h */
    bool fields_in_declared_order; /* those of a scalar-replaced object; otherwise by offset */
};

/* An error for a release that is too old, and a warning for one newer than any that is known. */
MUST_USE struct error *hotspot_features_of(uint32_t release, struct notes *notes,
                                           struct hotspot_features *features);

#endif
