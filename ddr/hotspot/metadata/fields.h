/* The fields that a class declares, in either of the two forms in which HotSpot keeps them. */
#ifndef DDR_HOTSPOT_METADATA_FIELDS_H
#define DDR_HOTSPOT_METADATA_FIELDS_H

#include "ddr/hotspot/hotspot.h"

struct field_layout {
    struct vm_field constants, constant_count, vm_symbols, array_length;
    struct vm_field stream, stream_data; /* since JDK 21 */
    struct vm_field table, table_data;   /* before */
    int64_t pool_size, vm_symbol_count;
};

MUST_USE struct error *field_layout_bind(const struct hotspot *hotspot,
                                         struct field_layout *layout);

/* Sets the `fields` of an instance class, in `arena`. After a failure it has none. */
MUST_USE struct error *hotspot_read_fields(const struct hotspot *hotspot,
                                           const struct field_layout *layout, struct arena *arena,
                                           struct java_class *type);

#endif
